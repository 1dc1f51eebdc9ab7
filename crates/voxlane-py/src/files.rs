//! Reading and writing files.

use std::ffi::OsStr;
use std::path::PathBuf;

use pyo3::prelude::*;
use voxlane::{Error, Options, Outline, Result, Source};
use voxlane_io::internal::Version;
use voxlane_io::{Contents, OpenOptions, WriteOptions, Writer};

use crate::arrays::Lent;
use crate::chain::Chained;
use crate::errors::Outcome;
use crate::job::Causes;
use crate::meta::{self, Geometry, Picks};
use crate::pulled::Pulled;
use crate::settings::{Settings, Stop};

/// An open file.
#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Dataset(voxlane_io::Dataset, Contents);

/// `voxlane._lazy.Choice`: what to take from a file.
#[derive(FromPyObject)]
struct Choice {
    series: Option<String>,
    level: usize,
    labels: bool,
}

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
        choice: Choice,
    ) -> Outcome<Self> {
        let stop = Stop::default();
        let mut options = OpenOptions::new().color(color).level(choice.level).labels(choice.labels);
        options = choice.series.into_iter().fold(options.stop_when(stop.heeding_reader()), OpenOptions::series);
        options = version.map(Version::from_numbers).into_iter().fold(options, OpenOptions::again);
        if let Some((shape, dtype, offset, big_endian)) = raw {
            options = options.raw(&shape, dtype.parse()?).offset(offset).big_endian(big_endian);
        }
        let status = path.metadata().ok().filter(|status| status.is_file());
        stop.run(py, status.map_or(usize::MAX, |status| status.len() as usize), || {
            let (contents, file) = options.survey(path);
            Ok(Self(file?, contents))
        })
    }

    #[getter]
    fn levels(&self) -> usize {
        self.1.levels.len().max(1)
    }

    #[getter]
    fn has_labels(&self) -> bool {
        self.1.has_labels
    }

    #[getter]
    fn label_scale(&self) -> Option<[f64; 2]> {
        self.1.label_scale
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
        self.0.meta().into()
    }

    fn select(&self, given: Picks<'_>) -> Outcome<Self> {
        Ok(Self(self.0.select(&meta::picks(&self.0.outline(), given)?)?, self.1.clone()))
    }

    #[getter]
    fn files(&self) -> Vec<&OsStr> {
        self.0.files().iter().map(|file| file.as_os_str()).collect()
    }

    #[getter]
    fn version(&self) -> (u64, Option<u64>) {
        self.0.version().to_numbers()
    }

    /// `is_last` if no read follows.
    #[pyo3(signature = (start, into, is_last = false))]
    fn read(&self, py: Python<'_>, start: Vec<usize>, mut into: Lent, is_last: bool) -> Outcome<()> {
        let (mut into, stop) = (into.view_mut()?, Stop::default());
        let file = self.0.clone().stop_when(stop.heeding_reader()).unbudgeted();
        let file = if is_last { file.for_last_read() } else { file };
        // Much may have to be decoded for a small box.
        stop.run(py, bytes_of(&file), || file.read(&start, &mut into))
    }
}

fn bytes_of(source: &dyn Source) -> usize {
    source.shape().iter().fold(source.dtype().size(), |bytes, &len| bytes.saturating_mul(len))
}

/// What a job reads.
pub(crate) enum Input {
    File(Py<Dataset>),
    Array(Lent),
    Pulled(Pulled),
    Chain(Chained),
}

impl FromPyObject<'_, '_> for Input {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match given.cast::<Dataset>() {
            Ok(file) => Ok(Self::File(file.to_owned().unbind())),
            // SAFETY: the object is alive, and the interpreter attached.
            _ if unsafe { pyo3::ffi::PyObject_CheckBuffer(given.as_ptr()) } != 0 => given.extract().map(Self::Array),
            _ if given.is_instance_of::<pyo3::types::PyTuple>() => given.extract().map(Self::Chain),
            _ => given.extract().map(Self::Pulled),
        }
    }
}

