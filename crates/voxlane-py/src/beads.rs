//! `track_beads`, its calibration and its simulator.

use std::path::PathBuf;

use pyo3::prelude::*;
use voxlane::{BeadCalibration, Beads, FindBeads};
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
    fn of_beads(
        py: Python<'_>,
        stack: Input,
        z: Vec<f64>,
        centers: Vec<[f64; 2]>,
        window: usize,
    ) -> Outcome<Vec<Self>> {
        let stop = Stop::default();
        let stack = stack.source(&stop, voxlane::Options::new())?;
        let all = stop.watching(py, || BeadCalibration::of_beads(&*stack, &z, &centers, window))?;
        Ok(all.into_iter().map(Self).collect())
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> Outcome<Self> {
        Ok(Self(py.detach(|| voxlane_io::calibration::read(&path))?))
    }

    #[staticmethod]
    fn load_all(py: Python<'_>, path: PathBuf) -> Outcome<Vec<Self>> {
        Ok(py.detach(|| voxlane_io::calibration::read_all(&path))?.into_iter().map(Self).collect())
    }

    #[staticmethod]
    fn save_all(py: Python<'_>, path: PathBuf, all: Vec<PyRef<'_, Self>>, overwrite: bool) -> Outcome<()> {
        let (all, options) = (inner(&all), WriteOptions::new().overwrite(overwrite));
        Ok(py.detach(|| voxlane_io::calibration::write_all(&path, &all, &options))?)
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

fn inner(calibrations: &[PyRef<'_, Calibration>]) -> Vec<BeadCalibration> {
    calibrations.iter().map(|own| own.0.clone()).collect()
}

#[pyfunction]
pub(crate) fn beads_job(
    centers: Vec<[f64; 2]>,
    window: usize,
    calibrations: Option<Vec<PyRef<'_, Calibration>>>,
    follows: bool,
    reference: Option<usize>,
    is_live: bool,
) -> Outcome<Job> {
    let beads = reference.into_iter().fold(Beads::new(&centers, window).follow(follows), Beads::reference);
    let beads = calibrations.iter().fold(beads, |beads, all| beads.calibrations(inner(all)));
    Ok(if is_live { Job::new(beads.live()?) } else { Job::new(beads) })
}

#[pyfunction]
pub(crate) fn find_beads_job(window: usize) -> Job {
    Job::new(FindBeads::new(window))
}

/// The word for each code of the column `reason`.
#[pyfunction]
pub(crate) fn loss_words() -> Vec<&'static str> {
    voxlane::Loss::WORDS.into()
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
