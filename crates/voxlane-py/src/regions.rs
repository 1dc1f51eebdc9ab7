//! `regions`.

use std::path::PathBuf;

use pyo3::prelude::*;
use voxlane::{Feature, Partition, Regions, Result};

use crate::arrays::{Described, HostArray};
use crate::errors::Outcome;
use crate::files::Input;
use crate::job::Queue;
use crate::rules::{Rules, with_rules};
use crate::settings::{Settings, Stop};
use crate::tables::{Columns, columns};

/// Where the regions are, if not in a label image: boxes in host memory, or a grid's size and step.
#[derive(FromPyObject)]
enum Boxes {
    Listed(Described),
    Grid(Vec<usize>, Vec<usize>),
}

fn partition<'a, A: ?Sized>(labels: Option<&'a A>, boxes: Option<&'a Boxes>) -> Result<Partition<'a, A>> {
    Ok(match boxes {
        Some(Boxes::Listed(boxes)) => Partition::Boxes(boxes.view()?),
        Some(Boxes::Grid(size, step)) => Partition::Grid { size, step },
        None => Partition::Labels(labels.expect("the Python layer passes labels or boxes")),
    })
}

/// A job's arguments, apart from its arrays.
#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct RegionsJob(Regions<'static>);

#[pymethods]
impl RegionsJob {
    #[new]
    fn new(features: Vec<String>, spacing: Option<Vec<f64>>, rules: Rules) -> Outcome<Self> {
        let features = features.iter().map(|name| name.parse()).collect::<Result<Vec<Feature>>>()?;
        Ok(Self(spacing.iter().fold(with_rules!(Regions::new(&features), rules), |job, spacing| job.spacing(spacing))))
    }

    /// `by` is the labels or else the boxes.
    fn run(
        &self,
        py: Python<'_>,
        input: Input,
        mask: Option<Input>,
        by: (Option<Input>, Option<Boxes>),
        settings: &Settings,
    ) -> Outcome<Columns> {
        let stop = Stop::default();
        let (input, mask) = (input.source(&stop)?, mask.as_ref().map(|mask| mask.source(&stop)).transpose()?);
        let labels = by.0.as_ref().map(|labels| labels.source(&stop)).transpose()?;
        let table = settings.run(py, &stop, |options| {
            let job = mask.iter().fold(self.0.clone(), |job, mask| job.mask(&**mask));
            job.options(options).run(&*input, partition(labels.as_deref(), by.1.as_ref())?)
        });
        table.map(columns)
    }

    fn run_on_gpu(
        &self,
        py: Python<'_>,
        queue: Queue,
        input: Described,
        mask: Option<Described>,
        by: (Option<Described>, Option<Boxes>),
        settings: &Settings,
    ) -> Outcome<Columns> {
        let (input, mask) = (input.on_gpu()?, mask.as_ref().map(Described::on_gpu).transpose()?);
        let (labels, stream) = (by.0.as_ref().map(Described::on_gpu).transpose()?, queue.stream());
        let table = settings.run(py, &Stop::default(), |options| {
            let by = partition(labels.as_ref(), by.1.as_ref())?;
            self.0.clone().options(options).run_on_gpu(&stream, &input, mask.as_ref(), by)
        });
        table.map(columns)
    }
}

#[pyfunction]
pub(crate) fn read_boxes(py: Python<'_>, path: PathBuf) -> Outcome<HostArray> {
    Ok(py.detach(|| voxlane_io::table::read_boxes(&path))?.into())
}
