//! The choice among several GPUs.

use crate::cuda::Gpu;
use crate::{Error, Result};

struct Card {
    ordinal: usize,
    multiprocessors: usize,
    /// This process's jobs on it.
    running: usize,
    /// How often it was found full.
    refusals: u32,
}

/// The GPUs that are usable.
pub(super) struct Cards(Vec<Card>);

impl Cards {
    /// From the number and the multiprocessors of each.
    pub fn of(sizes: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let card = |(ordinal, multiprocessors)| Card { ordinal, multiprocessors, running: 0, refusals: 0 };
        Self(sizes.into_iter().map(card).collect())
    }

    /// Starts the driver. If none is usable, the error is the first one's.
    pub fn find() -> Result<Self> {
        let sizes =
            (0..Gpu::count()?.max(1)).map(|ordinal| Ok::<_, Error>((ordinal, Gpu::limits(ordinal)?.multiprocessors)));
        let (usable, others): (Vec<_>, Vec<_>) = sizes.partition(Result::is_ok);
        Ok(Self::of(if usable.is_empty() { others } else { usable }.into_iter().collect::<Result<Vec<_>>>()?))
    }

    /// Of those that were full least often, the one that would give a further job the most multiprocessors.
    pub fn next(&self) -> Option<usize> {
        let rank = |card: &&Card| (card.refusals, std::cmp::Reverse(card.multiprocessors / (card.running + 1)));
        self.0.iter().min_by_key(rank).map(|card| card.ordinal)
    }

    /// The same, with a job more on it until it is [released](Self::release).
    pub fn take(&mut self) -> Option<usize> {
        self.next().inspect(|&ordinal| self.change(ordinal, |card| card.running += 1))
    }

    pub fn release(&mut self, ordinal: usize) {
        self.change(ordinal, |card| card.running -= 1);
    }

    fn change(&mut self, ordinal: usize, change: impl FnMut(&mut Card)) {
        self.0.iter_mut().filter(|card| card.ordinal == ordinal).for_each(change);
    }

    /// Notes that one `is_full`, or else has failed for good. Tells whether another is more promising.
    pub fn give_up(&mut self, ordinal: usize, is_full: bool) -> bool {
        self.change(ordinal, |card| card.refusals += 1);
        self.0.retain(|card| is_full || card.ordinal != ordinal);
        let own = self.0.iter().find(|card| card.ordinal == ordinal).map_or(u32::MAX, |card| card.refusals);
        self.0.iter().any(|card| card.refusals < own)
    }

    /// Whether it is as large as any. The machine's calibration is that of such a one.
    pub fn is_largest(&self, gpu: &Gpu) -> bool {
        self.0.iter().all(|card| card.multiprocessors <= gpu.limits.multiprocessors)
    }
}
