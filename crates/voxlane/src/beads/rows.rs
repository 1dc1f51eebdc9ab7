//! Makes the table of the beads' fixes.

use super::course::Fix;
use super::{Loss, column};
use crate::cpu::memory;
use crate::{Device, Result, Table};

pub(super) struct Rows {
    beads: usize,
    has_depth: bool,
    /// The bead whose motion is subtracted, and the first value that each of its coordinates had.
    reference: Option<usize>,
    origin: [f64; 3],
}

impl Rows {
    pub fn new(beads: usize, has_depth: bool, reference: Option<usize>) -> Self {
        Self { beads, has_depth, reference, origin: [f64::NAN; 3] }
    }

    /// The rows of whole frames, from the number `first` on.
    pub fn table(&mut self, first: usize, mut fixes: Vec<Fix>, device: Device) -> Result<Table> {
        for fix in fixes.iter_mut().filter(|fix| self.has_depth && fix.position[2].is_nan()) {
            fix.loss.get_or_insert(Loss::Depth);
        }
        if let Some(reference) = self.reference {
            fixes.chunks_exact_mut(self.beads).for_each(|frame| self.subtract(frame[reference], frame));
        }
        let (mut frame, mut bead) = (memory::with_capacity(fixes.len()), memory::with_capacity(fixes.len()));
        for number in first..first + fixes.len() / self.beads {
            frame.extend(std::iter::repeat_n(number as i64, self.beads));
            bead.extend(0..self.beads as i64);
        }
        let along = |axis: usize| memory::collect(fixes.iter().map(|fix| fix.position[axis]));
        let columns = vec![
            column("frame", &frame)?,
            column("bead", &bead)?,
            column("y", &along(0))?,
            column("x", &along(1))?,
            column("z", &along(2))?,
            column("lost", &memory::collect(fixes.iter().map(|fix| fix.loss.is_some())))?,
            column("reason", &memory::collect(fixes.iter().map(|fix| fix.loss.map_or(0, |loss| loss as u8))))?,
        ];
        Ok(Table { columns, device })
    }

    fn subtract(&mut self, reference: Fix, frame: &mut [Fix]) {
        for (axis, (origin, now)) in self.origin.iter_mut().zip(reference.position).enumerate() {
            if origin.is_nan() {
                *origin = now;
            }
            frame.iter_mut().for_each(|fix| fix.position[axis] = (fix.position[axis] - now) + *origin);
        }
        for fix in frame.iter_mut().filter(|_| reference.loss.is_some()) {
            fix.loss.get_or_insert(Loss::Reference);
        }
    }
}
