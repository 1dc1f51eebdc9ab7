//! Encodes a JPEG on every thread: each band of rows as a JPEG of its own, and these joined by restart markers.

use std::io::{self, Write};

use libjpeg_turbo_rs::{Encoder, PixelFormat, Subsampling};
use rayon::prelude::*;
use voxlane::internal::in_pool;
use voxlane::{DType, Error, Result};

use super::write::Picture;
use crate::staging::StagedFile;
use crate::tiles::tiles;

const QUALITY: u8 = 95;
/// The side of a block of pixels.
const BLOCK: usize = 8;
/// About so many blocks make a band.
const BAND: usize = 512;
/// So many bands are encoded side by side.
const BATCH: usize = 128;

const FRAME: u8 = 0xc0;
const FIRST_RESTART: u8 = 0xd0;
const END: u8 = 0xd9;
const SCAN: u8 = 0xda;

/// The JPEG of one band, which has at most `blocks`.
fn band(pixels: &[u8], [width, channels]: [usize; 2], blocks: usize) -> io::Result<Vec<u8>> {
    let colours = if channels == 1 { PixelFormat::Grayscale } else { PixelFormat::Rgb };
    let encoder = Encoder::new(pixels, width, pixels.len() / width / channels, colours).quality(QUALITY);
    encoder.subsampling(Subsampling::S444).restart_blocks(blocks as u16).encode().map_err(io::Error::other)
}

/// Makes the header claim the whole picture's `height`, and gives its length.
fn restate(jpeg: &mut [u8], height: usize) -> usize {
    let mut at = 2;
    loop {
        let marker = jpeg[at + 1];
        if marker == FRAME {
            jpeg[at + 5..at + 7].copy_from_slice(&(height as u16).to_be_bytes());
        }
        at += 2 + usize::from(u16::from_be_bytes([jpeg[at + 2], jpeg[at + 3]]));
        if marker == SCAN {
            return at;
        }
    }
}

pub(super) fn encode(picture: &Picture<'_>, file: &mut StagedFile) -> Result<()> {
    let shape = picture.source.shape();
    let [height, width, channels] = [shape[0], shape[1], shape[2]];
    let across = width.div_ceil(BLOCK);
    let down = BAND.div_ceil(across);
    let failed = |error| Error::io(picture.path, error);
    let mut written = 0;
    for batch in tiles(shape, vec![BATCH * down * BLOCK, width, channels]) {
        let pixels = picture.part(&batch, DType::U8)?;
        let bands = pixels.as_bytes().par_chunks(down * BLOCK * width * channels);
        let bands: io::Result<Vec<_>> =
            in_pool(|| bands.map(|rows| band(rows, [width, channels], down * across)).collect());
        for mut jpeg in bands.map_err(failed)? {
            let header = restate(&mut jpeg, height);
            let start = if written == 0 { 0 } else { header };
            written += 1;
            // Each ends with a marker, which only for the last is to be that of the end.
            let marker = if written * down * BLOCK < height { FIRST_RESTART + ((written - 1) % 8) as u8 } else { END };
            jpeg.last_mut().into_iter().for_each(|last| *last = marker);
            file.write_all(&jpeg[start..]).map_err(failed)?;
        }
    }
    Ok(())
}
