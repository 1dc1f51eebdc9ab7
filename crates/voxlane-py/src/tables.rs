//! Tables as the Python layer takes them.

use pyo3::prelude::*;
use voxlane::{Result, Table};
use voxlane_io::table::{self, Column};

use crate::arrays::{Described, HostArray};
use crate::errors::Outcome;

/// Each column's name and values, in their order.
pub(crate) type Columns = Vec<(String, HostArray)>;

pub(crate) fn columns(table: Table) -> Columns {
    table.into_columns().into_iter().map(|(name, column)| (name, column.into())).collect()
}

/// As [`table::time_column`], as a list of that column or of none.
#[pyfunction]
pub(crate) fn time_column(columns: Vec<(String, Described)>, times: Vec<f64>, frames: usize) -> Outcome<Columns> {
    let views = columns.iter().map(|(name, column)| Ok((name.as_str(), Column::Numbers(column.view()?))));
    let time = table::time_column(&views.collect::<Result<Vec<_>>>()?, &times, frames)?;
    Ok(time.into_iter().map(|(name, column)| (name.into(), column.into())).collect())
}
