//! `Pipeline`.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use voxlane::{
    Brush, Code, DType, Device, GpuStream, GpuView, Operand, Options, Pipeline, Result, Sink, Source, Stat, Threshold,
};
use voxlane_io::pipeline::PipelineFile;

use crate::arrays::Described;
use crate::errors::Outcome;
use crate::files::Input;
use crate::job::{Builder, Job, Others, Queue};
use crate::rules::{Rules, with_rules};
use crate::settings::{Settings, Stop};
use crate::tables::{Columns, columns};

#[derive(FromPyObject)]
enum Given {
    Image(Described),
    Number(f64),
}

/// Without a number or an image, it is the stack's median.
fn operand(given: Option<Given>) -> Result<Operand> {
    Ok(match given {
        Some(Given::Image(image)) => Operand::Image(image.view()?.to_array()?),
        Some(Given::Number(number)) => Operand::Number(number),
        None => Operand::Median,
    })
}

/// The radius, and whether it is that of a square, which is a whole number.
#[derive(FromPyObject)]
struct Shape(f64, bool);

impl From<Shape> for Brush {
    fn from(Shape(radius, is_square): Shape) -> Self {
        if is_square { Self::Square(radius as usize) } else { Self::Disc(radius) }
    }
}

/// The text, its name in messages, and the parameters.
#[derive(FromPyObject)]
struct UserCode(String, Option<String>, Vec<f32>);

impl From<UserCode> for Code {
    fn from(UserCode(text, name, params): UserCode) -> Self {
        name.iter().fold(Self::new(&text).params(&params), |code, name| code.name(name))
    }
}

/// The steps so far. Each method for a step returns a longer chain, which it has checked.
#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Chain(Pipeline, Vec<OsString>);

impl Chain {
    fn then(&self, step: impl FnOnce(Pipeline) -> Pipeline) -> Outcome<Self> {
        let longer = step(self.0.clone());
        longer.check_so_far()?;
        Ok(Self(longer, self.1.clone()))
    }
}

#[pymethods]
impl Chain {
    #[new]
    fn new() -> Self {
        Self(Pipeline::new(), Vec::new())
    }

    /// None unless it takes the stack's median.
    fn with_median(&self, image: Described) -> Outcome<Option<Self>> {
        Ok(self.0.with_median(&image.view()?.to_array()?).map(|steps| Self(steps, self.1.clone())))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, allow_code: bool) -> Outcome<Self> {
        let file = py.detach(|| PipelineFile::read(&path, allow_code))?;
        let images = file.images.iter().flat_map(|image| image.files());
        let files = file.texts.iter().chain(images).map(|file| file.into()).collect();
        Ok(Self(file.pipeline, files))
    }

    /// The files that it was loaded from.
    #[getter]
    fn files(&self) -> Vec<OsString> {
        self.1.clone()
    }

    fn crop(&self, starts: Vec<[usize; 2]>, height: usize, width: usize) -> Outcome<Self> {
        self.then(|steps| steps.crop(&starts, height, width))
    }

    fn subtract(&self, value: Option<Given>) -> Outcome<Self> {
        let value = operand(value)?;
        self.then(|steps| steps.subtract(value))
    }

    fn divide(&self, value: Option<Given>) -> Outcome<Self> {
        let value = operand(value)?;
        self.then(|steps| steps.divide(value))
    }

    fn scale(&self, factor: f64) -> Outcome<Self> {
        self.then(|steps| steps.scale(factor))
    }

    fn abs(&self) -> Outcome<Self> {
        self.then(Pipeline::abs)
    }

    fn invert(&self, top: Option<f64>) -> Outcome<Self> {
        self.then(|steps| steps.invert(top))
    }

    fn clip(&self, low: f64, high: f64) -> Outcome<Self> {
        self.then(|steps| steps.clip(low, high))
    }

    fn gaussian(&self, sigma: f64) -> Outcome<Self> {
        self.then(|steps| steps.gaussian(sigma))
    }

