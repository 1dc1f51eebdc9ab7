//! Median, percentiles and iqr.
//!
//! A tile is read whole, with the largest key for every voxel that takes no part. Those sort last, so selecting a
//! rank among the voxels that do take part needs no mask.

use super::bins::{Bins, Slide};
use super::histogram::Histogram;
use super::occupancy::{Occupancy, Row};
use super::reader::{self, OUTSIDE, VALID};
use super::schedule::Schedule;
use super::sliced::Sliced;
use super::tiles::{Geometry, Scene, Tile};
use super::writer::Writer;
use crate::array::key::{Coding, Key};
use crate::cpu::{Aligned, vectorized};
use crate::cpu::{Lanes, stop};
use crate::stat::Family;
use crate::stat::quantile::{between_floats, between_integers};
use crate::{Result, Stat};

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

pub(super) fn run<K: Lanes>(scene: &Scene<'_>, reports: bool) -> Result<()> {
    let (plan, outputs) = (scene.plan, scene.plan.members(Family::Order));
    let (schedule, quantiles) = (Schedule::new(&plan.footprint), plan.quantiles(&outputs));
    let shared = |geometry: &Geometry| {
        let per_result = 8 + quantiles.len() * (12 + 2 * K::BYTES);
        let tile = (geometry.padded[0] * geometry.plane() + SLACK) * (K::BYTES + 1);
        tile + (geometry.span(geometry.tile) + SLACK) * per_result + Occupancy::bytes(scene, &schedule, geometry)
    };
    let slide = Slide::new(&plan.footprint);
    let preferred = scene.preferred_tile(8192, 32);
    let sliced = super::sliced::cost(plan, quantiles.len()) < super::histogram::cost(&slide, plan, quantiles.len());
    let sliced =
        sliced.then(|| scene.divide(preferred, |geometry| shared(geometry) + Sliced::<K>::bytes(plan, geometry)));
    let (division, sliced) = match sliced {
        Some(Ok(division)) => (division, true),
        _ => (scene.divide(preferred, |geometry| shared(geometry) + slide.bytes(geometry, K::BYTES))?, false),
    };
    let geometry = &division.geometry;
    let state = || {
        let (voxels, span) = (geometry.padded[0] * geometry.plane() + SLACK, geometry.span(geometry.tile) + SLACK);
        let query = |_| Query {
            ranks: Aligned::zeros(span),
            weights: Aligned::zeros(span),
            lows: Aligned::zeros(span),
            highs: Aligned::zeros(span),
        };
        let selector: Box<dyn Selector<K>> = match sliced {
            true => Box::new(Sliced::new(scene, geometry)),
            false => Box::new(Histogram::new(scene, &slide, geometry)),
        };
        let results = Results {
            scene,
            geometry,
            outputs: &outputs,
            quantiles: &quantiles,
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
            results.writer.fill(&outputs, tile);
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
    outputs: &'a [usize],
    quantiles: &'a [f64],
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
                for (query, &q) in self.queries.iter_mut().zip(self.quantiles) {
                    let slots = query.ranks[at.clone()].iter_mut().zip(&mut query.weights[at.clone()]);
                    slots
                        .zip(row.counts)
                        .for_each(|((rank, weight), &n)| (*rank, *weight) = method.position(q, n as u32));
                }
            }
        });
    }

    fn store(&mut self, tile: &Tile, z: usize) {
        let plan = self.scene.plan;
        let coding = Coding::<K>::new(plan.dtype.widened());
        for &output in self.outputs {
            let stat = plan.outputs[output].stat;
            let query = |q: &f64| &self.queries[self.quantiles.partition_point(|known| known < q)];
            let queries: Vec<&Query<K>> = stat.quantiles().iter().map(query).collect();
            vectorized!(self.scene.cpu.level, {
                for (y, &[has_holes, has_nans]) in self.remarks[..tile.shape[1]].iter().enumerate() {
                    let at = y * self.geometry.pitch..y * self.geometry.pitch + tile.shape[2];
                    let first = [tile.start[0] + z, tile.start[1] + y, tile.start[2]];
                    let nans = has_nans.then(|| &self.nans[at.clone()]);
                    let (row, writer) =
                        (Row { first, counts: &self.counts[at.clone()], has_holes, nans }, &mut self.writer);
                    let answers = |i: usize| {
                        let keys = queries[i].lows[at.clone()].iter().zip(&queries[i].highs[at.clone()]);
                        keys.zip(&queries[i].weights[at.clone()]).map(|((&low, &high), &weight)| (low, high, weight))
                    };
                    let float = |(low, high, weight)| between_floats(coding.float(low), coding.float(high), weight);
                    let integer = |(low, high, weight)| between_integers(coding, low, high, weight);
                    if stat == Stat::Iqr && coding.is_float() {
                        writer.reals(output, tile, &row, answers(0).zip(answers(1)).map(|(a, b)| float(b) - float(a)));
                    } else if stat == Stat::Iqr {
                        let spread = |(a, b)| crate::stat::quantile::integer_spread(a, b);
                        writer.reals(output, tile, &row, answers(0).zip(answers(1)).map(spread));
                    } else if plan.method.picks_element() {
                        writer.bits(output, tile, &row, answers(0).map(|(low, ..)| coding.bits(low)));
                    } else if coding.is_float() {
                        writer.reals(output, tile, &row, answers(0).map(float));
                    } else {
                        writer.reals(output, tile, &row, answers(0).map(integer));
                    }
                }
            });
        }
    }
}
