//! `gaussian` and `scale_space`.

use pyo3::prelude::*;
use voxlane::{Gaussian, ScaleSpace};

use crate::errors::Outcome;
use crate::job::Job;
use crate::rules::{self, Number, Size};

/// `spacing`, `border` and `nan`.
#[derive(FromPyObject)]
pub(crate) struct Space(Option<Vec<f64>>, String, String);

/// Hands a [`Space`] to a builder with methods of those names, and returns early if a name is unknown.
macro_rules! with_space {
    ($job:expr, $space:expr) => {{
        let Space(spacing, border, nan) = $space;
        spacing.iter().fold($job.border(border.parse()?).nan(nan.parse()?), |job, spacing| job.spacing(spacing))
    }};
}

#[pyfunction]
pub(crate) fn gaussian_job(
    sigma: Vec<Size>,
    order: Vec<usize>,
    truncate: Vec<f64>,
    space: Space,
    cval: f64,
    fill: Option<Number>,
    dtype: Option<&str>,
) -> Outcome<Job> {
    let job = Gaussian::of_lengths(&rules::lengths("sigma", &sigma)?).order(&order).truncate(&truncate).cval(cval);
    let job = fill.into_iter().fold(with_space!(job, space), |job, fill| job.fill(fill.into()));
    Ok(Job::new(dtype.map(str::parse).transpose()?.into_iter().fold(job, Gaussian::dtype)))
}

#[pyfunction]
pub(crate) fn scale_space_job(
    octaves: Option<usize>,
    levels: usize,
    sigma: Size,
    input_sigma: f64,
    space: Space,
) -> Outcome<Job> {
    let job = ScaleSpace::new().levels(levels).sigma_of_length(sigma.length("sigma")?).input_sigma(input_sigma);
    Ok(Job::new(octaves.into_iter().fold(with_space!(job, space), ScaleSpace::octaves)))
}
