//! Buffers whose size follows from the user's data, for which the system may have no room.
//!
//! Where `Vec` would abort the process, these [abandon] the work. They also leave [`HEADROOM`] free, so that the small
//! allocations between them succeed.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::Zeroable;

use super::stop;
use super::unwind::abandon;
use crate::{Error, Result};

const HEADROOM: usize = 32 << 20;
/// The bytes that may be taken before the headroom is looked at again, which costs two system calls.
const UNCHECKED: usize = 4 << 20;

fn shortage(bytes: usize) -> Error {
    let more = bytes.saturating_add(HEADROOM).div_ceil(1 << 20);
    Error::Memory(format!("no memory for another {more} MiB; free some, set a lower memory budget, or work in parts"))
}

/// Whether the system would grant `bytes` now, and the headroom.
#[cfg(unix)]
pub(super) fn has_room(bytes: usize) -> bool {
    let (len, access) = (bytes.saturating_add(HEADROOM), libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the mapping is new, and is removed unused. Through `malloc`, it would shift that one's thresholds.
    unsafe {
        let mapping = libc::mmap(std::ptr::null_mut(), len, access, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0);
        mapping != libc::MAP_FAILED && libc::munmap(mapping, len) == 0
    }
}

#[cfg(not(unix))]
pub(super) fn has_room(bytes: usize) -> bool {
    std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes.saturating_add(HEADROOM)).is_ok()
}

/// Counts `bytes`, and tells whether it is time to look at the headroom.
fn is_due(bytes: usize) -> bool {
    static TAKEN: AtomicUsize = AtomicUsize::new(0);
    let is_due = bytes >= UNCHECKED || TAKEN.fetch_add(bytes, Relaxed) + bytes >= UNCHECKED;
    if is_due {
        TAKEN.store(0, Relaxed);
    }
    is_due
}

/// Notes that `bytes` have just been taken, and fails if that has used up the headroom.
pub(crate) fn took(bytes: usize) -> Result<()> {
    if is_due(bytes) && !has_room(0) { Err(shortage(0)) } else { Ok(()) }
}

/// Fails unless there is room for `bytes`, which are about to be taken in many small allocations.
pub(crate) fn expect(bytes: usize) -> Result<()> {
    if is_due(bytes) && !has_room(bytes) { Err(shortage(bytes)) } else { Ok(()) }
}

fn settle<T>(is_granted: bool, len: usize) {
    let bytes = len.saturating_mul(size_of::<T>());
    if !is_granted || took(bytes).is_err() {
        abandon(shortage(bytes));
    }
}

/// As `vec![0; len]`.
pub(crate) fn zeros<T: Zeroable>(len: usize) -> Vec<T> {
    let mut values = bytemuck::allocation::try_zeroed_vec(len).unwrap_or_default();
    settle::<T>(values.len() == len, len);
    crate::array::prefer_huge_pages(&mut values);
    values
}

/// As `vec![value; len]`.
pub(crate) fn filled<T: Clone>(value: T, len: usize) -> Vec<T> {
    let mut values = with_capacity(len);
    stop::pieces(len).for_each(|piece| values.resize(piece.end, value.clone()));
    values
}

pub(crate) fn with_capacity<T>(len: usize) -> Vec<T> {
    let mut values = Vec::new();
    values.make_room(len);
    values
}

/// As `to_vec`.
pub(crate) fn copy<T: Copy>(from: &[T]) -> Vec<T> {
    let mut values = with_capacity(from.len());
    stop::pieces(from.len()).for_each(|piece| values.extend_from_slice(&from[piece]));
    values
}

/// As `Vec::from_iter`, and [polls](stop::poll) if there are many.
pub(crate) fn collect<T>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut values = Vec::new();
    values.add_all(items);
    values
}

/// As `Iterator::unzip`.
pub(crate) fn unzip<A, B>(pairs: impl Iterator<Item = (A, B)>) -> (Vec<A>, Vec<B>) {
    let (mut firsts, mut seconds) = (Vec::new(), Vec::new());
    for (first, second) in pairs {
        stop::poll_at(firsts.len());
        firsts.add(first);
        seconds.add(second);
    }
    (firsts, seconds)
}

/// Joins lists, and frees each in turn.
pub(crate) fn concat<T: Copy>(parts: impl IntoIterator<Item = Vec<T>>) -> Vec<T> {
    let mut parts = parts.into_iter();
    let mut all = parts.next().unwrap_or_default();
    for part in parts {
        all.make_room(part.len());
        stop::pieces(part.len()).for_each(|piece| all.extend_from_slice(&part[piece]));
    }
    all
}

/// Makes room for one more entry.
#[inline]
pub(crate) fn make_room_in<K: Eq + Hash, V>(table: &mut HashMap<K, V, impl BuildHasher>) {
    if table.len() == table.capacity() {
        settle::<(K, V)>(table.try_reserve(1).is_ok(), 2 * table.len());
    }
}

/// The methods of `Vec` that make it longer.
pub(crate) trait Grow<T> {
    /// As `reserve`.
    fn make_room(&mut self, more: usize);

    /// As `push`.
    fn add(&mut self, item: T);

    /// As `extend`, and [polls](stop::poll) if there are many.
    fn add_all(&mut self, items: impl IntoIterator<Item = T>);

    /// As `resize`.
    fn fit(&mut self, len: usize, value: T)
    where
        T: Clone;
}

impl<T> Grow<T> for Vec<T> {
    #[inline(always)]
    fn make_room(&mut self, more: usize) {
        #[cold]
        fn grow<T>(values: &mut Vec<T>, more: usize) {
            let before = values.capacity();
            let is_granted = values.try_reserve(more).is_ok();
            settle::<T>(is_granted, if is_granted { values.capacity() - before } else { more.max(before) });
        }
        if more > self.capacity() - self.len() {
            grow(self, more);
        }
    }

    #[inline(always)]
    fn add(&mut self, item: T) {
        self.make_room(1);
        self.push(item);
    }

    #[inline(always)]
    fn add_all(&mut self, items: impl IntoIterator<Item = T>) {
        let items = items.into_iter();
        let (least, most) = items.size_hint();
        if let Some(most) = most.filter(|&most| most <= 32 * stop::PIECE) {
            self.make_room(most);
            return self.extend(items);
        }
        self.make_room(least);
        items.for_each(|item| {
            stop::poll_at(self.len());
            self.add(item);
        });
    }

    #[inline(always)]
    fn fit(&mut self, len: usize, value: T)
    where
        T: Clone,
    {
        self.make_room(len.saturating_sub(self.len()));
        self.resize(len, value);
    }
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;
    use crate::cpu::catching;

    #[test]
    fn a_refusal_on_any_thread_is_an_error() {
        let ways: [fn(usize) -> Vec<u64>; 3] = [zeros, |len| filled(1, len), |len| collect(0..len as u64)];
        for (way, len) in ways.into_iter().flat_map(|way| [(way, 1 << 56), (way, usize::MAX)]) {
            let lens = catching(|| Ok(crate::in_pool(|| [3, len].par_iter().map(|&len| way(len).len()).max())));
            assert!(matches!(lens, Err(Error::Memory(_))), "{lens:?}");
        }
    }
}
