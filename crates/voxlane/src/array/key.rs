//! Order-preserving unsigned keys: four widths serve every element type.
//!
//! An unsigned integer is its own key. A signed integer has its sign bit flipped, so its key is the value plus a
//! constant bias. A float has its sign bit flipped if it is positive and all bits flipped if it is negative, which
//! puts -0 just below +0 and the NaNs at both ends, beyond the infinities. `cuda/keys.cuh` mirrors this file.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use super::DType;

/// An unsigned integer of one of the four widths.
pub(crate) trait Key:
    bytemuck::Pod
    + Ord
    + Send
    + Sync
    + std::fmt::Debug
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    const BYTES: usize = size_of::<Self>();
    const ZERO: Self;
    const MAX: Self;
    const SIGN: Self;

    /// The low bits of `bits`.
    fn truncate(bits: u64) -> Self;
    fn widen(self) -> u64;
    fn wrapping_sub(self, other: Self) -> Self;
    fn wrapping_add(self, other: Self) -> Self;
    /// By fewer bits than the key has.
    fn shift_left(self, bits: usize) -> Self;
    fn shift_right(self, bits: usize) -> Self;
}

macro_rules! keys {
    ($($t:ty),*) => {$(
        impl Key for $t {
            const ZERO: Self = 0;
            const MAX: Self = <$t>::MAX;
            const SIGN: Self = 1 << (<$t>::BITS - 1);

            #[inline(always)]
            fn truncate(bits: u64) -> Self {
                bits as $t
            }
            #[inline(always)]
            fn widen(self) -> u64 {
                self.into()
            }
            #[inline(always)]
            fn wrapping_sub(self, other: Self) -> Self {
                <$t>::wrapping_sub(self, other)
            }
            #[inline(always)]
            fn wrapping_add(self, other: Self) -> Self {
                <$t>::wrapping_add(self, other)
            }
            #[inline(always)]
            fn shift_left(self, bits: usize) -> Self {
                self.wrapping_shl(bits as u32)
            }
            #[inline(always)]
            fn shift_right(self, bits: usize) -> Self {
                self.wrapping_shr(bits as u32)
            }
        }
    )*};
}
keys!(u8, u16, u32, u64);

/// Converts between the bits of one element type and its keys, without branches.
#[derive(Clone, Copy)]
pub(crate) struct Coding<K> {
    /// Flipped in every element. For an integer, the key minus the value.
    pub bias: K,
    /// Flipped as well in a negative float.
    negative: K,
}

impl<K: Key> Coding<K> {
    pub const UNSIGNED: Self = Self { bias: K::ZERO, negative: K::ZERO };

    /// `dtype` must be as wide as `K`.
    #[inline(always)]
    pub fn new(dtype: DType) -> Self {
        let bias = if dtype.is_float() || dtype.is_signed_integer() { K::SIGN } else { K::ZERO };
        Self { bias, negative: if dtype.is_float() { !K::SIGN } else { K::ZERO } }
    }

    /// The same for an integer type, in a form that shows the compiler so.
    #[inline(always)]
    pub fn as_integer(self) -> Self {
        Self { negative: K::ZERO, ..self }
    }

    #[inline(always)]
    pub fn is_float(self) -> bool {
        K::BYTES >= 4 && self.negative != K::ZERO
    }

    #[inline(always)]
    pub fn key(self, bits: K) -> K {
        bits ^ self.bias ^ if K::BYTES >= 4 && bits >= K::SIGN { self.negative } else { K::ZERO }
    }

    #[inline(always)]
    pub fn bits(self, key: K) -> K {
        key ^ self.bias ^ if K::BYTES >= 4 && key < K::SIGN { self.negative } else { K::ZERO }
    }

    /// The value of a float's key.
    #[inline(always)]
    pub fn float(self, key: K) -> f64 {
        Self::float_from(self.bits(key))
    }

    /// The value of a float's bits.
    #[inline(always)]
    pub fn float_from(bits: K) -> f64 {
        if K::BYTES == 4 { f32::from_bits(bits.widen() as u32).into() } else { f64::from_bits(bits.widen()) }
    }

    /// The value of an integer's key, rounded if it has more than 53 bits.
    #[inline(always)]
    pub fn integer(self, key: K) -> f64 {
        let value = key.widen().wrapping_sub(self.bias.widen());
        match K::BYTES {
            1 | 2 => (value as i32).into(),
            // Only the newest vectors convert wider integers.
            4 => f64::from((key ^ K::SIGN).widen() as i32) + (self.bias ^ K::SIGN).widen() as f64,
            8 if self.bias == K::ZERO => value as f64,
            _ => value as i64 as f64,
        }
    }

    /// The value of the key of an integer of up to 16 bits.
    #[inline(always)]
    pub fn narrow(self, key: K) -> i32 {
        key.widen() as i32 - self.bias.widen() as i32
    }

    /// The value of a key of either kind.
    #[inline(always)]
    pub fn value(self, key: K) -> f64 {
        if self.is_float() { self.float(key) } else { self.integer(key) }
    }

    /// Whether a float's key is that of a NaN.
    #[inline(always)]
    pub fn is_nan(key: K) -> bool {
        let infinity = K::truncate(if K::BYTES == 4 { 0xff80_0000 } else { 0xfff0 << 48 });
        key > infinity || key < !infinity
    }
}
