//! Arrays and streams that are shared with other CUDA code.

use super::{Buffer, Gpu, Stream, copy_dense};
use crate::{Array, DType, Error, Layout, Result};

/// An array in a GPU's memory, owned elsewhere.
#[derive(Clone, Debug)]
pub struct GpuView {
    pub(crate) address: u64,
    pub(crate) layout: Layout,
}

impl GpuView {
    /// Views device memory. Fails at the address 0, and unless the elements are aligned and in the machine's byte order.
    ///
    /// # Safety
    /// Every element that `layout` places relative to `first` must be memory of the GPU that the view is used on,
    /// writable if it is used as an output, until the work queued on it has finished.
    pub unsafe fn from_raw_parts(first: u64, layout: Layout) -> Result<Self> {
        let size = layout.dtype.size();
        if layout.swapped || !first.is_multiple_of(size as u64) || layout.strides.iter().any(|s| s % size as isize != 0)
        {
            return Err(Error::argument("array", "its elements are misaligned or byte-swapped; pass a plain copy"));
        }
        if first == 0 && !layout.is_empty() {
            return Err(Error::argument(
                "array",
                "its address is 0, so it has no memory of its own; pass a plain copy",
            ));
        }
        Ok(Self { address: first, layout })
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.layout.dtype
    }

    /// The length of each axis, slowest first.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    pub(crate) fn slice(&self, start: &[usize], shape: &[usize]) -> Self {
        let (offset, layout) = self.layout.sliced(start, shape);
        Self { address: self.address.wrapping_add_signed(offset as i64), layout }
    }

    pub(crate) fn repeated(&self, axes: &[usize], shape: &[usize]) -> Self {
        Self { address: self.address, layout: self.layout.repeated(axes, shape) }
    }

    /// A copy on the host, for which it waits.
    pub fn to_host(&self, stream: &GpuStream) -> Result<Array> {
        let mut array = Array::zeros(self.dtype(), self.shape())?;
        if self.layout.is_empty() {
            return Ok(array);
        }
        let stream = stream.open()?;
        let _current = stream.gpu().enter()?;
        let dense = Buffer::pooled(&stream, array.as_bytes().len())?;
        // SAFETY: the buffer has the array's bytes, and is filled before it is read.
        unsafe {
            copy_dense(&stream, self, self.dtype(), dense.address)?;
            stream.download(dense.address, array.as_bytes_mut())?;
        }
        Ok(array)
    }

    /// Checks that a job's outputs share no memory with each other or with its inputs.
    pub(crate) fn check_apart(outputs: &[Self], input: &Self, mask: Option<&Self>) -> Result<()> {
        for (i, output) in outputs.iter().enumerate() {
            let mut others = [input].into_iter().chain(mask).chain(&outputs[..i]);
            if !output.layout.has_distinct_elements() || others.any(|other| other.may_overlap(output)) {
                return Err(Error::argument("out", "it shares memory with another array of the call; pass its own"));
            }
        }
        Ok(())
    }

    /// Checks that an output is dense and in C order.
    pub(crate) fn check_dense(&self) -> Result<()> {
        if self.layout.is_standard() {
            return Ok(());
        }
        Err(Error::argument("out", format!("its strides are {:?}; pass a dense array in C order", self.layout.strides)))
    }

    /// Whether the two arrays may have a byte in common.
    fn may_overlap(&self, other: &Self) -> bool {
        let (own, its) = (self.layout.extent(), other.layout.extent());
        let shift = i128::from(other.address) - i128::from(self.address);
        !own.is_empty() && own.start < its.end + shift && its.start + shift < own.end
    }
}

/// A CUDA stream owned elsewhere. Jobs refuse one that is being captured into a graph.
#[derive(Clone, Copy, Debug)]
pub struct GpuStream {
    ordinal: usize,
    handle: usize,
}

impl GpuStream {
    /// The stream `handle` on the GPU with the number `ordinal`; 0 is the default stream.
    ///
    /// # Safety
    /// `handle` must be a `CUstream` of that GPU's primary context for as long as the result is used.
    pub unsafe fn from_raw(ordinal: usize, handle: usize) -> Self {
        Self { ordinal, handle }
    }

    /// Waits for all that is queued.
    pub fn synchronize(&self) -> Result<()> {
        let stream = self.open()?;
        let _current = stream.gpu().enter()?;
        stream.synchronize()
    }

    pub(crate) fn ordinal(&self) -> usize {
        self.ordinal
    }

    pub(crate) fn open(&self) -> Result<Stream> {
        // SAFETY: `from_raw`'s caller vouched for the handle.
        let stream = unsafe { Stream::borrow(Gpu::open(self.ordinal)?, self.handle) };
        let _current = stream.gpu().enter()?;
        // A replay would repeat the kernels, but not the host's part: tables, scratch memory and choices between passes.
        if stream.is_captured()? {
            return Err(Error::Device(
                "the stream is being captured into a CUDA graph, which cannot replay a job of Voxlane; call it before \
                 or after the capture"
                    .into(),
            ));
        }
        Ok(stream)
    }
}

/// A C-order array that owns its GPU memory, for results that other CUDA code takes over.
pub struct GpuArray {
    buffer: Buffer,
    layout: Layout,
}

impl GpuArray {
    /// An array of unspecified content on the GPU with the number `ordinal`.
    pub fn new(ordinal: usize, dtype: DType, shape: &[usize]) -> Result<Self> {
        let (gpu, layout) = (Gpu::open(ordinal)?, Layout::c_order(dtype, shape)?);
        let _current = gpu.enter()?;
        Ok(Self { buffer: Buffer::lasting(gpu, layout.len() * dtype.size())?, layout })
    }

    /// The device address of the first element.
    pub fn address(&self) -> u64 {
        self.buffer.address
    }

    /// The type, shape and strides.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }
}
