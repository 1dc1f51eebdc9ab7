//! One row of a filtered window. `cuda/filters.cuh` gives the same bits.

use fearless_simd::{f32x16, prelude::*};

use crate::Border;
use crate::cpu::Grow;
use crate::frames::plan::Mean;

#[inline(always)]
fn reflect(index: isize, len: usize) -> usize {
    Border::Reflect.map(index, len).unwrap_or(0)
}

#[inline(always)]
pub(super) fn gaussian<S: Simd>(
    simd: S,
    image: &[f32],
    y: usize,
    weights: &[f32],
    line: &mut Vec<f32>,
    row: &mut [f32],
) {
    line.fit(line_len(weights, row.len()), 0.0);
    blur(simd, image, y, weights, line, row, |_| ());
}

#[inline(always)]
pub(super) fn bandpass<S: Simd>(
    simd: S,
    image: &[f32],
    y: usize,
    weights: &[f32],
    mean: &Mean,
    line: &mut Vec<f32>,
    row: &mut [f32],
) {
    #[inline(always)]
    fn divide(mean: &Mean, sums: &mut [f32]) {
        for sum in sums {
            *sum = if mean.is_whole { (*sum / mean.sum).trunc() } else { *sum / mean.sum };
        }
    }
    let width = row.len();
    line.fit(width + line_len(weights, width).max(line_len(&mean.weights, width)), 0.0);
    let (background, line) = line.split_at_mut(width);
    blur(simd, image, y, weights, line, row, |_| ());
    blur(
        simd,
        image,
        y,
        &mean.weights,
        line,
        background,
        #[inline(always)]
        |sums| divide(mean, sums),
    );
    divide(mean, background);
    for (value, background) in row.iter_mut().zip(background) {
        *value -= *background;
    }
}

fn line_len(weights: &[f32], width: usize) -> usize {
    (weights.len() - 1).next_multiple_of(16) + width + weights.len() - 1
}

/// Filters down the columns into `line`, lets `between` change the results, and filters along them.
#[inline(always)]
fn blur<S: Simd>(
    simd: S,
    image: &[f32],
    y: usize,
    weights: &[f32],
    line: &mut [f32],
    row: &mut [f32],
    between: impl FnOnce(&mut [f32]),
) {
    let (radius, width) = (weights.len() - 1, row.len());
    let (height, middle) = (image.len() / width, radius.next_multiple_of(16));
    let line = &mut line[..line_len(weights, width)];
    let columns = &mut line[middle..][..width];
    if y >= radius && y + radius < height {
        // SAFETY: all rows within the radius are in the image.
        unsafe { weigh(simd, image, weights, columns, |offset| (y as isize + offset) as usize * width) };
    } else {
        // SAFETY: a reflected row is in the image.
        unsafe { weigh(simd, image, weights, columns, |offset| reflect(y as isize + offset, height) * width) };
    }
    between(columns);
    for beyond in 0..radius {
        let mirrored = if beyond < width { beyond } else { reflect(beyond as isize, width) };
        line[middle - 1 - beyond] = line[middle + mirrored];
        line[middle + width + beyond] = line[middle + width - 1 - mirrored];
    }
    // SAFETY: the line reaches the radius beyond the row on both sides.
    unsafe { weigh(simd, line, weights, row, |offset| (middle as isize + offset) as usize) };
}

/// Fills `sums` with the weighted sum of the runs of `values` that `start` gives for each offset from the middle.
///
/// # Safety
/// For every offset within the weights, a run as long as `sums` must lie within `values`.
#[inline(always)]
unsafe fn weigh<S: Simd>(simd: S, values: &[f32], weights: &[f32], sums: &mut [f32], start: impl Fn(isize) -> usize) {
    macro_rules! in_vectors {
        ($count:literal) => {
            for first in (0..sums.len()).step_by(16 * $count) {
                // The last vectors overlap those before them.
                let first = first.min(sums.len() - 16 * $count);
                let run = |offset| {
                    // SAFETY: the vectors lie within a run, for which the caller vouches.
                    unsafe { &*values.as_ptr().add(start(offset) + first).cast::<[[f32; 16]; $count]>() }
                };
                let mut totals = [f32x16::splat(simd, weights[0]); $count];
                for (total, middle) in totals.iter_mut().zip(run(0)) {
                    *total *= f32x16::load_array_ref(simd, middle);
                }
                for (offset, &weight) in (1..).zip(&weights[1..]) {
                    for ((total, low), high) in totals.iter_mut().zip(run(-offset)).zip(run(offset)) {
                        *total += (f32x16::load_array_ref(simd, low) + f32x16::load_array_ref(simd, high)) * weight;
                    }
                }
                for (total, to) in totals.into_iter().zip(sums[first..][..16 * $count].as_chunks_mut().0) {
                    total.store_array(to);
                }
            }
        };
    }
    match sums.len() {
        64.. => in_vectors!(4),
        16.. => in_vectors!(1),
        _ => {
            for (x, sum) in sums.iter_mut().enumerate() {
                let pair = |offset: isize| values[start(-offset) + x] + values[start(offset) + x];
                let sides = (1..).zip(&weights[1..]);
                *sum =
                    sides.fold(values[start(0) + x] * weights[0], |sum, (offset, weight)| sum + pair(offset) * weight);
            }
        }
    }
}

/// The least or greatest value under a brush. From its outermost column inwards, `line` takes in the further rows that
/// the column reaches, and is then folded into the result from both sides.
#[inline(always)]
pub(super) fn extreme<const MAX: bool>(image: &[f32], y: usize, heights: &[u32], line: &mut Vec<f32>, row: &mut [f32]) {
    /// A NaN in `from` takes no part.
    #[inline(always)]
    fn fold<const MAX: bool>(into: &mut [f32], from: &[f32]) {
        for (best, &value) in into.iter_mut().zip(from) {
            *best = if (MAX && value > *best) || (!MAX && value < *best) { value } else { *best };
        }
    }
    let (width, nothing) = (row.len(), if MAX { f32::NEG_INFINITY } else { f32::INFINITY });
    let (radius, mut reach) = ((heights.len() - 1).min(width - 1), 0);
    line.clear();
    line.fit(width + 2 * radius, nothing);
    row.fill(nothing);
    for x in (0..=radius).rev() {
        while reach <= heights[x] as usize {
            for other in [y.wrapping_sub(reach), y + reach] {
                if other < image.len() / width {
                    fold::<MAX>(&mut line[radius..][..width], &image[other * width..]);
                }
            }
            reach += 1;
        }
        fold::<MAX>(row, &line[radius - x..]);
        fold::<MAX>(row, &line[radius + x..]);
    }
    for (best, &own) in row.iter_mut().zip(&image[y * width..]) {
        *best = if own.is_nan() { own } else { *best };
    }
}
