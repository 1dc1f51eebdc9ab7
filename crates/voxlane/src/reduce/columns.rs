//! The results of a block of columns.

use std::marker::PhantomData;

use super::{Plan, side};
use crate::Result;
use crate::array::flat_steps;
use crate::group::{Groups, Task};
use crate::run::{Resident, Room, Session};

pub(super) struct Columns<'a> {
    plan: &'a Plan,
    /// Along the axes that are kept.
    shape: Vec<usize>,
    addresses: Vec<u64>,
    /// What a step along each axis adds to the index of a value, or to the slot of its column.
    weights: Vec<usize>,
    rooms: PhantomData<&'a mut [u8]>,
}

impl<'a> Columns<'a> {
    /// The rooms have the types of the plan's results, and lie alike. It panics if they do not.
    pub fn new(plan: &'a Plan, rooms: &'a mut [Room<'_>]) -> Self {
        let steps = |room: &Room<'_>| {
            let (layout, size) = (room.layout(), room.layout().dtype.size());
            assert!(room.address().is_multiple_of(size as u64), "the results are aligned");
            let step = |(&len, &stride): (&usize, &isize)| if len > 1 { stride as usize / size } else { 0 };
            (layout.shape.clone(), Vec::from_iter(layout.shape.iter().zip(&layout.strides).map(step)))
        };
        let types = rooms.iter().map(|room| room.layout().dtype);
        assert!(types.eq(plan.spec.outputs.iter().map(|output| output.dtype)), "the results have their types");
        assert!(rooms.iter().all(|room| steps(room) == steps(&rooms[0])), "the results lie alike");
        let ((shape, slots), ones) = (steps(&rooms[0]), vec![1; plan.shape.len()]);
        let indices = flat_steps(&plan.mixed(&plan.shape, &ones));
        let (mut slots, has_places) = (slots.into_iter(), plan.spec.has_places());
        let weight = |(axis, &is_reduced): (usize, &bool)| {
            if is_reduced { indices[axis] * usize::from(has_places) } else { slots.next().unwrap_or(0) }
        };
        let weights = plan.is_reduced.iter().enumerate().map(weight).collect();
        Self { plan, shape, addresses: rooms.iter().map(Room::address).collect(), weights, rooms: PhantomData }
    }

    pub fn task(&'a self, session: &'a Session<'a>) -> Task<'a> {
        // SAFETY: the rooms are borrowed with `self`, and its groups have a slot each in them.
        unsafe { Task::new(session, &self.plan.spec, &self.addresses, session.budget.scratch()) }
    }

    /// A piece of each of these columns, which starts at `start` along the reduced axes.
    pub fn groups<'r>(&self, start: &[usize], data: &Resident<'r>, mask: Option<&Resident<'r>>) -> Groups<'r> {
        assert_eq!(side(data.shape(), &self.plan.is_reduced, false), self.shape, "these are the columns");
        Groups::columns(
            (data, mask),
            &self.plan.is_reduced,
            &self.plan.mixed(start, &vec![0; start.len()]),
            &self.weights,
        )
    }
}

impl Plan {
    /// As [`Self::summarize`], into dense rooms that may have the reduced axes too.
    pub fn summarize_densely(
        &self,
        session: &Session<'_>,
        arrays: (&Resident<'_>, Option<&Resident<'_>>),
        rooms: &mut [Room<'_>],
    ) -> Result<()> {
        let kept = side(arrays.0.shape(), &self.is_reduced, false);
        let rooms = rooms.iter_mut().map(|room| room.holding(room.layout().dtype, &kept));
        self.summarize(session, arrays, &mut rooms.collect::<Result<Vec<_>>>()?, 0.0)
    }

    /// Computes the results of whole columns, which are `share` of the job.
    pub fn summarize(
        &self,
        session: &Session<'_>,
        (data, mask): (&Resident<'_>, Option<&Resident<'_>>),
        rooms: &mut [Room<'_>],
        share: f64,
    ) -> Result<()> {
        let columns = Columns::new(self, rooms);
        columns.task(session).summarize(&columns.groups(&vec![0; self.shape.len()], data, mask), share)
    }
}
