//! Single numbers of any element type.

use std::{fmt, str::FromStr};

use super::DType;
use crate::{Error, Result};

/// A number that holds any element exactly: a fill value, a border value, or one voxel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// An integer, or a bool as 0 or 1.
    Int(i128),
    /// A floating-point number.
    Float(f64),
}

impl Scalar {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// Whether it is inside a mask or a footprint: neither 0 nor NaN.
    #[inline(always)]
    pub(crate) fn is_set(self) -> bool {
        self.to_f64().abs() > 0.0
    }

    /// Reads an element of type `dtype` from the low bits of `bits`.
    pub(crate) fn from_bits(dtype: DType, bits: u64) -> Self {
        let unused = 64 - 8 * dtype.size() as u32;
        match dtype {
            DType::Bool => Self::Int(i128::from(bits as u8 != 0)),
            DType::F16 => Self::Float(half::f16::from_bits(bits as u16).to_f64()),
            DType::F32 => Self::Float(f32::from_bits(bits as u32).into()),
            DType::F64 => Self::Float(f64::from_bits(bits)),
            _ if dtype.is_signed_integer() => Self::Int(((bits << unused) as i64 >> unused).into()),
            _ => Self::Int((bits << unused >> unused).into()),
        }
    }

    /// The bits of this number as a `dtype`, or `None` if it does not fit. Floats may round, but not overflow.
    pub(crate) fn to_bits(self, dtype: DType) -> Option<u64> {
        let value = self.to_f64();
        let bits = match (dtype, self) {
            (DType::F16, _) => half::f16::from_f64(value).to_bits().into(),
            (DType::F32, _) => (value as f32).to_bits().into(),
            (DType::F64, _) => value.to_bits(),
            (_, Self::Float(_)) => return (value.fract() == 0.0).then(|| Self::Int(value as i128).to_bits(dtype))?,
            (_, Self::Int(whole)) => whole as u64 & (u64::MAX >> (64 - 8 * dtype.size())),
        };
        let stored = Self::from_bits(dtype, bits);
        let fits = if dtype.is_float() { stored.to_f64().is_finite() == value.is_finite() } else { stored == self };
        fits.then_some(bits)
    }
}

macro_rules! scalars {
    ($variant:ident: $($t:ty),*) => {$(
        impl From<$t> for Scalar {
            fn from(value: $t) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
scalars!(Int: bool, u8, i8, u16, i16, u32, i32, u64, i64);
scalars!(Float: f32, f64);

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

impl FromStr for Scalar {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.parse().map(Self::Int).or_else(|_| text.parse().map(Self::Float));
        number.map_err(|_| Error::argument("value", format!("{text:?} is not a number; write it like 0, -1.5 or nan")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_that_fit_get_bits() {
        assert_eq!(Scalar::from(-1).to_bits(DType::I16), Some(0xffff));
        assert_eq!(Scalar::from(3.0).to_bits(DType::U8), Some(3));
        assert_eq!(Scalar::from(u64::MAX).to_bits(DType::U64), Some(u64::MAX));
        assert_eq!(Scalar::from(0.1).to_bits(DType::F32), Some(0.1f32.to_bits().into()));
        for (value, dtype) in [(-1.0, DType::U64), (256.0, DType::U8), (2.0, DType::Bool), (0.5, DType::I32)] {
            assert_eq!(Scalar::from(value).to_bits(dtype), None, "{value} as {dtype}");
        }
        for (value, dtype) in [(f64::NAN, DType::I8), (f64::INFINITY, DType::I64), (1e300, DType::F32)] {
            assert_eq!(Scalar::from(value).to_bits(dtype), None, "{value} as {dtype}");
        }
    }
}
