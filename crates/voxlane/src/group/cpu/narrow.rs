//! The window of keys around one quantile of one group. `cuda/sweep_step.cu` mirrors its steps.

use fearless_simd::{Simd, SimdBase, SimdMask};

use super::SPARE;
use super::select::{Selector, keep, tighten, vectors};
use crate::cpu::{Grow, Lanes, Level, vectorized};
use crate::group::Sizing;

/// What the next pass does with the keys inside a window.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Count,
    /// Into the window's store, as far as they leave [`SPARE`] keys of it free.
    Collect,
    Done,
}

#[derive(Clone)]
pub(super) struct Window<K> {
    low: K,
    high: K,
    mode: Mode,
    below: u64,
    inside: u64,
    /// How many keys equal `low` and `high`. Many ties there settle a rank at once.
    ties: [u64; 2],
    /// The extremes inside, and the distance from `high + 1` to the nearest key above.
    least: K,
    most: K,
    above: K,
    bins: Vec<u64>,
}

impl<K: Lanes> Window<K> {
    pub fn new(low: K, high: K) -> Self {
        let (mode, ties, bins) = (Mode::Count, [0; 2], Vec::new());
        Self { low, high, mode, below: 0, inside: 0, ties, least: K::MAX, most: K::ZERO, above: K::MAX, bins }
    }

    /// The same window, whose keys are collected unless a histogram would settle it.
    pub fn collecting(self, sizing: &Sizing) -> Self {
        if self.shift(sizing) > 0 { Self { mode: Mode::Collect, ..self } } else { self }
    }

    /// The same window, with nothing seen.
    pub fn fresh(&self) -> Self {
        Self { mode: self.mode, ..Self::new(self.low, self.high) }
    }

    pub fn is_done(&self) -> bool {
        self.mode == Mode::Done
    }

    /// A bin has two to the power of this many keys.
    fn shift(&self, sizing: &Sizing) -> usize {
        (64 - self.high.wrapping_sub(self.low).widen().leading_zeros()).saturating_sub(sizing.bits) as usize
    }

    /// Adds the first `len` keys, which the largest key pads to a multiple of [`SPARE`]. `inside` has room for as many.
    pub fn scan(&mut self, level: Level, sizing: &Sizing, keys: &[K], len: usize, inside: &mut [K], store: &mut [K]) {
        let (len, ties) = vectorized!(level, simd => self.sift(simd, keys, len, inside));
        self.append(store, &inside[..len]);
        (self.inside, self.ties) = (self.inside + len as u64, [0, 1].map(|end| self.ties[end] + ties[end]));
        if self.mode == Mode::Collect {
            return;
        }
        self.bins.fit(1 << sizing.bits, 0);
        let (shift, low, bins) = (self.shift(sizing), self.low, &mut self.bins[..]);
        let bin = |key: K| key.wrapping_sub(low).shift_right(shift).widen() as usize;
        if len > 0 && bin(self.least) == bin(self.most) {
            bins[bin(self.least)] += len as u64;
        } else if ties[0] + ties[1] == len as u64 {
            bins[0] += ties[0];
            bins[bin(self.high)] += ties[1];
        } else {
            inside[..len].iter().for_each(|&key| bins[bin(key)] += 1);
        }
    }

    fn append(&self, store: &mut [K], keys: &[K]) {
        if self.mode == Mode::Collect && self.inside as usize + keys.len() + SPARE <= store.len() {
            store[self.inside as usize..][..keys.len()].copy_from_slice(keys);
        }
    }

