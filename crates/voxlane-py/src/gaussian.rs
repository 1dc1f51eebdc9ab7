//! `gaussian` and `scale_space`.

use pyo3::prelude::*;
use voxlane::{DType, Device, Gaussian, GpuStream, GpuView, Options, Result, ScaleSpace, Sink, Source};

use crate::arrays::{Described, HostArray};
use crate::errors::Outcome;
use crate::files::Input;
use crate::job::{Builder, Job, Others, Queue};
use crate::rules::Number;
use crate::settings::{Settings, Stop};

/// `axes`, `spacing`, `border` and `nan`.
#[derive(FromPyObject)]
pub(crate) struct Space(Option<Vec<isize>>, Vec<f64>, String, String);

/// Hands a [`Space`] to a builder with methods of those names, and returns early if a name is unknown.
macro_rules! with_space {
    ($job:expr, $space:expr) => {{
        let Space(axes, spacing, border, nan) = $space;
        axes.iter().fold($job.spacing(&spacing).border(border.parse()?).nan(nan.parse()?), |job, axes| job.axes(axes))
    }};
}

#[pyfunction]
pub(crate) fn gaussian_job(
    sigma: Vec<f64>,
    order: Vec<usize>,
    truncate: Vec<f64>,
    space: Space,
    cval: f64,
    fill: Option<Number>,
    dtype: Option<&str>,
) -> Outcome<Job> {
    let job = with_space!(Gaussian::new(&sigma).order(&order).truncate(&truncate).cval(cval), space);
    let job = fill.into_iter().fold(job, |job, fill| job.fill(fill.into()));
    Ok(Job::new(dtype.map(str::parse).transpose()?.into_iter().fold(job, Gaussian::dtype), Vec::new()))
}

impl Builder for Gaussian<'static> {
    fn results(&self, shape: &[usize], dtype: DType, _: bool) -> Result<(Vec<usize>, Vec<DType>)> {
        Ok((shape.to_vec(), vec![self.result_type(shape, dtype)?]))
    }

    fn reach(&self, shape: &[usize], dtype: DType) -> Result<[Vec<usize>; 2]> {
        Gaussian::reach(self, shape, dtype)
    }

    fn parameters(&self, _: Option<&dyn Source>) -> String {
        self.to_string()
    }

    fn on_host(
        &self,
        input: &dyn Source,
        [mask, ..]: Others<'_, dyn Source + '_>,
        outputs: &mut [&mut dyn Sink],
        options: Options<'_>,
    ) -> Result<Device> {
        mask.into_iter().fold(self.clone(), |job, mask| job.mask(mask)).options(options).run_into(input, outputs[0])
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        input: &GpuView,
        [mask, ..]: Others<'_, GpuView>,
        outputs: &[GpuView],
        options: Options<'_>,
    ) -> Result<()> {
        self.clone().options(options).run_on_gpu(stream, input, mask, &outputs[0])
    }
}

/// A job's arguments, apart from its input.
#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct ScaleSpaceJob(ScaleSpace<'static>);

#[pymethods]
impl ScaleSpaceJob {
    #[new]
    fn new(octaves: Option<usize>, levels: usize, sigma: f64, input_sigma: f64, space: Space) -> Outcome<Self> {
        let job = with_space!(ScaleSpace::new().levels(levels).sigma(sigma).input_sigma(input_sigma), space);
        Ok(Self(octaves.into_iter().fold(job, ScaleSpace::octaves)))
    }

    fn results(&self, shape: Vec<usize>, dtype: &str) -> Outcome<(&'static str, Vec<Vec<usize>>)> {
        Ok(self.0.results(&shape, dtype.parse()?).map(|(dtype, shapes)| (dtype.numpy_name(), shapes))?)
    }

    /// The Gaussians and the differences of each octave in turn.
    fn run(&self, py: Python<'_>, input: Input, settings: &Settings) -> Outcome<Vec<HostArray>> {
        let stop = Stop::default();
        let input = input.source(&stop)?;
        let octaves = settings.run(py, &stop, |options| self.0.clone().options(options).run(&*input))?;
        Ok(octaves.into_iter().flat_map(|octave| [octave.gaussian.into(), octave.dog.into()]).collect())
    }

    fn run_on_gpu(
        &self,
        py: Python<'_>,
        queue: Queue,
        input: Described,
        outputs: Vec<Described>,
        settings: &Settings,
    ) -> Outcome<()> {
        let (input, outputs) = (input.on_gpu()?, outputs.iter().map(Described::on_gpu).collect::<Result<Vec<_>>>()?);
        settings.run(py, &Stop::default(), |options| {
            queue.submit(|stream| self.0.clone().options(options).run_on_gpu(stream, &input, &outputs))
        })
    }
}
