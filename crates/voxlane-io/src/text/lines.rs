//! The lines of a text file, with any line ending.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use voxlane::{Error, Result};

use super::Objection;
use crate::input::Input;
use crate::stop::Stop;

/// The most bytes in a line, which bounds the memory. It is room for a million numbers in full precision.
pub(super) const MAX_LINE: usize = 32 << 20;
/// Bytes that are read at a time.
const PIECE: u64 = 64 << 10;

/// The text of a file, which is in UTF-8 unless a byte order mark says otherwise. Other bytes become U+FFFD.
pub(crate) fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes)
}

pub(crate) struct Lines<'a> {
    input: &'a Input,
    stop: &'a Stop,
    stream: Box<dyn Read + 'a>,
    piece: Vec<u8>,
    /// The bytes of `piece` that have been taken.
    taken: usize,
    after_return: bool,
    line: Vec<u8>,
    /// That of the last line read, from 1.
    pub number: u64,
}

impl<'a> Lines<'a> {
    pub fn new(input: &'a Input, stop: &'a Stop) -> Self {
        let stream = Box::new(decoded(input.stream()));
        Self { input, stop, stream, piece: Vec::new(), taken: 0, after_return: false, line: Vec::new(), number: 0 }
    }

    /// The next line, without its ending.
    pub fn read(&mut self) -> Result<Option<&str>> {
        self.line.clear();
        self.number += 1;
        loop {
            if self.taken == self.piece.len() && !self.fill()? {
                if self.line.is_empty() {
                    return Ok(None);
                }
                break;
            }
            if std::mem::take(&mut self.after_return) && self.piece[self.taken] == b'\n' {
                self.taken += 1;
            }
            let rest = &self.piece[self.taken..];
            let len = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            if self.line.len() + len > MAX_LINE {
                let problem = format!("is longer than {} MiB; save the data as NPY or TIFF", MAX_LINE >> 20);
                return Err(self.error(self.number, problem));
            }
            self.line.extend_from_slice(&rest[..len]);
            self.taken += len;
            if let Some(&ending) = rest.get(len) {
                self.taken += 1;
                self.after_return = ending == b'\r';
                break;
            }
        }
        let line = str::from_utf8(&self.line).map_err(|error| self.input.damaged(error))?;
        // Joined files have byte order marks in the middle, and DOS ends a file with Ctrl-Z.
        Ok(Some(line.trim_start_matches('\u{feff}').trim_end_matches('\x1a')))
    }

    /// Reads the next piece. It is false at the end of the file.
    fn fill(&mut self) -> Result<bool> {
        self.stop.check()?;
        self.piece.clear();
        self.taken = 0;
        let read = self.stream.by_ref().take(PIECE).read_to_end(&mut self.piece);
        Ok(read.map_err(|error| self.input.error(error))? > 0)
    }

    /// The error that `line` has `problem`, which continues the sentence.
    pub fn error(&self, line: u64, problem: impl Into<String>) -> Error {
        Objection::new(line, problem).about(self.input)
    }
}
