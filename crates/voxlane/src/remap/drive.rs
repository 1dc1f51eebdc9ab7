//! Takes the frames to a device in batches within the budget.

use super::cells::Cells;
use super::interpolate::Coordinates;
use super::job::{Checked, Gather, Operands};
use super::{Remap, blocks, cpu, cuda};
use crate::group::{Boxes, Groups, Task};
use crate::run::{Batch, Dense, Engine, Feed, Input, Memory, Outlet, Resident, Results, Session};
use crate::{DType, Layout, Result, Sink};

/// A larger batch to read or write gains no speed.
const LARGEST_TRANSFER: usize = 32 << 20;

/// Consecutive frames in the engine's memory.
pub(super) struct Frames<'a> {
    pub count: usize,
    pub samples: usize,
    pub cells: usize,
    pub values: Dense<'a>,
    pub mask: Option<Dense<'a>>,
    pub weights: Option<Dense<'a>>,
}

/// Where the samples of a frame land.
#[derive(Clone, Copy)]
pub(super) enum Landing<'a> {
    Planned(&'a Cells),
    /// In the engine's memory. Any integer that is no cell drops its sample.
    Indexed(&'a Dense<'a>),
}

/// The samples of each cell.
#[derive(Clone, Copy)]
pub(super) struct Sorted<'a> {
    /// The start and the stop of each cell's part of `samples`.
    pub corners: &'a [i64],
    /// The address of `u64` in the engine's memory.
    pub samples: u64,
}

impl Sorted<'_> {
    pub fn len(&self) -> usize {
        self.corners.last().map_or(0, |&stop| stop as usize)
    }
}

/// Whether a frame of these inputs, and its result, can be taken in one piece.
fn fits_whole(session: &Session<'_>, job: &Checked<'_>, inputs: [Option<Input<'_>>; 2], sink: &mut dyn Sink) -> bool {
    let copied = |input: Input<'_>| {
        let is_dense = |(_, layout): (u64, Layout)| layout.is_standard() && layout.shape.ends_with(job.source);
        if input.in_place(session.engine).is_some_and(is_dense) { 0 } else { input.dtype().size() }
    };
    let written = if session.address_of(sink).is_some() { 0 } else { job.result_bytes() };
    let read = job.samples().saturating_mul(inputs.into_iter().flatten().map(copied).sum());
    job.samples().max(job.cells()) <= super::MOST && read + written <= session.budget / 2
}

