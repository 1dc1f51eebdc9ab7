//! A made-up radar sweep for the demo.

use voxlane::{Array, Result};

const BEAMS: usize = 64;
const BINS: usize = 512;

/// A spiral band of rain, and a few point echoes that interpolation alone would miss.
pub(super) fn radar() -> Result<Array> {
    let echo = |sample: usize| {
        let (angle, range) = (std::f32::consts::TAU * (sample / BINS) as f32 / BEAMS as f32, (sample % BINS) as f32);
        let rain = (2.0 * angle + range / 45.0).cos().max(0.0).powi(2) * (-(range / 420.0).powi(2)).exp();
        if sample % 1531 == 700 { 60.0 } else { 45.0 * rain }
    };
    Array::from_slice(&Vec::from_iter((0..BEAMS * BINS).map(echo)), &[BEAMS, BINS])
}
