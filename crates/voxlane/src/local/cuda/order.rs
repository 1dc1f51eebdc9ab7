//! Designs the kernels for median, percentiles and iqr.

use std::collections::BTreeSet;

use super::design::{Design, Request};
use crate::cuda::{BITS_HEADER, Config};
use crate::local::selection::{Network, Node, ROWS};
use crate::stat::network::comparisons;

/// Beyond this many minima and maxima, compiling takes too long and registers spill.
const MOST_OPERATIONS: usize = 5000;

/// None if the window is so large that it must slide.
pub(super) fn design(request: &Request) -> Option<Design> {
    network(request).or_else(|| ranks(request)).or_else(|| super::planes::design(request))
}

/// The bits of the distinct quantiles, rising.
fn quantiles(request: &Request) -> Vec<u64> {
    Vec::from_iter(BTreeSet::from_iter(request.stats.iter().flat_map(|stat| &stat.quantiles).copied()))
}

pub(super) fn config(request: &Request) -> Config {
    let quantiles = quantiles(request);
    let index = |bits: u64| quantiles.partition_point(|&known| known < bits);
    let mut config = Config::for_input(request.dtype);
    config.set("METHOD", request.method as u8).set("QUANTILE_COUNT", quantiles.len());
    config.list("QUANTILES", quantiles.iter().map(|&bits| format!("{:e}", f64::from_bits(bits))));
    config.list("FIRST_QUANTILES", request.stats.iter().map(|stat| index(stat.quantiles[0])));
    config.list("LAST_QUANTILES", request.stats.iter().map(|stat| index(stat.quantiles[stat.quantiles.len() - 1])));
    config
}

