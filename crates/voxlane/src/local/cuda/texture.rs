//! Texture on a GPU: a piece of the input becomes padded levels, and the windows that are wanted a list of patches.

use super::design::{CodedStat, Request};
use super::parameter::WindowLaunch;
use crate::cuda::{Buffer, Config, GpuView, Kernel, Mirrored, Program, Stream, mirrored};
use crate::local::plan::Plan;
use crate::run::Block;
use crate::stat::Family;
use crate::texture::cuda::{Bounds, Design, Patches, SCALE_HEADER, range_of};
use crate::texture::{PatchLayout, Scale, Spec};
use crate::{Result, Stat};

const THREADS: usize = 256;

mirrored! {
    /// `levels.cu` mirrors and explains it.
    struct LevelLaunch {
        job: WindowLaunch,
        scale: Scale,
        state: u64,
        levels: u64,
        windows: u64,
        results: u64,
        padded: [u32; 3],
        total: u32,
    }
}

/// As `levels.cu` numbers them.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Range,
    Levels,
    List,
    Store,
}

pub(super) fn program(request: &Request, step: Step) -> Program {
    let (any, mut config) =
        (Request { stats: vec![CodedStat::new(Stat::Count)], ..request.clone() }, Config::for_input(request.dtype));
    config.set("STEP", step as u8);
    let mut program = any.build(("levels.cu", include_str!("levels.cu")), config, [1; 3], THREADS).program;
    program.files.push(SCALE_HEADER);
    Program { mirrors: &[LevelLaunch::MIRROR], ..program }
}

pub(super) fn run(
    plan: &Plan,
    spec: &Spec,
    block: &Block<GpuView>,
    outputs: &[GpuView],
    stream: &Stream,
) -> Result<()> {
    let (gpu, footprint, members) = (stream.gpu(), &plan.footprint, plan.members(Family::Texture));
    let wide = members.iter().any(|&member| WindowLaunch::new(plan, block, outputs, &[member]).needs_wide_indices());
    let request = Request::new(plan, &[], gpu.limits, block.mask.as_ref().map(GpuView::dtype), wide);
    let [range, levels, list, store] =
        [Step::Range, Step::Levels, Step::List, Step::Store].map(|step| Kernel::get(gpu, &program(&request, step)));
    let (range, levels, list, store) = (range?, levels?, list?, store?);
    let layout = PatchLayout::new(footprint.size, spec.distance)?;
    let designs = Vec::from_iter(
        spec.requests.iter().map(|own| Design::new(spec, own, Bounds::of(&layout, footprint.count), true)),
    );
    let rows = spec.requests.iter().map(|own| own.len()).max().unwrap_or(0);

    let padded =
        |shape: &[usize]| std::array::from_fn::<_, 3, _>(|i| plan.axes.zyx(shape, 1)[i] + footprint.size[i] - 1);
    let cells = |shape: &[usize]| plan.axes.batched(shape).iter().chain(&padded(shape)).product::<usize>();
    let words = |shape: &[usize]| cells(shape) + (2 + 4 * rows) * shape.iter().product::<usize>();
    for (piece, outputs) in super::pieces(plan, block, outputs, 2, words) {
        let (shape, padded, voxels) = (outputs[0].shape(), padded(outputs[0].shape()), outputs[0].layout.len());
        let places = footprint
            .voxels()
            .map(|own @ [z, y, x]| [(z * padded[1] + y) * padded[2] + x, layout.at(own)].map(|at| at as u32));
        let (places, state) = (Buffer::filled(stream, &Vec::from_iter(places))?, Buffer::zeros(stream, 24)?);
        let (copy, windows) = (Buffer::pooled(stream, 2 * cells(shape))?, Buffer::pooled(stream, 4 * voxels)?);
        let (results, padded) = (Buffer::pooled(stream, 8 * rows * voxels)?, padded.map(|len| len as u32));
        let launch = |kernel: &Kernel, total: usize, scale: Scale, (member, row): (usize, usize)| {
            let parameter = LevelLaunch {
                job: WindowLaunch::new(plan, &piece, &outputs, &[member]),
                scale,
                state: state.address,
                levels: copy.address,
                windows: windows.address,
                results: results.address + (8 * row * voxels) as u64,
                padded,
                total: total as u32,
            };
            // SAFETY: the structure mirrors the kernel's, the views are valid, and the buffers have room for the piece.
            unsafe { kernel.launch(stream, total.div_ceil(THREADS).min(4 * kernel.resident_blocks), &parameter) }
        };
        let (first, mut ends) = ((members[0], 0), [0u64; 2]);
        if spec.binning.is_fixed() {
            launch(&range, cells(shape), bytemuck::Zeroable::zeroed(), first)?;
            // SAFETY: the state begins with these two words.
            unsafe { stream.download(state.address, &mut ends) }?;
        }
        let scale = plan.scale(range_of(plan.dtype, ends))?;
        launch(&levels, cells(shape), scale, first)?;
        launch(&list, voxels, scale, first)?;
        let patches = Patches {
            levels: copy.address,
            count: state.address + 16,
            windows: windows.address,
            voxels: places.address,
            results: results.address,
            stride: voxels,
            layout,
            shape: plan.axes.zyx(shape, 1).map(|len| len as u32),
            padded,
            regions: 0,
        };
        for (request, design) in spec.requests.iter().zip(&designs) {
            // SAFETY: every window that is listed lies within the copy, and has a place in each row of the results.
            unsafe { design.launch(stream, patches, voxels, plan.gpu_scratch) }?;
            let mut rows =
                members.iter().zip(&spec.features).filter_map(|(&member, &own)| Some((member, request.place(own)?)));
            rows.try_for_each(|own| launch(&store, voxels, scale, own))?;
        }
    }
    Ok(())
}
