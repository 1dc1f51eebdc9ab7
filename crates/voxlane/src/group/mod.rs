//! Statistics of groups of values: the columns of `reduce`, and the boxes and labels of `regions`.
//!
//! There are two ways, each on both devices. A short group is taken *whole*: loaded once into the cache or into
//! registers, and finished there. Long ones are *swept*: every group has a small state, to which any piece of it adds
//! in any order, and a few passes over the pieces settle the results. So a sweep also serves groups that come block by
//! block from a file. All that is added up is an integer, and so both ways give the same bits.

mod clip;
mod cpu;
mod cuda;
mod groups;
mod rules;
mod spec;
mod sweep;
mod values;

pub(crate) use cpu::{SPARE, Selector, Summarizer};
pub(crate) use cuda::{Embedded, TALLY};
pub(crate) use groups::{Axis, Boxes, Groups, Windows};
pub use rules::Rules;
pub(crate) use rules::rule_setters;
pub(crate) use spec::{Output, Spec};
pub(crate) use sweep::{Sizing, sweep};
pub(crate) use values::Values;

#[cfg(test)]
pub(crate) use cuda::programs_to_test;

use crate::Result;
use crate::cpu::Level;
use crate::run::{Engine, Session};

/// A job's statistics, where they go, and the memory for computing them.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub session: &'a Session<'a>,
    pub spec: &'a Spec,
    /// For each result, the address of a dense array in the engine's memory.
    outputs: &'a [u64],
    /// Bytes.
    pub scratch: usize,
}

impl<'a> Task<'a> {
    /// # Safety
    /// Each output must be aligned and writable, with an element of its result's type for the slot of every group
    /// that the task is given, and nothing else may use those elements.
    pub unsafe fn new(session: &'a Session<'a>, spec: &'a Spec, outputs: &'a [u64], scratch: usize) -> Self {
        Self { session, spec, outputs, scratch }
    }

    /// Computes the results of groups that are all in the engine's memory, and are `share` of the job.
    pub fn summarize(&self, groups: &Groups<'_>, share: f64) -> Result<()> {
        if self.spec.outputs.is_empty() || groups.range.is_empty() {
            return Ok(());
        }
        let rows = if let Engine::Cpu(..) = self.session.engine { groups.nearby_rows() } else { None };
        let groups = &rows.as_ref().map_or_else(|| groups.clone(), |rows| groups.with_rows(rows, groups.longest));
        if let Some(done) = self.try_estimate(groups, share) {
            return done;
        }
        let Some(classes) = groups.size_classes() else { return self.summarize_alike(groups, share) };
        let work = |(rows, longest): &(Vec<usize>, usize)| rows.len() as f64 * (*longest + 1) as f64;
        let all: f64 = classes.iter().map(work).sum();
        classes
            .iter()
            .try_for_each(|class| self.summarize_alike(&groups.with_rows(&class.0, class.1), share * work(class) / all))
    }

    /// None unless an [estimate](Self::estimate) serves these groups.
    fn try_estimate(&self, groups: &Groups<'_>, share: f64) -> Option<Result<()>> {
        let Engine::Cpu(level, threads) = self.session.engine else { return None };
        cpu::can_estimate(self.spec, groups).then(|| self.estimate(groups, share, level, threads))
    }

    /// Takes the CPU's single pass, and then the usual way for the groups that it leaves in doubt.
    fn estimate(&self, groups: &Groups<'_>, share: f64, level: Level, threads: usize) -> Result<()> {
        let most = ((threads << 26) / (groups.longest + 16)).max(1024);
        groups.range.clone().step_by(most).try_for_each(|first| {
            let part = groups.part(first..groups.range.end.min(first + most));
            for doubted in cpu::estimate(self, &part, level, threads)? {
                self.summarize_alike(&groups.part(doubted), 0.0)?;
            }
            self.session.advance(share * part.range.len() as f64 / groups.range.len() as f64)
        })
    }

    fn summarize_alike(&self, groups: &Groups<'_>, share: f64) -> Result<()> {
        if let Some(rounds) = self.rounds_for(groups) {
            return self.summarize_clipped(&rounds, groups, share);
        }
        // A step is short enough to report progress and to be cancelled soon.
        let (is_whole, step, swept) = match self.session.engine {
            Engine::Cpu(_, threads) => {
                (cpu::takes_whole(self, groups, threads), threads << 26, cpu::swept_at_once(self.spec, groups, threads))
            }
            Engine::Gpu(_) => (cuda::takes_whole(self.spec, groups), 1 << 33, usize::MAX),
        };
        let sizing = Sizing::new(self.spec, groups.longest, groups.is_across(), self.scratch);
        let most = if is_whole { (step / (groups.longest + 16)).max(1024) } else { sizing.groups.min(swept) };
        let most = groups.range.len().div_ceil(groups.range.len().div_ceil(most)).next_multiple_of(64).min(most);
        for first in groups.range.clone().step_by(most) {
            let part = groups.part(first..groups.range.end.min(first + most));
            let share = share * part.range.len() as f64 / groups.range.len() as f64;
            if is_whole {
                self.whole(&part)?;
                self.session.advance(share)?;
            } else {
                sweep::passes(self, sizing, &part, true, share, &mut |scan| scan(&part, 1.0))?;
            }
        }
        Ok(())
    }

    fn whole(&self, groups: &Groups<'_>) -> Result<()> {
        match self.session.engine {
            Engine::Cpu(level, _) => cpu::whole(self, groups, level),
            Engine::Gpu(stream) => cuda::whole(self, groups, stream),
        }
    }
}
