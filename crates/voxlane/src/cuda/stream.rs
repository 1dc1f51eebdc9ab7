//! Streams, and events in them.

use std::cell::RefCell;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUresult, CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE};

use super::Gpu;
use super::call::{call, check, status};
use super::constants::Tables;
use crate::Result;

/// A queue of work on a GPU.
pub(crate) struct Stream {
    gpu: &'static Gpu,
    pub(super) handle: sys::CUstream,
    owned: bool,
    /// What its work reads, and must outlast that work.
    held: RefCell<Vec<Arc<Tables>>>,
}

impl Stream {
    /// A new stream, which does not wait for the default stream.
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let mut handle = std::ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuStreamCreate(&mut handle, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }?;
        Ok(Self { gpu, handle, owned: true, held: RefCell::default() })
    }

    /// # Safety
    /// `handle` must be a stream of `gpu`'s primary context, or a default stream, for as long as the result is used.
    pub(super) unsafe fn borrow(gpu: &'static Gpu, handle: usize) -> Self {
        Self { gpu, handle: handle as sys::CUstream, owned: false, held: RefCell::default() }
    }

    pub fn gpu(&self) -> &'static Gpu {
        self.gpu
    }

    /// Waits for all that is queued.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is a live stream.
        unsafe { call!(cuStreamSynchronize(self.handle)) }
    }

    /// As [`Self::synchronize`], without spinning.
    pub fn sleep(&self) -> Result<()> {
        Event::after(self, true).and_then(|event| event.wait()).inspect_err(|_| drop(self.synchronize()))
    }

    /// Whether work on it would go into a CUDA graph, or break the capture of one. Asking harms no capture.
    pub(super) fn is_captured(&self) -> Result<bool> {
        let mut state = CU_STREAM_CAPTURE_STATUS_NONE as u32;
        // SAFETY: the handle is a live stream, and the pointer is to a local of the enum's size.
        let status = unsafe { status!(cuStreamIsCapturing(self.handle, (&raw mut state).cast())) }?;
        if status == CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT as u32 {
            return Ok(true);
        }
        check(status, "cuStreamIsCapturing").map(|()| state != CU_STREAM_CAPTURE_STATUS_NONE as u32)
    }

    /// Makes the work that is queued from now on wait for `event`.
    pub(super) fn follow(&self, event: &Event) -> Result<()> {
        // SAFETY: both are live.
        unsafe { call!(cuStreamWaitEvent(self.handle, event.0, 0)) }
    }

    /// Keeps `tables` until all that is queued through this value has run.
    pub(super) fn hold(&self, tables: &Arc<Tables>) {
        let mut held = self.held.borrow_mut();
        if !held.iter().any(|own| Arc::ptr_eq(own, tables)) {
            held.push(tables.clone());
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let held = self.held.take();
        if held.is_empty() && !self.owned {
            return;
        }
        let Ok(_current) = self.gpu.enter() else { return };
        held.iter().for_each(|tables| tables.outlast(self));
        if self.owned {
            // SAFETY: we made the stream, and nothing uses it after this. Queued work still completes.
            let _ = unsafe { call!(cuStreamDestroy_v2(self.handle)) };
        }
    }
}

/// A point in a stream.
pub(super) struct Event(sys::CUevent);

impl Event {
    /// After all that is queued. If it `sleeps`, so does a thread that waits for it, rather than take a core from those
    /// that copy.
    pub fn after(stream: &Stream, sleeps: bool) -> Result<Self> {
        Self::with_flags(stream, if sleeps { sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32 } else { 0 })
    }

    /// After all that is queued, and cheaper for keeping no time.
    pub fn untimed(stream: &Stream) -> Result<Self> {
        Self::with_flags(stream, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32)
    }

    fn with_flags(stream: &Stream, flags: u32) -> Result<Self> {
        let mut handle = std::ptr::null_mut();
        // SAFETY: the stream is live, and the pointer is to a local.
        unsafe {
            let event = call!(cuEventCreate(&mut handle, flags)).map(|()| Self(handle))?;
            call!(cuEventRecord(event.0, stream.handle)).map(|()| event)
        }
    }

    pub fn is_reached(&self) -> bool {
        // SAFETY: the event is live.
        unsafe { status!(cuEventQuery(self.0)) }.is_ok_and(|status| status != CUresult::CUDA_ERROR_NOT_READY as u32)
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(cuEventSynchronize(self.0)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: we made the event, and nothing uses it after this.
        let _ = unsafe { call!(cuEventDestroy_v2(self.0)) };
    }
}
