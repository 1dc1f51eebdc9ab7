//! One body of tests for every vector level and for CUDA.
//!
//! The CUDA tests are ignored unless asked for, and then fail if there is no GPU.

mod arguments;
mod case;
mod known;
mod properties;

crate::testing::on_every_backend!(
    known::inputs_that_peers_get_wrong,
    known::extremes_keep_their_accuracy,
    known::a_sum_beyond_64_bits_is_refused,
    properties::tiny_arrays_agree_with_the_reference,
    properties::tiny_arrays_have_the_references_texture,
    properties::textures_agree_with_the_reference,
    properties::small_windows_agree_with_the_reference,
    properties::middling_windows_agree_with_the_reference,
    properties::large_windows_agree_with_the_reference,
    properties::boxes_agree_in_any_layout,
    properties::lone_statistics_agree_with_the_reference,
    properties::large_flat_windows_agree_with_the_reference,
    properties::wide_rectangles_of_bytes_agree_with_the_reference,
    properties::drifting_quantiles_agree_with_the_cpu,
    properties::budget_and_threads_change_no_bit,
);
