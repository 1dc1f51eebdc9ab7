//! Sums, means and variances that keep their accuracy. `cuda/moments.cuh` mirrors this file.

use crate::DType;
use crate::array::key::{Coding, Key};

/// The weight of the high half of a value of 8 bytes.
pub(crate) const HALF: f64 = (1u64 << 32) as f64;

/// Only a larger `f64` has a high half.
pub(crate) const HUGE: f64 = 1e290;

/// A value as `high * HALF + low`, in halves of which 2^21 can be added without loss or overflow.
///
/// An integer is split at bit 32. An `f64` goes whole into the low half, or into the high one if it is huge.
#[inline(always)]
pub(crate) fn halves<K: Key>(coding: Coding<K>, key: K) -> [f64; 2] {
    if coding.is_float() {
        float_halves::<K>(coding.float(key))
    } else if K::BYTES == 8 {
        let high = (key.widen() >> 32) as i64 - (coding.bias.widen() >> 32) as i64;
        [high as f64, f64::from(key.widen() as u32)]
    } else {
        [0.0, coding.integer(key)]
    }
}

/// The same of a float's value.
#[inline(always)]
pub(crate) fn float_halves<K: Key>(value: f64) -> [f64; 2] {
    if K::BYTES == 8 && value.abs() > HUGE { [value / HALF, 0.0] } else { [0.0, value] }
}

/// The mean of `count` values whose halves have these sums.
#[inline(always)]
pub(crate) fn mean(high: f64, low: f64, count: f64) -> f64 {
    let sum = high * HALF + low;
    if sum.is_finite() { sum / count } else { high / count * HALF + low / count }
}

/// A value as the nearest `f64` and the rest. An infinity leaves NaN, as it has no variance.
#[inline(always)]
pub(crate) fn pivot<K: Key>(coding: Coding<K>, key: K) -> (f64, f64) {
    if coding.is_float() {
        return float_pivot(coding.float(key));
    }
    let [high, low] = halves(coding, key);
    let pivot = high * HALF + low;
    (pivot, high * HALF - pivot + low)
}

/// The same of a float's value.
#[inline(always)]
pub(crate) fn float_pivot(value: f64) -> (f64, f64) {
    (value, value * 0.0)
}

/// The sum of squared distances from the mean, from sums about a pivot among the values.
#[inline(always)]
pub(crate) fn float_deviation(count: f64, sum: f64, squares: f64) -> f64 {
    if squares == f64::INFINITY { squares } else { squares - sum / count * sum }
}

/// The same for integers, from sums about any integer. While the sums are exact, moving them to the integer nearest
/// the mean is exact too, and leaves nothing to cancel.
#[inline(always)]
pub(crate) fn integer_deviation(count: f64, sum: f64, squares: f64) -> f64 {
    let share = 1.0 / count;
    let nearest = (sum * share).round_ties_even();
    let rest = sum - count * nearest;
    squares - nearest * (sum + rest) - rest * share * rest
}

#[inline(always)]
pub(crate) fn variance(deviation: f64, count: f64, ddof: f64) -> f64 {
    let variance = if deviation < 0.0 { 0.0 } else { deviation } / (count - ddof);
    if count > ddof { variance } else { f64::NAN }
}

/// Whether every sum of `count` values of `dtype` is an integer that fits an `i32`.
pub(crate) fn sums_fit_i32(dtype: DType, count: usize) -> bool {
    let bits = 8 * dtype.size() - usize::from(dtype.is_signed_integer());
    !dtype.is_float() && dtype.size() <= 2 && count <= 1 << (31 - bits)
}
