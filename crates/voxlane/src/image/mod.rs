//! What an array means: the letters of its axes, its units, and its place in the world.
//!
//! Every interface asks here which axes a job works along, how a mask lies on its input, and where a result lies.

mod align;
mod arranged;
mod arrangement;
mod dimension;
pub(crate) mod geometry;
mod length;
mod meta;
mod outline;
#[cfg(test)]
mod tests;
mod units;

pub use align::Fit;
pub use arranged::Arranged;
pub(crate) use arranged::ArrangedSink;
pub use arrangement::{Along, Arrangement, Pick};
pub use dimension::{Dimension, Ticks};
pub use length::Length;
pub(crate) use length::{InVoxels, no_spacing, with_units};
pub use meta::Channel;
pub use meta::Meta;
pub use outline::{Axis, Outline};
pub use units::{convert_length, convert_time, standard_unit};

/// The letters of the axes in space.
const SPATIAL: [char; 3] = ['z', 'y', 'x'];
