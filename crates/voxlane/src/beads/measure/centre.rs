//! The centre of symmetry of a window.
//!
//! A line `q` that is symmetric about `c` has the peak of its self-convolution `C(k) = sum q(i) q(k - i)` at `k = 2c`.
//! The peak is taken from `C` smoothed by a Gaussian of one lag, by a Newton step. That function is smooth between
//! the lags, so that, unlike a parabola through three of them, it has no pull toward whole pixels.

use fearless_simd::{f32x16, prelude::*};

use super::sums::{LANES, counting, dot, load, loadable, total};
use super::{Scratch, hot, projections};
use crate::cpu::{Grow, Level, stop, vectorized};

/// The most times that the bands and the taper are moved to the latest centre.
const PASSES: usize = 8;
/// A step, in pixels, after which another pass would change next to nothing.
const SETTLED: f32 = 0.05;
/// The lags that the Gaussian covers.
const LAGS: isize = 12;
/// The Gaussian at the lags 0 to 3, doubled where it stands for two.
const SMOOTHING: [f32; 4] = [1.0, 1.213_061_3, 0.270_670_56, 0.022_217_993];
/// A line of radius `r` has a centre if its even part has `exp(EVIDENCE / sqrt(r))` times the energy of its odd part.
/// For noise, the logarithm of that ratio has a standard deviation of about `3 / sqrt(r)`.
const EVIDENCE: f32 = 10.0;
/// An odd share of the energy below which more symmetry adds little merit.
const FLAWLESS: f32 = 0.01;

#[derive(Default)]
pub(super) struct Buffers {
    lines: [Vec<f32>; 2],
    /// A tapered line and its mirror image, each between zeros. Before that, they serve [`variances`].
    forward: Vec<f32>,
    backward: Vec<f32>,
}

/// The centre as `[y, x]`, or NaN if the window is blank, is not symmetric, or has a pixel that is not finite.
pub(crate) fn centre(level: Level, pixels: &[f32], shape: [usize; 2], band: f32, scratch: &mut Scratch) -> [f32; 2] {
    let buffers = &mut scratch.centre;
    survey(level, pixels, shape, buffers);
    let mut best = ([f32::NAN; 2], 0.0);
    for start in starts(level, shape, buffers) {
        let found = refine(level, pixels, shape, Scope { band, limit: f32::INFINITY }, start, buffers);
        best = if found.1 > best.1 { found } else { best };
    }
    best.0
}

/// The part of a window that counts about a centre.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    /// The width of the bands, and the distance at which their lines fade out unless the window ends sooner.
    pub band: f32,
    pub limit: f32,
}

/// Surveys a window, and replaces its [hot] pixels. False if they are too many, or if a pixel is not finite.
pub(super) fn clean(level: Level, pixels: &mut [f32], shape: [usize; 2], buffers: &mut Buffers) -> bool {
    for _ in 0..=hot::MOST {
        survey(level, pixels, shape, buffers);
        if !vectorized!(level, hot::replace_worst(pixels, shape, &buffers.lines[0], &mut buffers.forward)) {
            return buffers.lines[0].iter().fold(true, |all, variance| all & variance.is_finite());
        }
    }
    false
}

/// Leaves the [`variances`] in the lines.
fn survey(level: Level, pixels: &[f32], shape: [usize; 2], Buffers { lines, forward, backward }: &mut Buffers) {
    for (line, len) in lines.iter_mut().zip(shape) {
        line.clear();
        line.fit(len.next_multiple_of(LANES), 0.0);
    }
    forward.fit(lines[1].len(), 0.0);
    vectorized!(level, simd => variances(simd, pixels, shape, lines, forward, backward));
}

/// One or two first guesses at the centre of a window that has just been surveyed.
pub(super) fn starts(level: Level, shape: [usize; 2], buffers: &Buffers) -> impl Iterator<Item = [f32; 2]> + use<> {
    let lines = &buffers.lines;
    let starts = vectorized!(level, simd => {
        [centroids_of_excess(simd, &lines[0], shape[0]), centroids_of_excess(simd, &lines[1], shape[1])]
    });
    // Two humps in a line are a bead and its neighbour, or the sides of one large ring. Only the bands can tell.
    let is_ambiguous = (0..2).any(|axis| (starts[axis][0] - starts[axis][1]).abs() > shape[axis] as f32 / 16.0);
    (0..=usize::from(is_ambiguous)).map(move |start| starts.map(|axis| axis[start]))
}

