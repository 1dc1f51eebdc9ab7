//! Chooses and specialises the kernels. Lengths, strides and quantiles are parameters, so few variants are compiled.

use super::launch::{GroupLaunch, OutputEntry, QuantileEntry};
use super::sweep::{SweepLaunch, TALLY, WINDOW};
use crate::cuda::{BITS_HEADER, Config, Mirror, Mirrored, Program};
use crate::group::{Groups, Sizing, Spec};
use crate::stat::network::comparisons;

/// A phase as `sweep_scan.cu` numbers it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scan {
    Survey,
    Sums,
    Places,
    Narrow,
    NarrowDistances,
    Census,
    Means,
    Distances,
}

pub(super) const HEADERS: [(&str, &str); 4] = [
    ("groups.cuh", include_str!("groups.cuh")),
    ("tally.cuh", include_str!("tally.cuh")),
    ("census.cuh", include_str!("census.cuh")),
    ("sweep.cuh", include_str!("sweep.cuh")),
];

const WHOLE_MIRRORS: &[Mirror] = &[GroupLaunch::MIRROR, OutputEntry::MIRROR, QuantileEntry::MIRROR];
const SWEEP_MIRRORS: &[Mirror] = &[
    SweepLaunch::MIRROR,
    OutputEntry::MIRROR,
    QuantileEntry::MIRROR,
    Mirror::opaque("Tally", TALLY),
    Mirror::opaque("Window", WINDOW),
];

/// Tells `tally.cuh` what to gather.
pub(super) fn describe(spec: &Spec, config: &mut Config) {
    let needs = spec.needs;
    let wanted = spec.outputs.iter().fold(0u64, |wanted, output| wanted | 1 << output.stat.code());
    config.set("WANTED", format_args!("{wanted}ull"));
    config.flag("PROPAGATE", spec.propagate).flag("EXTREMES", needs.extremes).flag("KEY_SUM", needs.key_sum);
    config.flag("DIGIT_SUM", needs.digit_sum).set("POWERS", needs.powers).flag("ENDS", needs.ends);
    config.flag("MARKS", needs.marks).flag("ESTIMATES", needs.estimate);
    config.flag("VALUES", needs.values).flag("BINS", needs.bins).set("QUANTILES", spec.quantiles.len());
    config.set("MEDIAN_PICK", spec.mad.map_or(-1, |pick| pick as i64));
    let [low, high] = spec.inner.unwrap_or_default();
    config.flag("DEVIATIONS", spec.has_deviations()).set("INNER_LOW", low).set("INNER_HIGH", high);
}

fn program(
    file: (&'static str, &'static str),
    mirrors: &'static [Mirror],
    spec: &Spec,
    groups: &Groups<'_>,
    threads: usize,
) -> Program {
    let mut config = Config::for_input(spec.dtype);
    // A walk ends a step beyond its group.
    let wide = groups.longest >= 1 << 30;
    config.mask(groups.mask.map(|(_, dtype)| dtype)).flag("WIDE", wide).flag("HAS_BOXES", groups.boxes.is_some());
    config.set("CORNER", if groups.boxes.is_some_and(|boxes| boxes.short.is_some()) { "u16" } else { "i64" });
    config.set("BATCH_AXES", groups.batch.len()).set("INNER_AXES", groups.inner.len()).set("THREADS", threads);
    config.flag("IS_CLIPPED", groups.clipping.is_some()).flag("IS_CLIP_ROUND", spec.round.is_some());
    describe(spec, &mut config);
    Program {
        files: [file, ("clip.cuh", include_str!("clip.cuh"))].into_iter().chain(HEADERS).collect(),
        config,
        mirrors,
        threads,
        shared: 0,
        user: Vec::new(),
    }
}

