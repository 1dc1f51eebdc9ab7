//! Tracks beads in three dimensions by their diffraction rings, as in magnetic tweezers.

mod calibration;
mod depth;
mod job;
pub(crate) mod measure;
mod simulate;
#[cfg(test)]
mod tests;
mod track;

pub use calibration::BeadCalibration;
pub use simulate::simulate_beads;
pub use track::Beads;

use crate::{Array, Error, Result, Scalar};

/// In a smaller window, a bead cannot be told from noise.
const SMALLEST_WINDOW: usize = 8;

fn check_window(window: usize) -> Result<()> {
    if window < SMALLEST_WINDOW {
        return Err(Error::argument("window", format!("{window} is too small; use {SMALLEST_WINDOW} pixels or more")));
    }
    Ok(())
}

/// The elements of an array of any type.
fn numbers(array: &Array) -> impl Iterator<Item = f64> {
    array.as_bytes().chunks_exact(array.dtype().size()).map(|element| {
        let mut bits = [0; 8];
        bits[..element.len()].copy_from_slice(element);
        Scalar::from_bits(array.dtype(), u64::from_le_bytes(bits)).to_f64()
    })
}
