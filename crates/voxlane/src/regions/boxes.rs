//! Takes boxes through the budget.
//!
//! The boxes are split in halves until those of a half lie within a block that fits, which is then read with as many
//! frames as there is room for. A box that fits no block is swept.

use std::ops::Range;

use super::{Corners, Grid, Plan};
use crate::Result;
use crate::cpu::memory;
use crate::group::{Boxes, Groups, Sizing, Task, Values, sweep};
use crate::run::{Region, Tiling};

pub(super) fn measure(task: &Task<'_>, plan: &Plan<'_>, values: &mut Values<'_>, boxes: Boxes<'_>) -> Result<()> {
    BoxScan::new(task, plan, values, boxes.len()).measure(values, boxes, plan.sizes)
}

pub(super) fn measure_grid(task: &Task<'_>, plan: &Plan<'_>, values: &mut Values<'_>, grid: &Grid) -> Result<()> {
    let ((frames, region), job) = (plan.split(), BoxScan::new(task, plan, values, grid.len()));
    if task.spec.has_places() || !job.fits(values, &vec![1; frames.len()], region) {
        // A listed window takes about this much memory.
        let at_once = (task.scratch / (48 + 24 * region.len())).max(256);
        return (0..grid.len()).step_by(at_once).try_for_each(|first| {
            let corners = Corners::new(grid.corners(first..grid.len().min(first + at_once)).into(), region)?;
            BoxScan { first, ..job.clone() }.measure(values, corners.boxes(), corners.sizes)
        });
    }
    let (tiling, kinds) = (job.frames(values, region), grid.alike());
    let blocks = tiling.regions().map(|frames| frames.and(&Region::whole(region)));
    values.scan(blocks.map(|block| (block.start.clone(), block)), |start, data, mask| {
        kinds.iter().try_for_each(|windows| {
            let share =
                windows.iter().map(|axis| axis.count).product::<usize>() as f64 / (job.all * tiling.len()) as f64;
            // SAFETY: the block is the whole of these frames, and the grid was clipped to them.
            task.summarize(&unsafe { Groups::windows((data, mask), &start, &job.weights, windows) }, share)
        })
    })
}

#[derive(Clone)]
struct BoxScan<'a> {
    task: &'a Task<'a>,
    plan: &'a Plan<'a>,
    weights: Vec<usize>,
    /// Bytes for a block.
    room: usize,
    /// The number of boxes.
    all: usize,
    /// The number among them of the first row at hand.
    first: usize,
}

impl<'a> BoxScan<'a> {
    fn new(task: &'a Task<'a>, plan: &'a Plan<'a>, values: &mut Values<'_>, all: usize) -> Self {
        let ((frames, region), budget) = (plan.split(), &task.session.budget);
        let frame = values.bytes(&[&vec![1; frames.len()], region].concat());
        let least = if frame <= budget.claimable() { frame } else { 0 };
        let room = values.executor.room(least, values.bytes(plan.input.shape()));
        Self { task, plan, weights: plan.weights(all), room, all, first: 0 }
    }

