//! Writes the header, then the pixels of all pages without gaps, then the directories, in this machine's byte order.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};

use flate2::{Compression, write::ZlibEncoder};
use rayon::prelude::*;
use voxlane::internal::in_pool;
use voxlane::{Error, Result, View};

use super::grid::Grid;
use super::tag::{self, kind};
use crate::format::Target;
use crate::input::At;
use crate::memory::Buffer;
use crate::raw::RawSink;
use crate::staging::StagedFile;
use crate::stop::Stop;
use crate::writer::Encoder;

/// Where the pixels start. It leaves room for either header, so BigTIFF can be chosen last.
const DATA: u64 = 16;
/// The bytes of strips that are compressed side by side.
const BATCH: usize = 8 << 20;
/// Higher levels gain little on noisy voxels, and take several times as long.
const LEVEL: Compression = Compression::new(2);
/// More than a directory takes in classic TIFF, apart from its texts and its list of strips.
const DIRECTORY: u64 = 320;

/// What the directories say besides the layout.
pub(super) struct Labels {
    pub description: String,
    /// The text of the private tag.
    pub record: String,
    /// Along y and x.
    pub resolution: [[u32; 2]; 2],
}

pub(super) struct TiffWriter {
    staged: StagedFile,
    /// For a compressed file, the pixels until every box has come.
    plain: Option<File>,
    sink: RawSink,
    grid: Grid,
    pages: usize,
    labels: Labels,
}

/// A tag, its type, the number of its values, and their bytes.
type Entry = (u16, u16, usize, Vec<u8>);

/// An offset or a count.
fn word(value: u64, is_big: bool) -> Vec<u8> {
    if is_big { value.to_ne_bytes().into() } else { (value as u32).to_ne_bytes().into() }
}

/// The bytes of a directory that lies at `offset`, followed by the values that do not fit into it.
fn directory(mut entries: Vec<Entry>, offset: u64, is_last: bool, is_big: bool) -> Vec<u8> {
    entries.sort_by_key(|entry| entry.0);
    let size = if is_big { 8 } else { 4 };
    let mut bytes = if is_big { word(entries.len() as u64, true) } else { (entries.len() as u16).to_ne_bytes().into() };
    let end = offset + (bytes.len() + entries.len() * (4 + 2 * size) + size) as u64;
    let mut outside = Vec::new();
    for (tag, kind, count, mut values) in entries {
        if values.len() > size {
            let place = word(end + outside.len() as u64, is_big);
            outside.append(&mut values);
            outside.resize(outside.len().next_multiple_of(2), 0);
            values = place;
        }
        values.resize(size, 0);
        bytes.extend([&tag.to_ne_bytes()[..], &kind.to_ne_bytes(), &word(count as u64, is_big), &values].concat());
    }
    [bytes, word(if is_last { 0 } else { end + outside.len() as u64 }, is_big), outside].concat()
}

impl TiffWriter {
    pub fn new(target: &Target<'_>, grid: Grid, pages: usize, labels: Labels) -> Result<Self> {
        let staged = StagedFile::create(target.path, target.options)?;
        let plain = (target.options.compress == Some(true)).then(|| staged.scratch()).transpose()?;
        Ok(Self { staged, plain, sink: RawSink::new(target.dtype, target.shape, DATA), grid, pages, labels })
    }

    fn failed(&self, error: io::Error) -> Error {
        Error::io(self.staged.path(), error)
    }

    /// Where each plain strip starts, and where the last ends.
    fn plain_bounds(&self) -> Vec<u64> {
        let mut bounds = vec![DATA];
        for strip in 0..self.pages * self.grid.pieces().0 {
            bounds.push(bounds[strip] + (self.grid.rows(strip) * self.grid.row_bytes()) as u64);
        }
        bounds
    }

    /// Compresses the strips of `plain` into the file, and gives their new bounds.
    fn compress(&self, plain: &File, stop: &Stop) -> Result<Vec<u64>> {
        let (from, mut bounds) = (self.plain_bounds(), vec![DATA]);
        let deflate = |strip: usize| {
            let mut bytes = Buffer::zeros((from[strip + 1] - from[strip]) as usize)?;
            At::new(plain, from[strip]).read_exact(&mut bytes)?;
            let mut deflated = Buffer::with_capacity(bytes.len() + bytes.len() / 8)?;
            let mut encoder = ZlibEncoder::new(&mut *deflated, LEVEL);
            encoder.write_all(&bytes)?;
            encoder.finish()?;
            Ok(deflated)
        };
        let batch = (BATCH / (self.grid.piece_height * self.grid.row_bytes())).clamp(1, 1024);
        let (strips, mut file) = (from.len() - 1, At::new(self.staged.file(), DATA));
        for first in (0..strips).step_by(batch) {
            stop.check()?;
            let done: io::Result<Vec<_>> =
                in_pool(|| (first..strips.min(first + batch)).into_par_iter().map(deflate).collect());
            for bytes in done.map_err(|error| self.failed(error))? {
                file.write_all(&bytes).map_err(|error| self.failed(error))?;
                bounds.push(bounds[bounds.len() - 1] + bytes.len() as u64);
            }
        }
        Ok(bounds)
    }

