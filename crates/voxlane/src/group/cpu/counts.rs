//! The census of a group that comes in pieces.

use std::ops::RangeInclusive;

use rayon::prelude::*;

use super::census::{Notes, id};
use super::sweep::Plan;
use crate::array::key::Key;
use crate::cpu::{Grow, abandon, stop};
use crate::group::Spec;
use crate::group::sweep::hash;

/// The most ids that are sorted without a chance to stop, which slows a sort. The default budget holds no more.
const BRIEF_SORT: usize = 1 << 23;

/// Short keys are counted in a list of all. Other ids are kept as they come, and sorted into runs when they fill their
/// room, which is far faster than a hash table that outgrows the cache.
#[derive(Clone, Default)]
pub(super) struct Counts {
    by_key: Vec<u64>,
    loose: Vec<u64>,
    /// Rising ids, each with how often it occurs.
    runs: Vec<(u64, u64)>,
}

/// Calls `each` once for every id of the sorted lists, with how often it occurs in both.
fn merge(loose: &[u64], runs: &[(u64, u64)], mut each: impl FnMut(u64, u64)) {
    let mut runs = runs.iter().copied().peekable();
    for run in loose.chunk_by(u64::eq) {
        while let Some((id, times)) = runs.next_if(|(id, _)| *id < run[0]) {
            each(id, times);
        }
        each(run[0], run.len() as u64 + runs.next_if(|(id, _)| *id == run[0]).map_or(0, |(_, times)| times));
    }
    runs.for_each(|(id, times)| each(id, times));
}

impl Counts {
    /// Counts the keys whose ids have these hashes. Fails if that takes more than about `room` bytes.
    pub fn add<K: Key>(
        &mut self,
        spec: &Spec,
        bins: bool,
        hashes: &RangeInclusive<u64>,
        keys: &[K],
        room: usize,
    ) -> bool {
        if K::BYTES == 1 || (K::BYTES == 2 && room >= 1 << 20) {
            self.by_key.fit(1 << (8 * K::BYTES), 0);
            keys.iter().for_each(|key| self.by_key[key.widen() as usize] += 1);
            return true;
        }
        let (mut len, most) = (self.loose.len(), (room / 24).max(256));
        self.loose.fit(len + keys.len(), 0);
        for &key in keys {
            self.loose[len] = id(spec, bins, key);
            len += usize::from(hash(self.loose[len]).wrapping_sub(*hashes.start()) <= hashes.end() - hashes.start());
        }
        self.loose.truncate(len);
        if len <= most {
            return true;
        }
        stop::sort_by_key(&mut self.loose, |&id| id);
        let mut runs = Vec::new();
        merge(&self.loose, &self.runs, |id, times| runs.add_all((runs.len() <= most / 4).then_some((id, times))));
        self.loose.clear();
        self.runs = runs;
        self.runs.len() <= most / 4
    }

    pub fn join(mut self, other: Self) -> Self {
        self.by_key.fit(self.by_key.len().max(other.by_key.len()), 0);
        self.by_key.iter_mut().zip(other.by_key).for_each(|(own, other)| *own += other);
        self.loose.make_room(other.loose.len());
        self.loose.extend(other.loose);
        self.runs.add_all(other.runs);
        self
    }

    pub fn drain<K: Key>(mut self, &Plan { spec, monitor, .. }: &Plan<'_>, bins: bool, notes: &mut Notes<'_, K>) {
        let heed = || monitor.check().unwrap_or_else(|error| abandon(error));
        let counted = self.by_key.iter().enumerate().filter(|(_, times)| **times > 0);
        self.runs.add_all(counted.map(|(key, &times)| (id(spec, bins, K::truncate(key as u64)), times)));
        self.runs.sort_unstable_by_key(|(id, _)| *id);
        self.runs.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
            next.0 == kept.0
        });
        crate::in_pool(|| match self.loose.len() {
            ..=BRIEF_SORT => self.loose.par_sort_unstable(),
            _ => self.loose.par_sort_unstable_by_key(|&id| (heed(), id).1),
        });
        merge(&self.loose, &self.runs, |id, times| {
            heed();
            notes.add(id, times);
        });
    }
}
