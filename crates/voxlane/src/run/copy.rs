//! The job that changes nothing.

use super::{Block, Cpu, Device, Options, Sink, Source, Stencil, run};
use crate::array::shape_text;
use crate::cuda::{GpuView, Stream};
use crate::{Error, MAX_AXES, Result, View, ViewMut};

/// Copies `from` to `to` block by block, within the memory budget, reading and writing at the same time.
pub fn copy(from: &dyn Source, to: &mut dyn Sink, options: Options<'_>) -> Result<()> {
    if (from.dtype(), from.shape()) != (to.dtype(), to.shape()) {
        let (own, wanted) = (shape_text(to.shape()), shape_text(from.shape()));
        return Err(Error::argument(
            "out",
            format!("it is {own} of {}; give {wanted} of {}", to.dtype(), from.dtype()),
        ));
    }
    run(&Copying(from.shape().len()), from, None, &mut [to], &options.device(Device::Cpu)).map(drop)
}

/// For this many axes.
struct Copying(usize);

impl Stencil for Copying {
    fn name(&self) -> &'static str {
        "copy"
    }

    fn halo(&self) -> &[usize] {
        &[0; MAX_AXES][..self.0]
    }

    fn wraps(&self) -> bool {
        false
    }

    fn cpu_seconds(&self) -> f64 {
        0.0
    }

    fn gpu_seconds(&self) -> f64 {
        f64::INFINITY
    }

    fn on_cpu(&self, block: &Block<View<'_>>, outputs: &mut [ViewMut<'_>], cpu: &Cpu<'_>) -> Result<()> {
        outputs[0].copy_from(&block.input);
        cpu.monitor.advance(block.input.layout.len());
        Ok(())
    }

    fn on_gpu(&self, _: &Block<GpuView>, _: &[GpuView], _: &Stream) -> Result<()> {
        Err(Error::argument("device", "a copy between host arrays has no use for a GPU; use cpu"))
    }
}
