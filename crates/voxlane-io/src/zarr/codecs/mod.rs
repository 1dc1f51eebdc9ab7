//! The codecs of a chunk, each decoded into no more room than its input can have had.

mod checksum;
mod compression;
mod filter;

use std::io;

use serde_json::Value;
use voxlane::DType;

use crate::memory::Buffer;

pub(super) use checksum::Checksum;
pub(crate) use compression::Compression;
pub(super) use filter::{Element, Filter};

#[derive(Clone, Copy)]
pub(super) enum Codec {
    Compression(Compression),
    Checksum(Checksum),
    Filter(Filter),
    /// Booleans as bits, after a byte that counts the unused ones.
    PackBits,
    /// The first bytes of all elements of this size, then the second ones, and so on.
    Shuffle(usize),
}

fn too_long() -> io::Error {
    io::Error::other("it holds more")
}

/// The first `len` bytes of `room`.
pub(crate) fn first(room: &mut [u8], len: usize) -> io::Result<&mut [u8]> {
    room.get_mut(..len).ok_or_else(too_long)
}

impl Codec {
    /// The codec of this name and settings, where the elements have the type `dtype`.
    pub fn named(name: &str, settings: &Value, dtype: DType) -> Option<Self> {
        match name {
            "packbits" => Some(Self::PackBits),
            "shuffle" => {
                let size = settings.get("elementsize").map_or(Some(dtype.size() as u64), Value::as_u64)?;
                Some(Self::Shuffle(usize::try_from(size).ok()?.max(1)))
            }
            _ => (Compression::named(name, settings).map(Self::Compression))
                .or_else(|| Checksum::named(name, settings).map(Self::Checksum))
                .or_else(|| Filter::named(name, settings, dtype).map(Self::Filter)),
        }
    }

    /// The most that it makes of `len` bytes.
    fn encoded_limit(self, len: usize) -> usize {
        match self {
            Self::Compression(_) => compressed_limit(len),
            Self::Checksum(_) => len.saturating_add(checksum::LEN),
            Self::Filter(filter) => (len / filter.decoded.dtype.size()).saturating_mul(filter.stored.dtype.size()),
            Self::PackBits => len.div_ceil(8) + 1,
            Self::Shuffle(_) => len,
        }
    }

    /// Returns how much of `room` it has filled.
    fn decode(self, bytes: &[u8], room: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Compression(compression) => compression.decode(bytes, room),
            Self::Checksum(checksum) => copy(checksum.strip(bytes)?, room),
            Self::Filter(filter) => filter.decode(bytes, room),
            Self::PackBits => unpack_bits(bytes, room),
            Self::Shuffle(size) => unshuffle(bytes, size, room),
        }
    }
}

pub(crate) fn copy(bytes: &[u8], room: &mut [u8]) -> io::Result<usize> {
    first(room, bytes.len())?.copy_from_slice(bytes);
    Ok(bytes.len())
}

fn unpack_bits(bytes: &[u8], room: &mut [u8]) -> io::Result<usize> {
    let (&unused, bits) = bytes.split_first().ok_or(io::ErrorKind::UnexpectedEof)?;
    let len = (8 * bits.len()).saturating_sub(unused.into());
    for (booleans, byte) in first(room, len)?.chunks_mut(8).zip(bits) {
        booleans.iter_mut().enumerate().for_each(|(place, boolean)| *boolean = (byte >> (7 - place)) & 1);
    }
    Ok(len)
}

pub(crate) fn unshuffle(bytes: &[u8], size: usize, room: &mut [u8]) -> io::Result<usize> {
    fn interleave<const SIZE: usize>(bytes: &[u8], room: &mut [u8]) {
        let elements = room.as_chunks_mut::<SIZE>().0;
        let planes: [&[u8]; SIZE] = std::array::from_fn(|plane| &bytes[plane * elements.len()..][..elements.len()]);
        elements.iter_mut().enumerate().for_each(|(index, element)| *element = planes.map(|plane| plane[index]));
    }
    if !bytes.len().is_multiple_of(size) {
        return Err(io::Error::other(format!("its shuffled elements of {size} bytes are not whole")));
    }
    let (room, count) = (first(room, bytes.len())?, bytes.len() / size);
    match size {
        2 => interleave::<2>(bytes, room),
        4 => interleave::<4>(bytes, room),
        8 => interleave::<8>(bytes, room),
        _ => room.iter_mut().enumerate().for_each(|(at, byte)| *byte = bytes[at % size * count + at / size]),
    }
    Ok(bytes.len())
}

/// More than any compression makes of `len` bytes.
fn compressed_limit(len: usize) -> usize {
    len.saturating_add(len / 4).saturating_add(64 << 10)
}

/// The most that `codecs` make of `len` bytes. However many there are, no element grows beyond eight bytes.
pub(super) fn encoded_limit(codecs: &[Codec], len: usize) -> usize {
    codecs.iter().fold(len, |len, codec| codec.encoded_limit(len)).min(compressed_limit(len.saturating_mul(8)))
}

/// Undoes `codecs`, which were applied in this order. Returns how much of `room` that fills.
pub(super) fn decode_within(codecs: &[Codec], mut bytes: Buffer, room: &mut [u8]) -> io::Result<usize> {
    for place in (1..codecs.len()).rev() {
        let mut decoded = Buffer::zeros(encoded_limit(&codecs[..place], room.len()))?;
        let len = codecs[place].decode(&bytes, &mut decoded)?;
        decoded.truncate(len);
        bytes = decoded;
    }
    match codecs.first() {
        Some(codec) => codec.decode(&bytes, room),
        None => copy(&bytes, room),
    }
}

/// As [`decode_within`], but it must fill all of `room`.
pub(super) fn decode(codecs: &[Codec], bytes: Buffer, room: &mut [u8]) -> io::Result<()> {
    let len = decode_within(codecs, bytes, room)?;
    if len == room.len() { Ok(()) } else { Err(io::Error::other(format!("it holds {len}"))) }
}
