//! Jobs on sources and sinks in host memory or in files.
//!
//! Arrays in memory are one block on the CPU. Anything else goes through a few *lanes*: threads that each read a
//! block, compute it and write it, with buffers and a CUDA stream of their own. While one lane computes, the others
//! read, transfer and write.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use rayon::ThreadPool;

use super::blocks::Span;
use super::{Block, Cpu, Device, Job, Monitor, Options, Sink, Source, Tiling, device, gpu_step};
use crate::array::Indices;
use crate::cpu::{Level, threads};
use crate::cuda::{Gpu, GpuView, Staging};
use crate::{Array, DType, Error, Layout, Result, View, ViewMut};

const LANES: usize = 3;
/// Beyond this, larger blocks save little halo, and leave less to overlap.
const LARGEST_BLOCK: usize = 256 << 20;
/// The alignment of each array in a lane's buffer.
const ALIGN: usize = 256;

/// A mask, which is repeated along the axes of the input that it lacks.
pub(crate) struct Mask<'a> {
    pub source: &'a dyn Source,
    /// For each of its axes, the input's.
    pub axes: Vec<usize>,
}

/// Whether the CPU's kernels work well on this layout as it is.
fn suits_kernels(layout: &Layout) -> bool {
    let strides = layout.shape.iter().zip(&layout.strides).filter(|(len, stride)| **len > 1 && **stride != 0);
    let strides: Vec<usize> = strides.map(|(_, stride)| stride.unsigned_abs()).collect();
    !layout.swapped && strides.iter().min() == strides.last()
}

/// Runs `job`, whose arguments are checked already, and returns the device it ran on.
pub(crate) fn run(
    job: &dyn Job,
    input: &dyn Source,
    mask: Option<&Mask<'_>>,
    sinks: &mut [&mut dyn Sink],
    options: &Options<'_>,
) -> Result<Device> {
    let level = options.level.map_or_else(Level::chosen, Ok)?;
    let pool = threads::pool(threads::count(options.threads)?)?;
    let shape = input.shape();
    let voxels = Layout::c_order(DType::F64, shape)?.len();
    let output_types: Vec<DType> = sinks.iter().map(|sink| sink.dtype()).collect();
    let bytes = voxels.saturating_mul(output_types.iter().map(|t| t.size()).sum::<usize>() + input.dtype().size());
    let gpu = device::choose(options.device, job, voxels, bytes, pool.current_num_threads())?;
    let device = gpu.map_or(Device::Cpu, |gpu| Device::Cuda(gpu.ordinal()));
    if voxels == 0 {
        return Ok(device);
    }
    let monitor = Monitor::new(voxels);
    let mut cpu = Cpu { level, scratch: options.budget(), most_scratch: options.ceiling(), monitor: &monitor };
    let (sender, outcomes) = mpsc::channel();

    if gpu.is_none()
        && let Some((block, mut outputs)) = in_place(input, mask, sinks)
    {
        return pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(job.on_cpu(&block, &mut outputs, &cpu))));
            // A caller that is one of the pool's threads must help, or a pool of one would never start.
            while pool.current_thread_index().is_some() && pool.yield_local() == Some(rayon::Yield::Executed) {}
            monitor.watch(outcomes, options.progress).map(|()| device)
        });
    }

    // On the CPU, half of the budget is for blocks and half for the kernels' scratch.
    let for_blocks = if gpu.is_some() { cpu.scratch } else { cpu.scratch / 2 };
    cpu.scratch -= for_blocks;
    cpu.most_scratch -= for_blocks;
    let mut lanes = Lanes {
        job,
        input,
        mask,
        output_types,
        sinks: Mutex::new(sinks),
        tiling: Tiling::new(shape, shape),
        next: AtomicUsize::new(0),
        pool,
        cpu,
        computing: Mutex::new(()),
    };
    lanes.cut(for_blocks, gpu.map_or(usize::MAX, |_| gpu_step(job)))?;
    std::thread::scope(|scope| {
        for _ in 0..LANES.min(lanes.tiling.len()) {
            let (sender, lanes) = (sender.clone(), &lanes);
            scope.spawn(move || drop(sender.send(threads::using(&lanes.pool, || lanes.run(gpu)))));
        }
        drop(sender);
        monitor.watch(outcomes, options.progress).map(|()| device)
    })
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

/// What the lanes of one job share.
struct Lanes<'a, 's> {
    job: &'a dyn Job,
    input: &'a dyn Source,
    mask: Option<&'a Mask<'a>>,
    output_types: Vec<DType>,
    sinks: Mutex<&'a mut [&'s mut dyn Sink]>,
    tiling: Tiling,
    next: AtomicUsize,
    pool: Arc<ThreadPool>,
    cpu: Cpu<'a>,
    /// Held by the lane that has the CPU's threads and scratch.
    computing: Mutex<()>,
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

