//! The memory for pieces that are decoded whole: how much is in use at once, and getting and returning it.

use std::io::{self, ErrorKind};
use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use voxlane::Error;
use voxlane::internal::PerProcess;

/// The bytes of decoded pieces that all reads of one image may hold together. A larger piece is held alone.
const ALLOWANCE: usize = 48 << 20;

/// Makes the threads that read one image wait for each other's memory.
#[derive(Default)]
pub(crate) struct Allowance(PerProcess<Arc<Account>>);

#[derive(Default)]
struct Account {
    held: Mutex<usize>,
    returned: Condvar,
}

/// A part of an [`Allowance`], until it is dropped.
pub(crate) struct Share {
    account: Arc<Account>,
    bytes: usize,
}

impl Allowance {
    pub fn take(&self, bytes: usize) -> Share {
        let (account, bytes) = (self.0.lock().clone(), bytes.min(ALLOWANCE));
        // Those who hold a share may need the pool's threads, so these never wait.
        let may_wait = rayon::current_thread_index().is_none();
        let held = account.held.lock().unwrap_or_else(PoisonError::into_inner);
        let held = account.returned.wait_while(held, |held| may_wait && *held + bytes > ALLOWANCE);
        *held.unwrap_or_else(PoisonError::into_inner) += bytes;
        Share { account, bytes }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        *self.account.held.lock().unwrap_or_else(PoisonError::into_inner) -= self.bytes;
        self.account.returned.notify_all();
    }
}

/// Bytes whose number comes from a file. Getting them can fail, and dropping them [releases](release) them.
#[derive(Default)]
pub(crate) struct Buffer(pub Vec<u8>);

impl Buffer {
    pub fn zeros(len: usize) -> io::Result<Self> {
        bytemuck::allocation::try_zeroed_vec(len).map(Self).map_err(|()| ErrorKind::OutOfMemory.into())
    }

    pub fn with_capacity(len: usize) -> io::Result<Self> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len)?;
        Ok(Self(bytes))
    }
}

impl Deref for Buffer {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        release(&mut self.0);
    }
}

/// Hands the pages of a large block, which is about to be freed, back to the system. The GNU C library would keep
/// blocks of up to 32 MiB for the thread that made them, so that memory grew with the number of threads.
#[cfg(target_os = "linux")]
pub(crate) fn release(bytes: &mut [u8]) {
    /// Smaller blocks are worth keeping.
    const LARGE: usize = 2 << 20;
    /// And so are any while those of all threads take less than this.
    const ALL: usize = 32 << 20;
    /// A multiple of every size of page.
    const PAGE: usize = 64 << 10;
    let threads = rayon::current_thread_index().map(|_| rayon::current_num_threads());
    if bytes.len() >= LARGE && threads.is_none_or(|threads| bytes.len() * threads >= ALL) {
        let skipped = bytes.as_ptr().addr().wrapping_neg() % PAGE;
        let pages = &mut bytes[skipped..];
        // SAFETY: these whole pages lie within `bytes`, and the advice does no more than fill them with zeros.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len() / PAGE * PAGE, libc::MADV_DONTNEED) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn release(_: &mut [u8]) {}

/// The error for a piece of `path` that the system has no memory for.
pub(crate) fn no_memory(path: &Path) -> Error {
    let remedy = "free some, or save the image in smaller strips, tiles or chunks";
    Error::Memory(format!("{}: there is not enough memory to decode it; {remedy}", path.display()))
}
