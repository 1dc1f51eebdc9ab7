//! The mean of each ring about a centre. A pixel at the distance `b + f` counts `1 - f` in bin `b` and `f` in the next.
//!
//! Adding to a ring is the one step that lanes cannot share, so it is done once for three pixels above one another.
//! If the nearest of them lies in ring `b`, all are within 3 of it. With `c(k) = clamp(distance - b - k + 1, 0, 1)`,
//! a pixel counts `c(k) - c(k + 1)` in bin `b + k`. The sums of `c(0)` to `c(3)`, with and without the value, fill one
//! short vector, and the differences are taken at the end.

use fearless_simd::{f32x8, f32x16, i32x16, prelude::*};

use super::Scratch;
use super::sums::{LANES, counting, load, loadable};
use crate::cpu::{Aligned, Level, stop, vectorized};

/// The centre is rounded to this part of a pixel. Offsets from it are then exact, which the GPU's sectors rely on.
const GRAIN: f32 = 1024.0;
/// Neighbours often share a ring. They add to different copies of its sums, so that none waits for another.
const COPIES: usize = 4;
const ROWS: usize = 3;
/// Four weighted values, then their four weights.
const SHARE: usize = 8;

pub(super) struct Buffers {
    /// The sums of each ring, and of one more for all that lies beyond.
    rings: Aligned<f32>,
    /// The share and the ring of each column of the rows at hand.
    shares: Aligned<f32>,
    numbers: Aligned<i32>,
    spare: Vec<f32>,
}

impl Buffers {
    fn new(bins: usize, width: usize) -> Self {
        let (rings, columns) = (Aligned::zeros((bins + 1) * COPIES * SHARE), width.next_multiple_of(LANES));
        Self { rings, shares: Aligned::zeros(columns * SHARE), numbers: Aligned::zeros(columns), spare: Vec::new() }
    }

    fn bins(&self) -> usize {
        self.rings.len() / (COPIES * SHARE) - 1
    }
}

/// Fills `profile`, a pixel a bin. A bin without pixels is NaN, and so are all if `centre` is.
pub(crate) fn radial(
    level: Level,
    pixels: &[f32],
    [height, width]: [usize; 2],
    centre: [f32; 2],
    profile: &mut [f32],
    scratch: &mut Scratch,
) {
    if !centre.iter().all(|position| position.is_finite()) {
        return profile.fill(f32::NAN);
    }
    let centre = centre.map(|position| (position * GRAIN).round_ties_even() / GRAIN);
    scratch.radial.take_if(|buffers| buffers.bins() != profile.len() || buffers.numbers.len() < width);
    let buffers = scratch.radial.get_or_insert_with(|| Buffers::new(profile.len(), width));
    vectorized!(level, simd => {
        buffers.rings.fill(0.0);
        let grouped = height / ROWS * ROWS;
        for y in (0..grouped).step_by(ROWS) {
            stop::poll_row(y);
            add_rows::<_, ROWS>(simd, pixels, width, y, centre, buffers);
        }
        for y in grouped..height {
            add_rows::<_, 1>(simd, pixels, width, y, centre, buffers);
        }
        finish(simd, &buffers.rings, profile);
    });
}

