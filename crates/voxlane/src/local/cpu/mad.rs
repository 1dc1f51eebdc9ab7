//! The median of the distances from the median: by bisection in vectors for small windows, and else by searching a
//! sliding histogram. Both give the same bits, and `cuda/mad.cu` does too.

use super::bins::{Bins, Slide};
use super::histogram::Counts;
use super::order::Keys;
use super::texture::{Measure, offsets};
use super::tiles::{Geometry, Scene};
use crate::Result;
use crate::array::key::{Coding, Key};
use crate::cpu::vectorized;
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
        if !self.coding.is_float() {
            return if key <= self.low { self.low.wrapping_sub(key) } else { key.wrapping_sub(self.high) };
        }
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

impl<'a, K: Key> Bisection<'a, K> {
    pub fn new(scene: &'a Scene<'a>, geometry: &Geometry) -> Self {
        let offsets = offsets(scene, geometry);
        Self {
            scene,
            geometry: *geometry,
            rows: vec![K::ZERO; offsets.len() * BYTES / K::BYTES],
            offsets,
            absent: Vec::new(),
        }
    }

    /// The two middle keys in each of `N` lanes of the rows. They have at most so many `bits`.
    #[inline(always)]
    fn middles<const N: usize>(&self, counts: &[i32], bits: usize) -> [[K; N]; 2] {
        let (rows, one) = (self.rows.as_chunks::<N>().0, K::truncate(1));
        let [ranks, uppers]: [[K; N]; 2] =
            [1, 0].map(|less| std::array::from_fn(|lane| K::truncate(((counts[lane] - less) / 2) as u64)));
        let mut lows = [K::ZERO; N];
        for bit in (0..bits).rev() {
            let (tried, mut below) = (lows.map(|low| low | one.shift_left(bit)), [K::ZERO; N]);
            for row in rows {
                for lane in 0..N {
                    below[lane] = below[lane].wrapping_add(K::truncate(u64::from(row[lane] < tried[lane])));
                }
            }
            for lane in 0..N {
                lows[lane] = if below[lane] <= ranks[lane] { tried[lane] } else { lows[lane] };
            }
        }
        let (mut reached, mut nexts) = ([K::ZERO; N], [K::MAX; N]);
        for row in if ranks == uppers { &[] } else { rows } {
            for lane in 0..N {
                reached[lane] = reached[lane].wrapping_add(K::truncate(u64::from(row[lane] <= lows[lane])));
                nexts[lane] = nexts[lane].min(if row[lane] > lows[lane] { row[lane] } else { K::MAX });
            }
        }
        [
            lows,
            std::array::from_fn(|lane| {
                if ranks[lane] == uppers[lane] || reached[lane] > uppers[lane] { lows[lane] } else { nexts[lane] }
            }),
        ]
    }

    /// For the `N` windows from `at` on.
    #[inline(always)]
    fn lanes<const N: usize>(&mut self, keys: &Keys<'_, K>, at: usize, counts: &[i32], results: &mut [u64]) {
        let (coding, (low, high)) = (Coding::<K>::new(self.scene.plan.dtype.widened()), keys.range);
        let length = |key: K| 64 - key.widen().leading_zeros() as usize;
        for (row, offset) in self.rows.as_chunks_mut::<N>().0.iter_mut().zip(&self.offsets) {
            let (keys, absent) = (&keys.keys[at + offset..][..N], &self.absent[at + offset..][..N]);
            (0..N).for_each(|lane| row[lane] = keys[lane].wrapping_sub(low) | absent[lane]);
        }
        let bits = length(high.wrapping_sub(low));
        let [lows, highs] = self.middles::<N>(counts, bits).map(|own| own.map(|key| key.wrapping_add(low)));
        let medians: [f64; N] = std::array::from_fn(|lane| Middle::new(coding, lows[lane], highs[lane]).median);
        let middle = |lane: usize| Middle { coding, low: lows[lane], high: highs[lane], median: medians[lane] };
        for (row, offset) in self.rows.as_chunks_mut::<N>().0.iter_mut().zip(&self.offsets) {
            let (keys, absent) = (&keys.keys[at + offset..][..N], &self.absent[at + offset..][..N]);
            for lane in 0..N {
                row[lane] = middle(lane).distance(keys[lane]) | absent[lane];
            }
        }
        let [nears, fars] = self.middles::<N>(counts, if coding.is_float() { 8 * K::BYTES - 1 } else { bits });
        (0..N).for_each(|lane| results[lane] = middle(lane).mad([nears[lane], fars[lane]]).to_bits());
    }
}

impl<K: Key> Measure<K> for Bisection<'_, K> {
    fn prepare(&mut self, keys: &Keys<'_, K>, flags: &[u8]) {
        self.absent.clear();
        self.absent.extend(flags[..keys.len + BYTES].iter().map(|&flag| !super::reader::kept::<K>(flag)));
    }

    fn measure(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], results: &mut [Vec<u64>]) -> Result<()> {
        let (lanes, span, plane) = (BYTES / K::BYTES, self.geometry.span(keys.tile.shape), z * self.geometry.plane());
        for first in (0..span).step_by(lanes).filter(|&first| counts[first..][..lanes].iter().any(|&count| count != 0))
        {
            let (at, counts, results) = (plane + first, &counts[first..][..lanes], &mut results[0][first..][..lanes]);
            self.scene.cpu.monitor.check()?;
            vectorized!(
                self.scene.cpu.level,
                match K::BYTES {
                    1 => self.lanes::<BYTES>(keys, at, counts, results),
                    2 => self.lanes::<{ BYTES / 2 }>(keys, at, counts, results),
                    4 => self.lanes::<{ BYTES / 4 }>(keys, at, counts, results),
                    _ => self.lanes::<{ BYTES / 8 }>(keys, at, counts, results),
                }
            );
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
