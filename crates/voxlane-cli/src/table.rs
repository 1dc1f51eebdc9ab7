//! The tables that commands make.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use voxlane::{Array, DType, Error, Layout, Result, View, check_stop};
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

/// The element of `array` at each place in C order.
pub(crate) fn reader(array: &Array) -> Result<impl Fn(usize) -> f64> {
    let view = View::from_bytes(array.as_bytes(), Layout::c_order(array.dtype(), &[array.shape().iter().product()])?)?;
    Ok(move |place| view.get(&[place]).to_f64())
}

/// The elements of `array` in C order.
pub(crate) fn numbers(array: &Array) -> Result<Vec<f64>> {
    collect((0..array.shape().iter().product()).map(reader(array)?))
}

/// As `Vec::from_iter`, for as many items as a table has rows.
pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let (mut all, len) = (Vec::new(), items.len());
    all.try_reserve_exact(len).map_err(|_| Error::Memory(format!("no memory for {len} rows; work in parts")))?;
    all.extend(items);
    Ok(all)
}

/// A column with the index along `axis` of each of these places in an array of `shape`, which count in C order.
pub(crate) fn indices(places: impl ExactSizeIterator<Item = usize>, shape: &[usize], axis: usize) -> Result<Array> {
    let (stride, mut column) =
        (shape[axis + 1..].iter().product::<usize>(), Array::zeros(DType::I64, &[places.len()])?);
    for (row, (cell, place)) in column.as_bytes_mut().as_chunks_mut().0.iter_mut().zip(places).enumerate() {
        if row.is_multiple_of(1 << 16) {
            check_stop()?;
        }
        *cell = ((place / stride % shape[axis]) as i64).to_ne_bytes();
    }
    Ok(column)
}
