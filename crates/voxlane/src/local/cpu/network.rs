//! Median, percentiles and iqr of small windows, by [networks](crate::local::selection) that neighbouring rows share.
//!
//! Those know only the ranks of a full window. A voxel that takes no part has the largest key, which only lowers the
//! ranks; so wherever a window has one, a second network sorts all the lower ranks, and each window picks its own.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::exchanges::{GRAIN, Routine, Runner};
use super::occupancy::{Occupancy, Row};
use super::quantiles::{Answers, Quantiles};
use super::reader::{self, Reader};
use super::schedule::Schedule;
use super::tiles::{Geometry, Scene, Tile};
use super::writer::Writer;
use crate::array::key::Key;
use crate::cpu::{Aligned, Lanes, memory, vectorized};
use crate::{Border, Result};

/// The rows that share a network.
const ROWS: usize = 8;

/// The networks of a plan.
pub(super) struct Networks {
    rows: usize,
    /// For each quantile of a full window: the numbers of its two ranks among the results of a row, and the weight of
    /// the second.
    picks: Vec<([usize; 2], f64)>,
    full: Arc<Routine>,
    /// For one row, every rank that a window may need.
    partial: Arc<Routine>,
}

impl Networks {
    /// None if bit planes are faster.
    pub fn new(scene: &Scene<'_>, quantiles: &[f64]) -> Option<Self> {
        let (plan, footprint) = (scene.plan, &scene.plan.footprint);
        // The second network is the slower way, so it must be rare unless the window is tiny.
        let has_long_rows = plan.shape[2] * plan.dtype.widened().size() >= 4 * GRAIN;
        let is_mostly_full =
            footprint.size[0] == 1 && scene.mask.is_none() && (plan.border != Border::Drop || has_long_rows);
        if footprint.count > if is_mostly_full { 25 } else { 9 } {
            return None;
        }
        let positions = Vec::from_iter(quantiles.iter().map(|&q| plan.method.position(q, footprint.count as u32)));
        let pair = |&(rank, weight): &(u32, f64)| [rank as usize, rank as usize + usize::from(weight != 0.0)];
        let ranks = Vec::from_iter(BTreeSet::from_iter(positions.iter().flat_map(pair)));
        let rows = if footprint.size[1] > 1 && plan.shape[1] >= ROWS { ROWS } else { 1 };
        let full = Routine::of(footprint, rows, &ranks);
        let lower = Vec::from_iter(0..footprint.count.min(ranks[ranks.len() - 1] + 2));
        let number = |rank: usize| ranks.partition_point(|&own| own < rank);
        let picks = positions.iter().map(|position| (pair(position).map(number), position.1)).collect();
        Some(Self { rows, picks, full, partial: Routine::of(footprint, 1, &lower) })
    }

    /// The keys of a padded tile, and those after it that the last rows and columns may touch.
    fn keys(&self, geometry: &Geometry) -> usize {
        geometry.padded[0] * geometry.plane() + self.rows * geometry.pitch + 2 * GRAIN
    }
}

/// The most columns that the second network takes at a time.
const STRETCH: usize = 256;

pub(super) fn run<K: Lanes>(scene: &Scene<'_>, wanted: &Quantiles, networks: &Networks, reports: bool) -> Result<()> {
    let schedule = Schedule::new(&scene.plan.footprint);
    let bytes = |geometry: &Geometry| {
        let runners =
            Runner::<K>::bytes(&networks.full, geometry.tile[2]) + Runner::<K>::bytes(&networks.partial, STRETCH);
        let own = networks.keys(geometry) * K::BYTES + wanted.levels.len() * STRETCH * (16 + 2 * K::BYTES);
        own + runners + Reader::<K>::bytes(geometry) + Occupancy::bytes(scene, &schedule, geometry)
    };
    let lag = scene.plan.footprint.size[0] - 1;
    let (columns, depth) = if lag == 0 { (4096, 1) } else { (512, 16) };
    let division = scene.divide([depth.max(4 * lag), 4 * ROWS, columns / K::BYTES.min(2)], bytes)?;
    let geometry = &division.geometry;
    let state = || {
        let rows = Rows {
            scene,
            wanted,
            networks,
            full: Runner::new(&networks.full, geometry, geometry.tile[2]),
            partial: None,
            geometry,
            weights: networks.picks.iter().map(|pick| memory::filled(pick.1, STRETCH)).collect(),
            writer: Writer::new(scene, geometry.tile[2]),
        };
        let keys = Aligned::<K>::zeros(networks.keys(geometry));
        (Reader::<K>::new(scene, geometry), keys, Occupancy::new(scene, &schedule, geometry), rows)
    };
    scene.for_each_tile(&division, reports, state, |(reader, keys, occupancy, rows), tile| {
        if !reader::is_wanted(scene, tile) {
            rows.writer.fill(&wanted.outputs, tile);
            return Ok(());
        }
        for plane in 0..tile.shape[0] + lag {
            scene.cpu.monitor.check()?;
            let own = &mut keys[plane * geometry.plane()..][..geometry.plane()];
            let seen = reader.read(tile, plane, |source| source.lift(own, <K as Key>::MAX, |key| key));
            if seen.is_none() {
                own.fill(<K as Key>::MAX);
            }
            occupancy.push(tile, plane, reader.flags(), seen.unwrap_or(0));
            let Some(z) = plane.checked_sub(lag) else { continue };
            for y in 0..tile.shape[1] {
                let keys = &keys[z * geometry.plane() + y * geometry.pitch..];
                if y % networks.rows == 0 {
                    rows.full.run(scene.cpu.level, keys, tile.shape[2]);
                }
                vectorized!(scene.cpu.level, {
                    let (row, regular) = occupancy.row_with_regular(tile, z, y);
                    rows.store(tile, &row, regular, y % networks.rows, keys);
                });
            }
        }
        Ok(())
    })
}

