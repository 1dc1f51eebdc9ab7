//! Jobs with a window, on sources and sinks in host memory or in files.

use super::tiling::Span;
use super::{Block, Blockwise, Cost, Device, Engine, Executor, Input, Once, Options, Read, Region, Resident, Results};
use super::{Room, Session, Sink, Source, Stencil, gpu_step};
use crate::{Arranged, Arrangement, DType, Layout, Result, View, ViewMut};

/// A mask, which is repeated along the axes of the input that it lacks.
pub(crate) struct Mask<'a> {
    pub source: &'a dyn Source,
    /// For each of its axes, the input's.
    pub axes: Vec<usize>,
}

impl Mask<'_> {
    /// With the axes of an input of this shape, and the length 1 where it repeats.
    pub fn spread(&self, shape: &[usize]) -> Arranged<'_> {
        let order = (0..shape.len()).map(|axis| self.axes.iter().position(|&own| own == axis));
        Arranged::new(self.source, Arrangement::reordering(self.source.shape(), order))
    }
}

/// Whether the CPU's kernels work well on this layout as it is.
pub(crate) fn suits_kernels(layout: &Layout) -> bool {
    let strides = layout.shape.iter().zip(&layout.strides).filter(|(len, stride)| **len > 1 && **stride != 0);
    let strides: Vec<usize> = strides.map(|(_, stride)| stride.unsigned_abs()).collect();
    !layout.swapped && strides.iter().min() == strides.last()
}

/// Runs `job`, whose arguments are checked already, and returns the device it ran on.
pub(crate) fn run(
    job: &dyn Stencil,
    input: &dyn Source,
    mask: Option<&Mask<'_>>,
    sinks: &mut [&mut dyn Sink],
    options: &Options<'_>,
) -> Result<Device> {
    let shape = input.shape();
    let voxels = Layout::c_order(DType::F64, shape)?.len();
    let bytes =
        voxels.saturating_mul(sinks.iter().map(|sink| sink.dtype().size()).sum::<usize>() + input.dtype().size());
    let [cpu_seconds, gpu_seconds] = [job.cpu_seconds(), job.gpu_seconds()].map(|each| each * voxels as f64);
    let cost = Cost::new(job.name(), [cpu_seconds, gpu_seconds], bytes, 4.0);
    let in_memory = input.as_view().is_some() && sinks.iter_mut().all(|sink| sink.as_view_mut().is_some());
    let mut sinks = Once::all(sinks);
    let attempt = |session: &Session<'_>| {
        let mut sinks = Once::again(&mut sinks);
        if voxels > 0
            && let Some(cpu) = session.cpu()
            && let Some((block, mut outputs)) = in_place(input, mask, &mut sinks)
        {
            return super::planar::compute(job, &block, &mut outputs, &cpu);
        }
        let mask = mask.map(|mask| mask.spread(shape));
        let inputs = [input].into_iter().chain(mask.as_ref().map(|mask| mask as &dyn Source));
        let mut executor = Executor::new(session, inputs.map(Input::Host));
        executor.copy_unless(|layout| suits_kernels(layout) && !job.wraps());
        let mut results = Results::Sinks(&mut sinks).in_place_if(session, suits_kernels);
        executor.blocks(&mut Haloed { job, input, inputs: 1 + usize::from(mask.is_some()) }, &mut results)
    };
    Session::on_host(options, (voxels, cost, in_memory), attempt).map(|((), device)| device)
}

