//! An array of one or two axes as a table.

use voxlane::{Array, DType, Error, Result, Source};

use super::{BATCH, Kind, RowWriter, delimited};
use crate::format::Target;
use crate::gather;
use crate::staging::StagedFile;
use crate::stop::Stop;
use crate::tiles::slabs;
use crate::writer::Encoder;

/// Parquet's writer keeps about a kilobyte for each column of each row group until the end.
#[cfg(feature = "parquet")]
const MAX_PARQUET_COLUMNS: usize = 1 << 15;

pub(crate) fn stored_type(target: &Target<'_>) -> DType {
    target.dtype
}

pub(crate) fn create_matrix(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    let Target { path, shape, .. } = *target;
    let kind = Kind::of(path)?;
    let unfit = |limit: &str| {
        let problem = format!("{path:?} holds {limit}, but the array has the shape {shape:?}; use .tif or .npy");
        Error::argument("path", problem)
    };
    let long: Vec<usize> = shape.iter().copied().filter(|&len| len != 1).collect();
    // One long axis makes a column, unless it is the last of several.
    let width = match long[..] {
        _ if long.contains(&0) => return Err(unfit("at least one value")),
        [_, width] => width,
        [len] if shape.len() > 1 && shape.last() == Some(&len) => len,
        [] | [_] => 1,
        _ => return Err(unfit("a matrix of at most two axes")),
    };
    match kind {
        Kind::Delimited(separator) => {
            gather::create(target, move |array, file, stop| write_text(array, width, separator, file, stop))
        }
        #[cfg(feature = "parquet")]
        Kind::Parquet if width > MAX_PARQUET_COLUMNS => Err(unfit(&format!("at most {MAX_PARQUET_COLUMNS} columns"))),
        #[cfg(feature = "parquet")]
        Kind::Parquet => gather::create(target, move |array, file, stop| write_parquet(array, width, file, stop)),
    }
}

/// Reads `array` in C order, in pieces that end with a row if a row fits in a batch.
fn batches(array: &dyn Source) -> impl Iterator<Item = Result<Array>> {
    slabs(array.shape(), BATCH).map(|slab| {
        let mut batch = Array::zeros(array.dtype(), &slab.shape)?;
        array.read(&slab.start, &mut batch.view_mut())?;
        Ok(batch)
    })
}

fn write_text(array: &dyn Source, width: usize, separator: u8, file: &mut StagedFile, stop: &Stop) -> Result<()> {
    let dtype = array.dtype();
    let path = file.path().to_owned();
    let mut writer = Box::new(delimited::Writer::new(file, path, separator, width));
    for (number, batch) in batches(array).enumerate() {
        let batch = batch?;
        if number == 0 {
            writer.set_apart_from_header(dtype, batch.as_bytes())?;
        }
        batch.as_bytes().chunks_exact(dtype.size()).try_for_each(|element| writer.write_cell(dtype, element, stop))?;
    }
    writer.finish()
}

#[cfg(feature = "parquet")]
fn write_parquet(array: &dyn Source, width: usize, file: &mut StagedFile, stop: &Stop) -> Result<()> {
    use voxlane::{Layout, View};

    let (dtype, size) = (array.dtype(), array.dtype().size());
    let names: Vec<String> = (0..width).map(|column| format!("c{column}")).collect();
    let schema: Vec<_> = names.iter().map(|name| (name.as_str(), Some(dtype))).collect();
    let mut writer = Kind::Parquet.start(file, &schema)?;
    for batch in batches(array) {
        let batch = batch?;
        let (bytes, row) = (batch.as_bytes(), width * size);
        let column = |index: usize| {
            let layout = Layout::strided(dtype, &[bytes.len() / row], &[row as isize])?;
            View::from_bytes(&bytes[index * size..][..bytes.len() - row + size], layout).map(super::Column::Numbers)
        };
        writer.write(&(0..width).map(column).collect::<Result<Vec<_>>>()?, stop)?;
    }
    writer.finish()
}
