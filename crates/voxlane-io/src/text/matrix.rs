//! Reading the records of a file as a matrix of `f64`, into a temporary file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;

use voxlane::{Error, Result};

use super::dialect::{COMMA, Dialect, SEMICOLON};
use super::excerpt;
use super::heading::Heading;
use super::number::{self, Marks, Witness};
use super::records::{Cells, Record, Records};
use crate::input::Input;
use crate::spool;
use crate::stop::Stop;

/// What it takes to store a row, and only the whole file can tell.
#[derive(Clone, PartialEq)]
struct Plan {
    /// Those outside are empty in every row.
    columns: Range<usize>,
    /// The mark that stands between thousands in numbers like `1,234`.
    thousands: Option<char>,
}

/// The values in C order, and their shape.
pub(super) fn read(input: &Input, stop: &Stop) -> Result<(Input, [usize; 2])> {
    let dialect = Dialect::detect(input, stop)?;
    // The first pass takes its plan from the first row. Where that turns out wrong, a second knows better.
    let mut known = None;
    for _ in 0..2 {
        let file = spool::create(&input.path)?;
        let (pass, found) = Pass::run(input, dialect, known, &file, stop)?;
        if found == pass.plan {
            let values = Input::spooled(&input.path, file).map_err(|error| Error::io(&input.path, error))?;
            return Ok((values, [pass.rows, found.columns.len()]));
        }
        known = Some(found);
    }
    Err(Error::format(&input.path, "the file changed while it was read; try again when it is complete"))
}

/// One reading of the file.
struct Pass {
    dialect: Dialect,
    plan: Plan,
    rows: usize,
    /// The columns that have something in them so far, and the line that reaches furthest.
    filled: Range<usize>,
    widest_line: u64,
    /// The fewest cells in a row so far, and its line.
    narrowest: (usize, u64),
    marks: Marks,
    /// The first integer with a leading zero in the first column, and in any other.
    padded: [Option<Witness>; 2],
}

impl Pass {
    /// Stores the rows in `file`, and gives the plan by which they should have been stored.
    fn run(input: &Input, dialect: Dialect, known: Option<Plan>, file: &File, stop: &Stop) -> Result<(Self, Plan)> {
        let mut records = Records::new(input, dialect.separator, stop)?;
        let mut record = Record::default();
        let heading = Heading::read(&mut records, dialect.separator, &mut record)?;
        let first = &heading.first_row;
        let model = heading.header(dialect.separator).unwrap_or(first);
        let filled = model.filled.start.min(first.filled.start)..model.filled.end.max(first.filled.end).max(1);
        let mut pass = Self {
            dialect,
            plan: known.unwrap_or(Plan { columns: filled.clone(), thousands: None }),
            rows: 0,
            widest_line: if filled.end > first.filled.end { model.line } else { first.line },
            filled,
            narrowest: (first.cells, first.line),
            marks: Marks::default(),
            padded: [None, None],
        };
        let refuse = |(line, problem): (u64, String)| Error::format(&input.path, format!("line {line} {problem}"));
        let no_room = |error| spool::no_room(&input.path, error);
        let mut values = BufWriter::with_capacity(256 << 10, file);
        let (text, is_numbered) = (excerpt(&record.text), is_numbered_header(&record, dialect));
        loop {
            let store = |value: f64| values.write_all(&value.to_ne_bytes()).map_err(no_room);
            pass.add_row(&record, store, refuse)?;
            if !records.read(&mut record)? {
                break;
            }
        }
        values.flush().map_err(no_room)?;

        if is_numbered && pass.filled.start == 0 {
            let remedy =
                "save the matrix without row and column numbers or, if it is data, write NaN in the empty cell";
            return Err(refuse((first.line, format!("is {text}, which may number the columns; {remedy}"))));
        }
        if let Some(objection) = heading.objection(&pass.filled).or_else(|| pass.split_numbers(&heading, &text)) {
            return Err(refuse(objection));
        }
        let thousands = pass.marks.thousands(dialect.separator == SEMICOLON && !dialect.declared).map_err(refuse)?;
        let found = Plan { columns: pass.filled.clone(), thousands };
        Ok((pass, found))
    }

    fn add_row(
        &mut self,
        record: &Record,
        mut store: impl FnMut(f64) -> Result<()>,
        refuse: impl Fn((u64, String)) -> Error,
    ) -> Result<()> {
        let (line, mut cells) = (record.line, 0);
        for (column, cell) in Cells::new(&record.text, self.dialect.separator).enumerate() {
            let bad =
                |problem: &str| refuse((line, format!("has {} in column {}, {problem}", excerpt(cell), column + 1)));
            let number = self.dialect.separator.number(cell).ok_or_else(|| {
                bad("which is not a number; correct it, write NaN, or start the line with # to skip it")
            })?;
            let value = self.marks.value(number, self.plan.thousands, line, cell);
            if number::is_rounded(cell, value) {
                return Err(bad("which f64 cannot hold exactly; save the data as NPY, or add .0 to have it rounded"));
            }
            if self.plan.columns.contains(&column) {
                store(value)?;
            }
            cells += 1;
            if !cell.is_empty() {
                self.filled.start = self.filled.start.min(column);
                if cells > self.filled.end {
                    (self.filled.end, self.widest_line) = (cells, line);
                }
            }
            if let [b'0', b'0'..=b'9', ..] = cell.as_bytes() {
                self.padded[column.min(1)].get_or_insert_with(|| Witness::new(line, cell));
            }
        }
        self.rows += 1;
        self.narrowest = self.narrowest.min((cells, line));
        let ((fewest, narrowest_line), most) = (self.narrowest, self.filled.end);
        if fewest < most {
            let (own, other, other_line) =
                if narrowest_line == line { (fewest, most, self.widest_line) } else { (most, fewest, narrowest_line) };
            let problem = format!(
                "has {own} cells, {}, but line {other_line} has {other}; make the rows equally long, with NaN for \
                 missing values, and check that the file is complete and that no number holds the separator",
                excerpt(&record.text)
            );
            return Err(refuse((line, problem)));
        }
        Ok(())
    }

    /// A line which suggests that the commas taken for separators are inside numbers. `first` quotes the first row.
    fn split_numbers(&self, heading: &Heading, first: &str) -> Option<(u64, String)> {
        if self.dialect.separator != COMMA || self.dialect.declared || self.marks.any() {
            return None;
        }
        let too_few = heading.last().filter(|last| (last.cells + 1..=2 * last.cells).contains(&self.filled.end));
        let (line, sign) = match (too_few, &self.padded) {
            (Some(last), _) => (heading.first_row.line, format!("is {first}, with more cells than line {}", last.line)),
            (None, [None, Some(padded)]) => (padded.line, format!("has {} after a comma", padded.cell)),
            _ => return None,
        };
        let remedy = "add the first line `sep=,` if they separate columns, or `sep=;` if they mark decimals";
        Some((line, format!("{sign}, so the commas are ambiguous; {remedy}")))
    }
}

/// Whether `record` is an empty cell and then 0, 1, 2 and so on, as pandas writes above a bare matrix.
fn is_numbered_header(record: &Record, dialect: Dialect) -> bool {
    let mut cells = Cells::new(&record.text, dialect.separator).peekable();
    cells.next() == Some("")
        && cells.peek().is_some()
        && cells.enumerate().all(|(index, cell)| cell.parse() == Ok(index))
}
