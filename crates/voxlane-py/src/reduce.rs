//! `reduce`.

use pyo3::prelude::*;
use voxlane::{DType, Reduce, Result, Stat};

use crate::errors::Outcome;
use crate::job::{Builder, Job, masked_job};
use crate::rules::{Rules, with_rules};

/// With `keepdims_of`, the input's shape, the reduced axes stay in the results.
#[pyfunction]
pub(crate) fn reduce_job(
    stats: Vec<String>,
    axes: Option<Vec<isize>>,
    keepdims_of: Option<Vec<usize>>,
    rules: Rules,
) -> Outcome<Job> {
    let stats = stats.iter().map(|name| name.parse()).collect::<Result<Vec<Stat>>>()?;
    let job = axes.iter().fold(with_rules!(Reduce::new(&stats), rules), |job, axes| job.axes(axes));
    let Some(shape) = keepdims_of else { return Ok(Job::new(job, Vec::new())) };
    job.result_shape(&shape)?;
    let is_reduced = |&axis: &usize| {
        axes.as_ref().is_none_or(|axes| axes.iter().any(|own| own.rem_euclid(shape.len() as isize) == axis as isize))
    };
    Ok(Job::new(job, (0..shape.len()).filter(is_reduced).collect()))
}

impl Builder for Reduce<'static> {
    fn results(&self, shape: &[usize], dtype: DType, _: bool) -> Result<(Vec<usize>, Vec<DType>)> {
        Ok((self.result_shape(shape)?, self.result_types(shape, dtype)?))
    }

    masked_job!();
}
