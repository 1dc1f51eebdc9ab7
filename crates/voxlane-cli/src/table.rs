//! The tables that commands make.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use voxlane::{Array, Layout, Result, View};
use voxlane_io::table::Column;

/// Whether `--output` asks for the table to be printed.
pub(crate) fn is_printed(path: &Path) -> bool {
    path == Path::new("-")
}

/// Standard output, for a table that is printed while it is made.
pub(crate) struct Printer {
    /// Whether the job has other outputs, and so goes on when a reader such as `head` has left.
    pub outlasts_reader: bool,
}

impl Printer {
    fn forgive<T>(&self, result: io::Result<T>, done: T) -> io::Result<T> {
        match result {
            Err(error) if self.outlasts_reader && error.kind() == ErrorKind::BrokenPipe => Ok(done),
            other => other,
        }
    }
}

impl Write for Printer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.forgive(io::stdout().write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.forgive(io::stdout().flush(), ())
    }
}

/// A column that holds the elements of `array` in C order.
pub(crate) fn flat(array: &Array) -> Result<Column<'_>> {
    let layout = Layout::c_order(array.dtype(), &[array.shape().iter().product()])?;
    View::from_bytes(array.as_bytes(), layout).map(Column::Numbers)
}

/// The elements of `array` in C order, for a chart.
pub(crate) fn numbers(array: &Array) -> Result<Vec<f64>> {
    let len = array.shape().iter().product();
    let view = View::from_bytes(array.as_bytes(), Layout::c_order(array.dtype(), &[len])?)?;
    Ok((0..len).map(|row| view.get(&[row]).to_f64()).collect())
}

/// A column with the index along `axis` of each of these places in an array of `shape`, which count in C order.
pub(crate) fn indices(places: impl Iterator<Item = usize>, shape: &[usize], axis: usize) -> Result<Array> {
    let stride: usize = shape[axis + 1..].iter().product();
    let indices = Vec::from_iter(places.map(|place| (place / stride % shape[axis]) as i64));
    Array::from_slice(&indices, &[indices.len()])
}
