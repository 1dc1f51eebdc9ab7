//! Running a job whose results are arrays.

use pyo3::prelude::*;
use voxlane::{DType, Device, Error, GpuStream, GpuView, Options, Result, Sink, Source};
use voxlane_io::Writer;

use crate::arrays::Described;
use crate::errors::Outcome;
use crate::files::Input;
use crate::outputs::{Opened, Output, Padded, pad, unpad};
use crate::settings::{Settings, Stop, interruptible};

/// The mask, the weights and the index, of which most jobs take only the first.
pub(crate) type Others<'a, T> = [Option<&'a T>; 3];

/// What the library's builders of such jobs have in common.
pub(crate) trait Builder: Send + Sync {
    /// The shape that all results have, and the type of each.
    fn results(&self, shape: &[usize], dtype: DType, is_weighted: bool) -> Result<(Vec<usize>, Vec<DType>)>;

    /// For a window, its halo along each axis, and its axes.
    fn reach(&self, _shape: &[usize], _dtype: DType) -> Result<[Vec<usize>; 2]> {
        Ok(Default::default())
    }

    /// Its parameters as lines of text.
    fn parameters(&self, mask: Option<&dyn Source>) -> String;

    fn on_host(
        &self,
        input: &dyn Source,
        others: Others<'_, dyn Source + '_>,
        outputs: &mut [&mut dyn Sink],
        options: Options<'_>,
    ) -> Result<Device>;

    fn on_gpu(
        &self,
        stream: &GpuStream,
        input: &GpuView,
        others: Others<'_, GpuView>,
        outputs: &[GpuView],
        options: Options<'_>,
    ) -> Result<()>;
}

/// The methods of [`Builder`] for a job that takes a mask and options, and shows its parameters.
macro_rules! masked_job {
    () => {
        fn parameters(&self, mask: Option<&dyn voxlane::Source>) -> String {
            mask.into_iter().fold(self.clone(), |job, mask| job.mask(mask)).to_string()
        }

        fn on_host(
            &self,
            input: &dyn voxlane::Source,
            [mask, ..]: $crate::job::Others<'_, dyn voxlane::Source + '_>,
            outputs: &mut [&mut dyn voxlane::Sink],
            options: voxlane::Options<'_>,
        ) -> voxlane::Result<voxlane::Device> {
            mask.into_iter().fold(self.clone(), |job, mask| job.mask(mask)).options(options).run_into(input, outputs)
        }

        fn on_gpu(
            &self,
            stream: &voxlane::GpuStream,
            input: &voxlane::GpuView,
            [mask, ..]: $crate::job::Others<'_, voxlane::GpuView>,
            outputs: &[voxlane::GpuView],
            options: voxlane::Options<'_>,
        ) -> voxlane::Result<()> {
            self.clone().options(options).run_on_gpu(stream, input, mask, outputs)
        }
    };
}
pub(crate) use masked_job;

/// The GPU's number, the stream, and whether to wait for it.
#[derive(FromPyObject)]
pub(crate) struct Queue(usize, usize, bool);

impl Queue {
    pub fn stream(&self) -> GpuStream {
        // SAFETY: it is the current stream of the input's library on that GPU, or the default stream.
        unsafe { GpuStream::from_raw(self.0, self.1) }
    }

    /// Lets `work` fill the stream, and then waits for it if that is asked for.
    pub fn submit(&self, work: impl FnOnce(&GpuStream) -> Result<()>) -> Result<()> {
        let stream = self.stream();
        let queued = work(&stream);
        if self.2 { queued.and(stream.synchronize()) } else { queued }
    }
}

/// A job's arguments, apart from its arrays.
#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Job {
    builder: Box<dyn Builder>,
    /// The ascending positions of the axes of length 1 that the results have beyond the builder's.
    ones: Vec<usize>,
}

impl Job {
    pub fn new(builder: impl Builder + 'static, ones: Vec<usize>) -> Self {
        Self { builder: Box::new(builder), ones }
    }

    fn padded_results(&self, shape: &[usize], dtype: DType, is_weighted: bool) -> Result<(Vec<usize>, Vec<DType>)> {
        self.builder.results(shape, dtype, is_weighted).map(|(shape, types)| (pad(&shape, &self.ones, 1), types))
    }

