//! Calibrations, the simulator, and what is refused.

use super::{calibration, video};
use crate::{Array, BeadCalibration, Beads, DType, Options, Result, View, simulate_beads};

fn assert_refused<T: std::fmt::Debug>(result: Result<T>, start: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.starts_with(start), "{message}");
}

#[test]
fn wrong_arguments_are_named() {
    let (stack, z) = (video(32, &[1.0, 1.2, 1.4].map(|z| [16.0, 16.0, z]), None), [1.0, 1.2, 1.4]);
    let zeros = |shape: &[usize]| Array::zeros(DType::U8, shape).unwrap();
    assert_refused(BeadCalibration::new(&zeros(&[3, 32, 30]), &z), "stack: its shape is");
    assert_refused(BeadCalibration::new(&zeros(&[3, 32, 32]), &z), "stack: no bead is found in slice 0");
    assert_refused(BeadCalibration::new(&zeros(&[2, 32, 32]), &z[..2]), "z: it has 2 depths;");
    assert_refused(BeadCalibration::new(&stack, &z[..2]), "z: it has 2 depths for 3 slices");
    assert_refused(BeadCalibration::new(&stack, &[1.0, f64::NAN, 2.0]), "z: the depth of slice 1");
    assert_refused(BeadCalibration::new(&stack, &[1.0, 2.0, 1.0]), "z: it has 2 depths;");
    assert_refused(BeadCalibration::from_profiles(&z, &zeros(&[3, 15]).view(), 32), "profiles: their shape");
    assert_refused(BeadCalibration::from_profiles(&z, &zeros(&[3, 16]).view(), 32), "profiles: that of slice 0");

    let run = |beads: Beads| beads.run(&stack, Options::new());
    assert_refused(run(Beads::new(&[], 32)), "centers: there are none");
    assert_refused(run(Beads::new(&[[1.0, f64::NAN]], 32)), "centers: bead 0");
    assert_refused(run(Beads::new(&[[16.0; 2]], 0)), "window: 0 is too small");
    assert_refused(run(Beads::new(&[[16.0; 2]], 30).calibration(calibration(32, &z))), "window: it is 30");
    assert_refused(Beads::new(&[[16.0; 2]], 32).run(&zeros(&[99]), Options::new()), "frames: their shape");

    assert_refused(simulate_beads([8, 8], &zeros(&[1, 3]).view(), None, 0), "positions: their shape");
    assert_refused(simulate_beads([8, 8], &zeros(&[1, 1, 3]).view(), Some(0.0), 0), "photons: it is 0");
}

#[test]
fn a_calibration_is_restored_from_its_profiles() {
    let saved = calibration(32, &[1.4, 1.0, 1.2, 1.7]);
    let restored = BeadCalibration::from_profiles(saved.z(), &saved.profiles(), saved.window()).unwrap();
    assert_eq!((restored.z(), restored.gpu_table()), (&[1.4, 1.0, 1.2, 1.7][..], saved.gpu_table()));
}

#[test]
fn shot_noise_follows_the_photons_and_the_seed() {
    let nowhere = View::from_slice::<f64>(&[], &[2, 0, 3]).unwrap();
    let frames = |photons, seed| simulate_beads([100, 100], &nowhere, Some(photons), seed).unwrap().as_bytes().to_vec();
    for photons in [10.0, 400.0] {
        let pixels = frames(photons, 1);
        let variance = pixels.iter().map(|&value| (f64::from(value) - 100.0).powi(2)).sum::<f64>() / 20000.0;
        assert!((variance * photons / 1e4 - 1.0).abs() < 0.05, "{variance}");
        assert!(pixels == frames(photons, 1) && pixels != frames(photons, 2) && pixels[..10000] != pixels[10000..]);
    }
}
