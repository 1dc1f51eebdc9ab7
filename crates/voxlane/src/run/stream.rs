//! Jobs on sources and sinks in host memory or in files.
//!
//! Arrays in memory are one block on the CPU. Anything else goes through [`Lanes`].

use super::budget::Budget;
use super::clock::{Phase, timed};
use super::lanes::Lanes;
use super::{Block, Cost, Cpu, Device, Monitor, Once, Options, Sink, Source, Stencil, auto};
use crate::cpu::{Level, threads};
use crate::cuda::Gpu;
use crate::{DType, Layout, Result, View, ViewMut};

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
    job: &dyn Stencil,
    input: &dyn Source,
    mask: Option<&Mask<'_>>,
    sinks: &mut [&mut dyn Sink],
    options: &Options<'_>,
) -> Result<Device> {
    let level = options.level.map_or_else(Level::chosen, Ok)?;
    let pool = threads::pool(threads::count(options.threads)?)?;
    let shape = input.shape();
    let voxels = Layout::c_order(DType::F64, shape)?.len();
    let bytes =
        voxels.saturating_mul(sinks.iter().map(|sink| sink.dtype().size()).sum::<usize>() + input.dtype().size());
    let [cpu_seconds, gpu_seconds] = [job.cpu_seconds(), job.gpu_seconds()].map(|each| each * voxels as f64);
    let (cost, threads) =
        (Cost { job: job.name(), cpu_seconds, gpu_seconds, bytes, kernels: 4.0 }, pool.current_num_threads());
    let in_memory = input.as_view().is_some() && sinks.iter_mut().all(|sink| sink.as_view_mut().is_some());
    let (budget, mut sinks) = (Budget::new(options.memory, in_memory.then_some(bytes)), Once::all(sinks));
    let attempt = |gpu: Option<&'static Gpu>| {
        if voxels == 0 {
            return Ok(());
        }
        let (monitor, mut sinks) = (Monitor::new(voxels), Once::again(&mut sinks));
        let mut cpu = Cpu { level, threads, scratch: budget.usual, most_scratch: budget.most, monitor: &monitor };
        if gpu.is_none()
            && let Some((block, mut outputs)) = in_place(input, mask, &mut sinks)
        {
            let mut work = || {
                timed(Phase::Kernel, || {
                    threads::using(&pool, || super::planar::compute(job, &block, &mut outputs, &cpu))
                })
            };
            return monitor.oversee(cpu_seconds / threads as f64, &pool, options.progress, |_| work());
        }
        // On the CPU, half of the budget is for blocks and half for the kernels' scratch.
        let for_blocks = if gpu.is_some() && !job.needs_gpu_scratch() { cpu.scratch } else { cpu.scratch / 2 };
        cpu.scratch -= for_blocks;
        cpu.most_scratch -= for_blocks;
        Lanes::new(job, input, mask, &mut sinks, pool.clone(), cpu).run(gpu, for_blocks, options)
    };
    auto::run(options, (cost, threads, in_memory), attempt).map(|((), device)| device)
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
