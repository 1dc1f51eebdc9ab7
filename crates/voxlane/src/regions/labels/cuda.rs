//! Labels on CUDA.

use super::cpu::Fault;
use super::segments::{Axes, Axis, Block, Segments};
use crate::array::Indices;
use crate::cuda::{Buffer, Config, Download, Kernel, Mirrored, Program, Stream, mirrored};
use crate::run::Resident;
use crate::{DType, MAX_AXES, Result};

const THREADS: usize = 256;
/// The voxels of a thread.
const EACH: usize = 4;

mirrored! {
    /// Mirrors `labels.cu`.
    #[derive(Default)]
    struct LabelLaunch {
        axes: [Axis; MAX_AXES],
        labels: u64,
        voxels: usize,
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

/// The inventory, or else the gathering of values of one type under a mask of another.
fn program(labels: DType, ndim: usize, with_shapes: bool, gathered: Option<(DType, Option<DType>)>) -> Program {
    let mut config = Config::for_input(labels);
    config
        .set("THREADS", THREADS)
        .set("EACH", EACH)
        .set("AXES", ndim)
        .flag("SHAPES", with_shapes)
        .flag("GATHERS", gathered.is_some());
    config.set("VALUE_BYTES", gathered.map_or(1, |(dtype, _)| dtype.size())).mask(gathered.and_then(|(_, mask)| mask));
    Program {
        files: vec![("labels.cu", include_str!("labels.cu"))],
        config,
        mirrors: &[LabelLaunch::MIRROR],
        threads: THREADS,
        shared: 0,
        user: Vec::new(),
    }
}

#[cfg(test)]
pub(crate) fn programs_to_test() -> Vec<Program> {
    use DType::*;
    vec![program(F32, 3, true, None), program(I8, 1, false, None), program(U64, 2, false, Some((I16, Some(F32))))]
}

/// The [inventory](super::inventory) of a block of at most 2^30 voxels, or its first fault.
pub(super) fn inventory(labels: &Resident<'_>, with_shapes: bool, stream: &Stream) -> Result<Result<Vec<u64>, Fault>> {
    let (axes, dtype) = (Axes::of_labels(labels, with_shapes), labels.layout.dtype);
    let kernel = Kernel::get(stream.gpu(), &program(dtype, axes.ndim, with_shapes, None))?;
    let (voxels, entry) = (axes.voxels(), 2 + if with_shapes { 3 * axes.ndim } else { 0 });
    let mut entries = (2 * voxels).next_power_of_two().clamp(64, 1 << 14);
    loop {
        let bytes = 8 * (2 + entries * entry);
        let table = Buffer::zeros(stream, bytes)?;
        let parameter = LabelLaunch {
            axes: axes.all,
            labels: labels.address,
            voxels,
            table: table.address,
            entries,
            ..LabelLaunch::default()
        };
        // A large table is fetched only once it is known to have been large enough.
        let is_small = entries <= 1 << 14;
        // SAFETY: `LabelLaunch` mirrors the kernel's, the labels are resident, and the table has these bytes.
        unsafe {
            kernel.launch(stream, voxels.div_ceil(THREADS * EACH), &parameter)?;
            let download = Download::new(stream, table.address, if is_small { bytes } else { 16 })?;
            let ([is_full, fault], words) = download.words()?.split_first_chunk().expect("the flags come first");
            if *fault != 0 {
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
        let gathered = (block.data.layout.dtype, block.mask.as_ref().map(|mask| mask.layout.dtype));
        let kernel =
            Kernel::get(self.stream.gpu(), &program(block.labels.layout.dtype, axes.ndim, false, Some(gathered)))?;
        let addresses = Buffer::filled(self.stream, &frames)?;
        let [data, mask, indices] = into.addresses;
        let parameter = LabelLaunch {
            axes: axes.all,
            labels: block.labels.address,
            voxels: axes.voxels(),
            table: self.table.address,
            entries: self.labels,
            flip: self.flip,
            frames: addresses.address,
            frame_count: frames.len(),
            first_index: block.first_index(),
            data,
            mask,
            indices,
            len: into.len,
        };
        // SAFETY: `LabelLaunch` mirrors the kernel's, the block is resident, and no place lies beyond its segment's
        // end.
        unsafe { kernel.launch(self.stream, axes.voxels().div_ceil(THREADS * EACH), &parameter) }
    }
}
