//! The passes of a sweep, for both devices.
//!
//! The first pass counts the values and finds their extremes, which the sums, the arg statistics and the census of the
//! second need. Quantiles go on beside these. Each has a window of keys, at first around that quantile of a sample. A
//! pass counts the values below the window and makes a histogram of those inside, and the window shrinks to the bin
//! that holds the rank, or moves to the side that does. It ends at a single key, or once its values are few enough to
//! be collected. The result is exact whatever the sample was; one or two passes are usual.

use std::ops::RangeInclusive;

use super::{Groups, Rules, Spec, Task, clip, cpu, cuda};
use crate::run::{Engine, Memory};
use crate::stat::digits::ALWAYS_CENTRED;
use crate::{Error, Method, Result, Stat};

/// What a pass gathers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// The count, the extremes, the sum of the keys, and the indices of the first and last value.
    Survey,
    /// The sums in digits; `again` for the groups whose centre has moved.
    Sums { again: bool },
    /// The indices of the extremes, and the first and last value.
    Places,
    /// The windows of the quantiles, or that of the median of the distances.
    Narrow { distances: bool },
    /// The first round of the mean absolute deviations, or the second.
    Deviations { second: bool },
    /// How often each value or bin occurs, among those whose hash lies in a range.
    Census { bins: bool, hashes: RangeInclusive<u64> },
}

/// The state of the groups of a sweep, by their number from the first.
pub(super) trait State {
    /// Starts each quantile's window at two arrays of elements, between which about `share` of the values lie.
    fn seed(&mut self, bounds: &[u64], share: f64) -> Result<()>;

    /// Adds a piece of each group.
    fn scan(&mut self, phases: &[Phase], piece: &Groups<'_>) -> Result<()>;

    /// Ends a pass, and tells whether it must be repeated: a centre has moved, a window is open, or a table was full.
    fn settle(&mut self, phase: &Phase) -> Result<bool>;

    /// Writes the results to the slots of `groups`.
    fn finish(&mut self, groups: &Groups<'_>) -> Result<()>;
}

/// The dimensions of each group's state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizing {
    /// A histogram has two to the power of this many bins.
    pub(super) bits: u32,
    /// The most values of a window that are collected.
    pub(super) capacity: usize,
    /// The entries of a census table, a power of two.
    pub(super) entries: usize,
    pub(super) longest: usize,
    /// The bytes without the census table.
    pub(super) bytes: usize,
    /// How many groups the scratch memory serves at once.
    pub groups: usize,
}

impl Sizing {
    pub fn new(spec: &Spec, longest: usize, is_across: bool, scratch: usize) -> Self {
        let key_bits = 8 * spec.key_bytes() as u32;
        let mut bits =
            (longest.max(1).ilog2().saturating_sub(4)).clamp(8, if is_across { 8 } else { 12 }).min(key_bits);
        let mut capacity = if key_bits == 8 { 16 } else { (longest / 64).clamp(64, 4096) };
        // The rounds of clipping have their state before the results do.
        let (fixed, picks) = match &spec.rounds {
            Some(round) => (256 + clip::GROUP_BYTES, round.picks().max(spec.picks())),
            None => (256, spec.picks()),
        };
        let bytes =
            |bits: u32, capacity: usize| fixed + picks * (96 + (8 << bits) + capacity * spec.key_bytes().max(4));
        while bits > 4 && bytes(bits, capacity) > scratch / 2 {
            (bits, capacity) = (bits - 1, (capacity / 2).max(16));
        }
        let distinct = longest.min(1 << key_bits.min(40));
        let most = 1 << (scratch / 32).max(256).ilog2();
        let entries = if spec.has_census() { (2 * distinct).next_power_of_two().clamp(2, most) } else { 0 };
        let tables = usize::from(spec.needs.values) + usize::from(spec.needs.bins);
        let bytes = bytes(bits, capacity);
        Self { bits, capacity, entries, longest, bytes, groups: (scratch / (bytes + 16 * entries * tables)).max(1) }
    }

