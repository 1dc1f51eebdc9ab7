//! All round patterns of a picture.
//!
//! About a bead, the gradient points along the radius, inward or outward. Squared as a complex number it loses that
//! sign, and with it the rings' spacing, so that it can be added up in cells and matched with one small kernel: the
//! orientation alignment transform of Krishnatreya and Grier. Its peaks are then measured as beads are.

use super::measure::{self, Hint, Scratch};
use super::pictures::Picture;
use super::{Point, distance};
use crate::cpu::{Level, memory, stop, vectorized};

/// The kernel's greatest radius, in pixels and in cells.
const WIDEST: usize = 32;
const CELLS: usize = 8;
/// A peak below this share of the highest round one is not measured.
const LOWEST: f32 = 0.03;
/// Centres that are nearer are those of one pattern.
pub(super) const SAME: f64 = 4.0;

/// A round pattern, or a peak of the transform that may be one.
#[derive(Clone, Copy)]
pub(super) struct Pattern {
    pub centre: Point,
    /// Its height, which grows with size and contrast.
    pub score: f32,
    /// As [`Spot::strength`](measure::Spot::strength).
    pub strength: f32,
}

/// What a picture shows.
pub(super) struct Patterns {
    /// By falling score.
    pub round: Vec<Pattern>,
    /// The other peaks: beads that overlap, and much else.
    pub doubtful: Vec<Point>,
}

/// The kernel's radius in pixels, for beads that suit this window.
fn radius(window: usize) -> usize {
    (window * 2 / 5).clamp(4, WIDEST)
}

/// The patterns that suit this window. The picture is at least as large as the window, and loses its
/// hot pixels.
pub(super) fn patterns(level: Level, picture: &mut Picture, window: usize) -> Patterns {
    picture.pixels = vectorized!(level, without_spikes(picture));
    let cell = radius(window).div_ceil(CELLS);
    let mut peaks = vectorized!(level, Cells::of(picture, cell, radius(window) / cell).peaks());
    stop::sort_by_key(&mut peaks, |peak| std::cmp::Reverse(peak.score.to_bits()));
    // No more beads fit in. The rest is noise.
    peaks.truncate(8 + picture.pixels.len() / (2 * radius(window).pow(2)));

    let (mut found, mut highest) = (Vec::<Pattern>::new(), 0.0f32);
    let (mut pixels, mut scratch) = (Vec::new(), Scratch::default());
    let mut doubtful = Vec::new();
    let side = window.min(4 * WIDEST);
    for peak in peaks {
        stop::poll();
        if peak.score < LOWEST * highest {
            break;
        }
        let corner = [0, 1].map(|i| (peak.centre[i] as usize).saturating_sub(side / 2).min(picture.size[i] - side));
        let rows = picture.pixels[corner[0] * picture.size[1] + corner[1]..].chunks(picture.size[1]);
        pixels.clear();
        rows.take(side).for_each(|row| pixels.extend_from_slice(&row[..side]));
        let expected = [0, 1].map(|i| (peak.centre[i] - corner[i] as f64) as f32);
        let hint = Hint { expected, limit: (side / 2).min(WIDEST) as f32 };
        let spot = measure::pinpoint(level, &pixels, side, hint, &mut scratch);
        let centre = [0, 1].map(|i| corner[i] as f64 + f64::from(spot.centre[i]));
        let is_there = spot.is_round() && distance(centre, peak.centre) < cell as f64 + 2.0;
        let in_frame = |place: Point| [0, 1].map(|i| place[i] + picture.corner[i] as f64);
        let centre = in_frame(centre);
        if !is_there {
            doubtful.push(in_frame(peak.centre));
        } else if !found.iter().any(|other| distance(other.centre, centre) < SAME) {
            highest = highest.max(peak.score);
            found.push(Pattern { centre, strength: spot.strength, ..peak });
        }
    }
    Patterns { round: found, doubtful }
}

/// Holds each pixel within the range of its four neighbours, which removes hot and dead ones.
#[inline(always)]
fn without_spikes(Picture { size: [height, width], pixels, .. }: &Picture) -> Vec<f32> {
    let mut calm = memory::zeros(pixels.len());
    for (y, calm) in calm.chunks_exact_mut(*width).enumerate() {
        stop::poll_row(y);
        let rows = [y.abs_diff(1), y, if y + 1 < *height { y + 1 } else { y - 1 }];
        let [above, own, below] = rows.map(|y| &pixels[y * width..][..*width]);
        for x in 1..width - 1 {
            let (lower, higher) =
                (|a: f32, b: f32| if a < b { a } else { b }, |a: f32, b: f32| if a > b { a } else { b });
            let low = lower(lower(above[x], below[x]), lower(own[x - 1], own[x + 1]));
            let high = higher(higher(above[x], below[x]), higher(own[x - 1], own[x + 1]));
            calm[x] = lower(higher(own[x], low), high);
        }
        (calm[0], calm[width - 1]) = (calm[1], calm[width - 2]);
    }
    calm
}

