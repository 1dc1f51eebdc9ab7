//! Reading the rows of a table as numbers, and the checks that they are what they seem.

use std::ops::Range;

use voxlane::{Error, Result};

use super::dialect::{COMMA, Dialect, SEMICOLON};
use super::number::{self, Marks, Witness};
use super::records::{Cells, Record, Records};
use super::sheet::Sheet;
use super::{Objection, excerpt};

/// What a row is called that sums up the others.
const SUMMARIES: [&str; 4] = ["total", "sum", "mean", "average"];

/// What it takes to read a row, and only the whole file can tell.
#[derive(Clone, PartialEq)]
pub(super) struct Plan {
    /// Those outside label the rows, or are empty in all of them.
    pub columns: Range<usize>,
    /// The mark that stands between thousands in numbers like `1,234`.
    pub thousands: Option<char>,
}

/// How many cells a line has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Width {
    cells: usize,
    line: u64,
}

/// One pass through the rows of a [`Sheet`].
pub(super) struct Rows<'a> {
    sheet: &'a Sheet<'a>,
    is_wanted: &'a dyn Fn(usize) -> bool,
    records: Records<'a>,
    pub plan: Plan,
    /// The current row, and a value for each of its cells: NaN for those that are empty or not wanted.
    pub record: Record,
    pub values: Vec<f64>,
    /// The columns that have something in them so far, and the line that reaches furthest.
    pub filled: Range<usize>,
    widest_line: u64,
    narrowest: Width,
    /// Whether a cell of the planned columns was empty.
    pub has_empty_cells: bool,
    marks: Marks,
    /// How many rows lie above the current one, and the sum of their first finite values.
    above: usize,
    sum: f64,
    /// The first integer with a leading zero in the first column, and in any other.
    padded: [Option<Witness>; 2],
}

impl<'a> Rows<'a> {
    pub fn new(sheet: &'a Sheet<'a>, is_wanted: &'a dyn Fn(usize) -> bool, plan: Plan) -> Self {
        let Sheet { input, stop, dialect, kept, heading } = sheet;
        let filled = heading.filled();
        let header = heading.header.as_ref();
        let known = header.filter(|header| header.is_known);
        let mut records = Records::new(input, dialect.separator, *kept, stop);
        records.width = filled.end;
        Self {
            sheet,
            is_wanted,
            records,
            plan,
            record: Record::default(),
            values: Vec::new(),
            widest_line: header.filter(|own| own.filled.end == filled.end).map_or(heading.first_line(), |own| own.line),
            filled,
            narrowest: Width {
                cells: known.map_or(usize::MAX, |own| own.cells),
                line: known.map_or(0, |own| own.line),
            },
            has_empty_cells: false,
            marks: Marks::default(),
            above: 0,
            sum: 0.0,
            padded: [None, None],
        }
    }

    /// Reads the next row. It is false at the end of the file.
    pub fn advance(&mut self) -> Result<bool> {
        while self.records.read(&mut self.record)? {
            if self.record.line >= self.sheet.heading.first_line() {
                self.read_cells()?;
                self.check_width()?;
                return self.check_summary().map(|()| true);
            }
        }
        Ok(false)
    }

    fn read_cells(&mut self) -> Result<()> {
        let separator = self.sheet.dialect.separator;
        let line = self.record.line;
        self.values.clear();
        for (column, cell) in Cells::new(&self.record.text, separator).enumerate() {
            if cell.is_empty() {
                self.has_empty_cells |= self.plan.columns.contains(&column);
            } else if !self.filled.contains(&column) && column >= self.sheet.heading.labels {
                self.widest_line = if column >= self.filled.end { line } else { self.widest_line };
                self.filled = self.filled.start.min(column)..self.filled.end.max(column + 1);
            }
            if !(self.is_wanted)(column) {
                self.values.push(f64::NAN);
                continue;
            }
            let Some(number) = separator.number(cell) else {
                let remedy = "correct it, or start the line with # and a space to skip it";
                return Err(self.refuse_cell(column, &format!("which is not a number; {remedy}")));
            };
            let value = self.marks.value(number, self.plan.thousands, line, cell);
            if number::is_rounded(cell, value) {
                let remedy = "save the data as NPY, or add .0 to have it rounded";
                return Err(self.refuse_cell(column, &format!("which f64 cannot hold exactly; {remedy}")));
            }
            if let [b'0', b'0'..=b'9', ..] = cell.as_bytes() {
                self.padded[column.min(1)].get_or_insert_with(|| Witness::new(line, cell));
            }
            self.values.push(value);
        }
        Ok(())
    }

