//! Remapping on a GPU.

mod programs;
mod tiles;

#[cfg(test)]
pub(super) use programs::to_test;
use programs::{Arrays, Reading, THREADS};

use super::cells::{Cells, corners};
use super::fold::Fold;
use super::frames::{Frames, Landing, Sorted};
use super::interpolate::{Coordinates, Map};
use super::job::{Checked, Gather};
use super::matrix::Matrix;
use crate::cpu::memory;
use crate::cuda::{Buffer, Kernel, Program, Stream, mirrored};
use crate::run::Dense;
use crate::{DType, Result, Stat};

mirrored! {
    /// Dense frames, `step` bytes apart.
    #[derive(Clone, Copy, Default)]
    struct FrameArray {
        address: u64,
        step: i64,
    }
}

impl FrameArray {
    fn new(array: &Dense<'_>) -> Self {
        Self { address: array.address, step: array.step as i64 }
    }
}

mirrored! {
    /// `job.cuh` mirrors it.
    #[derive(Clone, Copy, Default)]
    struct RemapLaunch {
        values: FrameArray,
        mask: FrameArray,
        weights: FrameArray,
        output: u64,
        fill: u64,
        tables: [u64; 4],
        frames: u32,
        samples: u32,
        cells: u32,
        parts: u32,
    }
}

mirrored! {
    /// `gather.cu` mirrors and explains it.
    #[derive(Default)]
    struct GatherLaunch {
        job: RemapLaunch,
        table: u64,
        hole: u64,
        limits: [f64; 2],
        rows: [f64; 16],
        start: [f64; 3],
        corner: [f64; 3],
        tolerance: f64,
        lens: [u32; 4],
        sides: [u32; 2],
    }
}

impl RemapLaunch {
    fn new(frames: &Frames<'_>, output: u64, fill: u64) -> Self {
        let arrays = [Some(&frames.values), frames.mask.as_ref(), frames.weights.as_ref()];
        let [values, mask, weights] = arrays.map(|array| array.map(FrameArray::new).unwrap_or_default());
        let [frames, samples, cells] = [frames.count, frames.samples, frames.cells].map(|count| count as u32);
        Self { values, mask, weights, output, fill, frames, samples, cells, ..Self::default() }
    }

    /// Queues `parts` blocks for each `group` of frames.
    ///
    /// # Safety
    /// The job must describe valid memory to the program.
    unsafe fn launch(self, stream: &Stream, program: &Program, parts: usize, group: usize) -> Result<()> {
        let blocks = parts * (self.frames as usize).div_ceil(group);
        if blocks == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for the job.
        unsafe { Kernel::get(stream.gpu(), program)?.launch(stream, blocks, &Self { parts: parts as u32, ..self }) }
    }
}

fn arrays(frames: &Frames<'_>) -> Arrays {
    let [mask, weights] = [&frames.mask, &frames.weights].map(|array| array.as_ref().map(|array| array.dtype));
    Arrays { values: frames.values.dtype, mask, weights }
}

/// The plan, if its cells are short enough for a thread each. That must not depend on the batch, as sums do on it.
fn tiled(landing: Landing<'_>) -> Option<&Cells> {
    if let Landing::Planned(cells) = landing {
        Some(cells).filter(|cells| cells.lists().longest <= tiles::LONGEST)
    } else {
        None
    }
}

/// The address and type of the index.
fn index(stream: &Stream, landing: Landing<'_>) -> Result<(u64, DType)> {
    match landing {
        Landing::Indexed(index) => Ok((index.address, index.dtype)),
        Landing::Planned(cells) => {
            Ok((cells.on_gpu.get(stream, "index", || [cells.array.as_bytes()])?[0].0, DType::I32))
        }
    }
}

/// The scratch memory for one frame.
pub(super) fn state_bytes(landing: Landing<'_>, job: &Checked<'_>) -> usize {
    let each = job.folds.iter().map(|(_, fold)| programs::state_bytes(fold, true)).max().unwrap_or(0);
    if each == 0 || tiled(landing).is_some() { 0 } else { each * job.cells() }
}

/// # Safety
/// `output` must be a dense array of the fold's result with the frames' cells.
pub(super) unsafe fn scatter(
    stream: &Stream,
    frames: &Frames<'_>,
    landing: Landing<'_>,
    fold: Fold,
    output: u64,
) -> Result<()> {
    let mut job = RemapLaunch::new(frames, output, fold.fill);
    if let Some(cells) = tiled(landing) {
        let tables = cells.on_gpu.get(stream, "tiles", || tiles::tables(cells))?;
        job.tables = std::array::from_fn(|number| tables[number].0);
        let (program, group) = programs::tiles(arrays(frames), &fold, frames.count);
        // SAFETY: the tables keep to the samples and cells of a frame, and outlast the stream's work.
        return unsafe { job.launch(stream, &program, tables[0].1 / 8 - 1, group) };
    }
    let ((index, dtype), each) = (index(stream, landing)?, programs::state_bytes(&fold, frames.weights.is_some()));
    let states = Buffer::zeros(stream, frames.count * frames.cells * each)?;
    job.tables = [index, states.address, 0, 0];
    for (step, threads) in [frames.samples, frames.samples, frames.cells].into_iter().enumerate() {
        if step != 1 || matches!(fold.stat, Stat::Sum | Stat::Mean) {
            // SAFETY: the kernel drops what is no cell, and each cell has its state.
            unsafe {
                job.launch(stream, &programs::direct(arrays(frames), &fold, dtype, step), threads.div_ceil(THREADS), 1)
            }?;
        }
    }
    Ok(())
}

