//! The library's table, with the names of the user's files and boxes.

use std::fmt;

use voxlane::{Array, Error, Result, Table};
use voxlane_io::table::{Boxes, Column};

use super::{Axes, Selection};
use crate::{table, text};

pub(super) struct Rows<'a> {
    pub selection: &'a Selection<'a>,
    /// Those of each frame of the first file; or of all its frames, if each has labels of its own.
    pub regions: usize,
    pub frames: usize,
    pub has_labels_by_frame: bool,
    /// The file of each row, if there are several; and their number.
    files: (Vec<&'a str>, usize),
    /// What the frames count.
    pub frame_name: &'a str,
    numbers: Vec<(String, Array)>,
    /// The column with the name of each row's box.
    pub names: Option<(&'a str, Vec<&'a str>)>,
    /// Those of the axes that the regions lie in.
    pub axis_names: &'a [String],
}

impl<'a> Rows<'a> {
    pub fn new(tables: Vec<(Option<&'a str>, Table)>, selection: &'a Selection<'a>, axes: &'a Axes) -> Result<Self> {
        let header = |table: &Table| {
            text::join(table.columns().iter().map(|(name, column)| format!("{name} ({})", column.dtype())), ", ")
        };
        let (first, own) = &tables[0];
        if let Some((file, table)) = tables.iter().find(|(_, table)| header(table) != header(own)) {
            let [file, first] = [file, first].map(|name| name.unwrap_or_default());
            let problem = format!("{file} gives the columns {}, and {first} gives {}", header(table), header(own));
            return Err(Error::argument("input", format!("{problem}; measure such scans apart")));
        }
        let (leading, axis_names) = axes.names.split_at(axes.names.len() - axes.spanned);
        let frames: usize = axes.shape[..leading.len()].iter().product();
        let each = own.len().checked_div(frames).unwrap_or(0);
        let labels = own.column("label").map(table::reader).transpose()?;
        let has_labels_by_frame = labels.is_some_and(|label| {
            each * frames != own.len() || (each..own.len()).any(|row| label(row) != label(row - each))
        });
        let regions = if has_labels_by_frame { own.len() } else { each };
        let files = tables
            .iter()
            .flat_map(|(file, table)| file.iter().flat_map(|&file| std::iter::repeat_n(file, table.len())));
        let files = (files.collect(), tables.len());
        let table = Table::join(tables.into_iter().map(|(_, table)| table).collect())?;
        let (len, numbers) = (table.len(), table.into_columns());
        let names = match selection {
            Selection::Boxes(_, Boxes { names: Some((column, names)), .. }) => {
                Some((column.as_str(), table::collect((0..len).map(|row| names[row % names.len()].as_str()))?))
            }
            _ => None,
        };
        let frame_name = if let [only] = leading { only } else { "frame" };
        Ok(Self { selection, regions, frames, has_labels_by_frame, files, frame_name, numbers, names, axis_names })
    }

    pub fn is_empty(&self) -> bool {
        self.numbers[0].1.shape() == [0]
    }

    /// The last column whose name starts so.
    pub fn last_named(&self, prefix: &str) -> Option<&str> {
        self.numbers.iter().map(|(name, _)| name.as_str()).rfind(|name| name.starts_with(prefix))
    }

    /// The value of a column in each row; NaN if there is no such column.
    pub fn values(&self, name: &str) -> Result<impl Fn(usize) -> f64 + use<'_>> {
        let column = self.numbers.iter().find(|(own, _)| own == name).map(|(_, array)| table::reader(array));
        let column = column.transpose()?;
        Ok(move |row| column.as_ref().map_or(f64::NAN, |value| value(row)))
    }

    pub fn columns(&self) -> Result<Vec<(&str, Column<'_>)>> {
        let mut columns = Vec::from_iter((self.files.1 > 1).then_some(("file", Column::Text(&self.files.0))));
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
        if self.files.1 > 1 {
            return write!(f, "{} rows from {} files", self.files.0.len(), self.files.1);
        }
        let ending = match (self.regions, self.selection) {
            (1, _) => "",
            (_, Selection::Boxes(..)) => "es",
            _ => "s",
        };
        write!(f, "{} {}{ending}", self.regions, self.selection.key())?;
        if self.frames == 1 { Ok(()) } else { write!(f, " in {} frames", self.frames) }
    }
}
