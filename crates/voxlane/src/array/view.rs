//! Borrowed arrays in host memory.

use std::marker::PhantomData;

use super::{Array, DType, Element, Layout, Scalar, copy, shape_text};
use crate::run::Batch;
use crate::{Error, Result, check_stop};

/// A read-only array of any strides, alignment and byte order.
#[derive(Clone, Debug)]
pub struct View<'a> {
    pub(crate) ptr: *const u8,
    pub(crate) layout: Layout,
    borrow: PhantomData<&'a [u8]>,
}

/// A writable array of any strides, alignment and byte order.
#[derive(Debug)]
pub struct ViewMut<'a> {
    pub(crate) ptr: *mut u8,
    pub(crate) layout: Layout,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: a `View` is a shared borrow of plain bytes.
unsafe impl Send for View<'_> {}
// SAFETY: as above.
unsafe impl Sync for View<'_> {}
// SAFETY: a `ViewMut` is an exclusive borrow of plain bytes.
unsafe impl Send for ViewMut<'_> {}
// SAFETY: safe code cannot write through a shared reference to a `ViewMut`.
unsafe impl Sync for ViewMut<'_> {}

fn check_fits(layout: &Layout, bytes: usize) -> Result<()> {
    let extent = layout.extent();
    if extent.start < 0 || extent.end > bytes as i128 {
        let (shape, dtype) = (shape_text(&layout.shape), layout.dtype);
        return Err(Error::argument("shape", format!("{shape} of {dtype} does not fit the {bytes} bytes given")));
    }
    Ok(())
}

fn dense<T: Element>(len: usize, shape: &[usize]) -> Result<Layout> {
    let layout = Layout::c_order(T::DTYPE, shape)?;
    if layout.len() != len {
        let problem = format!("{} has {} elements, but {len} were given", shape_text(shape), layout.len());
        return Err(Error::argument("shape", problem));
    }
    Ok(layout)
}

impl<'a> View<'a> {
    /// Views `values` as a C-order array.
    pub fn from_slice<T: Element>(values: &'a [T], shape: &[usize]) -> Result<Self> {
        Self::from_bytes(bytemuck::cast_slice(values), dense::<T>(values.len(), shape)?)
    }

    /// Views `bytes` as an array whose first element is at their start.
    pub fn from_bytes(bytes: &'a [u8], layout: Layout) -> Result<Self> {
        check_fits(&layout, bytes.len())?;
        Ok(Self { ptr: bytes.as_ptr(), layout, borrow: PhantomData })
    }

    /// Views an `ndarray` array without copying it.
    pub fn from_ndarray<T: Element, D: ndarray::Dimension>(array: &'a ndarray::ArrayRef<T, D>) -> Result<Self> {
        let strides: Vec<isize> = array.strides().iter().map(|s| s * size_of::<T>() as isize).collect();
        let layout = Layout::strided(T::DTYPE, array.shape(), &strides)?;
        Ok(Self { ptr: array.as_ptr().cast(), layout, borrow: PhantomData })
    }

    /// Views foreign memory.
    ///
    /// # Safety
    /// Every element that `layout` places relative to `first` must be readable, and unchanged, for `'a`.
    pub unsafe fn from_raw_parts(first: *const u8, layout: Layout) -> Self {
        Self { ptr: first, layout, borrow: PhantomData }
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.layout.dtype
    }

    /// The length of each axis, slowest first.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// The bytes, if the layout [is standard](Layout::is_standard).
    pub fn as_bytes(&self) -> Option<&'a [u8]> {
        match self.layout.len() * self.dtype().size() {
            0 => Some(&[]),
            // SAFETY: a standard layout covers exactly these bytes, which are readable for `'a`.
            len => self.layout.is_standard().then(|| unsafe { std::slice::from_raw_parts(self.ptr, len) }),
        }
    }

    /// The box of the given shape at `start`. Panics if it leaves the array.
    pub fn slice(&self, start: &[usize], shape: &[usize]) -> View<'a> {
        let (offset, layout) = self.layout.sliced(start, shape);
        Self { ptr: self.ptr.wrapping_offset(offset), layout, borrow: PhantomData }
    }

    /// Reorders the axes: axis `i` of the result is axis `axes[i]`. Panics unless `axes` is a permutation.
    pub fn permuted(&self, axes: &[usize]) -> View<'a> {
        Self { layout: self.layout.permuted(axes), ..*self }
    }

    pub(crate) fn repeated(&self, axes: &[usize], shape: &[usize]) -> View<'a> {
        Self { layout: self.layout.repeated(axes, shape), ..*self }
    }

    /// One element. Panics if `index` is outside the array.
    pub fn get(&self, index: &[usize]) -> Scalar {
        let inside = index.len() == self.shape().len() && index.iter().zip(self.shape()).all(|(i, len)| i < len);
        assert!(inside, "the index {index:?} is outside the array {:?}", self.shape());
        // SAFETY: the index was checked, so these are the bytes of one element.
        let bytes =
            unsafe { std::slice::from_raw_parts(self.ptr.offset(self.layout.offset(index)), self.dtype().size()) };
        let push = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        let big_endian = cfg!(target_endian = "big") != self.layout.swapped;
        let bits = if big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) };
        Scalar::from_bits(self.dtype(), bits)
    }

    /// A C-order copy in this machine's byte order.
    pub fn to_array(&self) -> Result<Array> {
        /// The bytes that are copied between two chances to stop.
        const PIECE: usize = 64 << 20;
        let mut array = Array::zeros(self.dtype(), self.shape())?;
        if array.as_bytes().len() <= PIECE {
            array.view_mut().copy_from(self);
            return Ok(array);
        }
        for Batch { start, shape, .. } in Batch::all(self.shape(), PIECE / self.dtype().size()) {
            check_stop()?;
            array.view_mut().slice_mut(&start, &shape).copy_from(&self.slice(&start, &shape));
        }
        Ok(array)
    }
}

