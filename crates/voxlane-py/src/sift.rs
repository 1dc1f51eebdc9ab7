//! `sift`, `sift_describe` and `match`.

use std::path::PathBuf;

use pyo3::prelude::*;
use voxlane::{DType, Error, Features, Keypoint, Matcher, Result, Sift};
use voxlane_io::WriteOptions;

use crate::arrays::{HostArray, Lent};
use crate::errors::Outcome;
use crate::job::Job;
use crate::settings::{Settings, Stop};
use crate::tables::{Columns, columns};

/// The keypoints as rows of six words, and the descriptors.
pub(crate) type FeatureArrays = (HostArray, HostArray);

pub(crate) fn arrays(features: Features) -> FeatureArrays {
    let (keypoints, descriptors) = features.into_parts();
    (HostArray::of_rows(keypoints, DType::F32), HostArray::of_rows(descriptors, DType::U8))
}

/// The rows of an array in C order.
pub(crate) fn rows<T: bytemuck::Pod>(array: &Lent) -> Result<&[T]> {
    let bytes = if array.view().shape().contains(&0) { return Ok(&[]) } else { array.view().as_bytes() };
    let rows = bytes.and_then(|bytes| bytemuck::try_cast_slice(bytes).ok());
    rows.ok_or_else(|| Error::argument("features", "their arrays are not dense; make them with voxlane.Features"))
}

/// With `given` keypoints, it only describes those.
#[pyfunction]
pub(crate) fn sift_job(
    scales: (usize, f64),
    root: bool,
    intensity_range: Option<[f64; 2]>,
    thresholds: Option<(f64, f64)>,
    max_features: Option<usize>,
    given: Option<Lent>,
) -> Outcome<Job> {
    let job = Sift::new().levels(scales.0).sigma(scales.1).root(root);
    let job = thresholds.into_iter().fold(job, |job, own| job.contrast_threshold(own.0).edge_threshold(own.1));
    let job = intensity_range.into_iter().fold(job, |job, [black, white]| job.intensity_range(black, white));
    let job = max_features.into_iter().fold(job, Sift::max_features);
    Ok(match given {
        Some(points) => Job::new(job.at(rows::<Keypoint>(&points)?)),
        None => Job::new(job),
    })
}

#[pyfunction]
pub(crate) fn match_descriptors(
    py: Python<'_>,
    lists: [Lent; 2],
    ratio: Option<f64>,
    cross_check: bool,
    settings: &Settings,
) -> Outcome<Columns> {
    let (job, a, b) = (Matcher::new().ratio(ratio).cross_check(cross_check), rows(&lists[0])?, rows(&lists[1])?);
    settings.run(py, &Stop::default(), |options| job.options(options).run(a, b)).map(columns)
}

#[pyfunction]
pub(crate) fn read_features(py: Python<'_>, path: PathBuf) -> Outcome<FeatureArrays> {
    Ok(arrays(py.detach(|| voxlane_io::features::read(&path))?))
}

#[pyfunction]
pub(crate) fn write_features(py: Python<'_>, path: PathBuf, arrays: [Lent; 2], overwrite: bool) -> Outcome<()> {
    let features = Features::new(rows(&arrays[0])?.to_vec(), rows(&arrays[1])?.to_vec())?;
    Ok(py.detach(|| voxlane_io::features::write(&path, &features, &WriteOptions::new().overwrite(overwrite)))?)
}
