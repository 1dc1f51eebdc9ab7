//! `Remap` and `scatter`.

use std::path::PathBuf;

use pyo3::prelude::*;
use voxlane::{
    DType, Device, GpuOperands, GpuStream, GpuView, Options, Polar, Remap, Remapping, Result, Sink, Source, Stat,
};
use voxlane_io::WriteOptions;

use crate::arrays::{Described, HostArray};
use crate::errors::Outcome;
use crate::job::{Builder, Job, Others};
use crate::rules::{Rules, with_rules};
use crate::settings::interruptible;

#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Plan(Remap);

/// The keywords of `Remap.polar`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Geometry {
    start: Option<f64>,
    span: Option<f64>,
    clockwise: bool,
    angles: Option<Vec<f64>>,
    ranges: Option<[f64; 2]>,
    center: Option<[f64; 2]>,
    cell_size: Option<f64>,
}

fn parse(stats: &[String]) -> Result<Vec<Stat>> {
    stats.iter().map(|name| name.parse()).collect()
}

#[pymethods]
impl Plan {
    /// With `are_cells`, `forward` holds flat cells in place of coordinates.
    #[new]
    fn new(
        py: Python<'_>,
        grids: [Vec<usize>; 2],
        maps: [Option<Described>; 2],
        periodic: Vec<usize>,
        are_cells: bool,
    ) -> Outcome<Self> {
        let [forward, inverse] = maps.each_ref().map(|map| map.as_ref().map(Described::view).transpose());
        let (forward, inverse, make) = (forward?, inverse?, if are_cells { Remap::from_cells } else { Remap::new });
        Ok(Self(
            py.detach(|| interruptible(|| make(&grids[0], &grids[1], forward.as_ref(), inverse.as_ref(), &periodic)))?,
        ))
    }

    #[staticmethod]
    fn affine(py: Python<'_>, grids: [Vec<usize>; 2], matrix: Described) -> Outcome<Self> {
        let matrix = matrix.view()?;
        Ok(Self(py.detach(|| interruptible(|| Remap::affine(&grids[0], &grids[1], &matrix)))?))
    }

    #[staticmethod]
    fn polar(py: Python<'_>, grids: [[usize; 2]; 2], given: Geometry, to_polar: bool) -> Outcome<Self> {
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
    fn dropped(&self) -> Option<usize> {
        self.0.dropped()
    }

    #[getter]
    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    /// A copy of the inverse coordinates, or of the cells.
    fn map(&self, inverse: bool) -> Outcome<Option<HostArray>> {
        let map = if inverse { self.0.inverse() } else { self.0.cells() };
        Ok(interruptible(|| map.map(|map| map.to_array()).transpose())?.map(Into::into))
    }

    fn job(&self, stats: Option<Vec<String>>, interpolation: Option<&str>, rules: Rules) -> Outcome<Job> {
        let job = match (stats.as_deref().map(parse).transpose()?, interpolation.map(str::parse).transpose()?) {
            (Some(stats), None) => self.0.scatter(&stats),
            (Some(stats), Some(interpolation)) => self.0.resample(&stats, interpolation),
            (None, interpolation) => self.0.gather(interpolation.unwrap_or_default()),
        };
        Ok(Job::new(with_rules!(job, rules), Vec::new()))
    }
}

#[pyfunction]
pub(crate) fn scatter_job(source: Vec<usize>, size: Vec<usize>, stats: Vec<String>, rules: Rules) -> Outcome<Job> {
    Ok(Job::new(with_rules!(Remapping::by_index(&source, &size, &parse(&stats)?), rules), Vec::new()))
}

impl Builder for Remapping<'static> {
    fn results(&self, shape: &[usize], dtype: DType, is_weighted: bool) -> Result<(Vec<usize>, Vec<DType>)> {
        let one = voxlane::View::from_slice(&[1.0], &[])?;
        let job = if is_weighted { self.clone().weights(&one) } else { self.clone() };
        Ok((self.result_shape(shape)?, job.result_types(shape, dtype)?))
    }

    /// Such a job is never resumed, so its plan need not be recognised again.
    fn parameters(&self, _: Option<&dyn Source>) -> String {
        "job: remap".into()
    }

    fn on_host(
        &self,
        input: &dyn Source,
        [mask, weights, index]: Others<'_, dyn Source + '_>,
        outputs: &mut [&mut dyn Sink],
        options: Options<'_>,
    ) -> Result<Device> {
        let job = mask.into_iter().fold(self.clone(), |job, mask| job.mask(mask));
        let job = weights.into_iter().fold(job, |job, weights| job.weights(weights));
        index.into_iter().fold(job, |job, index| job.index(index)).options(options).run_into(input, outputs)
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        input: &GpuView,
        [mask, weights, index]: Others<'_, GpuView>,
        outputs: &[GpuView],
        options: Options<'_>,
    ) -> Result<()> {
        let mut others = GpuOperands::default();
        (others.mask, others.weights, others.index) = (mask, weights, index);
        self.clone().options(options).run_on_gpu(stream, input, others, outputs)
    }
}
