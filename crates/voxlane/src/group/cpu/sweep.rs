//! The state of a sweep on the CPU.
//!
//! Groups are dealt out in strips. Where those are too few for the threads, each strip has several copies that take a
//! share of the values each, and are joined after the pass.

use rayon::prelude::*;

use super::census::Notes;
use super::counts::Counts;
use super::finish::{Results, finish};
use super::narrow::Window;
use super::piece::{Shape, transpose};
use super::reader::{Reader, Strip, key_of};
use super::select::{Selector, drop_missing};
use super::tally::Tally;
use super::{SPARE, by_width};
use crate::Result;
use crate::cpu::{Aligned, Lanes, Level, threads};
use crate::group::sweep::{Phase, State};
use crate::group::{Groups, Sizing, Spec, Task};
use crate::run::Monitor;

/// The values of a piece along one group.
const PIECE: usize = 4096;
/// The bytes of a row of a strip whose quantiles are wanted. Each row is on another page, which costs as much as
/// reading half of these.
const STRIP_BYTES: usize = 1024;

/// How many groups to sweep together: a strip a thread, where what they collect should stay in the cache.
pub(in crate::group) fn swept_at_once(spec: &Spec, groups: &Groups<'_>, threads: usize) -> usize {
    if spec.picks() > 0 && groups.is_across() { threads * STRIP_BYTES / spec.key_bytes() } else { usize::MAX }
}

pub(in crate::group) fn state<'a>(
    task: &Task<'a>,
    sizing: Sizing,
    groups: &Groups<'_>,
    level: Level,
    threads: usize,
) -> Box<dyn State + 'a> {
    fn new<'a, K: Lanes>(
        task: &Task<'a>,
        sizing: Sizing,
        groups: &Groups<'_>,
        level: Level,
        threads: usize,
    ) -> Box<dyn State + 'a> {
        let (spec, count) = (task.spec, groups.range.len());
        let is_copied = spec.picks() > 0 || spec.has_census();
        let (bytes, rows) = if is_copied { (STRIP_BYTES, 128) } else { (4096, 8) };
        let width = if groups.is_across() { (bytes / K::BYTES).min(count) } else { 1 };
        let strips = count.div_ceil(width);
        let copies = (if strips.is_multiple_of(threads) { 1 } else { 4 * threads / strips })
            .min(sizing.longest * width / (16 * PIECE))
            .min(task.scratch / (count * sizing.bytes));
        let copies = if threads == 1 { 1 } else { copies.clamp(1, threads) };
        let part = |number: usize| {
            let lanes = width.min(count - number / copies * width);
            let tables = vec![Counts::default(); if spec.has_census() { 2 * lanes } else { 0 }];
            let windows = vec![Window::new(K::ZERO, K::MAX); lanes * spec.picks()];
            Part {
                tally: Tally::new(level, spec, lanes),
                lanes,
                windows,
                tables,
                is_full: [false; 2],
                is_summing: true,
            }
        };
        let room = task.scratch / (count * copies);
        let rows = if is_copied { rows } else { (rows * bytes / (width * K::BYTES)).min(512) };
        let plan = Plan {
            results: Results::of(task),
            spec,
            monitor: task.session.monitor,
            level,
            sizing,
            width,
            rows,
            copies,
            room,
        };
        Box::new(Sweep::<K> { plan, parts: (0..strips * copies).map(part).collect() })
    }
    by_width!(task.spec.key_bytes(), new(task, sizing, groups, level, threads))
}

struct Plan<'a> {
    results: Results<'a>,
    spec: &'a Spec,
    monitor: &'a Monitor,
    level: Level,
    sizing: Sizing,
    /// The groups of a strip, and the rows of a piece if they are several.
    width: usize,
    rows: usize,
    copies: usize,
    /// Bytes for one copy of one group.
    room: usize,
}

/// One copy of one strip.
struct Part<K> {
    tally: Tally<K>,
    lanes: usize,
    /// By lane, then by pick.
    windows: Vec<Window<K>>,
    /// By lane: that of the values, then that of the bins.
    tables: Vec<Counts>,
    is_full: [bool; 2],
    is_summing: bool,
}

struct Sweep<'a, K> {
    plan: Plan<'a>,
    parts: Vec<Part<K>>,
}

/// One thread's memory.
struct Scanner<K> {
    reader: Reader<K>,
    pitch: usize,
    /// A lane's keys side by side, for each lane.
    columns: Aligned<K>,
    stride: usize,
    inside: Aligned<K>,
}

