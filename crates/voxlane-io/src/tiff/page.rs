//! What a directory says about its pixels, checked against the size of the file.

use voxlane::{DType, Error, Result};

use super::codec::{Codec, Predictor};
use super::directory::{Directory, Parser, tag};

/// More bytes than any page has. Below it, no arithmetic on a [`Grid`] overflows.
const MAX_PAGE: u128 = (usize::MAX >> 8) as u128;
/// The largest tile that a sparse file may leave out.
const MAX_ABSENT: usize = 4 << 20;

/// The size and type of a page, and how it is cut into pieces: strips or tiles.
#[derive(Clone, Copy, PartialEq)]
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

impl Grid {
    pub fn shape(&self) -> [usize; 4] {
        [self.planes, self.height, self.width, self.samples]
    }

    pub fn elements(&self) -> usize {
        self.shape().iter().product()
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
}

/// A page and the place of its pieces.
pub(super) struct Page {
    pub grid: Grid,
    pub codec: Codec,
    pub predictor: Predictor,
    /// Whether the bits of each stored byte are in reverse order.
    pub is_reversed: bool,
    /// The offset and the length of each piece. One of length 0 is all zeros.
    pub pieces: Vec<(u64, u64)>,
}

/// The numbers of the directories that make the stack: the first at full resolution, and all of its size and type.
pub(super) fn main_pages(parser: &Parser<'_>, directories: &[Directory]) -> Result<Vec<usize>> {
    const REDUCED_OR_MASK: u64 = 0b101;
    let (mut numbers, mut first) = (Vec::new(), None);
    for (number, directory) in directories.iter().enumerate() {
        if parser.number(directory, tag::SUBFILE_TYPE, 0)? & REDUCED_OR_MASK != 0 {
            continue;
        }
        let tags = [tag::WIDTH, tag::HEIGHT, tag::SAMPLES, tag::BITS, tag::SAMPLE_FORMAT];
        let look = tags.iter().map(|&tag| parser.number(directory, tag, 1)).collect::<Result<Vec<_>>>()?;
        if *first.get_or_insert_with(|| look.clone()) == look {
            numbers.push(number);
        }
    }
    Ok(if numbers.is_empty() { vec![0] } else { numbers })
}

/// Where the pages start, if together they are one plain array.
pub(super) fn dense_start(pages: &[Page]) -> Option<u64> {
    let start = pages.first()?.dense_start()?;
    let mut next = start;
    for page in pages {
        page.dense_start().filter(|&own| own == next)?;
        next += (page.grid.elements() * page.grid.dtype.size()) as u64;
    }
    Some(start)
}

fn unsupported(parser: &Parser<'_>, what: String) -> Error {
    let remedy = "save it with whole-byte samples, and with no compression or LZW, deflate, PackBits or zstd";
    Error::format(&parser.input.path, format!("TIFF with {what} is not supported; {remedy}"))
}

fn sample_type(parser: &Parser<'_>, directory: &Directory) -> Result<(DType, usize)> {
    let bits = parser.numbers(directory, tag::BITS, 4)?;
    if bits.iter().any(|one| *one != bits[0]) {
        return Err(unsupported(parser, format!("samples of {bits:?} bits")));
    }
    let bits = bits.first().copied().unwrap_or(1);
    let dtype = match (parser.number(directory, tag::SAMPLE_FORMAT, 1)?, bits) {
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
        (5 | 6, _) => return Err(unsupported(parser, "complex samples".into())),
        (format, _) => return Err(unsupported(parser, format!("samples of {bits} bits in the format {format}"))),
    };
    Ok((dtype, bits as usize))
}

fn grid(parser: &Parser<'_>, directory: &Directory) -> Result<Grid> {
    let number = |tag, default| parser.number(directory, tag, default);
    let (dtype, bits) = sample_type(parser, directory)?;
    let (height, width, samples) = (number(tag::HEIGHT, 0)?, number(tag::WIDTH, 0)?, number(tag::SAMPLES, 1)?);
    let is_tiled = directory.has(tag::TILE_WIDTH);
    let (rows, columns) = match is_tiled {
        true => (number(tag::TILE_HEIGHT, 0)?, number(tag::TILE_WIDTH, 0)?),
        false => {
            (Some(number(tag::ROWS_PER_STRIP, 0)?).filter(|rows| (1..height).contains(rows)).unwrap_or(height), width)
        }
    };
    let bytes =
        [height.max(rows), width.max(columns), samples, 8].map(u128::from).into_iter().fold(1, u128::saturating_mul);
    if [height, width, samples, rows, columns].contains(&0) || bytes > MAX_PAGE {
        let claim = format!("{height} by {width} pixels of {samples} samples in pieces of {rows} by {columns}");
        return Err(parser.input.damaged(format!("a TIFF page claims {claim}")));
    }
    let (planes, samples) = if number(tag::PLANAR, 1)? == 2 { (samples, 1) } else { (1, samples) };
    let [planes, height, width, samples, piece_height, piece_width] =
        [planes, height, width, samples, rows, columns].map(|len| len as usize);
    Ok(Grid { dtype, bits, planes, height, width, samples, piece_height, piece_width, is_tiled })
}

impl Page {
    pub fn parse(parser: &Parser<'_>, directory: &Directory) -> Result<Self> {
        const YCBCR: u64 = 6;
        let number = |tag, default| parser.number(directory, tag, default);
        let codec = Codec::from_code(number(tag::COMPRESSION, 1)?).map_err(|what| unsupported(parser, what))?;
        let grid = grid(parser, directory)?;
        if number(tag::DEPTH, 1)? > 1 {
            return Err(Error::format(&parser.input.path, "a TIFF page has depth; save it with a page for each plane"));
        }
        if number(tag::PHOTOMETRIC, 1)? == YCBCR && parser.numbers(directory, tag::SUBSAMPLING, 2)? != [1, 1] {
            return Err(Error::format(&parser.input.path, "the TIFF has subsampled YCbCr colours; save it as RGB"));
        }
        let is_whole = grid.bits == 8 * grid.dtype.size();
        let predictor = match number(tag::PREDICTOR, 1)? {
            1 => Predictor::None,
            2 if is_whole => Predictor::Integer,
            3 if grid.dtype.is_float() => Predictor::Float,
            other => return Err(unsupported(parser, format!("the predictor {other} on {} bits", grid.bits))),
        };
        let is_reversed = number(tag::FILL_ORDER, 1)? == 2;
        Ok(Self { grid, codec, predictor, is_reversed, pieces: pieces(parser, directory, &grid, codec)? })
    }

