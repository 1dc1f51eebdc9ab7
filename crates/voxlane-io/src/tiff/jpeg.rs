//! Strips and tiles that are each a JPEG, which may share its tables with the others.

use std::io;

use voxlane::Result;
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::{bytestream::ZCursor, colorspace::ColorSpace};

use super::codec::invalid;
use super::directory::Tags;
use super::grid::Grid;
use super::tag::{self, colours};
use crate::memory::Buffer;
use crate::pictures::jpeg_options;

/// More than all tables take.
const MAX_TABLES: u64 = 1 << 16;

#[derive(PartialEq)]
pub(super) struct Jpeg {
    /// A JPEG of nothing but tables, or nothing.
    tables: Vec<u8>,
    photometric: u64,
}

impl Jpeg {
    pub fn parse(tags: Tags<'_>) -> Result<Self> {
        let photometric = tags.number(tag::PHOTOMETRIC, colours::GREY)?;
        Ok(Self { tables: tags.bytes(tag::JPEG_TABLES, MAX_TABLES)?, photometric })
    }

    /// Fills `into` with the first rows of a piece. YCbCr becomes RGB.
    pub fn decode(&self, stored: &[u8], grid: &Grid, into: &mut [u8]) -> io::Result<()> {
        const START: &[u8] = &[0xff, 0xd8];
        const END: &[u8] = &[0xff, 0xd9];
        let tables = self.tables.windows(2).rposition(|pair| pair == END).map_or(START, |end| &self.tables[..end]);
        let mut whole = Buffer::with_capacity(tables.len() + stored.len())?;
        whole.extend_from_slice(tables);
        whole.extend_from_slice(stored.strip_prefix(START).ok_or_else(|| invalid("it is no JPEG"))?);

        let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&whole[..]), jpeg_options());
        decoder.decode_headers().map_err(invalid)?;
        let (info, own) = decoder.info().zip(decoder.input_colorspace()).ok_or_else(|| invalid("it has no frame"))?;
        // The page says what the components are, but JFIF has no RGB.
        let is_jfif = stored.get(6..10) == Some(b"JFIF");
        let is_ycbcr = self.photometric == colours::YCBCR || (self.photometric == colours::RGB && is_jfif);
        let wanted = if is_ycbcr && grid.samples == 3 { ColorSpace::RGB } else { own };
        decoder.set_options(jpeg_options().jpeg_set_out_colorspace(wanted));

        let [height, width] = [info.height, info.width].map(usize::from);
        let rows = into.len() / grid.row_bytes();
        let fits = width == grid.piece_width && (rows..=grid.piece_height.next_multiple_of(16)).contains(&height);
        if !fits || usize::from(info.components) != grid.samples || wanted.num_components() != grid.samples {
            return Err(invalid(format!("its JPEG has {height} by {width} pixels of {} samples", info.components)));
        }
        if height == rows {
            return decoder.decode_into(into).map_err(invalid);
        }
        let mut padded = Buffer::zeros(height * grid.row_bytes())?;
        decoder.decode_into(&mut padded).map_err(invalid)?;
        into.copy_from_slice(&padded[..into.len()]);
        Ok(())
    }
}
