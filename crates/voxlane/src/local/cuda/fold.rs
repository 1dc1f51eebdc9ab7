//! Designs the kernels for moments and extrema.

use std::collections::{BTreeMap, BTreeSet};

use super::design::{Design, Request, run_table};
use crate::cuda::Config;
use crate::local::footprint::{Coverage, Footprint, Run};
use crate::stat::moments::sums_fit_i32;
use crate::{Border, Stat};

/// The registers that running results and loads may take without spilling.
const REGISTERS: usize = 190;
/// Beyond this many register operations for a plane, compiling takes too long.
const MOST_OPERATIONS: usize = 7000;

/// The parts of the monoid in `monoid.cuh`.
#[derive(Clone, Copy)]
pub(super) struct Parts {
    count: bool,
    sum: bool,
    narrow: bool,
    squares: bool,
    /// The squares of wider types.
    energy: bool,
    pivot: bool,
    min: bool,
    max: bool,
    /// Whether counts come from the summed-area table.
    coverage: bool,
    may_be_empty: bool,
    key_bytes: usize,
}

impl Parts {
    pub fn new(request: &Request, tiled: bool) -> Self {
        let (footprint, key_bytes, is_float) = (&request.footprint, request.key_bytes(), request.dtype.is_float());
        let [min, max] = [Stat::Min, Stat::Max].map(|stat| request.has(&[stat, Stat::Range]));
        let (is_extrema, spread) = (min || max, request.has(&[Stat::Var, Stat::Std]));
        let energy = request.has(&[Stat::Energy, Stat::Rms]);
        let has_centre = footprint.has_centre();
        let pivot = spread && key_bytes > 2;
        let moments_count = pivot || is_float || request.mask.is_some() || request.has(&[Stat::Count]) || !tiled;
        let count = if is_extrema { !is_float && (!has_centre || !tiled) } else { moments_count };
        Self {
            count,
            sum: request.has(&[Stat::Sum, Stat::Mean]) || energy || (spread && key_bytes <= 2),
            narrow: sums_fit_i32(request.dtype, footprint.count),
            squares: (spread || energy) && key_bytes <= 2,
            energy: energy && key_bytes > 2,
            pivot,
            min,
            max,
            coverage: !is_extrema && !count && request.border == Border::Drop,
            may_be_empty: is_float || !has_centre,
            key_bytes,
        }
    }

    pub fn config(self, request: &Request, pack: usize) -> Config {
        let mut config = Config::for_input(request.dtype);
        config.flag("HAS_COUNT", self.count).flag("HAS_SUM", self.sum).flag("NARROW_SUMS", self.narrow);
        config.flag("HAS_HIGH", self.sum && self.key_bytes == 8);
        config.flag("HAS_SQUARES", self.squares).flag("HAS_ENERGY", self.energy).flag("HAS_PIVOT", self.pivot);
        config.flag("HAS_MIN", self.min).flag("HAS_MAX", self.max).flag("HAS_COVERAGE", self.coverage);
        config.flag("MAY_BE_EMPTY", self.may_be_empty).set("PACK", pack);
        config
    }

    /// How many voxels a value holds.
    fn pack(self, request: &Request) -> usize {
        if (self.min || self.max) && !self.count { request.pack() } else { 1 }
    }

    pub fn table(self, footprint: &Footprint) -> Vec<i32> {
        if self.coverage { Coverage::new(footprint).table } else { Vec::new() }
    }

    /// At least the bytes of a value, whose fields of 8 bytes are aligned.
    pub fn value_bytes(self) -> usize {
        let words = self.sizes().0;
        4 * if words > 1 { words.next_multiple_of(2) } else { 1 }
    }

    /// The registers of a value, and the bytes of a cell.
    pub fn sizes(self) -> (usize, usize) {
        let key = self.key_bytes.div_ceil(4);
        let sum = if self.narrow { 1 } else { 2 * key };
        let common = usize::from(self.count) + key * (usize::from(self.min) + usize::from(self.max));
        let value = common
            + sum * usize::from(self.sum)
            + 2 * usize::from(self.squares || self.energy)
            + 6 * usize::from(self.pivot);
        let cell = if (self.sum || self.pivot) && !self.narrow { sum } else { common + usize::from(self.sum) };
        (value, 4 * if cell > 1 { cell.next_multiple_of(2) } else { 1 })
    }
}

/// Straight-line code, in the macros of `fold_tiled.cu`.
#[derive(Default)]
struct Steps {
    steps: Vec<(&'static str, Vec<i64>)>,
    /// The value of each chord that is made already, by row, x and length.
    chords: BTreeMap<[usize; 3], usize>,
}

impl Steps {
    /// Adds a step that defines a value, and returns its name.
    fn define(&mut self, step: &'static str, a: usize, b: usize) -> usize {
        let name = self.steps.len();
        self.steps.push((step, vec![name as i64, a as i64, b as i64]));
        name
    }

