//! What a plan and one frame take, which is known before the plan is built.

use voxlane::{DType, Interpolation, Result, Stat};

use super::Args;
use crate::task::Task;

/// Counts the plan between these grids and its tables against `--memory`. `maps` is the size of the files that it is
/// made from, and `read` that of a sample of the input, its mask and its weights.
pub(super) fn hold(
    args: &Args,
    task: &Task<'_>,
    grids: [&[usize]; 2],
    maps: usize,
    (dtype, read): (DType, usize),
) -> Result<()> {
    if args.gather.is_some() && !args.map.affine.is_empty() && args.save_plan.is_none() {
        // That needs no table, and goes block by block.
        return Ok(());
    }
    let [samples, cells] = grids.map(|grid| grid.iter().map(|&len| len as f64).product::<f64>());
    let (axes, stats) = (grids[0].len() as f64, [&args.scatter[..], &args.resample].concat());
    let real = Stat::Mean.result_type(dtype, Default::default()).size() as f64;
    let resamples = !args.resample.is_empty();

    // A cell for each sample, and coordinates for each cell.
    let mut held = maps as f64 + 4.0 * samples + 8.0 * axes * cells;
    held += match args.gather.or(resamples.then(|| args.interpolation.unwrap_or_default())) {
        None => 0.0,
        Some(Interpolation::Nearest) => 5.0 * cells,
        Some(_) => (5.0 + real * axes) * cells,
    };
    // A gather's result is no wider than the input or its reals.
    let mut frame = read as f64 * samples + real.max(dtype.size() as f64) * cells;
    if !stats.is_empty() {
        // The samples of each cell as two lists and in that order, or else as slots; and three sums for each cell.
        held += 20.0 * samples + 32.0 * cells;
        frame = (read as f64 + 9.0 + real) * samples + (16.0 * stats.len() as f64).max(24.0) * cells;
    }
    task.hold("the plan", held as usize, (2.0 * frame) as usize)
}