impl<K: Lanes> Scanner<K> {
    fn new(plan: &Plan<'_>) -> Self {
        let (side, is_copied) = (64 / K::BYTES, plan.spec.picks() > 0 || plan.spec.has_census());
        let (pitch, stride) = (plan.width.next_multiple_of(side) + side, plan.rows + SPARE + side);
        let (len, line) = if plan.width > 1 { (plan.rows * pitch, pitch.max(plan.rows)) } else { (PIECE, PIECE) };
        let columns = Aligned::zeros(if is_copied && plan.width > 1 { pitch * stride } else { 0 });
        let (reader, inside) = (Reader::new(plan.level, plan.spec, len, line), Aligned::zeros(PIECE + 2 * SPARE));
        Self { reader, pitch, columns, stride, inside }
    }

    /// Adds the share of the strip's values that falls to this copy.
    fn scan(
        &mut self,
        plan: &Plan<'_>,
        phases: &[Phase],
        groups: &Groups<'_>,
        number: usize,
        part: &mut Part<K>,
    ) -> Result<()> {
        let (first, copy) = (groups.range.start + number / plan.copies * plan.width, number % plan.copies);
        let place = groups.locate(first);
        let strip = (plan.width > 1).then(|| Strip::new(groups, first..first + part.lanes));
        let (share, step) = (place.len.div_ceil(plan.copies), if strip.is_some() { plan.rows } else { PIECE });
        let end = if part.has_work(plan, phases) { place.len.min((copy + 1) * share) } else { 0 };
        for start in (copy * share..end).step_by(step) {
            plan.monitor.check()?;
            match &strip {
                Some(strip) => self.reader.across(groups, strip, start..end.min(start + step), self.pitch),
                None => self.reader.along(groups, &place, start..end.min(start + step), 0),
            }
            self.add(plan, phases, part);
        }
        Ok(())
    }

    /// Adds the piece that is loaded.
    fn add(&mut self, plan: &Plan<'_>, phases: &[Phase], part: &mut Part<K>) {
        let (spec, piece) = (plan.spec, self.reader.piece());
        for phase in phases {
            match phase {
                Phase::Survey => part.tally.survey(spec, &piece),
                Phase::Sums { .. } if part.is_summing => part.tally.sums(spec, &piece),
                Phase::Places => part.tally.places(spec, &piece),
                _ => {}
            }
        }
        if !phases.iter().any(|phase| matches!(phase, Phase::Narrow { .. } | Phase::Census { .. })) {
            return;
        }
        let (len, pitch) = match piece.shape {
            Shape::Along { len, .. } => (len, 1),
            Shape::Across { rows, width, pitch } => {
                transpose(plan.level, piece.keys, (rows, width, pitch), &mut self.columns, self.stride);
                (rows, pitch)
            }
        };
        for lane in 0..part.lanes {
            let piece = self.reader.piece();
            let missing =
                if piece.is_clean { 0 } else { (0..len).filter(|i| piece.kept[i * pitch + lane] == K::ZERO).count() };
            let keys = if plan.width > 1 {
                &mut self.columns[lane * self.stride..][..self.stride]
            } else {
                &mut self.reader.keys[..]
            };
            drop_missing(plan.level, keys, len, missing);
            let len = len - missing;
            // Distances overwrite the keys, so the census comes first.
            for phase in phases {
                let Phase::Census { bins, hashes } = phase else { continue };
                let (table, is_full) =
                    (&mut part.tables[2 * lane + usize::from(*bins)], &mut part.is_full[usize::from(*bins)]);
                *is_full = *is_full || !table.add(spec, *bins, hashes, &keys[..len], plan.room);
            }
            for phase in phases {
                let &Phase::Narrow { distances } = phase else { continue };
                if let Some(median) = spec.mad.filter(|_| distances) {
                    part.tally.median(median, lane).measure(plan.level, &mut keys[..len]);
                }
                keys[len..][..SPARE].fill(K::MAX);
                for window in part.windows[lane * spec.picks()..][plan.spec.pick_range(distances)]
                    .iter_mut()
                    .filter(|window| !window.is_done())
                {
                    window.scan(plan.level, &plan.sizing, keys, len, &mut self.inside);
                }
            }
        }
    }
}

impl<K: Lanes> Part<K> {
    fn has_work(&self, plan: &Plan<'_>, phases: &[Phase]) -> bool {
        phases.iter().any(|phase| match *phase {
            Phase::Narrow { distances } => self
                .windows
                .chunks(plan.spec.picks())
                .any(|windows| !windows[plan.spec.pick_range(distances)].iter().all(Window::is_done)),
            Phase::Sums { .. } => self.is_summing,
            _ => true,
        })
    }