    /// A chord, grown from the longest other one of the window within it. Every row does so in the same way.
    fn chord(&mut self, shapes: &BTreeSet<(usize, usize)>, row: usize, x: usize, len: usize) -> usize {
        if let Some(&name) = self.chords.get(&[row, x, len]) {
            return name;
        }
        let name = if len == 1 {
            self.define("LOAD", row, x)
        } else {
            let within = |&&(own_len, own_x): &&(usize, usize)| own_x >= x && own_x + own_len <= x + len;
            let (core_len, core_x) = shapes.range(..(len, 0)).rev().find(within).copied().unwrap_or((1, x));
            let core = self.chord(shapes, row, core_x, core_len);
            (x..core_x).chain(core_x + core_len..x + len).fold(core, |chord, x| {
                let voxel = self.chord(shapes, row, x, 1);
                self.define("JOIN", chord, voxel)
            })
        };
        self.chords.insert([row, x, len], name);
        name
    }

    /// The discs for `rows` results, one row of the input after the other.
    fn new(discs: &[(Vec<Run>, Vec<usize>)], rows: usize) -> Self {
        let shapes = discs.iter().flat_map(|(runs, _)| runs).map(|run| (run.len, run.x)).collect();
        let mut uses = Vec::new();
        for (disc, (runs, _)) in discs.iter().enumerate() {
            uses.extend(runs.iter().flat_map(|run| (0..rows).map(move |row| (row + run.y, run.len, run.x, row, disc))));
        }
        uses.sort_unstable();
        let (mut steps, mut folded) = (Self::default(), BTreeMap::new());
        for (input_row, len, x, row, disc) in uses {
            let chord = steps.chord(&shapes, input_row, x, len);
            let name = folded.get(&(row, disc)).map_or(chord, |&so_far| steps.define("JOIN", so_far, chord));
            folded.insert((row, disc), name);
        }
        let ends = folded.into_iter().map(|((row, disc), name)| ("DISC", vec![row as i64, disc as i64, name as i64]));
        steps.steps.extend(ends);
        steps
    }
}

pub(super) fn design(request: &Request) -> Design {
    // Threads and rows for each. More rows share more chords; more threads each load less of the halo.
    let choices = [(128, 8), (128, 4), (256, 4), (128, 2), (256, 2), (256, 1), (128, 1)];
    choices
        .into_iter()
        .find_map(|(threads, rows)| tiled(request, threads, rows))
        .or_else(|| listed(request))
        .unwrap_or_else(|| direct(request))
}

/// The marching kernel with `rows` results for each thread, if it fits the GPU.
fn tiled(request: &Request, threads: usize, rows: usize) -> Option<Design> {
    let (footprint, parts) = (&request.footprint, Parts::new(request, true));
    let pack = parts.pack(request);
    let [high, wide] = request.threads(threads, rows * pack);
    let (size, threads, (value, cell)) = (footprint.size, high * wide, parts.sizes());
    let loads = ((wide + size[2] - 1) * (high * rows + size[1] - 1)).div_ceil(threads);
    let shared = 2 * loads * threads * cell;
    if rows * pack > request.extent[1] || loads * pack > 64 || shared > request.limits.shared || size[0] > REGISTERS {
        return None;
    }
    let discs = footprint.discs();
    let for_loads = loads * pack * (1 + request.key_bytes().div_ceil(4) + 2 * usize::from(request.mask.is_some()));
    let registers = rows * value * (size[0] + discs.len()) + for_loads;
    // With one row, spilling some registers is still far faster than the direct kernel.
    if registers > if rows == 1 { 3 * REGISTERS } else { REGISTERS } || footprint.runs.len() > MOST_OPERATIONS {
        return None;
    }
    let steps = Steps::new(&discs, rows).steps;
    if steps.len() * (value + usize::from(parts.pivot)).max(2) > MOST_OPERATIONS {
        return None;
    }
    let mut config = parts.config(request, pack);
    describe_discs(config.set("ROWS", rows), &discs, size[0]).steps("FOLD_STEPS", &steps);
    let file = ("fold_tiled.cu", include_str!("fold_tiled.cu"));
    let mut design = request.build(file, config, [1, high * rows * pack, wide], threads);
    design.program.shared = shared;
    Some(Design { marches: true, table: parts.table(footprint), ..design })
}

/// The marching kernel whose block shares the chords, if it fits the GPU and does far less than the direct one.
fn listed(request: &Request) -> Option<Design> {
    let (footprint, parts, discs) = (&request.footprint, Parts::new(request, true), request.footprint.discs());
    let (size, (value, cell), pack) = (footprint.size, parts.sizes(), parts.pack(request));
    let shared = |[high, wide]: [usize; 2]| {
        (high + size[1] - 1) * (wide * 4 * value.next_multiple_of(value.min(2)) + (wide + size[2] - 1) * cell)
    };
    let grown = |high: usize| (high + size[1] - 1).div_ceil(high);
    let fits = |&[high, wide]: &[usize; 2]| {
        // The running results may spill, but what spills is reserved for every thread that the GPU can hold.
        let most = if high * wide > 256 { REGISTERS / 2 } else { 3 * REGISTERS };
        shared([high, wide]) <= request.limits.shared
            && (discs.len() + grown(high)) * value <= most
            && (size[0] + discs.len()) * value <= 4 * REGISTERS
            && size[1] < 1024
    };
    let [high, wide] = [512, 256].into_iter().map(|threads| request.threads(threads, pack)).find(fits)?;
    let mut uses = BTreeMap::<_, Vec<(usize, usize)>>::new();
    for (disc, (runs, _)) in discs.iter().enumerate() {
        runs.iter().for_each(|run| uses.entry((run.len, run.x)).or_default().push((disc, run.y)));
    }
    let (mut had, mut joins, mut ends, mut steps, mut list) = (0..0, size[0], Vec::new(), Vec::new(), Vec::new());
    for ((len, x), uses) in uses {
        had = if x <= had.start && had.end <= x + len && !had.is_empty() { had } else { x..x };
        steps.push(("CHORD", vec![ends.len() as i64]));
        steps.extend(uses.iter().map(|&(disc, row)| ("ROW", vec![disc as i64, row as i64])));
        let pairs = uses.chunk_by(|a, b| a.0 == b.0).flat_map(|own| own.chunks(2));
        let entries = Vec::from_iter(pairs.map(|pair| pair[0].0 << 20 | pair[pair.len() - 1].1 << 10 | pair[0].1));
        list.extend([entries.len()].into_iter().chain(entries).map(|entry| entry as i32));
        ends.push(format!("{{{x}, {}, {}, {}}}", x + len, had.start, had.end));
        (joins, had) = (joins + (2 + len - had.len()) * grown(high), x..x + len);
    }
    // The ends must fit constant memory.
    if joins + list.len() > footprint.count / 2 || ends.len() > 2048 {
        return None;
    }
    let (mut config, table) = (parts.config(request, pack), parts.table(footprint));
    describe_discs(&mut config, &discs, size[0]).list("CHORD_ENDS", ends).set("LIST_START", table.len());
    if steps.len() * (value + 4) <= 2 * MOST_OPERATIONS {
        config.steps("CHORD_STEPS", &steps);
    }
    let file = ("fold_listed.cu", include_str!("fold_listed.cu"));
    let mut design = request.build(file, config, [1, high * pack, wide], high * wide);
    design.program.shared = shared([high, wide]);
    Some(Design { marches: true, table: [table, list].concat(), ..design })
}

/// Tells how many discs there are, and that of each of so many planes; one more stands for an empty plane.
fn describe_discs<'a>(config: &'a mut Config, discs: &[(Vec<Run>, Vec<usize>)], planes: usize) -> &'a mut Config {
    let disc_at = |z| discs.iter().position(|(_, zs)| zs.contains(&z)).unwrap_or(discs.len());
    config.set("DISCS", discs.len()).list("DISC_AT", (0..planes).map(disc_at))
}

fn direct(request: &Request) -> Design {
    // Runs along x make a warp read far apart, so they must be much fewer to be chosen.
    let turned = [1, 0, 2].map(|axis| (axis, request.footprint.along(axis)));
    let price = |(axis, footprint): &(usize, Footprint)| footprint.runs.len() * if *axis == 2 { 4 } else { 1 };
    let (along, footprint) = turned.iter().min_by_key(|turned| price(turned)).expect("there are three axes");
    let parts = Parts::new(request, false);
    // The results that a thread shares runs between: as many as runs are long, and registers allow.
    let group = (footprint.count / footprint.runs.len() / 2)
        .next_power_of_two()
        .clamp(4, if parts.sizes().0 > 4 { 8 } else { 16 });
    let [high, wide] = request.threads(128, if *along == 1 { group } else { 1 });
    let mut tile = [1, high, wide];
    tile[*along] *= group;
    let mut config = parts.config(request, 1);
    config.set("ALONG", along).set("GROUP", group).set("RUNS", footprint.runs.len());
    let design = request.build(("fold_direct.cu", include_str!("fold_direct.cu")), config, tile, high * wide);
    Design { aligned: Some((*along, group)), table: run_table(footprint, *along), ..design }
}
