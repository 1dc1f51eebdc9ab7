//! Otsu's level of a window's finite values.

use super::levels::{Survey, survey};
use crate::cpu::{Level, stop, vectorized};
use crate::stat::histogram::{BINS, Bins, FINE_BINS, Sample, Tally};
use crate::{Criterion, Result};

/// With so many bins for each pixel, sorting the pixels is quicker than visiting the bins.
const SPARSE: usize = 16;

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

struct Window<'a>(Level, &'a [f32]);

impl Sample for Window<'_> {
    fn count(&mut self, bins: Bins) -> Result<Vec<Tally>> {
        let Self(level, image) = *self;
        Ok(if bins.count <= BINS { bins.count_few(level, image).into() } else { bins.count_many(level, image) })
    }

    fn highest(&mut self, bins: Bins, bin: usize) -> Result<f64> {
        let lower = self.1.iter().filter(|&&value| bins.of(value) as usize <= bin);
        Ok(lower.fold(bins.least, |highest, &value| highest.max(value.into())))
    }
}

/// The most memory that a window of so many pixels takes.
pub(super) fn bytes(pixels: usize) -> usize {
    4 * FINE_BINS.min(SPARSE * pixels) + size_of::<Tally>() * FINE_BINS.min(pixels)
}

pub(super) fn level(level: Level, image: &[f32]) -> Result<f32> {
    let Survey { least, most, are_whole } = vectorized!(level, simd => survey(simd, image));
    if least >= most {
        return Ok(least);
    }
    let range = f64::from(most) - f64::from(least);
    let is_exact = are_whole && range < FINE_BINS as f64;
    Criterion::Otsu.level(&mut Window(level, image), [least.into(), range], is_exact).map(|level| level as f32)
}
