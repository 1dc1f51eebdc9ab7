//! Where the cells of a row read the source.

use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, i32x16, mask32x16, u64x8};

use super::band::Run;
use super::{LANES, TILE};
use crate::remap::Matrix;

/// Adding it puts an index in the low bits. Those above change if that is negative, huge or NaN.
const SHIFTER: f64 = (1u64 << 52) as f64;

/// A row of a tile. It rounds as [`Matrix::trace`] does.
pub(super) struct Line<S: Simd> {
    /// For y, x and the divisor: the row's own term, the factor of x, and the offset.
    terms: [[f64x8<S>; 3]; 3],
    divides: bool,
    /// The x of the box's first cells.
    first: f64x8<S>,
    /// Where its own first run starts in the box, and the box's last.
    left: usize,
    last: usize,
    row: usize,
    corner: [f64; 2],
}

/// Where cells that may be at the edge read along one axis.
#[derive(Clone, Copy)]
pub(super) struct Places<S: Simd> {
    /// In the whole source, of which this may be a box.
    exact: [f64x8<S>; 2],
    /// The index of the sample before, and how far they are past it.
    below: f32x16<S>,
    pub fraction: f32x16<S>,
}

impl<S: Simd> Line<S> {
    #[inline(always)]
    pub fn new(simd: S, matrix: &Matrix, row: usize, left: usize) -> Self {
        let [z, y] = [matrix.start[0] as f64, (matrix.start[1] + row) as f64];
        let mut terms = [[f64x8::splat(simd, 0.0); 3]; 3];
        for (own, row) in terms.iter_mut().zip([matrix.rows[0], matrix.rows[1], matrix.divisor.unwrap_or_default()]) {
            *own =
                [f64x8::splat(simd, row[0] * z + row[1] * y), f64x8::splat(simd, row[2]), f64x8::splat(simd, row[3])];
        }
        let first = f64x8::from_slice(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]) + matrix.start[2] as f64;
        Self {
            terms,
            divides: matrix.divisor.is_some(),
            first,
            left,
            last: matrix.shape[2] - LANES,
            row,
            corner: from_fn(|axis| matrix.corner[axis] as f64),
        }
    }

    /// Where a run starts. The last of a row overlaps the one before.
    #[inline(always)]
    pub fn start(&self, run: usize) -> usize {
        self.last.min(self.left + run * LANES)
    }

    #[inline(always)]
    fn numerators(&self, x: f64x8<S>) -> [f64x8<S>; 2] {
        let [a, b, _] = &self.terms;
        [a[0] + a[1] * x + a[2], b[0] + b[1] * x + b[2]]
    }

    /// The `(y, x)` of eight cells.
    #[inline(always)]
    fn positions(&self, simd: S, x: f64x8<S>) -> [f64x8<S>; 2] {
        let ([down, across], c) = (self.numerators(x), &self.terms[2]);
        if !self.divides {
            return [down, across];
        }
        let divisor = c[0] + c[1] * x + c[2];
        let (is_ahead, over, nowhere) = (divisor.simd_gt(0.0), 1.0 / divisor, f64x8::splat(simd, -1.0));
        [is_ahead.select(down * over, nowhere), is_ahead.select(across * over, nowhere)]
    }

    /// Those of both halves of a run.
    #[inline(always)]
    fn halves(&self, simd: S, run: usize) -> [[f64x8<S>; 2]; 2] {
        let x = self.first + self.start(run) as isize as f64;
        [self.positions(simd, x), self.positions(simd, x + 8.0)]
    }

    /// Finds the `offsets` of what evenly spaced cells read, in a picture of this `size` and these bytes in a `pixel`. Rows
    /// take turns with the cells, as each may read another row of the source.
    #[inline(always)]
    pub fn scout(&self, simd: S, size: [usize; 2], pixel: usize, offsets: &mut [u32]) {
        let gap = TILE[1] / offsets.len();
        let start = self.first[0] + (self.left + 7 * self.row % gap) as isize as f64;
        let mut x = (self.first - self.first[0]) * gap as f64 + start;
        for own in offsets.as_chunks_mut::<8>().0 {
            let mut places = self.positions(simd, x);
            for axis in 0..2 {
                places[axis] = (places[axis].floor() - self.corner[axis]).max(0.0).min(size[axis] as isize as f64);
            }
            let bits: u64x8<S> = ((places[0] * size[1] as isize as f64 + places[1]) * pixel as f64 + SHIFTER).bitcast();
            *own = from_fn(|lane| bits[lane] as u32);
            x += (8 * gap) as f64;
        }
    }

    /// Finds where its runs read, and whether a picture of this size has all that.
    #[inline(always)]
    pub fn locate<const WORDS: usize>(&self, simd: S, size: [usize; 2], runs: &mut [Run<S, WORDS>]) {
        if self.divides {
            for (number, run) in runs.iter_mut().enumerate() {
                run.is_inner = self.split(simd, self.halves(simd, number), size, run);
            }
            return;
        }
        // Without a divisor, positions only rise or only fall, so all runs between two inner ones are inner.
        let (mut rest, mut inner) = (0..runs.len(), 0);
        while inner < 2
            && let Some(number) = if inner == 0 { rest.next() } else { rest.next_back() }
        {
            let run = &mut runs[number];
            run.is_inner = self.split(simd, self.halves(simd, number), size, run);
            inner += usize::from(run.is_inner);
        }
        let mut x = self.first + self.start(rest.start) as isize as f64;
        for run in &mut runs[rest] {
            self.split(simd, [self.numerators(x), self.numerators(x + 8.0)], size, run);
            run.is_inner = true;
            x += LANES as f64;
        }
    }

    /// Splits the positions of a run's halves into indices and fractions. Tells whether it is inner.
    #[inline(always)]
    fn split<const WORDS: usize>(
        &self,
        simd: S,
        [first, second]: [[f64x8<S>; 2]; 2],
        size: [usize; 2],
        run: &mut Run<S, WORDS>,
    ) -> bool {
        let (mut changed, mut fits) = (u64x8::splat(simd, 0), mask32x16::splat(simd, true));
        for axis in 0..2 {
            let (a, b, shifter) = (first[axis].floor(), second[axis].floor(), SHIFTER - self.corner[axis]);
            run.fraction[axis] = simd.narrow_f64x8(first[axis] - a, second[axis] - b);
            let (a, b): (u64x8<S>, u64x8<S>) = ((a + shifter).bitcast(), (b + shifter).bitcast());
            let index = simd.unzip_low_u32x16(a.bitcast(), b.bitcast());
            changed |= (a ^ SHIFTER.to_bits()) | (b ^ SHIFTER.to_bits());
            fits &= index.simd_lt(size[axis] as u32 - 1);
            run.index[axis] = index.bitcast();
        }
        fits.all_true() & changed.simd_lt(1 << 32).all_true()
    }

    #[inline(always)]
    pub fn places(&self, simd: S, run: usize) -> [Places<S>; 2] {
        let [first, second] = self.halves(simd, run);
        [
            Places::new(simd, [first[0], second[0]], self.corner[0] as f32),
            Places::new(simd, [first[1], second[1]], self.corner[1] as f32),
        ]
    }
}

