//! Which elements of a mask are set: all but 0, -0 and NaN. `cuda/mask.cuh` mirrors this file.

use super::DType;
use super::key::Key;

/// Tells that from the bits of an element, without branches.
#[derive(Clone, Copy)]
pub(crate) struct MaskRule {
    /// The bits of an element, without a float's sign.
    magnitude: u64,
    /// The largest magnitude that is a number.
    largest: u64,
}

impl MaskRule {
    #[inline(always)]
    pub fn new(dtype: DType) -> Self {
        let (magnitude, largest) = match dtype {
            DType::F16 => (0x7fff, half::f16::INFINITY.to_bits().into()),
            DType::F32 => (0x7fff_ffff, f32::INFINITY.to_bits().into()),
            DType::F64 => (u64::MAX >> 1, f64::INFINITY.to_bits()),
            _ => (u64::MAX, u64::MAX),
        };
        Self { magnitude, largest }
    }

    /// `K` must be as wide as the mask's type.
    #[inline(always)]
    pub fn is_set<K: Key>(self, bits: K) -> bool {
        if K::BYTES == 1 {
            return bits != K::ZERO;
        }
        // Zero wraps around to the top, beyond the NaNs.
        (bits & K::truncate(self.magnitude)).wrapping_sub(K::truncate(1)) < K::truncate(self.largest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scalar;

    #[test]
    fn every_element_of_16_bits_is_judged_by_its_value() {
        for dtype in [DType::F16, DType::I16, DType::U16] {
            for bits in 0..=u16::MAX {
                let value = Scalar::from_bits(dtype, bits.into());
                assert_eq!(MaskRule::new(dtype).is_set(bits), value.is_set(), "{value} as {dtype}");
            }
        }
    }
}
