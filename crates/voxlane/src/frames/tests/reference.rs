//! The naive meaning of each step, on one window.

use crate::frames::step::Step;
use crate::{Bandpass, Border, Brush, Operand, Threshold};

#[derive(Clone)]
pub(super) struct Image {
    pub values: Vec<f32>,
    pub size: [usize; 2],
}

impl Image {
    pub fn at(&self, y: isize, x: isize) -> Option<f32> {
        let inside = (0..self.size[0] as isize).contains(&y) && (0..self.size[1] as isize).contains(&x);
        inside.then(|| self.values[y as usize * self.size[1] + x as usize])
    }

    pub fn places(&self) -> impl Iterator<Item = (isize, isize)> + use<> {
        let [height, width] = self.size.map(|len| len as isize);
        (0..height).flat_map(move |y| (0..width).map(move |x| (y, x)))
    }

    pub fn map(&self, value: impl Fn(f32, isize, isize) -> f32) -> Self {
        Self { values: self.places().zip(&self.values).map(|((y, x), &own)| value(own, y, x)).collect(), ..*self }
    }

    fn finite(&self) -> impl Iterator<Item = f64> + Clone {
        self.values.iter().filter(|value| value.is_finite()).map(|&value| f64::from(value))
    }

    fn blur(&self, sigma: f64, axis: usize) -> Self {
        let radius = (4.0 * sigma + 0.5) as isize;
        let weight = |k: isize| if k == 0 { 1.0 } else { (-((k * k) as f64) / (2.0 * sigma * sigma)).exp() };
        let total: f64 = (-radius..=radius).map(weight).sum();
        self.weigh(&Vec::from_iter((0..=radius).map(|k| (weight(k) / total) as f32)), axis)
    }

    pub fn bandpass(&self, Bandpass { sigma, size, .. }: Bandpass, is_whole: bool) -> Self {
        // The power of two keeps the sums finite.
        let mean = |image: &Self, axis| {
            let sums = image.weigh(&vec![1.0 / 64.0; size / 2 + 1], axis);
            sums.map(|sum, _, _| sum / (size as f32 / 64.0))
                .map(|mean, _, _| if is_whole { mean.trunc() } else { mean })
        };
        let (background, least) = (mean(&mean(self, 0), 1), f32::from(is_whole));
        let passed = self.blur(sigma, 0).blur(sigma, 1).map(|own, y, x| own - background.at(y, x).unwrap());
        passed.map(|own, _, _| if own < least { 0.0 } else { own })
    }

    /// Rounds as the contract says: from the middle outwards, with each pair added first.
    fn weigh(&self, weights: &[f32], axis: usize) -> Self {
        let radius = weights.len() as isize - 1;
        self.map(|own, y, x| {
            let reflect = |index| Border::Reflect.map(index, self.size[axis]).unwrap() as isize;
            let at = |k| if axis == 0 { self.at(reflect(y + k), x) } else { self.at(y, reflect(x + k)) }.unwrap();
            (1..=radius).fold(own * weights[0], |sum, k| sum + (at(-k) + at(k)) * weights[k as usize])
        })
    }

    fn extreme(&self, brush: Brush, best: fn(f32, f32) -> f32) -> Self {
        let (reach, limit) = match brush {
            Brush::Disc(radius) => (radius as isize, radius * radius),
            Brush::Square(radius) => (radius as isize, f64::INFINITY),
        };
        let offsets = (-reach..=reach).flat_map(|y| (-reach..=reach).map(move |x| (y, x)));
        let offsets = Vec::from_iter(offsets.filter(|(y, x)| (y * y + x * x) as f64 <= limit));
        self.map(|own, y, x| {
            if own.is_nan() { own } else { offsets.iter().filter_map(|(i, j)| self.at(y + i, x + j)).fold(own, best) }
        })
    }

