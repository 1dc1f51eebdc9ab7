//! Finds the map that most matches agree with, although many are wrong.
//!
//! Random samples of a few matches propose maps (RANSAC), and each that beats the best so far is fitted again to those
//! that agree with it. The winner is polished with weights that fall with a match's error. All of that is in a fixed
//! order on one thread, so a seed gives the same bits.

use std::f64::consts::PI;
use std::hint::select_unpredictable as select;

use super::matches::Match;
use super::model::{Model, Moments, Point, Transform, Weighted, trace};
use crate::cpu::{Level, memory, vectorized};
use crate::image::geometry::determinant;
use crate::random::Random;
use crate::{Result, check_stop};

/// The chance of missing a map as good as the best that was found.
const MISS: f64 = 1e-5;
const LEAST_SAMPLES: usize = 32;
const MOST_SAMPLES: usize = 50_000;
/// Proposals are judged on at most so many matches. They are drawn at random, as wrong ones may come at even steps.
const MOST_JUDGES: usize = 2048;
const LANES: usize = 8;
/// The factor by which a map may change areas more or less than the sizes of a match's keypoints say.
const AREA_SLACK: f64 = 5.0;
/// The degrees of freedom of Student's distribution, which errors are taken to have.
const FREEDOM: f64 = 3.0;
/// How many maps with such support chance may be expected to give, as a natural logarithm.
const FALSE_ALARMS: f64 = -12.0;

impl Match {
    fn weighted(&self, weight: f64) -> Weighted {
        Weighted { from: self.from, to: self.to, weight }
    }
}

/// A map that is being judged.
struct Proposal {
    map: Transform,
    determinant: f64,
}

impl Proposal {
    fn new(map: &Transform) -> Self {
        Self { map: *map, determinant: determinant(*map) }
    }

    /// The squared error of a match; infinite behind the horizon, or if its keypoints' sizes do not suit the map.
    #[inline(always)]
    fn miss(&self, [y, x]: Point, to: Point, growth: f64) -> f64 {
        let [a, b, c] = &self.map;
        let divisor = c[0] * y + c[1] * x + c[2];
        let over = 1.0 / divisor;
        let down = (a[0] * y + a[1] * x + a[2]) * over - to[0];
        let across = (b[0] * y + b[1] * x + b[2]) * over - to[1];
        let area = self.determinant * over * over * over;
        let is_unfit = (divisor <= 0.0) | (area > AREA_SLACK * growth) | (AREA_SLACK * area < growth);
        select(is_unfit, f64::INFINITY, down * down + across * across)
    }

    fn of(&self, one: &Match) -> f64 {
        self.miss(one.from, one.to, one.growth)
    }
}

/// Some matches, side by side for vectors.
struct Judges {
    from: [[f64; LANES]; 2],
    to: [[f64; LANES]; 2],
    growth: [f64; LANES],
}

impl Judges {
    /// Lanes without a match agree with no map.
    fn new(matches: &[Match]) -> Self {
        let lanes = |of: &dyn Fn(&Match) -> f64| std::array::from_fn(|lane| matches.get(lane).map_or(f64::NAN, of));
        Self {
            from: [0, 1].map(|axis| lanes(&|one| one.from[axis])),
            to: [0, 1].map(|axis| lanes(&|one| one.to[axis])),
            growth: lanes(&|one| one.growth),
        }
    }
}

/// A map, and the matches that agree with it.
pub(super) struct Consensus {
    pub map: Transform,
    pub inliers: Vec<bool>,
    pub count: usize,
    /// The root of their mean squared error.
    pub error: f64,
}

/// The search for one model's map.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub model: Model,
    /// The most trusted first.
    pub matches: &'a [Match],
    pub max_error: f64,
    pub seed: u64,
    pub level: Level,
}

