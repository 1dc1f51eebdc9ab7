//! What a kernel is specialised to, and what the families' designs share. None of this needs a GPU.

use super::parameter::WindowLaunch;
use crate::cuda::{Config, Limits, Mirrored, Program};
use crate::local::footprint::{Footprint, Run};
use crate::local::plan::Plan;
use crate::{Border, DType, Method, Stat};

/// All that one kernel depends on. Equal requests get the same kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Request {
    pub limits: Limits,
    pub dtype: DType,
    pub mask: Option<DType>,
    pub footprint: Footprint,
    pub border: Border,
    pub propagate: bool,
    pub method: Method,
    pub stats: Vec<CodedStat>,
    /// The whole array's lengths, rounded up to a power of two and capped at the largest tile.
    pub extent: [usize; 3],
    pub batch_axes: usize,
    /// Whether offsets need more than 32 bits.
    pub wide: bool,
}

/// A statistic, in a form that can be hashed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct CodedStat {
    code: u8,
    /// The bits of each.
    pub quantiles: Vec<u64>,
}

impl CodedStat {
    pub fn new(stat: Stat) -> Self {
        Self { code: stat.code(), quantiles: stat.quantiles().into_iter().map(f64::to_bits).collect() }
    }
}

/// A kernel, and how to launch it.
pub(super) struct Design {
    pub program: Program,
    pub tile: [usize; 3],
    /// Whether a block takes any number of planes, of which `tile` has the least.
    pub marches: bool,
    /// The axis along which tiles start at a multiple of a number of voxels in the whole array, and that number.
    pub aligned: Option<(usize, usize)>,
    pub table: Vec<i32>,
}

impl Request {
    pub fn new(plan: &Plan, outputs: &[usize], limits: Limits, mask: Option<DType>, wide: bool) -> Self {
        let [depth, rows, columns] = plan.shape.map(|len| len.min(128).next_power_of_two());
        Self {
            limits,
            dtype: plan.dtype,
            mask,
            footprint: plan.footprint.clone(),
            border: plan.border,
            propagate: plan.propagate,
            method: plan.method,
            stats: outputs.iter().map(|&output| CodedStat::new(plan.outputs[output].stat)).collect(),
            extent: [depth.min(8), rows.min(64), columns.max(32)],
            batch_axes: plan.axes.batch.len(),
            wide,
        }
    }

    /// One kernel, or one for each side of a large box. None if the window is so large that it must slide.
    pub fn designs(&self) -> Vec<Design> {
        match self.is_order() {
            true => Vec::from_iter(super::order::design(self)),
            false if super::sides::suit(self) => super::sides::designs(self),
            false => vec![super::fold::design(self)],
        }
    }

    pub fn is_order(&self) -> bool {
        self.stats.iter().any(|stat| !stat.quantiles.is_empty())
    }

    pub fn has(&self, any: &[Stat]) -> bool {
        self.stats.iter().any(|own| any.iter().any(|stat| stat.code() == own.code))
    }

    pub fn key_bytes(&self) -> usize {
        self.dtype.widened().size()
    }

    /// How many keys a register holds for minima and maxima. Before sm_90 the paired instructions are emulated.
    pub fn pack(&self) -> usize {
        if self.key_bytes() <= 2 && self.limits.arch >= 90 && self.extent[1] > 1 { 2 } else { 1 }
    }

    /// The rows and columns of about `threads` threads that each take `rows` rows: a warp wide, unless rows are few.
    pub fn threads(&self, threads: usize, rows: usize) -> [usize; 2] {
        let high = (threads / 32).min(self.extent[1].div_ceil(rows));
        [high, if self.extent[2] < 128 { self.extent[2].min(threads / high) } else { threads / high }]
    }

    /// A design whose blocks each take one `tile`.
    pub fn build(
        &self,
        file: (&'static str, &'static str),
        mut config: Config,
        tile: [usize; 3],
        threads: usize,
    ) -> Design {
        let footprint = &self.footprint;
        config.set("THREADS", threads).set("TILE_Z", tile[0]).set("TILE_Y", tile[1]).set("TILE_X", tile[2]);
        config.set("SIZE_Z", footprint.size[0]).set("SIZE_Y", footprint.size[1]).set("SIZE_X", footprint.size[2]);
        config.list("CENTRE", footprint.centre).set("WINDOW_VOXELS", footprint.count);
        config.set("BORDER", self.border as u8).flag("PROPAGATE", self.propagate).flag("WIDE_INDEX", self.wide);
        config.mask(self.mask);
        config.set("OUTPUTS", self.stats.len()).list("STATS", self.stats.iter().map(|stat| stat.code));
        config.set("BATCH_AXES", self.batch_axes);
        let files = vec![
            file,
            ("job.cuh", include_str!("job.cuh")),
            ("line.cuh", include_str!("line.cuh")),
            ("monoid.cuh", include_str!("monoid.cuh")),
            ("order.cuh", include_str!("order.cuh")),
            ("pack.cuh", include_str!("pack.cuh")),
            ("plane.cuh", include_str!("plane.cuh")),
            ("run.cuh", include_str!("run.cuh")),
        ];
        let program = Program { files, config, mirrors: &[WindowLaunch::MIRROR], threads, shared: 0, user: Vec::new() };
        Design { program, tile, marches: false, aligned: None, table: Vec::new() }
    }
}

/// The runs of `footprint`, whose axes `along` and x are exchanged, as z, y, x and length in the array's order.
pub(super) fn run_table(footprint: &Footprint, along: usize) -> Vec<i32> {
    let entry = |run: &Run| {
        let mut entry = [run.z, run.y, run.x, run.len].map(|value| value as i32);
        entry.swap(along, 2);
        entry
    };
    footprint.runs.iter().flat_map(entry).collect()
}
