//! Telling a header whose names are numbers, such as the `0,1,2` of pandas, from a first row.

use super::Objection;
use super::heading::{Header, Heading};
use super::labels::{Body, count_from, is_integer};

/// The most columns whose spelling is judged.
const JUDGED: usize = 64;

impl Body<'_> {
    /// The rows below a header that has numbers for names, if there is one.
    pub fn take_header(self, heading: &mut Heading) -> Result<Self, Objection> {
        let corner = self.cells(0).take_while(|cell| cell.is_empty() || self.value(cell).is_none()).count();
        let is_numbered = corner < self.rows[0].cells && count_from(0, self.cells(0).skip(corner));
        let lines = match self.rows[0].filled.start {
            _ if self.rows[0].cells != self.rows[1].cells => 0,
            0 if corner == 0 => usize::from(is_numbered && self.has_column_numbers()?),
            0 => {
                usize::from(is_numbered && (self.rows[1].words < corner || !self.cells(1).skip(corner).all(is_integer)))
            }
            _ => self.lines_beside_empty_corner(is_numbered)?,
        };
        let Some(last) = lines.checked_sub(1) else { return Ok(self) };
        heading.header = Some(Header { is_numbered, ..Header::new(&self.rows[last], self.separator) });
        heading.labels = if is_numbered { corner } else { 0 };
        Ok(self.below(lines))
    }

    /// How many rows at the top, which start with an empty cell, label the columns.
    fn lines_beside_empty_corner(self, is_numbered: bool) -> Result<usize, Objection> {
        let corner = self.rows[0].filled.start;
        let lines = self.rows.iter().take_while(|row| row.filled == (corner..row.cells)).count();
        if lines == self.rows.len() {
            // The table is only indented.
            let is_header = is_numbered && self.has_column_numbers()?;
            return Ok(is_header.into());
        }
        let below = self.below(lines);
        let counts = |from| below.rows.len() > 1 && count_from(from, below.column(corner - 1));
        let both_count = counts(1) && count_from(1, self.cells(0).skip(corner));
        if (is_numbered && lines == 1) || both_count || counts(0) || below.has_names(0) {
            return Ok(lines);
        }
        if lines == 1 && self.is_sorted(self.cells(0).skip(corner)) && below.is_sorted(below.column(0)) {
            let remedy = "save the matrix without them or, if they are data, write NaN in the empty cell";
            return Err(self.unclear("it and the first column may be coordinates", remedy));
        }
        Ok(0)
    }

    /// Whether a first row of 0, 1, 2 and so on is a header. pandas never spells a float as it does an integer.
    fn has_column_numbers(self) -> Result<bool, Objection> {
        let (below, columns) = (self.below(1), self.rows[0].filled.clone());
        let judged = || columns.clone().take(JUDGED);
        let is_float = |cell: &str| !is_integer(cell) && self.value(cell).is_some_and(|value| !value.is_nan());
        let is_whole_float = |cell: &str| is_float(cell) && self.value(cell).is_some_and(|value| value.fract() == 0.0);
        let has = |column, kind: &dyn Fn(&str) -> bool| below.column(column).any(kind);
        let is_typed = judged().all(|column| !(has(column, &is_float) && has(column, &is_integer)));
        let is_spelled_apart = is_typed && judged().any(|column| has(column, &is_whole_float));
        let has_floats = is_typed && judged().any(|column| has(column, &is_float));
        let is_ramp = self.is_sorted((0..self.rows.len()).flat_map(|row| self.cells(row).skip(columns.start)));
        match (is_ramp, columns.len()) {
            (false, _) if is_spelled_apart => Ok(true),
            (false, 3..) if has_floats => Ok(true),
            (false, 1) if !has_floats => Ok(false),
            (true, 1) if !is_spelled_apart => Ok(false),
            (true, _) if !has_floats => Ok(false),
            _ => {
                let remedy = "start the line with # if it does, or write its 0 as 0.0 if it is data";
                Err(self.unclear("it may number the columns", remedy))
            }
        }
    }
}
