//! How to open and how to write files.

use std::path::Path;

use voxlane::{DType, Error, Result, Source};

use crate::changes::{Since, Version};
use crate::contents::Choice;
use crate::stop::Stop;
use crate::{Contents, Dataset, format};

/// How to open a file.
#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    pub(crate) raw: Option<(Vec<usize>, DType)>,
    pub(crate) offset: u64,
    pub(crate) big_endian: bool,
    pub(crate) color: bool,
    pub(crate) choice: Choice,
    #[cfg_attr(not(feature = "zarr"), allow(dead_code))]
    pub(crate) since: Option<Since>,
    pub(crate) stop: Stop,
}

impl OpenOptions {
    /// The defaults: the file is recognised by its content.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the file as bare elements in C order, and the name `-` as standard input. If it holds several arrays of
    /// `shape`, they are frames along a new first axis.
    pub fn raw(self, shape: &[usize], dtype: DType) -> Self {
        Self { raw: Some((shape.to_vec(), dtype)), ..self }
    }

    /// The bytes before a raw file's first element.
    pub fn offset(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    /// Whether a raw file is big-endian; by default it is little-endian.
    pub fn big_endian(self, big_endian: bool) -> Self {
        Self { big_endian, ..self }
    }

    /// Whether a YUV video gives red, green and blue; by default it gives grey. Other files are not affected.
    pub fn color(self, color: bool) -> Self {
        Self { color, ..self }
    }

    /// Which image of a file or folder that holds several: its number from 0, or its name, such as a dataset's path.
    pub fn series(mut self, series: impl ToString) -> Self {
        self.choice.series = Some(series.to_string());
        self
    }

    /// Which level of a pyramid; by default 0, the finest.
    pub fn level(mut self, level: usize) -> Self {
        self.choice.level = level;
        self
    }

    /// Whether the image serves as labels or a mask. A palette picture then gives its indices rather than its colours,
    /// and integers that stand for no data give 0 rather than NaN.
    pub fn labels(mut self, labels: bool) -> Self {
        self.choice.labels = labels;
        self
    }

    /// As [`Dataset::stop_when`], and for opening too, which reads all of a text file or of standard input.
    pub fn stop_when(self, asked: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { stop: Stop::when(asked), ..self }
    }

    /// Opens an image again that had this [version](Dataset::version). It has it still unless it has changed, and
    /// reads fail on the chunks of a Zarr array that have.
    #[doc(hidden)]
    pub fn again(self, version: Version) -> Self {
        Self { since: version.since, ..self }
    }

    /// Opens a file, a folder, or the frames that a pattern such as `frame*.png` matches.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Dataset> {
        self.survey(path).1
    }

    /// As [`Self::open`], with what there is to choose from, which is known also if the choice has failed.
    pub fn survey(&self, path: impl AsRef<Path>) -> (Contents, Result<Dataset>) {
        let (path, choice) = (path.as_ref(), self.choice.anew());
        let file = format::open(path, &Self { choice: choice.clone(), ..self.clone() }).and_then(|file| {
            choice.check_answered(path, file.shape(), file.dtype())?;
            Ok(file.with_part(&choice.fingerprint()).with_stop(self.stop.clone()))
        });
        let contents = choice.offered().clone();
        (contents, file)
    }
}

/// How many levels an OME-Zarr gets, each half as fine as the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Levels {
    /// As many as it takes until y and x have at most 64 voxels.
    Auto,
    /// So many, with the image itself.
    Count(usize),
}

impl Default for Levels {
    fn default() -> Self {
        Self::Count(1)
    }
}

impl std::str::FromStr for Levels {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let count = text.parse().ok().filter(|&count| count > 0).map(Self::Count);
        let unknown =
            || Error::argument("levels", format!("{text:?} will not do; use auto, or a whole number from 1 up"));
        if text == "auto" { Ok(Self::Auto) } else { count.ok_or_else(unknown) }
    }
}

/// How to write a file.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    pub(crate) overwrite: bool,
    pub(crate) compress: Option<bool>,
    pub(crate) dtype: Option<DType>,
    pub(crate) lossy: bool,
    pub(crate) levels: Levels,
    #[cfg_attr(not(feature = "zarr"), allow(dead_code))]
    pub(crate) job: Option<String>,
    pub(crate) resume: bool,
    pub(crate) stop: Stop,
}

impl WriteOptions {
    /// The defaults: an existing file is an error, and so is a value that the format cannot hold.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether an existing file is replaced. If not, it causes an [`Error::Io`] of the kind
    /// `AlreadyExists`. The new file gets the old one's permissions. A write-protected file is never replaced, nor is
    /// a Zarr folder that holds more than one image.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Whether to compress, in formats whose name leaves that open. By default Zarr is compressed, and TIFF and NRRD
    /// are not.
    pub fn compress(self, compress: bool) -> Self {
        Self { compress: Some(compress), ..self }
    }

    /// The type to store values as. By default it is the array's, or the nearest that the format has.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// Whether values that the stored type cannot hold are rounded and clipped, and NaN is 0 in an integer type.
    /// If not, the first such value is an error.
    pub fn lossy(self, lossy: bool) -> Self {
        Self { lossy, ..self }
    }

    /// The levels of an OME-Zarr's pyramid; by default one. Other formats refuse more.
    pub fn levels(self, levels: Levels) -> Self {
        Self { levels, ..self }
    }

    /// Makes an unfinished Zarr output stay on disk, under another name, for a later run of the same `job`: lines of
    /// the form `name: value` that hold everything that the values depend on, such as [`Dataset::fingerprint`].
    pub fn resumable(self, job: impl Into<String>) -> Self {
        Self { job: Some(job.into()), ..self }
    }

    /// Whether to continue the unfinished Zarr output of a [resumable](Self::resumable) job, if there is one.
    /// It is an error if that was another job, or if the format is not Zarr.
    pub fn resume(self, resume: bool) -> Self {
        Self { resume, ..self }
    }

    /// Makes writing and committing fail with [`Error::Cancelled`] once `asked` returns
    /// true. It is called every few megabytes.
    pub fn stop_when(self, asked: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { stop: Stop::when(asked), ..self }
    }
}

/// Makes `options` [resumable](WriteOptions::resumable) if `path` is Zarr and every named input can be recognised
/// again. `parameters` are the job's other lines.
pub fn resumable(
    options: WriteOptions,
    path: &Path,
    inputs: &[(&str, &Dataset)],
    parameters: &str,
) -> Result<WriteOptions> {
    if !format::has_ending(path, ".zarr") {
        return Ok(options);
    }
    let mut job = String::new();
    for (name, input) in inputs {
        match input.fingerprint()? {
            Some(fingerprint) => job += &format!("{name}: {fingerprint}\n"),
            None if options.resume => {
                return Err(Error::argument("resume", "standard input cannot be recognised again; save it to a file"));
            }
            None => return Ok(options),
        }
    }
    let job = format!("{job}{parameters}\nlossy: {}", options.lossy);
    Ok(options.resumable(job))
}
