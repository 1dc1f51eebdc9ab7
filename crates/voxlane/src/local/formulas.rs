//! The formulas of skew, kurtosis, entropy and uniformity in a window. `cuda/padded.cuh` and its kernels mirror them.

use crate::Stat;
use crate::cpu::memory;

/// What a whole number among the entropy's terms stands for.
const UNIT: f64 = 1.0 / (1u64 << 36) as f64;

/// The terms `c log2 c` of an entropy in fixed point, or `c²` of a uniformity. A sliding sum of them is exact, and forgets
/// what it held.
#[derive(Clone)]
pub(super) struct CountTerms {
    is_entropy: bool,
    pub terms: Vec<u64>,
    /// From each term to the next.
    pub steps: Vec<u64>,
}

impl CountTerms {
    /// For counts up to `most`.
    pub fn new(most: usize, is_entropy: bool) -> Self {
        let term = |count: usize| match is_entropy {
            true => (count as f64 * (count.max(1) as f64).log2() / UNIT).round() as u64,
            false => (count as u64).pow(2),
        };
        let terms = memory::collect((0..=most + 1).map(term));
        Self { is_entropy, steps: memory::collect(terms.windows(2).map(|pair| pair[1] - pair[0])), terms }
    }

    /// The statistic of `count` values whose terms add up to `sum`.
    #[inline(always)]
    pub fn value(&self, count: usize, sum: u64) -> f64 {
        match self.is_entropy {
            true => self.terms[count].wrapping_sub(sum) as i64 as f64 * UNIT / count as f64,
            false => sum as i64 as f64 / self.terms[count] as i64 as f64,
        }
    }
}

/// The sums of the first four powers of the distances from one of a window's values. Measured from there, constant data
/// gives zeros, and no more digits cancel than the count has.
pub(super) type Powers = [f64; 4];

/// The factor for the distances that keeps their fourth powers within `f64`, if they need one.
#[inline(always)]
pub(super) fn rescaling([_, squares, ..]: Powers) -> Option<f64> {
    (squares > 1e130 || (squares < 1e-130 && squares > 0.0)).then(|| 1.0 / squares.sqrt().min(1e200))
}

/// The skew or the kurtosis.
#[inline(always)]
pub(super) fn shape(stat: Stat, powers: Powers, count: f64) -> f64 {
    let [mean, second, third, fourth] = powers.map(|sum| sum / count);
    let variance = second - mean * mean;
    let value = match stat {
        Stat::Skew => (third - mean * (3.0 * second - 2.0 * mean * mean)) / (variance * variance.sqrt()),
        _ => (fourth - mean * (4.0 * third - mean * (6.0 * second - 3.0 * mean * mean))) / (variance * variance) - 3.0,
    };
    if second == 0.0 { 0.0 } else { value }
}
