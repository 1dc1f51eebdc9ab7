//! The title and header above a matrix, and the checks that skipping them drops no data.

use std::ops::Range;

use voxlane::Result;

use super::dialect::Separator;
use super::excerpt;
use super::number::Number;
use super::records::{Cells, Record, Records};

/// The most records above the matrix, and the most bytes in them.
const MAX_RECORDS: usize = 1000;
const MAX_BYTES: usize = 8 << 20;

/// What a record is made of.
pub(super) struct Summary {
    pub line: u64,
    pub cells: usize,
    /// From its first cell that is not empty to its last.
    pub filled: Range<usize>,
    numbers: usize,
    words: usize,
    /// The first cell that is not a number, for a message.
    word: String,
    starts_with_digit: bool,
}

impl Summary {
    fn new(record: &Record, separator: Separator) -> Self {
        let (line, word) = (record.line, String::new());
        let mut summary = Self { line, cells: 0, filled: 0..0, numbers: 0, words: 0, word, starts_with_digit: false };
        for cell in Cells::new(&record.text, separator) {
            summary.cells += 1;
            if cell.is_empty() {
                continue;
            }
            if summary.filled.is_empty() {
                summary.filled.start = summary.cells - 1;
                let unsigned = cell.trim_start_matches(['-', '+', '.', '<', '>']);
                summary.starts_with_digit = unsigned.starts_with(|letter: char| letter.is_ascii_digit());
            }
            summary.filled.end = summary.cells;
            match separator.number(cell) {
                Some(Number::Plain(value)) if value.is_nan() => {}
                Some(_) => summary.numbers += 1,
                None if summary.words == 0 => (summary.words, summary.word) = (1, excerpt(cell)),
                None => summary.words += 1,
            }
        }
        summary
    }

    /// Whether this could be a row of a matrix of `width` columns with a mistake in it.
    fn resembles_row(&self, width: usize) -> bool {
        let fits = self.filled.len() == width || (self.cells == width && self.starts_with_digit);
        match self.numbers {
            0 => fits && self.starts_with_digit,
            numbers => fits || numbers >= width || (self.starts_with_digit && numbers > self.words),
        }
    }

    fn not_a_number(&self) -> String {
        format!("has {}, which is not a number", self.word)
    }
}

/// The records above the first that has only numbers.
pub(super) struct Heading {
    above: Vec<Summary>,
    pub first_row: Summary,
}

impl Heading {
    /// Reads up to the first row of the matrix, which is left in `record`.
    pub fn read(records: &mut Records<'_>, separator: Separator, record: &mut Record) -> Result<Self> {
        let (mut above, mut bytes) = (Vec::new(), 0);
        while above.len() < MAX_RECORDS && bytes < MAX_BYTES && records.read(record)? {
            let summary = Summary::new(record, separator);
            if summary.words == 0 {
                return Ok(Self { above, first_row: summary });
            }
            above.push(summary);
            bytes += record.text.len();
        }
        let remedy = "keep only a header and columns of numbers, or, if the file is raw data, give its shape and dtype";
        Err(match above.iter().find(|summary| summary.numbers > 0 || summary.starts_with_digit).or(above.last()) {
            Some(summary) => {
                let problem = format!("{}, and no row of only numbers follows; {remedy}", summary.not_a_number());
                records.lines.error(summary.line, &problem)
            }
            None => {
                records.lines.error(records.lines.number, "is the end, and there are no numbers; export them again")
            }
        })
    }

    /// The record just above the matrix.
    pub fn last(&self) -> Option<&Summary> {
        self.above.last()
    }

    /// The record that names the columns, if there seems to be one.
    pub fn header(&self, separator: Separator) -> Option<&Summary> {
        let fits = |last: &&Summary| last.words > 1 && last.filled.end <= self.first_row.cells;
        self.last().filter(fits).filter(|_| separator != Separator::Spaces)
    }

    /// A line that should not be skipped above a matrix in `columns`, and why.
    pub fn objection(&self, columns: &Range<usize>) -> Option<(u64, String)> {
        if let Some(summary) = self.above.iter().find(|summary| summary.resembles_row(columns.len())) {
            let remedy = "correct it or, if the line is a title or header, start it with #";
            return Some((summary.line, format!("{}, yet looks like a row; {remedy}", summary.not_a_number())));
        }
        let last = self.last().filter(|last| last.filled == (columns.start + 1..columns.end))?;
        let problem = "names every column but the first, which may number the rows; remove that column or name it";
        Some((last.line, problem.into()))
    }
}
