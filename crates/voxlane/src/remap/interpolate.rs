//! Where cells read the source, and what they find between samples. `cuda/gather.cu` mirrors this file.

use std::hint::select_unpredictable as select;
use std::ops::Range;
use std::str::FromStr;

use super::matrix::{Line, Matrix};
use super::plan::real_at;
use crate::cpu::floats::Real;
use crate::cpu::{Grow, Level, Memo, memory, stop, vectorized};
use crate::cuda::Constants;
use crate::{Array, Error, Result};

/// The samples or cells that are worked on at a time, within the first-level cache.
pub(super) const CHUNK: usize = 256;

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
pub(super) fn between<R: Real, const TAPS: usize>(values: [R; TAPS], t: R) -> R {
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

/// Where each cell reads.
pub(super) enum Map {
    /// Of `f32` or `f64`, axis by axis.
    Table(Array),
    Matrix(Matrix),
}

/// The inverse map of a plan.
pub(super) struct Coordinates {
    pub map: Map,
    /// The table of a matrix, for those who ask for it.
    pub tabulated: Memo<Array>,
    pub cells: usize,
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
    pub fn new(map: Map, source: &[usize], periodic: &[usize]) -> Self {
        let wraps = (0..source.len()).map(|axis| periodic.contains(&axis)).collect();
        let cells = match &map {
            Map::Table(array) => array.shape().iter().product::<usize>() / source.len(),
            Map::Matrix(matrix) => matrix.shape.iter().product(),
        };
        let (tabulated, stencils, narrow, wide, on_gpu) = Default::default();
        Self { map, tabulated, cells, source: source.to_vec(), wraps, stencils, narrow, wide, on_gpu }
    }

    pub fn matrix(&self) -> Option<&Matrix> {
        if let Map::Matrix(matrix) = &self.map { Some(matrix) } else { None }
    }

    /// The coordinates of the cells from `first` on, along one axis.
    #[inline(always)]
    fn trace(&self, axis: usize, first: usize, into: &mut [f64]) {
        match &self.map {
            Map::Matrix(matrix) => matrix.trace(axis, first, into),
            Map::Table(array) => {
                into.iter_mut().zip(axis * self.cells + first..).for_each(|(to, at)| *to = real_at(array, at));
            }
        }
    }

    /// Where a cell reads along each axis, as [`split`] gives it.
    fn place(&self, cell: usize) -> Option<[(isize, f64); 3]> {
        let (mut place, mut coordinate) = ([(0, 0.0); 3], [0.0]);
        for (axis, &len) in self.source.iter().enumerate() {
            self.trace(axis, cell, &mut coordinate);
            place[axis] = split(coordinate[0], len, self.wraps[axis])?;
        }
        Some(place)
    }

    /// The index that stands for one which may be beyond the edge.
    fn fold(&self, axis: usize, index: isize) -> usize {
        let len = self.source[axis] as isize;
        (if self.wraps[axis] { index.rem_euclid(len) } else { index.clamp(0, len - 1) }) as usize
    }

    /// Room for the stencils of so many cells.
    pub fn blank(&self, taps: usize, cells: usize) -> Stencils {
        let (firsts, is_outside) = (memory::zeros(cells), memory::zeros(cells));
        let has_room = self.source.iter().all(|&len| len >= taps);
        Stencils { firsts, is_outside, has_room, irregular: Vec::new(), samples: Vec::new() }
    }

    /// Those of all cells, which are kept.
    pub fn stencils(&self, level: Level, interpolation: Interpolation) -> &Stencils {
        self.stencils[interpolation as usize].get_or_init(|| {
            let mut all = self.blank(interpolation.taps(), self.cells);
            self.find::<f32>(level, interpolation.taps(), 0..self.cells, &mut all, &mut []);
            all
        })
    }

    /// Finds the stencils of these `cells`, which they count from 0. Unless `fractions` is empty, it gets theirs, with
    /// as many for each axis as the stencils have room for.
    pub fn find<R: Real>(
        &self,
        level: Level,
        taps: usize,
        cells: Range<usize>,
        into: &mut Stencils,
        fractions: &mut [R],
    ) {
        into.irregular.clear();
        into.samples.clear();
        let (mut done, mut next) = (0, 0);
        while let (Map::Matrix(matrix), true) = (&self.map, next < cells.len()) {
            let line = matrix.line(cells.start + next, cells.len() - next);
            let is_worth = line.len >= 32 && self.source.iter().all(|&len| len < 1 << 30);
            let inner = if is_worth { line.inner(&self.source, (taps / 4) as f64) } else { 0..0 };
            if !inner.is_empty() {
                self.find_anywhere(level, taps, (cells.start, done..next + inner.start), into, fractions);
                done = next + inner.end;
                vectorized!(
                    level,
                    self.find_inner(taps, (&line, inner.start), next + inner.start..done, into, fractions)
                );
            }
            next += line.len;
        }
        self.find_anywhere(level, taps, (cells.start, done..cells.len()), into, fractions);
    }

    /// Finds the stencils with these `numbers`, of the cells from `first` on of a line that keeps clear of the edges.
    #[inline(always)]
    fn find_inner<R: Real>(
        &self,
        taps: usize,
        (line, first): (&Line<'_>, usize),
        numbers: Range<usize>,
        into: &mut Stencils,
        fractions: &mut [R],
    ) {
        let (room, firsts) = (into.firsts.len(), &mut into.firsts[numbers.clone()]);
        into.is_outside[numbers.clone()].fill(false);
        for (axis, &len) in self.source.iter().enumerate() {
            let (len, back) = (if axis == 0 { 0 } else { len as u32 }, taps as u32 / 4);
            // SAFETY: the positions lie inside an axis that is shorter than 2^30.
            let whole = |position: f64| unsafe { position.to_int_unchecked::<i32>() };
            if taps == 1 {
                line.trace(
                    axis,
                    first,
                    firsts.iter_mut(),
                    #[inline(always)]
                    |first, position| *first = *first * len + (whole(2.0 * position) as u32).div_ceil(2),
                );
                continue;
            }
            let items = firsts.iter_mut().zip(&mut fractions[axis * room..][numbers.clone()]);
            line.trace(
                axis,
                first,
                items,
                #[inline(always)]
                |(first, fraction), position| {
                    let below = whole(position);
                    (*first, *fraction) = (*first * len + (below as u32 - back), R::of(position - f64::from(below)));
                },
            );
        }
    }

    /// Finds the stencils with these `numbers`, where number 0 is that of the cell `origin`.
    fn find_anywhere<R: Real>(
        &self,
        level: Level,
        taps: usize,
        (origin, numbers): (usize, Range<usize>),
        into: &mut Stencils,
        fractions: &mut [R],
    ) {
        // What a cell's first sample gains for each axis along which it is at the edge, or outside.
        const AT_EDGE: f64 = (1u64 << 40) as f64;
        const OUTSIDE: f64 = (1u64 << 50) as f64;
        /// Adding it leaves a whole number's low bits in those of the sum.
        const SHIFTER: f64 = (1u64 << 52) as f64;
        let (room, back) = (into.firsts.len(), (taps.saturating_sub(1) / 2) as f64);
        const AT_ONCE: usize = 64;
        let (mut places, mut rests, mut firsts) = ([0.0; AT_ONCE], [R::of(0.0); AT_ONCE], [0.0; AT_ONCE]);
        for done in numbers.clone().step_by(AT_ONCE) {
            stop::poll_at(done + AT_ONCE - 1);
            let own = done..numbers.end.min(done + AT_ONCE);
            let has_edges = vectorized!(level, {
                firsts.fill(0.0);
                for (axis, &len) in self.source.iter().enumerate() {
                    self.trace(axis, origin + done, &mut places[..own.len()]);
                    let (len, last) = (len as f64, len as f64 - taps as f64);
                    let (beyond, rounds_from) =
                        (if self.wraps[axis] { AT_EDGE } else { OUTSIDE }, if taps == 1 { 0.5 } else { 2.0 });
                    for ((first, fraction), &place) in firsts.iter_mut().zip(&mut rests).zip(&places[..own.len()]) {
                        let (below, is_inside) = (place.floor(), (place >= -0.5) & (place < len - 0.5));
                        let start = below - back + select(place - below >= rounds_from, 1.0, 0.0);
                        let fits = (start >= 0.0) & (start <= last);
                        // A mark is not multiplied by the lengths of later axes.
                        let so_far = select(*first < AT_EDGE, *first * len, *first);
                        (*first, *fraction) =
                            (so_far + select(is_inside, select(fits, start, AT_EDGE), beyond), R::of(place - below));
                    }
                    if !fractions.is_empty() {
                        fractions[axis * room..][own.clone()].copy_from_slice(&rests[..own.len()]);
                    }
                }
                for (to, &first) in into.firsts[own.clone()].iter_mut().zip(&firsts) {
                    *to = (select(first < AT_EDGE, first, 0.0) + SHIFTER).to_bits() as u32;
                }
                into.is_outside[own.clone()].iter_mut().zip(&firsts).for_each(|(to, &first)| *to = first >= OUTSIDE);
                firsts[..own.len()].iter().filter(|first| (AT_EDGE..OUTSIDE).contains(*first)).count() > 0
            });
            for (at, _) in
                own.zip(&firsts).take_while(|_| has_edges).filter(|(_, first)| (AT_EDGE..OUTSIDE).contains(first))
            {
                self.find_at_edge(taps, origin + at, at, into);
            }
        }
    }

    /// Finds the stencil of one `cell`, which is number `at` of them.
    fn find_at_edge(&self, taps: usize, cell: usize, at: usize, into: &mut Stencils) {
        let Some(place) = self.place(cell) else { return into.is_outside[at] = true };
        let (starts, axes) = (place.map(|(below, rest)| first_tap(below, rest, taps)), 0..self.source.len());
        let sample = |corner: usize| {
            let tap = |axis: usize| (corner >> ((axes.end - 1 - axis) * (taps / 2)) & (taps - 1)) as isize;
            axes.clone().fold(0, |flat, axis| flat * self.source[axis] + self.fold(axis, starts[axis] + tap(axis)))
                as u32
        };
        let fits = |axis: usize| {
            let may_wrap = taps == 1 || (self.wraps[axis] && axis == 0 && axes.end > 1);
            may_wrap || (starts[axis] >= 0 && starts[axis] as usize + taps <= self.source[axis])
        };
        if into.has_room && axes.clone().all(fits) {
            into.firsts[at] = sample(0);
        } else {
            into.irregular.add(at as u32);
            into.samples.add_all((0..taps.pow(axes.end as u32)).map(sample));
        }
    }

    /// Axis by axis, how far each cell reads past the sample below.
    pub fn fractions<R: Real>(&self) -> &[R] {
        let fraction = |axis: usize, cell: usize| {
            let mut coordinate = [0.0];
            self.trace(axis, cell, &mut coordinate);
            split(coordinate[0], self.source[axis], self.wraps[axis]).map_or(0.0, |(_, rest)| rest)
        };
        let all = (0..self.cells * self.source.len()).map(|at| fraction(at / self.cells, at % self.cells));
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
        let place = self.place(cell)?;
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
        let table = if let Map::Table(table) = &self.map { Some(table) } else { self.tabulated.get() };
        table.map_or(0, |table| table.as_bytes().len()) + stencils + fractions
    }
}
