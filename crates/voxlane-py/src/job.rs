//! Planning any job, and running its plan.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use voxlane::internal::Vector;
use voxlane::{
    Array, Arrays, Call, Deferred, Error, Features, Finding, GpuStream, Layout, Origin, Outline, Reach, Result, Sink,
    Source, Table, ViewMut, Yields,
};
use voxlane_io::Writer;

use crate::arrays::{self, Described, Lent};
use crate::chain::Node;
use crate::errors::Outcome;
use crate::files::{Input, Target};
use crate::meta::{Alongs, Geometry, Outlined, alongs};
use crate::settings::{Settings, Stop, interruptible};
use crate::sift::{self, FeatureArrays};
use crate::tables::{Columns, columns};

/// The GPU's number, the stream, and whether to wait for it.
#[derive(FromPyObject)]
pub(crate) struct Queue(usize, usize, bool);

impl Queue {
    /// Lets `work` fill the stream, and then waits for it if that is asked for.
    pub fn submit(&self, work: impl FnOnce(&GpuStream) -> Result<()>) -> Result<()> {
        // SAFETY: it is the current stream of the input's library on that GPU, or the default stream.
        let stream = unsafe { GpuStream::from_raw(self.0, self.1) };
        let queued = work(&stream);
        if self.2 { queued.and(stream.synchronize()) } else { queued }
    }
}

/// What `make` gives for the value of each of a call's arrays in a dict.
fn each<'py, T>(given: &Bound<'py, PyDict>, make: impl Fn(Bound<'py, PyAny>) -> Outcome<T>) -> Outcome<Arrays<T>> {
    let mut items = given.iter();
    let (_, input) = items.next().ok_or_else(|| Error::argument("array", "there is none"))?;
    let mut arrays = Arrays::of(make(input)?);
    for (name, value) in items {
        let place = match name.extract::<&str>()? {
            "mask" => &mut arrays.mask,
            "labels" => &mut arrays.labels,
            "weights" => &mut arrays.weights,
            "index" => &mut arrays.index,
            other => return Err(Error::argument("array", format!("no job takes {other}")).into()),
        };
        *place = Some(make(value)?);
    }
    Ok(arrays)
}

/// A job's own arguments.
#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Job(Box<dyn voxlane::Job>);

impl Job {
    pub fn new(job: impl voxlane::Job + 'static) -> Self {
        Self(Box::new(job))
    }
}

#[pymethods]
impl Job {
    /// `outlines` has the input first, and then the other arrays under their names.
    fn plan(&self, outlines: &Bound<'_, PyDict>, settings: &Settings) -> Outcome<Plan> {
        let arrays = each(outlines, |given| Ok(given.extract::<Outlined>()?.outline()?))?;
        interruptible(|| self.0.plan(&settings.call(Call::of(arrays)))).map(Arc::new).map(Plan)
    }
}

/// `voxlane._job.Plan`.
#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Plan(Arc<voxlane::Plan>);

pub(crate) enum Output {
    Array(Lent),
    File(Box<Target>),
}

impl FromPyObject<'_, '_> for Output {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if given.is_instance_of::<pyo3::types::PyTuple>() {
            Ok(Self::File(Box::new(given.extract()?)))
        } else {
            given.extract().map(Self::Array)
        }
    }
}

enum Opened<'a> {
    Array(ViewMut<'a>),
    File(Writer),
}

/// A job's named inputs, and what gives its other parameters as lines of text.
pub(crate) type Causes<'a> = (&'a [(&'a str, &'a Input)], &'a (dyn Fn() -> Option<String> + Sync));

