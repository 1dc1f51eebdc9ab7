//! Values that are made at their first use.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use once_cell::race::OnceBox;

use super::stop::check_stop;
use super::unwind::abandon;
use crate::Result;

/// As `OnceLock`, but a thread that waits for it can be stopped, and a forked child keeps a finished value and does not
/// wait for an unfinished one.
pub(crate) struct Memo<T> {
    value: OnceBox<T>,
    /// The process in which a thread is making the value, or 0.
    maker: AtomicU32,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Memo<T> {
    pub const fn new() -> Self {
        Self { value: OnceBox::new(), maker: AtomicU32::new(0) }
    }

    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    /// After a failure, the next caller tries again.
    pub fn get_or_try_init(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        struct Turn<'a>(&'a AtomicU32);
        impl Drop for Turn<'_> {
            fn drop(&mut self) {
                self.0.store(0, SeqCst);
            }
        }
        loop {
            if let Some(value) = self.get() {
                return Ok(value);
            }
            let process = super::process_id();
            if self.maker.swap(process, SeqCst) != process {
                let _turn = Turn(&self.maker);
                return self.value.get_or_try_init(|| make().map(Box::new));
            }
            check_stop()?;
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.get_or_try_init(|| Ok(make())).unwrap_or_else(|error| abandon(error))
    }
}