    /// Roughly how many bytes of a file a sweep reads for the price of one group's state.
    pub fn price(&self, spec: &Spec) -> usize {
        let passes = 1 + usize::from(spec.has_sums()) + spec.picks().min(2) * spec.key_bytes().min(4) / 2;
        let rounds = spec.rounds.as_ref().map_or(0, |round| round.usual_rounds() * self.price(round));
        rounds + passes * (self.bytes + 16 * self.entries)
    }
}

/// Takes a piece of every group, and the share of a pass that it is.
pub(crate) type Scan<'a> = &'a mut dyn FnMut(&Groups<'_>, f64) -> Result<()>;

/// Computes the results of `groups`, at most `sizing.groups`, which are `share` of the job.
///
/// `pass` hands over all their pieces, each with the same groups in the same order. The values of `groups` itself are
/// not read.
pub(crate) fn sweep(
    task: &Task<'_>,
    sizing: Sizing,
    groups: &Groups<'_>,
    share: f64,
    pass: &mut dyn FnMut(Scan<'_>) -> Result<()>,
) -> Result<()> {
    match task.rounds_for(groups) {
        Some(rounds) => task.sweep_clipped(&rounds, sizing, groups, share, pass),
        None => passes(task, sizing, groups, false, share, pass),
    }
}

/// As [`sweep`], for groups that have any bounds that they need. If `groups` itself `is_complete`, it gives a sample.
pub(super) fn passes(
    task: &Task<'_>,
    sizing: Sizing,
    groups: &Groups<'_>,
    is_complete: bool,
    mut share: f64,
    pass: &mut dyn FnMut(Scan<'_>) -> Result<()>,
) -> Result<()> {
    let spec = task.spec;
    let mut state = match task.session.engine {
        Engine::Cpu(level, threads) => cpu::state(task, sizing, groups, level, threads)?,
        Engine::Gpu(stream) => Box::new(cuda::Sweep::new(task, sizing, groups, stream)?),
    };
    let mut phases = vec![Phase::Survey];
    if !spec.quantiles.is_empty() {
        phases.push(Phase::Narrow { distances: false });
        if is_complete && groups.boxes.is_none() && groups.longest >= 2048 && spec.key_bytes() > 1 {
            seed(task, groups, &mut *state)?;
        }
    }
    let mut narrowings = 0;
    while !phases.is_empty() {
        share /= 2.0;
        pass(&mut |piece, part| state.scan(&phases, piece).and_then(|()| task.session.advance(share * part)))?;
        let mut next = Vec::new();
        for phase in &phases {
            let may_repeat = match phase {
                Phase::Sums { again } => !again && spec.needs.powers > 0 && sizing.longest > ALWAYS_CENTRED,
                _ => true,
            };
            let repeats = may_repeat && state.settle(phase)?;
            follow(spec, phase, repeats, &mut next);
            narrowings += usize::from(matches!(phase, Phase::Narrow { .. }));
        }
        // Four bits a pass and one miss settle 64 bits twice in fewer.
        if narrowings > 40 {
            return Err(Error::changed("array"));
        }
        phases = next;
    }
    state.finish(groups)?;
    task.session.advance(share)
}

/// Adds to `next` the phases that come after `phase`.
fn follow(spec: &Spec, phase: &Phase, repeats: bool, next: &mut Vec<Phase>) {
    match *phase {
        Phase::Survey => {
            next.extend(spec.has_sums().then_some(Phase::Sums { again: false }));
            next.extend(spec.has_places().then_some(Phase::Places));
            next.extend((spec.has_deviations() && spec.inner.is_none()).then_some(Phase::Deviations { second: false }));
            next.extend(spec.needs.values.then_some(Phase::Census { bins: false, hashes: 0..=u64::MAX }));
            next.extend(spec.needs.bins.then_some(Phase::Census { bins: true, hashes: 0..=u64::MAX }));
        }
        Phase::Sums { .. } => next.extend(repeats.then_some(Phase::Sums { again: true })),
        Phase::Places => {}
        Phase::Narrow { .. } if repeats => next.push(phase.clone()),
        Phase::Narrow { distances } => {
            next.extend((!distances && spec.mad.is_some()).then_some(Phase::Narrow { distances: true }));
            next.extend((!distances && spec.inner.is_some()).then_some(Phase::Deviations { second: false }));
        }
        Phase::Deviations { second } => next.extend((!second).then_some(Phase::Deviations { second: true })),
        Phase::Census { bins, ref hashes } => {
            let (first, width) = (*hashes.start(), hashes.end() - hashes.start());
            let range = if repeats { Some((first, width / 2)) } else { hashes.end().checked_add(1).zip(Some(width)) };
            next.extend(
                range.map(|(first, width)| Phase::Census { bins, hashes: first..=first.saturating_add(width) }),
            );
        }
    }
}

/// Starts the windows 4.5 standard errors around the quantiles of a sample.
fn seed(task: &Task<'_>, groups: &Groups<'_>, state: &mut dyn State) -> Result<()> {
    let sample = groups.sample((groups.longest / 32).clamp(128, if groups.is_across() { 1024 } else { 8192 }));
    let len = sample.longest as f64;
    let margin = |q: f64| 4.5 * (q * (1.0 - q) / len).sqrt() + 2.0 / len;
    let around =
        |&(q, _): &(f64, Method)| [q - margin(q), q + margin(q)].map(|q| Stat::Percentile(100.0 * q.clamp(0.0, 1.0)));
    let stats: Vec<Stat> = task.spec.quantiles.iter().flat_map(around).collect();
    let rules = Rules { method: Method::Nearest, ..Rules::default() };
    let spec = Spec::new(&stats, &rules, task.spec.dtype, sample.longest, false)?;
    let allocate = |_| task.session.allocate(spec.dtype.widened(), groups.range.len());
    let mut bounds = stats.iter().map(allocate).collect::<Result<Vec<_>>>()?;
    let addresses: Vec<u64> = bounds.iter_mut().map(Memory::address).collect();
    // SAFETY: the sample's slots number its groups, and each array has an element for each.
    unsafe { Task::new(task.session, &spec, &addresses, task.scratch) }.whole(&sample)?;
    state.seed(&addresses, 2.0 * margin(0.5))
}

/// The hash by which a census is cut into parts, and its tables are indexed. No two ids share one.
#[inline(always)]
pub(super) fn hash(id: u64) -> u64 {
    let mixed = id.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93)
}
