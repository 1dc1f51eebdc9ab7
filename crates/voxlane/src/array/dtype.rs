//! Element types.

use std::{fmt, str::FromStr};

use crate::{Error, Result};

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DType {
    /// One byte; any value but 0 is true.
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    /// Widened to [`DType::F32`] by every job.
    F16,
    F32,
    F64,
}

impl DType {
    /// Every type.
    pub const ALL: &[DType] = {
        use DType::*;
        &[Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, F32, F64]
    };

    /// Bytes per element.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The short name, such as `i16`.
    pub const fn name(self) -> &'static str {
        self.names().0
    }

    /// NumPy's name, such as `int16`.
    pub const fn numpy_name(self) -> &'static str {
        self.names().1
    }

    const fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Bool => ("bool", "bool"),
            Self::U8 => ("u8", "uint8"),
            Self::I8 => ("i8", "int8"),
            Self::U16 => ("u16", "uint16"),
            Self::I16 => ("i16", "int16"),
            Self::U32 => ("u32", "uint32"),
            Self::I32 => ("i32", "int32"),
            Self::U64 => ("u64", "uint64"),
            Self::I64 => ("i64", "int64"),
            Self::F16 => ("f16", "float16"),
            Self::F32 => ("f32", "float32"),
            Self::F64 => ("f64", "float64"),
        }
    }

    /// The unsigned integer of the same size.
    pub(crate) const fn unsigned(self) -> Self {
        [Self::U8, Self::U16, Self::U32, Self::U64][self.size().ilog2() as usize]
    }

    /// The type that jobs compute with.
    pub(crate) const fn widened(self) -> Self {
        if matches!(self, Self::F16) { Self::F32 } else { self }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DType {
    type Err = Error;

    /// Takes the short name or NumPy's.
    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|t| t.name() == text || t.numpy_name() == text).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|t| t.name()).collect();
            Error::argument("dtype", format!("{text:?} is not supported; use one of {}", known.join(", ")))
        })
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that can be an array's element.
pub trait Element: sealed::Sealed + bytemuck::NoUninit + bytemuck::CheckedBitPattern + Send + Sync {
    /// The matching run-time type.
    const DTYPE: DType;
}

macro_rules! elements {
    ($($t:ty => $dtype:ident),*) => {$(
        impl sealed::Sealed for $t {}
        impl Element for $t {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}
elements!(bool => Bool, u8 => U8, i8 => I8, u16 => U16, i16 => I16, u32 => U32, i32 => I32, u64 => U64, i64 => I64);
elements!(half::f16 => F16, f32 => F32, f64 => F64);
