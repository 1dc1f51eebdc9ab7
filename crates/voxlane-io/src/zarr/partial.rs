//! Collects a chunk that arrives in parts, in a file: its elements, then a bit for each that is set once it came.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use crate::input::At;
use crate::memory::Buffer;

/// Rows of equal length within a chunk.
pub(super) struct Rows<'a> {
    /// The element at which each starts, in rising order.
    pub starts: &'a [usize],
    /// The bytes of one after the other.
    pub bytes: &'a [u8],
    /// The bytes of an element.
    pub size: usize,
}

/// Lets `change` alter `len` bytes of a file.
fn edit(file: &File, offset: usize, len: usize, change: impl FnOnce(&mut [u8])) -> io::Result<()> {
    let mut bytes = Buffer::zeros(len)?;
    At::new(file, offset as u64).read_exact(&mut bytes)?;
    change(&mut bytes);
    At::new(file, offset as u64).write_all(&bytes)
}

/// Adds `rows` to the chunk of `elements` in `path`. Returns how many elements it did not have before.
pub(super) fn add(path: &Path, elements: usize, rows: &Rows<'_>) -> io::Result<usize> {
    let Rows { starts, bytes, size } = *rows;
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    file.set_len((elements * size + elements.div_ceil(8)) as u64)?;
    let len = bytes.len() / size / starts.len();
    let (first, end) = (starts[0], starts[starts.len() - 1] + len);
    edit(&file, first * size, (end - first) * size, |span| {
        for (start, row) in starts.iter().zip(bytes.chunks_exact(len * size)) {
            span[(start - first) * size..][..row.len()].copy_from_slice(row);
        }
    })?;
    let mut new = 0;
    edit(&file, elements * size + first / 8, end.div_ceil(8) - first / 8, |marks| {
        for &start in starts {
            for byte in start / 8..(start + len).div_ceil(8) {
                let (low, high) = (start.saturating_sub(byte * 8), (start + len - byte * 8).min(8));
                let bits = ((1u16 << high) - (1u16 << low)) as u8;
                let mark = &mut marks[byte - first / 8];
                new += (bits & !*mark).count_ones() as usize;
                *mark |= bits;
            }
        }
    })?;
    Ok(new)
}

/// Moves the elements of a complete chunk from `path` into `bytes`.
pub(super) fn take(path: &Path, bytes: &mut [u8]) -> io::Result<()> {
    File::open(path)?.read_exact(bytes)?;
    std::fs::remove_file(path)
}
