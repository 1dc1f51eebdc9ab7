//! The watershed from markers.
//!
//! The water reaches a voxel at a *level*, which is the highest value on the best way from a marker, and after some *steps*
//! at that level. Each voxel takes the label of the neighbour that was reached first, by level and then by steps; of equals,
//! that of the first in raster order. That leaves no choice, so a queue on the CPU and relaxation on the GPU agree.

mod cpu;
pub(super) mod cuda;
mod markers;
mod pieces;

use std::sync::Arc;

use super::connectivity::Neighbours;
use super::cutting::{Cutting, Needs, reads};
use super::keys::{Keys, Reader};
use super::{Connectivity, Framing, LARGEST_BLOCK, Running, Stack, Task, is_in_memory};
use crate::array::shape_text;
use crate::run::{Budget, Cost, Engine, Executor, Input, Results, Session, Step};
use crate::{
    Arrays, Call, DType, Device, Error, GpuStream, GpuView, Job, Options, Plan, Result, Sink, Source, Table, Take, Work,
};
use markers::{Markers, Seed};

/// Floods an image from markers, within a mask. The result is `i32`, and 0 where no marker's water comes.
///
/// The markers are the `labels` of its call, or else [points](Self::points).
///
/// ```
/// use voxlane::{Array, Deferred, Options, Table, Watershed};
///
/// let relief = Deferred::of(Array::from_slice(&[1u8, 2, 3, 9, 2, 1], &[6])?, None);
/// let points = Table::new(vec![("x".into(), Array::from_slice(&[0i64, 5], &[2])?)])?;
/// let basins = relief.apply(&Watershed::new().points(points))?.compute(Options::new())?;
/// assert_eq!(basins.as_slice::<i32>().unwrap(), [1, 1, 1, 2, 2, 2]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Watershed {
    connectivity: Connectivity,
    points: Option<Arc<Table>>,
}

impl Default for Watershed {
    fn default() -> Self {
        Self { connectivity: Connectivity::Within(1), points: None }
    }
}

impl Watershed {
    /// With water that passes only through faces.
    pub fn new() -> Self {
        Self::default()
    }

    /// Which voxels touch.
    pub fn connectivity(self, connectivity: Connectivity) -> Self {
        Self { connectivity, ..self }
    }

    /// Markers from a table such as that of [`Peaks`](super::Peaks), with a column of indices for each axis. They are
    /// numbered from 1 in each frame, unless there is a column `label`.
    pub fn points(self, points: Table) -> Self {
        Self { points: Some(Arc::new(points)), ..self }
    }
}

impl Job for Watershed {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("watershed", if self.points.is_some() { &["mask"] } else { &["mask", "labels"] })?;
        if self.points.is_none() && call.arrays.labels.is_none() {
            return Err(Error::argument("markers", "there are none; give labels, or a table of points"));
        }
        let framing = Framing::new(call, None)?;
        let seeds = self.points.as_ref().map(|points| markers::of_points(points, &framing)).transpose()?;
        let neighbours = Neighbours::new(&self.connectivity, framing.axes.len())?;
        let flood = Flood {
            stack: framing.stack(),
            neighbours,
            keys: Keys(framing.image.dtype),
            seeds: seeds.unwrap_or_default(),
        };
        let plan = framing.plan(call, "watershed", Flooding(Running(flood), self.connectivity.clone()));
        let mut plan = plan.map_err(|error| match error {
            Error::Argument { name: "labels", problem } => Error::argument("markers", problem),
            other => other,
        })?;
        plan.outputs = vec![framing.output("watershed", DType::I32)];
        Ok(plan)
    }
}

/// The watershed of frames that are each taken whole.
struct Flood {
    stack: Stack,
    neighbours: Neighbours,
    keys: Keys,
    /// The markers, unless those are an array.
    seeds: Vec<Seed>,
}

impl Flood {
    /// For each voxel: its key, and its place in the queue or its level and steps.
    fn scratch(&self) -> usize {
        2 * self.keys.dtype().size() + 4
    }

