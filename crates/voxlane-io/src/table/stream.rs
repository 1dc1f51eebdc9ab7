//! A table that is written while a job makes it.

use std::io::Write;
use std::sync::mpsc::{self, Receiver};
use std::{panic, thread};

use voxlane::{DType, Error, Layout, Result, Table, View};

use super::staged::write_batches;
use super::{Column, RowWriter, delimited};
use crate::WriteOptions;
use crate::stop::Stop;

/// Takes the batches of a table in order. They all have the same columns, and there is at least one.
pub type TakeBatch<'a> = &'a mut (dyn FnMut(Table) -> Result<()> + Send);

/// As [`print_table`](super::staged::print_table), for the batches that `job` makes.
pub fn print_batches<T>(
    to: &mut (dyn Write + Send),
    name: &str,
    options: &WriteOptions,
    job: impl FnOnce(TakeBatch<'_>) -> Result<T>,
) -> Result<T> {
    let print = |batches| {
        drain(batches, 0, &options.stop, move |schema| {
            Ok(Box::new(delimited::Writer::with_header(to, name.into(), b',', schema)?))
        })
    };
    beside(job, print)
}

/// Runs `job` here and `write` on another thread. The job waits while the writer is a batch behind.
pub(super) fn beside<T>(
    job: impl FnOnce(TakeBatch<'_>) -> Result<T>,
    write: impl FnOnce(Receiver<Table>) -> Result<()> + Send,
) -> Result<T> {
    let (sender, batches) = mpsc::sync_channel(1);
    thread::scope(|scope| {
        let writer = thread::Builder::new().spawn_scoped(scope, || write(batches));
        let writer = writer.map_err(|error| Error::Device(format!("cannot start a thread to write on ({error})")))?;
        let made = job(&mut move |batch| sender.send(batch).map_err(|_| Error::Cancelled));
        let written = writer.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
        // A writer that fails cancels the job.
        match made {
            Err(Error::Cancelled) | Ok(_) => written.and(made),
            failed => failed,
        }
    })
}

/// Writes every batch through the writer that `start` makes for their columns, joining them up to `least` cells.
pub(super) fn drain<'a>(
    batches: Receiver<Table>,
    least: usize,
    stop: &Stop,
    start: impl FnOnce(&[(&str, Option<DType>)]) -> Result<Box<dyn RowWriter + 'a>>,
) -> Result<()> {
    let mut batches = batches.iter().peekable();
    let Some(first) = batches.peek() else { return Ok(()) };
    let words = Vec::from_iter(first.columns().iter().map(|(name, _)| first.words(name)));
    let kinds = first.columns().iter().zip(&words);
    let schema =
        Vec::from_iter(kinds.map(|((name, values), words)| (name.as_str(), words.is_none().then(|| values.dtype()))));
    let mut writer = start(&schema)?;
    let columns = first.columns().iter().map(|(_, values)| (values.dtype(), Vec::new())).collect();
    let mut held = Held { columns, words, rows: 0 };
    for batch in batches {
        held.add(&batch);
        if held.rows * held.columns.len() >= least {
            held.flush(writer.as_mut(), stop)?;
        }
    }
    held.flush(writer.as_mut(), stop)?;
    writer.finish()?;
    stop.check()
}

/// Rows that wait to be written.
struct Held {
    columns: Vec<(DType, Vec<u8>)>,
    /// For each column of codes, what they stand for.
    words: Vec<Option<&'static [&'static str]>>,
    rows: usize,
}

impl Held {
    fn add(&mut self, batch: &Table) {
        for ((_, bytes), (_, values)) in self.columns.iter_mut().zip(batch.columns()) {
            bytes.extend_from_slice(values.as_bytes());
        }
        self.rows += batch.len();
    }

    fn flush(&mut self, writer: &mut dyn RowWriter, stop: &Stop) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        let spelled = self.columns.iter().zip(&self.words).map(|((_, codes), words)| {
            words.map(|words| Vec::from_iter(codes.iter().map(|&code| words[usize::from(code)])))
        });
        let texts = Vec::from_iter(spelled);
        let columns = self.columns.iter().zip(&texts).map(|((dtype, bytes), text)| match text {
            Some(cells) => Ok(Column::Text(cells)),
            None => View::from_bytes(bytes, Layout::c_order(*dtype, &[rows])?).map(Column::Numbers),
        });
        write_batches(writer, &columns.collect::<Result<Vec<_>>>()?, rows, stop)?;
        writer.flush()?;
        self.columns.iter_mut().for_each(|(_, bytes)| bytes.clear());
        Ok(())
    }
}
