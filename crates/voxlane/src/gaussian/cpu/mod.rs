//! Gaussian filters on the CPU. The threads share boxes whose rings stay in the cache.

mod rows;
mod smoother;
mod weigh;

pub(crate) use rows::{Reader, Volume};
pub(crate) use smoother::{Rows, Smoother};

use std::hint::select_unpredictable as select;

use super::headroom::restore;
use super::plan::{Channel, Plan};
use super::taps::{Filter, Taps, response};
use crate::array::Indices;
use crate::cpu::floats::Real;
use crate::cpu::{Grow, Level, memory, vectorized};
use crate::run::{Block, Cpu, Tiling};
use crate::{Border, DType, Error, Result, Scalar, View, ViewMut};

/// The bytes that the ring of rows should keep to, alone and beside a ring of planes; and those of that one. Long rows
/// gain more from the processor's prefetching than short ones from the first cache.
const CACHES: [usize; 3] = [256 << 10, 28 << 10, 384 << 10];
/// The most voxels of a box, which is computed again if it has a NaN.
const VOXELS: usize = 1 << 21;
/// What a thread needs for each tap along x: the addresses of its columns, the places beyond the edges, and marks.
const TAP_BYTES: usize = 80;

pub(super) fn run(plan: &Plan, block: &Block<View<'_>>, output: &mut ViewMut<'_>, cpu: &Cpu<'_>) -> Result<()> {
    let job = CpuFilter { plan, block, output: &output.view(), cpu };
    if plan.real == DType::F32 { job.run::<f32>() } else { job.run::<f64>() }
}

/// The boxes of a volume for a filter: about `tasks` or more, and as small as `fits` asks, if they can be.
pub(crate) fn cut<R>(filter: &Filter<R>, shape: [usize; 3], tasks: usize, fits: impl Fn(&[usize]) -> bool) -> Tiling {
    let radii @ [rz, ry, rx] = filter.each_ref().map(Taps::radius);
    let width = (CACHES[usize::from(rz > 0)] / size_of::<R>() / (2 * ry + 2)).max(512).max(2 * rx);
    let width = shape[2].min(shape[2].div_ceil(shape[2].div_ceil(width)).next_multiple_of(64));
    let height = if rz == 0 { shape[1] } else { (CACHES[2] / size_of::<R>() / (2 * rz + 1) / width).max(8 * ry + 8) };
    let mut tiling = Tiling::new(&shape, &[shape[0], height, width]);
    tiling.tile[2] = width;
    // A box that is mostly halo would cost more than a second thread gains.
    let share = shape.iter().product::<usize>().div_ceil(tasks).clamp(1 << 15, VOXELS);
    let least = [0, 1].map(|axis| 8 * radii[axis] + 1);
    for axis in [0, 1] {
        let others = tiling.tile.iter().product::<usize>() / tiling.tile[axis];
        let len = tiling.tile[axis].min(share.div_ceil(others).max(least[axis]));
        tiling.tile[axis] = shape[axis].div_ceil(shape[axis].div_ceil(len));
    }
    tiling.shrink_until(&[rz, ry, rx / 8], fits);
    tiling
}

struct CpuFilter<'a> {
    plan: &'a Plan,
    block: &'a Block<View<'a>>,
    /// Each task writes its own box of it.
    output: &'a View<'a>,
    cpu: &'a Cpu<'a>,
}

/// One box of one volume.
struct Task {
    input: Volume,
    mask: Option<Volume>,
    output: Volume,
    reader: Reader,
    /// In the input and in the output.
    start: [usize; 3],
    corner: [usize; 3],
    shape: [usize; 3],
}

