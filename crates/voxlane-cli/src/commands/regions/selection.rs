//! The regions that the flags select: labels, boxes or a grid.

use std::path::Path;

use voxlane::{Error, Partition, Regions, Result, Source, Table};
use voxlane_io::Dataset;
use voxlane_io::table::Boxes;

use super::Axes;
use crate::arranged::Arranged;
use crate::preview::{Panel, Watched};
use crate::{axes, text};

pub(super) enum Selection<'a> {
    Labels(Arranged<'a>),
    Boxes(&'a Path, Boxes),
    Grid { size: Vec<usize>, step: Vec<usize> },
}

impl<'a> Selection<'a> {
    /// The label image `file`, whose axis for each of `axes` is in `order`.
    pub fn labels(file: &'a Dataset, order: Vec<Option<usize>>, axes: &Axes) -> Result<Self> {
        let first = order.iter().position(Option::is_some).unwrap_or(order.len());
        if let Some(axis) = (first..order.len()).find(|&axis| order[axis].is_none() && axes.shape[axis] != 1) {
            let (has, lacks) = (&axes.names[first], &axes.names[axis]);
            let remedy = "give it the input's shape, or that of its spatial axes";
            return Err(Error::argument("labels", format!("the file has the axis {has}, but not {lacks}; {remedy}")));
        }
        Ok(Self::Labels(Arranged::new(file, order.into_iter().skip(first))))
    }

    pub fn boxes(path: &'a Path, axes: &Axes) -> Result<Self> {
        let boxes = Boxes::read(path)?;
        // The first axis of a stack may go by another name, as t for z, but x is never y.
        let mut pairs = boxes.axes.iter().flat_map(|named| named.chars().rev().zip(axes.meta.axes.chars().rev()));
        if pairs.any(|(named, own)| named != own && "zyx".contains(own)) {
            let (named, own) = (boxes.axes.unwrap_or_default(), &axes.meta.axes);
            let remedy = "name the input's axes with --input-axes, or remove the header and keep the input's order";
            let problem =
                format!("{} has boxes along {named}, but the input's axes are {own}; {remedy}", path.display());
            return Err(Error::argument("boxes", problem));
        }
        Ok(Self::Boxes(path, boxes))
    }

    pub fn grid(size: &[usize], step: &[usize], axes: &Axes) -> Result<Self> {
        let spatial = axes::spatial(&axes.meta);
        let ndim = if size.len() == 1 { spatial.len() } else { size.len() };
        let refuse = |name, given: &[usize], fitting: &[usize]| {
            let (given, letters) = (text::join(given, ","), axes::letters(&axes.meta, fitting));
            let remedy = "give one number for all or one each, or name the axes with --input-axes";
            Err(Error::argument(name, format!("{given} does not fit the spatial axes {letters}; {remedy}")))
        };
        if !(1..=spatial.len()).contains(&ndim) {
            return refuse("grid", size, &spatial);
        }
        if ![0, 1, ndim].contains(&step.len()) {
            return refuse("step", step, &spatial[spatial.len() - ndim..]);
        }
        let each = |numbers: &[usize]| numbers.iter().copied().cycle().take(ndim).collect();
        Ok(Self::Grid { size: each(size), step: each(if step.is_empty() { size } else { step }) })
    }

    /// How many of the last axes the regions lie in.
    pub fn ndim(&self) -> usize {
        match self {
            Self::Labels(labels) => labels.shape().len(),
            Self::Boxes(_, boxes) => boxes.corners.shape()[1] / 2,
            Self::Grid { size, .. } => size.len(),
        }
    }

    /// The column that numbers the regions.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Labels(_) => "label",
            Self::Boxes(..) => "box",
            Self::Grid { .. } => "window",
        }
    }

    /// Runs the job. If there are labels, `panel` comes back with their slices.
    pub fn measure(
        &self,
        job: &Regions<'_>,
        input: &dyn Source,
        panel: Option<Panel>,
    ) -> Result<(Table, Option<Panel>)> {
        match self {
            Self::Labels(labels) => {
                let labels = Watched { source: labels, panel };
                Ok((job.run(input, Partition::Labels(&labels as &dyn Source))?, labels.panel))
            }
            Self::Boxes(path, boxes) => {
                let table = job.run(input, Partition::Boxes(boxes.corners.view()));
                Ok((table.map_err(|error| with_line(error, path, &boxes.lines))?, None))
            }
            Self::Grid { size, step } => Ok((job.run(input, Partition::Grid { size, step })?, None)),
        }
    }
}

/// Adds the file to an error about the boxes, and the line of the row that it names.
fn with_line(error: Error, path: &Path, lines: &[u64]) -> Error {
    let Error::Argument { name: "boxes", problem } = error else { return error };
    let row = problem.split_once("row ").and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
    let line = row.and_then(|row| lines.get(row.parse::<usize>().ok()?));
    let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
    Error::argument("boxes", format!("{}{line}: {problem}", path.display()))
}
