//! The GLCM. `cuda/pairs.cu` has the same formulas.
//!
//! The matrix is symmetric, so a pair is counted once: by its lower level, measured from the patch's least, and by the
//! difference to the other.

use fearless_simd::{f64x4, prelude::*};

use super::counter::Counter;
use super::sums::{Logs, WIDTH, room, sums, variance};
use super::{Average, LANES, PIECE, Patch, in_pieces};
use crate::texture::Spec;
use crate::texture::features::Needs;

#[derive(Default)]
pub(super) struct Pairs {
    /// The pairs of a piece.
    codes: Vec<u32>,
    counter: Counter,
    /// The cells of the matrix, or the pairs themselves if none is needed.
    cells: Vec<u32>,
    counts: Vec<u64>,
    /// For each of those: the sum of its levels, their difference, and the count.
    columns: [Vec<f64>; 3],
    logs: Logs,
}

impl Pairs {
    #[inline(always)]
    pub fn measure<S: Simd>(&mut self, simd: S, patch: &Patch<'_>, needs: &Needs, spec: &Spec) -> [f64; 25] {
        let (mut average, span, range) = (Average::EMPTY, patch.layout.span(), 1 << (2 * patch.bits()));
        let is_counted = needs.cells || needs.levels || needs.sizes || needs.sums || spec.merges || span > PIECE;
        let mut directions = patch.layout.directions(spec.distance, [true; 3]).peekable();
        self.codes.resize(PIECE + LANES, 0);
        while let Some(offset) = directions.next() {
            let mut len = 0;
            self.counter.expect(range, 13 * patch.count);
            let is_crowded =
                is_counted && self.counter.is_crowded(range, patch.count * if spec.merges { 13 } else { 1 });
            in_pieces(
                span - offset,
                #[inline(always)]
                |start, end| {
                    len = list(simd, patch, offset, start..end, &mut self.codes);
                    if is_crowded {
                        self.counter.tally(&self.codes[..len]);
                    } else if is_counted {
                        self.counter.add(self.codes[..len].iter().map(|&code| (code.into(), 1)));
                    }
                },
            );
            if spec.merges && directions.peek().is_some() {
                continue;
            }
            if is_crowded {
                self.counter.survey();
            }
            len = self.spread(patch.bits(), Some(len).filter(|_| !is_counted));
            if len > 0 {
                average.add(self.features(simd, patch, needs, len));
            }
        }
        average.mean()
    }

    /// Fills the columns from so many `listed` pairs, or else from the counter, and gives their length.
    #[inline(always)]
    fn spread(&mut self, bits: u32, listed: Option<usize>) -> usize {
        let len = listed.unwrap_or(self.counter.len());
        let [sums, differences, weights] = self.columns.each_mut().map(|column| room(column, len));
        if listed.is_some() {
            weights.fill(1.0);
        } else {
            if self.cells.len() < len + WIDTH {
                (self.cells, self.counts) =
                    (crate::cpu::memory::zeros(2 * len + WIDTH), crate::cpu::memory::zeros(2 * len));
            }
            let (cells, counts, weights) = (&mut self.cells[..len], &mut self.counts[..len], &mut weights[..len]);
            self.counter.drain(|at, code, times| {
                (cells[at], counts[at], weights[at]) = (code as u32, times, times as i64 as f64)
            });
        }
        weights[len..].fill(0.0);
        let cells = if listed.is_some() { &self.codes } else { &self.cells };
        for ((sum, difference), &code) in sums.iter_mut().zip(differences).zip(cells) {
            let (low, gap) = ((code & ((1 << bits) - 1)) as i32, (code >> bits) as i32);
            (*sum, *difference) = (low.wrapping_mul(2).wrapping_add(gap).into(), gap.into());
        }
        len
    }

    /// The entropy of what `codes` makes of the lower level and the difference of each of the `pairs`.
    #[inline(always)]
    fn entropy<const N: usize>(
        &mut self,
        bits: u32,
        (len, pairs): (usize, u64),
        codes: impl Fn(u32, u32) -> [u32; N],
    ) -> f64 {
        self.counter.expect(2 << bits, 2 * pairs as usize);
        for which in 0..N {
            let cells = self.cells[..len].iter().zip(&self.counts);
            self.counter
                .add(cells.map(|(&code, &times)| (codes(code & ((1 << bits) - 1), code >> bits)[which].into(), times)));
        }
        self.counter.entropy(&self.logs, N as u64 * pairs)
    }

