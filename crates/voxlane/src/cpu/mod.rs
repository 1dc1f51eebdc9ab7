//! The CPU back end: vector levels and threads.

mod aligned;
pub(crate) mod floats;
mod level;
mod process;
pub(crate) mod threads;
mod transpose;
mod vectors;

pub(crate) use aligned::Aligned;
pub(crate) use level::{Level, vectorized};
pub use process::PerProcess;
pub(crate) use transpose::transpose;
pub(crate) use vectors::{Lanes, Number, prefetch, prefetch_bytes};
