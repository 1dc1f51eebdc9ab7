//! What a record is made of, by which titles, headers and rows are told apart.

use std::ops::Range;

use super::dialect::Separator;
use super::excerpt;
use super::number::Number;
use super::records::{Cells, Record};

#[derive(Clone, Default)]
pub(super) struct Summary {
    pub record: Record,
    pub cells: usize,
    /// From its first cell that is not empty to its last.
    pub filled: Range<usize>,
    /// How many cells are numbers other than NaN, and how many are text.
    pub numbers: usize,
    pub words: usize,
    /// The first cell that is text, for a message.
    pub word: String,
    pub starts_with_digit: bool,
}

impl Summary {
    pub fn new(record: Record, separator: Separator) -> Self {
        let mut summary = Self::default();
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
        Self { record, ..summary }
    }

    /// Whether this could be a row of `width` numbers with a mistake in it.
    pub fn resembles_row(&self, width: usize) -> bool {
        let fits = self.filled.len() == width || (self.cells == width && self.starts_with_digit);
        match self.numbers {
            0 => fits && self.starts_with_digit,
            numbers => fits || numbers >= width || (self.starts_with_digit && numbers > self.words),
        }
    }

    /// Whether this belongs to the same rows as `row`, when it lies directly above `next`, which does.
    pub fn continues(&self, row: &Self, next: &Self) -> bool {
        let lacks_values = self.words == row.words && self.filled.start == 0 && next.filled.start == 0;
        let is_like = match row.words {
            0 => self.numbers > 0 && self.resembles_row(row.filled.len()),
            _ => self.numbers > 0 || lacks_values,
        };
        self.cells == row.cells && is_like
    }

    /// Whether this could name the columns of `row`.
    pub fn fits_above(&self, row: &Self, separator: Separator) -> bool {
        let names_all = self.cells == row.cells && self.filled.end >= row.filled.end;
        let names_some = self.words > 1 && self.filled.end <= row.cells && separator != Separator::Spaces;
        self.words > 0 && (names_all || names_some)
    }
}
