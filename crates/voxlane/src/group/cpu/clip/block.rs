//! The rounds of short columns that are sorted, with a lane for each.
//!
//! What is left of a sorted column is a range of its rows, and its median lies in the middle of that. The rounds work
//! in `f32` whatever the type, on *terms*: the distances from the first median, scaled to lie within ±1/2. So each bound
//! is known only as an interval, which covers the errors here and those of the exact way. If no term lies in it, both
//! ways keep the same values. The few other columns are left in doubt.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::cpu::{Aligned, Level, vectorized};
use crate::{Clip, Spread};

/// The columns that are taken at once. The rows of a strip are padded to a multiple of it.
pub(in crate::group::cpu) const BLOCK: usize = 32;
/// Every term but 0 is at least this, so that neither it nor its square is lost.
pub(super) const TINY: f32 = 1.0 / (1u64 << 60) as f32;
/// The largest relative error of one operation.
const ROUNDING: f32 = f32::EPSILON / 2.0;
/// A bound so far from the median lies beyond all terms.
const FAR: f32 = 4.0;
/// The rows at each end that rounds are expected to drop. Always looking at so many keeps the branches predictable.
const FRINGE: usize = 3;

/// Some columns, in a form that is the same for every type.
pub(super) struct Block {
    level: Level,
    clip: Clip,
    factors: [f32; 2],
    /// Row by row. Those of values that take no part come last, and are infinite.
    pub terms: Aligned<f32>,
    /// The error of a median or a spread that does not shrink with the terms.
    pub grains: [f32; BLOCK],
    /// The rows that are kept: at first those with values, and then those within the last bounds.
    pub starts: [f32; BLOCK],
    pub stops: [f32; BLOCK],
}

impl Block {
    pub fn new(level: Level, clip: Clip, rows: usize) -> Self {
        // A larger factor draws the same bounds, but must stay finite.
        let factors = clip.factors().map(|factor| if factor.is_finite() { factor.min(1e30) } else { factor } as f32);
        let (terms, zeros) = (Aligned::zeros(rows * BLOCK), [0.0; BLOCK]);
        Self { level, clip, factors, terms, grains: zeros, starts: zeros, stops: zeros }
    }

    /// Leaves the rows that are kept, and gives a bit for each column that is in doubt.
    pub fn take_rounds(&mut self) -> u32 {
        vectorized!(self.level, simd => self.take_rounds_with(simd))
    }

    #[inline(always)]
    fn take_rounds_with<S: Simd>(&mut self, simd: S) -> u32 {
        let mut doubts = 0;
        for first in (0..BLOCK).step_by(S::f32s::LEN) {
            let lanes = first..first + S::f32s::LEN;
            let columns = Columns { simd, terms: self.terms.as_chunks::<BLOCK>().0, first };
            let grain = S::f32s::from_slice(simd, &self.grains[lanes.clone()]);
            let mut left: Rows<S> =
                Rows { start: columns.splat(0.0), stop: S::f32s::from_slice(simd, &self.stops[lanes.clone()]) };
            let mut kept = Rows { ..left };
            let mut core = columns.core(&left, left.start.simd_lt(left.stop));
            for _ in 0..self.clip.most_rounds() {
                let has_values = left.start.simd_lt(left.stop);
                let has_cut =
                    left.start.simd_gt(core.rows.start as i32 as f32) | left.stop.simd_lt(core.rows.end as i32 as f32);
                if !core.rows.is_empty() && (has_values & has_cut).any_true() {
                    core = columns.core(&left, has_values);
                }
                let estimate = columns.estimate(&left, &core, self.clip.spread, grain);
                let (within, is_unsure) = columns.within(&estimate, self.factors, has_values);
                doubts |= (is_unsure.to_bitmask() as u32) << first;
                kept.start = has_values.select(within.start, kept.start);
                kept.stop = has_values.select(within.stop, kept.stop);
                if !(kept.start.simd_gt(left.start) | kept.stop.simd_lt(left.stop)).any_true() {
                    break;
                }
                left = Rows { start: left.start.max(kept.start), stop: left.stop.min(kept.stop) };
            }
            kept.start.store_slice(&mut self.starts[lanes.clone()]);
            kept.stop.store_slice(&mut self.stops[lanes]);
        }
        doubts
    }
}

