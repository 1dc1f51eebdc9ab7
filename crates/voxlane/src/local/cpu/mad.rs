//! The median of the distances from the median: by bisection in vectors for small windows, and else by searching a
//! sliding histogram. Both give the same bits, and `cuda/mad.cu` does too.

use fearless_simd::prelude::*;

use super::bins::{Bins, Slide};
use super::histogram::Counts;
use super::order::Keys;
use super::padded::{Measure, offsets};
use super::tiles::{Geometry, Scene};
use crate::Result;
use crate::array::key::{Coding, Key};
use crate::cpu::{Grow, Lanes, memory, vectorized};
use crate::stat::quantile::between_floats;

/// The keys of all lanes, for one voxel of their windows.
pub(super) const BYTES: usize = 128;

pub(super) fn is_bisected<K: Key>(count: usize, slide: &Slide) -> bool {
    count * K::BYTES * K::BYTES / 2 < 1200 + 15 * slide.runs() && (K::BYTES > 1 || count < 256) && count < 1 << 16
}

/// A window's median, from its two middle keys.
#[derive(Clone, Copy)]
struct Middle<K> {
    coding: Coding<K>,
    low: K,
    high: K,
    median: f64,
}

impl<K: Key> Middle<K> {
    #[inline(always)]
    fn new(coding: Coding<K>, low: K, high: K) -> Self {
        let median = if coding.is_float() { between_floats(coding.float(low), coding.float(high), 0.5) } else { 0.0 };
        Self { coding, low, high, median }
    }

    /// The distance of a key as a key: the bits of a float; for integers, that from the nearer middle one.
    #[inline(always)]
    fn distance(self, key: K) -> K {
        if self.coding.is_float() { self.real_distance(key) } else { self.whole_distance(key) }
    }

    #[inline(always)]
    fn whole_distance(self, key: K) -> K {
        self.low.max(key).wrapping_sub(key).max(key.max(self.high).wrapping_sub(self.high))
    }

    #[inline(always)]
    fn real_distance(self, key: K) -> K {
        let distance = (self.coding.float(key) - self.median).abs();
        K::truncate(if K::BYTES == 4 { (distance as f32).to_bits().into() } else { distance.to_bits() })
    }

    /// From the two middle distances.
    #[inline(always)]
    fn mad(self, distances: [K; 2]) -> f64 {
        if !self.coding.is_float() {
            let twice = [distances[0], distances[1], self.high.wrapping_sub(self.low)].map(|own| own.widen() as f64);
            return 0.5 * (twice[0] + twice[1] + twice[2]);
        }
        let [near, far] = distances.map(|own| self.coding.float(own | K::SIGN));
        if self.median.is_finite() { between_floats(near, far, 0.5) } else { f64::NAN }
    }
}

pub(super) struct Bisection<'a, K> {
    scene: &'a Scene<'a>,
    geometry: Geometry,
    offsets: Vec<usize>,
    /// Whether each voxel of the padded tile takes no part, as all ones.
    absent: Vec<K>,
    /// A row of lanes for each voxel of their windows.
    rows: Vec<K>,
}

impl<'a, K: Lanes> Bisection<'a, K> {
    pub fn new(scene: &'a Scene<'a>, geometry: &Geometry) -> Self {
        let offsets = offsets(scene, geometry);
        Self {
            scene,
            geometry: *geometry,
            rows: memory::zeros(offsets.len() * BYTES / K::BYTES),
            offsets,
            absent: Vec::new(),
        }
    }

