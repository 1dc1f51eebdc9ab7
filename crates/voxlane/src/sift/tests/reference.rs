//! SIFT with the default parameters, naively and in `f64`.

use std::f64::consts::TAU;

use crate::{Border, Keypoint};

type Image = Vec<Vec<f64>>;

fn image(height: usize, width: usize, pixel: impl Fn(usize, usize) -> f64) -> Image {
    (0..height).map(|y| (0..width).map(|x| pixel(y, x)).collect()).collect()
}

fn blur(from: &Image, sigma: f64) -> Image {
    let radius = (8.0 * sigma + 1.0).round() as isize / 2;
    let weights = Vec::from_iter((-radius..=radius).map(|x| (-0.5 * (x as f64 / sigma).powi(2)).exp()));
    let turned = |from: &Image| {
        image(from[0].len(), from.len(), |x, y| {
            let terms = (-radius..)
                .zip(&weights)
                .map(|(tap, w)| w * from[y][Border::Mirror.map(x as isize + tap, from[y].len()).unwrap()]);
            terms.sum::<f64>() / weights.iter().sum::<f64>()
        })
    };
    turned(&turned(from))
}

/// The offsets, magnitude and direction in turns of each gradient around a pixel.
fn gradients(level: &Image, [y, x]: [i32; 2], radius: i32) -> impl Iterator<Item = [f64; 4]> {
    let inner = move |at: i32, len: usize| (at - radius).max(1) as usize..((at + radius + 1) as usize).min(len - 1);
    inner(y, level.len()).flat_map(move |row| {
        inner(x, level[0].len()).map(move |column| {
            let (dx, dy) =
                (level[row][column + 1] - level[row][column - 1], level[row - 1][column] - level[row + 1][column]);
            [row as f64 - f64::from(y), column as f64 - f64::from(x), dx.hypot(dy), dy.atan2(dx) / TAU]
        })
    })
}

fn angles(level: &Image, at: [i32; 2], scale: f64) -> Vec<f64> {
    let mut votes = [0.0; 36];
    for [dy, dx, magnitude, turn] in gradients(level, at, (4.5 * scale).round() as i32) {
        for (step, share) in (-2..).zip([1.0, 4.0, 6.0, 4.0, 1.0]) {
            let weight = (-0.5 * (dy * dy + dx * dx) / (1.5 * scale).powi(2)).exp();
            votes[((36.0 * turn).round() as i32 + step).rem_euclid(36) as usize] += share * magnitude * weight;
        }
    }
    let peak = |bin: usize| {
        let [a, b, c] = [35, 0, 1].map(|step| votes[(bin + step) % 36]);
        let is_peak = b > a.max(c) && votes.iter().all(|other| b >= 0.8 * other);
        is_peak.then(|| (-10.0 * (bin as f64 + 0.5 * (a - c) / (a - 2.0 * b + c))).rem_euclid(360.0))
    };
    (0..36).filter_map(peak).collect()
}

fn descriptor(level: &Image, at: [i32; 2], scale: f64, angle: f64) -> Vec<f64> {
    let (mut values, (sin, cos), tent) =
        (vec![0.0; 128], (-angle.to_radians()).sin_cos(), |d: f64| (1.0 - d.abs()).max(0.0));
    for [dy, dx, magnitude, turn] in gradients(level, at, (11.0 * scale) as i32) {
        let [row, column] = [dx * sin + dy * cos, dx * cos - dy * sin].map(|offset| offset / (3.0 * scale));
        let weight = magnitude * (-(row * row + column * column) / 8.0).exp();
        for (cell, values) in values.chunks_mut(8).enumerate() {
            let share = weight * tent(row + 1.5 - (cell / 4) as f64) * tent(column + 1.5 - (cell % 4) as f64);
            for (bin, value) in values.iter_mut().enumerate().filter(|_| share > 0.0) {
                *value += share * tent((8.0 * (turn + angle / 360.0) - bin as f64 + 4.0).rem_euclid(8.0) - 4.0);
            }
        }
    }
    let length = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>().sqrt();
    let clipped = Vec::from_iter(values.iter().map(|value| value.min(0.2 * length(&values))));
    clipped.iter().map(|value| (512.0 * value / length(&clipped)).min(255.0)).collect()
}

