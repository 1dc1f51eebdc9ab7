//! Tables that a plan keeps on the GPUs it is used on.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use super::stream::Event;
use super::{Buffer, Stream};
use crate::Result;

/// Sets of tables, by GPU and name. Dropping it waits for nothing.
#[derive(Default)]
pub(crate) struct Constants(Mutex<Vec<Arc<Tables>>>);

impl Constants {
    /// The address and bytes of each table of a set, which `make` gives the first time. They stay valid for the work
    /// that is queued through `stream`.
    pub fn get<T: IntoIterator<Item: AsRef<[u8]>>>(
        &self,
        stream: &Stream,
        name: &'static str,
        make: impl FnOnce() -> T,
    ) -> Result<Vec<(u64, usize)>> {
        let mut sets = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_wanted = |set: &Arc<Tables>| set.name == name && set.home.gpu().ordinal() == stream.gpu().ordinal();
        let number = sets.iter().position(is_wanted).unwrap_or(sets.len());
        if number == sets.len() {
            let home = Stream::new(stream.gpu())?;
            let upload = |bytes: T::Item| Ok((Buffer::table(&home, bytes.as_ref())?, bytes.as_ref().len()));
            let buffers = make().into_iter().map(upload).collect::<Result<_>>()?;
            sets.push(Arc::new(Tables { name, buffers, home, uses: Mutex::default() }));
        }
        stream.hold(&sets[number]);
        Ok(sets[number].buffers.iter().map(|(buffer, bytes)| (buffer.address, *bytes)).collect())
    }
}

/// One set. It is freed in the order of a stream of its own, which first waits for the work that reads it.
pub(super) struct Tables {
    name: &'static str,
    // Fields drop in this order: the buffers need the stream.
    buffers: Vec<(Buffer, usize)>,
    home: Stream,
    /// The end of each use that may still be running, oldest first.
    uses: Mutex<VecDeque<Event>>,
}

// SAFETY: the driver's handles may be used from any thread, and `home` is asked only for its GPU until the drop.
unsafe impl Send for Tables {}
// SAFETY: as above, and the events are behind a mutex.
unsafe impl Sync for Tables {}

impl Tables {
    /// Keeps the memory until all that is queued on `stream` has run.
    pub fn outlast(&self, stream: &Stream) {
        let mut uses = self.uses.lock().unwrap_or_else(PoisonError::into_inner);
        while uses.front().is_some_and(Event::is_reached) {
            uses.pop_front();
        }
        match Event::untimed(stream) {
            Ok(end) => uses.push_back(end),
            Err(_) => drop(stream.synchronize()),
        }
    }
}

impl Drop for Tables {
    fn drop(&mut self) {
        let uses = std::mem::take(self.uses.get_mut().unwrap_or_else(PoisonError::into_inner));
        // A forked child must not call the driver.
        let Ok(_current) = self.home.gpu().enter() else { return std::mem::forget(uses) };
        for end in uses {
            let _ = self.home.follow(&end).or_else(|_| end.wait());
        }
    }
}
