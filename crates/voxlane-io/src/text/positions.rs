//! Reading the centres of beads, the depths of a calibration stack, and markers.

use std::path::Path;

use voxlane::{Array, Error, Result, Table};

use super::box_columns::simplified;
use super::sheet::Sheet;
use super::{Objection, excerpt};
use crate::input::Input;
use crate::stop::Stop;

/// The most rows in a file.
const MAX_ROWS: usize = 1 << 20;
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
const POINT_NAMES: [&str; 7] = ["frame", "t", "c", "z", "y", "x", "label"];
const DEPTH_NAMES: &[[&str; 1]] = &[["z"], ["depth"]];

/// Reads points as `[y, x]` from text whose header names those columns, in any order. A file without a header is
/// refused, since programs differ on which comes first.
pub fn read_centers(path: impl AsRef<Path>) -> Result<Vec<[f64; 2]>> {
    let input = Input::open(path.as_ref())?;
    let stop = Stop::default();
    let remedy = "start it with the line y,x or x,y, whichever is its order, and give a line for each bead, in pixels";
    let lack = format!("there are no centres; {remedy}");
    let sheet = Sheet::open(&input, &stop, |names| find(names, CENTER_NAMES).is_some(), &lack)?;
    let columns = find(sheet.heading.names(), CENTER_NAMES);
    let columns = columns.ok_or_else(|| refuse(&sheet, "does not name the columns y and x", remedy))?;
    Ok(read(&sheet, &columns, MAX_ROWS)?.as_chunks().0.into())
}

/// Reads the column `z` or `depth` of a text file, or its only column.
pub fn read_depths(path: impl AsRef<Path>) -> Result<Vec<f64>> {
    let input = Input::open(path.as_ref())?;
    let stop = Stop::default();
    let remedy = "give one number on each line, or a header that names the column z";
    let lack = format!("there are no depths; {remedy}");
    let sheet = Sheet::open(&input, &stop, |names| find(names, DEPTH_NAMES).is_some(), &lack)?;
    let filled = sheet.heading.filled();
    let column = find(sheet.heading.names(), DEPTH_NAMES).or((filled.len() == 1).then_some([filled.start]));
    read(&sheet, &column.ok_or_else(|| refuse(&sheet, "has several columns", remedy))?, MAX_ROWS)
}

/// Reads those of the columns `frame`, `t`, `c`, `z`, `y`, `x` and `label` that a text file has.
pub fn read_points(path: impl AsRef<Path>) -> Result<Table> {
    let input = Input::open(path.as_ref())?;
    let stop = Stop::default();
    let remedy = "start it with a header such as z,y,x, and give the indices of a point on each line";
    let has_x = |names: &[String]| find(names, &[["x"]]).is_some();
    let sheet = Sheet::open(&input, &stop, has_x, &format!("there are no points; {remedy}"))?;
    if !has_x(sheet.heading.names()) {
        return Err(refuse(&sheet, "does not name a column x", remedy));
    }
    let found = POINT_NAMES.into_iter().filter_map(|name| Some((name, find(sheet.heading.names(), &[[name]])?[0])));
    let (names, columns): (Vec<_>, Vec<_>) = found.unzip();
    let numbers = if sheet.heading.first_row.is_some() { read(&sheet, &columns, 64 * MAX_ROWS)? } else { Vec::new() };
    let column = |(number, name): (usize, &&str)| {
        let own = Vec::from_iter(numbers.iter().skip(number).step_by(names.len()).copied());
        Ok((name.to_string(), Array::from_slice(&own, &[own.len()])?))
    };
    Table::new(names.iter().enumerate().map(column).collect::<Result<_>>()?)
}

/// The columns of the first of the `wanted` sets of names that `names` has.
fn find<const N: usize>(names: &[String], wanted: &[[&str; N]]) -> Option<[usize; N]> {
    let names = Vec::from_iter(names.iter().map(|name| simplified(name)));
    let column = |name: &&str| names.iter().position(|own| own == name);
    wanted.iter().find_map(|set| set.iter().map(column).collect::<Option<Vec<_>>>()?.try_into().ok())
}

/// The error that the header, or else the first row, has `problem`.
fn refuse(sheet: &Sheet<'_>, problem: &str, remedy: &str) -> Error {
    let heading = &sheet.heading;
    let (line, text) = match (&heading.header, &heading.first_row) {
        (Some(header), _) => (header.line, header.names.join(",")),
        (None, row) => (heading.first_line(), row.as_ref().map(|row| row.record.text.clone()).unwrap_or_default()),
    };
    Objection::new(line, format!("is {}, which {problem}; {remedy}", excerpt(&text))).about(sheet.input)
}

/// The numbers that each row has in `columns`, row by row.
fn read(sheet: &Sheet<'_>, columns: &[usize], most_rows: usize) -> Result<Vec<f64>> {
    let names = Vec::from_iter(sheet.heading.names().iter().map(|name| simplified(name)));
    let is_repeated = |name: &&String| !name.is_empty() && names.iter().filter(|own| own == name).count() > 1;
    if let Some(name) = columns.iter().filter_map(|&column| names.get(column)).find(is_repeated) {
        return Err(refuse(sheet, &format!("has two columns named {name}"), "remove or rename one"));
    }
    if sheet.heading.first_row.is_none() {
        return Err(refuse(sheet, "is a header without numbers below it", "add them"));
    }
    sheet.read(&|column| columns.contains(&column), |rows| {
        let mut all = Vec::new();
        while rows.advance()? {
            if all.len() == most_rows * columns.len() {
                return Err(rows.refuse(format!("is beyond {most_rows} rows; check the file's name")));
            }
            for &column in columns {
                all.push(rows.finite(column)?);
            }
        }
        Ok(all)
    })
}
