//! Reading the centres of beads, and the depths of a calibration stack.

use std::path::Path;

use voxlane::{Error, Result};

use super::box_columns::simplified;
use super::dialect::{Dialect, SEMICOLON, Separator};
use super::excerpt;
use super::number::Number;
use super::records::{Cells, Record, Records};
use crate::input::Input;
use crate::stop::Stop;

/// The most records in a file.
const MAX_RECORDS: usize = 1 << 20;
/// What a header may call y and x. The first pair that it has is taken.
const CENTER_NAMES: &[[&str; 2]] = &[
    ["y", "x"],
    ["centery", "centerx"],
    ["centrey", "centrex"],
    ["centroidy", "centroidx"],
    ["row", "col"],
    ["row", "column"],
    ["ym", "xm"],
];
const DEPTH_NAMES: [&str; 2] = ["z", "depth"];

/// Reads points as `[y, x]` from text whose header names those columns, in any order. A file without a header is
/// refused, since programs differ on which comes first.
pub fn read_centers(path: impl AsRef<Path>) -> Result<Vec<[f64; 2]>> {
    let remedy = "start it with the line y,x or x,y, whichever is its order, and give a line for each bead, in pixels";
    let sheet = Sheet::read(path.as_ref(), remedy)?;
    let Some([y, x]) = CENTER_NAMES.iter().find_map(|&[y, x]| Some([sheet.find(y)?, sheet.find(x)?])) else {
        return Err(sheet.error(0, &format!("is {}, which does not name the columns y and x; {remedy}", sheet.text(0))));
    };
    Ok(sheet.column(y?, 1)?.into_iter().zip(sheet.column(x?, 1)?).map(|(y, x)| [y, x]).collect())
}

/// Reads the column `z` or `depth` of a text file, or its only column.
pub fn read_depths(path: impl AsRef<Path>) -> Result<Vec<f64>> {
    let remedy = "give one number on each line, or a header that names the column z";
    let sheet = Sheet::read(path.as_ref(), remedy)?;
    match (DEPTH_NAMES.iter().find_map(|name| sheet.find(name)), &sheet.rows[0].1[..]) {
        (Some(column), _) => sheet.column(column?, 1),
        (None, [cell]) => sheet
            .column(0, usize::from(cell.starts_with(char::is_alphabetic) && sheet.separator.number(cell).is_none())),
        _ => Err(sheet.error(0, &format!("is {}, which has several columns; {remedy}", sheet.text(0)))),
    }
}

fn is_header(cells: &[String]) -> bool {
    let has = |name: &&str| cells.iter().any(|cell| simplified(cell) == *name);
    cells.len() > 1 && (CENTER_NAMES.iter().any(|pair| pair.iter().all(has)) || DEPTH_NAMES.iter().any(has))
}

/// A small file's records: the line and the cells of each. There is at least one.
struct Sheet<'a> {
    path: &'a Path,
    separator: Separator,
    rows: Vec<(u64, Vec<String>)>,
}

impl<'a> Sheet<'a> {
    fn read(path: &'a Path, remedy: &str) -> Result<Self> {
        let (input, stop) = (Input::open(path)?, Stop::default());
        if !super::is_text(&input.head(crate::format::HEAD)?) {
            return Err(Error::format(path, "this is not text; save it as CSV"));
        }
        let separator = Dialect::detect(&input, &stop)?.separator;
        let mut records = Records::of_table(&input, separator, &stop, is_header)?;
        let (mut record, mut rows) = (Record::default(), Vec::new());
        while records.read(&mut record)? {
            if rows.len() == MAX_RECORDS {
                return Err(Error::format(path, format!("there are over {MAX_RECORDS} rows; check the name")));
            }
            rows.push((record.line, Cells::new(&record.text, separator).map(String::from).collect()));
        }
        if rows.is_empty() {
            return Err(Error::format(path, format!("the file has no rows; {remedy}")));
        }
        Ok(Self { path, separator, rows })
    }

    fn error(&self, row: usize, problem: &str) -> Error {
        Error::format(self.path, format!("line {} {problem}", self.rows[row].0))
    }

    fn text(&self, row: usize) -> String {
        excerpt(&self.rows[row].1.join(","))
    }

    /// The column that the first row calls `name`, if there is one. Two are an error.
    fn find(&self, name: &str) -> Option<Result<usize>> {
        let mut found = self.rows[0].1.iter().enumerate().filter(|(_, cell)| simplified(cell) == name);
        let (column, _) = found.next()?;
        Some(match found.next() {
            Some(_) => Err(self.error(0, &format!("has two columns named {name}; remove or rename one"))),
            None => Ok(column),
        })
    }

    /// The numbers in a column, from the row `first` on.
    fn column(&self, column: usize, first: usize) -> Result<Vec<f64>> {
        if first == self.rows.len() {
            return Err(self.error(0, "is a header, and no numbers follow; add them"));
        }
        let value = |row: usize| {
            let (cells, (line, model)) = (&self.rows[row].1, &self.rows[0]);
            if cells.len() != model.len() {
                let problem =
                    format!("has {} cells, {}, but line {line} has {}", cells.len(), self.text(row), model.len());
                return Err(self.error(row, &format!("{problem}; give every row the same columns")));
            }
            let value = match self.separator.number(&cells[column]) {
                Some(Number::Plain(value) | Number::Marked { value, .. }) => value,
                Some(Number::Ambiguous { mark, fraction, .. }) if mark == '.' || self.separator == SEMICOLON => {
                    fraction
                }
                _ => f64::NAN,
            };
            let problem = || format!("has {} where a number belongs; write one such as 12.5", excerpt(&cells[column]));
            if value.is_finite() { Ok(value) } else { Err(self.error(row, &problem())) }
        };
        (first..self.rows.len()).map(value).collect()
    }
}
