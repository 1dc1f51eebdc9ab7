//! Jobs on arrays that are on the GPU already.

use super::{Block, Monitor, Options, Stencil, Tiling, device, gpu_step, report};
use crate::Result;
use crate::cuda::{GpuStream, GpuView};

/// Queues `job` on the user's stream. A short job returns at once; a long one goes in steps that it waits for,
/// so that it can report progress and be cancelled.
pub(crate) fn run_resident(
    job: &dyn Stencil,
    input: &GpuView,
    mask: Option<GpuView>,
    outputs: &[GpuView],
    stream: &GpuStream,
    options: &Options<'_>,
) -> Result<()> {
    report::resident(options, (job.name(), stream.ordinal()), || {
        let stream = device::open_home(options.device, stream)?;
        let _current = stream.gpu().enter()?;
        let shape = input.shape();
        let monitor = Monitor::new(input.layout.len());
        let mut steps = Tiling::new(shape, shape);
        steps.shrink_until(job.halo(), |tile| tile.iter().product::<usize>() <= gpu_step(job.gpu_seconds()));
        for number in 0..steps.len() {
            let (start, shape) = steps.get(number);
            let outputs: Vec<GpuView> = outputs.iter().map(|output| output.slice(&start, &shape)).collect();
            let block = Block { input: input.clone(), mask: mask.clone(), origin: start.clone(), start };
            job.on_gpu(&block, &outputs, &stream)?;
            if steps.len() > 1 {
                stream.synchronize()?;
            }
            monitor.advance(shape.iter().product());
            monitor.report(options.progress)?;
        }
        Ok(())
    })
}
