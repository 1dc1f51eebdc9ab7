//! Finds the depth at which a calibration looks most like a radial profile. `beads.cuh` mirrors the matching.
//!
//! Profiles are made unit vectors, so that their product is their correlation with each bin weighted by its ring's
//! area. About each slice, the calibration is a cubic `T(t)` in the depth, fitted to its neighbours. From the slice
//! that matches best, Newton's method finds the `t` at which `profile . T(t) / |T(t)|` is largest.

use fearless_simd::{f32x16, prelude::*};

use super::measure::{LANES, dot};

/// The coefficients of a cubic.
const TERMS: usize = 4;
/// What follows the cubic in a slice's record: the 7 coefficients of `|T(t)|^2`, the depth as a sum of two floats, the
/// depth of one unit of `t`, and the least and greatest `t` allowed.
const TAIL: usize = 12;
/// The lowest correlation that counts as a match.
const MATCH: f32 = 0.8;
/// A cubic is fitted to 2 neighbours on each side, and to as many as `FARTHEST` while they are this `ALIKE`.
const ALIKE: f64 = 0.9;
const FARTHEST: usize = 6;
/// How far a depth may lie beyond the first or last slice, in steps between slices.
const MARGIN: f64 = 0.25;

/// Takes brightness and offset out of `profile`, and weights it. It becomes NaN if it is flat or not finite.
#[inline(always)]
pub(super) fn normalise<S: Simd>(simd: S, profile: &[f32], unit: &mut Vec<f32>) {
    let bins = profile.len() as f32;
    let sum: f32 = profile.iter().enumerate().map(|(bin, value)| bin as f32 * (value - profile[0])).sum();
    let mean = sum / (0.5 * bins * (bins - 1.0));
    unit.resize(profile.len(), 0.0);
    for (bin, (unit, value)) in (0u32..).zip(unit.iter_mut().zip(profile)) {
        *unit = (value - profile[0] - mean) * (bin as f32).sqrt();
    }
    let length = dot(simd, unit, unit).sqrt();
    unit.iter_mut().for_each(|value| *value /= length);
}

/// The table for matching, of slices by rising depth: for each bin the values of all slices, padded to whole vectors,
/// then a record for each slice.
pub(super) fn table(z: &[f64], units: &[Vec<f32>]) -> Vec<f32> {
    let (slices, bins) = (z.len(), units[0].len());
    let mut table = Vec::new();
    for bin in 0..bins {
        table.extend(units.iter().map(|unit| unit[bin]));
        table.resize(table.len().next_multiple_of(LANES), 0.0);
    }
    let units: Vec<Vec<f64>> = units.iter().map(|unit| unit.iter().map(|&value| value.into()).collect()).collect();
    let ends = [z[0] - MARGIN * (z[1] - z[0]), z[slices - 1] + MARGIN * (z[slices - 1] - z[slices - 2])];
    for own in 0..slices {
        let around = |reach: usize| {
            let first = own.saturating_sub(reach).min(slices.saturating_sub(5));
            first..(own + reach + 1).max(5).min(slices)
        };
        let is_alike = |reach: &usize| around(*reach).all(|other| product(&units[own], &units[other]) > ALIKE);
        let near = around((3..=FARTHEST).take_while(is_alike).last().unwrap_or(2));
        let step = (z[own] - z[own.saturating_sub(1)]).max(z[(own + 1).min(slices - 1)] - z[own]);
        let places: Vec<f64> = z[near.clone()].iter().map(|depth| (depth - z[own]) / step).collect();
        let cubic = fit_cubic(&places, &units[near.clone()]);
        let mut square = [0.0; 2 * TERMS - 1];
        for (i, j) in (0..TERMS).flat_map(|i| (0..TERMS).map(move |j| (i, j))) {
            square[i + j] += product(&cubic[i], &cubic[j]);
        }
        let low = if near.start == 0 { ends[0] } else { z[near.start] };
        let high = if near.end == slices { ends[1] } else { z[near.end - 1] };
        let rest = [z[own], z[own] - f64::from(z[own] as f32), step, (low - z[own]) / step, (high - z[own]) / step];
        table.extend(cubic.iter().flatten().chain(&square).chain(&rest).map(|&value| value as f32));
    }
    table
}

