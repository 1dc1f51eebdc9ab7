//! Exact statistics and filters for image stacks and volumes.

mod array;
mod cpu;
mod error;
mod run;
mod stat;

pub use array::{Array, DType, Element, Layout, MAX_AXES, Scalar, View, ViewMut};
pub use cpu::threads::in_pool;
pub use error::{Error, Result};
pub use run::{Sink, Source};
pub use stat::{Method, NanRule, Stat};
