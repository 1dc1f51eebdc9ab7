//! The types of arithmetic: NumPy's, except that integers widen rather than wrap around.

use crate::{DType, Scalar};

const INTEGERS: [DType; 8] = {
    use DType::*;
    [U8, I8, U16, I16, U32, I32, U64, I64]
};

/// The least and the greatest value of a type that is no float.
pub(super) fn limits(dtype: DType) -> [i128; 2] {
    let bits = 8 * dtype.size();
    match dtype {
        DType::Bool => [0, 1],
        _ if dtype.is_signed_integer() => [-(1 << (bits - 1)), (1 << (bits - 1)) - 1],
        _ => [0, (1 << bits) - 1],
    }
}

pub(super) fn holds(dtype: DType, [low, high]: [i128; 2]) -> bool {
    limits(dtype)[0] <= low && high <= limits(dtype)[1]
}

/// The first type of integers of at least so many bytes that holds a range.
pub(super) fn holding(range: [i128; 2], bytes: usize) -> Option<DType> {
    INTEGERS.into_iter().find(|&dtype| dtype.size() >= bytes && holds(dtype, range))
}

/// The narrowest float that NumPy takes for a type.
pub(super) fn real(dtype: DType) -> DType {
    match dtype.size() {
        _ if dtype.is_float() => dtype,
        1 => DType::F16,
        2 => DType::F32,
        _ => DType::F64,
    }
}

/// NumPy's `promote_types`.
pub(super) fn promoted(a: DType, b: DType) -> DType {
    if a.is_float() || b.is_float() {
        return if real(a).size() > real(b).size() { real(a) } else { real(b) };
    }
    let [own, other] = [a, b].map(limits);
    if a == b { a } else { holding([own[0].min(other[0]), own[1].max(other[1])], 1).unwrap_or(DType::F64) }
}

/// What is known of an operand.
#[derive(Clone, Copy)]
pub(super) struct Known {
    /// None for a plain number, which takes the type of the others.
    pub dtype: Option<DType>,
    pub value: Option<Scalar>,
}

impl Known {
    pub fn is_float(self) -> bool {
        self.dtype.map_or(matches!(self.value, Some(Scalar::Float(_))), DType::is_float)
    }

    /// The least and the greatest value that an integer may have.
    pub fn range(self) -> [i128; 2] {
        match self.value {
            Some(Scalar::Int(value)) => [value; 2],
            _ => limits(self.dtype.unwrap_or(DType::I64)),
        }
    }

    /// Those of its values at which a result is greatest or least.
    pub fn ends(self) -> Vec<i128> {
        let [low, high] = self.range();
        [low, high, high - 1, -1, 0, 1].into_iter().filter(|end| (low..=high).contains(end)).collect()
    }
}

/// NumPy's `result_type`, in which a plain number counts only by its kind.
pub(super) fn usual(operands: &[Known]) -> DType {
    let typed = operands.iter().filter_map(|own| own.dtype).reduce(promoted);
    let plain = || operands.iter().filter(|own| own.dtype.is_none());
    match typed {
        Some(dtype) if dtype.is_float() => dtype,
        _ if plain().any(|own| own.is_float()) => DType::F64,
        Some(dtype) if dtype != DType::Bool || plain().count() == 0 => dtype,
        _ => DType::I64,
    }
}

/// The same, but wide enough for every plain integer.
pub(super) fn common(operands: &[Known]) -> DType {
    let dtype = usual(operands);
    let beyond = operands.iter().filter(|own| !dtype.is_float() && own.dtype.is_none() && !holds(dtype, own.range()));
    beyond.map(|own| holding(own.range(), 1).unwrap_or(DType::F64)).fold(dtype, promoted)
}