/// Opens `outputs` of these outlines, lets `work` fill them, and publishes the files among them.
pub(crate) fn with_sinks(
    py: Python<'_>,
    (outputs, outlines): (&mut [Output], &[&Outline]),
    (inputs, parameters): Causes<'_>,
    stop: &Stop,
    work: impl FnOnce(&mut [&mut dyn Sink]) -> Outcome<()>,
) -> Outcome<()> {
    let mut opened = Vec::new();
    for (number, (output, outline)) in outputs.iter_mut().zip(outlines).enumerate() {
        let parameters = || Some(format!("{}\nresult: {number}", parameters()?));
        opened.push(match output {
            Output::Array(array) => Opened::Array(array.view_mut()?),
            Output::File(target) => {
                Opened::File(stop.watching(py, || target.create(outline, (inputs, &parameters), stop))?)
            }
        });
    }
    work(&mut Vec::from_iter(opened.iter_mut().map(|output| match output {
        Opened::Array(view) => view as &mut dyn Sink,
        Opened::File(writer) => writer,
    })))?;
    let files = Vec::from_iter(
        opened.into_iter().filter_map(|own| if let Opened::File(file) = own { Some(file) } else { None }),
    );
    if files.is_empty() { Ok(()) } else { stop.watching(py, || voxlane_io::commit_all(files)) }
}

/// The results that are no arrays.
#[derive(Default)]
struct Found {
    batches: Vec<Table>,
    features: Vec<Features>,
}

#[derive(IntoPyObject)]
enum Findings {
    Table(Columns),
    Features(Vec<FeatureArrays>),
}

impl Found {
    fn add(&mut self, finding: Finding) -> Result<()> {
        match finding {
            Finding::Rows(rows) => self.batches.push(rows),
            Finding::Features(features) => self.features.push(features),
            other => unreachable!("{other:?} has no form in Python"),
        }
        Ok(())
    }

    fn finish(self, yields: &Yields) -> Outcome<Option<Findings>> {
        Ok(match yields {
            Yields::Arrays => None,
            Yields::Table => Some(Findings::Table(columns(Table::join(self.batches)?))),
            _ => Some(Findings::Features(self.features.into_iter().map(sift::arrays).collect())),
        })
    }
}

/// `voxlane._job.Origin`: the input's axis or else a name, and the first index and the step if it has them.
type Provenance = (Option<usize>, Option<String>, Option<(usize, usize)>);

#[pymethods]
impl Plan {
    #[getter]
    fn meta(&self) -> Geometry {
        (&*self.0.input.meta()).into()
    }

    #[getter]
    fn order(&self) -> &[usize] {
        &self.0.order
    }

    #[getter]
    fn halo(&self) -> Vec<Option<usize>> {
        let halo = |reach: &Reach| if let Reach::Halo(halo) | Reach::Around(halo) = reach { Some(*halo) } else { None };
        self.0.reach.iter().map(halo).collect()
    }

    #[getter]
    fn lattice(&self) -> Option<(&[Vector], &[Vector])> {
        self.0.lattice().map(|own| (&own.steps[..], &own.places[..]))
    }

    #[getter]
    fn wraps(&self) -> bool {
        self.0.reach.iter().any(|reach| matches!(reach, Reach::Around(_)))
    }

    #[getter]
    fn frames(&self) -> Option<&[usize]> {
        if let Yields::Features(frames) = &self.0.yields { Some(frames) } else { None }
    }

    #[getter]
    fn outputs(&self) -> Vec<(&[usize], &'static str)> {
        self.0.outputs.iter().map(|output| (&output.outline.shape[..], output.outline.dtype.numpy_name())).collect()
    }

    #[getter]
    fn placements(&self) -> Vec<(Option<Geometry>, Vec<Provenance>, bool)> {
        let provenance = |origin: &Origin| match origin {
            &Origin::Input { axis, first, step } => (Some(axis), None, Some((first, step))),
            &Origin::Collapsed(axis) => (Some(axis), None, None),
            Origin::New(name) => (None, Some(name.clone()), None),
        };
        let placement = |output: &voxlane::Output| {
            (
                output.outline.meta.as_ref().map(Into::into),
                output.origins.iter().map(provenance).collect(),
                output.keeps_unit,
            )
        };
        self.0.outputs.iter().map(placement).collect()
    }

    #[getter]
    fn needs_dense_outputs(&self) -> bool {
        self.0.needs_dense_outputs
    }

    #[getter]
    fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    fn alignment(&self, name: &str) -> Alongs {
        self.0.alignments.get(name).map(alongs).unwrap_or_default()
    }

    /// Its outputs, as further steps of the chains that are its arrays.
    fn deferred(&self, arrays: &Bound<'_, PyDict>) -> Outcome<Vec<Node>> {
        let arrays = each(arrays, |given| Ok(given.cast::<Node>().map_err(PyErr::from)?.get().0.clone()))?;
        Ok(Deferred::planned(self.0.clone(), &arrays)?.into_iter().map(Node).collect())
    }

