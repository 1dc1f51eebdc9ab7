//! Transposing in the cache.

use fearless_simd::{Simd, SimdBase};

use super::{Lanes, Level, vectorized};

/// Copies lane `i` of `rows` rows, which lie `pitch` apart, to `into[i * stride..]`, for `width` lanes.
///
/// It works in squares of a vector's length, so both buffers need room up to the next multiple of that.
pub(crate) fn transpose<K: Lanes>(
    level: Level,
    keys: &[K],
    (rows, width, pitch): (usize, usize, usize),
    into: &mut [K],
    stride: usize,
) {
    #[inline(always)]
    fn square<S: Simd, K: Lanes>(simd: S, from: &[K], pitch: usize, into: &mut [K], stride: usize) {
        let side = K::Keys::<S>::LEN;
        let mut vectors = [K::Keys::<S>::splat(simd, K::ZERO); 64];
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
