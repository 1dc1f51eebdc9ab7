//! Changes to elements on their way from or to a file.

use bytemuck::{Pod, pod_read_unaligned};
use half::f16;
use voxlane::DType;

/// The line that takes stored numbers to the values they stand for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    pub slope: f64,
    pub intercept: f64,
}

impl Scale {
    pub(crate) fn is_valid(self) -> bool {
        self.slope != 0.0 && self.slope.is_finite() && self.intercept.is_finite()
    }

    /// Whether it may have been chosen to spread labels over the range of `stored`, which leaves them up to half a step
    /// from their whole numbers.
    pub(crate) fn may_blur_labels(self, stored: DType) -> bool {
        !stored.is_float() && self.slope.abs() <= 0.5
    }

    /// The type of the values, for numbers stored as `stored`.
    pub(crate) fn result_type(stored: DType) -> DType {
        if stored.size() <= 2 || stored == DType::F32 { DType::F32 } else { DType::F64 }
    }

    /// Scales the elements of `from` in `f64`, and rounds them once to the [result type](Self::result_type).
    pub(crate) fn apply(self, stored: DType, from: &[u8], to: &mut [u8]) {
        let line = |number: f64| number * self.slope + self.intercept;
        match stored {
            DType::I8 => map(from, to, |n: i8| line(n.into()) as f32),
            DType::U16 => map(from, to, |n: u16| line(n.into()) as f32),
            DType::I16 => map(from, to, |n: i16| line(n.into()) as f32),
            DType::F16 => map(from, to, |n: f16| line(n.into()) as f32),
            DType::F32 => map(from, to, |n: f32| line(n.into()) as f32),
            DType::U32 => map(from, to, |n: u32| line(n.into())),
            DType::I32 => map(from, to, |n: i32| line(n.into())),
            DType::U64 => map(from, to, |n: u64| line(n as f64)),
            DType::I64 => map(from, to, |n: i64| line(n as f64)),
            DType::F64 => map(from, to, line),
            _ => map(from, to, |n: u8| line(n.into()) as f32),
        }
    }
}

/// Reverses the bytes of each element of `size` bytes.
pub(crate) fn swap_bytes(bytes: &mut [u8], size: usize) {
    match size {
        2 => bytes.as_chunks_mut().0.iter_mut().for_each(|e| *e = u16::from_be_bytes(*e).to_le_bytes()),
        4 => bytes.as_chunks_mut().0.iter_mut().for_each(|e| *e = u32::from_be_bytes(*e).to_le_bytes()),
        8 => bytes.as_chunks_mut().0.iter_mut().for_each(|e| *e = u64::from_be_bytes(*e).to_le_bytes()),
        _ => {}
    }
}

fn map<A: Pod, B: Pod>(from: &[u8], to: &mut [u8], change: impl Fn(A) -> B) {
    for (from, to) in from.chunks_exact(size_of::<A>()).zip(to.chunks_exact_mut(size_of::<B>())) {
        to.copy_from_slice(bytemuck::bytes_of(&change(pod_read_unaligned(from))));
    }
}
