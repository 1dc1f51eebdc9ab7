//! Sums, means and variances in one pass, where the result is an `f32`.
//!
//! The digits of `stat/digits.rs` need a pass for the extremes and another for the sums. Plain sums in `f64` take one,
//! and nearly always prove which `f32` the digits would round to. The few groups left in doubt take the digits.

mod proof;
mod sums;

use std::ops::Range;

use rayon::prelude::*;

use super::clip::{self, BLOCK, Clipper};
use super::finish::{Results, slots};
use super::reader::{Reader, Strip};
use super::sweep::PIECE;
use crate::cpu::{Level, threads, vectorized};
use crate::group::{Groups, Spec, Task};
use crate::run::Monitor;
use crate::{DType, Result, Stat};
use proof::Prover;
use sums::{Ahead, DEPTH, LANES, Sums};

/// The most groups of a strip, and the values of a piece across them.
const WIDTH: usize = 1024;
const ACROSS: usize = 8192;
/// The values that a thread takes at a time.
const BATCH: usize = 1 << 17;
/// The values for which the digits take about as long as a call does.
const CALL: usize = 1 << 13;

pub(in crate::group) fn can_estimate(spec: &Spec, groups: &Groups<'_>) -> bool {
    let is_moment = |stat| matches!(stat, Stat::Sum | Stat::Mean | Stat::Var | Stat::Std);
    // An `f32` result comes from values that fit one. A NaN that spreads could not be told from a masked value.
    spec.has_sums()
        && spec.outputs.iter().all(|output| is_moment(output.stat) && output.dtype == DType::F32)
        && !(spec.propagate && (groups.mask.is_some() || spec.rounds.is_some()))
        && (spec.rounds_for(groups).is_none() || clip::is_short(groups))
        && groups.boxes.is_none()
        && (1..=u32::MAX as usize).contains(&groups.longest)
}

/// Writes every result, and gives ranges that hold all the groups whose results may be wrong.
pub(in crate::group) fn estimate(
    task: &Task<'_>,
    groups: &Groups<'_>,
    level: Level,
    threads: usize,
) -> Result<Vec<Range<usize>>> {
    let (count, len) = (groups.range.len(), groups.longest);
    let width = count.min(if groups.is_across() { WIDTH } else { (BATCH / len).clamp(1, WIDTH) });
    let (strips, pitch) = (count.div_ceil(width), width.next_multiple_of(LANES) + LANES);
    let step = len.min(if groups.is_across() { (ACROSS / width).min(8 * DEPTH) } else { PIECE });
    let shares = if threads == 1 { 1 } else { (8 * threads / strips).min(width * len / BATCH).max(1) };
    let prover = Prover::new(task.spec, len, len / step + len / DEPTH + 2 * shares + LANES + 1);
    let job =
        Estimator { results: Results::of(task), monitor: task.session.monitor, groups, level, prover, pitch, step };

    let spec = task.spec;
    let new = || match spec.rounds_for(groups) {
        Some(round) => Loader::Clipping(clip::clipper(level, round, groups)),
        None => Loader::Plain(job.reader()),
    };
    let strip = |loader: &mut Loader<'_>, number: usize| {
        let first = groups.range.start + number * width;
        let numbers = first..groups.range.end.min(first + width);
        let all = match loader {
            Loader::Clipping(clipper) => job.scan_clipped(&mut **clipper, &numbers),
            Loader::Plain(reader) if shares == 1 => job.scan(reader, &numbers, 0..len),
            Loader::Plain(_) => job.scan_shared(&numbers, shares),
        };
        all.map(|all| job.finish(&all, numbers))
    };
    let doubts: Vec<Vec<Range<usize>>> = if count * len < 2 * BATCH {
        let mut loader = new();
        (0..strips).map(|number| strip(&mut loader, number)).collect::<Result<_>>()?
    } else {
        let strips = (0..strips).into_par_iter().with_min_len(BATCH.div_ceil(width * len));
        threads::in_pool(|| strips.map_init(new, strip).collect::<Result<_>>())?
    };
    let mut ranges = Vec::new();
    doubts.into_iter().flatten().for_each(|range| append(&mut ranges, range, len));
    // One thread takes each short range, so many of them would take longer than all groups at once.
    let serial: usize = ranges.iter().map(|range| CALL + (range.len() * len).min(BATCH)).sum();
    Ok(if ranges.len() > 1 && serial * threads > count * len { vec![groups.range.clone()] } else { ranges })
}

