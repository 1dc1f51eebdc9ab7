//! The features as the IBSI's manual writes them: whole matrices, and a sum over their cells for each formula.

use std::collections::{BTreeMap, BTreeSet};

use crate::texture::{Matrix, Texture};

pub(super) type Voxel = [isize; 3];
/// The level of each voxel that takes part.
pub(super) type Levels = BTreeMap<Voxel, i64>;
type Cells = BTreeMap<(i64, i64), f64>;
type Named = BTreeMap<&'static str, f64>;

fn steps(reach: isize) -> impl Iterator<Item = Voxel> + Clone {
    let along = -reach..=reach;
    let all =
        along.clone().flat_map(move |z| along.clone().flat_map(move |y| (-reach..=reach).map(move |x| [z, y, x])));
    all.filter(|&step| step != [0; 3])
}

fn moved(voxel: Voxel, step: Voxel, times: isize) -> Voxel {
    [0, 1, 2].map(|axis| voxel[axis] + times * step[axis])
}

fn counted<K: Ord>(entries: impl Iterator<Item = (K, f64)>) -> BTreeMap<K, f64> {
    let mut counts = BTreeMap::new();
    entries.for_each(|(key, count)| *counts.entry(key).or_default() += count);
    counts
}

fn matrix(entries: impl Iterator<Item = (i64, i64)>) -> Cells {
    counted(entries.map(|cell| (cell, 1.0)))
}

fn entropy<'a>(shares: impl Iterator<Item = &'a f64>) -> f64 {
    shares.map(|p| -p * p.log2()).sum()
}

fn normalized(cells: &Cells) -> (Cells, f64) {
    let total: f64 = cells.values().sum();
    (cells.iter().map(|(&cell, count)| (cell, count / total)).collect(), total)
}

fn glcm(cells: &Cells, highest: f64) -> Named {
    let p = normalized(cells).0;
    let sum = |term: &dyn Fn(f64, f64) -> f64| p.iter().map(|(&(i, j), p)| p * term(i as f64, j as f64)).sum::<f64>();
    let by = |key: fn(i64, i64) -> i64| counted(p.iter().map(|(&(i, j), &p)| (key(i, j), p)));
    let (rows, mean, gap) = (by(|i, _| i), sum(&|i, _| i), sum(&|i, j| (i - j).abs()));
    let (variance, joint, is_constant) = (sum(&|i, _| (i - mean).powi(2)), entropy(p.values()), rows.len() == 1);
    let first = -sum(&|i, j| (rows[&(i as i64)] * rows[&(j as i64)]).log2());
    let second: f64 = rows.values().flat_map(|a| rows.values().map(move |b| -a * b * (a * b).log2())).sum();
    Named::from([
        ("joint_maximum", p.values().copied().fold(0.0, f64::max)),
        ("joint_average", mean),
        ("joint_variance", variance),
        ("joint_entropy", joint),
        ("difference_average", gap),
        ("difference_variance", sum(&|i, j| ((i - j).abs() - gap).powi(2))),
        ("difference_entropy", entropy(by(|i, j| (i - j).abs()).values())),
        ("sum_average", sum(&|i, j| i + j)),
        ("sum_variance", sum(&|i, j| (i + j - 2.0 * mean).powi(2))),
        ("sum_entropy", entropy(by(|i, j| i + j).values())),
        ("energy", p.values().map(|p| p * p).sum()),
        ("contrast", sum(&|i, j| (i - j).powi(2))),
        ("dissimilarity", gap),
        ("inverse_difference", sum(&|i, j| 1.0 / (1.0 + (i - j).abs()))),
        ("inverse_difference_normalized", sum(&|i, j| 1.0 / (1.0 + (i - j).abs() / highest))),
        ("inverse_difference_moment", sum(&|i, j| 1.0 / (1.0 + (i - j).powi(2)))),
        ("inverse_difference_moment_normalized", sum(&|i, j| 1.0 / (1.0 + ((i - j) / highest).powi(2)))),
        ("inverse_variance", sum(&|i, j| if i == j { 0.0 } else { (i - j).powi(-2) })),
        ("correlation", if is_constant { 1.0 } else { sum(&|i, j| (i - mean) * (j - mean)) / variance }),
        ("autocorrelation", sum(&|i, j| i * j)),
        ("cluster_tendency", sum(&|i, j| (i + j - 2.0 * mean).powi(2))),
        ("cluster_shade", sum(&|i, j| (i + j - 2.0 * mean).powi(3))),
        ("cluster_prominence", sum(&|i, j| (i + j - 2.0 * mean).powi(4))),
        ("information_correlation_1", if is_constant { 0.0 } else { (joint - first) / entropy(rows.values()) }),
        ("information_correlation_2", (1.0 - (-2.0 * (second - joint)).exp()).max(0.0).sqrt()),
    ])
}