/// Lists the samples of each cell. For an index, `kept` gets what the result refers to.
pub(super) fn sort<'a>(
    stream: &Stream,
    landing: Landing<'a>,
    job: &Checked<'_>,
    kept: &'a mut Option<(Vec<i64>, Buffer)>,
) -> Result<Sorted<'a>> {
    if let Landing::Planned(cells) = landing {
        let samples = cells.on_gpu.get(stream, "lists", || [bytemuck::cast_slice(&cells.lists().samples)])?[0].0;
        return Ok(Sorted { corners: &cells.lists().corners, samples });
    }
    let ((index, dtype), mut counts) = (index(stream, landing)?, memory::zeros::<u32>(job.cells()));
    let (cleared, samples) = (Buffer::zeros(stream, 4 * job.cells())?, Buffer::zeros(stream, 8 * job.samples())?);
    let run = |step: usize, places: &Buffer| {
        let (tables, parts) = ([index, places.address, samples.address, 0], job.samples().div_ceil(THREADS));
        let job = RemapLaunch {
            tables,
            frames: 1,
            samples: job.samples() as u32,
            cells: job.cells() as u32,
            ..RemapLaunch::default()
        };
        // SAFETY: there is a place for each cell and room for each sample, and the kernel drops what is no cell.
        unsafe { job.launch(stream, &programs::sort(DType::U8, dtype, step), parts, 1) }
    };
    // SAFETY: the buffer has a count for each cell.
    run(0, &cleared).and_then(|()| unsafe { stream.download(cleared.address, &mut counts) })?;
    let corners = corners(&mut counts);
    run(1, &Buffer::filled(stream, &counts)?)?;
    let (corners, samples) = kept.insert((corners, samples));
    Ok(Sorted { corners, samples: samples.address })
}

/// Copies the samples of each frame in the order of a `list` of `len`, which is an address of `u64`.
///
/// # Safety
/// `into` must have room for them, and `from` must have the frames and the samples.
pub(super) unsafe fn reorder(
    stream: &Stream,
    from: &Dense<'_>,
    frames: usize,
    (list, len): (u64, usize),
    into: u64,
) -> Result<()> {
    let (values, tables) = (FrameArray::new(from), [0, 0, list, 0]);
    let job = RemapLaunch {
        values,
        output: into,
        tables,
        frames: frames as u32,
        samples: len as u32,
        ..RemapLaunch::default()
    };
    // SAFETY: the caller vouches for the arrays.
    unsafe { job.launch(stream, &programs::sort(from.dtype, DType::I32, 2), len.div_ceil(THREADS), 1) }
}

/// # Safety
/// `output` must be a dense array of the result's type with the frames' cells.
pub(super) unsafe fn gather(
    stream: &Stream,
    frames: &Frames<'_>,
    inverses: &[Coordinates],
    gather: Gather,
    output: u64,
) -> Result<()> {
    let inverse = &inverses[0];
    let matrices = || inverses.iter().filter_map(Coordinates::matrix);
    let own_rows = (inverses.len() > 1).then(|| memory::collect(matrices().map(Matrix::factors)));
    let own_rows = own_rows.map(|rows| Buffer::filled(stream, &rows)).transpose()?;
    let len = |axis: usize| inverse.source.get(axis).map_or(1, |&len| len as u32);
    let job = RemapLaunch::new(frames, output, gather.fill);
    let mut job = GatherLaunch {
        job,
        hole: gather.hole.unwrap_or(0),
        limits: gather.limits(),
        lens: [0, 1, 2, 3].map(len),
        ..GatherLaunch::default()
    };
    let reading = match &inverse.map {
        Map::Table(table) => {
            job.table = inverse.on_gpu.get(stream, "coordinates", || [table.as_bytes()])?[0].0;
            job.sides = [1, frames.cells as u32];
            Reading::Table(table.dtype())
        }
        Map::Matrix(matrix) => {
            job.rows = matrix.factors();
            job.table = own_rows.as_ref().map_or(0, |rows| rows.address);
            job.corner.iter_mut().zip(&matrix.corner).for_each(|(to, &from)| *to = from as f64);
            (job.start, job.tolerance) = (matrix.start.map(|start| start as f64), matrix.tolerance);
            job.sides = [matrix.shape[1] as u32, matrix.shape[2] as u32];
            Reading::Matrix { divides: matrices().any(|own| own.divisor.is_some()), per_frame: own_rows.is_some() }
        }
    };
    let high = job.sides[0] as usize;
    let (program, [group, lines]) =
        programs::gather(arrays(frames), &gather, reading, &inverse.wraps, [frames.count, high]);
    job.job.parts = (frames.cells / high * high.div_ceil(lines)).div_ceil(THREADS) as u32;
    let blocks = job.job.parts as usize * frames.count.div_ceil(group);
    // SAFETY: the kernel keeps every index within the source, and the caller vouches for the output.
    unsafe { Kernel::get(stream.gpu(), &program)?.launch(stream, blocks, &job) }
}
