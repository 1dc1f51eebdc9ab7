//! The tables of `tiles.cu`.
//!
//! A *tile* is a run of cells of which at most [`SLOTS`] have samples. Those get their slots in the order of their first
//! samples, so that a warp reads neighbouring memory, but long cells come first and together. A *bundle* is the 32
//! slots of a warp. It has *steps*, each of which lists four samples for each slot.

use std::cmp::Reverse;

use crate::cpu::{Grow, memory, stop};
use crate::remap::cells::{Cells, DROPPED};

pub(super) const SLOTS: usize = 1024;
/// The most cells in a tile, so that empty stretches are shared among blocks too.
const CELLS: usize = 8 * SLOTS;
/// A thread must not be left alone with a longer cell.
pub(super) const LONGEST: usize = 512;

/// Each tile's first cell and bundle; each bundle's first step; the steps; and each cell's slot, or [`SLOTS`].
pub(super) fn tables(cells: &Cells) -> Vec<Vec<u8>> {
    let (lists, mut slots) = (cells.lists(), memory::filled(SLOTS as u16, cells.size));
    let (mut tiles, mut bundles, mut steps, mut next) = (vec![[0u32; 2]], vec![0u32], Vec::new(), 0);
    while next < cells.size {
        stop::poll();
        let stop = cells.size.min(next + CELLS);
        let mut own = Vec::from_iter((next..stop).filter(|&cell| !lists.of(cell).is_empty()).take(SLOTS + 1));
        next = own.split_off(own.len().min(SLOTS)).pop().unwrap_or(stop);
        let usual = (2 * own.iter().map(|&cell| lists.of(cell).len()).sum::<usize>() / own.len().max(1)).max(4);
        own.sort_by_cached_key(|&cell| {
            (Reverse(lists.of(cell).len().div_ceil(usual).next_power_of_two()), lists.of(cell)[0])
        });
        own.iter().enumerate().for_each(|(slot, &cell)| slots[cell] = slot as u16);
        for bundle in own.chunks(32) {
            let first = steps.len();
            let count = bundle.iter().map(|&cell| lists.of(cell).len().div_ceil(4)).max().unwrap_or(0);
            steps.fit(first + count, [[DROPPED; 4]; 32]);
            for (lane, &cell) in bundle.iter().enumerate() {
                lists
                    .of(cell)
                    .iter()
                    .enumerate()
                    .for_each(|(i, &sample)| steps[first + i / 4][lane][i % 4] = sample as u32);
            }
            bundles.push(steps.len() as u32);
        }
        tiles.push([next as u32, bundles.len() as u32 - 1]);
    }
    use bytemuck::cast_slice as bytes;
    [bytes(&tiles), bytes(&bundles), bytes(&steps), bytes(&slots)].map(memory::copy).into()
}
