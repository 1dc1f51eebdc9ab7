//! The matrices of levels and sizes: of runs, of zones and of dependences. `cuda/sizes.cu` has the same formulas.
//!
//! In fine texture nearly all have the size 1. So only the larger ones are listed, and those of size 1 are what they leave of
//! the patch's histogram.

use fearless_simd::{f64x4, prelude::*};

use super::Patch;
use super::counter::Counter;
use super::sums::{room, sums, variance};
use crate::texture::features::Needs;

/// A patch, and what is wanted of it.
pub(super) struct Task<'a> {
    pub patch: Patch<'a>,
    pub needs: &'a Needs,
}

#[derive(Default)]
pub(super) struct Sizes {
    counter: Counter,
    /// No size so far was larger.
    largest: u32,
    /// By rank: the entries of size 1, and those of any size.
    ones: Vec<f64>,
    totals: Vec<f64>,
    /// The level, the size and the count of each larger cell.
    columns: [Vec<f64>; 3],
}

impl Sizes {
    /// Adds entries of a size above 1.
    #[inline(always)]
    pub fn add(&mut self, patch: &Patch<'_>, levels: &[u32], sizes: &[u32]) {
        let (bits, least) = (patch.bits(), patch.least);
        self.largest = sizes.iter().copied().fold(self.largest, u32::max);
        self.counter.expect((u64::from(self.largest) + 1) << bits, 13 * patch.count);
        self.counter.add(
            levels.iter().zip(sizes).map(|(level, &size)| (u64::from(size) << bits | u64::from(level - least), 1)),
        );
    }

    /// The features of all that was added in so many `passes` over the patch. An entry either `covers` as many voxels as its
    /// size, or stands for one.
    #[inline(always)]
    pub fn features<S: Simd>(&mut self, simd: S, task: &Task<'_>, passes: usize, covers: bool) -> [f64; 17] {
        let Task { patch: patch @ Patch { histogram, .. }, needs } = task;
        let (len, bits, least, logs) = (self.counter.len(), patch.bits(), patch.least, &histogram.logs);
        let ([ones, totals], mut terms) =
            ([&mut self.ones, &mut self.totals].map(|own| room(own, histogram.len)), [0.0; 2]);
        for ((one, total), count) in ones.iter_mut().zip(&mut *totals).zip(&histogram.counts) {
            (*one, *total) = (count * passes as f64, count * passes as f64);
        }
        let [levels, sizes, counts] = self.columns.each_mut().map(|column| room(column, len));
        self.counter.drain(
            #[inline(always)]
            |at, code, times| {
                let (level, size, count) =
                    (least + (code as u32 & ((1 << bits) - 1)), (code >> bits) as i64 as f64, times as i64 as f64);
                let (rank, voxels) =
                    (histogram.ranks[level as usize] as usize, if covers { count * size } else { count });
                (levels[at], sizes[at], counts[at]) = (level.into(), size, count);
                (ones[rank], totals[rank]) = (ones[rank] - voxels, totals[rank] - voxels + count);
                terms[0] += logs.term(times);
            },
        );
        for (column, neutral) in [(&mut *levels, 1.0), (sizes, 1.0), (counts, 0.0)] {
            column[len..].fill(neutral);
        }

        let (one, origin, cells) = (f64x4::splat(simd, 1.0), f64::from(least), [&*levels, sizes, counts]);
        let [singles, single_low, single_high, single_squares, all, low, high, level_sum, level_squares, by_level] =
            sums(
                simd,
                [&histogram.levels, ones, totals],
                histogram.len,
                #[inline(always)]
                |[level, n, total]| {
                    let (square, above) = (level * level, level - origin);
                    let inverse = one / square;
                    [
                        n,
                        n * inverse,
                        n * square,
                        n * n,
                        total,
                        total * inverse,
                        total * square,
                        total * above,
                        total * above * above,
                        total * total,
                    ]
                },
            );
        let [small, large, small_low, small_high, large_low, large_high, size_sum, squares] = sums(
            simd,
            cells,
            len,
            #[inline(always)]
            |[level, size, n]| {
                let (high, small, large) = (level * level, n / (size * size), n * size * size);
                let low = one / high;
                [small, large, small * low, small * high, large * low, large * high, n * size, n * n]
            },
        );
        let mean_size = (singles + size_sum) / all;
        let [size_spread] = sums(
            simd,
            cells,
            len,
            #[inline(always)]
            |[_, size, n]| [n * (size - mean_size) * (size - mean_size)],
        );

        let mut by_size = singles * singles;
        if needs.sizes {
            self.counter.expect(u64::from(self.largest) + 1, 13 * patch.count);
            self.counter.add(
                sizes[..len].iter().zip(&*counts).map(|(&size, &count)| (size as i64 as u64, count as i64 as u64)),
            );
            self.counter.drain(|_, _, times| by_size += (times as i64 as f64).powi(2));
        }
        for &count in &ones[..if needs.cells { histogram.len } else { 0 }] {
            terms = [terms[1], terms[0] + logs.term(count as i64 as u64)];
        }
        [
            (singles + small) / all,
            (singles + large) / all,
            low / all,
            high / all,
            (single_low + small_low) / all,
            (single_high + small_high) / all,
            (single_low + large_low) / all,
            (single_high + large_high) / all,
            by_level / all,
            by_level / (all * all),
            by_size / all,
            by_size / (all * all),
            all / (passes * patch.count) as f64,
            variance(all, level_sum, level_squares),
            (size_spread + singles * (1.0 - mean_size) * (1.0 - mean_size)) / all,
            logs.entropy(terms[0] + terms[1], all as i64 as u64),
            (single_squares + squares) / (all * all),
        ]
    }
}
