//! Numbers, lengths, and the keywords that say how statistics are formed.

use pyo3::prelude::*;
use voxlane::{Length, Result, Scalar, Stat};

use crate::errors::Outcome;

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

/// A number, or a length such as `"3mm"`.
#[derive(FromPyObject)]
pub(crate) enum Size {
    Number(f64),
    Text(String),
}

impl Size {
    pub fn length(&self, name: &'static str) -> Result<Length> {
        match self {
            Self::Number(number) => Ok((*number).into()),
            Self::Text(text) => Length::parse(name, text),
        }
    }
}

/// The number of a size, without its unit.
#[pyfunction]
pub(crate) fn value_of(size: Size) -> Outcome<f64> {
    Ok(size.length("sigma")?.value)
}

pub(crate) fn lengths(name: &'static str, sizes: &[Size]) -> Result<Vec<Length>> {
    sizes.iter().map(|size| size.length(name)).collect()
}

pub(crate) fn stats(names: &[String]) -> Result<Vec<Stat>> {
    names.iter().map(|name| name.parse()).collect()
}

/// The same names, with those of its features in place of a family's.
#[pyfunction]
pub(crate) fn spell_out(names: Vec<String>) -> Vec<String> {
    Stat::spell_out(names)
}

/// `voxlane._texture.Texture`: `bin_start`, `bins`, `distance` and `merge_directions`.
#[derive(FromPyObject)]
pub(crate) struct Texture(pub Option<f64>, pub Option<usize>, pub Option<usize>, pub bool);

/// Hands [`Texture`] to a builder with methods of those names.
macro_rules! with_texture {
    ($job:expr, $texture:expr) => {{
        let $crate::rules::Texture(start, bins, distance, merges) = $texture;
        let job = start.into_iter().fold($job.merge_directions(merges), |job, start| job.bin_start(start));
        let job = bins.into_iter().fold(job, |job, count| job.bins(count));
        distance.into_iter().fold(job, |job, voxels| job.distance(voxels))
    }};
}

/// `voxlane._options.Rules`: `nan`, `ddof`, `method`, `fill` and `bin_width`.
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

/// `voxlane._clip.Clip`: the lower and the upper bound, the spread, and the most rounds.
#[derive(FromPyObject)]
pub(crate) struct Clip(f64, f64, String, Option<u32>);

impl Clip {
    pub fn parsed(self) -> Result<voxlane::Clip> {
        let Self(lower, upper, spread, rounds) = self;
        Ok(voxlane::Clip::between(lower, upper).spread(spread.parse()?).rounds(rounds))
    }
}

pub(crate) use {with_rules, with_texture};
