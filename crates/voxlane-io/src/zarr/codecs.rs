//! The codecs that turn bytes into bytes, decoded within a limit on their output.

use std::borrow::Cow;
use std::io::{self, Read};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use zarrs::array::BytesRepresentation;
use zarrs::array::codec::{
    BloscCodec, BloscCompressionLevel, BloscCompressor, BloscShuffleMode, BytesToBytesCodecTraits, CodecOptions,
    Crc32cCodec,
};

/// The most bytes that are set aside on the word of the metadata alone.
const TRUSTED: usize = 16 << 20;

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
    fn decode(self, bytes: &[u8], limit: usize) -> io::Result<Vec<u8>> {
        let drain = |stream: &mut dyn Read| {
            let mut decoded = Vec::with_capacity(limit.min(TRUSTED) + 1);
            stream.take(limit as u64 + 1).read_to_end(&mut decoded).map(|_| decoded)
        };
        let whole = |codec: &dyn BytesToBytesCodecTraits| {
            let options = CodecOptions::default();
            let decoded = codec.decode(Cow::Borrowed(bytes), &BytesRepresentation::UnboundedSize, &options);
            decoded.map(Cow::into_owned).map_err(|error| io::Error::other(error.to_string()))
        };
        match self {
            Self::Gzip => drain(&mut MultiGzDecoder::new(bytes)),
            Self::Zlib => drain(&mut ZlibDecoder::new(bytes)),
            Self::Zstd => drain(&mut zstd::Decoder::with_buffer(bytes)?),
            Self::Crc32c => whole(&Crc32cCodec::new()),
            Self::Blosc => {
                let header = bytes.first_chunk::<16>().ok_or(io::ErrorKind::UnexpectedEof)?;
                let claimed = u32::from_le_bytes([header[4], header[5], header[6], header[7]]);
                if claimed as usize > limit {
                    return Err(io::Error::other(format!("it claims {claimed} bytes")));
                }
                // The header names the compressor and the shuffle, so these settings have no effect.
                let level = BloscCompressionLevel::try_from(1u8).map_err(|_| io::ErrorKind::InvalidInput)?;
                let codec = BloscCodec::new(BloscCompressor::BloscLZ, level, None, BloscShuffleMode::NoShuffle, None);
                whole(&codec.map_err(|error| io::Error::other(error.to_string()))?)
            }
        }
    }
}

/// More than any codec makes of `len` bytes.
pub(super) fn encoded_limit(len: usize) -> usize {
    len.saturating_add(len / 4).saturating_add(64 << 10)
}

/// Undoes `codecs`, which were applied in this order to `len` bytes.
pub(super) fn decode(codecs: &[Codec], mut bytes: Vec<u8>, len: usize) -> io::Result<Vec<u8>> {
    for (place, codec) in codecs.iter().enumerate().rev() {
        let limit = if place == 0 { len } else { encoded_limit(len) };
        bytes = codec.decode(&bytes, limit)?;
        if bytes.len() > limit {
            return Err(io::Error::other("it holds more"));
        }
    }
    if bytes.len() != len {
        return Err(io::Error::other(format!("it holds {}", bytes.len())));
    }
    Ok(bytes)
}
