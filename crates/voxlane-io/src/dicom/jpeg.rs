//! Lossy and lossless JPEG, whose claims are checked before a library decodes it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use jpeg_decoder::{ColorTransform, Decoder};

use super::codecs::Cells;
use super::grid::{Colours, Grid};
use crate::memory::Buffer;
use crate::raw::swap_bytes;

/// What the markers before the first scan say.
#[derive(Default)]
struct Header {
    is_lossless: bool,
    bits: u8,
    /// Rows, columns and samples.
    size: [usize; 3],
    has_restarts: bool,
    /// Whether a marker of JFIF or Adobe says that the colours are YCbCr.
    names_ycbcr: bool,
    is_subsampled: bool,
}

impl Header {
    fn read(bytes: &[u8]) -> Option<Self> {
        let pair = |high: u8, low: u8| usize::from(u16::from_be_bytes([high, low]));
        let mut header = Self::default();
        let mut rest = bytes.strip_prefix(&[0xff, 0xd8])?;
        loop {
            rest = &rest[rest.windows(2).position(|marker| marker[0] == 0xff && !matches!(marker[1], 0 | 0xff))?..];
            let [_, marker, high, low, ..] = *rest else { return None };
            match (marker, rest.split_off(..2 + pair(high, low))?.get(4..)?) {
                (0xda, _) => return Some(header),
                (0xc0..=0xc3, &[bits, a, b, c, d, samples, ref components @ ..]) if header.bits == 0 => {
                    header.is_lossless = marker == 0xc3;
                    header.bits = bits;
                    header.size = [pair(a, b), pair(c, d), samples.into()];
                    header.is_subsampled = components.chunks_exact(3).any(|own| own[1] != components[1]);
                }
                (0xdd, interval) => header.has_restarts = interval != [0, 0],
                (0xe0, [b'J', b'F', b'I', b'F', ..]) => header.names_ycbcr = true,
                (0xee, content) if content.starts_with(b"Adobe") => header.names_ycbcr = content.get(11) == Some(&1),
                (0xc4 | 0xdb | 0xe0..=0xef | 0xfe, _) => {}
                _ => return None,
            }
        }
    }

    fn check(&self, grid: &Grid) -> Result<(), &'static str> {
        // The decoder allocates what the stream claims.
        if self.size != [grid.rows, grid.columns, grid.samples] || usize::from(self.bits) > 8 * grid.dtype.size().min(2)
        {
            Err("does not match the header")
        } else if !self.is_lossless && self.bits != 8 {
            Err("is lossy JPEG of 12 bits, which is not supported")
        } else if self.is_lossless && self.has_restarts {
            // The decoder does not start its predictions afresh at them.
            Err("is lossless JPEG with restart markers, which is not supported")
        } else {
            Ok(())
        }
    }
}

/// The error says what is wrong with the stream.
pub(super) fn decode(bytes: &[u8], grid: &Grid) -> Result<Cells, &'static str> {
    let header = Header::read(bytes).ok_or("does not match the header")?;
    header.check(grid)?;
    // The decoder fills a stream that ends early with grey.
    if !bytes.windows(2).rev().any(|marker| marker == [0xff, 0xd9]) {
        return Err("ends early");
    }
    let mut decoder = Decoder::new(bytes);
    if grid.colours == Colours::Rgb && grid.samples == 3 && !header.names_ycbcr && !header.is_subsampled {
        decoder.set_color_transform(ColorTransform::RGB);
    }
    let size = if header.bits == 8 { 1 } else { 2 };
    let samples = catch_unwind(AssertUnwindSafe(|| decoder.decode().ok())).ok().flatten();
    let is_whole = |samples: &Vec<u8>| samples.len() == size * header.size.iter().product::<usize>();
    let mut samples = samples.filter(is_whole).ok_or("is damaged, or of a kind that is not supported")?;
    if cfg!(target_endian = "big") {
        swap_bytes(&mut samples, size);
    }
    if size != grid.dtype.size() {
        let cell = |sample: &[u8]| [sample[0], sample.get(1).copied().unwrap_or(0), 0, 0];
        samples =
            samples.chunks_exact(size).flat_map(|sample| cell(sample).into_iter().take(grid.dtype.size())).collect();
    }
    Ok(Cells { bytes: Buffer(samples), bits: grid.bits, is_ybr: header.is_lossless && grid.colours == Colours::Ybr })
}
