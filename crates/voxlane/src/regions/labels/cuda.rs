//! Labels on CUDA.

use super::cpu::Fault;
use super::segments::{Axes, Block, LabelAxis, Segments};
use crate::array::Indices;
use crate::cuda::{Buffer, Config, Download, Kernel, Mirrored, Program, Stream, mirrored};
use crate::regions::feature::Detail;
use crate::run::Resident;
use crate::{DType, MAX_AXES, Result};

pub(super) const THREADS: usize = 256;
/// The voxels of a thread that goes down a column, and of one that gathers.
const DOWN: usize = 32;
const EACH: usize = 4;

mirrored! {
    /// `labels.cuh` mirrors and explains it.
    #[derive(Clone, Copy, Default)]
    pub(super) struct LabelLaunch {
        axes: [LabelAxis; MAX_AXES],
        labels: u64,
        voxels: usize,
        pitch: usize,
        table: u64,
        entries: usize,
        flip: u64,
        frames: u64,
        frame_count: usize,
        first_index: usize,
        data: u64,
        mask: u64,
        indices: u64,
        len: usize,
    }
}

impl LabelLaunch {
    /// For a table that begins with so many labels.
    pub fn listing(table: u64, entries: usize, flip: u64) -> Self {
        Self { table, entries, flip, ..Self::default() }
    }

    /// The same on the labels of a block, with these addresses of values and of their mask.
    pub fn on(self, block: &Block<'_>, [data, mask]: [u64; 2]) -> Self {
        Self { data, mask, ..self.over(&block.labels, block.axes()) }
    }

    fn over(self, labels: &Resident<'_>, axes: Axes) -> Self {
        let (voxels, width) = (axes.voxels(), labels.layout.shape[labels.layout.shape.len() - 1]);
        let pitch = if width >= 32 && voxels >= DOWN * width { width } else { 32 };
        Self { axes: axes.all, labels: labels.address, voxels, pitch, ..self }
    }

    pub fn blocks_going_down(&self) -> usize {
        (self.voxels.div_ceil(DOWN * self.pitch) * self.pitch).div_ceil(THREADS)
    }
}

/// A kernel on `labels` of so many axes, and on `values` under a `mask`.
pub(super) fn program(
    file: (&'static str, &'static str),
    labels: DType,
    ndim: usize,
    values: DType,
    mask: Option<DType>,
) -> Program {
    let mut config = Config::for_input(values);
    config.pixel(labels).mask(mask).set("AXES", ndim).set("THREADS", THREADS).set("DOWN", DOWN).set("EACH", EACH);
    let files = vec![file, ("labels.cuh", include_str!("labels.cuh"))];
    Program { files, config, mirrors: &[LabelLaunch::MIRROR], threads: THREADS, shared: 0, user: Vec::new() }
}

fn counting(labels: DType, ndim: usize, detail: Detail) -> Program {
    let mut program = program(("inventory.cu", include_str!("inventory.cu")), labels, ndim, DType::U8, None);
    program.config.set("DETAIL", detail as u8);
    program
}

fn gathering(labels: DType, ndim: usize, values: DType, mask: Option<DType>) -> Program {
    program(("segments.cu", include_str!("segments.cu")), labels, ndim, values.unsigned(), mask)
}

#[cfg(test)]
pub(crate) fn programs_to_test() -> Vec<Program> {
    use DType::*;
    let own = [
        counting(F32, 3, Detail::Products),
        counting(I8, 1, Detail::Count),
        super::surface::program(F16, 3),
        gathering(U64, 2, I16, Some(F32)),
    ];
    own.into_iter().chain(super::tallies::programs_to_test()).collect()
}

