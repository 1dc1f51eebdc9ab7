//! Local maxima.
//!
//! `local` gives the greatest key around each voxel. The voxels that reach it are listed as runs, which know whether their
//! plateau is spoilt beside them; the host joins those into `plateaus`.

mod plateaus;
pub(super) mod runs;

use std::sync::Arc;

use super::keys::{Keys, Reader};
use super::threshold::Scans;
use super::{Framing, LARGEST_BLOCK, Running, Stack, Task};
use crate::array::{Indices, axes, flat_steps};
use crate::chain::Fusion;
use crate::cpu::{Grow, memory};
use crate::job::Naming;
use crate::run::{
    self, Block, Blockwise, Cost, Executor, Input, Memory, Read, Region, Resident, Results, Room, Session, Stencil,
};
use crate::{Array, Arrays, Axis, Call, Error, Job, Local, Outline, Plan, Result, Stat, Table, Window, Yields};
use runs::{Finding, Run};

/// A table of the local maxima, with their indices and their `value`, in raster order.
///
/// A *plateau* is a connected set of equal voxels. It is a peak if nothing is higher beside any of them, or within the window
/// around any. Its point is the voxel nearest its centroid. Of equal peaks within each other's windows, the first is kept.
///
/// ```
/// use voxlane::{Array, Arrays, Call, Job, Options, Outline, Peaks, Source, Window};
///
/// let line = Array::from_slice(&[0u8, 5, 5, 5, 1, 4, 0, 0, 3, 0], &[10])?;
/// let plan = Peaks::new(Window::ball(2.0)).plan(&Call::new(Outline::of(&line, None)))?;
/// let peaks = plan.table(Arrays::of(&line as &dyn Source), Options::new())?;
/// assert_eq!(peaks.column("x").unwrap().as_slice::<i64>().unwrap(), [2, 8]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Peaks {
    window: Window,
    spacing: Option<Vec<f64>>,
    above: Option<f64>,
}

impl Peaks {
    /// Its plan may have a mask.
    pub fn new(window: Window) -> Self {
        Self { window, spacing: None, above: None }
    }

    /// As [`Local::spacing`].
    pub fn spacing(self, spacing: &[f64]) -> Self {
        Self { spacing: Some(spacing.into()), ..self }
    }

    /// Only higher peaks count. By default that is the least value of their frame.
    pub fn above(self, level: f64) -> Self {
        Self { above: Some(level), ..self }
    }
}

impl Job for Peaks {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("peaks", &["mask"])?;
        if self.above.is_some_and(f64::is_nan) {
            return Err(Error::argument("above", "NaN is no level; give a number"));
        }
        let (image, axes) = call.window(None, self.window.extents(), self.spacing.as_deref())?;
        let framing = Framing::along(image, axes);
        let (Framing { image, axes, order }, stack, keys) = (&framing, framing.stack(), Keys(framing.image.dtype));

        // The maximum of the keys, with the axes in the order of the work.
        let meta = Some(image.meta().keeping(order));
        let mut inner = Call::new(Outline { shape: stack.shape.clone(), dtype: keys.dtype(), meta });
        let places = Vec::from_iter(axes.iter().filter_map(|axis| order.iter().position(|own| own == axis)));
        inner.axes = Some(places.iter().map(|&place| Axis::Number(place as isize)).collect());
        let spacing = self.spacing.as_ref().map(|own| axes::spacing(Some(own), axes, order.len())).transpose()?;
        let spacing = spacing.map(|steps| inner.spread(&places, &steps));
        let local = spacing.iter().fold(Local::new(self.window.clone(), &[Stat::Max]), |job, steps| job.spacing(steps));
        let (maximum, footprint) = (local.plan(&inner)?, Box::new(local.footprint(&inner)?));
        let Fusion::Stencil(stencil) = maximum.fusion else { unreachable!("local is a stencil") };

        let names = framing.split().1.iter().map(|&axis| image.meta().name(axis)).collect();
        let naming = Naming::of_frames(image, framing.split().0);
        let task = Seeking { stack, keys, stencil, footprint, above: self.above, names };
        let mut plan = framing.plan(call, "peaks", Running(task))?;
        (plan.yields, plan.naming, plan.warnings) = (Yields::Table, Some(naming), maximum.warnings);
        Ok(plan)
    }
}

