//! The memory behind kernels' local arrays.
//!
//! At a launch, the driver reserves a kernel's local memory for every thread that the card can hold, however few are
//! launched, and keeps it. Reserving gigabytes can take longer than the kernel, so a reservation serves the calls that
//! follow, and is given back once it has been idle for [`LINGER`].

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use cudarc::driver::sys::{CUdevice_attribute as Attribute, CUlimit::CU_LIMIT_STACK_SIZE};

use super::Gpu;
use super::call::call;
use super::driver::attribute;
use crate::Result;

const LINGER: Duration = Duration::from_secs(2);

/// What our launches made the driver reserve on one GPU, in bytes per thread.
struct Reservation {
    before: usize,
    now: usize,
    used: Instant,
}

type Reservations = MutexGuard<'static, BTreeMap<usize, Reservation>>;

/// The reservations, by the GPU's ordinal.
fn reservations() -> Reservations {
    static ALL: Mutex<BTreeMap<usize, Reservation>> = Mutex::new(BTreeMap::new());
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The state of a GPU's local memory.
pub(crate) struct LocalMemory {
    gpu: &'static Gpu,
    /// The threads that the card can hold.
    threads: usize,
    /// The bytes per thread that are reserved without us.
    standing: usize,
    /// The bytes per thread that are reserved now.
    reserved: usize,
}

impl LocalMemory {
    /// The most bytes that a thread can have: 512 KiB, less the driver's own part.
    pub const MOST: usize = 510 << 10;

    /// Needs `gpu` to be entered.
    pub fn of(gpu: &'static Gpu) -> Result<Self> {
        let (mut device, mut limit, all) = (0, 0, reservations());
        // SAFETY: an open GPU proves that the driver is started, and the pointers are to locals.
        unsafe {
            call!(cuCtxGetDevice(&mut device))?;
            call!(cuCtxGetLimit(&mut limit, CU_LIMIT_STACK_SIZE))?;
        }
        let threads = attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
        let (standing, reserved) = all.get(&gpu.ordinal()).map_or((limit, limit), |ours| (ours.before, ours.now));
        Ok(Self { gpu, threads: threads * gpu.limits.multiprocessors, standing, reserved })
    }

    /// The bytes that a kernel with `local` bytes per thread takes from the card.
    pub fn cost(&self, local: usize) -> usize {
        local.saturating_sub(self.standing).saturating_mul(self.threads)
    }

    /// Whether such a kernel runs on what is reserved already.
    pub fn holds(&self, local: usize) -> bool {
        local <= self.reserved
    }

    /// The card's bytes that are free or in our reservation.
    pub fn available(&self) -> Result<usize> {
        Ok(self.free()? + self.cost(self.reserved))
    }

    /// The card's free bytes.
    pub fn free(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: an open GPU proves that the driver is started, and the pointers are to locals.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }.map(|()| free)
    }

    /// Notes that a kernel with `local` bytes per thread has been launched or has ended.
    pub fn used(&self, local: usize) {
        if local <= self.standing {
            return;
        }
        let (gpu, used, mut all) = (self.gpu, Instant::now(), reservations());
        if let Some(ours) = all.get_mut(&gpu.ordinal()) {
            (ours.now, ours.used) = (ours.now.max(local), used);
        } else if std::thread::Builder::new().spawn(move || give_back_when_idle(gpu)).is_ok() {
            all.insert(gpu.ordinal(), Reservation { before: self.standing, now: local, used });
        }
    }
}

fn give_back_when_idle(gpu: &'static Gpu) {
    loop {
        let mut all = reservations();
        let Some(ours) = all.get(&gpu.ordinal()) else { return };
        if let Some(wait) = LINGER.checked_sub(ours.used.elapsed()) {
            drop(all);
            std::thread::sleep(wait);
            continue;
        }
        if let Ok(_current) = gpu.enter() {
            // SAFETY: the driver waits for running kernels, and reserves again for any that needs more.
            let _ = unsafe { call!(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, ours.before)) };
        }
        all.remove(&gpu.ordinal());
        return;
    }
}
