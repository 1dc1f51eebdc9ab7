//! Reads the chain of directories and the values of their tags.

use std::cell::Cell;
use std::collections::HashSet;
use std::io::Read;

use bytemuck::allocation::try_zeroed_vec;
use voxlane::Result;

use crate::input::{At, Input};
use crate::memory::no_memory;
use crate::stop::Stop;

/// The tags that are read or written.
pub(super) mod tag {
    pub const SUBFILE_TYPE: u16 = 254;
    pub const WIDTH: u16 = 256;
    pub const HEIGHT: u16 = 257;
    pub const BITS: u16 = 258;
    pub const COMPRESSION: u16 = 259;
    pub const PHOTOMETRIC: u16 = 262;
    pub const FILL_ORDER: u16 = 266;
    pub const DESCRIPTION: u16 = 270;
    pub const STRIP_OFFSETS: u16 = 273;
    pub const SAMPLES: u16 = 277;
    pub const ROWS_PER_STRIP: u16 = 278;
    pub const STRIP_BYTES: u16 = 279;
    pub const X_RESOLUTION: u16 = 282;
    pub const Y_RESOLUTION: u16 = 283;
    pub const PLANAR: u16 = 284;
    pub const RESOLUTION_UNIT: u16 = 296;
    pub const PREDICTOR: u16 = 317;
    pub const TILE_WIDTH: u16 = 322;
    pub const TILE_HEIGHT: u16 = 323;
    pub const TILE_OFFSETS: u16 = 324;
    pub const TILE_BYTES: u16 = 325;
    pub const EXTRA_SAMPLES: u16 = 338;
    pub const SAMPLE_FORMAT: u16 = 339;
    pub const SUBSAMPLING: u16 = 530;
    pub const DEPTH: u16 = 32997;
    /// In the range that is free for private use.
    pub const VOXLANE: u16 = 65123;
}

/// The types of values.
pub(super) mod kind {
    pub const BYTE: u16 = 1;
    pub const ASCII: u16 = 2;
    pub const SHORT: u16 = 3;
    pub const LONG: u16 = 4;
    pub const RATIONAL: u16 = 5;
    pub const LONG8: u16 = 16;
}

/// The most bytes of one tag's values.
const MAX_VALUES: u64 = 256 << 20;

struct Entry {
    tag: u16,
    kind: u16,
    count: u64,
    /// The values if they fit, or else their offset.
    field: [u8; 8],
}

/// The tags of one page.
pub(super) struct Directory(Vec<Entry>);

impl Directory {
    fn find(&self, tag: u16) -> Option<&Entry> {
        self.0.iter().find(|entry| entry.tag == tag)
    }

    pub fn has(&self, tag: u16) -> bool {
        self.find(tag).is_some()
    }
}

/// Reads a file's structure.
pub(super) struct Parser<'a> {
    pub input: &'a Input,
    pub big_endian: bool,
    /// The bytes of an offset: 4, or 8 in BigTIFF.
    word: usize,
    /// The bytes that may still be read. It bounds the work on directories and values that overlap.
    allowance: Cell<u64>,
}

impl<'a> Parser<'a> {
    /// Reads the header and every directory, of which there is at least one.
    pub fn open(input: &'a Input, stop: &Stop) -> Result<(Self, Vec<Directory>)> {
        let allowance = Cell::new(input.len.saturating_mul(4));
        let mut parser = Self { input, big_endian: false, word: 4, allowance };
        let signature = parser.bytes(0, 4)?;
        parser.big_endian = signature[0] == b'M';
        parser.word = if signature.contains(&43) { 8 } else { 4 };
        let mut next = parser.integer(&parser.bytes(parser.word as u64, parser.word as u64)?);
        let (mut directories, mut seen) = (Vec::new(), HashSet::new());
        while next != 0 {
            stop.check()?;
            if !seen.insert(next) {
                return Err(input.damaged(format!("the TIFF directories form a loop at byte {next}")));
            }
            let directory;
            (directory, next) = parser.directory(next)?;
            // Some acquisition programs end the chain with an empty directory.
            if directory.0.is_empty() {
                break;
            }
            directories.push(directory);
        }
        if directories.is_empty() {
            return Err(input.damaged("the TIFF has no pages"));
        }
        Ok((parser, directories))
    }

