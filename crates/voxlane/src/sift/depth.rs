//! How many bits of an integer type the frames use, as cameras put 10 to 14 into 16.

use crate::cuda::mirrored;
use crate::{DType, Error, Result};

mirrored! {
    /// The extremes of some frames' grey or colour values. `cuda/extremes.cu` mirrors it.
    #[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct Extremes {
        /// How far the lowest lies below 0.
        pub below: f64,
        pub highest: f64,
        /// The highest that a square of four pixels reaches throughout, which no hot pixel, row or column raises.
        pub broad: f64,
    }
}

impl Extremes {
    pub fn join(self, other: Self) -> Self {
        Self {
            below: self.below.max(other.below),
            highest: self.highest.max(other.highest),
            broad: self.broad.max(other.broad),
        }
    }

    /// Whether no further frame can change the white.
    pub fn are_final(self, dtype: DType) -> bool {
        !dtype.is_signed_integer() && 2.0 * self.broad > largest(dtype)
    }

    /// The largest value of the fewest bits, from 8 up, that hold all but hot pixels.
    pub fn white(self, dtype: DType) -> Result<f64> {
        if self.below > 0.0 {
            let problem = format!("{dtype} is taken to start at 0, but a pixel is -{}", self.below);
            return Err(Error::argument("intensity_range", format!("{problem}; give the values of black and white")));
        }
        // Highlights may be single pixels too, but are not that much brighter.
        let brightest = if self.highest > 2.0 * self.broad { self.broad } else { self.highest };
        let white = u64::MAX >> (brightest as u64 | 255).leading_zeros();
        Ok((white as f64).min(largest(dtype)))
    }
}

fn largest(dtype: DType) -> f64 {
    (u64::MAX >> (64 - 8 * dtype.size()) >> usize::from(dtype.is_signed_integer())) as f64
}