impl<S: Simd> Places<S> {
    #[inline(always)]
    fn new(simd: S, exact @ [a, b]: [f64x8<S>; 2], corner: f32) -> Self {
        let (below_a, below_b) = (a.floor(), b.floor());
        let fraction = simd.narrow_f64x8(a - below_a, b - below_b);
        Self { exact, below: simd.narrow_f64x8(below_a, below_b) - corner, fraction }
    }

    /// Whether the sample before is from `least` to `most`.
    #[inline(always)]
    pub fn within(&self, least: f32, most: f32) -> mask32x16<S> {
        self.below.simd_ge(least) & self.below.simd_le(most)
    }

    /// Whether they are within half a step of an axis of `len` that starts at `corner`.
    #[inline(always)]
    pub fn are_inside(&self, simd: S, corner: usize, len: usize) -> mask32x16<S> {
        let [low, high] = [corner as f64 - 0.5, (corner + len) as f64 - 0.5];
        let mut marks = self.exact;
        for own in &mut marks {
            *own = (own.simd_ge(low) & own.simd_lt(high)).select(f64x8::splat(simd, 1.0), f64x8::splat(simd, 0.0));
        }
        simd.narrow_f64x8(marks[0], marks[1]).simd_gt(0.0)
    }

    /// The first of two samples that an axis of `len` has.
    #[inline(always)]
    pub fn index(&self, len: usize) -> i32x16<S> {
        self.below.to_int::<i32x16<S>>().max(0).min(len as i32 - 2)
    }

    /// The samples around these places, from the two at [`Self::index`].
    #[inline(always)]
    pub fn held(&self, [a, b]: [f32x16<S>; 2], len: usize) -> [f32x16<S>; 2] {
        [self.below.simd_gt((len - 2) as f32).select(b, a), self.below.simd_lt(0.0).select(a, b)]
    }
}
