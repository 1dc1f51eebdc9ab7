//! A job's input together with its mask, and perhaps its labels.

use super::Groups;
use crate::Result;
use crate::run::{Executor, Input, Read, Region, Resident, Session};

pub(crate) struct Values<'a> {
    /// Its inputs are the data, the mask if there is one, and then any labels.
    pub executor: Executor<'a>,
    inputs: Inputs,
}

/// How many of the executor's inputs are the data and the mask.
#[derive(Clone, Copy)]
pub(crate) struct Inputs(usize);

impl Inputs {
    /// The reads of a box of both.
    pub fn of(self, region: &Region) -> Vec<Read> {
        std::iter::repeat_n(region.clone(), self.0).enumerate().collect()
    }

    /// The number of the labels.
    pub fn labels(self) -> usize {
        self.0
    }
}

impl<'a> Values<'a> {
    pub fn new(session: &'a Session<'a>, data: Input<'a>, mask: Option<Input<'a>>, labels: Option<Input<'a>>) -> Self {
        let inputs = Inputs(1 + usize::from(mask.is_some()));
        Self { executor: Executor::new(session, [data].into_iter().chain(mask).chain(labels)), inputs }
    }

    pub fn inputs(&self) -> Inputs {
        self.inputs
    }

    /// The buffers that a box of this shape needs.
    pub fn bytes(&self, shape: &[usize]) -> usize {
        (0..self.inputs.0).map(|number| self.executor.input(number).bytes(shape)).sum()
    }

    /// The shape of the boxes that are best read whole.
    pub fn chunk(&self) -> Vec<usize> {
        self.executor.input(0).chunk()
    }

    pub fn has_mask(&self) -> bool {
        self.inputs.0 > 1
    }

    /// Calls `work` with each item, and its box of the data and of the mask.
    pub fn scan<T>(
        &mut self,
        regions: impl Iterator<Item = (T, Region)>,
        mut work: impl for<'r> FnMut(T, &Resident<'r>, Option<&Resident<'r>>) -> Result<()>,
    ) -> Result<()> {
        let inputs = self.inputs;
        self.executor
            .scan(regions.map(|(own, region)| (own, inputs.of(&region))), |own, read| work(own, &read[0], read.get(1)))
    }

    /// The [outline](Groups::outline) of the `columns` of a box, which is not read for that.
    pub fn outline<'g>(
        &self,
        region: &Region,
        columns: impl for<'r> FnOnce(&Resident<'r>, Option<&Resident<'r>>) -> Groups<'r>,
    ) -> Result<Groups<'g>> {
        // SAFETY: groups read nothing when they are made, and an outline has no values.
        let unread = (0..self.inputs.0).map(|number| unsafe { self.executor.input(number).outline(region) });
        let unread = unread.collect::<Result<Vec<_>>>()?;
        Ok(columns(&unread[0], unread.get(1)).outline())
    }
}
