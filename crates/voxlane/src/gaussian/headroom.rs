//! Room above the largest float for a filter's sums. `cuda/headroom.cuh` mirrors this file.
//!
//! A filter adds two values before it weighs them, which overflows beyond half the largest float. So values are shrunk
//! as they are read, and results restored. Both factors are powers of two, which change no bit of a normal number.

use crate::cpu::floats::Real;

pub(crate) const SHRINK: f64 = 0.25;
/// Weights may add up to a little more than 1. A result that fits after this factor has overflowed by rounding alone.
const NEARLY: f64 = 1.0 - 1.0 / (1 << 17) as f64;
pub(crate) const HEADER: (&str, &str) = ("headroom.cuh", include_str!("cuda/headroom.cuh"));

/// Multiplies results by `unit`, and tells whether all were finite and stay so.
#[inline(always)]
pub(crate) fn restore<R: Real>(results: &mut [R], unit: f64) -> bool {
    let most = if size_of::<R>() == 4 { f32::MAX.into() } else { f64::MAX };
    let [unit, nearly, least, most, limit] = [unit, unit * NEARLY, -most, most, most / unit].map(R::of);
    let all_fit = results.iter().fold(1, |all, value| all & u32::from(value.abs() <= limit)) != 0;
    if all_fit {
        results.iter_mut().for_each(|value| *value *= unit);
        return true;
    }
    for value in results {
        let whole = *value * unit;
        let clipped = if whole > most {
            most
        } else if whole < least {
            least
        } else {
            whole
        };
        *value = if (*value * nearly).is_finite() { clipped } else { whole };
    }
    false
}
