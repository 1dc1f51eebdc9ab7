//! Delivers strips and tiles as the chunks of an array.

use std::io::{self, Read};

use voxlane::{Array, Result};

use super::codec::{self, Predictor};
use super::page::{Grid, Page};
use crate::chunks::Chunks;
use crate::input::{At, Input};
use crate::memory::Buffer;
use crate::raw::swap_bytes;
use crate::stop::Stop;

/// No codec makes a piece longer than twice its size and this.
const OVERHEAD: usize = 4096;
/// The most that is decoded of the rows below a page's edge, in search of the checksum.
const MAX_PADDING: usize = 4 << 20;

/// For each of a page's four axes, the one of `shape` that it is; none for one of length 1. The result is `None` if
/// `shape` does not end in the page's, leaving aside axes of length 1.
pub(super) fn page_axes(shape: &[usize], grid: &Grid) -> Option<[Option<usize>; 4]> {
    let mut long = (0..shape.len()).rev().filter(|&axis| shape[axis] != 1);
    let mut axes = [None; 4];
    for (axis, len) in axes.iter_mut().zip(grid.shape()).rev().filter(|(_, len)| *len != 1) {
        *axis = Some(long.next().filter(|&axis| shape[axis] == len)?);
    }
    Some(axes)
}

pub(super) struct Pieces {
    input: Input,
    pages: Vec<Page>,
    grid: Grid,
    big_endian: bool,
    shape: Vec<usize>,
    page_axes: [Option<usize>; 4],
}

impl Pieces {
    /// The `pages` have one grid, and fill `shape` in C order.
    pub fn new(input: Input, pages: Vec<Page>, shape: &[usize], big_endian: bool) -> Result<Self> {
        let misfit = || input.damaged(format!("the shape {shape:?} does not fit the TIFF's pages"));
        let grid = pages.first().ok_or_else(misfit)?.grid;
        let page_axes = page_axes(shape, &grid).ok_or_else(misfit)?;
        // Pieces may share their bytes, so each can be possible while the whole is not.
        let least = |page: &Page| -> u128 {
            let present = (0..page.pieces.len()).filter(|&number| page.pieces[number].1 > 0);
            let bytes: u128 = present.map(|number| (grid.rows(number) * grid.row_bytes()) as u128).sum();
            bytes / u128::from(page.codec.max_ratio())
        };
        input.check_holds(pages.iter().map(least).sum(), &format!("the shape {shape:?} of {}", grid.dtype))?;
        Ok(Self { input, pages, grid, big_endian, shape: shape.to_vec(), page_axes })
    }

    pub fn chunk_shape(&self) -> Vec<usize> {
        self.shape_of(self.grid.piece_height)
    }

    /// The shape of a piece of which `rows` are decoded.
    fn shape_of(&self, rows: usize) -> Vec<usize> {
        let mut shape = vec![1; self.shape.len()];
        for (axis, len) in self.page_axes.into_iter().zip([1, rows, self.grid.piece_width, self.grid.samples]) {
            if let Some(axis) = axis {
                shape[axis] = len;
            }
        }
        shape
    }

    /// Fills `into` with the first rows of a piece, still predicted and packed.
    fn load(&self, page: &Page, number: usize, into: &mut [u8]) -> io::Result<()> {
        let (offset, len) = page.pieces[number];
        if len == 0 {
            return Ok(());
        }
        let whole = self.grid.piece_height * self.grid.row_bytes();
        let mut stored = Buffer::zeros(len.min((2 * whole + OVERHEAD) as u64) as usize)?;
        At::new(&self.input.file, offset).read_exact(&mut stored)?;
        if page.is_reversed {
            stored.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
        page.codec.decode(&stored, into, (whole - into.len()).min(MAX_PADDING))
    }

    /// Fills `into` with the first `rows` of a piece.
    fn fill(&self, page: &Page, number: usize, rows: usize, into: &mut [u8]) -> io::Result<()> {
        let grid = &self.grid;
        let (size, row_bytes) = (grid.dtype.size(), grid.row_bytes());
        if grid.bits != 8 * size {
            let mut packed = Buffer::zeros(rows * row_bytes)?;
            self.load(page, number, &mut packed)?;
            let rows = packed.chunks_exact(row_bytes).zip(into.chunks_exact_mut(into.len() / rows));
            rows.for_each(|(packed, row)| codec::unpack(packed, grid.bits, row, size));
            return Ok(());
        }
        self.load(page, number, into)?;
        if page.predictor != Predictor::Float && self.big_endian != cfg!(target_endian = "big") {
            swap_bytes(into, size);
        }
        let rows = into.chunks_exact_mut(row_bytes);
        match page.predictor {
            Predictor::None => {}
            Predictor::Integer => rows.for_each(|row| codec::accumulate(row, size, grid.samples)),
            Predictor::Float => rows.for_each(|row| codec::restore_floats(row, size, grid.samples)),
        }
        Ok(())
    }
}

impl Chunks for Pieces {
    fn check_unchanged(&self) -> Result<()> {
        self.input.check_unchanged()
    }

    fn decode(&self, index: &[usize], _stop: &Stop) -> Result<Array> {
        let grid = &self.grid;
        let outer = (0..index.len()).filter(|&axis| !self.page_axes.contains(&Some(axis)));
        let page = outer.fold(0, |page, axis| page * self.shape[axis] + index[axis]);
        let [plane, y, x, _] = self.page_axes.map(|axis| axis.map_or(0, |axis| index[axis]));
        let (down, across) = grid.pieces();
        let number = (plane * down + y) * across + x;
        let rows = grid.rows(number);

        let (shape, stored) = (self.shape_of(rows), [rows, grid.piece_width, grid.samples]);
        let is_as_stored = grid.width > 1 || grid.piece_width == 1;
        let mut piece = Array::zeros(grid.dtype, if is_as_stored { &shape } else { &stored })?;
        self.fill(&self.pages[page], number, rows, piece.as_bytes_mut()).map_err(|error| {
            if error.raw_os_error().is_some() || error.kind() == io::ErrorKind::OutOfMemory {
                return self.input.error(error);
            }
            self.input.damaged(format!("piece {number} of page {page} cannot be decoded ({error})"))
        })?;
        if is_as_stored {
            return Ok(piece);
        }
        // The page is one pixel wide, and its tiles are wider.
        let mut column = Array::zeros(grid.dtype, &shape)?;
        column
            .as_bytes_mut()
            .copy_from_slice(piece.view().slice(&[0; 3], &[rows, 1, grid.samples]).to_array()?.as_bytes());
        Ok(column)
    }
}