/// Of a matrix by level and size, which was made from so many voxels.
fn sized(cells: &Cells, voxels: usize) -> Named {
    let (p, total) = normalized(cells);
    let sum = |term: &dyn Fn(f64, f64) -> f64| p.iter().map(|(&(i, j), p)| p * term(i as f64, j as f64)).sum::<f64>();
    let powers = |of_level: i32, of_size: i32| sum(&|i, j| i.powi(of_level) * j.powi(of_size));
    let squares = |key: fn(i64, i64) -> i64| {
        counted(cells.iter().map(|(&(i, j), &n)| (key(i, j), n))).values().map(|n| n * n).sum::<f64>()
    };
    let (mean_level, mean_size) = (powers(1, 0), powers(0, 1));
    Named::from([
        ("small", powers(0, -2)),
        ("large", powers(0, 2)),
        ("low_levels", powers(-2, 0)),
        ("high_levels", powers(2, 0)),
        ("small_low_levels", powers(-2, -2)),
        ("small_high_levels", powers(2, -2)),
        ("large_low_levels", powers(-2, 2)),
        ("large_high_levels", powers(2, 2)),
        ("level_nonuniformity", squares(|i, _| i) / total),
        ("level_nonuniformity_normalized", squares(|i, _| i) / total / total),
        ("size_nonuniformity", squares(|_, j| j) / total),
        ("size_nonuniformity_normalized", squares(|_, j| j) / total / total),
        ("size_percentage", total / voxels as f64),
        ("level_variance", sum(&|i, _| (i - mean_level).powi(2))),
        ("size_variance", sum(&|_, j| (j - mean_size).powi(2))),
        ("entropy", entropy(p.values())),
        ("energy", p.values().map(|p| p * p).sum()),
    ])
}

/// The name of a feature in [`sized`].
fn common_name(name: &str) -> String {
    let small = ["short_runs", "small_zones", "low_dependence"].map(|own| (own, "small"));
    let large = ["long_runs", "large_zones", "high_dependence"].map(|own| (own, "large"));
    let sizes = ["length", "run", "zone", "dependence"].map(|own| (own, "size"));
    small.into_iter().chain(large).chain(sizes).fold(name.into(), |name, (own, common)| name.replace(own, common))
}

fn ngtdm(levels: &Levels, distance: isize) -> Named {
    let differences = Vec::from_iter(levels.iter().filter_map(|(&voxel, &level)| {
        let around = Vec::from_iter(steps(distance).filter_map(|step| levels.get(&moved(voxel, step, 1))));
        let mean = around.iter().copied().sum::<i64>() as f64 / around.len() as f64;
        (!around.is_empty()).then_some((level, (level as f64 - mean).abs()))
    }));
    let (voxels, s) = (differences.len() as f64, counted(differences.iter().copied()));
    let n = counted(differences.iter().map(|&(level, _)| (level, 1.0)));
    let rows = Vec::from_iter(n.iter().map(|(level, n)| [*level as f64, n / voxels, s[level]]));
    let pairs = |term: &dyn Fn([f64; 3], [f64; 3]) -> f64| {
        rows.iter().flat_map(|&a| rows.iter().map(move |&b| term(a, b))).sum::<f64>()
    };
    let (weighted, all, kinds) =
        (rows.iter().map(|[_, p, s]| p * s).sum::<f64>(), s.values().sum::<f64>(), rows.len() as f64);
    let changes = pairs(&|[i, p, _], [j, q, _]| (i * p - j * q).abs());
    let ratio = |above: f64, below: f64, otherwise: f64| if below > 1e-13 { above / below } else { otherwise };
    let features = [
        ("coarseness", ratio(1.0, weighted, 1e6)),
        (
            "contrast",
            ratio(pairs(&|[i, p, _], [j, q, _]| p * q * (i - j).powi(2)) * all / voxels, kinds * (kinds - 1.0), 0.0),
        ),
        ("busyness", if changes * voxels < 0.5 { 0.0 } else { weighted / changes }),
        ("complexity", pairs(&|[i, p, s], [j, q, t]| (i - j).abs() * (p * s + q * t) / (p + q)) / voxels),
        ("strength", ratio(pairs(&|[i, p, _], [j, q, _]| (p + q) * (i - j).powi(2)), all, 0.0)),
    ];
    features.into_iter().filter(|_| voxels > 0.0).collect()
}

