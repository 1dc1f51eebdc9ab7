//! Sigma clipping: its arguments, and the bounds that a round draws. `group/cuda/clip.cuh` mirrors the bounds.

use std::str::FromStr;

use super::quantile::between_floats;
use crate::array::key::{Coding, Key};
use crate::{Error, Result, Stat};

/// The standard deviation of a normal distribution over its mad.
const MAD_TO_STD: f64 = 1.482602218505602;
/// Bounds lie so much further out, so that a value exactly on one is kept however the spread was rounded.
const SLACK: f64 = 1.0 + 1.0 / (1u64 << 40) as f64;

/// What the bounds of a [`Clip`] are multiples of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Spread {
    /// The standard deviation of the population.
    #[default]
    Std,
    /// The median distance from the median, times 1.4826, which makes it the standard deviation of normal noise.
    Mad,
}

impl FromStr for Spread {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        super::choose("clip_spread", text, &[("std", Self::Std), ("mad", Self::Mad)])
    }
}

/// Sigma clipping, as astropy's `sigma_clip` does it.
///
/// Each round draws bounds around the median of the finite values that are left, and drops those beyond. The values
/// that take part in the end are all those within the last bounds.
///
/// ```
/// use voxlane::{Clip, Reduce, Spread, Stat, View};
///
/// let values = [9u16, 10, 11, 10, 4000];
/// let job = Reduce::new(&[Stat::Mean]).clip(Clip::new(3.0).spread(Spread::Mad));
/// assert_eq!(job.run(&View::from_slice(&values, &[5])?)?[0].as_slice::<f32>().unwrap(), [10.0]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clip {
    pub(crate) lower: f64,
    pub(crate) upper: f64,
    pub(crate) spread: Spread,
    pub(crate) rounds: Option<u32>,
}

impl Clip {
    /// Keeps what lies within `sigma` standard deviations of the median, in up to 5 rounds.
    pub fn new(sigma: f64) -> Self {
        Self::between(sigma, sigma)
    }

    /// The same with `lower` of them below the median and `upper` above it. Infinity leaves a side unclipped.
    pub fn between(lower: f64, upper: f64) -> Self {
        Self { lower, upper, spread: Spread::Std, rounds: Some(5) }
    }

    /// What stands for the standard deviation.
    pub fn spread(self, spread: Spread) -> Self {
        Self { spread, ..self }
    }

    /// The most rounds; with `None` they go on until one drops nothing.
    pub fn rounds(self, rounds: Option<u32>) -> Self {
        Self { rounds, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        if let Some(sigma) = [self.lower, self.upper].into_iter().find(|sigma| sigma.is_nan() || *sigma <= 0.0) {
            let remedy = "give the number of standard deviations from the median, above 0, such as 3";
            return Err(Error::argument("clip", format!("{sigma} will not do; {remedy}")));
        }
        if self.rounds == Some(0) {
            return Err(Error::argument("clip_rounds", "0 would clip nothing; use 1 or more"));
        }
        Ok(())
    }

    pub(crate) fn most_rounds(&self) -> usize {
        self.rounds.map_or(usize::MAX, |rounds| rounds as usize)
    }

    /// The statistic that measures the spread.
    pub(crate) fn stat(&self) -> Stat {
        if self.spread == Spread::Mad { Stat::Mad } else { Stat::Std }
    }

    /// How many times that statistic the lower and the upper bound lie from the median.
    pub(crate) fn factors(&self) -> [f64; 2] {
        let unit = if self.spread == Spread::Mad { MAD_TO_STD } else { 1.0 };
        [self.lower, self.upper].map(|sigma| sigma * unit * SLACK)
    }
}

/// The keys from `low` to `high`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds<K> {
    pub low: K,
    pub high: K,
}

impl<K: Key> Bounds<K> {
    /// All values but NaN and the infinities.
    #[inline(always)]
    pub fn finite(coding: Coding<K>) -> Self {
        let largest = K::truncate(if K::BYTES == 4 { f32::MAX.to_bits().into() } else { f64::MAX.to_bits() });
        let high = if coding.is_float() { largest | K::SIGN } else { K::MAX };
        Self { low: !high, high }
    }

    #[inline(always)]
    pub fn empty(coding: Coding<K>) -> Self {
        let Self { low, high } = Self::finite(coding);
        Self { low: high, high: low }
    }

    /// Those that lie so many `factors` times `spread` from the median, which is halfway between the `middle` keys.
    pub fn around(coding: Coding<K>, middle: Self, spread: f64, factors: [f64; 2]) -> Self {
        // An infinite factor is no bound, even where the spread is 0.
        let [below, above] = factors.map(|factor| if factor.is_finite() { factor * spread } else { factor });
        if coding.is_float() {
            let median = between_floats(coding.float(middle.low), coding.float(middle.high), 0.5);
            return Self::of_floats(coding, median - below, median + above);
        }
        // Counting from the middle keys keeps this exact for integers of more than 53 bits.
        let half = middle.high.wrapping_sub(middle.low).widen() as f64 * 0.5;
        let low = middle.high.widen().saturating_sub((half + below) as u64);
        let high = middle.low.widen().saturating_add((half + above) as u64);
        Self { low: K::truncate(low), high: K::truncate(high.min(K::MAX.widen())) }
    }

    /// The finite floats from `low` to `high`.
    fn of_floats(coding: Coding<K>, low: f64, high: f64) -> Self {
        // Adding 0 turns -0 into 0, as in the values.
        let bits = if K::BYTES == 8 {
            [low, high].map(|bound| (bound + 0.0).to_bits())
        } else {
            let [near_low, near_high] = [low as f32, high as f32];
            let low = if f64::from(near_low) < low { near_low.next_up() } else { near_low };
            let high = if f64::from(near_high) > high { near_high.next_down() } else { near_high };
            [low, high].map(|bound| (bound + 0.0).to_bits().into())
        };
        let [low, high] = bits.map(|bits| coding.key(K::truncate(bits)));
        Self { low, high }.within(Self::finite(coding))
    }

    #[inline(always)]
    pub fn within(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    #[inline(always)]
    pub fn contains(self, key: K) -> bool {
        (self.low <= key) & (key <= self.high)
    }

    /// As they lie in memory, where zeros stand for all finite values.
    #[inline(always)]
    pub fn stored(self) -> [K; 2] {
        [self.low, !self.high]
    }

    #[inline(always)]
    pub fn from_stored(coding: Coding<K>, [low, not_high]: [K; 2]) -> Self {
        Self { low, high: !not_high }.within(Self::finite(coding))
    }
}
