//! The regions of a label image, in the order of their labels.

use std::ops::Range;

use crate::cpu::{Grow, memory, stop};
use crate::regions::columns::{Shapes, numbers};
use crate::regions::feature::PAIRS;
use crate::{Array, DType, Result};

struct Region {
    /// Its bits as a 64-bit integer, flipped so that they sort as unsigned.
    code: u64,
    voxels: usize,
    /// From the first block that has it to the last.
    blocks: Range<usize>,
    /// The place of its extents and products among all regions'.
    place: usize,
}

/// A region along one axis.
#[derive(Clone, Copy)]
struct Extent {
    /// Of the indices of its voxels.
    sum: u128,
    least: u64,
    most: u64,
}

pub(in crate::regions) struct Found {
    is_unsigned: bool,
    /// The axes for which there are extents: all or none.
    ndim: usize,
    regions: Vec<Region>,
    extents: Vec<Extent>,
    /// The sums of the products of each region's indices, if they are wanted.
    products: Vec<u128>,
    pairs: usize,
    /// How many regions there were when they were last sorted and joined.
    settled: usize,
}

impl Found {
    pub(super) fn new(dtype: DType, [ndim, pairs]: [usize; 2]) -> Self {
        let (regions, extents, products) = Default::default();
        Self { is_unsigned: dtype == DType::U64, ndim, regions, extents, products, pairs, settled: 0 }
    }

    /// What to flip in the bits of labels so that they sort as unsigned.
    pub(super) fn flip(&self) -> u64 {
        if self.is_unsigned { 0 } else { 1 << 63 }
    }

    /// Adds the [inventory](super::inventory) of the block with this number, which lies at `start`.
    pub(super) fn add(&mut self, inventory: &[u64], start: &[usize], block: usize) {
        if self.regions.len() > 2 * self.settled.max(1 << 12) {
            self.settle();
        }
        let (flip, ndim) = (self.flip(), self.ndim);
        let (entries, first) = (inventory.chunks_exact(2 + 3 * ndim + self.pairs), self.extents.len() / ndim.max(1));
        self.regions.add_all(entries.clone().enumerate().map(|(i, entry)| Region {
            code: entry[0] ^ flip,
            voxels: entry[1] as usize,
            blocks: block..block + 1,
            place: first + i,
        }));
        for (number, entry) in entries.take(if ndim > 0 { usize::MAX } else { 0 }).enumerate() {
            stop::poll_at(number);
            let (voxels, (extents, products)) = (u128::from(entry[1]), entry[2..].split_at(3 * ndim));
            self.extents.add_all(extents.chunks_exact(3).zip(start).map(|(own, &start)| Extent {
                sum: u128::from(own[0]) + start as u128 * voxels,
                least: !own[1] + start as u64,
                most: own[2] + start as u64,
            }));
            self.products.add_all(products.iter().zip(PAIRS).map(|(&own, pair)| {
                let ([a, b], [sum_a, sum_b]) =
                    (pair.map(|axis| start[axis] as u128), pair.map(|axis| u128::from(extents[3 * axis])));
                u128::from(own) + a * sum_b + b * sum_a + a * b * voxels
            }));
        }
    }

    /// Sorts the regions, and joins those of one label.
    pub(super) fn settle(&mut self) {
        let Self { ndim, pairs, ref mut extents, ref mut products, .. } = *self;
        stop::sort_runs_by_key(&mut self.regions, |region| region.code);
        self.regions.dedup_by(|next, kept| {
            if next.code == kept.code {
                kept.voxels += next.voxels;
                kept.blocks = kept.blocks.start.min(next.blocks.start)..kept.blocks.end.max(next.blocks.end);
                for axis in 0..ndim {
                    let (a, b) = (extents[kept.place * ndim + axis], extents[next.place * ndim + axis]);
                    extents[kept.place * ndim + axis] =
                        Extent { sum: a.sum + b.sum, least: a.least.min(b.least), most: a.most.max(b.most) };
                }
                (0..pairs).for_each(|pair| products[kept.place * pairs + pair] += products[next.place * pairs + pair]);
            }
            next.code == kept.code
        });
        let len = self.regions.len();
        let mut kept = (memory::with_capacity(len * ndim), memory::with_capacity(len * pairs));
        for (number, region) in self.regions.iter_mut().enumerate().take(if ndim > 0 { len } else { 0 }) {
            stop::poll_at(number);
            let place = std::mem::replace(&mut region.place, number);
            kept.0.extend(&extents[place * ndim..][..ndim]);
            kept.1.extend(&products[place * pairs..][..pairs]);
        }
        ((self.extents, self.products), self.settled) = (kept, len);
    }

    pub fn len(&self) -> usize {
        self.regions.len()
    }

    /// The bits of a region's label, as a 64-bit integer.
    pub fn label(&self, region: usize) -> u64 {
        self.regions[region].code ^ self.flip()
    }

    pub(super) fn voxels_of(&self, region: usize) -> usize {
        self.regions[region].voxels
    }

    pub(super) fn blocks_of(&self, region: usize) -> Range<usize> {
        self.regions[region].blocks.clone()
    }

    /// The labels, as `i64` unless they are `u64`.
    pub fn column(&self) -> Result<Array> {
        if self.is_unsigned {
            numbers(self.len(), |region| self.label(region))
        } else {
            numbers(self.len(), |region| self.label(region) as i64)
        }
    }
}

impl Shapes for Found {
    fn voxels(&self, region: usize) -> usize {
        self.voxels_of(region)
    }

    fn centroid(&self, region: usize, axis: usize) -> f64 {
        self.extents[region * self.ndim + axis].sum as f64 / self.voxels_of(region) as f64
    }

    fn covariance(&self, region: usize, pair: usize) -> f64 {
        let ([a, b], voxels) =
            (PAIRS[pair].map(|axis| self.extents[region * self.ndim + axis].sum), self.voxels_of(region));
        let excess =
            self.products[region * self.pairs + pair].wrapping_mul(voxels as u128).wrapping_sub(a.wrapping_mul(b));
        excess as i128 as f64 / (voxels as f64 * voxels as f64)
    }

    fn extent(&self, region: usize, axis: usize) -> [i64; 2] {
        let Extent { least, most, .. } = self.extents[region * self.ndim + axis];
        [least as i64, most as i64 + 1]
    }
}