/// The centre near `centre`, and the lower of its two merits, which is 0 unless both lines are symmetric.
pub(super) fn refine(
    level: Level,
    pixels: &[f32],
    shape: [usize; 2],
    Scope { band, limit }: Scope,
    mut centre: [f32; 2],
    Buffers { lines, forward, backward }: &mut Buffers,
) -> ([f32; 2], f32) {
    for (line, len) in lines.iter_mut().zip(shape) {
        line.fit(len.next_multiple_of(LANES), 0.0);
    }
    let mut merits = [0.0; 2];
    for pass in 0..PASSES {
        if !(0..2).all(|axis| radius(centre[axis], shape[axis]) >= 2.0) {
            return (centre, 0.0);
        }
        let [along_y, along_x] = lines;
        projections(level, pixels, shape, centre, band, along_y, along_x);
        let mut is_settled = pass > 0;
        for axis in 0..2 {
            let (old, len) = (centre[axis], shape[axis]);
            (centre[axis], merits[axis]) = vectorized!(level, simd => {
                let line = Tapered::new(simd, &lines[axis], len, old, limit, [&mut *forward, &mut *backward]);
                line.fit(simd, if pass == 0 { line.search(simd, old) } else { old })
            });
            is_settled &= (centre[axis] - old).abs() < SETTLED;
        }
        if is_settled {
            break;
        }
    }
    (centre, merits[0].min(merits[1]))
}

/// The distance to the first pixel outside.
fn radius(centre: f32, len: usize) -> f32 {
    (centre + 1.0).min(len as f32 - centre)
}

/// The variance of each row and each column, times its length. It is high wherever a bead is, bright or dark.
#[inline(always)]
fn variances<S: Simd>(
    simd: S,
    pixels: &[f32],
    [height, width]: [usize; 2],
    [rows, columns]: &mut [Vec<f32>; 2],
    sums: &mut [f32],
    spare: &mut Vec<f32>,
) {
    sums.fill(0.0);
    let (groups, rest) = rows[..height].as_chunks_mut::<4>();
    for (group, variances) in groups.iter_mut().enumerate() {
        stop::poll_row(4 * group);
        let rows = loadable(&pixels[group * 4 * width..], 4 * width, spare);
        *variances = add_rows(simd, rows, width, pixels[0], sums, columns);
    }
    for (y, variance) in (height / 4 * 4..).zip(rest) {
        [*variance] = add_rows(simd, loadable(&pixels[y * width..], width, spare), width, pixels[0], sums, columns);
    }
    for (squares, sum) in columns.iter_mut().zip(sums) {
        *squares -= *sum * *sum / height as f32;
    }
}

/// Adds the first `N` rows, less `origin`, to the columns' sums and squares, and gives the rows' own variances.
#[inline(always)]
fn add_rows<S: Simd, const N: usize>(
    simd: S,
    rows: &[f32],
    width: usize,
    origin: f32,
    column_sums: &mut [f32],
    column_squares: &mut [f32],
) -> [f32; N] {
    let zero = f32x16::splat(simd, 0.0);
    let (mut sums, mut squares) = ([zero; N], [zero; N]);
    let chunks = column_sums.as_chunks_mut::<LANES>().0.iter_mut().zip(column_squares.as_chunks_mut::<LANES>().0);
    for (chunk, (column_sums, column_squares)) in chunks.enumerate() {
        let is_inside = counting(simd, chunk * LANES).simd_lt(zero + width as f32);
        let (mut sum, mut square) = (load(simd, column_sums), load(simd, column_squares));
        for row in 0..N {
            let values = is_inside.select(load(simd, &rows[row * width + chunk * LANES..]) - origin, zero);
            sums[row] += values;
            squares[row] += values * values;
            sum += values;
            square += values * values;
        }
        sum.store_array(column_sums);
        square.store_array(column_squares);
    }
    let mut variances = [0.0; N];
    for (row, variance) in variances.iter_mut().enumerate() {
        *variance = total(squares[row]) - total(sums[row]) * total(sums[row]) / width as f32;
    }
    variances
}

/// The centroid of what lies above the line's mean: in ever better placed narrow windows, which leave out a neighbour
/// at the edge; and over all of it.
#[inline(always)]
fn centroids_of_excess<S: Simd>(simd: S, line: &[f32], len: usize) -> [f32; 2] {
    let (zero, chunks) = (f32x16::splat(simd, 0.0), line.as_chunks::<LANES>().0);
    let mut sum = zero;
    for values in chunks {
        sum += load(simd, values);
    }
    let (mean, mut centre) = (total(sum) / len as f32, 0.5 * (len - 1) as f32);
    let mut wide = centre;
    for (round, narrowness) in [0.0, 2.0, 3.0, 3.0, 3.0].into_iter().enumerate() {
        let (narrowness, mut mass, mut moment) = (narrowness / len as f32, zero, zero);
        for (chunk, values) in chunks.iter().enumerate() {
            let offset = counting(simd, chunk * LANES) - centre;
            let weight = (-(offset * narrowness) * (offset * narrowness) + 1.0).max(zero);
            let excess = (load(simd, values) - mean).max(zero) * weight * weight;
            mass += excess;
            moment += excess * offset;
        }
        *(if round == 0 { &mut wide } else { &mut centre }) += total(moment) / total(mass);
    }
    if mean.is_finite() { [centre, wide] } else { [f32::NAN; 2] }
}

