//! Reads and decodes frames, as the planes of an image.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use voxlane::internal::PerProcess;
use voxlane::{Array, DType, Error, Result};

use super::codecs::Cells;
use super::colour::ybr_to_rgb;
use super::frame::Frame;
use super::mapping::Mapping;
use super::scan::Scan;
use super::source::Source;
use super::stack::{Layout, Place, Slice};
use super::values::{Numbers, value_type};
use crate::chunks::{ChunkReader, Chunks};
use crate::input::{At, damaged};
use crate::memory::{Buffer, no_memory};
use crate::raw::swap_bytes;
use crate::stop::Stop;
use crate::{Dataset, Format, OpenOptions};

/// The frames of some files.
pub(super) struct Store {
    pub scans: Vec<Scan>,
    /// The last compressed file of many frames that was read, inflated into a temporary file.
    inflated: PerProcess<Option<(usize, File)>>,
}

impl Store {
    pub fn new(scans: Vec<Scan>) -> Self {
        Self { scans, inflated: PerProcess::new() }
    }

    /// The cells of a stored frame, in native byte order.
    pub fn cells(&self, place: Place, stop: &Stop) -> Result<Cells> {
        let Slice { scan, frame, .. } = Slice::at(&self.scans, place);
        let stored = self.fetch(place.file, frame, stop);
        let stored = scan.file.check().and(stored)?;
        let mut cells = scan.codec.decode(&scan.file.path, stored, frame.extent.lead, &scan.grid)?;
        if cells.is_ybr {
            ybr_to_rgb(&mut cells.bytes, scan.grid.dtype.size(), cells.bits);
        }
        if cfg!(target_endian = "big") {
            swap_bytes(&mut cells.bytes, scan.grid.dtype.size());
        }
        Ok(cells)
    }

    /// The bytes of a frame of the file `file`, as they are stored.
    fn fetch(&self, file: usize, frame: &Frame, stop: &Stop) -> Result<Buffer> {
        let scan = &self.scans[file];
        let mut source = Source::open(&scan.file.path, scan.deflated, stop)?;
        let mut bytes = Buffer::default();
        if !source.is_packed() || scan.frames.len() == 1 || scan.is_mosaic() {
            for part in &frame.extent.parts {
                source.skip(part.start.saturating_sub(source.at))?;
                source.check_holds(part.end - part.start)?;
                bytes.try_reserve((part.end - part.start) as usize).map_err(|_| no_memory(&scan.file.path))?;
                source.append(part.end - part.start, &mut bytes)?;
            }
            return Ok(bytes);
        }
        let no_room = |error| Error::io(std::env::temp_dir(), error);
        let mut inflated = self.inflated.lock();
        let first = source.at;
        let copy = match inflated.take() {
            Some((own, copy)) if own == file => copy,
            _ => {
                let mut copy = tempfile::tempfile().map_err(no_room)?;
                let end =
                    scan.frames.iter().flat_map(|frame| &frame.extent.parts).map(|part| part.end).fold(first, u64::max);
                source.pass(end - first, |piece| copy.write_all(piece).map_err(no_room))?;
                copy
            }
        };
        let (_, copy) = inflated.insert((file, copy));
        for part in &frame.extent.parts {
            bytes.try_reserve((part.end - part.start) as usize).map_err(|_| no_memory(&scan.file.path))?;
            At::new(copy, part.start - first).take(part.end - part.start).read_to_end(&mut bytes).map_err(no_room)?;
        }
        Ok(bytes)
    }
}

/// What is made of the stored numbers.
pub(super) enum Reading {
    /// What each frame says that they stand for.
    Values,
    /// The colours of a palette.
    Colours,
    /// The same for all frames.
    Mapped(Mapping),
}

/// An image whose planes are frames. One without a frame is zero.
pub(super) struct Planes {
    store: Store,
    planes: Vec<Option<Place>>,
    reading: Reading,
    dtype: DType,
    /// The lengths of the axes before y and x.
    lens: Vec<usize>,
    /// A plane, or all the tiles of a mosaic.
    chunk: Vec<usize>,
}

impl Planes {
    pub fn of_frames(path: &Path, store: Store, layout: Layout<Place>, options: &OpenOptions) -> Result<Dataset> {
        let first = layout.planes[0];
        let reading = match store.scans[first.file].palette {
            Some(_) if options.choice.wants_labels() => Reading::Mapped(Mapping::NONE),
            Some(_) => Reading::Colours,
            None => Reading::Values,
        };
        Self::open(path, store, layout.map(Some), first, reading)
    }

