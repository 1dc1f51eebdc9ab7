//! Means across a band of rows and a band of columns. A pixel that a band's edge cuts counts with its part inside.

use fearless_simd::{f32x16, prelude::*};

use super::sums::{LANES, counting, load, total};
use crate::cpu::{Level, vectorized};

/// The pixels `first..=last` of one axis, each taken as the interval from its index to the next.
struct Band {
    first: usize,
    last: usize,
    /// The parts of the first and the last pixel that count. The second is 0 if they are one pixel.
    ends: [f32; 2],
    width: f32,
}

impl Band {
    fn new(centre: f32, band: f32, len: usize) -> Option<Self> {
        let (low, high) = ((centre + 0.5 - 0.5 * band).max(0.0), (centre + 0.5 + 0.5 * band).min(len as f32));
        if centre.is_nan() || high <= low {
            return None;
        }
        let last = (high.ceil() as usize).min(len) - 1;
        let first = (low as usize).min(last);
        let ends = if first == last { [high - low, 0.0] } else { [(first + 1) as f32 - low, high - last as f32] };
        Some(Self { first, last, ends, width: high - low })
    }
}

/// Fills `along_y` with each row's mean over `band` columns about `centre`, and `along_x` with each column's mean
/// over as many rows.
pub(crate) fn projections(
    level: Level,
    pixels: &[f32],
    [height, width]: [usize; 2],
    centre: [f32; 2],
    band: f32,
    along_y: &mut [f32],
    along_x: &mut [f32],
) {
    let (Some(rows), Some(columns)) = (Band::new(centre[0], band, height), Band::new(centre[1], band, width)) else {
        along_y.fill(f32::NAN);
        along_x.fill(f32::NAN);
        return;
    };
    vectorized!(level, simd => {
        across_columns(simd, pixels, width, &columns, &mut along_y[..height]);
        across_rows(pixels, &rows, &mut along_x[..width]);
    });
}

#[inline(always)]
fn across_columns<S: Simd>(simd: S, pixels: &[f32], width: usize, band: &Band, means: &mut [f32]) {
    let inner = band.first + 1..band.last.max(band.first + 1);
    let (whole, rest) = (inner.len() / LANES * LANES, inner.len() % LANES);
    let (is_inside, zero) = (counting(simd, 0).simd_lt(f32x16::splat(simd, rest as f32)), f32x16::splat(simd, 0.0));
    for (y, mean) in means.iter_mut().enumerate() {
        let row = &pixels[y * width..];
        let tail = &row[inner.start + whole..];
        let mut lanes = match tail.len() {
            LANES.. => is_inside.select(load(simd, tail), zero),
            _ => is_inside.select(f32x16::from_fn(simd, |lane| tail.get(lane).copied().unwrap_or(0.0)), zero),
        };
        for chunk in row[inner.start..][..whole].as_chunks::<LANES>().0 {
            lanes += f32x16::from_slice(simd, chunk);
        }
        *mean = (total(lanes) + (row[band.first] * band.ends[0] + row[band.last] * band.ends[1])) / band.width;
    }
}

#[inline(always)]
fn across_rows(pixels: &[f32], band: &Band, means: &mut [f32]) {
    let width = means.len();
    means.fill(0.0);
    for y in band.first + 1..band.last {
        for (sum, value) in means.iter_mut().zip(&pixels[y * width..]) {
            *sum += value;
        }
    }
    for ((mean, first), last) in means.iter_mut().zip(&pixels[band.first * width..]).zip(&pixels[band.last * width..]) {
        *mean = (*mean + (first * band.ends[0] + last * band.ends[1])) / band.width;
    }
}
