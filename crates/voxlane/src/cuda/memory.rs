//! Device memory and pinned host memory, both pooled.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use super::call::call;
use super::driver::attribute;
use super::{Gpu, Stream};
use crate::run::clock::{Phase, timed};
use crate::{Error, Result};

/// The most bytes that each pool keeps between jobs.
const KEPT: usize = 512 << 20;

/// Waking from sleep takes as long as copying this much.
const SPINNING_BYTES: usize = 8 << 20;

/// A GPU's reusable memory.
pub(super) struct Pools {
    /// The driver's stream-ordered pool; some virtual GPUs have none.
    device: Option<sys::CUmemoryPool>,
    /// Another for the tables of plans, which would otherwise count as kept.
    tables: Option<sys::CUmemoryPool>,
    /// Pinning costs far more than a copy, so buffers are kept: address and size.
    pinned: Mutex<Vec<(usize, usize)>>,
}

impl Pools {
    pub fn new(device: sys::CUdevice) -> Result<Self> {
        let pinned = Mutex::default();
        if attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? == 0 {
            return Ok(Self { device: None, tables: None, pinned });
        }
        let properties = sys::CUmemPoolProps {
            allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: sys::CUmemLocation { type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: device },
            win32SecurityAttributes: std::ptr::null_mut(),
            reserved: [0; 64],
        };
        let [mut pool, mut tables] = [std::ptr::null_mut(); 2];
        let mut kept = KEPT as u64;
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: the pointers are to locals, and the threshold is documented to be a `u64`.
        unsafe {
            call!(cuMemPoolCreate(&mut pool, &properties))?;
            call!(cuMemPoolCreate(&mut tables, &properties))?;
            call!(cuMemPoolSetAttribute(pool, threshold, (&raw mut kept).cast()))?;
        }
        Ok(Self { device: Some(pool), tables: Some(tables), pinned })
    }
}

/// Device memory.
pub(crate) struct Buffer {
    gpu: &'static Gpu,
    pub address: u64,
    release: Release,
}

/// How a buffer is freed.
#[derive(Clone, Copy)]
enum Release {
    /// To its pool, in the order of this stream.
    InOrder(usize),
    /// To the driver, once this stream has been waited for.
    After(usize),
    /// To the driver, which waits for the GPU.
    Waiting,
}

impl Buffer {
    /// Memory from the pool, for work on `stream`. It must be dropped before the stream is.
    pub fn pooled(stream: &Stream, bytes: usize) -> Result<Self> {
        Self::from_pool(stream.gpu().pools.device, stream, bytes)
    }

    fn from_pool(pool: Option<sys::CUmemoryPool>, stream: &Stream, bytes: usize) -> Result<Self> {
        let gpu = stream.gpu();
        if let Some(pool) = pool {
            let mut address = 0;
            // SAFETY: the pool and the stream are live, and the pointer is to a local.
            let allocated = unsafe { call!(cuMemAllocFromPoolAsync(&mut address, bytes.max(1), pool, stream.handle)) };
            if !matches!(allocated, Err(Error::Memory(_))) {
                return allocated.map(|()| Self { gpu, address, release: Release::InOrder(stream.handle as usize) });
            }
            // The pools grow in steps of many megabytes, and may be holding on to pieces of the wrong size.
            stream.synchronize()?;
            for pool in [gpu.pools.device, gpu.pools.tables].into_iter().flatten() {
                // SAFETY: the pool is live, and only memory that nobody uses is released.
                unsafe { call!(cuMemPoolTrimTo(pool, 0)) }?;
            }
        }
        let mut buffer = Self::lasting(gpu, bytes)?;
        buffer.release = Release::After(stream.handle as usize);
        Ok(buffer)
    }

    /// Memory for work on any stream. Dropping it waits for the whole GPU.
    pub fn lasting(gpu: &'static Gpu, bytes: usize) -> Result<Self> {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuMemAlloc_v2(&mut address, bytes.max(1))) }?;
        Ok(Self { gpu, address, release: Release::Waiting })
    }

    /// A lasting copy of `values`, complete on return.
    pub fn constant<T: bytemuck::NoUninit>(gpu: &'static Gpu, values: &[T]) -> Result<Self> {
        Self::lasting(gpu, size_of_val(values))?.completed(&Stream::new(gpu)?, bytemuck::cast_slice(values))
    }

    /// A copy of `bytes` that is complete on return, and is freed in the order of `stream`.
    pub(super) fn table(stream: &Stream, bytes: &[u8]) -> Result<Self> {
        Self::from_pool(stream.gpu().pools.tables, stream, bytes.len())?.completed(stream, bytes)
    }

