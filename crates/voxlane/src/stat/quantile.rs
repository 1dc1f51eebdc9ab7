//! Quantiles as `numpy.quantile` defines them.
//!
//! `cuda/quantile.cuh` does the same `f64` operations in the same order, so both devices give the same bits.

use std::str::FromStr;

use crate::array::key::{Coding, Key};
use crate::{Error, Result};

/// How a quantile that falls between two values is formed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Interpolates between the two.
    #[default]
    Linear,
    /// Takes the lower.
    Lower,
    /// Takes the higher.
    Higher,
    /// Takes the nearer; half way, the one of even rank.
    Nearest,
    /// Takes their mean.
    Midpoint,
}

impl Method {
    pub(crate) fn picks_element(self) -> bool {
        matches!(self, Self::Lower | Self::Higher | Self::Nearest)
    }

    /// The rank of the lower value of quantile `q` among `count` values, and the weight of the next higher one.
    #[inline(always)]
    pub(crate) fn position(self, q: f64, count: u32) -> (u32, f64) {
        let (rank, weight) = self.split(f64::from(count.max(1) as i32 - 1) * q);
        // The sum's low mantissa bits are the rank; unlike a saturating cast, this vectorises.
        ((rank + (1u64 << 52) as f64).to_bits() as u32, weight)
    }

    /// As [`Self::position`], for any count.
    #[inline(always)]
    pub(crate) fn far_position(self, q: f64, count: u64) -> (u64, f64) {
        let (rank, weight) = self.split((count.max(1) - 1) as f64 * q);
        (rank as u64, weight)
    }

    #[inline(always)]
    fn split(self, exact: f64) -> (f64, f64) {
        let floor = exact.floor();
        match self {
            Self::Linear => (floor, exact - floor),
            Self::Lower => (floor, 0.0),
            Self::Higher => (exact.ceil(), 0.0),
            Self::Nearest => (exact.round_ties_even(), 0.0),
            Self::Midpoint => (floor, if exact > floor { 0.5 } else { 0.0 }),
        }
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        use Method::*;
        let names =
            [("linear", Linear), ("lower", Lower), ("higher", Higher), ("nearest", Nearest), ("midpoint", Midpoint)];
        super::choose("method", text, &names)
    }
}

/// The point `weight` of the way from float `low` to `high`. Between an infinity and a number it is the infinity.
#[inline(always)]
pub(crate) fn between_floats(low: f64, high: f64, weight: f64) -> f64 {
    let step = high - low;
    if weight == 0.0 || low == high {
        low
    } else if !step.is_finite() {
        low * (1.0 - weight) + high * weight
    } else if weight < 0.5 {
        low + step * weight
    } else {
        high - step * (1.0 - weight)
    }
}

/// The point `weight` of the way between the integers with keys `low` and `high`. With weight 0, `high` is ignored.
#[inline(always)]
pub(crate) fn between_integers<K: Key>(coding: Coding<K>, low: K, high: K, weight: f64) -> f64 {
    if K::BYTES < 8 {
        let (low, high) = (coding.integer(low), coding.integer(high));
        return if weight < 0.5 { low + (high - low) * weight } else { high - (high - low) * (1.0 - weight) };
    }
    // Whole steps are taken before rounding to 53 bits.
    let way = high.wrapping_sub(low).widen() as f64 * weight;
    coding.integer(low.wrapping_add(K::truncate(way as u64))) + (way - way.floor())
}

/// The point `weight` of the way between the values with keys `low` and `high`.
#[inline(always)]
pub(crate) fn between<K: Key>(coding: Coding<K>, low: K, high: K, weight: f64) -> f64 {
    if coding.is_float() {
        between_floats(coding.float(low), coding.float(high), weight)
    } else {
        between_integers(coding, low, high, weight)
    }
}

/// The distance from one quantile of integers up to another, each given as [`between_integers`] takes it.
/// Measuring both from the lowest key keeps it exact for values of more than 53 bits.
#[inline(always)]
pub(crate) fn integer_spread<K: Key>(first: (K, K, f64), second: (K, K, f64)) -> f64 {
    let from_lowest = |(low, high, weight): (K, K, f64)| {
        between_integers(Coding::UNSIGNED, low.wrapping_sub(first.0), high.wrapping_sub(first.0), weight)
    };
    from_lowest(second) - from_lowest(first)
}