    /// Joins the other copies into this one, ends the pass, and tells whether it must be repeated.
    fn settle(&mut self, plan: &Plan<'_>, phase: &Phase, others: &mut [Self]) -> bool {
        let (spec, mut repeats) = (plan.spec, false);
        match *phase {
            Phase::Survey => {
                others.iter().for_each(|other| self.tally.join_survey(&other.tally));
                self.tally.prepare(spec, 0..self.lanes);
            }
            Phase::Sums { .. } => {
                others.iter_mut().for_each(|other| self.tally.join_sums(&mut other.tally));
                repeats = self.tally.recentre();
                self.is_summing = repeats;
            }
            Phase::Places => others.iter().for_each(|other| self.tally.join_places(&other.tally)),
            Phase::Narrow { distances } => {
                let mut selector = Selector::new(plan.level);
                for (lane, pick) in
                    (0..self.lanes).flat_map(|lane| plan.spec.pick_range(distances).map(move |pick| (lane, pick)))
                {
                    let (at, count, (q, method)) =
                        (lane * spec.picks() + pick, self.tally.count[0][lane], spec.quantile(pick));
                    let (window, picks) = (&mut self.windows[at], &mut self.tally.picks[pick]);
                    let (rank, weight) = method.far_position(q, count);
                    others.iter().for_each(|other| window.join(&other.windows[at]));
                    if count == 0 || window.is_done() {
                        window.close();
                    } else if let Some((low, high)) = window.settle(&plan.sizing, rank, &mut selector) {
                        (picks.low[lane], picks.high[lane], picks.weight[lane]) =
                            (low, if weight > 0.0 { high } else { low }, weight);
                    }
                    repeats |= !window.is_done();
                    others.iter_mut().for_each(|other| other.windows[at] = window.fresh());
                }
            }
            Phase::Census { bins, .. } => {
                for lane in 0..self.lanes {
                    let at = 2 * lane + usize::from(bins);
                    let copies = others.iter_mut().map(|other| std::mem::take(&mut other.tables[at]));
                    let counts = copies.fold(std::mem::take(&mut self.tables[at]), Counts::join);
                    counts.drain::<K>(spec, bins, &mut Notes::new(spec, bins, &mut self.tally, lane));
                }
            }
        }
        for other in others {
            other.tally.follow(&self.tally);
            other.is_summing = self.is_summing;
        }
        repeats
    }
}

impl<K: Lanes> State for Sweep<'_, K> {
    fn seed(&mut self, bounds: &[u64], share: f64) -> Result<()> {
        let Plan { spec, sizing, width, copies, room, .. } = self.plan;
        // Collecting the whole window at once saves a pass. Joining the copies and selecting need room as well.
        let most = (1.5 * share * sizing.longest as f64) as usize / copies + 64;
        let collects = most * K::BYTES * (spec.quantiles.len() * copies.min(2) + 2 / width) <= room;
        let window = |low, high| {
            if collects { Window::new(low, high).collecting(&sizing, most) } else { Window::new(low, high) }
        };
        for (number, part) in self.parts.iter_mut().enumerate() {
            for (lane, windows) in part.windows.chunks_mut(spec.picks()).enumerate() {
                // SAFETY: each array has an element for each group.
                let key = |array: u64| {
                    key_of(spec.dtype, unsafe { *(array as *const K).add(number / copies * width + lane) })
                };
                windows
                    .iter_mut()
                    .zip(bounds.chunks(2))
                    .for_each(|(own, ends)| *own = window(key(ends[0]), key(ends[1])));
            }
        }
        Ok(())
    }

    fn scan(&mut self, phases: &[Phase], piece: &Groups<'_>) -> Result<()> {
        let Self { plan, parts } = self;
        let scan = |scanner: &mut Scanner<K>, (number, part)| scanner.scan(plan, phases, piece, number, part);
        threads::in_pool(|| parts.par_iter_mut().enumerate().try_for_each_init(|| Scanner::new(plan), scan))
    }

    fn settle(&mut self, phase: &Phase) -> Result<bool> {
        let Self { plan, parts } = self;
        if let Phase::Census { bins, .. } = *phase
            && parts.iter().any(|part| part.is_full[usize::from(bins)])
        {
            for part in parts {
                part.tables.iter_mut().skip(bins.into()).step_by(2).for_each(|table| *table = Counts::default());
                part.is_full[usize::from(bins)] = false;
            }
            return Ok(true);
        }
        let settle = |copies: &mut [Part<K>]| {
            copies.split_first_mut().is_some_and(|(first, others)| first.settle(plan, phase, others))
        };
        Ok(threads::in_pool(|| parts.par_chunks_mut(plan.copies).map(settle).reduce(|| false, |a, b| a | b)))
    }

    fn finish(&mut self, groups: &Groups<'_>) -> Result<()> {
        for (strip, copies) in self.parts.chunks_mut(self.plan.copies).enumerate() {
            let (part, others) = copies.split_first_mut().expect("a strip has a copy");
            others.iter_mut().for_each(|other| part.tally.join_sums(&mut other.tally));
            let first = groups.range.start + strip * self.plan.width;
            finish(self.plan.results, &part.tally, groups, first..first + part.lanes)?;
        }
        Ok(())
    }
}
