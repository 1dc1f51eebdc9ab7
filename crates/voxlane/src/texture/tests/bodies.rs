//! The tests that every back end passes.

use fastrand::Rng;

use super::reference::Voxel;
use super::scene::{Scene, range};
use crate::array::Indices;
use crate::testing::groups::Stored;
use crate::testing::{array, for_seeds, pick};
use crate::{Array, Border, DType, Error, Feature, Local, Options, Partition, Regions, Stat, Table, View, Window};

fn voxels(sides: [usize; 3]) -> Vec<Voxel> {
    Indices(sides.into()).iter().map(|index| [0, 1, 2].map(|axis| index[axis] as isize)).collect()
}

/// Runs a job on every back end, and on the first also from a file with little memory. All give the same bits.
fn same_bits(
    backends: &[Options<'_>],
    memory: u64,
    run: impl Fn(Options<'_>, Option<usize>) -> Vec<Array>,
) -> Vec<Array> {
    let first = run(backends[0], None);
    for (options, chunk) in
        backends[1..].iter().map(|&own| (own, None)).chain([(backends[0].memory(memory).threads(3), Some(4))])
    {
        let is_same = run(options, chunk).iter().zip(&first).all(|(own, first)| own.as_bytes() == first.as_bytes());
        assert!(is_same, "the bits differ with chunks of {chunk:?}");
    }
    first
}

/// Checks so many `samples` of maps in a window of at most `widest` voxels along an axis.
fn check_maps(backends: &[Options<'_>], seed: u64, sides: [usize; 3], widest: usize, samples: usize) {
    let random = &mut Rng::with_seed(seed);
    let (scene, border) = (Scene::new(random, seed, sides), pick(random, &[Border::Drop, Border::Drop, Border::Wrap]));
    let size = [[widest; 3], [1, widest, widest], [widest; 3], [2, 1, widest], [widest; 3]][seed as usize / 4 % 5];
    let is_inside = |[z, y, x]: Voxel| seed / 4 % 5 != 2 || (z * 7 + y * 3 + x) % 5 != 2;
    let places = voxels(size);
    let footprint = array(DType::Bool, &size, |i| is_inside(places[i]).into());
    let window = Window::footprint(&footprint.view()).unwrap();
    let maps = same_bits(backends, 3 << 20, |options, chunk| {
        let job = scene.local(Local::new(window.clone(), &scene.stats)).border(border).options(options);
        job.run(&Stored(scene.input.view(), chunk)).unwrap_or_else(|error| panic!("{error} with the seed {seed}"))
    });
    let all = voxels(sides);
    let range = range(
        (0..2)
            .flat_map(|frame| all.iter().map(move |&own| (frame, own)))
            .filter_map(|(frame, own)| scene.value(frame, own)),
    );
    for (frame, centre) in (0..samples).map(|_| (random.usize(..2), pick(random, &all))) {
        let index = [frame, centre[0] as usize, centre[1] as usize, centre[2] as usize];
        let is_wanted = scene.mask.as_ref().is_none_or(|mask| mask.view().get(&index).is_set());
        let value = |&place: &Voxel| {
            let at = [0, 1, 2].map(|axis| centre[axis] + place[axis] - size[axis] as isize / 2);
            let wrapped = [0, 1, 2].map(|axis| at[axis].rem_euclid(sides[axis] as isize));
            Some((place, scene.value(frame, wrapped).filter(|_| border == Border::Wrap || wrapped == at)?))
        };
        let values = Vec::from_iter(places.iter().filter(|&&own| is_wanted && is_inside(own)).filter_map(value));
        let what = format!("with the seed {seed} at {index:?} in a window {size:?}");
        scene.check(&values, range, |i| maps[i].view().get(&index).to_f64(), maps[0].dtype() == DType::F32, &what);
    }
}

fn statistics(table: &Table, stats: &[Stat]) -> Vec<Array> {
    stats.iter().map(|stat| table.column(&stat.to_string()).unwrap().clone()).collect()
}

/// Checks labels in blocks of a `side`, which take turns among so many numbers, or else a grid of that side.
fn check_regions(backends: &[Options<'_>], seed: u64, sides: [usize; 3], side: usize, numbers: usize) {
    let random = &mut Rng::with_seed(seed);
    let (scene, all, is_grid) = (Scene::new(random, seed, sides), voxels(sides), seed.is_multiple_of(3));
    let block =
        |voxel: Voxel| (0..3).fold(0, |number, axis| number * sides[axis].div_ceil(side) + voxel[axis] as usize / side);
    let dtype = pick(random, &[DType::U16, DType::F32]);
    let label = |i: usize| if random.u8(..9) == 0 { 0 } else { 1 + block(all[i]) % numbers };
    let labels = Vec::from_iter((0..all.len()).map(label));
    let image = array(dtype, &sides, |i| crate::Scalar::Int(labels[i] as i128).to_bits(dtype).unwrap());
    let features = Vec::from_iter([Stat::Count].iter().chain(&scene.stats).map(|&stat| Feature::Stat(stat)));
    let columns = same_bits(backends, if all.len() < 10_000 { 8_000 } else { 1 << 30 }, |options, chunk| {
        let (image, size) = (Stored(image.view(), chunk), [side; 3]);
        let by = if is_grid { Partition::Grid { size: &size, step: &size } } else { Partition::Labels(&image as _) };
        let table = scene.regions(Regions::new(&features)).options(options).run(&Stored(scene.input.view(), chunk), by);
        let table = table.unwrap_or_else(|error| panic!("{error} with the seed {seed}"));
        [
            vec![table.column(if is_grid { "window" } else { "label" }).unwrap().clone()],
            statistics(&table, &scene.stats),
        ]
        .concat()
    });
    let rows = columns[0].shape()[0];
    for row in (0..rows).filter(|&row| row == 0 || random.usize(..rows) < 12) {
        let (frame, id) = (2 * row / rows, columns[0].view().get(&[row]).to_f64() as usize);
        let own = all.iter().zip(&labels).filter(|&(&voxel, &label)| id == if is_grid { block(voxel) } else { label });
        let values = Vec::from_iter(own.filter_map(|(&voxel, _)| Some((voxel, scene.value(frame, voxel)?))));
        let (range, what) = (range(values.iter().map(|own| own.1)), format!("with the seed {seed} in the row {row}"));
        scene.check(&values, range, |i| columns[1 + i].view().get(&[row]).to_f64(), false, &what);
    }
}

fn random_sides(seed: u64, most: usize) -> [usize; 3] {
    let random = &mut Rng::with_seed(!seed);
    [(); 3].map(|()| if random.u8(..6) == 0 { 1 } else { random.usize(2..=most) })
}

pub fn tiny_arrays_agree_with_the_reference(backends: &[Options<'_>]) {
    check_maps(backends, 0, [3, 3, 4], 3, 20);
    check_regions(backends, 2, [4, 5, 6], 3, 4);
    check_regions(backends, 4, [7, 9, 9], 9, 1);
}

pub fn maps_agree_with_the_reference(backends: &[Options<'_>]) {
    for_seeds(100, 30, |seed| check_maps(backends, seed, random_sides(seed, 9), [3, 5][seed as usize / 20 % 2], 12));
}

pub fn regions_agree_with_the_reference(backends: &[Options<'_>]) {
    for_seeds(200, 40, |seed| check_regions(backends, seed, random_sides(seed, 13), 1 + seed as usize % 7, 9));
}

pub fn large_patches_agree_with_the_reference(backends: &[Options<'_>]) {
    for_seeds(300, 3, |seed| {
        check_maps(backends, seed, [3, 4, 5].map(|len| len + seed as usize % 2), 11 + seed as usize % 3 * 3, 2)
    });
    for_seeds(400, 4, |seed| check_regions(backends, seed, [[17, 18, 19], [1, 270, 250]][seed as usize % 2], 300, 1));
}

pub fn a_map_is_the_region_of_its_window(backends: &[Options<'_>]) {
    for_seeds(500, 8, |seed| {
        let (sides, options) = ([4, 5, 6], backends[seed as usize % backends.len()]);
        let mut scene = Scene::new(&mut Rng::with_seed(seed), seed * 20, sides);
        scene.settings.bin_start = Some(-40.0);
        let maps = scene.local(Local::new(Window::cube(3), &scene.stats)).options(options).run(&scene.input).unwrap();
        let corners = |at: Voxel| {
            [at.map(|own| (own - 1).max(0)), [0, 1, 2].map(|axis| (at[axis] + 2).min(sides[axis] as isize))]
        };
        let boxes = Vec::from_iter(voxels(sides).into_iter().flat_map(corners).flatten().map(|own| own as i64));
        let job =
            scene.regions(Regions::new(&Vec::from_iter(scene.stats.iter().map(|&stat| stat.into())))).options(options);
        let table =
            job.run(&scene.input, Partition::Boxes(View::from_slice(&boxes, &[boxes.len() / 6, 6]).unwrap())).unwrap();
        for ((stat, map), column) in scene.stats.iter().zip(&maps).zip(statistics(&table, &scene.stats)) {
            for (row, index) in Indices(map.shape().into()).iter().enumerate() {
                let (own, other) = (map.view().get(&index).to_f64(), column.view().get(&[row]).to_f64());
                let is_outside = scene.mask.as_ref().is_some_and(|mask| !mask.view().get(&index).is_set());
                let is_same = (own - other).abs() <= 1e-7 * (1.0 + other.abs()) || (own.is_nan() && other.is_nan());
                assert!(
                    is_outside || is_same,
                    "{stat} at {index:?} is {own}, but {other} in its box, with the seed {seed}"
                );
            }
        }
    });
}

pub fn values_without_a_level_are_refused(backends: &[Options<'_>]) {
    let stat: Stat = "glcm_contrast".parse().unwrap();
    let cases = [
        ("bin_width", 1e7, None),
        ("bin_width", 1e7, Some(0.0)),
        ("bin_start", -1.0, Some(0.0)),
        ("array", f64::INFINITY, None),
    ];
    for (options, (expected, value, start)) in backends.iter().flat_map(|&options| cases.map(|case| (options, case))) {
        let values = [1.0, 2.0, value, 3.0];
        let input = View::from_slice(&values, &[4]).unwrap();
        let map = start.into_iter().fold(Local::new(Window::cube(3), &[stat]), Local::bin_start).bin_width(1.0);
        let table = start.into_iter().fold(Regions::new(&[stat.into()]), Regions::bin_start).bin_width(1.0);
        let table = table.options(options).run(&input, Partition::Grid { size: &[4], step: &[4] });
        for outcome in [map.options(options).run(&input).map(drop), table.map(drop)] {
            assert!(
                matches!(&outcome, Err(Error::Argument { name, .. }) if *name == expected),
                "{expected}: {outcome:?}"
            );
        }
    }
}
