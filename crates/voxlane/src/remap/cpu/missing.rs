//! Linear interpolation beside missing samples, for a chunk of cells at a time.
//!
//! It does in vectors what [`Coordinates::carefully`](crate::remap::interpolate::Coordinates::carefully) does, and leaves
//! the cells where that would not be as accurate.

use std::hint::select_unpredictable as select;

use super::CHUNK;
use crate::cpu::floats::Real;

/// Below this sum of weights, their rounding would show.
const LEAST_WEIGHT: f64 = 0.25;
/// Nearer to a sample, some weights of a cubic may be 0, and their samples then do not count.
const LEAST_FRACTION: f64 = 1e-4;

/// For each cell, the sums over the samples that are there.
pub(super) struct Sums<R> {
    /// The first of them that has weight, from which the others are measured.
    origins: [R; CHUNK],
    offsets: [R; CHUNK],
    weights: [R; CHUNK],
    /// How many of the stencil's samples are missing.
    missing: [R; CHUNK],
}

impl<R: Real> Sums<R> {
    #[inline(always)]
    pub fn new() -> Self {
        let zeros = [R::of(0.0); CHUNK];
        Self { origins: [R::of(f64::NAN); CHUNK], offsets: zeros, weights: zeros, missing: zeros }
    }

    /// Takes the row with the number `row` of the stencils, where NaN is missing. There are `fractions` for each axis.
    #[inline(always)]
    pub fn add<const TAPS: usize>(&mut self, mut row: usize, values: &[R], fractions: &[&[R]]) {
        let (zero, one, below) = (R::of(0.0), R::of(1.0), TAPS.saturating_sub(1) / 2);
        let weight = |tap: usize, t: R| select(tap == below, one - t, select(tap == below + 1, t, zero));
        let (across, others) = fractions.split_last().expect("there is an axis");
        let mut shares = [one; CHUNK];
        for along in others.iter().rev() {
            shares.iter_mut().zip(*along).for_each(|(share, &t)| *share *= weight(row % TAPS, t));
            row /= TAPS;
        }
        for (i, (values, &t)) in (0..CHUNK).zip(values.as_chunks::<TAPS>().0.iter().zip(*across)) {
            for (tap, &value) in values.iter().enumerate() {
                self.missing[i] += select(value.is_nan(), one, zero);
                if tap == below || tap == below + 1 {
                    let weight = select(value.is_nan(), zero, shares[i] * weight(tap, t));
                    self.origins[i] = select(self.origins[i].is_nan() & (weight > zero), value, self.origins[i]);
                    self.offsets[i] += select(weight > zero, weight * (value - self.origins[i]), zero);
                    self.weights[i] += weight;
                }
            }
        }
    }

    /// Replaces what it can of the `results` that are not finite, and marks the cells that have no sample at all.
    #[inline(always)]
    pub fn finish<const TAPS: usize>(mut self, fractions: &[&[R]], results: &mut [R], is_empty: &mut [bool; CHUNK]) {
        let (zero, all) = (R::of(0.0), R::of(TAPS.pow(fractions.len() as u32) as f64));
        for along in fractions.iter().filter(|_| TAPS == 4) {
            for (weight, &t) in self.weights.iter_mut().zip(*along) {
                *weight = select((t - R::of(0.5)).abs() < R::of(0.5 - LEAST_FRACTION), *weight, zero);
            }
        }
        for (i, result) in (0..CHUNK).zip(results) {
            let is_sure = (self.missing[i] > zero) & (self.weights[i] >= R::of(LEAST_WEIGHT));
            *result =
                select(is_sure & !result.is_finite(), self.origins[i] + self.offsets[i] / self.weights[i], *result);
            is_empty[i] |= self.missing[i] == all;
        }
    }
}
