//! Tables that a plan keeps on the GPUs it is used on.

use std::sync::{Mutex, PoisonError};

use super::{Buffer, Gpu};
use crate::Result;

/// Sets of tables, by GPU and name. Dropping it waits for those GPUs.
#[derive(Default)]
pub(crate) struct Constants(Mutex<Vec<Set>>);

struct Set {
    key: (usize, &'static str),
    tables: Vec<(Buffer, usize)>,
}

impl Constants {
    /// The address and bytes of each table of a set, which `make` gives the first time.
    pub fn get<T: IntoIterator<Item: AsRef<[u8]>>>(
        &self,
        gpu: &'static Gpu,
        name: &'static str,
        make: impl FnOnce() -> T,
    ) -> Result<Vec<(u64, usize)>> {
        let (mut sets, key) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), (gpu.ordinal(), name));
        let number = sets.iter().position(|set| set.key == key).unwrap_or(sets.len());
        if number == sets.len() {
            let upload = |bytes: T::Item| Ok((Buffer::constant(gpu, bytes.as_ref())?, bytes.as_ref().len()));
            sets.push(Set { key, tables: make().into_iter().map(upload).collect::<Result<_>>()? });
        }
        Ok(sets[number].tables.iter().map(|(buffer, bytes)| (buffer.address, *bytes)).collect())
    }
}
