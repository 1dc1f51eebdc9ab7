//! The short way on the CPU: each cell finds its samples as it goes, with no table.
//!
//! It knows nothing of missing samples, and gives up a block that has one. Otherwise its bits are those of a gather.

use std::array::from_fn;

use bytemuck::Pod;
use rayon::prelude::*;

use super::warp::{Block, Warp};
use crate::array::Indices;
use crate::cpu::floats::Real;
use crate::cpu::{Level, vectorized};
use crate::remap::between;
use crate::{Array, DType, Interpolation, View, in_pool};

/// The cells whose places are found in one go.
const CHUNK: usize = 128;

/// A block, and the dense box of samples that it reads.
pub(super) struct Direct<'a> {
    pub warp: &'a Warp,
    pub block: &'a Block,
    pub level: Level,
    pub samples: View<'a>,
    /// Where the box starts in the source.
    pub corner: &'a [usize],
}

/// Where a cell reads along z, y and x: the sample below, and the distance from there.
#[derive(Clone, Copy)]
struct Place {
    below: [i32; 3],
    rest: [f64; 3],
}

/// The lengths of a box along z, y and x.
#[derive(Clone, Copy)]
struct Sides([i32; 3]);

impl Sides {
    /// The offsets of the samples around a place along one axis. Those beyond the edge repeat it.
    #[inline(always)]
    fn taps<const TAPS: usize>(self, axis: usize, place: Place) -> [usize; TAPS] {
        let first =
            place.below[axis] + if TAPS == 1 { i32::from(place.rest[axis] >= 0.5) } else { 1 - TAPS as i32 / 2 };
        let step: usize = self.0[axis + 1..].iter().map(|&len| len as usize).product();
        from_fn(
            #[inline(always)]
            |tap| (first + tap as i32).max(0).min(self.0[axis] - 1) as usize * step,
        )
    }
}

