//! The codecs that turn bytes into bytes, decoded within a limit on their output.

use std::io::{self, Read};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

use crate::memory::Buffer;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Codec {
    Blosc,
    Crc32c,
    Gzip,
    Zlib,
    Zstd,
}

impl Codec {
    pub fn named(name: &str) -> Option<Self> {
        match name.strip_prefix("numcodecs.").unwrap_or(name) {
            "blosc" => Some(Self::Blosc),
            "crc32c" => Some(Self::Crc32c),
            "gzip" => Some(Self::Gzip),
            "zlib" => Some(Self::Zlib),
            "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Stops soon after `limit` bytes, so a longer result is incomplete.
    fn decode(self, mut bytes: Buffer, limit: usize) -> io::Result<Buffer> {
        let drain = |stream: &mut dyn Read| {
            let mut decoded = Buffer::with_capacity(limit + 1)?;
            stream.take(limit as u64 + 1).read_to_end(&mut decoded).map(|_| decoded)
        };
        match self {
            Self::Gzip => drain(&mut MultiGzDecoder::new(&bytes[..])),
            Self::Zlib => drain(&mut ZlibDecoder::new(&bytes[..])),
            Self::Zstd => drain(&mut zstd::Decoder::with_buffer(&bytes[..])?),
            Self::Blosc => blosc(&bytes, limit),
            Self::Crc32c => {
                let (content, checksum) = bytes.split_last_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
                if crc32c::crc32c(content) != u32::from_le_bytes(*checksum) {
                    return Err(io::Error::other("the checksum is invalid"));
                }
                let len = content.len();
                bytes.truncate(len);
                Ok(bytes)
            }
        }
    }
}

/// The header names the compressor and the shuffle.
fn blosc(bytes: &[u8], limit: usize) -> io::Result<Buffer> {
    let (invalid, mut len) = (|| io::Error::other("the Blosc data is invalid"), 0);
    // SAFETY: it reads no more than the given length.
    if unsafe { blosc_src::blosc_cbuffer_validate(bytes.as_ptr().cast(), bytes.len(), &raw mut len) } != 0 {
        return Err(invalid());
    }
    if len > limit {
        return Err(io::Error::other(format!("it claims {len} bytes")));
    }
    let mut decoded = Buffer::zeros(len)?;
    // SAFETY: data that has passed validation is safe to decompress, and at most `len` bytes are written. This form
    // uses no state, lock or thread of the library's.
    let written =
        unsafe { blosc_src::blosc_decompress_ctx(bytes.as_ptr().cast(), decoded.as_mut_ptr().cast(), len, 1) };
    if usize::try_from(written) == Ok(len) { Ok(decoded) } else { Err(invalid()) }
}

/// More than any codec makes of `len` bytes.
pub(super) fn encoded_limit(len: usize) -> usize {
    len.saturating_add(len / 4).saturating_add(64 << 10)
}

/// Undoes `codecs`, which were applied in this order to `len` bytes.
pub(super) fn decode(codecs: &[Codec], mut bytes: Buffer, len: usize) -> io::Result<Buffer> {
    for (place, codec) in codecs.iter().enumerate().rev() {
        let limit = if place == 0 { len } else { encoded_limit(len) };
        bytes = codec.decode(bytes, limit)?;
        if bytes.len() > limit {
            return Err(io::Error::other("it holds more"));
        }
    }
    if bytes.len() != len {
        return Err(io::Error::other(format!("it holds {}", bytes.len())));
    }
    Ok(bytes)
}
