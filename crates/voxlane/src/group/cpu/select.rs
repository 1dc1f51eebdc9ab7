//! Selects by rank among keys that lie one after another.
//!
//! The range of keys is halved, and a vector pass counts those in the lower half. Whenever few are left, or a halving
//! gains nothing, the remaining ones are compressed and the range shrinks to their extremes. So the time hardly
//! depends on order or ties, and no input takes more passes than twice the bits of a key.

use fearless_simd::{Simd, SimdBase, SimdMask};

use super::SPARE;
use crate::array::key::Key;
use crate::cpu::{Aligned, Lanes, Level, stop, vectorized};
use crate::stat::clip::Bounds;

/// Two buffers for the keys that remain.
pub(crate) struct Selector<K> {
    level: Level,
    spare: [Aligned<K>; 2],
}

impl<K: Lanes> Selector<K> {
    pub fn new(level: Level) -> Self {
        Self { level, spare: [(); 2].map(|()| Aligned::zeros(0)) }
    }

    /// The key of `rank` among the first `len`, and if `with_next` that of the next rank. It overwrites up to
    /// [`SPARE`] keys after them.
    pub fn select(&mut self, keys: &mut [K], len: usize, rank: usize, with_next: bool) -> (K, K) {
        if self.spare[0].len() < len + 2 * SPARE {
            self.spare = [(); 2].map(|()| Aligned::zeros(len + len / 4 + 2 * SPARE));
        }
        let [first, second] = &mut self.spare;
        vectorized!(self.level, simd => select(simd, keys, len, (rank, with_next), [&mut first[..], &mut second[..]]))
    }
}

/// The vectors that hold the first `len` keys.
#[inline(always)]
pub(super) fn vectors<S: Simd, K: Lanes>(simd: S, keys: &[K], len: usize) -> impl Iterator<Item = K::Keys<S>> {
    let lanes = K::Keys::<S>::LEN;
    keys[..len.next_multiple_of(lanes)].chunks_exact(lanes).map(
        #[inline(always)]
        move |keys| K::Keys::<S>::from_slice(simd, keys),
    )
}

/// Fills the vector after the first `len` keys with `key`.
#[inline(always)]
pub(super) fn pad<S: Simd, K: Lanes>(simd: S, keys: &mut [K], len: usize, key: K) {
    if !len.is_multiple_of(K::Keys::<S>::LEN) {
        K::Keys::<S>::splat(simd, key).store_slice(&mut keys[len..][..K::Keys::<S>::LEN]);
    }
}

/// The extremes of `len` keys, at least one, which it pads with the largest.
#[inline(always)]
pub(super) fn tighten<S: Simd, K: Lanes>(simd: S, keys: &mut [K], len: usize) -> (K, K) {
    pad(simd, keys, len, keys[0]);
    let (mut least, mut most) = (K::Keys::<S>::splat(simd, K::MAX), K::Keys::<S>::splat(simd, K::ZERO));
    for vector in vectors(simd, keys, len) {
        (least, most) = (least.min(vector), most.max(vector));
    }
    let most = most.reduce_max();
    pad(simd, keys, len, most);
    (least.reduce_min(), most)
}

/// Appends the lanes of `vector` that lie from `low` to `low + width` at `into[*len..]`.
#[inline(always)]
pub(super) fn keep<S: Simd, K: Lanes>(
    vector: K::Keys<S>,
    low: K::Keys<S>,
    width: K::Keys<S>,
    into: &mut [K],
    len: &mut usize,
) {
    let inside = (vector - low).simd_le(width);
    vector.compress(inside).store_slice(&mut into[*len..][..K::Keys::<S>::LEN]);
    *len += inside.to_bitmask().count_ones() as usize;
}

