//! Median, percentiles and iqr of small windows, by [networks](crate::local::selection) that neighbouring rows share.
//!
//! Those know only the ranks of a full window. A voxel that takes no part has the largest key, which only lowers the
//! ranks; so wherever a window has one, a second network sorts all the lower ranks, and each window picks its own.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::compiled::Compiled;
use super::exchanges::{GRAIN, Routine, Runner};
use super::occupancy::{Occupancy, Row};
use super::quantiles::{Answers, Quantiles};
use super::reader::{self, Reader};
use super::rims::Rims;
use super::schedule::Schedule;
use super::tiles::{Geometry, Scene, Tile};
use super::writer::Writer;
use crate::array::key::Key;
use crate::cpu::{Aligned, Lanes, memory, vectorized};
use crate::local::plan::Plan;
use crate::local::selection::ROWS;
use crate::stat::Family;
use crate::{Border, Method, Result, Stat};

/// The networks of a plan.
pub(super) struct Networks {
    rows: usize,
    /// The ranks that the first finds in each row.
    ranks: usize,
    /// Whether each result of a full window is one of its values.
    is_picked: bool,
    /// For each quantile of a full window: the numbers of its two ranks among the results of a row, and the weight of
    /// the second.
    picks: Vec<([usize; 2], f64)>,
    full: Arc<Routine>,
    /// For one row, every rank that a window may need.
    partial: Arc<Routine>,
}

impl Networks {
    /// Whether they are faster than bit planes.
    pub fn suit(plan: &Plan, has_mask: bool) -> bool {
        // The second network is the slower way, so it must be rare unless it is compiled or the window is tiny.
        let is_roomy = |axis: usize| plan.shape[axis] >= 16 * (plan.footprint.size[axis] - 1);
        let has_long_rows = plan.shape[2] * plan.dtype.widened().size() >= GRAIN;
        let is_mostly_full = !has_mask && has_long_rows && (plan.border != Border::Drop || (0..3).all(is_roomy));
        let is_shared = plan.footprint.size[0] == 1 && plan.footprint.size[1] > 1 && plan.shape[1] >= ROWS;
        let most = if is_shared { 49 } else { 27 };
        let is_compiled = || {
            Compiled::find(&plan.footprint, ROWS, &[plan.footprint.count / 2]).is_some()
                && plan.dtype.size() < 8
                && plan.quantiles(&plan.members(Family::Order)) == [0.5]
        };
        plan.footprint.count <= 9
            || (plan.footprint.count <= most && (is_mostly_full || (has_long_rows && is_compiled())))
    }

