//! Otsu's level: the lowest that gives the two classes of a window's finite values the greatest variance between them.
//! `cuda/otsu.cuh` gives the same bits.
//!
//! Whole numbers get a bin each, if [`FINE_BINS`] hold them. Other values get [`BINS`], as in scikit-image, unless
//! outliers crowd the rest into a few of those. Then they get the fine bins, which always suffice: among at most 2^28
//! pixels, an outlier that lies farther off than 2^14 standard deviations of the rest is a class of its own.

use super::levels::{Survey, survey};
use crate::cpu::{Level, stop, vectorized};

const BINS: usize = 256;
const FINE_BINS: usize = 1 << 16;
/// With so many bins for each pixel, sorting the pixels is quicker than visiting the bins.
const SPARSE: usize = 16;

/// Equal steps from the least value.
#[derive(Clone, Copy)]
struct Bins {
    least: f64,
    scale: f64,
    count: usize,
}

/// A bin, and how many pixels it has.
type Tally = (i64, i64);

impl Bins {
    /// A value's bin, or `count` if it is not finite.
    #[inline(always)]
    fn of(self, value: f32) -> u32 {
        let (place, count) = ((f64::from(value) - self.least) * self.scale, f64::from(self.count as i32));
        let place = if value.is_finite() { place.min(count - 1.0) } else { count };
        // SAFETY: the place lies from 0 to the count.
        unsafe { place.to_int_unchecked::<i32>() as u32 }
    }

    /// Hands the pixels' bins to `take`, some at a time.
    #[inline(always)]
    fn of_all(self, level: Level, image: &[f32], mut take: impl FnMut(&[u32])) {
        let mut bins = [0u32; 256];
        for (row, values) in image.chunks(bins.len()).enumerate() {
            stop::poll_row(row);
            vectorized!(level, bins.iter_mut().zip(values).for_each(move |(bin, &value)| *bin = self.of(value)));
            take(&bins[..values.len()]);
        }
    }

    /// Of at most [`BINS`].
    fn count_few(self, level: Level, image: &[f32]) -> [Tally; BINS] {
        // Neighbours often share a bin, so they count in different copies.
        let mut copies = [[0u32; BINS + 1]; 4];
        Self { count: BINS, ..self }.of_all(level, image, |bins| {
            bins.iter().enumerate().for_each(|(i, &bin)| copies[i % 4][bin as usize] += 1);
        });
        std::array::from_fn(|bin| (bin as i64, copies.iter().map(|copy| i64::from(copy[bin])).sum()))
    }

    /// Only the bins that have pixels.
    fn count_many(self, level: Level, image: &[f32]) -> Vec<Tally> {
        if image.len() * SPARSE < self.count {
            let mut all = Vec::with_capacity(image.len());
            self.of_all(level, image, |bins| all.extend(bins.iter().filter(|&&bin| (bin as usize) < self.count)));
            all.sort_unstable();
            return all.chunk_by(u32::eq).map(|same| (same[0].into(), same.len() as i64)).collect();
        }
        let mut counts = vec![0u32; self.count + 1];
        self.of_all(level, image, |bins| bins.iter().for_each(|&bin| counts[bin as usize] += 1));
        (0..).zip(counts[..self.count].iter().copied().map(i64::from)).filter(|&(_, count)| count > 0).collect()
    }
}

/// The number of pixels, and the sum of their bins.
fn totals(tallies: &[Tally]) -> (i64, i64) {
    tallies.iter().fold((0, 0), |(all, sum), (bin, count)| (all + count, sum + bin * count))
}

/// The last bin of the lower class.
fn best_bin(tallies: &[Tally]) -> usize {
    let (all, sum) = totals(tallies);
    let (mut below, mut sum_below, mut best) = (0, 0, (0.0, 0));
    for &(bin, count) in tallies {
        (below, sum_below) = (below + count, sum_below + bin * count);
        let gap = (sum - sum_below) as f64 * below as f64 - sum_below as f64 * (all - below) as f64;
        let variance = gap * gap / (below * (all - below)).max(1) as f64;
        if variance > best.0 {
            best = (variance, bin);
        }
    }
    best.1 as usize
}

/// Whether the standard deviation is under 8 bins, and the best bin has over a sixteenth of the smaller class's pixels.
fn is_crowded(tallies: &[Tally; BINS], best: usize) -> bool {
    let ((all, sum), (below, _)) = (totals(tallies), totals(&tallies[..=best]));
    let (mean, squares) = (sum as f64 / all as f64, tallies.iter().map(|(bin, count)| bin * bin * count).sum::<i64>());
    squares as f64 / all as f64 - mean * mean < 64.0 && 16 * tallies[best].1 > below.min(all - below)
}

/// The most memory that a window of so many pixels takes.
pub(super) fn bytes(pixels: usize) -> usize {
    4 * FINE_BINS.min(SPARSE * pixels) + size_of::<Tally>() * FINE_BINS.min(pixels)
}

pub(super) fn level(level: Level, image: &[f32]) -> f32 {
    let Survey { least, most, are_whole } = vectorized!(level, simd => survey(simd, image));
    if least >= most {
        return least;
    }
    let (origin, range) = (f64::from(least), f64::from(most) - f64::from(least));
    if are_whole && range < FINE_BINS as f64 {
        let bins = Bins { least: origin, scale: 1.0, count: range as usize + 1 };
        let best = match bins.count {
            ..=BINS => best_bin(&bins.count_few(level, image)),
            _ => best_bin(&bins.count_many(level, image)),
        };
        return (origin + best as f64) as f32;
    }
    let [coarse, fine] = [BINS, FINE_BINS].map(|count| Bins { least: origin, scale: count as f64 / range, count });
    let tallies = coarse.count_few(level, image);
    let best = best_bin(&tallies);
    if !is_crowded(&tallies, best) {
        return (origin + (best as f64 + 0.5) / coarse.scale) as f32;
    }
    // The level is the highest value of the lower class, which may lie in a single bin.
    let best = best_bin(&fine.count_many(level, image)) as u32;
    image.iter().filter(|&&value| fine.of(value) == best).fold(least, |highest, &value| highest.max(value))
}
