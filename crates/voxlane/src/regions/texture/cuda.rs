//! Makes patches of regions on a GPU, and measures those of like size together.

use super::{Cutout, Step};
use crate::cpu::memory;
use crate::cuda::{Buffer, Config, Kernel, Mirrored, Program, Stream, mirrored};
use crate::run::Session;
use crate::texture::Scale;
use crate::texture::cuda::{Bounds, Design, EMPTY, Patches, Placed, SCALE_HEADER, range_of};
use crate::{DType, Result};

const THREADS: usize = 128;

mirrored! {
    /// `patches.cu` mirrors and explains it.
    struct PatchLaunch {
        placed: u64,
        sources: u64,
        ranges: u64,
        scales: u64,
        levels: u64,
        strides: [[isize; 3]; 3],
        shares: u32,
    }
}

/// The kernel that finds the range of each region's values, or else the one that `writes` their levels.
pub(crate) fn program([values, mask, labels]: [Option<DType>; 3], propagates: bool, writes: bool) -> Program {
    let mut config = Config::for_input(values.unwrap_or(DType::U8));
    config.mask(mask).pixel(labels.unwrap_or(DType::U8)).flag("HAS_LABELS", labels.is_some());
    config.flag("PROPAGATE", propagates).flag("WRITES", writes).set("THREADS", THREADS);
    let (files, mirrors) = (
        vec![("patches.cu", include_str!("patches.cu")), SCALE_HEADER],
        &[PatchLaunch::MIRROR, Placed::MIRROR, Scale::MIRROR],
    );
    Program { files, config, mirrors, threads: THREADS, shared: 0, user: Vec::new() }
}

/// The features of each cutout in turn.
pub(super) fn measure(session: &Session<'_>, step: &Step<'_>, stream: &Stream) -> Result<Vec<f64>> {
    let (features, class) = (step.plan.spec.features.len(), |own: &Cutout| own.layout.span().next_power_of_two());
    let (mut order, mut results) =
        (memory::collect(0..step.cutouts.len()), memory::zeros(step.cutouts.len() * features));
    order.sort_by_key(|&number| class(&step.cutouts[number]));
    for alike in order.chunk_by(|&a, &b| class(&step.cutouts[a]) == class(&step.cutouts[b])) {
        let bytes =
            2 * alike.iter().map(|&number| step.cutouts[number].layout.len()).max().unwrap_or(0) + 8 * features + 160;
        for batch in alike.chunks((session.budget.scratch() / 2 / bytes).max(1)) {
            measure_batch(session, step, batch, stream, |number, feature, value| {
                results[number * features + feature] = value
            })?;
        }
    }
    Ok(results)
}

/// Hands `keep` the number of each cutout of a batch, that of a feature, and its value.
fn measure_batch(
    session: &Session<'_>,
    step: &Step<'_>,
    batch: &[usize],
    stream: &Stream,
    mut keep: impl FnMut(usize, usize, f64),
) -> Result<()> {
    let (spec, types) = (&step.plan.spec, step.arrays.map(|read| read.map(|read| read.dtype)));
    let (cutouts, mut len) = (batch.iter().map(|&number| &step.cutouts[number]), 0);
    let placed = memory::collect(cutouts.clone().zip(0..).map(|(Cutout { layout, .. }, slot)| {
        len += layout.len();
        Placed { layout: *layout, slot, first: (len - layout.len() + layout.margin()) as u64 }
    }));
    let sources = memory::collect(cutouts.clone().flat_map(|own| own.addresses.into_iter().chain([own.label])));
    let most = |of: fn(&Cutout) -> usize| cutouts.clone().map(of).max().unwrap_or(0);
    let (span, voxels) = (most(|own| own.layout.span()), most(|own| own.layout.voxels()));
    session.require(4 * len)?;
    let (placed, sources) = (Buffer::filled(stream, &placed)?, Buffer::filled(stream, &sources)?);
    let (levels, ranges) = (Buffer::zeros(stream, 2 * len)?, Buffer::zeros(stream, 16 * batch.len())?);
    let launch = |writes: bool, scales: u64| {
        let (kernel, shares) =
            (Kernel::get(stream.gpu(), &program(types, step.plan.propagates, writes))?, voxels.div_ceil(16 * THREADS));
        let strides = step.arrays.map(|read| read.map_or([0; 3], |read| read.strides));
        let (placed, sources, ranges, levels) = (placed.address, sources.address, ranges.address, levels.address);
        let parameter = PatchLaunch { placed, sources, ranges, scales, levels, strides, shares: shares as u32 };
        // SAFETY: the structure mirrors the kernel's, the cutouts lie within what was read, and each has its patch.
        unsafe { kernel.launch(stream, batch.len() * shares, &parameter) }
    };
    let mut ends = memory::zeros::<[u64; 2]>(batch.len());
    launch(false, 0)?;
    // SAFETY: the buffer has two words for each.
    unsafe { stream.download(ranges.address, &mut ends) }?;
    let (mut scales, mut spread) = (memory::with_capacity(batch.len()), 1);
    for own in ends {
        let range = range_of(types[0].unwrap_or(DType::U8), own);
        let scale = spec.binning.scale(range)?;
        spread = spread.max(scale.level(range[1]).saturating_sub(scale.level(range[0])) as usize + 1);
        scales.push(scale);
    }
    let (scales, count) = (Buffer::filled(stream, &scales)?, Buffer::filled(stream, &[batch.len() as u32])?);
    launch(true, scales.address)?;

    for request in &spec.requests {
        let design = Design::new(spec, request, Bounds { len: 0, span, voxels, levels: spread }, false);
        session.require(2 * design.bytes())?;
        let (results, mut found) = (
            Buffer::pooled(stream, 8 * request.len() * batch.len())?,
            memory::zeros::<u64>(request.len() * batch.len()),
        );
        let (levels, count, regions) = (levels.address, count.address, placed.address);
        let patches =
            Patches { levels, count, regions, results: results.address, stride: batch.len(), ..Patches::default() };
        // SAFETY: the patches were written within these bounds, and the results have a row for each feature.
        unsafe {
            design.launch(stream, patches, batch.len(), session.budget.scratch() / 2)?;
            stream.download(results.address, &mut found)?;
        }
        for (feature, row) in spec.features.iter().enumerate().filter_map(|(i, &own)| Some((i, request.place(own)?))) {
            for (&number, &bits) in batch.iter().zip(&found[row * batch.len()..]) {
                keep(number, feature, if bits == EMPTY { step.plan.fill } else { f64::from_bits(bits) });
            }
        }
        session.advance(0.0)?;
    }
    Ok(())
}
