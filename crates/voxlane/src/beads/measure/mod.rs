//! What is measured in one dense window of `f32`, with positions counted in that window. `beads.cuh` mirrors it, and
//! `cuda/locate.cuh` what only tracking needs.

mod bands;
mod centre;
mod hot;
mod locate;
mod radial;
mod round;
mod sums;

pub(crate) use bands::projections;
pub(crate) use centre::centre;
pub(super) use locate::{Hint, Spot, locate, pinpoint};
pub(crate) use radial::radial;
pub(super) use sums::{LANES, dot};

/// The name and text of the header with the same measurements for CUDA.
pub(crate) const HEADER: (&str, &str) = ("beads.cuh", include_str!("beads.cuh"));

/// Buffers that one thread reuses from window to window.
#[derive(Default)]
pub(crate) struct Scratch {
    centre: centre::Buffers,
    radial: Option<radial::Buffers>,
    /// The normalised profile that a calibration matches.
    pub(super) unit: Vec<f32>,
}

/// A wider band gathers more light, but smears the rings, which curve within it.
pub(crate) fn default_band([height, width]: [usize; 2]) -> f32 {
    (height.min(width) as f32 / 8.0).max(3.0)
}

/// The floats of scratch memory that suffice for each function of [`HEADER`].
pub(crate) fn gpu_scratch([height, width]: [usize; 2], bins: usize, threads: usize) -> usize {
    let (centre, radial, depth) = (8 + height + width, 2 * (threads / 32) * bins, 4 + bins);
    centre.max(radial).max(depth).next_multiple_of(4)
}
