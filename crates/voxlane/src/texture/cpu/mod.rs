//! The features of one patch after another, on one core.
//!
//! Vectors go over the patch and list what they find, such as pairs or runs. Only the cells of a matrix that occur are kept,
//! so the number of levels hardly matters.

mod counter;
mod pairs;
mod sizes;
mod sums;
mod tones;
mod walks;

use counter::Histogram;
use pairs::Pairs;
use sizes::Sizes;
use tones::Tones;
use walks::Walker;

use super::{Matrix, PatchLayout, Request, Spec, Texture};
use crate::cpu::{Grow, Level, stop, vectorized};

/// The most levels in a vector. Arrays have twice as many to spare at their end.
const LANES: usize = 16;
/// The places of a patch whose findings are listed at once.
const PIECE: usize = 4096;

/// A patch in which some voxel takes part.
#[derive(Clone, Copy)]
struct Patch<'a> {
    layout: &'a PatchLayout,
    /// With the margins.
    levels: &'a [u32],
    neighbours: &'a [isize],
    count: usize,
    least: u32,
    most: u32,
}

impl Patch<'_> {
    /// The levels from `offset` after the first voxel on.
    #[inline(always)]
    fn from(&self, offset: isize) -> &[u32] {
        &self.levels[self.layout.margin().wrapping_add_signed(offset)..]
    }

    #[inline(always)]
    fn body(&self) -> &[u32] {
        &self.from(0)[..self.layout.span()]
    }

    /// The bits of a level's distance from the least.
    #[inline(always)]
    fn bits(&self) -> u32 {
        u32::BITS - (self.most - self.least).leading_zeros()
    }

    /// The axes along which the voxels that take part are more than one deep.
    fn open_axes(&self) -> [bool; 3] {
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

/// Calls `work` with the start and the end of each piece of so many places.
#[inline(always)]
fn in_pieces(len: usize, mut work: impl FnMut(usize, usize)) {
    for start in (0..len).step_by(PIECE) {
        if start > 0 {
            stop::poll();
        }
        work(start, len.min(start + PIECE));
    }
}

/// The mean of the features of several directions, or NaN if there is none.
struct Average<const N: usize>([f64; N], f64);

impl<const N: usize> Average<N> {
    const EMPTY: Self = Self([0.0; N], 0.0);

    #[inline(always)]
    fn add(&mut self, features: [f64; N]) {
        self.0.iter_mut().zip(features).for_each(|(sum, own)| *sum += own);
        self.1 += 1.0;
    }

    #[inline(always)]
    fn mean(&self) -> [f64; N] {
        self.0.map(|sum| sum / self.1)
    }
}

/// One thread's memory.
pub(crate) struct Worker<'a> {
    spec: &'a Spec,
    level: Level,
    layout: PatchLayout,
    levels: Vec<u32>,
    neighbours: Vec<isize>,
    histogram: Histogram,
    pairs: Pairs,
    sizes: Sizes,
    walker: Walker,
    tones: Tones,
    /// By matrix and number.
    features: [[f64; 25]; 6],
}

impl<'a> Worker<'a> {
    /// What it takes for a patch, besides tables of about a megabyte.
    pub fn bytes(spec: &Spec, layout: &PatchLayout) -> usize {
        let has_zones = spec.requests.iter().any(|request| request.matrix == Matrix::Glszm);
        4 * (layout.len() + 2 * usize::from(has_zones) * layout.span())
    }

    pub fn new(spec: &'a Spec, level: Level) -> Self {
        let (layout, levels, neighbours, histogram, pairs, sizes, walker, tones, features) = Default::default();
        Self { spec, level, layout, levels, neighbours, histogram, pairs, sizes, walker, tones, features }
    }

    /// Starts a patch in which no voxel takes part.
    pub fn clear(&mut self, layout: PatchLayout) {
        self.levels.clear();
        self.levels.fit(layout.len() + 2 * LANES, 0);
        self.neighbours.clear();
        if self.spec.requests.iter().any(|request| matches!(request.matrix, Matrix::Ngtdm | Matrix::Ngldm)) {
            self.neighbours.extend(layout.neighbours());
        }
        self.layout = layout;
    }

    /// From the first voxel on. Only the places of voxels may be set.
    #[inline(always)]
    pub fn levels(&mut self) -> &mut [u32] {
        &mut self.levels[self.layout.margin()..]
    }

    /// Computes these features of the patch, unless it is empty.
    pub fn measure(&mut self, requests: &[Request]) -> bool {
        let Self { spec, level, histogram, pairs, sizes, walker, tones, .. } = self;
        let body = &self.levels[self.layout.margin()..][..self.layout.span().next_multiple_of(LANES)];
        let (count, below, most) = vectorized!(*level, {
            body.iter().fold((0u32, u32::MAX, 0), |(count, below, most), &own| {
                (count + own.min(1), below.min(own.wrapping_sub(1)), most.max(own))
            })
        });
        if count == 0 {
            return false;
        }
        let (layout, levels, neighbours) = (&self.layout, &self.levels[..], &self.neighbours[..]);
        let patch = Patch { layout, levels, neighbours, count: count as usize, least: below + 1, most };
        if requests.iter().any(|request| request.matrix != Matrix::Glcm) {
            histogram.take(&patch);
        }
        for Request { matrix, needs, .. } in requests {
            let mut keep = |own: &[f64]| self.features[*matrix as usize][..own.len()].copy_from_slice(own);
            let sized = sizes::Task { patch, histogram, needs };
            match matrix {
                Matrix::Glcm => keep(&vectorized!(*level, simd => pairs.measure(simd, &patch, needs, spec))),
                Matrix::Glrlm => keep(&vectorized!(*level, simd => walker.runs(simd, &sized, sizes, spec.merges))),
                Matrix::Glszm => keep(&vectorized!(*level, simd => walker.zones(simd, &sized, sizes))),
                Matrix::Ngldm => keep(&vectorized!(*level, simd => walker.dependences(simd, &sized, sizes))),
                Matrix::Ngtdm => keep(&vectorized!(*level, simd => tones.measure(simd, &patch, histogram))),
                Matrix::Histogram => keep(&histogram.features(&patch)),
            }
        }
        true
    }

    /// One that was [measured](Self::measure). Every NaN has the same bits.
    #[inline(always)]
    pub fn feature(&self, feature: Texture) -> f64 {
        Some(self.features[feature.matrix as usize][feature.number()]).filter(|own| !own.is_nan()).unwrap_or(f64::NAN)
    }
}
