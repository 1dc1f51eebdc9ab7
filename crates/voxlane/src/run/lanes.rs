//! Takes a job through *lanes*: threads that each read a block, compute it and write it, with buffers and a CUDA
//! stream of their own. While one lane computes, the others read, transfer and write.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use rayon::ThreadPool;

use super::batches::Buffers;
use super::blocks::Span;
use super::clock::{self, Phase, timed};
use super::{Block, Cpu, Mask, Options, Sink, Source, Stencil, Tiling, gpu_step};
use crate::array::{Indices, pick};
use crate::cpu::threads;
use crate::cuda::{Gpu, GpuView};
use crate::{DType, Error, Layout, Result, ViewMut};

/// Beyond this, larger blocks save little halo, and leave less to overlap.
const LARGEST_BLOCK: usize = 256 << 20;
/// The alignment of each array in a lane's buffer.
const ALIGN: usize = 256;

/// What the lanes of one job share.
pub(super) struct Lanes<'a, 's> {
    job: &'a dyn Stencil,
    input: &'a dyn Source,
    mask: Option<&'a Mask<'a>>,
    output_types: Vec<DType>,
    sinks: Vec<Mutex<&'a mut &'s mut dyn Sink>>,
    has_chunks: bool,
    pool: Arc<ThreadPool>,
    cpu: Cpu<'a>,
    /// Held by the lane that has the CPU's threads and scratch.
    computing: Mutex<()>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn padded_bytes(layout: &Layout) -> usize {
    (layout.len() * layout.dtype.size()).next_multiple_of(ALIGN)
}

/// Deals out `bytes` to arrays of these layouts.
fn carve<'a>(mut bytes: &'a mut [u8], layouts: &[Layout]) -> Result<Vec<ViewMut<'a>>> {
    let view = |layout: &Layout| {
        let part = bytes.split_off_mut(..padded_bytes(layout)).expect("the buffer was sized for the largest block");
        ViewMut::from_bytes(part, layout.clone())
    };
    layouts.iter().map(view).collect()
}

