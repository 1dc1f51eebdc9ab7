//! Gradients around a point. `cuda/sift.cuh` mirrors this file.

use std::f32::consts::TAU;
use std::ops::Range;

use fearless_simd::prelude::*;

use crate::cpu::prefetch_bytes;
use crate::sift::geometry::Plane;

/// The most lanes of a vector.
pub(super) const LANES: usize = 16;
/// The odd terms of the arctangent from 0 to 1, to within 1e-5 (Abramowitz and Stegun, 4.4.47).
const ARCTANGENT: [f32; 5] = [0.999_866, -0.330_299_5, 0.180_141, -0.085_133, 0.020_835_1];

/// # Safety
/// A vector must be readable there.
#[inline(always)]
pub(super) unsafe fn load<S: Simd>(simd: S, first: *const f32) -> S::f32s {
    // SAFETY: the caller vouches for it.
    S::f32s::from_slice(simd, unsafe { std::slice::from_raw_parts(first, S::f32s::LEN) })
}

/// The offsets within `radius` of `centre` at which an axis of `len` has a gradient.
#[inline(always)]
pub(super) fn offsets(centre: i32, radius: i32, len: u32) -> Range<i32> {
    (-radius).max(1 - centre)..(radius + 1).min(len as i32 - 1 - centre)
}

/// Asks for the pixels of a row at these offsets from `x`.
#[inline(always)]
pub(super) fn prefetch_row(plane: &Plane, y: i32, x: i32, columns: &Range<i32>) {
    prefetch_bytes(plane.at(y as usize, (x + columns.start) as usize).cast(), 4 * columns.len());
}

/// Fills `into` with a Gaussian at these offsets, and a vector of zeros.
pub(super) fn fill_bell(offsets: Range<i32>, sigma: f32, into: &mut Vec<f32>) {
    into.clear();
    into.extend(offsets.map(|offset| bell(offset, sigma)).chain([0.0; LANES]));
}

#[inline(always)]
pub(super) fn bell(offset: i32, sigma: f32) -> f32 {
    (-0.5 * (offset as f32 / sigma).powi(2)).exp()
}

/// The magnitudes from a pixel on, and the directions in turns from 0 to 1, counterclockwise as the image is shown.
///
/// # Safety
/// The pixel must have four neighbours in the plane, after which a vector must be readable.
#[inline(always)]
pub(super) unsafe fn gradients<S: Simd>(simd: S, plane: &Plane, y: i32, x: i32) -> (S::f32s, S::f32s) {
    let at = plane.at(y as usize, x as usize);
    // SAFETY: the caller vouches for the neighbours.
    let (dx, dy) = unsafe {
        (
            load(simd, at.add(1)) - load(simd, at.sub(1)),
            load(simd, at.sub(plane.pitch)) - load(simd, at.add(plane.pitch)),
        )
    };
    let (across, up) = (dx.abs(), dy.abs());
    let ratio = across.min(up) / (across.max(up) + 1e-30);
    let ([a, b, c, d, e], square) = (ARCTANGENT.map(|term| term / TAU), ratio * ratio);
    let turn = ((((square * e + d) * square + c) * square + b) * square + a) * ratio;
    let turn = across.simd_lt(up).select(-turn + 0.25, turn);
    let turn = dx.simd_lt(0.0).select(-turn + 0.5, turn);
    ((dx * dx + dy * dy).sqrt(), dy.simd_lt(0.0).select(-turn + 1.0, turn))
}
