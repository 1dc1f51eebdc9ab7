//! One body of tests for every vector level and for CUDA.

mod known;
mod particles;
mod properties;
mod reference;

use super::plan::Plan;
use super::{Bandpass, Particles, Pipeline, cuda};
use crate::testing::groups::compile_all;
use crate::{Code, DType, Threshold};

crate::testing::on_every_backend!(
    properties::tiny_arrays_agree_with_the_reference,
    properties::chains_agree_with_the_reference,
    properties::large_windows_agree_with_the_reference,
    particles::tiny_arrays_have_particles_too,
    particles::particles_agree_with_the_reference,
    known::otsu_resolves_wide_ranges_and_hot_pixels,
    known::huge_values_are_blurred,
    known::winding_blobs_are_whole,
    known::too_many_blobs_take_more_batches,
    known::the_user_s_code_runs_between_other_steps,
);

#[test]
#[ignore = "needs NVRTC; scripts/test installs it and runs this"]
fn every_kernel_compiles() {
    let beads = Pipeline::new().pixel_code(Code::new(known::PIXEL)).center(None).projections(Some(3.0));
    let beads = beads.radial_profile(None);
    let levels = Pipeline::new().gaussian(1.0).threshold(Threshold::Otsu);
    compile_all(|limits| {
        let cases = (0..9).map(|seed| properties::Case::new(seed, if seed % 2 == 0 { 1..90 } else { 300..400 }));
        let random = cases.map(|case| (case.pipeline(), case.frames.shape().to_vec(), case.frames.dtype()));
        let all = random.chain([32, 128, 700].map(|side| (beads.clone(), vec![side; 2], DType::F16)));
        let all = all.chain([64, 5000].map(|side| (levels.clone(), vec![side; 2], DType::F32)));
        let all = all.chain([(5, DType::F32), (64, DType::U8), (600, DType::U8)].map(|(side, dtype)| {
            (Pipeline::new().bandpass(Bandpass::new(1.0, 11)).peaks(Particles::new(11)), vec![side; 2], dtype)
        }));
        let all = all.chain([(Pipeline::new().center(None), vec![1, 50], DType::U8)]);
        all.filter_map(|(chain, shape, dtype)| {
            cuda::program_to_test(&Plan::new(&chain, &shape, dtype).unwrap(), limits)
        })
        .collect()
    });
}
