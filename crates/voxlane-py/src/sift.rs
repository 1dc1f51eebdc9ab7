//! `sift`, `sift_describe` and `match`.

use std::path::PathBuf;

use pyo3::prelude::*;
use voxlane::{DType, Error, Features, Keypoint, Matcher, Result, Sift};
use voxlane_io::WriteOptions;

use crate::arrays::{Described, HostArray};
use crate::errors::Outcome;
use crate::files::Input;
use crate::job::Queue;
use crate::settings::{Settings, Stop};
use crate::tables::{Columns, columns};

/// The keypoints as rows of six words, and the descriptors.
type Arrays = (HostArray, HostArray);

fn arrays(features: Features) -> Arrays {
    let (keypoints, descriptors) = features.into_parts();
    (HostArray::of_rows(keypoints, DType::F32), HostArray::of_rows(descriptors, DType::U8))
}

/// The rows of an array in C order.
fn rows<T: bytemuck::Pod>(array: &Described) -> Result<&[T]> {
    let bytes = if array.2.contains(&0) { return Ok(&[]) } else { array.view()?.as_bytes() };
    let rows = bytes.and_then(|bytes| bytemuck::try_cast_slice(bytes).ok());
    rows.ok_or_else(|| Error::argument("features", "their arrays are not dense; make them with voxlane.Features"))
}

/// A job's arguments, apart from its arrays.
#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct SiftJob(Sift<'static>);

#[pymethods]
impl SiftJob {
    #[new]
    fn new(
        scales: (usize, f64),
        thresholds: Option<(f64, f64)>,
        max_features: Option<usize>,
        root: bool,
        intensity_range: Option<[f64; 2]>,
        channel_axis: Option<isize>,
    ) -> Self {
        let job = Sift::new().levels(scales.0).sigma(scales.1).root(root);
        let job = thresholds.into_iter().fold(job, |job, own| job.contrast_threshold(own.0).edge_threshold(own.1));
        let job = intensity_range.into_iter().fold(job, |job, [black, white]| job.intensity_range(black, white));
        Self(channel_axis.into_iter().fold(max_features.into_iter().fold(job, Sift::max_features), Sift::channel_axis))
    }

    /// The shape of the batch, and the features of each frame. With a `queue`, the input is on its GPU.
    fn run(
        &self,
        py: Python<'_>,
        queue: Option<Queue>,
        input: Input,
        mask: Option<Input>,
        given: Option<Described>,
        settings: &Settings,
    ) -> Outcome<(Vec<usize>, Vec<Arrays>)> {
        let (stop, given) = (Stop::default(), given.as_ref().map(rows::<Keypoint>).transpose()?);
        let mask = mask.as_ref().map(|mask| mask.source(&stop)).transpose()?;
        let job = mask.iter().fold(self.0.clone(), |job, mask| job.mask(&**mask));
        let (batch, found) = if let (Some(queue), Input::Array(array)) = (queue, &input) {
            let (input, stream) = (array.on_gpu()?, queue.stream());
            let batch = job.batch_shape(input.shape(), input.dtype())?;
            let found = settings.run(py, &stop, |options| match given {
                Some(points) => job.options(options).describe_on_gpu(&stream, &input, points),
                None => job.options(options).run_on_gpu(&stream, &input),
            });
            (batch, found?)
        } else {
            let input = input.source(&stop)?;
            let batch = job.batch_shape(input.shape(), input.dtype())?;
            let found = settings.run(py, &stop, |options| match given {
                Some(points) => job.options(options).describe(&*input, points),
                None => job.options(options).run(&*input),
            });
            (batch, found?)
        };
        Ok((batch, found.into_iter().map(arrays).collect()))
    }
}

#[pyfunction]
pub(crate) fn match_descriptors(
    py: Python<'_>,
    lists: [Described; 2],
    ratio: Option<f64>,
    cross_check: bool,
    settings: &Settings,
) -> Outcome<Columns> {
    let (job, a, b) = (Matcher::new().ratio(ratio).cross_check(cross_check), rows(&lists[0])?, rows(&lists[1])?);
    settings.run(py, &Stop::default(), |options| job.options(options).run(a, b)).map(columns)
}

#[pyfunction]
pub(crate) fn read_features(py: Python<'_>, path: PathBuf) -> Outcome<Arrays> {
    Ok(arrays(py.detach(|| voxlane_io::features::read(&path))?))
}

#[pyfunction]
pub(crate) fn write_features(py: Python<'_>, path: PathBuf, arrays: [Described; 2], overwrite: bool) -> Outcome<()> {
    let features = Features::new(rows(&arrays[0])?.to_vec(), rows(&arrays[1])?.to_vec())?;
    Ok(py.detach(|| voxlane_io::features::write(&path, &features, &WriteOptions::new().overwrite(overwrite)))?)
}
