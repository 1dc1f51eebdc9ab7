//! The block runner: source, blocks with halos, kernel, sink.
//!
//! A job says what halo it needs and how to process one block on each device. Everything else is here, once, for all
//! jobs: the choice of device, the memory budget, transfers, progress and cancelling. A job that must choose its own
//! blocks, or pass over them several times, gets the same through a [`Session`] and its [`Feed`]s.

mod auto;
mod batches;
mod blocks;
mod budget;
pub(crate) mod clock;
mod copy;
mod dense;
mod device;
mod feed;
mod io;
mod lanes;
mod monitor;
mod once;
mod options;
mod planar;
mod report;
mod resident;
mod results;
mod session;
mod stream;
#[cfg(test)]
mod tests;

pub(crate) use batches::{Batch, Outlet, read_ahead};
pub(crate) use blocks::Tiling;
pub use copy::copy;
pub(crate) use dense::Dense;
pub(crate) use device::Cost;
pub use device::{Device, DeviceInfo, devices};
pub(crate) use feed::{Feed, Input, Resident, check_broadcast};
pub use io::{Sink, Source};
pub(crate) use monitor::Monitor;
pub use monitor::Progress;
pub(crate) use once::Once;
pub use options::{Options, parse_bytes};
pub use report::{Estimates, Report};
pub(crate) use resident::run_resident;
pub(crate) use results::{Results, into_new};
pub(crate) use session::{Engine, Memory, Session};
pub(crate) use stream::{Mask, run};

use crate::cpu::Level;
use crate::cuda::{GpuView, Stream};
use crate::{Result, View, ViewMut};

/// A box of results to compute, and the input around it.
///
/// On each side, `input` reaches either a whole halo beyond the box or the edge of the array, so a job applies its
/// border rule at the edges of `input` and never learns that there is more.
pub(crate) struct Block<V> {
    pub input: V,
    /// Shaped as `input`.
    pub mask: Option<V>,
    /// Where the box starts in `input`.
    pub start: Vec<usize>,
    /// Where the box starts in the whole array.
    pub origin: Vec<usize>,
}

/// What a job may use on the CPU. It shares its work through the monitor.
pub(crate) struct Cpu<'a> {
    pub level: Level,
    pub threads: usize,
    /// Bytes of scratch memory, for all threads together.
    pub scratch: usize,
    /// What one thread may take for a window that `scratch` is far too small for.
    pub most_scratch: usize,
    pub monitor: &'a Monitor,
}

/// A job whose results have the input's shape, and depend on the input within a halo.
pub(crate) trait Stencil: Sync {
    fn name(&self) -> &'static str;

    /// How far a result looks along each axis.
    fn halo(&self) -> &[usize];

    /// Whether the halo continues at the array's opposite edge.
    fn wraps(&self) -> bool;

    /// Whether the CPU's kernels take interleaved channels as they are. Else they get planes.
    fn takes_interleaved(&self, _has_mask: bool) -> bool {
        false
    }

    /// Whether it keeps intermediate results on the GPU, for which half of the budget is left.
    fn needs_gpu_scratch(&self) -> bool {
        false
    }

    /// Rough seconds per voxel on one CPU core, for choosing the device.
    fn cpu_seconds(&self) -> f64;

    /// Rough seconds per voxel on a large GPU, for choosing the device and keeping each launch short.
    fn gpu_seconds(&self) -> f64;

    /// Computes a block, reporting finished voxels to the monitor. No view is byte-swapped.
    fn on_cpu(&self, block: &Block<View<'_>>, outputs: &mut [ViewMut<'_>], cpu: &Cpu<'_>) -> Result<()>;

    /// Queues the work for a block of at most 2^30 voxels on `stream`.
    fn on_gpu(&self, block: &Block<GpuView>, outputs: &[GpuView], stream: &Stream) -> Result<()>;
}

/// The most voxels to give the GPU at once: few enough to cancel soon, and for 32-bit indices.
fn gpu_step(job: &dyn Stencil) -> usize {
    ((0.05 / job.gpu_seconds()) as usize).clamp(1 << 14, 1 << 30)
}
