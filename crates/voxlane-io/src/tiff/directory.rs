//! Reads the chain of directories and the values of their tags.

use std::cell::Cell;
use std::collections::HashSet;
use std::io::Read;

use bytemuck::allocation::try_zeroed_vec;
use voxlane::{Error, Result};

use super::tag::{self, kind};
use crate::input::{At, Input};
use crate::memory::no_memory;
use crate::stop::Stop;

/// The most bytes of one tag's values.
const MAX_VALUES: u64 = 256 << 20;

struct Entry {
    tag: u16,
    kind: u16,
    count: u64,
    /// The values if they fit, or else their offset.
    field: [u8; 8],
}

/// The list of one page's tags.
pub(super) struct Directory {
    pub offset: u64,
    entries: Vec<Entry>,
    next: u64,
}

/// A file's structure.
pub(super) struct Tiff<'a> {
    pub input: &'a Input,
    pub stop: &'a Stop,
    pub big_endian: bool,
    /// There is at least one.
    pub directories: Vec<Directory>,
    /// The bytes of an offset: 4, or 8 in BigTIFF.
    word: usize,
    /// The bytes that may still be read. It bounds the work on directories and values that overlap.
    allowance: Cell<u64>,
}

/// Bytes with numbers at known places. Those beyond its end are 0.
pub(super) struct Record {
    pub bytes: Vec<u8>,
    big_endian: bool,
}

fn integer(bytes: &[u8], big_endian: bool) -> u64 {
    let push = |number: u64, byte: &u8| (number << 8) | u64::from(*byte);
    if big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
}

fn before_zero(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// The UTF-8 text before the first zero.
pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(before_zero(bytes)).into_owned()
}

impl Record {
    pub fn integer(&self, at: usize, size: usize) -> u64 {
        self.bytes.get(at..at + size).map_or(0, |bytes| integer(bytes, self.big_endian))
    }

    pub fn long(&self, at: usize) -> u64 {
        self.integer(at, 4)
    }

    pub fn double(&self, at: usize) -> f64 {
        f64::from_bits(self.integer(at, 8))
    }

    pub fn ratio(&self, at: usize) -> f64 {
        self.long(at) as f64 / self.long(at + 4) as f64
    }

    /// The programs that write records run on Windows.
    pub fn text(&self, at: usize, len: usize) -> String {
        encoding_rs::WINDOWS_1252.decode(before_zero(self.bytes.get(at..at + len).unwrap_or_default())).0.into()
    }
}

impl<'a> Tiff<'a> {
    /// Reads the header and every directory of the chain.
    pub fn open(input: &'a Input, stop: &'a Stop) -> Result<Self> {
        let allowance = Cell::new(input.len.saturating_mul(16));
        let mut tiff = Self { input, stop, big_endian: false, directories: Vec::new(), word: 4, allowance };
        let signature = tiff.record(0, 4)?.bytes;
        if !super::has_signature(&signature) {
            return Err(input.damaged("it does not start as a TIFF does"));
        }
        tiff.big_endian = signature[0] == b'M';
        tiff.word = if signature.contains(&43) { 8 } else { 4 };
        let mut next = tiff.record(tiff.word as u64, tiff.word as u64)?.integer(0, tiff.word);
        let mut seen = HashSet::new();
        while next != 0 {
            if !seen.insert(next) {
                return Err(input.damaged(format!("the TIFF directories form a loop at byte {next}")));
            }
            let directory = tiff.directory(next)?;
            // Some acquisition programs end the chain with an empty directory.
            if directory.entries.is_empty() {
                break;
            }
            next = directory.next;
            tiff.directories.push(directory);
        }
        if tiff.directories.is_empty() {
            return Err(input.damaged("the TIFF has no pages"));
        }
        Ok(tiff)
    }

    pub fn directory(&self, offset: u64) -> Result<Directory> {
        self.stop.check()?;
        let (word, size) = (self.word, 4 + 2 * self.word);
        let lead = if word == 8 { 8 } else { 2 };
        let count = self.record(offset, lead)?.integer(0, lead as usize);
        if count > u16::MAX.into() {
            return Err(self.input.damaged(format!("the TIFF directory at byte {offset} claims {count} tags")));
        }
        let end = count as usize * size;
        let list = self.record(offset + lead, (end + word) as u64)?;
        let entry = |at: usize| {
            let mut field = [0; 8];
            field[..word].copy_from_slice(&list.bytes[at + 4 + word..at + size]);
            let [tag, kind] = [at, at + 2].map(|at| list.integer(at, 2) as u16);
            Entry { tag, kind, count: list.integer(at + 4, word), field }
        };
        Ok(Directory { offset, entries: (0..end).step_by(size).map(entry).collect(), next: list.integer(end, word) })
    }

    pub fn record(&self, offset: u64, len: u64) -> Result<Record> {
        self.input.check_holds(u128::from(offset) + u128::from(len), "TIFF tags")?;
        let left = self.allowance.get().checked_sub(len).filter(|_| len <= MAX_VALUES);
        self.allowance.set(left.ok_or_else(|| self.input.damaged("the TIFF tags overlap or are far too long"))?);
        let mut bytes = try_zeroed_vec(len as usize).map_err(|()| no_memory(&self.input.path))?;
        At::new(&self.input.file, offset).read_exact(&mut bytes).map_err(|error| self.input.error(error))?;
        Ok(Record { bytes, big_endian: self.big_endian })
    }