/// The second network, and what each window of a stretch has picked from it for each quantile.
struct Partial<K> {
    runner: Runner<K>,
    lows: Vec<[K; STRETCH]>,
    highs: Vec<[K; STRETCH]>,
    weights: Vec<[f64; STRETCH]>,
}

/// One thread's way from the networks to the outputs.
struct Rows<'a, K> {
    scene: &'a Scene<'a>,
    wanted: &'a Quantiles,
    networks: &'a Networks,
    geometry: &'a Geometry,
    full: Runner<K>,
    partial: Option<Partial<K>>,
    /// A stretch of the weight of each quantile in full windows.
    weights: Vec<Vec<f64>>,
    writer: Writer<'a>,
}

impl<K: Lanes> Rows<'_, K> {
    /// Stores a row, which is the first network's row `number`. Its windows start at `keys`, and are known to be full in
    /// the `regular` columns.
    #[inline(always)]
    fn store(&mut self, tile: &Tile, row: &Row<'_>, regular: Range<usize>, number: usize, keys: &[K]) {
        let (len, count) = (row.counts.len(), self.scene.plan.footprint.count as i32);
        let is_picked = self.networks.picks.iter().all(|pick| pick.1 == 0.0) && !self.wanted.has_iqr;
        let mut first = 0;
        while first < len {
            let limit = if first < regular.start { regular.start } else { len };
            let stop = if regular.contains(&first) { regular.end } else { limit.min(first + STRETCH) };
            let columns = first..if is_picked { stop } else { stop.min(first + STRETCH) };
            let (part, ranks) = (row.part(columns.clone()), self.networks.full.results / self.networks.rows);
            let is_full = regular.contains(&first)
                || part.counts.iter().fold(true, |all, &own| all & ((own == count) | (own == 0)));
            first = columns.end;
            if !is_full {
                self.pick(&keys[columns.start..], part.counts);
            }
            let answers = |level: usize| match &self.partial {
                Some(Partial { lows, highs, weights, .. }) if !is_full => {
                    Answers { lows: &lows[level], highs: &highs[level], weights: Some(&weights[level]) }
                }
                _ => {
                    let result = |rank: usize| &self.full.result(number * ranks + rank)[columns.start..];
                    let [lows, highs] = self.networks.picks[level].0.map(result);
                    Answers { lows, highs, weights: (!is_picked).then(|| &self.weights[level][..]) }
                }
            };
            self.wanted.store(self.scene.plan, &mut self.writer, tile, &part, answers);
        }
    }

    /// Finds the quantiles of a stretch of windows with these `counts`.
    #[inline(always)]
    fn pick(&mut self, keys: &[K], counts: &[i32]) {
        let (levels, method) = (&self.wanted.levels, self.scene.plan.method);
        let partial = self.partial.get_or_insert_with(|| Partial {
            runner: Runner::new(&self.networks.partial, self.geometry, STRETCH),
            lows: vec![[K::ZERO; STRETCH]; levels.len()],
            highs: vec![[K::ZERO; STRETCH]; levels.len()],
            weights: vec![[0.0; STRETCH]; levels.len()],
        });
        partial.runner.run(self.scene.cpu.level, keys, counts.len());
        let mut ranks = [0; STRETCH];
        for (level, &q) in levels.iter().enumerate() {
            let weights = &mut partial.weights[level];
            for ((rank, weight), &count) in ranks.iter_mut().zip(weights.iter_mut()).zip(counts) {
                (*rank, *weight) = method.position(q, count as u32);
            }
            for x in 0..counts.len() {
                let rank = ranks[x] as usize;
                partial.lows[level][x] = partial.runner.result(rank)[x];
                partial.highs[level][x] = partial.runner.result(rank + usize::from(weights[x] != 0.0))[x];
            }
        }
    }
}