pub(super) fn run(
    session: &Session<'_>,
    job: &Checked<'_>,
    input: Input<'_>,
    operands: Operands<'_>,
    mut results: Results<'_, '_>,
) -> Result<()> {
    if job.frames() == 0 {
        return Ok(());
    }
    if let (Some((how, matrix)), Results::Sinks(sinks)) = (job.warp(), &mut results)
        && !fits_whole(session, job, [Some(input), operands.mask], sinks[0])
    {
        return blocks::run(session, (job, how, matrix), (input, operands.mask), sinks[0]);
    }
    let (mut results, is_grouped) = (results.simplified(session), !job.grouped.0.is_empty());
    let mut index_feed = operands.index.map(|index| Feed::new(session, index));
    let index = index_feed.as_mut().map(|feed| {
        session.require(feed.bytes(job.source))?;
        let index = feed.load(&vec![0; job.source.len()], job.source)?;
        let dtype = index.layout.dtype;
        Dense::new(session, index, 0, dtype)
    });
    let index = index.transpose()?;
    // On the CPU, an index that is sorted or serves many frames is worth making a plan of.
    let made = match (&index, session.engine) {
        (Some(index), Engine::Cpu(level, _)) if is_grouped || job.frames() >= 16 => {
            Some(cpu::cells_of(level, index, job.samples(), job.cells())?)
        }
        _ => None,
    };
    let scatters = is_grouped || !job.folds.is_empty();
    let planned = made.as_ref().or(job.plan.filter(|_| scatters).map(Remap::landing).transpose()?.flatten());
    let landing = planned.map(Landing::Planned).or(index.as_ref().map(Landing::Indexed));
    let mut sorted_on_gpu = None;
    let sorted = match (landing.filter(|_| is_grouped), session.engine) {
        (Some(landing), Engine::Gpu(stream)) => Some(cuda::sort(stream, landing, job, &mut sorted_on_gpu)?),
        (Some(Landing::Planned(cells)), _) => {
            Some(Sorted { corners: &cells.lists().corners, samples: cells.lists().samples.as_ptr() as u64 })
        }
        _ => None,
    };

    let inputs = [Some(input), operands.mask, operands.weights];
    let mut feeds = inputs.map(|input| input.map(|input| Feed::new(session, input)));
    let frame = [&vec![1; job.leading.len()], job.source].concat();
    let read: usize = feeds.iter().flatten().map(|feed| feed.bytes(&frame)).sum();
    let written = if let Results::Sinks(_) = results { job.result_bytes() } else { 0 };
    let is_plain = job.dtype == input.dtype()
        && operands.mask.or(operands.weights).is_none()
        && input.in_place(session.engine).is_none_or(|(_, layout)| layout.is_standard());
    let copies = if is_plain { 0 } else { 8 * (1 + inputs.iter().flatten().count()) * job.samples() };
    let segments = sorted.map_or(0, |sorted| sorted.len() * (job.dtype.size() + 1) + job.result_bytes());
    let states = match (landing, session.engine) {
        (Some(landing), Engine::Gpu(_)) => cuda::state_bytes(landing, job),
        _ => 0,
    };
    // The other half of the budget is scratch memory.
    let each = read + written + copies + segments + states;
    session.require(2 * (each - copies))?;
    let (threads, seconds) = match session.engine {
        Engine::Cpu(_, threads) => (threads, job.cost().cpu_seconds / threads as f64),
        Engine::Gpu(_) => (1, job.cost().gpu_seconds),
    };
    let brisk = (LARGEST_TRANSFER / read.max(written).max(1)).min((0.05 * job.frames() as f64 / seconds) as usize);
    let most = brisk.max(threads).min(session.budget / 2 / each.max(1)).clamp(1, job.frames().min(1 << 20));
    let most = job.frames().div_ceil(job.frames().div_ceil(most));
    let outlet = |dtype: &DType| Outlet::new(session, most * job.cells() * dtype.size());
    let mut outlets = job.types.iter().filter(|_| written > 0).map(outlet).collect::<Result<Vec<_>>>()?;

    for batch in Batch::all(&job.leading, most) {
        let origin = |frame: &[usize]| [&batch.start[..], &vec![0; frame.len()]].concat();
        let (start, shape, mut loaded) = (origin(job.source), [&batch.shape, job.source].concat(), [None, None, None]);
        for (number, feed) in feeds.iter_mut().enumerate().filter_map(|(number, feed)| Some((number, feed.as_mut()?))) {
            let block = feed.load(&start, &shape)?;
            let dtype = if number == 0 { job.dtype } else { block.layout.dtype };
            loaded[number] = Some(Dense::new(session, block, job.leading.len(), dtype)?);
        }
        let [Some(values), mask, weights] = loaded else { unreachable!("there is an input") };
        let frames =
            Frames { count: batch.frames(), samples: job.samples(), cells: job.cells(), values, mask, weights };
        let outputs = match &results {
            Results::InPlace(addresses) => {
                let skipped = job.types.iter().map(|dtype| (batch.first * job.cells() * dtype.size()) as u64);
                addresses.iter().zip(skipped).map(|(address, skipped)| address + skipped).collect()
            }
            Results::Sinks(_) => Vec::from_iter(outlets.iter_mut().map(Outlet::address)),
        };
        // SAFETY: each output is a dense array of its result's type, with room for the batch.
        unsafe { apply(session, job, &frames, (landing, sorted), &outputs) }?;
        if let Results::Sinks(sinks) = &mut results {
            for (sink, outlet) in sinks.iter_mut().zip(&mut outlets) {
                let layout = Layout::c_order(sink.dtype(), &[&batch.shape, job.target].concat())?;
                sink.write(&origin(job.target), &outlet.fetch(0, layout)?)?;
            }
        }
        session.count(job.steps(batch.frames()))?;
    }
    Ok(())
}

