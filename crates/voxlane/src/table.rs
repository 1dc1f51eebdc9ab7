//! Results that are rows and columns.

use crate::{Array, Device};

/// Named columns of equal length, in host memory.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) columns: Vec<(String, Array)>,
    pub(crate) device: Device,
}

impl Table {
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