    #[inline(always)]
    fn features<S: Simd>(&mut self, simd: S, patch: &Patch<'_>, needs: &Needs, len: usize) -> [f64; 25] {
        let columns = self.columns.each_ref().map(Vec::as_slice);
        let (zero, one, highest) = (f64x4::splat(simd, 0.0), f64x4::splat(simd, 1.0), f64::from(patch.most));
        macro_rules! sums {
            ($is_needed:expr, |$sum:pat_param, $gap:pat_param, $times:ident| $terms:expr) => {
                if $is_needed {
                    sums(
                        simd,
                        columns,
                        len,
                        #[inline(always)]
                        |[$sum, $gap, $times]| $terms,
                    )
                } else {
                    Default::default()
                }
            };
        }
        let [pairs, sum, sum_squares, gap, gap_squares] =
            sums!(true, |s, d, n| [n, n * s, n * s * s, n * d, n * d * d]);
        let share = 1.0 / pairs;
        let (sum_mean, sum_variance) = (sum / pairs, variance(pairs, sum, sum_squares));
        let [shade, prominence] = sums!(needs.clusters, |s, _, n| {
            let (away, square) = (s - sum_mean, (s - sum_mean) * (s - sum_mean));
            [n * away * square, n * square * square]
        });
        let [inverse] = sums!(needs.inverses[0], |_, d, n| [n / (one + d)]);
        let [inverse_normalized] = sums!(needs.inverses[1], |_, d, n| [n * highest / (d + highest)]);
        let [moment] = sums!(needs.inverses[2], |_, d, n| [n / (one + d * d)]);
        let [moment_normalized] =
            sums!(needs.inverses[3], |_, d, n| [n * (highest * highest) / (d * d + highest * highest)]);
        let [inverse_variance] =
            sums!(needs.inverses[4], |_, d, n| [d.simd_eq(zero).select(zero, n) / (d * d).max(one)]);
        // A cell of the diagonal has twice its count in the whole matrix, and any other has its count twice.
        let [squares, unequal] =
            sums!(needs.cells, |_, d, n| [n * d.simd_eq(zero).select(n + n, n), d.simd_eq(zero).select(zero, n)]);

        let (bits, cells, mut terms, mut greatest) = (patch.bits(), (len, pairs as i64 as u64), [0.0; 2], 0);
        let counted = if needs.cells { len } else { 0 };
        for (&code, &times) in self.cells[..counted].iter().zip(&self.counts) {
            terms = [terms[1], terms[0] + self.logs.term(times)];
            greatest = greatest.max(times << u32::from(code >> bits == 0));
        }
        let entropy = self.logs.entropy(terms[0] + terms[1], cells.1) + unequal * share;
        let marginal = if needs.levels { self.entropy(bits, cells, |low, gap| [low, low + gap]) } else { 0.0 };
        let gap_entropy = if needs.sizes { self.entropy(bits, cells, |_, gap| [gap]) } else { 0.0 };
        let sum_entropy = if needs.sums { self.entropy(bits, cells, |low, gap| [2 * low + gap]) } else { 0.0 };

        let (mean, contrast) = (0.5 * sum_mean + f64::from(patch.least), gap_squares / pairs);
        let (spread, covariance) = (0.25 * (sum_variance + contrast), 0.25 * (sum_variance - contrast));
        let (information, has_information) = ((2.0 * marginal - entropy).max(0.0), marginal > 0.0);
        [
            greatest as i64 as f64 * 0.5 / pairs,
            mean,
            spread,
            entropy,
            gap * share,
            variance(pairs, gap, gap_squares),
            gap_entropy,
            2.0 * mean,
            sum_variance,
            sum_entropy,
            0.5 * squares / (pairs * pairs),
            contrast,
            gap * share,
            inverse / pairs,
            inverse_normalized / pairs,
            moment / pairs,
            moment_normalized / pairs,
            inverse_variance * share,
            if spread > 0.0 { covariance / spread } else { 1.0 },
            covariance + mean * mean,
            sum_variance,
            shade * share,
            prominence * share,
            if has_information { -information / marginal } else { 0.0 },
            if has_information { (-(-2.0 * information).exp_m1()).sqrt() } else { 0.0 },
        ]
    }
}

/// Lists the pairs whose first voxel is at one of these `places`, and gives their number.
#[inline(always)]
fn list<S: Simd>(
    simd: S,
    patch: &Patch<'_>,
    offset: usize,
    places: std::ops::Range<usize>,
    codes: &mut [u32],
) -> usize {
    let (lanes, least, bits, mut len) = (S::u32s::LEN, S::u32s::splat(simd, patch.least), patch.bits(), 0);
    let [firsts, seconds] =
        [0, offset as isize].map(|own| &patch.from(own)[places.start..places.end.next_multiple_of(lanes)]);
    for (first, second) in firsts.chunks_exact(lanes).zip(seconds.chunks_exact(lanes)) {
        let (first, second) = (S::u32s::from_slice(simd, first), S::u32s::from_slice(simd, second));
        let (low, high) = (first.min(second), first.max(second));
        let is_pair = low.simd_ge(least);
        ((high - low) << bits | (low - least)).compress(is_pair).store_slice(&mut codes[len..][..lanes]);
        len += is_pair.to_bitmask().count_ones() as usize;
    }
    len
}
