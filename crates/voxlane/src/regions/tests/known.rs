//! Inputs whose results are known.

use crate::{Element, Feature, Options, Partition, Regions, Stat, Table, View};

fn vector<T: Element>(values: &[T]) -> View<'_> {
    View::from_slice(values, &[values.len()]).unwrap()
}

fn column<'a, T: Element>(table: &'a Table, name: &str) -> &'a [T] {
    table.column(name).unwrap().as_slice().unwrap()
}

pub(super) fn inputs_that_peers_get_wrong(backends: &[Options<'_>]) {
    for &options in backends {
        let job = Regions::new(&[Stat::Median.into()]).options(options);
        let table = job.run(&vector(&[65i8, 70]), Partition::Labels(&vector(&[1u8, 1]))).unwrap();
        assert_eq!(column::<f64>(&table, "median"), [67.5]);
        let table = job.run(&vector(&[100u16, 110, 60000, 120]), Partition::Labels(&vector(&[1u8, 1, 0, 1]))).unwrap();
        assert_eq!(column::<f64>(&table, "median"), [110.0]);
    }
}

pub(super) fn nan_is_background_and_outside_a_mask(backends: &[Options<'_>]) {
    let (values, marks) = (vector(&[1u8, 1, 1, 9]), vector(&[f32::NAN, f32::NAN, f32::NAN, 1.0]));
    for &options in backends {
        let job = Regions::new(&[Stat::Mean.into()]).options(options);
        let table = job.run(&values, Partition::Labels(&marks)).unwrap();
        assert_eq!(column::<f64>(&table, "mean"), [9.0]);
        let table = job.mask(&marks).run(&values, Partition::Labels(&vector(&[1u8; 4]))).unwrap();
        assert_eq!(column::<f64>(&table, "mean"), [9.0]);
    }
}

pub(super) fn a_giant_beside_many_tiny_regions(backends: &[Options<'_>]) {
    let values: Vec<i32> = (0..600_000).collect();
    let labels: Vec<u64> = (0..600_000).map(|i| if i % 6 == 0 { (i + 1) << 40 } else { u64::MAX }).collect();
    for options in backends.iter().flat_map(|&options| [options, options.memory(1 << 20)]) {
        let job = Regions::new(&[Stat::Median.into(), Feature::Volume]).spacing(&[0.5]).options(options);
        let table = job.run(&vector(&values), Partition::Labels(&vector(&labels))).unwrap();
        assert!(column::<u64>(&table, "label").iter().eq(labels.iter().step_by(6).chain([&u64::MAX])));
        let medians = values.iter().step_by(6).map(|&value| f64::from(value)).chain([300_000.0]);
        assert!(column::<f64>(&table, "median").iter().copied().eq(medians));
        assert_eq!(column::<f64>(&table, "volume")[99_999..], [0.5, 250_000.0]);
    }
}

pub(super) fn wrong_regions_are_named(backends: &[Options<'_>]) {
    let (image, fractional) =
        (View::from_slice(&[0u8; 6], &[2, 3]).unwrap(), [0.0, f32::NAN, 1.0, 2.0, 2.5, f32::INFINITY]);
    let (fractional, short) = (View::from_slice(&fractional, &[2, 3]).unwrap(), vector(&[1u8, 2]));
    let boxes = |corners: &'static [f64]| Partition::Boxes(View::from_slice(corners, &[2, corners.len() / 2]).unwrap());
    for &options in backends {
        let cases: [(Partition<'_, dyn crate::Source>, &str); 8] = [
            (Partition::Labels(&fractional), "labels: the voxel (1, 1) has 2.5"),
            (Partition::Labels(&short), "labels: its shape is (2,)"),
            (boxes(&[0.0, 3.0, 1.0, 4.0]), "boxes: row 1, from [1] to [4], lies outside"),
            (boxes(&[-1.0, 3.0, 1.0, 2.0]), "boxes: row 0, from [-1] to [3], lies outside"),
            (boxes(&[0.0, 3.0, 2.0, 1.0]), "boxes: row 1, from [2] to [1], stops before"),
            (boxes(&[0.0, 3.0, 0.5, 1.0]), "boxes: row 1 has 0.5"),
            (boxes(&[0.0; 6]), "boxes: its shape is (2, 3)"),
            (Partition::Grid { size: &[2], step: &[0] }, "step: [0] will not do"),
        ];
        for (by, start) in cases {
            let message = Regions::new(&[Stat::Mean.into()]).options(options).run(&image, by).unwrap_err().to_string();
            assert!(message.starts_with(start), "{message}");
        }
    }
}