/// Whether an offset along z, y and x lies in the window.
type Footprint = Box<dyn Fn([isize; 3]) -> bool + Send + Sync>;

struct Seeking {
    stack: Stack,
    keys: Keys,
    stencil: Arc<dyn Stencil + Send>,
    footprint: Footprint,
    above: Option<f64>,
    /// Those of a frame's axes.
    names: Vec<String>,
}

struct Search<'a> {
    job: &'a Seeking,
    inputs: usize,
    chunk: Vec<usize>,
    /// For each frame, the highest key that is no peak.
    floors: Vec<u64>,
    /// For the keys and their maxima.
    buffers: Option<[Memory; 2]>,
    runs: Vec<Run>,
}

impl Search<'_> {
    /// A box, and what lies within a margin of it.
    fn around(&self, block: &Region, margin: &[usize]) -> Region {
        let start = Vec::from_iter(block.start.iter().zip(margin).map(|(at, margin)| at.saturating_sub(*margin)));
        let len =
            |axis: usize| self.shape()[axis].min(block.start[axis] + block.shape[axis] + margin[axis]) - start[axis];
        Region { shape: (0..start.len()).map(len).collect(), start }
    }

    fn neighbours(&self) -> Vec<usize> {
        (0..self.shape().len()).map(|axis| usize::from(axis >= self.job.stack.leading().len())).collect()
    }

    fn largest(&self, tile: &[usize]) -> Vec<usize> {
        self.halo().iter().enumerate().map(|(axis, halo)| self.shape()[axis].min(tile[axis] + 2 * halo)).collect()
    }
}

