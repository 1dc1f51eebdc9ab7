//! `Remap` and `scatter`.

use std::path::PathBuf;

use pyo3::prelude::*;
use voxlane::{Polar, Remap, Remapping};
use voxlane_io::WriteOptions;

use crate::arrays::{HostArray, Lent};
use crate::errors::Outcome;
use crate::job::Job;
use crate::rules::{self, Rules, with_rules};
use crate::settings::interruptible;

#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Map(Remap);

/// The keywords of `Remap.polar`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Fan {
    start: Option<f64>,
    span: Option<f64>,
    clockwise: bool,
    angles: Option<Vec<f64>>,
    ranges: Option<[f64; 2]>,
    center: Option<[f64; 2]>,
    cell_size: Option<f64>,
}

#[pymethods]
impl Map {
    /// With `are_cells`, `forward` holds flat cells in place of coordinates.
    #[new]
    fn new(
        py: Python<'_>,
        grids: [Vec<usize>; 2],
        maps: [Option<Lent>; 2],
        periodic: Vec<usize>,
        are_cells: bool,
    ) -> Outcome<Self> {
        let [forward, inverse] = maps.each_ref().map(|map| map.as_ref().map(Lent::view));
        let make = if are_cells { Remap::from_cells } else { Remap::new };
        Ok(Self(
            py.detach(|| interruptible(|| make(&grids[0], &grids[1], forward.as_ref(), inverse.as_ref(), &periodic)))?,
        ))
    }

    #[staticmethod]
    fn affine(py: Python<'_>, grids: [Vec<usize>; 2], matrix: Lent) -> Outcome<Self> {
        let matrix = matrix.view();
        Ok(Self(py.detach(|| interruptible(|| Remap::affine(&grids[0], &grids[1], &matrix)))?))
    }

    #[staticmethod]
    fn polar(py: Python<'_>, grids: [[usize; 2]; 2], given: Fan, to_polar: bool) -> Outcome<Self> {
        let mut polar = Polar::new().clockwise(given.clockwise);
        polar = given.start.into_iter().fold(polar, Polar::start);
        polar = given.span.into_iter().fold(polar, Polar::span);
        polar = given.cell_size.into_iter().fold(polar, Polar::cell_size);
        polar = given.angles.iter().fold(polar, |polar, angles| polar.angles(angles));
        polar = given.ranges.into_iter().fold(polar, |polar, [first, last]| polar.ranges(first, last));
        polar = given.center.into_iter().fold(polar, |polar, [y, x]| polar.center(y, x));
        let make = if to_polar { Polar::to_polar } else { Polar::to_cartesian };
        Ok(Self(py.detach(|| interruptible(|| make(&polar, grids[0], grids[1])))?))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> Outcome<Self> {
        Ok(Self(py.detach(|| interruptible(|| voxlane_io::remap::read(&path)))?))
    }

    fn save(&self, py: Python<'_>, path: PathBuf, overwrite: bool) -> Outcome<()> {
        py.detach(|| {
            interruptible(|| voxlane_io::remap::write(&path, &self.0, &WriteOptions::new().overwrite(overwrite)))
        })
    }

    /// The source, the target and the periodic axes.
    #[getter]
    fn grids(&self) -> [Vec<usize>; 3] {
        [self.0.source().to_vec(), self.0.target().to_vec(), self.0.periodic()]
    }

    #[getter]
    fn dropped(&self, py: Python<'_>) -> Outcome<Option<usize>> {
        py.detach(|| interruptible(|| self.0.tabulate(false).map(|()| self.0.dropped())))
    }

    #[getter]
    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    /// A copy of the inverse coordinates, or of the cells.
    fn map(&self, py: Python<'_>, inverse: bool) -> Outcome<Option<HostArray>> {
        py.detach(|| interruptible(|| self.0.tabulate(inverse)))?;
        let map = if inverse { self.0.inverse() } else { self.0.cells() };
        Ok(interruptible(|| map.map(|map| map.to_array()).transpose())?.map(Into::into))
    }

    fn job(
        &self,
        stats: Option<Vec<String>>,
        interpolation: Option<&str>,
        rules: Rules,
        keep_type: bool,
    ) -> Outcome<Job> {
        let job = match (stats.as_deref().map(rules::stats).transpose()?, interpolation.map(str::parse).transpose()?) {
            (Some(stats), None) => self.0.scatter(&stats),
            (Some(stats), Some(interpolation)) => self.0.resample(&stats, interpolation),
            (None, interpolation) => self.0.gather(interpolation.unwrap_or_default()),
        };
        Ok(Job::new(with_rules!(job.keep_type(keep_type), rules)))
    }
}

#[pyfunction]
pub(crate) fn scatter_job(stats: Vec<String>, rules: Rules, source: Vec<usize>, size: Vec<usize>) -> Outcome<Job> {
    Ok(Job::new(with_rules!(Remapping::by_index(&source, &size, &rules::stats(&stats)?), rules)))
}