/// A line without its baseline, fading to zero at the same distance on both sides of a centre.
struct Tapered<'a> {
    forward: &'a [f32],
    backward: &'a [f32],
    len: usize,
    /// The length in whole vectors, and that of the zeros before and after the mirror image.
    padded: usize,
    radius: f32,
    /// The lags that a search covers on each side.
    reach: usize,
}

impl<'a> Tapered<'a> {
    #[inline(always)]
    fn new<S: Simd>(
        simd: S,
        line: &[f32],
        len: usize,
        centre: f32,
        limit: f32,
        [forward, backward]: [&'a mut Vec<f32>; 2],
    ) -> Self {
        let (padded, radius, zero) = (line.len(), radius(centre, len).min(limit), f32x16::splat(simd, 0.0));
        forward.clear();
        forward.fit(padded + LANES, 0.0);
        backward.clear();
        backward.fit(3 * padded + 2 * LANES, 0.0);

        // The baseline is the straight line that fits best under the taper, so uneven lighting does not shift the peak.
        let mut sums = [zero; 5];
        for at in (0..padded).step_by(LANES) {
            let (offset, value) = (counting(simd, at) - centre, load(simd, &line[at..]) - line[0]);
            let ramp = ((-offset.abs() + radius) * (3.0 / radius)).max(zero).min(zero + 1.0);
            let weight = ramp * ramp * (ramp * -2.0 + 3.0);
            weight.store_slice(&mut forward[at..][..LANES]);
            let terms = [weight, weight * offset, weight * offset * offset, weight * value, weight * offset * value];
            for (sum, term) in sums.iter_mut().zip(terms) {
                *sum += term;
            }
        }
        let (w, wx, wxx, wv, wxv) = (total(sums[0]), total(sums[1]), total(sums[2]), total(sums[3]), total(sums[4]));
        let slope = (wxv - wx * (wv / w)) / (wxx - wx * (wx / w));
        let base = (wv - slope * wx) / w;
        for at in (0..padded).step_by(LANES) {
            let rest = load(simd, &line[at..]) - line[0] - ((counting(simd, at) - centre) * slope + base);
            let tapered = rest * load(simd, &forward[at..]);
            tapered.store_slice(&mut forward[at..][..LANES]);
            tapered.reverse().store_slice(&mut backward[2 * padded - at..][..LANES]);
        }
        Self { forward, backward, len, padded, radius, reach: (len / 4).min(limit as usize).max(2) }
    }

    /// The self-convolution at `lag`.
    #[inline(always)]
    fn convolved<S: Simd>(&self, simd: S, lag: isize) -> f32 {
        let start = (2 * self.padded + LANES - 1) as isize - lag;
        dot(simd, &self.forward[..self.padded], &self.backward[start as usize..])
    }

    /// The best centre, to half a pixel, within an eighth of the line of `near`, and half the limit.
    #[inline(always)]
    fn search<S: Simd>(&self, simd: S, near: f32) -> f32 {
        let (middle, reach) = ((2.0 * near + 0.5) as isize, self.reach as isize);
        let mut best = (f32::NEG_INFINITY, middle);
        for lag in (middle - reach).max(0)..(middle + reach).min(2 * self.len as isize - 1) {
            let value = self.convolved(simd, lag);
            if value > best.0 {
                best = (value, lag);
            }
        }
        0.5 * best.1 as f32
    }

    /// A better centre than `near`, and its merit: 0 unless the line is more symmetric there than noise, and else
    /// the peak's height over the share of the energy that is odd.
    #[inline(always)]
    fn fit<S: Simd>(&self, simd: S, near: f32) -> (f32, f32) {
        let first = (2.0 * near) as isize - (LAGS / 2 - 1);
        let (mut peak, mut slope, mut bend, mut energy) = (0.0, 0.0, 0.0, 0.0);
        for lag in first..first + LAGS {
            let offset = lag as f32 - 2.0 * near;
            let value = self.convolved(simd, lag) * (-0.5 * offset * offset).exp();
            peak += value;
            slope += value * offset;
            bend += value * (1.0 - offset * offset);
        }
        for (shift, weight) in SMOOTHING.into_iter().enumerate() {
            energy += weight * dot(simd, &self.forward[..self.padded], &self.forward[shift..]);
        }
        if bend > 0.0 {
            let is_symmetric = energy + peak > (energy - peak) * (EVIDENCE / self.radius.sqrt()).exp();
            (
                near + 0.5 * (slope / bend).clamp(-2.0, 2.0),
                if is_symmetric { peak * energy / (energy - peak + FLAWLESS * energy) } else { 0.0 },
            )
        } else {
            (f32::NAN, 0.0)
        }
    }
}