/// Adds a later range of groups of `len` values, as part of the last if that is near.
fn append(ranges: &mut Vec<Range<usize>>, range: Range<usize>, len: usize) {
    match ranges.last_mut() {
        Some(last) if (range.start - last.end) * len <= CALL => last.end = range.end,
        _ => ranges.push(range),
    }
}

type Singles = Reader<u32, true>;

/// One thread's way to the values.
#[expect(clippy::large_enum_variant, reason = "a thread has only one")]
enum Loader<'a> {
    Plain(Singles),
    /// Short columns are summed as soon as they are clipped, and need no bounds in memory.
    Clipping(Box<dyn Clipper + 'a>),
}

struct Estimator<'a> {
    results: Results<'a>,
    monitor: &'a Monitor,
    groups: &'a Groups<'a>,
    level: Level,
    prover: Prover,
    /// The distance between the rows of a piece across groups.
    pitch: usize,
    /// The values of each group in a piece.
    step: usize,
}

impl Estimator<'_> {
    fn reader(&self) -> Singles {
        let len = if self.groups.is_across() { self.step * self.pitch } else { self.step };
        Reader::new(self.level, self.results.spec, len, self.step)
    }

    fn pieces(&self, values: Range<usize>) -> impl Iterator<Item = Result<Range<usize>>> {
        let piece = move |start: usize| self.monitor.check().map(|()| start..values.end.min(start + self.step));
        (values.start..values.end).step_by(self.step).map(piece)
    }

    /// What comes after `done` values of the `width` groups from `origin` on, if each kind of axis is just one.
    fn ahead(&self, origin: u64, done: usize, width: usize) -> Ahead {
        let groups = self.groups;
        let (within, between) =
            (groups.inner[groups.inner.len() - 1].data, groups.batch.last().map_or(0, |axis| axis.data));
        let offset = if done < groups.longest { within.wrapping_mul(done as isize) } else { between * width as isize };
        let (row, lane) = if groups.is_across() { (within, between) } else { (within * LANES as isize, 0) };
        Ahead { first: (origin as *const u8).wrapping_offset(offset), row, lane }
    }

    /// The sums of all values of the groups with these numbers, in `shares` that the threads take.
    fn scan_shared(&self, numbers: &Range<usize>, shares: usize) -> Result<Vec<Sums>> {
        let len = self.groups.longest;
        let share =
            |share: usize| self.scan(&mut self.reader(), numbers, share * len / shares..(share + 1) * len / shares);
        let mut parts: Vec<Vec<Sums>> = (0..shares).into_par_iter().map(share).collect::<Result<_>>()?;
        let mut all = parts.swap_remove(0);
        for part in parts {
            for (own, other) in all.iter_mut().zip(&part) {
                (0..LANES).for_each(|lane| own.join(lane, other, lane));
            }
        }
        Ok(all)
    }

    /// The sums of some of their values. Each pivot is from the group's first piece, so that all shares agree on it.
    fn scan(&self, reader: &mut Singles, numbers: &Range<usize>, values: Range<usize>) -> Result<Vec<Sums>> {
        let Self { groups, level, pitch, step, .. } = *self;
        let (has_squares, mut all) =
            (self.results.spec.needs.powers > 0, vec![Sums::default(); numbers.len().div_ceil(LANES)]);
        if groups.is_across() {
            let (strip, origin) = (Strip::new(groups, numbers.clone()), groups.locate(numbers.start).data);
            if has_squares {
                reader.across(groups, &strip, 0..step, pitch);
                let rows = &reader.singles()[..step * pitch];
                vectorized!(
                    level,
                    all.iter_mut().enumerate().for_each(|(i, own)| *own = start(rows, pitch, i * LANES))
                );
            }
            for piece in self.pieces(values) {
                let piece = piece?;
                if !has_squares || piece != (0..step) {
                    reader.across(groups, &strip, piece.clone(), pitch);
                }
                let ahead = self.ahead(origin, piece.end, strip.width);
                sums::add(level, &mut all, has_squares, (&reader.singles()[..piece.len() * pitch], pitch), ahead);
            }
            return Ok(all);
        }
        for (lane, place) in numbers.clone().map(|number| groups.locate(number)).enumerate() {
            let mut line = [Sums::default()];
            if has_squares {
                reader.along(groups, &place, 0..step, 0);
                let pivot = reader.singles()[..step].iter().copied().find(|value| value.is_finite());
                line = [Sums::about([pivot.unwrap_or(0.0); LANES])];
            }
            for piece in self.pieces(values.clone()) {
                let piece = piece?;
                if !has_squares || piece != (0..step) {
                    reader.along(groups, &place, piece.clone(), 0);
                }
                let padded = &mut reader.singles()[..piece.len().next_multiple_of(LANES)];
                padded[piece.len()..].fill(f32::NAN);
                sums::add(level, &mut line, has_squares, (padded, LANES), self.ahead(place.data, piece.end, 1));
            }
            all[lane / LANES].gather(lane % LANES, &line[0]);
        }
        Ok(all)
    }

    /// The sums of what clipping keeps.
    fn scan_clipped(&self, clipper: &mut dyn Clipper, numbers: &Range<usize>) -> Result<Vec<Sums>> {
        self.monitor.check()?;
        let has_squares = self.results.spec.needs.powers > 0;
        let mut all = vec![Sums::default(); numbers.len().div_ceil(LANES)];
        let mut blocks = all.chunks_mut(BLOCK / LANES);
        clipper.for_each_block(self.groups, numbers.clone(), &mut |rows| {
            let own = blocks.next().expect("every block has sums");
            if has_squares {
                vectorized!(
                    self.level,
                    own.iter_mut().enumerate().for_each(|(i, own)| *own = start(rows, BLOCK, i * LANES))
                );
            }
            let nothing = Ahead { first: rows.as_ptr().cast(), row: 0, lane: 0 };
            sums::add(self.level, own, has_squares, (rows, BLOCK), nothing);
        });
        Ok(all)
    }

    /// Writes the results of the groups with these numbers, and gives those in doubt.
    fn finish(&self, all: &[Sums], numbers: Range<usize>) -> Vec<Range<usize>> {
        let (Results { spec, outputs }, slots, mut ranges) = (self.results, slots(self.groups, &numbers), Vec::new());
        vectorized!(self.level, {
            for ((sums, slots), first) in all.iter().zip(slots.chunks(LANES)).zip(numbers.step_by(LANES)) {
                let mut doubts = [0; LANES];
                for (output, &address) in spec.outputs.iter().zip(outputs) {
                    for (&slot, bits) in slots.iter().zip(self.prover.results(output, sums, &mut doubts)) {
                        // SAFETY: the task has an `f32` for each slot, and one thread finishes each group.
                        unsafe { (address as *mut u32).add(slot).write(bits) };
                    }
                }
                if doubts != [0; LANES] {
                    for lane in (0..slots.len()).filter(|&lane| doubts[lane] != 0) {
                        append(&mut ranges, first + lane..first + lane + 1, self.groups.longest);
                    }
                }
            }
        });
        ranges
    }
}

/// Empty sums for the columns from `first` on, about the first finite value of each.
#[inline(always)]
fn start(rows: &[f32], pitch: usize, first: usize) -> Sums {
    let mut pivots = [0.0; LANES];
    for row in rows.chunks_exact(pitch).rev() {
        for (pivot, &value) in pivots.iter_mut().zip(&row[first..][..LANES]) {
            *pivot = if value.is_finite() { value } else { *pivot };
        }
    }
    Sums::about(pivots)
}