/// The [inventory](super::inventory) of a block of at most 2^30 voxels, or its first fault.
pub(super) fn inventory(labels: &Resident<'_>, detail: Detail, stream: &Stream) -> Result<Result<Vec<u64>, Fault>> {
    let (axes, dtype) = (Axes::of_labels(labels, detail > Detail::Count), labels.layout.dtype);
    let kernel = Kernel::get(stream.gpu(), &counting(dtype, axes.ndim, detail))?;
    let (voxels, entry) = (axes.voxels(), detail.words(axes.ndim));
    // A table that is too small costs another pass, and fetching this one takes about as long.
    let mut entries =
        (2 * voxels).next_power_of_two().clamp(64, 1 << (voxels / (256 * entry.min(11))).max(1 << 14).ilog2());
    loop {
        let bytes = 8 * (2 + entries * entry);
        let table = Buffer::zeros(stream, bytes)?;
        let parameter = LabelLaunch::listing(table.address, entries, 0).over(labels, axes);
        // A large table is fetched only once it is known to have been large enough.
        let is_small = bytes <= Download::MOST / 2;
        // SAFETY: `LabelLaunch` mirrors the kernel's, the labels are resident, and the table has these bytes.
        unsafe {
            kernel.launch(stream, parameter.blocks_going_down(), &parameter)?;
            let download = Download::new(stream, table.address, if is_small { bytes } else { 16 })?;
            let ([is_full, fault], words) = download.words()?.split_first_chunk().expect("the flags come first");
            if *is_full == 0 && *fault != 0 {
                let (number, mut bytes) = (!fault as usize, [0; 8]);
                let offset = labels.layout.offset(&Indices(labels.layout.shape.clone()).get(number));
                stream.download(labels.address.wrapping_add(offset as u64), &mut bytes[..dtype.size()])?;
                return Ok(Err((number, u64::from_le_bytes(bytes))));
            }
            if *is_full == 0 {
                if is_small {
                    return Ok(Ok(used(words, entry)));
                }
                let mut all = vec![0; entries * entry];
                stream.download(table.address + 16, &mut all)?;
                return Ok(Ok(used(&all, entry)));
            }
        }
        entries *= 4;
    }
}

/// The entries of a table that are in use. Each has so many words.
fn used(words: &[u64], entry: usize) -> Vec<u64> {
    let mut kept = Vec::with_capacity(words.len());
    // The GPU waits for this, and entries of a known length are copied several times faster.
    match entry {
        2 => words.as_chunks::<2>().0.iter().filter(|own| own[0] != 0).for_each(|own| kept.extend_from_slice(own)),
        _ => words.chunks_exact(entry).filter(|own| own[0] != 0).for_each(|own| kept.extend_from_slice(own)),
    }
    kept
}

/// Where the next value of each segment goes.
pub(super) struct Cursors<'a> {
    stream: &'a Stream,
    table: Buffer,
    labels: usize,
    flip: u64,
    end: usize,
}

impl<'a> Cursors<'a> {
    pub fn new(labels: &[u64], ends: &[usize], flip: u64, stream: &'a Stream) -> Result<Self> {
        let places = ends[..labels.len()].iter().chain(&ends[1..]).map(|&place| place as u64);
        let table = Buffer::filled(stream, &Vec::from_iter(labels.iter().copied().chain(places)))?;
        Ok(Self { stream, table, labels: labels.len(), flip, end: ends[labels.len()] })
    }

    pub fn gather(&self, block: &Block<'_>, into: &Segments) -> Result<()> {
        assert!(self.end <= into.len, "the segments lie within the buffer");
        let (axes, frames) = (block.axes(), block.frames());
        let mask = block.mask.as_ref().map(|mask| mask.layout.dtype);
        let program = gathering(block.labels.layout.dtype, axes.ndim, block.data.layout.dtype, mask);
        let kernel = Kernel::get(self.stream.gpu(), &program)?;
        let addresses = Buffer::filled(self.stream, &frames)?;
        let [data, mask, indices] = into.addresses;
        let parameter = LabelLaunch {
            frames: addresses.address,
            frame_count: frames.len(),
            first_index: block.first_index(),
            indices,
            len: into.len,
            ..LabelLaunch::listing(self.table.address, self.labels, self.flip).on(block, [data, mask])
        };
        // SAFETY: `LabelLaunch` mirrors the kernel's, the block is resident, and no place lies beyond its segment's
        // end.
        unsafe { kernel.launch(self.stream, axes.voxels().div_ceil(THREADS * EACH), &parameter) }
    }
}