    /// Where the page starts, if it is a plain array.
    pub fn dense_start(&self) -> Option<u64> {
        let Self { grid, pieces, .. } = self;
        let is_plain = self.codec == Codec::None && self.predictor == Predictor::None && !self.is_reversed;
        let follows = |i: usize| pieces[i].0 == pieces[i - 1].0 + pieces[i - 1].1;
        let is_dense = !grid.is_tiled && grid.bits == 8 * grid.dtype.size() && (1..pieces.len()).all(follows);
        (is_plain && is_dense).then_some(pieces[0].0)
    }
}

fn pieces(parser: &Parser<'_>, directory: &Directory, grid: &Grid, codec: Codec) -> Result<Vec<(u64, u64)>> {
    let (input, name) = (parser.input, if grid.is_tiled { "tile" } else { "strip" });
    let count = grid.planes * grid.pieces().0 * grid.pieces().1;
    let either = |tile, strip| parser.numbers(directory, if directory.has(tile) { tile } else { strip }, count);
    let (offsets, lengths) =
        (either(tag::TILE_OFFSETS, tag::STRIP_OFFSETS)?, either(tag::TILE_BYTES, tag::STRIP_BYTES)?);
    if offsets.len() < count || (lengths.len() < count && codec != Codec::None) {
        let listed = offsets.len().min(lengths.len());
        return Err(input.damaged(format!("a TIFF page needs {count} {name}s, but lists {listed}")));
    }
    let piece = |(number, offset): (usize, u64)| {
        let needed = (grid.rows(number) * grid.row_bytes()) as u64;
        let len = match lengths.get(number) {
            Some(0) if grid.is_tiled && grid.piece_height * grid.row_bytes() <= MAX_ABSENT => return Ok((0, 0)),
            Some(&len) if codec != Codec::None => len,
            // The length of a lone plain strip is often wrong, and follows from the page's size anyway.
            Some(&len) if count > 1 => len.min(needed),
            _ => needed,
        };
        if offset == 0 || needed > len.saturating_mul(codec.max_ratio()) {
            return Err(input.damaged(format!("a TIFF {name} of {len} bytes at byte {offset} cannot hold {needed}")));
        }
        input.check_holds(u128::from(offset) + u128::from(len), if grid.is_tiled { "a tile" } else { "a strip" })?;
        Ok((offset, len))
    };
    offsets.into_iter().enumerate().map(piece).collect()
}
