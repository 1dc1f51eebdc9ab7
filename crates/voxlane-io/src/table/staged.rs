//! A table whose place is settled before its rows are known.

use std::io::Write;
use std::path::Path;

use voxlane::{DType, Result};

use super::column::{Column, count_rows};
use super::stream::{self, TakeBatch};
use super::{BATCH, ENDINGS, Kind, RowWriter, delimited};
use crate::WriteOptions;
use crate::format::has_ending;
use crate::staging::StagedFile;
use crate::stop::Stop;

/// Each column's name, and its type unless it holds text.
pub type Schema<'a> = [(&'a str, Option<DType>)];

/// Appends some rows.
pub type WriteBatch<'a> = &'a mut dyn FnMut(&[Column<'_>]) -> Result<()>;

/// Whether the name's ending asks for a table.
pub fn is_table(path: &Path) -> bool {
    ENDINGS.iter().any(|ending| has_ending(path, ending))
}

/// A table's file, still empty and under a temporary name. Dropping it removes it.
pub struct StagedTable {
    kind: Kind,
    file: StagedFile,
    stop: Stop,
}

impl StagedTable {
    /// Fails at once if the name is not that of a table, or could not be published.
    pub fn create(path: &Path, options: &WriteOptions) -> Result<Self> {
        Ok(Self { kind: Kind::of(path)?, file: StagedFile::create(path, options)?, stop: options.stop.clone() })
    }

    /// Writes the table, which is then ready to be published.
    pub fn fill(mut self, columns: &[(&str, Column<'_>)]) -> Result<StagedFile> {
        write_rows(self.kind.start(&mut self.file, &schema(columns))?, columns, &self.stop)?;
        Ok(self.file)
    }

    /// As [`Self::fill`], for the batches of columns of these names and types that `job` writes.
    pub fn fill_in_parts(
        mut self,
        schema: &Schema<'_>,
        job: impl FnOnce(WriteBatch<'_>) -> Result<()>,
    ) -> Result<StagedFile> {
        write_parts(self.kind.start(&mut self.file, schema)?, &self.stop, job)?;
        Ok(self.file)
    }

    /// As [`Self::fill`], for the batches that `job` makes. Memory does not grow with their number.
    pub fn stream<T>(mut self, job: impl FnOnce(TakeBatch<'_>) -> Result<T>) -> Result<(StagedFile, T)> {
        let Self { kind, file, stop } = &mut self;
        // Small row groups would make Parquet slow to read, and its footer large.
        let least = if matches!(kind, Kind::Delimited(_)) { 0 } else { BATCH / 2 };
        let made =
            stream::beside(job, |batches| stream::drain(batches, least, stop, move |schema| kind.start(file, schema)))?;
        Ok((self.file, made))
    }
}

/// Writes CSV to a stream, which has this `name` in errors.
pub fn print_table(
    to: &mut dyn Write,
    name: &str,
    columns: &[(&str, Column<'_>)],
    options: &WriteOptions,
) -> Result<()> {
    let writer = delimited::Writer::with_header(to, name.into(), b',', &schema(columns))?;
    write_rows(Box::new(writer), columns, &options.stop)
}

/// As [`print_table`], for the batches that `job` writes.
pub fn print_in_parts(
    to: &mut dyn Write,
    name: &str,
    schema: &Schema<'_>,
    options: &WriteOptions,
    job: impl FnOnce(WriteBatch<'_>) -> Result<()>,
) -> Result<()> {
    write_parts(Box::new(delimited::Writer::with_header(to, name.into(), b',', schema)?), &options.stop, job)
}

fn schema<'a>(columns: &[(&'a str, Column<'_>)]) -> Vec<(&'a str, Option<DType>)> {
    columns.iter().map(|(name, values)| (*name, values.dtype())).collect()
}

fn write_rows(writer: Box<dyn RowWriter + '_>, columns: &[(&str, Column<'_>)], stop: &Stop) -> Result<()> {
    count_rows(columns)?;
    write_parts(writer, stop, |write| write(&Vec::from_iter(columns.iter().map(|(_, values)| values.clone()))))
}

fn write_parts(
    mut writer: Box<dyn RowWriter + '_>,
    stop: &Stop,
    job: impl FnOnce(WriteBatch<'_>) -> Result<()>,
) -> Result<()> {
    job(&mut |columns| write_batches(writer.as_mut(), columns, columns[0].shape()[0], stop))?;
    writer.finish()?;
    stop.check()
}

pub(super) fn write_batches(
    writer: &mut dyn RowWriter,
    columns: &[Column<'_>],
    rows: usize,
    stop: &Stop,
) -> Result<()> {
    let step = (BATCH / columns.len()).max(1);
    for start in (0..rows).step_by(step) {
        let batch: Vec<_> = columns.iter().map(|values| values.slice(start, step.min(rows - start))).collect();
        writer.write(&batch, stop)?;
    }
    Ok(())
}