/// The sample that a candidate at `[level, y, x]` settles on, the offset from there, and the response.
fn refine(levels: &[Image], mut at: [i32; 3]) -> Option<([i32; 3], [f64; 3], f64)> {
    let determinant = |m: [[f64; 3]; 3]| {
        (0..3)
            .map(|i| m[0][i] * (m[1][(i + 1) % 3] * m[2][(i + 2) % 3] - m[1][(i + 2) % 3] * m[2][(i + 1) % 3]))
            .sum::<f64>()
    };
    let limits = [1..4, 5..levels[0].len() as i32 - 5, 5..levels[0][0].len() as i32 - 5];
    for round in 0..5 {
        let d = |steps: &[(usize, i32)]| {
            let mut own = at;
            steps.iter().for_each(|&(axis, step)| own[axis] += step);
            let [level, y, x] = own.map(|at| at as usize);
            levels[level + 1][y][x] - levels[level][y][x]
        };
        let exceeds = |i: i32| (d(&[(0, i / 9 - 1), (1, i / 3 % 3 - 1), (2, i % 3 - 1)]) - d(&[])) * d(&[]) > 0.0;
        if round == 0 && (d(&[]).abs() <= 1.0 || (0..27).any(exceeds)) {
            return None;
        }
        let slope = [0, 1, 2].map(|a| (d(&[(a, 1)]) - d(&[(a, -1)])) / 2.0);
        let twist = |a, b| {
            (d(&[(a, 1), (b, 1)]) - d(&[(a, 1), (b, -1)]) - d(&[(a, -1), (b, 1)]) + d(&[(a, -1), (b, -1)])) / 4.0
        };
        let bend = [0, 1, 2]
            .map(|a| [0, 1, 2].map(|b| if a == b { d(&[(a, 1)]) + d(&[(a, -1)]) - 2.0 * d(&[]) } else { twist(a, b) }));
        let step = [0, 1, 2]
            .map(|a| -determinant([0, 1, 2].map(|b| if a == b { slope } else { bend[b] })) / determinant(bend));
        if step.iter().all(|part| part.abs() < 0.5) {
            let response = (d(&[]) + (0..3).map(|a| slope[a] * step[a] / 2.0).sum::<f64>()).abs() / 255.0;
            let is_corner = (bend[1][1] + bend[2][2]).powi(2) < 12.1 * (bend[1][1] * bend[2][2] - bend[1][2].powi(2));
            return (3.0 * response >= 0.04 && is_corner).then_some((at, step, response));
        }
        at = [0, 1, 2].map(|a| at[a].saturating_add(step[a].round() as i32));
        if !(0..3).all(|a| limits[a].contains(&at[a])) {
            return None;
        }
    }
    None
}

pub(super) fn sift(pixels: &[u8], [height, width]: [usize; 2]) -> Vec<(Keypoint, Vec<f64>)> {
    let pixel = |y: usize, x: usize| f64::from(pixels[(y / 2).min(height - 1) * width + (x / 2).min(width - 1)]);
    let doubled = image(2 * height, 2 * width, |y, x| {
        (pixel(y, x) + pixel(y + 1, x) + pixel(y, x + 1) + pixel(y + 1, x + 1)) / 4.0
    });
    let (mut base, mut found, sigma) =
        (blur(&doubled, 1.56f64.sqrt()), Vec::new(), |level: f64| 1.6 * (level / 3.0).exp2());
    for octave in -1.. {
        let (height, width, mut levels, grow) = (base.len(), base[0].len(), vec![base], 2f64.powi(octave));
        if height.min(width) <= 10 {
            break;
        }
        for level in (1..6).map(f64::from) {
            levels.push(blur(&levels[levels.len() - 1], (sigma(level).powi(2) - sigma(level - 1.0).powi(2)).sqrt()));
        }
        let all = (1..4).flat_map(|level| {
            (5..height as i32 - 5).flat_map(move |y| (5..width as i32 - 5).map(move |x| [level, y, x]))
        });
        let mut peaks = Vec::from_iter(all.filter_map(|at| refine(&levels, at)));
        peaks.sort_by_key(|peak| peak.0);
        peaks.dedup_by_key(|peak| peak.0);
        for ([level, y, x], step, response) in peaks {
            let (own, scale) = (&levels[level as usize], sigma(f64::from(level) + step[0]));
            for angle in angles(own, [y, x], scale) {
                let values = [
                    (f64::from(y) + step[1]) * grow,
                    (f64::from(x) + step[2]) * grow,
                    2.0 * scale * grow,
                    angle,
                    response,
                ];
                let described = descriptor(own, [y, x], scale, angle);
                let [y, x, size, angle, response] = values.map(|value| value as f32);
                found.push((Keypoint { y, x, size, angle, response, octave }, described));
            }
        }
        base = image(height / 2, width / 2, |y, x| levels[3][2 * y][2 * x]);
    }
    found
}
