//! The CPU back end: vector levels, threads and memory.

mod aligned;
pub(crate) mod floats;
mod helpers;
mod level;
mod memo;
pub(crate) mod memory;
mod process;
pub(crate) mod stop;
pub(crate) mod threads;
mod transpose;
mod unwind;
mod vectors;

pub(crate) use aligned::Aligned;
pub(crate) use helpers::with_helpers;
pub(crate) use level::{Level, vectorized};
pub(crate) use memo::Memo;
pub(crate) use memory::Grow;
pub use process::PerProcess;
pub(crate) use process::process_id;
pub(crate) use transpose::transpose;
pub(crate) use unwind::{abandon, catching};
pub(crate) use vectors::{Lanes, Number, load_vector, prefetch, prefetch_bytes, store_vector};