impl Search<'_> {
    /// None if no sample settles a map.
    pub fn run(&self) -> Result<Option<Consensus>> {
        self.propose()?.map(|map| self.settle(map)).transpose()
    }

    /// The best map near this one.
    pub fn settle(&self, map: Transform) -> Result<Consensus> {
        let proposal = Proposal::new(&self.polish(map)?);
        let inliers = memory::collect(self.matches.iter().map(|one| proposal.of(one) <= self.limit()));
        let misses = || self.agreeing(self.matches, &proposal).map(|(_, miss)| miss);
        let count = misses().count();
        Ok(Consensus { map: proposal.map, inliers, count, error: (misses().sum::<f64>() / count as f64).sqrt() })
    }

    fn limit(&self) -> f64 {
        self.max_error * self.max_error
    }

    /// The matches that agree with a map, and their squared errors.
    fn agreeing<'m>(&self, matches: &'m [Match], proposal: &Proposal) -> impl Iterator<Item = (&'m Match, f64)> {
        matches.iter().map(|one| (one, proposal.of(one))).filter(|&(_, miss)| miss <= self.limit())
    }

    /// The sum of the squared errors, each held to the limit (MSAC).
    fn cost(&self, judges: &[Judges], map: &Transform) -> f64 {
        let (proposal, limit) = (Proposal::new(map), self.limit());
        let mut sums = [0.0; LANES];
        vectorized!(self.level, {
            for Judges { from, to, growth } in judges {
                for lane in 0..LANES {
                    let miss = proposal.miss([from[0][lane], from[1][lane]], [to[0][lane], to[1][lane]], growth[lane]);
                    sums[lane] += select(miss < limit, miss, limit);
                }
            }
        });
        sums.iter().sum()
    }

    fn propose(&self) -> Result<Option<Transform>> {
        let size = self.model.least_pairs();
        let mut random = Random(self.seed);
        let strata = self.matches.chunks(self.matches.len().div_ceil(MOST_JUDGES).max(1));
        let chosen = Vec::from_iter(strata.map(|stratum| stratum[random.below(stratum.len())]));
        let judges = Vec::from_iter(chosen.chunks(LANES).map(Judges::new));
        let (mut best, mut least_cost) = (None, f64::INFINITY);
        let mut needed = if self.matches.len() < size { 0 } else { MOST_SAMPLES };
        let mut turn = 0;
        while turn < needed {
            check_stop()?;
            // Every other sample is of the most trusted matches, which finds a map that few agree with.
            let pool = if turn % 2 == 0 { self.matches.len() } else { self.matches.len().min(2 * size + turn / 16) };
            turn += 1;
            let Some(mut map) = self.sample(&mut random, pool) else { continue };
            let mut cost = self.cost(&judges, &map);
            if cost >= least_cost {
                continue;
            }
            for _ in 0..8 {
                let proposal = Proposal::new(&map);
                let inliers = Vec::from_iter(self.agreeing(&chosen, &proposal).map(|(one, _)| one.weighted(1.0)));
                let refitted = self.model.fit(&inliers).map(|map| (map, self.cost(&judges, &map)));
                let Some(better) = refitted.filter(|&(_, own)| own < 0.999 * cost) else { break };
                (map, cost) = better;
            }
            (best, least_cost) = (Some(map), cost);
            let share = self.agreeing(&chosen, &Proposal::new(&map)).count().max(1) as f64 / chosen.len() as f64;
            let samples = 2.0 * MISS.ln() / (-share.powi(size as i32)).ln_1p();
            needed = (samples as usize).clamp(LEAST_SAMPLES, MOST_SAMPLES);
        }
        Ok(best)
    }

    /// The map of a random few of the first `pool` matches, if they settle one and agree with it.
    fn sample(&self, random: &mut Random, pool: usize) -> Option<Transform> {
        let size = self.model.least_pairs();
        let mut numbers = [0; 4];
        for place in 0..size {
            let drawn = std::iter::repeat_with(|| random.below(pool)).find(|number| !numbers[..place].contains(number));
            numbers[place] = drawn?;
        }
        let sample = numbers.map(|number| self.matches[number]);
        let map = self.model.fit(&sample.map(|one| one.weighted(1.0))[..size])?;
        (self.agreeing(&sample[..size], &Proposal::new(&map)).count() == size).then_some(map)
    }

    /// Iteratively reweighted least squares, with the spread of the errors taken from their median.
    fn polish(&self, mut map: Transform) -> Result<Transform> {
        for _ in 0..8 {
            check_stop()?;
            let proposal = Proposal::new(&map);
            let inliers =
                memory::collect(self.agreeing(self.matches, &proposal).map(|(one, miss)| (one, miss / one.variance)));
            let mut misses = memory::collect(inliers.iter().map(|&(_, miss)| miss));
            // The errors of a few matches are too small, as the map was fitted to them.
            let is_few = misses.len() < 4 * self.model.least_pairs();
            let middle = misses.len() / 2;
            let median = if is_few { f64::INFINITY } else { *misses.select_nth_unstable_by(middle, f64::total_cmp).1 };
            let width = (FREEDOM * median / 1.76).max(1e-12 * self.limit());
            let weighted = inliers.iter().map(|&(one, miss)| one.weighted(1.0 / (one.variance * (1.0 + miss / width))));
            let Some(better) = self.model.fit(&memory::collect(weighted)) else { break };
            map = better;
        }
        Ok(map)
    }

    /// Whether so many matches would hardly agree with any map if they lay at random (Moisan and Stival's test).
    pub fn is_significant(&self, found: &Consensus) -> bool {
        let (all, size) = (self.matches.len(), self.model.least_pairs());
        if found.count <= size + 1 {
            return false;
        }
        let side = |axis: usize| {
            let places = || self.matches.iter().map(|one| one.to[axis]);
            places().fold(f64::MIN, f64::max) - places().fold(f64::MAX, f64::min) + 2.0 * self.max_error
        };
        let chance = PI * self.limit() / (side(0) * side(1));
        let choices =
            |n: usize, k: usize| (0..k.min(n - k)).map(|i| ((n - i) as f64 / (i + 1) as f64).ln()).sum::<f64>();
        let tests = ((all - size) as f64).ln() + choices(all, found.count) + choices(found.count, size);
        tests + (found.count - size) as f64 * chance.ln() < FALSE_ALARMS
    }

    /// Whether the inliers lie too nearly on one line, or at one point, to settle the model.
    pub fn is_degenerate(&self, found: &Consensus) -> bool {
        let inliers = self.matches.iter().zip(&found.inliers).filter(|(_, is_inlier)| **is_inlier);
        let inliers = memory::collect(inliers.map(|(one, _)| one.weighted(1.0)));
        let moments = Moments::of(&inliers);
        let is_thin = |spread: [Point; 2]| {
            let narrowest = (trace(spread) - (spread[0][0] - spread[1][1]).hypot(2.0 * spread[0][1])) / 2.0;
            let variance = if self.model.least_pairs() > 2 { narrowest } else { trace(spread) };
            variance <= (4.0 * found.error * found.error).max(1e-10 * trace(spread))
        };
        let is_flat = self.model != Model::Translation && (is_thin(moments.from_from) || is_thin(moments.to_to));
        is_flat || self.model.fit(&inliers).is_none()
    }
}
