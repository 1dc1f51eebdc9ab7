//! Reads boxes of an array whose chunks must each be decoded whole: strips, tiles, frames or Zarr's chunks.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use voxlane::internal::{PerProcess, in_pool};
use voxlane::{Array, DType, Error, Layout, Result, ViewMut};

use crate::dataset::Decoder;
use crate::input::At;
use crate::memory::release;
use crate::stop::Stop;
use crate::tiles::slabs;

/// The bytes of chunks that are decoded side by side.
const BATCH: usize = 24 << 20;
/// The largest chunk. It is held whole, whatever the memory budget.
const MAX_CHUNK: usize = 2 << 30;
/// The most bytes of decoded chunks that are kept in a temporary file.
const KEPT: usize = 4 << 30;
/// Smaller chunks are simply decoded again.
const MIN_KEPT_CHUNK: usize = 64 << 10;

/// The part of a format that decodes one chunk.
pub(crate) trait Chunks: Send + Sync {
    /// The chunk at `index` in the grid of chunks: an array of the reader's type and number of axes, which at the far
    /// edges may be cut to the array or padded up to the shape of a chunk.
    fn decode(&self, index: &[usize], stop: &Stop) -> Result<Array>;

    /// As [`Decoder::check_unchanged`]. A file that serves only some chunks is checked when those are decoded.
    fn check_unchanged(&self) -> Result<()> {
        Ok(())
    }
}

/// How many chunks of so many bytes are decoded side by side.
fn batch_len(chunk_bytes: usize) -> usize {
    (BATCH / chunk_bytes.max(1)).clamp(1, 4096)
}

/// The most bytes of decoded chunks that reading a box holds at once.
pub(crate) fn bytes_held(dtype: DType, chunk: &[usize], start: &[usize], shape: &[usize]) -> usize {
    let chunk_bytes = dtype.size() * chunk.iter().product::<usize>();
    let along = |axis: usize| (start[axis] + shape[axis]).div_ceil(chunk[axis]) - start[axis] / chunk[axis];
    chunk_bytes * batch_len(chunk_bytes).min((0..chunk.len()).map(along).product())
}

/// Decoded chunks of which a box needed only a small part, so that its neighbours need not decode them again.
#[derive(Default)]
struct Kept {
    file: Option<File>,
    /// The slot of each in the file, and its shape.
    slots: HashMap<Vec<usize>, (usize, Vec<usize>)>,
    oldest_first: VecDeque<Vec<usize>>,
    /// Set once the temporary folder has failed, which then only costs time.
    is_off: bool,
}

/// A box of a chunk, as the place where it starts in an array.
struct Part {
    array: Array,
    start: Vec<usize>,
}

/// The [`Decoder`] of [`Chunks`].
pub(crate) struct ChunkReader<C> {
    chunks: C,
    path: PathBuf,
    layout: Layout,
    chunk: Vec<usize>,
    chunk_bytes: usize,
    kept: PerProcess<Kept>,
}

impl<C: Chunks> ChunkReader<C> {
    /// Checks the sizes, which may come straight from a header.
    pub fn new(path: &Path, dtype: DType, shape: &[usize], chunk: &[usize], chunks: C) -> Result<Self> {
        let refused =
            |why: &str| Error::format(path, format!("the shape {shape:?} of {dtype} in chunks of {chunk:?} {why}"));
        let layout = Layout::c_order(DType::F64, shape).and_then(|_| Layout::c_order(dtype, shape)).ok();
        let layout = layout.filter(|_| chunk.len() == shape.len() && !chunk.contains(&0));
        let layout =
            layout.ok_or_else(|| refused("cannot be right; the file is damaged, so copy or export it again"))?;
        let chunk_bytes = chunk.iter().fold(dtype.size(), |bytes, &len| bytes.saturating_mul(len));
        if chunk_bytes > MAX_CHUNK {
            return Err(refused("has more than 2 GiB in one piece; if it is not damaged, save it in smaller tiles"));
        }
        Ok(Self { chunks, path: path.into(), layout, chunk: chunk.to_vec(), chunk_bytes, kept: PerProcess::new() })
    }

    /// Of a kept chunk, the least run of whole rows or planes that holds the box from `from` to `end`.
    fn recall(&self, index: &[usize], from: &[usize], end: &[usize]) -> Option<Part> {
        let kept = (self.chunk_bytes >= MIN_KEPT_CHUNK).then(|| self.kept.lock())?;
        let (slot, whole) = kept.slots.get(index)?;
        let (mut shape, mut start, mut first, mut is_cut) = (whole.clone(), from.to_vec(), 0, true);
        for axis in 0..whole.len() {
            first *= whole[axis];
            if end[axis] > whole[axis] {
                return None;
            }
            if is_cut {
                (shape[axis], start[axis], first) = (end[axis] - from[axis], 0, first + from[axis]);
                is_cut = shape[axis] == 1;
            }
        }
        let mut array = Array::zeros(self.dtype(), &shape).ok()?;
        let offset = slot * self.chunk_bytes + first * self.dtype().size();
        At::new(kept.file.as_ref()?, offset as u64).read_exact(array.as_bytes_mut()).ok()?;
        Some(Part { array, start })
    }

