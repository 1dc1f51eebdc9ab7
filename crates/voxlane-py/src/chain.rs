//! The nodes of chains, and running them.

use std::sync::Arc;

use pyo3::prelude::*;
use voxlane::{Axis, Deferred, Error, Function, Options, Pick, Result, Sink, Source, Term, View, ViewMut};

use crate::arrays::{Described, Lent};
use crate::errors::Outcome;
use crate::files::Input;
use crate::job::{Output, Queue, with_sinks};
use crate::meta::{self, Geometry, Outlined, Picks};
use crate::rules::Number;
use crate::settings::{Settings, Stop};

#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Node(pub Deferred);

#[derive(FromPyObject)]
enum Operand {
    Image(Py<Node>),
    Typed(Number, String),
    Number(Number),
}

/// An index, or the first, the step and the count of several.
#[derive(FromPyObject)]
enum Indices {
    One(usize),
    Many(usize, isize, usize),
}

/// `voxlane._recipe.Chained`: a chain, with what each of its inputs stands for.
#[derive(FromPyObject)]
pub(crate) struct Chained {
    pub node: Py<Node>,
    pub inputs: Vec<(Py<Node>, Input)>,
}

impl Chained {
    fn sources(&self, stop: &Stop, options: Options<'_>) -> Result<Vec<(&Deferred, Arc<dyn Source + '_>)>> {
        self.inputs.iter().map(|(node, input)| Ok((&node.get().0, input.source(stop, options)?.into()))).collect()
    }

    pub fn source(&self, stop: &Stop, options: Options<'_>) -> Result<Box<dyn Source + '_>> {
        Ok(Box::new(self.node.get().0.source(self.sources(stop, options)?, options)?))
    }

    pub fn run(&self, sink: &mut dyn Sink, stop: &Stop, options: Options<'_>) -> Result<()> {
        let sources = self.sources(stop, options)?;
        let given = Vec::from_iter(sources.iter().map(|(node, source)| (*node, &**source)));
        self.node.get().0.run(&given, sink, options).map(drop)
    }

    pub fn fingerprint(&self) -> Option<String> {
        self.node.get().0.fingerprint(&Vec::from_iter(self.inputs.iter().map(|(node, _)| &node.get().0)))
    }
}

/// A box of an array that stands in for all of it.
struct Window<'a> {
    whole: &'a [usize],
    start: &'a [usize],
    view: View<'a>,
}

impl Source for Window<'_> {
    fn shape(&self) -> &[usize] {
        self.whole
    }

    fn dtype(&self) -> voxlane::DType {
        self.view.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        let within = |i: usize| {
            start[i].checked_sub(self.start[i]).filter(|first| first + ViewMut::shape(into)[i] <= self.view.shape()[i])
        };
        let start = (0..start.len()).map(within).collect::<Option<Vec<_>>>();
        self.view.read(
            &start.ok_or_else(|| {
                Error::argument("array", "its chunks have other shapes than it states; correct those")
            })?,
            into,
        )
    }
}

#[pymethods]
impl Node {
    /// An input.
    #[new]
    fn new(outline: Outlined) -> Outcome<Self> {
        Ok(Self(Deferred::input(outline.outline()?)))
    }

    /// The names that [`Self::apply`] takes.
    #[staticmethod]
    fn functions() -> Vec<&'static str> {
        Function::ALL.iter().map(|&(_, name, _)| name).collect()
    }

    #[staticmethod]
    fn apply(function: &str, operands: Vec<Operand>) -> Outcome<Self> {
        let term = |operand| match operand {
            Operand::Image(node) => Ok(Term::from(&node.get().0)),
            Operand::Typed(number, dtype) => Ok(Term::Typed(number.into(), dtype.parse()?)),
            Operand::Number(number) => Ok(Term::Number(number.into())),
        };
        Ok(Self(function.parse::<Function>()?.of(operands.into_iter().map(term).collect::<Result<Vec<_>>>()?)?))
    }

    fn astype(&self, dtype: &str) -> Outcome<Self> {
        Ok(Self(self.0.astype(dtype.parse()?)?))
    }

    fn select(&self, given: Picks<'_>) -> Outcome<Self> {
        Ok(Self(self.0.select(&meta::picks(self.0.outline(), given)?)?))
    }

    /// With something for each axis.
    fn index(&self, indices: Vec<Indices>) -> Outcome<Self> {
        let pick = |own| match own {
            Indices::One(index) => Pick::One(index),
            Indices::Many(first, step, len) => Pick::Many { first, step, len },
        };
        Ok(Self(self.0.select(&Vec::from_iter((0..).map(Axis::Number).zip(indices.into_iter().map(pick))))?))
    }

    #[getter]
    fn outline(&self) -> (&[usize], &'static str, Option<Geometry>) {
        let outline = self.0.outline();
        (&outline.shape, outline.dtype.numpy_name(), outline.meta.as_ref().map(Into::into))
    }

    #[getter]
    fn is_local(&self) -> bool {
        self.0.is_local()
    }

    fn reads(&self, inputs: Vec<Py<Self>>, start: Vec<usize>, shape: Vec<usize>) -> Vec<(Vec<usize>, Vec<usize>)> {
        self.0.reads(&Vec::from_iter(inputs.iter().map(|node| &node.get().0)), &start, &shape)
    }

    /// Fills `into` with its box at `start`. An input that comes with a start is only the box that [`Self::reads`] names.
    fn part(
        &self,
        py: Python<'_>,
        inputs: Vec<(Py<Self>, Input, Option<Vec<usize>>)>,
        start: Vec<usize>,
        mut into: Lent,
        settings: &Settings,
    ) -> Outcome<()> {
        let (stop, mut into) = (Stop::default(), into.view_mut()?);
        settings.run(py, &stop, |options| {
            let mut given = Vec::new();
            for (node, input, start) in &inputs {
                let source: Arc<dyn Source> = match (input, start) {
                    (Input::Array(array), Some(start)) => {
                        Arc::new(Window { whole: &node.get().0.outline().shape, start, view: array.view() })
                    }
                    _ => input.source(&stop, options)?.into(),
                };
                given.push((&node.get().0, source));
            }
            self.0.source(given, options)?.read(&start, &mut into)
        })
    }

    fn run_on_gpu(
        &self,
        py: Python<'_>,
        queue: Queue,
        inputs: Vec<(Py<Self>, Described)>,
        output: Described,
        settings: &Settings,
    ) -> Outcome<()> {
        let (views, output) =
            (inputs.iter().map(|(_, array)| array.on_gpu()).collect::<Result<Vec<_>>>()?, output.on_gpu()?);
        let given = Vec::from_iter(inputs.iter().map(|(node, _)| &node.get().0).zip(&views));
        settings.run(py, &Stop::default(), |options| {
            queue.submit(|stream| self.0.run_on_gpu(stream, &given, &output, options))
        })
    }
}

#[pyfunction]
pub(crate) fn run_chain(py: Python<'_>, input: Input, output: Output, settings: &Settings) -> Outcome<()> {
    let Input::Chain(chain) = &input else { return Err(Error::argument("array", "it is no chain").into()) };
    let (stop, outline) = (Stop::default(), chain.node.get().0.outline());
    with_sinks(py, (&mut [output], &[outline]), (&[("input", &input)], &|| Some("job: write".into())), &stop, |sinks| {
        settings.run(py, &stop, |options| chain.run(sinks[0], &stop, options))
    })
}
