//! One body of tests for every vector level and for CUDA.

mod clipping;
mod estimates;
mod known;
mod properties;

use crate::group::{Groups, Rules, Spec, programs_to_test};
use crate::run::Resident;
use crate::testing::groups::{ALL_STATS, compile_all};
use crate::{Clip, DType, Layout, NanRule, Reduce, Spread, Stat};

crate::testing::on_every_backend!(
    known::inputs_that_peers_get_wrong,
    known::nan_is_outside_a_mask,
    known::extremes_keep_their_accuracy,
    known::a_misleading_sample_changes_nothing,
    known::a_sum_beyond_64_bits_is_refused,
    known::hundreds_of_quantiles_share_a_call,
    estimates::one_pass_gives_them_for_long_columns,
    properties::tiny_arrays_agree_with_the_reference,
    properties::short_columns_agree_with_the_reference,
    properties::long_columns_agree_with_the_reference,
    properties::clipped_columns_agree_with_the_reference,
    clipping::the_last_bounds_decide,
    clipping::infinities_are_clipped_and_nan_may_spread,
    clipping::short_columns_keep_what_long_ones_do,
);

#[test]
fn wrong_arguments_are_named() {
    let (job, mask) = (Reduce::new(&[Stat::Mean]), crate::Array::zeros(DType::Bool, &[3]).unwrap());
    let cases = [
        (job.clone().axes(&[2]), "axis: the array (3, 4) has no axis 2"),
        (job.clone().axes(&[1, -1]), "axis: [1, -1] has the axis 1 twice"),
        (job.clone().mask(&mask), "mask: its shape is (3,)"),
        (job.clone().bin_width(2.0), "bin_width: 2 would have no effect"),
        (Reduce::new(&[Stat::Entropy]).bin_width(0.0), "bin_width: 0 will not do"),
        (job.clone().clip(Clip::between(3.0, -1.0)), "clip: -1 will not do"),
        (job.clone().clip(Clip::new(f64::NAN)), "clip: NaN will not do"),
        (job.clone().clip(Clip::new(3.0).rounds(Some(0))), "clip_rounds: 0 would clip nothing"),
        (Reduce::new(&[]), "stat: none was given"),
    ];
    for (job, start) in cases {
        let message = job.result_types(&[3, 4], DType::U8).unwrap_err().to_string();
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
#[ignore = "needs NVRTC; scripts/test installs it and runs this"]
fn every_kernel_compiles_for_old_and_new_gpus() {
    use DType::*;
    let cases: [(DType, &[usize], &[Stat]); 13] = [
        (F32, &[60, 1, 99], &ALL_STATS[..14]),
        (I16, &[900, 1, 99], &ALL_STATS),
        (F64, &[30, 2, 500], &ALL_STATS[..14]),
        (Bool, &[3, 1, 99], &ALL_STATS),
        (F16, &[2000, 1, 99], &[Stat::Median]),
        (U64, &[100, 1, 99], &ALL_STATS[..14]),
        (F32, &[9000, 1, 99], &ALL_STATS),
        (I64, &[9000, 2, 99], &ALL_STATS),
        (F32, &[9000, 1, 99], &[Stat::Mean, Stat::ArgMax, Stat::Median]),
        (U8, &[1 << 31, 1, 1], &ALL_STATS),
        (F64, &[1, 2, 9000], &[Stat::Std, Stat::ArgMax]),
        (F16, &[900, 1, 99], &[Stat::Mean, Stat::ArgMin]),
        (U16, &[9000, 1, 99], &[Stat::Std]),
    ];
    compile_all(|limits| {
        let programs = cases.iter().enumerate().flat_map(|(i, &(dtype, shape, stats))| {
            let bin_width = (i % 2 == 1 && stats.contains(&Stat::Entropy)).then_some(1.0);
            let rules = Rules { nan: [NanRule::Omit, NanRule::Propagate][i / 2 % 2], bin_width, ..Rules::default() };
            // SAFETY: nothing reads these.
            let [data, mask] =
                [dtype, I16].map(|dtype| unsafe { Resident::new(0, Layout::c_order(dtype, shape).unwrap()) });
            let groups =
                Groups::columns((&data, (i % 3 == 1).then_some(&mask)), &[true, false, shape[1] > 1], &[0; 3], &[1; 3]);
            programs_to_test(&Spec::new(stats, &rules, dtype, 1 << 20, false).unwrap(), &groups, limits.shared)
        });
        programs.chain(crate::regions::labels::programs_to_test()).collect()
    });
}

#[test]
#[ignore = "needs NVRTC; scripts/test installs it and runs this"]
fn every_kernel_compiles_with_clipping() {
    use DType::*;
    let cases = [(F32, 31), (U8, 900), (F64, 9000), (I64, 20), (F16, 100), (F64, 5), (I16, 9000), (Bool, 3)];
    compile_all(|limits| {
        let programs = cases.iter().enumerate().flat_map(|(i, &(dtype, len))| {
            let rules = Rules { nan: [NanRule::Omit, NanRule::Propagate][i / 2 % 2], ..Rules::default() };
            let clip = Clip::new(3.0).spread([Spread::Std, Spread::Mad][i % 2]);
            // SAFETY: nothing reads it.
            let data = unsafe { Resident::new(0, Layout::c_order(dtype, &[len, 99]).unwrap()) };
            let groups = Groups::columns((&data, None), &[true, false], &[0; 2], &[1; 2]);
            let spec = Spec::new(&[Stat::Mean, Stat::ArgMax, Stat::Median][..1 + i % 3], &rules, dtype, len, false);
            programs_to_test(&spec.unwrap().clipped(Some(clip)).unwrap(), &groups, limits.shared)
        });
        programs.collect()
    });
}
