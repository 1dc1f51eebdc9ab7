//! Extrema of the differences of Gaussians, refined and oriented. `cuda/extrema.cu` and `cuda/refine.cu` mirror it.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::gradient::{LANES, bell, fill_bell, gradients, load, offsets, prefetch_row};
use crate::cpu::{Level, prefetch, vectorized};
use crate::sift::Keypoint;
use crate::sift::geometry::{EDGE, MOVE, Octave, Plane, Tests};

const BINS: usize = 36;

pub(super) struct Search<'a> {
    pub level: Level,
    pub octave: &'a Octave,
    pub levels: usize,
    pub tests: Tests,
}

impl Search<'_> {
    /// Adds the keypoints that start in these rows.
    ///
    /// # Safety
    /// The octave's levels must be valid, with a row to spare.
    pub unsafe fn rows(&self, rows: Range<usize>, bell: &mut Vec<f32>, points: &mut Vec<Keypoint>) {
        let mut candidates = Vec::new();
        // SAFETY: the caller vouches for the levels, and candidates keep from the edges.
        unsafe {
            vectorized!(self.level, simd => self.extrema(simd, rows, &mut candidates));
            for candidate in candidates {
                let Some(([x, y, level], scale, point)) = self.refine(candidate) else { continue };
                let plane = self.octave.level(level as usize);
                let votes = vectorized!(self.level, simd => directions(simd, &plane, [y, x], scale, bell));
                points.extend(peaks(&votes).map(|angle| Keypoint { angle, ..point }));
            }
        }
    }

    /// Adds the x, y and level of each difference that is large, and no less extreme than its 26 neighbours.
    ///
    /// # Safety
    /// As for [`Self::rows`].
    #[inline(always)]
    unsafe fn extrema<S: Simd>(&self, simd: S, rows: Range<usize>, found: &mut Vec<[i32; 3]>) {
        let (Octave { first, start, stop, .. }, lanes) = (self.octave, S::f32s::LEN);
        let (down, deeper) = (first.pitch as isize, (first.pitch * first.height as usize) as isize);
        for (y, level) in rows.flat_map(|y| (1..=self.levels).map(move |level| (y, level))) {
            let (row, stop, threshold) = (self.octave.level(level).at(y, 0), stop[1] as usize, self.tests.candidate);
            for x in (start[1] as usize..stop).step_by(lanes) {
                let at = row.wrapping_add(x);
                prefetch(at.wrapping_offset(2 * down + deeper).cast());
                macro_rules! difference {
                    ($offset:expr) => {
                        // SAFETY: the pixel keeps from the edges, and the caller vouches for what follows the last row.
                        unsafe { load(simd, at.offset($offset + deeper)) - load(simd, at.offset($offset)) }
                    };
                }
                let own = difference!(0);
                let (mut most, mut least) = (own, own);
                let mut alive = own.abs().simd_gt(threshold).to_bitmask() & ((1 << lanes.min(stop - x)) - 1);
                macro_rules! compare {
                    ($($offset:expr),*) => {
                        if alive == 0 {
                            continue;
                        }
                        $(let other = difference!($offset);
                        (most, least) = (most.max(other), least.min(other));)*
                        alive &= own.simd_gt(0.0).select(most, least).simd_eq(own).to_bitmask();
                    };
                }
                compare!(-1, 1, -down, down, -deeper, deeper);
                compare!(-down - 1, -down + 1, down - 1, down + 1);
                for other in [-deeper, deeper] {
                    compare!(
                        other - down - 1,
                        other - down,
                        other - down + 1,
                        other - 1,
                        other + 1,
                        other + down - 1,
                        other + down,
                        other + down + 1
                    );
                }
                while alive != 0 {
                    found.push([x + alive.trailing_zeros() as usize, y, level].map(|at| at as i32));
                    alive &= alive - 1;
                }
            }
        }
    }

    /// Moves a candidate to the peak of the quadratic through its neighbours, and tests it there. Gives the nearest
    /// sample, the scale in the octave's pixels, and the keypoint without its angle.
    ///
    /// # Safety
    /// As for [`Self::rows`].
    unsafe fn refine(&self, candidate: [i32; 3]) -> Option<([i32; 3], f32, Keypoint)> {
        let (Octave { first, corner, number, .. }, mut at) = (self.octave, candidate);
        let (down, deeper) = (first.pitch as isize, (first.pitch * first.height as usize) as isize);
        for _ in 0..5 {
            let centre = self.octave.level(at[2] as usize).at(at[1] as usize, at[0] as usize);
            // SAFETY: the sample keeps from the edges, and has a level below it and two above.
            let d = |offset: isize| unsafe { *centre.offset(offset + deeper) - *centre.offset(offset) };
            let [gx, gy, gs] = [1, down, deeper].map(|a| 0.5 * (d(a) - d(-a)));
            let [xx, yy, ss] = [1, down, deeper].map(|a| d(a) + d(-a) - 2.0 * d(0));
            let [xy, xs, ys] = [(1, down), (1, deeper), (down, deeper)]
                .map(|(a, b)| 0.25 * (d(a + b) - d(b - a) - d(a - b) + d(-a - b)));
            let [a, b, c] = [yy * ss - ys * ys, xs * ys - xy * ss, xy * ys - xs * yy];
            let [e, f, flat] = [xx * ss - xs * xs, xy * xs - xx * ys, xx * yy - xy * xy];
            let determinant = xx * a + xy * b + xs * c;
            let factor = if determinant == 0.0 { 0.0 } else { -1.0 / determinant };
            let step =
                [a * gx + b * gy + c * gs, b * gx + e * gy + f * gs, c * gx + f * gy + flat * gs].map(|v| v * factor);
            if step.iter().all(|part| part.abs() < 0.5) {
                let contrast = (d(0) + 0.5 * (gx * step[0] + gy * step[1] + gs * step[2])).abs();
                // The size must round back to this level.
                let scale =
                    self.tests.sigma * ((at[2] as f32 + step[2].clamp(-0.4999, 0.4999)) / self.levels as f32).exp2();
                let grow = 0.5 * (1 << number) as f32;
                let [x, y] = [0, 1].map(|axis| ((at[axis] + corner[1 - axis] as i32) as f32 + step[axis]) * grow);
                let point = Keypoint {
                    y,
                    x,
                    size: 2.0 * scale * grow,
                    angle: 0.0,
                    response: contrast / 255.0,
                    octave: *number as i32 - 1,
                };
                let is_corner = flat > 0.0 && (xx + yy) * (xx + yy) < self.tests.edge * flat;
                return (contrast >= self.tests.contrast && is_corner).then_some((at, scale, point));
            }
            if !step.iter().all(|part| part.abs() < 1e3) {
                return None;
            }
            at = std::array::from_fn(|axis| at[axis] + step[axis].round_ties_even() as i32);
            let is_near = |axis: usize, len: u32| {
                (EDGE as i32..len as i32 - EDGE as i32).contains(&at[axis])
                    && at[axis].abs_diff(candidate[axis]) <= MOVE as u32
            };
            if !(is_near(0, first.width) && is_near(1, first.height) && (1..=self.levels as i32).contains(&at[2])) {
                return None;
            }
        }
        None
    }
}

