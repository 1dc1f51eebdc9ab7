//! Telling comments from the lines of a table that only start as they do: a header, and rows with names such as `#1`.

use voxlane::Result;

use super::dialect::{COMMA, Separator};
use super::number;
use super::records::{Cells, Record, Records};

/// The most comments, and the most other records, by which a table is judged.
const MAX_COMMENTS: usize = 1 << 16;
const MAX_OTHERS: usize = 2000;

/// Whether these are the names of the columns that a kind of table needs.
pub(super) type IsHeader = fn(&[String]) -> bool;

/// What follows the mark, if `line` starts as a comment does. `#N/A` and a spreadsheet's other failures are cells.
pub(super) fn after_mark(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let is_cell = number::FAILURES.iter().any(|failure| line.starts_with(failure));
    line.strip_prefix(['#', '%']).or(line.strip_prefix("//")).filter(|_| !is_cell)
}

/// Which lines with the mark of a comment are records.
#[derive(Clone, Copy)]
pub(super) enum Kept {
    None,
    All,
    /// Those of a table with this header.
    Under {
        header: Header,
        rows: MarkedRows,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    line: u64,
    cells: usize,
    /// What parts its names, which in a comment need not be what parts the rows.
    separator: Separator,
}

/// Which of the marked lines that have the form of a row are rows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum MarkedRows {
    /// The table has no others.
    All,
    /// Those like `#1`, as the others start with names too.
    Numbered,
    /// Others start with a number, so `#1` is such a row, left out.
    None,
}

impl Header {
    /// The comment on `line`, if `is_header` knows the names that follow its mark.
    fn in_comment(line: u64, rest: &str, own: Separator, is_header: IsHeader) -> Option<Self> {
        [own, COMMA, Separator::Spaces].into_iter().find_map(|separator| {
            let names = Cells::new(rest, separator).names();
            is_header(&names).then_some(Self { line, cells: names.len(), separator })
        })
    }

    /// Whether what follows a mark has the form of a row.
    fn fits(self, rest: &str, separator: Separator) -> bool {
        let cells = || Cells::new(rest, separator);
        let has_numbers = cells().skip(1).any(|cell| separator.is_numeral(cell));
        !rest.starts_with(' ') && cells().count() == self.cells && has_numbers
    }
}

impl Kept {
    /// Judges a table by its first records, comments included. A comment above its rows is the header, as NumPy
    /// writes one, if `is_header` knows its cells and there is no other.
    pub fn find(mut all: Records<'_>, separator: Separator, is_header: IsHeader) -> Result<Self> {
        let mut record = Record::default();
        let (mut header, mut commented) = (None, None);
        let (mut comments, mut others) = (0, 0);
        let mut rows = MarkedRows::All;
        let mut is_known = false;
        while rows != MarkedRows::None && comments < MAX_COMMENTS && others < MAX_OTHERS && all.read(&mut record)? {
            if let Some(rest) = after_mark(&record.text) {
                comments += 1;
                if rows == MarkedRows::All && !is_known {
                    commented = Header::in_comment(record.line, rest, separator, is_header).or(commented);
                }
                continue;
            }
            others += 1;
            let cells = Cells::new(&record.text, separator).names();
            let numerals = cells.iter().filter(|cell| separator.is_numeral(cell)).count();
            // One number after a word may be a title, such as `Run 12`, unless a header is known.
            if numerals > 1 || (numerals == 1 && (is_known || commented.is_some() || separator.is_numeral(&cells[0]))) {
                rows = if separator.is_numeral(&cells[0]) { MarkedRows::None } else { MarkedRows::Numbered };
                header = commented.take().filter(|above: &Header| above.cells == cells.len()).or(header);
            } else if rows == MarkedRows::All {
                header = (cells.len() > 1).then_some(Header { line: record.line, cells: cells.len(), separator });
                commented = None;
                is_known = is_header(&cells);
            }
        }
        Ok(commented.or(header).map_or(Self::None, |header| Self::Under { header, rows }))
    }

    /// Whether this is a record. A header loses its mark.
    pub fn admit(self, record: &mut Record, separator: Separator) -> bool {
        let Some(rest) = after_mark(&record.text) else { return true };
        let Self::Under { header, rows } = self else { return matches!(self, Self::All) };
        if record.line == header.line {
            let mark = if let Separator::Mark(mark) = separator { char::from(mark) } else { ' ' };
            let names = Cells::new(rest, header.separator).map(|name| format!("\"{name}\""));
            record.text = Vec::from_iter(names).join(&mark.to_string());
            return true;
        }
        let is_numbered = rest.starts_with(|letter: char| letter.is_ascii_digit());
        let is_named_so = rows == MarkedRows::All || (rows == MarkedRows::Numbered && is_numbered);
        is_named_so && record.line > header.line && header.fits(rest, separator)
    }
}