    /// Makes an output array into the one that the builder expects.
    fn drop_ones(&self, output: &mut Described, input: &[usize]) -> Result<()> {
        if self.ones.is_empty() {
            return Ok(());
        }
        if output.2.len() != input.len() || self.ones.iter().any(|&axis| output.2[axis] != 1) {
            let (shape, count, ones) = (&output.2, input.len(), &self.ones);
            let remedy = format!("pass one of {count} axes, with the length 1 along {ones:?}");
            return Err(Error::argument("out", format!("its shape {shape:?} does not fit keepdims; {remedy}")));
        }
        (output.2, output.3) = (unpad(&output.2, &self.ones), unpad(&output.3, &self.ones));
        Ok(())
    }
}

#[pymethods]
impl Job {
    /// The shape that all results have, and the type of each.
    fn results(&self, shape: Vec<usize>, dtype: &str, is_weighted: bool) -> Outcome<(Vec<usize>, Vec<&'static str>)> {
        let (shape, types) = interruptible(|| self.padded_results(&shape, dtype.parse()?, is_weighted))?;
        Ok((shape, types.iter().map(|dtype| dtype.numpy_name()).collect()))
    }

    fn reach(&self, shape: Vec<usize>, dtype: &str) -> Outcome<[Vec<usize>; 2]> {
        interruptible(|| self.builder.reach(&shape, dtype.parse()?))
    }

    fn run(
        &self,
        py: Python<'_>,
        input: Input,
        others: [Option<Input>; 3],
        mut outputs: Vec<Output>,
        settings: &Settings,
    ) -> Outcome<()> {
        let stop = Stop::default();
        let [mask, weights, index] =
            others.each_ref().map(|other| other.as_ref().map(|other| other.source(&stop)).transpose());
        let (source, mask, weights, index) = (input.source(&stop)?, mask?, weights?, index?);
        let named = ["mask", "weights", "index"]
            .into_iter()
            .zip(&others)
            .filter_map(|(name, other)| Some((name, other.as_ref()?)));
        let inputs = Vec::from_iter([("input", &input)].into_iter().chain(named));
        let mut opened = Vec::new();
        for (i, output) in outputs.iter_mut().enumerate() {
            opened.push(match output {
                Output::Array(array) => {
                    self.drop_ones(array, source.shape())?;
                    Opened::Array(array.view_mut()?)
                }
                Output::File(target) => {
                    let (shape, types) = self.padded_results(source.shape(), source.dtype(), weights.is_some())?;
                    let parameters = format!("{}\nresult: {i}", self.builder.parameters(mask.as_deref()));
                    let file = stop.watching(py, || target.create((types[i], &shape), &inputs, &parameters, &stop))?;
                    if self.ones.is_empty() {
                        Opened::File(file)
                    } else {
                        Opened::Padded(Padded::new(file, &self.ones))
                    }
                }
            });
        }
        settings.run(py, &stop, |options| {
            let mut sinks: Vec<&mut dyn Sink> = opened.iter_mut().map(Opened::sink).collect();
            self.builder.on_host(&*source, [mask.as_deref(), weights.as_deref(), index.as_deref()], &mut sinks, options)
        })?;
        let files: Vec<Writer> = opened.into_iter().filter_map(Opened::file).collect();
        if files.is_empty() { Ok(()) } else { stop.watching(py, || voxlane_io::commit_all(files)) }
    }

    fn run_on_gpu(
        &self,
        py: Python<'_>,
        queue: Queue,
        input: Described,
        others: [Option<Described>; 3],
        mut outputs: Vec<Described>,
        settings: &Settings,
    ) -> Outcome<()> {
        let [mask, weights, index] = others.each_ref().map(|other| other.as_ref().map(Described::on_gpu).transpose());
        let (input, others) = (input.on_gpu()?, [mask?, weights?, index?]);
        outputs.iter_mut().try_for_each(|output| self.drop_ones(output, input.shape()))?;
        let outputs = outputs.iter().map(Described::on_gpu).collect::<Result<Vec<_>>>()?;
        settings.run(py, &Stop::default(), |options| {
            let others = others.each_ref().map(Option::as_ref);
            queue.submit(|stream| self.builder.on_gpu(stream, &input, others, &outputs, options))
        })
    }
}