    pub fn level(&self, threshold: Threshold) -> f32 {
        let (least, most) = (self.finite().fold(f64::INFINITY, f64::min), self.finite().fold(f64::MIN, f64::max));
        let count = self.finite().count() as f64;
        match threshold {
            Threshold::Value(level) => level as f32,
            _ if least >= most => least as f32,
            Threshold::Spread(k) => {
                let mean = self.finite().sum::<f64>() / count;
                (mean + k * (self.finite().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt()) as f32
            }
            Threshold::Otsu if most - least < 65536.0 && self.finite().all(|value| value.fract() == 0.0) => {
                (least + otsu(self.finite().map(|value| value - least).collect())) as f32
            }
            Threshold::Otsu => {
                let bin = |value: f64, bins: f64| ((value - least) * (bins / (most - least))).floor().min(bins - 1.0);
                let binned = |bins: f64| self.finite().map(move |value| bin(value, bins));
                let (best, mean) = (otsu(binned(256.0).collect()), binned(256.0).sum::<f64>() / count);
                let deviation = (binned(256.0).map(|bin| (bin - mean).powi(2)).sum::<f64>() / count).sqrt();
                let below = binned(256.0).filter(|&bin| bin <= best).count() as f64;
                let at_level = binned(256.0).filter(|&bin| bin == best).count() as f64;
                if deviation >= 8.0 || at_level <= below.min(count - below) / 16.0 {
                    return (least + (best + 0.5) / (256.0 / (most - least))) as f32;
                }
                let best = otsu(binned(65536.0).collect());
                self.finite().filter(|&value| bin(value, 65536.0) <= best).fold(least, f64::max) as f32
            }
        }
    }

    /// After an image step. `operand` gives the window of an image.
    pub fn after(&self, step: &Step, operand: impl Fn(&Operand) -> Self) -> Self {
        match step {
            Step::Subtract(given) | Step::Divide(given) => {
                let (other, subtracts) = (operand(given), matches!(step, Step::Subtract(_)));
                self.map(
                    |own, y, x| if subtracts { own - other.at(y, x).unwrap() } else { own / other.at(y, x).unwrap() },
                )
            }
            Step::Scale(factor) => self.map(|own, _, _| own * *factor as f32),
            Step::Abs => self.map(|own, _, _| own.abs()),
            Step::Invert(top) => self.map(|own, _, _| top.unwrap() as f32 - own),
            Step::Clip(low, high) => self.map(|own, _, _| own.clamp(*low as f32, *high as f32)),
            Step::Gaussian(sigma) => self.blur(*sigma, 0).blur(*sigma, 1),
            Step::Threshold(threshold) => {
                let level = self.level(*threshold);
                self.map(|own, _, _| if own > level { own } else { 0.0 })
            }
            Step::Erode(brush) => self.extreme(*brush, f32::min),
            Step::Dilate(brush) => self.extreme(*brush, f32::max),
            Step::Open(brush) => self.extreme(*brush, f32::min).extreme(*brush, f32::max),
            Step::Close(brush) => self.extreme(*brush, f32::max).extreme(*brush, f32::min),
            _ => self.clone(),
        }
    }

    /// The centroid, and how far rounding may move it.
    pub fn centroid(&self) -> ([f64; 2], f64) {
        let finite = || self.places().zip(&self.values).filter(|(_, value)| value.is_finite());
        let moment = |axis: usize| finite().map(|((y, x), &value)| [y, x][axis] as f64 * f64::from(value)).sum::<f64>();
        let (mass, magnitude) = (self.finite().sum::<f64>(), self.finite().map(f64::abs).sum::<f64>());
        ([0, 1].map(|axis| moment(axis) / mass), 1e-8 * (magnitude / mass).powi(2))
    }

    /// The pixels of each blob, by flooding from its first one.
    pub fn blobs(&self, is_set: impl Fn(f32) -> bool, connectivity: u8) -> Vec<Vec<(isize, isize, f32)>> {
        let (mut left, mut blobs) = (self.clone(), Vec::new());
        let mut take = |y: isize, x: isize| {
            let value = left.at(y, x).filter(|&value| is_set(value))?;
            left.values[y as usize * self.size[1] + x as usize] = f32::NAN;
            Some((y, x, value))
        };
        let steps = [(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)];
        for (y, x) in self.places() {
            let (mut blob, mut done) = (Vec::from_iter(take(y, x)), 0);
            while let Some(&(y, x, _)) = blob.get(done) {
                blob.extend(steps[..connectivity.into()].iter().filter_map(|(i, j)| take(y + i, x + j)));
                done += 1;
            }
            blobs.extend((done > 0).then_some(blob));
        }
        blobs
    }
}

/// The lowest of some whole numbers that parts them into classes with the greatest variance between them.
fn otsu(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let (total, mut sum, mut splits) = (values.iter().sum::<f64>(), 0.0, Vec::new());
    for (index, pair) in values.windows(2).enumerate() {
        sum += pair[0];
        let (low, high) = ((index + 1) as f64, (values.len() - index - 1) as f64);
        splits.extend((pair[0] < pair[1]).then(|| (pair[0], low * high * (sum / low - (total - sum) / high).powi(2))));
    }
    let greatest = splits.iter().fold(0.0, |most, split| split.1.max(most));
    splits.iter().find(|split| split.1 >= greatest * (1.0 - 1e-14)).unwrap().0
}

/// Some of a blob's columns, each with its tolerance. Positions count from `corner`.
pub(super) fn describe(blob: &[(isize, isize, f32)], corner: [usize; 2]) -> Vec<(String, f64, f64)> {
    let area = blob.len() as f64;
    let ys = blob.iter().map(|pixel| (pixel.0 as usize + corner[0]) as f64);
    let xs = blob.iter().map(|pixel| (pixel.1 as usize + corner[1]) as f64);
    let values = blob.iter().map(|pixel| f64::from(pixel.2));
    let (y, x) = (ys.clone().sum::<f64>() / area, xs.clone().sum::<f64>() / area);
    let moment = |p, q| ys.clone().zip(xs.clone()).map(|(i, j)| (i - y).powi(p) * (j - x).powi(q)).sum::<f64>() / area;
    let (middle, gap) =
        ((moment(2, 0) + moment(0, 2)) / 2.0, ((moment(2, 0) - moment(0, 2)) / 2.0).hypot(moment(1, 1)));
    let (mass, magnitude) = (values.clone().sum::<f64>(), values.clone().map(f64::abs).sum::<f64>());
    let weighted =
        [("weighted_centroid_y", ys.clone().collect::<Vec<_>>()), ("weighted_centroid_x", xs.clone().collect())];
    let weighted = weighted.map(|(name, places)| {
        let moment = places.iter().zip(values.clone()).map(|(place, value)| place * value).sum::<f64>();
        (name, moment / mass, 1e-8 * (magnitude / mass).powi(2))
    });
    let columns = [
        ("area", area, 0.0),
        ("y", y, 1e-9),
        ("x", x, 1e-9),
        ("major", 4.0 * (middle + gap).sqrt(), 1e-6),
        ("minor", 4.0 * (middle - gap).max(0.0).sqrt(), 1e-4),
        ("start_y", ys.clone().fold(f64::MAX, f64::min), 0.0),
        ("start_x", xs.clone().fold(f64::MAX, f64::min), 0.0),
        ("stop_y", ys.fold(0.0, f64::max) + 1.0, 0.0),
        ("stop_x", xs.fold(0.0, f64::max) + 1.0, 0.0),
        ("intensity_mean", values.clone().sum::<f64>() / area, 1e-9 * values.clone().map(f64::abs).sum::<f64>() / area),
        ("intensity_min", values.clone().fold(f64::INFINITY, f64::min), 0.0),
        ("intensity_max", values.fold(f64::NEG_INFINITY, f64::max), 0.0),
    ];
    let columns = columns.into_iter().chain(weighted.into_iter().filter(|column| column.2 < 1.0));
    columns.map(|(name, value, tolerance)| (name.into(), value, tolerance)).collect()
}
