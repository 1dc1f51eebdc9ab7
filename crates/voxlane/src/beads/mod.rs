//! Tracks beads in three dimensions by their diffraction rings, as in magnetic tweezers.

mod calibration;
mod course;
mod cpu;
mod crowd;
mod cuda;
mod depth;
mod find;
mod job;
mod loss;
pub(crate) mod measure;
mod patterns;
mod pictures;
mod rows;
mod run;
mod sighting;
mod simulate;
#[cfg(test)]
mod tests;
mod track;
mod tracker;

pub use calibration::BeadCalibration;
pub use find::FindBeads;
pub use loss::Loss;
pub use simulate::simulate_beads;
pub use track::Beads;

use crate::array::shape_text;
use crate::{Array, Element, Error, Result, Scalar};

/// In a smaller window, a bead cannot be told from noise.
const SMALLEST_WINDOW: usize = 8;
/// In a larger one, indices would need more bits.
const LARGEST_WINDOW: usize = 1 << 14;

/// A position as `[y, x]`, in pixels of the whole frame.
type Point = [f64; 2];

fn distance(a: Point, b: Point) -> f64 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

/// The greater of the distances along y and along x, as windows are square.
fn offset(a: Point, b: Point) -> f64 {
    (a[0] - b[0]).abs().max((a[1] - b[1]).abs())
}

fn check_window(window: usize) -> Result<()> {
    if window < SMALLEST_WINDOW {
        return Err(Error::argument("window", format!("{window} is too small; use {SMALLEST_WINDOW} pixels or more")));
    }
    if window > LARGEST_WINDOW {
        return Err(Error::argument("window", format!("{window} is too large; use {LARGEST_WINDOW} pixels or fewer")));
    }
    Ok(())
}

/// The height and width of the frames of a stack.
fn frame_size(shape: &[usize]) -> Result<[usize; 2]> {
    let &[.., height @ (1..), width @ (1..)] = shape else {
        let problem = format!("their shape is {}; pass images, with y and x as the last axes", shape_text(shape));
        return Err(Error::argument("frames", problem));
    };
    Ok([height, width])
}

fn column<T: Element>(name: &str, values: &[T]) -> Result<(String, Array)> {
    Ok((name.to_owned(), Array::from_slice(values, &[values.len()])?))
}

/// The elements of an array of any type.
fn numbers(array: &Array) -> impl Iterator<Item = f64> {
    array.as_bytes().chunks_exact(array.dtype().size()).map(|element| {
        let mut bits = [0; 8];
        bits[..element.len()].copy_from_slice(element);
        Scalar::from_bits(array.dtype(), u64::from_le_bytes(bits)).to_f64()
    })
}