/// # Safety
/// Each output must be a dense, aligned array in the engine's memory, of its result's type and with the frames' cells.
unsafe fn apply(
    session: &Session<'_>,
    job: &Checked<'_>,
    frames: &Frames<'_>,
    (landing, sorted): (Option<Landing<'_>>, Option<Sorted<'_>>),
    outputs: &[u64],
) -> Result<()> {
    for (&(number, fold), landing) in job.folds.iter().zip(landing.into_iter().cycle()) {
        // SAFETY: the caller vouches for the output.
        unsafe {
            match session.engine {
                Engine::Cpu(level, _) => cpu::scatter(session, level, frames, landing, fold, outputs[number]),
                Engine::Gpu(stream) => cuda::scatter(stream, frames, landing, fold, outputs[number]),
            }
        }?;
    }
    if let Some(sorted) = sorted {
        let outputs = Vec::from_iter(job.grouped.0.iter().map(|&number| outputs[number]));
        // SAFETY: as above; a cell's slot is its place in the batch.
        let task = unsafe { Task::new(session, &job.grouped.1, &outputs, session.budget / 2) };
        match (landing, session.engine) {
            (Some(Landing::Planned(cells)), Engine::Cpu(..)) if !task.spec.has_places() => {
                // SAFETY: as above.
                unsafe { cells.by_size().summarize(&task, frames, &outputs) }
            }
            _ => summarize(&task, frames, sorted),
        }?;
    }
    let Some((how, inverse)) = job.gather.zip(job.plan.and_then(|plan| plan.inverse.as_deref())) else {
        return Ok(());
    };
    // SAFETY: as above.
    outputs.iter().try_for_each(|&output| unsafe { gather(session, frames, inverse, how, output) })
}

/// # Safety
/// As for [`apply`].
pub(super) unsafe fn gather(
    session: &Session<'_>,
    frames: &Frames<'_>,
    inverse: &Coordinates,
    how: Gather,
    output: u64,
) -> Result<()> {
    // SAFETY: the caller vouches for the output.
    unsafe {
        match session.engine {
            Engine::Cpu(level, _) => cpu::gather(session, level, frames, inverse, how, output),
            Engine::Gpu(stream) => cuda::gather(stream, frames, inverse, how, output),
        }
    }
}

/// The values of each frame, and their mask, in the order of a list of so many samples. `memory` gets what they lie in.
pub(super) fn reordered<'a>(
    session: &Session<'_>,
    frames: &Frames<'_>,
    list: (u64, usize),
    memory: &'a mut Vec<Memory>,
) -> Result<(Resident<'a>, Option<Resident<'a>>)> {
    let mut reorder = |from: &Dense<'_>| {
        let mut into = session.allocate(from.dtype, (frames.count * list.1).max(1))?;
        let address = into.address();
        memory.push(into);
        // SAFETY: the memory was made for this shape, and is borrowed with the result.
        unsafe {
            match session.engine {
                Engine::Cpu(..) => cpu::reorder(session, from, frames.count, list, address),
                Engine::Gpu(stream) => cuda::reorder(stream, from, frames.count, list, address),
            }?;
            Ok(Resident::new(address, Layout::c_order(from.dtype, &[frames.count, list.1])?))
        }
    };
    Ok((reorder(&frames.values)?, frames.mask.as_ref().map(reorder).transpose()?))
}

/// Puts the values in the order of their cells, and takes each cell as a group.
fn summarize(task: &Task<'_>, frames: &Frames<'_>, sorted: Sorted<'_>) -> Result<()> {
    let mut memory = Vec::new();
    let (values, mask) = reordered(task.session, frames, (sorted.samples, sorted.len()), &mut memory)?;
    let (boxes, indices) = (Boxes { corners: sorted.corners, ndim: 1, short: None, rows: None }, sorted.samples);
    // SAFETY: the cells' parts make up the list of samples, which is as long as a row of the values.
    let groups = unsafe {
        Groups::boxes((&values, mask.as_ref()), &[0, 0], &[frames.cells, 1], boxes, boxes.sizes())
            .indexed_by(task.spec.has_places().then_some(indices))
    };
    task.summarize(&groups, 0.0)
}
