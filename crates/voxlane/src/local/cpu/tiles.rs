//! Cutting a block into tiles, and handing them to threads.

use std::ops::Range;

use super::queue::GRAIN;
use crate::array::Indices;
use crate::local::plan::Plan;
use crate::run::{Block, Cpu, Stencil, Tiling};
use crate::{Border, DType, Error, Layout, Result, View, ViewMut};

/// A further thread is woken only for so much work.
const WAKING_SECONDS: f64 = 6e-5;

/// An array of a block, by the kernels' axes.
pub(super) struct Strided {
    first: *mut u8,
    pub dtype: DType,
    /// Bytes between neighbours along z, y and x.
    pub strides: [isize; 3],
    batch: Vec<isize>,
}

// SAFETY: this only computes addresses. Those who use them read the input, or write within a tile of their own.
unsafe impl Sync for Strided {}

impl Strided {
    fn new(plan: &Plan, first: *const u8, layout: &Layout, channels: usize) -> Self {
        let (mut strides, batch) = (plan.axes.zyx(&layout.strides, 0), plan.axes.batched(&layout.strides));
        strides[2] /= channels as isize;
        Self { first: first.cast_mut(), dtype: layout.dtype, strides, batch }
    }

    /// The address of a voxel in the same batch item as `tile`.
    #[inline(always)]
    pub fn address(&self, tile: &Tile, [z, y, x]: [usize; 3]) -> *mut u8 {
        let mut offset = z as isize * self.strides[0] + y as isize * self.strides[1] + x as isize * self.strides[2];
        for (&index, stride) in tile.batch.iter().zip(&self.batch) {
            offset += index as isize * stride;
        }
        self.first.wrapping_offset(offset)
    }
}

/// A block as the passes see it.
pub(super) struct Scene<'a> {
    pub plan: &'a Plan,
    pub cpu: &'a Cpu<'a>,
    pub input: Strided,
    pub mask: Option<Strided>,
    pub outputs: Vec<Strided>,
    /// The interleaved channels that a row holds. Positions along x count their elements, so the neighbours in a window
    /// lie so many apart.
    pub channels: usize,
    /// The shape of the input.
    pub size: [usize; 3],
    /// Where the outputs start in the input.
    pub start: [usize; 3],
    /// Where they start in the whole array.
    origin: [isize; 3],
    /// The shape of the outputs.
    shape: [usize; 3],
    batch: Indices,
}

/// A box of results.
pub(super) struct Tile {
    batch: Vec<usize>,
    /// Where it starts in the outputs.
    pub start: [usize; 3],
    pub shape: [usize; 3],
    /// Where it starts in the whole array.
    pub origin: [isize; 3],
}

/// How the largest tile of a pass lies in flat planes.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub tile: [usize; 3],
    /// The tile with its halo.
    pub padded: [usize; 3],
    /// Elements from one row of a plane to the next.
    pub pitch: usize,
}

impl Geometry {
    fn new(scene: &Scene<'_>, tile: &[usize]) -> Self {
        let (tile, reach) = ([tile[0], tile[1], tile[2]], scene.reach());
        let padded: [usize; 3] = std::array::from_fn(|i| tile[i] + reach[i]);
        // Long rows start on a cache line in any type.
        let is_lined = scene.plan.footprint.is_long(1) || padded[2] >= 8 * GRAIN;
        Self { tile, padded, pitch: padded[2].next_multiple_of(if is_lined { GRAIN } else { 16 }) }
    }

    /// The elements of a plane with its halo.
    pub fn plane(&self) -> usize {
        self.padded[1] * self.pitch
    }

    /// The elements from the first result of a tile's plane to its last.
    pub fn span(&self, shape: [usize; 3]) -> usize {
        (shape[1] - 1) * self.pitch + shape[2]
    }
}

/// The tiles of one pass, and the number of threads that have room to work on them.
pub(super) struct Division {
    pub geometry: Geometry,
    tiling: Tiling,
    workers: usize,
}

