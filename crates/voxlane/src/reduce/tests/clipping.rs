//! Sigma clipping where its conventions, or the rounding of a bound, decide.

use fastrand::Rng;

use super::estimates::awkward;
use crate::testing::groups::random_clip;
use crate::testing::{array, element, for_seeds, pick};
use crate::{Clip, DType, Element, NanRule, Options, Reduce, Scalar, Spread, Stat, View};

/// The count, the least and the greatest of what is kept.
fn kept<T: Element>(values: &[T], clip: Clip, options: Options<'_>) -> [Scalar; 3] {
    let job = Reduce::new(&[Stat::Count, Stat::Min, Stat::Max]).clip(clip).options(options);
    let results = job.run(&View::from_slice(values, &[values.len()]).unwrap()).unwrap();
    [0, 1, 2].map(|i| results[i].view().get(&[]))
}

pub(super) fn the_last_bounds_decide(backends: &[Options<'_>]) {
    let mad = |clip: Clip| clip.spread(Spread::Mad);
    for &options in backends {
        let check = |values: &[i64], clip: Clip, expected: [i64; 3]| {
            // Far from zero, an `f64` could not tell these values apart.
            for offset in [0, 1 << 62] {
                let values = Vec::from_iter(values.iter().map(|value| value + offset));
                let expected = [expected[0], expected[1] + offset, expected[2] + offset];
                assert_eq!(kept(&values, clip, options), expected.map(|own| Scalar::Int(own.into())), "{values:?}");
            }
        };
        // The bounds are exactly 0 and 2.
        check(&[0, 0, 2, 2], Clip::new(1.0), [4, 0, 2]);
        check(&[5, 5, 5, 4, 6], mad(Clip::new(3.0)), [3, 5, 5]);
        check(&[5, 5, 5, 4, 6], mad(Clip::between(f64::INFINITY, 3.0)), [4, 4, 5]);
        check(&[0, 1, 2, 3, 40, 900], Clip::new(2.0).rounds(Some(1)), [5, 0, 40]);
        check(&[0, 1, 2, 3, 40, 900], Clip::new(2.0).rounds(None), [4, 0, 3]);
        // The first round drops 2. The second has a lower median, and its bounds hold it again.
        check(&[2, 10, 10, 23, 26, 26], Clip::between(1.5, 1.0).rounds(Some(2)), [3, 2, 10]);
    }
}

pub(super) fn infinities_are_clipped_and_nan_may_spread(backends: &[Options<'_>]) {
    let values = [f32::INFINITY, 1.0, f32::NAN, 3.0, f32::NEG_INFINITY];
    for &options in backends {
        assert_eq!(kept(&values, Clip::new(f64::INFINITY), options), [Scalar::Int(2), 1.0.into(), 3.0.into()]);
        let job = Reduce::new(&[Stat::Count, Stat::ArgMax, Stat::Mean]).nan(NanRule::Propagate).clip(Clip::new(3.0));
        let results = job.options(options).run(&View::from_slice(&values, &[5]).unwrap()).unwrap();
        assert_eq!([0, 1].map(|i| results[i].view().get(&[])), [Scalar::Int(3), Scalar::Int(2)]);
        assert!(results[2].view().get(&[]).to_f64().is_nan());
    }
}

/// Short columns have a way of their own, which masked rows take from them.
pub(super) fn short_columns_keep_what_long_ones_do(backends: &[Options<'_>]) {
    const LONG: usize = 130;
    const COLUMNS: usize = 150;
    for_seeds(4000, 240, |seed| {
        let random = &mut Rng::with_seed(seed);
        let dtype = pick(random, &[DType::F32, DType::F32, DType::F64, DType::F64, DType::U8, DType::I32, DType::U64]);
        let (len, kind, clip) = (pick(random, &[1, 2, 4, 5, 8, 9, 12, 31, 100]), random.u8(..12), random_clip(random));
        let scale = pick(random, &[1.0, 1.0, 1e-310, 1e-17, 1e269]);
        let values = array(dtype, &[LONG, COLUMNS], |_| match dtype {
            DType::F32 if kind < 8 => awkward(random, kind).to_bits().into(),
            DType::F64 if kind < 8 => (f64::from(awkward(random, kind)) * scale).to_bits(),
            DType::F64 if kind == 8 => 1f64.to_bits() + random.u64(..6),
            _ => element(random, dtype, kind % 4, kind == 9),
        });
        let mask = array(DType::Bool, &[LONG, 1], |row| (row < len).into());
        // Moments alone are summed on the way.
        let stats = pick(random, &[&[Stat::Count, Stat::Min, Stat::Max][..], &[Stat::Mean], &[Stat::Sum, Stat::Std]]);
        let stats = if dtype == DType::U64 && stats[0] == Stat::Sum { &stats[1..] } else { stats };
        let job = Reduce::new(stats).axes(&[0]).clip(clip);
        let long = job.clone().mask(&mask).options(backends[0]).run(&values).unwrap();
        for &options in backends {
            let short = job.clone().options(options).run(&values.view().slice(&[0, 0], &[len, COLUMNS])).unwrap();
            let is_same = short.iter().zip(&long).all(|(short, long)| short.as_bytes() == long.as_bytes());
            assert!(is_same, "{seed}: {len} of {dtype}, kind {kind}, {clip:?}");
        }
    });
}
