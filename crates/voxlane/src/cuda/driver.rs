//! The driver: devices, contexts and streams.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use super::kernel::Loaded;
use super::memory::Pools;
use super::nvrtc::Nvrtc;
use crate::{Error, Result};

/// Turns the status of the driver's function `call` into an error.
pub(super) fn check(status: CUresult, call: &str) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut text: *const c_char = std::ptr::null();
    // SAFETY: the driver is loaded, as it gave the status. It stores a static C string in `text`, or leaves it null.
    let reason = unsafe {
        sys::cuGetErrorString(status, &mut text);
        if text.is_null() { "unknown error".into() } else { CStr::from_ptr(text).to_string_lossy() }
    };
    Err(if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
        Error::Memory(format!("the GPU is out of memory in {call}; free some, or use the device cpu"))
    } else {
        Error::Device(format!(
            "CUDA failed in {call}: {reason}; check the driver with nvidia-smi, or use the device cpu"
        ))
    })
}

/// Calls a function of the driver and checks its status. The caller supplies the `unsafe` block.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::driver::check(cudarc::driver::sys::$name($($argument),*), stringify!($name))
    };
}
pub(super) use call;

/// The started driver.
struct Driver {
    /// The process that started it. A forked child cannot use it.
    process: u32,
    gpus: Vec<OnceLock<Gpu>>,
    /// What starting it took.
    seconds: f64,
}

static DRIVER: OnceLock<Result<Driver, String>> = OnceLock::new();

fn unusable(reason: impl std::fmt::Display) -> Error {
    Error::Device(format!("CUDA is not usable: {reason}"))
}

fn start() -> Result<Driver, String> {
    let started = Instant::now();
    // SAFETY: this only loads the NVIDIA driver's library, whose initialisers are harmless.
    if !unsafe { sys::is_culib_present() } {
        return Err("no NVIDIA driver was found; install one for CUDA 12 or later, or use the device cpu".into());
    }
    let (mut version, mut count) = (0, 0);
    // SAFETY: the library is present, and each pointer is to a local.
    let status = unsafe {
        sys::cuDriverGetVersion(&mut version);
        sys::cuInit(0)
    };
    if status != CUresult::CUDA_SUCCESS {
        let remedy = "check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the device cpu";
        return Err(format!("the NVIDIA driver found no GPU to use ({status:?}); {remedy}"));
    }
    if version < 12000 {
        return Err(format!("the NVIDIA driver is for CUDA {}; update it to CUDA 12 or later", version / 1000));
    }
    // SAFETY: the driver is started, and the pointer is to a local.
    unsafe { call!(cuDeviceGetCount(&mut count)) }.map_err(|error| error.to_string())?;
    Ok(Driver {
        seconds: started.elapsed().as_secs_f64(),
        process: std::process::id(),
        gpus: (0..count).map(|_| OnceLock::new()).collect(),
    })
}

fn driver() -> Result<&'static Driver> {
    let driver = DRIVER.get_or_init(start).as_ref().map_err(unusable)?;
    if driver.process != std::process::id() {
        return Err(unusable("this process was forked after CUDA started; spawn it instead, or use the device cpu"));
    }
    Ok(driver)
}

/// What kernels are tuned to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Limits {
    /// The compute capability, such as 90.
    pub arch: u32,
    /// The most bytes of shared memory that a block can have.
    pub shared: usize,
    pub multiprocessors: usize,
}

/// A device before any context is made on it.
struct Card {
    handle: sys::CUdevice,
    limits: Limits,
    nvrtc: &'static Nvrtc,
}

impl Card {
    fn find(ordinal: usize) -> Result<Self> {
        let count = driver()?.gpus.len();
        if ordinal >= count {
            return Err(unusable(format!("there is no cuda:{ordinal} among {count} GPUs; see `voxlane devices`")));
        }
        let (mut handle, mut version) = (0, 0);
        // SAFETY: the driver is started, the ordinal is in range, and each pointer is to a local.
        unsafe {
            call!(cuDeviceGet(&mut handle, ordinal as i32))?;
            call!(cuDriverGetVersion(&mut version))?;
        }
        let get = |which| attribute(handle, which);
        let major = get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let limits = Limits {
            arch: (10 * major + get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?) as u32,
            shared: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            multiprocessors: get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        };
        Ok(Self { handle, limits, nvrtc: Nvrtc::find(version / 1000, limits.arch).map_err(unusable)? })
    }
}

pub(super) fn attribute(device: sys::CUdevice, which: Attribute) -> Result<usize> {
    let mut value = 0;
    // SAFETY: a device handle proves that the driver is started, and the pointer is to a local.
    unsafe { call!(cuDeviceGetAttribute(&mut value, which, device)) }.map(|()| value as usize)
}

/// A GPU that is ready for work, through the primary context that CuPy and PyTorch use too.
pub(crate) struct Gpu {
    ordinal: usize,
    context: sys::CUcontext,
    pub limits: Limits,
    /// The seconds that starting the driver and the context took.
    pub opening: f64,
    pub(super) nvrtc: &'static Nvrtc,
    pub(super) loaded: Loaded,
    pub(super) pools: Pools,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Gpu {}
// SAFETY: the driver's functions are thread-safe, and our own state is behind mutexes.
unsafe impl Sync for Gpu {}

impl Gpu {
    pub fn count() -> Result<usize> {
        Ok(driver()?.gpus.len())
    }

