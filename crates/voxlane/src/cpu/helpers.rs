//! Sharing work with the threads of a pool, without waiting for those that wake too late for it.
//!
//! A sleeping thread takes about a tenth of a millisecond to start, which is all that a small job takes. So the caller
//! starts at once, and at its end closes a door that the late ones find shut.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::threads;
use crate::Result;

type Work<'a> = &'a (dyn Fn() -> Result<()> + Sync);
type Outcome = std::thread::Result<Result<()>>;

/// The bit of [`Room::inside`] that the caller sets when it is done.
const CLOSED: usize = 1 << (usize::BITS - 1);
/// For so long the caller spins while the helpers end their last tasks, as going to sleep would take longer.
const SPIN: Duration = Duration::from_micros(100);

struct Room {
    /// It may be used only by a helper that counts as inside.
    work: *const (dyn Fn() -> Result<()> + Sync),
    inside: AtomicUsize,
    /// The first that is no success.
    failure: Mutex<Option<Outcome>>,
    caller: Thread,
}

// SAFETY: the work is `Sync`, and all else is both.
unsafe impl Send for Room {}
// SAFETY: as above.
unsafe impl Sync for Room {}

impl Room {
    /// Works as one of so many `helpers`, and wakes the others.
    fn help(self: Arc<Self>, helpers: usize) {
        if self.inside.fetch_update(SeqCst, SeqCst, |inside| (inside < CLOSED).then_some(inside + 1)).is_err() {
            return;
        }
        for others in [helpers / 2, (helpers - 1) / 2].into_iter().filter(|&others| others > 0) {
            let room = self.clone();
            rayon::spawn(move || room.help(others));
        }
        // SAFETY: this thread came in before the door closed, and the caller keeps the work until it has left.
        self.attempt(unsafe { &*self.work });
        if self.inside.fetch_sub(1, SeqCst) == CLOSED + 1 {
            self.caller.unpark();
        }
    }

    fn attempt(&self, work: Work<'_>) {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        if !matches!(outcome, Ok(Ok(()))) {
            self.failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(outcome);
        }
    }
}

/// Runs `work` on this thread and on up to `workers - 1` others. Any one call must be able to do it all.
pub(crate) fn with_helpers(workers: usize, work: Work<'_>) -> Result<()> {
    if workers <= 1 {
        return work();
    }
    let Some(pool) = threads::current().filter(|_| !threads::is_worker()) else {
        return threads::in_pool(|| (0..workers).into_par_iter().with_max_len(1).try_for_each(|_| work()));
    };
    // SAFETY: only the lifetime changes. Nothing below unwinds or returns until no helper is inside or can come in.
    let lasting = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
    let room = Arc::new(Room { work: lasting, inside: 0.into(), failure: None.into(), caller: std::thread::current() });
    let first = room.clone();
    pool.spawn(move || first.help(workers - 1));
    room.attempt(work);
    room.inside.fetch_or(CLOSED, SeqCst);
    let closed = Instant::now();
    while room.inside.load(SeqCst) != CLOSED {
        if closed.elapsed() < SPIN { std::hint::spin_loop() } else { std::thread::park() }
    }
    let failure = room.failure.lock().unwrap_or_else(PoisonError::into_inner).take();
    failure.map_or(Ok(()), |outcome| outcome.unwrap_or_else(|panic| resume_unwind(panic)))
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;
    use crate::Error;

    #[test]
    fn every_task_is_done_once_before_the_call_ends() {
        for round in 0..2000 {
            let (next, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
            let work = || {
                while next.fetch_add(1, SeqCst) < round % 50 {
                    std::thread::yield_now();
                    done.fetch_add(1, SeqCst);
                }
                Ok(())
            };
            threads::with_threads(5, || with_helpers(5, &work)).unwrap();
            assert_eq!(done.into_inner(), round % 50);
        }
    }

    #[test]
    fn all_helpers_come_and_their_failures_reach_the_caller() {
        let with = |fail: fn() -> Result<()>| {
            let everyone = Barrier::new(6);
            let work = || if (everyone.wait(), threads::is_worker()).1 { fail() } else { Ok(()) };
            crate::cpu::catching(|| threads::with_threads(6, || with_helpers(6, &work)))
        };
        assert!(with(|| Ok(())).is_ok());
        assert!(matches!(with(|| Err(Error::Cancelled)), Err(Error::Cancelled)));
        assert!(matches!(with(|| crate::cpu::abandon(Error::Cancelled)), Err(Error::Cancelled)));
    }
}
