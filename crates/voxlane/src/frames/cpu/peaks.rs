//! Locates particles, after Crocker and Grier. `cuda/peaks.cuh` gives the same bits.
//!
//! A maximum is a pixel that none in the square around it exceeds, and that lies above a percentile of the positive
//! values. A disc starts on it, and moves a pixel at a time until its centre of mass is near its middle.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};
use rayon::prelude::*;

use super::image::BAND;
use crate::cpu::{Grow, Level, memory, stop, vectorized};
use crate::frames::peak::{Peak, Search};
use crate::in_pool;

/// A disc moves while its centre of mass lies this far from its middle, but is measured at most so often.
const OFF_CENTRE: f64 = 0.6;
const ROUNDS: usize = 10;
/// Values from the first on are multiplied by the second, so that no sum overflows.
const HUGE: f32 = (1u64 << 60) as f32;
const SHRINK: f32 = 1.0 / (1u128 << 64) as f32;

/// Adds a peak for each maximum to `found`. The image is used up.
pub(super) fn find(level: Level, image: &mut [f32], width: usize, search: &Search, found: &mut Vec<Peak>) {
    let bands = Bands { rows: BAND.div_ceil(width), are_shared: image.len() > 4 * BAND };
    let len = bands.rows * width;
    let most = bands.map(image.chunks(len), |band| vectorized!(level, greatest(band)));
    let most = most.into_iter().fold(0.0, f32::max);
    let scale = match most {
        0.0 => return,
        _ if search.has_levels => 255.0 / most,
        HUGE.. => SHRINK,
        _ => 1.0,
    };
    let positive = bands.map(image.chunks_mut(len), |band| vectorized!(level, rescale(band, scale, search.has_levels)));
    let positive: usize = positive.into_iter().sum();

    let window = Window { image, width, search, scale: scale.into() };
    let tops = (0..image.len() / width).step_by(bands.rows);
    let maxima = bands.map(tops, |top| vectorized!(level, simd => window.maxima(simd, top..top + bands.rows)));
    let rank = (search.particles.percentile / 100.0 * positive.saturating_sub(1) as f64) as usize;
    let values = memory::collect(maxima.iter().flatten().map(|&at| image[at as usize]));
    let least = least_of_top(values, positive.saturating_sub(rank + 1), |levels| {
        let counts = bands.map(image.chunks(len), |band| vectorized!(level, count_reaching(band, levels)));
        std::array::from_fn(|i| counts.iter().map(|own| own[i] as usize).sum())
    });
    let refined = bands.map(maxima.iter(), |maxima| {
        let mut peaks = memory::with_capacity(maxima.len());
        vectorized!(level, simd => for (number, &at) in maxima.iter().enumerate() {
            stop::poll_row(number);
            if image[at as usize] >= least {
                peaks.push(window.refine(simd, at));
            }
        });
        peaks
    });
    refined.into_iter().for_each(|peaks| found.add_all(peaks));
}

/// A window is taken in bands of rows, which the cores share if it is large.
struct Bands {
    rows: usize,
    are_shared: bool,
}

impl Bands {
    fn map<B: Send, T: Send>(&self, bands: impl Iterator<Item = B>, work: impl Fn(B) -> T + Sync) -> Vec<T> {
        let bands = Vec::from_iter(bands);
        if self.are_shared {
            in_pool(|| bands.into_par_iter().map(&work).collect())
        } else {
            bands.into_iter().map(work).collect()
        }
    }
}

/// The least of `values` that at most `allowed` pixels reach, or infinity. `count` tries three at a time.
fn least_of_top(mut values: Vec<f32>, allowed: usize, count: impl Fn([f32; 3]) -> [usize; 3]) -> f32 {
    stop::sort_by_key(&mut values, |value| value.to_bits());
    values.dedup();
    let (mut low, mut high) = (0, values.len());
    while low < high {
        stop::poll_after(allowed);
        let tried = [1, 2, 3].map(|quarter| low + (high - low) * quarter / 4);
        for (index, reaching) in tried.into_iter().zip(count(tried.map(|index| values[index]))) {
            if reaching <= allowed { high = high.min(index) } else { low = index + 1 }
        }
    }
    values.get(high).copied().unwrap_or(f32::INFINITY)
}

#[inline(always)]
fn count_reaching(values: &[f32], levels: [f32; 3]) -> [u32; 3] {
    let mut counts = [0; 3];
    for &value in values {
        counts = [0, 1, 2].map(|i| counts[i] + u32::from(value >= levels[i]));
    }
    counts
}

/// Of the finite values and 0.
#[inline(always)]
fn greatest(values: &[f32]) -> f32 {
    // The bits of positive floats rise with them.
    let bits = values.iter().map(|value| value.to_bits() as i32);
    f32::from_bits(
        bits.fold(0, |most, bits| most.max(if bits < f32::INFINITY.to_bits() as i32 { bits } else { 0 })) as u32
    )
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
    for value in image {
        let scaled = if *value > 0.0 { *value * scale } else { 0.0 };
        let rounded = if has_levels { scaled.trunc() } else { scaled };
        *value = if value.abs() < f32::INFINITY { rounded } else { f32::NAN };
        positive += u32::from(*value > 0.0);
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
    /// The places of the maxima in these rows, in raster order.
    #[inline(always)]
    fn maxima<S: Simd>(&self, simd: S, rows: Range<usize>) -> Vec<u32> {
        let Self { image, width, search, .. } = *self;
        let (height, radius) = (image.len() / width, search.particles.radius());
        let [back, ahead] = search.particles.square();
        // The greatest value in each column of the squares around a row.
        let (mut tops, mut maxima) = (memory::zeros(back + width + ahead + 16), Vec::new());
        for y in rows.start.max(radius)..rows.end.min(height.saturating_sub(radius)) {
            stop::poll_row(y);
            let around = &image[y.saturating_sub(back) * width..height.min(y + ahead + 1) * width];
            column_tops(simd, around, &mut tops[back..][..width]);
            let end = width.saturating_sub(radius);
            for first in (radius..end).step_by(16) {
                let (values, near) = (load(simd, image, y * width + first), &tops[back + first - 1..]);
                let rival = load(simd, near, 0).max(load(simd, near, 1)).max(load(simd, near, 2));
                let mut bits = (values.simd_ge(rival) & values.simd_gt(0.0)).to_bitmask();
                bits &= (1 << (end - first).min(16)) - 1;
                while bits != 0 {
                    let x = first + bits.trailing_zeros() as usize;
                    let own = image[y * width + x];
                    if tops[x..=x + back + ahead].iter().fold(true, |is_top, &top| is_top & (top <= own)) {
                        maxima.add((y * width + x) as u32);
                    }
                    bits &= bits - 1;
                }
            }
        }
        maxima
    }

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
