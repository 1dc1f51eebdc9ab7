//! One test body for every vector level and CUDA, against naive references.

mod bodies;
mod reference;
mod scene;

crate::testing::on_every_backend!(
    bodies::labels_agree_with_a_flood_fill,
    bodies::distances_agree_with_a_search,
    bodies::peaks_agree_with_their_definition,
    bodies::basins_agree_with_their_definition,
    bodies::thresholds_agree_with_the_values,
    bodies::shapes_agree_with_their_voxels,
    bodies::tiny_arrays_have_objects_too,
);

#[test]
#[ignore = "needs NVRTC; scripts/test installs it and runs this"]
fn every_kernel_compiles_for_old_and_new_gpus() {
    use super::keys::{self, Keys};
    use super::{bits, distance, label, peaks, threshold, watershed};
    use crate::DType::*;
    crate::testing::groups::compile_all(|_| {
        let tallies = |is_survey| threshold::tallies::program(is_survey, keys::config(Keys(F16), Some(F64)));
        let single = vec![
            bits::program(F32),
            keys::program(Keys(I64), None),
            peaks::runs::program(U64),
            tallies(true),
            tallies(false),
        ];
        [single, label::cuda::to_test(), distance::cuda::to_test(), watershed::cuda::to_test()].concat()
    });
}
