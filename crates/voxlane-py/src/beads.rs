//! `track_beads`, its calibration and its simulator.

use std::path::PathBuf;

use pyo3::prelude::*;
use voxlane::{BeadCalibration, Beads};
use voxlane_io::WriteOptions;

use crate::arrays::{HostArray, Lent};
use crate::errors::Outcome;
use crate::files::Input;
use crate::job::Job;
use crate::settings::{Stop, interruptible};

#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Calibration(BeadCalibration);

#[pymethods]
impl Calibration {
    #[new]
    fn new(py: Python<'_>, stack: Input, z: Vec<f64>) -> Outcome<Self> {
        let stop = Stop::default();
        let stack = stack.source(&stop, voxlane::Options::new())?;
        stop.watching(py, || BeadCalibration::new(&*stack, &z)).map(Self)
    }

    #[staticmethod]
    fn from_profiles(z: Vec<f64>, profiles: Lent, window: usize) -> Outcome<Self> {
        Ok(Self(BeadCalibration::from_profiles(&z, &profiles.view(), window)?))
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

#[pyfunction]
pub(crate) fn beads_job(centers: Vec<[f64; 2]>, window: usize, calibration: Option<&Calibration>) -> Job {
    Job::new(calibration.iter().fold(Beads::new(&centers, window), |job, given| job.calibration(given.0.clone())))
}

#[pyfunction]
pub(crate) fn simulate_beads(
    py: Python<'_>,
    shape: [usize; 2],
    positions: Lent,
    photons: Option<f64>,
    seed: u64,
) -> Outcome<HostArray> {
    let positions = positions.view();
    Ok(py.detach(|| interruptible(|| voxlane::simulate_beads(shape, &positions, photons, seed)))?.into())
}
