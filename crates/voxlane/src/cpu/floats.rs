//! Reads elements of any type as `f32` or `f64`. `cuda/floats.cuh` mirrors this file.

use std::ops::{Add, Div, Mul, Sub};

use fearless_simd::{Simd, SimdFloat, SimdFloatElement};

use super::{Level, vectorized};
use crate::{DType, Element, View};

/// `f32` or `f64`.
pub(crate) trait Real:
    Element
    + bytemuck::Pod
    + SimdFloatElement
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    type Floats<S: Simd>: SimdFloat<S, Element = Self>;

    /// Rounded once, which is slow at the baseline level.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn abs(self) -> Self;
    fn to_f64(self) -> f64;
    fn is_nan(self) -> bool;
    fn of(value: f64) -> Self;
    fn of_single(value: f32) -> Self;
    fn of_signed(value: i64) -> Self;
    fn of_unsigned(value: u64) -> Self;
    fn of_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
    fn is_finite(self) -> bool;

    /// Whether it is inside a mask: neither 0 nor NaN.
    #[inline(always)]
    fn is_set(self) -> bool {
        self.abs() > Self::of(0.0)
    }
}

macro_rules! reals {
    ($($t:ty => $vector:ident),*) => {$(
        impl Real for $t {
            type Floats<S: Simd> = S::$vector;

            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                <$t>::mul_add(self, factor, term)
            }
            #[inline(always)]
            fn abs(self) -> Self {
                <$t>::abs(self)
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn is_nan(self) -> bool {
                <$t>::is_nan(self)
            }
            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $t
            }
            #[inline(always)]
            fn of_single(value: f32) -> Self {
                value.into()
            }
            #[inline(always)]
            fn of_signed(value: i64) -> Self {
                value as $t
            }
            #[inline(always)]
            fn of_unsigned(value: u64) -> Self {
                value as $t
            }
            #[inline(always)]
            fn of_bits(bits: u64) -> Self {
                <$t>::from_bits(bits as _)
            }
            #[inline(always)]
            fn bits(self) -> u64 {
                self.to_bits().into()
            }
            #[inline(always)]
            fn is_finite(self) -> bool {
                <$t>::is_finite(self)
            }
        }
    )*};
}
reals!(f32 => f32s, f64 => f64s);

/// Fills `into` from the elements that start at `first` and lie `stride` bytes apart.
///
/// # Safety
/// As many elements as `into` has must be readable there, in this machine's byte order.
#[inline(always)]
pub(crate) unsafe fn read<R: Real>(dtype: DType, first: *const u8, stride: isize, into: &mut [R]) {
    // SAFETY: the caller vouches for the elements.
    unsafe { read_through(dtype, first, stride, into, |value| value) }
}

/// As [`read`], with each value taken through `map`.
///
/// # Safety
/// As for that.
#[inline(always)]
pub(crate) unsafe fn read_through<R: Real>(
    dtype: DType,
    first: *const u8,
    stride: isize,
    into: &mut [R],
    map: impl Fn(R) -> R,
) {
    macro_rules! convert {
        ($t:ty, $to_real:expr) => {
            // SAFETY: the caller vouches for the elements, which need not be aligned.
            unsafe { each::<$t, R>(first, stride, into, $to_real, map) }
        };
    }
    match dtype {
        DType::Bool => convert!(u8, |value| R::of_unsigned(value.min(1).into())),
        DType::U8 => convert!(u8, |value| R::of_unsigned(value.into())),
        DType::I8 => convert!(i8, |value| R::of_signed(value.into())),
        DType::U16 => convert!(u16, |value| R::of_unsigned(value.into())),
        DType::I16 => convert!(i16, |value| R::of_signed(value.into())),
        DType::U32 => convert!(u32, |value| R::of_unsigned(value.into())),
        DType::I32 => convert!(i32, |value| R::of_signed(value.into())),
        DType::U64 => convert!(u64, R::of_unsigned),
        DType::I64 => convert!(i64, R::of_signed),
        DType::F16 => convert!(half::f16, |value| R::of_single(value.into())),
        DType::F32 => convert!(f32, R::of_single),
        DType::F64 => convert!(f64, R::of),
    }
}

/// # Safety
/// As for [`read`].
#[inline(always)]
unsafe fn each<T, R>(first: *const u8, stride: isize, into: &mut [R], to_float: impl Fn(T) -> R, map: impl Fn(R) -> R) {
    // With a constant stride, the loop becomes vector code.
    if stride == size_of::<T>() as isize {
        for (i, to) in into.iter_mut().enumerate() {
            // SAFETY: the caller vouches for the element.
            *to = map(to_float(unsafe { first.cast::<T>().add(i).read_unaligned() }));
        }
    } else {
        for (i, to) in into.iter_mut().enumerate() {
            // SAFETY: as above.
            *to = map(to_float(unsafe { first.offset(i as isize * stride).cast::<T>().read_unaligned() }));
        }
    }
}

/// The elements of an image that has some, and is not byte-swapped.
pub(crate) fn of(level: Level, image: &View<'_>) -> Vec<f32> {
    let (&[height, width], &[down, across], false) = (image.shape(), &image.layout.strides[..], image.layout.swapped)
    else {
        unreachable!("an image has two axes, and this machine's byte order")
    };
    let mut values = super::memory::zeros::<f32>(height * width);
    vectorized!(
        level,
        for (y, row) in values.chunks_mut(width).enumerate() {
            // SAFETY: this is a row of the view.
            unsafe { read(image.dtype(), image.ptr.wrapping_offset(y as isize * down), across, row) };
        }
    );
    values
}
