//! Selection in a large flat window, at a cost that hardly grows with it (Weiss 2025).
//!
//! A tile is sorted once, after which a voxel is known by its rank. Each column of windows keeps a pivot, and the count of
//! its window's voxels below that, which the rim updates for many columns at once. From the pivot it goes through the
//! sorted voxels, 64 at a time, and counts those that lie in the window.

use std::hint::select_unpredictable as select;

use fearless_simd::{Simd, SimdBase, SimdMask};

use super::order::{Keys, Query, Selector};
use super::tiles::{Geometry, Scene};
use crate::Result;
use crate::array::key::Key;
use crate::cpu::{Aligned, memory, vectorized};
use crate::local::plan::Plan;

/// The most rows and columns of a padded tile, so that a byte holds each coordinate.
const SIDE: usize = 256;
/// The bits that a pass of the sort takes.
const DIGIT: usize = 11;

/// The axis of a flat window's rows: z or y.
fn down(plan: &Plan) -> usize {
    usize::from(plan.footprint.size[0] == 1)
}

/// Rough cycles per voxel, if it serves the plan.
pub(super) fn cost(plan: &Plan, quantiles: usize) -> Option<f64> {
    let (size, down) = (plan.footprint.size, down(plan));
    let sides = [down, 2].map(|axis| (size[axis], tile(plan)[axis].min(plan.shape[axis])));
    let halo: f64 = sides.iter().map(|&(side, tile)| (tile + side - 1) as f64 / tile as f64).product();
    let sorting = halo * (12 + 8 * (8 * plan.dtype.widened().size()).div_ceil(DIGIT)) as f64;
    let rim = plan.footprint.count as f64 / size[down] as f64 / 4.0;
    (size[1 - down] == 1 && sides.iter().all(|(side, _)| (8..SIDE - 16).contains(side)))
        .then_some(sorting + quantiles as f64 * (120.0 + rim))
}

/// A larger tile sorts less halo, but has more voxels to pass over that lie outside a window.
pub(super) fn tile(plan: &Plan) -> [usize; 3] {
    let along = |side: usize| ((2 * side + 48).min(SIDE) + 1).saturating_sub(side).max(1);
    let mut tile = [1, 1, along(plan.footprint.size[2])];
    tile[down(plan)] = along(plan.footprint.size[down(plan)]);
    tile
}

pub(super) struct Pivots<'a, K> {
    scene: &'a Scene<'a>,
    /// The keys from one row of the window to the next.
    step: usize,
    /// Each run of the window along its columns, as the places of its first voxel and the one after its last.
    runs: Vec<[usize; 2]>,
    /// By place, whether a voxel is in the window, unless that is a box.
    inside: Option<Vec<bool>>,
    /// Each voxel's key above the least, with its place, in their order; and room to sort them.
    sorted: [Vec<(K, u16)>; 2],
    /// In that order, the rows and the columns of the voxels.
    coordinates: [Aligned<u8>; 2],
    /// By place, which is `SIDE` times the row plus the column.
    ranks: Aligned<u16>,
    /// For each quantile: the pivot of each column, which is a multiple of 64, and the count below it.
    marks: Vec<[[u16; SIDE]; 2]>,
}

impl<'a, K: Key> Pivots<'a, K> {
    pub fn bytes(geometry: &Geometry) -> usize {
        let voxels: usize = geometry.padded.iter().product();
        voxels * (2 * size_of::<(K, u16)>() + 2) + 3 * SIDE * geometry.padded[0] * geometry.padded[1]
    }

