//! The statistics that need one number a cell, or two. `cuda/fold.cuh` mirrors this file.
//!
//! Extremes, their places, and the first and last value are all the highest *rank* among a cell's samples, where 0
//! stands for none. The rank of a value is its key, turned over for a minimum, and raised by 1 for an integer; the keys
//! of floats leave both ends to NaN. For a place, the sample's index follows it in 31 bits, and for the first and last
//! it goes before. A 64-bit integer leaves no room for the 0, so its cells are marked apart.
//!
//! Counts, sums and means add `f64` in the order of the samples, from -0. That only stays if nothing is added.

use crate::{DType, Stat};

/// The highest index that a rank has room for.
pub(super) const LAST: u64 = (1 << 31) - 1;
/// What scales the terms of a sum that overflows on its way.
pub(super) const SHRINK: f64 = 1.0 / (1u128 << 64) as f64;

/// One result that is folded.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fold {
    pub stat: Stat,
    pub input: DType,
    pub output: DType,
    /// The bits that an empty cell gets.
    pub fill: u64,
    pub propagates: bool,
}

impl Fold {
    /// Whether `stat` can be folded, in frames of so many samples.
    pub fn serves(stat: Stat, dtype: DType, samples: usize, is_weighted: bool) -> bool {
        match stat {
            Stat::Count | Stat::Mean | Stat::Min | Stat::Max => true,
            Stat::Sum => is_weighted || dtype.is_float() || (samples as u128) << (8 * dtype.size()) <= 1 << 53,
            Stat::ArgMin | Stat::ArgMax | Stat::First | Stat::Last => dtype.size() < 8,
            _ => false,
        }
    }

    pub fn adds(&self) -> bool {
        matches!(self.stat, Stat::Count | Stat::Sum | Stat::Mean)
    }

    /// Whether its ranks fit 32 bits.
    pub fn is_narrow(&self) -> bool {
        matches!(self.stat, Stat::Min | Stat::Max) && (self.input.size() < 4 || self.input == DType::F32)
    }

    /// Whether the cells that have samples must be marked.
    pub fn needs_marks(&self) -> bool {
        !self.adds() && matches!(self.input, DType::I64 | DType::U64)
    }

    /// The highest key.
    pub fn top(&self) -> u64 {
        u64::MAX >> (64 - 8 * self.input.widened().size())
    }

    /// What turns a key over, if it is to be.
    pub fn flip(&self) -> u64 {
        if matches!(self.stat, Stat::Min | Stat::ArgMin) { self.top() } else { 0 }
    }

    /// What a key is raised by.
    pub fn lift(&self) -> u64 {
        u64::from(!self.input.is_float() && self.input.size() < 8)
    }
}
