//! Reading: an open file of any format.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use voxlane::{Array, DType, Error, Result, Source, ViewMut};

use crate::stop::Stop;
use crate::{Format, Meta, OpenOptions, tiles};

/// The part of a format that delivers voxels.
pub(crate) trait Decoder: Send + Sync {
    fn shape(&self) -> &[usize];

    fn dtype(&self) -> DType;

    /// As [`Source::read`]. The box lies inside the array, and `into` has the right type.
    fn read(&self, start: &[usize], into: &mut ViewMut<'_>, stop: &Stop) -> Result<()>;

    /// As [`Source::chunk_shape`]. Data that is decoded once into a temporary file, as gzip and video are, has none.
    fn chunk_shape(&self) -> Option<Vec<usize>> {
        None
    }
}

/// An open file, whose voxels are read box by box through [`Source`], with any scale applied. Clones share it.
#[derive(Clone)]
pub struct Dataset {
    format: Format,
    meta: Meta,
    decoder: Arc<dyn Decoder>,
    files: Vec<PathBuf>,
    stop: Stop,
}

/// A file's whole content.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Image {
    /// The voxels, with any scale applied.
    pub data: Array,
    /// Their axes and geometry.
    pub meta: Meta,
}

/// Opens a file, which is recognised by its content, or a folder or pattern of files. Of a binary file it reads only
/// the header, and refuses one that claims more than the file can hold. [`OpenOptions`] also opens raw data.
pub fn open(path: impl AsRef<Path>) -> Result<Dataset> {
    OpenOptions::new().open(path)
}

/// Reads a whole file into memory.
pub fn read(path: impl AsRef<Path>) -> Result<Image> {
    let dataset = open(path)?;
    Ok(Image { data: dataset.to_array()?, meta: dataset.meta })
}

impl Dataset {
    pub(crate) fn new(format: Format, meta: Meta, decoder: impl Decoder + 'static) -> Self {
        Self { format, meta, decoder: Arc::new(decoder), files: Vec::new(), stop: Stop::default() }
    }

    /// Adds to the files and folders that the voxels come from.
    pub(crate) fn with_files(mut self, files: impl IntoIterator<Item = PathBuf>) -> Self {
        self.files.extend(files);
        self
    }

    pub(crate) fn with_stop(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    /// The files and folders that it is read from; none for standard input.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Text that changes when the array does: its shape and type, and a hash of the name, size and time of change of
    /// each of its files. It is `None` for standard input.
    pub fn fingerprint(&self) -> Result<Option<String>> {
        let mut pending: Vec<PathBuf> = self.files.clone();
        let (mut hash, mut count) = (0u64, 0);
        while let Some(path) = pending.pop() {
            self.stop.check()?;
            let failed = |error| Error::io(&path, error);
            let status = path.metadata().map_err(failed)?;
            if status.is_dir() {
                for entry in path.read_dir().map_err(failed)? {
                    pending.push(entry.map_err(failed)?.path());
                }
                continue;
            }
            let changed = status.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let text = format!("{name} {} {}", status.len(), changed.unwrap_or_default().as_nanos());
            // FNV-1a, which stays the same across releases. The sum does not depend on the order of a folder.
            let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
            (hash, count) = (hash.wrapping_add(text.bytes().fold(0xcbf2_9ce4_8422_2325, step)), count + 1);
        }
        Ok((count > 0).then(|| format!("{:?} of {} in {count} files, {hash:016x}", self.shape(), self.dtype())))
    }

    /// The axes and geometry.
    pub fn meta(&self) -> &Meta {
        &self.meta
    }

    /// The same voxels with other axes or geometry, for a file that lacks them or has them wrong.
    pub fn with_meta(self, meta: Meta) -> Result<Self> {
        meta.check(self.shape().len())?;
        Ok(Self { meta, ..self })
    }

    /// The file's format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Makes reads fail with [`Cancelled`](voxlane::Error::Cancelled) once `asked` returns true. It is called from
    /// any thread, about once a megabyte.
    pub fn stop_when(self, asked: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { stop: Stop::when(asked), ..self }
    }
}

impl Source for Dataset {
    fn shape(&self) -> &[usize] {
        self.decoder.shape()
    }

    fn dtype(&self) -> DType {
        self.decoder.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        tiles::check_box(self.dtype(), self.shape(), into.dtype(), start, into.shape())?;
        self.decoder.read(start, into, &self.stop)
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.decoder.chunk_shape()
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dataset({}, {:?} of {})", self.format, self.shape(), self.dtype())
    }
}
