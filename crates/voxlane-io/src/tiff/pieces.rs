//! Delivers strips and tiles as the chunks of an array.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use voxlane::{Array, Layout, Result, ViewMut};

use super::codec::Codec;
use super::grid::Grid;
use super::page::{Page, Piece};
use super::predictor::{self, Predictor};
use crate::changes::Watched;
use crate::chunks::{ChunkReader, Chunks};
use crate::input::{At, Input, damaged};
use crate::memory::Buffer;
use crate::raw::swap_bytes;
use crate::stop::Stop;

/// More than a codec adds to a piece of any size.
const OVERHEAD: usize = 4096;

/// The pages of an image, which have one size and type.
pub(super) struct Pages {
    pub pages: Vec<Page>,
    /// For each page its file, unless that is the one that was opened. It is open only while it is read.
    pub files: Vec<Option<Arc<Watched>>>,
    /// The element of pieces that were left out, unless it is 0.
    pub absent: Option<Array>,
}

pub(super) struct Pieces {
    input: Input,
    pages: Pages,
    /// How the array is cut: as every page is, or not at all if they differ.
    grid: Grid,
    shape: Vec<usize>,
    page_axes: [Option<usize>; 4],
}

impl Pieces {
    /// The `pages` fill `shape` in C order.
    pub fn reader(input: Input, mut pages: Pages, shape: &[usize]) -> Result<ChunkReader<Self>> {
        pages.pages.iter_mut().for_each(Page::recut);
        let first = pages.pages[0].grid;
        let grid = if pages.pages.iter().all(|page| page.grid == first) { first } else { first.uncut() };
        let misfit = || input.damaged(format!("the shape {shape:?} does not fit the TIFF's pages"));
        let page_axes = grid.axes_in(shape).ok_or_else(misfit)?;
        let path = input.path.clone();
        let pieces = Self { input, pages, grid, shape: shape.to_vec(), page_axes };
        ChunkReader::new(&path, grid.dtype, shape, &pieces.shape_of(grid.piece_height), pieces)
    }

    /// The shape of a chunk of which `rows` are decoded.
    fn shape_of(&self, rows: usize) -> Vec<usize> {
        let mut shape = vec![1; self.shape.len()];
        for (axis, len) in self.page_axes.into_iter().zip([1, rows, self.grid.piece_width, self.grid.samples]) {
            if let Some(axis) = axis {
                shape[axis] = len;
            }
        }
        shape
    }

    /// Fills `into`, which is all zeros, with the rows of a piece that lie inside its page.
    fn fill(&self, input: &Input, page: &Page, number: usize, into: &mut [u8]) -> Result<()> {
        if page.pieces[number].len > 0 {
            return restore(input, page, number, into).map_err(|error| match error.kind() {
                kind if kind == io::ErrorKind::OutOfMemory || error.raw_os_error().is_some() => input.error(error),
                _ => undecodable(&input.path, page.pieces[number], &error),
            });
        }
        if let Some(absent) = self.pages.absent.as_ref().map(Array::as_bytes) {
            into.chunks_exact_mut(absent.len()).for_each(|element| element.copy_from_slice(absent));
        }
        Ok(())
    }

    /// Fills `into` with a whole plane of a page.
    fn assemble(&self, input: &Input, page: &Page, plane: usize, into: &mut [u8], stop: &Stop) -> Result<()> {
        let grid = &page.grid;
        let (down, across) = grid.pieces();
        let mut into = ViewMut::from_bytes(into, Layout::c_order(grid.dtype, &grid.shape()[1..])?)?;
        for place in 0..down * across {
            stop.check()?;
            let corner = [place / across * grid.piece_height, place % across * grid.piece_width, 0];
            let mut piece = Array::zeros(grid.dtype, &[grid.rows(place), grid.piece_width, grid.samples])?;
            self.fill(input, page, plane * down * across + place, piece.as_bytes_mut())?;
            let inside = [grid.rows(place), grid.piece_width.min(grid.width - corner[1]), grid.samples];
            into.slice_mut(&corner, &inside).copy_from(&piece.view().slice(&[0; 3], &inside));
        }
        Ok(())
    }

