//! Random jobs against the reference, and against each other.

use std::ops::Range;

use super::case::Case;
use crate::testing::for_seeds;
use crate::{Array, Device, Options, Sink, Source, Stat};

const TEXTURE: u64 = 1_000_000;

/// Every back end agrees with the reference at some voxels, and everywhere with the CPU: to the bit, but for the
/// floating-point sums of a GPU. Seeds from [`TEXTURE`] on have the statistics of texture.
fn agree(backends: &[Options<'_>], seeds: Range<u64>, voxels: usize, window: Range<usize>) {
    for_seeds(seeds.start, seeds.end - seeds.start, |seed| {
        let case = Case::new(seed, [voxels / 50 + 1, voxels][usize::from(seed % 5 > 0)], window.clone());
        let case = if seed < TEXTURE { case } else { case.with_padded() };
        let results: Vec<Vec<Array>> = backends.iter().map(|&options| case.run(options)).collect();
        case.check(&results, (150_000 / window.end).clamp(6, 1000));
        let on_cpu = case.run(Options::new().device(Device::Cpu));
        for (options, results) in backends.iter().zip(&results) {
            for ((&stat, result), expected) in case.stats.iter().zip(results).zip(&on_cpu) {
                use Stat::{Energy, Kurtosis, Mean, Rms, Skew, Std, Sum, Var};
                let is_summed = matches!(stat, Sum | Mean | Var | Std | Energy | Rms | Skew | Kurtosis)
                    && result.dtype().is_float();
                if is_summed && options.device != Device::Cpu {
                    let signed = case.input.dtype().is_float() && matches!(stat, Sum | Mean);
                    assert!(
                        are_close(
                            result,
                            expected,
                            if signed {
                                1e-3
                            } else if seed < TEXTURE {
                                0.0
                            } else {
                                1e-7
                            }
                        ),
                        "{stat} in {}",
                        case.describe()
                    );
                } else {
                    assert!(result.as_bytes() == expected.as_bytes(), "{stat} differs in {}", case.describe());
                }
            }
        }
    });
}

/// Equal to 1e-6, or within `floor` where terms of both signs cancel.
fn are_close(a: &Array, b: &Array, floor: f64) -> bool {
    let values = |array: &Array| match array.as_slice::<f32>() {
        Some(values) => values.iter().map(|&value| f64::from(value)).collect(),
        None => array.as_slice::<f64>().unwrap().to_vec(),
    };
    let close = |(a, b): (f64, f64)| a.to_bits() == b.to_bits() || (a - b).abs() <= floor.max(1e-6 * b.abs());
    values(a).into_iter().zip(values(b)).all(close)
}

/// Little enough work for compute-sanitizer's racecheck.
pub fn tiny_arrays_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(backends, 500_000..500_024, 600, 1..60);
    agree(backends, 600_000..600_036, 400, 70..600);
    agree(backends, 700_001..700_005, 30, 9000..12_000);
}

pub fn tiny_arrays_have_the_references_texture(backends: &[Options<'_>]) {
    agree(backends, TEXTURE..TEXTURE + 12, 300, 1..150);
    agree(backends, TEXTURE + 100_001..TEXTURE + 100_004, 30, 2000..3000);
}

pub fn textures_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(backends, TEXTURE + 200_000..TEXTURE + 200_036, 10_000, 1..80);
    agree(backends, TEXTURE + 300_000..TEXTURE + 300_024, 6000, 100..2000);
    agree(backends, TEXTURE + 400_000..TEXTURE + 400_006, 100, 70_000..90_000);
}

pub fn small_windows_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(backends, 0..120, 20_000, 1..50);
}

pub fn middling_windows_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(backends, 100_000..100_060, 30_000, 60..900);
}

pub fn large_windows_agree_with_the_reference(backends: &[Options<'_>]) {
    agree(backends, 200_000..200_018, 8000, 2000..9000);
    agree(backends, 250_000..250_008, 8000, 9000..26_000);
    agree(backends, 300_000..300_012, 3000, 40_000..90_000);
}

/// Hides that an array is in memory, as a file would.
struct Streamed<'a>(&'a Array);

impl Source for Streamed<'_> {
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn dtype(&self) -> crate::DType {
        self.0.dtype()
    }

    fn read(&self, start: &[usize], into: &mut crate::ViewMut<'_>) -> crate::Result<()> {
        self.0.read(start, into)
    }
}