/// As many columns of a block as a vector has lanes.
struct Columns<'a, S> {
    simd: S,
    terms: &'a [[f32; BLOCK]],
    first: usize,
}

/// A range of each column's rows.
struct Rows<S: Simd> {
    start: S::f32s,
    stop: S::f32s,
}

/// Rows that are left in every column, with the sums that the rounds share.
struct Core<S: Simd> {
    rows: Range<usize>,
    sum: S::f32s,
    squares: S::f32s,
}

/// What the exact way would find in a round.
struct Estimate<S: Simd> {
    median: S::f32s,
    /// The most by which a term's distance from it is off.
    error: S::f32s,
    /// The spread lies between these.
    least: S::f32s,
    most: S::f32s,
}

impl<S: Simd> Columns<'_, S> {
    #[inline(always)]
    fn splat(&self, value: f32) -> S::f32s {
        S::f32s::splat(self.simd, value)
    }

    #[inline(always)]
    fn of(&self, row: &[f32; BLOCK]) -> S::f32s {
        S::f32s::from_slice(self.simd, &row[self.first..][..S::f32s::LEN])
    }

    /// The rows that are `left` in every lane that is `wanted`, less a fringe.
    #[inline(always)]
    fn core(&self, left: &Rows<S>, wanted: S::mask32s) -> Core<S> {
        let (zero, len) = (self.splat(0.0), self.terms.len());
        let start = wanted.select(left.start, zero).reduce_max() as u8 as usize + FRINGE;
        let stop =
            (wanted.select(left.stop, self.splat(len as f32)).reduce_min() as u8 as usize).saturating_sub(FRINGE);
        let mut core = Core { rows: if start < stop { start..stop } else { 0..0 }, sum: zero, squares: zero };
        for row in &self.terms[core.rows.clone()] {
            core.sum += self.of(row);
            core.squares += self.of(row) * self.of(row);
        }
        core
    }

    /// The sum of the terms that are left, and that of their squares.
    #[inline(always)]
    fn sums(&self, left: &Rows<S>, core: &Core<S>) -> [S::f32s; 2] {
        let (mut sum, mut squares) = (core.sum, core.squares);
        for fringe in [0..core.rows.start, core.rows.end..self.terms.len()] {
            let mut number = self.splat(fringe.start as i32 as f32);
            for row in &self.terms[fringe] {
                let term =
                    (number.simd_ge(left.start) & number.simd_lt(left.stop)).select(self.of(row), self.splat(0.0));
                sum += term;
                squares += term * term;
                number += 1.0;
            }
        }
        [sum, squares]
    }

    /// The two middle terms of those that are left.
    #[inline(always)]
    fn middle_terms(&self, left: &Rows<S>, core: &Core<S>) -> [S::f32s; 2] {
        let (len, [lower_row, upper_row]) = (self.terms.len(), middle::<S>(left.start + left.stop));
        let near = if core.rows.is_empty() { 0..len } else { (core.rows.end - 1) / 2..(core.rows.start + len) / 2 + 1 };
        let mut number = self.splat(near.start as i32 as f32);
        let [mut lower, mut upper] = [self.splat(0.0); 2];
        for row in &self.terms[near] {
            lower = number.simd_eq(lower_row).select(self.of(row), lower);
            upper = number.simd_eq(upper_row).select(self.of(row), upper);
            number += 1.0;
        }
        [lower, upper]
    }

    #[inline(always)]
    fn estimate(&self, left: &Rows<S>, core: &Core<S>, spread: Spread, grain: S::f32s) -> Estimate<S> {
        let zero = self.splat(0.0);
        let [lower, upper] = self.middle_terms(left, core);
        let median = (lower + upper) * 0.5;
        let size = lower.abs() + upper.abs();
        let (least, most) = if spread == Spread::Mad {
            let mad = self.mad(left, median);
            let slack = (size + mad) * (32.0 * ROUNDING);
            (mad - slack, mad + slack)
        } else {
            // The sums of n terms leave the variance off by 3 n + 12 roundings of their mean square. The spare ones
            // cover the rest of the way to a bound.
            let count = left.stop - left.start;
            let [sum, squares] = self.sums(left, core);
            let share = self.splat(1.0) / count;
            let (mean, square) = (sum * share, squares * share);
            let (variance, slack) = (square - mean * mean, square * (count * 4.0 + 64.0) * ROUNDING);
            ((variance - slack).max(zero).sqrt(), (variance + slack).sqrt())
        };
        // Zeros are the first median itself, so with no spread around them nothing was rounded.
        let grain = (size + most).simd_eq(zero).select(zero, grain);
        Estimate {
            median,
            error: size * (8.0 * ROUNDING) + grain,
            least: (least - grain).max(zero),
            most: most + grain,
        }
    }

    /// The distance of rank k from the median is the least that covers k + 1 neighbouring rows.
    #[inline(always)]
    fn mad(&self, left: &Rows<S>, median: S::f32s) -> S::f32s {
        let [lower_rank, upper_rank] = middle::<S>(left.stop - left.start);
        let [mut lower, mut upper] = [self.splat(0.0); 2];
        for rank in 0..self.terms.len() / 2 + 1 {
            let own = self.splat(rank as f32);
            let (is_lower, is_upper) = (own.simd_eq(lower_rank), own.simd_eq(upper_rank));
            if !(is_lower | is_upper).any_true() {
                continue;
            }
            let (mut number, mut least) = (self.splat(0.0), self.splat(FAR));
            for (first, last) in self.terms.iter().zip(&self.terms[rank..]) {
                let reach = (median - self.of(first)).max(self.of(last) - median);
                let is_left = number.simd_ge(left.start) & number.simd_lt(left.stop - own);
                least = least.min(is_left.select(reach, self.splat(FAR)));
                number += 1.0;
            }
            (lower, upper) = (is_lower.select(least, lower), is_upper.select(least, upper));
        }
        (lower + upper) * 0.5
    }

    /// The rows within the bounds, in the lanes that are `wanted`, and which of those are unsure.
    #[inline(always)]
    fn within(&self, estimate: &Estimate<S>, [lower, upper]: [f32; 2], wanted: S::mask32s) -> (Rows<S>, S::mask32s) {
        let (below, is_low_unsure) = self.beyond(self.terms.iter(), -1.0, lower, estimate, wanted);
        let (above, is_high_unsure) = self.beyond(self.terms.iter().rev(), 1.0, upper, estimate, wanted);
        (Rows { start: below, stop: self.splat(self.terms.len() as f32) - above }, is_low_unsure | is_high_unsure)
    }

    /// Counts the terms beyond the bound on the side of `sign`, whose `rows` come from the outside in.
    #[inline(always)]
    fn beyond<'r>(
        &self,
        rows: impl Iterator<Item = &'r [f32; BLOCK]>,
        sign: f32,
        factor: f32,
        estimate: &Estimate<S>,
        wanted: S::mask32s,
    ) -> (S::f32s, S::mask32s) {
        let far = self.splat(FAR);
        // No bound times no spread is NaN, and so becomes far as well.
        let (least, most) = (estimate.least * factor, estimate.most * factor);
        let inner = estimate.median * sign + least.simd_lt(far).select(least, far) - estimate.error;
        let outer = estimate.median * sign + most.simd_lt(far).select(most, far) + estimate.error;
        let (mut count, mut is_unsure) = (self.splat(0.0), wanted & !wanted);
        for (number, row) in rows.enumerate() {
            let term = self.of(row) * sign;
            let may_be_beyond = wanted & term.simd_gt(inner);
            if number >= FRINGE && !may_be_beyond.any_true() {
                break;
            }
            count = may_be_beyond.select(count + 1.0, count);
            is_unsure |= may_be_beyond & term.simd_le(outer);
        }
        (count, is_unsure)
    }
}

/// The two middle ranks of so many values.
#[inline(always)]
fn middle<S: Simd>(count: S::f32s) -> [S::f32s; 2] {
    [((count - 1.0) * 0.5).floor(), (count * 0.5).floor()]
}