#[inline(always)]
fn add_rows<S: Simd, const N: usize>(
    simd: S,
    pixels: &[f32],
    width: usize,
    y: usize,
    centre: [f32; 2],
    buffers: &mut Buffers,
) {
    let (beyond, zero) = (buffers.bins() as f32, f32x16::splat(simd, 0.0));
    let rises: [f32; N] = std::array::from_fn(|row| (y + row) as f32 - centre[0]).map(|offset| offset * offset);
    let reach = (beyond * beyond - rises.into_iter().fold(f32::INFINITY, f32::min)).max(0.0).sqrt();
    let (start, stop) = ((centre[1] - reach) as usize, ((centre[1] + reach + 1.0) as usize).min(width));
    if reach == 0.0 || start >= stop {
        return;
    }
    let (shares, numbers) = (buffers.shares.as_chunks_mut::<{ SHARE * LANES }>().0, buffers.numbers.as_chunks_mut().0);
    let chunks = (stop - start).div_ceil(LANES);
    let rows = loadable(&pixels[y * width..], N * width, &mut buffers.spare);

    let mut next = distances(simd, start, centre[1], rises);
    for (chunk, (shares, numbers)) in shares[..chunks].iter_mut().zip(numbers).enumerate() {
        // The roots take long, so they are started a turn ahead.
        let own = std::mem::replace(&mut next, distances(simd, start + (chunk + 1) * LANES, centre[1], rises));
        let mut nearest = zero + beyond;
        for distance in own {
            nearest = nearest.min(distance);
        }
        let number: i32x16<S> = nearest.to_int();
        number.store_array(numbers);
        // Adding to -0 costs nothing.
        let mut sums = [f32x16::splat(simd, -0.0); SHARE];
        for (row, distance) in own.into_iter().enumerate() {
            let values = load(simd, &rows[row * width + start + chunk * LANES..]);
            let past = distance - number.to_float::<f32x16<S>>();
            let (to_one, to_two) = (past.min(zero + 1.0), past.min(zero + 2.0));
            for (k, part) in [zero + 1.0, to_one, to_two - to_one, past - to_two].into_iter().enumerate() {
                sums[k] += values * part;
                sums[k + SHARE / 2] += part;
            }
        }
        for (lanes, shares) in riffle(riffle(riffle(sums))).into_iter().zip(shares.as_chunks_mut::<LANES>().0) {
            lanes.store_array(shares);
        }
    }

    let rings = buffers.rings.as_chunks_mut::<SHARE>().0.as_chunks_mut::<COPIES>().0;
    let (shares, shares_left) = buffers.shares.as_chunks::<SHARE>().0[..stop - start].as_chunks::<COPIES>();
    let (numbers, numbers_left) = buffers.numbers[..stop - start].as_chunks::<COPIES>();
    for (shares, numbers) in shares.iter().zip(numbers) {
        add(simd, rings, shares, numbers);
    }
    add(simd, rings, shares_left, numbers_left);
}

/// The distances from the centre of a vector of pixels from column `first` on, in each row.
#[inline(always)]
fn distances<S: Simd, const N: usize>(simd: S, first: usize, centre: f32, rises: [f32; N]) -> [f32x16<S>; N] {
    let run = counting(simd, first) - centre;
    let mut distances = [run * run; N];
    for (distance, rise) in distances.iter_mut().zip(rises) {
        *distance = (*distance + rise).sqrt();
    }
    distances
}

/// Interleaves the first half of all lanes with the second. Three times over, it gathers each lane's eight values.
#[inline(always)]
fn riffle<S: Simd>([a, b, c, d, e, f, g, h]: [f32x16<S>; SHARE]) -> [f32x16<S>; SHARE] {
    let (ae, bf, cg, dh) = (a.interleave(e), b.interleave(f), c.interleave(g), d.interleave(h));
    [ae.0, ae.1, bf.0, bf.1, cg.0, cg.1, dh.0, dh.1]
}

#[inline(always)]
fn add<S: Simd>(simd: S, rings: &mut [[[f32; SHARE]; COPIES]], shares: &[[f32; SHARE]], numbers: &[i32]) {
    for (copy, (share, &number)) in shares.iter().zip(numbers).enumerate() {
        let sums = &mut rings[number as u32 as usize][copy];
        (f32x8::load_array_ref(simd, sums) + f32x8::load_array_ref(simd, share)).store_array(sums);
    }
}

#[inline(always)]
fn finish<S: Simd>(simd: S, rings: &[f32], profile: &mut [f32]) {
    // The sum and the weight so far of this bin and the next three.
    let mut pending = [[0.0; 2]; SHARE / 2];
    for (mean, copies) in profile.iter_mut().zip(rings.chunks_exact(COPIES * SHARE)) {
        let mut ring = f32x8::splat(simd, 0.0);
        for copy in copies.as_chunks::<SHARE>().0 {
            ring += f32x8::load_array_ref(simd, copy);
        }
        for (kind, parts) in ring.to_array().chunks_exact(SHARE / 2).enumerate() {
            for (k, pending) in pending.iter_mut().enumerate() {
                pending[kind] += parts[k] - parts.get(k + 1).unwrap_or(&0.0);
            }
        }
        *mean = pending[0][0] / pending[0][1];
        pending = [pending[1], pending[2], pending[3], [0.0; 2]];
    }
}
