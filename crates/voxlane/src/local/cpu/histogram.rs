//! Selection with a sliding histogram, for windows whose surface is small beside their volume.
//!
//! Each step along a line takes one voxel off every run of the window and puts one on. Keys of more than 16 bits are
//! first replaced by their ranks in the tile. A coarse histogram over the fine one keeps a search near the square root
//! of the number of bins.

use std::ops::Range;

use super::order::{Keys, Query, Selector};
use super::tiles::{Geometry, Scene};
use crate::Result;
use crate::array::key::Key;
use crate::cpu::vectorized;
use crate::local::footprint::Footprint;
use crate::local::plan::Plan;

/// The window as runs along the axis, y or x, that it slides along.
pub(super) struct Slide {
    axis: usize,
    footprint: Footprint,
}

impl Slide {
    pub fn new(footprint: &Footprint) -> Self {
        let along_y = footprint.along(1);
        match 2 * along_y.runs.len() < footprint.runs.len() {
            true => Self { axis: 1, footprint: along_y },
            false => Self { axis: 2, footprint: footprint.clone() },
        }
    }

    /// Rough cycles per voxel.
    pub fn cost(&self, plan: &Plan, quantiles: usize) -> f64 {
        let ranking = if plan.dtype.widened().size() > 2 { 250 } else { 0 };
        (ranking + 130 * quantiles + 15 * self.footprint.runs.len()) as f64
    }

    pub fn bytes<K: Key>(&self, geometry: &Geometry) -> usize {
        // A bin for each voxel; then the counts, and for wide keys the sorted order.
        let voxels = geometry.padded[0] * geometry.plane();
        let bins = if K::BYTES > 2 { 8 * voxels } else { 4 << (8 * K::BYTES) };
        4 * voxels + bins + bins / 16 + 16 * self.footprint.runs.len()
    }
}

/// Counts by bin, and by groups of `1 << shift` bins.
#[derive(Default)]
struct Counts {
    fine: Vec<u32>,
    coarse: Vec<u32>,
    shift: u32,
}

/// The index at which the running sum of `counts` passes `rank`, and what is left of the rank there.
#[inline(always)]
fn passing(counts: &[u32], mut rank: u32) -> (usize, u32) {
    let mut at = 0;
    for group in counts.as_chunks::<16>().0 {
        let Some(rest) = rank.checked_sub(group.iter().sum()) else { break };
        (at, rank) = (at + 16, rest);
    }
    while let Some(rest) = rank.checked_sub(counts[at]) {
        (at, rank) = (at + 1, rest);
    }
    (at, rank)
}

impl Counts {
    /// `change` is 1, or -1 as it wraps.
    #[inline(always)]
    fn add(&mut self, bin: u32, change: u32) {
        let (fine, coarse) = (&mut self.fine[bin as usize], &mut self.coarse[(bin >> self.shift) as usize]);
        (*fine, *coarse) = (fine.wrapping_add(change), coarse.wrapping_add(change));
    }

    /// The bin that holds `rank`, which is below the number of values.
    #[inline(always)]
    fn find(&self, rank: u32) -> usize {
        let (group, rest) = passing(&self.coarse, rank);
        (group << self.shift) + passing(&self.fine[group << self.shift..], rest).0
    }
}

pub(super) struct Histogram<'a> {
    scene: &'a Scene<'a>,
    geometry: Geometry,
    axis: usize,
    /// Each run as offsets in the padded tile: its first voxel, and the one after its last.
    runs: Vec<Range<usize>>,
    /// The bin of each voxel of the padded tile.
    bins: Vec<u32>,
    /// For wide keys, a voxel of each bin.
    examples: Vec<u32>,
    counts: Counts,
}

impl<'a> Histogram<'a> {
    pub fn new(scene: &'a Scene<'a>, slide: &Slide, geometry: &Geometry) -> Self {
        let (along, across) = if slide.axis == 2 { (1, geometry.pitch) } else { (geometry.pitch, 1) };
        let runs = slide.footprint.runs.iter().map(|run| {
            let first = run.z * geometry.plane() + run.y * across + run.x * along;
            first..first + run.len * along
        });
        let (bins, examples, counts) = Default::default();
        Self { scene, geometry: *geometry, axis: slide.axis, runs: runs.collect(), bins, examples, counts }
    }

    /// Adds the whole window at `at`, or takes it off.
    #[inline(always)]
    fn add_window(&mut self, at: usize, along: usize, change: u32) {
        for run in &self.runs {
            self.bins[at + run.start..=at + run.end - along]
                .iter()
                .step_by(along)
                .for_each(|&bin| self.counts.add(bin, change));
        }
    }
}

impl<K: Key> Selector<K> for Histogram<'_> {
    fn prepare(&mut self, &Keys { tile, keys, range: (low, high) }: &Keys<'_, K>) {
        let keys = &keys[..(tile.shape[0] + self.scene.plan.footprint.size[0] - 1) * self.geometry.plane()];
        let last = high.wrapping_sub(low).widen();
        self.bins.clear();
        self.examples.clear();
        let bins = if K::BYTES <= 2 || last < keys.len() as u64 {
            self.bins.extend(keys.iter().map(|&key| key.min(high).wrapping_sub(low).widen() as u32));
            last as usize + 1
        } else {
            self.bins.resize(keys.len(), 0);
            self.examples.extend(0..keys.len() as u32);
            self.examples.sort_unstable_by_key(|&voxel| keys[voxel as usize]);
            let mut bin = 0;
            for i in 0..keys.len() {
                let voxel = self.examples[i];
                bin += usize::from(keys[voxel as usize] != keys[self.examples[bin] as usize]);
                (self.bins[voxel as usize], self.examples[bin]) = (bin as u32, voxel);
            }
            bin + 1
        };
        // Every window is taken off again, so the counts are all 0 between lines.
        self.counts.shift = bins.ilog2().div_ceil(2).max(4);
        self.counts.fine.resize(bins, 0);
        self.counts.coarse.resize(bins.div_ceil(1 << self.counts.shift), 0);
    }

    fn select(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], queries: &mut [Query<K>]) -> Result<()> {
        let (pitch, shape, plane) = (self.geometry.pitch, keys.tile.shape, z * self.geometry.plane());
        let (along, across) = if self.axis == 2 { (1, pitch) } else { (pitch, 1) };
        for line in 0..shape[3 - self.axis] {
            self.scene.cpu.monitor.check()?;
            let mut wanted = (0..shape[self.axis]).map(|i| line * across + i * along).filter(|&at| counts[at] != 0);
            let Some(first) = wanted.next() else { continue };
            let last = wanted.next_back().unwrap_or(first);
            vectorized!(self.scene.cpu.level, {
                self.add_window(plane + first, along, 1);
                for at in (first..=last).step_by(along) {
                    for query in queries.iter_mut() {
                        let key = |rank: u32| match (self.counts.find(rank), self.examples.is_empty()) {
                            (bin, true) => keys.range.0.wrapping_add(K::truncate(bin as u64)),
                            (bin, false) => keys.keys[self.examples[bin] as usize],
                        };
                        query.lows[at] = key(query.ranks[at]);
                        query.highs[at] =
                            if query.weights[at] == 0.0 { query.lows[at] } else { key(query.ranks[at] + 1) };
                    }
                    if at < last {
                        let bins = &self.bins[plane + at..];
                        for run in &self.runs {
                            self.counts.add(bins[run.start], u32::MAX);
                            self.counts.add(bins[run.end], 1);
                        }
                    }
                }
                self.add_window(plane + last, along, u32::MAX);
            });
        }
        Ok(())
    }
}