    fn keep(&self, index: &[usize], array: &Array) {
        let kept = &mut *self.kept.lock();
        if kept.is_off || kept.slots.contains_key(index) {
            return;
        }
        let is_full = kept.slots.len() >= KEPT / self.chunk_bytes;
        let evicted = kept.oldest_first.drain(..usize::from(is_full)).find_map(|oldest| kept.slots.remove(&oldest));
        let slot = evicted.map_or(kept.slots.len(), |(slot, _)| slot);
        kept.file = kept.file.take().or_else(|| tempfile::tempfile().ok());
        let store = |file| At::new(file, (slot * self.chunk_bytes) as u64).write_all(array.as_bytes()).is_ok();
        if kept.file.as_ref().is_some_and(store) {
            kept.slots.insert(index.to_vec(), (slot, array.shape().to_vec()));
            kept.oldest_first.push_back(index.to_vec());
        } else {
            *kept = Kept { is_off: true, ..Kept::default() };
        }
    }

    /// The box from `from` to `end` of the chunk at `index`.
    fn fetch(&self, index: &[usize], from: &[usize], end: &[usize], stop: &Stop) -> Result<Part> {
        stop.check()?;
        if let Some(part) = self.recall(index, from, end) {
            return Ok(part);
        }
        let array = self.chunks.decode(index, stop)?;
        let fits = |axis: usize| (end[axis]..=self.chunk[axis]).contains(&array.shape()[axis]);
        if array.dtype() != self.dtype() || array.shape().len() != end.len() || !(0..end.len()).all(fits) {
            let problem = format!("the piece at {index:?} is {array:?}, which does not fit; copy or export it again");
            return Err(Error::format(&self.path, problem));
        }
        let whole = |axis: usize| self.chunk[axis].min(self.shape()[axis] - index[axis] * self.chunk[axis]);
        let used: usize = from.iter().zip(end).map(|(from, end)| end - from).product();
        if self.chunk_bytes >= MIN_KEPT_CHUNK && 2 * used <= (0..end.len()).map(whole).product() {
            self.keep(index, &array);
        }
        Ok(Part { array, start: from.to_vec() })
    }

    /// Fills `into` from the box at `start`: in halves side by side, until it lies within one chunk.
    fn fill(&self, start: &[usize], mut into: ViewMut<'_>, stop: &Stop) -> Result<()> {
        let each = |value: &dyn Fn(usize) -> usize| -> Vec<usize> { (0..start.len()).map(value).collect() };
        let (index, from) = (each(&|i| start[i] / self.chunk[i]), each(&|i| start[i] % self.chunk[i]));
        let end = each(&|i| from[i] + into.shape()[i]);
        if let Some(axis) = (0..start.len()).find(|&i| end[i] > self.chunk[i]) {
            let len = end[axis].div_ceil(self.chunk[axis]) / 2 * self.chunk[axis] - from[axis];
            let later = each(&|i| start[i] + if i == axis { len } else { 0 });
            let (head, tail) = into.split_at(axis, len);
            let (head, tail) = rayon::join(|| self.fill(start, head, stop), || self.fill(&later, tail, stop));
            return head.and(tail);
        }
        let Part { mut array, start } = self.fetch(&index, &from, &end, stop)?;
        into.copy_from(&array.view().slice(&start, into.shape()));
        release(array.as_bytes_mut());
        Ok(())
    }
}

impl<C: Chunks> Decoder for ChunkReader<C> {
    fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    fn dtype(&self) -> DType {
        self.layout.dtype()
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        Some(self.chunk.iter().zip(self.shape()).map(|(&side, &len)| side.min(len).max(1)).collect())
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>, stop: &Stop) -> Result<()> {
        if into.shape().contains(&0) {
            return Ok(());
        }
        let each = |value: &dyn Fn(usize) -> usize| -> Vec<usize> { (0..start.len()).map(value).collect() };
        let (stops, first) = (each(&|i| start[i] + into.shape()[i]), each(&|i| start[i] / self.chunk[i]));
        let counts = each(&|i| stops[i].div_ceil(self.chunk[i]) - first[i]);
        for batch in slabs(&counts, batch_len(self.chunk_bytes)) {
            let corner = batch.start_from(&first);
            let from = each(&|i| start[i].max(corner[i] * self.chunk[i]));
            let shape = each(&|i| stops[i].min((corner[i] + batch.shape[i]) * self.chunk[i]) - from[i]);
            let part = into.slice_mut(&each(&|i| from[i] - start[i]), &shape);
            match batch.elements() {
                1 => self.fill(&from, part, stop)?,
                _ => in_pool(|| self.fill(&from, part, stop))?,
            }
        }
        Ok(())
    }

    fn check_unchanged(&self) -> Result<()> {
        self.chunks.check_unchanged()
    }
}
