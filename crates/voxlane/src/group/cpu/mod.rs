//! Groups on the CPU.
//!
//! Values are loaded as keys, a *piece* at a time: a run of one group, or rows with a lane for each of many. Every
//! statistic but the quantiles and the census is a fold over either kind.

mod census;
mod clip;
mod confine;
mod counts;
mod estimate;
mod finish;
mod narrow;
mod piece;
mod reader;
mod scanner;
mod select;
mod short;
mod sweep;
mod tally;
mod whole;

pub(super) use clip::draw_bounds;
pub(super) use estimate::{can_estimate, estimate};
pub(crate) use select::Selector;
pub(super) use sweep::{state, swept_at_once};
pub(crate) use whole::Summarizer;
pub(super) use whole::{takes_whole, whole};

/// Calls a generic function with the key of this many bytes.
macro_rules! by_width {
    ($bytes:expr, $function:ident($($argument:expr),*)) => {
        match $bytes {
            1 => $function::<u8>($($argument),*),
            2 => $function::<u16>($($argument),*),
            4 => $function::<u32>($($argument),*),
            _ => $function::<u64>($($argument),*),
        }
    };
}
use by_width;

/// The most keys in a vector. Buffers have this many to spare at their end.
pub(crate) const SPARE: usize = 64;
