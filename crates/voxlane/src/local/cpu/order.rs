//! Median, percentiles and iqr.
//!
//! A tile is read whole, with the largest key for every voxel that takes no part. Those sort last, so selecting a
//! rank among the voxels that do take part needs no mask.

use super::bins::{Bins, Slide};
use super::columns::Columns;
use super::histogram::Histogram;
use super::network::Networks;
use super::occupancy::{Occupancy, Row};
use super::pivots::{self, Pivots};
use super::quantiles::{Answers, Quantiles};
use super::reader::{self, OUTSIDE, VALID};
use super::schedule::Schedule;
use super::sliced::Sliced;
use super::tiles::{Geometry, Scene, Tile};
use super::writer::Writer;
use crate::Result;
use crate::array::key::Key;
use crate::cpu::{Aligned, Lanes, stop, vectorized};
use crate::stat::Family;

/// Elements after the end of each array, which vector loops may touch.
pub(super) const SLACK: usize = 1024;

/// One quantile of every window of a plane, laid out as the plane.
pub(super) struct Query<K> {
    pub ranks: Aligned<u32>,
    /// Of the value at the next rank.
    pub weights: Aligned<f64>,
    /// The keys at the ranks.
    pub lows: Aligned<K>,
    /// The keys at the next ranks, where they have any weight.
    pub highs: Aligned<K>,
}

/// The keys of a padded tile.
pub(super) struct Keys<'a, K> {
    pub tile: &'a Tile,
    /// With [`SLACK`] after the `len` of the tile's planes.
    pub keys: &'a [K],
    pub len: usize,
    /// The lowest and highest that take part.
    pub range: (K, K),
}

impl<K: Key> Keys<'_, K> {
    /// Gives the count of bins. The voxels that take no part are in the last.
    pub fn sort_into(&self, bins: &mut Bins) -> usize {
        let (low, high) = self.range;
        bins.fill(
            self.keys[..self.len].iter().map(|&key| key.min(high).wrapping_sub(low).widen()),
            high.wrapping_sub(low).widen(),
        )
    }

    #[inline(always)]
    pub fn of_bin(&self, bins: &Bins, bin: usize) -> K {
        self.range.0.wrapping_add(K::truncate(bins.number(bin)))
    }
}

/// One thread's way to find the keys at given ranks.
pub(super) trait Selector<K> {
    /// Takes a new tile.
    fn prepare(&mut self, keys: &Keys<'_, K>);

    /// Answers the queries for plane `z`, wherever the count is not 0.
    fn select(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], queries: &mut [Query<K>]) -> Result<()>;
}

/// The kinds of [`Selector`].
#[derive(Clone, Copy)]
enum Way {
    Columns,
    Pivots,
    Planes,
    Sliding,
}

pub(super) fn run<K: Lanes>(scene: &Scene<'_>, reports: bool) -> Result<()> {
    let (plan, wanted) = (scene.plan, Quantiles::new(scene.plan));
    if let Some(networks) = Networks::new(scene, &wanted.levels) {
        return super::network::run::<K>(scene, &wanted, &networks, reports);
    }
    assert_eq!(scene.channels, 1, "only networks take interleaved channels");
    let (schedule, quantiles) = (Schedule::new(scene, Family::Order), &wanted.levels);
    let shared = |geometry: &Geometry| {
        let per_result = 8 + quantiles.len() * (12 + 2 * K::BYTES);
        let tile = (geometry.padded[0] * geometry.plane() + SLACK) * (K::BYTES + 1);
        tile + (geometry.span(geometry.tile) + SLACK) * per_result + Occupancy::bytes(scene, &schedule, geometry)
    };
    let slide = Slide::new(&plan.footprint);
    let costs = [
        (super::columns::cost(plan, quantiles.len()), Way::Columns),
        (pivots::cost(plan, quantiles.len()), Way::Pivots),
        (Some(super::sliced::cost(plan, quantiles.len())), Way::Planes),
        (Some(super::histogram::cost(&slide, plan, quantiles.len())), Way::Sliding),
    ];
    let costs = costs.into_iter().filter_map(|(cost, way)| Some((cost?, way)));
    let quickest = costs.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(Way::Sliding, |(_, way)| way);
    let divide = |way: Way| {
        let own = |geometry: &Geometry| match way {
            Way::Columns => Columns::bytes(geometry),
            Way::Pivots => Pivots::<K>::bytes(geometry),
            Way::Planes => Sliced::<K>::bytes(plan, geometry),
            Way::Sliding => slide.bytes(geometry, K::BYTES),
        };
        let preferred = if let Way::Pivots = way { pivots::tile(plan) } else { scene.preferred_tile(8192, 32) };
        scene.divide(preferred, |geometry| shared(geometry) + own(geometry)).map(|division| (division, way))
    };
    let (division, way) = divide(quickest).or_else(|_| divide(Way::Sliding))?;
    let geometry = &division.geometry;
    let state = || {
        let (voxels, span) = (geometry.padded[0] * geometry.plane() + SLACK, geometry.span(geometry.tile) + SLACK);
        let query = |_| Query {
            ranks: Aligned::zeros(span),
            weights: Aligned::zeros(span),
            lows: Aligned::zeros(span),
            highs: Aligned::zeros(span),
        };
        let selector: Box<dyn Selector<K>> = match way {
            Way::Columns => Box::new(Columns::new(scene, geometry)),
            Way::Pivots => Box::new(Pivots::new(scene, geometry, quantiles.len())),
            Way::Planes => Box::new(Sliced::new(scene, geometry)),
            Way::Sliding => Box::new(Histogram::new(scene, &slide, geometry)),
        };
        let results = Results {
            scene,
            geometry,
            wanted: &wanted,
            occupancy: Occupancy::new(scene, &schedule, geometry),
            counts: Aligned::zeros(span),
            nans: Aligned::zeros(span),
            remarks: vec![[false; 2]; geometry.tile[1]],
            queries: quantiles.iter().map(query).collect(),
            writer: Writer::new(scene, geometry.tile[2]),
        };
        (Aligned::<K>::zeros(voxels), Aligned::<u8>::zeros(voxels), selector, results)
    };
    scene.for_each_tile(&division, reports, state, |(keys, flags, selector, results), tile| {
        if !reader::is_wanted(scene, tile) {
            results.writer.fill(&wanted.outputs, tile);
            return Ok(());
        }
        let (seen, range) = read_tile(scene, geometry, tile, keys, flags);
        let keys = Keys { tile, keys, len: seen.len() * geometry.plane(), range };
        selector.prepare(&keys);
        for (plane, (flags, seen)) in flags.chunks(geometry.plane()).zip(seen).enumerate() {
            scene.cpu.monitor.check()?;
            results.occupancy.push(tile, plane, flags, seen);
            if let Some(z) = plane.checked_sub(plan.footprint.size[0] - 1) {
                results.ask(tile, z);
                selector.select(&keys, z, &results.counts, &mut results.queries)?;
                results.store(tile, z);
            }
        }
        Ok(())
    })
}

