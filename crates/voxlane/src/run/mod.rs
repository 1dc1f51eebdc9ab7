//! Running jobs: the choice of device, the memory budget, transfers, progress and cancelling, once for all of them.
//!
//! A [`Session`] is one run on one device, and the [`Executor`] moves its data. A job with a window only implements
//! [`Stencil`].

mod auto;
mod batches;
mod blocks;
mod budget;
pub(crate) mod clock;
mod copy;
mod dense;
mod device;
mod executor;
mod feed;
mod io;
mod lane;
mod monitor;
mod once;
mod options;
mod planar;
mod report;
mod resident;
mod results;
mod session;
mod stencil;
mod store;
#[cfg(test)]
mod tests;
mod tiling;

pub(crate) use batches::{Batch, Framewise};
pub(crate) use blocks::Blockwise;
pub(crate) use budget::{Budget, Claim};
pub use copy::copy;
pub(crate) use dense::Dense;
pub(crate) use device::Cost;
pub use device::{Device, DeviceInfo, devices};
pub(crate) use executor::{Executor, Step};
pub(crate) use feed::{Input, Resident, Room, check_broadcast};
pub use io::{Sink, Source};
pub(crate) use lane::Read;
pub(crate) use monitor::Monitor;
pub use monitor::Progress;
pub(crate) use once::Once;
pub use options::{Options, parse_bytes};
pub use report::{Estimates, Report};
pub(crate) use resident::run_resident;
pub(crate) use results::{Results, into_new};
pub(crate) use session::{Engine, Memory, Session};
pub(crate) use stencil::{Mask, compute_block, run, suits_kernels};
pub(crate) use store::Store;
pub(crate) use tiling::{Region, Tiling};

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
pub(crate) fn gpu_step(seconds_each: f64) -> usize {
    ((0.05 / seconds_each) as usize).clamp(1 << 14, 1 << 30)
}
