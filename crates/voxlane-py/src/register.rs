//! `estimate` and `warp`.

use pyo3::prelude::*;
use voxlane::{DType, Estimator, Features, Landmarks, Warp};

use crate::arrays::{HostArray, Lent};
use crate::errors::Outcome;
use crate::job::Job;
use crate::meta::Outlined;
use crate::rules::Rules;
use crate::settings::{Settings, Stop};
use crate::sift::rows;

/// To the grid of `like` or of `shape` if there is one, and else to the input's own.
#[pyfunction]
pub(crate) fn warp_job(
    matrix: Lent,
    shape: Option<Vec<usize>>,
    like: Option<Outlined>,
    interpolation: &str,
    keep_type: bool,
    rules: Rules,
) -> Outcome<Job> {
    let job = shape.iter().fold(Warp::new(&matrix.view())?, |job, shape| job.shape(shape));
    let job = like.map(Outlined::outline).transpose()?.into_iter().fold(job, Warp::like);
    let Rules(nan, _, _, fill, _) = rules;
    let job = job.interpolation(interpolation.parse()?).keep_type(keep_type).nan(nan.parse()?);
    Ok(Job::new(fill.into_iter().fold(job, |job, fill| job.fill(fill.into()))))
}

#[pyfunction]
pub(crate) fn landmarks_job() -> Job {
    Job::new(Landmarks)
}

/// The matrix, the matches as rows of four, a byte for each that tells the inliers, and their error.
type Found = ([[f64; 3]; 3], HostArray, HostArray, f64);

#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Fitter(Estimator<'static>);

#[pymethods]
impl Fitter {
    #[new]
    fn new(model: &str, max_error: f64, seed: u64) -> Outcome<Self> {
        let estimator = Estimator::new(model.parse()?).max_error(max_error).seed(seed);
        estimator.check()?;
        Ok(Self(estimator))
    }

    /// Each side has its keypoints and their descriptors.
    fn of_features(&self, py: Python<'_>, sides: [[Lent; 2]; 2], settings: &Settings) -> Outcome<Found> {
        let features =
            |[points, descriptors]: &[Lent; 2]| Features::new(rows(points)?.to_vec(), rows(descriptors)?.to_vec());
        let (a, b) = (features(&sides[0])?, features(&sides[1])?);
        settings.run(py, &Stop::default(), |options| self.0.options(options).of_features(&a, &b)).map(found)
    }

    fn of_points(&self, py: Python<'_>, sides: [Lent; 2], settings: &Settings) -> Outcome<Found> {
        let (a, b) = (rows(&sides[0])?, rows(&sides[1])?);
        settings.run(py, &Stop::default(), |options| self.0.options(options).of_points(a, b)).map(found)
    }
}

fn found(estimate: voxlane::Estimate) -> Found {
    let inliers = Vec::from_iter(estimate.inliers.into_iter().map(u8::from));
    let matches = HostArray::of_rows(estimate.matches, DType::F64);
    (estimate.matrix, matches, HostArray::of_rows(inliers, DType::Bool), estimate.error)
}
