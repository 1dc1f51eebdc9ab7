//! Telling comments from the lines of a table that only start as they do: a header, and rows with names such as `#1`.

use voxlane::Result;

use super::dialect::Separator;
use super::number;
use super::records::{Cells, Record, Records};

/// The most records above the first row.
const MAX_TITLES: usize = 1000;

/// What follows the mark, if `line` starts as a comment does. `#N/A` and a spreadsheet's other failures are cells.
pub(super) fn after_mark(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let is_cell = number::FAILURES.iter().any(|failure| line.starts_with(failure));
    line.strip_prefix(['#', '%']).or(line.strip_prefix("//")).filter(|_| !is_cell)
}

/// Which lines with the mark of a comment are records.
#[derive(Clone, Copy, Default)]
pub(super) enum Kept {
    #[default]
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

fn has_digit(cell: &str, separator: Separator) -> bool {
    cell.contains(|letter: char| letter.is_ascii_digit()) && separator.number(cell).is_some()
}

impl Header {
    /// Whether what follows a mark has the form of a row.
    fn fits(self, rest: &str, separator: Separator) -> bool {
        let cells = || Cells::new(rest, separator);
        let has_numbers = cells().skip(1).any(|cell| has_digit(cell, separator));
        !rest.starts_with(' ') && cells().count() == self.cells && has_numbers
    }
}

impl Kept {
    /// Judges a table by all its records, comments included. A comment just above its rows is the header, as NumPy
    /// writes one, if there is no other and `is_header` knows its cells.
    pub fn find(mut all: Records<'_>, separator: Separator, is_header: impl Fn(&[String]) -> bool) -> Result<Self> {
        let (mut record, mut header, mut commented) = (Record::default(), None, None);
        let (mut titles, mut rows) = (0, MarkedRows::All);
        while rows != MarkedRows::None && titles < MAX_TITLES && all.read(&mut record)? {
            let rest = after_mark(&record.text);
            let cells = Vec::from_iter(Cells::new(rest.unwrap_or(&record.text), separator).map(String::from));
            let own = Header { line: record.line, cells: cells.len() };
            let is_row = cells.len() > 1 && cells.iter().any(|cell| has_digit(cell, separator));
            match (rest, is_row, rows) {
                (None, true, _) => {
                    rows = if has_digit(&cells[0], separator) { MarkedRows::None } else { MarkedRows::Numbered };
                    header = header.or(commented.take().filter(|above: &Header| above.cells == own.cells));
                }
                (None, false, MarkedRows::All) => {
                    (header, commented, titles) = (Some(own).filter(|own| own.cells > 1), None, titles + 1);
                }
                (Some(_), false, MarkedRows::All) if is_header(&cells) => commented = Some(own),
                _ => {}
            }
        }
        Ok(header.or(commented).map_or(Self::None, |header| Self::Under { header, rows }))
    }

    /// Whether this is a record. A header loses its mark.
    pub fn admit(self, record: &mut Record, separator: Separator) -> bool {
        let Some(rest) = after_mark(&record.text) else { return true };
        let Self::Under { header, rows } = self else { return matches!(self, Self::All) };
        if record.line == header.line {
            record.text = rest.into();
            return true;
        }
        let is_numbered = rest.starts_with(|letter: char| letter.is_ascii_digit());
        let is_named_so = rows == MarkedRows::All || (rows == MarkedRows::Numbered && is_numbered);
        is_named_so && record.line > header.line && header.fits(rest, separator)
    }
}
