//! Scratch memory that starts on a cache line.

use std::ops::{Deref, DerefMut};

/// A fixed number of elements, aligned so that no vector load from their start crosses a cache line.
pub(crate) struct Aligned<T> {
    storage: Vec<T>,
    first: usize,
}

impl<T: bytemuck::Pod> Aligned<T> {
    pub fn zeros(len: usize) -> Self {
        let mut storage: Vec<T> = super::memory::zeros(len + 64);
        let first = storage.as_ptr().align_offset(64).min(64);
        storage.truncate(first + len);
        Self { storage, first }
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.storage[self.first..]
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.first..]
    }
}
