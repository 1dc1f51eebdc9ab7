//! Reading: an open file of any format.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use voxlane::{Arrangement, Array, Axis, DType, Error, Outline, Pick, Result, Source, ViewMut};

use crate::changes::{self, Opened, Stamp, Version, Watched};
use crate::format::has_ending;
use crate::memory::Allowance;
use crate::stop::Stop;
use crate::{Format, Meta, OpenOptions, chunks, tiles};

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

    /// Fails if a file that every read depends on has changed since it was opened. It is asked after each read.
    fn check_unchanged(&self) -> Result<()> {
        Ok(())
    }
}

/// An open file, whose voxels are read box by box through [`Source`], with any scale applied. Clones share it.
///
/// Once a file has changed, a read gives its old values or fails. A forked child may go on reading.
#[derive(Clone)]
pub struct Dataset {
    format: Format,
    meta: Meta,
    /// What was [selected](Self::select) of the files, if not all.
    part: String,
    decoder: Arc<dyn Decoder>,
    files: Arc<Vec<PathBuf>>,
    opened: Opened,
    allowance: Arc<Allowance>,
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
    let dataset = open(path)?.for_last_read();
    Ok(Image { data: dataset.to_array()?, meta: dataset.meta })
}

impl Dataset {
    pub(crate) fn new(format: Format, meta: Meta, decoder: impl Decoder + 'static) -> Self {
        Self {
            format,
            meta: meta.reconciled().with_standard_units(),
            part: String::new(),
            decoder: Arc::new(decoder),
            files: Arc::default(),
            opened: Opened::default(),
            allowance: Arc::default(),
            stop: Stop::default(),
        }
    }

    /// Adds to the files and folders that the voxels come from.
    pub(crate) fn with_files(mut self, files: impl IntoIterator<Item = PathBuf>) -> Self {
        for file in files {
            if let Some(status) = file.metadata().ok().filter(|status| status.is_file()) {
                self.opened.add(&Stamp::of(&status));
            }
            Arc::make_mut(&mut self.files).push(file);
        }
        self
    }

    /// As [`Self::with_files`], for files whose state is known.
    pub(crate) fn with_watched(mut self, files: &[Watched]) -> Self {
        files.iter().for_each(|file| self.opened.add(&file.stamp));
        Arc::make_mut(&mut self.files).extend(files.iter().map(|file| file.path.clone()));
        self
    }

    /// Notes the state of a Zarr array: that of its metadata, and the time that its chunks are older than.
    #[cfg(feature = "zarr")]
    pub(crate) fn with_store(mut self, metadata: &Stamp, since: changes::Since) -> Self {
        self.opened.add(metadata);
        self.opened.add_unstamped(since);
        self
    }

    /// The state in which its files were opened.
    #[doc(hidden)]
    pub fn version(&self) -> Version {
        self.opened.version
    }

    /// For a read that no other follows, which need not make sure that a later change will show.
    #[doc(hidden)]
    pub fn for_last_read(mut self) -> Self {
        self.opened.latest = None;
        self
    }

    /// For a read outside any job and its budget, which need not wait for the memory that other reads hold.
    #[doc(hidden)]
    pub fn unbudgeted(self) -> Self {
        Self { allowance: Arc::default(), ..self }
    }

    /// The same files and geometry, with the voxels of a decoder that reads this one.
    pub(crate) fn through<D: Decoder + 'static>(self, decoder: impl FnOnce(Self) -> D) -> Self {
        Self { decoder: Arc::new(decoder(self.clone().unbudgeted())), ..self }
    }

    /// Adds to its [fingerprint](Self::fingerprint), which must differ wherever the same files give other values.
    pub(crate) fn with_part(self, part: &str) -> Self {
        Self { part: self.part + part, ..self }
    }

    pub(crate) fn part(&self) -> &str {
        &self.part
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
        let mut pending: Vec<PathBuf> = self.files.to_vec();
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
            let changed = changes::nanoseconds(status.modified().unwrap_or(UNIX_EPOCH));
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let text = format!("{name} {} {changed}", status.len());
            // The sum does not depend on the order of a folder.
            (hash, count) = (hash.wrapping_add(changes::hash(text.bytes())), count + 1);
        }
        // These have other values as they are stored, and a job on those must not be continued.
        let is_jpeg = |file: &PathBuf| [".jpg", ".jpeg"].iter().any(|ending| has_ending(file, ending));
        let is_shown = matches!(self.format, Format::Video | Format::Jpeg) || self.files.first().is_some_and(is_jpeg);
        let values = format!("{:?} of {}{}", self.shape(), self.dtype(), if is_shown { " as shown" } else { "" });
        Ok((count > 0).then(|| format!("{values} in {count} files, {hash:016x}{}", self.part)))
    }

    /// The axes and geometry.
    pub fn meta(&self) -> &Meta {
        &self.meta
    }

    /// All that a [job](voxlane::Job) needs to know of it.
    pub fn outline(&self) -> Outline {
        Outline::of(self, Some(self.meta.clone()))
    }

    /// The same voxels with other axes or geometry, for a file that lacks them or has them wrong.
    pub fn with_meta(self, meta: Meta) -> Result<Self> {
        meta.check(self.shape().len())?;
        Ok(Self { meta, ..self })
    }

    /// Some indices along some axes, with the geometry that goes with them. Nothing is read.
    pub fn select(&self, picks: &[(Axis, Pick)]) -> Result<Self> {
        let arrangement = Arrangement::selecting(&self.outline(), picks)?;
        let meta = self.meta.arranged(&arrangement);
        let selected = self.clone().through(|whole| Selection { whole, shape: arrangement.shape(), arrangement });
        Ok(Self { meta, ..selected }.with_part(&format!(" {picks:?}")))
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

struct Selection {
    whole: Dataset,
    arrangement: Arrangement,
    shape: Vec<usize>,
}

impl Decoder for Selection {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.whole.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>, stop: &Stop) -> Result<()> {
        self.arrangement.read(&self.whole.clone().with_stop(stop.clone()), start, into)
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        Some(self.arrangement.chunk_shape(&self.whole.chunk_shape()?))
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
        self.opened.settle();
        let held = |chunk: Vec<usize>| chunks::bytes_held(self.dtype(), &chunk, start, into.shape());
        let _share = self.chunk_shape().map(|chunk| self.allowance.take(held(chunk)));
        let read = self.decoder.read(start, into, &self.stop);
        // A change also explains why the read failed.
        self.decoder.check_unchanged().and(read)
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
