//! Floating-point sums that have the same bits in any order. `cuda/digits.cuh` mirrors this file.
//!
//! Once the extremes of the values are known, each term is scaled by a power of two to lie within ±1, and rounded to
//! two integer digits of a fixed point. Integers add exactly, so threads, blocks and atomics may take the terms as they
//! come. The digits are as long as the count allows without overflow: 100 bits together up to 4095 terms, 58 for 2^32.

use crate::array::key::{Coding, Key};

/// The power of two that brings a finite `magnitude` below 1/2, and to 1/8 or more unless it is subnormal.
#[inline(always)]
pub(crate) fn shrink(magnitude: f64) -> f64 {
    f64::from_bits((2046 - (magnitude.abs().to_bits() >> 52).clamp(1, 2045)) << 52) * 0.125
}

#[inline(always)]
fn digit_bits(count: u64) -> u64 {
    (u64::from(count.leading_zeros()) - 2).min(50)
}

/// For each digit of a sum of `count` terms, the number whose last bit has that digit's weight.
#[inline(always)]
pub(crate) fn rounders(count: u64) -> [f64; 2] {
    let rounder = |bits: u64| f64::from_bits((1075 - bits) << 52 | 1 << 51);
    [rounder(digit_bits(count)), rounder(2 * digit_bits(count))]
}

/// The digits of a term, in two's complement.
#[inline(always)]
pub(crate) fn digits(term: f64, [first, second]: [f64; 2]) -> [u64; 2] {
    let high = term + first;
    let low = term - (high - first) + second;
    [high.to_bits().wrapping_sub(first.to_bits()), low.to_bits().wrapping_sub(second.to_bits())]
}

/// The sum of `count` terms whose digits have these sums.
#[inline(always)]
pub(crate) fn total([high, low]: [u64; 2], count: u64) -> f64 {
    let weight = f64::from_bits((1023 - digit_bits(count)) << 52);
    (high as i64 as f64 + low as i64 as f64 * weight) * weight
}

/// What turns the values between two keys into terms of their sum.
#[inline(always)]
pub(crate) fn sum_scale<K: Key>(coding: Coding<K>, min: K, max: K) -> f64 {
    shrink(coding.value(min).abs().max(coding.value(max).abs()))
}

/// A float's value, or an integer's distance from the smallest.
#[inline(always)]
pub(crate) fn measured<K: Key>(coding: Coding<K>, key: K, min: K) -> f64 {
    if coding.is_float() { coding.float(key) } else { Coding::UNSIGNED.integer(key.wrapping_sub(min)) }
}

/// The `scale` and `centre` for which `measured * scale - centre` is the distance from the middle of the range.
#[inline(always)]
pub(crate) fn spread_scale<K: Key>(coding: Coding<K>, min: K, max: K) -> [f64; 2] {
    let (low, high) = (measured(coding, min, min) * 0.5, measured(coding, max, min) * 0.5);
    let scale = shrink(high - low);
    [scale, (high + low) * scale]
}

/// Up to this many values, the mean is near enough to the middle of the range for the moments about that.
pub(crate) const ALWAYS_CENTRED: usize = 1 << 20;

/// Whether moments with this mean and mean square lose more than 20 bits, and must be summed about the mean.
pub(crate) fn is_off_centre(mean: f64, square: f64) -> bool {
    mean * mean > (square - mean * mean) * ALWAYS_CENTRED as f64
}

/// The second to fourth central moments, from the means of the first four powers.
#[inline(always)]
pub(crate) fn central([mean, second, third, fourth]: [f64; 4]) -> [f64; 3] {
    let square = mean * mean;
    [
        (second - square).max(0.0),
        third - mean * (3.0 * second - 2.0 * square),
        fourth - mean * (4.0 * third - mean * (6.0 * second - 3.0 * square)),
    ]
}

/// What a value that occurs `times` among `count` adds to the uniformity, for [`uniformity`].
pub(crate) fn uniformity_term(times: u64, count: u64) -> u64 {
    ((u128::from(times) * u128::from(times)) >> uniformity_shift(count)) as u64
}

/// The bits that are dropped of the squares of counts, so that their sum fits.
fn uniformity_shift(count: u64) -> u32 {
    2 * 32u32.saturating_sub(count.leading_zeros())
}

pub(crate) fn uniformity(terms: u64, count: u64) -> f64 {
    terms as f64 / uniformity_term(count, count) as f64
}

/// The weight of the last bit of [`entropy_term`].
pub(crate) const ENTROPY_UNIT: f64 = 1.0 / (1u64 << 56) as f64;

/// What a value that occurs `times` among `count` adds to the entropy.
pub(crate) fn entropy_term(times: u64, count: u64) -> u64 {
    let (times, count) = (times as f64, count as f64);
    (times / count * (count / times).log2() / ENTROPY_UNIT + 0.5) as u64
}