    /// The two middle keys in each lane of the rows. They have at most so many `bits`.
    #[inline(always)]
    fn middles<S: Simd>(&self, simd: S, counts: &[i32], bits: usize) -> [[K; BYTES]; 2] {
        let (lanes, len, mut found) = (BYTES / K::BYTES, K::Keys::<S>::LEN, [[K::ZERO; BYTES]; 2]);
        let [zero, one, most] =
            [K::Keys::splat(simd, K::ZERO), K::Keys::splat(simd, K::truncate(1)), K::Keys::splat(simd, K::MAX)];
        let mut ranks = [[K::ZERO; BYTES]; 2];
        for (lane, &count) in counts.iter().enumerate() {
            (ranks[0][lane], ranks[1][lane]) = (K::truncate(((count - 1) / 2) as u64), K::truncate((count / 2) as u64));
        }
        for first in (0..lanes).step_by(2 * len) {
            macro_rules! load {
                ($keys:expr, $half:expr) => {
                    K::Keys::from_slice(simd, &$keys[first..][..2 * len][$half * len..][..len])
                };
            }
            let (mut lows, mut reached, mut nexts) = ([zero; 2], [zero; 2], [most; 2]);
            for bit in (0..bits).rev() {
                let bit = K::Keys::splat(simd, K::truncate(1 << bit));
                let (tried, mut above) = ([lows[0] | bit, lows[1] | bit], [zero; 2]);
                for row in self.rows.chunks_exact(lanes) {
                    for half in 0..2 {
                        above[half] -= load!(row, half).simd_ge(tried[half]).select(most, zero);
                    }
                }
                for half in 0..2 {
                    let below = K::Keys::splat(simd, K::truncate(self.offsets.len() as u64)) - above[half];
                    lows[half] = below.simd_le(load!(ranks[0], half)).select(tried[half], lows[half]);
                }
            }
            for row in self.rows.chunks_exact(lanes) {
                for half in 0..2 {
                    let is_reached = load!(row, half).simd_le(lows[half]);
                    reached[half] += is_reached.select(one, zero);
                    nexts[half] = nexts[half].min(is_reached.select(most, load!(row, half)));
                }
            }
            for half in 0..2 {
                lows[half].store_slice(&mut found[0][first + half * len..][..len]);
                let high = reached[half].simd_gt(load!(ranks[1], half)).select(lows[half], nexts[half]);
                high.store_slice(&mut found[1][first + half * len..][..len]);
            }
        }
        found
    }

    /// For as many windows from `at` on as there are counts.
    #[inline(always)]
    fn lanes<S: Simd>(&mut self, simd: S, keys: &Keys<'_, K>, at: usize, counts: &[i32], results: &mut [u64]) {
        let (coding, (low, high), lanes) =
            (Coding::<K>::new(self.scene.plan.dtype.widened()), keys.range, counts.len());
        let (keys, bits) = (&keys.keys[at..], 64 - high.wrapping_sub(low).widen().leading_zeros() as usize);
        for (row, &offset) in self.rows.chunks_exact_mut(lanes).zip(&self.offsets) {
            for ((to, key), &absent) in row.iter_mut().zip(&keys[offset..]).zip(&self.absent[at + offset..]) {
                *to = key.wrapping_sub(low) | absent;
            }
        }
        let ([mut lows, mut highs], mut medians) = (self.middles(simd, counts, bits), [0.0; BYTES]);
        for ((lower, higher), median) in lows.iter_mut().zip(&mut highs).zip(&mut medians[..lanes]) {
            (*lower, *higher) = (lower.wrapping_add(low), higher.wrapping_add(low));
            *median = Middle::new(coding, *lower, *higher).median;
        }
        let middles =
            lows.iter().zip(&highs).zip(&medians).map(|((&low, &high), &median)| Middle { coding, low, high, median });
        for (row, &offset) in self.rows.chunks_exact_mut(lanes).zip(&self.offsets) {
            let all = row.iter_mut().zip(&keys[offset..]).zip(&self.absent[at + offset..]).zip(middles.clone());
            match coding.is_float() {
                true => all.for_each(|(((to, &key), &absent), middle)| *to = middle.real_distance(key) | absent),
                false => all.for_each(|(((to, &key), &absent), middle)| *to = middle.whole_distance(key) | absent),
            }
        }
        let [nears, fars] = self.middles(simd, counts, if coding.is_float() { 8 * K::BYTES - 1 } else { bits });
        for (lane, (result, middle)) in results.iter_mut().zip(middles).enumerate() {
            *result = middle.mad([nears[lane], fars[lane]]).to_bits();
        }
    }
}