/// The histogram of the gradients' directions around a pixel.
///
/// # Safety
/// The plane must be valid, with a row to spare.
#[inline(always)]
unsafe fn directions<S: Simd>(
    simd: S,
    plane: &Plane,
    [y, x]: [i32; 2],
    scale: f32,
    across: &mut Vec<f32>,
) -> [f32; BINS] {
    let (radius, sigma, lanes) = ((4.5 * scale).round_ties_even() as i32, 1.5 * scale, S::f32s::LEN);
    // Neighbours mostly vote for one bin, so they take turns among copies, rather than wait for each other.
    let (columns, mut votes, mut bins, mut weights) =
        (offsets(x, radius, plane.width), [[0.0f32; 4]; 64], [0; LANES], [0.0; LANES]);
    fill_bell(columns.clone(), sigma, across);
    for dy in offsets(y, radius, plane.height) {
        let down = bell(dy, sigma);
        prefetch_row(plane, y + dy + 4, x, &columns);
        for (dx, across) in columns.clone().step_by(lanes).zip(across.chunks_exact(lanes)) {
            // SAFETY: the offsets keep from the edges.
            let ((magnitude, turn), across) =
                (unsafe { gradients(simd, plane, y + dy, x + dx) }, S::f32s::from_slice(simd, across));
            (turn * BINS as f32 + 0.5).to_int::<S::i32s>().store_slice(&mut bins[..lanes]);
            across.simd_gt(0.0).select(magnitude * across * down, across).store_slice(&mut weights[..lanes]);
            for lane in 0..lanes {
                votes[bins[lane] as usize % 64][lane % 4] += weights[lane];
            }
        }
    }
    let total = |bin: usize| votes[bin].iter().sum::<f32>();
    std::array::from_fn(|bin| total(bin) + if bin == 0 { total(BINS) } else { 0.0 })
}

/// The angles of the smoothed histogram's peaks that reach 80% of the highest.
fn peaks(votes: &[f32; BINS]) -> impl Iterator<Item = f32> {
    let around =
        |all: &[f32; BINS], bin: usize, step: usize| [all[(bin + BINS - step) % BINS], all[(bin + step) % BINS]];
    let smooth: [f32; BINS] = std::array::from_fn(|bin| {
        let ([a, b], [c, d]) = (around(votes, bin, 2), around(votes, bin, 1));
        (a + b) + 4.0 * (c + d) + 6.0 * votes[bin]
    });
    let least = 0.8 * smooth.iter().fold(0.0f32, |most, &own| most.max(own));
    (0..BINS).filter_map(move |bin| {
        let ([before, after], own) = (around(&smooth, bin, 1), smooth[bin]);
        let angle = || 360.0 - 10.0 * (bin as f32 + 0.5 * (before - after) / (before - 2.0 * own + after));
        (own > before && own > after && own >= least).then(|| angle() % 360.0)
    })
}
