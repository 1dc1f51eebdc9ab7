//! Writing: a file of any format in the making.

use std::fmt;
use std::path::{Path, PathBuf};

use voxlane::internal::PerProcess;
use voxlane::{DType, Error, Layout, Result, Sink, View};

use crate::format::{self, Target};
use crate::staging::{self, StagedFile};
use crate::stop::Stop;
use crate::{Meta, WriteOptions, tiles};

/// The part of a format that stores voxels.
pub(crate) trait Encoder: Send {
    /// As [`Sink::write`]. The box lies inside the array, and `from` has the right type.
    fn write(&mut self, start: &[usize], from: &View<'_>, stop: &Stop) -> Result<()>;

    /// Completes the files, and lists them in the order in which they should appear.
    fn finish(self: Box<Self>, stop: &Stop) -> Result<Vec<StagedFile>>;

    /// As [`Sink::chunk_shape`]. A format that has chunks checks for itself, in `finish`, that it got them all.
    fn chunk_shape(&self) -> Option<Vec<usize>> {
        None
    }

    /// As [`Sink::holds`].
    fn holds(&self, _start: &[usize], _shape: &[usize]) -> bool {
        false
    }
}

/// A file in the making, which takes boxes in any order through [`Sink`].
///
/// Nothing appears under its name before [`Writer::commit`], and dropping it leaves nothing behind. It belongs to the
/// process that started it: in a forked child, writing fails and dropping does nothing.
#[must_use = "the file appears only on commit"]
pub struct Writer {
    path: PathBuf,
    layout: Layout,
    missing: usize,
    encoder: PerProcess<Option<Box<dyn Encoder>>>,
    stop: Stop,
}

/// Starts a file in the format that the name's ending asks for. Fails at once if it could not be published.
pub fn create(
    path: impl AsRef<Path>,
    dtype: DType,
    shape: &[usize],
    meta: &Meta,
    options: &WriteOptions,
) -> Result<Writer> {
    let path = path.as_ref();
    let layout = Layout::c_order(dtype, shape)?;
    meta.check(shape.len())?;
    let meta = &meta.clone().with_standard_units();
    let encoder = PerProcess::holding(Some(format::create(&Target { path, dtype, shape, meta, options })?));
    Ok(Writer { path: path.into(), missing: layout.len(), layout, encoder, stop: options.stop.clone() })
}

/// Writes a whole array in the format that the name's ending asks for. The file appears whole or not at all.
pub fn write(path: impl AsRef<Path>, data: &View<'_>, meta: &Meta, options: &WriteOptions) -> Result<()> {
    let mut writer = create(path, data.dtype(), data.shape(), meta, options)?;
    writer.write(&vec![0; data.shape().len()], data)?;
    writer.commit()
}

/// Completes every file before it publishes any, so that a full disk leaves none of them.
pub fn commit_all(writers: Vec<Writer>) -> Result<()> {
    commit_all_with(writers, Vec::new())
}

/// As [`commit_all`], and publishes some files of other content with them.
pub fn commit_all_with(writers: Vec<Writer>, others: Vec<StagedFile>) -> Result<()> {
    let mut files = Vec::new();
    for Writer { path, layout, missing, encoder, stop } in writers {
        let encoder = encoder.lock().take().ok_or_else(|| inherited(&path))?;
        if missing > 0 && encoder.chunk_shape().is_none() {
            let problem = format!("{path:?} lacks {missing} of its {} elements; write every box first", layout.len());
            return Err(Error::argument("writer", problem));
        }
        files.extend(encoder.finish(&stop)?);
        stop.check()?;
    }
    files.extend(others);
    staging::publish(files)
}

/// The error for a writer that a forked child uses.
fn inherited(path: &Path) -> Error {
    Error::argument("writer", format!("{path:?} was started before a fork; write it in the process that started it"))
}

impl Writer {
    /// Completes the file and gives it its name. Fails if fewer elements were written than it has.
    pub fn commit(self) -> Result<()> {
        commit_all(vec![self])
    }
}

impl Sink for Writer {
    fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    fn dtype(&self) -> DType {
        self.layout.dtype()
    }

    fn write(&mut self, start: &[usize], from: &View<'_>) -> Result<()> {
        tiles::check_box(self.dtype(), self.shape(), from.dtype(), start, from.shape())?;
        self.encoder.lock().as_mut().ok_or_else(|| inherited(&self.path))?.write(start, from, &self.stop)?;
        self.missing = self.missing.saturating_sub(from.shape().iter().product());
        Ok(())
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.encoder.lock().as_ref()?.chunk_shape()
    }

    fn holds(&self, start: &[usize], shape: &[usize]) -> bool {
        tiles::check_box(self.dtype(), self.shape(), self.dtype(), start, shape).is_ok()
            && self.encoder.lock().as_ref().is_some_and(|encoder| encoder.holds(start, shape))
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Writer({:?}, {:?} of {})", self.path, self.shape(), self.dtype())
    }
}
