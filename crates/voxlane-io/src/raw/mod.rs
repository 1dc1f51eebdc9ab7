//! Dense arrays at some offset of a file, which is all that many formats hold after their header.

mod read;
mod values;
mod write;

pub(crate) use read::{RawArray, RawReader};
pub(crate) use values::{Scale, swap_bytes};
pub(crate) use write::{RawSink, RawWriter};

use crate::tiles::{Tile, tiles};

/// Where the elements of a C-order array lie in a file.
struct Placement {
    /// Bytes per element.
    size: usize,
    /// Bytes between neighbours along each axis.
    strides: Vec<usize>,
}

impl Placement {
    /// The array's size must be known to fit a `usize`.
    fn new(size: usize, shape: &[usize]) -> Self {
        let stride = |axis: usize| size * shape[axis + 1..].iter().product::<usize>();
        Self { size, strides: (0..shape.len()).map(stride).collect() }
    }

    /// The bytes from the array's start to the element at `index`.
    fn offset(&self, index: &[usize]) -> u64 {
        index.iter().zip(&self.strides).map(|(i, stride)| (i * stride) as u64).sum()
    }

    /// The bytes from the start of a box's first element to the end of its last.
    fn reach(&self, shape: &[usize]) -> usize {
        self.size + shape.iter().zip(&self.strides).map(|(len, stride)| (len - 1) * stride).sum::<usize>()
    }

    /// Cuts a box, in C order, into stretches of the file that reach at most `most` bytes and skip at most `gap` at
    /// a time.
    fn stretches<'a>(&self, shape: &'a [usize], gap: usize, most: usize) -> impl Iterator<Item = Tile> + use<'a> {
        let mut extent = vec![1; shape.len()];
        let mut reach = self.size;
        for (axis, &stride) in self.strides.iter().enumerate().rev() {
            if stride - reach > gap {
                break;
            }
            extent[axis] = shape[axis].min(1 + (most - reach) / stride);
            reach += (extent[axis] - 1) * stride;
            if extent[axis] < shape[axis] {
                break;
            }
        }
        tiles(shape, extent)
    }
}
