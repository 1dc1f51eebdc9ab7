//! The keywords that say how statistics are formed.

use pyo3::prelude::*;
use voxlane::Scalar;

#[derive(FromPyObject)]
pub(crate) enum Number {
    Int(i128),
    Float(f64),
}

impl From<Number> for Scalar {
    fn from(number: Number) -> Self {
        match number {
            Number::Int(value) => Self::Int(value),
            Number::Float(value) => Self::Float(value),
        }
    }
}

/// `voxlane._arguments.Rules`: `nan`, `ddof`, `method`, `fill` and `bin_width`.
#[derive(FromPyObject)]
pub(crate) struct Rules(pub String, pub u32, pub String, pub Option<Number>, pub Option<f64>);

/// Hands [`Rules`] to a builder with methods of their names, and returns early if a name is unknown.
macro_rules! with_rules {
    ($job:expr, $rules:expr) => {{
        let $crate::rules::Rules(nan, ddof, method, fill, bin_width) = $rules;
        let job = $job.nan(nan.parse()?).ddof(ddof).method(method.parse()?);
        let job = fill.into_iter().fold(job, |job, fill| job.fill(fill.into()));
        bin_width.into_iter().fold(job, |job, width| job.bin_width(width))
    }};
}

pub(crate) use with_rules;