    /// None unless they [suit](Self::suit) the plan.
    pub fn new(scene: &Scene<'_>, quantiles: &[f64]) -> Option<Self> {
        let (plan, footprint) = (scene.plan, &scene.plan.footprint);
        if !Self::suit(plan, scene.mask.is_some()) {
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
        let is_picked = positions.iter().all(|position| position.1 == 0.0) && !plan.wants(&[Stat::Iqr]);
        Some(Self { rows, ranks: ranks.len(), is_picked, picks, full, partial: Routine::of(footprint, 1, &lower) })
    }

    /// The keys of a padded tile, and those after it that the last rows and columns may touch.
    fn keys(&self, geometry: &Geometry) -> usize {
        geometry.padded[0] * geometry.plane() + self.rows * geometry.pitch + 2 * GRAIN
    }
}

/// The most columns that the second network takes at a time.
const STRETCH: usize = 256;

pub(super) fn run<K: Lanes>(scene: &Scene<'_>, wanted: &Quantiles, networks: &Networks, reports: bool) -> Result<()> {
    let schedule = Schedule::new(scene, Family::Order);
    let bytes = |geometry: &Geometry| {
        let runners =
            Runner::<K>::bytes(&networks.full, geometry.tile[2]) + Runner::<K>::bytes(&networks.partial, STRETCH);
        let own = networks.keys(geometry) * K::BYTES + wanted.levels.len() * STRETCH * (16 + 2 * K::BYTES);
        own + runners
            + Rims::<K>::bytes(scene, &networks.partial, geometry)
            + Reader::<K>::bytes(geometry)
            + Occupancy::bytes(scene, &schedule, geometry)
    };
    let lag = scene.plan.footprint.size[0] - 1;
    let (columns, depth) = if lag == 0 { (8192 / K::BYTES.min(2), 1) } else { (512 / K::BYTES.min(2), 16) };
    let division = scene.divide([depth.max(4 * lag), 4 * ROWS, columns], bytes)?;
    let geometry = &division.geometry;
    let steps = [geometry.plane(), geometry.pitch, scene.channels];
    let state = || {
        let rows = Rows {
            scene,
            wanted,
            networks,
            full: Runner::new(&networks.full, steps, geometry.tile[2]),
            has_full: false,
            partial: None,
            rims: (scene.plan.border == Border::Drop).then(|| Rims::new(scene, &networks.partial, geometry)),
            picked: wanted.levels.iter().map(|_| Picked::new()).collect(),
            least: wanted.levels.iter().map(|&q| least_counts(scene.plan, q)).collect(),
            steps,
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
        let [zs, ys, xs] = scene.inner(tile);
        for plane in 0..tile.shape[0] + lag {
            scene.cpu.monitor.check()?;
            let own = &mut keys[plane * geometry.plane()..][..geometry.plane()];
            let seen = reader.read(tile, plane, |source| source.lift(own, <K as Key>::MAX, |key| key));
            if seen.is_none() {
                own.fill(<K as Key>::MAX);
            }
            occupancy.push(tile, plane, reader.flags(), seen.unwrap_or(0));
            let Some(z) = plane.checked_sub(lag) else { continue };
            let (keys, is_whole) = (&keys[z * geometry.plane()..], !occupancy.lacks_some() && zs.contains(&z));
            if let Some(rims) = rows.rims.as_mut().filter(|_| is_whole) {
                rims.sort(scene, geometry, tile, keys, &xs);
            }
            vectorized!(scene.cpu.level, {
                for y in 0..tile.shape[1] {
                    rows.store(tile, &occupancy.row(tile, z, y), (is_whole && ys.contains(&y)).then_some(&xs), y, keys);
                }
            });
        }
        Ok(())
    })
}

fn least_counts<K: Key>(plan: &Plan, q: f64) -> Vec<K> {
    let mut counts = Vec::new();
    for count in 1..=plan.footprint.count as u32 {
        counts.resize(plan.method.position(q, count).0 as usize + 1, K::truncate(count.into()));
    }
    counts
}

/// One quantile of each window of a stretch, as picked from the second network.
struct Picked<K> {
    lows: [K; STRETCH],
    highs: [K; STRETCH],
    weights: [f64; STRETCH],
    ranks: [u32; STRETCH],
}

impl<K: Lanes> Picked<K> {
    fn new() -> Self {
        Self { lows: [K::ZERO; STRETCH], highs: [K::ZERO; STRETCH], weights: [0.0; STRETCH], ranks: [0; STRETCH] }
    }

    /// Takes the quantile `q` of windows with these `counts`. `key` gives that of a rank in a column.
    #[inline(always)]
    fn pick(&mut self, (method, q): (Method, f64), counts: &[i32], key: impl Fn(usize, usize) -> K) {
        for ((rank, weight), &count) in self.ranks.iter_mut().zip(&mut self.weights).zip(counts) {
            (*rank, *weight) = method.position(q, count as u32);
        }
        for x in 0..counts.len() {
            let rank = self.ranks[x] as usize;
            (self.lows[x], self.highs[x]) = (key(rank, x), key(rank + usize::from(self.weights[x] != 0.0), x));
        }
    }

    /// As [`Self::pick`], from a row of keys for each rank. `least` has the count from which on each rank is needed.
    #[inline(always)]
    fn blend(&mut self, (method, q): (Method, f64), counts: &[i32], least: &[K], sorted: &Runner<K>) {
        let (mut narrow, len) = ([K::ZERO; STRETCH], counts.len());
        narrow.iter_mut().zip(counts).for_each(|(to, &count)| *to = K::truncate(count as u64));
        let fewest = narrow[..len]
            .iter()
            .fold(<K as Key>::MAX, |low, &count| Ord::min(low, Key::wrapping_sub(count, K::truncate(1))));
        let first = method.position(q, (fewest.widen() as u32).wrapping_add(1)).0 as usize;
        for (above, keys) in
            [&mut self.lows, &mut self.highs].into_iter().enumerate().take(2 - usize::from(method.picks_element()))
        {
            let row = |rank: usize| &sorted.result((rank + above).min(sorted.results() - 1))[..len];
            keys[..len].copy_from_slice(row(first));
            for (rank, &least) in least.iter().enumerate().skip(first + 1) {
                for ((key, &own), &count) in keys.iter_mut().zip(row(rank)).zip(&narrow) {
                    *key = Ord::max(*key, own & K::truncate(u64::from(count >= least).wrapping_neg()));
                }
            }
        }
        if !method.picks_element() {
            self.weights
                .iter_mut()
                .zip(counts)
                .for_each(|(weight, &count)| *weight = method.position(q, count as u32).1);
        }
    }
}

/// One thread's way from the networks to the outputs.
struct Rows<'a, K> {
    scene: &'a Scene<'a>,
    wanted: &'a Quantiles,
    networks: &'a Networks,
    /// Between the voxels of a window.
    steps: [usize; 3],
    full: Runner<K>,
    /// Whether that has run on the rows that share it with the current one.
    has_full: bool,
    partial: Option<Runner<K>>,
    rims: Option<Rims<K>>,
    picked: Vec<Picked<K>>,
    /// For each quantile and rank, the least count of a window that needs that rank or a higher one.
    least: Vec<Vec<K>>,
    /// A stretch of the weight of each quantile in full windows.
    weights: Vec<Vec<f64>>,
    writer: Writer<'a>,
}

