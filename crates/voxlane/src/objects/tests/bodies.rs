//! Each job on random stacks, in memory and in blocks.

use fastrand::Rng;

use super::reference::{self, length};
use super::scene::{Scene, outcomes};
use crate::objects::connectivity::Neighbours;
use crate::stat::histogram::{Bins, Sample, Tally};
use crate::testing::{for_seeds, pick};
use crate::{
    Array, Arrays, Connectivity, Criterion, DType, Distance, Feature, Label, Options, Peaks, Regions, Result, Table,
};
use crate::{Thresholding, Watershed, Window};

/// With its offsets.
fn connectivity(random: &mut Rng, ndim: usize, may_be_odd: bool) -> (Connectivity, Vec<[isize; 3]>) {
    let count = 3usize.pow(ndim as u32);
    let (most, half) = (random.usize(1..=ndim), Vec::from_iter((0..=count / 2).map(|_| random.bool())));
    if may_be_odd && random.u8(..3) == 0 {
        let structure = Connectivity::Structure((0..count).map(|place| half[place.min(count - 1 - place)]).collect());
        let offsets = Neighbours::new(&structure, ndim).unwrap().offsets().collect();
        return (structure, offsets);
    }
    (
        Connectivity::Within(most),
        reference::offsets(1, |offset| offset.iter().filter(|&&step| step != 0).count() <= most),
    )
}

/// Makes some values NaN if the type has that, and gives those with a mask, and without what that hides.
fn with_gaps(random: &mut Rng, scene: Scene, dtype: DType, values: &mut [f64]) -> (Array, Option<Array>) {
    values.iter_mut().filter(|_| dtype.is_float() && random.u8(..) == 0).for_each(|value| *value = f64::NAN);
    let (input, mask) = (scene.array(dtype, values), random.bool().then(|| scene.values(random, 2)));
    values
        .iter_mut()
        .zip(mask.iter().flatten())
        .filter(|(_, inside)| **inside == 0.0)
        .for_each(|(value, _)| *value = f64::NAN);
    (input, mask.map(|mask| scene.array(DType::Bool, &mask)))
}

