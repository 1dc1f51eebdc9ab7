//! Writes a header and a dense array, in C order and this machine's byte order, from boxes in any order.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Once;

use voxlane::{DType, Error, Layout, Result, View};

use super::Placement;
use crate::gzip;
use crate::input::At;
use crate::staging::StagedFile;
use crate::stop::Stop;
use crate::tiles::slabs;
use crate::writer::Encoder;

/// The most bytes that are rearranged in memory at a time.
const SLAB: usize = 8 << 20;

/// Puts boxes into a dense array at some offset of a file.
pub(crate) struct RawSink {
    placement: Placement,
    offset: u64,
    len: u64,
    reserved: Once,
}

impl RawSink {
    /// The array's size must be known to fit a `usize`.
    pub fn new(dtype: DType, shape: &[usize], offset: u64) -> Self {
        let len = (dtype.size() * shape.iter().product::<usize>()) as u64;
        Self { placement: Placement::new(dtype.size(), shape), offset, len, reserved: Once::new() }
    }

    /// Asks for the array's room at once, which makes writing a quarter faster. A failure shows again then.
    fn reserve(&self, file: &File) {
        #[cfg(target_os = "linux")]
        if self.len > SLAB as u64 {
            let _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, self.offset, self.len);
        }
        let _ = (file, self.len);
    }

    /// `path` names the file in errors.
    pub fn write(&self, file: &File, path: &Path, start: &[usize], from: &View<'_>, stop: &Stop) -> Result<()> {
        self.reserved.call_once(|| self.reserve(file));
        let size = from.dtype().size();
        for slab in slabs(from.shape(), SLAB / size) {
            stop.check()?;
            let (part, copy) = (from.slice(&slab.start, &slab.shape), &mut None);
            let mut bytes = match part.as_bytes().filter(|_| from.dtype() != DType::Bool) {
                Some(bytes) => bytes,
                None => {
                    let bytes = copy.insert(part.to_array()?).as_bytes_mut();
                    if from.dtype() == DType::Bool {
                        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
                    }
                    bytes
                }
            };
            let origin = slab.start_from(start);
            for stretch in self.placement.stretches(&slab.shape, 0, SLAB) {
                let run;
                (run, bytes) = bytes.split_at(stretch.elements() * size);
                let offset = self.offset + self.placement.offset(&stretch.start_from(&origin));
                At::new(file, offset).write_all(run).map_err(|error| Error::io(path, error))?;
            }
        }
        Ok(())
    }
}

/// The [`Encoder`] of a dense array.
pub(crate) struct RawWriter {
    staged: StagedFile,
    /// For a gzipped file, its content until every box has come.
    plain: Option<File>,
    /// A finished header in a file of its own.
    detached: Option<StagedFile>,
    sink: RawSink,
    len: u64,
}

impl RawWriter {
    /// Writes `header`, which the array follows directly. If `gzipped`, both are compressed and appended to `staged`.
    pub fn new(staged: StagedFile, header: &[u8], dtype: DType, shape: &[usize], gzipped: bool) -> Result<Self> {
        let len = (header.len() + Layout::c_order(dtype, shape)?.len() * dtype.size()) as u64;
        let plain = gzipped.then(|| staged.scratch()).transpose()?;
        let file = plain.as_ref().unwrap_or(staged.file());
        At::new(file, 0).write_all(header).map_err(|error| Error::io(staged.path(), error))?;
        Ok(Self { staged, plain, detached: None, sink: RawSink::new(dtype, shape, header.len() as u64), len })
    }

    /// As [`RawWriter::new`] with `gzipped`, but only the array is compressed.
    pub fn gzipped_after(mut staged: StagedFile, header: &[u8], dtype: DType, shape: &[usize]) -> Result<Self> {
        staged.write_all(header).map_err(|error| Error::io(staged.path(), error))?;
        Self::new(staged, &[], dtype, shape, true)
    }

    /// Publishes `header` after the array.
    pub fn with_detached(self, header: StagedFile) -> Self {
        Self { detached: Some(header), ..self }
    }
}

impl Encoder for RawWriter {
    fn write(&mut self, start: &[usize], from: &View<'_>, stop: &Stop) -> Result<()> {
        self.sink.write(self.plain.as_ref().unwrap_or(self.staged.file()), self.staged.path(), start, from, stop)
    }

    fn finish(self: Box<Self>, stop: &Stop) -> Result<Vec<StagedFile>> {
        if let Some(plain) = &self.plain {
            gzip::compress(plain, self.len, self.staged.file(), self.staged.path(), stop)?;
        }
        Ok([self.staged].into_iter().chain(self.detached).collect())
    }
}
