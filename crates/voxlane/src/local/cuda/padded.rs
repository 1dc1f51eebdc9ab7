//! The [padded](crate::stat::Family::PADDED) families and the quantiles of large windows on a GPU, in pieces whose padded copies fit the budget.

use super::design::{CodedStat, Request};
use super::parameter::WindowLaunch;
use crate::cuda::{Buffer, Config, GpuView, Kernel, Mirrored, Program, Stream, mirrored};
use crate::local::footprint::Footprint;
use crate::local::plan::Plan;
use crate::run::Block;
use crate::stat::Family;
use crate::{Result, Stat};

const THREADS: usize = 128;
/// Each takes 512 bytes of shared memory.
const NARROW_THREADS: usize = 64;
/// The results in a strip of quantiles.
const SLIDE: usize = 64;
/// The bytes for the keys that its windows are still to select among.
const POOL: usize = 16 << 10;
/// The bytes of a hash table in shared memory.
const LARGEST_TABLE: usize = 32 << 10;

mirrored! {
    /// `padded.cuh` mirrors and explains it.
    struct Padded {
        job: WindowLaunch,
        cells: u64,
        offsets: u64,
        runs: u64,
        terms: u64,
        steps: u64,
        range: u64,
        tables: u64,
        padded: [u32; 3],
        strips: [u32; 3],
        axis: u32,
        length: u32,
        run_count: u32,
        total: u32,
    }
}

mirrored! {
    /// `pad.cu` mirrors it.
    struct Padding {
        own: Padded,
        bin_width: f64,
    }
}

/// A kernel that reads the copy.
pub(super) struct Step {
    pub program: Program,
    /// The most results in a strip.
    length: usize,
    /// If a block takes a strip: the bytes of its table in global memory.
    table: Option<usize>,
}

/// The kernels of one family.
pub(super) struct Design {
    pub pad: Program,
    pub steps: Vec<Step>,
    cell_bytes: usize,
    /// The window as runs along the axis that it slides along, exchanged with x.
    axis: usize,
    along: Footprint,
}

pub(super) fn design(request: &Request, is_binned: bool) -> Design {
    let (dtype, footprint, is_tally) =
        (request.dtype, &request.footprint, request.has(&[Stat::Mode, Stat::Entropy, Stat::Uniformity]));
    let cell_bytes = if is_binned { 8 } else { request.key_bytes() * if dtype.is_float() { 1 } else { 2 } };
    // A count has 16 bits.
    let may_be_narrow = is_tally && (is_binned || !dtype.is_float()) && footprint.count < 1 << 16;
    let program = |request: &Request, file, threads, more: &dyn Fn(&mut Config)| {
        let mut config = if request.is_order() { super::order::config(request) } else { Config::for_input(dtype) };
        more(config.flag("BINNED", is_binned));
        let mut program = request.build(file, config, [1; 3], threads).program;
        program.files.extend([("padded.cuh", include_str!("padded.cuh")), ("select.cuh", include_str!("select.cuh"))]);
        Program { mirrors: &[Padded::MIRROR], ..program }
    };
    let any = Request { stats: vec![CodedStat::new(Stat::Count)], ..request.clone() };
    let pad =
        program(&any, ("pad.cu", include_str!("pad.cu")), THREADS, &|config| _ = config.flag("MAY_BE_NARROW", false));
    let pad = Program { mirrors: &[Padding::MIRROR], ..pad };
    let narrow = |config: &mut Config| _ = config.flag("MAY_BE_NARROW", may_be_narrow);
    let step = |file, threads, length| Step { program: program(request, file, threads, &narrow), length, table: None };
    if !is_tally && !request.is_order() {
        let (shape, mad) = (("shape.cu", include_str!("shape.cu")), ("mad.cu", include_str!("mad.cu")));
        let other = if request.has(&[Stat::Mad]) { mad } else { ("deviations.cu", include_str!("deviations.cu")) };
        let steps = vec![step(if request.has(&[Stat::Skew, Stat::Kurtosis]) { shape } else { other }, THREADS, 1)];
        return Design { pad, steps, cell_bytes, axis: 2, along: footprint.clone() };
    }

    // Threads that slide along x would read far apart.
    let cost = |(axis, along): &(usize, Footprint)| {
        (along.runs.len() * if *axis == 2 { 4 } else { 1 }, request.extent[*axis] == 1)
    };
    let (axis, along) = (0..3).map(|axis| (axis, footprint.along(axis))).min_by_key(cost).expect("there are axes");
    let (count, runs, mut steps) = (footprint.count, along.runs.len(), Vec::new());
    if request.is_order() {
        let sliding = |config: &mut Config| narrow(config.set("LENGTH", SLIDE).set("POOL_BYTES", POOL));
        let program = program(request, ("order_sliding.cu", include_str!("order_sliding.cu")), 2 * THREADS, &sliding);
        steps.push(Step { program: Program { shared: POOL, ..program }, length: SLIDE, table: Some(0) });
    }
    if may_be_narrow {
        let length = (8 * count / runs).clamp(32, 1024);
        steps.push(step(("tally_narrow.cu", include_str!("tally_narrow.cu")), NARROW_THREADS, length));
    }
    if is_tally && !(may_be_narrow && cell_bytes == 2) {
        // At most two thirds of the slots are taken.
        let distinct = 1usize << (8 * dtype.size()).min(24);
        let slots = (3 * count.min(distinct)).max(64).next_power_of_two();
        let length = if 3 * distinct <= 2 * slots { 256 } else { (2 * slots / 3 - count) / runs + 1 };
        let (threads, is_on_chip) = ((runs / 2).next_power_of_two().clamp(32, 256), 8 * slots <= LARGEST_TABLE);
        let table = |config: &mut Config| narrow(config.set("SLOT_BITS", slots.ilog2()).flag("IS_ON_CHIP", is_on_chip));
        let mut program = program(request, ("tally_hashed.cu", include_str!("tally_hashed.cu")), threads, &table);
        program.shared = if is_on_chip { 8 * slots } else { 0 };
        steps.push(Step { program, length: length.min(1024), table: Some(if is_on_chip { 0 } else { 8 * slots }) });
    }
    Design { pad, steps, cell_bytes, axis, along }
}