    /// Fills a new buffer of this size, and waits.
    fn completed(self, stream: &Stream, bytes: &[u8]) -> Result<Self> {
        // SAFETY: both sides hold this many bytes, and outlive the copy, which is waited for.
        unsafe { call!(cuMemcpyHtoDAsync_v2(self.address, bytes.as_ptr().cast(), bytes.len(), stream.handle)) }?;
        stream.synchronize().map(|()| self)
    }

    /// Memory from the pool that is cleared in the order of `stream`.
    pub fn zeros(stream: &Stream, bytes: usize) -> Result<Self> {
        let buffer = Self::pooled(stream, bytes)?;
        // SAFETY: the buffer holds this many bytes.
        unsafe { stream.clear(buffer.address, bytes) }.map(|()| buffer)
    }

    /// A copy of `values` in memory from the pool, for work on `stream`.
    pub fn filled<T: bytemuck::NoUninit>(stream: &Stream, values: &[T]) -> Result<Self> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let buffer = Self::pooled(stream, bytes.len())?;
        // SAFETY: both sides hold this many bytes, and pageable memory has been read on return.
        timed(Phase::Upload, || unsafe {
            call!(cuMemcpyHtoDAsync_v2(buffer.address, bytes.as_ptr().cast(), bytes.len(), stream.handle))
        })?;
        Ok(buffer)
    }

    /// Queues `work` with the address of a cleared 32-bit flag, waits, and tells whether it raised the flag.
    pub fn with_flag(stream: &Stream, work: impl FnOnce(u64) -> Result<()>) -> Result<bool> {
        let (buffer, mut flag) = (Self::zeros(stream, 4)?, [0u32]);
        work(buffer.address)?;
        // SAFETY: the buffer holds one word.
        unsafe { stream.download(buffer.address, &mut flag) }.map(|()| flag != [0])
    }
}

impl Stream {
    /// As [`Buffer::with_flag`], for kernels that raise it by a plain store. It is in host memory, which saves a copy.
    pub fn with_host_flag(&self, work: impl FnOnce(u64) -> Result<()>) -> Result<bool> {
        let word = Pinned::new(self.gpu(), 4)?;
        // SAFETY: the word is ours, has the same address on the GPU, and is read only once the stream has ended.
        unsafe {
            (word.address as *mut u32).write_volatile(0);
            work(word.address as u64)
                .and(self.synchronize())
                .map(|()| (word.address as *const u32).read_volatile() != 0)
        }
    }

    /// Queues the clearing of `bytes` bytes at `address`.
    ///
    /// # Safety
    /// They must be writable memory of this GPU.
    pub unsafe fn clear(&self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        unsafe { call!(cuMemsetD8Async(address, 0, bytes, self.handle)) }
    }

    /// Waits for all that is queued, and fills `into` from `address`.
    ///
    /// # Safety
    /// That many bytes must be memory of this GPU.
    pub unsafe fn download<T: bytemuck::Pod>(&self, address: u64, into: &mut [T]) -> Result<()> {
        self.synchronize()?;
        timed(Phase::Download, || {
            // SAFETY: the caller vouches for the source, and `into` is borrowed until the copy has been waited for.
            unsafe { call!(cuMemcpyDtoHAsync_v2(into.as_mut_ptr().cast(), address, size_of_val(into), self.handle)) }?;
            self.synchronize()
        })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Ok(_current) = self.gpu.enter() else { return };
        // SAFETY: the memory is ours, and is freed after the work that may use it.
        let _ = unsafe {
            match self.release {
                Release::InOrder(stream) => call!(cuMemFreeAsync(self.address, stream as sys::CUstream)),
                Release::After(stream) => {
                    call!(cuStreamSynchronize(stream as sys::CUstream)).and(call!(cuMemFree_v2(self.address)))
                }
                Release::Waiting => call!(cuMemFree_v2(self.address)),
            }
        };
    }
}

/// Page-locked host memory, which the GPU copies at the full speed of the bus.
struct Pinned {
    gpu: &'static Gpu,
    address: usize,
    bytes: usize,
}