    fn measure(&self, values: &mut Values<'_>, boxes: Boxes<'_>, sizes: (usize, usize)) -> Result<()> {
        let (frames, region) = self.plan.split();
        let single = vec![1; frames.len()];
        if self.fits(values, &single, region) {
            return self.in_blocks(values, [(boxes, sizes, Region::whole(region))].into_iter());
        }
        let (mut rows, mut parts) = (memory::collect(0..boxes.len()), Vec::new());
        self.split(values, boxes, (0, &mut rows), &mut parts);
        let (fitting, large): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|(_, hull)| self.fits(values, &single, &hull.shape));
        let part = |(own, hull): (Range<usize>, Region)| {
            let part = Boxes { rows: Some(&rows[own]), ..boxes };
            (part, part.sizes(), hull)
        };
        self.in_blocks(values, fitting.into_iter().map(part))?;
        large.iter().try_for_each(|(own, hull)| self.sweep(values, rows[own.start], hull))
    }

    /// As many frames at once as fit with a part of this shape.
    fn frames(&self, values: &Values<'_>, shape: &[usize]) -> Tiling {
        let (frames, chunk) = (self.plan.split().0, values.chunk());
        Tiling::fitting(frames, &chunk[..frames.len()], &vec![1; frames.len()], |tile| self.fits(values, tile, shape))
    }

    fn fits(&self, values: &Values<'_>, frames: &[usize], shape: &[usize]) -> bool {
        values.bytes(&[frames, shape].concat()) <= self.room
    }

    /// Orders the `rows`, which begin at the `first`, into `parts` whose hulls fit, or which are single boxes.
    fn split(
        &self,
        values: &Values<'_>,
        boxes: Boxes<'_>,
        (first, rows): (usize, &mut [usize]),
        parts: &mut Vec<(Range<usize>, Region)>,
    ) {
        let (mut start, mut stop) = (vec![usize::MAX; boxes.ndim], vec![0; boxes.ndim]);
        for (starts, stops) in rows.iter().filter(|&&row| boxes.voxels(row) > 0).map(|&row| boxes.corners(row)) {
            start.iter_mut().zip(starts).for_each(|(least, &own)| *least = (own as usize).min(*least));
            stop.iter_mut().zip(stops).for_each(|(most, &own)| *most = (own as usize).max(*most));
        }
        start.iter_mut().zip(&stop).for_each(|(start, &stop)| *start = stop.min(*start));
        let shape: Vec<usize> = stop.iter().zip(&start).map(|(stop, start)| stop - start).collect();
        if rows.len() == 1 || self.fits(values, &vec![1; self.plan.split().0.len()], &shape) {
            return parts.push((first..first + rows.len(), Region { start, shape }));
        }
        // Cut where the boxes spread most widely for their size; a cut across rows costs more than one between them.
        let centre = |row: usize, axis: usize| boxes.corners(row).0[axis] + boxes.corners(row).1[axis];
        let gain = |axis: usize| {
            let centres = rows.iter().map(|&row| centre(row, axis));
            let spread = centres.clone().max().unwrap_or(0) - centres.min().unwrap_or(0);
            spread as f64 / shape[axis] as f64 * 0.7f64.powi(axis as i32)
        };
        let axis = (0..boxes.ndim).max_by(|&a, &b| gain(a).total_cmp(&gain(b))).unwrap_or(0);
        let half = rows.len() / 2;
        rows.select_nth_unstable_by_key(half, |&row| centre(row, axis));
        let (lower, upper) = rows.split_at_mut(half);
        self.split(values, boxes, (first, lower), parts);
        self.split(values, boxes, (first + half, upper), parts);
    }

    /// Measures sets of boxes, each with their fewest and most voxels, and the part of a frame within which they lie.
    fn in_blocks<'b>(
        &self,
        values: &mut Values<'_>,
        parts: impl Iterator<Item = (Boxes<'b>, (usize, usize), Region)>,
    ) -> Result<()> {
        let parts =
            Vec::from_iter(parts.map(|(boxes, sizes, hull)| (boxes, sizes, self.frames(values, &hull.shape), hull)));
        let blocks = parts.iter().flat_map(|(boxes, sizes, tiling, hull)| {
            let share = boxes.len() as f64 / (self.all * tiling.len()) as f64;
            tiling
                .regions()
                .map(|frames| frames.and(hull))
                .map(move |block| ((*boxes, *sizes, share, block.start.clone()), block))
        });
        values.scan(blocks, |(boxes, sizes, share, start), data, mask| {
            // SAFETY: the block is the whole of these frames, within which the boxes were checked to lie, or their hull.
            let groups = unsafe { Groups::boxes((data, mask), &start, &self.weights, boxes, sizes) };
            self.task.summarize(&groups.shifted(self.first), share)
        })
    }

    /// Measures one box, frame by frame.
    fn sweep(&self, values: &mut Values<'_>, row: usize, Region { start, shape }: &Region) -> Result<()> {
        let (frames, ones) = (self.plan.split().0, vec![1; self.weights.len()]);
        let (single, chunk) = (&ones[..frames.len()], values.chunk());
        let tiling = Tiling::fitting(shape, &chunk[frames.len()..], &ones[frames.len()..], |tile| {
            self.fits(values, single, tile)
        });
        let is_inner: Vec<bool> = (0..ones.len()).map(|axis| axis >= frames.len()).collect();
        let sizing = Sizing::new(self.task.spec, shape.iter().product(), false, self.task.scratch);
        let frames = Tiling::new(frames, single);
        for frame in frames.regions() {
            let moved =
                |piece: Region| Region { start: piece.start.iter().zip(start).map(|(a, b)| a + b).collect(), ..piece };
            let pieces = || tiling.regions().map(|piece| frame.and(&moved(piece)));
            let first = pieces().next().unwrap_or_default();
            let outline = values
                .outline(&first, |data, mask| Groups::columns((data, mask), &is_inner, &first.start, &self.weights))?;
            let share = 1.0 / (self.all * frames.len()) as f64;
            sweep(self.task, sizing, &outline.shifted(self.first + row), share, &mut |scan| {
                values.scan(pieces().map(|piece| (piece.start.clone(), piece)), |start, data, mask| {
                    scan(&Groups::columns((data, mask), &is_inner, &start, &self.weights), 1.0 / tiling.len() as f64)
                })
            })?;
        }
        Ok(())
    }
}