fn zones(levels: &Levels) -> Cells {
    let mut left = BTreeSet::from_iter(levels.keys().copied());
    matrix(std::iter::from_fn(|| {
        let mut zone = vec![left.pop_first()?];
        let (level, mut next) = (levels[&zone[0]], 0);
        while let Some(&voxel) = zone.get(next) {
            zone.extend(
                steps(1)
                    .map(|step| moved(voxel, step, 1))
                    .filter(|own| levels.get(own) == Some(&level) && left.remove(own)),
            );
            next += 1;
        }
        Some((level, zone.len() as i64))
    }))
}

/// The features of each matrix that is not empty, after `merging` them if that is asked for.
fn each_matrix(kind: Matrix, levels: &Levels, distance: isize, merging: bool) -> Vec<Named> {
    let directions = steps(1).filter(|&step| step > [0; 3]);
    let merged = |all: Vec<Cells>| if merging { vec![counted(all.into_iter().flatten())] } else { all };
    match kind {
        Matrix::Glcm => {
            let pairs = |step: Voxel| {
                let others = |(&voxel, &level)| {
                    [distance, -distance].map(|times| Some((level, *levels.get(&moved(voxel, step, times))?)))
                };
                matrix(levels.iter().flat_map(others).flatten())
            };
            let (all, highest) = (merged(directions.map(pairs).collect()), *levels.values().max().unwrap() as f64);
            all.iter().filter(|cells| !cells.is_empty()).map(|cells| glcm(cells, highest)).collect()
        }
        Matrix::Glrlm => {
            let is_deep = [0, 1, 2].map(|axis| BTreeSet::from_iter(levels.keys().map(|voxel| voxel[axis])).len() > 1);
            let is_kept = |step: &Voxel| {
                if levels.len() == 1 { *step == [0, 0, 1] } else { (0..3).all(|axis| is_deep[axis] || step[axis] == 0) }
            };
            let runs = |step: Voxel| {
                let is_alike = |voxel: Voxel, times| levels.get(&moved(voxel, step, times)) == Some(&levels[&voxel]);
                let firsts = levels.iter().filter(|(voxel, _)| !is_alike(**voxel, -1));
                matrix(
                    firsts.map(|(&voxel, &level)| {
                        (level, (0..).take_while(|&times| is_alike(voxel, times)).count() as i64)
                    }),
                )
            };
            let all = Vec::from_iter(directions.filter(is_kept).map(runs));
            let voxels = levels.len() * if merging { all.len() } else { 1 };
            merged(all).iter().map(|cells| sized(cells, voxels)).collect()
        }
        Matrix::Glszm => vec![sized(&zones(levels), levels.len())],
        Matrix::Ngldm => {
            let alike = |voxel, level| {
                steps(distance).filter(|&step| levels.get(&moved(voxel, step, 1)) == Some(level)).count()
            };
            vec![sized(
                &matrix(levels.iter().map(|(&voxel, level)| (*level, 1 + alike(voxel, level) as i64))),
                levels.len(),
            )]
        }
        Matrix::Ngtdm => Vec::from_iter(Some(ngtdm(levels, distance)).filter(|own| !own.is_empty())),
        Matrix::Histogram => {
            let shares = counted(levels.values().map(|&level| (level, 1.0 / levels.len() as f64)));
            vec![Named::from([
                ("entropy", entropy(shares.values())),
                ("uniformity", shares.values().map(|p| p * p).sum()),
            ])]
        }
    }
}

/// Each of the `features` of at least one voxel, and how far from it a result may lie.
pub(super) fn features(features: &[Texture], levels: &Levels, distance: usize, merging: bool) -> Vec<(f64, f64)> {
    let mut known = BTreeMap::new();
    let expected = |feature: &Texture| {
        let all = known
            .entry(feature.matrix as u8)
            .or_insert_with(|| each_matrix(feature.matrix, levels, distance as isize, merging));
        let mean = |name: &str| all.iter().map(|own| own[name]).sum::<f64>() / all.len() as f64;
        let value = mean(&common_name(feature.own_name()));
        // Where terms cancel, the error is a share of their magnitude; a root near 0 halves the digits.
        let slack = match feature.own_name() {
            "cluster_shade" => 1e-9 * (1.0 + mean("cluster_prominence").powf(0.75)),
            "information_correlation_2" => 5e-7,
            _ => 1e-9 * value.abs() + 1e-11,
        };
        (value, slack)
    };
    features.iter().map(expected).collect()
}