pub(super) fn run(
    plan: &Plan,
    members: &[usize],
    block: &Block<GpuView>,
    outputs: &[GpuView],
    stream: &Stream,
) -> Result<()> {
    let (gpu, footprint) = (stream.gpu(), &plan.footprint);
    if members.is_empty() {
        return Ok(());
    }
    let (wide, mask) = (
        WindowLaunch::new(plan, block, outputs, members).needs_wide_indices(),
        block.mask.as_ref().map(GpuView::dtype),
    );
    let family = plan.outputs[members[0]].family;
    let has_terms = matches!(family, Family::Entropy | Family::Uniformity);
    let bin_width = plan.bin_width.filter(|_| has_terms);
    let design = design(&Request::new(plan, members, gpu.limits, mask, wide), bin_width.is_some());
    let pad = Kernel::get(gpu, &design.pad)?;
    let kernels = design.steps.iter().map(|step| Kernel::get(gpu, &step.program)).collect::<Result<Vec<_>>>()?;
    let table = has_terms.then(|| plan.terms(family));
    let [terms, steps] =
        table.map_or([&[0][..]; 2], |table| [&table.terms, &table.steps]).map(|own| Buffer::filled(stream, own));
    let (terms, steps) = (terms?, steps?);

    let padded =
        |shape: &[usize]| std::array::from_fn::<_, 3, _>(|i| plan.axes.zyx(shape, 1)[i] + footprint.size[i] - 1);
    let items = |shape: &[usize]| plan.axes.batched(shape).iter().product::<usize>();
    let cells = |shape: &[usize]| items(shape) * padded(shape).iter().product::<usize>();
    for (piece, outputs) in super::pieces(plan, block, outputs, design.cell_bytes, cells) {
        let (shape, padded) = (outputs[0].shape(), padded(outputs[0].shape()));
        let offset = |[z, y, x]: [usize; 3]| ((z * padded[1] + y) * padded[2] + x) as u32;
        let ends = design.along.runs.iter().flat_map(|run| [[run.z, run.y, run.x], [run.z, run.y, run.x + run.len]]);
        let runs = Vec::from_iter(ends.map(|mut end| offset((end.swap(design.axis, 2), end).1)));
        let (offsets, runs) =
            (Buffer::filled(stream, &Vec::from_iter(footprint.voxels().map(offset)))?, Buffer::filled(stream, &runs)?);
        let (copy, range) = (Buffer::pooled(stream, cells(shape) * design.cell_bytes)?, Buffer::zeros(stream, 16)?);
        let parameter = |length: usize, tables: u64| {
            let mut strips = plan.axes.zyx(shape, 1);
            strips[design.axis] = strips[design.axis].div_ceil(length);
            Padded {
                job: WindowLaunch::new(plan, &piece, &outputs, members),
                cells: copy.address,
                offsets: offsets.address,
                runs: runs.address,
                terms: terms.address,
                steps: steps.address,
                range: range.address,
                tables,
                padded: padded.map(|len| len as u32),
                strips: strips.map(|len| len as u32),
                axis: design.axis as u32,
                length: length as u32,
                run_count: design.along.runs.len() as u32,
                total: (items(shape) * strips.iter().product::<usize>()) as u32,
            }
        };
        let own = Padded { total: cells(shape) as u32, ..parameter(1, 0) };
        let padding = Padding { own, bin_width: bin_width.unwrap_or(1.0) };
        // SAFETY: the structures mirror the kernels', the views are valid, and the copy has room for the piece.
        unsafe { pad.launch(stream, cells(shape).div_ceil(THREADS).min(4 * pad.resident_blocks), &padding) }?;
        for (step, kernel) in design.steps.iter().zip(&kernels) {
            let strips = parameter(step.length, 0).total as usize;
            let blocks = match step.table {
                None => strips.div_ceil(step.program.threads),
                Some(0) => strips.min(16 * kernel.resident_blocks),
                Some(bytes) => strips.min(kernel.resident_blocks).min(plan.gpu_scratch.div_ceil(bytes)).max(1),
            };
            let tables = Buffer::pooled(stream, blocks * step.table.unwrap_or(0))?;
            // SAFETY: as above; every offset lies within the copy, and each block has its table.
            unsafe { kernel.launch(stream, blocks, &parameter(step.length, tables.address)) }?;
        }
    }
    Ok(())
}
