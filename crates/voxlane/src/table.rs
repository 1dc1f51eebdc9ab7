//! Results that are rows and columns.

use crate::{Array, Device, Error, Loss, Result};

/// Named columns of equal length, in host memory.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) columns: Vec<(String, Array)>,
    pub(crate) device: Device,
}

impl Table {
    /// One of these columns, which must be lists of one length.
    pub fn new(columns: Vec<(String, Array)>) -> Result<Self> {
        match columns.iter().find(|(_, column)| column.shape().len() != 1 || column.shape() != columns[0].1.shape()) {
            Some((name, _)) => {
                Err(Error::argument("table", format!("the column {name:?} is no list of the first's length")))
            }
            None => Ok(Self { columns, device: Device::Cpu }),
        }
    }

    /// One table of the batches that `job` makes, of which there is at least one.
    pub(crate) fn gather(job: impl FnOnce(&mut (dyn FnMut(Self) -> Result<()> + Send)) -> Result<()>) -> Result<Self> {
        let mut batches = Vec::new();
        job(&mut |batch| {
            batches.push(batch);
            Ok(())
        })?;
        Self::join(batches)
    }

    /// One table of the batches of one job. It panics if there is none.
    pub fn join(mut batches: Vec<Self>) -> Result<Self> {
        let rows = batches.iter().map(Self::len).sum();
        let mut whole = batches.remove(0);
        if batches.is_empty() {
            return Ok(whole);
        }
        // Each column's parts are freed as it is joined.
        for (_, column) in whole.columns.iter_mut().rev() {
            let (first, mut done) = (std::mem::replace(column, Array::zeros(column.dtype(), &[rows])?), 0);
            for part in [first].into_iter().chain(batches.iter_mut().filter_map(|batch| Some(batch.columns.pop()?.1))) {
                column.view_mut().slice_mut(&[done], part.shape()).copy_from(&part.view());
                done += part.shape()[0];
            }
        }
        Ok(whole)
    }

    /// The names and columns, in their order.
    pub fn columns(&self) -> &[(String, Array)] {
        &self.columns
    }

    /// As [`Self::columns`], without a copy.
    pub fn into_columns(self) -> Vec<(String, Array)> {
        self.columns
    }

    /// The column of this name.
    pub fn column(&self, name: &str) -> Option<&Array> {
        self.columns.iter().find(|(own, _)| own == name).map(|(_, column)| column)
    }

    /// What each value stands for, if the column of this name holds codes: so far only the `reason` of
    /// [beads](crate::Loss). Files and Python get the words.
    pub fn words(&self, name: &str) -> Option<&'static [&'static str]> {
        let is_reason = name == "reason" && self.column("lost").is_some();
        let codes = self.column(name).filter(|_| is_reason)?.as_slice::<u8>()?;
        codes.iter().all(|&code| usize::from(code) < Loss::WORDS.len()).then_some(&Loss::WORDS)
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, |(_, column)| column.shape()[0])
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that did the work.
    pub fn device(&self) -> Device {
        self.device
    }
}
