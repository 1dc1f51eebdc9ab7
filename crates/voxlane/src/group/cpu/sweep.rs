//! The state of a sweep on the CPU.
//!
//! Groups are dealt out in strips. Where those are too few for the threads, each strip has several copies that take a
//! share of the values each, and are joined after the pass.

use rayon::prelude::*;

use super::census::Notes;
use super::counts::Counts;
use super::finish::{Results, finish};
use super::narrow::Window;
use super::reader::key_of;
use super::scanner::Scanner;
use super::select::Selector;
use super::tally::Tally;
use super::{SPARE, by_width};
use crate::cpu::{Lanes, Level, memory, threads};
use crate::group::sweep::{Phase, State};
use crate::group::{Groups, Sizing, Spec, Task};
use crate::run::Monitor;
use crate::stat::deviation::Deviation;
use crate::{Array, Result};

/// The values of a piece along one group.
pub(super) const PIECE: usize = 4096;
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
) -> Result<Box<dyn State + 'a>> {
    fn new<'a, K: Lanes>(
        task: &Task<'a>,
        sizing: Sizing,
        groups: &Groups<'_>,
        level: Level,
        threads: usize,
    ) -> Result<Box<dyn State + 'a>> {
        let (spec, count) = (task.spec, groups.range.len());
        let is_copied = spec.picks() > 0 || spec.needs_columns();
        let (bytes, rows) = if is_copied { (STRIP_BYTES, 256) } else { (32 << 10, 8) };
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
            store: sizing.capacity + SPARE,
        };
        memory::expect(count * copies * sizing.bytes)?;
        let parts = (0..strips * copies).map(part).collect();
        Ok(Box::new(Sweep::<K> { stores: plan.stores(strips * copies)?, plan, parts }))
    }
    by_width!(task.spec.key_bytes(), new(task, sizing, groups, level, threads))
}

pub(super) struct Plan<'a> {
    pub results: Results<'a>,
    pub spec: &'a Spec,
    pub monitor: &'a Monitor,
    pub level: Level,
    pub sizing: Sizing,
    /// The groups of a strip, and the rows of a piece if they are several.
    pub width: usize,
    pub rows: usize,
    pub copies: usize,
    /// Bytes for one copy of one group.
    pub room: usize,
    /// The keys of a window's store.
    pub store: usize,
}

impl Plan<'_> {
    /// The keys of the stores of one copy of one strip; at least one.
    fn part_stores(&self) -> usize {
        (self.width * self.spec.picks() * self.store).max(1)
    }

    fn stores(&self, parts: usize) -> Result<Array> {
        Array::zeros(self.spec.dtype.widened(), &[parts * self.part_stores()])
    }
}

/// One copy of one strip.
pub(super) struct Part<K> {
    pub tally: Tally<K>,
    pub lanes: usize,
    /// By lane, then by pick.
    pub windows: Vec<Window<K>>,
    /// By lane: that of the values, then that of the bins.
    pub tables: Vec<Counts>,
    pub is_full: [bool; 2],
    pub is_summing: bool,
}

struct Sweep<'a, K> {
    plan: Plan<'a>,
    parts: Vec<Part<K>>,
    /// What the windows collect. Many small arrays would take longer to fault in than to fill.
    stores: Array,
}

