//! Takes the values beyond their groups' bounds out of a piece.

use super::by_width;
use super::clip::entry;
use super::piece::Shape;
use super::reader::all_if;
use crate::DType;
use crate::array::key::{Coding, Key};
use crate::cpu::{Level, vectorized};
use crate::group::Spec;
use crate::group::clip::Clipping;
use crate::stat::clip::Bounds;

/// The bounds of the groups that a [`Reader`](super::reader::Reader) is at, in the form of its keys.
pub(super) struct Confiner<K, const AS_SINGLES: bool> {
    level: Level,
    dtype: DType,
    /// All ones if a NaN spreads, and so is not clipped.
    keeps_nan: K,
    /// The number of the first group. A reader does not outlast a pass, within which bounds stay the same.
    first: usize,
    lows: Vec<K>,
    highs: Vec<K>,
}

impl<K: Key, const AS_SINGLES: bool> Confiner<K, AS_SINGLES> {
    pub fn new(level: Level, spec: &Spec) -> Self {
        Self {
            level,
            dtype: spec.dtype,
            keeps_nan: all_if(spec.propagate),
            first: 0,
            lows: Vec::new(),
            highs: Vec::new(),
        }
    }

    /// Marks a piece of the groups from the `first` on. If it `was_clean`, `kept` does not hold anything yet.
    ///
    /// # Safety
    /// `clipping` must have the bounds of these groups.
    pub unsafe fn confine(
        &mut self,
        clipping: Clipping,
        first: usize,
        shape: Shape,
        keys: &mut [K],
        kept: &mut [K],
        was_clean: bool,
    ) {
        let lanes = if let Shape::Across { width, .. } = shape { width } else { 1 };
        if (self.first, self.lows.len()) != (first, lanes) {
            self.first = first;
            [&mut self.lows, &mut self.highs].into_iter().for_each(|ends| ends.resize(lanes, K::ZERO));
            // SAFETY: the caller vouches for them.
            unsafe { self.load(clipping) };
        }
        let marker = Marker::<K, AS_SINGLES> { unmarked: all_if(was_clean), keeps_nan: self.keeps_nan };
        let (lows, highs) = (&self.lows[..], &self.highs[..]);
        vectorized!(
            self.level,
            match shape {
                Shape::Along { len, .. } =>
                    marker.along(&mut keys[..len], kept, Bounds { low: lows[0], high: highs[0] }),
                Shape::Across { rows, pitch, .. } => {
                    for row in 0..rows {
                        marker.across(&mut keys[row * pitch..], &mut kept[row * pitch..], lows, highs);
                    }
                }
            }
        );
    }

    /// Safe as [`Self::confine`] is.
    unsafe fn load(&mut self, clipping: Clipping) {
        /// `Stored` is the key of the input's type.
        unsafe fn load<Stored: Key>(level: Level, dtype: DType, from: (u64, usize), ends: [&mut [u32]; 2]) {
            let (coding, [lows, highs]) = (Coding::<Stored>::new(dtype), ends);
            // SAFETY: the caller vouches for an entry for each lane.
            let stored = unsafe { std::slice::from_raw_parts(entry::<Stored>(from.0, from.1), lows.len()) };
            vectorized!(
                level,
                for ((&stored, low), high) in stored.iter().zip(lows).zip(highs) {
                    let bounds = Bounds::from_stored(coding, stored);
                    *low = (coding.value(bounds.low) as f32).to_bits();
                    *high = (coding.value(bounds.high) as f32).to_bits();
                }
            );
        }
        if AS_SINGLES {
            let ends = [&mut self.lows, &mut self.highs].map(|ends| bytemuck::cast_slice_mut(ends));
            let from = (clipping.kept, self.first);
            // SAFETY: as for this function.
            return unsafe { by_width!(self.dtype.widened().size(), load(self.level, self.dtype, from, ends)) };
        }
        // SAFETY: the caller vouches for an entry for each lane.
        let stored = unsafe { std::slice::from_raw_parts(entry::<K>(clipping.kept, self.first), self.lows.len()) };
        for ((&stored, low), high) in stored.iter().zip(&mut self.lows).zip(&mut self.highs) {
            let bounds = Bounds::from_stored(Coding::new(self.dtype), stored);
            (*low, *high) = (bounds.low, bounds.high);
        }
    }
}

/// Gives the largest key to what is clipped. Each flag is all ones or zero.
#[derive(Clone, Copy)]
struct Marker<K, const AS_SINGLES: bool> {
    unmarked: K,
    keeps_nan: K,
}

impl<K: Key, const AS_SINGLES: bool> Marker<K, AS_SINGLES> {
    #[inline(always)]
    fn along(self, keys: &mut [K], kept: &mut [K], bounds: Bounds<K>) {
        for (key, kept) in keys.iter_mut().zip(kept) {
            self.mark(key, kept, bounds);
        }
    }

    #[inline(always)]
    fn across(self, keys: &mut [K], kept: &mut [K], lows: &[K], highs: &[K]) {
        for (((key, kept), &low), &high) in keys.iter_mut().zip(kept).zip(lows).zip(highs) {
            self.mark(key, kept, Bounds { low, high });
        }
    }

    #[inline(always)]
    fn mark(self, key: &mut K, kept: &mut K, bounds: Bounds<K>) {
        if AS_SINGLES {
            let single = |bits: K| f32::from_bits(bits.widen() as u32);
            *key = *key | !all_if::<K>((single(bounds.low) <= single(*key)) & (single(*key) <= single(bounds.high)));
        } else {
            let stays = all_if::<K>(bounds.contains(*key)) | (all_if::<K>(*key == K::MAX) & self.keeps_nan);
            *kept = (*kept | self.unmarked) & stays;
            *key = *key | !*kept;
        }
    }
}
