//! One body of tests for every vector level and for CUDA.

mod arguments;
mod following;
mod measure;
mod tracks;

use crate::{Array, BeadCalibration, DType, View, simulate_beads};

crate::testing::on_every_backend!(
    tracks::tiny_arrays_give_tracks,
    tracks::nothing_pulls_toward_whole_pixels,
    tracks::noisy_beads_are_found_far_off_centre,
    tracks::large_rings_have_a_centre_and_strays_are_lost,
    tracks::hot_pixels_are_no_beads,
    tracks::a_lost_bead_leaves_the_others_alone,
    following::windows_follow_alike_in_any_batches,
    following::neighbours_are_told_apart,
    following::each_bead_has_its_own_depths,
    tracks::depth_ignores_brightness_and_the_order_of_slices,
);

#[test]
#[ignore = "needs NVRTC; scripts/test installs it and runs this"]
fn every_kernel_compiles() {
    let kinds = [(DType::U8, 128, true), (DType::F16, 45, false), (DType::U16, 700, true)];
    crate::testing::groups::compile_all(|limits| {
        let program = |(dtype, side, has_depth)| super::cuda::program(dtype, side, has_depth, limits).0;
        kinds.into_iter().flat_map(|kind| [(); 3].map(|()| program(kind))).collect()
    });
}

/// Square frames with one bead each.
fn video(side: usize, positions: &[[f64; 3]], photons: Option<f64>) -> Array {
    let positions = View::from_slice(positions.as_flattened(), &[positions.len(), 1, 3]).unwrap();
    simulate_beads([side; 2], &positions, photons, 1).unwrap()
}

fn calibration(window: usize, z: &[f64]) -> BeadCalibration {
    let positions: Vec<_> = z.iter().map(|&z| [(window / 2) as f64, (window / 2) as f64, z]).collect();
    BeadCalibration::new(&video(window, &positions, None), z).unwrap()
}

fn steps(first: f64, step: f64, count: u32) -> Vec<f64> {
    (0..count).map(|i| first + step * f64::from(i)).collect()
}
