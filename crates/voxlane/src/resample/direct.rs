//! The short way on the CPU: each cell finds its samples as it goes, with no table.
//!
//! It knows nothing of missing samples, and gives up a block that has one. Otherwise its bits are those of a gather.

use bytemuck::Pod;
use rayon::prelude::*;

use super::warp::{Block, Warp};
use crate::array::{Indices, flat_steps};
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

/// Where the cells of a chunk read along one axis.
#[derive(Clone, Copy)]
struct Places {
    /// The sample below, or for the nearest that sample.
    below: [i32; CHUNK],
    /// The distance from there.
    rest: [f64; CHUNK],
    /// The axis's last index, and the elements from one to the next.
    last: i32,
    step: usize,
}

impl Places {
    /// Splits the coordinates in `rest`, and marks the cells that are more than half a step outside.
    #[inline(always)]
    fn split(&mut self, is_nearest: bool, is_outside: &mut [bool; CHUNK]) {
        /// Adding it leaves a whole number's low bits in those of the sum.
        const SHIFTER: f64 = 1.5 * (1u64 << 52) as f64;
        let end = f64::from(self.last) + 0.5;
        for ((below, rest), is_outside) in self.below.iter_mut().zip(&mut self.rest).zip(is_outside) {
            *is_outside |= !((*rest >= -0.5) & (*rest < end));
            let floor = rest.floor();
            *rest -= floor;
            *below = ((floor + SHIFTER).to_bits() as i32).wrapping_add(i32::from(is_nearest & (*rest >= 0.5)));
        }
    }

    /// The offsets of the samples around a cell. Those beyond the edge repeat it.
    #[inline(always)]
    fn taps<const TAPS: usize>(&self, cell: usize) -> [usize; TAPS] {
        let (first, mut taps) = (self.below[cell] - (TAPS as i32 - 1) / 2, [0; TAPS]);
        for (to, tap) in taps.iter_mut().zip(0..) {
            *to = (first + tap).max(0).min(self.last) as usize * self.step;
        }
        taps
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
            |[z, y, x], cell| {
                let [[z], [y], [x]] = [z.taps(cell), y.taps(cell), x.taps(cell)];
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
            |[z, y, x], cell| {
                let (planes, rows, columns) = (z.taps::<DEEP>(cell), y.taps::<TAPS>(cell), x.taps::<TAPS>(cell));
                let [z, y, x] = [R::of(z.rest[cell]), R::of(y.rest[cell]), R::of(x.rest[cell])];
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
        read: impl Fn(&[Places; 3], usize) -> (O, bool) + Sync,
    ) -> Option<bool> {
        let (missing, shape) = (3 - self.corner.len(), &self.block.shape);
        let mut blank = [Places { below: [0; CHUNK], rest: [0.0; CHUNK], last: 0, step: 0 }; 3];
        let sides = self.samples.shape();
        for ((places, &len), step) in blank[missing..].iter_mut().zip(sides).zip(flat_steps(sides)) {
            (places.last, places.step) = (i32::try_from(len + 4).ok()? - 5, step);
        }
        let is_nearest = self.warp.job.interpolation == Interpolation::Nearest;
        let lines = Vec::from_iter(Indices(shape[..shape.len() - 1].into()).iter());
        let fill_line = |places: &mut [Places; 3], (line, cells): (&Vec<usize>, &mut [O])| {
            let mut is_final = true;
            for (number, cells) in cells.chunks_mut(CHUNK).enumerate() {
                let mut is_outside = [false; CHUNK];
                vectorized!(self.level, {
                    for (axis, own) in places[missing..].iter_mut().enumerate() {
                        self.warp.trace(self.block, line, number * CHUNK, (axis, self.corner[axis]), &mut own.rest);
                        own.split(is_nearest, &mut is_outside);
                    }
                    let mut are_good = true;
                    for ((to, is_outside), cell) in cells.iter_mut().zip(is_outside).zip(0..CHUNK) {
                        let (value, is_good) = if is_outside { (fill, true) } else { read(places, cell) };
                        (*to, are_good) = (value, are_good & is_good);
                    }
                    is_final &= are_good;
                });
            }
            is_final
        };
        let cells: &mut [O] = bytemuck::cast_slice_mut(cells.as_bytes_mut());
        let lines = lines.par_iter().zip(cells.par_chunks_mut(shape[shape.len() - 1])).with_min_len(8);
        Some(in_pool(|| lines.map_init(|| blank, fill_line).all(|is_final| is_final)))
    }
}
