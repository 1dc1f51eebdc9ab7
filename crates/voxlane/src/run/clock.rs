//! Where a job's time goes. Each thread that works for the job charges its time to one phase after another.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

#[derive(Clone, Copy)]
pub(crate) enum Phase {
    /// Starting CUDA, compiling, and pinning memory.
    Start,
    Read,
    Upload,
    Kernel,
    Download,
    Write,
    /// Waiting for another of the job's threads.
    Idle,
}

/// The nanoseconds of each phase.
#[derive(Default)]
pub(crate) struct Clock([AtomicU64; 7]);

impl Clock {
    pub fn add(&self, phase: Phase, seconds: f64) {
        self.0[phase as usize].fetch_add((1e9 * seconds) as u64, Relaxed);
    }

    pub fn seconds(&self, phase: Phase) -> f64 {
        1e-9 * self.0[phase as usize].load(Relaxed) as f64
    }
}

type Charge = Option<(Arc<Clock>, Phase)>;

thread_local! {
    /// What this thread's time goes to, and since when.
    static CURRENT: RefCell<(Charge, Instant)> = RefCell::new((None, Instant::now()));
}

/// Settles the thread's time so far, and gives back what it went to.
fn switch(next: Charge) -> Charge {
    let now = Instant::now();
    let (former, since) = CURRENT.replace((next, now));
    former.inspect(|(clock, phase)| clock.add(*phase, now.saturating_duration_since(since).as_secs_f64()))
}

/// The clock of the job that this thread works for.
pub(crate) fn current() -> Option<Arc<Clock>> {
    CURRENT.with_borrow(|(charge, _)| charge.as_ref().map(|(clock, _)| clock.clone()))
}

/// Runs `work` for the job of `clock`.
pub(crate) fn using<T>(clock: Option<Arc<Clock>>, phase: Phase, work: impl FnOnce() -> T) -> T {
    struct Restore(Charge);
    impl Drop for Restore {
        fn drop(&mut self) {
            switch(self.0.take());
        }
    }
    let _restore = Restore(switch(clock.map(|clock| (clock, phase))));
    work()
}

/// Runs `work` as a phase of this thread's job.
pub(crate) fn timed<T>(phase: Phase, work: impl FnOnce() -> T) -> T {
    using(current(), phase, work)
}
