//! The rounds of sigma clipping on the CPU.
//!
//! A group that fits the cache takes all its rounds there, and each compresses what is left. Short columns have a
//! quicker way in [`sorted`]. A longer group takes a sweep for each round.

mod block;
mod sorted;

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::piece::{Piece, Shape};
use super::reader::{Reader, Strip};
use super::select::{drop_missing, drop_outside};
use super::tally::Tally;
use super::whole::{Cut, Order, SHORT, for_each_strip};
use super::{SPARE, by_width};
use crate::array::key::Key;
use crate::cpu::{Aligned, Lanes, Level, stop, transpose};
use crate::group::clip::Clipping;
use crate::group::{Groups, Spec, Task};
use crate::stat::clip::Bounds;
use crate::{Clip, Result};
pub(super) use block::BLOCK;
use sorted::Sorted;
pub(super) use sorted::{Clipper, clipper};

/// Whether these are columns for [`sorted`].
pub(super) fn is_short(groups: &Groups<'_>) -> bool {
    groups.is_across() && groups.longest <= SHORT
}

/// Takes all rounds of groups that [are taken whole](super::takes_whole), and writes the last bounds of each.
pub(in crate::group) fn draw_bounds(task: &Task<'_>, groups: &Groups<'_>, into: Clipping, level: Level) -> Result<()> {
    fn run<K: Lanes>(task: &Task<'_>, groups: &Groups<'_>, into: Clipping, level: Level) -> Result<()> {
        let (spec, cut) = (task.spec, Cut::new(task.spec, groups));
        let drawn = |numbers: &Range<usize>| {
            std::ptr::slice_from_raw_parts_mut(entry(into.drawn, numbers.start), numbers.len())
        };
        if is_short(groups) {
            return for_each_strip(
                task,
                groups,
                cut,
                || Sorted::<K>::new(level, spec, groups),
                |sorted, numbers| {
                    // SAFETY: the array has an entry for each group, and one thread takes each strip.
                    sorted.draw(groups, numbers.clone(), unsafe { &mut *drawn(&numbers) });
                    Ok(())
                },
            );
        }
        let new = || Worker::<K>::new(level, spec, groups.longest, cut);
        for_each_strip(task, groups, cut, new, |worker, numbers| {
            // SAFETY: as above.
            let drawn = unsafe { &mut *drawn(&numbers) };
            if cut.is_across {
                worker.across(groups, numbers, drawn)
            } else {
                worker.along(groups, numbers, drawn)
            }
            Ok(())
        })
    }
    if groups.longest == 0 {
        return Ok(());
    }
    by_width!(task.spec.key_bytes(), run(task, groups, into, level))
}

/// Where a group's bounds lie in an array of a [`Clipping`].
pub(super) fn entry<K>(array: u64, number: usize) -> *mut [K; 2] {
    (array as *mut [K; 2]).wrapping_add(number)
}

/// Ends a round of the groups with these numbers, which are the tally's first lanes.
pub(super) fn end_round<K: Key>(spec: &Spec, tally: &Tally<K>, clipping: Clipping, numbers: Range<usize>) {
    for (lane, number) in numbers.enumerate() {
        // SAFETY: both arrays have an entry for each group, and one thread finishes each.
        let [kept, drawn] = [clipping.kept, clipping.drawn].map(|array| unsafe { &mut *entry::<K>(array, number) });
        let mut left = Bounds::empty(tally.coding);
        if tally.count[0][lane] > 0 {
            let bounds = tally.bounds(spec, lane);
            *drawn = bounds.stored();
            if !tally.lies_within(bounds, lane) {
                left = bounds.within(Bounds::from_stored(tally.coding, *kept));
                // SAFETY: a round has a flag, which outlasts it and is only used atomically meanwhile.
                unsafe { AtomicU32::from_ptr(clipping.flag as *mut u32) }.store(1, Relaxed);
            }
        }
        *kept = left.stored();
    }
}

fn clip_of(spec: &Spec) -> Clip {
    spec.round.expect("these are the statistics of a round")
}

impl<K: Key> Tally<K> {
    /// What a round draws for a lane that has values.
    fn bounds(&self, spec: &Spec, lane: usize) -> Bounds<K> {
        let median = self.median(0, lane);
        let spread = if spec.mad.is_some() { self.mad(spec, lane) } else { self.spread(spec, lane, false) };
        Bounds::around(self.coding, Bounds { low: median.low, high: median.high }, spread, clip_of(spec).factors())
    }

