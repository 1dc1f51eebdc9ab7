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

pub(super) fn huge_values_give_what_small_ones_do(backends: &[Options<'_>]) {
    const SMALL: [f64; 4] = [1.875, 1.875, -1.875, -1.75];
    let (cells, weights) = (View::from_slice(&[0; 4], &[4]).unwrap(), View::from_slice(&[4.0; 4], &[4]).unwrap());
    let places = View::from_slice(&[0.25, 1.0625, 1.5], &[3]).unwrap();
    let plan = Remap::new(&[4], &[3], Some(&cells), Some(&places), &[]).unwrap();
    let stats = [Stat::Sum, Stat::Mean];
    let scatters = [plan.scatter(&stats), Remapping::by_index(&[4], &[3], &stats).index(&cells)];
    let weighted = scatters.clone().map(|job| job.weights(&weights));
    let gathers = [Interpolation::Linear, Interpolation::Cubic].map(|own| plan.gather(own));
    for job in scatters.into_iter().chain(weighted).chain(gathers) {
        for (&options, frames) in backends.iter().flat_map(|options| [(options, 1), (options, 16)]) {
            let [small, huge] = [1.0, 2f64.powi(1023)].map(|factor| {
                let values = SMALL.map(|value| value * factor).repeat(frames);
                let job = job.clone().fill(0.into()).options(options);
                let results = job.run(&View::from_slice(&values, &[frames, 4]).unwrap()).unwrap();
                Vec::from_iter(results.iter().flat_map(numbers).map(|value| value / factor))
            });
            let mut pairs = small.iter().zip(&huge).filter(|(small, _)| small.abs() < 2.0);
            assert!(pairs.all(|(small, huge)| (small - huge).abs() < 1e-12), "{huge:?} for {small:?}");
        }
    }
}

pub(super) fn gaps_between_beams_stay_empty(backends: &[Options<'_>]) {
    let sweep = vec![40u8; 300 * 50];
    for (&options, first) in backends.iter().flat_map(|options| [0, 50, 100].map(|first| (options, first))) {
        let mut angles = Vec::from_iter((0..100).chain(160..360).map(f64::from));
        angles.rotate_left(first);
        let plan = Polar::new().angles(&angles).to_cartesian([300, 50], [60, 60]).unwrap();
        let job = plan.gather(Interpolation::Linear).fill(7.into()).options(options);
        let picture = numbers(&job.run(&View::from_slice(&sweep, &[300, 50]).unwrap()).unwrap()[0]);
        for (i, value) in picture.into_iter().enumerate() {
            let (up, right) = (29.5 - (i / 60) as f64, (i % 60) as f64 - 29.5);
            let is_seen = up.hypot(right) < 30.0 && !(99.5..159.5).contains(&right.atan2(up).to_degrees());
            assert_eq!(value, if is_seen { 40.0 } else { 7.0 }, "from beam {first}, at {i}");
        }
    }
}
