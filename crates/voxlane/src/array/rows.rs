//! An array as rows along its last axis. `cuda/rows.cuh` mirrors this file.

use super::{Layout, MAX_AXES};
use crate::cuda::mirrored;

mirrored! {
    /// Steps and strides count bytes.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Rows {
        pub address: u64,
        pub width: usize,
        pub step: isize,
        /// The axes that count the rows, joined where they can be.
        ndim: usize,
        shape: [usize; MAX_AXES],
        strides: [isize; MAX_AXES],
    }
}

impl Rows {
    /// `layout` must have an axis.
    pub fn new(address: u64, layout: &Layout) -> Self {
        let last = layout.shape.len() - 1;
        let mut rows = Self { address, width: layout.shape[last], step: layout.strides[last], ..Self::default() };
        for (&len, &stride) in layout.shape[..last].iter().zip(&layout.strides).filter(|(len, _)| **len != 1) {
            match rows.ndim.checked_sub(1).filter(|&outer| rows.strides[outer] == stride * len as isize) {
                Some(outer) => (rows.shape[outer], rows.strides[outer]) = (rows.shape[outer] * len, stride),
                None => (rows.shape[rows.ndim], rows.strides[rows.ndim], rows.ndim) = (len, stride, rows.ndim + 1),
            }
        }
        rows
    }

    pub fn len(&self) -> usize {
        self.shape[..self.ndim].iter().product()
    }

    /// The address of an element.
    #[inline(always)]
    pub fn at(&self, mut row: usize, x: usize) -> *mut u8 {
        let mut offset = x as isize * self.step;
        for axis in (1..self.ndim).rev() {
            (offset, row) = (offset + (row % self.shape[axis]) as isize * self.strides[axis], row / self.shape[axis]);
        }
        self.address.wrapping_add_signed((offset + row as isize * self.strides[0]) as i64) as *mut u8
    }

    /// Stores what `convert` makes of the elements from `first` on.
    ///
    /// # Safety
    /// `first` must be [at](Self::at) an element of type `T` in the host's memory, with as many left in its row as `into` has.
    #[inline(always)]
    pub unsafe fn read<T, U>(&self, first: *const u8, into: &mut [U], convert: impl Fn(T, &mut U)) {
        // SAFETY: the caller vouches for the elements, which need not be aligned.
        let load = |offset: isize| unsafe { first.offset(offset).cast::<T>().read_unaligned() };
        // With a constant stride, the loop becomes vector code.
        if self.step == size_of::<T>() as isize {
            into.iter_mut().enumerate().for_each(|(i, to)| convert(load((i * size_of::<T>()) as isize), to));
        } else {
            into.iter_mut().enumerate().for_each(|(i, to)| convert(load(i as isize * self.step), to));
        }
    }
}
