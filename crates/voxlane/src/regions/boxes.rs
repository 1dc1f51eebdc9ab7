//! Takes boxes through the budget.
//!
//! The boxes are split in halves until those of a half lie within a block that fits, which is then read with as many
//! frames as there is room for. A box that fits no block is swept.

use super::{Corners, Grid, Plan};
use crate::Result;
use crate::cpu::memory;
use crate::group::{Boxes, Groups, Sizing, Task, Values, sweep};
use crate::run::Tiling;

pub(super) fn measure(task: &Task<'_>, plan: &Plan<'_>, values: &mut Values<'_>, boxes: Boxes<'_>) -> Result<()> {
    BoxScan::new(task, plan, boxes.len()).measure(values, boxes, plan.sizes)
}

pub(super) fn measure_grid(task: &Task<'_>, plan: &Plan<'_>, values: &mut Values<'_>, grid: &Grid) -> Result<()> {
    let ((frames, region), job) = (plan.split(), BoxScan::new(task, plan, grid.len()));
    if task.spec.has_places() || !job.fits(values, &vec![1; frames.len()], region) {
        // A listed window takes about this much memory.
        let at_once = (task.scratch / (48 + 24 * region.len())).max(256);
        return (0..grid.len()).step_by(at_once).try_for_each(|first| {
            let corners = Corners::new(grid.corners(first..grid.len().min(first + at_once)).into(), region)?;
            BoxScan { first, ..BoxScan::new(task, plan, grid.len()) }.measure(values, corners.boxes(), corners.sizes)
        });
    }
    let (tiling, kinds) = (job.frames(values, region), grid.alike());
    for (first, count) in tiling.iter() {
        let start = [first, vec![0; region.len()]].concat();
        let (data, mask) = values.load(&start, &[&count, region].concat())?;
        for windows in &kinds {
            // SAFETY: the block is the whole of these frames, and the grid was clipped to them.
            let groups = unsafe { Groups::windows((&data, mask.as_ref()), &start, &job.weights, windows) };
            let share =
                windows.iter().map(|axis| axis.count).product::<usize>() as f64 / (job.all * tiling.len()) as f64;
            task.summarize(&groups, share)?;
        }
    }
    Ok(())
}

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
    fn new(task: &'a Task<'a>, plan: &'a Plan<'a>, all: usize) -> Self {
        Self { task, plan, weights: plan.weights(all), room: task.session.budget * 3 / 4, all, first: 0 }
    }

    fn measure(&self, values: &mut Values<'_>, boxes: Boxes<'_>, sizes: (usize, usize)) -> Result<()> {
        let (frames, region) = self.plan.split();
        if self.fits(values, &vec![1; frames.len()], region) {
            return self.in_block(values, boxes, (&vec![0; region.len()], region), sizes);
        }
        self.split(values, boxes, &mut memory::collect(0..boxes.len()))
    }

    /// As many frames at once as fit with a part of this shape.
    fn frames(&self, values: &Values<'_>, shape: &[usize]) -> Tiling {
        let (frames, chunk) = (self.plan.split().0, values.chunk());
        Tiling::fitting(frames, &chunk[..frames.len()], &vec![1; frames.len()], |tile| self.fits(values, tile, shape))
    }

    fn fits(&self, values: &Values<'_>, frames: &[usize], shape: &[usize]) -> bool {
        values.bytes(&[frames, shape].concat()) <= self.room
    }

    fn split(&self, values: &mut Values<'_>, boxes: Boxes<'_>, rows: &mut [usize]) -> Result<()> {
        let (mut start, mut stop) = (vec![usize::MAX; boxes.ndim], vec![0; boxes.ndim]);
        for (starts, stops) in rows.iter().filter(|&&row| boxes.voxels(row) > 0).map(|&row| boxes.corners(row)) {
            start.iter_mut().zip(starts).for_each(|(least, &own)| *least = (own as usize).min(*least));
            stop.iter_mut().zip(stops).for_each(|(most, &own)| *most = (own as usize).max(*most));
        }
        start.iter_mut().zip(&stop).for_each(|(start, &stop)| *start = stop.min(*start));
        let shape: Vec<usize> = stop.iter().zip(&start).map(|(stop, start)| stop - start).collect();
        if self.fits(values, &vec![1; self.plan.split().0.len()], &shape) {
            let part = Boxes { rows: Some(rows), ..boxes };
            return self.in_block(values, part, (&start, &shape), part.sizes());
        }
        if let [row] = *rows {
            return self.sweep(values, row, &start, &shape);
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
        self.split(values, boxes, lower)?;
        self.split(values, boxes, upper)
    }

    /// Measures boxes that all lie within the part of each frame that `start` and `shape` give.
    fn in_block(
        &self,
        values: &mut Values<'_>,
        boxes: Boxes<'_>,
        (start, shape): (&[usize], &[usize]),
        sizes: (usize, usize),
    ) -> Result<()> {
        let tiling = self.frames(values, shape);
        for (first, count) in tiling.iter() {
            let start = [&first, start].concat();
            let (data, mask) = values.load(&start, &[&count, shape].concat())?;
            // SAFETY: the block is the whole of these frames, within which the boxes were checked to lie, or their hull.
            let groups = unsafe { Groups::boxes((&data, mask.as_ref()), &start, &self.weights, boxes, sizes) };
            self.task.summarize(&groups.shifted(self.first), boxes.len() as f64 / (self.all * tiling.len()) as f64)?;
        }
        Ok(())
    }

    /// Measures one box, frame by frame.
    fn sweep(&self, values: &mut Values<'_>, row: usize, start: &[usize], shape: &[usize]) -> Result<()> {
        let (frames, ones) = (self.plan.split().0, vec![1; self.weights.len()]);
        let (single, chunk) = (&ones[..frames.len()], values.chunk());
        let pieces = Tiling::fitting(shape, &chunk[frames.len()..], &ones[frames.len()..], |tile| {
            self.fits(values, single, tile)
        });
        let is_inner: Vec<bool> = (0..ones.len()).map(|axis| axis >= frames.len()).collect();
        let (sizing, frames) = (
            Sizing::new(self.task.spec, shape.iter().product(), false, self.task.scratch),
            Tiling::new(frames, single),
        );
        for (frame, _) in frames.iter() {
            let place = |(offset, shape): (Vec<usize>, Vec<usize>)| {
                let start: Vec<usize> =
                    frame.iter().copied().chain(offset.iter().zip(start).map(|(a, b)| a + b)).collect();
                (start, [single, &shape].concat())
            };
            let (first, first_shape) = place(pieces.get(0));
            let (data, mask) = values.load(&first, &first_shape)?;
            let outline = Groups::columns((&data, mask.as_ref()), &is_inner, &first, &self.weights)
                .outline()
                .shifted(self.first + row);
            sweep(self.task, sizing, &outline, false, 1.0 / (self.all * frames.len()) as f64, &mut |scan| {
                pieces.iter().map(place).try_for_each(|(start, shape)| {
                    let (data, mask) = values.load(&start, &shape)?;
                    scan(
                        &Groups::columns((&data, mask.as_ref()), &is_inner, &start, &self.weights),
                        1.0 / pieces.len() as f64,
                    )
                })
            })?;
        }
        Ok(())
    }
}
