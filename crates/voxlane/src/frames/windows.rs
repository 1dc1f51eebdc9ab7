//! The windows of a batch of frames, and what takes them through a chain of steps.

use std::marker::PhantomData;

use super::cuts::Cuts;
use super::plan::Plan;
use super::rows::Found;
use crate::array::Indices;
use crate::cpu::memory;
use crate::run::{Batch, Resident, Room};
use crate::{DType, Result};

/// Consecutive windows in the engine's memory.
#[derive(Clone, Copy)]
pub(super) struct Windows<'a> {
    /// The number of the first, which counts through all frames.
    pub first: usize,
    /// Of each one's first pixel.
    pub addresses: &'a [u64],
    /// In bytes.
    pub strides: [isize; 2],
    /// Where a chain without measurements writes them, densely.
    pub output: u64,
}

/// A plan that is ready on one device.
pub(super) trait Chain {
    /// The bytes that each window of a batch takes, beside its input, its columns and its output.
    fn bytes_per_window(&self) -> usize;

    /// Takes the first of `windows` through the chain: at least one, and all unless their blobs are too many.
    ///
    /// # Safety
    /// The windows must be readable, and the output writable, by the device.
    unsafe fn run(&mut self, windows: Windows<'_>) -> Result<Found>;
}

/// All windows of a batch.
pub(super) struct Placed<'a> {
    pub first: usize,
    addresses: Vec<u64>,
    strides: [isize; 2],
    output: u64,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Placed<'a> {
    /// `read` has each of the `cuts` of the batch's frames, and `room` is for the frames that the plan gives, if it does.
    pub fn new(
        plan: &Plan<'_>,
        cuts: &Cuts,
        batch: &Batch,
        read: &'a [Resident<'_>],
        room: Option<&'a mut Room<'_>>,
    ) -> Self {
        let (layout, count) = (&read[0].layout, batch.frames() * plan.corners.len());
        assert!(
            layout.shape == [&batch.shape[..], &cuts.size].concat() && read.iter().all(|own| own.layout == *layout)
        );
        assert_eq!(room.is_some(), plan.gives_frames(), "frames have room");
        let (leading, &strides @ [down, across]) = layout.strides.split_last_chunk().expect("frames have y and x");
        let ((&len, outer), step) = (batch.shape.split_last().unwrap_or((&1, &[])), leading.last().unwrap_or(&0));
        let window = |&(cut, [y, x]): &(usize, [usize; 2])| {
            read[cut].address.wrapping_add_signed((y as isize * down + x as isize * across) as i64)
        };
        let (windows, mut addresses) = (memory::collect(cuts.windows.iter().map(window)), memory::with_capacity(count));
        for index in Indices(outer.to_vec()).iter() {
            for frame in (0..len as isize).map(|frame| layout.offset(&index) + frame * step) {
                addresses.extend(windows.iter().map(|window| window.wrapping_add_signed(frame as i64)));
            }
        }
        let output = room.map_or(0, |room| room.dense(DType::F32, count * plan.pixels()));
        Self { first: batch.first * plan.corners.len(), addresses, strides, output, borrow: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.addresses.len()
    }

    /// Takes some windows through the plan's `chain`, after those that are `done`.
    pub fn run(&self, chain: &mut dyn Chain, done: usize) -> Result<Found> {
        let Self { first, strides, output, .. } = *self;
        // SAFETY: the cuts hold the windows, and the output has room for the batch. A chain that writes frames has no
        // blobs, and so takes all windows at once.
        unsafe { chain.run(Windows { first: first + done, addresses: &self.addresses[done..], strides, output }) }
    }
}