/// Reads a padded tile. Returns the flags seen in each plane, and the range of the keys that take part.
pub(super) fn read_tile<K: Key>(
    scene: &Scene<'_>,
    geometry: &Geometry,
    tile: &Tile,
    keys: &mut [K],
    flags: &mut [u8],
) -> (Vec<u8>, (K, K)) {
    let (size, mut range) = (scene.plan.footprint.size, (K::MAX, K::ZERO));
    let planes = keys.chunks_mut(geometry.plane()).zip(flags.chunks_mut(geometry.plane()));
    let read = |(plane, (keys, flags)): (usize, (&mut [K], &mut [u8]))| {
        stop::poll();
        let seen = reader::read_plane(scene, geometry, tile, plane, (keys, flags));
        flags[seen.map_or(0, |_| (tile.shape[1] + size[1] - 1) * geometry.pitch)..].fill(OUTSIDE);
        range = vectorized!(scene.cpu.level, {
            let (mut low, mut high) = range;
            for (key, &flag) in keys.iter_mut().zip(&*flags) {
                high = high.max(if flag == VALID { *key } else { K::ZERO });
                *key = if flag == VALID { *key } else { K::MAX };
                low = low.min(*key);
            }
            (low, high)
        });
        seen.unwrap_or(0)
    };
    let seen = planes.take(tile.shape[0] + size[0] - 1).enumerate().map(read).collect();
    (seen, (range.0.min(range.1), range.1))
}

/// One thread's plane of results, from the counts to the outputs.
struct Results<'a, K> {
    scene: &'a Scene<'a>,
    geometry: &'a Geometry,
    wanted: &'a Quantiles,
    occupancy: Occupancy<'a>,
    counts: Aligned<i32>,
    nans: Aligned<i32>,
    /// For each row, whether it has holes and whether it has NaNs.
    remarks: Vec<[bool; 2]>,
    queries: Vec<Query<K>>,
    writer: Writer<'a>,
}

impl<K: Key> Results<'_, K> {
    /// Works out the ranks that plane `z` needs. Rows whose counts are as in the plane before keep theirs.
    fn ask(&mut self, tile: &Tile, z: usize) {
        let method = self.scene.plan.method;
        vectorized!(self.scene.cpu.level, {
            for y in 0..tile.shape[1] {
                let row = self.occupancy.row(tile, z, y);
                let at = y * self.geometry.pitch..y * self.geometry.pitch + tile.shape[2];
                self.remarks[y] = [row.has_holes, row.nans.is_some()];
                if let Some(nans) = row.nans {
                    self.nans[at.clone()].copy_from_slice(nans);
                }
                if self.counts[at.clone()] == *row.counts {
                    continue;
                }
                self.counts[at.clone()].copy_from_slice(row.counts);
                for (query, &q) in self.queries.iter_mut().zip(&self.wanted.levels) {
                    let slots = query.ranks[at.clone()].iter_mut().zip(&mut query.weights[at.clone()]);
                    slots
                        .zip(row.counts)
                        .for_each(|((rank, weight), &n)| (*rank, *weight) = method.position(q, n as u32));
                }
            }
        });
    }

    fn store(&mut self, tile: &Tile, z: usize) {
        vectorized!(self.scene.cpu.level, {
            for (y, &[has_holes, has_nans]) in self.remarks[..tile.shape[1]].iter().enumerate() {
                let at = y * self.geometry.pitch..y * self.geometry.pitch + tile.shape[2];
                let first = [tile.start[0] + z, tile.start[1] + y, tile.start[2]];
                let nans = has_nans.then(|| &self.nans[at.clone()]);
                let row = Row { first, counts: &self.counts[at.clone()], has_holes, nans };
                let answers = |level: usize| {
                    let Query { lows, highs, weights, .. } = &self.queries[level];
                    Answers { lows: &lows[at.clone()], highs: &highs[at.clone()], weights: Some(&weights[at.clone()]) }
                };
                self.wanted.store(self.scene.plan, &mut self.writer, tile, &row, answers);
            }
        });
    }
}
