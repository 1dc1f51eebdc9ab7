//! Undoes compression.

use std::io::{self, BufRead, ErrorKind, Read};

use voxlane::Result;
use weezl::{BitOrder, LzwStatus};

use super::directory::Tags;
use super::fax::Fax;
use super::grid::{Grid, unsupported};
use super::jpeg::Jpeg;
use super::tag;
use crate::gzip;

/// The most that is decoded of the rows below a page's edge, in search of the checksum.
const MAX_PADDING: usize = 4 << 20;

#[derive(PartialEq)]
pub(super) enum Codec {
    None,
    Lzw,
    Deflate,
    PackBits,
    Zstd,
    Fax(Fax),
    Jpeg(Jpeg),
}

pub(super) fn invalid(problem: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, problem.to_string().trim())
}

impl Codec {
    pub fn parse(tags: Tags<'_>, grid: &Grid) -> Result<Self> {
        let code = tags.number(tag::COMPRESSION, 1)?;
        let is_bilevel = grid.bits * grid.samples == 1;
        let name = match code {
            1 => return Ok(Self::None),
            2 if is_bilevel => return Ok(Self::Fax(Fax::Runs)),
            3 if is_bilevel && tags.number(tag::T4_OPTIONS, 0)? & 1 == 0 => return Ok(Self::Fax(Fax::Group3)),
            3 if is_bilevel => return Ok(Self::Fax(Fax::Group3Mixed)),
            4 if is_bilevel => return Ok(Self::Fax(Fax::Group4)),
            5 => return Ok(Self::Lzw),
            7 if grid.bits == 8 => return Ok(Self::Jpeg(Jpeg::parse(tags)?)),
            8 | 32946 => return Ok(Self::Deflate),
            32773 => return Ok(Self::PackBits),
            34926 | 50000 => return Ok(Self::Zstd),
            2..=4 => &format!("{}-bit CCITT", grid.bits * grid.samples),
            6 => "old-style JPEG",
            7 => &format!("{}-bit JPEG", grid.bits),
            33003..=33005 | 34712 => "JPEG 2000",
            34887 => "LERC",
            34925 => "LZMA",
            34933 => "PNG",
            22610 | 34934 => "JPEG XR",
            34927 | 50001 => "WebP",
            50002 | 52546 => "JPEG XL",
            65000..=65002 => "EER",
            _ => "unknown",
        };
        Err(unsupported(tags, format!("{name} compression (code {code})")))
    }

    /// The most bytes that one stored byte can stand for.
    pub fn max_ratio(&self) -> u64 {
        match self {
            Self::None => 1,
            // A code of 12 bits stands for less than 4096 bytes.
            Self::Lzw => 2731,
            Self::Deflate => gzip::MAX_RATIO as u64,
            Self::PackBits => 64,
            // A block of 4 bytes stands for 128 KiB.
            Self::Zstd => 32768,
            // One bit repeats a row, here of up to so many pixels.
            Self::Fax(_) => 65536,
            // A block of 64 pixels, of up to 4 samples, takes at least one bit.
            Self::Jpeg(_) => 2048,
        }
    }

    /// Fills `into` with the first rows of a piece of `grid`.
    pub fn decode(&self, mut stored: &[u8], grid: &Grid, into: &mut [u8]) -> io::Result<()> {
        let spare = (grid.piece_height * grid.row_bytes() - into.len()).min(MAX_PADDING);
        if (spare == 0 || !grid.is_tiled) && self.decode_exactly(stored, into) {
            return Ok(());
        }
        // The checksum comes after the last byte.
        let mut checked = |stream: &mut dyn Read| {
            stream.read_exact(into)?;
            io::copy(&mut stream.take(spare as u64 + 1), &mut io::sink()).map(drop)
        };
        match self {
            Self::Deflate => checked(&mut flate2::bufread::ZlibDecoder::new(stored)),
            Self::Zstd => checked(&mut zstd::Decoder::with_buffer(stored)?.single_frame()),
            Self::None => stored.read_exact(into),
            Self::Lzw => lzw(stored, into),
            Self::PackBits => pack_bits(stored, into).ok_or(ErrorKind::UnexpectedEof.into()),
            Self::Fax(fax) => fax.decode(stored, grid, into),
            Self::Jpeg(jpeg) => jpeg.decode(stored, grid, into),
        }
    }

    /// The faster way, for a piece that holds just the bytes of `into`. It tells whether that was so.
    fn decode_exactly(&self, stored: &[u8], into: &mut [u8]) -> bool {
        let len = match self {
            Self::Deflate => libdeflater::Decompressor::new().zlib_decompress(stored, into).ok(),
            Self::Zstd => zstd::bulk::decompress_to_buffer(stored, into).ok(),
            _ => None,
        };
        len == Some(into.len())
    }
}

fn lzw(mut stored: &[u8], mut into: &mut [u8]) -> io::Result<()> {
    // Before TIFF 6, codes started at the lowest bit.
    let configuration = match stored {
        [0, second, ..] if second & 1 == 1 => weezl::decode::Configuration::new(BitOrder::Lsb, 8),
        _ => weezl::decode::Configuration::with_tiff_size_switch(BitOrder::Msb, 8),
    };
    let mut decoder = configuration.with_yield_on_full_buffer(true).build();
    while !into.is_empty() {
        let step = decoder.decode_bytes(stored, into);
        stored.consume(step.consumed_in);
        into = &mut into[step.consumed_out..];
        match step.status {
            _ if into.is_empty() => {}
            Ok(LzwStatus::Ok) => {}
            Ok(_) if step.consumed_in + step.consumed_out > 0 => {}
            Ok(_) => return Err(ErrorKind::UnexpectedEof.into()),
            Err(error) => return Err(invalid(error)),
        }
    }
    Ok(())
}

fn pack_bits(stored: &[u8], into: &mut [u8]) -> Option<()> {
    /// Runs up to this length are written as one block, whose excess the next run overwrites.
    const BLOCK: usize = 32;
    let (mut from, mut to) = (0, 0);
    while to < into.len() {
        let code = stored.get(from)?.cast_signed();
        let run = (usize::from(code.unsigned_abs()) + 1).min(into.len() - to);
        from += 1;
        let is_short = run <= BLOCK && to + BLOCK <= into.len() && from + BLOCK <= stored.len();
        match code {
            i8::MIN => continue,
            0.. if is_short => into[to..to + BLOCK].copy_from_slice(&stored[from..from + BLOCK]),
            0.. => into[to..to + run].copy_from_slice(stored.get(from..from + run)?),
            _ if is_short => into[to..to + BLOCK].fill(stored[from]),
            _ => into[to..to + run].fill(*stored.get(from)?),
        }
        from += if code < 0 { 1 } else { run };
        to += run;
    }
    Some(())
}
