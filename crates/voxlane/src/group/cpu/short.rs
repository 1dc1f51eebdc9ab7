//! The quantiles of short columns: a sorting network on rows, with a lane for each column.

use fearless_simd::{Simd, SimdBase};

use super::tally::{Picks, Tally};
use crate::cpu::{Lanes, Level, vectorized};
use crate::group::Spec;
use crate::stat::network::{comparisons, merges};

/// Rows are first sorted in blocks of so many, in registers.
const BLOCK: usize = 16;

/// The comparisons for columns of one length, once their whole blocks are sorted.
pub(super) struct Network {
    level: Level,
    rows: usize,
    all: Vec<[usize; 2]>,
    /// Those that the quantiles depend on if every value takes part.
    needed: Vec<[usize; 2]>,
}

impl Network {
    pub fn new(level: Level, spec: &Spec, rows: usize) -> Self {
        let mut matters = vec![false; rows + 2];
        for pick in 0..spec.picks() {
            let (q, method) = spec.quantile(pick);
            let (rank, weight) = method.far_position(q, rows as u64);
            matters[rank as usize..][..1 + usize::from(weight > 0.0)].fill(true);
        }
        let rest = comparisons(rows % BLOCK).into_iter().map(|pair| pair.map(|i| i + rows / BLOCK * BLOCK));
        let runs = (BLOCK.ilog2()..rows.next_power_of_two().ilog2()).flat_map(|level| merges(rows, 1 << level));
        let (all, mut needed) = (rest.chain(runs).collect::<Vec<_>>(), Vec::new());
        for &[i, j] in all.iter().rev() {
            if matters[i] || matters[j] {
                (matters[i], matters[j]) = (true, true);
                needed.push([i, j]);
            }
        }
        needed.reverse();
        Self { level, rows, all, needed }
    }

    /// At least so many rows. A block that is nearly whole is sorted sooner if it is filled up.
    pub fn quickest_rows(rows: usize) -> usize {
        if rows % BLOCK >= 10 { rows.next_multiple_of(BLOCK) } else { rows }
    }

    /// Fills the picks of `width` lanes from their keys, which lie in rows `pitch` apart and are overwritten.
    pub fn pick<K: Lanes>(
        &self,
        spec: &Spec,
        keys: &mut [K],
        (width, pitch): (usize, usize),
        is_clean: bool,
        tally: &mut Tally<K>,
    ) {
        self.sort(keys, width, pitch, is_clean);
        for pick in 0..spec.picks() {
            if let Some(median) = spec.mad.filter(|_| pick == spec.quantiles.len()) {
                for lane in 0..width {
                    let median = tally.median(median, lane);
                    let column = keys[lane..].iter_mut().step_by(pitch).take(tally.count[0][lane] as usize);
                    column.for_each(|key| *key = median.distance(*key));
                }
                self.sort(keys, width, pitch, is_clean);
            }
            let ((q, method), Picks { low, high, weight }) = (spec.quantile(pick), &mut tally.picks[pick]);
            let locate = |count: u64| {
                let (rank, weight) = method.far_position(q, count);
                (rank as usize * pitch, (rank as usize + usize::from(weight > 0.0)) * pitch, weight)
            };
            if is_clean {
                let (lower, higher, share) = locate(self.rows as u64);
                low[..width].copy_from_slice(&keys[lower..][..width]);
                high[..width].copy_from_slice(&keys[higher..][..width]);
                weight[..width].fill(share);
                continue;
            }
            let by_count: Vec<_> = (0..=self.rows as u64).map(locate).collect();
            for lane in 0..width {
                let (lower, higher, share) = by_count[tally.count[0][lane] as usize];
                (low[lane], high[lane], weight[lane]) = (keys[lower + lane], keys[higher + lane], share);
            }
        }
    }

    /// Sorts `width` lanes; if they are clean, only as far as the quantiles need.
    pub fn sort<K: Lanes>(&self, keys: &mut [K], width: usize, pitch: usize, is_clean: bool) {
        let pairs = if is_clean { &self.needed } else { &self.all };
        vectorized!(self.level, simd => sort(simd, pairs, keys, (self.rows, width, pitch)));
    }
}

/// Takes four vectors of each row at a time, which keeps all rows in the first cache.
#[inline(always)]
fn sort<S: Simd, K: Lanes>(simd: S, pairs: &[[usize; 2]], keys: &mut [K], (rows, width, pitch): (usize, usize, usize)) {
    let lanes = 4 * K::Keys::<S>::LEN;
    assert!(width.next_multiple_of(lanes) <= pitch && rows * pitch <= keys.len());
    for first in (0..width).step_by(lanes) {
        for (block, lane) in (0..rows / BLOCK).flat_map(|block| (0..4).map(move |part| (block, part * lanes / 4))) {
            sort_block::<S, K>(simd, &mut keys[block * BLOCK * pitch + first + lane..], pitch);
        }
        for &[i, j] in pairs {
            // SAFETY: the pairs are below `rows`, so both lie within the keys, as checked. A vector is an array of keys.
            unsafe {
                let row = |row: usize, keys: *mut K| keys.add(row * pitch + first).cast::<K::Keys<S>>();
                let start = keys.as_mut_ptr();
                let (lower, higher) = (row(i, start), row(j, start));
                for part in 0..4 {
                    let (a, b) = (lower.add(part).read_unaligned(), higher.add(part).read_unaligned());
                    lower.add(part).write_unaligned(a.min(b));
                    higher.add(part).write_unaligned(a.max(b));
                }
            }
        }
    }
}

/// Sorts the first vectors of [`BLOCK`] rows.
#[inline(always)]
fn sort_block<S: Simd, K: Lanes>(simd: S, keys: &mut [K], pitch: usize) {
    let lanes = K::Keys::<S>::LEN;
    let mut rows = [K::Keys::<S>::splat(simd, K::ZERO); BLOCK];
    for (i, row) in rows.iter_mut().enumerate() {
        *row = K::Keys::<S>::from_slice(simd, &keys[i * pitch..][..lanes]);
    }
    // Written out, so that the rows stay in registers: each row named is compared with the one so far on.
    macro_rules! layers {
        ($($distance:literal: $($i:literal)*;)*) => {$($(
            (rows[$i], rows[$i + $distance]) = (rows[$i].min(rows[$i + $distance]), rows[$i].max(rows[$i + $distance]));
        )*)*};
    }
    layers! {
        1: 0 2 4 6 8 10 12 14;
        2: 0 1 4 5 8 9 12 13; 1: 1 5 9 13;
        4: 0 1 2 3 8 9 10 11; 2: 2 3 10 11; 1: 1 3 5 9 11 13;
        8: 0 1 2 3 4 5 6 7; 4: 4 5 6 7; 2: 2 3 6 7 10 11; 1: 1 3 5 7 9 11 13;
    }
    for (i, row) in rows.iter().enumerate() {
        row.store_slice(&mut keys[i * pitch..][..lanes]);
    }
}
