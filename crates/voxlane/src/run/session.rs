//! One run of a job: its device, its budget and its monitor.

use super::budget::Budget;
use super::clock::{Phase, timed};
use super::options::Callback;
use super::{Cost, Cpu, Device, Monitor, Options, Resident, Room, auto, device, report};
use crate::cpu::{Level, threads};
use crate::cuda::{Buffer, Download, Gpu, GpuStream, Stream, copy_dense};
use crate::{Array, DType, Error, Layout, Result};

/// What computes.
#[derive(Clone, Copy)]
pub(crate) enum Engine<'a> {
    /// With this many threads, which [`in_pool`](crate::in_pool) leads to.
    Cpu(Level, usize),
    Gpu(&'a Stream),
}

impl Engine<'_> {
    pub fn gpu(self) -> Option<&'static Gpu> {
        if let Self::Gpu(stream) = self { Some(stream.gpu()) } else { None }
    }

    /// The threads that compute on the host.
    pub fn threads(self) -> usize {
        if let Self::Cpu(_, threads) = self { threads } else { 1 }
    }

    /// Waits for all that is queued.
    pub fn wait(self) -> Result<()> {
        self.rest(false)
    }

    /// The same, and if it `sleeps`, leaves the core to other threads meanwhile.
    pub(super) fn rest(self, sleeps: bool) -> Result<()> {
        match self {
            Self::Gpu(stream) if sleeps => stream.sleep(),
            Self::Gpu(stream) => stream.synchronize(),
            Self::Cpu(..) => Ok(()),
        }
    }
}

/// One run of a job.
pub(crate) struct Session<'a> {
    pub engine: Engine<'a>,
    pub budget: Budget,
    pub monitor: &'a Monitor,
    /// Present if the job runs on the caller's thread.
    callback: Option<Callback<'a>>,
}

/// Memory that the engine reads and writes.
pub(crate) enum Memory {
    Host(Array),
    /// With its bytes.
    Device(Buffer, usize),
}

impl Memory {
    pub fn address(&mut self) -> u64 {
        match self {
            Self::Host(array) => array.as_bytes_mut().as_mut_ptr() as u64,
            Self::Device(buffer, _) => buffer.address,
        }
    }

    /// Its first `bytes`. It panics if it has fewer.
    pub fn room(&mut self, bytes: usize) -> Result<Room<'_>> {
        let len = match self {
            Self::Host(array) => array.as_bytes().len(),
            Self::Device(_, len) => *len,
        };
        assert!(bytes <= len, "the room lies within the memory");
        // SAFETY: these bytes are its own, aligned for any type, and borrowed with the result.
        Ok(unsafe { Room::new(self.address(), Layout::c_order(DType::U8, &[bytes])?, matches!(self, Self::Host(_))) })
    }
}

