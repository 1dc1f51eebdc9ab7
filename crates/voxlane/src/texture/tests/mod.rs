//! One body of tests for every vector level and for CUDA.

mod bodies;
mod reference;
mod scene;

use super::cuda::{Bounds, Design};
use super::{PatchLayout, Settings, Texture};
use crate::testing::groups::compile_all;
use crate::{DType, Error, Local, Reduce, Stat, View, Window};

crate::testing::on_every_backend!(
    bodies::tiny_arrays_agree_with_the_reference,
    bodies::maps_agree_with_the_reference,
    bodies::regions_agree_with_the_reference,
    bodies::large_patches_agree_with_the_reference,
    bodies::a_map_is_the_region_of_its_window,
    bodies::values_without_a_level_are_refused,
);

#[test]
fn wrong_arguments_are_named() {
    let job = |name: &str| Local::new(Window::cube(3), &Stat::named([name]).unwrap());
    let (floats, glcm) = (View::from_slice(&[1.0f32, 2.0, 5.0], &[3]).unwrap(), || job("glcm").bin_width(1.0));
    let jobs = [
        ("bin_width", job("glcm")),
        ("bin_width", job("glcm").bin_width(-1.0)),
        ("bins", glcm().bins(8)),
        ("bins", job("glcm").bins(1 << 20)),
        ("bins", job("mean").bins(8)),
        ("bin_start", glcm().bin_start(f64::NAN)),
        ("bin_start", job("entropy").bin_start(0.0)),
        ("distance", glcm().distance(0)),
        ("distance", job("ngtdm").bins(4).distance(11)),
        ("distance", job("glrlm").bins(4).distance(2)),
        ("merge_directions", job("glszm").bins(4).merge_directions(true)),
    ];
    for (expected, job) in jobs {
        let outcome = job.run(&floats);
        assert!(matches!(&outcome, Err(Error::Argument { name, .. }) if *name == expected), "{expected}: {outcome:?}");
    }
    let refusal = Reduce::new(&Stat::named(["glcm_contrast"]).unwrap()).run(&floats).unwrap_err();
    assert!(refusal.to_string().contains("use local"), "{refusal}");
}

#[test]
fn a_family_stands_for_the_features_that_are_not_named() {
    assert_eq!(Stat::named(Texture::families()).unwrap().len(), 79);
    let names = Stat::spell_out(["ngtdm", "mean", "ngtdm_contrast"]).join(" ");
    assert_eq!(names, "ngtdm_coarseness ngtdm_busyness ngtdm_complexity ngtdm_strength mean ngtdm_contrast");
    assert!("glcm_contrst".parse::<Stat>().unwrap_err().to_string().contains("glcm_contrast"));
}

#[test]
#[ignore = "needs NVRTC; scripts/test installs it and runs this"]
fn every_kernel_compiles_for_old_and_new_gpus() {
    compile_all(|_| {
        let mut programs = Vec::new();
        let stats = Stat::named(Texture::families().into_iter().chain(["entropy"])).unwrap();
        for (side, are_windows, merges) in [(5, true, false), (9, false, true), (50, false, false)] {
            let spec = Settings { bins: Some(8), merges, ..Settings::default() }
                .check(&stats, None, DType::F32)
                .unwrap()
                .unwrap();
            let bounds = Bounds::of(&PatchLayout::new([side; 3], 1).unwrap(), side.pow(3));
            programs.extend(spec.requests.iter().map(|own| Design::new(&spec, own, bounds, are_windows).program));
            let types =
                [Some([DType::I16, DType::F64, DType::F16][side % 3]), merges.then_some(DType::U8), Some(DType::F32)];
            programs.push(crate::regions::texture::cuda::program(types, merges, are_windows));
        }
        programs
    });
}
