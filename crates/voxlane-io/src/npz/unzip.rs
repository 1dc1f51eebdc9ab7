//! Reading the stored and deflated members of a ZIP or ZIP64 archive.

use std::io::Read;

use bytemuck::allocation::try_zeroed_vec;
use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use voxlane::{Error, Result, check_stop};

use super::{CENTRAL, END, LOCAL, PIECE};
use crate::input::{At, Input};
use crate::memory::no_memory;

const END_64: &[u8] = b"PK\x06\x06";
const LOCATOR_64: &[u8] = b"PK\x06\x07";
// The fixed parts of the records, in bytes.
const LOCAL_LEN: usize = 30;
const CENTRAL_LEN: usize = 46;
const END_LEN: usize = 22;
const END_64_LEN: usize = 56;
const LOCATOR_LEN: usize = 20;

const MAX_DIRECTORY: u64 = 16 << 20;
/// Deflate shrinks nothing more than this.
const MAX_RATIO: u64 = 1032;
const STORED: u64 = 0;
const DEFLATED: u64 = 8;

pub(super) struct Member {
    pub name: String,
    /// Once extracted.
    pub len: u64,
    stored_len: u64,
    /// Of its own header.
    offset: u64,
    method: u64,
    is_encrypted: bool,
    crc: u64,
}

/// The little-endian number of `len` bytes at `at`.
fn number(bytes: &[u8], at: usize, len: usize) -> Option<u64> {
    Some(bytes.get(at..at + len)?.iter().rfold(0, |value, &byte| (value << 8) | u64::from(byte)))
}

fn fetch(input: &Input, offset: u64, len: usize) -> Result<Vec<u8>> {
    if offset.saturating_add(len as u64) > input.len {
        return Err(input.damaged("the archive points past its end"));
    }
    let mut bytes = try_zeroed_vec(len).map_err(|()| no_memory(&input.path))?;
    At::new(&input.file, offset).read_exact(&mut bytes).map_err(|error| input.error(error))?;
    Ok(bytes)
}

pub(super) fn list(input: &Input) -> Result<Vec<Member>> {
    let broken = || input.damaged("the archive's list of members is missing or broken");
    let reach = input.len.min((LOCATOR_LEN + END_LEN + usize::from(u16::MAX)) as u64);
    let tail = fetch(input, input.len - reach, reach as usize)?;
    let end = tail.windows(END_LEN).rposition(|record| record.starts_with(END)).ok_or_else(broken)?;
    let place = match end.checked_sub(LOCATOR_LEN).map(|at| &tail[at..]).filter(|rest| rest.starts_with(LOCATOR_64)) {
        Some(locator) => {
            let record = fetch(input, number(locator, 8, 8).ok_or_else(broken)?, END_64_LEN)?;
            number(&record, 40, 8).zip(number(&record, 48, 8)).filter(|_| record.starts_with(END_64))
        }
        None => number(&tail, end + 12, 4).zip(number(&tail, end + 16, 4)),
    };
    let (len, offset) = place.filter(|&(len, _)| len <= MAX_DIRECTORY).ok_or_else(broken)?;
    let directory = fetch(input, offset, len as usize)?;
    let (mut rest, mut members) = (&directory[..], Vec::new());
    while !rest.is_empty() {
        members.push(Member::parse(&mut rest).ok_or_else(broken)?);
    }
    Ok(members)
}

/// The 64-bit sizes among an entry's extra fields.
fn wide_sizes(mut extra: &[u8]) -> Option<&[u8]> {
    loop {
        let (field, rest) = extra.split_at_checked(4 + number(extra, 2, 2)? as usize)?;
        if number(field, 0, 2)? == 1 {
            return Some(&field[4..]);
        }
        extra = rest;
    }
}

impl Member {
    /// Takes an entry from the start of the directory.
    fn parse(directory: &mut &[u8]) -> Option<Self> {
        let (fixed, rest) = directory.split_at_checked(CENTRAL_LEN).filter(|(fixed, _)| fixed.starts_with(CENTRAL))?;
        let (name, rest) = rest.split_at_checked(number(fixed, 28, 2)? as usize)?;
        let (extra, rest) = rest.split_at_checked(number(fixed, 30, 2)? as usize)?;
        *directory = rest.get(number(fixed, 32, 2)? as usize..)?;
        let mut wide = wide_sizes(extra).unwrap_or_default().chunks(8);
        let mut size = |at| match number(fixed, at, 4)? {
            0xffff_ffff => number(wide.next()?, 0, 8),
            narrow => Some(narrow),
        };
        Some(Self {
            name: String::from_utf8_lossy(name).into(),
            len: size(24)?,
            stored_len: size(20)?,
            offset: size(42)?,
            method: number(fixed, 10, 2)?,
            is_encrypted: fixed[8] & 1 != 0,
            crc: number(fixed, 16, 4)?,
        })
    }

    /// Starts reading the content. A length that the file cannot hold is refused, so that memory may be set aside for it.
    pub fn open<'a>(&'a self, input: &'a Input) -> Result<Content<'a>> {
        let name = &self.name;
        if self.is_encrypted || ![STORED, DEFLATED].contains(&self.method) {
            let problem = format!("{name:?} is encrypted or packed in an unknown way; save it with numpy.savez");
            return Err(Error::format(&input.path, problem));
        }
        let header = fetch(input, self.offset, LOCAL_LEN)?;
        let lengths = number(&header, 26, 2).zip(number(&header, 28, 2)).filter(|_| header.starts_with(LOCAL));
        let (name_len, extra_len) =
            lengths.ok_or_else(|| input.damaged(format!("{name:?} is not where it is listed")))?;
        let stored = At::new(&input.file, self.offset + LOCAL_LEN as u64 + name_len + extra_len).take(self.stored_len);
        if self.len > self.stored_len.min(input.len).saturating_mul(if self.method == STORED { 1 } else { MAX_RATIO }) {
            return Err(self.mismatch(input));
        }
        let reader: Box<dyn Read + '_> =
            if self.method == STORED { Box::new(stored) } else { Box::new(DeflateDecoder::new(stored)) };
        Ok(Content { member: self, input, reader: CrcReader::new(reader), left: self.len })
    }

    fn mismatch(&self, input: &Input) -> Error {
        input.damaged(format!("{:?} fails its checksum", self.name))
    }
}

/// A member that is being read.
pub(super) struct Content<'a> {
    member: &'a Member,
    input: &'a Input,
    reader: CrcReader<Box<dyn Read + 'a>>,
    left: u64,
}

impl Content<'_> {
    /// Reads the next bytes, which the member must have. With the last, it tests the checksum.
    pub fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        for piece in bytes.chunks_mut(PIECE) {
            check_stop()?;
            self.reader.read_exact(piece).map_err(|error| self.input.error(error))?;
        }
        self.left -= bytes.len() as u64;
        if self.left == 0 && u64::from(self.reader.crc().sum()) != self.member.crc {
            return Err(self.member.mismatch(self.input));
        }
        Ok(())
    }
}
