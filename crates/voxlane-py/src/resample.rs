//! `resample`.

use pyo3::prelude::*;
use voxlane::Resample;

use crate::errors::Outcome;
use crate::job::Job;
use crate::meta::Outlined;
use crate::rules::{self, Rules, Size};

/// To the grid of `like` if there is one, and else to `spacing`.
#[pyfunction]
pub(crate) fn resample_job(
    like: Option<Outlined>,
    spacing: Vec<Size>,
    interpolation: &str,
    keep_type: bool,
    rules: Rules,
) -> Outcome<Job> {
    let job = match like {
        Some(like) => Resample::like(like.outline()?),
        None => Resample::to_spacing(&rules::lengths("spacing", &spacing)?),
    };
    let Rules(nan, _, _, fill, _) = rules;
    let job = job.interpolation(interpolation.parse()?).keep_type(keep_type).nan(nan.parse()?);
    Ok(Job::new(fill.into_iter().fold(job, |job, fill| job.fill(fill.into()))))
}