    /// Copies out the keys inside the window, and gives their number and that of the ties.
    #[inline(always)]
    fn sift<S: Simd>(&mut self, simd: S, keys: &[K], len: usize, inside: &mut [K]) -> (usize, [u64; 2]) {
        let splat = |key: K| K::Keys::<S>::splat(simd, key);
        let (low, width) = (splat(self.low), splat(self.high.wrapping_sub(self.low)));
        let (beyond, mut above, mut kept, mut below) =
            (splat(self.high.wrapping_add(K::truncate(1))), splat(self.above), 0, 0);
        for vector in vectors(simd, keys, len) {
            below += u64::from(vector.simd_lt(low).to_bitmask().count_ones());
            above = above.min(vector - beyond);
            keep::<S, K>(vector, low, width, inside, &mut kept);
        }
        // The padding comes last, if the window reaches the top.
        kept -= if self.high == K::MAX { len.next_multiple_of(K::Keys::<S>::LEN) - len } else { 0 };
        (self.below, self.above) = (self.below + below, above.reduce_min());
        let mut ties = [0; 2];
        if kept > 0 {
            let (least, most) = tighten(simd, inside, kept);
            (self.least, self.most) = (self.least.min(least), self.most.max(most));
            if least == most {
                ties = [self.low, self.high].map(|end| if end == least { kept as u64 } else { 0 });
            } else if least == self.low || most == self.high {
                let high = splat(self.high);
                for vector in vectors(simd, inside, kept) {
                    ties[0] += u64::from(vector.simd_eq(low).to_bitmask().count_ones());
                    ties[1] += u64::from(vector.simd_eq(high).to_bitmask().count_ones());
                }
                ties[1] -= if most == self.high { (kept.next_multiple_of(K::Keys::<S>::LEN) - kept) as u64 } else { 0 };
            }
        }
        (kept, ties)
    }

    pub fn join(&mut self, store: &mut [K], other: &Self, other_store: &[K]) {
        (self.below, self.above) = (self.below + other.below, self.above.min(other.above));
        (self.least, self.most) = (self.least.min(other.least), self.most.max(other.most));
        self.bins.fit(self.bins.len().max(other.bins.len()), 0);
        self.bins.iter_mut().zip(&other.bins).for_each(|(own, other)| *own += other);
        self.append(store, &other_store[..(other.inside as usize).min(other_store.len())]);
        (self.inside, self.ties) = (self.inside + other.inside, [0, 1].map(|end| self.ties[end] + other.ties[end]));
    }

    pub fn close(&mut self) {
        *self = Self { mode: Mode::Done, ..self.fresh() };
    }

    /// Ends a pass: gives the keys of `rank` and of the next, or else moves the window.
    pub fn settle(
        &mut self,
        sizing: &Sizing,
        rank: u64,
        store: &mut [K],
        selector: &mut Selector<K>,
    ) -> Option<(K, K)> {
        let (one, inside) = (K::truncate(1), self.inside);
        let Some(mut rank) = rank.checked_sub(self.below) else {
            *self = Self::new(K::ZERO, self.low.wrapping_sub(one));
            return None;
        };
        if rank >= inside {
            *self = Self::new(self.high.wrapping_add(one), K::MAX);
            return None;
        }
        let (is_last, beyond) = (rank + 1 == inside, self.high.wrapping_add(one).wrapping_add(self.above));
        let tied = |rank: u64| match self.ties {
            [lowest, _] if rank < lowest => Some(self.low),
            [_, highest] => (rank + highest >= inside).then_some(self.high),
        };
        let (key, next) = if self.least == self.most {
            (self.least, self.least)
        } else if let Some(pair) = tied(rank).zip(tied(rank + 1)) {
            pair
        } else if self.mode != Mode::Count {
            if inside as usize + SPARE > store.len() {
                *self = Self::new(self.least, self.most);
                return None;
            }
            selector.select(store, inside as usize, rank as usize, !is_last)
        } else {
            let mut bin = 0;
            while rank >= self.bins[bin] {
                (rank, bin) = (rank - self.bins[bin], bin + 1);
            }
            let shift = self.shift(sizing);
            let start = |bin: usize| self.low.wrapping_add(K::truncate(bin as u64).shift_left(shift));
            if shift > 0 {
                let reach = K::truncate((1 << shift) - 1).min(self.most.wrapping_sub(start(bin)));
                let mode = if self.bins[bin] <= sizing.capacity as u64 { Mode::Collect } else { Mode::Count };
                *self = Self { mode, ..Self::new(start(bin).max(self.least), start(bin).wrapping_add(reach)) };
                return None;
            }
            let next = (bin..self.bins.len()).find(|&next| self.bins[next] > if next == bin { rank + 1 } else { 0 });
            (start(bin), start(next.unwrap_or(bin)))
        };
        self.close();
        Some((key, if is_last { beyond } else { next }))
    }
}
