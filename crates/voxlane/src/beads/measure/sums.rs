//! Sums in a fixed number of lanes, whose bits do not depend on the vector level.

use fearless_simd::{f32x16, prelude::*};

use crate::cpu::Grow;

pub(crate) const LANES: usize = 16;

/// The first [`LANES`] values.
#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, values: &[f32]) -> f32x16<S> {
    f32x16::from_slice(simd, &values[..LANES])
}

/// `values`, or a copy in `spare` if that is needed to load a vector at each of the first `len`.
#[inline(always)]
pub(super) fn loadable<'a>(values: &'a [f32], len: usize, spare: &'a mut Vec<f32>) -> &'a [f32] {
    if values.len() >= len + LANES {
        return values;
    }
    spare.clear();
    spare.make_room(len + LANES);
    spare.extend_from_slice(values);
    spare.resize(len + LANES, 0.0);
    spare
}

/// `first`, `first + 1` and so on.
#[inline(always)]
pub(super) fn counting<S: Simd>(simd: S, first: usize) -> f32x16<S> {
    f32x16::from_fn(simd, |lane| lane as f32) + first as i64 as f32
}

#[inline(always)]
pub(super) fn total<S: Simd>(lanes: f32x16<S>) -> f32 {
    let (low, high) = lanes.split();
    let (low, high) = (low + high).split();
    let [a, b, c, d] = (low + high).to_array();
    (a + c) + (b + d)
}

/// The sum of the products of `a` with the start of `b`.
#[inline(always)]
pub(crate) fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b[..a.len()].as_chunks::<LANES>());
    let mut lanes = f32x16::splat(simd, 0.0);
    for (a, b) in a.iter().zip(b) {
        lanes += f32x16::from_slice(simd, a) * f32x16::from_slice(simd, b);
    }
    let mut sum = total(lanes);
    for (a, b) in a_rest.iter().zip(b_rest) {
        sum += a * b;
    }
    sum
}
