//! Band-pass filters and peaks against their naive meaning.

use std::ops::Range;

use fastrand::Rng;

use super::reference::Image;
use crate::testing::{for_seeds, pick};
use crate::{Array, Bandpass, Options, Particles, Pipeline, Table};

/// The mass, position, size, eccentricity and signal in the disc around a pixel.
fn measure(image: &Image, [y, x]: [isize; 2], radius: isize) -> [f64; 6] {
    let offsets = (-radius..=radius).flat_map(|i| (-radius..=radius).map(move |j| (i, j)));
    let disc = offsets.filter(|(i, j)| i * i + j * j <= radius * radius);
    let disc = Vec::from_iter(disc.map(|(i, j)| (i as f64, j as f64, f64::from(image.at(y + i, x + j).unwrap()))));
    let sum = |weight: &dyn Fn(f64, f64) -> f64| disc.iter().map(|&(i, j, value)| value * weight(i, j)).sum::<f64>();
    let off_middle = |i: f64, j: f64| f64::from(i != 0.0 || j != 0.0);
    let turned = |part: fn(f64) -> f64| sum(&|i, j| off_middle(i, j) * part(2.0 * i.atan2(j)));
    let (mass, around) = (sum(&|_, _| 1.0), sum(&off_middle));
    [
        mass,
        y as f64 + sum(&|i, _| i) / mass,
        x as f64 + sum(&|_, j| j) / mass,
        (sum(&|i, j| i * i + j * j) / mass).sqrt(),
        if around > 0.0 { turned(f64::cos).hypot(turned(f64::sin)) / around } else { 0.0 },
        disc.iter().map(|pixel| pixel.2).fold(0.0, f64::max),
    ]
}

fn locate(image: &Image, particles: Particles, has_levels: bool) -> Vec<[f64; 6]> {
    let most = image.values.iter().filter(|value| value.is_finite()).fold(0.0f32, |most, &value| most.max(value));
    let scale = if has_levels { 255.0 / most } else { 1.0 };
    let level = |value: f32| if has_levels { (value * scale).trunc() } else { value };
    let image = image.map(|value, _, _| {
        if !value.is_finite() {
            f32::NAN
        } else if value > 0.0 {
            level(value)
        } else {
            0.0
        }
    });
    let mut positive = Vec::from_iter(image.values.iter().copied().filter(|&value| value > 0.0));
    positive.sort_by(f32::total_cmp);
    let rank = (particles.percentile / 100.0 * (positive.len() as f64 - 1.0)) as usize;
    let (radius, separation) = (particles.diameter as isize / 2, particles.least_distance());
    let side = ((2.0 * separation / 2f64.sqrt() + 1e-9) as isize).max(3);
    let square =
        || (side / 2 + 1 - side..=side / 2).flat_map(|i| (side / 2 + 1 - side..=side / 2).map(move |j| (i, j)));
    let fits = |[y, x]: [isize; 2]| image.at(y - radius, x - radius).and(image.at(y + radius, x + radius)).is_some();

    let mut peaks = Vec::new();
    for ((y, x), &own) in image.places().zip(&image.values) {
        let is_top = || !square().any(|(i, j)| image.at(y + i, x + j) > Some(own));
        if !(own > 0.0 && own > positive[rank] && fits([y, x]) && is_top()) {
            continue;
        }
        let mut middle = [y, x];
        for _ in 1..10 {
            let measured = measure(&image, middle, radius);
            for axis in 0..2 {
                let (offset, mut moved) = (measured[1 + axis] - middle[axis] as f64, middle);
                // The slack keeps a centre of mass at just 0.6 from moving the disc by rounding.
                moved[axis] += isize::from(offset > 0.6 + 1e-12) - isize::from(offset < -0.6 - 1e-12);
                middle = if fits(moved) { moved } else { middle };
            }
        }
        let [mass, y, x, size, ecc, signal] = measure(&image, middle, radius);
        peaks.push([mass / f64::from(scale), y, x, size, ecc, signal / f64::from(scale)]);
    }
    let merit = |number: usize| (peaks[number][0], peaks[number][1] + peaks[number][2], number);
    let is_near = |a: &[f64; 6], b: &[f64; 6]| (a[1] - b[1]).hypot(a[2] - b[2]) < separation * (1.0 - 1e-7);
    let is_beaten =
        |own: usize| (0..peaks.len()).any(|other| is_near(&peaks[own], &peaks[other]) && merit(other) > merit(own));
    (0..peaks.len())
        .filter(|&own| peaks[own][0] > particles.min_mass && !is_beaten(own))
        .map(|own| peaks[own])
        .collect()
}

