//! Tables, as CSV, TSV or Parquet.

mod column;
mod delimited;
mod matrix;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "parquet")]
mod parquet_rows;
pub(crate) mod reader;
pub(crate) mod staged;
pub(crate) mod stream;

use std::path::Path;

use voxlane::{Array, DType, Error, Result, View};

use crate::WriteOptions;
use crate::format::has_ending;
use crate::staging::{self, StagedFile};
use crate::stop::Stop;
pub use crate::text::{Boxes, read_centers, read_depths, read_points};
pub use column::Column;
pub(crate) use matrix::{create_matrix, stored_type};
pub use reader::{Cells, Field, TableReader};
use staged::StagedTable;

pub(crate) const ENDINGS: &[&str] = &[".csv", ".tsv", ".txt", ".parquet"];

/// The cells in a batch of rows, which in Parquet is a row group.
const BATCH: usize = 1 << 21;

/// Reads a text file with a line for each box, as an `i64` array of the shape `(n, 2 * ndim)`: all starts, slowest
/// axis first, and then all stops, which are exclusive.
///
/// Without a header the file has that order too. A header may name the columns in any order, as `start_y` and
/// `stop_y`, `y0` and `y1`, `ymin` and `ymax`, `min_row`, `bbox-0`, or `y` and `height`; other columns are ignored.
/// [`Boxes::read`] also gives the boxes' names and lines.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("boxes.csv");
/// std::fs::write(&path, "name;x;y;width;height\ncell;20;10;4;3\n").unwrap();
/// let boxes = voxlane_io::table::read_boxes(&path)?;
/// assert_eq!(boxes.as_slice::<i64>(), Some(&[10, 20, 13, 24][..]));
/// # Ok::<(), voxlane::Error>(())
/// ```
pub fn read_boxes(path: impl AsRef<Path>) -> Result<Array> {
    Ok(Boxes::read(path)?.corners)
}

/// Writes named columns, which are 1-D and equally long, in the format that the name's ending asks for: `.csv`,
/// `.tsv`, `.txt` (as `.csv`) or `.parquet`. The file appears whole or not at all.
///
/// Every value is kept exactly, and Parquet keeps the types. In text the names are quoted, and one that a spreadsheet
/// would run as a formula gets a leading `'`.
///
/// ```
/// use voxlane::View;
/// use voxlane_io::{WriteOptions, table};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("cells.csv");
/// let columns = [("label", View::from_slice(&[1u8, 2], &[2])?), ("mean", View::from_slice(&[0.5f64, 7.0], &[2])?)];
/// table::write(&path, &columns, &WriteOptions::new())?;
/// assert_eq!(std::fs::read_to_string(&path).unwrap(), "\"label\",\"mean\"\n1,0.5\n2,7.0\n");
/// # Ok::<(), voxlane::Error>(())
/// ```
pub fn write(path: impl AsRef<Path>, columns: &[(&str, View<'_>)], options: &WriteOptions) -> Result<()> {
    let columns: Vec<_> = columns.iter().map(|(name, values)| (*name, Column::Numbers(values.clone()))).collect();
    write_columns(path, &columns, options)
}

/// As [`write()`], for a table that may have columns of text. In CSV and TSV their cells are treated like the names.
pub fn write_columns(path: impl AsRef<Path>, columns: &[(&str, Column<'_>)], options: &WriteOptions) -> Result<()> {
    column::count_rows(columns)?;
    staging::publish(vec![StagedTable::create(path.as_ref(), options)?.fill(columns)?])
}

/// A table in the making.
pub(crate) trait RowWriter {
    /// Appends rows, given as equally long 1-D columns of the table's types.
    fn write(&mut self, columns: &[Column<'_>], stop: &Stop) -> Result<()>;

    /// Lets a reader see the rows so far, if the format allows that.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Completes the file, which is then ready to be published.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// The format of a table.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// Text with this separator.
    Delimited(u8),
    #[cfg(feature = "parquet")]
    Parquet,
}

impl Kind {
    /// The one that the name's ending asks for.
    pub fn of(path: &Path) -> Result<Self> {
        match ENDINGS.iter().copied().find(|ending| has_ending(path, ending)) {
            Some(".tsv") => Ok(Self::Delimited(b'\t')),
            #[cfg(feature = "parquet")]
            Some(".parquet") => Ok(Self::Parquet),
            #[cfg(not(feature = "parquet"))]
            Some(".parquet") => Err(crate::format::left_out(path, "parquet")),
            Some(_) => Ok(Self::Delimited(b',')),
            None => {
                let problem = format!("{path:?} names no format for tables; end it in one of {}", ENDINGS.join(", "));
                Err(Error::argument("path", problem))
            }
        }
    }

    /// Starts a table whose columns have these names and types; text has none.
    pub fn start<'a>(
        self,
        file: &'a mut StagedFile,
        columns: &[(&str, Option<DType>)],
    ) -> Result<Box<dyn RowWriter + 'a>> {
        Ok(match self {
            Self::Delimited(separator) => {
                let path = file.path().to_owned();
                Box::new(delimited::Writer::with_header(file, path, separator, columns)?)
            }
            #[cfg(feature = "parquet")]
            Self::Parquet => Box::new(parquet::Writer::new(file, columns)?),
        })
    }
}
