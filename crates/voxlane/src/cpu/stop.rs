//! Stopping long work on request, wherever on its thread it is.

use std::cell::Cell;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::unwind::{abandon, catching};
use crate::{Error, Result};

/// The time between two questions, as an answer may cost a lock.
const PAUSE: Duration = Duration::from_millis(25);
/// The elements between two looks at the clock.
pub(crate) const PIECE: usize = 1 << 16;

struct Request<'a> {
    should_stop: &'a dyn Fn() -> bool,
    /// When it was last asked, or first looked at.
    asked: Cell<Option<Instant>>,
    /// That of the [`stoppable`] around this one, or null. It is the one that `should_stop` itself may ask.
    outer: *const Request<'static>,
}

thread_local! {
    /// That of the innermost [`stoppable`] on this thread, or null.
    static CURRENT: Cell<*const Request<'static>> = const { Cell::new(std::ptr::null()) };
}

/// Runs `work`, in which what takes no [`Options`](crate::Options), such as building a plan, asks `should_stop` on this
/// thread every few tens of milliseconds, and fails with [`Error::Cancelled`] if it says so.
///
/// ```
/// let plan = voxlane::stoppable(&|| true, || voxlane::Polar::new().to_cartesian([360, 1000], [4000, 4000]));
/// assert!(matches!(plan, Err(voxlane::Error::Cancelled)));
/// ```
pub fn stoppable<T>(should_stop: &dyn Fn() -> bool, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let request = Request { should_stop, asked: Cell::new(None), outer: CURRENT.get() };
    heeding((&raw const request).cast(), || catching(work))
}

/// Runs `work`, in which this thread may take up the tasks of other jobs, whom its own request does not concern.
pub(crate) fn shielded<T>(work: impl FnOnce() -> T) -> T {
    heeding(std::ptr::null(), work)
}

/// `request` is null, or outlives the call.
fn heeding<T>(request: *const Request<'static>, work: impl FnOnce() -> T) -> T {
    struct Restore(*const Request<'static>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _restore = Restore(CURRENT.replace(request));
    work()
}

/// Fails if the [`stoppable`] around this call, or the job that this thread computes for, is to stop.
pub fn check_stop() -> Result<()> {
    // SAFETY: `heeding` takes its pointer back before the request and its borrow end, and an outer request outlives it.
    let Some(Request { should_stop, asked, outer }) = (unsafe { CURRENT.get().as_ref() }) else { return Ok(()) };
    match asked.get() {
        Some(last) if last.elapsed() < PAUSE => return Ok(()),
        Some(_) if heeding(*outer, should_stop) => return Err(Error::Cancelled),
        _ => asked.set(Some(Instant::now())),
    }
    Ok(())
}

/// As [`check_stop`], but [abandons](abandon) the work.
#[inline(never)]
pub(crate) fn poll() {
    check_stop().unwrap_or_else(|error| abandon(error));
}

/// Calls [`poll`] once in every [`PIECE`] of a loop's steps.
#[inline(always)]
pub(crate) fn poll_at(step: usize) {
    if step % PIECE == PIECE - 1 {
        poll();
    }
}

/// Calls [`poll`] once in some rows of an image, and never in a small one.
#[inline(always)]
pub(crate) fn poll_row(y: usize) {
    if y > 0 && y.is_multiple_of(256) {
        poll();
    }
}

/// Calls [`poll`] if a pass has just gone over many elements.
#[inline(always)]
pub(crate) fn poll_after(len: usize) {
    if len > PIECE {
        poll();
    }
}

/// The indices up to `len` in pieces, with a [`poll`] between them.
pub(crate) fn pieces(len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(PIECE).map(move |start| {
        if start > 0 {
            poll();
        }
        start..len.min(start + PIECE)
    })
}

/// An unstable sort that polls if it is long.
pub(crate) fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    if items.len() <= 32 * PIECE {
        return items.sort_unstable_by_key(key);
    }
    let mut comparisons = 0;
    items.sort_unstable_by(|a, b| {
        comparisons += 1;
        poll_at(comparisons);
        key(a).cmp(&key(b))
    });
}

/// As [`sort_by_key`], for items that mostly come in a few sorted runs. Merging those takes memory, so only short lists do.
pub(crate) fn sort_runs_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    if size_of_val(items) <= 8 << 20 { items.sort_by_key(key) } else { sort_by_key(items, key) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_that_passes_the_question_on_asks_the_one_around_it() {
        let slow = || (0..5).try_for_each(|_| check_stop().map(|()| std::thread::sleep(PAUSE)));
        let nested = || stoppable(&|| check_stop().is_err(), slow);
        assert!(nested().is_ok());
        assert!(stoppable(&|| false, nested).is_ok());
        assert!(matches!(stoppable(&|| true, nested), Err(Error::Cancelled)));
    }
}
