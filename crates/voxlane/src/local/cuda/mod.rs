//! `local` on CUDA: one launch for each family of statistics, with a kernel specialised to the window.

mod design;
mod fold;
mod order;
mod parameter;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use design::{Code, Request};
use parameter::{MOST_OUTPUTS, Parameter};

use super::cpu::tune;
use super::plan::{Family, Plan};
use crate::Result;
use crate::cuda::{Buffer, Gpu, GpuView, Kernel, Stream};
use crate::run::Block;

/// A design that is loaded on a GPU.
struct Loaded {
    kernel: Kernel,
    table: Buffer,
    tile: [usize; 3],
    marches: bool,
    aligned: Option<(usize, usize)>,
}

/// Designing a kernel and finding it by its text takes longer than running it, so recent ones are kept by request.
fn load(gpu: &'static Gpu, request: Request) -> Result<Arc<Loaded>> {
    const KEPT: usize = 64;
    type Recent = HashMap<(usize, Request), Arc<Loaded>>;
    static RECENT: LazyLock<Mutex<Recent>> = LazyLock::new(Mutex::default);
    let recent = || RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (gpu.ordinal() + 100 * tune("GEN", 0), request);
    if let Some(loaded) = recent().get(&key) {
        return Ok(loaded.clone());
    }
    let design = key.1.design();
    let (kernel, table) = (Kernel::get(gpu, &design.program)?, Buffer::constant(gpu, &design.table)?);
    let loaded =
        Arc::new(Loaded { kernel, table, tile: design.tile, marches: design.marches, aligned: design.aligned });
    let mut recent = recent();
    if recent.len() >= KEPT {
        recent.clear();
    }
    Ok(recent.entry(key).or_insert(loaded).clone())
}

/// The planes for each block of a marching kernel: few blocks idle in the last wave, and few planes are halo.
fn march_depth(planes: usize, halo: usize, columns: usize, resident: usize) -> usize {
    let time = |&depth: &usize| (columns * planes.div_ceil(depth)).div_ceil(resident) * (depth + halo + 2);
    let fewest = planes.div_ceil(1 << 20);
    (fewest..fewest + 64)
        .chain((7..20).map(|power| 1 << power))
        .map(|pieces| planes.div_ceil(pieces))
        .min_by_key(time)
        .unwrap_or(1)
}

pub(super) fn run(plan: &Plan, block: &Block<GpuView>, outputs: &[GpuView], stream: &Stream) -> Result<()> {
    let families = [Family::Moments, Family::Extrema, Family::Order].map(|family| plan.members(family));
    for members in families.iter().flat_map(|members| members.chunks(MOST_OUTPUTS)) {
        let mut parameter = Parameter::new(plan, block, outputs, members);
        let (gpu, mask) = (stream.gpu(), block.mask.as_ref().map(GpuView::dtype));
        let request = Request::new(plan, members, gpu.limits, mask, parameter.needs_wide_indices());
        let may_overflow = request.has(&[Code::Sum]) && plan.dtype.size() == 8 && !plan.dtype.is_float();
        let loaded = load(gpu, request)?;

        let (mut tile, mut shape) = (loaded.tile, parameter.shape);
        if let Some((axis, multiple)) = loaded.aligned {
            parameter.phase = plan.zyx(&block.origin, 0)[axis] % multiple;
            shape[axis] += parameter.phase;
        }
        let items: usize = plan.batched(outputs[0].shape()).iter().product();
        let columns = items * shape[1].div_ceil(tile[1]) * shape[2].div_ceil(tile[2]);
        if loaded.marches {
            let depth = march_depth(shape[0], plan.footprint.size[0] - 1, columns, loaded.kernel.resident_blocks);
            tile[0] = tune("MARCH", depth);
        }
        parameter.tiles = std::array::from_fn(|axis| shape[axis].div_ceil(tile[axis]));
        (parameter.depth, parameter.table) = (tile[0], loaded.table.address);
        let mut launch = |overflow| {
            parameter.overflow = overflow;
            // SAFETY: `Parameter` mirrors the kernel's. The views are valid until the stream has run, dropping the
            // table waits for the GPU, and the flag is given whenever the kernel may raise it.
            unsafe { loaded.kernel.launch(stream, columns * parameter.tiles[0], &parameter) }
        };
        if !may_overflow {
            launch(0)?;
        } else if Buffer::with_flag(stream, launch)? {
            return Err(plan.overflow_error());
        }
    }
    Ok(())
}
