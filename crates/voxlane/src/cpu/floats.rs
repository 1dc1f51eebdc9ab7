//! Reads elements of any type as `f32`. `cuda/floats.cuh` mirrors this file.

use super::{Level, vectorized};
use crate::{DType, View};

/// Fills `into` from the elements that start at `first` and lie `stride` bytes apart.
///
/// # Safety
/// As many elements as `into` has must be readable there, in this machine's byte order.
#[inline(always)]
pub(crate) unsafe fn read(dtype: DType, first: *const u8, stride: isize, into: &mut [f32]) {
    macro_rules! convert {
        ($t:ty, $to_float:expr) => {
            // SAFETY: the caller vouches for the elements, which need not be aligned.
            unsafe { each::<$t>(first, stride, into, $to_float) }
        };
    }
    match dtype {
        DType::Bool => convert!(u8, |value| f32::from(value.min(1))),
        DType::U8 => convert!(u8, f32::from),
        DType::I8 => convert!(i8, f32::from),
        DType::U16 => convert!(u16, f32::from),
        DType::I16 => convert!(i16, f32::from),
        DType::U32 => convert!(u32, |value| value as f32),
        DType::I32 => convert!(i32, |value| value as f32),
        DType::U64 => convert!(u64, |value| value as f32),
        DType::I64 => convert!(i64, |value| value as f32),
        DType::F16 => convert!(half::f16, f32::from),
        DType::F32 => convert!(f32, |value| value),
        DType::F64 => convert!(f64, |value| value as f32),
    }
}

/// # Safety
/// As for [`read`].
#[inline(always)]
unsafe fn each<T>(first: *const u8, stride: isize, into: &mut [f32], to_float: impl Fn(T) -> f32) {
    // With a constant stride, the loop becomes vector code.
    if stride == size_of::<T>() as isize {
        for (i, to) in into.iter_mut().enumerate() {
            // SAFETY: the caller vouches for the element.
            *to = to_float(unsafe { first.cast::<T>().add(i).read_unaligned() });
        }
    } else {
        for (i, to) in into.iter_mut().enumerate() {
            // SAFETY: as above.
            *to = to_float(unsafe { first.offset(i as isize * stride).cast::<T>().read_unaligned() });
        }
    }
}

/// The elements of an image that has some, and is not byte-swapped.
pub(crate) fn of(level: Level, image: &View<'_>) -> Vec<f32> {
    let (&[height, width], &[down, across], false) = (image.shape(), &image.layout.strides[..], image.layout.swapped)
    else {
        unreachable!("an image has two axes, and this machine's byte order")
    };
    let mut values = vec![0.0; height * width];
    vectorized!(
        level,
        for (y, row) in values.chunks_mut(width).enumerate() {
            // SAFETY: this is a row of the view.
            unsafe { read(image.dtype(), image.ptr.wrapping_offset(y as isize * down), across, row) };
        }
    );
    values
}