    fn check_width(&mut self) -> Result<()> {
        let own = Width { cells: self.values.len(), line: self.record.line };
        self.narrowest = self.narrowest.min(own);
        if self.narrowest.cells >= self.filled.end {
            return Ok(());
        }
        let widest = Width { cells: self.filled.end, line: self.widest_line };
        let other = if self.narrowest == own { widest } else { self.narrowest };
        let commas =
            if self.sheet.dialect.separator == COMMA { "; for decimal commas, add the first line `sep=;`" } else { "" };
        Err(self.refuse(format!(
            "has {} cells, {}, but line {} has {}; make the rows equally long, with NaN for missing values, and check \
             that the file is complete and that no cell holds the separator{commas}",
            own.cells,
            excerpt(&self.record.text),
            other.line,
            other.cells
        )))
    }

    /// Refuses the total or mean that a spreadsheet or ImageJ adds below the rows.
    fn check_summary(&mut self) -> Result<()> {
        let Some(column) = self.values.iter().position(|value| value.is_finite()) else { return Ok(()) };
        let value = self.values[column];
        let is_near = |other: f64| (value - other).abs() <= 1e-3 * (1.0 + other.abs());
        if column > 0 && self.above > 1 && (is_near(self.sum) || is_near(self.sum / self.above as f64)) {
            let is_label = |&column: &usize| SUMMARIES.contains(&self.cell(column).to_lowercase().as_str());
            if let Some(label) = (0..column.min(2)).find(is_label) {
                return Err(self.refuse_cell(label, "and sums up the rows above it; remove that row, or rename it"));
            }
        }
        self.above += 1;
        self.sum += value;
        Ok(())
    }

    /// The plan by which the rows should have been read.
    pub fn found_plan(&self) -> Result<Plan, Objection> {
        let Dialect { separator, declared } = self.sheet.dialect;
        if separator == COMMA && !declared && !self.marks.any() {
            self.check_commas()?;
        }
        Ok(Plan { columns: self.filled.clone(), thousands: self.marks.thousands(separator == SEMICOLON && !declared)? })
    }

    /// Refuses a table of integers whose commas may be inside numbers.
    fn check_commas(&self) -> Result<(), Objection> {
        let heading = &self.sheet.heading;
        if heading.header.as_ref().is_some_and(|header| header.cells >= self.filled.end) {
            return Ok(());
        }
        let above = heading.header.as_ref().map(|header| Width { cells: header.cells, line: header.line });
        let above = above.or(heading.titles.last().map(|title| Width { cells: title.cells, line: title.record.line }));
        let too_few = above.filter(|above| (above.cells + 1..=2 * above.cells).contains(&self.filled.end));
        let (line, sign) = match (too_few.zip(heading.first_row.as_ref()), &self.padded) {
            (Some((above, row)), _) => {
                (row.record.line, format!("is {}, with more cells than line {}", excerpt(&row.record.text), above.line))
            }
            (None, [None, Some(padded)]) => (padded.line, format!("has {} after a comma", padded.cell)),
            _ => return Ok(()),
        };
        let remedy = "add the first line `sep=,` if they separate columns, or `sep=;` if they mark decimals";
        Err(Objection::new(line, format!("{sign}, so the commas are ambiguous; {remedy}")))
    }

    fn cell(&self, column: usize) -> &str {
        Cells::new(&self.record.text, self.sheet.dialect.separator).nth(column).unwrap_or_default()
    }

    /// The number in a wanted column, which may not be missing.
    pub fn finite(&self, column: usize) -> Result<f64> {
        let value = self.values.get(column).copied().filter(|value| value.is_finite());
        value.ok_or_else(|| self.refuse_cell(column, "where a number belongs; complete the row or remove it"))
    }

    /// The text in a column.
    pub fn text(&self, column: usize) -> Result<String> {
        if self.cell(column).contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.refuse_cell(column, "which is not UTF-8; save the file in that encoding"));
        }
        Ok(self.cell(column).replace("\"\"", "\""))
    }

    /// The error that the current row has `problem`, which continues the sentence "line 7 ...".
    pub fn refuse(&self, problem: String) -> Error {
        Objection::new(self.record.line, problem).about(self.sheet.input)
    }

    /// The same for one of its cells.
    pub fn refuse_cell(&self, column: usize, problem: &str) -> Error {
        let name = self.sheet.heading.names().get(column).filter(|name| !name.is_empty());
        let name = name.map(|name| format!(" ({})", excerpt(name))).unwrap_or_default();
        self.refuse(format!("has {} in column {}{name}, {problem}", excerpt(self.cell(column)), column + 1))
    }
}
