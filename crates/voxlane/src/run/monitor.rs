//! Progress and cancelling.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use rayon::ThreadPool;

use super::clock::{self, Phase};
use super::options::Callback;
use crate::cpu::{stop, threads, with_helpers};
use crate::{Error, Result, check_stop, stoppable};

/// Work that is thought to end sooner is not worth a thread that watches it.
const BRIEF_SECONDS: f64 = 0.01;

/// How far a job has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Voxels finished, or frames in a job on frames.
    pub done: u64,
    /// The same in all.
    pub total: u64,
}

/// What the threads of a running job share with the thread that called it.
pub(crate) struct Monitor {
    done: AtomicU64,
    total: u64,
    cancelled: AtomicBool,
    is_muted: AtomicBool,
}

/// While it lives, its monitor counts no progress.
pub(crate) struct Muted<'a>(&'a Monitor);

impl Drop for Muted<'_> {
    fn drop(&mut self) {
        self.0.is_muted.store(false, Relaxed);
    }
}

impl Monitor {
    pub fn new(total: usize) -> Self {
        Self { done: AtomicU64::new(0), total: total as u64, cancelled: false.into(), is_muted: false.into() }
    }

    /// For the steps of a chain, whose voxels are not those of its result.
    pub fn muted(&self) -> Muted<'_> {
        self.is_muted.store(true, Relaxed);
        Muted(self)
    }

    pub fn advance(&self, voxels: usize) {
        if !self.is_muted.load(Relaxed) {
            self.done.fetch_add(voxels as u64, Relaxed);
        }
    }

    /// Moves on by a share of the whole job, but never to its end.
    pub(super) fn advance_by(&self, share: f64) {
        let done = self.done.load(Relaxed) + (share * self.total as f64) as u64;
        self.done.store(done.min(self.total.saturating_sub(1)), Relaxed);
    }

    pub(super) fn complete(&self) {
        self.done.store(self.total, Relaxed);
    }

    /// Fails once the job is cancelled. Workers call this at least every few tens of milliseconds.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Runs `work`, which the job's being cancelled [stops](stoppable).
    pub fn heeded<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        stoppable(&|| self.check().is_err(), work)
    }

    /// Has `workers` threads take numbered tasks in turn, until the job is cancelled. One is the caller's own.
    pub fn share<S>(
        &self,
        workers: usize,
        tasks: usize,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, usize) -> Result<()> + Sync,
    ) -> Result<()> {
        let next = AtomicUsize::new(0);
        let worker = || {
            let mut own = std::iter::from_fn(|| Some(next.fetch_add(1, Relaxed)).filter(|&task| task < tasks));
            let outcome = self.heeded(|| {
                let mut scratch = scratch();
                own.try_for_each(|task| self.check().and_then(|()| work(&mut scratch, task)))
            });
            outcome.inspect_err(|_| next.store(tasks, Relaxed))
        };
        with_helpers(workers, &worker)
    }

    /// Tells the user how far the job is, and cancels it if they say so.
    pub(super) fn report(&self, callback: Option<Callback<'_>>) -> Result<()> {
        let progress = Progress { done: self.done.load(Relaxed), total: self.total };
        if self.check().is_ok() && callback.is_some_and(|callback| callback(progress).is_break()) {
            self.cancelled.store(true, Relaxed);
        }
        self.check()
    }

    /// Runs `work`, which is thought to take `seconds`, and reports its progress. Brief work runs on this thread, and
    /// gets the callback to report with; the rest runs on a thread of its own.
    pub(super) fn oversee<'a, T: Send>(
        &self,
        seconds: f64,
        pool: &ThreadPool,
        callback: Option<Callback<'a>>,
        work: impl FnOnce(Option<Callback<'a>>) -> Result<T> + Send,
    ) -> Result<T> {
        if seconds < BRIEF_SECONDS {
            let result = stoppable(&|| self.report(callback).is_err(), || work(callback))?;
            return self.report(callback).map(|()| result);
        }
        let ((sender, outcomes), clock) = (std::sync::mpsc::channel(), clock::current());
        std::thread::scope(|scope| {
            let work = || clock::using(clock, Phase::Idle, || self.heeded(|| work(None)));
            let worker = threads::spawn(scope, move || (work(), drop(sender)).0)?;
            // A caller that is one of the pool's threads must help, or a pool of one would never start.
            while pool.current_thread_index().is_some() && !worker.is_finished() {
                stop::shielded(|| pool.yield_now());
            }
            let watched = self.watch(outcomes, callback);
            let result = threads::join(worker)?;
            watched.map(|()| result)
        })
    }

    /// Runs `work`, which has no options, on a thread of its own, and cancels it if this thread is [stopped](stoppable).
    pub fn watch_unreported<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let heed = |_| if check_stop().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        if threads::is_worker() {
            return self.heeded(work);
        }
        let pool = threads::current().map_or_else(|| threads::pool(threads::count(None)?), Ok)?;
        self.oversee(f64::INFINITY, &pool, Some(&heed), |_| threads::using(&pool, work))
    }

    /// Reports progress until every worker has dropped its sender. The first failure stops the other workers.
    pub(super) fn watch(&self, outcomes: Receiver<Result<()>>, callback: Option<Callback<'_>>) -> Result<()> {
        let mut first = Ok(());
        loop {
            match outcomes.recv_timeout(Duration::from_millis(50)) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => {
                    self.cancelled.store(true, Relaxed);
                    first = first.and(Err(error));
                }
                Err(RecvTimeoutError::Timeout) => first = first.and(self.report(callback)),
                Err(RecvTimeoutError::Disconnected) => return first.and_then(|()| self.report(callback)),
            }
        }
    }
}
