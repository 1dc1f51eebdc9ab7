//! `regions`.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use voxlane::internal::{Lattice, Vector};
use voxlane::{Feature, Regions, Result, Sides, Tiles};
use voxlane_io::table::Boxes;

use crate::arrays::{HostArray, Lent};
use crate::errors::Outcome;
use crate::job::Job;
use crate::rules::{Clip, Rules, Texture, with_rules, with_texture};

#[derive(FromPyObject)]
pub(crate) enum Lengths {
    All(usize),
    Each(Vec<usize>),
}

impl From<Lengths> for Sides {
    fn from(lengths: Lengths) -> Self {
        match lengths {
            Lengths::All(side) => Self::All(side),
            Lengths::Each(sides) => Self::Each(sides),
        }
    }
}

/// `boxes` are their corners and the letters of their axes, and `grid` is its size and step.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are the fields of `RegionsJob`")]
pub(crate) fn regions_job(
    features: Vec<String>,
    rules: Rules,
    clip: Option<Clip>,
    texture: Texture,
    spacing: Option<Vec<f64>>,
    boxes: Option<(Lent, Option<String>)>,
    grid: Option<(Lengths, Option<Lengths>)>,
    lattice: Option<(Vec<Vector>, Vec<Vector>)>,
) -> Outcome<Job> {
    let features = features.iter().map(|name| name.parse()).collect::<Result<Vec<Feature>>>()?;
    let job = with_texture!(Regions::new(&features), texture);
    let job = spacing.iter().fold(with_rules!(job, rules), |job, spacing| job.spacing(spacing));
    let job = clip.map(Clip::parsed).transpose()?.into_iter().fold(job, Regions::clip);
    let job = lattice.into_iter().fold(job, |job, (steps, places)| job.lattice(Lattice { steps, places }));
    Ok(Job::new(match (boxes, grid) {
        (Some((corners, axes)), _) => job.tiles(Tiles::Boxes { corners: Arc::new(corners), axes }),
        (_, Some((size, step))) => job.tiles(Tiles::Grid { size: size.into(), step: step.map(Into::into) }),
        _ => job,
    }))
}

/// The corners, the letters of their axes, and the column of their names.
type Listed = (HostArray, Option<String>, Option<(String, Vec<String>)>);

#[pyfunction]
pub(crate) fn read_boxes(py: Python<'_>, path: PathBuf) -> Outcome<Listed> {
    let Boxes { corners, axes, names, .. } = py.detach(|| Boxes::read(&path))?;
    Ok((corners.into(), axes, names))
}
