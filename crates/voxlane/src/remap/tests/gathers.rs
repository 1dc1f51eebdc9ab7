//! Random gathers against a naive interpolation.

use std::ops::Range;

use fastrand::Rng;

use crate::array::Indices;
use crate::testing::groups::{Sample, Stored, variants};
use crate::testing::{array, for_seeds, pick};
use crate::{DType, Interpolation, Options, Remap, Scalar, View};

fn kernel(interpolation: Interpolation, offset: f64) -> f64 {
    match (interpolation, offset.abs()) {
        (Interpolation::Nearest, _) => f64::from((-0.5..0.5).contains(&offset)),
        (Interpolation::Linear, d) => (1.0 - d).max(0.0),
        (_, d @ ..1.0) => 1.5 * d.powi(3) - 2.5 * d * d + 1.0,
        (_, d @ ..2.0) => -0.5 * d.powi(3) + 2.5 * d * d - 4.0 * d + 2.0,
        _ => 0.0,
    }
}

/// The value at a place, and the largest magnitude that went into it.
fn reference(
    interpolation: Interpolation,
    place: &[f64],
    plan: &Remap,
    read: &dyn Fn(&[usize]) -> Option<Scalar>,
) -> Option<(Scalar, f64)> {
    let (source, periodic) = (plan.source(), plan.periodic());
    let is_inside = |axis: usize| periodic.contains(&axis) || (-0.5..source[axis] as f64 - 0.5).contains(&place[axis]);
    if !(0..place.len()).all(|axis| place[axis].is_finite() && is_inside(axis)) {
        return None;
    }
    let mut taps = Vec::new();
    for corner in Indices(vec![4; place.len()]).iter() {
        let at = |axis: usize| place[axis].floor() + corner[axis] as f64 - 1.0;
        let weight: f64 = (0..place.len()).map(|axis| kernel(interpolation, place[axis] - at(axis))).product();
        let index = source.iter().enumerate().map(|(axis, &len)| {
            if periodic.contains(&axis) {
                at(axis).rem_euclid(len as f64) as usize
            } else {
                (at(axis) as usize).min(len - 1)
            }
        });
        taps.extend((weight != 0.0).then(|| (weight, read(&Vec::from_iter(index)))));
    }
    match interpolation {
        Interpolation::Nearest => return Some((taps[0].1?, 0.0)),
        Interpolation::Cubic
            if !taps.iter().all(|(_, value)| value.is_some_and(|value| value.to_f64().is_finite())) =>
        {
            return reference(Interpolation::Linear, place, plan, read);
        }
        _ => {}
    }
    let taps = Vec::from_iter(taps.into_iter().filter_map(|(weight, value)| Some((weight, value?.to_f64()))));
    let (sum, total) =
        taps.iter().fold((0.0, 0.0), |(sum, total), (weight, value)| (sum + weight * value, total + weight));
    taps.iter().map(|(_, value)| value.abs()).reduce(f64::max).map(|largest| (Scalar::Float(sum / total), largest))
}

fn agree(backends: &[Options<'_>], seeds: Range<u64>, most: usize) {
    for_seeds(seeds.start, seeds.end - seeds.start, |seed| {
        let random = &mut Rng::with_seed(seed);
        let source = Vec::from_iter((0..random.usize(1..4)).map(|_| pick(random, &[1, 3, 4, 9, 9, 23, 23])));
        let (leading, cells) = (pick(random, &[&[][..], &[2], &[3, 3]]), random.usize(1..most));
        let sample = Sample::new(random, seed, &[leading, &source].concat());
        let (input, dtype) = (sample.input(), pick(random, &[DType::F32, DType::F64]));
        let inverse = array(dtype, &[source.len(), cells], |i| {
            let anywhere = (random.f64() * 1.1 - 0.05) * source[i / cells] as f64 - 0.5;
            let special = pick(random, &[f64::NAN, f64::INFINITY, -0.5, -3e9]);
            let coordinate =
                [special, anywhere.round(), anywhere.round() + 0.5, anywhere][random.usize(..40).div_ceil(6).min(3)];
            Scalar::Float(coordinate).to_bits(dtype).unwrap()
        });
        let periodic = Vec::from_iter((0..source.len()).filter(|_| random.u8(..3) == 0));
        let plan = Remap::new(&source, &[cells], None, Some(&inverse.view()), &periodic).unwrap();
        let interpolation = pick(random, &[Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic]);
        let run = |options: Options<'_>, chunk| {
            let (mask, mut job) =
                (sample.mask.as_ref().map(|mask| Stored(mask.view(), chunk)), plan.gather(interpolation));
            (job.rules.nan, job.rules.fill) = (sample.rules.nan, Some(Scalar::Int(1)));
            let job = mask.iter().fold(job.options(options), |job, mask| job.mask(mask));
            job.run(&Stored(input.clone(), chunk)).unwrap().remove(0)
        };
        let first = run(backends[0], None);
        for index in Indices(first.shape().to_vec()).iter().step_by(1 + leading.len() * 3) {
            let (&cell, frame) = index.split_last().unwrap();
            let place = Vec::from_iter((0..source.len()).map(|axis| inverse.view().get(&[axis, cell]).to_f64()));
            let read = |at: &[usize]| sample.value(&input, &[frame, at].concat());
            let (expected, largest) = reference(interpolation, &place, &plan, &read).unwrap_or((Scalar::Int(1), 0.0));
            let (found, slack) =
                (first.view().get(&index), largest * if first.dtype() == DType::F32 { 2e-6 } else { 1e-13 });
            let [a, b] = [found, expected].map(Scalar::to_f64);
            let is_near = a == b || (b.is_finite() && (a - b).abs() <= slack) || (a.is_nan() && b.is_nan());
            assert!(
                found == expected || (first.dtype().is_float() && is_near),
                "{found} for {expected} at {place:?} in {seed}"
            );
        }
        for (options, chunk) in variants(random, backends, input.layout.len() * input.dtype().size()) {
            assert!(run(options, chunk).as_bytes() == first.as_bytes(), "{:?} in {seed}", (options.level, chunk));
        }
    });
}

