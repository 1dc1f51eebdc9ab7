//! Images of beads with diffraction rings, for tests and demonstrations.
//!
//! A bead scatters a weak spherical wave, which interferes with the plane wave that lights it. At the distance `r` from
//! its axis and `s = hypot(r, z)` from the bead, the scattered wave lags by `k (s - z)` and a constant phase. Its
//! amplitude falls as `z / s`, and as a Gaussian in `r`, which stands for the objective's aperture.

use std::f64::consts::TAU;

use rayon::prelude::*;

use super::numbers;
use crate::array::shape_text;
use crate::cpu::{catching, memory};
use crate::random::Random;
use crate::run::Monitor;
use crate::{Array, DType, Error, Result, View, in_pool};

/// Micrometres in a pixel, and in a wave of the light in water.
const PIXEL: f64 = 0.1;
const WAVELENGTH: f64 = 0.45;
/// The scattered wave on the axis, relative to the lighting.
const AMPLITUDE: f64 = 0.45;
const PHASE: f64 = 1.0;
/// The grey value of the background. The brightest ring stays below 255.
const BACKGROUND: f64 = 100.0;
/// The pixels that are drawn at a time.
const BAND: usize = 1 << 17;

/// Draws frames of `shape` with beads at `positions`, which is `(frames, beads, 3)`: `y` and `x` in pixels of 0.1 µm,
/// and `z` in micrometres from the focus, usable from about 1 to 9.
///
/// The background is 100. Without `photons` the frames are `f32` and free of noise. With it they are `u8`, with the
/// shot noise of so many photons in a pixel of the background; the same `seed` gives the same noise.
pub fn simulate_beads(shape: [usize; 2], positions: &View<'_>, photons: Option<f64>, seed: u64) -> Result<Array> {
    let &[frames, beads, 3] = positions.shape() else {
        let problem = format!("their shape is {}; pass (frames, beads, 3): y, x, z", shape_text(positions.shape()));
        return Err(Error::argument("positions", problem));
    };
    let positions: Vec<f64> = catching(|| Ok(memory::collect(numbers(&positions.to_array()?))))?;
    if let Some(value) = positions.iter().find(|value| !value.is_finite()) {
        return Err(Error::argument("positions", format!("one is {value}; give finite numbers")));
    }
    if let Some(photons) = photons.filter(|photons| !(photons.is_finite() && *photons > 0.0)) {
        return Err(Error::argument("photons", format!("it is {photons}; give a number above 0, such as 1000")));
    }
    let dtype = if photons.is_some() { DType::U8 } else { DType::F32 };
    let mut video = Array::zeros(dtype, &[frames, shape[0], shape[1]])?;
    if video.as_bytes().is_empty() {
        return Ok(video);
    }
    let (positions, bytes) = (positions.as_chunks::<3>().0, video.as_bytes_mut());
    let monitor = Monitor::new(frames);
    let draw = |(frame, bytes): (usize, &mut [u8])| {
        let mut random = Random(Random(seed).next() ^ Random(!(frame as u64)).next());
        let height = (BAND / shape[1]).max(1);
        for (top, band) in (0..).step_by(height).zip(bytes.chunks_mut(height * shape[1] * dtype.size())) {
            let mut waves = memory::filled([1.0, 0.0], band.len() / dtype.size());
            for &position in &positions[frame * beads..][..beads] {
                monitor.check()?;
                scatter(&mut waves, top, shape[1], position);
            }
            for (pixel, [real, imaginary]) in band.chunks_mut(dtype.size()).zip(waves) {
                let light = real * real + imaginary * imaginary;
                match photons {
                    Some(photons) => pixel[0] = (random.poisson(light * photons) / photons * BACKGROUND).round() as u8,
                    None => pixel.copy_from_slice(&((light * BACKGROUND) as f32).to_ne_bytes()),
                }
            }
            monitor.check()?;
        }
        Ok(())
    };
    let frames = bytes.par_chunks_mut(shape[0] * shape[1] * dtype.size());
    monitor.watch_unreported(|| in_pool(|| frames.enumerate().try_for_each(draw)))?;
    Ok(video)
}

/// Adds one bead's wave to each pixel that it reaches in the rows from `top` on.
fn scatter(waves: &mut [[f64; 2]], top: usize, width: usize, [y, x, z]: [f64; 3]) {
    // Near the focus, the bead's own size sets that of the pattern.
    let depth = z.hypot(0.5);
    let spread = 0.8 + 0.3 * depth;
    let reach = 4.0 * spread / PIXEL;
    let within = |centre: f64, len: usize| (centre - reach).ceil() as usize..((centre + reach + 1.0) as usize).min(len);
    let rows = within(y, top + waves.len() / width);
    for row in rows.start.max(top)..rows.end {
        for column in within(x, width) {
            let square = ((row as f64 - y).powi(2) + (column as f64 - x).powi(2)) * PIXEL * PIXEL;
            let path = (square + depth * depth).sqrt();
            let amplitude = AMPLITUDE * depth / path * (-square / (spread * spread)).exp();
            let (sine, cosine) = (TAU / WAVELENGTH * (path - depth) + PHASE).sin_cos();
            let [real, imaginary] = &mut waves[(row - top) * width + column];
            *real += amplitude * cosine;
            *imaginary += amplitude * sine;
        }
    }
}
