//! Tables as the Python layer takes them.

use std::path::PathBuf;

use pyo3::prelude::*;
use voxlane::Table;
use voxlane_io::WriteOptions;
use voxlane_io::table::{Column, write_columns};

use crate::arrays::{HostArray, Lent};
use crate::errors::Outcome;
use crate::settings::Stop;

/// Each column's name and values, in their order.
pub(crate) type Columns = Vec<(String, HostArray)>;

pub(crate) fn columns(table: Table) -> Columns {
    table.into_columns().into_iter().map(|(name, column)| (name, column.into())).collect()
}

#[derive(FromPyObject)]
pub(crate) enum Cells {
    Numbers(Lent),
    Text(Vec<String>),
}

#[pyfunction]
pub(crate) fn write_table(
    py: Python<'_>,
    path: PathBuf,
    columns: Vec<(String, Cells)>,
    overwrite: bool,
) -> Outcome<()> {
    let texts = Vec::from_iter(columns.iter().map(|(_, cells)| match cells {
        Cells::Numbers(_) => Vec::new(),
        Cells::Text(cells) => cells.iter().map(String::as_str).collect(),
    }));
    let columns = Vec::from_iter(columns.iter().zip(&texts).map(|((name, cells), text)| match cells {
        Cells::Numbers(numbers) => (name.as_str(), Column::Numbers(numbers.view())),
        Cells::Text(_) => (name.as_str(), Column::Text(text)),
    }));
    let stop = Stop::default();
    let options = WriteOptions::new().overwrite(overwrite).stop_when(stop.reader());
    stop.watching(py, || write_columns(path, &columns, &options))
}
