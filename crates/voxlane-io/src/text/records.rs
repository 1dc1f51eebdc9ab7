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
/// The most columns that can be found by their names.
const MAX_NAMES: usize = 1 << 14;

/// A row of the file.
#[derive(Clone, Default)]
pub(super) struct Record {
    /// The line on which it starts, from 1.
    pub line: u64,
    pub text: String,
    /// How many lines of nothing but separators were skipped to reach it, or the end of the file.
    pub empty_rows: usize,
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

    /// The first of them, as the names of columns.
    pub fn names(self) -> Vec<String> {
        self.take(MAX_NAMES).map(String::from).collect()
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = &'a str;

    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        let (rest, marks) = match self.separator {
            Separator::Spaces => (Some(self.rest?.trim_ascii_start()).filter(|rest| !rest.is_empty())?, *b" \t"),
            Separator::Mark(mark) => (self.rest?.trim_start_matches(' '), [mark; 2]),
        };
        let is_mark = |byte: u8| byte == marks[0] || byte == marks[1];
        let is_quoted = rest.starts_with('"');
        let end = if is_quoted {
            let mut is_inside = false;
            let end = rest.bytes().position(|byte| {
                is_inside ^= byte == b'"';
                !is_inside && is_mark(byte)
            });
            self.unclosed |= is_inside;
            end
        } else {
            rest.bytes().position(is_mark)
        };
        self.rest = end.map(|end| &rest[end + 1..]);
        let cell = &rest[..end.unwrap_or(rest.len())];
        if !is_quoted && matches!(cell.as_bytes(), [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~']) {
            return Some(cell);
        }
        let cell = cell.trim();
        Some(cell.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).map_or(cell, str::trim))
    }
}

/// The records of a file, other than comments and those whose cells are all empty.
pub(super) struct Records<'a> {
    pub lines: Lines<'a>,
    separator: Separator,
    kept: Kept,
    /// The fewest cells of a line that counts among [`Record::empty_rows`].
    pub width: usize,
}

impl<'a> Records<'a> {
    pub fn new(input: &'a Input, separator: Separator, kept: Kept, stop: &'a Stop) -> Self {
        Self { lines: Lines::new(input, stop), separator, kept, width: 0 }
    }

    /// Replaces `record` by the next. It is false at the end of the file.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        let first = self.lines.number + 1;
        let mut skipped_bytes = 0;
        record.empty_rows = 0;
        for _ in 0..MAX_SKIPPED {
            let Some(line) = self.lines.read()? else { return Ok(false) };
            line.clone_into(&mut record.text);
            record.line = self.lines.number;
            let text = &record.text;
            // A lone pair of quotes is how a table of one column spells an empty cell.
            let is_empty = text.is_empty() || (text != "\"\"" && Cells::new(text, self.separator).all(str::is_empty));
            let is_declaration = record.line == 1 && dialect::declared(text).is_some();
            record.empty_rows +=
                usize::from(is_empty && Cells::new(text, self.separator).nth(self.width.max(2) - 1).is_some());
            if !(is_empty || is_declaration) && self.kept.admit(record, self.separator) {
                return self.close_quotes(record).map(|()| true);
            }
            skipped_bytes += record.text.len();
            if skipped_bytes > MAX_LINE {
                break;
            }
        }
        let problem = format!("and all up to line {} are empty or comments; remove them", self.lines.number);
        Err(self.lines.error(first, problem))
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
            let Some(line) = self.lines.read()?.filter(|line| record.text.len() + line.len() < MAX_LINE) else { break };
            unclosed = line.matches('"').count().is_multiple_of(2);
            record.text.extend(["\n", line]);
        }
        let problem = format!("opens a quote that is never closed, in {}; close or remove it", excerpt(&record.text));
        Err(self.lines.error(record.line, problem))
    }
}
