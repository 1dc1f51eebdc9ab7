//! The single pass for sums, means and variances against the digits.

use fastrand::Rng;

use crate::testing::{array, cpu_backends, element, for_seeds, pick};
use crate::{DType, NanRule, Options, Reduce, Scalar, Stat};

/// Values whose results lie on or near the midpoints between two `f32`, or whose sums in `f64` lose what matters.
pub(super) fn awkward(random: &mut Rng, kind: u8) -> f32 {
    let sign = pick(random, &[-1.0, 1.0]);
    match kind {
        0 => random.u32(..1 << 24) as f32,
        1 => random.u32(..300) as f32 + 16_000_000.0,
        2 => sign * pick(random, &[1e20, 1e20, 1.0, 3e-3, 1e9]),
        3 => sign * 2f32.powi(pick(random, &[0, -23, -24, -25, -29, -52, -53, -54, -60])),
        4 => f32::from_bits(random.u32(..)),
        5 => sign * f32::from_bits(random.u32(..50)),
        6 => sign * f32::MAX * random.f32(),
        _ => pick(random, &[271.46, 271.46, 271.46, f32::NAN]),
    }
}

#[test]
fn one_pass_gives_the_bits_of_the_digits() {
    agree(&cpu_backends(), 240, &[1, 2, 3, 4, 8, 8, 33, 64, 256, 1000, 5000, 70_001], &[300, 20_000, 20_000, 400_000]);
}

/// A doubt sends the neighbouring columns to the digits too, which would hide a false proof.
#[test]
fn one_pass_gives_them_for_lone_columns() {
    agree(&cpu_backends(), 8000, &[2, 3, 4, 5, 8, 16, 32, 70, 128], &[1]);
}

/// A GPU has a single pass only for the columns that it sweeps.
pub(super) fn one_pass_gives_them_for_long_columns(backends: &[Options<'_>]) {
    agree(backends, 80, &[4096, 20_000, 32_768], &[1, 200_000]);
}

fn agree(backends: &[Options<'_>], seeds: u64, lengths: &[usize], sizes: &[usize]) {
    for_seeds(3000, seeds, |seed| {
        let random = &mut Rng::with_seed(seed);
        let dtype = [DType::F16, DType::U8, DType::I16, DType::U16, DType::Bool].get(seed as usize % 16);
        let (dtype, kind, specials) = (dtype.copied().unwrap_or(DType::F32), random.u8(..12), random.bool());
        let len = pick(random, lengths);
        let columns = (pick(random, sizes) / len).max(1);
        let (shape, axes): (&[usize], &[isize]) = match random.u8(..4) {
            0 => (&[columns, len], &[1]),
            1 => (&[2, len, columns.div_ceil(2)], &[1]),
            2 if len.is_multiple_of(2) => (&[2, columns, len / 2], &[0, 2]),
            _ => (&[len, columns], &[0]),
        };
        let input = array(dtype, shape, |_| match dtype {
            DType::F32 if kind < 8 => awkward(random, kind).to_bits().into(),
            _ => element(random, dtype, kind % 4, specials),
        });
        let mask = (random.u8(..4) == 0).then(|| array(DType::Bool, shape, |_| random.bool().into()));
        let mut stats = vec![Stat::Mean, Stat::Var, Stat::Std];
        stats.extend(dtype.is_float().then_some(Stat::Sum));
        random.shuffle(&mut stats);
        stats.truncate(pick(random, &[1, 1, 2, 4]));
        let (nan, ddof) = (pick(random, &[NanRule::Omit, NanRule::Propagate]), pick(random, &[0, 0, 1, 3]));
        let run = |stats: &[Stat], options| {
            let job = Reduce::new(stats).axes(axes).nan(nan).ddof(ddof).fill(Scalar::Int(7)).options(options);
            mask.iter().fold(job, |job, mask| job.mask(mask)).run(&input).unwrap()
        };
        // Any other statistic beside them rules the CPU's single pass out.
        let expected = run(&[&stats[..], &[Stat::Count]].concat(), cpu_backends()[0]);
        for options in backends {
            for ((found, expected), stat) in
                run(&stats, options.threads(random.usize(1..4))).iter().zip(&expected).zip(&stats)
            {
                let differs = found.as_bytes().iter().zip(expected.as_bytes()).position(|(a, b)| a != b);
                assert_eq!(differs, None, "{stat} of {shape:?} {dtype} in {seed}, at {:?}", options.level);
            }
        }
    });
}