fn check_labels(random: &mut Rng, scene: Scene, backends: &[Options<'_>]) {
    let dtype = pick(random, &[DType::Bool, DType::U8, DType::I16, DType::F32, DType::U64]);
    let (values, (connectivity, offsets)) =
        (scene.values(random, if dtype == DType::Bool { 2 } else { 4 }), connectivity(random, scene.ndim, true));
    let (is_binary, min_size) = (random.bool(), pick(random, &[0, 1, 2, 9]));
    let expected = reference::labels(scene, &values, &offsets, is_binary, min_size);
    let narrow = if expected.iter().all(|&label| label < 256.0) { DType::U8 } else { DType::U32 };
    let job = Label::new().connectivity(connectivity).binary(is_binary).min_size(min_size as u64);
    let (job, input) =
        (job.dtype(pick(random, &[DType::I32, DType::I32, DType::I64, narrow])), scene.array(dtype, &values));
    let arrays = Arrays::of(&input);
    for (way, found) in
        outcomes(&scene.plan(&job, &arrays), &arrays, backends, random.u64(1..4) * values.len().max(16_384) as u64)
            .iter()
            .enumerate()
    {
        assert!(found[0] == expected, "{job:?} on {scene:?} of {dtype}, way {way}");
    }
}

pub(super) fn labels_agree_with_a_flood_fill(backends: &[Options<'_>]) {
    for_seeds(0, 160, |seed| {
        let random = &mut Rng::with_seed(seed);
        let scene = Scene::random(random, if seed % 8 == 7 { 400_000 } else { 12_000 });
        check_labels(random, scene, backends);
    });
}

fn check_distances(random: &mut Rng, scene: Scene, backends: &[Options<'_>]) {
    let values = scene.values(random, 2);
    let spacing = pick(random, &[[1.0; 3], [0.7; 3], [2.5, 0.7, 0.7], [0.3, 1.0, 11.0]]);
    let (expected, input, kind) =
        (reference::distances(scene, &values, spacing), scene.array(DType::U8, &values), random.u8(..4));
    let job = Distance::new().spacing(&spacing[3 - scene.ndim..]).double(kind == 0);
    let (job, arrays) = (if kind == 1 { job.steps() } else { job }, Arrays::of(&input));
    let all = outcomes(&scene.plan(&job, &arrays), &arrays, backends, random.u64(16_384..60_000));
    for (way, found) in all.iter().enumerate() {
        assert!(kind == 0 || *found == all[0], "{job:?} on {scene:?} has other bits, way {way}");
        for (voxel, (&found, &expected)) in found[0].iter().zip(&expected).enumerate() {
            let found = match kind {
                1 if found > 1e18 => f64::INFINITY,
                1 => {
                    let step = [42, 21, 0].map(|shift| {
                        ((found as isize + (1 << 41) + (1 << 20)) >> shift) - if shift < 42 { 1 << 20 } else { 0 }
                    });
                    let step = step.map(|own| own << 43 >> 43);
                    assert_eq!(values[scene.moved(voxel, step).unwrap()], 0.0);
                    length(step, spacing)
                }
                _ => found,
            };
            let slack = expected * if kind < 2 { 1e-15 } else { 3e-7 };
            assert!(
                found == expected || (found - expected).abs() <= slack && slack.is_finite(),
                "{job:?} on {scene:?}, way {way}: {found} for {expected} at {voxel}"
            );
        }
    }
}

pub(super) fn distances_agree_with_a_search(backends: &[Options<'_>]) {
    for_seeds(0, 120, |seed| {
        let random = &mut Rng::with_seed(seed);
        let long = [[1, 400, 9], [300, 3, 5], [1, 2, 2500]].get(seed as usize % 9).map(|&sides| Scene {
            frames: 1,
            sides,
            ndim: 3,
        });
        let scene = long.unwrap_or_else(|| Scene::random(random, 4000));
        check_distances(random, scene, backends);
    });
}

fn check_peaks(random: &mut Rng, scene: Scene, backends: &[Options<'_>]) {
    let (dtype, levels) = (pick(random, &[DType::I16, DType::F64]), pick(random, &[3, 20, 2000]));
    let mut values = Vec::from_iter(scene.values(random, levels).iter().map(|value| value - 1.0));
    let ((input, mask), radius, above) =
        (with_gaps(random, scene, dtype, &mut values), pick(random, &[0.5, 2.3]), random.bool().then_some(0.5));
    let expected =
        reference::peaks(scene, &values, &reference::offsets(2, |offset| length(offset, [1.0; 3]) <= radius), above);
    let columns = [
        |scene: Scene, voxel| (voxel / scene.voxels()) as f64,
        |scene: Scene, voxel| scene.place(voxel)[0] as f64,
        |scene: Scene, voxel| scene.place(voxel)[1] as f64,
        |scene: Scene, voxel| scene.place(voxel)[2] as f64,
    ];
    let columns = columns[..1]
        .iter()
        .chain(&columns[4 - scene.ndim..])
        .map(|of| Vec::from_iter(expected.iter().map(|&voxel| of(scene, voxel))));
    let table = Vec::from_iter(columns.chain([expected.iter().map(|&voxel| values[voxel]).collect()]));
    let (job, arrays) = (
        above.into_iter().fold(Peaks::new(Window::ball(radius)), Peaks::above),
        Arrays { mask: mask.as_ref(), ..Arrays::of(&input) },
    );
    for (way, found) in
        outcomes(&scene.plan(&job, &arrays), &arrays, backends, random.u64(100_000..200_000)).iter().enumerate()
    {
        assert!(
            *found == table,
            "{job:?} on {scene:?} of {dtype}, way {way}: {} for {} peaks",
            found[0].len(),
            expected.len()
        );
    }
}

pub(super) fn peaks_agree_with_their_definition(backends: &[Options<'_>]) {
    for_seeds(0, 60, |seed| {
        let random = &mut Rng::with_seed(seed);
        let scene = Scene::random(random, 12_000);
        check_peaks(random, scene, backends);
    });
}

fn check_basins(random: &mut Rng, scene: Scene, backends: &[Options<'_>]) {
    let (dtype, levels) = (pick(random, &[DType::I16, DType::F64]), pick(random, &[2, 6, 3000]));
    let mut values = scene.values(random, levels);
    let (input, mut mask) = with_gaps(random, scene, dtype, &mut values);
    // One that is beyond the least budget gets walls, which leave pieces that fit.
    if scene.voxels() > 20_000 {
        let inside = Vec::from_iter(
            (0..values.len())
                .map(|voxel| f64::from(!values[voxel].is_nan() && scene.place(voxel).iter().all(|at| at % 23 != 22))),
        );
        values.iter_mut().zip(&inside).filter(|(_, inside)| **inside == 0.0).for_each(|(value, _)| *value = f64::NAN);
        mask = Some(scene.array(DType::Bool, &inside));
    }
    let rarity = pick(random, &[5, 200, 1000]).min(values.len());
    let markers =
        Vec::from_iter(values.iter().map(|_| if random.usize(..rarity) == 0 { f64::from(random.i8(..)) } else { 0.0 }));
    let (connectivity, offsets) = connectivity(random, scene.ndim, false);
    let (expected, mut job) =
        (reference::basins(scene, &values, &markers, &offsets), Watershed::new().connectivity(connectivity));
    let labels = random.bool().then(|| scene.array(DType::F32, &markers));
    if labels.is_none() {
        let marked = Vec::from_iter((0..values.len()).rev().filter(|&voxel| markers[voxel] != 0.0));
        let column = |name: &str, of: &dyn Fn(usize) -> f64| {
            (
                name.into(),
                Array::from_slice(&Vec::from_iter(marked.iter().map(|&voxel| of(voxel))), &[marked.len()]).unwrap(),
            )
        };
        let places =
            (3 - scene.ndim..3).map(|axis| column(["z", "y", "x"][axis], &|voxel| scene.place(voxel)[axis] as f64));
        let others =
            [column("frame", &|voxel| (voxel / scene.voxels()) as f64), column("label", &|voxel| markers[voxel])];
        job = job.points(Table::new(places.chain(others).collect()).unwrap());
    }
    let arrays = Arrays { mask: mask.as_ref(), labels: labels.as_ref(), ..Arrays::of(&input) };
    for (way, found) in outcomes(&scene.plan(&job, &arrays), &arrays, backends, 30_000).iter().enumerate() {
        assert!(found[0] == expected, "{scene:?} of {dtype} with {} neighbours, way {way}", offsets.len());
    }
}

pub(super) fn basins_agree_with_their_definition(backends: &[Options<'_>]) {
    for_seeds(0, 60, |seed| {
        let random = &mut Rng::with_seed(seed);
        let scene = if seed % 20 == 3 {
            Scene { frames: 2, sides: [30, 40, 60], ndim: 3 }
        } else {
            Scene::random(random, 5000)
        };
        check_basins(random, scene, backends);
    });
}

struct Listed(Vec<f64>);

impl Listed {
    fn bins(&self, Bins { least, scale, count }: Bins) -> impl Iterator<Item = usize> {
        self.0.iter().map(move |value| (((value - least) * scale) as usize).min(count - 1))
    }
}

impl Sample for Listed {
    fn count(&mut self, bins: Bins) -> Result<Vec<Tally>> {
        Ok(Vec::from_iter(self.bins(bins))
            .chunk_by(usize::eq)
            .map(|same| (same[0] as i64, same.len() as i64))
            .collect())
    }

    fn highest(&mut self, bins: Bins, bin: usize) -> Result<f64> {
        Ok(self.0[self.bins(bins).filter(|&own| own <= bin).count() - 1])
    }
}

fn check_thresholds(random: &mut Rng, scene: Scene, backends: &[Options<'_>]) {
    let (dtype, factor) = pick(
        random,
        &[(DType::I16, -1.0), (DType::F32, 1.0), (DType::F32, 0.125), (DType::I64, 3.0), (DType::I64, 1e9)],
    );
    let levels = pick(random, &[4, 200, 30_000]);
    let mut values = Vec::from_iter(scene.values(random, levels).iter().map(|value| (value - 2.0) * factor + 0.0));
    if dtype.is_float() {
        values[0] = pick(random, &[0.0, 4e6, f64::INFINITY]);
    }
    let ((input, mask), criterion) = (
        with_gaps(random, scene, dtype, &mut values),
        pick(random, &[Criterion::Otsu, Criterion::Li, Criterion::Triangle, Criterion::Yen]),
    );
    let level = |frame: &[f64]| {
        let mut sorted = Vec::from_iter(frame.iter().copied().filter(|value| value.is_finite()));
        sorted.sort_by(f64::total_cmp);
        let (least, range) = (*sorted.first()?, sorted.last()? - sorted.first()?);
        let is_exact = sorted.iter().all(|value| value.fract() == 0.0)
            && range < if dtype.is_float() { 65536.0 } else { 4194304.0 };
        Some(if range == 0.0 { least } else { criterion.level(&mut Listed(sorted), [least, range], is_exact).unwrap() })
    };
    let (expected, arrays) = (
        Vec::from_iter(values.chunks(scene.voxels()).map(level)),
        Arrays { mask: mask.as_ref(), ..Arrays::of(&input) },
    );
    for found in
        outcomes(&scene.plan(&Thresholding::new(criterion), &arrays), &arrays, backends, random.u64(16_384..60_000))
    {
        let found = Vec::from_iter(found[0].iter().map(|&level| Some(level).filter(|level| !level.is_nan())));
        assert_eq!(found, expected, "{criterion} on {scene:?} of {dtype}");
    }
}

pub(super) fn thresholds_agree_with_the_values(backends: &[Options<'_>]) {
    for_seeds(0, 100, |seed| {
        let random = &mut Rng::with_seed(seed);
        let scene = Scene::random(random, if seed % 10 == 0 { 300_000 } else { 9000 });
        check_thresholds(random, scene, backends);
    });
}

/// Each frame has labels of its own. The oracles for the mesh itself are in the Python tests.
fn check_shapes(random: &mut Rng, scene: Scene, backends: &[Options<'_>]) {
    let (labels, values, spacing) =
        (scene.values(random, 6), scene.values(random, 99), pick(random, &[[1.0; 3], [2.0, 0.5, 0.75]]));
    let (input, labelled) =
        (scene.array(DType::I16, &values), scene.array(pick(random, &[DType::U8, DType::F32]), &labels));
    let features =
        [Feature::TouchesEdge, Feature::Surface, Feature::MeshVolume, Feature::AxisLengths, Feature::WeightedCentroid];
    let (axes, arrays) = (3 - scene.ndim..3, Arrays { labels: Some(&labelled), ..Arrays::of(&input) });
    let all = outcomes(
        &scene.plan(&Regions::new(&features).spacing(&spacing[axes.clone()]), &arrays),
        &arrays,
        backends,
        random.u64(60_000..90_000),
    );
    assert!(all.iter().all(|own| format!("{own:?}") == format!("{:?}", all[0])), "{scene:?} has other bits");
    let mesh = crate::regions::Mesh::new(&Vec::from_iter(
        axes.clone().map(|axis| [0, 1, 2].map(|part| f64::from(part == axis) * spacing[axis])),
    ));
    for row in 0..all[0][0].len() {
        let found = Vec::from_iter(all[0].iter().map(|column| column[row]));
        let own = Vec::from_iter(
            (0..scene.voxels())
                .map(|voxel| found[0] as usize * scene.voxels() + voxel)
                .filter(|&voxel| labels[voxel] == found[1]),
        );
        let (places, count) = (Vec::from_iter(own.iter().map(|&voxel| scene.place(voxel))), own.len() as f64);
        let mut cells = std::collections::HashMap::<[isize; 3], usize>::new();
        for (at, corner) in places.iter().flat_map(|at| (0..1 << scene.ndim).map(move |corner| (at, corner))) {
            *cells.entry([0, 1, 2].map(|axis| at[axis] - (corner >> (2 - axis) & 1))).or_default() |= 1 << corner;
        }
        let [surface, excess] =
            mesh.measures([0, 1].map(|part| cells.values().map(|&inside| mesh.cells[inside][part]).sum()));
        let mean = |axis: usize, weight: &dyn Fn(usize) -> f64| {
            own.iter().zip(&places).map(|(&voxel, at)| weight(voxel) * at[axis] as f64).sum::<f64>()
                / own.iter().map(|&voxel| weight(voxel)).sum::<f64>()
        };
        let squares = |(axis, centre): (usize, f64)| {
            places.iter().map(|at| ((at[axis] as f64 - centre) * spacing[axis]).powi(2)).sum::<f64>()
        };
        let spread = axes.clone().map(|axis| squares((axis, mean(axis, &|_| 1.0)))).sum::<f64>()
            / (count - f64::from(scene.ndim == 3)).max(1.0);
        let is_at_edge =
            places.iter().any(|at| axes.clone().any(|axis| [0, scene.sides[axis] as isize - 1].contains(&at[axis])));
        let volume = (count + excess) * spacing[axes.clone()].iter().product::<f64>();
        let expected = [is_at_edge.into(), surface, volume, 16.0 * spread]
            .into_iter()
            .chain(axes.clone().map(|axis| mean(axis, &|voxel| values[voxel])));
        let (lengths, centroid) = found[5..].split_at(scene.ndim);
        let found = [&found[2..5], &[lengths.iter().map(|own| own * own).sum()], centroid].concat();
        for (number, (found, expected)) in found.into_iter().zip(expected).enumerate() {
            assert!(
                (found - expected).abs() <= 1e-10 * expected || found.is_nan() && expected.is_nan(),
                "{scene:?}: {found} for {expected} as number {number}"
            );
        }
    }
}

pub(super) fn shapes_agree_with_their_voxels(backends: &[Options<'_>]) {
    for_seeds(0, 30, |seed| {
        let random = &mut Rng::with_seed(seed);
        let scene =
            if seed == 0 { Scene { frames: 1, sides: [1, 70, 1100], ndim: 2 } } else { Scene::random(random, 20_000) };
        check_shapes(random, Scene { ndim: scene.ndim.max(2), ..scene }, backends);
    });
}

pub(super) fn tiny_arrays_have_objects_too(backends: &[Options<'_>]) {
    for (seed, sides) in (0..).zip([[1, 1, 1], [1, 9, 40], [9, 10, 17]]) {
        let (random, scene) =
            (&mut Rng::with_seed(seed), Scene { frames: 1, sides, ndim: if sides[0] > 1 { 3 } else { 2 } });
        [check_labels, check_distances, check_peaks, check_basins, check_thresholds]
            .iter()
            .for_each(|check| check(random, scene, backends));
    }
}
