//! Where cells read the source, and what they find between samples. `cuda/gather.cu` mirrors this file.

use std::str::FromStr;

use super::plan::real_at;
use crate::array::flat_steps;
use crate::cpu::floats::Real;
use crate::cpu::{Grow, Memo, memory, stop};
use crate::cuda::Constants;
use crate::{Array, Error, Result};

/// How a value between samples is formed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interpolation {
    /// The nearest sample, halves upward.
    Nearest,
    /// From two samples along each axis.
    #[default]
    Linear,
    /// From four along each axis, by Keys' kernel with a = -1/2, which is the Catmull-Rom spline.
    Cubic,
}

impl FromStr for Interpolation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let names = [("nearest", Self::Nearest), ("linear", Self::Linear), ("cubic", Self::Cubic)];
        crate::stat::choose("interpolation", text, &names)
    }
}

impl Interpolation {
    /// The samples that it takes along an axis.
    pub(super) fn taps(self) -> usize {
        1 << self as usize
    }
}

/// The index below a coordinate, from -1, and the distance from there; if it is within half a step of a sample.
#[inline]
fn split(coordinate: f64, len: usize, wraps: bool) -> Option<(isize, f64)> {
    let inside = if wraps { coordinate.rem_euclid(len as f64) } else { coordinate };
    // Truncation is far quicker than `floor` where that is a call.
    let below = if inside < 0.0 { -1 } else { inside as isize };
    (inside >= -0.5 && (wraps || inside < len as f64 - 0.5)).then_some((below, inside - below as f64))
}

#[inline]
pub(super) fn nearest(coordinate: f64, len: usize, wraps: bool) -> Option<usize> {
    let (below, rest) = split(coordinate, len, wraps)?;
    let index = (below + isize::from(rest >= 0.5)) as usize;
    Some(if index < len { index } else { index - len })
}

/// The index of the first of the samples that are read around a place.
fn first_tap(below: isize, rest: f64, taps: usize) -> isize {
    below + if taps == 1 { isize::from(rest >= 0.5) } else { 1 - taps as isize / 2 }
}

/// The value at `t` from the second of four values, or the first of two. Equal values give exactly that value.
#[inline(always)]
pub(crate) fn between<R: Real, const TAPS: usize>(values: [R; TAPS], t: R) -> R {
    match values[..] {
        [a, b] => a + t * (b - a),
        [a, b, c, d] => {
            let (a, c, d, two) = (a - b, c - b, d - b, R::of(2.0));
            let (cube, square) = (R::of(-3.0).mul_add(c, d - a), two.mul_add(two.mul_add(c, a), -d));
            (R::of(0.5) * t).mul_add(t.mul_add(t.mul_add(cube, square), c - a), b)
        }
        _ => values[0],
    }
}

/// The inverse map of a plan.
pub(super) struct Coordinates {
    /// Of `f32` or `f64`, axis by axis.
    pub array: Array,
    pub source: Vec<usize>,
    pub wraps: Vec<bool>,
    /// By interpolation.
    stencils: [Memo<Stencils>; 3],
    narrow: Memo<Vec<f32>>,
    wide: Memo<Vec<f64>>,
    pub on_gpu: Constants,
}

/// The samples that each cell reads, as a box.
pub(super) struct Stencils {
    /// The box's first sample. The rest may wrap around to the start of the frame.
    pub firsts: Vec<u32>,
    pub is_outside: Vec<bool>,
    /// Whether the source holds a box at all. If so, the cells that are outside or irregular have the first.
    pub has_room: bool,
    /// The cells whose samples are no box, as they cross an edge; and those samples, in C order.
    pub irregular: Vec<u32>,
    pub samples: Vec<u32>,
}

impl Coordinates {
    pub fn new(array: Array, source: &[usize], periodic: &[usize]) -> Self {
        let wraps = (0..source.len()).map(|axis| periodic.contains(&axis)).collect();
        let (stencils, narrow, wide, on_gpu) = Default::default();
        Self { array, source: source.to_vec(), wraps, stencils, narrow, wide, on_gpu }
    }

    pub fn cells(&self) -> usize {
        self.array.as_bytes().len() / self.array.dtype().size() / self.source.len()
    }

    /// Where a cell reads along each axis, as [`split`] gives it.
    fn place(&self, cell: usize, cells: usize) -> Option<[(isize, f64); 3]> {
        let mut place = [(0, 0.0); 3];
        for (axis, &len) in self.source.iter().enumerate() {
            place[axis] = split(real_at(&self.array, axis * cells + cell), len, self.wraps[axis])?;
        }
        Some(place)
    }