#[inline(always)]
fn select<S: Simd, K: Lanes>(
    simd: S,
    keys: &mut [K],
    all: usize,
    (mut rank, with_next): (usize, bool),
    [mut current, mut other]: [&mut [K]; 2],
) -> (K, K) {
    let (splat, one) = (|key: K| K::Keys::<S>::splat(simd, key), K::truncate(1));
    let (mut low, mut high) = tighten(simd, keys, all);
    // Of the `len` keys in use, `below` are less than `low`, and `up_to` are at most `high`.
    let (mut len, mut below, mut up_to, mut is_original) = (all, 0, all, true);
    while low < high {
        stop::poll_after(len);
        let used = if is_original { &*keys } else { &*current };
        let (middle, before) = (low.wrapping_add(high.wrapping_sub(low).shift_right(1)), up_to - below);
        let (limit, mut count) = (splat(middle), 0);
        for vector in vectors(simd, used, len) {
            count += vector.simd_le(limit).to_bitmask().count_ones() as usize;
        }
        let is_lower = count > rank;
        (high, up_to) = std::hint::select_unpredictable(is_lower, (middle, count), (high, up_to));
        (low, below) = std::hint::select_unpredictable(is_lower, (low, below), (middle.wrapping_add(one), count));
        let left = up_to - below;
        if low < high && (left == 1 || left == before || (8 * left <= len && len > 4 * K::Keys::<S>::LEN)) {
            let (first, width, mut kept) = (splat(low), splat(high.wrapping_sub(low)), 0);
            for vector in vectors(simd, used, len) {
                keep::<S, K>(vector, first, width, other, &mut kept);
            }
            std::mem::swap(&mut current, &mut other);
            (len, rank, below, up_to, is_original) = (left, rank - below, 0, left, false);
            (low, high) = tighten(simd, current, len);
        }
    }
    if !with_next || rank + 1 < up_to {
        return (low, low);
    }
    // Keys up to `low` wrap around to the top.
    let (next, mut nearest) = (low.wrapping_add(one), splat(K::MAX));
    let origin = splat(next);
    for vector in vectors(simd, keys, all) {
        nearest = nearest.min(vector - origin);
    }
    (low, next.wrapping_add(nearest.reduce_min()))
}

/// Moves to the front the keys that take part, given that `missing` of the first `len` with the largest key do not.
pub(super) fn drop_missing<K: Lanes>(level: Level, keys: &mut [K], len: usize, missing: usize) {
    #[inline(always)]
    fn drop_largest<S: Simd, K: Lanes>(simd: S, keys: &mut [K], len: usize) -> usize {
        pad(simd, keys, len, K::MAX);
        let (lanes, mut kept) = (K::Keys::<S>::LEN, 0);
        let (zero, width) = (K::Keys::<S>::splat(simd, K::ZERO), K::Keys::<S>::splat(simd, !K::truncate(1)));
        for at in (0..len).step_by(lanes) {
            keep::<S, K>(K::Keys::<S>::from_slice(simd, &keys[at..][..lanes]), zero, width, keys, &mut kept);
        }
        kept
    }
    if missing > 0 {
        let kept = vectorized!(level, simd => drop_largest(simd, keys, len));
        keys[kept.min(len - missing)..len - missing].fill(<K as Key>::MAX);
    }
}

/// Moves to the front the keys within `bounds`, and counts them.
pub(super) fn drop_outside<K: Lanes>(level: Level, keys: &mut [K], bounds: Bounds<K>) -> usize {
    #[inline(always)]
    fn compress<S: Simd, K: Lanes>(simd: S, keys: &mut [K], bounds: Bounds<K>) -> usize {
        let (lanes, mut kept) = (K::Keys::<S>::LEN, 0);
        let low = K::Keys::<S>::splat(simd, bounds.low);
        let width = K::Keys::<S>::splat(simd, bounds.high.wrapping_sub(bounds.low));
        let whole = keys.len() / lanes * lanes;
        for at in (0..whole).step_by(lanes) {
            keep::<S, K>(K::Keys::<S>::from_slice(simd, &keys[at..][..lanes]), low, width, keys, &mut kept);
        }
        for at in whole..keys.len() {
            let key = keys[at];
            keys[kept] = key;
            kept += usize::from(bounds.contains(key));
        }
        kept
    }
    if bounds.low > bounds.high { 0 } else { vectorized!(level, simd => compress(simd, keys, bounds)) }
}
