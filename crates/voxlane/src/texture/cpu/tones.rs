//! The NGTDM. `cuda/tones.cu` has the same formulas.

use fearless_simd::{f64x4, prelude::*};

use super::sums::{WIDTH, pad, room, sums};
use super::walks::load;
use super::{LANES, Patch, in_pieces};
use crate::cpu::stop;

/// The coarseness where no voxel differs from its neighbours.
const COARSEST: f64 = 1e6;

#[derive(Default)]
pub(super) struct Tones {
    /// By rank: the voxels that have a neighbour, and the sum of their distances from their neighbours' mean.
    tallies: Vec<[f64; 2]>,
    /// The level and those two, wherever there is such a voxel.
    columns: [Vec<f64>; 3],
}

impl Tones {
    #[inline(always)]
    fn tally<S: Simd>(&mut self, simd: S, patch: &Patch<'_>) {
        let (lanes, zero, one) = (S::u32s::LEN, S::u32s::splat(simd, 0), S::u32s::splat(simd, 1));
        self.tallies.clear();
        self.tallies.resize(patch.histogram.len, [0.0; 2]);
        in_pieces(
            patch.layout.span(),
            #[inline(always)]
            |start, end| {
                for at in (start..end).step_by(lanes) {
                    let (own, mut sum, mut count) = (load(simd, patch.from(0), at), zero, zero);
                    for &offset in patch.neighbours {
                        let other = load(simd, patch.from(offset), at);
                        (sum, count) = (sum + other, count + other.min(one));
                    }
                    let (is_kept, scaled) = (own.min(count).simd_ge(one), own * count);
                    let mut found = [[0; LANES]; 3];
                    for (vector, to) in [own, scaled.max(sum) - scaled.min(sum), count].into_iter().zip(&mut found) {
                        vector.compress(is_kept).store_slice(&mut to[..lanes]);
                    }
                    let [levels, distances, counts] = &found;
                    for lane in 0..is_kept.to_bitmask().count_ones() as usize {
                        let tally = &mut self.tallies[patch.histogram.ranks[levels[lane] as usize] as usize];
                        *tally = [tally[0] + 1.0, tally[1] + f64::from(distances[lane]) / f64::from(counts[lane])];
                    }
                }
            },
        );
    }

    #[inline(always)]
    pub fn measure<S: Simd>(&mut self, simd: S, patch: &Patch<'_>) -> [f64; 5] {
        self.tally(simd, patch);
        let ([levels, counts, distances], mut len) =
            (self.columns.each_mut().map(|own| room(own, patch.histogram.len)), 0);
        for (&level, &[count, distance]) in patch.histogram.levels.iter().zip(&self.tallies) {
            (levels[len], counts[len], distances[len]) = (level, count, distance);
            len += usize::from(count > 0.0);
        }
        if len == 0 {
            return [f64::NAN; 5];
        }
        self.columns.iter_mut().for_each(|column| pad(column, len, 0.0));
        let columns @ [levels, counts, distances] = self.columns.each_ref().map(Vec::as_slice);
        let [voxels, distance, weighted] = sums(
            simd,
            columns,
            len,
            #[inline(always)]
            |[_, n, s]| [n, s, n * s],
        );

        // Each pair of levels counts twice. Only the levels that share a vector meet twice here.
        let (zero, mut totals) = (f64x4::splat(simd, 0.0), [0.0; 4]);
        for first in (0..len).step_by(WIDTH) {
            stop::poll_after(len * 64);
            let [level, n, s] = [levels, counts, distances].map(
                #[inline(always)]
                |column| f64x4::from_slice(simd, &column[first..][..WIDTH]),
            );
            let (mut own, mut halves) = ([zero; 4], [zero; 4]);
            for other in 0..len.min(first + WIDTH) {
                halves = if other == first { own } else { halves };
                let (gap, both) = ((level - levels[other]).abs(), n + counts[other]);
                own[0] += n * counts[other] * (gap * gap);
                own[1] += (level * n - levels[other] * counts[other]).abs();
                own[2] += gap * (n * s + counts[other] * distances[other]) / both;
                own[3] += both * (gap * gap);
            }
            for ((total, own), half) in totals.iter_mut().zip(own).zip(halves) {
                let both = n.simd_eq(zero).select(zero, own + half);
                *total += (both[0] + both[2]) + (both[1] + both[3]);
            }
        }
        let ([contrast, changes, complexity, strength], kinds) = (totals, len as f64);
        [
            if weighted > 0.0 { voxels / weighted } else { COARSEST },
            if len > 1 { contrast / (voxels * voxels * kinds * (kinds - 1.0)) * distance / voxels } else { 0.0 },
            if changes > 0.0 { weighted / changes } else { 0.0 },
            complexity / voxels,
            if distance > 0.0 { strength / voxels / distance } else { 0.0 },
        ]
    }
}