impl CpuFilter<'_> {
    fn run<R: Real>(&self) -> Result<()> {
        let (plan, axes, threads) = (self.plan, &self.plan.axes, self.cpu.threads);
        let (filter, passes) = (plan.filter.each_ref().map(Taps::rounded::<R>), plan.careful_passes());
        let passes = Vec::from_iter(passes.iter().map(|(own, channel)| (own.each_ref().map(Taps::rounded), *channel)));
        let (batch, radii) = (Indices(axes.batched(self.output.shape())), filter.each_ref().map(Taps::radius));
        let is_careful = self.block.mask.is_some() || plan.border == Border::Drop;
        let bytes = |tile: &[usize]| {
            let kept = if is_careful || plan.omits { passes.len() * tile.iter().product::<usize>() } else { 0 };
            (smoother::sizes(radii, [tile[0], tile[1], tile[2]]).iter().sum::<usize>() + kept) * size_of::<R>()
        };
        let room = (self.cpu.scratch / threads).max(bytes(&[4, 4, 64])).max(1 << 16);
        let tasks = if threads == 1 { 1 } else { (2 * threads).div_ceil(batch.len()) };
        let tiling = cut(&filter, axes.zyx(self.output.shape(), 1), tasks, |tile| bytes(tile) <= room);
        let each = bytes(&tiling.tile) + TAP_BYTES * radii[2];
        if each > self.cpu.most_scratch.max(1 << 20) {
            return Err(Error::too_little_memory(2 * each));
        }
        let (tasks, workers) = (batch.len() * tiling.len(), threads.min(self.cpu.scratch / each));
        let scratch = || (Smoother::new(), Vec::new());
        self.cpu.monitor.share(workers.min(tasks), tasks, scratch, |(smoother, kept), number| {
            let task = self.task(&batch.get(number / tiling.len()), tiling.get(number % tiling.len()), radii[2]);
            if is_careful || self.plainly(&task, &filter, smoother)? {
                self.carefully(&task, &passes, smoother, kept)?;
            }
            self.cpu.monitor.advance(task.shape.iter().product());
            Ok(())
        })
    }

    fn task(&self, index: &[usize], (corner, shape): (Vec<usize>, Vec<usize>), radius: usize) -> Task {
        let (axes, block) = (&self.plan.axes, self.block);
        let volume = |view: &View<'_>, start: &[usize]| {
            let steps =
                axes.batch.iter().zip(index).map(|(&axis, i)| (start[axis] + i) as isize * view.layout.strides[axis]);
            let (shape, strides) = (axes.zyx(view.shape(), 1), axes.zyx(&view.layout.strides, 0));
            Volume {
                first: view.ptr.wrapping_offset(steps.sum()),
                dtype: view.dtype(),
                shape,
                strides,
                is_shrunk: false,
            }
        };
        let [corner, shape] = [corner, shape].map(|list| [list[0], list[1], list[2]]);
        let start = std::array::from_fn(|axis| axes.zyx(&block.start, 0)[axis] + corner[axis]);
        let input = Volume { is_shrunk: self.plan.unit.is_some(), ..volume(&block.input, &block.start) };
        let mask = block.mask.as_ref().map(|mask| volume(mask, &block.start));
        let reader = Reader::new(self.cpu.level, self.plan.border, start, [shape[2], radius, input.shape[2]]);
        Task { input, mask, output: volume(self.output, &[0; crate::MAX_AXES]), reader, start, corner, shape }
    }

    /// Filters a box as if nothing were missing. Stops early and returns true if a NaN must be omitted after all.
    fn plainly<R: Real>(&self, task: &Task, filter: &Filter<R>, smoother: &mut Smoother<R>) -> Result<bool> {
        let (level, has_nan, [z0, y0, x0]) = (self.cpu.level, std::cell::Cell::new(false), task.corner);
        let mut read = |at, into: &mut [R]| {
            // SAFETY: the reader was made for this volume of the block.
            let next = unsafe { task.reader.read(&task.input, at, R::of(self.plan.cval), into) };
            if has_nan.get() { Err(Error::Cancelled) } else { self.cpu.monitor.check().map(|()| next) }
        };
        // SAFETY: the box of the output is this task's.
        let rows = unsafe { task.output.rows(task.corner) };
        let is_direct = rows.is_some();
        let mut finish = |[z, y]: [usize; 2], row: &mut [R]| {
            let is_finite = self.plan.unit.is_some_and(|unit| vectorized!(level, restore(row, unit)));
            // SAFETY: the row is in this task's box of the output, and apart from it unless it is written directly.
            let write = |row| unsafe { task.output.write(level, [z0 + z, y0 + y, x0], row, self.plan.fill) };
            if (if is_direct { !is_finite && unify_nans(level, row) } else { write(row) }) && self.plan.omits {
                has_nan.set(true);
            }
        };
        let outcome = smoother.run(level, filter, task.shape, &mut read, (rows, &mut finish));
        if has_nan.get() { Ok(true) } else { outcome.map(|()| false) }
    }

    fn carefully<R: Real>(
        &self,
        task: &Task,
        passes: &[(Filter<R>, Channel)],
        smoother: &mut Smoother<R>,
        kept: &mut Vec<R>,
    ) -> Result<()> {
        let (level, omits, [_, height, width], voxels) =
            (self.cpu.level, self.plan.omits, task.shape, task.shape.iter().product::<usize>());
        let zero = R::of(0.0);
        // A mask is read in f64 if f32 might round its values to 0.
        let mut marks = memory::filled(1.0f64, width + 2 * passes[0].0[2].radius());
        kept.fit(passes.len() * voxels, zero);
        for ((filter, channel), kept) in passes.iter().zip(kept.chunks_mut(voxels)) {
            let (outside, is_weight) = (self.plan.outside(Channel::Weights), *channel == Channel::Weights);
            let mut read = |at, into: &mut [R]| {
                // SAFETY: the reader was made for these volumes of the block.
                let next = unsafe {
                    let next = task.reader.read(&task.input, at, R::of(self.plan.cval), into);
                    match &task.mask {
                        Some(mask) => _ = task.reader.read(mask, at, outside, &mut marks),
                        None if self.plan.border == Border::Drop => {
                            _ = task.reader.read(&task.input.ones(), at, 0.0, &mut marks)
                        }
                        None => {}
                    }
                    next
                };
                vectorized!(level, leave_out(into, &marks, omits, is_weight));
                self.cpu.monitor.check().map(|()| next)
            };
            // SAFETY: the box is dense in this part of what is kept.
            let rows = unsafe { Rows::new(kept.as_mut_ptr(), [height * width, width]) };
            smoother.run(level, filter, task.shape, &mut read, (Some(rows), &mut |_, _| ()))?;
        }

        let (whole, flat, mut row) =
            (response(&passes[0].0), response(&passes[passes.len() - 1].0), memory::filled(zero, width));
        // An integer result gets its fill for a NaN, and the sums are as wide as any other.
        let dtype = task.output.dtype;
        let fill = R::of(if dtype.is_float() { Scalar::from_bits(dtype, self.plan.fill).to_f64() } else { f64::NAN });
        marks.fill(1.0);
        for (z, y) in (0..voxels / width).map(|number| (number / height, number % height)) {
            let pass = |number: usize| &kept[number % passes.len() * voxels + (z * height + y) * width..][..width];
            let (sums, is_derivative) = ([0, 1, 2, 3].map(pass), passes.len() == 4);
            let [from, to] = [task.start, task.corner].map(|[z0, y0, x0]| [z0 + z, y0 + y, x0]);
            // SAFETY: the row is in this task's box of the mask, and of the output.
            unsafe {
                task.mask.iter().for_each(|mask| mask.read(level, from, &mut marks[..width]));
                vectorized!(level, {
                    renormalise(&mut row, sums, [whole, flat], is_derivative);
                    if let Some(unit) = self.plan.unit {
                        restore(&mut row, unit);
                    }
                    for ((result, &mark), &weight) in row.iter_mut().zip(&marks).zip(sums[1]) {
                        *result = select(!mark.is_set() | (weight == zero), fill, *result);
                    }
                });
                task.output.write(level, to, &row, self.plan.fill);
            }
        }
        Ok(())
    }
}

