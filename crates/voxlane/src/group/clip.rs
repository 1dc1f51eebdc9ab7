//! Sigma clipping, on both devices.
//!
//! Each group gets bounds, and a value beyond them is read as if it were masked. So every statistic is clipped by the
//! code that it always takes. A *round* is such a job too: it takes the median and the spread of what the earlier ones
//! have left, and writes new bounds in place of results. Those are made of exact keys and integer sums, and so are the
//! same on every way. The CPU takes all rounds of a short group at once, in its cache.

use std::sync::atomic::AtomicU32;

use super::sweep::{Scan, passes};
use super::{Groups, Sizing, Task, cpu};
use crate::cuda::{Buffer, mirrored};
use crate::run::{Engine, Memory};
use crate::{DType, Result};

/// The most bytes that clipping keeps for a group.
pub(super) const GROUP_BYTES: usize = 32;
/// The values that a thread clips before it reads them again for the results, while they are in the last cache.
const CACHED_BYTES: usize = 4 << 20;
/// The part of the work that finding the bounds stands for.
const ROUNDS_SHARE: f64 = 0.75;

mirrored! {
    /// Where the bounds of groups lie: arrays by a group's number, of what `Bounds::stored` gives.
    #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct Clipping {
        /// The values that take part. A round narrows them, or empties them once it drops nothing.
        pub kept: u64,
        /// For a round to write the bounds that it draws.
        pub drawn: u64,
        /// A `u32` that a round raises if it drops a value.
        pub flag: u64,
    }
}

/// The bounds of some groups, which start as all finite values.
struct Store {
    /// What is left after each round, and the last bounds that were drawn.
    arrays: Clipping,
    _memory: Memory,
}

impl Store {
    fn new(task: &Task<'_>, groups: &Groups<'_>) -> Result<Self> {
        let least_key = if task.session.engine.gpu().is_some() { 4 } else { 1 };
        let each = 2 * task.spec.key_bytes().max(least_key);
        let bytes = each * groups.range.len();
        let mut memory = match task.session.engine {
            Engine::Cpu(..) => task.session.allocate(DType::U64, bytes.div_ceil(4))?,
            Engine::Gpu(stream) => Memory::Device(Buffer::zeros(stream, 2 * bytes)?, 2 * bytes),
        };
        let kept = memory.address().wrapping_sub((each * groups.range.start) as u64);
        Ok(Self { arrays: Clipping { kept, drawn: kept.wrapping_add(bytes as u64), flag: 0 }, _memory: memory })
    }

    /// Calls `round` with its part of `share`, until it drops nothing or the rounds are over.
    fn take_rounds(
        &self,
        task: &Task<'_>,
        mut share: f64,
        mut round: impl FnMut(Clipping, f64) -> Result<()>,
    ) -> Result<()> {
        for _ in 0..task.spec.round.map_or(0, |clip| clip.most_rounds()) {
            let own = share / 3.0;
            share -= own;
            let mut run = |flag| round(Clipping { flag, ..self.arrays }, own);
            let has_dropped = match task.session.engine {
                Engine::Cpu(..) => {
                    let flag = AtomicU32::new(0);
                    run(flag.as_ptr() as u64)?;
                    flag.into_inner() != 0
                }
                Engine::Gpu(stream) => Buffer::with_flag(stream, run)?,
            };
            if !has_dropped {
                break;
            }
        }
        task.session.advance(share)
    }

    /// The last bounds decide alone, so a value that an earlier round has dropped may be back.
    fn for_results(&self) -> Clipping {
        Clipping { kept: self.arrays.drawn, ..Clipping::default() }
    }
}

impl Task<'_> {
    /// The task of a round, if these groups are still to be clipped.
    pub(super) fn rounds_for(&self, groups: &Groups<'_>) -> Option<Self> {
        Some(Self { spec: self.spec.rounds_for(groups)?, outputs: &[], ..*self })
    }

    /// Clips groups of like size by `rounds`, and computes their results.
    pub(super) fn summarize_clipped(&self, rounds: &Self, groups: &Groups<'_>, share: f64) -> Result<()> {
        let most = self.clipped_at_once(groups);
        let scratch = self.scratch.saturating_sub(GROUP_BYTES * most.min(groups.range.len()));
        let [task, rounds] = [self, rounds].map(|task| Self { scratch, ..*task });
        for first in groups.range.clone().step_by(most) {
            let part = groups.part(first..groups.range.end.min(first + most));
            let share = share * part.range.len() as f64 / groups.range.len() as f64;
            let store = Store::new(self, &part)?;
            match self.session.engine {
                Engine::Cpu(level, threads) if cpu::takes_whole(&rounds, &part, threads) => {
                    cpu::draw_bounds(&rounds, &part, store.arrays, level)?;
                    self.session.advance(ROUNDS_SHARE * share)?;
                }
                _ => store.take_rounds(&rounds, ROUNDS_SHARE * share, |clipping, share| {
                    rounds.summarize_alike(&part.clipped(clipping), share)
                })?,
            }
            let (part, share) = (part.clipped(store.for_results()), (1.0 - ROUNDS_SHARE) * share);
            task.try_estimate(&part, share).unwrap_or_else(|| task.summarize_alike(&part, share))?;
        }
        Ok(())
    }

    fn clipped_at_once(&self, groups: &Groups<'_>) -> usize {
        let with_room = (self.scratch / (4 * GROUP_BYTES)).max(1);
        let Engine::Cpu(_, threads) = self.session.engine else { return with_room };
        let cached = CACHED_BYTES / (groups.longest * self.spec.dtype.size()).max(1);
        let fewest = if groups.is_across() { 1024 } else { 16 };
        with_room.min(threads * cached.next_multiple_of(fewest).max(fewest))
    }

    /// As [`sweep`](super::sweep), with a sweep for each of the `rounds` before it.
    pub(super) fn sweep_clipped(
        &self,
        rounds: &Self,
        sizing: Sizing,
        groups: &Groups<'_>,
        share: f64,
        pass: &mut dyn FnMut(Scan<'_>) -> Result<()>,
    ) -> Result<()> {
        let store = Store::new(self, groups)?;
        let mut sweep = |task: &Self, clipping: Clipping, share: f64| {
            passes(task, sizing, &groups.clipped(clipping), false, share, &mut |scan| {
                pass(&mut |piece, part| scan(&piece.clipped(clipping), part))
            })
        };
        store.take_rounds(rounds, ROUNDS_SHARE * share, |clipping, share| sweep(rounds, clipping, share))?;
        sweep(self, store.for_results(), (1.0 - ROUNDS_SHARE) * share)
    }
}
