//! The arguments of the two steps that locate particles, after Crocker and Grier (1996).

use std::f64::consts::SQRT_2;

use super::step::MAX_RADIUS;

const MAX_DIAMETER: usize = 255;

/// A [band-pass filter](super::Pipeline::bandpass): a Gaussian, less the mean over a square.
///
/// While the frames' type and the steps before make sure that values are whole numbers, it takes trackpy's integer
/// arithmetic, whose masses users know: the mean loses its fraction after each axis, and the threshold is 1.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Bandpass {
    pub(super) sigma: f64,
    pub(super) size: usize,
    pub(super) threshold: Option<f64>,
    pub(super) is_exact: bool,
}

impl Bandpass {
    /// Smooths noise with this `sigma`, and takes off the background over a square with the odd side `size`.
    pub fn new(sigma: f64, size: usize) -> Self {
        Self { sigma, size, threshold: None, is_exact: false }
    }

    /// Results below this become 0. By default it is 0, or in integer arithmetic 1.
    pub fn threshold(self, threshold: Option<f64>) -> Self {
        Self { threshold, ..self }
    }

    /// Whether whole numbers are treated like any others.
    pub fn exact(self, is_exact: bool) -> Self {
        Self { is_exact, ..self }
    }

    /// What is wrong, and the remedy.
    pub(super) fn fault(&self) -> Option<String> {
        let Self { sigma, size, threshold, .. } = *self;
        if !(0.0..=MAX_RADIUS / 4.0).contains(&sigma) {
            return Some(format!("the sigma is {sigma}; give a number from 0 to {}", MAX_RADIUS / 4.0));
        }
        if sigma >= size as f64 {
            return Some(format!("the size is {size}, but the sigma {sigma}; give the sigma first, and a larger size"));
        }
        if threshold.is_some_and(f64::is_nan) {
            return Some("the threshold is NaN; give a number".into());
        }
        odd("size", size, 2 * MAX_RADIUS as usize + 1)
    }

    /// The weight of each pixel along a side of the square. As a power of two it rounds nothing, and keeps sums finite.
    pub(super) fn weight(&self) -> f32 {
        1.0 / self.size.next_power_of_two() as f32
    }
}

/// The bright, round particles that [`peaks`](super::Pipeline::peaks) locates.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Particles {
    pub(super) diameter: usize,
    pub(super) min_mass: f64,
    pub(super) separation: Option<f64>,
    pub(super) percentile: f64,
}

impl Particles {
    /// Each is measured in a disc of this odd `diameter`, which should hold all of it.
    pub fn new(diameter: usize) -> Self {
        Self { diameter, min_mass: 0.0, separation: None, percentile: 64.0 }
    }

    /// Only those count whose values add up to more than this.
    pub fn min_mass(self, min_mass: f64) -> Self {
        Self { min_mass, ..self }
    }

    /// Of two that are closer than this, the lighter is dropped. By default it is one more than the diameter.
    pub fn separation(self, separation: Option<f64>) -> Self {
        Self { separation, ..self }
    }

    /// A particle's brightest pixel exceeds this percentile of the window's positive values. By default it is 64.
    pub fn percentile(self, percentile: f64) -> Self {
        Self { percentile, ..self }
    }

    /// What is wrong, and the remedy.
    pub(super) fn fault(&self) -> Option<String> {
        let Self { diameter, min_mass, percentile, .. } = *self;
        odd("diameter", diameter, MAX_DIAMETER).or_else(|| match self.least_distance() {
            _ if min_mass.is_nan() => Some("min_mass is NaN; give a number".into()),
            _ if !(0.0..100.0).contains(&percentile) => {
                Some(format!("the percentile is {percentile}; give a number from 0 to below 100"))
            }
            distance if !(1.0..=MAX_RADIUS).contains(&distance) => {
                Some(format!("the separation is {distance}; give a number from 1 to {MAX_RADIUS}"))
            }
            _ => None,
        })
    }

    pub(super) fn radius(&self) -> usize {
        self.diameter / 2
    }

    pub(super) fn least_distance(&self) -> f64 {
        self.separation.unwrap_or(self.diameter as f64 + 1.0)
    }

    /// How far the square in which a maximum is the brightest pixel reaches back and ahead. It is the largest that a
    /// circle of the separation's radius holds.
    pub(super) fn square(&self) -> [usize; 2] {
        let side = ((SQRT_2 * self.least_distance()) as usize).max(3);
        [(side - 1) / 2, side / 2]
    }
}

fn odd(what: &str, value: usize, most: usize) -> Option<String> {
    (value.is_multiple_of(2) || !(3..=most).contains(&value))
        .then(|| format!("the {what} is {value}; give an odd number of pixels from 3 to {most}"))
}

/// The least odd number that is not below a length in pixels.
pub(super) fn odd_above(pixels: f64) -> usize {
    (pixels * (1.0 - 1e-6)).ceil() as usize | 1
}
