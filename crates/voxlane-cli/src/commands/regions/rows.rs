//! The library's table, with the names of the user's boxes.

use std::fmt;

use voxlane::{Array, Result, Table};
use voxlane_io::table::{Boxes, Column};

use super::{Axes, Selection};
use crate::table;

pub(super) struct Rows<'a> {
    pub selection: &'a Selection<'a>,
    /// The rows of each frame.
    pub regions: usize,
    pub frames: usize,
    /// What the frames count.
    pub frame_name: &'a str,
    numbers: Vec<(String, Array)>,
    /// The column with the name of each row's box.
    pub names: Option<(&'a str, Vec<&'a str>)>,
    /// Those of the axes that the regions lie in.
    pub axis_names: &'a [String],
}

impl<'a> Rows<'a> {
    pub fn new(table: Table, selection: &'a Selection<'a>, axes: &'a Axes) -> Result<Self> {
        let (len, numbers) = (table.len(), table.into_columns());
        let (leading, axis_names) = axes.names.split_at(axes.names.len() - axes.spanned);
        let frame_shape = &axes.shape[..leading.len()];
        let frames: usize = frame_shape.iter().product();
        let regions = len.checked_div(frames).unwrap_or(0);
        let names = match selection {
            Selection::Boxes(_, Boxes { names: Some((column, names)), .. }) => {
                Some((column.as_str(), table::collect((0..len).map(|row| names[row % names.len()].as_str()))?))
            }
            _ => None,
        };
        let frame_name = if let [only] = leading { only } else { "frame" };
        Ok(Self { selection, regions, frames, frame_name, numbers, names, axis_names })
    }

    /// The value of a column in each row; NaN if there is no such column.
    pub fn values(&self, name: &str) -> Result<impl Fn(usize) -> f64 + use<'_>> {
        let column = self.numbers.iter().find(|(own, _)| own == name).map(|(_, array)| table::reader(array));
        let column = column.transpose()?;
        Ok(move |row| column.as_ref().map_or(f64::NAN, |value| value(row)))
    }

    pub fn columns(&self) -> Result<Vec<(&str, Column<'_>)>> {
        let mut columns = Vec::new();
        for (name, array) in &self.numbers {
            columns.push((name.as_str(), table::flat(array)?));
            let names = self.names.as_ref().filter(|_| name == self.selection.key());
            columns.extend(names.map(|(column, names)| (*column, Column::Text(names))));
        }
        Ok(columns)
    }
}

/// As in `3 labels in 20 frames`.
impl fmt::Display for Rows<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = match (self.regions, self.selection) {
            (1, _) => "",
            (_, Selection::Boxes(..)) => "es",
            _ => "s",
        };
        write!(f, "{} {}{ending}", self.regions, self.selection.key())?;
        if self.frames == 1 { Ok(()) } else { write!(f, " in {} frames", self.frames) }
    }
}
