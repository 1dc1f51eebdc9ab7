//! The job that changes nothing.

use super::{Block, Cpu, Device, Monitor, Options, Sink, Source, Stencil, Tiling, run};
use crate::array::shape_text;
use crate::cpu::threads;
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
    if let Some(view) = from.as_view().filter(|view| view.as_bytes().is_some() && to.chunk_shape().is_none()) {
        return hand_over(&view, to, &options);
    }
    run(&Copying(from.shape().len()), from, None, &mut [to], &options.device(Device::Cpu)).map(drop)
}

/// Lends the parts of a dense array to the sink, without a buffer in between.
fn hand_over(from: &View<'_>, to: &mut dyn Sink, options: &Options<'_>) -> Result<()> {
    const PART: usize = 16 << 20;
    /// Bytes a second, roughly.
    const RATE: f64 = 1e9;

    let (pool, size) = (threads::pool(threads::count(options.threads)?)?, from.dtype().size());
    let (monitor, mut tiling) = (Monitor::new(from.layout.len()), Tiling::new(from.shape(), from.shape()));
    for axis in 0..tiling.tile.len() {
        let inner = size * from.shape()[axis + 1..].iter().product::<usize>();
        tiling.tile[axis] = tiling.tile[axis].min(PART / inner.max(1)).max(1);
    }
    let mut write = || {
        tiling.iter().try_for_each(|(start, shape)| {
            monitor.check()?;
            to.write(&start, &from.slice(&start, &shape))?;
            monitor.advance(shape.iter().product());
            Ok(())
        })
    };
    let seconds = (from.layout.len() * size) as f64 / RATE;
    monitor.oversee(seconds, &pool, options.progress, |_| threads::using(&pool, &mut write))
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
