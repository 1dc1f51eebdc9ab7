//! Loaded keys, and folds over them.

use std::array::from_fn;

use super::reader::all_if;
use crate::array::key::Key;
use crate::cpu::{Level, prefetch_bytes, vectorized};

/// The lanes of a fold that are copied at once.
const COPIED: usize = 128;
/// The values of 8 bytes that are fetched at once. Narrower ones take the memory too little time to gain from it.
const FETCHED: usize = 128;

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
    /// The address of as many values that are needed next, which a fold along a lane fetches on its way.
    pub coming: Option<u64>,
}

/// The keys that a search tests at once.
const SEARCHED: usize = 64;

impl<K: Key> Piece<'_, K> {
    /// Adds to each lane's element how many of its values take no part.
    pub fn count_missing(&self, level: Level, missing: &mut [Vec<u32>; 1]) {
        if self.is_clean {
            return;
        }
        let nothing: [&[u8]; 0] = [];
        vectorized!(
            level,
            self.fold(
                missing,
                nothing,
                #[inline(always)]
                |[missing], _, _, kept, _| [missing.wrapping_add((kept == K::ZERO).into())],
            )
        );
    }

    /// Raises each lane's element of `found` to the complement of every index at which it has the key that is `sought`.
    #[inline(always)]
    pub fn find(&self, sought: &[K], found: &mut [u64]) {
        let mark = |key: K, sought: K, kept: K, index: u64| {
            !index & u64::from((key == sought) & (kept != K::ZERO)).wrapping_neg()
        };
        match self.shape {
            Shape::Along { lane, len } => {
                let sought = sought[lane];
                for (keys, first) in self.keys[..len].chunks(SEARCHED).zip((0..).step_by(SEARCHED)) {
                    if keys.iter().fold(K::ZERO, |any, &key| any | all_if(key == sought)) != K::ZERO {
                        let all = keys.iter().zip(&self.kept[first..]).zip(&self.indices[first..]);
                        found[lane] = all.fold(found[lane], |most, ((&key, &kept), &index)| {
                            most.max(mark(key, sought, kept, index))
                        });
                    }
                }
            }
            Shape::Across { rows, width, pitch } => {
                for (row, &index) in self.indices[..rows].iter().enumerate() {
                    let kept = &self.kept[if self.is_clean { 0 } else { row * pitch }..];
                    for (keys, first) in self.keys[row * pitch..][..width].chunks(SEARCHED).zip((0..).step_by(SEARCHED))
                    {
                        let pairs = keys.iter().zip(&sought[first..]);
                        if pairs.clone().fold(K::ZERO, |any, (key, sought)| any | all_if(key == sought)) != K::ZERO {
                            for (((&key, &sought), &kept), most) in pairs.zip(&kept[first..]).zip(&mut found[first..]) {
                                *most = mark(key, sought, kept, index).max(*most);
                            }
                        }
                    }
                }
            }
        }
    }

    /// Folds each lane's values into its element of `sums`, by `step(sums, given, key, kept, index)`, where `given`
    /// are the lane's elements of these arrays.
    #[inline(always)]
    pub fn fold<A: Copy + bytemuck::Zeroable, G: Copy, const N: usize, const M: usize>(
        &self,
        sums: &mut [Vec<A>; N],
        given: [&[G]; M],
        step: impl Fn([A; N], [G; M], K, K, u64) -> [A; N],
    ) {
        match self.shape {
            Shape::Along { lane, len } => {
                let (mut own, given) = (from_fn(|i| sums[i][lane]), from_fn(|i| given[i][lane]));
                let coming = self.coming.filter(|_| K::BYTES == 8);
                let most = if coming.is_some() { FETCHED } else { len.max(1) };
                for (keys, first) in self.keys[..len].chunks(most).zip((0..).step_by(most)) {
                    coming.inspect(|&next| prefetch_bytes((next as *const u8).wrapping_add(8 * first), 8 * FETCHED));
                    for ((&key, &kept), &index) in
                        keys.iter().zip(&self.kept[first..len]).zip(&self.indices[first..len])
                    {
                        own = step(own, given, key, kept, index);
                    }
                }
                (0..N).for_each(|i| sums[i][lane] = own[i]);
            }
            Shape::Across { rows, width, pitch } => {
                assert!(sums.iter().all(|sum| sum.len() >= width) && given.iter().all(|given| given.len() >= width));
                // The compiler gives up on vectors if it must check that many arrays are apart, so those are copied.
                let (is_copied, mut copies) = (N > 2, [[A::zeroed(); COPIED]; N]);
                let block = if is_copied { COPIED } else { width.max(1) };
                for first in (0..width).step_by(block) {
                    let len = block.min(width - first);
                    for i in (0..N).filter(|_| is_copied) {
                        copies[i][..len].copy_from_slice(&sums[i][first..][..len]);
                    }
                    let own: [*mut A; N] =
                        from_fn(|i| if is_copied { copies[i].as_mut_ptr() } else { sums[i].as_mut_ptr() });
                    for (row, &index) in self.indices[..rows].iter().enumerate() {
                        let keys = &self.keys[row * pitch + first..][..len];
                        let kept = &self.kept[if self.is_clean { 0 } else { row * pitch } + first..][..len];
                        for lane in 0..len {
                            // SAFETY: every array was checked to have these elements. Checks here would stop vectorising.
                            unsafe {
                                let (before, given) = (
                                    from_fn(|i| *own[i].add(lane)),
                                    from_fn(|i| *given[i].get_unchecked(first + lane)),
                                );
                                let after =
                                    step(before, given, *keys.get_unchecked(lane), *kept.get_unchecked(lane), index);
                                (0..N).for_each(|i| *own[i].add(lane) = after[i]);
                            }
                        }
                    }
                    for i in (0..N).filter(|_| is_copied) {
                        sums[i][first..][..len].copy_from_slice(&copies[i][..len]);
                    }
                }
            }
        }
    }
}
