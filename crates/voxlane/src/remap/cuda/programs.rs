//! The kernels of a remapping, specialised.

use super::tiles::SLOTS;
use super::{GatherLaunch, RemapLaunch};
use crate::cuda::{Config, Mirrored, Program, type_name};
use crate::remap::fold::Fold;
use crate::remap::job::Gather;
use crate::{DType, Stat};

pub(super) const THREADS: usize = 256;

/// The types of what a kernel reads.
#[derive(Clone, Copy)]
pub(super) struct Arrays {
    pub values: DType,
    pub mask: Option<DType>,
    pub weights: Option<DType>,
}

/// Where a gather gets its coordinates.
#[derive(Clone, Copy)]
pub(super) enum Reading {
    Table(DType),
    Matrix { divides: bool, per_frame: bool },
}

fn program(file: (&'static str, &'static str), mut config: Config) -> Program {
    config.set("THREADS", THREADS);
    let files = vec![file, ("job.cuh", include_str!("job.cuh")), ("fold.cuh", include_str!("fold.cuh"))];
    Program { files, config, mirrors: &[RemapLaunch::MIRROR], threads: THREADS, shared: 0, user: Vec::new() }
}

fn config(arrays: Arrays, output: DType, propagates: bool) -> Config {
    let mut config = Config::for_input(arrays.values);
    config.mask(arrays.mask).set("OUTPUT_TYPE", format_args!("u{}", 8 * output.size()));
    config.flag("OUTPUT_IS_FLOAT", output.is_float()).flag("PROPAGATES", propagates);
    config
}

fn fold_config(arrays: Arrays, fold: &Fold) -> Config {
    let weights = arrays.weights.filter(|_| matches!(fold.stat, Stat::Sum | Stat::Mean));
    let mut config = config(arrays, fold.output, fold.propagates);
    config.pixel(weights.unwrap_or(DType::F32)).flag("IS_WEIGHTED", weights.is_some());
    config.set("STAT", fold.stat.code()).set("RANK_TYPE", if fold.is_narrow() { "u32" } else { "u64" });
    config
}

/// With the frames that a block takes.
pub(super) fn tiles(arrays: Arrays, fold: &Fold, frames: usize) -> (Program, usize) {
    let (mut config, group) = (fold_config(arrays, fold), if frames == 1 { 1 } else { 4 });
    config.set("GROUP", group).set("SLOTS", SLOTS);
    (program(("tiles.cu", include_str!("tiles.cu")), config), group)
}

/// What [`direct`] keeps for a cell.
pub(super) fn state_bytes(fold: &Fold, is_weighted: bool) -> usize {
    match fold.stat {
        Stat::Sum | Stat::Mean => 32 + 24 * usize::from(is_weighted),
        _ if fold.is_narrow() => 4,
        _ => 8 + 8 * usize::from(fold.needs_marks()),
    }
}

pub(super) fn direct(arrays: Arrays, fold: &Fold, index: DType, step: usize) -> Program {
    let mut config = fold_config(arrays, fold);
    config.set("STEP", step).set("INDEX_TYPE", type_name(if step == 2 { DType::I32 } else { index }));
    config.set("STATE_BYTES", state_bytes(fold, arrays.weights.is_some()));
    program(("direct.cu", include_str!("direct.cu")), config)
}

pub(super) fn sort(values: DType, index: DType, step: usize) -> Program {
    let mut config = Config::for_input(values.unsigned());
    config.mask(None).set("STEP", step).set("INDEX_TYPE", type_name(index));
    program(("sort.cu", include_str!("sort.cu")), config)
}

/// With the frames and the lines that a thread takes, of a box of so many `lines` in a plane.
pub(super) fn gather(
    arrays: Arrays,
    gather: &Gather,
    reading: Reading,
    wraps: &[bool],
    [frames, lines]: [usize; 2],
) -> (Program, [usize; 2]) {
    let (mut config, taps) = (config(arrays, gather.output, gather.propagates), gather.interpolation.taps());
    let samples = taps.pow(wraps.len() as u32);
    let table = if let Reading::Table(dtype) = reading { Some(dtype) } else { None };
    let per_frame = matches!(reading, Reading::Matrix { per_frame: true, .. });
    let group = if frames < 4 || per_frame { 1 } else { (64 / samples).clamp(1, 16) };
    let lines = if group == 1 && lines >= 16 { (32 / samples).clamp(1, 4) } else { 1 };
    config
        .pixel(arrays.values)
        .set("COORDINATE_TYPE", type_name(table.unwrap_or(DType::F64)))
        .flag("IS_MATRIX", table.is_none())
        .flag("DIVIDES", matches!(reading, Reading::Matrix { divides: true, .. }))
        .flag("PER_FRAME", per_frame)
        .flag("PICKS", !gather.real.is_float())
        .flag("FILLS_HOLES", gather.hole.is_some());
    config.set("NDIM", wraps.len()).set("TAPS", taps).set("GROUP", group).set("LINES", lines);
    config.set("PERIODIC", wraps.iter().rev().fold(0, |bits, &wraps| bits << 1 | u32::from(wraps)));
    (
        Program { mirrors: &[GatherLaunch::MIRROR], ..program(("gather.cu", include_str!("gather.cu")), config) },
        [group, lines],
    )
}

#[cfg(test)]
pub(in crate::remap) fn to_test() -> Vec<Program> {
    use crate::{Interpolation, Method};
    use {DType::*, Stat::*};

    let mut programs = Vec::from_iter((0..3).map(|step| sort(F16, I8, step)));
    for (i, (values, stat)) in
        [(F32, Max), (F64, Mean), (F16, ArgMin), (U64, Min), (I8, Sum), (Bool, Last)].into_iter().enumerate()
    {
        let arrays =
            Arrays { values, mask: (i % 2 == 1).then_some([F16, F32, F64][i / 2]), weights: (i == 1).then_some(U16) };
        let (output, propagates) = (stat.result_type(values, Method::Linear), i % 3 == 0);
        let fold = Fold { stat, input: values, output, fill: 0, propagates };
        let interpolation = [Interpolation::Nearest, Interpolation::Cubic, Interpolation::Linear][i % 3];
        let [real, output] =
            [false, i == 4].map(|keeps| crate::remap::gathered_type(values, interpolation, keeps).unwrap());
        let how = Gather { interpolation, real, output, fill: 0, hole: (i == 1).then_some(1), propagates };
        programs.extend([tiles(arrays, &fold, 9).0, direct(arrays, &fold, I64, i % 3)]);
        programs.push(
            gather(
                arrays,
                &how,
                [Reading::Table(F32), Reading::Table(F64), Reading::Matrix { divides: false, per_frame: false }][i / 2],
                &[true, false, true][..=i / 2],
                [9 - i / 4 * 8, 1 + i / 4 * 99],
            )
            .0,
        );
        let warp = Reading::Matrix { divides: i < 4, per_frame: i % 2 == 0 };
        programs.push(gather(arrays, &how, warp, &[false; 2], [9, 99]).0);
    }
    programs
}
