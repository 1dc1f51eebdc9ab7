//! Loaded keys, and folds over them.

use std::array::from_fn;

use fearless_simd::{Simd, SimdBase};

use crate::array::key::Key;
use crate::cpu::{Lanes, Level, vectorized};

/// How a piece's keys belong to lanes.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// All `len` to one lane.
    Along { lane: usize, len: usize },
    /// Each of `rows` rows, `pitch` apart, has one for each of the first `width` lanes.
    Across { rows: usize, width: usize, pitch: usize },
}

/// Some values of some groups. A value that takes no part has the largest key, and so has a NaN.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a, K> {
    pub shape: Shape,
    pub keys: &'a [K],
    /// All ones for a value that takes part, and else zero. In a clean piece every row uses the first.
    pub kept: &'a [K],
    pub is_clean: bool,
    /// The index of each value along a lane, if any statistic needs it.
    pub indices: &'a [u64],
}

impl<K: Key> Piece<'_, K> {
    /// Folds each lane's values into its element of `sums`, by `step(sums, given, key, kept, index)`, where `given`
    /// are the lane's elements of these arrays.
    #[inline(always)]
    pub fn fold<A: Copy, G: Copy, const N: usize, const M: usize>(
        &self,
        sums: &mut [Vec<A>; N],
        given: [&[G]; M],
        step: impl Fn([A; N], [G; M], K, K, u64) -> [A; N],
    ) {
        match self.shape {
            Shape::Along { lane, len } => {
                let (mut own, given) = (from_fn(|i| sums[i][lane]), from_fn(|i| given[i][lane]));
                for ((&key, &kept), &index) in self.keys[..len].iter().zip(&self.kept[..len]).zip(&self.indices[..len])
                {
                    own = step(own, given, key, kept, index);
                }
                (0..N).for_each(|i| sums[i][lane] = own[i]);
            }
            Shape::Across { rows, width, pitch } => {
                assert!(sums.iter().all(|sum| sum.len() >= width) && given.iter().all(|given| given.len() >= width));
                let sums: [*mut A; N] = from_fn(|i| sums[i].as_mut_ptr());
                for (row, &index) in self.indices[..rows].iter().enumerate() {
                    let keys = &self.keys[row * pitch..][..width];
                    let kept = &self.kept[if self.is_clean { 0 } else { row * pitch }..][..width];
                    for lane in 0..width {
                        // SAFETY: every array was checked to have `width` elements. Checks here would stop vectorising.
                        unsafe {
                            let (own, given) =
                                (from_fn(|i| *sums[i].add(lane)), from_fn(|i| *given[i].get_unchecked(lane)));
                            let own = step(own, given, *keys.get_unchecked(lane), *kept.get_unchecked(lane), index);
                            (0..N).for_each(|i| *sums[i].add(lane) = own[i]);
                        }
                    }
                }
            }
        }
    }
}

/// Copies lane `i` of `rows` rows, which lie `pitch` apart, to `into[i * stride..]`, for `width` lanes.
///
/// It works in squares of a vector's length, so both buffers need room up to the next multiple of that.
pub(super) fn transpose<K: Lanes>(
    level: Level,
    keys: &[K],
    (rows, width, pitch): (usize, usize, usize),
    into: &mut [K],
    stride: usize,
) {
    #[inline(always)]
    fn square<S: Simd, K: Lanes>(simd: S, from: &[K], pitch: usize, into: &mut [K], stride: usize) {
        let side = K::Keys::<S>::LEN;
        let mut vectors = [K::Keys::<S>::splat(simd, K::ZERO); super::SPARE];
        let mut shuffled = vectors;
        for i in 0..side {
            vectors[i] = K::Keys::<S>::from_slice(simd, &from[i * pitch..][..side]);
        }
        // Each perfect shuffle moves one bit of the row's number into the lane's.
        for _ in 0..side.ilog2() {
            for i in 0..side / 2 {
                (shuffled[2 * i], shuffled[2 * i + 1]) = vectors[i].interleave(vectors[i + side / 2]);
            }
            vectors[..side].copy_from_slice(&shuffled[..side]);
        }
        for i in 0..side {
            vectors[i].store_slice(&mut into[i * stride..][..side]);
        }
    }

    #[inline(always)]
    fn all<S: Simd, K: Lanes>(
        simd: S,
        keys: &[K],
        (rows, width, pitch): (usize, usize, usize),
        into: &mut [K],
        stride: usize,
    ) {
        for lane in (0..width).step_by(K::Keys::<S>::LEN) {
            for row in (0..rows).step_by(K::Keys::<S>::LEN) {
                square(simd, &keys[row * pitch + lane..], pitch, &mut into[lane * stride + row..], stride);
            }
        }
    }
    vectorized!(level, simd => all(simd, keys, (rows, width, pitch), into, stride));
}
