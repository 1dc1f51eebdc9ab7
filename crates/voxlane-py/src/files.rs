//! Reading and writing files.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::prelude::*;
use voxlane::Source;
use voxlane_io::{Meta, WriteOptions};

use crate::arrays::Described;
use crate::errors::Outcome;
use crate::settings::interruptible;

/// The axes, spacing, unit, time unit, affine, and as JSON the format's details.
type Geometry = (String, Vec<f64>, Option<String>, Option<String>, Option<[[f64; 4]; 4]>, Option<String>);

/// A flag, and a function that reads it.
fn stop_flag() -> (Arc<AtomicBool>, impl Fn() -> bool + Send + Sync) {
    let stop = Arc::new(AtomicBool::new(false));
    (stop.clone(), move || stop.load(Relaxed))
}

/// An open file.
#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Dataset {
    file: voxlane_io::Dataset,
    stop: Arc<AtomicBool>,
}

#[pymethods]
impl Dataset {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> Outcome<Self> {
        let (stop, is_stopped) = stop_flag();
        Ok(Self { file: py.detach(|| voxlane_io::open(path))?.stop_when(is_stopped), stop })
    }

    #[getter]
    fn shape(&self) -> Vec<usize> {
        self.file.shape().to_vec()
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        self.file.dtype().numpy_name()
    }

    #[getter]
    fn geometry(&self) -> Geometry {
        let (meta, details) = (self.file.meta().clone(), self.file.meta().to_json());
        (meta.axes, meta.spacing, meta.unit, meta.time_unit, meta.affine, Some(details))
    }

    fn read(&self, py: Python<'_>, start: Vec<usize>, mut into: Described) -> Outcome<()> {
        let mut into = into.view_mut()?;
        self.stop.store(false, Relaxed);
        interruptible(py, &self.stop, || self.file.read(&start, &mut into))
    }
}

#[pyfunction]
pub(crate) fn write(
    py: Python<'_>,
    path: PathBuf,
    data: Described,
    geometry: Geometry,
    overwrite: bool,
) -> Outcome<()> {
    let mut meta = geometry.5.map_or(Ok(Meta::plain(0)), |details| Meta::from_json(&details))?;
    (meta.axes, meta.spacing, meta.unit) = (geometry.0, geometry.1, geometry.2);
    (meta.time_unit, meta.affine) = (geometry.3, geometry.4);
    let ((stop, is_stopped), data) = (stop_flag(), data.view()?);
    let options = WriteOptions::new().overwrite(overwrite).stop_when(is_stopped);
    interruptible(py, &stop, || voxlane_io::write(path, &data, &meta, &options))
}
