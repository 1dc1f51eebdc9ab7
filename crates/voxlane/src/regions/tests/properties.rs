//! Random jobs against the reference, and against each other.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;

use crate::array::Indices;
use crate::testing::groups::{Sample, Stored, variants};
use crate::testing::{array, for_seeds, mask_element, pick};
use crate::{Array, DType, Device, Feature, Options, Partition, Regions, Scalar, Table};

#[derive(Debug)]
enum Cut {
    Labels(Array),
    Boxes(Array),
    Grid(Vec<usize>, Vec<usize>),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Any,
    /// What a GPU tallies without gathering it.
    Tallies,
    Clipped,
}

/// Each region's id and the numbers of its voxels.
type Members = Vec<(i128, Vec<usize>)>;

fn labels(random: &mut Rng, shape: &[usize]) -> (Cut, Members) {
    let (dtype, kinds, run) = (pick(random, DType::ALL), pick(random, &[1, 3, 40, 3000]), pick(random, &[1, 7, 900]));
    let (spread, mut label) = (pick(random, &[1, 1, 0x0123_4567_89ab_cdef]), 0);
    let labels = array(dtype, shape, |i| {
        if random.usize(..run) == 0 {
            label = if random.bool() { random.i64(-kinds / 4..=kinds) } else { random.i64(0..2) };
        }
        if label == 0 {
            mask_element(dtype, i, false)
        } else if dtype.is_float() {
            Scalar::Float(label as f64).to_bits(dtype).unwrap()
        } else {
            label.wrapping_mul(spread) as u64
        }
    });
    let (mut members, view) = (BTreeMap::<i128, Vec<usize>>::new(), labels.view());
    for (number, index) in Indices(shape.to_vec()).iter().enumerate() {
        let label = match view.get(&index) {
            Scalar::Int(label) => label,
            Scalar::Float(label) if label.is_nan() => 0,
            Scalar::Float(label) => label as i128,
        };
        members.entry(label).or_default().push(number);
    }
    members.remove(&0);
    (Cut::Labels(labels), members.into_iter().collect())
}

fn within(shape: &[usize], boxes: impl Iterator<Item = Vec<Range<usize>>>) -> Members {
    let voxels = |ranges: Vec<Range<usize>>| {
        let number = |index: Vec<usize>| {
            (0..shape.len()).fold(0, |number, axis| number * shape[axis] + ranges[axis].start + index[axis])
        };
        Indices(ranges.iter().map(Range::len).collect()).iter().map(number).collect()
    };
    (0..).zip(boxes.map(voxels)).collect()
}

fn boxes(random: &mut Rng, shape: &[usize]) -> (Cut, Members) {
    let make = |_| {
        let part = pick(random, &[1, 1, 4, 4, 16, 16]);
        let range = |&len: &usize| {
            let size = if part == 1 { len - random.usize(..=len / 4) } else { random.usize(..=len.div_ceil(part)) };
            let start = random.usize(..=len - size);
            start..start + size
        };
        shape.iter().map(range).collect()
    };
    let all: Vec<Vec<Range<usize>>> = (0..shape[0] % 13).map(make).collect();
    let corners = array(pick(random, &[DType::I64, DType::U32]), &[all.len(), 2 * shape.len()], |i| {
        let range = &all[i / (2 * shape.len())][i % shape.len()];
        (if (i / shape.len()).is_multiple_of(2) { range.start } else { range.end }) as u64
    });
    (Cut::Boxes(corners), within(shape, all.into_iter()))
}

fn grid(random: &mut Rng, shape: &[usize]) -> (Cut, Members) {
    let part = pick(random, &[1, 6]);
    let size: Vec<usize> = shape.iter().map(|&len| random.usize(1..=len / part + 2)).collect();
    let step: Vec<usize> = size.iter().map(|&size| pick(random, &[size, size, size.div_ceil(2), size + 1])).collect();
    let along = |axis: usize| {
        let (len, size, step) = (shape[axis], size[axis], step[axis]);
        let starts = (0..len).step_by(step).filter(|&start| start == 0 || start - step + size < len);
        starts.map(|start| start..len.min(start + size)).collect()
    };
    let ranges: Vec<Vec<Range<usize>>> = (0..shape.len()).map(along).collect();
    let windows = Indices(ranges.iter().map(Vec::len).collect());
    let members =
        within(shape, windows.iter().map(|index| ranges.iter().zip(index).map(|(all, i)| all[i].clone()).collect()));
    (Cut::Grid(size, step), members)
}

fn check_shapes(table: &Table, row: usize, shape: &[usize], voxels: &[usize]) {
    let get = |name: String| table.column(&name).unwrap().view().get(&[row]).to_f64();
    assert_eq!(get("volume".into()), voxels.len() as f64 * 2f64.powi(shape.len() as i32));
    for (axis, letter) in ["z", "y", "x"][3 - shape.len()..].iter().enumerate().filter(|_| !voxels.is_empty()) {
        let along =
            voxels.iter().map(|number| (number / shape[axis + 1..].iter().product::<usize>() % shape[axis]) as f64);
        let expected = [
            along.clone().sum::<f64>() / voxels.len() as f64,
            along.clone().fold(f64::MAX, f64::min),
            along.fold(0.0, f64::max) + 1.0,
        ];
        assert_eq!(["centroid", "start", "stop"].map(|kind| get(format!("{kind}_{letter}"))), expected);
    }
}