/// A matrix gives the bits of its own table, whole and in blocks; and integers that keep their type are those, rounded.
pub(super) fn matrices_agree_with_their_tables(backends: &[Options<'_>]) {
    for_seeds(300, 36, |seed| {
        let random = &mut Rng::with_seed(seed);
        let ndim = random.usize(1..4);
        let side = [9000, 130, 26][ndim - 1];
        let [source, target] = [(); 2].map(|()| Vec::from_iter((0..ndim).map(|_| random.usize(side / 9..side))));
        let entry = |i: usize| {
            let (row, column) = (i / (ndim + 1), i % (ndim + 1));
            let value = if column == ndim { 9.0 * random.f64() - 4.0 } else { 0.6 * random.f64() - 0.3 };
            f64::from(row == column) + if seed % 4 == 0 { (2.0 * value).round() / 2.0 } else { value }
        };
        let matrix = Vec::from_iter((0..ndim * (ndim + 1)).map(entry));
        let plan = Remap::affine(&source, &target, &View::from_slice(&matrix, &[ndim, ndim + 1]).unwrap()).unwrap();
        let Some(inverse) = plan.inverse() else { return };
        let table = Remap::new(&source, &target, None, Some(&inverse), &[]).unwrap();
        let sample = Sample::new(random, seed, &[&[2][..seed as usize % 2], &source].concat());
        let interpolation = pick(random, &[Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic]);
        let run = |plan: &Remap, keeps_type: bool, options: Options<'_>, chunk| {
            let mask = sample.mask.as_ref().map(|mask| Stored(mask.view(), chunk));
            let job = plan.gather(interpolation).keep_type(keeps_type).nan(sample.rules.nan).fill(Scalar::Int(1));
            let job = mask.iter().fold(job.options(options), |job, mask| job.mask(mask));
            job.run(&Stored(sample.input(), chunk)).unwrap().remove(0)
        };
        let expected = run(&table, false, backends[0], None);
        for &options in backends {
            for (options, chunk) in [(options, None), (options.memory(1 << 15).threads(3), Some(5))] {
                assert!(run(&plan, false, options, chunk).as_bytes() == expected.as_bytes(), "{chunk:?} in {seed}");
            }
            let dtype = sample.input().dtype();
            if dtype.size() == 8 && !dtype.is_float() {
                continue;
            }
            let kept = run(&plan, true, options, None);
            assert_eq!(kept.dtype(), dtype.widened());
            let count = if dtype == DType::Bool { 2.0 } else { 256f64.powi(dtype.size() as i32) };
            let least = if dtype.is_signed_integer() { -count / 2.0 } else { 0.0 };
            for index in Indices(kept.shape().to_vec()).iter().step_by(7).filter(|_| !dtype.is_float()) {
                let rounded = expected.view().get(&index).to_f64().round_ties_even().clamp(least, least + count - 1.0);
                assert_eq!(kept.view().get(&index).to_f64(), rounded, "at {index:?} in {seed}");
            }
        }
    });
}

pub(super) fn tiny_arrays_are_gathered(backends: &[Options<'_>]) {
    agree(backends, 0..12, 40);
}

pub(super) fn random_gathers_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(backends, 100..172, 700);
}
