//! The thread pools, which are made anew in a forked child.

use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::PerProcess;
use crate::{Error, Result};

/// The most threads a pool may have.
const MAX_THREADS: usize = 1024;

static POOLS: PerProcess<Vec<Arc<ThreadPool>>> = PerProcess::new();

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

fn build(threads: usize) -> Result<Arc<ThreadPool>> {
    let pool = ThreadPoolBuilder::new().num_threads(threads).thread_name(|i| format!("voxlane-{i}")).build();
    pool.map(Arc::new).map_err(|error| {
        Error::Device(format!("cannot start {threads} threads ({error}); set VOXLANE_THREADS to fewer"))
    })
}

/// A pool of one thread, with the process that has the thread.
struct Single(u32, Option<Arc<ThreadPool>>);

impl Drop for Single {
    fn drop(&mut self) {
        std::mem::forget(self.1.take_if(|_| self.0 != std::process::id()));
    }
}

/// The pool with this many threads. Callers share it, but each has its own pool of one, so that they run side by side.
pub(crate) fn pool(threads: usize) -> Result<Arc<ThreadPool>> {
    thread_local!(static OWN: std::cell::RefCell<Single> = const { std::cell::RefCell::new(Single(0, None)) });
    if threads == 1 {
        return OWN.with_borrow_mut(|own| match own {
            Single(process, Some(pool)) if *process == std::process::id() => Ok(pool.clone()),
            _ => build(1).inspect(|pool| *own = Single(std::process::id(), Some(pool.clone()))),
        });
    }
    let mut pools = POOLS.lock();
    let known = pools.iter().find(|pool| pool.current_num_threads() == threads).cloned();
    known.map_or_else(|| build(threads).inspect(|pool| pools.push(pool.clone())), Ok)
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
