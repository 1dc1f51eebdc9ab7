//! Ctrl-C and `kill`, turned into a request to stop, so that unfinished files are removed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use signal_hook::consts::{SIGINT, SIGTERM};

/// The number of the signal that has arrived, or 0.
#[derive(Clone, Default)]
pub(crate) struct Interrupt(Arc<AtomicUsize>);

impl Interrupt {
    pub fn watch() -> Self {
        let interrupt = Self::default();
        for signal in [SIGINT, SIGTERM] {
            // Without a handler the signal ends the process, which still publishes no partial output.
            let _ = signal_hook::flag::register_usize(signal, interrupt.0.clone(), signal as usize);
        }
        interrupt
    }

    pub fn has_arrived(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    /// What a shell reports for a process that the signal ended.
    pub fn exit_status(&self) -> u8 {
        128 + self.0.load(Relaxed) as u8
    }
}
