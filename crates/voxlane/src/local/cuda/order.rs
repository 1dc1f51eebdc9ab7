//! Designs the kernels for median, percentiles and iqr.

use super::design::{Design, Request};
use crate::cuda::Config;
use crate::stat::network::comparisons;

/// None if the window is so large that it must slide.
pub(super) fn design(request: &Request) -> Option<Design> {
    network(request).or_else(|| super::planes::design(request))
}

pub(super) fn config(request: &Request) -> Config {
    let mut quantiles: Vec<u64> = request.stats.iter().flat_map(|stat| &stat.quantiles).copied().collect();
    quantiles.sort_unstable();
    quantiles.dedup();
    let index = |bits: u64| quantiles.partition_point(|&known| known < bits);
    let mut config = Config::for_input(request.dtype);
    config.set("METHOD", request.method as u8).set("QUANTILE_COUNT", quantiles.len());
    config.list("QUANTILES", quantiles.iter().map(|&bits| format!("{:e}", f64::from_bits(bits))));
    config.list("FIRST_QUANTILES", request.stats.iter().map(|stat| index(stat.quantiles[0])));
    config.list("LAST_QUANTILES", request.stats.iter().map(|stat| index(stat.quantiles[stat.quantiles.len() - 1])));
    config
}

fn network(request: &Request) -> Option<Design> {
    let (footprint, pack) = (&request.footprint, request.pack());
    if footprint.count > if request.key_bytes() == 8 { 40 } else { 64 } {
        return None;
    }
    let ([high, wide], size) = (request.threads(256, pack), footprint.size);
    let depth = if size[0] == 1 { request.extent[0].min(2) } else { request.extent[0] };
    let cells = (wide + size[2] - 1) * (high + size[1] - 1);
    let shared = cells * (depth + size[0] - 1) * (request.key_bytes().max(4) + 2);
    if shared > request.limits.shared || cells.div_ceil(high * wide) * pack > 32 {
        return None;
    }
    let step = |name, numbers: &[usize]| (name, numbers.iter().map(|&number| number as i64).collect());
    let voxels: Vec<_> = footprint.voxels().enumerate().map(|(i, [z, y, x])| step("VOXEL", &[i, z, y, x])).collect();
    let sorts: Vec<_> = comparisons(footprint.count).iter().map(|pair| step("SORT", pair)).collect();
    let mut config = config(request);
    config.set("PACK", pack).steps("VOXEL_STEPS", &voxels).steps("SORT_STEPS", &sorts);
    let file = ("order_network.cu", include_str!("order_network.cu"));
    let mut design = request.build(file, config, [depth, high * pack, wide], high * wide);
    design.program.shared = shared;
    Some(design)
}
