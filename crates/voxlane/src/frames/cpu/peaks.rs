//! Locates particles, after Crocker and Grier. `cuda/peaks.cuh` gives the same bits.
//!
//! A maximum is a pixel that none in the square around it exceeds, and that lies above a percentile of the positive
//! values. A disc starts on it, and moves a pixel at a time until its centre of mass is near its middle.

use fearless_simd::{f32x16, prelude::*};

use super::levels::survey;
use crate::cpu::{Grow, Level, stop, vectorized};
use crate::frames::peak::{Peak, Search};

/// A disc moves while its centre of mass lies this far from its middle, but is measured at most so often.
const OFF_CENTRE: f64 = 0.6;
const ROUNDS: usize = 10;
/// Values above the first are multiplied by the second, so that no sum overflows.
const HUGE: f32 = (1u64 << 60) as f32;
const SHRINK: f32 = 1.0 / (1u128 << 64) as f32;

/// Buffers that one thread reuses from window to window.
#[derive(Default)]
pub(super) struct Locator {
    /// The greatest value of each column of the squares around a row.
    tops: Vec<f32>,
    /// The places of the maxima, in raster order.
    maxima: Vec<u32>,
    values: Vec<f32>,
}

impl Locator {
    /// Adds a peak for each maximum to `found`. The image is used up.
    pub fn find(&mut self, level: Level, image: &mut [f32], width: usize, search: &Search, found: &mut Vec<Peak>) {
        vectorized!(level, simd => {
            let most = survey(simd, image).most;
            if most > 0.0 {
                let scale = if search.has_levels { 255.0 / most } else if most > HUGE { SHRINK } else { 1.0 };
                let positive = rescale(image, scale, search.has_levels);
                self.list_maxima(simd, image, width, search);
                let rank = (search.particles.percentile / 100.0 * positive.saturating_sub(1) as f64) as usize;
                let least = self.least_of_top(image, positive.saturating_sub(rank + 1));
                let window = Window { image, width, search, scale: scale.into() };
                for (number, &at) in self.maxima.iter().enumerate() {
                    stop::poll_row(number);
                    if window.image[at as usize] >= least {
                        found.add(window.refine(simd, at));
                    }
                }
            }
        });
    }

    #[inline(always)]
    fn list_maxima<S: Simd>(&mut self, simd: S, image: &[f32], width: usize, search: &Search) {
        let (height, radius) = (image.len() / width, search.particles.radius());
        let [back, ahead] = search.particles.square();
        self.maxima.clear();
        self.tops.clear();
        self.tops.fit(back + width.next_multiple_of(64) + ahead, 0.0);
        for y in radius..height.saturating_sub(radius) {
            stop::poll_row(y);
            let rows = &image[y.saturating_sub(back) * width..height.min(y + ahead + 1) * width];
            column_tops(simd, rows, &mut self.tops[back..][..width]);
            let end = width.saturating_sub(radius);
            for first in (radius..end).step_by(16) {
                let (values, top) = (load(simd, image, y * width + first), |x: usize| load(simd, &self.tops, back + x));
                let rival = top(first).max(top(first - 1)).max(top(first + 1));
                let mut bits = (values.simd_ge(rival) & values.simd_gt(0.0)).to_bitmask();
                bits &= (1 << (end - first).min(16)) - 1;
                while bits != 0 {
                    let x = first + bits.trailing_zeros() as usize;
                    let own = image[y * width + x];
                    if self.tops[x..=x + back + ahead].iter().fold(true, |is_top, &top| is_top & (top <= own)) {
                        self.maxima.add((y * width + x) as u32);
                    }
                    bits &= bits - 1;
                }
            }
        }
    }

    /// The least of the maxima's values that at most `allowed` pixels reach, or infinity. Each pass over the image
    /// tries three of them.
    #[inline(always)]
    fn least_of_top(&mut self, image: &[f32], allowed: usize) -> f32 {
        self.values.clear();
        self.values.add_all(self.maxima.iter().map(|&at| image[at as usize]));
        stop::sort_by_key(&mut self.values, |value| value.to_bits());
        self.values.dedup();
        let (mut low, mut high) = (0, self.values.len());
        while low < high {
            // Most maxima are bright, so the answer tends to lie low.
            let tried = [1, 4, 8].map(|part| low + (high - low) * part / 16);
            let (levels, mut reaching) = (tried.map(|index| self.values[index]), [0u32; 3]);
            for piece in stop::pieces(image.len()) {
                for &value in &image[piece] {
                    for (count, level) in reaching.iter_mut().zip(levels) {
                        *count += u32::from(value >= level);
                    }
                }
            }
            for (index, count) in tried.into_iter().zip(reaching) {
                if count as usize <= allowed { high = high.min(index) } else { low = index + 1 }
            }
        }
        self.values.get(high).copied().unwrap_or(f32::INFINITY)
    }
}

/// The 16 values from `first` on, with zeros beyond the end.
#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32], first: usize) -> f32x16<S> {
    match values[first..].first_chunk() {
        Some(whole) => f32x16::load_array_ref(simd, whole),
        None => f32x16::load_array(simd, std::array::from_fn(|lane| values.get(first + lane).copied().unwrap_or(0.0))),
    }
}

