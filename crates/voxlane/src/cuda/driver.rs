//! The driver: devices and contexts.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUstreamCaptureMode as CaptureMode};

use super::call::{call, reason, status};
use super::kernel::Loaded;
use super::memory::Pools;
use super::nvrtc::Nvrtc;
use crate::{Error, Result};

/// Volta, the first to have the kernels' `__grid_constant__` parameters.
const OLDEST_ARCH: u32 = 70;

/// The started driver.
struct Driver {
    gpus: Vec<OnceLock<Gpu>>,
    /// What starting it took.
    seconds: f64,
}

static DRIVER: OnceLock<Result<Driver, String>> = OnceLock::new();
/// The process that began to start the driver, or 0. A forked child can neither use it nor wait for that start.
static STARTER: AtomicU32 = AtomicU32::new(0);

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
    let status = unsafe { call!(cuDriverGetVersion(&mut version)).and_then(|()| status!(cuInit(0))) };
    let status = status.map_err(|error| error.to_string())?;
    if status != 0 {
        let remedy = "check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the device cpu";
        return Err(format!("the NVIDIA driver found no GPU to use: {}; {remedy}", reason(status)));
    }
    if version < 12000 {
        return Err(format!("the NVIDIA driver is for CUDA {}; update it to CUDA 12 or later", version / 1000));
    }
    // SAFETY: the driver is started, and the pointer is to a local.
    unsafe { call!(cuDeviceGetCount(&mut count)) }.map_err(|error| error.to_string())?;
    Ok(Driver { seconds: started.elapsed().as_secs_f64(), gpus: (0..count).map(|_| OnceLock::new()).collect() })
}

fn driver() -> Result<&'static Driver> {
    let process = crate::cpu::process_id();
    let is_forked = STARTER.compare_exchange(0, process, Relaxed, Relaxed).is_err_and(|starter| starter != process);
    if is_forked && DRIVER.get().is_none_or(Result::is_ok) {
        return Err(unusable("this process was forked after CUDA started; spawn it instead, or use the device cpu"));
    }
    DRIVER.get_or_init(start).as_ref().map_err(unusable)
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
        if limits.arch < OLDEST_ARCH {
            let needed = format!("Voxlane's kernels need sm_{OLDEST_ARCH} or later; use the device cpu");
            return Err(unusable(format!("cuda:{ordinal} is an sm_{} card, and {needed}", limits.arch)));
        }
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

    /// Those of a card, without the cost of a context.
    pub fn limits(ordinal: usize) -> Result<Limits> {
        Ok(Card::find(ordinal)?.limits)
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

/// Gives the thread its former context and mode of capture back when dropped.
///
/// While any thread captures a CUDA graph, calls such as allocations fail and break that capture, unless their thread's
/// mode is relaxed. Ours are never part of a graph, so it is. Waiting for the whole context breaks a capture in every
/// mode, so nothing here does that.
pub(crate) struct Current {
    mode: u32,
    thread: PhantomData<*const ()>,
}

impl Current {
    fn push(context: sys::CUcontext) -> Result<Self> {
        let mut mode = CaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as u32;
        // SAFETY: the context is retained for the life of the process, and the pointer is to a local of the enum's size.
        unsafe {
            call!(cuCtxPushCurrent_v2(context))?;
            let relaxed = call!(cuThreadExchangeStreamCaptureMode((&raw mut mode).cast()));
            let current = Self { mode, thread: PhantomData };
            relaxed.map(|()| current)
        }
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: this undoes our own push, on the same thread.
        unsafe {
            let _ = call!(cuThreadExchangeStreamCaptureMode((&raw mut self.mode).cast()));
            let _ = call!(cuCtxPopCurrent_v2(&mut std::ptr::null_mut()));
        }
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