impl Blockwise for Search<'_> {
    fn shape(&self) -> &[usize] {
        &self.job.stack.shape
    }

    fn halo(&self) -> Vec<usize> {
        self.job.stencil.halo().iter().zip(self.neighbours()).map(|(halo, more)| halo + more).collect()
    }

    fn chunk(&self) -> Option<Vec<usize>> {
        Some(self.chunk.clone())
    }

    fn reads(&self, block: &Region) -> Vec<Read> {
        super::cutting::reads(&self.around(block, &self.halo()), self.inputs)
    }

    fn largest_reads(&self, tile: &[usize]) -> Vec<(usize, Vec<usize>)> {
        std::iter::repeat_n(self.largest(tile), self.inputs).enumerate().collect()
    }

    fn held(&self, tile: &[usize]) -> usize {
        self.largest(tile).iter().product::<usize>().saturating_mul(2 * self.job.keys.dtype().size())
    }

    fn allows(&self, session: &Session<'_>, tile: &[usize]) -> bool {
        let most =
            if session.engine.gpu().is_some() { run::gpu_step(self.job.stencil.gpu_seconds()) } else { LARGEST_BLOCK };
        self.largest(tile).iter().product::<usize>() <= LARGEST_BLOCK && tile.iter().product::<usize>() <= most
    }

    fn prefers_smaller(&self, session: &Session<'_>, tile: &[usize]) -> bool {
        // Fresh pages cost more than halos.
        let voxels = tile.iter().product::<usize>();
        session.engine.gpu().is_none()
            && voxels > session.engine.threads() << 21
            && self.largest(tile).iter().product::<usize>() < voxels * 9 / 8
    }

    fn prepare(&mut self, session: &Session<'_>, tile: &[usize]) -> Result<()> {
        let allocate = || session.allocate(self.job.keys.dtype(), self.largest(tile).iter().product());
        self.buffers = Some([allocate()?, allocate()?]);
        Ok(())
    }

    fn compute(
        &mut self,
        session: &Session<'_>,
        block: &Region,
        inputs: &[Resident<'_>],
        _: &mut [Room<'_>],
    ) -> Result<()> {
        let (read, near, Seeking { stack, stencil, .. }) =
            (self.around(block, &self.halo()), self.around(block, &self.neighbours()), self.job);
        let (dtype, [keys, tops]) = (self.job.keys.dtype(), self.buffers.as_mut().expect("it is prepared"));
        let (mut keys, mut tops) = (keys.room(read.len() * dtype.size())?, tops.room(read.len() * dtype.size())?);
        let (mut keys, mut tops) = (keys.holding(dtype, &read.shape)?, tops.holding(dtype, &read.shape)?);
        // SAFETY: the inputs are resident.
        unsafe { Reader::new(&inputs[0], inputs.get(1)).fill(session, &mut keys) }?;
        let (start, muted) = (near.start_in(&read.start), session.monitor.muted());
        let maxima = tops.slice(&Region::new(&start, &near.shape));
        let arrays = Block { input: keys.written(), mask: None, start, origin: near.start };
        run::compute_block(&**stencil, (session.engine, session.cpu()), arrays, &mut [maxima])?;
        drop(muted);

        let (own, steps) = (stack.of(&read.shape), flat_steps(&stack.shape));
        let in_whole =
            |at: Vec<usize>| (0..at.len()).map(|axis| (read.start[axis] + at[axis]) * steps[axis]).sum::<usize>();
        let floors = Indices(own.leading().into()).iter().map(in_whole).collect::<Vec<_>>();
        let floors =
            Vec::from_iter(floors.iter().map(|first| self.floors[first / stack.frame().iter().product::<usize>()]));
        let core = [stack.zyx(&block.start_in(&read.start), 0), stack.zyx(&block.shape, 1)];
        let found = Finding::new([&keys.written(), &tops.written()], own.sides(), core, &floors).runs(session)?;
        let places = Indices(read.shape.clone());
        self.runs.add_all(
            found.into_iter().map(|run| Run { first: in_whole(places.get(run.first as usize)) as u64, ..run }),
        );
        session.advance(0.8 * block.len() as f64 / stack.voxels() as f64)
    }
}

impl Seeking {
    fn runs(&self, session: &Session<'_>, arrays: &Arrays<Input<'_>>) -> Result<Vec<Run>> {
        let floors = match self.above {
            _ if self.stack.voxels() == 0 => return Ok(Vec::new()),
            Some(level) => memory::filled(self.keys.up_to(level), self.stack.frames()),
            None => memory::collect(
                Scans::new(session, &self.stack, arrays).survey(false, 0.2)?.iter().map(|own| own.least()),
            ),
        };
        let mut executor = Executor::new(session, [arrays.input].into_iter().chain(arrays.mask));
        let (inputs, chunk) = (1 + usize::from(arrays.mask.is_some()), executor.input(0).chunk());
        let mut search = Search { job: self, inputs, chunk, floors, buffers: None, runs: Vec::new() };
        executor.blocks(&mut search, &mut Results::none()).map(|()| search.runs)
    }
}

impl Task for Seeking {
    fn stack(&self) -> &Stack {
        &self.stack
    }

    fn cost(&self) -> Cost {
        self.stack.cost(
            "peaks",
            [2e-9 + self.stencil.cpu_seconds(), 2e-11 + self.stencil.gpu_seconds()],
            2 * self.keys.0.size(),
        )
    }

    fn run(&self, session: &Session<'_>, arrays: Arrays<Input<'_>>, _: Results<'_, '_>) -> Result<Option<Table>> {
        let (sides, reach) = (self.stack.sides(), self.stack.zyx(self.stencil.halo(), 0));
        let peaks =
            plateaus::apart(plateaus::points(self.runs(session, &arrays)?, sides), sides, reach, &self.footprint);
        let column = |of: &dyn Fn(usize) -> usize| {
            Array::from_slice(&memory::collect(peaks.iter().map(|peak| of(peak.voxel) as i64)), &[peaks.len()])
        };
        let (frame, mut columns) = (self.stack.frame(), Vec::new());
        if !self.stack.leading().is_empty() {
            columns.push(("frame".into(), column(&|voxel| voxel / frame.iter().product::<usize>())?));
        }
        for ((name, step), len) in self.names.iter().zip(flat_steps(frame)).zip(frame) {
            columns.push((name.clone(), column(&|voxel| voxel / step % len)?));
        }
        let dtype = self.keys.0.widened();
        let mut values = Array::zeros(dtype, &[peaks.len()])?;
        for (value, peak) in values.as_bytes_mut().chunks_mut(dtype.size()).zip(&peaks) {
            value.copy_from_slice(&self.keys.bits(peak.key).to_le_bytes()[..dtype.size()]);
        }
        columns.push(("value".into(), values));
        Table::new(columns).map(Some)
    }
}