impl<'a> ViewMut<'a> {
    /// Views `values` as a C-order array.
    pub fn from_slice<T: Element + bytemuck::Pod>(values: &'a mut [T], shape: &[usize]) -> Result<Self> {
        let layout = dense::<T>(values.len(), shape)?;
        Self::from_bytes(bytemuck::cast_slice_mut(values), layout)
    }

    /// Views `bytes` as an array whose first element is at their start.
    pub fn from_bytes(bytes: &'a mut [u8], layout: Layout) -> Result<Self> {
        check_fits(&layout, bytes.len())?;
        // SAFETY: every element lies within `bytes`, which are borrowed exclusively.
        unsafe { Self::from_raw_parts(bytes.as_mut_ptr(), layout) }
    }

    /// Views foreign memory. Fails if elements may overlap each other.
    ///
    /// # Safety
    /// Every element that `layout` places relative to `first` must be writable, and not used otherwise, for `'a`.
    pub unsafe fn from_raw_parts(first: *mut u8, layout: Layout) -> Result<Self> {
        if !layout.has_distinct_elements() {
            let problem = format!("with strides {:?} its elements overlap; pass an ordinary array", layout.strides);
            return Err(Error::argument("out", problem));
        }
        Ok(Self { ptr: first, layout, borrow: PhantomData })
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.layout.dtype
    }

    /// The length of each axis, slowest first.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// A read-only view of the same elements.
    pub fn view(&self) -> View<'_> {
        View { ptr: self.ptr, layout: self.layout.clone(), borrow: PhantomData }
    }

    /// A shorter borrow of the same elements.
    pub fn reborrow(&mut self) -> ViewMut<'_> {
        ViewMut { ptr: self.ptr, layout: self.layout.clone(), borrow: PhantomData }
    }

    /// The bytes, if the layout [is standard](Layout::is_standard).
    pub fn as_bytes_mut(&mut self) -> Option<&mut [u8]> {
        match self.layout.len() * self.dtype().size() {
            0 => Some(&mut []),
            // SAFETY: a standard layout covers exactly these bytes, which `self` borrows exclusively.
            len => self.layout.is_standard().then(|| unsafe { std::slice::from_raw_parts_mut(self.ptr, len) }),
        }
    }

    /// The box of the given shape at `start`. Panics if it leaves the array.
    pub fn slice_mut(&mut self, start: &[usize], shape: &[usize]) -> ViewMut<'_> {
        let (offset, layout) = self.layout.sliced(start, shape);
        ViewMut { ptr: self.ptr.wrapping_offset(offset), layout, borrow: PhantomData }
    }

    /// The elements before `index` along `axis`, and the others. Panics if that is past the end.
    pub fn split_at(self, axis: usize, index: usize) -> (Self, Self) {
        let part = |first: usize, stop: usize| {
            let (mut start, mut shape) = (vec![0; self.shape().len()], self.shape().to_vec());
            (start[axis], shape[axis]) = (first, stop - first);
            let (offset, layout) = self.layout.sliced(&start, &shape);
            Self { ptr: self.ptr.wrapping_offset(offset), layout, borrow: PhantomData }
        };
        (part(0, index), part(index, self.shape()[axis]))
    }

    /// Copies `from`, converting strides and byte order; large copies use every thread.
    /// Panics unless shape and type are the same.
    pub fn copy_from(&mut self, from: &View<'_>) {
        assert_eq!((self.dtype(), self.shape()), (from.dtype(), from.shape()), "a copy keeps type and shape");
        copy::copy(from, self);
    }
}
