//! Cutting text into records and their cells.

use voxlane::Result;

use super::comments::{Kept, after_mark};
use super::dialect::{self, Separator};
use super::excerpt;
use super::lines::{Lines, MAX_LINE};
use crate::input::Input;
use crate::stop::Stop;

/// The most lines without content in a row. Spreadsheets can pad a sheet to 2^20 rows.
const MAX_SKIPPED: usize = 1 << 20;
/// The most lines that quotes may join.
const MAX_JOINED: usize = 100;

/// A row of the file.
#[derive(Default)]
pub(super) struct Record {
    /// The line on which it starts, from 1.
    pub line: u64,
    pub text: String,
}

/// The cells of a record, without the quotes and spaces around them. Quotes inside a cell stay doubled.
pub(super) struct Cells<'a> {
    rest: Option<&'a str>,
    separator: Separator,
    /// Whether a cell lacked its closing quote.
    unclosed: bool,
}

impl<'a> Cells<'a> {
    pub fn new(text: &'a str, separator: Separator) -> Self {
        Self { rest: Some(text), separator, unclosed: false }
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let rest = match self.separator {
            Separator::Spaces => Some(self.rest?.trim_ascii_start()).filter(|rest| !rest.is_empty())?,
            Separator::Mark(_) => self.rest?.trim_start_matches(' '),
        };
        let bytes = rest.as_bytes();
        let mut end = 0;
        let mut quoted = false;
        while end < bytes.len() {
            match (bytes[end], self.separator) {
                (b'"', _) if bytes[0] == b'"' => quoted = !quoted,
                _ if quoted => {}
                (byte, Separator::Mark(mark)) if byte == mark => break,
                (b' ' | b'\t', Separator::Spaces) => break,
                _ => {}
            }
            end += 1;
        }
        self.unclosed |= quoted;
        self.rest = rest.get(end + 1..);
        let cell = rest[..end].trim();
        Some(cell.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).map_or(cell, str::trim))
    }
}

/// The records of a file, other than comments and those whose cells are all empty.
pub(super) struct Records<'a> {
    pub lines: Lines<'a>,
    separator: Separator,
    kept: Kept,
}

impl<'a> Records<'a> {
    pub fn new(input: &'a Input, separator: Separator, stop: &'a Stop) -> Result<Self> {
        Ok(Self { lines: Lines::new(input, stop)?, separator, kept: Kept::None })
    }

    /// Those of a table whose rows may have names, and whose header `is_header` knows.
    pub fn of_table(
        input: &'a Input,
        separator: Separator,
        stop: &'a Stop,
        is_header: impl Fn(&[String]) -> bool,
    ) -> Result<Self> {
        let all = Self { kept: Kept::All, ..Self::new(input, separator, stop)? };
        Ok(Self { kept: Kept::find(all, separator, is_header)?, ..Self::new(input, separator, stop)? })
    }

    /// Replaces `record` by the next. It is false at the end of the file.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        let (first, mut skipped_bytes) = (self.lines.number + 1, 0);
        for _ in 0..MAX_SKIPPED {
            record.text.clear();
            if !self.lines.append_to(&mut record.text)? {
                return Ok(false);
            }
            record.line = self.lines.number;
            let text = &record.text;
            // A lone pair of quotes is how a table of one column spells an empty cell.
            let is_empty = text.is_empty() || (text != "\"\"" && Cells::new(text, self.separator).all(str::is_empty));
            let is_declaration = record.line == 1 && dialect::declared(text).is_some();
            if !(is_empty || is_declaration) && self.kept.admit(record, self.separator) {
                return self.close_quotes(record).map(|()| true);
            }
            skipped_bytes += record.text.len();
            if skipped_bytes > MAX_LINE {
                break;
            }
        }
        let problem = format!("and all up to line {} are empty or comments; remove them", self.lines.number);
        Err(self.lines.error(first, &problem))
    }

    /// Adds the lines that a quoted cell runs on to.
    fn close_quotes(&mut self, record: &mut Record) -> Result<()> {
        if !record.text.contains('"') || after_mark(&record.text).is_some() {
            return Ok(());
        }
        let mut cells = Cells::new(&record.text, self.separator);
        cells.by_ref().for_each(drop);
        let mut unclosed = cells.unclosed;
        for _ in 0..MAX_JOINED {
            if !unclosed {
                return Ok(());
            }
            let start = record.text.len();
            record.text.push('\n');
            if !self.lines.append_to(&mut record.text)? {
                break;
            }
            unclosed = record.text[start..].matches('"').count().is_multiple_of(2);
        }
        let problem = format!("opens a quote that is never closed, in {}; close or remove it", excerpt(&record.text));
        Err(self.lines.error(record.line, &problem))
    }
}
