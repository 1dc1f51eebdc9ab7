//! The labels that pandas, R and ImageJ write beside a table's values, which may be numbers themselves.

use super::dialect::{COMMA, Separator};
use super::heading::{Header, Heading};
use super::number::Number;
use super::records::Cells;
use super::summary::Summary;
use super::{Objection, excerpt};

/// The most columns that label the rows.
const MAX_LABELS: usize = 16;

/// The first rows of a table, of which the very first may yet turn out to be a header.
#[derive(Clone, Copy)]
pub(super) struct Body<'a> {
    pub rows: &'a [Summary],
    pub separator: Separator,
}

/// Whether `cells` are `from`, the next integer and so on, in bare digits.
pub(super) fn count_from<'a>(from: usize, cells: impl Iterator<Item = &'a str>) -> bool {
    cells.zip(from..).all(|(cell, number)| is_integer(cell) && cell.parse() == Ok(number))
}

pub(super) fn is_integer(cell: &str) -> bool {
    let digits = cell.strip_prefix('-').unwrap_or(cell);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

impl<'a> Body<'a> {
    /// Moves the start of the rows past a header of numbers, and finds the columns that label them.
    pub fn find_labels(mut self, heading: &mut Heading) -> Result<(), Objection> {
        if self.rows.is_empty() {
            return Ok(());
        }
        if heading.header.is_none() && self.rows.len() > 1 {
            self = self.take_header(heading)?;
        }
        self = self.skip_index_names(heading);
        heading.first_row = self.rows.first().cloned();
        self.align_short_header(heading)?;
        let Some(header) = &heading.header else { return Ok(()) };
        let has_names = |&column: &usize| self.separator != Separator::Spaces && self.has_names(column);
        let unnamed =
            heading.labels.max(header.filled.start * usize::from(header.filled.end >= self.rows[0].filled.end));
        heading.labels = unnamed + (unnamed..MAX_LABELS.min(self.rows[0].cells - 1)).take_while(has_names).count();
        self.check_unnamed(heading, header)
    }

    pub fn cells(self, row: usize) -> Cells<'a> {
        Cells::new(&self.rows[row].record.text, self.separator)
    }

    pub fn column(self, column: usize) -> impl Iterator<Item = &'a str> {
        (0..self.rows.len()).map(move |row| self.cells(row).nth(column).unwrap_or_default())
    }

    pub fn below(self, rows: usize) -> Self {
        Self { rows: &self.rows[rows..], ..self }
    }

    pub fn value(self, cell: &str) -> Option<f64> {
        let (Number::Plain(value) | Number::Marked { value, .. } | Number::Ambiguous { fraction: value, .. }) =
            self.separator.number(cell)?;
        Some(value)
    }

    /// Whether `cells` are at least two numbers that rise throughout, or fall.
    pub fn is_sorted(self, cells: impl Iterator<Item = &'a str>) -> bool {
        let values = Vec::from_iter(cells.take(1 << 16).map(|cell| self.value(cell).unwrap_or(f64::NAN)));
        values.len() > 1 && (values.is_sorted_by(|a, b| a < b) || values.is_sorted_by(|a, b| a > b))
    }

    /// Whether a column holds names or dates, rather than numbers, which may have units as in `5mm` or `$5`.
    pub fn has_names(self, column: usize) -> bool {
        let is_date = |cell: &str| cell.matches(['-', '/', ':', '.']).count() > 1;
        let is_name = |cell: &str| {
            self.value(cell).is_none()
                && (cell.starts_with(char::is_alphabetic) || cell.starts_with('#') || is_date(cell))
        };
        let is_missing = |cell: &str| self.value(cell).is_some_and(f64::is_nan);
        self.column(column).any(is_name) && self.column(column).all(|cell| is_name(cell) || is_missing(cell))
    }

    pub fn unclear(self, doubt: &str, remedy: &str) -> Objection {
        let record = &self.rows[0].record;
        Objection::new(record.line, format!("is {}, which is ambiguous: {doubt}; {remedy}", excerpt(&record.text)))
    }

    /// Under several levels of column names, pandas gives the names of the index a line of their own.
    fn skip_index_names(self, heading: &mut Heading) -> Self {
        let is_level = |summary: &Summary, labels| {
            summary.filled == (labels..summary.cells) && summary.cells == self.rows[0].cells
        };
        let is_index = |summary: &Summary, labels| summary.filled == (0..labels) && summary.words == labels;
        match (&heading.header, &heading.titles[..]) {
            (Some(header), [.., level])
                if self.rows.len() > 1
                    && is_level(level, header.filled.start)
                    && is_index(&self.rows[0], header.filled.start) =>
            {
                self.below(1)
            }
            (header, [.., level, names])
                if header.is_none() && is_level(level, names.filled.end) && is_index(names, names.filled.end) =>
            {
                heading.header = Some(Header::new(level, self.separator));
                self
            }
            (Some(header), [.., level]) if header.filled.start == 0 && is_level(level, header.filled.end) => {
                heading.header = Some(Header::new(level, self.separator));
                self
            }
            _ => self,
        }
    }

    /// R's `write.table` leaves the column of row names out of the header.
    fn align_short_header(self, heading: &mut Heading) -> Result<(), Objection> {
        let row = &self.rows[0];
        let title = heading.titles.last().filter(|title| title.numbers == 0 && heading.header.is_none());
        let title = title.map(|title| Header::new(title, self.separator));
        let is_short = |header: &&Header| header.cells + 1 == row.cells && header.filled == (0..header.cells);
        let Some(short) = heading.header.as_ref().or(title.as_ref()).filter(is_short) else { return Ok(()) };
        let is_quoted = self
            .rows
            .iter()
            .all(|row| row.record.text.starts_with('"') && row.record.text.matches('"').count() < 2 * row.cells);
        let counts =
            short.cells > 1 && self.rows.len() > 1 && [0, 1].iter().any(|&from| count_from(from, self.column(0)));
        let is_clear = is_quoted || (short.cells > 1 && self.has_names(0));
        if !is_clear && counts && [COMMA, Separator::Spaces].contains(&self.separator) {
            let doubt = format!("it has a cell more than line {}, which may number the rows", short.line);
            return Err(self.unclear(&doubt, "name every column, or start that line with # if it is a title"));
        }
        if is_clear || counts {
            let names = [&[String::new()], &short.names[..]].concat();
            let aligned = Header { names, cells: row.cells, filled: 1..row.cells, ..*short };
            heading.titles.retain(|title| title.record.line < aligned.line);
            heading.header = Some(aligned);
        }
        Ok(())
    }

    /// Refuses a column that the header leaves unnamed, and the line above it may name.
    fn check_unnamed(self, heading: &Heading, header: &Header) -> Result<(), Objection> {
        let start = self.rows[0].filled.start;
        let may_name = |above: &&Summary| {
            above.record.line + 1 == header.line
                && above.cells == header.cells
                && above.words > 1
                && above.filled.start <= start
        };
        let leaves_unnamed = |above: &&Summary| {
            above.record.line + 1 == header.line && above.cells == header.cells && above.filled == (1..above.cells)
        };
        if let Some(above) = heading.titles.last().filter(leaves_unnamed)
            && heading.labels == 0
            && !header.is_known
            && self.column(0).all(is_integer)
        {
            let doubt = format!("its first cell may number the rows, as line {} gives it no name", above.record.line);
            return Err(self.unclear(&doubt, "name that column there too, or remove it"));
        }
        match heading.titles.last().filter(may_name) {
            Some(above)
                if start < header.filled.start.min(heading.labels) && !header.is_known && !self.has_names(start) =>
            {
                let doubt =
                    format!("its first cell may number the rows, or belong to a name in line {}", above.record.line);
                Err(self.unclear(&doubt, "name that column in the header, or remove it"))
            }
            _ => Ok(()),
        }
    }
}
