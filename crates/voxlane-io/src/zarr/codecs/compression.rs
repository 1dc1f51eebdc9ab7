//! The codecs that compress.

use std::io::{self, Read};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use lzma_rust2::{LzmaReader, XzReader};
use serde_json::Value;

use super::{first, too_long};

/// The KiB that LZMA may take, which is enough for the dictionary of its highest preset.
const LZMA_MEMORY: u32 = 80 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Compression {
    Blosc,
    Bzip2,
    Gzip,
    Lz4,
    Lzma,
    Xz,
    Zlib,
    Zstd,
}

impl Compression {
    pub fn named(name: &str, settings: &Value) -> Option<Self> {
        Some(match (name, settings["format"].as_u64()) {
            ("blosc", _) => Self::Blosc,
            ("bz2", _) => Self::Bzip2,
            ("gzip", _) => Self::Gzip,
            ("lz4", _) => Self::Lz4,
            ("lzma", None | Some(1)) => Self::Xz,
            ("lzma", Some(2)) => Self::Lzma,
            ("zlib", _) => Self::Zlib,
            ("zstd", _) => Self::Zstd,
            _ => return None,
        })
    }

    pub(crate) fn decode(self, bytes: &[u8], room: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Blosc => blosc(bytes, room),
            Self::Bzip2 => drain(bzip2::bufread::MultiBzDecoder::new(bytes), room),
            Self::Gzip => drain(MultiGzDecoder::new(bytes), room),
            Self::Lz4 => lz4(bytes, room),
            Self::Lzma => lzma(LzmaReader::new_mem_limit(bytes, LZMA_MEMORY, None), room),
            Self::Xz => lzma(Ok(XzReader::new_mem_limit(bytes, true, LZMA_MEMORY)), room),
            Self::Zlib => drain(ZlibDecoder::new(bytes), room),
            Self::Zstd => zstd(bytes, room),
        }
    }
}

/// Reads a stream to its end, where it tests its checksum.
fn drain(mut stream: impl Read, room: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < room.len() {
        match stream.read(&mut room[filled..])? {
            0 => return Ok(filled),
            len => filled += len,
        }
    }
    if stream.read(&mut [0])? == 0 { Ok(filled) } else { Err(too_long()) }
}

/// A header that asks for too much memory is the file's fault, and not the system's.
fn lzma(stream: io::Result<impl Read>, room: &mut [u8]) -> io::Result<usize> {
    stream.and_then(|stream| drain(stream, room)).map_err(io::Error::other)
}

fn zstd(bytes: &[u8], room: &mut [u8]) -> io::Result<usize> {
    match zstd::zstd_safe::get_frame_content_size(bytes) {
        Ok(Some(len)) if len > room.len() as u64 => Err(too_long()),
        _ => zstd::bulk::decompress_to_buffer(bytes, room),
    }
}

/// One block, after its length.
fn lz4(bytes: &[u8], room: &mut [u8]) -> io::Result<usize> {
    let (len, block) = bytes.split_first_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
    lz4_flex::block::decompress_into(block, first(room, u32::from_le_bytes(*len) as usize)?).map_err(io::Error::other)
}

/// The header names the compressor and the shuffle.
fn blosc(bytes: &[u8], room: &mut [u8]) -> io::Result<usize> {
    let (invalid, mut len) = (|| io::Error::other("the Blosc data is invalid"), 0);
    // SAFETY: it reads no more than the given length.
    if unsafe { blosc_src::blosc_cbuffer_validate(bytes.as_ptr().cast(), bytes.len(), &raw mut len) } != 0 {
        return Err(invalid());
    }
    let room = first(room, len)?;
    // SAFETY: data that has passed validation is safe to decompress, and at most `len` bytes are written. This form
    // uses no state, lock or thread of the library's.
    let written = unsafe { blosc_src::blosc_decompress_ctx(bytes.as_ptr().cast(), room.as_mut_ptr().cast(), len, 1) };
    if usize::try_from(written) == Ok(len) { Ok(len) } else { Err(invalid()) }
}