    fn lies_within(&self, bounds: Bounds<K>, lane: usize) -> bool {
        let (min, max) = self.extremes(lane);
        bounds.contains(min) && bounds.contains(max)
    }
}

/// One thread's memory.
struct Worker<'a, K> {
    level: Level,
    cut: Cut,
    reader: Reader<K>,
    /// How many values of each lane take no part.
    missing: [Vec<u32>; 1],
    columns: Aligned<K>,
    rounds: Rounds<'a, K>,
}

impl<'a, K: Lanes> Worker<'a, K> {
    fn new(level: Level, spec: &'a Spec, longest: usize, cut: Cut) -> Self {
        Self {
            level,
            cut,
            reader: cut.reader(level, spec, longest),
            missing: [vec![0; cut.width]],
            columns: Aligned::zeros(cut.copied_keys::<K>()),
            rounds: Rounds::new(level, spec, longest),
        }
    }

    fn along(&mut self, groups: &Groups<'_>, numbers: Range<usize>, drawn: &mut [[K; 2]]) {
        for (number, drawn) in numbers.zip(drawn) {
            let place = groups.locate(number);
            self.reader.along(groups, &place, 0..place.len, 0);
            self.missing[0][0] = 0;
            self.reader.piece().count_missing(self.level, &mut self.missing);
            *drawn = self.rounds.take(&mut self.reader.keys, place.len, self.missing[0][0] as usize).stored();
        }
    }

    fn across(&mut self, groups: &Groups<'_>, numbers: Range<usize>, drawn: &mut [[K; 2]]) {
        let (len, Cut { rows, pitch, stride, .. }) = (groups.longest, self.cut);
        let strip = Strip::new(groups, numbers);
        self.missing[0].fill(0);
        for piece in (0..len).step_by(rows).map(|first| first..len.min(first + rows)) {
            self.reader.across(groups, &strip, piece.clone(), pitch);
            self.reader.piece().count_missing(self.level, &mut self.missing);
            let into = &mut self.columns[piece.start..];
            transpose(self.level, &self.reader.keys, (piece.len(), strip.width, pitch), into, stride);
        }
        for ((keys, &missing), drawn) in self.columns.chunks_mut(stride).zip(&self.missing[0]).zip(drawn) {
            *drawn = self.rounds.take(keys, len, missing as usize).stored();
        }
    }
}

/// The rounds of one group, whose keys lie side by side.
struct Rounds<'a, K> {
    level: Level,
    spec: &'a Spec,
    tally: Tally<K>,
    order: Order<K>,
    /// For the mad to overwrite.
    copy: Aligned<K>,
    /// What a piece has beside its keys.
    ones: Aligned<K>,
    indices: Aligned<u64>,
}

impl<'a, K: Lanes> Rounds<'a, K> {
    fn new(level: Level, spec: &'a Spec, longest: usize) -> Self {
        let mut ones = Aligned::zeros(longest);
        ones.fill(K::MAX);
        Self {
            level,
            spec,
            tally: Tally::new(level, spec, 1),
            order: Order::new(level, true),
            copy: Aligned::zeros(if spec.mad.is_some() { longest + SPARE } else { 0 }),
            ones,
            indices: Aligned::zeros(longest),
        }
    }

    /// The last bounds of the first `len` keys, of which so many are `missing`. It overwrites the keys.
    fn take(&mut self, keys: &mut [K], len: usize, missing: usize) -> Bounds<K> {
        drop_missing(self.level, keys, len, missing);
        let mut len = len - missing;
        let mut bounds = Bounds::finite(self.tally.coding);
        for _ in 0..clip_of(self.spec).most_rounds() {
            stop::poll_after(len);
            len = drop_outside(self.level, &mut keys[..len], bounds);
            if len == 0 {
                break;
            }
            self.measure(keys, len);
            bounds = self.tally.bounds(self.spec, 0);
            if self.tally.lies_within(bounds, 0) {
                break;
            }
        }
        bounds
    }

    /// Tallies the first `len` keys, and leaves them as they are.
    fn measure(&mut self, keys: &mut [K], len: usize) {
        let Self { spec, tally, order, copy, ones, indices, .. } = self;
        let piece =
            Piece { shape: Shape::Along { lane: 0, len }, keys, kept: ones, is_clean: true, indices, coming: None };
        tally.clear();
        tally.survey(spec, &piece);
        if spec.mad.is_some() {
            copy[..len].copy_from_slice(&keys[..len]);
            order.take(spec, copy, len, tally, 0);
        } else {
            tally.prepare(spec, 0..1);
            tally.sums(spec, &piece);
            order.take(spec, keys, len, tally, 0);
        }
    }
}
