//! A job's input together with its mask.

use crate::Result;
use crate::run::{Feed, Input, Resident, Session};

pub(crate) struct Values<'a> {
    data: Feed<'a>,
    mask: Option<Feed<'a>>,
}

impl<'a> Values<'a> {
    pub fn new(session: &Session<'a>, data: Input<'a>, mask: Option<Input<'a>>) -> Self {
        Self { data: Feed::new(session, data), mask: mask.map(|mask| Feed::new(session, mask)) }
    }

    /// The buffers that a box of this shape needs.
    pub fn bytes(&self, shape: &[usize]) -> usize {
        self.data.bytes(shape) + self.mask.as_ref().map_or(0, |mask| mask.bytes(shape))
    }

    /// The shape of the boxes that are best read whole.
    pub fn chunk(&self) -> Vec<usize> {
        self.data.chunk()
    }

    pub fn has_mask(&self) -> bool {
        self.mask.is_some()
    }

    /// The box at `start` of both.
    pub fn load(&mut self, start: &[usize], shape: &[usize]) -> Result<(Resident<'_>, Option<Resident<'_>>)> {
        Ok((self.data.load(start, shape)?, self.mask.as_mut().map(|mask| mask.load(start, shape)).transpose()?))
    }
}