impl<K: Lanes> Part<K> {
    pub fn has_work(&self, plan: &Plan<'_>, phases: &[Phase]) -> bool {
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
    fn settle(&mut self, plan: &Plan<'_>, phase: &Phase, others: &mut [Self], stores: &mut [K]) -> bool {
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
                    let mut stores =
                        stores.chunks_mut(plan.part_stores()).map(|all| &mut all[at * plan.store..][..plan.store]);
                    let store = stores.next().expect("a strip has a copy");
                    others.iter().zip(stores).for_each(|(other, its)| window.join(store, &other.windows[at], its));
                    if count == 0 || window.is_done() {
                        window.close();
                    } else if let Some((low, high)) = window.settle(&plan.sizing, rank, store, &mut selector) {
                        (picks.low[lane], picks.high[lane], picks.weight[lane]) =
                            (low, if weight > 0.0 { high } else { low }, weight);
                    }
                    repeats |= !window.is_done();
                    others.iter_mut().for_each(|other| other.windows[at] = window.fresh());
                }
            }
            Phase::Deviations { second } => {
                for lane in 0..self.lanes {
                    for other in &mut *others {
                        let shares = other.tally.deviations_of(lane);
                        self.tally.deviations_of(lane).zip(shares).for_each(|(own, share)| own.join(share));
                    }
                    self.tally.deviations_of(lane).filter(|_| !second).for_each(Deviation::end_first_round);
                }
            }
            Phase::Census { bins, .. } => {
                for lane in 0..self.lanes {
                    let at = 2 * lane + usize::from(bins);
                    let copies = others.iter_mut().map(|other| std::mem::take(&mut other.tables[at]));
                    let counts = copies.fold(std::mem::take(&mut self.tables[at]), Counts::join);
                    counts.drain::<K>(plan, bins, &mut Notes::new(spec, bins, &mut self.tally, lane));
                }
            }
        }
        let may_start = matches!(phase, Phase::Survey)
            || (matches!(phase, Phase::Narrow { distances: false }) && spec.inner.is_some());
        (0..self.lanes).filter(|_| may_start).for_each(|lane| self.tally.start_deviations(spec, lane));
        for other in others {
            other.tally.follow(&self.tally);
            if may_start || matches!(phase, Phase::Deviations { .. }) {
                other.tally.deviations =
                    self.tally.deviations.each_ref().map(|own| own.iter().map(Deviation::share).collect());
            }
            other.is_summing = self.is_summing;
        }
        repeats
    }
}

impl<K: Lanes> State for Sweep<'_, K> {
    fn seed(&mut self, bounds: &[u64], share: f64) -> Result<()> {
        let Plan { spec, sizing, width, copies, room, .. } = self.plan;
        // Across groups, collecting the whole window at once saves a pass.
        let store = ((1.4 * share * sizing.longest as f64) as usize).max(sizing.capacity) + SPARE;
        let collects = width > 1 && store * K::BYTES * (spec.picks() + 1) <= room;
        if collects {
            self.plan.store = store;
            self.stores = self.plan.stores(self.parts.len())?;
        }
        let window =
            |low, high| if collects { Window::new(low, high).collecting(&sizing) } else { Window::new(low, high) };
        for (number, part) in self.parts.iter_mut().enumerate() {
            for (lane, windows) in part.windows.chunks_mut(spec.picks()).enumerate() {
                let group = number / copies * width + lane;
                // SAFETY: each array has an element for each group.
                let key = |array: u64| key_of(spec.dtype, unsafe { *(array as *const K).add(group) });
                windows
                    .iter_mut()
                    .zip(bounds.chunks(2))
                    .for_each(|(own, ends)| *own = window(key(ends[0]), key(ends[1])));
            }
        }
        Ok(())
    }

    fn scan(&mut self, phases: &[Phase], piece: &Groups<'_>) -> Result<()> {
        let Self { plan, parts, stores } = self;
        let stores: &mut [K] = bytemuck::cast_slice_mut(stores.as_bytes_mut());
        let scan = |scanner: &mut Scanner<K>, (number, part)| {
            plan.monitor.heeded(|| scanner.scan(plan, phases, piece, number, part))
        };
        let parts = parts.par_iter_mut().zip(stores.par_chunks_mut(plan.part_stores()));
        threads::in_pool(|| parts.enumerate().try_for_each_init(|| Scanner::new(plan), scan))
    }

    fn settle(&mut self, phase: &Phase) -> Result<bool> {
        let Self { plan, parts, stores } = self;
        let stores: &mut [K] = bytemuck::cast_slice_mut(stores.as_bytes_mut());
        if let Phase::Census { bins, .. } = *phase
            && parts.iter().any(|part| part.is_full[usize::from(bins)])
        {
            for part in parts {
                part.tables.iter_mut().skip(bins.into()).step_by(2).for_each(|table| *table = Counts::default());
                part.is_full[usize::from(bins)] = false;
            }
            return Ok(true);
        }
        let settle = |(copies, stores): (&mut [Part<K>], &mut [K])| {
            copies.split_first_mut().is_some_and(|(first, others)| first.settle(plan, phase, others, stores))
        };
        let strips = parts.par_chunks_mut(plan.copies).zip(stores.par_chunks_mut(plan.copies * plan.part_stores()));
        Ok(threads::in_pool(|| strips.map(settle).reduce(|| false, |a, b| a | b)))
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
