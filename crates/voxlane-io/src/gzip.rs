//! Gzip: reading any number of members, and writing one with every thread.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use flate2::{Compression, Crc, bufread::GzDecoder, write::DeflateEncoder};
use rayon::prelude::*;
use voxlane::internal::in_pool;
use voxlane::{Error, Result};

use crate::input::At;
use crate::memory::Buffer;
use crate::stop::Stop;

/// The magic number, and the code for deflate.
pub(crate) const SIGNATURE: [u8; 3] = [0x1f, 0x8b, 8];
/// Deflate needs at least two bits for a match of 258 bytes.
pub(crate) const MAX_RATIO: u128 = 1032;

/// Bytes that are compressed on their own. Being fixed, it makes the file the same for any number of threads.
const CHUNK: u64 = 512 << 10;
/// The most chunks in memory at once.
const MAX_BATCH: usize = 32;
/// Higher levels gain a few percent on noisy voxels, and take several times as long.
const LEVEL: Compression = Compression::new(2);

/// Inflates member after member, checking each one's CRC. Like `gzip`, it ignores padding after the last.
pub(crate) struct Inflater<R>(Option<GzDecoder<BufReader<R>>>);

impl<R: Read> Inflater<R> {
    pub fn new(compressed: R) -> Self {
        Self(Some(GzDecoder::new(BufReader::with_capacity(128 << 10, compressed))))
    }
}

impl<R: Read> Read for Inflater<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let len = member.read(bytes)?;
            if len > 0 || bytes.is_empty() {
                return Ok(len);
            }
            let another = member.get_mut().fill_buf()?.first() == Some(&SIGNATURE[0]);
            self.0 = self.0.take().filter(|_| another).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Compresses the first `len` bytes of `from` to `to`, whose final name is `path`.
///
/// The result is one member, since some readers stop after the first: chunks are deflated apart, each ending on a byte
/// boundary, so that they join into one stream.
pub(crate) fn compress(from: &File, len: u64, mut to: &File, path: &Path, stop: &Stop) -> Result<()> {
    /// No flags, no time, unknown system.
    const REST_OF_HEADER: [u8; 7] = [0, 0, 0, 0, 0, 0, 255];
    const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];

    let failed = |error| Error::io(path, error);
    to.write_all(&[&SIGNATURE[..], &REST_OF_HEADER].concat()).map_err(failed)?;
    let batch = (8 * in_pool(rayon::current_num_threads)).min(MAX_BATCH);
    let starts: Vec<u64> = (0..len.div_ceil(CHUNK)).map(|chunk| chunk * CHUNK).collect();
    let mut crc = Crc::new();
    let slots = starts.iter().take(batch).map(|_| Slot::new(CHUNK.min(len) as usize));
    let mut slots = slots.collect::<io::Result<Vec<_>>>().map_err(failed)?;
    for starts in starts.chunks(batch) {
        stop.check()?;
        let deflate = |(slot, &start): (&mut Slot, &u64)| slot.deflate(from, start, CHUNK.min(len - start));
        let crcs: io::Result<Vec<_>> = in_pool(|| slots.par_iter_mut().zip(starts).map(deflate).collect());
        for (slot, chunk_crc) in slots.iter().zip(crcs.map_err(failed)?) {
            to.write_all(&slot.deflated).map_err(failed)?;
            crc.combine(&chunk_crc);
        }
    }
    to.write_all(&[&EMPTY_LAST_BLOCK[..], &crc.sum().to_le_bytes(), &(len as u32).to_le_bytes()].concat())
        .map_err(failed)
}

/// The memory for one chunk. Every batch uses the same, so that it does not grow with the number of threads.
struct Slot {
    plain: Buffer,
    deflated: Buffer,
}

impl Slot {
    fn new(len: usize) -> io::Result<Self> {
        Ok(Self { plain: Buffer::zeros(len)?, deflated: Buffer::with_capacity(len + len / 8)? })
    }

    /// Compresses `len` bytes of a file, and returns their checksum.
    fn deflate(&mut self, from: &File, start: u64, len: u64) -> io::Result<Crc> {
        let bytes = &mut self.plain[..len as usize];
        At::new(from, start).read_exact(bytes)?;
        let mut crc = Crc::new();
        crc.update(bytes);
        self.deflated.clear();
        let mut encoder = DeflateEncoder::new(&mut *self.deflated, LEVEL);
        encoder.write_all(bytes)?;
        encoder.flush_finish()?;
        Ok(crc)
    }
}