    /// The bytes after the signature, where some dialects have a header of their own.
    pub fn header(&self) -> Result<Record> {
        self.record(0, self.input.len.min(40))
    }

    /// The tags of the directory `number` of the chain.
    pub fn page(&self, number: usize) -> Tags<'_> {
        Tags { tiff: self, directory: &self.directories[number] }
    }

    pub fn refuse(&self, problem: impl Into<String>) -> Error {
        Error::format(&self.input.path, problem.into())
    }
}

/// Reads the values of one directory.
#[derive(Clone, Copy)]
pub(super) struct Tags<'a> {
    pub tiff: &'a Tiff<'a>,
    pub directory: &'a Directory,
}

impl Tags<'_> {
    fn find(&self, tag: u16) -> Option<&Entry> {
        self.directory.entries.iter().find(|entry| entry.tag == tag)
    }

    pub fn has(&self, tag: u16) -> bool {
        self.find(tag).is_some()
    }

    /// How many values a tag has.
    pub fn count(&self, tag: u16) -> u64 {
        self.find(tag).map_or(0, |entry| entry.count)
    }

    pub fn kind(&self, tag: u16) -> Option<u16> {
        self.find(tag).map(|entry| entry.kind)
    }

    /// An entry's first `most` values, which have `size` bytes each.
    fn values(&self, entry: &Entry, size: u64, most: u64) -> Result<Record> {
        let len = entry.count.min(most).saturating_mul(size);
        if entry.count.saturating_mul(size) <= self.tiff.word as u64 {
            return Ok(Record { bytes: entry.field[..len as usize].to_vec(), big_endian: self.tiff.big_endian });
        }
        self.pointed_to(entry.tag, len)
    }

    /// The `len` bytes that a tag points to, whatever its type and count say.
    pub fn pointed_to(&self, tag: u16, len: u64) -> Result<Record> {
        let field = self.find(tag).map_or([0; 8], |entry| entry.field);
        self.tiff.record(integer(&field[..self.tiff.word], self.tiff.big_endian), len)
    }

    /// The first `most` integers of a tag; none if it is missing.
    pub fn numbers(&self, tag: u16, most: usize) -> Result<Vec<u64>> {
        let Some(entry) = self.find(tag) else { return Ok(Vec::new()) };
        // Each unsigned type, its signed counterpart, and the offset of a directory.
        let size = match entry.kind {
            kind::BYTE | 6 => 1,
            kind::SHORT | 8 => 2,
            kind::LONG | 9 | 13 => 4,
            kind::LONG8 | 17 | 18 => 8,
            other => {
                let problem = format!("the TIFF tag {tag} has the type {other}, not an integer");
                return Err(self.tiff.input.damaged(problem));
            }
        };
        let values = self.values(entry, size as u64, most as u64)?;
        Ok((0..values.bytes.len()).step_by(size).map(|at| values.integer(at, size)).collect())
    }

    pub fn number(&self, tag: u16, default: u64) -> Result<u64> {
        Ok(self.numbers(tag, 1)?.first().copied().unwrap_or(default))
    }

    /// A numerator and a denominator; zeros if the tag is missing.
    pub fn ratio(&self, tag: u16) -> Result<[u32; 2]> {
        let Some(entry) = self.find(tag).filter(|entry| entry.kind == kind::RATIONAL) else { return Ok([0; 2]) };
        let terms = self.values(entry, 8, 1)?;
        Ok([0, 4].map(|at| terms.long(at) as u32))
    }

    /// A tag's first ratios or doubles, if it has that many.
    pub fn reals<const N: usize>(&self, tag: u16) -> Result<Option<[f64; N]>> {
        let Some(entry) = self.find(tag).filter(|entry| entry.count >= N as u64) else { return Ok(None) };
        let real = match entry.kind {
            kind::RATIONAL => Record::ratio,
            kind::DOUBLE => Record::double,
            _ => return Ok(None),
        };
        let values = self.values(entry, 8, N as u64)?;
        Ok(Some(std::array::from_fn(|index| real(&values, 8 * index))))
    }

    /// A tag's first `most` bytes; none if it is missing.
    pub fn bytes(&self, tag: u16, most: u64) -> Result<Vec<u8>> {
        let entry = self.find(tag).filter(|entry| matches!(entry.kind, kind::BYTE | kind::ASCII | kind::UNDEFINED));
        entry.map_or(Ok(Vec::new()), |entry| Ok(self.values(entry, 1, most)?.bytes))
    }

    /// A tag's text; empty if it is missing.
    pub fn text(&self, tag: u16) -> Result<String> {
        Ok(text(&self.bytes(tag, u64::MAX)?))
    }

    /// Whether the page is a thumbnail or a level of a pyramid.
    pub fn is_reduced(&self) -> Result<bool> {
        Ok(self.number(tag::SUBFILE_TYPE, 0)? & 1 == 1 || self.number(tag::OLD_SUBFILE_TYPE, 1)? == 2)
    }

    /// Whether the page says which pixels of another are there.
    pub fn is_mask(&self) -> Result<bool> {
        Ok(self.number(tag::SUBFILE_TYPE, 0)? & 4 != 0)
    }
}
