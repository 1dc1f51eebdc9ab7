//! Counting the cells of a matrix, and the levels of a patch.

use std::collections::HashMap;

use super::in_pieces;
use super::sums::{Logs, pad};
use crate::cpu::{Grow, memory, stop};

/// The codes below this have a place in a table.
const DENSE: u64 = 1 << 18;

/// How often each code occurs. The time depends on the codes that do, and not on their range.
#[derive(Default)]
pub(super) struct Counter {
    dense: Vec<u32>,
    /// The first `len` are the codes that it has counted.
    seen: Vec<u32>,
    len: usize,
    /// Higher codes, and those that occur too often for the table.
    far: HashMap<u64, u64, foldhash::fast::FixedState>,
    /// The bound on the codes that the table takes.
    near: u64,
}

impl Counter {
    /// Readies it for codes below `range`, of which none occurs more than `most` times.
    #[inline(always)]
    pub fn expect(&mut self, range: u64, most: usize) {
        self.near = if u32::try_from(most).is_ok() { range.min(DENSE) } else { 0 };
        if self.dense.len() < self.near as usize {
            self.dense.fit(self.near as usize, 0);
            self.seen.fit(self.near as usize + 1, 0);
        }
    }

    /// Takes codes, each with a count above 0.
    #[inline(always)]
    pub fn add(&mut self, codes: impl Iterator<Item = (u64, u64)>) {
        let (dense, seen, mut len) = (&mut self.dense[..self.near as usize], &mut self.seen[..], self.len);
        for (code, times) in codes {
            let Some(count) = dense.get_mut(code as usize) else {
                add_far(&mut self.far, code, times);
                continue;
            };
            seen[len] = code as u32;
            len += usize::from(*count == 0);
            *count += times as u32;
        }
        self.len = len;
    }

    /// Whether so many codes below the `range` that it expects are best [tallied](Self::tally).
    #[inline(always)]
    pub fn is_crowded(&self, range: u64, codes: usize) -> bool {
        self.near == range && codes as u64 >= 2 * range
    }

    /// Takes codes that the table has room for, without noting which occur. [`Self::survey`] must follow.
    #[inline(always)]
    pub fn tally(&mut self, codes: &[u32]) {
        let dense = &mut self.dense[..];
        codes.iter().for_each(|&code| dense[code as usize] += 1);
    }

    #[inline(always)]
    pub fn survey(&mut self) {
        self.len = self.dense[..self.near as usize].iter().zip(0..).fold(0, |len, (&count, code)| {
            self.seen[len] = code;
            len + usize::from(count > 0)
        });
    }

    /// How many distinct codes it has.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len + self.far.len()
    }

    /// Hands over each code with its number and its count, in an order that depends only on what was added.
    #[inline(always)]
    pub fn drain(&mut self, mut each: impl FnMut(usize, u64, u64)) {
        let (len, dense) = (std::mem::take(&mut self.len), &mut self.dense[..]);
        for (number, &code) in self.seen[..len].iter().enumerate() {
            each(number, code.into(), std::mem::take(&mut dense[code as usize]).into());
        }
        if !self.far.is_empty() {
            let mut rest = memory::collect(self.far.drain());
            stop::sort_by_key(&mut rest, |entry| entry.0);
            rest.into_iter().zip(len..).for_each(|((code, times), number)| each(number, code, times));
        }
    }

    /// Drains it, and gives the entropy of the counts, which add up to `total`.
    #[inline(always)]
    pub fn entropy(&mut self, logs: &Logs, total: u64) -> f64 {
        let mut terms = 0.0;
        self.drain(|_, _, times| terms += logs.term(times));
        logs.entropy(terms, total)
    }
}

#[cold]
fn add_far(far: &mut HashMap<u64, u64, foldhash::fast::FixedState>, code: u64, times: u64) {
    memory::make_room_in(far);
    *far.entry(code).or_default() += times;
}

/// The levels that a patch has. Each has a *rank* among them, by its first voxel.
#[derive(Default)]
pub(super) struct Histogram {
    counter: Counter,
    /// By level.
    pub ranks: Vec<u32>,
    pub len: usize,
    /// By rank, and padded.
    pub levels: Vec<f64>,
    pub counts: Vec<f64>,
    pub logs: Logs,
}

impl Histogram {
    /// Counts those of a patch, which has none above `most`.
    pub fn take(&mut self, body: &[u32], most: u32) {
        let Self { counter, ranks, levels, counts, .. } = self;
        counter.expect(u64::from(most) + 1, body.len());
        in_pieces(body.len(), |start, end| {
            counter.add(body[start..end].iter().filter(|&&level| level != 0).map(|&level| (level.into(), 1)))
        });
        ranks.fit(ranks.len().max(most as usize + 1), 0);
        levels.clear();
        counts.clear();
        counter.drain(|_, level, times| {
            ranks[level as usize] = levels.len() as u32;
            levels.push(f64::from(level as u32));
            counts.push(f64::from(times as u32));
        });
        self.len = levels.len();
        pad(levels, self.len, 1.0);
        pad(counts, self.len, 0.0);
    }

    /// The entropy and the uniformity of so many voxels.
    pub fn features(&self, voxels: usize) -> [f64; 2] {
        let terms = self.counts.iter().map(|&count| self.logs.term(count as u64)).sum();
        let squares: f64 = self.counts.iter().map(|count| count * count).sum();
        [self.logs.entropy(terms, voxels as u64), squares / (voxels as f64).powi(2)]
    }
}