impl<'a> Scene<'a> {
    pub fn new(
        plan: &'a Plan,
        block: &'a Block<View<'_>>,
        outputs: &'a mut [ViewMut<'_>],
        channels: usize,
        cpu: &'a Cpu<'a>,
    ) -> Self {
        let batch_start = plan.axes.batched(&block.start);
        let source = |view: &View<'_>| {
            let mut array = Strided::new(plan, view.ptr, &view.layout, channels);
            let skipped = batch_start.iter().zip(&array.batch).map(|(&index, stride)| index as isize * stride).sum();
            array.first = array.first.wrapping_offset(skipped);
            array
        };
        let in_elements = |[z, y, x]: [usize; 3]| [z, y, x * channels];
        let mut shape = outputs[0].shape().to_vec();
        shape.last_mut().into_iter().for_each(|last| *last /= channels);
        Self {
            plan,
            cpu,
            input: source(&block.input),
            mask: block.mask.as_ref().map(source),
            outputs: outputs.iter().map(|output| Strided::new(plan, output.ptr, &output.layout, channels)).collect(),
            channels,
            size: in_elements(plan.axes.zyx(block.input.shape(), 1)),
            start: in_elements(plan.axes.zyx(&block.start, 0)),
            origin: std::array::from_fn(|i| plan.start[i] + plan.axes.zyx(&block.origin, 0)[i] as isize),
            shape: in_elements(plan.axes.zyx(&shape, 1)),
            batch: Indices(plan.axes.batched(&shape)),
        }
    }

    /// The elements from the first of a window to its last, along each axis.
    #[inline(always)]
    pub fn reach(&self) -> [usize; 3] {
        let [deep, high, wide] = self.plan.footprint.size;
        [deep - 1, high - 1, (wide - 1) * self.channels]
    }

    /// Those to its centre.
    #[inline(always)]
    pub fn centre(&self) -> [usize; 3] {
        let [z, y, x] = self.plan.footprint.centre;
        [z, y, x * self.channels]
    }

    /// The results of a tile along each axis whose windows no dropped border cuts.
    pub fn inner(&self, tile: &Tile) -> [Range<usize>; 3] {
        std::array::from_fn(|axis| {
            let (first, centre, len) = (self.start[axis] + tile.start[axis], self.centre()[axis], tile.shape[axis]);
            let start = centre.saturating_sub(first).min(len);
            let stop = (self.size[axis] + centre).saturating_sub(self.reach()[axis] + first).clamp(start, len);
            if self.plan.border == Border::Drop { start..stop } else { 0..len }
        })
    }

    /// A tile of about `plane` voxels in a plane and `depth` planes, but never small beside the window.
    pub fn preferred_tile(&self, plane: usize, depth: usize) -> [usize; 3] {
        let [deep, high, wide] = self.reach();
        // Memory sets the pace of a small flat window, and is quickest in long rows.
        let (rows, columns) = if deep == 0 && high < 6 { (8, plane.min(8192)) } else { ((2 * high).max(16), 128) };
        let rows = self.shape[1].min(rows);
        let columns = self.shape[2].min((plane / rows).max(8 * wide).max(columns));
        [depth.max(4 * deep), rows.max(plane / columns), columns]
    }

    /// A tile for a box that is long along z, whose planes of `bytes` a voxel all stay in the cache if they can.
    pub fn deep_tile(&self, bytes: usize) -> [usize; 3] {
        let [deep, high, wide] = self.reach();
        let plane = ((1600 << 10) / (deep * bytes)).clamp(512, 4096);
        let columns = self.shape[2].min(plane.max(8 * wide));
        [(16 * deep).max(512), (plane / columns).max(3 * high).max(1), columns]
    }

    /// Shrinks the `preferred` tile until every thread has work, and room for the `bytes` that a tile takes.
    /// Rather than let tiles become much smaller than the window, it leaves threads idle.
    pub fn divide(&self, preferred: [usize; 3], bytes: impl Fn(&Geometry) -> usize) -> Result<Division> {
        let seconds = (self.shape.iter().product::<usize>() * self.batch.len()) as f64 * self.plan.cpu_seconds();
        let (threads, scratch) = (self.cpu.threads.min(1 + (seconds / WAKING_SECONDS) as usize), self.cpu.scratch);
        let halo: [usize; 3] = std::array::from_fn(|axis| self.plan.footprint.halo(axis));
        let bytes = |tile: &[usize]| bytes(&Geometry::new(self, tile));
        let voxels = |tile: &[usize]| tile.iter().product::<usize>();
        let halo_ratio = |tile: &[usize]| voxels(&Geometry::new(self, tile).padded) / voxels(tile);
        // More tiles even out the threads' work, but a long box spends most of its time on their halos.
        let tiles = if (0..2).any(|axis| self.plan.footprint.is_long(axis)) { threads } else { 4 * threads };
        let share = ((voxels(&self.shape) * self.batch.len()).div_ceil(tiles) * 33 / 32).max(1 << 14);
        let mut tiling = Tiling::new(&self.shape, &preferred);
        let suits = |tile: &[usize]| bytes(tile) * threads <= scratch && (threads == 1 || voxels(tile) <= share);
        let is_small_enough = |tile: &[usize]| {
            let room = if halo_ratio(tile) > 100 { self.cpu.most_scratch } else { scratch };
            suits(tile) || (halo_ratio(tile) > 12 && bytes(tile) <= room)
        };
        if !tiling.shrink_until(&halo, is_small_enough) && bytes(&tiling.tile) > self.cpu.most_scratch {
            return Err(Error::too_little_memory(2 * bytes(&tiling.tile)));
        }
        let tiling = Tiling::new(&self.shape, &tiling.tile);
        let workers = (scratch / bytes(&tiling.tile).max(1)).clamp(1, threads).min(tiling.len() * self.batch.len());
        Ok(Division { geometry: Geometry::new(self, &tiling.tile), tiling, workers })
    }

    /// Calls `work` for every tile, with a state that each thread makes once.
    pub fn for_each_tile<W>(
        &self,
        division: &Division,
        reports: bool,
        state: impl Fn() -> W + Sync,
        work: impl Fn(&mut W, &Tile) -> Result<()> + Sync,
    ) -> Result<()> {
        let per_item = division.tiling.len();
        self.cpu.monitor.share(division.workers, per_item * self.batch.len(), state, |state, number| {
            let (start, shape) = division.tiling.get(number % per_item);
            let (start, shape) = ([start[0], start[1], start[2]], [shape[0], shape[1], shape[2]]);
            let origin = std::array::from_fn(|i| self.origin[i] + start[i] as isize);
            work(state, &Tile { batch: self.batch.get(number / per_item), start, shape, origin })?;
            if reports {
                self.cpu.monitor.advance(shape.iter().product());
            }
            Ok(())
        })
    }
}
