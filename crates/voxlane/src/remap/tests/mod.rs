//! One body of tests for every vector level and for CUDA.

mod gathers;
mod known;
mod scatters;
mod warps;

use crate::{DType, Interpolation, Polar, Remap, Remapping, Stat, View};

crate::testing::on_every_backend!(
    known::inputs_that_peers_get_wrong,
    known::means_survive_extremes,
    known::huge_values_give_what_small_ones_do,
    known::gaps_between_beams_stay_empty,
    known::resampling_leaves_no_holes_and_loses_no_peak,
    scatters::tiny_arrays_agree_with_the_reference,
    scatters::random_scatters_agree_with_the_reference,
    scatters::weights_agree_with_the_reference,
    gathers::tiny_arrays_are_gathered,
    gathers::matrices_agree_with_their_tables,
    gathers::random_gathers_agree_with_the_reference,
    warps::warps_agree_with_their_tables,
);

#[test]
fn wrong_arguments_are_named() {
    let (line, halves) = (View::from_slice(&[0, 1, 2], &[3]).unwrap(), View::from_slice(&[0.5; 3], &[3]).unwrap());
    let (plan, polar) = (Remap::new(&[3], &[2], Some(&line), None, &[]).unwrap(), Polar::new());
    let sweep = |polar: Polar| polar.to_cartesian([3, 8], [9, 9]).map(drop);
    let types = |job: Remapping<'_>, shape: &[usize]| job.result_types(shape, DType::U8).map(drop);
    let cases = [
        (Remap::new(&[3], &[0, 4], None, None, &[]).map(drop), "target: (0, 4) will not do"),
        (Remap::new(&[3], &[1 << 40, 1 << 40], None, None, &[]).map(drop), "target: (1099511627776,"),
        (Remap::new(&[3], &[2], None, None, &[]).map(drop), "forward: neither"),
        (Remap::new(&[3], &[2, 2], Some(&line), None, &[]).map(drop), "forward: its shape is (3,); give (2, 3)"),
        (Remap::from_cells(&[3], &[2], Some(&line), None, &[]).map(drop), "cells: they must be i32 from -1 to 1"),
        (Remap::affine(&[3], &[2], &line).map(drop), "matrix: its shape is (3,)"),
        (sweep(polar.clone().span(400.0)), "span: 400 will not do"),
        (sweep(polar.clone().ranges(5.0, 1.0)), "ranges: (5, 1) will not do"),
        (sweep(polar.clone().angles(&[0.0, 20.0, 15.0])), "angles: beam 2 goes from 20 to 15"),
        (sweep(polar.cell_size(0.0)), "cell_size: 0 will not do"),
        (types(plan.scatter(&[Stat::Max]), &[3, 4]), "array: its shape is (3, 4), but the plan's source is (3,)"),
        (types(plan.gather(Interpolation::Linear), &[3]), "inverse: the plan has no inverse map"),
        (types(plan.scatter(&[Stat::Median]).weights(&line), &[3]), "weights: only sum and mean"),
        (types(Remapping::by_index(&[3], &[0], &[Stat::Max]), &[3]), "size: (0,) has no cells"),
        (types(Remapping::by_index(&[3], &[2], &[Stat::Max]).index(&halves), &[3]), "index: its type is float64"),
    ];
    for (outcome, start) in cases {
        let message = outcome.unwrap_err().to_string();
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
#[ignore = "needs NVRTC; scripts/test installs it and runs this"]
fn every_kernel_compiles_for_old_and_new_gpus() {
    let copies =
        [(DType::F16, DType::F32), (DType::I64, DType::I64)].map(|(from, to)| crate::cuda::copy_program(from, to));
    crate::testing::groups::compile_all(|_| [super::cuda::to_test(), copies.to_vec()].concat());
}