    /// The index that stands for one which may be beyond the edge.
    fn fold(&self, axis: usize, index: isize) -> usize {
        let len = self.source[axis] as isize;
        (if self.wraps[axis] { index.rem_euclid(len) } else { index.clamp(0, len - 1) }) as usize
    }

    pub fn stencils(&self, interpolation: Interpolation) -> &Stencils {
        self.stencils[interpolation as usize].get_or_init(|| {
            let (taps, cells, steps) = (interpolation.taps(), self.cells(), flat_steps(&self.source));
            let has_room = self.source.iter().all(|&len| len >= taps);
            let (firsts, is_outside) = (memory::zeros(cells), memory::filled(true, cells));
            let mut all = Stencils { firsts, is_outside, has_room, irregular: Vec::new(), samples: Vec::new() };
            let axes = 0..self.source.len();
            for cell in 0..cells {
                stop::poll_at(cell);
                let Some(place) = self.place(cell, cells) else { continue };
                let starts = place.map(|(below, rest)| first_tap(below, rest, taps));
                let sample = |corner: usize| {
                    let tap = |axis: usize| (corner >> ((axes.end - 1 - axis) * (taps / 2)) & (taps - 1)) as isize;
                    axes.clone().map(|axis| self.fold(axis, starts[axis] + tap(axis)) * steps[axis]).sum::<usize>()
                        as u32
                };
                let fits = |axis: usize| {
                    let may_wrap = taps == 1 || (self.wraps[axis] && axis == 0 && axes.end > 1);
                    may_wrap || (starts[axis] >= 0 && starts[axis] as usize + taps <= self.source[axis])
                };
                all.is_outside[cell] = false;
                if has_room && axes.clone().all(fits) {
                    all.firsts[cell] = sample(0);
                } else {
                    all.irregular.add(cell as u32);
                    all.samples.add_all((0..taps.pow(axes.end as u32)).map(sample));
                }
            }
            all
        })
    }

    /// Axis by axis, how far each cell reads past the sample below.
    pub fn fractions<R: Real>(&self) -> &[R] {
        let cells = self.cells();
        let fraction = |at: usize| {
            let axis = at / cells;
            split(real_at(&self.array, at), self.source[axis], self.wraps[axis]).map_or(0.0, |(_, rest)| rest)
        };
        let all = (0..cells * self.source.len()).map(fraction);
        if size_of::<R>() == 4 {
            bytemuck::cast_slice(self.narrow.get_or_init(|| memory::collect(all.map(|rest| rest as f32))))
        } else {
            bytemuck::cast_slice(self.wide.get_or_init(|| memory::collect(all)))
        }
    }

    /// A cell's value in any case, from the samples for which `read` gives one.
    ///
    /// A sample without weight does not count. The weights of those that are left are scaled to add up to 1, which is
    /// safe only for positive ones, so a cubic with a sample that is missing or not finite becomes linear.
    pub fn carefully(&self, cell: usize, taps: usize, read: &impl Fn(usize) -> Option<f64>) -> Option<f64> {
        let place = self.place(cell, self.cells())?;
        let (mut origin, mut offsets, mut plain, mut total) = (None, 0.0, 0.0, 0.0);
        for corner in 0..taps.pow(self.source.len() as u32) {
            let (mut weight, mut sample) = (1.0, 0);
            for (axis, &len) in self.source.iter().enumerate() {
                let (tap, (below, t)) = (corner >> (axis * (taps / 2)) & (taps - 1), place[axis]);
                weight *= match taps {
                    1 => 1.0,
                    2 => [1.0 - t, t][tap],
                    _ => between::<f64, 4>(std::array::from_fn(|i| f64::from(i == tap)), t),
                };
                sample = sample * len + self.fold(axis, first_tap(below, t, taps) + tap as isize);
            }
            match read(sample) {
                _ if weight == 0.0 => {}
                value if taps == 4 && !value.is_some_and(f64::is_finite) => return self.carefully(cell, 2, read),
                None => {}
                Some(value) => {
                    offsets += weight * (value - *origin.get_or_insert(value));
                    // A cubic's weights add up to more than 1 on the way.
                    (plain, total) = (plain + weight * (value * 0.25), total + weight);
                }
            }
        }
        origin.map(|origin| if offsets.is_finite() { origin + offsets / total } else { plain / total * 4.0 })
    }

    pub fn bytes(&self) -> usize {
        let bytes = |own: &Stencils| 5 * own.firsts.len() + 4 * (own.irregular.len() + own.samples.len());
        let stencils: usize = self.stencils.iter().filter_map(Memo::get).map(bytes).sum();
        let fractions = 4 * self.narrow.get().map_or(0, Vec::len) + 8 * self.wide.get().map_or(0, Vec::len);
        self.array.as_bytes().len() + stencils + fractions
    }
}
