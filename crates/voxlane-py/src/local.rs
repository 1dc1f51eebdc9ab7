//! `local`.

use pyo3::prelude::*;
use voxlane::{GpuStream, Local, Scalar, Sink, Stat, Window};

use crate::arrays::Described;
use crate::errors::Outcome;
use crate::settings::Settings;

#[derive(FromPyObject)]
enum Number {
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

/// A job's arguments, apart from its arrays.
#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct LocalJob(Local<'static>);

#[pymethods]
impl LocalJob {
    /// `kind` names the window's constructor, and `window` is that one's argument.
    #[new]
    #[expect(clippy::too_many_arguments, reason = "they are the keywords of `local`")]
    fn new(
        stats: Vec<String>,
        kind: &str,
        window: &Bound<'_, PyAny>,
        axes: Option<Vec<isize>>,
        spacing: Vec<f64>,
        border: &str,
        cval: Number,
        nan: &str,
        ddof: u32,
        method: &str,
        fill: Option<Number>,
    ) -> Outcome<Self> {
        let window = match kind {
            "ball" => Window::ball(window.extract()?),
            "ellipsoid" => Window::ellipsoid(&window.extract::<Vec<f64>>()?),
            "cube" => Window::cube(window.extract()?),
            "cuboid" => Window::cuboid(&window.extract::<Vec<usize>>()?),
            _ => Window::footprint(&window.extract::<Described>()?.view()?)?,
        };
        let stats = stats.iter().map(|name| name.parse()).collect::<Result<Vec<Stat>, _>>()?;
        let mut job = Local::new(window, &stats).spacing(&spacing).border(border.parse()?).cval(cval.into());
        job = job.nan(nan.parse()?).ddof(ddof).method(method.parse()?);
        if let Some(axes) = axes {
            job = job.axes(&axes);
        }
        if let Some(fill) = fill {
            job = job.fill(fill.into());
        }
        Ok(Self(job))
    }

    fn result_types(&self, shape: Vec<usize>, dtype: &str) -> Outcome<Vec<&'static str>> {
        Ok(self.0.result_types(&shape, dtype.parse()?)?.iter().map(|dtype| dtype.numpy_name()).collect())
    }

    fn run(
        &self,
        py: Python<'_>,
        input: Described,
        mask: Option<Described>,
        mut outputs: Vec<Described>,
        settings: &Settings,
    ) -> Outcome<()> {
        let (input, mask) = (input.view()?, mask.as_ref().map(Described::view).transpose()?);
        let mut outputs = outputs.iter_mut().map(Described::view_mut).collect::<Result<Vec<_>, _>>()?;
        settings.run(py, |options| {
            let job = mask.iter().fold(self.0.clone().options(options), |job, mask| job.mask(mask));
            let mut sinks: Vec<&mut dyn Sink> = outputs.iter_mut().map(|output| output as _).collect();
            job.run_into(&input, &mut sinks).map(drop)
        })
    }

    /// `queue` is the GPU's number, the stream, and whether to wait for it.
    fn run_on_gpu(
        &self,
        py: Python<'_>,
        queue: (usize, usize, bool),
        input: Described,
        mask: Option<Described>,
        outputs: Vec<Described>,
        settings: &Settings,
    ) -> Outcome<()> {
        let (input, mask) = (input.on_gpu()?, mask.as_ref().map(Described::on_gpu).transpose()?);
        let outputs = outputs.iter().map(Described::on_gpu).collect::<Result<Vec<_>, _>>()?;
        // SAFETY: it is the current stream of the input's library on that GPU, or the default stream.
        let stream = unsafe { GpuStream::from_raw(queue.0, queue.1) };
        settings.run(py, |options| {
            let queued = self.0.clone().options(options).run_on_gpu(&stream, &input, mask.as_ref(), &outputs);
            if queue.2 { queued.and(stream.synchronize()) } else { queued }
        })
    }
}
