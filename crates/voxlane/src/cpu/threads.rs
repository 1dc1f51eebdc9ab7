//! Starting threads, and the pools, which are made anew in a forked child.

use std::cell::Cell;
use std::io::ErrorKind;
use std::sync::Arc;
use std::thread::{Builder, JoinHandle, Scope, ScopedJoinHandle};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Memo, PerProcess, catching, memory, stop};
use crate::{Error, Result};

/// The most threads a pool may have.
const MAX_THREADS: usize = 1024;
/// The bytes of a thread's stack.
const STACK: usize = 2 << 20;
/// The threads that are kept beyond one for each core, so that calls with a few thread counts can take turns.
const SPARE_THREADS: usize = 16;

/// The most recently used comes last.
static POOLS: PerProcess<Vec<Kept>> = PerProcess::new();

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
    static CORES: Memo<usize> = Memo::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS))
}

/// A thread that finds no memory beside its stack aborts the process as it starts.
fn builder(stack: usize) -> std::io::Result<Builder> {
    if memory::has_room(stack) { Ok(Builder::new().stack_size(stack)) } else { Err(ErrorKind::OutOfMemory.into()) }
}

fn no_thread(reason: impl std::fmt::Display) -> Error {
    Error::Memory(format!("cannot start a thread ({reason}); use fewer threads, or raise the process's limits"))
}

/// As `Scope::spawn`, with an error in place of its panic.
pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> Result<T> + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, Result<T>>> {
    spawn_with_stack(scope, STACK, work)
}

pub(crate) fn spawn_with_stack<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    stack: usize,
    work: impl FnOnce() -> Result<T> + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, Result<T>>> {
    builder(stack).and_then(|builder| builder.spawn_scoped(scope, || catching(work))).map_err(no_thread)
}

/// Waits for a thread, and passes its panic on.
pub(crate) fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

struct Kept {
    pool: Arc<ThreadPool>,
    threads: Vec<JoinHandle<()>>,
}

impl Kept {
    fn new(count: usize) -> Result<Self> {
        let mut threads = Vec::new();
        let start = |thread: rayon::ThreadBuilder| {
            threads.push(builder(STACK)?.name(format!("voxlane-{}", thread.index())).spawn(|| thread.run())?);
            Ok(())
        };
        let pool = ThreadPoolBuilder::new().num_threads(count).spawn_handler(start).build().map_err(no_thread)?;
        Ok(Self { pool: Arc::new(pool), threads })
    }

    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.pool) == 1
    }

    /// Ends the threads of an idle pool.
    fn end(self) {
        drop(self.pool);
        self.threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}

/// The pool with this many threads. Callers share it, but each has its own pool of one, so that they run side by side.
///
/// A new pool takes the place of those that have been idle longest.
pub(crate) fn pool(threads: usize) -> Result<Arc<ThreadPool>> {
    let mut pools = POOLS.lock();
    let known = pools.iter().rposition(|kept| kept.threads.len() == threads && (threads > 1 || kept.is_idle()));
    let kept = match known {
        Some(place) => pools.remove(place),
        None => {
            let room = (cores() + SPARE_THREADS).saturating_sub(threads);
            while pools.iter().map(|kept| kept.threads.len()).sum::<usize>() > room
                && let Some(oldest) = pools.iter().position(Kept::is_idle)
            {
                pools.remove(oldest).end();
            }
            Kept::new(threads)?
        }
    };
    let pool = kept.pool.clone();
    pools.push(kept);
    Ok(pool)
}

thread_local! {
    /// The pool of the job that this thread is reading or writing for.
    static CURRENT: std::cell::RefCell<Option<Arc<ThreadPool>>> = const { std::cell::RefCell::new(None) };
    /// Whether this thread has had to stand in for a pool, which `rayon` never forgets.
    static IS_STAND_IN: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is one of a pool's.
pub(crate) fn is_worker() -> bool {
    rayon::current_thread_index().is_some() && !IS_STAND_IN.get()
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

/// Runs `work` on this thread, with [`in_pool`] using so many threads.
pub fn with_threads<T>(threads: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
    using(&pool(count(Some(threads))?)?, work)
}

/// Runs `work` so that its `rayon` calls use the running job's threads, or the default number outside a job.
///
/// A [`Source`](crate::Source) or [`Sink`](crate::Sink) that works in parallel should do so through this: unlike
/// `rayon`'s global pool, it keeps to the user's thread count, survives `fork`, and makes do with the calling thread
/// if the system refuses others.
pub fn in_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if is_worker() {
        return stop::shielded(work);
    }
    match current().or_else(|| pool(count(None).unwrap_or_else(|_| cores())).ok()) {
        Some(pool) => pool.install(work),
        None => {
            // No thread can be started, at which `rayon`'s global pool would panic. The second time, this is refused.
            std::mem::forget(ThreadPoolBuilder::new().num_threads(1).use_current_thread().build());
            IS_STAND_IN.set(true);
            work()
        }
    }
}