impl Lanes<'_, '_> {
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

    /// Sizes the blocks so that all lanes together keep to `budget`.
    fn cut(&mut self, budget: usize, most_voxels: usize) -> Result<()> {
        let whole = self.input.shape();
        let share = (budget / LANES).min(LARGEST_BLOCK);
        let fits = |tile: &[usize]| self.block_bytes(tile) <= share && tile.iter().product::<usize>() <= most_voxels;
        let mut tiling = self.tiling.clone();
        if !tiling.shrink_until(self.job.halo(), fits) {
            return Err(Error::too_little_memory(2 * LANES * self.block_bytes(&tiling.tile)));
        }
        self.tiling = Tiling::new(whole, &tiling.tile);
        Ok(())
    }

    /// One lane: takes blocks until there are none left.
    fn run(&self, gpu: Option<&'static Gpu>) -> Result<()> {
        let bytes = self.block_bytes(&self.tiling.tile);
        let _current = gpu.map(Gpu::enter).transpose()?;
        let mut staging = gpu.map(|gpu| Staging::new(gpu, bytes)).transpose()?;
        let mut plain = Array::zeros(DType::U8, &[if gpu.is_some() { 0 } else { bytes }])?;
        let (whole, halo) = (self.input.shape(), self.job.halo());
        loop {
            self.cpu.monitor.check()?;
            let number = self.next.fetch_add(1, Relaxed);
            if number >= self.tiling.len() {
                return Ok(());
            }
            let (origin, shape) = self.tiling.get(number);
            let span = |axis: usize| Span::around(origin[axis], shape[axis], halo[axis], whole[axis], self.job.wraps());
            let spans: Vec<Span> = (0..whole.len()).map(span).collect();
            let haloed: Vec<usize> = spans.iter().map(|span| span.len).collect();
            let start: Vec<usize> = spans.iter().map(|span| span.start).collect();
            let layouts = self.layouts(&haloed, &shape);
            let inputs = layouts.len() - self.output_types.len();

            let mut arrays = carve(staging.as_mut().map_or(plain.as_bytes_mut(), Staging::host), &layouts)?;
            read(self.input, &spans, &mut arrays[0])?;
            if let Some(mask) = self.mask {
                read(mask.source, &pick(&spans, &mask.axes), &mut arrays[1])?;
            }
            self.cpu.monitor.check()?;

            let arrays = if let Some(staging) = &mut staging {
                let mut ends = vec![0];
                layouts.iter().for_each(|layout| ends.push(ends[ends.len() - 1] + padded_bytes(layout)));
                let views: Vec<GpuView> =
                    layouts.iter().zip(&ends).map(|(layout, &at)| staging.view(at, layout)).collect();
                let mask = self.mask.map(|mask| views[1].repeated(&mask.axes, &haloed));
                let block = Block { input: views[0].clone(), mask, start, origin: origin.clone() };
                let work = |stream: &_| self.job.on_gpu(&block, &views[inputs..], stream);
                staging.round_trip(0..ends[inputs], work, ends[inputs]..ends[layouts.len()])?;
                self.cpu.monitor.advance(shape.iter().product());
                carve(staging.host(), &layouts)?
            } else {
                let mut arrays = carve(plain.as_bytes_mut(), &layouts)?;
                let (inputs, outputs) = arrays.split_at_mut(inputs);
                let mask = self.mask.map(|mask| inputs[1].view().repeated(&mask.axes, &haloed));
                let block = Block { input: inputs[0].view(), mask, start, origin: origin.clone() };
                let _turn = self.computing.lock().unwrap_or_else(PoisonError::into_inner);
                self.pool.install(|| self.job.on_cpu(&block, outputs, &self.cpu))?;
                arrays
            };

            let mut sinks = self.sinks.lock().unwrap_or_else(PoisonError::into_inner);
            for (sink, array) in sinks.iter_mut().zip(&arrays[inputs..]) {
                sink.write(&origin, &array.view())?;
            }
        }
    }
}

fn pick<T: Copy>(all: &[T], axes: &[usize]) -> Vec<T> {
    axes.iter().map(|&axis| all[axis]).collect()
}

/// Reads a box that may wrap around the edges of `source`.
fn read(source: &dyn Source, spans: &[Span], into: &mut ViewMut<'_>) -> Result<()> {
    let pieces: Vec<_> = spans.iter().zip(source.shape()).map(|(span, &whole)| span.pieces(whole)).collect();
    Indices(pieces.iter().map(Vec::len).collect()).iter().try_for_each(|choice| {
        let field = |i: usize| -> Vec<usize> { pieces.iter().zip(&choice).map(|(axis, &c)| axis[c][i]).collect() };
        source.read(&field(0), &mut into.slice_mut(&field(1), &field(2)))
    })
}