impl Pinned {
    fn new(gpu: &'static Gpu, bytes: usize) -> Result<Self> {
        let mut kept = gpu.pools.pinned.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(best) = (0..kept.len()).filter(|&i| kept[i].1 >= bytes).min_by_key(|&i| kept[i].1) {
            let (address, bytes) = kept.swap_remove(best);
            return Ok(Self { gpu, address, bytes });
        }
        // What is kept is too small for this job, and would count against its budget.
        for (address, _) in kept.drain(..) {
            // SAFETY: the pool owned this buffer, and no copy uses it.
            let _ = unsafe { call!(cuMemFreeHost(address as *mut _)) };
        }
        drop(kept);
        let mut pointer = std::ptr::null_mut();
        // SAFETY: the pointer is to a local; on success it is to `bytes` writable bytes, which we initialise.
        timed(Phase::Start, || unsafe {
            call!(cuMemHostAlloc(&mut pointer, bytes, 0)).map(|()| pointer.write_bytes(0, bytes))
        })?;
        Ok(Self { gpu, address: pointer as usize, bytes })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let mut kept = self.gpu.pools.pinned.lock().unwrap_or_else(PoisonError::into_inner);
        if kept.iter().map(|(_, bytes)| bytes).sum::<usize>() + self.bytes <= KEPT {
            kept.push((self.address, self.bytes));
        } else if let Ok(_current) = self.gpu.enter() {
            // SAFETY: the buffer is ours, and its owner has waited for every copy that uses it.
            let _ = unsafe { call!(cuMemFreeHost(self.address as *mut _)) };
        }
    }
}

/// Words on their way to pinned memory, while the host does something else.
pub(crate) struct Download<'a> {
    stream: &'a Stream,
    host: Pinned,
    words: usize,
}

impl<'a> Download<'a> {
    /// The most bytes that are worth pinning for one.
    pub const MOST: usize = 4 << 20;

    /// Queues the copy of `bytes` bytes at `address`.
    ///
    /// # Safety
    /// They must be memory of the stream's GPU until it has run.
    pub unsafe fn new(stream: &'a Stream, address: u64, bytes: usize) -> Result<Self> {
        let host = Pinned::new(stream.gpu(), bytes.next_power_of_two().max(64 << 10))?;
        let download = Self { stream, host, words: bytes.div_ceil(8) };
        // SAFETY: the caller vouches for the source, and the pinned buffer is kept until the stream has been waited for.
        unsafe { call!(cuMemcpyDtoHAsync_v2(download.host.address as *mut _, address, bytes, stream.handle)) }?;
        Ok(download)
    }

    /// Waits for all that is queued.
    pub fn words(&self) -> Result<&[u64]> {
        self.stream.synchronize()?;
        // SAFETY: the buffer is aligned to a page and has this many initialised words, to which nothing writes any more.
        Ok(unsafe { std::slice::from_raw_parts(self.host.address as *const u64, self.words) })
    }
}

impl Drop for Download<'_> {
    fn drop(&mut self) {
        let _ = self.stream.synchronize();
    }
}

/// A pinned buffer, its twin on the device, and a stream between them.
pub(crate) struct Staging {
    // Fields drop in this order: the pooled buffer needs the stream.
    device: Buffer,
    host: Pinned,
    stream: Stream,
    bytes: usize,
}

// SAFETY: it owns its stream and buffers, which any thread that has entered the GPU may use.
unsafe impl Send for Staging {}

impl Staging {
    pub fn new(gpu: &'static Gpu, bytes: usize) -> Result<Self> {
        let stream = Stream::new(gpu)?;
        Ok(Self { device: Buffer::pooled(&stream, bytes)?, host: Pinned::new(gpu, bytes)?, stream, bytes })
    }

    pub fn host(&mut self) -> &mut [u8] {
        // SAFETY: the pinned buffer holds this many initialised bytes, and no copy outlasts its call.
        unsafe { std::slice::from_raw_parts_mut(self.host.address as *mut u8, self.bytes) }
    }

    /// Of the device's buffer.
    pub fn address(&self) -> u64 {
        self.device.address
    }

    /// Copies these bytes to the device, and waits for that.
    pub fn upload(&mut self, bytes: Range<usize>) -> Result<()> {
        assert!(bytes.end <= self.bytes, "the copy lies within the buffers");
        let (host, device) = ((self.host.address + bytes.start) as *const _, self.device.address + bytes.start as u64);
        // SAFETY: the range lies within both buffers, which stay borrowed until the stream has been waited for.
        self.copy(Phase::Upload, bytes.len(), || unsafe {
            call!(cuMemcpyHtoDAsync_v2(device, host, bytes.len(), self.stream.handle))
        })
    }

    /// The same from the device.
    pub fn download(&mut self, bytes: Range<usize>) -> Result<()> {
        assert!(bytes.end <= self.bytes, "the copy lies within the buffers");
        let (host, device) = ((self.host.address + bytes.start) as *mut _, self.device.address + bytes.start as u64);
        // SAFETY: as for an upload.
        self.copy(Phase::Download, bytes.len(), || unsafe {
            call!(cuMemcpyDtoHAsync_v2(host, device, bytes.len(), self.stream.handle))
        })
    }

    fn copy(&self, phase: Phase, bytes: usize, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        timed(phase, || {
            queue().and(if bytes > SPINNING_BYTES { self.stream.sleep() } else { self.stream.synchronize() })
        })
    }
}
