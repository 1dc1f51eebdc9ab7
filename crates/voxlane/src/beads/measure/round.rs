//! How round a pattern is. Bands can be symmetric where there is no bead, as halfway between two; circles tell.

use std::f32::consts::PI;
use std::sync::LazyLock;

use super::Spot;

/// The circles, which lie closer near the centre, where neighbours matter least; and the samples on each.
const RINGS: usize = 16;
const SPOKES: usize = 16;
/// White noise in a sample has a ninth of the energy of its cell's twist. A little more is allowed for, as both scatter.
const NOISE: f32 = 1.25 / 9.0;
/// With more energy along the circles than so many times that between them, noise may have made the pattern.
const NOISIEST: f32 = 3.0;

/// The sines and cosines of the spokes of even rings, and of the odd ones, which lie between them.
static DIRECTIONS: LazyLock<[[[f32; SPOKES]; 2]; 2]> = LazyLock::new(|| {
    let angles = |odd: usize| std::array::from_fn(|spoke| PI * (2 * spoke + odd) as f32 / SPOKES as f32);
    [0, 1].map(|odd| [angles(odd).map(f32::sin), angles(odd).map(f32::cos)])
});

/// Samples circles about `centre`, out to `limit` or the window's edge.
#[inline(always)]
pub(super) fn roundness(pixels: &[f32], side: usize, centre: [f32; 2], limit: f32) -> Spot {
    let [y, x] = centre;
    let reach = y.min(x).min((side - 1) as f32 - y.max(x)).min(limit) - 0.01;
    if !(y + x).is_finite() || reach < 1.0 {
        return Spot::NONE;
    }
    let mut means = [0.0; RINGS];
    // For each spoke: the energies along the circles and of the twists, and the moments of a slope in the lighting.
    let [mut uneven, mut twists, mut downward, mut sideways] = [[0.0; SPOKES]; 4];
    let mut lever = 0.0;
    for (ring, mean) in means.iter_mut().enumerate() {
        let t = (ring as f32 + 0.5) / RINGS as f32;
        let radius = reach * t * (0.4 + 0.6 * t);
        let [sines, cosines] = &DIRECTIONS[ring % 2];
        let mut values = [0.0; SPOKES];
        for spoke in 0..SPOKES {
            let (value, twist) = sample(pixels, side, y + radius * sines[spoke], x + radius * cosines[spoke]);
            values[spoke] = value;
            twists[spoke] += twist * twist;
        }
        *mean = sum(values) / SPOKES as f32;
        for spoke in 0..SPOKES {
            let rest = values[spoke] - *mean;
            uneven[spoke] += rest * rest;
            downward[spoke] += rest * (radius * sines[spoke]);
            sideways[spoke] += rest * (radius * cosines[spoke]);
        }
        lever += radius * radius * (SPOKES / 2) as f32;
    }
    let overall = sum(means) / RINGS as f32;
    let energy = SPOKES as f32 * sum(means.map(|mean| (mean - overall) * (mean - overall)));
    let slope = |moments: [f32; SPOKES]| sum(moments) * (sum(moments) / lever);
    let uneven = sum(uneven) - slope(downward) - slope(sideways);
    let flaw =
        if uneven < NOISIEST * energy { (uneven - NOISE * sum(twists)).max(0.0) / energy } else { f32::INFINITY };
    Spot { centre, strength: energy / (RINGS * SPOKES) as f32, flaw }
}

/// The value between four pixels, less the window's first; and their twist, which smooth patterns have little of.
#[inline(always)]
fn sample(pixels: &[f32], side: usize, y: f32, x: f32) -> (f32, f32) {
    let (row, column) = (y as i32, x as i32);
    let cell = &pixels[row as usize * side + column as usize..][..side + 2];
    let (top, bottom) = (cell[1] - cell[0], cell[side + 1] - cell[side]);
    let upper = cell[0] - pixels[0] + top * (x - column as f32);
    let lower = cell[side] - pixels[0] + bottom * (x - column as f32);
    (upper + (lower - upper) * (y - row as f32), top - bottom)
}

#[inline(always)]
fn sum(values: [f32; 16]) -> f32 {
    let [a, b, c, d] = std::array::from_fn(|i| (values[i] + values[i + 8]) + (values[i + 4] + values[i + 12]));
    (a + c) + (b + d)
}