    pub fn new(scene: &'a Scene<'a>, geometry: &Geometry, quantiles: usize) -> Self {
        let (footprint, down) = (&scene.plan.footprint, down(scene.plan));
        let (rows, voxels) = (geometry.padded[down], geometry.padded.iter().product::<usize>());
        let mut inside = memory::zeros::<bool>(SIDE * (footprint.size[down] + 1));
        footprint.voxels().for_each(|[z, y, x]| inside[(z + y) * SIDE + x] = true);
        let firsts = (0..inside.len()).filter(|&at| inside[at] && (at < SIDE || !inside[at - SIDE]));
        let stop = |first: usize| (first..).step_by(SIDE).find(|&at| !inside[at]).unwrap_or(first);
        Self {
            scene,
            step: [geometry.plane(), geometry.pitch][down],
            runs: memory::collect(firsts.map(|first| [first, stop(first)])),
            inside: (!footprint.is_box()).then_some(inside),
            sorted: [(); 2].map(|()| memory::filled((K::ZERO, 0), voxels)),
            coordinates: [(); 2].map(|()| Aligned::zeros(voxels + 64)),
            ranks: Aligned::zeros(SIDE * rows),
            marks: vec![[[0; SIDE]; 2]; quantiles],
        }
    }

    /// Which of the 64 voxels from the rank `first` on lie in the window at `corner`.
    #[inline(always)]
    fn members<S: Simd>(&self, simd: S, first: u16, corner: [u8; 2], sides: [u8; 2]) -> u64 {
        // Not through `array::map`, which may stay a call, and then costs a third of the time.
        let [rows, columns] = &self.coordinates;
        let (rows, columns) = (&rows[first.into()..][..64], &columns[first.into()..][..64]);
        let mut found = 0;
        for at in (0..64).step_by(S::u8s::LEN) {
            let rows = S::u8s::from_slice(simd, &rows[at..][..S::u8s::LEN]) - S::u8s::splat(simd, corner[0]);
            let columns = S::u8s::from_slice(simd, &columns[at..][..S::u8s::LEN]) - S::u8s::splat(simd, corner[1]);
            found |= (rows.simd_le(sides[0] - 1) & columns.simd_le(sides[1] - 1)).to_bitmask() << at;
        }
        let Some(inside) = &self.inside else { return found };
        let mut left = found;
        while left != 0 {
            let at = left.trailing_zeros() as usize;
            let place = usize::from(rows[at] - corner[0]) * SIDE + usize::from(columns[at] - corner[1]);
            (found, left) = (found ^ u64::from(!inside[place]) << at, left & (left - 1));
        }
        found
    }

    /// The tile's rank of the voxel at `rank` in a window. It moves the pivot there, and keeps the count below it true.
    #[inline(always)]
    fn find<S: Simd>(
        &self,
        simd: S,
        rank: u32,
        [pivot, below]: &mut [u16; 2],
        corner: [u8; 2],
        sides: [u8; 2],
    ) -> usize {
        let mut found;
        if rank < u32::from(*below) {
            while {
                *pivot -= 64;
                found = self.members(simd, *pivot, corner, sides);
                *below -= found.count_ones() as u16;
                rank < u32::from(*below)
            } {}
        } else {
            while {
                found = self.members(simd, *pivot, corner, sides);
                u32::from(*below) + found.count_ones() <= rank
            } {
                (*pivot, *below) = (*pivot + 64, *below + found.count_ones() as u16);
            }
        }
        let (mut at, mut rest) = (0, rank - u32::from(*below));
        for half in [32, 16, 8, 4, 2, 1] {
            let count = (found >> at & ((1 << half) - 1)).count_ones();
            (at, rest) = select(count <= rest, (at + half, rest.wrapping_sub(count)), (at, rest));
        }
        usize::from(*pivot) + at
    }

    /// Counts the voxels below the pivots for so many `columns` of windows in `row`, which follows the last.
    #[inline(always)]
    fn count(&mut self, row: usize, columns: usize) {
        for [pivots, below] in &mut self.marks {
            let (pivots, below) = (&pivots[..columns], &mut below[..columns]);
            for &[first, stop] in &self.runs {
                if row == 0 {
                    for place in (first..stop).step_by(SIDE) {
                        for ((below, pivot), rank) in below.iter_mut().zip(pivots).zip(&self.ranks[place..]) {
                            *below += u16::from(rank < pivot);
                        }
                    }
                    continue;
                }
                let [gone, come] = [first, stop].map(|place| &self.ranks[(row - 1) * SIDE + place..]);
                for ((below, pivot), (gone, come)) in below.iter_mut().zip(pivots).zip(gone.iter().zip(come)) {
                    *below = below.wrapping_add((come < pivot).into()).wrapping_sub((gone < pivot).into());
                }
            }
        }
    }
}