/// Spots on a sloping, noisy background, some of them saturated.
fn scene(random: &mut Rng, size: [usize; 2]) -> Vec<u8> {
    let mut values = Vec::from_iter((0..size[0] * size[1]).map(|at| (at % size[1]) as f64 * 0.1 + 9.0 * random.f64()));
    for _ in 0..random.usize(..=values.len() / 300 + 1) {
        let [y, x] = size.map(|len| random.f64() * len as f64);
        let (height, width) = (pick(random, &[20.0, 90.0, 900.0]), 1.0 + 2.0 * random.f64());
        let near = |at: f64, len: usize| (at - 12.0) as usize..len.min(at as usize + 12);
        for (i, j) in near(y, size[0]).flat_map(|i| near(x, size[1]).map(move |j| (i, j))) {
            values[i * size[1] + j] += height * (-((i as f64 - y).hypot(j as f64 - x) / width).powi(2) / 2.0).exp();
        }
    }
    values.into_iter().map(|value| value as u8).collect()
}

fn bytes(table: &Table) -> Vec<u8> {
    table.columns().iter().flat_map(|(_, column)| column.as_bytes()).copied().collect()
}

fn check(seed: u64, sides: Range<usize>, backends: &[Options<'_>]) {
    let random = &mut Rng::with_seed(seed);
    let size = [(); 2].map(|()| random.usize(sides.clone()));
    let (shape, is_float) = ([2, size[0], size[1]], seed.is_multiple_of(3));
    let whole = [scene(random, size), scene(random, size)].concat();
    // Powers of two leave the equal masses of a flat top equal.
    let factor = if is_float { 2f32.powi(pick(random, &[0, -66, 120])) } else { 1.0 };
    let mut values = Vec::from_iter(whole.iter().map(|&value| f32::from(value) * factor));
    if is_float {
        values[random.usize(..whole.len())] = pick(random, &[f32::NAN, f32::INFINITY, -factor]);
    }
    let frames = if is_float { Array::from_slice(&values, &shape) } else { Array::from_slice(&whole, &shape) }.unwrap();

    let is_exact = random.u8(..4) == 0;
    let filter = Bandpass::new(pick(random, &[0.0, 1.0, 1.0, 2.5]), pick(random, &[5, 11, 31])).exact(is_exact);
    let filter = Some(filter).filter(|_| random.u8(..5) > 0);
    let particles =
        Particles::new(pick(random, &[3, 7, 11, 19])).min_mass(pick(random, &[0.0, 30.5 * f64::from(factor)]));
    let particles = particles.separation(pick(random, &[None, None, Some(1.0), Some(5.5)]));
    let particles = particles.percentile(pick(random, &[0.0, 64.0, 99.0]));
    let filtered = filter.into_iter().fold(Pipeline::new(), Pipeline::bandpass);
    let is_whole = !is_float && !is_exact;
    let images = Vec::from_iter(values.chunks(size[0] * size[1]).map(|values| {
        // A quarter keeps the reference's sums finite, and rounds nothing.
        let (image, room) = (Image { values: values.to_vec(), size }, if is_float { 4.0 } else { 1.0 });
        let passed = |filter| image.map(|own, _, _| own / room).bandpass(filter, is_whole).map(|own, _, _| own * room);
        filter.map_or(image.clone(), passed)
    }));
    let located = images.iter().map(|image| locate(image, particles, is_whole && filter.is_some()));
    let expected = located.collect::<Vec<_>>().concat();

    let mut first = None;
    for &options in backends {
        let ours = filtered.run_frames(&frames, options).unwrap();
        for (ours, theirs) in ours.as_slice::<f32>().unwrap().iter().zip(images.iter().flat_map(|image| &image.values))
        {
            assert!(ours == theirs || (ours.is_nan() && theirs.is_nan()), "seed {seed}: {ours} for {theirs}");
        }
        let table = filtered.clone().peaks(particles).run(&frames, options).unwrap();
        assert_eq!(table.len(), expected.len(), "seed {seed}: {filter:?} {particles:?}");
        for (place, name) in ["mass", "y", "x", "size", "ecc", "signal"].into_iter().enumerate() {
            for (row, theirs) in expected.iter().map(|peak| peak[place]).enumerate() {
                let ours = table.column(name).unwrap().view().get(&[row]).to_f64();
                let unit = if ["mass", "signal"].contains(&name) { theirs } else { 10.0 };
                assert!((ours - theirs).abs() <= 1e-6 * unit, "seed {seed}, {name}[{row}]: {ours} for {theirs}");
            }
        }
        assert!(*first.get_or_insert_with(|| bytes(&table)) == bytes(&table), "seed {seed}: the back ends differ");
    }
}

pub(super) fn tiny_arrays_have_particles_too(backends: &[Options<'_>]) {
    for_seeds(0, 12, |seed| check(seed, 1..30, backends));
}

pub(super) fn particles_agree_with_the_reference(backends: &[Options<'_>]) {
    for_seeds(100, 30, |seed| check(seed, 20..140, backends));
    for_seeds(200, 3, |seed| check(seed, 200..300, backends));
    for_seeds(300, 2, |seed| check(seed, 513..530, backends));
}
