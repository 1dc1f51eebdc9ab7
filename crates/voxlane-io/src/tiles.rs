//! Cutting a box into smaller ones.

use voxlane::{DType, Error, Result};

/// A box within a larger one.
pub struct Tile {
    /// Its first index in the larger box.
    pub start: Vec<usize>,
    /// Its length along each axis.
    pub shape: Vec<usize>,
}

impl Tile {
    /// How many elements it has.
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// The start in an array in which the larger box lies at `origin`.
    pub fn start_from(&self, origin: &[usize]) -> Vec<usize> {
        self.start.iter().zip(origin).map(|(start, origin)| start + origin).collect()
    }
}

/// Covers `shape`, in C order, with tiles of at most `extent`.
pub(crate) fn tiles(shape: &[usize], extent: Vec<usize>) -> impl Iterator<Item = Tile> + '_ {
    let counts: Vec<usize> = shape.iter().zip(&extent).map(|(len, step)| len.div_ceil(*step)).collect();
    (0..counts.iter().product()).map(move |mut number: usize| {
        let mut tile = Tile { start: vec![0; shape.len()], shape: extent.clone() };
        for axis in (0..shape.len()).rev() {
            tile.start[axis] = number % counts[axis] * extent[axis];
            tile.shape[axis] = extent[axis].min(shape[axis] - tile.start[axis]);
            number /= counts[axis];
        }
        tile
    })
}

/// Covers `shape` with tiles of at most `elements`, each of which continues the one before in C order.
pub(crate) fn slabs(shape: &[usize], mut elements: usize) -> impl Iterator<Item = Tile> + '_ {
    let mut extent = vec![1; shape.len()];
    for (step, &len) in extent.iter_mut().zip(shape).rev() {
        *step = len.min(elements).max(1);
        elements /= len.max(1);
    }
    tiles(shape, extent)
}

/// Covers the box of `shape` at `start` with tiles of about `elements`, or of one chunk, that split no `chunk`.
pub fn chunk_slabs(start: &[usize], shape: &[usize], chunk: Option<Vec<usize>>, elements: usize) -> Vec<Tile> {
    if shape.contains(&0) {
        return Vec::new();
    }
    let mut extent = chunk.unwrap_or_else(|| vec![1; shape.len()]);
    let lead = Vec::from_iter(start.iter().zip(&extent).map(|(start, chunk)| start % chunk));
    let padded = Vec::from_iter(shape.iter().zip(&lead).map(|(len, lead)| len + lead));
    for axis in (0..shape.len()).rev() {
        let held: usize = extent.iter().zip(shape).map(|(side, len)| side.min(len)).product();
        extent[axis] *= (elements / held).clamp(1, padded[axis].div_ceil(extent[axis]));
    }
    let without_lead = |mut tile: Tile| {
        for (axis, &lead) in lead.iter().enumerate() {
            tile.shape[axis] -= lead.saturating_sub(tile.start[axis]);
            tile.start[axis] = tile.start[axis].saturating_sub(lead);
        }
        tile
    };
    tiles(&padded, extent).map(without_lead).collect()
}

/// Checks that a box of type `given` can be copied to or from an array of type `dtype` and shape `whole`.
pub(crate) fn check_box(dtype: DType, whole: &[usize], given: DType, start: &[usize], shape: &[usize]) -> Result<()> {
    if given != dtype {
        return Err(Error::argument("dtype", format!("the box is {given} but the file is {dtype}; use {dtype}")));
    }
    let inside = |axis: usize| start[axis].checked_add(shape[axis]).is_some_and(|stop| stop <= whole[axis]);
    if start.len() != whole.len() || shape.len() != whole.len() || !(0..whole.len()).all(inside) {
        return Err(Error::argument("start", format!("the box {shape:?} at {start:?} leaves the array {whole:?}")));
    }
    Ok(())
}
