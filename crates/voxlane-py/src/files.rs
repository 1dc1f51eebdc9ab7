//! Reading and writing files.

use std::ffi::OsStr;
use std::path::PathBuf;

use pyo3::prelude::*;
use voxlane::{Array, DType, Error, Result, Source};
use voxlane_io::internal::Version;
use voxlane_io::{Meta, OpenOptions, WriteOptions, Writer};

use crate::arrays::{Described, HostArray};
use crate::errors::Outcome;
use crate::pulled::Pulled;
use crate::settings::{Settings, Stop};

/// The axes, spacing, unit, time unit, affine, and as JSON the format's details.
type Geometry = (String, Vec<f64>, Option<String>, Option<String>, Option<[[f64; 4]; 4]>, Option<String>);

/// An open file.
#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Dataset(voxlane_io::Dataset);

#[pymethods]
impl Dataset {
    /// `raw` is the shape, type, offset, and whether it is big-endian. `version` is that of an earlier opening.
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        raw: Option<(Vec<usize>, String, u64, bool)>,
        version: Option<(u64, Option<u64>)>,
        color: bool,
    ) -> Outcome<Self> {
        let stop = Stop::default();
        let mut options = OpenOptions::new().color(color).stop_when(stop.reader());
        options = version.map(Version::from_numbers).into_iter().fold(options, OpenOptions::again);
        if let Some((shape, dtype, offset, big_endian)) = raw {
            options = options.raw(&shape, dtype.parse()?).offset(offset).big_endian(big_endian);
        }
        stop.watching(py, || options.open(path)).map(Self)
    }

    #[getter]
    fn shape(&self) -> Vec<usize> {
        self.0.shape().to_vec()
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        self.0.dtype().numpy_name()
    }

    #[getter]
    fn format(&self) -> String {
        self.0.format().to_string()
    }

    #[getter]
    fn geometry(&self) -> Geometry {
        let (meta, details) = (self.0.meta().clone(), self.0.meta().to_json());
        (meta.axes, meta.spacing, meta.unit, meta.time_unit, meta.affine, Some(details))
    }

    #[getter]
    fn files(&self) -> Vec<&OsStr> {
        self.0.files().iter().map(|file| file.as_os_str()).collect()
    }

    #[getter]
    fn version(&self) -> (u64, Option<u64>) {
        self.0.version().to_numbers()
    }

    #[getter]
    fn times(&self) -> Outcome<Option<HostArray>> {
        Ok(self.0.times().map(|times| Array::from_slice(times, &[times.len()])).transpose()?.map(HostArray::from))
    }

    /// `is_last` if no read follows.
    #[pyo3(signature = (start, into, is_last = false))]
    fn read(&self, py: Python<'_>, start: Vec<usize>, mut into: Described, is_last: bool) -> Outcome<()> {
        let (mut into, stop) = (into.view_mut()?, Stop::default());
        let file = self.0.clone().stop_when(stop.reader()).unbudgeted();
        let file = if is_last { file.for_last_read() } else { file };
        stop.watching(py, || file.read(&start, &mut into))
    }
}

/// What a job reads.
#[derive(FromPyObject)]
pub(crate) enum Input {
    File(Py<Dataset>),
    Array(Described),
    Pulled(Pulled),
}

impl Input {
    pub fn source(&self, stop: &Stop) -> Result<Box<dyn Source + '_>> {
        Ok(match self {
            Self::File(file) => Box::new(file.get().0.clone().stop_when(stop.reader())),
            Self::Array(array) => Box::new(array.view()?),
            Self::Pulled(array) => Box::new(array.source(stop)?),
        })
    }
}

/// `voxlane._targets.Target`: a file to write.
#[derive(FromPyObject)]
pub(crate) struct Target {
    path: PathBuf,
    geometry: Geometry,
    overwrite: bool,
    resume: bool,
    compress: Option<bool>,
    dtype: Option<String>,
    lossy: bool,
}

impl Target {
    /// Starts the file for a job with these named `inputs`, whose other `parameters` are lines of text.
    pub fn create(
        &self,
        (dtype, shape): (DType, &[usize]),
        inputs: &[(&str, &Input)],
        parameters: &str,
        stop: &Stop,
    ) -> Result<Writer> {
        let (axes, spacing, unit, time_unit, affine, details) = self.geometry.clone();
        let mut meta = details.map_or(Ok(Meta::plain(0)), |details| Meta::from_json(&details))?;
        (meta.axes, meta.spacing, meta.unit, meta.time_unit, meta.affine) = (axes, spacing, unit, time_unit, affine);
        let mut options = WriteOptions::new().overwrite(self.overwrite).resume(self.resume).lossy(self.lossy);
        options = self.compress.into_iter().fold(options.stop_when(stop.reader()), WriteOptions::compress);
        options = self.dtype.as_deref().map(str::parse).transpose()?.into_iter().fold(options, WriteOptions::dtype);

        let files = inputs.iter().filter_map(|&(name, input)| match input {
            Input::File(file) => Some((name, &file.get().0)),
            Input::Array(_) | Input::Pulled(_) => None,
        });
        let files: Vec<_> = files.collect();
        if files.len() == inputs.len() {
            options = voxlane_io::internal::resumable(options, &self.path, &files, parameters)?;
        } else if self.resume {
            return Err(Error::argument("resume", "an array cannot be recognised again; pass files from voxlane.open"));
        }
        voxlane_io::create(&self.path, dtype, shape, &meta, &options)
    }
}

/// Refuses an `output` that would replace one of `inputs`. It is a job's `out`, or else the `path` of `write`.
#[pyfunction]
pub(crate) fn check_spares(py: Python<'_>, output: PathBuf, inputs: Vec<PathBuf>, is_out: bool) -> Outcome<()> {
    let argument = if is_out { "out" } else { "path" };
    Ok(py.detach(|| voxlane_io::internal::check_spares(argument, &output, inputs.iter().map(PathBuf::as_path)))?)
}

#[pyfunction]
pub(crate) fn write(py: Python<'_>, input: Input, target: Target, settings: &Settings) -> Outcome<()> {
    let stop = Stop::default();
    let source = input.source(&stop)?;
    let create = || target.create((source.dtype(), source.shape()), &[("input", &input)], "job: write", &stop);
    let mut writer = stop.watching(py, create)?;
    settings.run(py, &stop, |options| voxlane::copy(&*source, &mut writer, options))?;
    stop.watching(py, || writer.commit())
}

#[pyfunction]
pub(crate) fn write_table(
    py: Python<'_>,
    path: PathBuf,
    columns: Vec<(String, Described)>,
    overwrite: bool,
) -> Outcome<()> {
    let stop = Stop::default();
    let views = columns.iter().map(|(name, column)| Ok((name.as_str(), column.view()?))).collect::<Result<Vec<_>>>()?;
    let options = WriteOptions::new().overwrite(overwrite).stop_when(stop.reader());
    stop.watching(py, || voxlane_io::table::write(path, &views, &options))
}