impl<'a, 's> Lanes<'a, 's> {
    pub fn new(
        job: &'a dyn Stencil,
        input: &'a dyn Source,
        mask: Option<&'a Mask<'a>>,
        sinks: &'a mut [&'s mut dyn Sink],
        pool: Arc<ThreadPool>,
        cpu: Cpu<'a>,
    ) -> Self {
        let output_types = sinks.iter().map(|sink| sink.dtype()).collect();
        let has_chunks = sinks.iter().all(|sink| sink.chunk_shape().is_some());
        let sinks = sinks.iter_mut().map(Mutex::new).collect();
        Self { job, input, mask, output_types, sinks, has_chunks, pool, cpu, computing: Mutex::new(()) }
    }

    /// Runs the job with buffers of at most `budget` bytes together, or less if the GPU has no room for that.
    pub fn run(&self, gpu: Option<&'static Gpu>, mut budget: usize, options: &Options<'_>) -> Result<()> {
        let _current = gpu.map(Gpu::enter).transpose()?;
        // One for each stage that can work beside the others.
        let lanes = if gpu.is_some() { 4 } else { 3 };
        let mut shortage = None;
        let (tiling, mut buffers) = loop {
            let tiling = self.cut(budget, lanes, gpu).map_err(|error| shortage.take().unwrap_or(error))?;
            let (lanes, bytes) = (lanes.min(tiling.len()), self.block_bytes(&tiling.tile));
            match (0..lanes).map(|_| Buffers::new(gpu, bytes)).collect::<Result<Vec<_>>>() {
                Err(error @ Error::Memory(_)) => (shortage, budget) = (Some(error), lanes * bytes / 2),
                buffers => break (tiling, buffers?),
            }
        };
        // One brief block is not worth a thread.
        let voxels = tiling.tile.iter().product::<usize>() as f64;
        if gpu.is_some()
            && tiling.len() == 1
            && self.input.as_view().is_some()
            && voxels * self.job.gpu_seconds() < 0.01
        {
            threads::using(&self.pool, || self.take(tiling.get(0), &mut buffers[0]))?;
            return self.cpu.monitor.report(options.progress);
        }
        let (next, (sender, outcomes)) = (AtomicUsize::new(0), mpsc::channel());
        std::thread::scope(|scope| {
            for (started, mut buffers) in buffers.into_iter().enumerate() {
                let (sender, tiling, next) = (sender.clone(), &tiling, &next);
                let lane = move || {
                    let _current = gpu.map(Gpu::enter).transpose()?;
                    let numbers =
                        std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&n| n < tiling.len());
                    let outcome =
                        numbers.map(|number| tiling.get(number)).try_for_each(|block| self.take(block, &mut buffers));
                    drop(buffers);
                    outcome
                };
                let (clock, lane) = (clock::current(), || threads::using(&self.pool, || self.cpu.monitor.heeded(lane)));
                let lane = move || sender.send(clock::using(clock, Phase::Idle, lane)).or(Ok(()));
                // One lane can do all the work.
                if let (0, Err(error)) = (started, threads::spawn(scope, lane)) {
                    return Err(error);
                }
            }
            drop(sender);
            self.cpu.monitor.watch(outcomes, options.progress)
        })
    }

    /// The arrays of a block: the input, the mask if there is one, and the outputs.
    fn layouts(&self, haloed: &[usize], shape: &[usize]) -> Vec<Layout> {
        let dense =
            |dtype, shape: &[usize]| Layout::c_order(dtype, shape).expect("a block is no larger than its array");
        let mask = self.mask.map(|mask| dense(mask.source.dtype(), &pick(haloed, &mask.axes)));
        let outputs = self.output_types.iter().map(|&dtype| dense(dtype, shape));
        std::iter::once(dense(self.input.dtype(), haloed)).chain(mask).chain(outputs).collect()
    }

    /// The most bytes that a block of this shape takes.
    fn block_bytes(&self, shape: &[usize]) -> usize {
        let (whole, halo) = (self.input.shape(), self.job.halo());
        let haloed: Vec<usize> = (0..shape.len()).map(|axis| whole[axis].min(shape[axis] + 2 * halo[axis])).collect();
        self.layouts(&haloed, shape).iter().map(padded_bytes).fold(0, usize::saturating_add)
    }

    /// Sizes the blocks so that all lanes together keep to `budget`, in whole chunks of the sinks or else of the
    /// input if that fits.
    fn cut(&self, budget: usize, lanes: usize, gpu: Option<&Gpu>) -> Result<Tiling> {
        let (whole, halo) = (self.input.shape(), self.job.halo());
        let (share, most_voxels) =
            ((budget / lanes).min(LARGEST_BLOCK), gpu.map_or(usize::MAX, |_| gpu_step(self.job)));
        let fits = |tile: &[usize]| self.block_bytes(tile) <= share && tile.iter().product::<usize>() <= most_voxels;
        let written = self.sinks.iter().find_map(|sink| lock(sink).chunk_shape());
        // A halo reaches into the next chunks of the input wherever the block ends.
        let without_halo =
            |chunk: Vec<usize>| chunk.iter().zip(halo).map(|(&side, &halo)| if halo == 0 { side } else { 1 }).collect();
        let chunks = written.into_iter().chain(self.input.chunk_shape().map(without_halo));
        let mut chunks = chunks.filter(|chunk| chunk.len() == whole.len() && !chunk.contains(&0));
        if let Some(tiling) = chunks.find_map(|chunk| Tiling::of_chunks(whole, &chunk, halo, fits)) {
            return Ok(tiling);
        }
        let mut tiling = Tiling::new(whole, whole);
        if !tiling.shrink_until(halo, fits) {
            return Err(Error::too_little_memory(2 * lanes * self.block_bytes(&tiling.tile)));
        }
        Ok(Tiling::new(whole, &tiling.tile))
    }

    /// Reads, computes and writes the block at `origin`, unless the sinks hold it already.
    fn take(&self, (origin, shape): (Vec<usize>, Vec<usize>), buffers: &mut Buffers) -> Result<()> {
        let monitor = self.cpu.monitor;
        monitor.check()?;
        // A sink that is busy is waited for only if it may have chunks from an earlier run.
        if self.has_chunks && self.sinks.iter().all(|sink| lock(sink).holds(&origin, &shape)) {
            monitor.advance(shape.iter().product());
            return Ok(());
        }
        let (whole, halo) = (self.input.shape(), self.job.halo());
        let span = |axis: usize| Span::around(origin[axis], shape[axis], halo[axis], whole[axis], self.job.wraps());
        let spans: Vec<Span> = (0..whole.len()).map(span).collect();
        let haloed: Vec<usize> = spans.iter().map(|span| span.len).collect();
        let start: Vec<usize> = spans.iter().map(|span| span.start).collect();
        let layouts = self.layouts(&haloed, &shape);
        let inputs = layouts.len() - self.output_types.len();

        let mut arrays = carve(buffers.host(), &layouts)?;
        read(self.input, &spans, &mut arrays[0])?;
        if let Some(mask) = self.mask {
            read(mask.source, &pick(&spans, &mask.axes), &mut arrays[1])?;
        }
        monitor.check()?;

        if let Buffers::Staged(staging) = buffers {
            let mut ends = vec![0];
            layouts.iter().for_each(|layout| ends.push(ends[ends.len() - 1] + padded_bytes(layout)));
            let views: Vec<GpuView> = layouts.iter().zip(&ends).map(|(layout, &at)| staging.view(at, layout)).collect();
            let mask = self.mask.map(|mask| views[1].repeated(&mask.axes, &haloed));
            let block = Block { input: views[0].clone(), mask, start, origin: origin.clone() };
            let work = |stream: &_| self.job.on_gpu(&block, &views[inputs..], stream);
            staging.round_trip(0..ends[inputs], work, ends[inputs]..ends[layouts.len()])?;
            monitor.advance(shape.iter().product());
        } else {
            let mut arrays = carve(buffers.host(), &layouts)?;
            let (inputs, outputs) = arrays.split_at_mut(inputs);
            let mask = self.mask.map(|mask| inputs[1].view().repeated(&mask.axes, &haloed));
            let block = Block { input: inputs[0].view(), mask, start, origin: origin.clone() };
            let _turn = lock(&self.computing);
            timed(Phase::Kernel, || super::planar::compute(self.job, &block, outputs, &self.cpu))?;
        }

        let arrays = carve(buffers.host(), &layouts)?;
        self.sinks.iter().zip(&arrays[inputs..]).try_for_each(|(sink, array)| lock(sink).write(&origin, &array.view()))
    }
}

/// Reads a box that may wrap around the edges of `source`.
fn read(source: &dyn Source, spans: &[Span], into: &mut ViewMut<'_>) -> Result<()> {
    let pieces: Vec<_> = spans.iter().zip(source.shape()).map(|(span, &whole)| span.pieces(whole)).collect();
    Indices(pieces.iter().map(Vec::len).collect()).iter().try_for_each(|choice| {
        let field = |i: usize| -> Vec<usize> { pieces.iter().zip(&choice).map(|(axis, &c)| axis[c][i]).collect() };
        timed(Phase::Read, || source.read(&field(0), &mut into.slice_mut(&field(1), &field(2))))
    })
}