/// Scales the positive values and counts those that stay so. The others become 0, or NaN if they are not finite.
#[inline(always)]
fn rescale(image: &mut [f32], scale: f32, has_levels: bool) -> usize {
    let mut positive = 0u32;
    for piece in stop::pieces(image.len()) {
        for value in &mut image[piece] {
            let scaled = if *value > 0.0 { *value * scale } else { 0.0 };
            let rounded = if has_levels { scaled.trunc() } else { scaled };
            *value = if value.abs() < f32::INFINITY { rounded } else { f32::NAN };
            positive += u32::from(*value > 0.0);
        }
    }
    positive as usize
}

/// The greatest value in each column of some `rows`. A NaN takes no part.
#[inline(always)]
fn column_tops<S: Simd>(simd: S, rows: &[f32], tops: &mut [f32]) {
    let width = tops.len();
    if width < 64 {
        for (x, top) in tops.iter_mut().enumerate() {
            *top = rows[x..].iter().step_by(width).fold(0.0, |top, &value| if value > top { value } else { top });
        }
        return;
    }
    for first in (0..width).step_by(64) {
        // The last vectors overlap those before them.
        let first = first.min(width - 64);
        let mut best = [f32x16::splat(simd, 0.0); 4];
        for row in rows.chunks_exact(width) {
            for (best, values) in best.iter_mut().zip(row[first..][..64].as_chunks().0) {
                let values = f32x16::load_array_ref(simd, values);
                *best = values.simd_gt(*best).select(values, *best);
            }
        }
        for (best, to) in best.into_iter().zip(tops[first..][..64].as_chunks_mut().0) {
            best.store_array(to);
        }
    }
}

/// The sums over a disc of the values, and of their products with functions of their offsets from its middle.
#[derive(Default)]
struct Moments {
    mass: f64,
    first: [f64; 2],
    squared: f64,
    /// The cosine and the sine of twice the angle.
    turned: [f64; 2],
    top: f32,
}

struct Window<'a> {
    image: &'a [f32],
    width: usize,
    search: &'a Search,
    /// What its values were multiplied by.
    scale: f64,
}

impl Window<'_> {
    #[inline(always)]
    fn refine<S: Simd>(&self, simd: S, maximum: u32) -> Peak {
        let radius = self.search.particles.radius();
        let last = [self.image.len() / self.width, self.width].map(|len| len - 1 - radius);
        let mut middle = [maximum as usize / self.width, maximum as usize % self.width];
        let mut sums = self.moments(simd, middle);
        for _ in 1..ROUNDS {
            let moved = [0, 1].map(|axis| {
                let offset = sums.first[axis] / sums.mass;
                (middle[axis] + usize::from(offset > OFF_CENTRE) - usize::from(offset < -OFF_CENTRE))
                    .clamp(radius, last[axis])
            });
            if moved == middle {
                break;
            }
            middle = moved;
            sums = self.moments(simd, middle);
        }
        let around = sums.mass - f64::from(self.image[middle[0] * self.width + middle[1]]);
        let [cosine, sine] = sums.turned;
        Peak {
            position: [0, 1].map(|axis| middle[axis] as f64 + sums.first[axis] / sums.mass),
            mass: sums.mass / self.scale,
            size: (sums.squared / sums.mass).sqrt() as f32,
            ecc: if around > 0.0 { ((cosine * cosine + sine * sine).sqrt() / around) as f32 } else { 0.0 },
            signal: (f64::from(sums.top) / self.scale) as f32,
            rank: maximum,
        }
    }

    /// Adds up each column of the disc in `f32`, and then the columns in `f64`.
    #[inline(always)]
    fn moments<S: Simd>(&self, simd: S, [y, x]: [usize; 2]) -> Moments {
        let (diameter, radius) = (self.search.particles.diameter, self.search.particles.radius());
        let (pitch, zero) = (self.search.pitch(), f32x16::splat(simd, 0.0));
        let mut sums = Moments::default();
        for left in (0..diameter).step_by(16) {
            let [mut mass, mut first, mut second, mut cosine, mut sine, mut top] = [zero; 6];
            for row in 0..diameter {
                let table = |plane: usize| load(simd, &self.search.disc, (plane * diameter + row) * pitch + left);
                let values = load(simd, self.image, (y + row - radius) * self.width + x + left - radius);
                let values = table(0).simd_gt(0.0).select(values, zero);
                let down = row as f32 - radius as f32;
                mass += values;
                first += values * down;
                second += values * (down * down);
                cosine += values * table(1);
                sine += values * table(2);
                top = values.simd_gt(top).select(values, top);
            }
            for lane in 0..16.min(diameter - left) {
                let (column, across) = (f64::from(mass[lane]), (left + lane) as f64 - radius as f64);
                sums.mass += column;
                sums.first[0] += f64::from(first[lane]);
                sums.first[1] += column * across;
                sums.squared += f64::from(second[lane]) + column * (across * across);
                sums.turned[0] += f64::from(cosine[lane]);
                sums.turned[1] += f64::from(sine[lane]);
            }
            sums.top = sums.top.max(top.reduce_max());
        }
        sums
    }
}
