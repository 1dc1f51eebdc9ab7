//! Random jobs against the reference, and against each other.

use std::ops::Range;

use fastrand::Rng;

use crate::array::Indices;
use crate::reduce::side;
use crate::testing::groups::{Sample, Stored, variants};
use crate::testing::{for_seeds, pick};
use crate::{Array, Device, Options, Reduce};

/// Lengths with about this product.
fn factors(random: &mut Rng, product: usize, axes: usize) -> Vec<usize> {
    let shares: Vec<f64> = (0..axes).map(|_| pick(random, &[0.05, 0.7, 1.0, 1.3])).collect();
    shares.iter().map(|share| (product as f64).powf(share / shares.iter().sum::<f64>()).round() as usize).collect()
}

/// Every back end and budget gives the same bits, and those agree with the reference in some columns.
fn agree(backends: &[Options<'_>], seeds: Range<u64>, lengths: &[usize], voxels: usize, clips: bool) {
    for_seeds(seeds.start, seeds.end - seeds.start, |seed| {
        let random = &mut Rng::with_seed(seed);
        let length = pick(random, lengths);
        let (columns, counts) = (
            (voxels / length.max(1) / pick(random, &[1, 1, 3, 40])).max(1),
            [pick(random, &[1, 1, 2, 3]), pick(random, &[1, 1, 1, 2])],
        );
        let reduced = factors(random, length, counts[0]).into_iter().map(|len| (len, true));
        let mut axes: Vec<(usize, bool)> =
            reduced.chain(factors(random, columns, counts[1]).into_iter().map(|len| (len, false))).collect();
        if random.bool() {
            random.shuffle(&mut axes);
        }
        let (shape, is_reduced): (Vec<usize>, Vec<bool>) = axes.iter().copied().unzip();
        let numbers: Vec<isize> =
            (0..shape.len()).filter(|&axis| is_reduced[axis]).map(|axis| axis as isize).rev().collect();
        let sample = Sample::new(random, seed, &shape).clipped_if(clips, random);
        let input = sample.input();
        let run = |options: Options<'_>, chunk| {
            let mask = sample.mask.as_ref().map(|mask| Stored(mask.view(), chunk));
            let job =
                Reduce { rules: sample.rules, mask: mask.as_ref().map(|mask| mask as _), ..Reduce::new(&sample.stats) };
            Reduce { clip: sample.clip, ..job }
                .axes(&numbers)
                .options(options)
                .run(&Stored(input.clone(), chunk))
                .unwrap_or_else(|error| panic!("{error} in {seed}: {axes:?}"))
        };
        let first: Vec<Array> = run(Options::new().device(Device::Cpu), None);
        let (first, [kept, inner]) =
            (Vec::from_iter(&first), [false, true].map(|reduced| Indices(side(&shape, &is_reduced, reduced))));
        let samples = (20_000 / inner.len().max(1)).clamp(2, 200);
        for column in (0..kept.len()).filter(|&i| i + 1 == kept.len() || random.usize(..kept.len()) < samples) {
            let value = |number: usize| {
                let mut parts = [kept.get(column).into_iter(), inner.get(number).into_iter()];
                let index: Vec<usize> =
                    is_reduced.iter().filter_map(|&reduced| parts[usize::from(reduced)].next()).collect();
                Some((number, sample.value(&input, &index)?))
            };
            sample.check(
                &Vec::from_iter((0..inner.len()).filter_map(value)),
                &first,
                &kept.get(column),
                &(seed, &axes),
            );
        }
        for (options, chunk) in variants(random, backends, input.layout.len() * input.dtype().size()) {
            sample.check_same(
                &Vec::from_iter(&run(options, chunk)),
                &first,
                &(seed, &axes, options.level, options.memory, chunk),
            );
        }
    });
}

pub(super) fn tiny_arrays_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(backends, 0..24, &[0, 1, 2, 3, 40, 300, 2500], 5000, false);
}

pub(super) fn short_columns_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(
        backends,
        1000..1120,
        &[0, 1, 2, 3, 5, 16, 31, 33, 48, 64, 65, 128, 129, 255, 700, 1024, 2048],
        30_000,
        false,
    );
}

pub(super) fn long_columns_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(backends, 2000..2072, &[2049, 3000, 9000, 16384, 20_000, 35_000, 140_000], 300_000, false);
}

pub(super) fn clipped_columns_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(backends, 3000..3072, &[0, 1, 2, 5, 16, 31, 64, 65, 128, 129, 700], 8000, true);
    agree(backends, 3100..3124, &[2049, 9000, 20_000, 140_000], 60_000, true);
}
