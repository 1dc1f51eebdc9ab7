//! Undoes compression, prediction and the packing of bits.

use std::io::{self, BufRead, ErrorKind, Read};

use weezl::{BitOrder, LzwStatus};

use crate::gzip;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Codec {
    None,
    Lzw,
    Deflate,
    PackBits,
    Zstd,
}

impl Codec {
    /// Fails with the name of a compression that is not supported.
    pub fn from_code(code: u64) -> Result<Self, String> {
        let name = match code {
            1 => return Ok(Self::None),
            5 => return Ok(Self::Lzw),
            8 | 32946 => return Ok(Self::Deflate),
            32773 => return Ok(Self::PackBits),
            34926 | 50000 => return Ok(Self::Zstd),
            2..=4 => "CCITT",
            6 | 7 => "JPEG",
            33003..=33005 | 34712 => "JPEG 2000",
            34925 => "LZMA",
            50001 => "WebP",
            _ => "unknown",
        };
        Err(format!("{name} compression (code {code})"))
    }

    /// The most bytes that one stored byte can stand for.
    pub fn max_ratio(self) -> u64 {
        match self {
            Self::None => 1,
            // A code of 12 bits stands for less than 4096 bytes.
            Self::Lzw => 2731,
            Self::Deflate => gzip::MAX_RATIO as u64,
            Self::PackBits => 64,
            // A block of 4 bytes stands for 128 KiB.
            Self::Zstd => 32768,
        }
    }

    /// Fills `into`, and decodes no more than `spare` bytes beyond it.
    pub fn decode(self, mut stored: &[u8], into: &mut [u8], spare: usize) -> io::Result<()> {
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
            Self::PackBits => pack_bits(stored, into),
        }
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
            Err(error) => return Err(io::Error::new(ErrorKind::InvalidData, error.to_string())),
        }
    }
    Ok(())
}

fn pack_bits(mut stored: &[u8], mut into: &mut [u8]) -> io::Result<()> {
    let mut byte = [0];
    while !into.is_empty() {
        stored.read_exact(&mut byte)?;
        let (code, run) = (byte[0].cast_signed(), usize::from(byte[0].cast_signed().unsigned_abs()) + 1);
        if code == i8::MIN {
            continue;
        }
        let (part, rest) = into.split_at_mut(run.min(into.len()));
        if code >= 0 {
            stored.read_exact(part)?;
        } else {
            stored.read_exact(&mut byte)?;
            part.fill(byte[0]);
        }
        into = rest;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Predictor {
    None,
    /// Each sample is stored less its left neighbour.
    Integer,
    /// A row is sorted into its most to least significant bytes, each stored less its left neighbour.
    Float,
}

/// Adds to each integer of `size` bytes, in this machine's order, the one `samples` before it.
pub(super) fn accumulate(row: &mut [u8], size: usize, samples: usize) {
    fn sum<const N: usize>(row: &mut [u8], samples: usize, add: impl Fn([u8; N], [u8; N]) -> [u8; N]) {
        let row = row.as_chunks_mut().0;
        for i in samples..row.len() {
            row[i] = add(row[i], row[i - samples]);
        }
    }
    match size {
        1 => sum(row, samples, |[a], [b]| [a.wrapping_add(b)]),
        2 => sum(row, samples, |a, b| u16::from_ne_bytes(a).wrapping_add(u16::from_ne_bytes(b)).to_ne_bytes()),
        4 => sum(row, samples, |a, b| u32::from_ne_bytes(a).wrapping_add(u32::from_ne_bytes(b)).to_ne_bytes()),
        _ => sum(row, samples, |a, b| u64::from_ne_bytes(a).wrapping_add(u64::from_ne_bytes(b)).to_ne_bytes()),
    }
}

/// Undoes [`Predictor::Float`], which leaves the numbers in this machine's order.
pub(super) fn restore_floats(row: &mut [u8], size: usize, samples: usize) {
    accumulate(row, 1, samples);
    for (rank, bytes) in row.to_vec().chunks_exact(row.len() / size).enumerate() {
        let place = if cfg!(target_endian = "big") { rank } else { size - 1 - rank };
        row.chunks_exact_mut(size).zip(bytes).for_each(|(number, &byte)| number[place] = byte);
    }
}

/// Spreads numbers of fewer than 16 `bits`, highest bit first, over elements of `size` bytes.
pub(super) fn unpack(packed: &[u8], bits: usize, into: &mut [u8], size: usize) {
    let (mut bytes, mut window, mut held) = (packed.iter(), 0u32, 0);
    for element in into.chunks_exact_mut(size) {
        while held < bits {
            (window, held) = ((window << 8) | u32::from(*bytes.next().unwrap_or(&0)), held + 8);
        }
        held -= bits;
        let value = (window >> held) & ((1 << bits) - 1);
        match element {
            [byte] => *byte = value as u8,
            _ => element.copy_from_slice(&(value as u16).to_ne_bytes()),
        }
    }
}
