//! The arrays that a job fills.

use super::{Session, Sink};
use crate::{Array, DType, Device, Result};

/// Where the results go.
pub(crate) enum Results<'a, 's> {
    /// Dense arrays in the engine's memory.
    InPlace(Vec<u64>),
    Sinks(&'a mut [&'s mut dyn Sink]),
}

impl Results<'_, '_> {
    /// Lets the CPU write straight into arrays that it can.
    pub fn simplified(mut self, session: &Session<'_>) -> Self {
        let Self::Sinks(sinks) = &mut self else { return self };
        sinks.iter_mut().map(|sink| session.address_of(*sink)).collect::<Option<_>>().map_or(self, Self::InPlace)
    }
}

/// New arrays of these types and one shape, which `job` fills.
pub(crate) fn into_new<'a>(
    outputs: impl Iterator<Item = (DType, &'a [usize])>,
    job: impl FnOnce(&mut [&mut dyn Sink]) -> Result<Device>,
) -> Result<Vec<Array>> {
    let mut results = outputs.map(|(dtype, shape)| Array::zeros(dtype, shape)).collect::<Result<Vec<_>>>()?;
    job(&mut Vec::from_iter(results.iter_mut().map(|result| result as &mut dyn Sink)))?;
    Ok(results)
}
