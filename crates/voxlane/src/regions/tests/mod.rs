//! One body of tests for every vector level and for CUDA.

mod known;
mod properties;

crate::testing::on_every_backend!(
    known::inputs_that_peers_get_wrong,
    known::nan_is_background_and_outside_a_mask,
    known::a_giant_beside_many_tiny_regions,
    known::wrong_regions_are_named,
    properties::tiny_arrays_agree_with_the_reference,
    properties::moments_of_labels_agree_with_the_reference,
    properties::regions_agree_with_the_reference,
    properties::clipped_regions_agree_with_the_reference,
);
