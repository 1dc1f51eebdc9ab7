//! Reads boxes of an array whose chunks must each be decoded whole: strips, tiles, frames or Zarr's chunks.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use voxlane::{Array, DType, Error, Layout, Result, ViewMut, in_pool};

use crate::dataset::Decoder;
use crate::input::At;
use crate::stop::Stop;
use crate::tiles::tiles;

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

/// The [`Decoder`] of [`Chunks`].
pub(crate) struct ChunkReader<C> {
    chunks: C,
    path: PathBuf,
    layout: Layout,
    chunk: Vec<usize>,
    chunk_bytes: usize,
    kept: Mutex<Kept>,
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
        Ok(Self { chunks, path: path.into(), layout, chunk: chunk.to_vec(), chunk_bytes, kept: Mutex::default() })
    }

    fn recall(&self, index: &[usize]) -> Option<Array> {
        let kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let (slot, shape) = kept.slots.get(index)?;
        let mut array = Array::zeros(self.dtype(), shape).ok()?;
        At::new(kept.file.as_ref()?, (slot * self.chunk_bytes) as u64).read_exact(array.as_bytes_mut()).ok()?;
        Some(array)
    }

    fn keep(&self, index: &[usize], array: &Array) {
        let kept = &mut *self.kept.lock().unwrap_or_else(PoisonError::into_inner);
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

    /// The chunk at `index`, which holds at least `end` elements along each axis; `used` of them are wanted now.
    fn fetch(&self, index: &[usize], end: &[usize], used: usize, stop: &Stop) -> Result<Array> {
        stop.check()?;
        let recalled = self.recall(index);
        let is_new = recalled.is_none();
        let array = recalled.map_or_else(|| self.chunks.decode(index, stop), Ok)?;
        let fits = |axis: usize| (end[axis]..=self.chunk[axis]).contains(&array.shape()[axis]);
        if array.dtype() != self.dtype() || array.shape().len() != end.len() || !(0..end.len()).all(fits) {
            let problem = format!("the piece at {index:?} is {array:?}, which does not fit; copy or export it again");
            return Err(Error::format(&self.path, problem));
        }
        let whole = |axis: usize| self.chunk[axis].min(self.shape()[axis] - index[axis] * self.chunk[axis]);
        if is_new && self.chunk_bytes >= MIN_KEPT_CHUNK && 2 * used <= (0..end.len()).map(whole).product() {
            self.keep(index, &array);
        }
        Ok(array)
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
        let mut indices = tiles(&counts, vec![1; start.len()]).map(|tile| tile.start_from(&first)).peekable();
        while indices.peek().is_some() {
            let batch: Vec<_> = indices.by_ref().take((BATCH / self.chunk_bytes).clamp(1, 4096)).collect();
            let fetch = |index: &Vec<usize>| {
                let each = |value: &dyn Fn(usize) -> usize| -> Vec<usize> { (0..start.len()).map(value).collect() };
                let corner = each(&|i| index[i] * self.chunk[i]);
                let from = each(&|i| start[i].saturating_sub(corner[i]));
                let end = each(&|i| self.chunk[i].min(stops[i] - corner[i]));
                let (to, shape) = (each(&|i| corner[i] + from[i] - start[i]), each(&|i| end[i] - from[i]));
                Ok((self.fetch(index, &end, shape.iter().product(), stop)?, from, to, shape))
            };
            for (array, from, to, shape) in in_pool(|| batch.par_iter().map(fetch).collect::<Result<Vec<_>>>())? {
                into.slice_mut(&to, &shape).copy_from(&array.view().slice(&from, &shape));
            }
        }
        Ok(())
    }
}