fn product(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The least-squares cubic through `values` at `places`, by orthogonal polynomials; a parabola if there are only three.
fn fit_cubic(places: &[f64], values: &[Vec<f64>]) -> [Vec<f64>; TERMS] {
    let mut cubic = [(); TERMS].map(|()| vec![0.0; values[0].len()]);
    // Each polynomial as its values at the places, followed by its coefficients.
    let (mut basis, count) = (Vec::<Vec<f64>>::new(), places.len());
    for power in 0..TERMS.min(count) {
        let coefficients = (0..TERMS).map(|term| f64::from(term == power));
        let mut new: Vec<f64> = places.iter().map(|place| place.powi(power as i32)).chain(coefficients).collect();
        for old in &basis {
            let overlap = product(&new[..count], old) / product(&old[..count], old);
            new.iter_mut().zip(old).for_each(|(new, old)| *new -= overlap * old);
        }
        let square = product(&new[..count], &new);
        for (weight, values) in new.iter().zip(values) {
            for (sums, coefficient) in cubic.iter_mut().zip(&new[count..]) {
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * weight * coefficient / square);
            }
        }
        basis.push(new);
    }
    cubic
}

/// The depth of a [normalised](normalise) profile, or NaN if it matches nowhere within the calibration.
#[inline(always)]
pub(super) fn matching<S: Simd>(simd: S, unit: &[f32], table: &[f32], slices: usize) -> f64 {
    let (bins, pitch) = (unit.len(), slices.next_multiple_of(LANES));
    let mut best = (f32::NEG_INFINITY, 0);
    for first in (0..slices).step_by(LANES) {
        let mut scores = f32x16::splat(simd, 0.0);
        for (bin, &value) in unit.iter().enumerate() {
            scores += f32x16::from_slice(simd, &table[bin * pitch + first..][..LANES]) * value;
        }
        for (slice, score) in (first..slices).zip(scores.to_array()) {
            if score > best.0 {
                best = (score, slice);
            }
        }
    }
    let (cubic, tail) = table[bins * pitch + best.1 * (TERMS * bins + TAIL)..].split_at(TERMS * bins);
    let mut overlap = [0.0; TERMS];
    for (term, overlap) in overlap.iter_mut().enumerate() {
        *overlap = dot(simd, unit, &cubic[term * bins..]);
    }
    between_slices(&overlap, tail)
}

fn between_slices(overlap: &[f32], tail: &[f32]) -> f64 {
    let (square, [z, z_rest, unit, least, most]) = (&tail[..7], [7, 8, 9, 10, 11].map(|at| tail[at]));
    let (mut t, mut is_match) = (0.0, false);
    for _ in 0..5 {
        let ([a, a1, a2], [n, n1, n2]) = (derivatives(overlap, t), derivatives(square, t));
        // The slope and the downward bend of ln(a) - ln(n) / 2.
        let (a1, n1) = (a1 / a, n1 / n);
        let (slope, bend) = (a1 - 0.5 * n1, (a1 * a1 - a2 / a) - 0.5 * (n1 * n1 - n2 / n));
        let step = slope / bend;
        is_match = bend > 0.0 && step.abs() < 0.1 && a > MATCH * n.sqrt();
        t += step.clamp(-1.0, 1.0);
    }
    if is_match && (least..=most).contains(&t) { f64::from(z) + f64::from(z_rest + t * unit) } else { f64::NAN }
}

/// A polynomial's value and first two derivatives at `t`.
fn derivatives(coefficients: &[f32], t: f32) -> [f32; 3] {
    coefficients.iter().rev().fold([0.0; 3], |[p, p1, p2], c| [p * t + c, p1 * t + p, p2 * t + 2.0 * p1])
}
