//! State that a forked child starts without.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// As `std::process::id`, whose system call would take a tenth of a brief job.
pub(crate) fn process_id() -> u32 {
    static KNOWN: AtomicU32 = AtomicU32::new(0);
    if let known @ 1.. = KNOWN.load(Ordering::Relaxed) {
        return known;
    }
    let id = std::process::id();
    #[cfg(unix)]
    {
        extern "C" fn forget() {
            KNOWN.store(0, Ordering::Relaxed);
        }
        // SAFETY: the handler only stores an atomic, which a forked child may do.
        if unsafe { libc::pthread_atfork(None, None, Some(forget)) } == 0 {
            KNOWN.store(id, Ordering::Relaxed);
        }
    }
    id
}

/// A value for each process, as a static or a field. A forked child starts with the default.
///
/// A parent's value is never touched or dropped in a child: its lock may be held by a thread that the child lacks, and
/// dropping it may wait for such threads, or end a program or remove a file that the parent still uses.
pub struct PerProcess<T> {
    /// Null, or from a box that only the `drop` in its own process frees.
    slot: AtomicPtr<Slot<T>>,
    /// Makes this `Send` and `Sync` only where a mutex would be.
    owns: PhantomData<Mutex<T>>,
}

struct Slot<T> {
    process: u32,
    value: Mutex<T>,
}

impl<T> Slot<T> {
    fn boxed(value: T) -> *mut Self {
        Box::into_raw(Box::new(Self { process: process_id(), value: Mutex::new(value) }))
    }
}

impl<T> PerProcess<T> {
    /// Every process starts with the default.
    pub const fn new() -> Self {
        Self { slot: AtomicPtr::new(std::ptr::null_mut()), owns: PhantomData }
    }

    /// This process starts with `value`, and its children with the default.
    pub fn holding(value: T) -> Self {
        Self { slot: AtomicPtr::new(Slot::boxed(value)), owns: PhantomData }
    }

    /// The value of `slot`, which was read from `self.slot`, if this process made it.
    fn own(&self, slot: *mut Slot<T>) -> Option<&Mutex<T>> {
        // SAFETY: the pointer is null or from a box that lives at least as long as `self`.
        unsafe { slot.as_ref() }.filter(|slot| slot.process == process_id()).map(|slot| &slot.value)
    }
}

impl<T: Default> PerProcess<T> {
    /// This process's value.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        loop {
            let known = self.slot.load(Ordering::Acquire);
            if let Some(value) = self.own(known) {
                return value.lock().unwrap_or_else(PoisonError::into_inner);
            }
            let new = Slot::boxed(T::default());
            if self.slot.compare_exchange(known, new, Ordering::AcqRel, Ordering::Acquire).is_err() {
                // SAFETY: another thread was first, so the box was never shared.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let slot = *self.slot.get_mut();
        if self.own(slot).is_some() {
            // SAFETY: the pointer is from a box, and nothing borrows from `self` any more.
            drop(unsafe { Box::from_raw(slot) });
        }
    }
}
