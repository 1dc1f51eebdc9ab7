//! Where the voxels of a patch lie. `texture.cuh` mirrors this file.

use std::ops::Range;

use crate::array::shape_text;
use crate::cuda::mirrored;
use crate::{Error, Result};

mirrored! {
    /// A row ends in zeros that also lie before the next row, and so does a plane.
    #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
    pub(crate) struct PatchLayout {
        /// The box, along z, y and x.
        size: [i32; 3],
        /// How far a neighbour may be.
        reach: [i32; 3],
        steps: [i32; 3],
        /// The zeros before the first voxel, and after the last.
        margin: i32,
        /// From the first voxel to just after the last.
        span: i32,
    }
}

impl PatchLayout {
    /// For a box that is not empty, and neighbours up to a `distance`.
    pub fn new(size: [usize; 3], distance: usize) -> Result<Self> {
        let reach = size.map(|len| distance.min(len - 1));
        let [deep, high, wide] = [0, 1, 2].map(|axis| size[axis] + reach[axis]);
        if (deep + reach[0] + 2).saturating_mul(high).saturating_mul(wide) >= 1 << 30 {
            let problem = format!(
                "texture takes boxes of up to 2^30 voxels with their padding, and one is {}",
                shape_text(&size)
            );
            return Err(Error::argument("stat", format!("{problem}; measure smaller regions, such as a grid")));
        }
        let steps = [high * wide, wide, 1];
        let at = |index: [usize; 3]| (0..3).map(|axis| index[axis] * steps[axis]).sum::<usize>() as i32;
        let (margin, span) = (at(reach), at(size.map(|len| len - 1)) + 1);
        let [size, reach, steps] = [size, reach, steps].map(|own| own.map(|value| value as i32));
        Ok(Self { size, reach, steps, margin, span })
    }

    pub fn size(&self) -> [usize; 3] {
        self.size.map(|len| len as usize)
    }

    pub fn voxels(&self) -> usize {
        self.size().iter().product()
    }

    pub fn margin(&self) -> usize {
        self.margin as usize
    }

    pub fn span(&self) -> usize {
        self.span as usize
    }

    /// With both margins.
    pub fn len(&self) -> usize {
        self.span() + 2 * self.margin()
    }

    /// Where a voxel lies, from the first.
    #[inline(always)]
    pub fn at(&self, [z, y, x]: [usize; 3]) -> usize {
        z * self.steps[0] as usize + y * self.steps[1] as usize + x
    }

    /// The parts of rows among some places: the first voxel of each, and how many it has.
    #[inline(always)]
    pub fn rows(&self, places: Range<usize>) -> impl Iterator<Item = ([usize; 3], usize)> {
        let ([plane, pitch, _], [_, high, wide]) = (self.steps.map(|step| step as usize), self.size());
        (places.start / plane..places.end.div_ceil(plane)).flat_map(move |z| {
            let [start, end] = [places.start, places.end].map(|at| at.saturating_sub(z * plane));
            (start / pitch..end.div_ceil(pitch).min(high)).filter_map(move |y| {
                let (x, stop) = (start.saturating_sub(y * pitch), wide.min(end - y * pitch));
                (x < stop).then(|| ([z, y, x], stop - x))
            })
        })
    }

    /// The offset of a neighbour, if the box is large enough to have such.
    #[inline(always)]
    pub fn offset(&self, step: [i32; 3]) -> Option<isize> {
        let is_reached = (0..3).all(|axis| step[axis].abs() <= self.reach[axis]);
        is_reached.then(|| (0..3).map(|axis| (step[axis] * self.steps[axis]) as isize).sum())
    }

    /// The offsets of the voxels `distance` ahead, in those of the 13 directions that keep to the axes that are `open`.
    #[inline(always)]
    pub fn directions(&self, distance: usize, open: [bool; 3]) -> impl Iterator<Item = usize> {
        let steps =
            (14..27).map(move |number| [number / 9, number / 3 % 3, number % 3].map(|own| (own - 1) * distance as i32));
        let is_open = move |step: &[i32; 3]| (0..3).all(|axis| open[axis] || step[axis] == 0);
        steps.filter(is_open).filter_map(|step| Some(self.offset(step)? as usize))
    }

    /// The offsets of all other voxels within reach.
    pub fn neighbours(&self) -> impl Iterator<Item = isize> {
        let [zs, ys, xs] = self.reach.map(|reach| -reach..=reach);
        let rows = zs.flat_map(move |z| ys.clone().map(move |y| (z, y)));
        rows.flat_map(move |(z, y)| xs.clone().filter_map(move |x| self.offset([z, y, x])))
            .filter(|&offset| offset != 0)
    }
}
