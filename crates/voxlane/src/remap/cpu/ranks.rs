//! From samples to ranks, and from a cell's highest rank to its result.

use std::hint::select_unpredictable as select;

use super::scatter::Folding;
use super::{apply_mask, write_bits};
use crate::array::key::{Coding, Key};
use crate::cpu::{Lanes, Level, vectorized};
use crate::remap::fold::{Fold, LAST};
use crate::remap::frames::Frames;
use crate::{DType, Stat};

pub(super) struct Ranks<'a> {
    pub level: Level,
    pub fold: Fold,
    pub frames: &'a Frames<'a>,
}

impl Ranks<'_> {
    /// The ranks of the values alone.
    ///
    /// # Safety
    /// As many elements as `into` has must be readable at `from`.
    #[inline(always)]
    unsafe fn of_values<K: Key>(&self, from: *const u8, into: &mut [K]) {
        let [flip, lift, top] = [self.fold.flip(), self.fold.lift(), self.fold.top()].map(K::truncate);
        let nan = if self.fold.propagates { top } else { K::ZERO };
        macro_rules! each {
            ($t:ty, |$value:ident| $rank:expr) => {
                for (i, to) in into.iter_mut().enumerate() {
                    // SAFETY: the caller vouches for the element.
                    let $value = unsafe { from.cast::<$t>().add(i).read_unaligned() };
                    *to = $rank;
                }
            };
        }
        let bias = K::truncate(if self.fold.input.is_signed_integer() { self.fold.top() / 2 + 1 } else { 0 });
        let whole = |bits: u64| (K::truncate(bits) ^ bias ^ flip).wrapping_add(lift);
        let real = |key: u64, is_nan: bool| if is_nan { nan } else { K::truncate(key) ^ flip };
        let single = |value: f32| real(Coding::new(DType::F32).key((value + 0.0).to_bits()).into(), value.is_nan());
        match (self.fold.input, self.fold.input.size()) {
            (DType::Bool, _) => each!(u8, |value| whole(value.min(1).into())),
            (DType::F16, _) => each!(half::f16, |value| single(value.into())),
            (DType::F32, _) => each!(f32, |value| single(value)),
            (DType::F64, _) => {
                each!(f64, |value| real(Coding::new(DType::F64).key((value + 0.0).to_bits()), value.is_nan()))
            }
            (_, 1) => each!(u8, |value| whole(value.into())),
            (_, 2) => each!(u16, |value| whole(value.into())),
            (_, 4) => each!(u32, |value| whole(value.into())),
            _ => each!(u64, |value| whole(value)),
        }
    }

    /// Joins each rank with its sample's index.
    #[inline(always)]
    fn place<K: Key>(&self, first: usize, ranks: &mut [K]) {
        let (is_arg, is_last) = (matches!(self.fold.stat, Stat::ArgMin | Stat::ArgMax), self.fold.stat == Stat::Last);
        let nan = if self.fold.input.is_float() { self.fold.top() } else { 0 };
        for (i, own) in ranks.iter_mut().enumerate() {
            let (rank, index) = (own.widen(), (first + i) as u64);
            let order = if rank == nan {
                LAST
            } else if is_last {
                index
            } else {
                LAST - 1 - index
            };
            let joined = if is_arg { rank << 31 | (LAST - index) } else { order << 33 | rank };
            *own = if rank == 0 { K::ZERO } else { K::truncate(joined) };
        }
    }
}

impl<K: Lanes> Folding<K> for Ranks<'_> {
    const EMPTY: K = K::ZERO;
    const TAKES_ANY_ORDER: bool = true;

    fn planes(&self) -> usize {
        1 + usize::from(self.fold.needs_marks())
    }

    #[inline(always)]
    fn join(a: K, b: K) -> K {
        a.max(b)
    }

    unsafe fn load(&self, plane: usize, at: (usize, usize), into: &mut [K]) {
        // SAFETY: the caller vouches for the samples.
        vectorized!(self.level, unsafe {
            if plane == 0 {
                self.of_values(self.frames.values.at(at.0, at.1), into);
            } else {
                into.fill(<K as Key>::MAX);
            }
            if K::BYTES == 8 && !matches!(self.fold.stat, Stat::Min | Stat::Max) {
                self.place(at.1, into);
            }
            if let Some(mask) = &self.frames.mask {
                apply_mask(mask, at, K::ZERO, into);
            }
        });
    }

    unsafe fn finish(&self, [ranks, marks, _]: [&[K]; 3], into: *mut u8) {
        let (fold, is_arg) = (self.fold, matches!(self.fold.stat, Stat::ArgMin | Stat::ArgMax));
        let kept = if matches!(fold.stat, Stat::First | Stat::Last) { (1 << 33) - 1 } else { u64::MAX };
        let [kept, flip, lift, sign, fill] =
            [kept, fold.flip(), fold.lift(), fold.top() / 2 + 1, fold.fill].map(K::truncate);
        let bias = if fold.input.is_float() || fold.input.is_signed_integer() { sign } else { K::ZERO };
        let negative = if fold.input.is_float() { K::truncate(fold.top()) } else { bias };
        let result = move |(&rank, &mark): (&K, &K)| {
            let key = (rank & kept).wrapping_sub(lift) ^ flip;
            let bits = select(is_arg, !rank & K::truncate(LAST), key ^ select(key < sign, negative, bias));
            select(mark == K::ZERO, fill, bits).widen()
        };
        let marks = if fold.needs_marks() { marks } else { ranks };
        // SAFETY: the caller vouches for the results.
        vectorized!(self.level, unsafe { write_bits(fold.output.size(), ranks.iter().zip(marks).map(result), into) });
    }
}
