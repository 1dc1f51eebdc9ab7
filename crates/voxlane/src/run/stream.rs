//! Jobs on sources and sinks in host memory or in files.
//!
//! Arrays in memory are one block on the CPU. Anything else goes through [`Lanes`].

use std::sync::mpsc;

use super::budget::Budget;
use super::lanes::Lanes;
use super::{Block, Cost, Cpu, Device, Job, Monitor, Options, Sink, Source, device};
use crate::cpu::{Level, threads};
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
    let bytes =
        voxels.saturating_mul(sinks.iter().map(|sink| sink.dtype().size()).sum::<usize>() + input.dtype().size());
    let [cpu_seconds, gpu_seconds] = [job.cpu_seconds(), job.gpu_seconds()].map(|each| each * voxels as f64);
    let gpu = device::choose(options.device, Cost { cpu_seconds, gpu_seconds, bytes }, pool.current_num_threads())?;
    let device = gpu.map_or(Device::Cpu, |gpu| Device::Cuda(gpu.ordinal()));
    if voxels == 0 {
        return Ok(device);
    }
    let monitor = Monitor::new(voxels);
    let in_memory = input.as_view().is_some() && sinks.iter_mut().all(|sink| sink.as_view_mut().is_some());
    let budget = Budget::new(options.memory, in_memory.then_some(bytes));
    let mut cpu = Cpu { level, scratch: budget.usual, most_scratch: budget.most, monitor: &monitor };

    if gpu.is_none()
        && let Some((block, mut outputs)) = in_place(input, mask, sinks)
    {
        let (sender, outcomes) = mpsc::channel();
        return pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(job.on_cpu(&block, &mut outputs, &cpu))));
            // A caller that is one of the pool's threads must help, or a pool of one would never start.
            while pool.current_thread_index().is_some() && pool.yield_local() == Some(rayon::Yield::Executed) {}
            monitor.watch(outcomes, options.progress).map(|()| device)
        });
    }

    // On the CPU, half of the budget is for blocks and half for the kernels' scratch.
    let for_blocks = if gpu.is_some() && !job.needs_gpu_scratch() { cpu.scratch } else { cpu.scratch / 2 };
    cpu.scratch -= for_blocks;
    cpu.most_scratch -= for_blocks;
    Lanes::new(job, input, mask, sinks, pool, cpu).run(gpu, for_blocks, options).map(|()| device)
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