impl Input {
    /// A chain runs with these `options` when it is read.
    pub fn source(&self, stop: &Stop, options: Options<'_>) -> Result<Box<dyn Source + '_>> {
        Ok(match self {
            Self::File(file) => Box::new(file.get().0.clone().stop_when(stop.reader())),
            Self::Array(array) => Box::new(array.view()),
            Self::Pulled(array) => Box::new(array.source(stop)?),
            Self::Chain(chain) => chain.source(stop, options)?,
        })
    }

    /// The files that it is read from, and lines that say how; unless there is an array among those.
    fn origin(&self) -> Option<(Vec<&voxlane_io::Dataset>, String)> {
        match self {
            Self::File(file) => Some((vec![&file.get().0], String::new())),
            Self::Chain(chain) => {
                let files =
                    chain.inputs.iter().map(|(_, input)| Some(input.origin()?.0)).collect::<Option<Vec<_>>>()?;
                Some((files.concat(), format!("\n{}", chain.fingerprint()?)))
            }
            Self::Array(_) | Self::Pulled(_) => None,
        }
    }
}

/// `voxlane._options.Target`: a file to write.
#[derive(FromPyObject)]
pub(crate) struct Target {
    path: PathBuf,
    overwrite: bool,
    resume: bool,
    compress: Option<bool>,
    dtype: Option<String>,
    lossy: bool,
    levels: Option<String>,
}

impl Target {
    /// Starts the file.
    pub fn create(&self, outline: &Outline, (inputs, parameters): Causes<'_>, stop: &Stop) -> Result<Writer> {
        let mut options = WriteOptions::new().overwrite(self.overwrite).resume(self.resume).lossy(self.lossy);
        options = self.compress.into_iter().fold(options.stop_when(stop.reader()), WriteOptions::compress);
        options = self.dtype.as_deref().map(str::parse).transpose()?.into_iter().fold(options, WriteOptions::dtype);
        options = self.levels.as_deref().map(str::parse).transpose()?.into_iter().fold(options, WriteOptions::levels);

        let origins = inputs.iter().map(|&(name, input)| Some((name, input.origin()?))).collect::<Option<Vec<_>>>();
        if let Some((origins, parameters)) = origins.and_then(|origins| Some((origins, parameters()?))) {
            let files =
                Vec::from_iter(origins.iter().flat_map(|(name, (files, _))| files.iter().map(|&file| (*name, file))));
            let parameters = origins.iter().fold(parameters, |lines, (_, (_, own))| lines + own);
            options = voxlane_io::internal::resumable(options, &self.path, &files, &parameters)?;
        } else if self.resume {
            return Err(Error::argument("resume", "an array cannot be recognised again; pass files from voxlane.open"));
        }
        voxlane_io::create(&self.path, outline.dtype, &outline.shape, &outline.meta(), &options)
    }
}

/// Refuses an `output` that would replace one of `inputs`. It is a job's `out`, or else the `path` of `write`.
#[pyfunction]
pub(crate) fn check_spares(py: Python<'_>, output: PathBuf, inputs: Vec<PathBuf>, is_out: bool) -> Outcome<()> {
    let argument = if is_out { "out" } else { "path" };
    Ok(py.detach(|| voxlane_io::internal::check_spares(argument, &output, inputs.iter().map(PathBuf::as_path)))?)
}

#[pyfunction]
pub(crate) fn write(
    py: Python<'_>,
    input: Input,
    geometry: Geometry,
    target: Target,
    settings: &Settings,
) -> Outcome<()> {
    let stop = Stop::default();
    let source = input.source(&stop, settings.options())?;
    let outline = Outline::of(&*source, Some(geometry.meta(source.shape().len())?));
    let create = || target.create(&outline, (&[("input", &input)], &|| Some("job: write".into())), &stop);
    let mut writer = stop.run(py, if target.resume { usize::MAX } else { bytes_of(&*source) }, create)?;
    settings.run(py, &stop, |options| match &input {
        Input::Chain(chain) => chain.run(&mut writer, &stop, options),
        _ => voxlane::copy(&*source, &mut writer, options).map(drop),
    })?;
    stop.run(py, bytes_of(&*source), || writer.commit())
}
