//! The lines of a text file, in any usual encoding and with any line ending.

use std::io::Read;

use encoding_rs::{Decoder, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use voxlane::{Error, Result};

use crate::format::HEAD;
use crate::input::Input;
use crate::stop::Stop;

/// The most bytes in a line, which bounds the memory. It is room for a million numbers in full precision.
pub(super) const MAX_LINE: usize = 32 << 20;
/// Bytes that are read at a time.
const PIECE: u64 = 64 << 10;

/// The encoding of a file that starts with `head`. UTF-16 without a byte order mark shows by its zeros.
pub(super) fn encoding(head: &[u8]) -> &'static Encoding {
    let zeros = |first: usize| head.iter().skip(first).step_by(2).filter(|&&byte| byte == 0).count();
    match Encoding::for_bom(head) {
        Some((encoding, _)) => encoding,
        None if zeros(1) > head.len() / 4 => UTF_16LE,
        None if zeros(0) > head.len() / 4 => UTF_16BE,
        None => UTF_8,
    }
}

pub(super) struct Lines<'a> {
    input: &'a Input,
    stop: &'a Stop,
    stream: Box<dyn Read + 'a>,
    /// For UTF-16; other text is cut into lines first.
    decoder: Option<Decoder>,
    piece: Vec<u8>,
    /// The bytes of `piece` that have been taken.
    taken: usize,
    ended: bool,
    after_return: bool,
    line: Vec<u8>,
    /// That of the last line read, from 1.
    pub number: u64,
}

impl<'a> Lines<'a> {
    pub fn new(input: &'a Input, stop: &'a Stop) -> Result<Self> {
        let encoding = encoding(&input.head(HEAD)?);
        let decoder = (encoding != UTF_8).then(|| encoding.new_decoder_with_bom_removal());
        let (stream, piece, line) = (input.stream(), Vec::new(), Vec::new());
        Ok(Self { input, stop, stream, decoder, piece, taken: 0, ended: false, after_return: false, line, number: 0 })
    }

    /// Appends the next line to `text`, without its ending. It is false at the end of the file.
    pub fn append_to(&mut self, text: &mut String) -> Result<bool> {
        self.line.clear();
        self.number += 1;
        loop {
            if self.taken == self.piece.len() {
                match (self.ended, self.line.is_empty()) {
                    (true, true) => return Ok(false),
                    (true, false) => break,
                    (false, _) => self.fill()?,
                }
                continue;
            }
            if std::mem::take(&mut self.after_return) && self.piece[self.taken] == b'\n' {
                self.taken += 1;
            }
            let rest = &self.piece[self.taken..];
            let len = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(rest.len());
            if text.len() + self.line.len() + len > MAX_LINE {
                let problem = format!("is longer than {} MiB; save the data as NPY or TIFF", MAX_LINE >> 20);
                return Err(self.error(self.number, &problem));
            }
            self.line.extend_from_slice(&rest[..len]);
            self.taken += len;
            if let Some(&ending) = rest.get(len) {
                (self.taken, self.after_return) = (self.taken + 1, ending == b'\r');
                break;
            }
        }
        // Joined files have byte order marks in the middle, and DOS ends a file with Ctrl-Z.
        match str::from_utf8(&self.line) {
            Ok(line) => *text += line.trim_start_matches('\u{feff}').trim_end_matches('\x1a'),
            Err(_) => *text += &WINDOWS_1252.decode_without_bom_handling(&self.line).0,
        }
        Ok(true)
    }

    fn fill(&mut self) -> Result<()> {
        self.stop.check()?;
        self.piece.clear();
        self.taken = 0;
        let read = self.stream.by_ref().take(PIECE).read_to_end(&mut self.piece);
        self.ended = read.map_err(|error| self.input.error(error))? == 0;
        if let Some(decoder) = &mut self.decoder {
            // Two bytes of UTF-16 give at most three of UTF-8, so all of the piece fits.
            let mut text = String::with_capacity(2 * self.piece.len() + 16);
            let _ = decoder.decode_to_string(&self.piece, &mut text, self.ended);
            self.piece = text.into_bytes();
        }
        Ok(())
    }

    /// The error that `line` has `problem`, which continues the sentence.
    pub fn error(&self, line: u64, problem: &str) -> Error {
        Error::format(&self.input.path, format!("line {line} {problem}"))
    }
}