    fn name_columns(&self, rows: Vec<(String, Lent)>) -> Outcome<Columns> {
        let copies = rows.into_iter().map(|(name, column)| Ok((name, column.view().to_array()?)));
        Ok(columns(self.0.name_columns(Table::new(copies.collect::<Result<Vec<(_, Array)>>>()?)?)?))
    }

    /// As [`Self::run`], for a bare array alone and outputs that are new arrays, by a shorter way.
    fn on_array(&self, py: Python<'_>, array: Lent, mut outputs: Vec<Lent>, settings: &Settings) -> Outcome<()> {
        let (input, mut views) = (array.view(), outputs.iter_mut().map(Lent::view_mut).collect::<Result<Vec<_>>>()?);
        settings.run(py, &Stop::default(), |options| {
            let mut sinks = Vec::from_iter(views.iter_mut().map(|view| view as &mut dyn Sink));
            self.0.run(Arrays::of(&input), &mut sinks, &mut |_| Ok(()), options).map(drop)
        })
    }

    /// As [`Self::on_array`], for one on a GPU. It gives the outputs, which `empty` makes dense, with their
    /// address, of a shape and a type's name.
    fn on_gpu_array<'py>(
        &self,
        queue: Queue,
        array: Described,
        empty: &Bound<'py, PyAny>,
        settings: &Settings,
    ) -> Outcome<Vec<Bound<'py, PyAny>>> {
        let (plan, input) = (&self.0, array.on_gpu()?);
        let (mut results, mut views) = (Vec::new(), Vec::new());
        for Outline { shape, dtype, .. } in plan.outputs.iter().map(|output| &output.outline) {
            let (result, address) = empty.call1((shape, dtype.numpy_name()))?.extract()?;
            results.push(result);
            views.push(arrays::on_gpu(address, Layout::c_order(*dtype, shape)?)?);
        }
        settings.run(empty.py(), &Stop::default(), |options| {
            queue.submit(|stream| plan.run_on_gpu(stream, Arrays::of(&input), &views, &mut |_| Ok(()), options))
        })?;
        Ok(results)
    }

    fn run(
        &self,
        py: Python<'_>,
        inputs: &Bound<'_, PyDict>,
        mut outputs: Vec<Output>,
        settings: &Settings,
    ) -> Outcome<Option<Findings>> {
        let (plan, stop) = (&self.0, Stop::default());
        let inputs = each(inputs, |given| Ok(given.extract::<Input>()?))?;
        // A chain that is read runs beside the job.
        let has_chain = inputs.iter().any(|(_, input)| matches!(input, Input::Chain(_)));
        let (outlines, mut found) = (Vec::from_iter(plan.outputs.iter().map(|own| &own.outline)), Found::default());
        with_sinks(
            py,
            (&mut outputs, &outlines),
            (&Vec::from_iter(inputs.iter()), &|| plan.fingerprint()),
            &stop,
            |sinks| {
                settings.run(py, &stop, |options| {
                    let options = if has_chain { options.halved() } else { options };
                    let sources = inputs.try_map(|_, input| input.source(&stop, options))?;
                    plan.run(
                        sources.map(|source| &**source as &dyn Source),
                        sinks,
                        &mut |finding| found.add(finding),
                        options,
                    )
                    .map(drop)
                })
            },
        )?;
        found.finish(&plan.yields)
    }

    fn run_on_gpu(
        &self,
        py: Python<'_>,
        queue: Queue,
        inputs: &Bound<'_, PyDict>,
        outputs: Vec<Described>,
        settings: &Settings,
    ) -> Outcome<Option<Findings>> {
        let inputs = each(inputs, |given| Ok(given.extract::<Described>()?.on_gpu()?))?;
        let outputs = outputs.iter().map(Described::on_gpu).collect::<Result<Vec<_>>>()?;
        let mut found = Found::default();
        settings.run(py, &Stop::default(), |options| {
            let take = &mut |finding| found.add(finding);
            queue.submit(|stream| self.0.run_on_gpu(stream, inputs.map(|view| view), &outputs, take, options))
        })?;
        found.finish(&self.0.yields)
    }
}