    /// Without either number, it is Otsu's.
    fn threshold(&self, value: Option<f64>, k: Option<f64>) -> Outcome<Self> {
        let threshold = value.map(Threshold::Value).or(k.map(Threshold::Spread)).unwrap_or(Threshold::Otsu);
        self.then(|steps| steps.threshold(threshold))
    }

    fn erode(&self, shape: Shape) -> Outcome<Self> {
        self.then(|steps| steps.erode(shape.into()))
    }

    fn dilate(&self, shape: Shape) -> Outcome<Self> {
        self.then(|steps| steps.dilate(shape.into()))
    }

    fn open(&self, shape: Shape) -> Outcome<Self> {
        self.then(|steps| steps.open(shape.into()))
    }

    fn close(&self, shape: Shape) -> Outcome<Self> {
        self.then(|steps| steps.close(shape.into()))
    }

    fn stats(&self, names: Vec<String>, rules: Rules) -> Outcome<Self> {
        let stats = names.iter().map(|name| name.parse()).collect::<Result<Vec<Stat>>>()?;
        let rules = with_rules!(voxlane::Rules::default(), rules);
        self.then(|steps| steps.stats(&stats, rules))
    }

    fn centroid(&self) -> Outcome<Self> {
        self.then(Pipeline::centroid)
    }

    fn center(&self, band: Option<f64>) -> Outcome<Self> {
        self.then(|steps| steps.center(band))
    }

    fn projections(&self, band: Option<f64>) -> Outcome<Self> {
        self.then(|steps| steps.projections(band))
    }

    fn radial_profile(&self, bins: Option<usize>) -> Outcome<Self> {
        self.then(|steps| steps.radial_profile(bins))
    }

    fn blobs(&self, keep: Option<usize>, connectivity: u8) -> Outcome<Self> {
        self.then(|steps| steps.blobs(keep, connectivity))
    }

    /// With outputs it is a function of a frame, and without of a pixel.
    fn c(&self, code: UserCode, outputs: Option<Vec<String>>) -> Outcome<Self> {
        self.then(|steps| match outputs {
            Some(names) => steps.frame_code(code.into(), &names.iter().map(String::as_str).collect::<Vec<_>>()),
            None => steps.pixel_code(code.into()),
        })
    }

    #[getter]
    fn has_measurements(&self) -> bool {
        self.0.has_measurements()
    }

    /// Where each window starts; none without a crop.
    #[getter]
    fn starts(&self) -> Vec<[usize; 2]> {
        self.0.windows().map_or_else(Vec::new, |(starts, _)| starts.to_vec())
    }

    /// The job of a chain without measurements.
    fn job(&self) -> Job {
        Job::new(self.0.clone(), Vec::new())
    }

    fn run(&self, py: Python<'_>, input: Input, settings: &Settings) -> Outcome<Columns> {
        let stop = Stop::default();
        let input = input.source(&stop)?;
        settings.run(py, &stop, |options| self.0.run(&*input, options)).map(columns)
    }

    fn run_on_gpu(&self, py: Python<'_>, queue: Queue, input: Described, settings: &Settings) -> Outcome<Columns> {
        let (input, stream) = (input.on_gpu()?, queue.stream());
        settings.run(py, &Stop::default(), |options| self.0.run_on_gpu(&stream, &input, options)).map(columns)
    }
}

impl Builder for Pipeline {
    fn results(&self, shape: &[usize], _: DType, _: bool) -> Result<(Vec<usize>, Vec<DType>)> {
        Ok((self.result_shape(shape)?, vec![DType::F32]))
    }

    /// Such a job is never resumed, so its steps need not be recognised again.
    fn parameters(&self, _: Option<&dyn Source>) -> String {
        "job: frames".into()
    }

    fn on_host(
        &self,
        input: &dyn Source,
        _: Others<'_, dyn Source + '_>,
        outputs: &mut [&mut dyn Sink],
        options: Options<'_>,
    ) -> Result<Device> {
        self.run_into(input, &mut *outputs[0], options)
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        input: &GpuView,
        _: Others<'_, GpuView>,
        outputs: &[GpuView],
        options: Options<'_>,
    ) -> Result<()> {
        self.run_into_on_gpu(stream, input, &outputs[0], options)
    }
}
