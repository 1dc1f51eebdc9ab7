//! `threshold`, `label`, `distance`, `peaks` and `watershed`.

use pyo3::prelude::*;
use voxlane::{Connectivity, Distance, Label, Peaks, Result, Table, Thresholding, Watershed, Window};

use crate::arrays::Lent;
use crate::errors::Outcome;
use crate::job::Job;
use crate::rules::{self, Size};

#[derive(FromPyObject)]
pub(crate) enum Touching {
    Within(usize),
    Structure(Vec<bool>),
}

fn connectivity(touching: Option<Touching>) -> Connectivity {
    match touching {
        None => Connectivity::Full,
        Some(Touching::Within(axes)) => Connectivity::Within(axes),
        Some(Touching::Structure(set)) => Connectivity::Structure(set),
    }
}

#[pyfunction]
pub(crate) fn threshold_job(method: &str, keepdims: bool) -> Outcome<Job> {
    Ok(Job::new(Thresholding::new(method.parse()?).keepdims(keepdims)))
}

#[pyfunction]
pub(crate) fn label_job(touching: Option<Touching>, is_binary: bool, min_size: u64, dtype: &str) -> Outcome<Job> {
    Ok(Job::new(
        Label::new().connectivity(connectivity(touching)).binary(is_binary).min_size(min_size).dtype(dtype.parse()?),
    ))
}

/// The type `int64` asks for the steps to the nearest voxel outside.
#[pyfunction]
pub(crate) fn distance_job(spacing: Option<Vec<f64>>, dtype: &str) -> Job {
    let job = spacing.iter().fold(Distance::new(), |job, spacing| job.spacing(spacing));
    Job::new(if dtype == "int64" { job.steps() } else { job.double(dtype == "float64") })
}

#[pyfunction]
pub(crate) fn peaks_job(
    radii: Vec<Size>,
    is_one_for_all: bool,
    spacing: Option<Vec<f64>>,
    above: Option<f64>,
) -> Outcome<Job> {
    let job = Peaks::new(Window::reaching(&rules::lengths("radius", &radii)?, is_one_for_all));
    Ok(Job::new(above.into_iter().fold(spacing.iter().fold(job, |job, spacing| job.spacing(spacing)), Peaks::above)))
}

#[pyfunction]
pub(crate) fn watershed_job(touching: Option<Touching>, points: Option<Vec<(String, Lent)>>) -> Outcome<Job> {
    let job = Watershed::new().connectivity(connectivity(touching));
    let Some(points) = points else { return Ok(Job::new(job)) };
    let columns = points.into_iter().map(|(name, column)| Ok((name, column.view().to_array()?)));
    Ok(Job::new(job.points(Table::new(columns.collect::<Result<_>>()?)?)))
}
