//! Designs the kernels for median, percentiles and iqr.

use std::collections::BTreeMap;

use super::design::{Design, Request};
use crate::cuda::Config;
use crate::stat::network::comparisons;

/// The most words of candidates that a thread keeps in registers.
const MOST_WORDS: usize = 210;

/// None if the window is so large that it must slide.
pub(super) fn design(request: &Request) -> Option<Design> {
    network(request).or_else(|| planes(request))
}

pub(super) fn config(request: &Request) -> Config {
    let mut quantiles: Vec<u64> = request.stats.iter().flat_map(|(_, quantiles)| quantiles).copied().collect();
    quantiles.sort_unstable();
    quantiles.dedup();
    let index = |bits: u64| quantiles.partition_point(|&known| known < bits);
    let mut config = Config::for_input(request.dtype);
    config.set("METHOD", request.method as u8).set("QUANTILE_COUNT", quantiles.len());
    config.list("QUANTILES", quantiles.iter().map(|&bits| format!("{:e}", f64::from_bits(bits))));
    config.list("FIRST_QUANTILES", request.stats.iter().map(|(_, own)| index(own[0])));
    config.list("LAST_QUANTILES", request.stats.iter().map(|(_, own)| index(own[own.len() - 1])));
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

fn planes(request: &Request) -> Option<Design> {
    let footprint = &request.footprint;
    if footprint.count > 32 * MOST_WORDS {
        return None;
    }
    // The x of each row of the cross-section. With the longest first, nested cross-sections are prefixes.
    let mut rows = BTreeMap::<[usize; 2], Vec<usize>>::new();
    footprint.voxels().for_each(|[z, y, x]| rows.entry([z, y]).or_default().push(x));
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by_key(|(_, xs)| std::cmp::Reverse(xs.len()));
    let mut words = BTreeMap::<[usize; 2], u32>::new();
    for (i, (_, xs)) in rows.iter().enumerate() {
        xs.iter().for_each(|&x| *words.entry([i / 32, x]).or_default() |= 1 << (i % 32));
    }
    let section = rows.len().div_ceil(32);
    let offsets = (32 * section * (1 + usize::from(request.mask.is_some())) + 4) * if request.wide { 8 } else { 4 };
    let shared = |&(bits, threads): &(usize, usize)| {
        let planes = bits + 1 + usize::from(request.propagate);
        offsets + 4 * section * (planes * (threads + footprint.size[2] - 1) + 1) + 8 * threads + 32
    };
    // The planes of a stage and the threads; wide stages only while several blocks fit at once.
    let key_bits = 8 * request.key_bytes();
    let fits = |choice @ &(bits, threads): &(usize, usize)| {
        let room = if bits > 16 { request.limits.shared / 4 } else { request.limits.shared };
        bits <= key_bits && threads <= request.extent[2] && shared(choice) <= room
    };
    let choices = [(32, 128), (32, 64), (16, 128), (16, 64), (16, 32), (8, 128), (8, 64), (8, 32)];
    let (bits, threads) = choices.into_iter().find(fits).filter(|_| words.len() <= MOST_WORDS)?;

    let step = |(i, ([word, x], voxels)): (usize, (&[usize; 2], &u32))| {
        ("WORD", vec![i as i64, *word as i64, *x as i64, (*voxels).into()])
    };
    let steps: Vec<_> = words.iter().enumerate().map(step).collect();
    let mut config = config(request);
    config
        .set("BITS", bits)
        .set("KEPT_WORDS", MOST_WORDS.saturating_sub(words.len()))
        .set("ADDERS", if words.len() > 32 { words.len() / 3 } else { 0 });
    // Where shared memory allows few blocks, the compiler may as well give them all registers.
    let blocks = request.limits.shared / shared(&(bits, threads));
    config.set("LEAST_BLOCKS", if blocks <= 2 { 1 } else { 0 });
    config.set("FEW", (words.len() / 3).min(32));
    config.set("SECTION_WORDS", section).set("WINDOW_WORDS", words.len()).steps("WORD_STEPS", &steps);
    let mut design =
        request.build(("order_planes.cu", include_str!("order_planes.cu")), config, [1, 1, threads], threads);
    design.program.shared = shared(&(bits, threads));
    // The rows of the cross-section, and then the window's words; both padded with entries that select nothing.
    design.table = (0..32 * section).flat_map(|i| rows[i.min(rows.len() - 1)].0).map(|at| at as i32).collect();
    let columns = threads + footprint.size[2] - 1;
    design.table.extend(words.iter().flat_map(|([word, x], &voxels)| [(word * columns + x) as i32, voxels as i32]));
    design.table.resize(design.table.len().next_multiple_of(64), 0);
    Some(design)
}