/// The kernel for groups of at most 16384 values, or 2048 with a census, and how many a block takes.
pub(super) fn whole(spec: &Spec, groups: &Groups<'_>) -> (Program, usize) {
    let (len, is_across) = (groups.longest, groups.is_across());
    let alone = if spec.has_census() || spec.key_bytes() == 8 || !is_across { 32 } else { 64 };
    let each = [2, 4, 8, 16, 32, 48, 64].into_iter().find(|&each| len <= each && each <= alone);
    let (mut team, mut each) = each.map_or((len.div_ceil(32).next_power_of_two(), 32), |each| (1, each));
    if team > 1 && spec.picks() == 0 && !is_across {
        // Only selecting needs whole words of keys. The fewer the threads, the less they spend on joining their findings.
        team = len.div_ceil(if spec.has_census() { 32 } else { 48 }).next_power_of_two().max(2);
        each = len.div_ceil(team).next_multiple_of(4);
    }
    let threads = match (spec.has_census(), is_across) {
        (true, _) => 64,
        (_, true) => (team * (32 / spec.dtype.size()).max(8)).clamp(128, 512),
        _ => team.max(128),
    };
    let mut program = program(("whole.cu", include_str!("whole.cu")), WHOLE_MIRRORS, spec, groups, threads);
    program.files.push(BITS_HEADER);
    let pairs = if team == 1 && spec.picks() > 0 { comparisons(each) } else { Vec::new() };
    let steps: Vec<_> = pairs.iter().map(|pair| ("SORT", pair.map(|i| i as i64).to_vec())).collect();
    let entries = (2 * team * each).next_power_of_two();
    program.config.set("TEAM", team).set("EACH", each).flag("ACROSS", is_across).set("ENTRIES", entries);
    let is_dense = groups.inner.len() == 1 && groups.inner[0].data == spec.dtype.size() as isize;
    program.config.flag("IS_DENSE", is_dense && spec.picks() == 0).steps("SORT_STEPS", &steps);
    program.shared = if spec.has_census() { 12 * (entries + 1) * (threads / team) } else { 0 };
    (program, threads / team)
}

/// A kernel that scans, with the groups of a block and the picks of a launch.
pub(super) struct Scanner {
    pub program: Program,
    pub columns: usize,
    pub windows: usize,
}

pub(super) fn scan(spec: &Spec, groups: &Groups<'_>, sizing: &Sizing, phase: Scan, shared: usize) -> Scanner {
    // A histogram of each window of each column must fit shared memory.
    let room = (shared - (8 << 10)).min(96 << 10) / (4 << sizing.bits);
    let is_narrow = matches!(phase, Scan::Narrow | Scan::NarrowDistances);
    let most_columns = if is_narrow { 1 << room.min(32).ilog2() } else { 32 };
    let columns = if groups.is_across() { groups.range.len().next_power_of_two().min(most_columns) } else { 1 };
    let windows = if phase == Scan::Narrow { spec.quantiles.len().min(room / columns).clamp(1, 4) } else { 1 };
    // A thread should have many more values than it takes to join its findings with the others'.
    let is_short = columns == 1 && groups.longest < 1 << 15 && !is_narrow && phase != Scan::Census;
    let threads = if is_short { 128 } else { 512 };
    let mut program = program(("sweep_scan.cu", include_str!("sweep_scan.cu")), SWEEP_MIRRORS, spec, groups, threads);
    let in_flight = if phase == Scan::Census {
        4
    } else if spec.dtype.size() <= 2 {
        16
    } else {
        8
    };
    program
        .config
        .set("PHASE", phase as u8)
        .set("COLUMNS", columns)
        .set("WINDOWS", windows)
        .set("IN_FLIGHT", in_flight);
    program.shared = if is_narrow { 4 * (((windows * columns) << sizing.bits) + 32) } else { 0 };
    // Kernels are told apart by their configuration.
    program.config.set("SHARED", program.shared);
    Scanner { program, columns, windows }
}

pub(super) fn step(spec: &Spec, groups: &Groups<'_>, sizing: &Sizing) -> Program {
    let threads = if sizing.entries > 1 << 16 {
        512
    } else if sizing.bits > 8 || sizing.entries > 0 {
        256
    } else {
        32
    };
    program(("sweep_step.cu", include_str!("sweep_step.cu")), SWEEP_MIRRORS, spec, groups, threads)
}

/// Every kernel that these groups could need, whatever their length.
#[cfg(test)]
pub(crate) fn to_test(spec: &Spec, groups: &Groups<'_>, shared: usize) -> Vec<Program> {
    if let Some(round) = spec.rounds_for(groups) {
        let groups = groups.clipped(Default::default());
        return [round, spec].into_iter().flat_map(|spec| to_test(spec, &groups, shared)).collect();
    }
    if super::takes_whole(spec, groups) {
        return vec![whole(spec, groups).0];
    }
    let sizing = Sizing::new(spec, groups.longest, groups.is_across(), 1 << 28);
    let phases = [Scan::Survey, Scan::Sums, Scan::Places, Scan::Narrow, Scan::NarrowDistances, Scan::Census];
    let rounds = [Scan::Means, Scan::Distances].into_iter().filter(|_| spec.has_deviations());
    let scans = phases.into_iter().chain(rounds).map(|phase| scan(spec, groups, &sizing, phase, shared).program);
    scans.chain([step(spec, groups, &sizing)]).collect()
}
