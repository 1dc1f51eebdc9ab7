//! The thread pools, which are made anew in a forked child.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// The most threads a pool may have.
const MAX_THREADS: usize = 1024;

/// The pools in use, each with the process that owns its threads.
static POOLS: Mutex<Vec<(u32, Arc<ThreadPool>)>> = Mutex::new(Vec::new());

/// The thread count: `asked`, else `VOXLANE_THREADS`, else every core that this process may use.
pub(crate) fn count(asked: Option<usize>) -> Result<usize> {
    let (name, text) = match (asked, std::env::var("VOXLANE_THREADS")) {
        (Some(asked), _) => ("threads", asked.to_string()),
        (None, Ok(text)) if !text.is_empty() => ("VOXLANE_THREADS", text),
        _ => return Ok(cores()),
    };
    let valid = text.trim().parse().ok().filter(|threads| (1..=MAX_THREADS).contains(threads));
    valid.ok_or_else(|| Error::argument(name, format!("{text:?} is not a thread count; use 1 to {MAX_THREADS}")))
}

fn cores() -> usize {
    // The answer comes from the cgroup's files, which is too slow for every call.
    static CORES: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS))
}

/// The pool with this many threads.
pub(crate) fn pool(threads: usize) -> Result<Arc<ThreadPool>> {
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    // A parent's pool has no threads here, and dropping it would wait on locks that nobody will release.
    pools.extract_if(.., |(owner, _)| *owner != process).for_each(std::mem::forget);
    if let Some((_, pool)) = pools.iter().find(|(_, pool)| pool.current_num_threads() == threads) {
        return Ok(pool.clone());
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).thread_name(|i| format!("voxlane-{i}")).build();
    let pool = Arc::new(pool.map_err(|error| {
        Error::Device(format!("cannot start {threads} threads ({error}); set VOXLANE_THREADS to fewer"))
    })?);
    pools.push((process, pool.clone()));
    Ok(pool)
}

thread_local! {
    /// The pool of the job that this thread is reading or writing for.
    static CURRENT: std::cell::RefCell<Option<Arc<ThreadPool>>> = const { std::cell::RefCell::new(None) };
}

/// The pool that [`using`] has set on this thread.
pub(crate) fn current() -> Option<Arc<ThreadPool>> {
    CURRENT.with_borrow(Clone::clone)
}

/// Runs `work` on this thread, with [`in_pool`] using `pool`.
pub(crate) fn using<T>(pool: &Arc<ThreadPool>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Arc<ThreadPool>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0.take());
        }
    }
    let _restore = Restore(CURRENT.replace(Some(pool.clone())));
    work()
}

/// Runs `work` so that its `rayon` calls use the running job's threads, or the default number outside a job.
///
/// A [`Source`](crate::Source) or [`Sink`](crate::Sink) that works in parallel should do so through this: unlike
/// `rayon`'s global pool, it keeps to the user's thread count and survives `fork`.
pub fn in_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if rayon::current_thread_index().is_some() {
        return work();
    }
    match current().or_else(|| pool(count(None).unwrap_or_else(|_| cores())).ok()) {
        Some(pool) => pool.install(work),
        None => work(),
    }
}
