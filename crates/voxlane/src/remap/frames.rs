//! Remaps a batch of frames that are in the engine's memory.

use super::cells::Cells;
use super::interpolate::Coordinates;
use super::job::{Checked, Gather};
use super::{cpu, cuda};
use crate::group::{Boxes, Groups, Task};
use crate::run::{Dense, Engine, Memory, Resident, Room, Session};
use crate::{DType, Layout, Result};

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

/// Computes the results of some frames. Each room is dense, and has its result's type and the frames' cells.
pub(super) fn apply(
    session: &Session<'_>,
    job: &Checked<'_>,
    frames: &Frames<'_>,
    (landing, sorted): (Option<Landing<'_>>, Option<Sorted<'_>>),
    rooms: &mut [Room<'_>],
) -> Result<()> {
    let dense = |(room, &dtype): (&mut Room<'_>, &DType)| room.dense(dtype, frames.count * frames.cells);
    let outputs = Vec::from_iter(rooms.iter_mut().zip(&job.types).map(dense));
    for (&(number, fold), landing) in job.folds.iter().zip(landing.into_iter().cycle()) {
        // SAFETY: the output was just checked, and is borrowed.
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
        let task = unsafe { Task::new(session, &job.grouped.1, &outputs, session.budget.scratch()) };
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
    rooms.iter_mut().try_for_each(|room| gather(session, frames, std::slice::from_ref(inverse), how, room))
}

/// There is one of the `inverses` for all frames, or a matrix for each.
pub(super) fn gather(
    session: &Session<'_>,
    frames: &Frames<'_>,
    inverses: &[Coordinates],
    how: Gather,
    room: &mut Room<'_>,
) -> Result<()> {
    let output = room.dense(how.output, frames.count * frames.cells);
    // SAFETY: the output was just checked, and is borrowed.
    unsafe {
        match session.engine {
            Engine::Cpu(level, _) => cpu::gather(session, level, frames, inverses, how, output),
            Engine::Gpu(stream) => cuda::gather(stream, frames, inverses, how, output),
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
