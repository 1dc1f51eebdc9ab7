//! Results in `f32` that are certain to be those which the digits would give.
//!
//! An estimate is widened to an interval that covers its own error and that of the digits. Rounding is monotonic, so
//! if both ends round to the same `f32`, everything between them does.

use super::sums::{DEPTH, LANES, Sums};
use crate::Stat;
use crate::group::Spec;
use crate::group::spec::Output;

/// Twice the largest relative error of one operation, which leaves room for the errors of the bounds themselves.
const ROUNDING: f64 = f64::EPSILON;

/// What all the groups of a call share.
#[derive(Clone, Copy)]
pub(super) struct Prover {
    is_float: bool,
    ddof: f64,
    /// The most roundings that a square has been through.
    roundings: f64,
    /// A group with fewer values has a NaN that spreads.
    fewest: u32,
}

/// One lane.
struct Estimate {
    count: f64,
    largest: f64,
    range: f64,
    /// Whether no sum of the values or the distances was rounded, here or in the digits.
    is_exact: bool,
    /// The error of the sum of the distances.
    slack: f64,
}

impl Prover {
    /// For groups of `len` values, whose totals were added to at most `additions` times.
    pub fn new(spec: &Spec, len: usize, additions: usize) -> Self {
        let (roundings, fewest) = ((DEPTH + additions + 8) as f64, if spec.propagate { len as u32 } else { 0 });
        Self { is_float: spec.dtype.is_float(), ddof: spec.ddof, roundings, fewest }
    }

    #[inline(always)]
    fn estimate(&self, sums: &Sums, lane: usize) -> Estimate {
        let (count, low, high) = (f64::from(sums.count[lane]), f64::from(sums.low[lane]), f64::from(sums.high[lane]));
        let (largest, range) = (if -low > high { -low } else { high }, high - low);
        // Every value is a multiple of a power of two that is no smaller. So is every sum, which takes at most 52 bits
        // if this holds. It settles the results that lie halfway between two `f32`, as those of short columns often do.
        let unit = if self.is_float { f64::from(sums.finest(lane)) / f64::from(1 << 24) } else { 1.0 };
        let is_exact = (2.0 * ROUNDING * count * largest <= unit) & (largest < f64::INFINITY);
        let slack = if is_exact { 0.0 } else { ROUNDING * (sums.drift[lane] + (DEPTH + 1) as f64 * count * range) };
        Estimate { count, largest, range, is_exact, slack }
    }

    /// The ends of the interval of the sum.
    #[inline(always)]
    fn sum(&self, sums: &Sums, lane: usize) -> [f64; 2] {
        let Estimate { count, largest, is_exact, slack, .. } = self.estimate(sums, lane);
        let sum = count * f64::from(sums.pivot[lane]) + sums.sum[lane];
        // That line, the digits and the division for a mean each round a few times at the size of the largest.
        let slack = if is_exact { 0.0 } else { slack + 8.0 * ROUNDING * count * largest };
        [sum - slack, sum + slack]
    }

    /// The same of the variance.
    #[inline(always)]
    fn variance(&self, sums: &Sums, lane: usize) -> [f64; 2] {
        let Estimate { count, range, slack, .. } = self.estimate(sums, lane);
        let share = 1.0 / count;
        let (mean, square, slack) = (sums.sum[lane] * share, sums.squares[lane] * share, slack * share);
        // The digits measure from somewhere within the range, and so lose up to 24 roundings at the size of its square.
        let slack = ROUNDING * (self.roundings * square + 24.0 * range * range) + (2.0 * mean.abs() + slack) * slack;
        let (variance, factor) = (square - mean * mean, count / (count - self.ddof));
        [(if variance > slack { variance - slack } else { 0.0 }) * factor, (variance + slack) * factor]
    }

    /// The bits of an output in each lane. Sets the `doubts` of those that may be wrong.
    #[inline(always)]
    pub fn results(&self, output: &Output, sums: &Sums, doubts: &mut [u32; LANES]) -> [u32; LANES] {
        let (mut results, fill) = ([0; LANES], output.fill as u32);
        macro_rules! each {
            ($ddof:expr, |$lane:ident| $ends:expr, |$end:ident, $count:pat_param| $result:expr) => {
                for $lane in 0..LANES {
                    let (count, [low, high]) = (sums.count[$lane], $ends);
                    let result = |$end: f64, $count: f64| $result as f32;
                    let (low, high) = (result(low, count.into()), result(high, count.into()));
                    let is_nan = (count < self.fewest) | (f64::from(count) <= $ddof);
                    let is_empty = (count == 0) & (self.fewest == 0);
                    doubts[$lane] |= u32::from(!is_nan & ((low.to_bits() != high.to_bits()) | high.is_nan()));
                    results[$lane] = if is_empty { fill } else { if is_nan { f32::NAN } else { high }.to_bits() };
                }
            };
        }
        match output.stat {
            Stat::Sum => each!(0.0, |lane| self.sum(sums, lane), |sum, _| sum),
            Stat::Mean => each!(0.0, |lane| self.sum(sums, lane), |sum, count| sum / count),
            Stat::Var => each!(self.ddof, |lane| self.variance(sums, lane), |variance, _| variance),
            _ => each!(self.ddof, |lane| self.variance(sums, lane), |variance, _| variance.sqrt()),
        }
        results
    }
}