    /// The card and its compiler in words, without the cost of a context.
    pub fn describe(ordinal: usize) -> Result<String> {
        let card = Card::find(ordinal)?;
        let (mut name, mut bytes) = ([0u8; 256], 0);
        // SAFETY: the handle is valid, and the pointers are to locals of the stated sizes.
        unsafe {
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, card.handle))?;
            call!(cuDeviceTotalMem_v2(&mut bytes, card.handle))?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let (gib, (major, minor)) = (bytes as f64 / f64::from(1 << 30), card.nvrtc.version);
        Ok(format!("{name}, {gib:.0} GiB, sm_{}, NVRTC {major}.{minor}", card.limits.arch))
    }

    /// Whether [`Gpu::open`] would return at once. Does not start the driver.
    pub fn is_open(ordinal: usize) -> bool {
        DRIVER.get().is_some()
            && driver().is_ok_and(|driver| driver.gpus.get(ordinal).and_then(OnceLock::get).is_some())
    }

    /// The GPU with this number. It stays open until the process ends.
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        static OPENING: Mutex<()> = Mutex::new(());
        let gpus = &driver()?.gpus;
        let _alone = OPENING.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gpu) = gpus.get(ordinal).and_then(OnceLock::get) {
            return Ok(gpu);
        }
        let (started, Card { handle, limits, nvrtc }) = (Instant::now(), Card::find(ordinal)?);
        let mut context = std::ptr::null_mut();
        // SAFETY: the handle is valid, and the pointer is to a local.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut context, handle)) }?;
        let _current = Current::push(context)?;
        let (pools, opening) = (Pools::new(handle)?, driver()?.seconds + started.elapsed().as_secs_f64());
        #[cfg(test)]
        let limits = weakened(limits)?;
        Ok(gpus[ordinal].get_or_init(|| Self {
            ordinal,
            context,
            limits,
            opening,
            nvrtc,
            loaded: Loaded::default(),
            pools,
        }))
    }

    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// Makes this GPU the thread's current one until the guard is dropped. Every use of a GPU needs it.
    pub fn enter(&self) -> Result<Current> {
        driver()?;
        Current::push(self.context)
    }
}

/// Gives the thread its former context back when dropped.
pub(crate) struct Current(PhantomData<*const ()>);

impl Current {
    fn push(context: sys::CUcontext) -> Result<Self> {
        // SAFETY: the context is retained for the life of the process.
        unsafe { call!(cuCtxPushCurrent_v2(context)) }.map(|()| Self(PhantomData))
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: this undoes our own push, on the same thread.
        unsafe { sys::cuCtxPopCurrent_v2(&mut std::ptr::null_mut()) };
    }
}

/// A queue of work on a GPU.
pub(crate) struct Stream {
    gpu: &'static Gpu,
    pub(super) handle: sys::CUstream,
    owned: bool,
}

impl Stream {
    /// A new stream, which does not wait for the default stream.
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let mut handle = std::ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuStreamCreate(&mut handle, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }?;
        Ok(Self { gpu, handle, owned: true })
    }

    /// # Safety
    /// `handle` must be a stream of `gpu`'s primary context, or a default stream, for as long as the result is used.
    pub(super) unsafe fn borrow(gpu: &'static Gpu, handle: usize) -> Self {
        Self { gpu, handle: handle as sys::CUstream, owned: false }
    }

    pub fn gpu(&self) -> &'static Gpu {
        self.gpu
    }

    /// Waits for all that is queued.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is a live stream.
        unsafe { call!(cuStreamSynchronize(self.handle)) }
    }
}

/// A point in a stream.
pub(super) struct Event(sys::CUevent);

impl Event {
    /// After all that is queued. If it `sleeps`, so does a thread that waits for it, rather than take a core from those
    /// that copy.
    pub fn after(stream: &Stream, sleeps: bool) -> Result<Self> {
        let flags = if sleeps { sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32 } else { 0 };
        let mut handle = std::ptr::null_mut();
        // SAFETY: the stream is live, and the pointer is to a local.
        unsafe {
            let event = call!(cuEventCreate(&mut handle, flags)).map(|()| Self(handle))?;
            call!(cuEventRecord(event.0, stream.handle)).map(|()| event)
        }
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(cuEventSynchronize(self.0)) }
    }

    /// Once both have been reached.
    pub fn seconds_since(&self, earlier: &Self) -> Result<f64> {
        let mut milliseconds = 0.0;
        // SAFETY: the events are live, and the pointer is to a local.
        unsafe { call!(cuEventElapsedTime(&mut milliseconds, earlier.0, self.0)) }
            .map(|()| 1e-3 * f64::from(milliseconds))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: we made the event, and nothing uses it after this.
        unsafe { sys::cuEventDestroy_v2(self.0) };
    }
}

/// With `VOXLANE_TEST_WEAK`, leaves the current GPU 64 KiB of shared memory for a block, and 1 GiB of memory.
#[cfg(test)]
fn weakened(limits: Limits) -> Result<Limits> {
    if std::env::var_os("VOXLANE_TEST_WEAK").is_none() {
        return Ok(limits);
    }
    let (mut free, mut total, mut address) = (0, 0, 0);
    // SAFETY: a context is current, and the pointers are to locals.
    unsafe {
        call!(cuMemGetInfo_v2(&mut free, &mut total))?;
        call!(cuMemAlloc_v2(&mut address, free.saturating_sub(1 << 30).max(1)))?;
    }
    Ok(Limits { shared: limits.shared.min(64 << 10), ..limits })
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: we made the stream, and nothing uses it after this. Queued work still completes.
            unsafe { sys::cuStreamDestroy_v2(self.handle) };
        }
    }
}
