//! Moving samples between grids.
//!
//! A statistic of the samples in a cell is *folded* if one number a cell is enough to gather it (see `fold`). For any
//! other, the samples are put in the order of their cells, and summarised as groups.

mod affine;
mod beams;
mod blocks;
mod cells;
mod colours;
mod cpu;
mod cuda;
mod fold;
mod frames;
mod interpolate;
mod job;
mod matrix;
mod moves;
mod on_image;
mod perspective;
mod plan;
mod polar;
mod steps;
#[cfg(test)]
mod tests;
mod warp;

pub use interpolate::Interpolation;
pub(crate) use job::gathered_type;
pub use job::{GpuOperands, Remapping};
pub(crate) use matrix::{Matrix, span};
pub use plan::Remap;
pub use polar::Polar;
pub use warp::Warp;

use crate::array::shape_text;
use crate::{Error, Result};

/// The most samples or cells in a table, and in a frame that is taken whole.
const MOST: usize = (1 << 31) - 2;

/// The elements of a grid that the argument `name` gives.
fn count(name: &'static str, shape: &[usize]) -> Result<usize> {
    let len = shape.iter().try_fold(1usize, |len, &side| len.checked_mul(side)).filter(|&len| len <= MOST);
    len.ok_or_else(|| {
        Error::argument(name, format!("{} has more than {MOST} elements; work on it in parts", shape_text(shape)))
    })
}
