//! The cell of each sample, and the tables that the devices make of that.

use super::cpu::BySize;
use crate::Array;
use crate::cpu::{Memo, memory, stop};
use crate::cuda::Constants;

/// The cell of a sample that takes no part.
pub(super) const DROPPED: u32 = u32::MAX;

pub(super) struct Cells {
    /// Of `i32`.
    pub array: Array,
    /// The cells of the target.
    pub size: usize,
    slots: Memo<Slots>,
    lists: Memo<Lists>,
    by_size: Memo<BySize>,
    pub on_gpu: Constants,
}

/// A number for each cell that has samples, so that the others take no room in the cache.
pub(super) struct Slots {
    /// A dropped sample has the last slot.
    pub of_samples: Vec<u32>,
    /// An empty cell has the slot 0, which no sample has.
    pub of_cells: Vec<u32>,
    pub count: usize,
}

/// The samples of each cell, in rising order.
pub(super) struct Lists {
    /// The start and the stop of each cell's part of `samples`.
    pub corners: Vec<i64>,
    pub samples: Vec<u64>,
    pub longest: usize,
}

impl Cells {
    pub fn new(array: Array, size: usize) -> Self {
        Self { array, size, slots: Memo::new(), lists: Memo::new(), by_size: Memo::new(), on_gpu: Constants::default() }
    }

    pub fn of_samples(&self) -> &[u32] {
        bytemuck::cast_slice(self.array.as_bytes())
    }

    pub fn slots(&self) -> &Slots {
        self.slots.get_or_init(|| {
            let (mut of_cells, mut count) = (memory::zeros(self.size), 1);
            for (sample, &cell) in self.of_samples().iter().enumerate() {
                stop::poll_at(sample);
                if let Some(slot @ 0) = of_cells.get_mut(cell as usize) {
                    (*slot, count) = (count, count + 1);
                }
            }
            let of_samples =
                memory::collect(self.of_samples().iter().map(|&cell| *of_cells.get(cell as usize).unwrap_or(&count)));
            Slots { of_samples, of_cells, count: count as usize + 1 }
        })
    }

    pub fn lists(&self) -> &Lists {
        self.lists.get_or_init(|| {
            let all = || self.of_samples().iter().enumerate().inspect(|(sample, _)| stop::poll_at(*sample));
            let kept = || all().filter(|(_, cell)| **cell != DROPPED);
            let mut counts = memory::zeros::<u32>(self.size);
            kept().for_each(|(_, &cell)| counts[cell as usize] += 1);
            let longest = counts.iter().max().map_or(0, |&most| most as usize);
            let corners = corners(&mut counts);
            let mut samples = memory::zeros(corners.last().map_or(0, |&stop| stop as usize));
            for (sample, &cell) in kept() {
                samples[counts[cell as usize] as usize] = sample as u64;
                counts[cell as usize] += 1;
            }
            Lists { corners, samples, longest }
        })
    }

    pub fn by_size(&self) -> &BySize {
        self.by_size.get_or_init(|| BySize::new(self.lists()))
    }

    pub fn bytes(&self) -> usize {
        let slots = self.slots.get().map_or(0, |slots| 4 * (slots.of_samples.len() + slots.of_cells.len()));
        let lists = self.lists.get().map_or(0, |lists| 8 * (lists.corners.len() + lists.samples.len()));
        self.array.as_bytes().len() + slots + lists + self.by_size.get().map_or(0, BySize::bytes)
    }
}

impl Lists {
    pub fn of(&self, cell: usize) -> &[u64] {
        &self.samples[self.corners[2 * cell] as usize..self.corners[2 * cell + 1] as usize]
    }
}

/// Turns each cell's count into its start, and gives its start and stop.
pub(super) fn corners(counts: &mut [u32]) -> Vec<i64> {
    let (mut corners, mut stop) = (memory::with_capacity(2 * counts.len()), 0);
    for (cell, count) in counts.iter_mut().enumerate() {
        stop::poll_at(cell);
        (*count, stop) = (stop, stop + *count);
        corners.extend([i64::from(*count), i64::from(stop)]);
    }
    corners
}
