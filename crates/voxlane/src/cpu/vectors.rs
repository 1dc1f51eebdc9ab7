//! The vector types of each level, by element type.

use fearless_simd::{Simd, SimdBase, SimdElement, SimdInt, SimdIntElement};

use crate::array::key::Key;

/// A number with a native vector type at every level.
pub(crate) trait Number: bytemuck::Pod + SimdElement {
    type Vector<S: Simd>: SimdBase<S, Element = Self> + std::ops::Add<Output = Self::Vector<S>>;
}

macro_rules! numbers {
    ($($t:ty => $vector:ident),*) => {$(
        impl Number for $t {
            type Vector<S: Simd> = S::$vector;
        }
    )*};
}
numbers!(u8 => u8s, u16 => u16s, u32 => u32s, u64 => u64s, i32 => i32s, f64 => f64s);

/// A key that has vectors.
pub(crate) trait Lanes: Key + Number + SimdIntElement {
    /// The same vector, with the operations of integers.
    type Keys<S: Simd>: SimdInt<S, Element = Self>;
}

macro_rules! lanes {
    ($($t:ty => $vector:ident),*) => {$(
        impl Lanes for $t {
            type Keys<S: Simd> = S::$vector;
        }
    )*};
}
lanes!(u8 => u8s, u16 => u16s, u32 => u32s, u64 => u64s);

/// Loads a vector without the checks of a slice, which take as long as the work of a short loop.
///
/// # Safety
/// Its elements must be readable.
#[inline(always)]
pub(crate) unsafe fn load_vector<S: Simd, T: Number>(_: S, first: *const T) -> T::Vector<S> {
    // SAFETY: the caller vouches for the elements. A vector is an array of them, and the token shows that it may exist.
    unsafe { first.cast::<T::Vector<S>>().read_unaligned() }
}

/// # Safety
/// The vector's elements must be writable.
#[inline(always)]
pub(crate) unsafe fn store_vector<S: Simd, T: Number>(_: S, first: *mut T, vector: T::Vector<S>) {
    // SAFETY: as for loading it.
    unsafe { first.cast::<T::Vector<S>>().write_unaligned(vector) }
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    let _ = address;
}

/// As [`prefetch`], for so many bytes.
#[inline(always)]
pub(crate) fn prefetch_bytes(first: *const u8, bytes: usize) {
    (0..bytes.div_ceil(64)).for_each(|line| prefetch(first.wrapping_add(64 * line)));
}
