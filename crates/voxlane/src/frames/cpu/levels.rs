//! The levels of thresholds and the centroid, from a window's finite values. Every sum is one of integers, so
//! `cuda/levels.cuh` gives the same bits.

use fearless_simd::{f32x16, prelude::*};

use crate::cpu::{Level, stop, vectorized};
use crate::stat::digits::{digits, rounders, shrink, total};

/// Of the finite values. Without any, `least` is above `most`.
#[derive(Clone, Copy)]
pub(super) struct Survey {
    pub least: f32,
    pub most: f32,
    pub are_whole: bool,
}

#[inline(always)]
pub(super) fn survey<S: Simd>(simd: S, image: &[f32]) -> Survey {
    let ((chunks, rest), far) = (image.as_chunks::<16>(), f32x16::splat(simd, f32::INFINITY));
    let last = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(f32::NAN));
    let (mut least, mut most, mut fraction) = (far, -far, f32x16::splat(simd, 0.0));
    for chunk in chunks.iter().chain([&last]) {
        let values = f32x16::load_array_ref(simd, chunk);
        let is_finite = values.abs().simd_lt(far);
        (least, most) = (least.min(is_finite.select(values, far)), most.max(is_finite.select(values, -far)));
        fraction = fraction.max(is_finite.select(values - values.floor(), fraction));
    }
    Survey { least: least.reduce_min(), most: most.reduce_max(), are_whole: fraction.reduce_max() == 0.0 }
}

/// Sums of terms within ±1, at most as many as the window has pixels.
#[derive(Clone, Copy)]
struct Sums<const N: usize> {
    digits: [[u64; 2]; N],
    count: u64,
    rounders: [f64; 2],
}

impl<const N: usize> Sums<N> {
    #[inline(always)]
    fn new(image: &[f32]) -> Self {
        Self { digits: [[0; 2]; N], count: image.len() as u64, rounders: rounders(image.len() as u64) }
    }

    #[inline(always)]
    fn add(&mut self, terms: [f64; N]) {
        for (sum, term) in self.digits.iter_mut().zip(terms) {
            let [high, low] = digits(term, self.rounders);
            *sum = [sum[0].wrapping_add(high), sum[1].wrapping_add(low)];
        }
    }

    fn totals(self) -> [f64; N] {
        self.digits.map(|digits| total(digits, self.count))
    }
}

/// The mean plus `k` standard deviations.
pub(super) fn spread(level: Level, image: &[f32], k: f64) -> f32 {
    vectorized!(level, simd => {
        let Survey { least, most, .. } = survey(simd, image);
        let (least, scale) = (f64::from(least), shrink(f64::from(most) - f64::from(least)));
        let (mut sums, mut count) = (Sums::new(image), 0u64);
        for piece in stop::pieces(image.len()) {
            for &value in &image[piece] {
                let distance = if value.is_finite() { (f64::from(value) - least) * scale } else { 0.0 };
                sums.add([distance, distance * distance]);
                count += u64::from(value.is_finite());
            }
        }
        let [mean, square] = sums.totals().map(|sum| sum / count as f64);
        (least + (mean + k * (square - mean * mean).max(0.0).sqrt()) / scale) as f32
    })
}

pub(super) fn centroid(level: Level, image: &[f32], size: [usize; 2]) -> [f64; 2] {
    let unit = shrink(size[0].max(size[1]) as f64);
    vectorized!(level, simd => {
        let Survey { least, most, .. } = survey(simd, image);
        let (scale, mut sums) = (shrink(least.abs().max(most.abs()).into()), Sums::new(image));
        for (y, row) in image.chunks_exact(size[1]).enumerate() {
            stop::poll_row(y);
            for (x, &value) in row.iter().enumerate() {
                let weight = if value.is_finite() { f64::from(value) * scale } else { 0.0 };
                sums.add([weight, weight * (y as f64 * unit), weight * (f64::from(x as i32) * unit)]);
            }
        }
        let [mass, y, x] = sums.totals();
        [y, x].map(|moment| if mass == 0.0 { f64::NAN } else { moment / mass / unit })
    })
}