/// Computes the box of `outputs` that starts at `origin` of the whole array and at `start` of `input`. On the CPU, it
/// reports its voxels to `cpu`'s monitor.
pub(crate) fn compute_block(
    job: &dyn Stencil,
    (engine, cpu): (Engine<'_>, Option<super::Cpu<'_>>),
    Block { input, mask, start, origin }: Block<Resident<'_>>,
    outputs: &mut [Room<'_>],
) -> Result<()> {
    if let Engine::Gpu(stream) = engine {
        let block = Block { input: input.on_gpu(), mask: mask.map(|mask| mask.on_gpu()), start, origin };
        return job.on_gpu(&block, &Vec::from_iter(outputs.iter().map(Room::on_gpu)), stream);
    }
    let block = Block { input: input.on_host(), mask: mask.map(|mask| mask.on_host()), start, origin };
    let mut outputs = outputs.iter_mut().map(Room::on_host).collect::<Result<Vec<_>>>()?;
    super::planar::compute(job, &block, &mut outputs, &cpu.expect("the engine is the CPU"))
}

/// A stencil alone, with its input and perhaps a mask.
struct Haloed<'a> {
    job: &'a dyn Stencil,
    input: &'a dyn Source,
    inputs: usize,
}

impl Haloed<'_> {
    fn spans(&self, Region { start, shape }: &Region) -> impl Iterator<Item = Span> {
        let (whole, halo) = (self.input.shape(), self.job.halo());
        (0..whole.len())
            .map(move |axis| Span::around(start[axis], shape[axis], halo[axis], whole[axis], self.job.wraps()))
    }
}

impl Blockwise for Haloed<'_> {
    fn shape(&self) -> &[usize] {
        self.input.shape()
    }

    fn halo(&self) -> Vec<usize> {
        self.job.halo().into()
    }

    /// A halo reaches into the next chunks wherever the block ends.
    fn chunk(&self) -> Option<Vec<usize>> {
        let chunk = self.input.chunk_shape()?;
        Some(chunk.iter().zip(self.job.halo()).map(|(&side, &halo)| if halo == 0 { side } else { 1 }).collect())
    }

    fn reads(&self, block: &Region) -> Vec<Read> {
        let (start, shape) = self.spans(block).map(|span| (span.first, span.len)).unzip();
        std::iter::repeat_n(Region { start, shape }, self.inputs).enumerate().collect()
    }

    fn largest_reads(&self, tile: &[usize]) -> Vec<(usize, Vec<usize>)> {
        let haloed = (0..tile.len()).map(|axis| self.shape()[axis].min(tile[axis] + 2 * self.job.halo()[axis]));
        std::iter::repeat_n(haloed.collect(), self.inputs).enumerate().collect()
    }

    fn allows(&self, session: &Session<'_>, tile: &[usize]) -> bool {
        session.engine.gpu().is_none() || tile.iter().product::<usize>() <= gpu_step(self.job.gpu_seconds())
    }

    fn compute(
        &mut self,
        session: &Session<'_>,
        block: &Region,
        inputs: &[Resident<'_>],
        outputs: &mut [Room<'_>],
    ) -> Result<()> {
        let (start, origin) = (self.spans(block).map(|span| span.start).collect(), block.start.clone());
        let arrays = Block { input: inputs[0].clone(), mask: inputs.get(1).cloned(), start, origin };
        compute_block(self.job, (session.engine, session.cpu()), arrays, outputs)?;
        session.count(if session.engine.gpu().is_some() { block.len() } else { 0 })
    }
}

/// The whole job as one block, if every array is in memory in a suitable layout.
fn in_place<'a>(
    input: &'a dyn Source,
    mask: Option<&'a Mask<'_>>,
    sinks: &'a mut [&mut dyn Sink],
) -> Option<(Block<View<'a>>, Vec<ViewMut<'a>>)> {
    let input = input.as_view().filter(|view| suits_kernels(&view.layout))?;
    let mask = match mask {
        Some(mask) => {
            Some(mask.source.as_view().filter(|view| suits_kernels(&view.layout))?.repeated(&mask.axes, input.shape()))
        }
        None => None,
    };
    let outputs = sinks.iter_mut().map(|sink| sink.as_view_mut().filter(|view| suits_kernels(&view.layout)));
    let start = vec![0; input.shape().len()];
    Some((Block { input, mask, origin: start.clone(), start }, outputs.collect::<Option<_>>()?))
}
