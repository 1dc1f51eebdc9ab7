//! `local`.

use pyo3::prelude::*;
use voxlane::{GpuStream, Local, Scalar, Sink, Stat, ViewMut, Window};
use voxlane_io::Writer;

use crate::arrays::Described;
use crate::errors::Outcome;
use crate::files::{Input, Target};
use crate::settings::{Settings, Stop};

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

/// Where a result goes.
#[derive(FromPyObject)]
#[expect(clippy::large_enum_variant, reason = "a call has a handful")]
enum Output {
    Array(Described),
    File(Target),
}

enum Opened<'a> {
    Array(ViewMut<'a>),
    File(Writer),
}

impl Opened<'_> {
    fn sink(&mut self) -> &mut dyn Sink {
        match self {
            Self::Array(view) => view,
            Self::File(writer) => writer,
        }
    }

    fn file(self) -> Option<Writer> {
        if let Self::File(writer) = self { Some(writer) } else { None }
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
        input: Input,
        mask: Option<Input>,
        mut outputs: Vec<Output>,
        settings: &Settings,
    ) -> Outcome<()> {
        let stop = Stop::default();
        let (source, mask_source) = (input.source(&stop)?, mask.as_ref().map(|mask| mask.source(&stop)).transpose()?);
        let job = mask_source.iter().fold(self.0.clone(), |job, mask| job.mask(&**mask));
        let inputs: Vec<_> = [("input", &input)].into_iter().chain(mask.iter().map(|mask| ("mask", mask))).collect();
        let mut opened = Vec::new();
        for (i, output) in outputs.iter_mut().enumerate() {
            opened.push(match output {
                Output::Array(array) => Opened::Array(array.view_mut()?),
                Output::File(target) => {
                    let array = (job.result_types(source.shape(), source.dtype())?[i], source.shape());
                    Opened::File(
                        stop.watching(py, || target.create(array, &inputs, &format!("{job}\nresult: {i}"), &stop))?,
                    )
                }
            });
        }
        settings.run(py, &stop, |options| {
            let mut sinks: Vec<&mut dyn Sink> = opened.iter_mut().map(Opened::sink).collect();
            job.options(options).run_into(&*source, &mut sinks)
        })?;
        let files: Vec<Writer> = opened.into_iter().filter_map(Opened::file).collect();
        if files.is_empty() { Ok(()) } else { stop.watching(py, || voxlane_io::commit_all(files)) }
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
        settings.run(py, &Stop::default(), |options| {
            let queued = self.0.clone().options(options).run_on_gpu(&stream, &input, mask.as_ref(), &outputs);
            if queue.2 { queued.and(stream.synchronize()) } else { queued }
        })
    }
}