impl<K: Lanes> Rows<'_, K> {
    /// Runs the first network for row `y`, which is needless where every stretch has a window that lacks voxels.
    #[inline(always)]
    fn select_full(&mut self, y: usize, keys: &[K], len: usize) {
        if !std::mem::replace(&mut self.has_full, true) {
            self.full.run(self.scene.cpu.level, &keys[(y - y % self.networks.rows) * self.steps[1]..], 0..len);
        }
    }

    /// Stores row `y` of a plane whose windows start at `keys`. If there are `inner` columns, those are full, and the
    /// others are among the rims.
    #[inline(always)]
    fn store(&mut self, tile: &Tile, row: &Row<'_>, inner: Option<&Range<usize>>, y: usize, keys: &[K]) {
        let (plan, networks, len) = (self.scene.plan, self.networks, row.counts.len());
        let (count, first_result) = (plan.footprint.count as i32, y % networks.rows * networks.ranks);
        let (mut inner, mut first) = (inner.cloned(), 0);
        self.has_full &= first_result > 0;
        if inner.is_some() {
            self.select_full(y, keys, len);
        }
        // Storing the rims apart takes longer than the rest of a short row.
        if let (Some(inner), Some(rims), &[q], true) =
            (&mut inner, &self.rims, &self.wanted.levels[..], plan.method.picks_element() && networks.is_picked)
        {
            for x in (0..inner.start).chain(inner.end..len) {
                let rank = plan.method.position(q, row.counts[x] as u32).0;
                self.full.replace(first_result, x, rims.key(rank as usize, y, x));
            }
            *inner = 0..len;
        }
        let inner = inner.as_ref();
        while first < len {
            let is_inner = inner.is_some_and(|inner| inner.contains(&first));
            let limit =
                inner.map_or(len, |inner| [inner.start, inner.end].into_iter().find(|&end| end > first).unwrap_or(len));
            let columns = first..if is_inner && networks.is_picked { limit } else { limit.min(first + STRETCH) };
            let part = row.part(columns.clone());
            let is_full = is_inner || part.counts.iter().fold(true, |all, &own| all & ((own == count) | (own == 0)));
            first = columns.end;
            if is_full {
                self.select_full(y, keys, len);
            } else {
                let levels = self.picked.iter_mut().zip(&self.wanted.levels);
                if let Some(rims) = self.rims.as_ref().filter(|_| inner.is_some()) {
                    for (picked, &q) in levels {
                        picked.pick((plan.method, q), part.counts, |rank, x| rims.key(rank, y, columns.start + x));
                    }
                } else {
                    let partial =
                        self.partial.get_or_insert_with(|| Runner::new(&networks.partial, self.steps, STRETCH));
                    partial.run(self.scene.cpu.level, &keys[y * self.steps[1] + columns.start..], 0..columns.len());
                    for ((picked, &q), least) in levels.zip(&self.least) {
                        picked.blend((plan.method, q), part.counts, least, partial);
                    }
                }
            }
            let answers = |level: usize| {
                if !is_full {
                    let Picked { lows, highs, weights, .. } = &self.picked[level];
                    return Answers { lows, highs, weights: Some(weights) };
                }
                let result = |rank: usize| &self.full.result(first_result + rank)[columns.start..];
                let [low, high] = networks.picks[level].0;
                let weights = (!networks.is_picked).then(|| &self.weights[level][..]);
                Answers { lows: result(low), highs: result(high), weights }
            };
            self.wanted.store(plan, &mut self.writer, tile, &part, answers);
        }
    }
}
