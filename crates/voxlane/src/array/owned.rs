//! Arrays that own their memory.

use super::{DType, Element, Layout, View, ViewMut, shape_text};
use crate::cpu::memory;
use crate::{Error, Result};

/// An owned array in C order and this machine's byte order.
#[derive(Clone)]
pub struct Array {
    /// Words, so that every element type is aligned.
    words: Vec<u64>,
    layout: Layout,
}

impl Array {
    /// What tells it from any array with other elements.
    pub(crate) fn digest(&self) -> String {
        let hash = <sha2::Sha256 as sha2::Digest>::digest(self.as_bytes());
        hash[..16].iter().fold(format!("{self:?} "), |text, byte| format!("{text}{byte:02x}"))
    }

    /// An array of zeros. Fails if the system refuses the memory.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        let layout = Layout::c_order(dtype, shape)?;
        let words = bytemuck::allocation::try_zeroed_vec((layout.len() * dtype.size()).div_ceil(8));
        let mut words = words.map_err(|()| no_memory(&layout))?;
        memory::took(8 * words.len())?;
        prefer_huge_pages(&mut words);
        Ok(Self { words, layout })
    }

    /// A column of `len` elements, whose bytes `fill` appends in words. Clearing it first would take as long again.
    pub(crate) fn column(dtype: DType, len: usize, fill: impl FnOnce(&mut Vec<u64>)) -> Result<Self> {
        let (layout, mut words) = (Layout::c_order(dtype, &[len])?, Vec::new());
        let count = (len * dtype.size()).div_ceil(8);
        words.try_reserve_exact(count).map_err(|_| no_memory(&layout))?;
        memory::took(8 * count)?;
        prefer_huge_pages(words.spare_capacity_mut());
        fill(&mut words);
        assert_eq!(words.len(), count, "the column is filled");
        Ok(Self { words, layout })
    }

    /// A copy of `values`, taken in C order.
    pub fn from_slice<T: Element>(values: &[T], shape: &[usize]) -> Result<Self> {
        View::from_slice(values, shape)?.to_array()
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.layout.dtype
    }

    /// The length of each axis, slowest first.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// A read-only view of the whole array.
    pub fn view(&self) -> View<'_> {
        View::from_bytes(self.as_bytes(), self.layout.clone()).expect("the words were sized for the layout")
    }

    /// A writable view of the whole array.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        let layout = self.layout.clone();
        ViewMut::from_bytes(self.as_bytes_mut(), layout).expect("the words were sized for the layout")
    }

    /// The bytes of the elements.
    pub fn as_bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.layout.len() * self.dtype().size()]
    }

    /// The bytes of the elements, for writing.
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        let len = self.layout.len() * self.dtype().size();
        &mut bytemuck::cast_slice_mut(&mut self.words)[..len]
    }

    /// The elements, if they are of type `T`.
    pub fn as_slice<T: Element>(&self) -> Option<&[T]> {
        (T::DTYPE == self.dtype()).then(|| bytemuck::checked::try_cast_slice(self.as_bytes()).ok())?
    }

    /// An `ndarray` view of the elements, if they are of type `T`.
    pub fn as_ndarray<T: Element>(&self) -> Option<ndarray::ArrayViewD<'_, T>> {
        ndarray::ArrayViewD::from_shape(self.shape(), self.as_slice()?).ok()
    }
}

impl std::fmt::Debug for Array {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Array({} of {})", shape_text(self.shape()), self.dtype())
    }
}

fn no_memory(layout: &Layout) -> Error {
    let (shape, dtype) = (shape_text(&layout.shape), layout.dtype);
    let gib = (layout.len() * dtype.size()) as f64 / f64::from(1 << 30);
    Error::Memory(format!("no memory for an array {shape} of {dtype} ({gib:.1} GiB); work from file to file"))
}

/// Faulting in a large result through 4 KiB pages takes longer than most kernels.
#[cfg(target_os = "linux")]
pub(crate) fn prefer_huge_pages<T>(words: &mut [T]) {
    const HUGE: usize = 2 << 20;
    let first = words.as_mut_ptr().cast::<u8>();
    let skip = first.align_offset(HUGE);
    let len = size_of_val(words).saturating_sub(skip) / HUGE * HUGE;
    if len > 0 {
        // SAFETY: the range is part of our own allocation, and this advice does not change its content.
        unsafe { libc::madvise(first.add(skip).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn prefer_huge_pages<T>(_: &mut [T]) {}
