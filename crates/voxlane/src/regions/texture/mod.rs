//! The texture of regions. Each is read whole, in a box with as many of its neighbours as the budget holds.

mod cpu;
pub(crate) mod cuda;

use super::Columns;
use super::columns::{Shapes, numbers};
use crate::array::{Indices, flat_steps};
use crate::cpu::{memory, stop};
use crate::group::{Rules, Values};
use crate::run::{Cost, Engine, Region, Resident, Session, Tiling};
use crate::texture::{PatchLayout, Spec};
use crate::{DType, Error, NanRule, Result, Stat};

/// The voxels of the patches of one step, unless one alone has more. A step is short enough to show progress.
const STEP: usize = 1 << 24;

/// The checked texture of a job.
pub(super) struct Plan {
    spec: Spec,
    /// One for each feature.
    stats: Vec<Stat>,
    propagates: bool,
    fill: f64,
    /// The most voxels that a region may have.
    largest: usize,
}

/// The regions of every frame.
#[derive(Clone, Copy)]
pub(super) struct Regions<'a> {
    pub shapes: &'a dyn Shapes,
    pub len: usize,
    pub ndim: usize,
    /// The bits of each one's label, if they have labels.
    pub label: Option<&'a (dyn Fn(usize) -> u64 + Sync)>,
}

/// An array that was read, with the strides of the regions' axes along z, y and x.
#[derive(Clone, Copy)]
struct Read {
    dtype: DType,
    strides: [isize; 3],
}

/// A region of one frame.
struct Cutout {
    /// Of the first voxel of its box: in the values, the mask and the labels.
    addresses: [u64; 3],
    label: u64,
    layout: PatchLayout,
}

/// Some regions whose boxes have been read.
struct Step<'a> {
    plan: &'a Plan,
    /// The values, the mask and the labels.
    arrays: [Option<Read>; 3],
    cutouts: Vec<Cutout>,
}

impl Regions<'_> {
    fn bounds(&self, region: usize) -> Region {
        let extents = (0..self.ndim).map(|axis| self.shapes.extent(region, axis));
        let (start, shape) = extents.map(|[start, stop]| (start as usize, (stop - start) as usize)).unzip();
        Region { start, shape }
    }

    /// Halves some regions by their places until the box around each part `fits`, or has only one.
    fn divide<'r>(
        &self,
        some: &'r mut [usize],
        fits: &dyn Fn(&Region) -> bool,
        parts: &mut Vec<(Region, &'r [usize])>,
    ) {
        stop::poll();
        let extent = |axis: usize| {
            let extents = some.iter().map(|&region| self.shapes.extent(region, axis));
            extents
                .reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
                .map(|[start, stop]| (start as usize, (stop - start) as usize))
        };
        let Some((start, shape)) = (0..self.ndim).map(extent).collect() else { return };
        let hull = Region { start, shape };
        if some.len() == 1 || (fits(&hull) && self.voxels(some) <= STEP && some.len() <= STEP >> 8) {
            return parts.push((hull, some));
        }
        let axis = (0..self.ndim).rev().max_by_key(|&axis| hull.shape[axis]).unwrap_or(0);
        some.select_nth_unstable_by_key(some.len() / 2, |&region| self.shapes.extent(region, axis).iter().sum::<i64>());
        let (first, second) = some.split_at_mut(some.len() / 2);
        self.divide(first, fits, parts);
        self.divide(second, fits, parts);
    }

    /// Those of their boxes.
    fn voxels(&self, some: &[usize]) -> usize {
        let side = |region: usize, axis: usize| {
            self.shapes.extent(region, axis).into_iter().fold(0, |start, stop| stop - start)
        };
        some.iter().map(|&region| (0..self.ndim).map(|axis| side(region, axis) as usize).product::<usize>()).sum()
    }
}

/// The last `ndim` of some values, as those for z, y and x.
fn zyx<T: Copy>(values: &[T], ndim: usize, missing: T) -> [T; 3] {
    std::array::from_fn(|axis| if axis + ndim < 3 { missing } else { values[values.len() + axis - 3] })
}

impl Plan {
    pub fn new(spec: Spec, stats: Vec<Stat>, rules: &Rules, ndim: usize, largest: usize) -> Result<Self> {
        if ndim > 3 {
            return Err(Error::argument(
                "stat",
                format!("{} is for regions of up to 3 axes; name those with axes=", stats[0]),
            ));
        }
        let fill = f64::from_bits(stats[0].fill_bits(DType::F64, rules.fill)?);
        Ok(Self { spec, stats, propagates: rules.nan == NanRule::Propagate, fill, largest })
    }

    pub fn add_cost(&self, cost: &mut Cost, voxels: usize) {
        let [on_cpu, on_gpu] = self.spec.seconds();
        cost.cpu_seconds += on_cpu * voxels as f64;
        // A region has one block of a GPU, which is slower than a core.
        cost.gpu_seconds += (10.0 * on_gpu * voxels as f64).max(2.5 * on_cpu * self.largest as f64);
    }