/// Sorts the first `len` of the first list by their keys, of which none exceeds `most`.
fn sort<K: Key>([items, spare]: &mut [Vec<(K, u16)>; 2], len: usize, most: K) {
    let bits = (u64::BITS - most.widen().leading_zeros()) as usize;
    let digit = bits.div_ceil(bits.div_ceil(DIGIT).max(1)).max(1);
    for shift in (0..bits).step_by(digit) {
        let (bin, mut places) =
            (|key: K| key.shift_right(shift).widen() as usize & ((1 << digit) - 1), [0u32; 1 << DIGIT]);
        items[..len].iter().for_each(|item| places[bin(item.0) % places.len()] += 1);
        places.iter_mut().fold(0, |first, place| first + std::mem::replace(place, first));
        for &item in &items[..len] {
            let place = &mut places[bin(item.0) % (1 << DIGIT)];
            spare[*place as usize] = item;
            *place += 1;
        }
        std::mem::swap(items, spare);
    }
}

impl<K: Key> Selector<K> for Pivots<'_, K> {
    fn prepare(&mut self, keys: &Keys<'_, K>) {
        let ((low, high), reach) = (keys.range, self.scene.reach());
        let [rows, columns] = [down(self.scene.plan), 2].map(|axis| keys.tile.shape[axis] + reach[axis]);
        let len = rows * columns;
        for (row, items) in self.sorted[0][..len].chunks_mut(columns).enumerate() {
            for (column, (item, &key)) in items.iter_mut().zip(&keys.keys[row * self.step..]).enumerate() {
                *item = (key.min(high).wrapping_sub(low), (row * SIDE + column) as u16);
            }
        }
        sort(&mut self.sorted, len, high.wrapping_sub(low));
        let [rows, columns] = &mut self.coordinates;
        for (rank, (&(_, place), (row, column))) in
            self.sorted[0][..len].iter().zip(rows.iter_mut().zip(columns.iter_mut())).enumerate()
        {
            ([*row, *column], self.ranks[usize::from(place)]) = (place.to_be_bytes(), rank as u16);
        }
        // This place is in no window, unless the tile is so large that nothing follows its voxels.
        self.coordinates.iter_mut().for_each(|own| own[len..len + 64].fill(u8::MAX));
        self.marks.fill([[(len / 128 * 64) as u16; SIDE], [0; SIDE]]);
    }

    fn select(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], queries: &mut [Query<K>]) -> Result<()> {
        let (size, [_, rows, columns]) = (self.scene.plan.footprint.size, keys.tile.shape);
        let sides = [size[down(self.scene.plan)] as u8, size[2] as u8];
        vectorized!(self.scene.cpu.level, simd => for y in 0..rows {
            self.count(z + y, columns);
            for (number, query) in queries.iter_mut().enumerate() {
                for (x, at) in (y * self.step..).take(columns).enumerate().filter(|&(_, at)| counts[at] != 0) {
                    let (corner, mut mark) = ([(z + y) as u8, x as u8], [self.marks[number][0][x], self.marks[number][1][x]]);
                    let low = self.find(simd, query.ranks[at], &mut mark, corner, sides);
                    let high = if query.weights[at] == 0.0 { low } else { self.find(simd, query.ranks[at] + 1, &mut mark, corner, sides) };
                    [query.lows[at], query.highs[at]] = [low, high].map(|rank| keys.range.0.wrapping_add(self.sorted[0][rank].0));
                    [self.marks[number][0][x], self.marks[number][1][x]] = mark;
                }
            }
        });
        Ok(())
    }
}
