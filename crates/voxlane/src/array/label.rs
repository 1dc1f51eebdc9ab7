//! Which elements are labels. `cuda/label.cuh` mirrors this file.

use super::key::Key;
use super::{DType, Scalar};

/// The bits of a label as a 64-bit integer, if it is a whole number that fits, but for the rounding of a scale.
/// NaN is background, as 0 is.
#[inline(always)]
pub(crate) fn label_of<K: Key>(dtype: DType, bits: K) -> Option<u64> {
    if !dtype.is_float() {
        return Some(whole_label_of(dtype, bits));
    }
    let value = Scalar::from_bits(dtype, bits.widen()).to_f64();
    // The cast makes 0 of a NaN.
    let nearest = value.round_ties_even() as i64;
    let slack = (2f64.powi(-12) + 2f64.powi(-22) * value.abs()).min(0.125);
    let is_whole = (nearest as f64 - value).abs() <= slack && value < 2f64.powi(63);
    (is_whole || value.is_nan()).then_some(nearest as u64)
}

/// The same for a type that is no float.
#[inline(always)]
pub(crate) fn whole_label_of<K: Key>(dtype: DType, bits: K) -> u64 {
    let unused = 64 - 8 * K::BYTES as u32;
    match dtype {
        DType::Bool => (bits != K::ZERO).into(),
        _ if dtype.is_signed_integer() => ((bits.widen() << unused) as i64 >> unused) as u64,
        _ => bits.widen(),
    }
}
