//! Cutting an array into boxes, and finding the input that each box needs.

use crate::array::Indices;

/// A box of an array. One that passes the array's end along an axis goes on at its start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Region {
    pub start: Vec<usize>,
    pub shape: Vec<usize>,
}

impl Region {
    pub fn new(start: &[usize], shape: &[usize]) -> Self {
        Self { start: start.into(), shape: shape.into() }
    }

    pub fn whole(shape: &[usize]) -> Self {
        Self { start: vec![0; shape.len()], shape: shape.into() }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The box with these axes, and then those of `inner`.
    pub fn and(&self, inner: &Self) -> Self {
        Self { start: [&self.start[..], &inner.start].concat(), shape: [&self.shape[..], &inner.shape].concat() }
    }

    /// The smallest box that holds both.
    pub fn hull(&self, other: &Self) -> Self {
        self.joined(other, usize::min, usize::max)
    }

    /// What both hold, if anything.
    pub fn overlap(&self, other: &Self) -> Option<Self> {
        Some(self.joined(other, usize::max, usize::min)).filter(|both| both.len() > 0)
    }

    fn joined(&self, other: &Self, first: fn(usize, usize) -> usize, stop: fn(usize, usize) -> usize) -> Self {
        let side = |i: usize| {
            let start = first(self.start[i], other.start[i]);
            (start, stop(self.start[i] + self.shape[i], other.start[i] + other.shape[i]).saturating_sub(start))
        };
        let (start, shape) = (0..self.start.len()).map(side).unzip();
        Self { start, shape }
    }

    /// Its start in a box that starts at `corner`.
    pub fn start_in(&self, corner: &[usize]) -> Vec<usize> {
        self.start.iter().zip(corner).map(|(own, corner)| own - corner).collect()
    }

    /// Its unbroken pieces in an array of the shape `whole`, each with its start in this box.
    pub(super) fn pieces(&self, whole: &[usize]) -> impl Iterator<Item = (Self, Vec<usize>)> {
        let heads = Vec::from_iter((0..whole.len()).map(|axis| self.shape[axis].min(whole[axis] - self.start[axis])));
        let choices =
            Indices(heads.iter().zip(&self.shape).map(|(&head, &len)| len.min(1) + usize::from(head < len)).collect());
        (0..choices.len()).map(move |number| {
            let (mut piece, mut at) = (Self::new(&self.start, &heads), vec![0; heads.len()]);
            for (axis, _) in choices.get(number).iter().enumerate().filter(|(_, is_tail)| **is_tail == 1) {
                (piece.start[axis], piece.shape[axis], at[axis]) = (0, self.shape[axis] - heads[axis], heads[axis]);
            }
            (piece, at)
        })
    }
}

/// An array cut into equal boxes, but for those at the far edges.
#[derive(Clone, Debug)]
pub(crate) struct Tiling {
    whole: Vec<usize>,
    /// The shape of a full box.
    pub tile: Vec<usize>,
}

impl Tiling {
    /// Boxes of at most `tile`, evened out so that the last along each axis is not a sliver.
    pub fn new(whole: &[usize], tile: &[usize]) -> Self {
        let even = |(&whole, &tile): (&usize, &usize)| whole.div_ceil(whole.div_ceil(tile.max(1)).max(1)).max(1);
        Self { whole: whole.to_vec(), tile: whole.iter().zip(tile).map(even).collect() }
    }

    /// The largest boxes of whole chunks whose shape `fits`, if even one chunk does.
    pub fn of_chunks(
        whole: &[usize],
        chunk: &[usize],
        halo: &[usize],
        fits: impl Fn(&[usize]) -> bool,
    ) -> Option<Self> {
        let mut tiling = Self::new(whole, whole);
        tiling.shrink_in_steps(chunk, halo, fits).then_some(tiling)
    }

    /// The largest boxes that fit, of whole chunks if they can be; at the least, boxes of the shape `least`.
    pub fn fitting(whole: &[usize], chunk: &[usize], least: &[usize], fits: impl Fn(&[usize]) -> bool) -> Self {
        let halo = vec![0; whole.len()];
        let chunk: Vec<usize> = chunk.iter().zip(least).map(|(&chunk, &least)| chunk.max(least)).collect();
        let mut tiling = Self::new(whole, whole);
        let _ = tiling.shrink_in_steps(&chunk, &halo, &fits) || tiling.shrink_in_steps(least, &halo, &fits);
        tiling
    }

    /// The start and shape of each box, in C order.
    pub fn iter(&self) -> impl Iterator<Item = (Vec<usize>, Vec<usize>)> + '_ {
        (0..self.len()).map(|number| self.get(number))
    }

    /// The same as regions.
    pub fn regions(&self) -> impl Iterator<Item = Region> + '_ {
        self.iter().map(|(start, shape)| Region { start, shape })
    }

    /// Halves the boxes until their shape `fits`, or returns `false` if not even one voxel does.
    pub fn shrink_until(&mut self, halo: &[usize], fits: impl Fn(&[usize]) -> bool) -> bool {
        self.shrink_in_steps(&vec![1; halo.len()], halo, fits)
    }

    /// Each cut goes where it adds the least halo, keeps rows long, and leaves a multiple of `step`.
    pub(super) fn shrink_in_steps(&mut self, step: &[usize], halo: &[usize], fits: impl Fn(&[usize]) -> bool) -> bool {
        while !fits(&self.tile) {
            let last = self.tile.len().saturating_sub(1);
            let price = |axis: usize| {
                let contiguity = if axis == last { 64.0 } else { 0.5f64.powi(4 * (last - axis) as i32) };
                (2.0 * halo[axis] as f64 + contiguity) / self.tile[axis] as f64
            };
            let cuttable = (0..self.tile.len()).filter(|&axis| self.tile[axis] > step[axis]);
            let Some(axis) = cuttable.min_by(|&a, &b| price(a).total_cmp(&price(b))) else { return false };
            self.tile[axis] = self.tile[axis].div_ceil(2 * step[axis]) * step[axis];
        }
        true
    }

    pub fn len(&self) -> usize {
        self.whole.iter().zip(&self.tile).map(|(whole, tile)| whole.div_ceil(*tile)).product()
    }

    /// The start and shape of a box. Boxes are numbered in C order.
    pub fn get(&self, mut number: usize) -> (Vec<usize>, Vec<usize>) {
        let mut start = self.tile.clone();
        for (start, whole) in start.iter_mut().zip(&self.whole).rev() {
            let count = whole.div_ceil(*start).max(1);
            (*start, number) = (number % count * *start, number / count);
        }
        let shape = (0..start.len()).map(|axis| self.tile[axis].min(self.whole[axis] - start[axis])).collect();
        (start, shape)
    }
}

/// The input that a box needs along one axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    /// The first index in the array. A wrapping span continues at 0 after the array's end.
    pub first: usize,
    pub len: usize,
    /// Where the box starts in the span.
    pub start: usize,
}

impl Span {
    pub fn around(start: usize, len: usize, halo: usize, whole: usize, wraps: bool) -> Self {
        if !wraps {
            let first = start.saturating_sub(halo);
            Self { first, len: whole.min(start + len + halo) - first, start: start - first }
        } else if len + 2 * halo < whole {
            Self { first: (start + whole - halo) % whole, len: len + 2 * halo, start: halo }
        } else {
            Self { first: 0, len: whole, start }
        }
    }
}
