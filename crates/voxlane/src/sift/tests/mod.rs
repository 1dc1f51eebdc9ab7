//! One body of tests for every vector level and for CUDA. The Python tests compare with OpenCV.

mod bodies;
mod reference;

use super::Sift;
use super::plan::Plan;
use crate::DType;

crate::testing::on_every_backend!(
    bodies::tiny_arrays_have_no_keypoints_or_few,
    bodies::a_spot_is_found_where_it_is,
    bodies::random_scenes_agree_with_the_reference,
    bodies::white_follows_the_bits_in_use,
    bodies::a_mask_of_any_type_keeps_the_keypoints_inside_it,
    bodies::tiles_change_no_bit,
    bodies::a_crowd_loses_no_keypoint,
    bodies::tiny_arrays_are_matched_exactly,
);

#[test]
#[ignore = "needs NVRTC; scripts/test installs it and runs this"]
fn every_kernel_compiles_for_old_and_new_gpus() {
    let job = Sift::new();
    let programs = |(dtype, levels)| {
        super::cuda::programs(Plan::new(&job, &[9, 9, 3], dtype, None).unwrap().grey, levels, levels > 3)
    };
    let all = [(DType::U8, 3), (DType::F16, 8), (DType::F64, 1)].into_iter().flat_map(programs);
    let surveys = [(DType::U16, 1), (DType::I16, 3), (DType::U64, 3)];
    let survey = |(dtype, channels)| {
        super::cuda::extremes_program(Plan::new(&job, &[9, 9, channels], dtype, None).unwrap().grey)
    };
    let all = Vec::from_iter(all.chain(surveys.map(survey)).chain([(); 3].map(|()| super::cuda::nearest_program())));
    crate::testing::groups::compile_all(|_| all.clone());
}