    /// A column for each statistic, with a row for each region of each of the `frames`.
    pub fn columns(
        &self,
        session: &Session<'_>,
        values: &mut Values<'_>,
        frames: &[usize],
        regions: Regions<'_>,
    ) -> Result<Columns> {
        let (features, rows, inputs) =
            (self.stats.len(), frames.iter().product::<usize>() * regions.len, values.inputs());
        let mut table = memory::filled(self.fill, rows * features);
        let mut filled =
            memory::collect((0..regions.len).filter(|&region| rows > 0 && regions.shapes.voxels(region) > 0));
        let (all, single) = ((regions.voxels(&filled) * (rows / regions.len.max(1))) as f64, vec![1; frames.len()]);
        let room = values.executor.room(0, usize::MAX);
        let bytes = |frames: &[usize], shape: &[usize]| {
            let labels = regions.label.map_or(0, |_| values.executor.input(inputs.labels()).bytes(shape));
            labels + values.bytes(&[frames, shape].concat())
        };
        let (mut parts, mut steps) = (Vec::new(), Vec::new());
        regions.divide(&mut filled, &|hull| bytes(&single, &hull.shape) <= room, &mut parts);
        for (hull, some) in parts {
            let (needed, each) = (bytes(&single, &hull.shape), regions.voxels(some).max(some.len() << 8));
            session.require(if needed > room { 4 * needed } else { 0 })?;
            let fits =
                |tile: &[usize]| bytes(tile, &hull.shape) <= room && tile.iter().product::<usize>() * each <= STEP;
            steps.push((Tiling::fitting(frames, &single, &single, fits), hull, some));
        }
        let reads = steps.iter().flat_map(|(tiling, hull, some)| {
            tiling.regions().map(move |tile| {
                let labels = regions.label.map(|_| (inputs.labels(), hull.clone()));
                let reads = inputs.of(&tile.and(hull)).into_iter().chain(labels).collect();
                ((tile, hull, *some), reads)
            })
        });
        let has_mask = values.has_mask();
        values.executor.scan(reads, |(tile, hull, some), read| {
            let arrays = [Some(&read[0]), has_mask.then(|| &read[1]), regions.label.and(read.last())];
            let (step, places) = self.step(arrays, (&tile, frames), hull, some, regions)?;
            let results = match session.engine {
                Engine::Cpu(..) => cpu::measure(session, &step),
                Engine::Gpu(stream) => cuda::measure(session, &step, stream),
            }?;
            for (row, own) in places.into_iter().zip(results.chunks(features)) {
                table[row * features..][..features].copy_from_slice(own);
            }
            session.advance(0.8 * (tile.len() * regions.voxels(some)) as f64 / all)
        })?;
        let column =
            |(i, stat): (usize, &Stat)| Ok((stat.to_string(), numbers(rows, |row| table[row * features + i])?));
        self.stats.iter().enumerate().map(column).collect()
    }

    /// `some` regions in a `tile` of the frames, and the row of each.
    fn step(
        &self,
        arrays: [Option<&Resident<'_>>; 3],
        (tile, frames): (&Region, &[usize]),
        hull: &Region,
        some: &[usize],
        regions: Regions<'_>,
    ) -> Result<(Step<'_>, Vec<usize>)> {
        let (mut cutouts, mut rows, weights) = (Vec::new(), Vec::new(), flat_steps(frames));
        for frame in Indices(tile.shape.clone()).iter() {
            let number: usize = (0..frame.len()).map(|axis| (tile.start[axis] + frame[axis]) * weights[axis]).sum();
            for &region in some {
                let own = regions.bounds(region);
                let index = [&frame[..], &own.start_in(&hull.start)].concat();
                // Labels lack the frames' axes.
                let address = |array: &Resident<'_>| {
                    let offsets = index
                        .iter()
                        .rev()
                        .zip(array.layout.strides.iter().rev())
                        .map(|(&at, &stride)| at as i64 * stride as i64);
                    array.address.wrapping_add_signed(offsets.sum())
                };
                let layout = PatchLayout::new(zyx(&own.shape, regions.ndim, 1), self.spec.distance)?;
                let label = regions.label.map_or(0, |label| label(region));
                cutouts.push(Cutout { addresses: arrays.map(|array| array.map_or(0, address)), label, layout });
                rows.push(number * regions.len + region);
            }
        }
        let read = |array: &Resident<'_>| Read {
            dtype: array.layout.dtype,
            strides: zyx(&array.layout.strides, regions.ndim, 0),
        };
        Ok((Step { plan: self, arrays: arrays.map(|array| array.map(read)), cutouts }, rows))
    }
}
