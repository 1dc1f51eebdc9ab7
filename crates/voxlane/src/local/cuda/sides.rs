//! Moments and extrema of a large box, in a pass for each of its sides.

use super::design::{Design, Request};
use super::fold::Parts;
use super::parameter::WindowLaunch;
use super::{Loaded, pieces};
use crate::Result;
use crate::cuda::{Buffer, GpuView, Mirrored, Stream, mirrored};
use crate::local::footprint::Footprint;
use crate::local::plan::Plan;
use crate::run::Block;

mirrored! {
    /// `fold_side.cu` mirrors it.
    struct SideLaunch {
        job: WindowLaunch,
        source: u64,
        target: u64,
    }
}

/// Whether passes may be faster than one kernel that holds the whole window.
pub(in crate::local) fn may_suit(footprint: &Footprint) -> bool {
    footprint.is_box() && footprint.size.iter().sum::<usize>() > 28
}

/// Whether they are. That kernel runs out of registers the sooner, the more a value takes.
pub(super) fn suit(request: &Request) -> bool {
    let sides = || request.footprint.size.iter().sum::<usize>() + 3 * Parts::new(request, true).sizes().0;
    !request.is_order() && may_suit(&request.footprint) && sides() > 52
}

/// The axes of the passes, in their order.
fn axes(footprint: &Footprint) -> Vec<usize> {
    (0..3).filter(|&axis| footprint.size[axis] > 1).collect()
}

pub(super) fn designs(request: &Request) -> Vec<Design> {
    let (footprint, parts, axes) = (&request.footprint, Parts::new(request, true), axes(&request.footprint));
    let pass = |(number, &along): (usize, &usize)| {
        let (len, is_last, most) =
            (footprint.size[along], number + 1 == axes.len(), if parts.sizes().0 > 4 { 8 } else { 16 });
        let (lanes, most) = if along == 2 { (1 << len.min(32).ilog2(), most / 2) } else { (1, most) };
        let group = (1 << (len / lanes).max(1).ilog2()).min(most);
        let [high, wide] = request.threads(128, if along == 1 { group } else { 1 });
        let mut tile = [1, high, wide];
        let threads = tile[1] * tile[2];
        tile[along] *= group;
        let mut config = parts.config(request, 1);
        config.set("ALONG", along).set("GROUP", group).flag("IS_FIRST", number == 0).flag("IS_LAST", is_last);
        config.set("LANES", lanes).set("VALUE_BYTES", parts.value_bytes());
        let mut design = request.build(("fold_side.cu", include_str!("fold_side.cu")), config, tile, threads);
        design.program.mirrors = &[SideLaunch::MIRROR];
        let table = if is_last { parts.table(footprint) } else { Vec::new() };
        Design { aligned: Some((along, lanes * group)), table, ..design }
    };
    axes.iter().enumerate().map(pass).collect()
}

pub(super) fn run(
    (plan, request, passes): (&Plan, &Request, &[Loaded]),
    members: &[usize],
    block: &Block<GpuView>,
    outputs: &[GpuView],
    (stream, overflow): (&Stream, u64),
) -> Result<()> {
    let (size, axes, bytes) = (plan.footprint.size, axes(&plan.footprint), Parts::new(request, true).value_bytes());
    // After a pass, the later sides still have their halo.
    let after = |shape: &[usize], along: usize| {
        std::array::from_fn::<_, 3, _>(|i| plan.axes.zyx(shape, 1)[i] + if i > along { size[i] - 1 } else { 0 })
    };
    let values =
        |shape: &[usize], along: usize| plan.axes.batched(shape).iter().chain(&after(shape, along)).product::<usize>();
    let kept = |shape: &[usize]| axes[..axes.len() - 1].iter().map(|&along| values(shape, along)).sum();
    for (piece, outputs) in pieces(plan, block, outputs, bytes, kept) {
        let (shape, mut source) = (outputs[0].shape(), None::<Buffer>);
        for (&along, pass) in axes.iter().zip(passes) {
            let target = (Some(&along) != axes.last())
                .then(|| Buffer::pooled(stream, values(shape, along) * bytes))
                .transpose()?;
            let mut job = WindowLaunch::new(plan, &piece, &outputs, members);
            (job.shape, job.overflow) = (after(shape, along), overflow);
            let blocks = pass.lay_out(plan, &piece, &mut job);
            let [source_at, target_at] = [&source, &target].map(|buffer| buffer.as_ref().map_or(0, |own| own.address));
            // SAFETY: `SideLaunch` mirrors the kernel's, the views are valid, and the buffers have room for the values.
            // They return to the pool in the stream's order.
            unsafe { pass.kernel.launch(stream, blocks, &SideLaunch { job, source: source_at, target: target_at }) }?;
            source = target;
        }
    }
    Ok(())
}