/// The sums of the squared gradient in square cells, within a margin of zeros.
struct Cells {
    real: Vec<f32>,
    imaginary: Vec<f32>,
    /// A cell's side in pixels. The others count cells.
    side: usize,
    size: [usize; 2],
    margin: usize,
    pitch: usize,
}

impl Cells {
    #[inline(always)]
    fn of(Picture { size: [height, width], pixels, .. }: &Picture, side: usize, margin: usize) -> Self {
        let size = [height, width].map(|len| (len - 2) / side);
        let (pitch, len) = (size[1] + 2 * margin, size[1] * side);
        let mut planes = [(); 2].map(|()| memory::zeros::<f32>((size[0] + 2 * margin) * pitch));
        for row in 0..size[0] {
            stop::poll_row(row);
            let (mut real, mut imaginary) = (vec![0.0; len], vec![0.0; len]);
            for y in 1 + row * side..1 + (row + 1) * side {
                let line = |y: usize, x: usize| &pixels[y * width + x..][..len];
                let [above, below, left, right] = [line(y - 1, 1), line(y + 1, 1), line(y, 0), line(y, 2)];
                for x in 0..len {
                    let (down, across) = (below[x] - above[x], right[x] - left[x]);
                    real[x] += across * across - down * down;
                    imaginary[x] += 2.0 * across * down;
                }
            }
            for (plane, columns) in planes.iter_mut().zip([real, imaginary]) {
                let cells = plane[(row + margin) * pitch + margin..].iter_mut();
                cells.zip(columns.chunks_exact(side)).for_each(|(cell, columns)| *cell = columns.iter().sum());
            }
        }
        let [real, imaginary] = planes;
        Self { real, imaginary, side, size, margin, pitch }
    }

    /// The transform, in rows of the same pitch without a margin before them.
    #[inline(always)]
    fn scores(&self) -> Vec<f32> {
        const PIECE: usize = 2048;
        let (span, middle) = (2 * self.margin + 1, self.margin as f32);
        let mut scores = memory::zeros::<f32>((self.size[0] - 1) * self.pitch + self.size[1]);
        for (piece, scores) in scores.chunks_mut(PIECE).enumerate() {
            stop::poll();
            for (row, column) in (0..span * span).map(|tap| (tap / span, tap % span)) {
                let (y, x) = (row as f32 - middle, column as f32 - middle);
                let radius = (y * y + x * x).sqrt();
                if radius == 0.0 || radius > middle + 0.5 {
                    continue;
                }
                let [along, askew] = [x * x - y * y, 2.0 * x * y].map(|part| part / (radius * radius * radius));
                let first = piece * PIECE + row * self.pitch + column;
                for ((score, real), imaginary) in
                    scores.iter_mut().zip(&self.real[first..]).zip(&self.imaginary[first..])
                {
                    *score += real * along + imaginary * askew;
                }
            }
        }
        scores
    }

    /// In pixels of the picture.
    #[inline(always)]
    fn peaks(&self) -> Vec<Pattern> {
        let scores = self.scores();
        let inner = (1..self.size[0] - 1).flat_map(|y| (1..self.size[1] - 1).map(move |x| [y, x]));
        memory::collect(inner.filter_map(|[y, x]| {
            let at = y * self.pitch + x;
            let score = scores[at];
            let is_above = |middle: usize| scores[middle - 1..][..3].iter().all(|&other| score >= other);
            // The top of the parabola through three cells.
            let place = |cell: usize, step: usize| {
                let (before, after) = (score - scores[at - step], score - scores[at + step]);
                let shift = 0.5 * (before - after) / (before + after).max(f32::MIN_POSITIVE);
                (cell as f64 + f64::from(shift) + 0.5) * self.side as f64 + 0.5
            };
            let is_peak =
                score > 0.0 && score.is_finite() && [at, at - self.pitch, at + self.pitch].into_iter().all(is_above);
            is_peak.then(|| Pattern { centre: [place(y, self.pitch), place(x, 1)], score, strength: 0.0 })
        }))
    }
}