    /// The same with its inputs and its result.
    fn bytes(&self, arrays: &Arrays<&dyn Source>) -> usize {
        self.scratch() + 4 + arrays.iter().map(|(_, own)| own.dtype().size()).sum::<usize>()
    }
}

impl Task for Flood {
    fn stack(&self) -> &Stack {
        &self.stack
    }

    fn cost(&self) -> Cost {
        self.stack.cost("watershed", [4e-8, 1e-9], 5 + self.keys.0.size())
    }

    fn run(
        &self,
        session: &Session<'_>,
        arrays: Arrays<Input<'_>>,
        mut results: Results<'_, '_>,
    ) -> Result<Option<Table>> {
        let voxels = self.stack.frame().iter().product::<usize>();
        if self.stack.voxels() == 0 {
            return Ok(None);
        }
        if voxels > LARGEST_BLOCK {
            let problem = format!(
                "its frames are {}, and a GPU's array may have 2^30 voxels in one",
                shape_text(self.stack.frame())
            );
            return Err(Error::argument("array", format!("{problem}; pass it from the host, with a mask")));
        }
        let mut executor = Executor::new(session, arrays.iter().map(|(_, &input)| input));
        let needs = Needs { least: self.stack.frame().into(), scratch: &|frames, _| frames * voxels * self.scratch() };
        let cutting = Cutting::new(&self.stack, &mut executor, &results, needs);
        let inputs = arrays.iter().count();
        let steps = cutting.all().map(|(own, block)| Step {
            own,
            reads: reads(&block, inputs),
            units: block.len(),
            write: Some(block),
        });
        executor.run(steps, &mut results, |frame, read, rooms| {
            let (len, dtype, first) = (read[0].layout.len(), self.keys.dtype(), frame * voxels);
            let mut memory = session.allocate(dtype, len)?;
            let mut keys = memory.room(len * dtype.size())?;
            let mut keys = keys.holding(dtype, read[0].shape())?;
            // SAFETY: the inputs are resident.
            unsafe { Reader::new(&read[0], read.get(1).filter(|_| arrays.mask.is_some())).fill(session, &mut keys) }?;
            let markers = match read.last().filter(|_| arrays.labels.is_some()) {
                Some(labels) => Markers::Labels(labels),
                None => Markers::Seeds(markers::within(&self.seeds, first..first + len)),
            };
            match session.engine {
                Engine::Cpu(level, _) => {
                    cpu::flood((session, level), self, (&mut keys, arrays.mask.is_some()), markers, &mut rooms[0])
                }
                Engine::Gpu(stream) => cuda::flood((session, stream), self, &mut keys, markers, &mut rooms[0]),
            }?;
            session.count(len)
        })?;
        Ok(None)
    }
}

/// Takes frames whole if they fit the budget, and else piece by piece.
struct Flooding(Running<Flood>, Connectivity);

impl Work for Flooding {
    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        outputs: &mut [&mut dyn Sink],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        let (Running(flood), budget) = (&self.0, Budget::new(options.memory, None));
        let voxels = flood.stack.frame().iter().product::<usize>();
        let needed = voxels.saturating_mul(flood.bytes(&arrays));
        // A default budget gives way to arrays that are in memory anyway, and to a frame that is one piece.
        let fits = needed <= budget.total().max(1 << 20)
            || !budget.is_set
                && (is_in_memory(&arrays, outputs) || arrays.mask.is_none() && needed <= budget.most_scratch());
        if fits && voxels <= LARGEST_BLOCK || flood.stack.voxels() == 0 {
            return self.0.on_host(arrays, outputs, take, options);
        }
        pieces::flood(flood, &self.1, arrays, outputs[0], options)
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        outputs: &[GpuView],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        self.0.on_gpu(stream, arrays, outputs, take, options)
    }

    fn fingerprint(&self) -> Option<String> {
        let Flood { stack, neighbours, seeds, .. } = &self.0.0;
        let seeds = crate::Array::from_slice(bytemuck::cast_slice::<_, u64>(seeds), &[2 * seeds.len()]).ok()?;
        Some(format!("job: watershed\naxes: {}\nconnectivity: {neighbours:?}\nmarkers: {}", stack.ndim, seeds.digest()))
    }
}