/// Sets to 0 the values that take no part, and the others to 1 if they are to be weights.
#[inline(always)]
fn leave_out<R: Real>(values: &mut [R], marks: &[f64], omits: bool, is_weight: bool) {
    for (value, &mark) in values.iter_mut().zip(marks) {
        let (takes_part, own) =
            (mark.is_set() & !(omits & value.is_nan()), if is_weight { R::of(1.0) } else { *value });
        *value = select(takes_part, own, R::of(0.0));
    }
}

/// The results from the smoothed values and weights, and the derivatives of both. `whole` and `flat` are what the two
/// filters make of ones.
#[inline(always)]
fn renormalise<R: Real>(row: &mut [R], sums: [&[R]; 4], [whole, flat]: [R; 2], is_derivative: bool) {
    let [gv, gw, dv, dw] = sums;
    for ((result, (&gv, &gw)), (&dv, &dw)) in row.iter_mut().zip(gv.iter().zip(gw)).zip(dv.iter().zip(dw)) {
        let mean = gv / gw;
        let scaled = if is_derivative { (dv - mean * dw) / gw + mean * flat } else { mean };
        *result = select(gw == whole, dv, scaled);
    }
}

/// Gives every NaN the same bits, as [`Volume::write`] does, and tells whether there is one.
fn unify_nans<R: Real>(level: Level, row: &mut [R]) -> bool {
    let has_nan = vectorized!(level, row.iter().fold(0, |any, value| any | u32::from(value.is_nan())) != 0);
    if has_nan {
        row.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = R::of(f64::NAN));
    }
    has_nan
}
