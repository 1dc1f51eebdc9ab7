//! The mean of each ring about a centre. A pixel at the distance `b + f` counts `1 - f` in bin `b` and `f` in the next.

use fearless_simd::{f32x4, f32x16, i32x16, prelude::*};

use super::Scratch;
use super::sums::{LANES, counting, load};
use crate::cpu::{Level, vectorized};

/// The centre is rounded to this part of a pixel. Offsets from it are then exact, which the GPU's sectors rely on.
const GRAIN: f32 = 1024.0;
/// Neighbours often share a ring. They add to different copies of its sums, so that none waits for another.
const COPIES: usize = 4;

/// A weighted value and its weight for a bin, then the same for the next bin.
type Share = [f32; 4];

#[derive(Default)]
pub(super) struct Buffers {
    /// The sums of each ring, and of one more for all that lies beyond.
    rings: Vec<[Share; COPIES]>,
    /// The share and the ring of each pixel of a row.
    shares: Vec<[Share; LANES]>,
    numbers: Vec<[i32; LANES]>,
}

/// Fills `profile`, a pixel a bin. A bin without pixels is NaN, and so are all if `centre` is.
pub(crate) fn radial(
    level: Level,
    pixels: &[f32],
    shape: [usize; 2],
    centre: [f32; 2],
    profile: &mut [f32],
    scratch: &mut Scratch,
) {
    if !centre.iter().all(|position| position.is_finite()) {
        return profile.fill(f32::NAN);
    }
    let (buffers, centre) = (&mut scratch.radial, centre.map(|position| (position * GRAIN).round_ties_even() / GRAIN));
    buffers.rings.clear();
    buffers.rings.resize(profile.len() + 1, Default::default());
    buffers.shares.resize(shape[1].div_ceil(LANES), Default::default());
    buffers.numbers.resize(shape[1].div_ceil(LANES), Default::default());
    vectorized!(level, simd => add_rows(simd, pixels, shape, centre, buffers));
    let mut from_inside = [0.0; 2];
    for (mean, ring) in profile.iter_mut().zip(&buffers.rings) {
        let [sum, weight, next @ ..]: [f32; 4] = std::array::from_fn(|i| ring.iter().map(|copy| copy[i]).sum());
        *mean = (sum + from_inside[0]) / (weight + from_inside[1]);
        from_inside = next;
    }
}

#[inline(always)]
fn add_rows<S: Simd>(simd: S, pixels: &[f32], [height, width]: [usize; 2], centre: [f32; 2], buffers: &mut Buffers) {
    let Buffers { rings, shares, numbers } = buffers;
    let (beyond, rings) = ((rings.len() - 1) as f32, &mut rings[..]);
    for y in 0..height {
        let rise = (y as f32 - centre[0]) * (y as f32 - centre[0]);
        let reach = (beyond * beyond - rise).max(0.0).sqrt();
        let (start, stop) = ((centre[1] - reach) as usize, ((centre[1] + reach + 1.0) as usize).min(width));
        if reach == 0.0 || start >= stop {
            continue;
        }
        let row = &pixels[y * width..];
        for ((x, shares), numbers) in (start..stop).step_by(LANES).zip(shares.iter_mut()).zip(numbers.iter_mut()) {
            let (run, values) = (counting(simd, x) - centre[1], load(simd, &row[x..]));
            let distance = (run * run + rise).sqrt().min(f32x16::splat(simd, beyond));
            let number: i32x16<S> = distance.to_int();
            number.store_slice(numbers);
            let outer = distance - number.to_float::<f32x16<S>>();
            let inner = -outer + 1.0;
            let (sums, weights) = ((values * inner).interleave(values * outer), inner.interleave(outer));
            let (low, high) = (sums.0.interleave(weights.0), sums.1.interleave(weights.1));
            let (shares, _) = shares.as_flattened_mut().as_chunks_mut::<LANES>();
            for (lanes, shares) in [low.0, low.1, high.0, high.1].into_iter().zip(shares) {
                lanes.store_slice(shares);
            }
        }
        let (shares, shares_left) = shares.as_flattened()[..stop - start].as_chunks::<COPIES>();
        let (numbers, numbers_left) = numbers.as_flattened()[..stop - start].as_chunks::<COPIES>();
        for (shares, numbers) in shares.iter().zip(numbers) {
            add(simd, rings, shares, numbers);
        }
        add(simd, rings, shares_left, numbers_left);
    }
}

#[inline(always)]
fn add<S: Simd>(simd: S, rings: &mut [[Share; COPIES]], shares: &[Share], numbers: &[i32]) {
    for (copy, (share, &number)) in shares.iter().zip(numbers).enumerate() {
        let sums = &mut rings[number as u32 as usize][copy];
        (f32x4::from_slice(simd, sums) + f32x4::from_slice(simd, share)).store_slice(sums);
    }
}
