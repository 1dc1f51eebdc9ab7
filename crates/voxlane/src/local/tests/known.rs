//! Small inputs with known answers.

use crate::{Element, Error, Local, NanRule, Options, Stat, View, Window};

const NAN: f64 = f64::NAN;

fn line<T: Element>(values: &[T], job: &Local<'_>, options: &Options<'_>) -> crate::Result<Vec<f64>> {
    let result = job.clone().options(*options).run(&View::from_slice(values, &[values.len()])?)?.remove(0);
    Ok((0..values.len()).map(|i| result.view().get(&[i]).to_f64()).collect())
}

fn ball(radius: f64, stat: Stat) -> Local<'static> {
    Local::new(Window::ball(radius), &[stat])
}

pub fn inputs_that_peers_get_wrong(backends: &[Options<'_>]) {
    for options in backends {
        let values = [NAN, 2.0, 3.0, 4.0, 10.0, 6.0, 7.0, NAN, 9.0, 10.0, 11.0];
        let medians = line(&values, &ball(2.0, Stat::Median), options).unwrap();
        assert_eq!(medians, [2.5, 3.0, 3.5, 4.0, 6.0, 6.5, 8.0, 8.0, 9.5, 10.0, 10.0]);

        let job = ball(1.0, Stat::Mean).nan(NanRule::Propagate);
        let means = line(&[1.0, 1.0, NAN, 1.0, 1.0, 1.0, 1.0], &job, options).unwrap();
        assert_eq!(format!("{means:?}"), "[1.0, NaN, NaN, NaN, 1.0, 1.0, 1.0]");

        let means = line(&[1e20f32, 1.0, 1.0, 1.0, 1.0, 1.0], &ball(1.0, Stat::Mean), options).unwrap();
        assert_eq!(means[2..], [1.0; 4]);
        let variances = line(&[1e9 + 1.0, 1e9 + 2.0, 1e9 + 6.0], &ball(1.0, Stat::Var).ddof(1), options).unwrap();
        assert_eq!(variances[1], 7.0);
        assert_eq!(line(&[-1000i16; 40], &ball(3.0, Stat::Median), options).unwrap(), [-1000.0; 40]);
        assert_eq!(line(&[200u8; 7], &ball(3.0, Stat::Sum), options).unwrap()[3], 1400.0);
    }
}

pub fn extremes_keep_their_accuracy(backends: &[Options<'_>]) {
    for options in backends {
        assert_eq!(line(&[271.46f32; 99], &ball(20.0, Stat::Std), options).unwrap(), [0.0; 99]);
        assert_eq!(line(&[32767i16; 999], &ball(400.0, Stat::Mean), options).unwrap(), [32767.0; 999]);
        assert_eq!(line(&[f64::MAX; 2], &ball(1.0, Stat::Mean), options).unwrap(), [f64::MAX; 2]);
        assert_eq!(line(&[5e-324; 3], &ball(1.0, Stat::Mean), options).unwrap(), [5e-324; 3]);
        assert_eq!(line(&[f64::MIN, f64::MAX], &ball(1.0, Stat::Median), options).unwrap(), [0.0; 2]);
        assert_eq!(line(&[i16::MAX, -1], &ball(1.0, Stat::Median), options).unwrap(), [16383.0; 2]);
        assert_eq!(line(&[i8::MIN, i8::MAX], &ball(1.0, Stat::Range), options).unwrap(), [255.0; 2]);
        let top = [u64::MAX - 5, u64::MAX - 4, u64::MAX];
        assert_eq!(line(&top, &ball(2.0, Stat::Var).ddof(1), options).unwrap(), [7.0; 3]);
        assert_eq!(line(&top, &ball(2.0, Stat::Iqr), options).unwrap(), [2.5; 3]);
    }
}

pub fn a_sum_beyond_64_bits_is_refused(backends: &[Options<'_>]) {
    for options in backends {
        let job = ball(2.0, Stat::Sum);
        assert_eq!(line(&[i64::MAX, i64::MAX, i64::MIN], &job, options).unwrap(), [(i64::MAX - 1) as f64; 3]);
        assert_eq!(line(&[u64::MAX - 1, 1], &job, options).unwrap(), [u64::MAX as f64; 2]);
        for outcome in [line(&[i64::MIN, -1], &job, options), line(&[u64::MAX, 1], &job, options)] {
            assert!(matches!(outcome, Err(Error::Argument { name: "stat", .. })), "{outcome:?}");
        }
    }
}
