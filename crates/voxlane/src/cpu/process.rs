//! State that a forked child starts without.

use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A static value for each process. A parent's is never touched again: its lock may be held by a thread that the child
/// lacks, and dropping it may wait for such threads.
pub(crate) struct PerProcess<T>(AtomicPtr<(u32, Mutex<T>)>);

impl<T: Default + Send> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn lock(&'static self) -> MutexGuard<'static, T> {
        loop {
            let (known, process) = (self.0.load(Ordering::Acquire), std::process::id());
            // SAFETY: the pointer is null or from a box that is never freed.
            if let Some((_, value)) = unsafe { known.as_ref() }.filter(|(owner, _)| *owner == process) {
                return value.lock().unwrap_or_else(PoisonError::into_inner);
            }
            let new = Box::leak(Box::new((process, Mutex::default())));
            // If another thread was first, its value serves.
            let _ = self.0.compare_exchange(known, new, Ordering::AcqRel, Ordering::Acquire);
        }
    }
}
