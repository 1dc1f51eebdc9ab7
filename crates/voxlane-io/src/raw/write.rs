//! Writes a header and a dense array, in C order and this machine's byte order, from boxes in any order.

use std::fs::File;
use std::io::Write;

use voxlane::{DType, Error, Layout, Result, View};

use super::{Placement, values};
use crate::gzip;
use crate::input::At;
use crate::staging::StagedFile;
use crate::stop::Stop;
use crate::tiles::slabs;
use crate::writer::Encoder;

/// The most bytes that are rearranged in memory at a time.
const SLAB: usize = 8 << 20;

/// The [`Encoder`] of a dense array.
pub(crate) struct RawWriter {
    staged: StagedFile,
    /// For a gzipped file, its content until every box has come.
    plain: Option<File>,
    /// A finished header in a file of its own.
    detached: Option<StagedFile>,
    stored: DType,
    placement: Placement,
    offset: u64,
    bytes: u64,
}

impl RawWriter {
    /// Writes `header`, which the array follows directly. `stored` is the array's type, or `u8` for `bool`, or `f32`
    /// for `f16`.
    pub fn new(staged: StagedFile, header: &[u8], stored: DType, shape: &[usize], gzipped: bool) -> Result<Self> {
        let bytes = (Layout::c_order(stored, shape)?.len() * stored.size()) as u64;
        let plain = gzipped.then(|| staged.scratch()).transpose()?;
        let placement = Placement::new(stored.size(), shape);
        let writer = Self { staged, plain, detached: None, stored, placement, offset: header.len() as u64, bytes };
        writer.put(0, header)?;
        Ok(writer)
    }

    /// Publishes `header` after the array.
    pub fn with_detached(self, header: StagedFile) -> Self {
        Self { detached: Some(header), ..self }
    }

    fn put(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let file = self.plain.as_ref().unwrap_or(self.staged.file());
        At::new(file, offset).write_all(bytes).map_err(|error| Error::io(self.staged.path(), error))
    }
}

impl Encoder for RawWriter {
    fn write(&mut self, start: &[usize], from: &View<'_>, stop: &Stop) -> Result<()> {
        for slab in slabs(from.shape(), SLAB / self.stored.size()) {
            stop.check()?;
            let (part, copy) = (from.slice(&slab.start, &slab.shape), &mut None);
            let dense = match part.as_bytes() {
                Some(bytes) => bytes,
                None => copy.insert(part.to_array()?).as_bytes(),
            };
            let changed = values::for_storage(from.dtype(), self.stored, dense);
            let mut bytes = changed.as_deref().unwrap_or(dense);
            let origin = slab.start_from(start);
            for stretch in self.placement.stretches(&slab.shape, 0, SLAB) {
                let run;
                (run, bytes) = bytes.split_at(stretch.elements() * self.stored.size());
                self.put(self.offset + self.placement.offset(&stretch.start_from(&origin)), run)?;
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>, stop: &Stop) -> Result<Vec<StagedFile>> {
        if let Some(plain) = &self.plain {
            gzip::compress(plain, self.offset + self.bytes, self.staged.file(), self.staged.path(), stop)?;
        }
        Ok([self.staged].into_iter().chain(self.detached).collect())
    }
}
