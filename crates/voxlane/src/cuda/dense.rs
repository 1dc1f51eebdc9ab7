//! Dense copies of arrays on a GPU.

use super::{Config, GpuView, Kernel, Mirrored, Program, Stream, mirrored, type_name};
use crate::{DType, MAX_AXES, Result};

const THREADS: usize = 256;

mirrored! {
    /// `dense.cu` mirrors it.
    #[derive(Default)]
    struct DenseCopy {
        from: u64,
        to: u64,
        len: usize,
        ndim: usize,
        shape: [usize; MAX_AXES],
        strides: [isize; MAX_AXES],
    }
}

pub(crate) fn copy_program(from: DType, to: DType) -> Program {
    let (from, to) = if from == to { (from.unsigned(), to.unsigned()) } else { (from, to) };
    let mut config = Config::for_input(from);
    config.pixel(from).set("OUTPUT_TYPE", type_name(to)).flag("CONVERTS", from != to).set("THREADS", THREADS);
    Program {
        files: vec![("dense.cu", include_str!("dense.cu"))],
        config,
        mirrors: &[DenseCopy::MIRROR],
        threads: THREADS,
        shared: 0,
        user: Vec::new(),
    }
}

/// Queues a copy of an array that has elements, in C order, as its own type or a real one.
///
/// # Safety
/// `to` must have room for it.
pub(crate) unsafe fn copy_dense(stream: &Stream, from: &GpuView, dtype: DType, to: u64) -> Result<()> {
    let mut copy = DenseCopy { from: from.address, to, len: from.layout.len(), ..DenseCopy::default() };
    for (&len, &stride) in from.shape().iter().zip(&from.layout.strides).filter(|(len, _)| **len > 1) {
        if copy.ndim > 0 && copy.strides[copy.ndim - 1] == stride * len as isize {
            (copy.shape[copy.ndim - 1], copy.strides[copy.ndim - 1]) = (copy.shape[copy.ndim - 1] * len, stride);
        } else {
            (copy.shape[copy.ndim], copy.strides[copy.ndim], copy.ndim) = (len, stride, copy.ndim + 1);
        }
    }
    let kernel = Kernel::get(stream.gpu(), &copy_program(from.dtype(), dtype))?;
    // SAFETY: the axes cover the view's elements, and the caller vouches for the copy's.
    unsafe { kernel.launch(stream, copy.len.div_ceil(THREADS).min(1 << 20), &copy) }
}
