//! The filters that are particular to HDF5. Each decodes into the start of `to`, and gives the length of the result.

use hdf5_reader::ByteOrder::BigEndian;
use hdf5_reader::io::Cursor;

use super::file::{Parsed, invalid, unsupported};
use crate::zarr::codecs::{self, copy, first};

/// Joins elements of `size` bytes from a plane for each of their bytes. What follows the last one stays as it is.
pub(super) fn unshuffle(size: usize, from: &[u8], to: &mut [u8]) -> Parsed<usize> {
    let (planes, rest) = from.split_at(from.len() - from.len() % size.max(1));
    let done = if size > 1 { codecs::unshuffle(planes, size, to)? } else { copy(planes, to)? };
    Ok(done + copy(rest, &mut to[done..])?)
}

/// h5py's LZF: runs of literal bytes, and of bytes that came before.
pub(super) fn lzf(from: &[u8], to: &mut [u8]) -> Parsed<usize> {
    let mut cursor = Cursor::new(from);
    let mut done = 0;
    while cursor.remaining() > 0 {
        let control = usize::from(cursor.read_u8()?);
        if control < 32 {
            done += copy(cursor.read_bytes(control + 1)?, &mut to[done..])?;
            continue;
        }
        let extra = if control >> 5 == 7 { cursor.read_u8()?.into() } else { 0 };
        let end = done + (control >> 5) + extra + 2;
        let distance = ((control & 31) << 8) + usize::from(cursor.read_u8()?) + 1;
        let Some(start) = done.checked_sub(distance).filter(|_| end <= to.len()) else {
            return invalid("a chunk is not valid LZF");
        };
        // A run may reach into itself, so what can be copied doubles each time.
        while done < end {
            let len = (done - start).min(end - done);
            to.copy_within(start..start + len, done);
            done += len;
        }
    }
    Ok(done)
}

/// The header of LZ4 and of compressed bitshuffle: the part of `to` that the chunk fills, and the bytes of a block.
fn header<'a>(cursor: &mut Cursor<'_>, to: &'a mut [u8]) -> Parsed<(&'a mut [u8], usize)> {
    Ok((first(to, cursor.read_u64(BigEndian)? as usize)?, cursor.read_u32(BigEndian)? as usize))
}

/// The bytes that follow their length.
fn next_block<'a>(cursor: &mut Cursor<'a>) -> Parsed<&'a [u8]> {
    let len = cursor.read_u32(BigEndian)?;
    cursor.read_bytes(len as usize)
}

fn check_filled(len: Option<usize>, block: &[u8]) -> Parsed<()> {
    if len == Some(block.len()) { Ok(()) } else { invalid("a block of a chunk cannot be decompressed") }
}

pub(super) fn lz4(from: &[u8], to: &mut [u8]) -> Parsed<usize> {
    let mut cursor = Cursor::new(from);
    let (to, block_len) = header(&mut cursor, to)?;
    for block in to.chunks_mut(block_len.max(1)) {
        match next_block(&mut cursor)? {
            plain if plain.len() == block.len() => block.copy_from_slice(plain),
            packed => check_filled(lz4_flex::block::decompress_into(packed, block).ok(), block)?,
        }
    }
    Ok(to.len())
}

/// Mirrors a matrix of 8 by 8 bits in its diagonal.
fn transpose(bits: u64) -> u64 {
    let steps = [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0x0000_0000_f0f0_f0f0)];
    steps.into_iter().fold(bits, |bits, (shift, mask)| {
        let swapped = (bits ^ bits >> shift) & mask;
        bits ^ swapped ^ swapped << shift
    })
}

/// Makes a plane for each byte of `count` elements from the plane for each of their bits.
fn join_bits(count: usize, from: &[u8], to: &mut [u8]) {
    for (bits, bytes) in from.chunks_exact(count).zip(to.chunks_exact_mut(count)) {
        let groups = bytes.as_chunks_mut::<8>().0;
        let planes: [&[u8]; 8] = std::array::from_fn(|bit| &bits[bit * groups.len()..][..groups.len()]);
        for (at, group) in groups.iter_mut().enumerate() {
            *group = transpose(u64::from_le_bytes(planes.map(|plane| plane[at]))).to_le_bytes();
        }
    }
}

/// Bitshuffle, whose `settings` are two of version, the size of an element, the elements in a block and the compressor.
pub(super) fn unshuffle_bits(settings: &[u32], from: &[u8], to: &mut [u8]) -> Parsed<usize> {
    const PLAIN: usize = 0;
    const LZ4: usize = 2;
    const ZSTD: usize = 3;

    let [size, count, compressor] = [2, 3, 4].map(|at| settings.get(at).map_or(0, |&value| value as usize));
    let mut cursor = Cursor::new(from);
    let (to, block_len) = match compressor {
        PLAIN => (first(to, from.len())?, count * size),
        LZ4 | ZSTD => header(&mut cursor, to)?,
        _ => return unsupported(format!("bitshuffle with the compressor {compressor}")),
    };
    if size == 0 || block_len % (8 * size) != 0 {
        return invalid(format!("bitshuffle cannot have blocks of {block_len} bytes"));
    }
    let block_len = if block_len == 0 { size * (8192 / size / 8 * 8).max(128) } else { block_len };
    let len = to.len();
    // Elements beyond the last eight are stored as they are.
    let (blocks, rest) = to.split_at_mut(len - len % (8 * size));
    let mut planes = vec![0; block_len.min(len)];
    let mut zstd = (compressor == ZSTD).then(zstd::bulk::Decompressor::new).transpose()?;
    for block in blocks.chunks_mut(block_len) {
        let filled = match &mut zstd {
            Some(zstd) => zstd.decompress_to_buffer(next_block(&mut cursor)?, block).ok(),
            None if compressor == LZ4 => lz4_flex::block::decompress_into(next_block(&mut cursor)?, block).ok(),
            None => copy(cursor.read_bytes(block.len())?, block).ok(),
        };
        check_filled(filled, block)?;
        join_bits(block.len() / size, block, &mut planes);
        unshuffle(size, &planes[..block.len()], block)?;
    }
    rest.copy_from_slice(cursor.read_bytes(rest.len())?);
    Ok(len)
}
