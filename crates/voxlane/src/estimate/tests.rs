//! Known maps, from points with noise and outliers.

use fastrand::Rng;

use super::{Estimator, Model};
use crate::cpu::Level;
use crate::testing::for_seeds;
use crate::{Error, Options};

const MODELS: [Model; 5] = [Model::Translation, Model::Rigid, Model::Similarity, Model::Affine, Model::Homography];

fn moved(map: &[[f64; 3]; 3], [y, x]: [f64; 2]) -> [f64; 2] {
    let [v, u, w] = map.map(|row| row[0] * y + row[1] * x + row[2]);
    [v / w, u / w]
}

fn random_map(random: &mut Rng, model: Model) -> [[f64; 3]; 3] {
    let mut from =
        |least: Model, size: f64| if model as u8 >= least as u8 { size * (2.0 * random.f64() - 1.0) } else { 0.0 };
    let (sin, cos) = from(Model::Rigid, 3.0).sin_cos();
    let scale = from(Model::Similarity, 0.5).exp();
    [
        [scale * cos + from(Model::Affine, 0.2), -scale * sin, from(Model::Translation, 90.0)],
        [scale * sin + from(Model::Affine, 0.2), scale * cos, from(Model::Translation, 90.0)],
        [from(Model::Homography, 4e-4), from(Model::Homography, 4e-4), 1.0],
    ]
}

fn scattered(random: &mut Rng, count: usize) -> Vec<[f64; 2]> {
    (0..count).map(|_| [480.0 * random.f64(), 640.0 * random.f64()]).collect()
}

fn distance(a: [f64; 2], b: [f64; 2]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

#[test]
fn maps_are_found_among_outliers_with_the_same_bits_at_every_level() {
    for_seeds(0, 20, |seed| {
        let (random, model) = (&mut Rng::with_seed(seed), MODELS[seed as usize % 5]);
        let (map, a, mut b) = (random_map(random, model), scattered(random, 600), scattered(random, 600));
        for i in (0..600).step_by(3) {
            b[i] = moved(&map, a[i]).map(|value| value + random.f64() - 0.5);
        }
        let run = |level| Estimator::new(model).options(Options { level, ..Options::new() }).of_points(&a, &b).unwrap();
        let found = run(None);
        assert!(Level::available().into_iter().all(|level| run(Some(level)) == found), "in {seed}");
        assert!(found.inliers.iter().step_by(3).all(|&is_inlier| is_inlier) && found.count() < 204, "in {seed}");
        assert!((0.35..0.5).contains(&found.error), "{} in {seed}", found.error);
        let worst = a.iter().map(|&at| distance(moved(&map, at), moved(&found.matrix, at))).fold(0.0, f64::max);
        assert!(worst < 0.4, "{worst} in {seed}");
    });
}

#[test]
fn outliers_may_come_at_even_steps() {
    let random = &mut Rng::with_seed(2);
    let (a, mut b) = (scattered(random, 4000), scattered(random, 4000));
    (1..4000).step_by(2).for_each(|i| b[i] = a[i]);
    assert!(Estimator::new(Model::Homography).of_points(&a, &b).unwrap().count() >= 2000);
}

#[test]
fn the_fewest_points_give_the_exact_map() {
    for_seeds(0, 20, |seed| {
        let (random, model) = (&mut Rng::with_seed(seed), MODELS[seed as usize % 5]);
        let (map, a) = (random_map(random, model), scattered(random, model.least_pairs()));
        let b = Vec::from_iter(a.iter().map(|&at| moved(&map, at)));
        let found = Estimator::new(model).of_points(&a, &b).unwrap();
        assert!(distance(moved(&map, [9.0, 600.0]), moved(&found.matrix, [9.0, 600.0])) < 1e-4, "in {seed}");
    });
}

#[test]
fn what_settles_no_map_is_refused() {
    let random = &mut Rng::with_seed(1);
    let (a, unrelated) = (scattered(random, 60), scattered(random, 60));
    let line = Vec::from_iter((0..60).map(|i| [3.0 * f64::from(i), 5.0 * f64::from(i) + 0.1 * random.f64()]));
    let shaken = Vec::from_iter(line.iter().map(|point| point.map(|value| value + 0.3 * random.f64())));
    let turned = Vec::from_iter(a.iter().map(|&[y, x]| [x, -y]));
    let cases = [
        (Model::Homography, &a[..], &unrelated[..], "could be chance"),
        (Model::Translation, &a, &unrelated, "could be chance"),
        (Model::Affine, &a[..2], &a[..2], "needs 3;"),
        (Model::Affine, &line, &shaken, "on one line"),
        (Model::Homography, &line, &shaken, "on one line"),
        (Model::Similarity, &[[1.0, 2.0]; 9], &[[1.0, 2.0]; 9], "at one point"),
        (Model::Translation, &a, &turned, "but \"homography\" fits 60"),
    ];
    for (model, a, b, words) in cases {
        let outcome = Estimator::new(model).of_points(a, b);
        assert!(matches!(&outcome, Err(Error::Unmatched(text)) if text.contains(words)), "{model}: {outcome:?}");
    }
}
