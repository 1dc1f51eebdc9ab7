//! Small inputs whose results are known.

use crate::{Array, Element, Interpolation, NanRule, Options, Polar, Remap, Remapping, Stat, View};

fn numbers(array: &Array) -> Vec<f64> {
    crate::array::Indices(array.shape().to_vec()).iter().map(|index| array.view().get(&index).to_f64()).collect()
}

/// The results as text, which must be the same by an index and by a plan.
fn scatter<T: Element>(cells: &[i32], values: &[T], stats: &[Stat], nan: NanRule, options: Options<'_>) -> String {
    let (index, values) =
        (View::from_slice(cells, &[cells.len()]).unwrap(), View::from_slice(values, &[cells.len()]).unwrap());
    let plan = Remap::new(index.shape(), &[3], Some(&index), None, &[]).unwrap();
    let [first, second] =
        [Remapping::by_index(index.shape(), &[3], stats).index(&index), plan.scatter(stats)].map(|job| {
            format!("{:?}", Vec::from_iter(job.nan(nan).options(options).run(&values).unwrap().iter().map(numbers)))
        });
    assert_eq!(first, second);
    first
}

pub(super) fn inputs_that_peers_get_wrong(backends: &[Options<'_>]) {
    use {NanRule::*, Stat::*};
    for &options in backends {
        assert_eq!(scatter(&[0, 1, 1, 1, 2], &[11, 12, 13, 14, 15], &[Last], Omit, options), "[[11.0, 14.0, 15.0]]");
        let found = scatter(&[0, 0, 0, 2], &[-5f32, -2.0, -2.0, 7.0], &[Max, ArgMax], Omit, options);
        assert_eq!(found, "[[-2.0, NaN, 7.0], [1.0, -1.0, 3.0]]");
        let (cells, values) = ([0, 0, 0, 1, 2], [1.0, f32::NAN, 3.0, 0.0, 0.0]);
        assert_eq!(scatter(&cells, &values, &[Min, Max], Omit, options), "[[1.0, 0.0, 0.0], [3.0, 0.0, 0.0]]");
        assert_eq!(scatter(&cells, &values, &[Min, Max], Propagate, options), "[[NaN, 0.0, 0.0], [NaN, 0.0, 0.0]]");

        let (plan, sweep) = (Polar::new().to_cartesian([64, 512], [150, 150]).unwrap(), vec![200u8; 64 * 512]);
        assert_eq!(plan.dropped(), Some(0));
        for interpolation in [Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic] {
            let job = plan.gather(interpolation).fill(7.into()).options(options);
            for (i, value) in
                numbers(&job.run(&View::from_slice(&sweep, &[64, 512]).unwrap()).unwrap()[0]).into_iter().enumerate()
            {
                let is_inside = ((i / 150) as f64 - 74.5).hypot((i % 150) as f64 - 74.5) < 75.0;
                assert_eq!(value, if is_inside { 200.0 } else { 7.0 }, "{interpolation:?} at {i}");
            }
        }
    }
}

pub(super) fn means_survive_extremes(backends: &[Options<'_>]) {
    let values = [1.5e308, 1.5e308, f64::INFINITY, 1.0, f64::INFINITY, f64::NEG_INFINITY];
    for &options in backends {
        assert_eq!(
            scatter(&[0, 0, 1, 1, 2, 2], &values, &[Stat::Mean], NanRule::Omit, options),
            "[[1.5e308, inf, NaN]]"
        );
    }
}

pub(super) fn resampling_leaves_no_holes_and_loses_no_peak(backends: &[Options<'_>]) {
    let (plan, mut random) = (Polar::new().to_cartesian([16, 99], [41, 41]).unwrap(), fastrand::Rng::with_seed(1));
    let sweeps = Vec::from_iter((0..9 * 16 * 99).map(|_| random.i16(..)));
    let (sweeps, stats) = (View::from_slice(&sweeps, &[9, 16, 99]).unwrap(), [Stat::Max, Stat::Median, Stat::Count]);
    for &options in backends {
        let run = |job: Remapping<'_>| Vec::from_iter(job.options(options).run(&sweeps).unwrap().iter().map(numbers));
        let (scattered, gathered) = (run(plan.scatter(&stats)), run(plan.gather(Interpolation::Linear)));
        for (found, own) in run(plan.resample(&stats[..2], Interpolation::Linear)).iter().zip(&scattered) {
            let expected = (0..own.len()).map(|i| if scattered[2][i] > 0.0 { own[i] } else { gathered[0][i] });
            assert!(found.iter().zip(expected).all(|(a, b)| a.total_cmp(&b).is_eq()));
        }
    }
}
