//! What a directory says about its pixels, checked against the size of the file.

use voxlane::Result;

use super::codec::Codec;
use super::directory::Tags;
use super::grid::{Grid, unsupported};
use super::predictor::Predictor;
use super::tag;

/// The largest tile or strip that a sparse file may leave out.
const MAX_ABSENT: usize = 4 << 20;
/// Plain pages that cannot be read in place are read in strips of about so many bytes.
const STRIP: usize = 1 << 20;

/// The bytes of a strip or tile. One of length 0 was left out.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub offset: u64,
    pub len: u64,
}

/// A page and the place of its pieces.
pub(super) struct Page {
    pub grid: Grid,
    pub codec: Codec,
    pub predictor: Predictor,
    pub big_endian: bool,
    /// Whether the bits of each stored byte are in reverse order.
    pub is_reversed: bool,
    pub pieces: Vec<Piece>,
}

/// The first place from `after` on whose lowest 32 bits are `offset`.
pub(super) fn unwrapped(offset: u64, after: u64) -> u64 {
    offset + after.saturating_sub(offset).next_multiple_of(1 << 32)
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

impl Page {
    /// In a file whose offsets wrap around, the pixels start at or `after` this byte.
    pub fn parse(tags: Tags<'_>, after: Option<u64>) -> Result<Self> {
        let grid = Grid::parse(tags)?;
        let codec = Codec::parse(tags, &grid)?;
        if tags.number(tag::DEPTH, 1)? > 1 {
            return Err(tags.tiff.refuse("a TIFF page has depth; save it with a page for each plane"));
        }
        let is_lsm = tags.tiff.page(0).has(tag::LSM_INFO);
        let predictor = match tags.number(tag::PREDICTOR, 1)? {
            1 => Predictor::None,
            // LSM names a predictor also where it used none.
            _ if is_lsm && codec == Codec::None => Predictor::None,
            _ if matches!(codec, Codec::Jpeg(_) | Codec::Fax(_)) => Predictor::None,
            2 if grid.is_whole() => Predictor::Integer,
            3 if grid.dtype.is_float() => Predictor::Float,
            other => return Err(unsupported(tags, format!("the predictor {other} on {} bits", grid.bits))),
        };
        let is_reversed = tags.number(tag::FILL_ORDER, 1)? == 2 && !matches!(codec, Codec::Jpeg(_));
        let mut page = Self { grid, codec, predictor, big_endian: tags.tiff.big_endian, is_reversed, pieces: vec![] };
        page.pieces = page.listed(tags)?;
        if let Some(mut after) = after {
            for piece in &mut page.pieces {
                after = unwrapped(piece.offset, after);
                piece.offset = after;
            }
        }
        if is_lsm {
            // It lists the lengths before compression, which noise exceeds.
            let room = |piece: &Piece| tags.tiff.input.len.saturating_sub(piece.offset);
            page.pieces.iter_mut().for_each(|piece| piece.len = piece.len.saturating_mul(2).min(room(piece)));
        }
        page.check_pieces(tags)?;
        Ok(page)
    }

    fn piece_name(&self) -> &'static str {
        if self.grid.is_tiled { "tile" } else { "strip" }
    }

    fn listed(&self, tags: Tags<'_>) -> Result<Vec<Piece>> {
        let count = self.grid.planes * self.grid.pieces().0 * self.grid.pieces().1;
        let either = |tile, strip| tags.numbers(if tags.has(tile) { tile } else { strip }, count);
        let offsets = either(tag::TILE_OFFSETS, tag::STRIP_OFFSETS)?;
        let mut lengths = either(tag::TILE_BYTES, tag::STRIP_BYTES)?;
        if offsets.len() < count || (lengths.len() < count && self.codec != Codec::None) {
            let problem = format!("a TIFF page needs {count} {}s", self.piece_name());
            return Err(tags.tiff.input.damaged(format!("{problem}, but lists {}", offsets.len().min(lengths.len()))));
        }
        // The length of a lone plain strip is often wrong, and follows from the page's size anyway.
        if self.codec == Codec::None && count == 1 && offsets[0] != 0 {
            lengths.clear();
        }
        lengths.resize(count, u64::MAX);
        Ok(offsets.into_iter().zip(lengths).map(|(offset, len)| Piece { offset, len }).collect())
    }

    fn check_pieces(&mut self, tags: Tags<'_>) -> Result<()> {
        let (grid, name) = (self.grid, self.piece_name());
        let input = tags.tiff.input;
        let is_gdal = tags.has(tag::GEO_KEYS) || tags.has(tag::GDAL_NO_DATA);
        let may_be_sparse = (grid.is_tiled || is_gdal) && grid.piece_height * grid.row_bytes() <= MAX_ABSENT;
        let claim = format!("a {name}");
        for (number, Piece { offset, len }) in self.pieces.iter_mut().enumerate() {
            let needed = (grid.rows(number) * grid.row_bytes()) as u64;
            if *len == 0 && may_be_sparse {
                continue;
            }
            if self.codec == Codec::None {
                *len = needed.min(*len);
            }
            if *offset == 0 || needed > len.saturating_mul(self.codec.max_ratio()) {
                let problem = format!("a TIFF {name} of {len} bytes at byte {offset} cannot hold {needed}");
                return Err(input.damaged(problem));
            }
            input.check_holds(u128::from(*offset) + u128::from(*len), &claim)?;
        }
        Ok(())
    }

    /// Where the page starts, if its strips are not compressed and follow each other.
    fn plain_start(&self) -> Option<u64> {
        let follows = |pair: &[Piece]| pair[1].offset == pair[0].offset + pair[0].len;
        let is_plain =
            self.codec == Codec::None && !self.grid.is_tiled && self.pieces.iter().all(|piece| piece.len > 0);
        (is_plain && self.pieces.windows(2).all(follows)).then_some(self.pieces[0].offset)
    }

    /// Where the page starts, if it is a plain array.
    pub fn dense_start(&self) -> Option<u64> {
        self.plain_start().filter(|_| self.predictor == Predictor::None && !self.is_reversed && self.grid.is_whole())
    }

    /// Cuts a page that is not compressed into strips of a handy size.
    pub fn recut(&mut self) {
        let Some(mut offset) = self.plain_start() else { return };
        let grid = &mut self.grid;
        grid.piece_height = (STRIP / grid.row_bytes()).clamp(1, grid.height);
        self.pieces.clear();
        for number in 0..grid.planes * grid.pieces().0 {
            let len = (grid.rows(number) * grid.row_bytes()) as u64;
            self.pieces.push(Piece { offset, len });
            offset += len;
        }
    }

    /// The fewest bytes of a file that can hold the page.
    pub fn least_bytes(&self) -> u128 {
        let present = (0..self.pieces.len()).filter(|&number| self.pieces[number].len > 0);
        let bytes: u128 = present.map(|number| (self.grid.rows(number) * self.grid.row_bytes()) as u128).sum();
        bytes / u128::from(self.codec.max_ratio())
    }
}
