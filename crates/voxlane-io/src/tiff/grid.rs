//! The size and type of a page, and how it is cut into pieces: strips or tiles.

use voxlane::{DType, Error, Result};

use super::directory::Tags;
use super::tag;

/// More bytes than any page has. Below it, no arithmetic on a [`Grid`] overflows.
const MAX_PAGE: u128 = (usize::MAX >> 8) as u128;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Grid {
    pub dtype: DType,
    pub bits: usize,
    /// The samples of a pixel, if each has a plane of its own; or else 1.
    pub planes: usize,
    pub height: usize,
    pub width: usize,
    /// The samples of a pixel, if they lie side by side; or else 1.
    pub samples: usize,
    pub piece_height: usize,
    pub piece_width: usize,
    pub is_tiled: bool,
}

pub(super) fn unsupported(tags: Tags<'_>, what: String) -> Error {
    let remedy = "save it with whole-byte samples, and with no compression or LZW, deflate, PackBits or zstd";
    tags.tiff.refuse(format!("TIFF with {what} is not supported; {remedy}"))
}

fn bits(tags: Tags<'_>, samples: u64) -> Result<u64> {
    let mut bits = tags.numbers(tag::BITS, samples.clamp(1, 4) as usize)?;
    // LSM has the offset of two numbers where they themselves belong.
    let is_lsm_pair = tags.tiff.page(0).has(tag::LSM_INFO) && tags.count(tag::BITS) == 2;
    if is_lsm_pair && !matches!(bits[..], [8, 8] | [16, 16] | [32, 32]) {
        let pair = tags.pointed_to(tag::BITS, 4)?;
        bits = vec![pair.integer(0, 2), pair.integer(2, 2)];
    }
    if bits.iter().any(|one| *one != bits[0]) {
        return Err(unsupported(tags, format!("samples of {bits:?} bits")));
    }
    Ok(bits.first().copied().unwrap_or(1))
}

fn sample_type(tags: Tags<'_>, bits: u64) -> Result<DType> {
    Ok(match (tags.number(tag::SAMPLE_FORMAT, 1)?, bits) {
        (1 | 4, 1) => DType::Bool,
        (1 | 4, 2..=8) => DType::U8,
        (1 | 4, 9..=16) => DType::U16,
        (1 | 4, 32) => DType::U32,
        (1 | 4, 64) => DType::U64,
        (2, 8) => DType::I8,
        (2, 16) => DType::I16,
        (2, 32) => DType::I32,
        (2, 64) => DType::I64,
        (3, 16) => DType::F16,
        (3, 32) => DType::F32,
        (3, 64) => DType::F64,
        (5 | 6, _) => return Err(unsupported(tags, "complex samples".into())),
        (format, _) => return Err(unsupported(tags, format!("samples of {bits} bits in the format {format}"))),
    })
}

impl Grid {
    pub fn parse(tags: Tags<'_>) -> Result<Self> {
        let [height, width] = [tags.number(tag::HEIGHT, 0)?, tags.number(tag::WIDTH, 0)?];
        let samples = tags.number(tag::SAMPLES, 1)?;
        let bits = bits(tags, samples)?;
        let dtype = sample_type(tags, bits)?;
        let is_tiled = tags.has(tag::TILE_WIDTH);
        let [rows, columns] = match (is_tiled, tags.number(tag::ROWS_PER_STRIP, 0)?) {
            (true, _) => [tags.number(tag::TILE_HEIGHT, 0)?, tags.number(tag::TILE_WIDTH, 0)?],
            (false, rows) => [if (1..height).contains(&rows) { rows } else { height }, width],
        };
        let factors = [height.max(rows), width.max(columns), samples, 8].map(u128::from);
        let bytes = factors.into_iter().fold(1, u128::saturating_mul);
        if [height, width, samples, rows, columns].contains(&0) || bytes > MAX_PAGE {
            let claim = format!("{height} by {width} pixels of {samples} samples in pieces of {rows} by {columns}");
            return Err(tags.tiff.input.damaged(format!("a TIFF page claims {claim}")));
        }
        let [planes, samples] = if tags.number(tag::PLANAR, 1)? == 2 { [samples, 1] } else { [1, samples] };
        let [bits, planes, height, width, samples, piece_height, piece_width] =
            [bits, planes, height, width, samples, rows, columns].map(|len| len as usize);
        Ok(Self { dtype, bits, planes, height, width, samples, piece_height, piece_width, is_tiled })
    }

    /// The same page in one strip for each plane. Pages that agree in that can be stacked.
    pub fn uncut(self) -> Self {
        Self { piece_height: self.height, piece_width: self.width, is_tiled: false, ..self }
    }

    pub fn shape(&self) -> [usize; 4] {
        [self.planes, self.height, self.width, self.samples]
    }

    pub fn elements(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether the samples take whole elements.
    pub fn is_whole(&self) -> bool {
        self.bits == 8 * self.dtype.size()
    }

    /// The stored bytes of one row of a piece.
    pub fn row_bytes(&self) -> usize {
        (self.piece_width * self.samples * self.bits).div_ceil(8)
    }

    /// How many pieces a plane has from top to bottom, and from left to right.
    pub fn pieces(&self) -> (usize, usize) {
        (self.height.div_ceil(self.piece_height), self.width.div_ceil(self.piece_width))
    }

    /// The rows of the piece `number` that lie inside the page.
    pub fn rows(&self, number: usize) -> usize {
        let (down, across) = self.pieces();
        self.piece_height.min(self.height - number / across % down * self.piece_height)
    }

    /// For each of a page's four axes, the one of `shape` that it is; none for one of length 1. The result is `None` if
    /// `shape` does not end in the page's, leaving aside axes of length 1.
    pub fn axes_in(&self, shape: &[usize]) -> Option<[Option<usize>; 4]> {
        let mut long = (0..shape.len()).rev().filter(|&axis| shape[axis] != 1);
        let mut axes = [None; 4];
        for (axis, len) in axes.iter_mut().zip(self.shape()).rev().filter(|(_, len)| *len != 1) {
            *axis = Some(long.next().filter(|&axis| shape[axis] == len)?);
        }
        Some(axes)
    }

    /// Whether it could be the `full` page, shrunk by one factor along both axes.
    pub fn is_level_of(&self, full: &Self) -> bool {
        let kind = |grid: &Self| (grid.dtype, grid.planes, grid.samples);
        let [height, width] = [self.height, self.width].map(|len| len as f64);
        let [tall, wide] = [full.height, full.width].map(|len| len as f64);
        // Either length may have been rounded either way.
        let is_similar = (height * wide - width * tall).abs() <= tall + wide;
        let is_smaller = height <= tall && width <= wide && self.elements() < full.elements();
        kind(self) == kind(full) && is_smaller && is_similar
    }
}
