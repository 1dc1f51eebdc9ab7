//! Statistics of cells that mostly have few samples.
//!
//! One such cell takes longer to find than to summarise. So those of equal size become the columns of an array, where each
//! has a lane of a vector.

use std::ops::Range;

use crate::cpu::{memory, stop};
use crate::group::{Boxes, Groups, Task};
use crate::remap::cells::Lists;
use crate::remap::frames::{Frames, reordered};
use crate::run::{Dense, Resident};
use crate::{Layout, Result};

/// The most samples of a cell that becomes a column.
const SMALL: usize = 16;

/// The cells by their number of samples; last come all that are not small.
pub(in crate::remap) struct BySize {
    /// For each small size, the places of its cells.
    classes: Vec<Range<usize>>,
    /// For each small size the first sample of each cell, then the second and so on. Then the lists of the other cells.
    samples: Vec<u64>,
    /// The start and the stop of each of those lists.
    corners: Vec<i64>,
    /// Of each cell.
    places: Vec<u64>,
}

impl BySize {
    pub fn new(lists: &Lists) -> Self {
        let cells = || (0..lists.corners.len() / 2).inspect(|&cell| stop::poll_at(cell)).map(|cell| lists.of(cell));
        let mut counts = [0; SMALL + 2];
        cells().for_each(|own| counts[own.len().min(SMALL + 1)] += 1);
        let (mut classes, mut firsts) = (Vec::<Range<usize>>::new(), vec![0]);
        for (size, count) in counts.into_iter().enumerate() {
            let start = classes.last().map_or(0, |last| last.end);
            classes.push(start..start + count);
            firsts.push(firsts[size] + size * count);
        }
        let (mut samples, mut corners) =
            (memory::zeros(lists.samples.len()), memory::with_capacity(2 * counts[SMALL + 1]));
        let (mut taken, mut next) = ([0; SMALL + 2], firsts[SMALL + 1]);
        let places = memory::collect(cells().map(|own| {
            let size = own.len().min(SMALL + 1);
            if size > SMALL {
                samples[next..][..own.len()].copy_from_slice(own);
                corners.extend([next as i64, (next + own.len()) as i64]);
                next += own.len();
            } else {
                own.iter()
                    .enumerate()
                    .for_each(|(i, &sample)| samples[firsts[size] + i * counts[size] + taken[size]] = sample);
            }
            taken[size] += 1;
            (classes[size].start + taken[size] - 1) as u64
        }));
        classes.pop();
        Self { classes, samples, corners, places }
    }

    pub fn bytes(&self) -> usize {
        8 * (self.samples.len() + self.corners.len() + self.places.len())
    }

    /// Computes the task's statistics, none of which may depend on the samples' indices.
    ///
    /// # Safety
    /// `outputs` must be dense, aligned arrays of the results' types with the frames' cells.
    pub unsafe fn summarize(&self, task: &Task<'_>, frames: &Frames<'_>, outputs: &[u64]) -> Result<()> {
        let (session, count, cells) = (task.session, frames.count, frames.cells);
        let allocate = |output: &crate::group::Output| session.allocate(output.dtype, count * cells);
        let mut by_place = task.spec.outputs.iter().map(allocate).collect::<Result<Vec<_>>>()?;
        let addresses = Vec::from_iter(by_place.iter_mut().map(|memory| memory.address()));
        // SAFETY: each of these has a slot for every place of every frame.
        let task = unsafe { Task::new(session, task.spec, &addresses, task.scratch) };
        let mut memory = Vec::new();
        let (values, mask) =
            reordered(session, frames, (self.samples.as_ptr() as u64, self.samples.len()), &mut memory)?;
        let mut first = 0;
        for (size, places) in self.classes.iter().enumerate().filter(|(_, places)| !places.is_empty()) {
            let columns = |all: &Resident<'_>| {
                let (dtype, step) = (all.layout.dtype, all.layout.dtype.size());
                let strides = [self.samples.len() * step, places.len() * step, step].map(|stride| stride as isize);
                let layout = Layout::strided(dtype, &[count, size, places.len()], &strides)?;
                // SAFETY: these are the samples of the class, within each frame of the copy.
                Ok(unsafe { Resident::new(all.address + (first * step) as u64, layout) })
            };
            let (values, mask) = (columns(&values)?, mask.as_ref().map(columns).transpose()?);
            let groups = Groups::columns((&values, mask.as_ref()), &[false, true, false], &[0; 3], &[cells, 0, 1]);
            task.summarize(&groups.shifted(places.start), 0.0)?;
            first += size * places.len();
        }
        let boxes = Boxes { corners: &self.corners, ndim: 1, short: None, rows: None };
        // SAFETY: the lists lie within a row of the values.
        let large = unsafe { Groups::boxes((&values, mask.as_ref()), &[0, 0], &[cells, 1], boxes, boxes.sizes()) };
        task.summarize(&large.shifted(self.classes[SMALL].end), 0.0)?;
        for ((output, &from), &into) in task.spec.outputs.iter().zip(&addresses).zip(outputs) {
            // SAFETY: the results were just written, the places lie among them, and the caller vouches for the output.
            unsafe {
                let from = Resident::new(from, Layout::c_order(output.dtype, &[count, cells])?);
                super::reorder(
                    session,
                    &Dense::new(session, from, 1, output.dtype)?,
                    count,
                    (self.places.as_ptr() as u64, cells),
                    into,
                )?;
            }
        }
        Ok(())
    }
}
