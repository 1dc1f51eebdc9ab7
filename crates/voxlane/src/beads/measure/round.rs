//! How round a pattern is. Bands can be symmetric where there is no bead, as halfway between two; circles tell.
//!
//! Along circles about a bead, the picture hardly varies. That is also so near the top of any smooth hill, so it is
//! compared only with the variance between the circles that a steady rise or fall does not explain.

use std::f32::consts::PI;
use std::sync::LazyLock;

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::Spot;
use super::sums::{LANES, counting, load, total};

/// The circles, which lie closer near the centre, where neighbours matter least; and the samples on each.
const RINGS: usize = LANES;
const SPOKES: usize = LANES;
/// White noise in a sample has a ninth of the energy of its cell's twist. A little more is allowed for, as both scatter.
const NOISE: f32 = 1.25 / 9.0;
/// Beside a neighbour, a hill with less than this share of ripple may be the two together.
const RIPPLE: f32 = 0.15;
/// The energy along the circles, as a share of that between them, beyond which noise may have made the pattern: at the
/// least, and at the most, within a radius of 48 pixels.
const NOISIEST: [f32; 2] = [0.75, 3.0];

/// The sines and cosines of the spokes of even rings, and of the odd ones, which lie between them.
static DIRECTIONS: LazyLock<[[[f32; SPOKES]; 2]; 2]> = LazyLock::new(|| {
    let angles = |odd: usize| std::array::from_fn(|spoke| PI * (2 * spoke + odd) as f32 / SPOKES as f32);
    [0, 1].map(|odd| [angles(odd).map(f32::sin), angles(odd).map(f32::cos)])
});

/// Samples circles about `centre`, out to `limit` or the window's edge. A pattern that has failed before must be clearer.
#[inline(always)]
pub(super) fn roundness<S: Simd>(
    simd: S,
    pixels: &[f32],
    side: usize,
    centre: [f32; 2],
    limit: f32,
    has_failed: bool,
) -> Spot {
    let [y, x] = centre;
    let reach = y.min(x).min((side - 1) as f32 - y.max(x)).min(limit) - 0.01;
    if !(y + x).is_finite() || reach < 1.0 {
        return Spot::NONE;
    }
    let steps = (counting(simd, 0) + 0.5) * (1.0 / RINGS as f32);
    let radii = steps * reach * (steps * 0.6 + 0.4);
    let mut means = [0.0; RINGS];
    // For each spoke: the energies along the circles and of the twists, and the moments of a slope in the lighting.
    let [mut uneven, mut twists, mut downward, mut sideways] = [f32x16::splat(simd, 0.0); 4];
    for (ring, (mean, radius)) in means.iter_mut().zip(radii.to_array()).enumerate() {
        let [sines, cosines] = &DIRECTIONS[ring % 2];
        let (down, across) = (load(simd, sines) * radius, load(simd, cosines) * radius);
        let (values, twist) = sample(simd, pixels, side, down + y, across + x);
        *mean = total(values) / SPOKES as f32;
        let rest = values - *mean;
        uneven += rest * rest;
        twists += twist * twist;
        downward += rest * down;
        sideways += rest * across;
    }
    let (profile, ramp) = (centred(load(simd, &means)), centred(radii));
    let (energy, rise) = (SPOKES as f32 * total(profile * profile), total(profile * ramp));
    let ripple = energy - SPOKES as f32 * rise * (rise / total(ramp * ramp));
    let lever = total(radii * radii) * (SPOKES / 2) as f32;
    let (downward, sideways) = (total(downward), total(sideways));
    let uneven = total(uneven) - downward * (downward / lever) - sideways * (sideways / lever);
    let noisiest = if has_failed { NOISIEST[0] } else { (reach / 16.0).clamp(NOISIEST[0], NOISIEST[1]) };
    let least_ripple = if limit.is_finite() { RIPPLE * energy } else { 0.0 };
    let flaw = (uneven - NOISE * total(twists)).max(0.0) / ripple;
    let flaw = if ripple > least_ripple && uneven < noisiest * energy { flaw } else { f32::INFINITY };
    Spot { centre, strength: energy / (RINGS * SPOKES) as f32, flaw }
}

/// The values between four pixels, less the window's first; and their twists, which smooth patterns have little of.
#[inline(always)]
fn sample<S: Simd>(simd: S, pixels: &[f32], side: usize, y: f32x16<S>, x: f32x16<S>) -> (f32x16<S>, f32x16<S>) {
    let (rows, columns): (i32x16<S>, i32x16<S>) = (y.to_int(), x.to_int());
    let mut corners = [[0.0; LANES]; 4];
    for (lane, (row, column)) in rows.to_array().into_iter().zip(columns.to_array()).enumerate() {
        let cell = &pixels[row as usize * side + column as usize..][..side + 2];
        for (corner, at) in corners.iter_mut().zip([0, 1, side, side + 1]) {
            corner[lane] = cell[at];
        }
    }
    let (down, across) = (y - rows.to_float::<f32x16<S>>(), x - columns.to_float::<f32x16<S>>());
    let (first, third) = (load(simd, &corners[0]), load(simd, &corners[2]));
    let (top, bottom) = (load(simd, &corners[1]) - first, load(simd, &corners[3]) - third);
    let (upper, lower) = (first - pixels[0] + top * across, third - pixels[0] + bottom * across);
    (upper + (lower - upper) * down, top - bottom)
}

#[inline(always)]
fn centred<S: Simd>(values: f32x16<S>) -> f32x16<S> {
    values - total(values) / RINGS as f32
}
