//! JPEG 2000 and its high-throughput form, decoded by OpenJPEG once the codestream's claims have been checked.

use std::collections::HashSet;

use jpeg2k::{DecodeParameters, Image};

/// The markers SOC and SIZ, with which a codestream starts.
const SIGNATURE: [u8; 4] = [0xff, 0x4f, 0xff, 0x51];
/// The length of the box with which a JP2 file starts, and its name.
const JP2_SIGNATURE: [u8; 8] = *b"\0\0\0\x0cjP  ";
const END: [u8; 2] = [0xff, 0xd9];
const CODING_STYLE: u8 = 0x52;
const TILE_PART: u8 = 0x90;

/// Whether the first eight bytes are those of a codestream or a JP2 file.
pub(crate) fn recognises(head: &[u8]) -> bool {
    head.starts_with(&SIGNATURE) || head.starts_with(&JP2_SIGNATURE)
}

/// A codestream whose size is the one that its container states.
pub(crate) struct Codestream<'a> {
    bytes: &'a [u8],
    /// Those of each sample.
    pub bits: u32,
    /// Whether decoding turns luminance and chrominance back into red, green and blue.
    pub transforms_colours: bool,
    /// Whether a tile has more parts than it says, as some writers' do.
    miscounts_parts: bool,
}

impl<'a> Codestream<'a> {
    /// Finds the codestream in `bytes`, which may be a JP2 file. The error says what is wrong with it.
    pub fn new(bytes: &'a [u8], [rows, columns, samples]: [usize; 3]) -> Result<Self, &'static str> {
        const MISMATCH: &str = "does not match the header";
        let boxed = || bytes.windows(8).position(|at| at[..4] == *b"jp2c" && at[4..] == SIGNATURE).map(|at| at + 4);
        let bytes = &bytes[if bytes.starts_with(&SIGNATURE) { 0 } else { boxed().ok_or("has no codestream")? }..];
        let components = bytes.get(42..42 + 3 * samples).ok_or("ends early")?.as_chunks::<3>().0;
        let words = bytes[8..40].as_chunks::<4>().0;
        let [right, bottom, left, top, tile_width, tile_height, tile_left, tile_top] =
            std::array::from_fn(|i| u32::from_be_bytes(words[i]) as usize);
        let count = usize::from(u16::from_be_bytes([bytes[40], bytes[41]]));
        if [bottom.saturating_sub(top), right.saturating_sub(left), count] != [rows, columns, samples] {
            return Err(MISMATCH);
        }
        let depth = components.first().ok_or(MISMATCH)?[0];
        if components.iter().any(|&component| component != [depth, 1, 1]) {
            return Err("has subsampled or unlike components, which are not supported");
        }
        let across = right.saturating_sub(tile_left).div_ceil(tile_width.max(1));
        let tiles = across.saturating_mul(bottom.saturating_sub(tile_top).div_ceil(tile_height.max(1)));
        let parts = tile_parts(bytes).ok_or("ends early")?;
        if HashSet::<u16>::from_iter(parts.iter().map(|part| part.tile)).len() != tiles {
            return Err("lacks tiles");
        }
        Ok(Self {
            bytes,
            bits: u32::from(depth & 0x7f) + 1,
            transforms_colours: from_marker(bytes, CODING_STYLE).is_some_and(|style| style.get(8) == Some(&1)),
            miscounts_parts: parts.iter().any(|part| part.count > 0 && part.index >= part.count),
        })
    }

    /// Fills `cells` with the pixels' samples, as little-endian integers of `size` bytes: 1, 2 or 4.
    pub fn decode(&self, cells: &mut [u8], size: usize) -> Result<(), &'static str> {
        fn spread<const SIZE: usize>(plane: &[i32], cells: &mut [u8], sample: usize, samples: usize) {
            for (pixel, number) in cells.as_chunks_mut::<SIZE>().0.chunks_exact_mut(samples).zip(plane) {
                pixel[sample].copy_from_slice(&number.to_le_bytes()[..SIZE]);
            }
        }
        // In its strict mode the library believes the count of parts, and drops the others without a word.
        let parameters = DecodeParameters::new().strict(!self.miscounts_parts);
        let image = Image::from_bytes_with(self.bytes, parameters).map_err(|_| "cannot be decoded")?;
        let samples = image.components().len();
        for (sample, component) in image.components().iter().enumerate() {
            if component.width() as usize * component.height() as usize * samples * size != cells.len() {
                return Err("does not fill the frame");
            }
            match size {
                1 => spread::<1>(component.data(), cells, sample, samples),
                2 => spread::<2>(component.data(), cells, sample, samples),
                _ => spread::<4>(component.data(), cells, sample, samples),
            }
        }
        Ok(())
    }
}

/// The codestream from a marker of its main header on.
fn from_marker(codestream: &[u8], marker: u8) -> Option<&[u8]> {
    let mut rest = &codestream[2..];
    while let [0xff, own, high, low, ..] = *rest {
        if own == marker {
            return Some(rest);
        }
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..)?;
    }
    None
}

struct TilePart {
    tile: u16,
    index: u8,
    /// How many its tile has, or 0.
    count: u8,
}

/// `None` unless all have the length that they claim.
fn tile_parts(codestream: &[u8]) -> Option<Vec<TilePart>> {
    let mut rest = from_marker(codestream, TILE_PART)?;
    let mut parts = Vec::new();
    while let [0xff, TILE_PART, _, _, high, low, a, b, c, d, index, count, ..] = *rest {
        parts.push(TilePart { tile: u16::from_be_bytes([high, low]), index, count });
        let len = match u32::from_be_bytes([a, b, c, d]) {
            0 => rest.windows(2).rposition(|marker| marker == END)?,
            1..12 => return None,
            len => len as usize,
        };
        rest = rest.get(len..)?;
    }
    rest.starts_with(&END).then_some(parts)
}