type Step = (&'static str, Vec<i64>);

fn step(name: &'static str, numbers: &[usize]) -> Step {
    (name, numbers.iter().map(|&number| number as i64).collect())
}

/// The network that so many `rows` of full windows share, in the macros of `order_network.cu`.
fn selection(request: &Request, rows: usize) -> Vec<Step> {
    let pair = |&q: &u64| {
        let (rank, weight) = request.method.position(f64::from_bits(q), request.footprint.count as u32);
        [rank as usize, rank as usize + usize::from(weight != 0.0)]
    };
    let picks = Vec::from_iter(quantiles(request).iter().flat_map(pair));
    let ranks = Vec::from_iter(BTreeSet::from_iter(picks.iter().copied()));
    let Network { nodes, results } = Network::new(&Vec::from_iter(request.footprint.voxels()), rows, &ranks);
    let (mut steps, mut pairs) = (Vec::new(), 0);
    for (name, node) in nodes.iter().enumerate() {
        steps.extend(node.map(|node| match node {
            Node::Voxel([z, y, x]) => step("LOAD", &[name, z, y, x]),
            Node::Min(a, b) => step("LEAST", &[name, a, b]),
            Node::Max(a, b) => {
                // With three in four of the greater keys, the multipliers are about as busy as the integer units.
                let is_paired = request.key_bytes() <= 4 && nodes[name - 1].is_some();
                pairs += usize::from(is_paired);
                if is_paired && pairs % 4 < 3 {
                    step("OTHER", &[name, a, b, name - 1])
                } else {
                    step("MOST", &[name, a, b])
                }
            }
        }));
    }
    for (row, results) in results.chunks(ranks.len()).enumerate() {
        let found = |(pick, rank): (usize, &usize)| {
            step("FOUND", &[row, pick, results[ranks.partition_point(|own| own < rank)]])
        };
        steps.extend(picks.iter().enumerate().map(found));
    }
    steps
}

fn network(request: &Request) -> Option<Design> {
    let (footprint, pack, size) = (&request.footprint, request.pack(), request.footprint.size);
    // A window that lacks a voxel is sorted whole, so larger ones must seldom do so, and must share much.
    let is_mostly_full = request.mask.is_none() && size[0] == 1 && size[1] >= 7 && request.extent[1..] == [64, 128];
    if footprint.count
        > if request.key_bytes() == 8 {
            40
        } else if is_mostly_full {
            127
        } else {
            64
        }
    {
        return None;
    }
    let most_rows = if size[0] > 1 || request.key_bytes() == 8 { ROWS / 2 } else { ROWS };
    (0..=most_rows.min(request.extent[1] / pack).ilog2()).rev().map(|power| 1 << power).find_map(|rows| {
        let [high, wide] = request.threads(if size[0] > 1 { 256 } else { 128 }, rows * pack);
        // Interleaved channels are read together.
        let depth = if size[0] > 1 || request.extent[0] <= 4 { request.extent[0].min(4) } else { 1 };
        let cells = (wide + size[2] - 1) * (high * rows + size[1] - 1);
        let shared = cells * (depth + size[0] - 1) * (request.key_bytes().max(4) + 2);
        if shared > request.limits.shared || cells.div_ceil(high * wide) * pack > 48 {
            return None;
        }
        let selection = Some(selection(request, rows)).filter(|steps| steps.len() <= MOST_OPERATIONS)?;
        let voxels: Vec<_> =
            footprint.voxels().enumerate().map(|(i, [z, y, x])| step("VOXEL", &[i, z, y, x])).collect();
        let sorts: Vec<_> = comparisons(footprint.count).iter().map(|pair| step("SORT", pair)).collect();
        let mut config = config(request);
        config.set("PACK", pack).set("ROWS", rows).steps("SELECT_STEPS", &selection);
        config.steps("VOXEL_STEPS", &voxels).steps("SORT_STEPS", &sorts);
        let file = ("order_network.cu", include_str!("order_network.cu"));
        let mut design = request.build(file, config, [depth, high * rows * pack, wide], high * wide);
        design.program.files.push(BITS_HEADER);
        design.program.shared = shared;
        Some(design)
    })
}

/// The kernel that sorts a tile into ranks, for a flat window that is large enough to repay that.
fn ranks(request: &Request) -> Option<Design> {
    /// The columns of a tile with its halo.
    const SIDE: usize = 128;
    let (footprint, size) = (&request.footprint, request.footprint.size);
    let down = usize::from(size[0] == 1);
    let is_roomy = request.extent[2] == SIDE && request.extent[down] == [8, 64][down];
    let is_large = footprint.count * (request.key_bytes() + 1) >= 5000 && footprint.runs.len() <= 256;
    if !(is_roomy && is_large && size[1 - down] == 1 && request.key_bytes() <= 4 && quantiles(request).len() <= 4) {
        return None;
    }
    let shared =
        |height: usize| height * (SIDE / 16 * 17 * if request.key_bytes() <= 2 { 4 } else { 8 } + 2 * (SIDE + 2));
    let height = [128, 64].into_iter().find(|&height| shared(height) + 64 <= request.limits.shared)?;
    let mut tile = [1, 1, (SIDE + 1).checked_sub(size[2])?];
    tile[down] = (height + 1).checked_sub(size[down])?;
    // With fewer results than this, sorting the halo takes longer than the other kernels do.
    if tile[down] * tile[2] < 256 {
        return None;
    }
    let (mut table, mut voxels) = (Vec::new(), vec![0; size[down] * SIDE / 32]);
    for run in &footprint.runs {
        let first = (run.z + run.y) * (SIDE + 2) + run.x;
        table.extend([first as i32, (first + run.len) as i32]);
    }
    footprint.voxels().for_each(|[z, y, x]| voxels[((z + y) * SIDE + x) / 32] |= 1 << (x % 32));
    let mut config = config(request);
    config.set("WIDTH", SIDE).set("HEIGHT", height).set("DOWN", down).set("RUNS", footprint.runs.len());
    config.flag("IS_BOX", footprint.is_box());
    let mut design =
        request.build(("order_ranks.cu", include_str!("order_ranks.cu")), config, tile, height * SIDE / 16);
    design.program.shared = shared(height);
    Some(Design { table: [table, voxels].concat(), ..design })
}
