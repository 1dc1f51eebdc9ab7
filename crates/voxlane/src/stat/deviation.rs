//! The mean absolute deviation of the values in a band of keys. `cuda/deviation.cuh` mirrors this file.
//!
//! One round over the values finds their mean, and a second the distances from it. Both add up [digits], so the values may
//! come in any order.

use super::Method;
use super::digits;
use crate::array::key::{Coding, Key};

/// The ends of the robust form's band: the lowest value at or above the 10th percentile, and the highest at or below the
/// 90th. Both are nudged outwards, as a tenth is rounded, and would miss a rank that it should hit.
pub(crate) const INNER_ENDS: [(f64, Method); 2] = [(0.1 - 1e-15, Method::Higher), (0.9 + 1e-15, Method::Lower)];

#[derive(Clone, Copy)]
pub(crate) struct Deviation<K> {
    coding: Coding<K>,
    low: K,
    high: K,
    /// The values of the whole group.
    all: u64,
    /// That of the scaled values, once the first round has ended.
    mean: Option<f64>,
    count: u64,
    digits: [u64; 2],
}

impl<K: Key> Deviation<K> {
    #[inline(always)]
    pub fn new(coding: Coding<K>, (low, high): (K, K), all: u64) -> Self {
        Self { coding, low, high, all, mean: None, count: 0, digits: [0; 2] }
    }

    /// Both rounds over all of a group's keys.
    #[inline(always)]
    pub fn complete(&mut self, keys: &[K]) {
        self.add(keys);
        self.end_first_round();
        self.add(keys);
    }

    #[inline(always)]
    pub fn add(&mut self, keys: &[K]) {
        let Self { coding, low, high, mean, .. } = *self;
        let ([scale, centre], rounders) = (digits::spread_scale(coding, low, high), digits::rounders(self.all));
        let (offset, kept_bits) = mean.map_or((0.0, u64::MAX), |mean| (mean, u64::MAX >> 1));
        let ([mut first, mut second], mut count) = (self.digits, 0);
        for &key in keys {
            let is_inside = u64::from((low <= key) & (key <= high));
            let term = (digits::measured(coding, key, low) * scale - centre - offset).to_bits() & kept_bits;
            let own = digits::digits(f64::from_bits(term & is_inside.wrapping_neg()), rounders);
            (first, second, count) = (first.wrapping_add(own[0]), second.wrapping_add(own[1]), count + is_inside);
        }
        (self.digits, self.count) = ([first, second], self.count + count);
    }

    /// One to add a part of this round's values to, and then to [join](Self::join).
    pub fn share(&self) -> Self {
        Self { count: 0, digits: [0; 2], ..*self }
    }

    pub fn join(&mut self, other: &Self) {
        self.count += other.count;
        self.digits = [0, 1].map(|i| self.digits[i].wrapping_add(other.digits[i]));
    }

    #[inline(always)]
    fn mean_term(&self) -> f64 {
        digits::total(self.digits, self.all) / self.count as f64
    }

    #[inline(always)]
    pub fn end_first_round(&mut self) {
        *self = Self { mean: Some(self.mean_term()), ..self.share() };
    }

    /// After the second round.
    #[inline(always)]
    pub fn value(&self) -> f64 {
        let is_finite = self.coding.value(self.low).is_finite() && self.coding.value(self.high).is_finite();
        let scale = digits::spread_scale(self.coding, self.low, self.high)[0];
        match is_finite {
            true if self.low == self.high => 0.0,
            true => self.mean_term() / scale,
            false => f64::NAN,
        }
    }
}