impl<K: Lanes> Measure<K> for Bisection<'_, K> {
    fn prepare(&mut self, keys: &Keys<'_, K>, flags: &[u8]) {
        self.absent.clear();
        self.absent.add_all(flags[..keys.len + BYTES].iter().map(|&flag| !super::reader::kept::<K>(flag)));
    }

    fn measure(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], results: &mut [Vec<u64>]) -> Result<()> {
        let (lanes, span, plane) = (BYTES / K::BYTES, self.geometry.span(keys.tile.shape), z * self.geometry.plane());
        for first in (0..span).step_by(lanes).filter(|&first| counts[first..][..lanes].iter().any(|&count| count != 0))
        {
            let (at, counts, results) = (plane + first, &counts[first..][..lanes], &mut results[0][first..][..lanes]);
            self.scene.cpu.monitor.check()?;
            vectorized!(self.scene.cpu.level, simd => self.lanes(simd, keys, at, counts, results));
        }
        Ok(())
    }
}

pub(super) struct Search<'a> {
    scene: &'a Scene<'a>,
    bins: Bins,
    counts: Counts,
}

impl<'a> Search<'a> {
    pub fn new(scene: &'a Scene<'a>, slide: &Slide, geometry: &Geometry) -> Self {
        Self { scene, bins: Bins::new(slide, geometry), counts: Counts::default() }
    }
}

/// The first number up to `last` that `is_far`, or `last`. The search widens from a `guess`.
#[inline(always)]
fn gallop(guess: u32, last: u32, is_far: impl Fn(u32) -> bool) -> u32 {
    let (mut low, mut high, mut at, mut step) = (0, last, guess, 2);
    while low < high {
        at = if (low..high).contains(&at) { at } else { low.midpoint(high) };
        (low, high, at) = if is_far(at) { (low, at, at.wrapping_sub(step)) } else { (at + 1, high, at + step) };
        step = (2 * step).min(last);
    }
    low
}

impl<K: Key> Measure<K> for Search<'_> {
    fn prepare(&mut self, keys: &Keys<'_, K>, _: &[u8]) {
        self.counts.resize(keys.sort_into(&mut self.bins));
    }

    fn measure(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], results: &mut [Vec<u64>]) -> Result<()> {
        let (coding, bins, mut first) = (Coding::<K>::new(self.scene.plan.dtype.widened()), &self.bins, 0);
        bins.slide(
            (self.scene, keys.tile),
            (z, counts),
            &mut self.counts,
            #[inline(always)]
            |tally, at| {
                let (count, key) = (
                    counts[at] as u32,
                    #[inline(always)]
                    |rank: u32| keys.of_bin(bins, tally.find(rank)),
                );
                let (half, is_odd) = ((count - 1) / 2, count % 2 == 1);
                let low = key(half);
                let middle = Middle::new(coding, low, if is_odd { low } else { key(half + 1) });
                // The nearest `half + 1` values have consecutive ranks. They start at the first that is no farther than the
                // one after them.
                let (distance, last) = (
                    #[inline(always)]
                    |rank: u32| middle.distance(key(rank)),
                    count - half - 1,
                );
                first = gallop(
                    first,
                    last,
                    #[inline(always)]
                    |rank| distance(rank) <= distance(rank + half + 1),
                );
                let near = distance(first).max(distance(first + half));
                let beside = [first.checked_sub(1), Some(first + half + 1).filter(|_| first < last)];
                let far = if is_odd { near } else { beside.into_iter().flatten().map(distance).min().unwrap_or(near) };
                results[0][at] = middle.mad([near, far]).to_bits();
            },
        )
    }
}