pub fn budget_and_threads_change_no_bit(backends: &[Options<'_>]) {
    for_seeds(400_000, 24, |seed| {
        let window = if seed % 4 == 0 { 3000..6000 } else { 5..150 };
        let case = Case::new(seed, if seed % 4 == 0 { 20_000 } else { 150_000 }, window);
        let case = if seed % 5 == 1 { case.with_padded() } else { case };
        check_pieces(&case, backends[0]);
    });
}

/// The bits of one block and one thread are those of many.
fn check_pieces(case: &Case, options: Options<'_>) {
    let whole = case.run(options.threads(1));
    let mut pieces: Vec<Array> =
        whole.iter().map(|result| Array::zeros(result.dtype(), result.shape()).unwrap()).collect();
    let mut sinks: Vec<&mut dyn Sink> = pieces.iter_mut().map(|piece| piece as _).collect();
    // The smallest budget that the job accepts cuts it into the most blocks.
    let mut run = |bytes: u64| case.job(options.threads(3).memory(bytes)).run_into(&Streamed(&case.input), &mut sinks);
    let outcome = (17..28)
        .map(|power| run(1 << power))
        .find(|outcome| !matches!(outcome, Err(crate::Error::Argument { name: "memory", .. })));
    outcome.unwrap().unwrap();
    for ((stat, whole), pieces) in case.stats.iter().zip(&whole).zip(&pieces) {
        assert!(whole.as_bytes() == pieces.as_bytes(), "{stat} differs in {}", case.describe());
    }
}

/// Squares, cubes and lines, short and long, in pictures, in stacks and between interleaved channels.
pub fn boxes_agree_in_any_layout(backends: &[Options<'_>]) {
    let boxes: [(&[usize], &[usize]); 23] = [
        (&[90, 130], &[17, 20]),
        (&[2, 100, 90], &[1, 70, 9]),
        (&[70, 700], &[3, 3]),
        (&[45, 530], &[5, 5]),
        (&[120, 150], &[21, 8]),
        (&[300, 90], &[101]),
        (&[200, 5, 40], &[9]),
        (&[20, 30, 40], &[3, 3, 3]),
        (&[30, 40, 30], &[8, 11, 3]),
        (&[12, 60, 30], &[2, 9, 9]),
        (&[150, 200, 3], &[3, 3]),
        (&[90, 70, 4], &[9, 4]),
        (&[5, 40, 66, 2], &[1, 2, 3]),
        (&[2500], &[800]),
        (&[3, 700], &[2, 270]),
        (&[140, 190], &[53, 49]),
        (&[100, 150], &[67, 33]),
        (&[20, 44, 70], &[17, 13, 35]),
        (&[150, 260], &[7, 7]),
        (&[130, 200], &[11, 11]),
        (&[70, 140, 3], &[5, 5]),
        (&[80, 100, 3], &[4, 6]),
        (&[34, 40, 140], &[3, 3, 3]),
    ];
    for_seeds(800_000, 115, |seed| {
        let (shape, sides) = boxes[seed as usize % boxes.len()];
        let case = Case::new(seed, 10, 1..2).in_box(shape, sides);
        case.check(&Vec::from_iter(backends.iter().map(|&options| case.run(options))), 300);
        check_pieces(&case, backends[0]);
    });
}

/// A lone statistic of a small box has ways of its own, wherever no voxel is missing.
pub fn lone_statistics_agree_with_the_reference(backends: &[Options<'_>]) {
    let boxes: [(&[usize], &[usize]); 7] = [
        (&[150, 170], &[3, 3]),
        (&[140, 150], &[5, 5]),
        (&[34, 70, 130], &[3, 3, 3]),
        (&[135, 130, 3], &[3, 3]),
        (&[170, 140], &[9, 9]),
        (&[100, 130], &[7, 7]),
        (&[2, 40, 80, 4], &[1, 5, 5]),
    ];
    for_seeds(850_000, 84, |seed| {
        let (shape, sides) = boxes[seed as usize % boxes.len()];
        let mut case = Case::new(seed, 10, 1..2).in_box(shape, sides);
        (case.stats, case.mask) =
            (vec![Stat::Median, [Stat::Min, Stat::Max][seed as usize / 12 % 2], Stat::Mean], None);
        let results = Vec::from_iter(backends.iter().map(|&options| case.run(options)));
        case.check(&results, 600);
        let on_cpu = case.run(Options::new().device(Device::Cpu));
        assert!(
            results.iter().all(|own| (0..2).all(|i| own[i].as_bytes() == on_cpu[i].as_bytes())),
            "{}",
            case.describe()
        );
        check_pieces(&case, backends[0]);
    });
}

/// Discs and ragged windows that are large enough to sort their tiles into ranks.
pub fn large_flat_windows_agree_with_the_reference(backends: &[Options<'_>]) {
    let is_flat = |case: &Case| matches!(case.input.shape(), [(33..), (65..)]) && case.axes.len() == 2;
    let cases = (950_000..).map(|seed| Case::new(seed, 9000, 2500..4000)).filter(is_flat);
    for mut case in cases.take(14) {
        case.stats = vec![Stat::Median, Stat::Iqr];
        case.check(&Vec::from_iter(backends.iter().map(|&options| case.run(options))), 100);
    }
}

pub fn wide_rectangles_of_bytes_agree_with_the_reference(backends: &[Options<'_>]) {
    for_seeds(900_000, 120, |seed| {
        let case = Case::new(seed, 10, 1..2);
        if case.input.dtype().size() == 1 {
            let mut case = case.in_box(&[110, 140], &[[23, 24], [70, 9], [5, 90]][seed as usize / 12 % 3]);
            case.stats = vec![Stat::Median, Stat::Iqr, Stat::Percentile(100.0)];
            case.check(&Vec::from_iter(backends.iter().map(|&options| case.run(options))), 300);
        }
    });
}

/// Balls beyond the GPU's bit planes, on noise around a slope, so that the quantile drifts as the window slides.
pub fn drifting_quantiles_agree_with_the_cpu(backends: &[Options<'_>]) {
    use crate::DType::*;
    for (seed, dtype) in [F32, I32, F64, U16].into_iter().enumerate() {
        let (mut random, slope) = (fastrand::Rng::with_seed(seed as u64), [3.0, 0.1, 0.5, 2.0][seed]);
        let input = crate::testing::array(dtype, &[80, 24, 20], |i| {
            let value = slope * (i / 24) as f64 + 9000.0 * random.f64();
            crate::Scalar::Float(if dtype.is_float() { value } else { value.round() }).to_bits(dtype).unwrap()
        });
        let job = crate::Local::new(crate::Window::ball(29.0), &[Stat::Median, Stat::Percentile(2.5)]);
        let run = |options| job.clone().border(crate::Border::Reflect).options(options).run(&input).unwrap();
        let expected = run(Options::new().device(Device::Cpu));
        for &options in backends {
            assert!(run(options).iter().zip(&expected).all(|(a, b)| a.as_bytes() == b.as_bytes()), "{dtype}");
        }
    }
}
