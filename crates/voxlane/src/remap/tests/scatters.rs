//! Random scatters against the reference, and against each other.

use std::ops::Range;

use fastrand::Rng;

use crate::array::Indices;
use crate::testing::groups::{Sample, Stored, variants};
use crate::testing::{array, for_seeds, pick};
use crate::{DType, Device, NanRule, Options, Remap, Remapping, Stat, View};

/// Cells of which some are crowded, some empty, and some outside.
fn cells(random: &mut Rng, samples: usize, size: usize) -> Vec<i64> {
    let (style, size) = (random.u8(..4), size as i64);
    let cell = |sample: usize| match style {
        0 => size / 2,
        1 => (sample / 7) as i64 % size,
        2 => (random.f64().powi(3) * size as f64) as i64,
        _ => random.i64(-2..size + 2),
    };
    (0..samples).map(cell).collect()
}

fn agree(backends: &[Options<'_>], seeds: Range<u64>, lengths: &[usize], sizes: &[usize]) {
    for_seeds(seeds.start, seeds.end - seeds.start, |seed| {
        let random = &mut Rng::with_seed(seed);
        let leading = pick(random, &[&[][..], &[3], &[2, 5], &[37]]);
        let (source, size) = ([pick(random, &[1, 3]), pick(random, lengths)], pick(random, sizes));
        let (samples, mut sample) = (source[0] * source[1], Sample::new(random, seed, &[leading, &source].concat()));
        if seed % 3 > 0 {
            use Stat::*;
            let folded = [Count, Mean, Min, Max, ArgMin, ArgMax, First, Last];
            sample.stats.retain(|&stat| stat == Sum);
            sample.stats.extend(&folded[random.usize(..7)..][..2]);
            sample.rules.bin_width = None;
        }
        let (cells, input) = (cells(random, samples, size), sample.input());
        let index_type = if size < 100 { pick(random, &[DType::I8, DType::U16, DType::U64]) } else { DType::I32 };
        let index = array(index_type, &source, |i| cells[i] as u64);
        let forward = View::from_slice(&cells, &[1, source[0], source[1]]).unwrap();
        let plan =
            (samples > 0 && random.bool()).then(|| Remap::new(&source, &[size], Some(&forward), None, &[]).unwrap());
        let run = |options: Options<'_>, chunk| {
            let (mask, index) =
                (sample.mask.as_ref().map(|mask| Stored(mask.view(), chunk)), Stored(index.view(), chunk));
            let by_index = || Remapping::by_index(&source, &[size], &sample.stats).index(&index);
            let mut job = plan.as_ref().map_or_else(by_index, |plan| plan.scatter(&sample.stats));
            job.rules = sample.rules;
            let job = mask.iter().fold(job.options(options), |job, mask| job.mask(mask));
            job.run(&Stored(input.clone(), chunk)).unwrap_or_else(|error| panic!("{error} in {seed}"))
        };
        let first = run(backends[0], None);
        let (first, frames) = (Vec::from_iter(&first), Indices(leading.to_vec()));
        for frame in [random.usize(..frames.len()), frames.len() - 1].map(|frame| frames.get(frame)) {
            let mut groups = vec![Vec::new(); size];
            for (number, &cell) in cells.iter().enumerate() {
                let value = sample.value(&input, &[&frame[..], &[number / source[1], number % source[1]]].concat());
                groups
                    .get_mut(cell as usize)
                    .into_iter()
                    .for_each(|group| group.extend(value.map(|value| (number, value))));
            }
            for (cell, group) in groups.iter().enumerate() {
                sample.check(group, &first, &[&frame[..], &[cell]].concat(), &(seed, &plan));
            }
        }
        for (options, chunk) in variants(random, backends, input.layout.len() * input.dtype().size()) {
            sample.check_same(
                &Vec::from_iter(&run(options, chunk)),
                &first,
                &(seed, options.level, options.memory, chunk),
            );
        }
    });
}

pub(super) fn tiny_arrays_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(backends, 0..18, &[0, 1, 40, 600], &[1, 5, 70]);
}

pub(super) fn random_scatters_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(backends, 100..184, &[7, 256, 700, 3001], &[1, 9, 257, 2500]);
}

pub(super) fn weights_agree_with_the_reference(backends: &[Options<'_>]) {
    for_seeds(0, 8, |seed| {
        let (random, frames, samples, size) = (&mut Rng::with_seed(seed), 9, 700, 30);
        let values = Vec::from_iter((0..frames * samples).map(|_| random.i32(..)));
        let own = if seed % 2 == 0 { vec![samples] } else { vec![frames, samples] };
        let weight = |_| if random.u16(..500) == 0 { f32::NAN } else { f32::from(random.u8(..4)) * random.f32() };
        let weights = Vec::from_iter((0..own.iter().product()).map(weight));
        let (cells, stats) = (cells(random, samples, size), [Stat::Sum, Stat::Mean]);
        let (index, given) = (View::from_slice(&cells, &[samples]).unwrap(), View::from_slice(&weights, &own).unwrap());
        let nan = pick(random, &[NanRule::Omit, NanRule::Propagate]);
        let mut expected = vec![[0.0; 3]; frames * size];
        for (i, &value) in values.iter().enumerate() {
            let (cell, weight) = (cells[i % samples] as usize, f64::from(weights[i % weights.len()]));
            if cell < size && (nan == NanRule::Propagate || !weight.is_nan()) {
                let terms = [f64::from(value) * weight, weight, f64::from(value).abs() * weight];
                (0..3).for_each(|k| expected[i / samples * size + cell][k] += terms[k]);
            }
        }
        let plan = Remap::new(&[samples], &[size], Some(&index), None, &[]).unwrap();
        for &options in [Options::new().device(Device::Cpu).threads(1)].iter().chain(backends) {
            for job in [plan.scatter(&stats), Remapping::by_index(&[samples], &[size], &stats).index(&index)] {
                let job = job.weights(&given).nan(nan).options(options);
                let results = job.run(&View::from_slice(&values, &[frames, samples]).unwrap()).unwrap();
                let [sums, means] = [0, 1].map(|number| results[number].as_slice::<f64>().unwrap());
                for (i, &[sum, weight, magnitude]) in expected.iter().enumerate() {
                    let errors = [sums[i] - sum, means[i] * weight - sum];
                    let agrees =
                        |error: &f64| if weight > 0.0 { error.abs() <= 1e-12 * magnitude } else { error.is_nan() };
                    assert!(errors.iter().all(agrees), "{errors:?} at {i} in {seed}");
                }
            }
        }
    });
}
