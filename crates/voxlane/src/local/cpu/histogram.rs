//! Selection with a sliding histogram, for windows whose surface is small beside their volume.
//!
//! Each step along a line takes one voxel off every run of the window and puts one on. A coarse histogram over the fine
//! one keeps a search near the square root of the number of bins.

use super::bins::{Bins, Slide, Tally};
use super::order::{Keys, Query, Selector};
use super::tiles::{Geometry, Scene};
use crate::Result;
use crate::array::key::Key;
use crate::cpu::Grow;
use crate::local::plan::Plan;

/// Rough cycles per voxel.
pub(super) fn cost(slide: &Slide, plan: &Plan, quantiles: usize) -> f64 {
    let ranking = if plan.dtype.widened().size() > 2 { 250 } else { 0 };
    (ranking + 130 * quantiles + 15 * slide.runs()) as f64
}

/// Counts by bin, and by groups of `1 << shift` bins.
#[derive(Default)]
pub(super) struct Counts {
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
    /// They must all be 0.
    pub fn resize(&mut self, bins: usize) {
        self.shift = bins.ilog2().div_ceil(2).max(4);
        self.fine.fit(bins, 0);
        self.coarse.resize(bins.div_ceil(1 << self.shift), 0);
    }

    /// The bin that holds `rank`, which is below the number of values.
    #[inline(always)]
    pub fn find(&self, rank: u32) -> usize {
        let (group, rest) = passing(&self.coarse, rank);
        (group << self.shift) + passing(&self.fine[group << self.shift..], rest).0
    }
}

impl Tally for Counts {
    #[inline(always)]
    fn add(&mut self, bin: u32) {
        self.fine[bin as usize] += 1;
        self.coarse[(bin >> self.shift) as usize] += 1;
    }

    #[inline(always)]
    fn remove(&mut self, bin: u32) {
        self.fine[bin as usize] -= 1;
        self.coarse[(bin >> self.shift) as usize] -= 1;
    }
}

pub(super) struct Histogram<'a> {
    scene: &'a Scene<'a>,
    bins: Bins,
    counts: Counts,
}

impl<'a> Histogram<'a> {
    pub fn new(scene: &'a Scene<'a>, slide: &Slide, geometry: &Geometry) -> Self {
        Self { scene, bins: Bins::new(slide, geometry), counts: Counts::default() }
    }
}

impl<K: Key> Selector<K> for Histogram<'_> {
    fn prepare(&mut self, keys: &Keys<'_, K>) {
        self.counts.resize(keys.sort_into(&mut self.bins));
    }

    fn select(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], queries: &mut [Query<K>]) -> Result<()> {
        let bins = &self.bins;
        bins.slide(
            (self.scene, keys.tile),
            (z, counts),
            &mut self.counts,
            #[inline(always)]
            |tally, at| {
                for query in queries.iter_mut() {
                    query.lows[at] = keys.of_bin(bins, tally.find(query.ranks[at]));
                    query.highs[at] = match query.weights[at] {
                        0.0 => query.lows[at],
                        _ => keys.of_bin(bins, tally.find(query.ranks[at] + 1)),
                    };
                }
            },
        )
    }
}