    /// The tags of a page whose strips have these `bounds`.
    fn entries(&self, bounds: &[u64], is_first: bool, is_big: bool) -> Vec<Entry> {
        let (grid, labels) = (&self.grid, &self.labels);
        let shorts = |tag, value: usize, count| (tag, kind::SHORT, count, (value as u16).to_ne_bytes().repeat(count));
        let long = |tag, value: usize| (tag, kind::LONG, 1, word(value as u64, false));
        let ratio = |tag, terms: [u32; 2]| (tag, kind::RATIONAL, 1, terms.map(u32::to_ne_bytes).concat());
        let text = |tag, text: &str| (tag, kind::ASCII, text.len() + 1, [text.as_bytes(), &[0]].concat());
        let per_strip = |tag, value: fn(&[u64]) -> u64| {
            let values = bounds.windows(2).flat_map(|strip| word(value(strip), is_big)).collect();
            (tag, if is_big { kind::LONG8 } else { kind::LONG }, bounds.len() - 1, values)
        };
        let format = if grid.dtype.is_float() { 3 } else { 1 + usize::from(grid.dtype.is_signed_integer()) };
        let mut entries = vec![
            long(tag::WIDTH, grid.width),
            long(tag::HEIGHT, grid.height),
            shorts(tag::BITS, grid.bits, grid.samples),
            shorts(tag::COMPRESSION, if self.plain.is_some() { 8 } else { 1 }, 1),
            shorts(tag::PHOTOMETRIC, if grid.samples > 1 { 2 } else { 1 }, 1),
            per_strip(tag::STRIP_OFFSETS, |strip| strip[0]),
            shorts(tag::SAMPLES, grid.samples, 1),
            long(tag::ROWS_PER_STRIP, grid.piece_height),
            per_strip(tag::STRIP_BYTES, |strip| strip[1] - strip[0]),
            ratio(tag::X_RESOLUTION, labels.resolution[1]),
            ratio(tag::Y_RESOLUTION, labels.resolution[0]),
            shorts(tag::PLANAR, 1, 1),
            shorts(tag::RESOLUTION_UNIT, 1, 1),
            shorts(tag::SAMPLE_FORMAT, format, grid.samples),
        ];
        // A fourth sample is alpha.
        entries.extend((grid.samples == 4).then(|| shorts(tag::EXTRA_SAMPLES, 2, 1)));
        if is_first {
            entries.extend([text(tag::DESCRIPTION, &labels.description), text(tag::VOXLANE, &labels.record)]);
        }
        entries
    }

    /// Writes the directories and the header, for strips with these `bounds`.
    fn complete(&self, bounds: &[u64]) -> io::Result<()> {
        let (start, strips) = (bounds[bounds.len() - 1].next_multiple_of(2), self.grid.pieces().0);
        let lists = self.labels.description.len() + self.labels.record.len() + 8 * bounds.len();
        let is_big = start + DIRECTORY * self.pages as u64 + lists as u64 > u32::MAX.into();

        let (mut file, mut offset) = (BufWriter::new(At::new(self.staged.file(), start)), start);
        for page in 0..self.pages {
            let entries = self.entries(&bounds[page * strips..][..=strips], page == 0, is_big);
            let bytes = directory(entries, offset, page + 1 == self.pages, is_big);
            file.write_all(&bytes)?;
            offset += bytes.len() as u64;
        }
        file.flush()?;
        let order = if cfg!(target_endian = "big") { *b"MM" } else { *b"II" };
        let version: &[u16] = if is_big { &[43, 8, 0] } else { &[42] };
        At::new(self.staged.file(), 0)
            .write_all(&[&order[..], bytemuck::cast_slice(version), &word(start, is_big)].concat())
    }
}

impl Encoder for TiffWriter {
    fn write(&mut self, start: &[usize], from: &View<'_>, stop: &Stop) -> Result<()> {
        self.sink.write(self.plain.as_ref().unwrap_or(self.staged.file()), self.staged.path(), start, from, stop)
    }

    fn finish(self: Box<Self>, stop: &Stop) -> Result<Vec<StagedFile>> {
        let bounds = match &self.plain {
            Some(plain) => self.compress(plain, stop)?,
            None => self.plain_bounds(),
        };
        self.complete(&bounds).map_err(|error| self.failed(error))?;
        Ok(vec![self.staged])
    }
}
