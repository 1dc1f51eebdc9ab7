//! The levels of a patch, and what all matrices need to know of them.

use super::LANES;
use super::counter::Histogram;
use crate::cpu::{Grow, Level, vectorized};
use crate::texture::{Matrix, PatchLayout, Spec};

/// Where a patch is put together. Several threads may then measure it.
#[derive(Default)]
pub(crate) struct Canvas {
    layout: PatchLayout,
    levels: Vec<u32>,
    neighbours: Vec<isize>,
    histogram: Histogram,
}

impl Canvas {
    /// Starts a patch in which no voxel takes part.
    pub fn clear(&mut self, spec: &Spec, layout: PatchLayout) {
        self.levels.clear();
        self.levels.fit(layout.len() + 2 * LANES, 0);
        self.neighbours.clear();
        if spec.requests.iter().any(|request| matches!(request.matrix, Matrix::Ngtdm | Matrix::Ngldm)) {
            self.neighbours.extend(layout.neighbours());
        }
        self.layout = layout;
    }

    /// From the first voxel to the last. The places between the rows must stay 0.
    #[inline(always)]
    pub fn levels(&mut self) -> &mut [u32] {
        &mut self.levels[self.layout.margin()..][..self.layout.span()]
    }

    /// The patch, unless it is empty.
    pub fn finish(&mut self, spec: &Spec, level: Level) -> Option<Patch<'_>> {
        let Self { layout, levels, neighbours, histogram } = self;
        let body = &levels[layout.margin()..][..layout.span().next_multiple_of(LANES)];
        let (count, below, most) = vectorized!(level, {
            body.iter().fold((0u32, u32::MAX, 0), |(count, below, most), &own| {
                (count + own.min(1), below.min(own.wrapping_sub(1)), most.max(own))
            })
        });
        if count == 0 {
            return None;
        }
        if spec.requests.iter().any(|request| request.matrix != Matrix::Glcm) {
            histogram.take(&body[..layout.span()], most);
        }
        Some(Patch { layout, levels, neighbours, histogram, count: count as usize, least: below + 1, most })
    }
}

/// A patch in which some voxel takes part.
#[derive(Clone, Copy)]
pub(crate) struct Patch<'a> {
    pub(super) layout: &'a PatchLayout,
    /// With the margins.
    levels: &'a [u32],
    pub(super) neighbours: &'a [isize],
    /// Unless only the GLCM is wanted.
    pub(super) histogram: &'a Histogram,
    pub(super) count: usize,
    pub(super) least: u32,
    pub(super) most: u32,
}

impl Patch<'_> {
    /// The levels from `offset` after the first voxel on.
    #[inline(always)]
    pub(super) fn from(&self, offset: isize) -> &[u32] {
        &self.levels[self.layout.margin().wrapping_add_signed(offset)..]
    }

    #[inline(always)]
    fn body(&self) -> &[u32] {
        &self.from(0)[..self.layout.span()]
    }

    /// The bits of a level's distance from the least.
    #[inline(always)]
    pub(super) fn bits(&self) -> u32 {
        u32::BITS - (self.most - self.least).leading_zeros()
    }

    /// The axes along which the voxels that take part are more than one deep.
    pub(super) fn open_axes(&self) -> [bool; 3] {
        let size = self.layout.size();
        if size.iter().all(|&len| len == 1 || self.count * len > self.layout.voxels()) {
            return size.map(|len| len > 1);
        }
        let (mut first, mut open) = (None, [false; 3]);
        for (z, y) in (0..size[0]).flat_map(|z| (0..size[1]).map(move |y| (z, y))) {
            let row = &self.body()[self.layout.at([z, y, 0])..][..size[2]];
            let ends = [row.iter().position(|&level| level != 0), row.iter().rposition(|&level| level != 0)];
            for own in ends.into_iter().flatten().map(|x| [z, y, x]) {
                let first = first.get_or_insert(own);
                (0..3).for_each(|axis| open[axis] |= own[axis] != first[axis]);
            }
        }
        open
    }
}