    fn chunk(&self, input: &Input, page: &Page, index: &[usize], stop: &Stop) -> Result<Array> {
        let grid = &self.grid;
        let [plane, y, x, _] = self.page_axes.map(|axis| axis.map_or(0, |axis| index[axis]));
        let (down, across) = grid.pieces();
        let number = (plane * down + y) * across + x;
        let mut chunk = Array::zeros(grid.dtype, &self.shape_of(grid.rows(number)))?;
        if page.grid != *grid {
            self.assemble(input, page, plane, chunk.as_bytes_mut(), stop)?;
        } else if grid.width > 1 || grid.piece_width == 1 {
            self.fill(input, page, number, chunk.as_bytes_mut())?;
        } else {
            // The page is one pixel wide, and its tiles are wider.
            let mut tile = Array::zeros(grid.dtype, &[grid.rows(number), grid.piece_width, grid.samples])?;
            self.fill(input, page, number, tile.as_bytes_mut())?;
            let column = tile.view().slice(&[0; 3], &[grid.rows(number), 1, grid.samples]).to_array()?;
            chunk.as_bytes_mut().copy_from_slice(column.as_bytes());
        }
        Ok(chunk)
    }
}

fn undecodable(path: &Path, piece: Piece, error: &io::Error) -> voxlane::Error {
    damaged(path, format!("the strip or tile at byte {} cannot be decoded ({error})", piece.offset))
}

/// Fills `into` with the first rows of a piece, still predicted and packed.
fn load(input: &Input, page: &Page, number: usize, into: &mut [u8]) -> io::Result<()> {
    let Piece { offset, len } = page.pieces[number];
    let mut file = At::new(&input.file, offset);
    if page.codec == Codec::None && !page.is_reversed {
        return file.read_exact(into);
    }
    // A fax of single dots and a JPEG of noise grow more than the others.
    let growth = if matches!(page.codec, Codec::Fax(_) | Codec::Jpeg(_)) { 32 } else { 2 };
    let most = growth * (page.grid.piece_height * page.grid.row_bytes() + OVERHEAD);
    let mut stored = Buffer::zeros(len.min(most as u64) as usize)?;
    file.read_exact(&mut stored)?;
    if page.is_reversed {
        stored.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
    }
    page.codec.decode(&stored, &page.grid, into)
}

/// Fills `into` with the elements of the first rows of a piece.
fn restore(input: &Input, page: &Page, number: usize, into: &mut [u8]) -> io::Result<()> {
    let grid = &page.grid;
    let (size, row_bytes) = (grid.dtype.size(), grid.row_bytes());
    if !grid.is_whole() {
        let mut packed = Buffer::zeros(grid.rows(number) * row_bytes)?;
        load(input, page, number, &mut packed)?;
        let rows = packed.chunks_exact(row_bytes).zip(into.chunks_exact_mut(into.len() / grid.rows(number)));
        rows.for_each(|(packed, row)| predictor::unpack(packed, grid.bits, row, size));
        return Ok(());
    }
    load(input, page, number, into)?;
    if page.predictor != Predictor::Float && page.big_endian != cfg!(target_endian = "big") {
        swap_bytes(into, size);
    }
    let rows = into.chunks_exact_mut(row_bytes);
    match page.predictor {
        Predictor::None => {}
        Predictor::Integer => rows.for_each(|row| predictor::accumulate(row, size, grid.samples)),
        Predictor::Float => rows.for_each(|row| predictor::restore_floats(row, size, grid.samples)),
    }
    Ok(())
}

impl Chunks for Pieces {
    fn check_unchanged(&self) -> Result<()> {
        self.input.check_unchanged()
    }

    fn decode(&self, index: &[usize], stop: &Stop) -> Result<Array> {
        let outer = (0..index.len()).filter(|&axis| !self.page_axes.contains(&Some(axis)));
        let number = outer.fold(0, |number, axis| number * self.shape[axis] + index[axis]);
        let page = &self.pages.pages[number];
        let Some(file) = &self.pages.files[number] else { return self.chunk(&self.input, page, index, stop) };
        let chunk = Input::open_plain(&file.path).and_then(|input| self.chunk(&input, page, index, stop));
        file.check().and(chunk)
    }
}
