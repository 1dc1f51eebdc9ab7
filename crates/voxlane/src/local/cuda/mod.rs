//! `local` on CUDA: one launch for each family of statistics, with a kernel specialised to the window.

mod design;
mod fold;
mod order;
mod padded;
mod parameter;
mod planes;
pub(super) mod sides;
#[cfg(test)]
mod tests;
mod texture;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use design::{Design, Request};
use parameter::{MOST_OUTPUTS, WindowLaunch};

use super::plan::Plan;
use crate::cpu::threads;
use crate::cuda::{Buffer, Gpu, GpuView, Kernel, Stream};
use crate::run::clock::{Phase, timed};
use crate::run::{Block, Stencil, Tiling};
use crate::stat::Family;
use crate::{Result, Stat};

/// A design that is loaded on a GPU.
struct Loaded {
    kernel: Kernel,
    table: Buffer,
    tile: [usize; 3],
    marches: bool,
    aligned: Option<(usize, usize)>,
}

impl Loaded {
    fn new(gpu: &'static Gpu, Design { program, tile, marches, aligned, table }: Design) -> Result<Self> {
        let _current = gpu.enter()?;
        Ok(Self { kernel: Kernel::get(gpu, &program)?, table: Buffer::constant(gpu, &table)?, tile, marches, aligned })
    }

    /// Completes the `parameter` for its shape of results in a block, and gives the number of thread blocks.
    fn lay_out(&self, plan: &Plan, block: &Block<GpuView>, parameter: &mut WindowLaunch) -> usize {
        let (mut tile, mut shape) = (self.tile, parameter.shape);
        if let Some((axis, multiple)) = self.aligned {
            let origin = plan.start[axis] + plan.axes.zyx(&block.origin, 0)[axis] as isize;
            parameter.phase = origin.rem_euclid(multiple as isize) as usize;
            shape[axis] += parameter.phase;
        }
        let columns = parameter.items() * shape[1].div_ceil(tile[1]) * shape[2].div_ceil(tile[2]);
        if self.marches {
            tile[0] = march_depth(shape[0], plan.footprint.size[0] - 1, columns, self.kernel.resident_blocks);
        }
        parameter.tiles = std::array::from_fn(|axis| shape[axis].div_ceil(tile[axis]));
        (parameter.depth, parameter.table) = (tile[0], self.table.address);
        columns * parameter.tiles[0]
    }
}

/// The kernels for these requests; new ones are compiled side by side.
///
/// Designing a kernel and finding it by its text takes longer than running it, so recent ones are kept by request.
fn load(gpu: &'static Gpu, requests: Vec<Request>) -> Result<Vec<Arc<Vec<Loaded>>>> {
    const KEPT: usize = 64;
    type Recent = HashMap<(usize, Request), Arc<Vec<Loaded>>>;
    static RECENT: LazyLock<Mutex<Recent>> = LazyLock::new(Mutex::default);
    let recent = || RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    let keys: Vec<_> = requests.into_iter().map(|request| (gpu.ordinal(), request)).collect();
    if let Some(known) = keys.iter().map(|key| recent().get(key).cloned()).collect() {
        return Ok(known);
    }
    let compile = || {
        std::thread::scope(|scope| {
            let all = move |request: &Request| {
                request.designs().into_iter().map(|design| Loaded::new(gpu, design)).collect::<Result<_>>()
            };
            let start = |key| threads::spawn(scope, move || all(key).map(Arc::new));
            let started = Vec::from_iter(keys.iter().map(|key| start(&key.1)));
            started.into_iter().map(|thread| threads::join(thread?)).collect::<Result<Vec<_>>>()
        })
    };
    let loaded = timed(Phase::Start, compile)?;
    let mut recent = recent();
    if recent.len() >= KEPT {
        recent.clear();
    }
    Ok(keys.into_iter().zip(loaded).map(|(key, loaded)| recent.entry(key).or_insert(loaded).clone()).collect())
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

/// Cuts a block into pieces, each with its outputs, whose scratch memory fits the budget. `cells` gives the cells of so
/// many `bytes` for a shape of results.
fn pieces<'a>(
    plan: &Plan,
    block: &'a Block<GpuView>,
    outputs: &'a [GpuView],
    bytes: usize,
    cells: impl Fn(&[usize]) -> usize,
) -> impl Iterator<Item = (Block<GpuView>, Vec<GpuView>)> + 'a {
    // Smaller pieces than this would be nearly all halo.
    let room = (plan.gpu_scratch.min(1 << 30) / bytes).max(4 * plan.footprint.size.iter().product::<usize>());
    let mut tiling = Tiling::new(outputs[0].shape(), outputs[0].shape());
    tiling.shrink_until(plan.halo(), |tile| cells(tile) <= room);
    (0..tiling.len()).map(move |number| {
        let (corner, shape) = tiling.get(number);
        let [start, origin] =
            [&block.start, &block.origin].map(|own| own.iter().zip(&corner).map(|(a, b)| a + b).collect());
        let piece = Block { input: block.input.clone(), mask: block.mask.clone(), start, origin };
        (piece, outputs.iter().map(|own| own.slice(&corner, &shape)).collect())
    })
}

pub(super) fn run(plan: &Plan, block: &Block<GpuView>, outputs: &[GpuView], stream: &Stream) -> Result<()> {
    Family::PADDED
        .into_iter()
        .try_for_each(|family| padded::run(plan, &plan.members(family), block, outputs, stream))?;
    plan.texture.iter().try_for_each(|spec| texture::run(plan, spec, block, outputs, stream))?;
    let families = Family::PLAIN.map(|family| plan.members(family));
    let groups: Vec<&[usize]> = families.iter().flat_map(|members| members.chunks(MOST_OUTPUTS)).collect();
    let parameters: Vec<_> = groups.iter().map(|members| WindowLaunch::new(plan, block, outputs, members)).collect();
    let (gpu, mask) = (stream.gpu(), block.mask.as_ref().map(GpuView::dtype));
    let wide = parameters.iter().any(WindowLaunch::needs_wide_indices);
    let request = |members: &[usize]| Request::new(plan, members, gpu.limits, mask, wide);
    let kernels = load(gpu, groups.iter().map(|members| request(members)).collect())?;
    for ((members, mut parameter), loaded) in groups.iter().zip(parameters).zip(kernels) {
        if loaded.is_empty() {
            padded::run(plan, members, block, outputs, stream)?;
            continue;
        }
        let has_sum = members.iter().any(|&output| plan.outputs[output].stat == Stat::Sum);
        let may_overflow = has_sum && plan.dtype.size() == 8 && !plan.dtype.is_float();
        let mut launch = |overflow| {
            if let Some(request) = sides::may_suit(&plan.footprint).then(|| request(members)).filter(sides::suit) {
                return sides::run((plan, &request, &loaded), members, block, outputs, (stream, overflow));
            }
            let blocks = loaded[0].lay_out(plan, block, &mut parameter);
            parameter.overflow = overflow;
            // SAFETY: `WindowLaunch` mirrors the kernel's. The views are valid until the stream has run, dropping the
            // table waits for the GPU, and the flag is given whenever the kernel may raise it.
            unsafe { loaded[0].kernel.launch(stream, blocks, &parameter) }
        };
        if !may_overflow {
            launch(0)?;
        } else if Buffer::with_flag(stream, launch)? {
            return Err(plan.overflow_error());
        }
    }
    Ok(())
}
