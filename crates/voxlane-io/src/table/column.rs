//! A table's columns, and the checks that they fit together.

use std::collections::HashSet;

use voxlane::{DType, Error, Result, View};

/// The cells of a column.
#[derive(Clone)]
#[non_exhaustive]
pub enum Column<'a> {
    /// An array of one axis.
    Numbers(View<'a>),
    /// Text, which is quoted and made safe for spreadsheets in CSV and TSV, and a string column in Parquet.
    Text(&'a [&'a str]),
}

impl Column<'_> {
    /// `None` for text.
    pub(super) fn dtype(&self) -> Option<DType> {
        match self {
            Self::Numbers(values) => Some(values.dtype()),
            Self::Text(_) => None,
        }
    }

    pub(super) fn shape(&self) -> Vec<usize> {
        match self {
            Self::Numbers(values) => values.shape().into(),
            Self::Text(cells) => vec![cells.len()],
        }
    }

    pub(super) fn slice(&self, start: usize, len: usize) -> Self {
        match self {
            Self::Numbers(values) => Self::Numbers(values.slice(&[start], &[len])),
            Self::Text(cells) => Self::Text(&cells[start..][..len]),
        }
    }
}

/// Checks that `columns` make a table.
pub(super) fn count_rows(columns: &[(&str, Column<'_>)]) -> Result<usize> {
    let refuse = |problem: String| Err(Error::argument("columns", problem));
    let Some((first, model)) = columns.first() else { return refuse("there are none; give at least one".into()) };
    let mut names = HashSet::new();
    for (name, values) in columns {
        let shape = values.shape();
        if shape.len() != 1 {
            return refuse(format!("{name:?} has the shape {shape:?}; give arrays of one axis"));
        }
        if shape != model.shape() {
            let (len, wanted) = (shape[0], model.shape()[0]);
            return refuse(format!("{name:?} has {len} rows but {first:?} has {wanted}; make them equally long"));
        }
        if !names.insert(name) {
            return refuse(format!("two are named {name:?}; rename one"));
        }
    }
    Ok(model.shape()[0])
}