impl Direct<'_> {
    /// Fills `cells`, and tells whether that is their final value.
    pub fn run(&self, cells: &mut Array) -> bool {
        let is_nearest = self.warp.job.interpolation == Interpolation::Nearest;
        match (self.samples.dtype(), self.samples.dtype().size()) {
            (DType::F32, _) => self.blend::<f32, f32>(cells),
            (DType::F64, _) => self.blend::<f64, f64>(cells),
            (DType::F16 | DType::Bool, _) => None,
            (_, 1) if is_nearest => self.pick::<u8>(cells),
            (_, 2) if is_nearest => self.pick::<u16>(cells),
            (_, 4) if is_nearest => self.pick::<u32>(cells),
            (_, _) if is_nearest => self.pick::<u64>(cells),
            (DType::U8, _) => self.blend::<u8, f32>(cells),
            (DType::U16, _) => self.blend::<u16, f32>(cells),
            (DType::I16, _) => self.blend::<i16, f32>(cells),
            (DType::I32, _) => self.blend::<i32, f64>(cells),
            _ => None,
        }
        .unwrap_or(false)
    }

    fn values<T: Pod>(&self) -> Option<&[T]> {
        bytemuck::try_cast_slice(self.samples.as_bytes().filter(|_| !self.samples.layout.swapped)?).ok()
    }

    fn pick<T: Pod + Send + Sync + TryFrom<u64>>(&self, cells: &mut Array) -> Option<bool> {
        let (values, fill) =
            (self.values::<T>()?, T::try_from(self.warp.fill & (u64::MAX >> (64 - 8 * size_of::<T>()))).ok()?);
        self.each_cell(
            cells,
            fill,
            #[inline(always)]
            |sides, place| {
                let [[z], [y], [x]] = [sides.taps(0, place), sides.taps(1, place), sides.taps(2, place)];
                (values[z + y + x], true)
            },
        )
    }

    fn blend<T: Pod + Sync + Into<R>, R: Real>(&self, cells: &mut Array) -> Option<bool> {
        match (self.warp.job.interpolation, self.corner.len()) {
            (Interpolation::Nearest, _) => self.blend_taps::<T, R, 1, 1>(cells),
            (Interpolation::Linear, 3) => self.blend_taps::<T, R, 2, 2>(cells),
            (Interpolation::Linear, _) => self.blend_taps::<T, R, 1, 2>(cells),
            (Interpolation::Cubic, 3) => self.blend_taps::<T, R, 4, 4>(cells),
            (Interpolation::Cubic, _) => self.blend_taps::<T, R, 1, 4>(cells),
        }
    }

    /// Along y, then z, then x, as a gather blends.
    fn blend_taps<T: Pod + Sync + Into<R>, R: Real, const DEEP: usize, const TAPS: usize>(
        &self,
        cells: &mut Array,
    ) -> Option<bool> {
        let values = self.values::<T>()?;
        self.each_cell(
            cells,
            R::of_bits(self.warp.fill),
            #[inline(always)]
            |sides, place| {
                let (planes, rows, columns) =
                    (sides.taps::<DEEP>(0, place), sides.taps::<TAPS>(1, place), sides.taps::<TAPS>(2, place));
                let [z, y, x] = [R::of(place.rest[0]), R::of(place.rest[1]), R::of(place.rest[2])];
                let (mut along_x, mut along_z, mut along_y) = ([x; TAPS], [x; DEEP], [x; TAPS]);
                for (to, column) in along_x.iter_mut().zip(columns) {
                    for (to, plane) in along_z.iter_mut().zip(planes) {
                        for (to, row) in along_y.iter_mut().zip(rows) {
                            // SAFETY: every tap lies within the box, of which `values` holds all.
                            *to = unsafe { *values.get_unchecked(plane + row + column) }.into();
                        }
                        *to = between(along_y, y);
                    }
                    *to = between(along_z, z);
                }
                let value = between(along_x, x);
                (value, value.is_finite())
            },
        )
    }

    /// Gives each cell inside the source what `read` does, which also tells whether that is final.
    fn each_cell<O: Pod + Send + Sync>(
        &self,
        cells: &mut Array,
        fill: O,
        read: impl Fn(Sides, Place) -> (O, bool) + Sync,
    ) -> Option<bool> {
        let (missing, shape) = (3 - self.corner.len(), &self.block.shape);
        let mut sides = Sides([1; 3]);
        for (side, &len) in sides.0[missing..].iter_mut().zip(self.samples.shape()) {
            *side = i32::try_from(len).ok().filter(|&len| len < i32::MAX - 4)?;
        }
        let lines = Vec::from_iter(Indices(shape[..shape.len() - 1].into()).iter());
        let fill_line = |(line, cells): (&Vec<usize>, &mut [O])| {
            let (mut coordinates, mut is_final) = ([[0.0; CHUNK]; 3], true);
            for (number, cells) in cells.chunks_mut(CHUNK).enumerate() {
                vectorized!(self.level, {
                    for (axis, into) in coordinates[missing..].iter_mut().enumerate() {
                        self.warp.trace(
                            self.block,
                            line,
                            number * CHUNK,
                            (axis, self.corner[axis]),
                            &mut into[..cells.len()],
                        );
                    }
                    for (i, cell) in cells.iter_mut().enumerate() {
                        let at = [coordinates[0][i], coordinates[1][i], coordinates[2][i]];
                        let is_within = |axis: usize| (at[axis] >= -0.5) & (at[axis] < f64::from(sides.0[axis]) - 0.5);
                        if !(is_within(0) & is_within(1) & is_within(2)) {
                            *cell = fill;
                            continue;
                        }
                        let floor = [at[0].floor(), at[1].floor(), at[2].floor()];
                        // SAFETY: the floors lie from -1 to below a side, which is an `i32`.
                        let below = unsafe {
                            [floor[0].to_int_unchecked(), floor[1].to_int_unchecked(), floor[2].to_int_unchecked()]
                        };
                        let (value, is_good) =
                            read(sides, Place { below, rest: from_fn(|axis| at[axis] - floor[axis]) });
                        (*cell, is_final) = (value, is_final & is_good);
                    }
                });
            }
            is_final
        };
        let cells: &mut [O] = bytemuck::cast_slice_mut(cells.as_bytes_mut());
        Some(in_pool(|| {
            lines.par_iter().zip(cells.par_chunks_mut(shape[shape.len() - 1])).with_min_len(8).all(fill_line)
        }))
    }
}
