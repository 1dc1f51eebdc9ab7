//! The features of one patch after another, on one core.
//!
//! Vectors go over the patch and list what they find, such as pairs or runs. Only the cells of a matrix that occur are kept,
//! so the number of levels hardly matters.

mod canvas;
mod counter;
mod pairs;
mod sizes;
mod sums;
mod tones;
mod walks;

pub(crate) use canvas::{Canvas, Patch};
use pairs::Pairs;
use sizes::Sizes;
use tones::Tones;
use walks::Walker;

use super::{Matrix, PatchLayout, Request, Spec, Texture};
use crate::cpu::{Level, stop, vectorized};

/// The most levels in a vector. Arrays have twice as many to spare at their end.
const LANES: usize = 16;
/// The places of a patch whose findings are listed at once.
const PIECE: usize = 4096;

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
    pairs: Pairs,
    sizes: Sizes,
    walker: Walker,
    tones: Tones,
    /// By matrix and number.
    features: [[f64; 25]; 6],
}

impl<'a> Worker<'a> {
    /// What it takes for a patch with its canvas, besides tables of about a megabyte.
    pub fn bytes(spec: &Spec, layout: &PatchLayout) -> usize {
        let has_zones = spec.requests.iter().any(|request| request.matrix == Matrix::Glszm);
        4 * (layout.len() + 2 * usize::from(has_zones) * layout.span())
    }

    pub fn new(spec: &'a Spec, level: Level) -> Self {
        let (pairs, sizes, walker, tones, features) = Default::default();
        Self { spec, level, pairs, sizes, walker, tones, features }
    }

    /// Computes these features of a patch.
    pub fn measure(&mut self, patch: Patch<'_>, requests: &[Request]) {
        let Self { spec, level, pairs, sizes, walker, tones, .. } = self;
        for Request { matrix, needs, .. } in requests {
            let mut keep = |own: &[f64]| self.features[*matrix as usize][..own.len()].copy_from_slice(own);
            let sized = sizes::Task { patch, needs };
            match matrix {
                Matrix::Glcm => keep(&vectorized!(*level, simd => pairs.measure(simd, &patch, needs, spec))),
                Matrix::Glrlm => keep(&vectorized!(*level, simd => walker.runs(simd, &sized, sizes, spec.merges))),
                Matrix::Glszm => keep(&vectorized!(*level, simd => walker.zones(simd, &sized, sizes))),
                Matrix::Ngldm => keep(&vectorized!(*level, simd => walker.dependences(simd, &sized, sizes))),
                Matrix::Ngtdm => keep(&vectorized!(*level, simd => tones.measure(simd, &patch))),
                Matrix::Histogram => keep(&patch.histogram.features(patch.count)),
            }
        }
    }

    /// One that was [measured](Self::measure). Every NaN has the same bits.
    #[inline(always)]
    pub fn feature(&self, feature: Texture) -> f64 {
        Some(self.features[feature.matrix as usize][feature.number()]).filter(|own| !own.is_nan()).unwrap_or(f64::NAN)
    }
}
