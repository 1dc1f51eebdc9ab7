//! Sums in `f64` of values that fit an `f32`, with what bounds their error.

use fearless_simd::prelude::*;

use crate::cpu::{Level, prefetch, vectorized};

/// The lanes of a [`Sums`], which no vector exceeds.
pub(super) const LANES: usize = 16;
/// The most rows that are added up before they join a lane's totals.
pub(super) const DEPTH: usize = 32;

/// Where the next piece is likely to be. Asking for it during the sums hides the wait for memory.
#[derive(Clone, Copy)]
pub(super) struct Ahead {
    pub first: *const u8,
    /// The bytes from one row to the next, and from one lane to the next.
    pub row: isize,
    pub lane: isize,
}

/// What is known of some lanes. A *distance* is a value minus its lane's pivot.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub(super) struct Sums {
    /// One of the values, or 0. It stands in for those that are missing.
    pub pivot: [f32; LANES],
    /// The extremes of the values and the pivot.
    pub low: [f32; LANES],
    pub high: [f32; LANES],
    /// The largest of the negated bits of the magnitudes, which is that of the smallest but 0.
    finest: [u32; LANES],
    pub count: [u32; LANES],
    /// Of the distances, and of their squares.
    pub sum: [f64; LANES],
    pub squares: [f64; LANES],
    /// The sum of the magnitudes that `sum` was rounded to.
    pub drift: [f64; LANES],
}

impl Sums {
    pub fn about(pivot: [f32; LANES]) -> Self {
        Self { pivot, low: pivot, high: pivot, ..Self::default() }
    }

    /// The smallest magnitude but 0, if there is one, and else 0.
    #[inline(always)]
    pub fn finest(&self, lane: usize) -> f32 {
        f32::from_bits(self.finest[lane].wrapping_neg())
    }

    /// Adds the lane `from` of other values about the same pivot to `lane`.
    #[inline(always)]
    pub fn join(&mut self, lane: usize, other: &Self, from: usize) {
        self.low[lane] = if other.low[from] < self.low[lane] { other.low[from] } else { self.low[lane] };
        self.high[lane] = if other.high[from] > self.high[lane] { other.high[from] } else { self.high[lane] };
        self.finest[lane] = self.finest[lane].max(other.finest[from]);
        self.count[lane] += other.count[from];
        self.sum[lane] += other.sum[from];
        self.squares[lane] += other.squares[from];
        self.drift[lane] += other.drift[from] + self.sum[lane].abs();
    }

    /// Makes `lane` the total of all lanes of `other`, which share their pivot.
    pub fn gather(&mut self, lane: usize, other: &Self) {
        [self.pivot[lane], self.low[lane], self.high[lane]] = [other.pivot[0]; 3];
        (0..LANES).for_each(|from| self.join(lane, other, from));
    }

    /// Adds the first values of at most [`DEPTH`] `rows`, from `first` on.
    #[inline(always)]
    fn add<S: Simd, const HAS_SQUARES: bool>(
        &mut self,
        simd: S,
        rows: std::slice::ChunksExact<'_, f32>,
        first: usize,
        ahead: Ahead,
    ) {
        let (lanes, zero) = (S::f32s::LEN, S::f64s::splat(simd, 0.0));
        for at in (0..LANES).step_by(lanes) {
            let own = at..at + lanes;
            let pivot = S::f32s::from_slice(simd, &self.pivot[own.clone()]);
            let mut low = S::f32s::from_slice(simd, &self.low[own.clone()]);
            let mut high = S::f32s::from_slice(simd, &self.high[own.clone()]);
            let mut finest = S::u32s::from_slice(simd, &self.finest[own.clone()]);
            let mut count = S::u32s::from_slice(simd, &self.count[own.clone()]);
            let (pivots, mut sums, mut squares) = (<[_; 2]>::from(pivot.widen()), [zero; 2], [zero; 2]);
            let mut next = ahead.first.wrapping_offset(first as isize * ahead.lane);
            for row in rows.clone() {
                if at == 0 {
                    prefetch(next);
                    next = next.wrapping_offset(ahead.row);
                }
                let value = S::f32s::from_slice(simd, &row[first + at..][..lanes]);
                let takes_part = value.simd_eq(value);
                let value = takes_part.select(value, pivot);
                count += takes_part.select(S::u32s::splat(simd, 1), S::u32s::splat(simd, 0));
                (low, high) = (low.min(value), high.max(value));
                finest = finest.max(S::u32s::splat(simd, 0) - value.abs().bitcast::<S::u32s>());
                for (half, value) in <[_; 2]>::from(value.widen()).into_iter().enumerate() {
                    if HAS_SQUARES {
                        let distance = value - pivots[half];
                        (sums[half], squares[half]) =
                            (sums[half] + distance, distance.mul_add(distance, squares[half]));
                    } else {
                        sums[half] += value;
                    }
                }
            }
            low.store_slice(&mut self.low[own.clone()]);
            high.store_slice(&mut self.high[own.clone()]);
            finest.store_slice(&mut self.finest[own.clone()]);
            count.store_slice(&mut self.count[own]);
            for half in 0..2 {
                let own = at + half * lanes / 2..at + (half + 1) * lanes / 2;
                let sum = accumulate(simd, &mut self.sum[own.clone()], sums[half]);
                accumulate(simd, &mut self.drift[own.clone()], sum.abs());
                if HAS_SQUARES {
                    accumulate(simd, &mut self.squares[own], squares[half]);
                }
            }
        }
    }
}

#[inline(always)]
fn accumulate<S: Simd>(simd: S, totals: &mut [f64], terms: S::f64s) -> S::f64s {
    let total = S::f64s::from_slice(simd, totals) + terms;
    total.store_slice(totals);
    total
}

/// Adds rows of `pitch` values, of which the first go to the lanes of `all`. A NaN is missing. Without squares, the
/// pivots must be 0.
pub(super) fn add(
    level: Level,
    all: &mut [Sums],
    has_squares: bool,
    (values, pitch): (&[f32], usize),
    mut ahead: Ahead,
) {
    vectorized!(level, simd => for rows in values.chunks(DEPTH * pitch) {
        for (number, sums) in all.iter_mut().enumerate() {
            if has_squares {
                sums.add::<_, true>(simd, rows.chunks_exact(pitch), number * LANES, ahead);
            } else {
                sums.add::<_, false>(simd, rows.chunks_exact(pitch), number * LANES, ahead);
            }
        }
        ahead.first = ahead.first.wrapping_offset(DEPTH as isize * ahead.row);
    });
}
