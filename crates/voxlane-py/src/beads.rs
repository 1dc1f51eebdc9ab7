//! `track_beads`, its calibration and its simulator.

use std::path::PathBuf;

use pyo3::prelude::*;
use voxlane::{BeadCalibration, Beads};
use voxlane_io::WriteOptions;

use crate::arrays::{Described, HostArray};
use crate::errors::Outcome;
use crate::files::Input;
use crate::job::Queue;
use crate::settings::{Settings, Stop, interruptible};
use crate::tables::{Columns, columns};

#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Calibration(BeadCalibration);

#[pymethods]
impl Calibration {
    #[new]
    fn new(py: Python<'_>, stack: Input, z: Vec<f64>) -> Outcome<Self> {
        let stop = Stop::default();
        let stack = stack.source(&stop)?;
        stop.watching(py, || BeadCalibration::new(&*stack, &z)).map(Self)
    }

    #[staticmethod]
    fn from_profiles(z: Vec<f64>, profiles: Described, window: usize) -> Outcome<Self> {
        Ok(Self(BeadCalibration::from_profiles(&z, &profiles.view()?, window)?))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> Outcome<Self> {
        Ok(Self(py.detach(|| voxlane_io::calibration::read(&path))?))
    }

    fn save(&self, py: Python<'_>, path: PathBuf, overwrite: bool) -> Outcome<()> {
        Ok(py.detach(|| voxlane_io::calibration::write(&path, &self.0, &WriteOptions::new().overwrite(overwrite)))?)
    }

    #[getter]
    fn z(&self) -> Vec<f64> {
        self.0.z().to_vec()
    }

    #[getter]
    fn window(&self) -> usize {
        self.0.window()
    }

    #[getter]
    fn profiles(&self) -> Outcome<HostArray> {
        Ok(self.0.profiles().to_array()?.into())
    }
}

/// A job's arguments, apart from its frames.
#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct BeadsJob(Beads);

#[pymethods]
impl BeadsJob {
    #[new]
    fn new(centers: Vec<[f64; 2]>, window: usize, calibration: Option<&Calibration>) -> Self {
        Self(calibration.iter().fold(Beads::new(&centers, window), |job, given| job.calibration(given.0.clone())))
    }

    fn run(&self, py: Python<'_>, input: Input, settings: &Settings) -> Outcome<Columns> {
        let stop = Stop::default();
        let input = input.source(&stop)?;
        settings.run(py, &stop, |options| self.0.run(&*input, options)).map(columns)
    }

    fn run_on_gpu(&self, py: Python<'_>, queue: Queue, input: Described, settings: &Settings) -> Outcome<Columns> {
        let (input, stream) = (input.on_gpu()?, queue.stream());
        settings.run(py, &Stop::default(), |options| self.0.run_on_gpu(&stream, &input, options)).map(columns)
    }
}

#[pyfunction]
pub(crate) fn simulate_beads(
    py: Python<'_>,
    shape: [usize; 2],
    positions: Described,
    photons: Option<f64>,
    seed: u64,
) -> Outcome<HostArray> {
    let positions = positions.view()?;
    Ok(py.detach(|| interruptible(|| voxlane::simulate_beads(shape, &positions, photons, seed)))?.into())
}