/// Every back end and budget gives the same table, which agrees with the reference in some rows.
fn agree(backends: &[Options<'_>], seeds: Range<u64>, sizes: &[usize], kind: Kind) {
    let are_tallies = kind == Kind::Tallies;
    for_seeds(seeds.start, seeds.end - seeds.start, |seed| {
        let random = &mut Rng::with_seed(seed);
        let (frames, ndim) = (Indices(pick(random, &[&[][..], &[], &[3], &[2, 2]]).to_vec()), random.usize(1..=3));
        let frames = if are_tallies { Indices(vec![1; seed as usize % 2]) } else { frames };
        let side = (pick(random, sizes) as f64).powf(1.0 / ndim as f64) as usize;
        let shape: Vec<usize> = (0..ndim).map(|_| random.usize(side / 2..=side * 3 / 2)).collect();
        let (cut, members) =
            pick(random, &[labels, labels, boxes, grid][..if are_tallies { 1 } else { 4 }])(random, &shape);
        let mut sample =
            Sample::new(random, seed, &[&frames.0[..], &shape].concat()).clipped_if(kind == Kind::Clipped, random);
        if are_tallies {
            use crate::Stat::*;
            sample.stats = vec![Count, Mean, Min, Max, Range, Var, Std, Skew];
            random.shuffle(&mut sample.stats);
            sample.stats.truncate(pick(random, &[1, 2, 8]));
            sample.rules.bin_width = None;
        }
        let (input, with_shapes) = (sample.input(), random.bool());
        let shapes = [Feature::Centroid, Feature::BoundingBox, Feature::Volume].into_iter().filter(|_| with_shapes);
        let features: Vec<Feature> = sample.stats.iter().map(|&stat| stat.into()).chain(shapes).collect();
        let run = |options: Options<'_>, chunk| {
            let (mask, labels) =
                (sample.mask.as_ref().map(|mask| Stored(mask.view(), chunk)), std::cell::OnceCell::new());
            let by: Partition<'_, dyn crate::Source> = match &cut {
                Cut::Labels(array) => Partition::Labels(labels.get_or_init(|| Stored(array.view(), chunk))),
                Cut::Boxes(array) => Partition::Boxes(array.view()),
                Cut::Grid(size, step) => Partition::Grid { size, step },
            };
            let job =
                Regions { rules: sample.rules, mask: mask.as_ref().map(|mask| mask as _), ..Regions::new(&features) };
            Regions { clip: sample.clip, ..job }
                .spacing(&[2.0])
                .options(options)
                .run(&Stored(input.clone(), chunk), by)
                .unwrap_or_else(|error| panic!("{error} in {seed}"))
        };
        fn results<'a>(table: &'a Table, sample: &Sample) -> Vec<&'a Array> {
            sample.stats.iter().map(|stat| table.column(&stat.to_string()).unwrap()).collect()
        }
        let first = run(Options::new().device(Device::Cpu), None);
        assert_eq!(first.len(), frames.len() * members.len());
        for row in (0..first.len()).filter(|_| random.usize(..first.len()) < 8) {
            let (frame, (id, voxels)) = (row / members.len(), &members[row % members.len()]);
            let ids =
                first.columns().iter().take(1 + frames.0.len().min(1)).map(|(_, column)| column.view().get(&[row]));
            assert!(
                ids.rev().zip([*id, frame as i128]).all(|(found, id)| found == Scalar::Int(id)),
                "row {row} of {seed}"
            );
            let (frame, indices) = (frames.get(frame), Indices(shape.clone()));
            let value =
                |&number: &usize| Some((number, sample.value(&input, &[&frame[..], &indices.get(number)].concat())?));
            sample.check(
                &Vec::from_iter(voxels.iter().filter_map(value)),
                &results(&first, &sample),
                &[row],
                &(seed, &cut),
            );
            if with_shapes {
                check_shapes(&first, row, &shape, voxels);
            }
        }
        for (options, chunk) in variants(random, backends, input.layout.len() * input.dtype().size()) {
            let (table, job) = (run(options, chunk), (seed, &cut, options.level, options.memory, chunk));
            sample.check_same(&results(&table, &sample), &results(&first, &sample), &job);
            for ((name, ours), (_, theirs)) in table.columns().iter().zip(first.columns()) {
                assert!(name == "entropy" || ours.as_bytes() == theirs.as_bytes(), "{name} differs in {job:?}");
            }
        }
    });
}

pub(super) fn tiny_arrays_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(backends, 0..16, &[1, 30, 1000], Kind::Any);
    agree(backends, 16..19, &[30, 1000], Kind::Tallies);
}

pub(super) fn regions_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(backends, 1000..1072, &[3000, 3000, 30_000, 150_000], Kind::Any);
}

pub(super) fn moments_of_labels_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(backends, 2000..2024, &[3000, 30_000, 150_000], Kind::Tallies);
}

pub(super) fn clipped_regions_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(backends, 3000..3048, &[30, 3000, 3000, 30_000], Kind::Clipped);
}