    /// The directory at `offset`, and the offset of the next.
    fn directory(&self, offset: u64) -> Result<(Directory, u64)> {
        let (word, size) = (self.word, 4 + 2 * self.word);
        let lead = if word == 8 { 8 } else { 2 };
        let count = self.integer(&self.bytes(offset, lead)?);
        if count > u16::MAX.into() {
            return Err(self.input.damaged(format!("the TIFF directory at byte {offset} claims {count} tags")));
        }
        let bytes = self.bytes(offset + lead, count * size as u64 + word as u64)?;
        let (entries, next) = bytes.split_at(bytes.len() - word);
        let entry = |bytes: &[u8]| {
            let mut field = [0; 8];
            field[..word].copy_from_slice(&bytes[4 + word..]);
            let (tag, kind) = (self.integer(&bytes[..2]) as u16, self.integer(&bytes[2..4]) as u16);
            Entry { tag, kind, count: self.integer(&bytes[4..4 + word]), field }
        };
        Ok((Directory(entries.chunks_exact(size).map(entry).collect()), self.integer(next)))
    }

    fn bytes(&self, offset: u64, len: u64) -> Result<Vec<u8>> {
        self.input.check_holds(u128::from(offset) + u128::from(len), &format!("TIFF tags at byte {offset}"))?;
        let left = self.allowance.get().checked_sub(len).filter(|_| len <= MAX_VALUES);
        self.allowance.set(left.ok_or_else(|| self.input.damaged("the TIFF tags overlap or are far too long"))?);
        let mut bytes = try_zeroed_vec(len as usize).map_err(|()| no_memory(&self.input.path))?;
        At::new(&self.input.file, offset).read_exact(&mut bytes).map_err(|error| self.input.error(error))?;
        Ok(bytes)
    }

    fn integer(&self, bytes: &[u8]) -> u64 {
        let push = |number: u64, byte: &u8| (number << 8) | u64::from(*byte);
        if self.big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
    }

    /// The bytes of an entry's first `most` values, which have `size` bytes each.
    fn values(&self, entry: &Entry, size: u64, most: u64) -> Result<Vec<u8>> {
        let len = entry.count.min(most).saturating_mul(size);
        if entry.count.saturating_mul(size) <= self.word as u64 {
            return Ok(entry.field[..len as usize].to_vec());
        }
        self.bytes(self.integer(&entry.field[..self.word]), len)
    }

    /// The first `most` integers of a tag; none if it is missing.
    pub fn numbers(&self, directory: &Directory, tag: u16, most: usize) -> Result<Vec<u64>> {
        let Some(entry) = directory.find(tag) else { return Ok(Vec::new()) };
        // Each unsigned type, and its signed counterpart.
        let size = match entry.kind {
            kind::BYTE | 6 => 1,
            kind::SHORT | 8 => 2,
            kind::LONG | 9 => 4,
            kind::LONG8 | 17 => 8,
            other => {
                return Err(self.input.damaged(format!("the TIFF tag {tag} has the type {other}, not an integer")));
            }
        };
        Ok(self.values(entry, size, most as u64)?.chunks_exact(size as usize).map(|one| self.integer(one)).collect())
    }

    pub fn number(&self, directory: &Directory, tag: u16, default: u64) -> Result<u64> {
        Ok(self.numbers(directory, tag, 1)?.first().copied().unwrap_or(default))
    }

    /// A numerator and a denominator; zeros if the tag is missing.
    pub fn ratio(&self, directory: &Directory, tag: u16) -> Result<[u32; 2]> {
        let Some(entry) = directory.find(tag).filter(|entry| entry.kind == kind::RATIONAL && entry.count > 0) else {
            return Ok([0; 2]);
        };
        let bytes = self.values(entry, 8, 1)?;
        Ok([self.integer(&bytes[..4]) as u32, self.integer(&bytes[4..]) as u32])
    }

    /// A tag's text, in UTF-8 or else Latin-1; empty if it is missing.
    pub fn text(&self, directory: &Directory, tag: u16) -> Result<String> {
        let Some(entry) = directory.find(tag).filter(|entry| matches!(entry.kind, kind::BYTE | kind::ASCII)) else {
            return Ok(String::new());
        };
        let mut bytes = self.values(entry, 1, u64::MAX)?;
        bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
        Ok(String::from_utf8(bytes).unwrap_or_else(|error| error.as_bytes().iter().map(|&b| char::from(b)).collect()))
    }
}
