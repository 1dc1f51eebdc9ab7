//! Inputs whose results are known.

use crate::testing::array;
use crate::{DType, Element, Options, Reduce, Scalar, Stat, View};

/// The statistics of a vector.
fn of<T: Element>(values: &[T], stats: &[Stat], options: Options<'_>) -> Vec<f64> {
    let results = Reduce::new(stats).options(options).run(&View::from_slice(values, &[values.len()]).unwrap()).unwrap();
    results.iter().map(|result| result.view().get(&[]).to_f64()).collect()
}

pub(super) fn inputs_that_peers_get_wrong(backends: &[Options<'_>]) {
    let ramp: Vec<i32> = (0..17_000_000).collect();
    for &options in backends {
        assert_eq!(of(&[32767i16, -1], &[Stat::Percentile(50.0)], options), [16383.0]);
        assert_eq!(of(&[i32::MAX, i32::MAX - 2], &[Stat::Median], options), [f64::from(i32::MAX - 1)]);
        assert_eq!(of(&vec![271.46f32; 150_000], &[Stat::Std, Stat::Mean], options), [0.0, 271.46f32.into()]);
        assert_eq!(of(&ramp, &[Stat::Median], options), [8_499_999.5]);
    }
}

pub(super) fn nan_is_outside_a_mask(backends: &[Options<'_>]) {
    let values = View::from_slice(&[1u8, 1, 1, 9], &[4]).unwrap();
    for dtype in [DType::F16, DType::F32, DType::F64] {
        let mask = array(dtype, &[4], |i| Scalar::Float(if i < 3 { f64::NAN } else { 1.0 }).to_bits(dtype).unwrap());
        for &options in backends {
            let results = Reduce::new(&[Stat::Mean]).mask(&mask).options(options).run(&values).unwrap();
            assert_eq!(results[0].as_slice::<f32>().unwrap(), [9.0], "{dtype}");
        }
    }
}

pub(super) fn extremes_keep_their_accuracy(backends: &[Options<'_>]) {
    // One value far from millions of others puts the middle of the range far from the mean.
    let count = 6_000_000.0;
    let mut outlier = vec![0.1f64; count as usize];
    outlier[5] = 1e9;
    let variance = (1e9f64 - 0.1).powi(2) * (count - 1.0) / count / count;
    for &options in backends {
        assert_eq!(of(&[1e308, 1.5e308, 1.25e308], &[Stat::Mean, Stat::Sum], options), [1.25e308, f64::INFINITY]);
        assert_eq!(of(&[-1.5e308, 1.5e308], &[Stat::Std, Stat::Mad, Stat::Skew], options), [1.5e308, 1.5e308, 0.0]);
        assert_eq!(of(&[0.0, 2e-323], &[Stat::Mean], options), [1e-323]);
        assert_eq!(of(&[0.0, 2e-300], &[Stat::Std], options), [1e-300]);
        assert_eq!(of(&[1e20, 1.0, -1e20], &[Stat::Sum], options), [1.0]);
        assert_eq!(
            of(&[u64::MAX, u64::MAX - 2, u64::MAX - 3, u64::MAX - 9], &[Stat::Mad, Stat::Var], options),
            [1.5, 11.25]
        );
        assert_eq!(of(&[0.0f32, 1.0, -0.0, 1.0], &[Stat::ArgMin, Stat::Mode, Stat::Entropy], options), [0.0, 0.0, 1.0]);
        let found = of(&outlier, &[Stat::Var, Stat::Kurtosis], options);
        let kurtosis = count * count / (count - 1.0) - 6.0;
        assert!((found[0] / variance - 1.0).abs() < 1e-12 && (found[1] / kurtosis - 1.0).abs() < 1e-10, "{found:?}");
    }
}

pub(super) fn a_misleading_sample_changes_nothing(backends: &[Options<'_>]) {
    // A sample of so long a vector takes every 35th value.
    for far in [-1e30f32, 1e30] {
        let values: Vec<f32> =
            (0..300_000u64).map(|i| if i % 35 == 0 { far } else { (i * 7919 % 300_000) as f32 }).collect();
        let mut sorted = values.clone();
        sorted.sort_by(f32::total_cmp);
        for &options in backends {
            assert_eq!(of(&values, &[Stat::Median], options), [f64::from(sorted[149_999] + sorted[150_000]) / 2.0]);
        }
    }
}

pub(super) fn a_sum_beyond_64_bits_is_refused(backends: &[Options<'_>]) {
    for (&options, len) in backends.iter().flat_map(|options| [(options, 3), (options, 200_001)]) {
        let mut values: Vec<i64> = (0..len).map(|i| if i % 2 == 0 { i64::MAX } else { -i64::MAX }).collect();
        let sum =
            |values: &[i64]| Reduce::new(&[Stat::Sum]).options(options).run(&View::from_slice(values, &[len]).unwrap());
        assert_eq!(sum(&values).unwrap()[0].as_slice::<i64>().unwrap(), [i64::MAX]);
        values[1] += 1;
        assert!(sum(&values).unwrap_err().to_string().contains("does not fit i64"));
    }
}

pub(super) fn hundreds_of_quantiles_share_a_call(backends: &[Options<'_>]) {
    let stats: Vec<Stat> = (0..=256).map(|step| Stat::Percentile(f64::from(step) * 100.0 / 256.0)).collect();
    for (&options, step) in backends.iter().flat_map(|options| [(options, 1), (options, 1 << 12)]) {
        let values: Vec<i32> = (0..=256 * step).rev().collect();
        assert!(of(&values, &stats, options).into_iter().eq((0..=256).map(|i| f64::from(i * step))));
    }
    let mixed = [&stats[..20], &[Stat::Mad, Stat::Mean], &stats[20..40], &[Stat::Iqr, Stat::Max]].concat();
    for &options in backends {
        let results = of(&Vec::from_iter((0..=256).rev()), &mixed, options);
        assert_eq!((&results[19..23], &results[41..]), (&[19.0, 64.0, 128.0, 20.0][..], &[39.0, 128.0, 256.0][..]));
    }
}