impl Session<'_> {
    /// Runs `work` on `voxels` voxels that are in files or, if `in_memory`, on the host. Returns the device too.
    /// If a GPU fails, `work` may be called again, and must not repeat what it has handed on.
    pub fn on_host<T: Send>(
        options: &Options<'_>,
        (voxels, cost, in_memory): (usize, Cost, bool),
        mut work: impl FnMut(&Session<'_>) -> Result<T> + Send,
    ) -> Result<(T, Device)> {
        // So small a number was meant with a unit, and would only make the job crawl.
        if options.memory.is_some_and(|bytes| bytes < 1 << 10) {
            return Err(Error::too_little_memory(1 << 20));
        }
        let (level, threads) = (options.level.map_or_else(Level::chosen, Ok)?, threads::count(options.threads)?);
        let pool = threads::pool(threads)?;
        auto::run(options, (cost, threads, in_memory), |gpu| {
            let seconds = if gpu.is_some() {
                cost.gpu_seconds + cost.bytes as f64 / 5e9
            } else {
                cost.cpu_seconds / threads as f64
            };
            let monitor = &Monitor::new(voxels);
            monitor.oversee(if in_memory { seconds } else { f64::INFINITY }, &pool, options.progress, |callback| {
                let _current = gpu.map(Gpu::enter).transpose()?;
                let stream = gpu.map(Stream::new).transpose()?;
                let engine = stream.as_ref().map_or(Engine::Cpu(level, threads), Engine::Gpu);
                let budget = Budget::new(options.memory, in_memory.then_some(cost.bytes));
                let session = Session { engine, budget, monitor, callback };
                timed(Phase::Kernel, || threads::using(&pool, || work(&session))).inspect(|_| monitor.complete())
            })
        })
    }

    /// Runs `work` on `voxels` voxels that are on the GPU of `stream`.
    pub fn on_gpu<T>(
        options: &Options<'_>,
        stream: &GpuStream,
        (voxels, cost): (usize, Cost),
        work: impl FnOnce(&Session<'_>) -> Result<T>,
    ) -> Result<T> {
        report::resident(options, (cost.job, stream.ordinal()), || {
            let stream = device::open_home(options.device, stream)?;
            let _current = stream.gpu().enter()?;
            let (budget, monitor) = (Budget::new(options.memory, Some(cost.bytes)), &Monitor::new(voxels));
            let result = work(&Session { engine: Engine::Gpu(&stream), budget, monitor, callback: options.progress })?;
            monitor.complete();
            monitor.report(options.progress).map(|()| result)
        })
    }

    /// Notes that `share` of the job is done, and fails if it is cancelled.
    pub fn advance(&self, share: f64) -> Result<()> {
        self.monitor.advance_by(share);
        self.monitor.report(self.callback)
    }

    /// As [`Self::advance`], with so many of the job's units done.
    pub fn count(&self, done: usize) -> Result<()> {
        self.monitor.advance(done);
        self.advance(0.0)
    }

    pub fn device(&self) -> Device {
        self.engine.gpu().map_or(Device::Cpu, |gpu| Device::Cuda(gpu.ordinal()))
    }

    /// Fails if the job needs more `bytes` at the least than the user allows. A megabyte is always allowed.
    pub fn require(&self, bytes: usize) -> Result<()> {
        if self.budget.is_set && bytes > self.budget.total().max(1 << 20) {
            Err(Error::too_little_memory(bytes))
        } else {
            Ok(())
        }
    }

    /// Shares numbered tasks among the threads, as far as the scratch memory holds `bytes` for each.
    pub fn share<S>(
        &self,
        tasks: usize,
        bytes: usize,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, usize) -> Result<()> + Sync,
    ) -> Result<()> {
        let workers = self.engine.threads().min(tasks).min(self.budget.scratch() / bytes.max(1));
        self.monitor.share(workers, tasks, scratch, work)
    }

    /// What a kernel may use, if the engine is the CPU.
    pub fn cpu(&self) -> Option<Cpu<'_>> {
        let Engine::Cpu(level, threads) = self.engine else { return None };
        let (scratch, most_scratch) = (self.budget.scratch(), self.budget.most_scratch());
        Some(Cpu { level, threads, scratch, most_scratch, monitor: self.monitor })
    }

    /// Room for `len` elements, of unspecified content.
    pub fn allocate(&self, dtype: DType, len: usize) -> Result<Memory> {
        match self.engine {
            Engine::Cpu(..) => Array::zeros(dtype, &[len]).map(Memory::Host),
            Engine::Gpu(stream) => {
                let bytes = len.saturating_mul(dtype.size());
                Buffer::pooled(stream, bytes).map(|buffer| Memory::Device(buffer, bytes))
            }
        }
    }

    /// A dense copy on the host, of an array that has elements.
    pub fn download(&self, array: &Resident<'_>) -> Result<Array> {
        let Engine::Gpu(stream) = self.engine else { return array.on_host().to_array() };
        let mut copy = Array::zeros(array.layout.dtype, array.shape())?;
        let dense = Buffer::pooled(stream, copy.as_bytes().len())?;
        // SAFETY: the buffer has the bytes of the copy.
        unsafe {
            copy_dense(stream, &array.on_gpu(), copy.dtype(), dense.address)?;
            stream.download(dense.address, copy.as_bytes_mut()).map(|()| copy)
        }
    }

    /// Copies `from` into a dense room of its shape and type.
    pub fn copy(&self, from: &Resident<'_>, into: &mut Room<'_>) -> Result<()> {
        let Engine::Gpu(stream) = self.engine else {
            return into.on_host().map(|mut view| view.copy_from(&from.on_host()));
        };
        // SAFETY: the room is checked to be dense, and to have as many elements of this type.
        unsafe {
            copy_dense(stream, &from.on_gpu(), from.layout.dtype, into.dense(from.layout.dtype, from.layout.len()))
        }
    }

    /// As [`Self::fetch`] for several columns, with the result of what the host does `meanwhile`.
    ///
    /// # Safety
    /// Each must come from [`Self::allocate`] with its type and this length.
    pub unsafe fn fetch_all<T>(
        &self,
        columns: Vec<(Memory, DType)>,
        len: usize,
        meanwhile: impl FnOnce() -> Result<T>,
    ) -> Result<(Vec<Array>, T)> {
        let is_small = (1..=Download::MOST).contains(&(8 * len * columns.len()));
        let start = |(memory, dtype): &(Memory, DType)| match (memory, self.engine) {
            (Memory::Device(buffer, _), Engine::Gpu(stream)) if is_small => {
                // SAFETY: the caller vouches for the buffer's size, and it is freed in the order of the stream.
                unsafe { Download::new(stream, buffer.address, len * dtype.size()) }.map(Some)
            }
            _ => Ok(None),
        };
        let (downloads, result) = (columns.iter().map(start).collect::<Result<Vec<_>>>()?, meanwhile()?);
        let finish = |((memory, dtype), download): ((Memory, DType), &Option<Download<'_>>)| {
            // SAFETY: the caller vouches for it.
            let Some(download) = download else { return unsafe { self.fetch(memory, dtype, len) } };
            let words = download.words()?;
            timed(Phase::Download, || Array::column(dtype, len, |own| own.extend_from_slice(words)))
        };
        Ok((columns.into_iter().zip(&downloads).map(finish).collect::<Result<_>>()?, result))
    }

    /// Brings memory to the host, once the engine has finished with it.
    ///
    /// # Safety
    /// It must come from [`Self::allocate`] with this type and length.
    pub unsafe fn fetch(&self, memory: Memory, dtype: DType, len: usize) -> Result<Array> {
        match (memory, self.engine) {
            (Memory::Device(buffer, _), Engine::Gpu(stream)) => {
                let mut array = Array::zeros(dtype, &[len])?;
                // SAFETY: the caller vouches for the buffer's size.
                unsafe { stream.download(buffer.address, array.as_bytes_mut()) }.map(|()| array)
            }
            (Memory::Host(array), _) => Ok(array),
            (Memory::Device(..), Engine::Cpu(..)) => unreachable!("the CPU's memory is on the host"),
        }
    }
}