    /// `lowest` is a frame of the lowest slice.
    pub fn open(
        path: &Path,
        store: Store,
        layout: Layout<Option<Place>>,
        lowest: Place,
        reading: Reading,
    ) -> Result<Dataset> {
        let first = Slice::at(&store.scans, lowest);
        let slices = layout.planes.iter().flatten().map(|&place| Slice::at(&store.scans, place));
        let (dtype, samples) = match (&reading, &first.scan.palette) {
            (Reading::Colours, Some(palette)) => (palette.dtype(), 3),
            _ => {
                let frames = slices.map(|slice| (&slice.scan.grid, reading.mapping(slice.frame)));
                (value_type(first.scan.grid.dtype, frames), first.scan.grid.samples)
            }
        };
        let meta = layout.meta(first, samples);
        let shape = layout.shape(first.scan, samples);
        let mut chunk = shape.clone();
        for (axis, side) in layout.axes.iter().zip(&mut chunk) {
            *side = if axis.letter == 'z' && first.scan.is_mosaic() { axis.len } else { 1 };
        }
        let lens = shape[..layout.axes.len()].to_vec();
        let planes = Self { store, planes: layout.planes, reading, dtype, lens, chunk: chunk.clone() };
        Ok(Dataset::new(Format::Dicom, meta, ChunkReader::new(path, dtype, &shape, &chunk, planes)?))
    }

    /// Fills `to` with the values of a whole stored frame.
    fn fill(&self, place: Place, cells: &Cells, to: &mut [u8]) -> Result<()> {
        let Slice { scan, frame, .. } = Slice::at(&self.store.scans, place);
        let numbers = Numbers { grid: &scan.grid, cells };
        if let (Reading::Colours, Some(palette)) = (&self.reading, &scan.palette) {
            numbers.store_colours(palette, to);
            return Ok(());
        }
        let beyond =
            || damaged(&scan.file.path, format!("the pixels have more than the {} stored bits", scan.grid.bits));
        numbers.store(self.reading.mapping(frame), self.dtype, to).ok_or_else(beyond)
    }

    /// Fills `to` with tiles, and decodes a mosaic once for all that follow each other.
    fn fill_tiles(&self, tiles: &[Option<Place>], to: &mut [u8], stop: &Stop) -> Result<()> {
        let mut mosaic = Buffer::default();
        let mut decoded = None;
        for (&place, to) in tiles.iter().flatten().zip(to.chunks_exact_mut(to.len() / tiles.len())) {
            let Slice { scan, frame, .. } = Slice::at(&self.store.scans, place);
            let row = to.len() / scan.size[0];
            let pixel = row / scan.size[1];
            if decoded.replace(place.file) != Some(place.file) {
                let cells = self.store.cells(place, stop)?;
                mosaic = Buffer::zeros(scan.grid.rows * scan.grid.columns * pixel)
                    .map_err(|_| no_memory(&scan.file.path))?;
                self.fill(place, &cells, &mut mosaic)?;
            }
            let rows = mosaic.chunks_exact(scan.grid.columns * pixel).skip(frame.corner[0]);
            to.chunks_exact_mut(row)
                .zip(rows)
                .for_each(|(to, from)| to.copy_from_slice(&from[frame.corner[1] * pixel..][..row]));
        }
        Ok(())
    }
}

impl Reading {
    fn mapping<'a>(&'a self, frame: &'a Frame) -> &'a Mapping {
        if let Self::Mapped(mapping) = self { mapping } else { frame.about.mapping() }
    }
}

/// The number in C order of the plane at `index`, along axes of these lengths.
pub(super) fn plane_number(index: &[usize], lens: &[usize]) -> usize {
    index.iter().zip(lens).fold(0, |number, (index, len)| number * len + index)
}

impl Chunks for Planes {
    fn decode(&self, index: &[usize], stop: &Stop) -> Result<Array> {
        let count = self.chunk[..self.lens.len()].iter().product();
        let planes = &self.planes[plane_number(index, &self.lens)..][..count];
        match planes[0] {
            Some(place) if self.store.scans[place.file].is_mosaic() => {
                let mut array = Array::zeros(self.dtype, &self.chunk)?;
                self.fill_tiles(planes, array.as_bytes_mut(), stop).map(|()| array)
            }
            Some(place) => {
                let cells = self.store.cells(place, stop)?;
                let mut array = Array::zeros(self.dtype, &self.chunk)?;
                self.fill(place, &cells, array.as_bytes_mut()).map(|()| array)
            }
            None => Array::zeros(self.dtype, &self.chunk),
        }
    }
}
