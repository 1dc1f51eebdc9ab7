//! Tracks against the positions that were simulated.

use fastrand::Rng;

use super::{calibration, steps, video};
use crate::testing::array;
use crate::{Array, Beads, DType, Options, Table, View, simulate_beads};

pub(super) fn positions(table: &Table) -> Vec<[f64; 3]> {
    let columns = ["y", "x", "z"].map(|name| table.column(name).unwrap().as_slice::<f64>().unwrap());
    (0..table.len()).map(|row| columns.map(|column| column[row])).collect()
}

fn lost(table: &Table) -> &[bool] {
    table.column("lost").unwrap().as_slice().unwrap()
}

/// Asserts that each position is within `across` pixels and `deep` micrometres, and NaN exactly where it should be.
pub(super) fn assert_near(table: &Table, expected: &[[f64; 3]], across: f64, deep: f64) {
    assert_eq!(table.len(), expected.len());
    for (row, (found, expected)) in positions(table).iter().zip(expected).enumerate() {
        for ((a, b), limit) in found.iter().zip(expected).zip([across, across, deep]) {
            assert!((a - b).abs() < limit || (a.is_nan() && b.is_nan()), "row {row}: {found:?} for {expected:?}");
        }
    }
}

pub(super) fn tiny_arrays_give_tracks(backends: &[Options<'_>]) {
    let truth = [[25.0, 25.0, 2.0], [25.5, 24.5, 3.1], [21.3, 28.8, 1.45]];
    let beads = Beads::new(&[[25.0, 25.0]], 45).calibration(calibration(45, &steps(1.0, 0.15, 20)));
    for &options in backends {
        let table = beads.run(&video(50, &truth, None), options).unwrap();
        let names: Vec<_> = table.columns().iter().map(|(name, _)| name).collect();
        assert_eq!(names, ["frame", "bead", "y", "x", "z", "lost", "reason"]);
        assert_near(&table, &truth, 0.005, 0.01);
        assert_eq!(lost(&table), [false; 3]);
    }
}

pub(super) fn hot_pixels_are_no_beads(backends: &[Options<'_>]) {
    for side in [64, 300] {
        let (middle, hot) = ((side / 2) as f64, [0, 20 * side + 41, 20 * side + 9, side / 2 * (side + 1) + 6]);
        let truth = [[middle + 0.3, middle - 0.4, 3.0], [f64::NAN; 3]];
        let bead = video(side, &truth[..1], None);
        let frames = array(DType::F32, &[2, side, side], |i| {
            let (frame, pixel) = (i / (side * side), i % (side * side));
            let value = if frame == 0 { bead.view().get(&[0, pixel / side, pixel % side]).to_f64() } else { 100.0 };
            f32::to_bits(if hot.contains(&pixel) { 65535.0 } else { value as f32 }).into()
        });
        let beads = Beads::new(&[[middle; 2]], side).calibration(calibration(side, &steps(2.7, 0.15, 5)));
        for &options in backends {
            assert_near(&beads.run(&frames, options).unwrap(), &truth, 0.01, 0.01);
        }
    }
}

pub(super) fn nothing_pulls_toward_whole_pixels(backends: &[Options<'_>]) {
    let moves = steps(64.0, 0.05, 21);
    let truth: Vec<_> = [1.0, 4.0, 9.0].iter().flat_map(|&z| moves.iter().map(move |&x| [129.0 - x, x, z])).collect();
    let (frames, flat) = (video(128, &truth, None), truth.iter().map(|&[y, x, _]| [y, x, f64::NAN]));
    let expected: Vec<_> = flat.collect();
    for &options in backends {
        let table = Beads::new(&[[64.0, 64.0]], 128).run(&frames, options).unwrap();
        assert_near(&table, &expected, 0.002, 0.0);
        assert!(!lost(&table).contains(&true));
    }
}

pub(super) fn noisy_beads_are_found_far_off_centre(backends: &[Options<'_>]) {
    let mut random = Rng::with_seed(5);
    let mut truth: Vec<_> = (0..40)
        .map(|_| [(32.0, 64.0), (32.0, 64.0), (1.2, 7.6)].map(|(low, span)| low + span * random.f64()))
        .collect();
    truth.extend([[32.0, 96.0, 1.2], [96.0, 32.0, 8.8]]);
    let beads = Beads::new(&[[64.0, 64.0]], 128).calibration(calibration(128, &steps(1.0, 0.1, 81)));
    let frames = video(128, &truth, Some(1000.0));
    let tables: Vec<_> = backends.iter().map(|&options| beads.run(&frames, options).unwrap()).collect();
    for table in &tables {
        assert_near(table, &truth, 0.05, 0.015);
        assert_eq!(positions(table), positions(&beads.run(&frames, backends[0].threads(1)).unwrap()));
    }
}

pub(super) fn a_lost_bead_leaves_the_others_alone(backends: &[Options<'_>]) {
    const NONE: [f64; 3] = [f64::NAN; 3];
    let (steady, [height, width]) = ([24.2, 124.6, 2.5], [50, 150]);
    let truth = [2.0, 2.0, 2.0, 2.0, 2.0, 4.2, 0.3].map(|z| [[25.0, 25.0, z], steady]);
    let truth = View::from_slice(truth.as_flattened().as_flattened(), &[7, 2, 3]).unwrap();
    let mut pixels = simulate_beads([height, width], &truth, None, 0).unwrap().as_slice::<f32>().unwrap().to_vec();
    let mut random = Rng::with_seed(1);
    for (number, row) in pixels.chunks_mut(width).enumerate() {
        match (number / height, number % height) {
            (1, _) => row[..50].fill(7.0),
            (2, _) => row[..50].fill_with(|| random.f32()),
            (3, 4) => row[4] = f32::NAN,
            (4, 25) => row[25] = f32::INFINITY,
            _ => {}
        }
    }
    let frames = Array::from_slice(&pixels, &[7, height, width]).unwrap();
    let centers = [[21.0, 25.0], [25.0, 25.0], [-1e300, 9.0], [25.0, 125.0], [25.0, 128.0]];
    let beads = Beads::new(&centers, 45).calibration(calibration(45, &steps(1.0, 0.15, 20)));
    let first = [[25.0, 25.0, 2.0], NONE, NONE, NONE, NONE, [25.0, 25.0, f64::NAN], [25.0, 25.0, f64::NAN]];
    let expected: Vec<_> = first.into_iter().flat_map(|first| [NONE, first, NONE, steady, NONE]).collect();
    for &options in backends {
        let table = beads.run(&frames, options).unwrap();
        assert_near(&table, &expected, 0.005, 0.01);
        assert_eq!(lost(&table), expected.iter().map(|[_, _, z]| z.is_nan()).collect::<Vec<_>>());

        let mut rows = Vec::new();
        let mut keep = |batch: Table| {
            let [frame, bead] = ["frame", "bead"].map(|name| batch.column(name).unwrap().as_slice::<i64>().unwrap());
            rows.extend(frame.iter().zip(bead).map(|(frame, bead)| frame * 5 + bead));
            Ok(())
        };
        beads.run_each(&frames, options, &mut keep).unwrap();
        assert_eq!(rows, (0..35).collect::<Vec<_>>());

        let table = Beads::new(&[[25.0, 25.0], [25.0, 99.0]], 64).run(&frames, options).unwrap();
        assert_near(&table, &[NONE; 14], 0.0, 0.0);
        assert_eq!(lost(&table), [true; 14]);
    }
}

pub(super) fn depth_ignores_brightness_and_the_order_of_slices(backends: &[Options<'_>]) {
    let falling: Vec<f64> = (0..20).map(|i| 4.0 - 0.1 * f64::from(i) - 0.04 * f64::from(i % 3)).collect();
    let depths = steps(2.1, 0.095, 21).into_iter().chain([falling[19]]);
    let truth: Vec<_> = depths.map(|z| [25.3, 24.9, z]).collect();
    let (beads, plain) =
        (Beads::new(&[[25.0, 25.0]], 45).calibration(calibration(45, &falling)), video(50, &truth, None));
    for (gain, offset) in [(1.0, 0.0), (0.2, 30000.0), (1e-9, -1e-6), (1e9, 0.0)] {
        let pixels: Vec<f32> = plain.as_slice::<f32>().unwrap().iter().map(|value| value * gain + offset).collect();
        for &options in backends {
            let table = beads.run(&View::from_slice(&pixels, plain.shape()).unwrap(), options).unwrap();
            assert_near(&table, &truth, 0.005, 0.01);
        }
    }
}

pub(super) fn large_rings_have_a_centre_and_strays_are_lost(backends: &[Options<'_>]) {
    let shapes: [fn(f32) -> f32; 3] = [
        |r| (-(r - 18.0).powi(2) / 4.0).exp(),
        |r| (-(r - 24.0).powi(2) / 4.0).exp(),
        |r| 1.0 / (1.0 + (r - 26.0).exp()),
    ];
    let radius = |i: usize| ((i / 64) as f32 - 31.2).hypot((i % 64) as f32 - 33.6);
    let pixels = Vec::from_iter(shapes.iter().flat_map(|shape| (0..64 * 64).map(move |i| shape(radius(i)))));
    let rings = View::from_slice(&pixels, &[3, 64, 64]).unwrap();
    let drift = Vec::from_iter((0..24).map(|step| [64.0, 103.0 + f64::from(step), 4.0]));
    for &options in backends {
        let table = Beads::new(&[[32.0, 32.0]], 64).run(&rings, options).unwrap();
        assert_near(&table, &[[31.2, 33.6, f64::NAN]; 3], 0.05, 0.0);
        let table = Beads::new(&[[64.0, 64.0]], 128).run(&video(128, &drift, Some(1000.0)), options).unwrap();
        assert_eq!(lost(&table), [true; 24], "{:?}", positions(&table));
    }
}
