//! The weights of a filter along one axis.
//!
//! Both devices compute `sum = fma(weight[k], value[k] ± value[-k], sum)` from the outermost `k` inwards, then add the
//! middle, and do so along x, y and z in turn. So they give the same bits.

use crate::Border;
use crate::cpu::floats::Real;
use crate::cpu::{memory, stop};

/// Half of a kernel, from its middle outwards.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Taps<R = f64> {
    pub weights: Vec<R>,
    /// Whether the half before the middle has the opposite sign.
    pub is_odd: bool,
}

/// Along z, y and x.
pub(crate) type Filter<R = f64> = [Taps<R>; 3];

impl<R> Taps<R> {
    pub fn radius(&self) -> usize {
        self.weights.len() - 1
    }
}

impl Taps {
    /// What leaves an axis as it is.
    pub fn identity() -> Self {
        Self { weights: vec![1.0], is_odd: false }
    }

    /// SciPy's kernel. The taps of one that is longer than an axis of `len` are added to those that read the same
    /// voxels, so that no sigma costs more than the axis is long.
    pub fn new(sigma: f64, order: usize, radius: usize, (border, len): (Border, usize)) -> Self {
        let period = match border {
            _ if radius <= len => usize::MAX,
            Border::Wrap => len,
            Border::Reflect => 2 * len,
            Border::Mirror => (2 * len).saturating_sub(2),
            _ => usize::MAX,
        }
        .max(1);
        let (reach, is_odd) = (radius.min(len).min(period / 2), order == 1);
        let (mut weights, mut total) = (memory::zeros::<f64>(reach + 1), 0.0);
        for tap in (0..=radius).rev() {
            stop::poll_at(tap);
            let x = if tap == 0 { 0.0 } else { tap as f64 / sigma };
            let bell = (-0.5 * x * x).exp().max(f64::MIN_POSITIVE);
            let (phase, sides) = (tap % period, if tap == 0 { 1.0 } else { 2.0 });
            let share = match phase.min(period - phase) {
                0 if is_odd => 0.0,
                0 => sides,
                near if is_odd && near < phase => -1.0,
                _ => 1.0,
            };
            let factor = if order == 0 { 1.0 } else { [x, x * x - 1.0][order - 1] / sigma.powi(order as i32) };
            weights[phase.min(period - phase).min(reach)] += share * factor * bell;
            total += sides * bell;
        }
        Self { weights, is_odd }.scaled(1.0 / total)
    }

    /// As `clone`, for a kernel of any length.
    pub fn copy(&self) -> Self {
        Self { weights: memory::copy(&self.weights), is_odd: self.is_odd }
    }

    pub fn scaled(mut self, factor: f64) -> Self {
        self.weights.iter_mut().for_each(|weight| *weight *= factor);
        self
    }

    /// The power of two, from 1 to 2^32, beyond which it enlarges no value.
    pub fn gain(&self) -> f64 {
        let total = 2.0 * self.weights.iter().map(|weight| weight.abs()).sum::<f64>() - self.weights[0].abs();
        2f64.powi((total.log2().ceil() as i32).clamp(0, 32))
    }

    /// No weight becomes 0, which would turn an infinity into NaN.
    pub fn rounded<R: Real>(&self) -> Taps<R> {
        let round = |&weight: &f64| Some(R::of(weight)).filter(|own| *own != R::of(0.0) || weight <= 0.0);
        let weights = self.weights.iter().map(|weight| round(weight).unwrap_or(R::of(f32::MIN_POSITIVE.into())));
        Taps { weights: memory::collect(weights), is_odd: self.is_odd }
    }
}

/// What a filter makes of an array of ones, to the bit.
pub(super) fn response<R: Real>(filter: &Filter<R>) -> R {
    filter.iter().rev().fold(R::of(1.0), |value, taps| {
        let pair = if taps.is_odd { R::of(0.0) } else { value + value };
        let sides = taps.weights[1..].iter().rev().fold(R::of(0.0), |sum, weight| weight.mul_add(pair, sum));
        taps.weights[0].mul_add(value, sides)
    })
}
