use fastrand::Rng;

use super::reference;
use crate::testing::groups::Stored;
use crate::testing::{MASK_TYPES, array, for_seeds, mask_element};
use crate::{DType, Device, Features, Keypoint, Matcher, Options, Sift, View};

/// Overlapping rectangles, with noise.
fn scene(random: &mut Rng, [height, width]: [usize; 2]) -> Vec<u8> {
    let mut pixels = vec![100; height * width];
    for _ in 0..height * width / 50 {
        let (top, left, value, most) =
            (random.usize(..height), random.usize(..width), random.u8(..240), 2 << random.u8(1..5));
        let right = width.min(left + random.usize(2..most));
        pixels.chunks_mut(width).skip(top).take(random.usize(2..most)).for_each(|row| row[left..right].fill(value));
    }
    pixels.into_iter().map(|value| value + random.u8(..16)).collect()
}

fn run(job: &Sift<'_>, pixels: &[u8], size: [usize; 2]) -> Features {
    job.run(&View::from_slice(pixels, &size).unwrap()).unwrap().remove(0)
}

fn are_one(a: &Keypoint, b: &Keypoint) -> bool {
    let turn = (a.angle - b.angle).abs();
    (a.y - b.y).hypot(a.x - b.x) < 0.01 && (a.size / b.size - 1.0).abs() < 1e-3 && turn.min(360.0 - turn) < 0.3
}

fn assert_same(a: &Features, b: &Features) {
    assert_eq!(a.keypoints(), b.keypoints());
    assert!(a.descriptors() == b.descriptors());
}

pub(super) fn a_mask_of_any_type_keeps_the_keypoints_inside_it(backends: &[Options<'_>]) {
    let size = [60, 80];
    let pixels = scene(&mut Rng::with_seed(5), size);
    for &options in backends {
        let all = run(&Sift::new().options(options), &pixels, size);
        let left = Vec::from_iter(all.keypoints().iter().copied().filter(|point| point.x < 39.5));
        assert!((1..all.keypoints().len()).contains(&left.len()));
        for dtype in MASK_TYPES {
            let mask = array(dtype, &size, |i| mask_element(dtype, i, i % size[1] < 40));
            assert_eq!(run(&Sift::new().mask(&mask).options(options), &pixels, size).keypoints(), left, "{dtype}");
        }
    }
}

pub(super) fn tiny_arrays_have_no_keypoints_or_few(backends: &[Options<'_>]) {
    let given = [[3.0, 2.0, 4.0], [-50.0, 1e9, 0.01], [0.0, 0.0, 1e9]].map(|[y, x, size]| Keypoint {
        y,
        x,
        size,
        ..Keypoint::default()
    });
    for job in backends.iter().map(|&options| Sift::new().options(options)) {
        for size in [[1, 1], [0, 7], [5, 90], [6, 6], [21, 33]] {
            let (pixels, blank) = (scene(&mut Rng::with_seed(3), size), vec![200; size[0] * size[1]]);
            assert_eq!(run(&job, &blank, size).keypoints(), []);
            assert_eq!(run(&job, &pixels, size).keypoints().is_empty(), size != [21, 33]);
            let described = job.describe(&View::from_slice(&pixels, &size).unwrap(), &given).unwrap().remove(0);
            assert_eq!((described.keypoints(), described.descriptors()[1]), (&given[..], [0; 128]));
        }
    }
}

pub(super) fn a_spot_is_found_where_it_is(backends: &[Options<'_>]) {
    let spot =
        |i: u16| 20.0 + 200.0 * (-(f32::from(i / 128) - 64.0).hypot(f32::from(i % 128) - 64.0).powi(2) / 32.0).exp();
    let pixels = Vec::from_iter((0..128 * 128).map(|i| spot(i).round() as u8));
    for &options in backends {
        let point = run(&Sift::new().options(options), &pixels, [128; 2]).keypoints()[0];
        assert!((point.y - 64.0).hypot(point.x - 64.0) < 0.005 && (point.size - 7.1).abs() < 0.1, "{point:?}");
    }
}

pub(super) fn random_scenes_agree_with_the_reference(backends: &[Options<'_>]) {
    for_seeds(0, 4, |seed| {
        let random = &mut Rng::with_seed(seed);
        let size = [random.usize(70..130), random.usize(70..130)];
        let pixels = scene(random, size);
        let (expected, first) = (reference::sift(&pixels, size), run(&Sift::new().options(backends[0]), &pixels, size));
        let agrees = |(point, values): &&(Keypoint, Vec<f64>)| {
            let Some(index) = first.keypoints().iter().position(|own| are_one(own, point)) else { return false };
            let (own, descriptor) = (first.keypoints()[index], first.descriptors()[index]);
            let is_near = values.iter().zip(descriptor).all(|(value, own)| (value - f64::from(own)).abs() < 1.5);
            is_near && own.octave == point.octave && (own.response - point.response).abs() < 1e-5
        };
        // Rounding may decide a tie, or a test at its limit, the other way.
        let (shared, most) = (expected.iter().filter(agrees).count(), expected.len().max(first.keypoints().len()));
        assert!(shared > 40 && shared + 2 >= most, "{shared} of {most} in {seed}");
        assert!(first.keypoints().is_sorted_by_key(|point| -point.response));
        for &options in backends {
            let job = Sift::new().options(options.threads(random.usize(1..4)));
            assert_same(&run(&job, &pixels, size), &first);
            assert_eq!(run(&job.max_features(20), &pixels, size).descriptors(), &first.descriptors()[..20]);
        }
    });
}

pub(super) fn white_follows_the_bits_in_use(backends: &[Options<'_>]) {
    let (height, width) = (45, 131);
    let pixels = scene(&mut Rng::with_seed(5), [height, width]);
    for job in backends.iter().map(|&options| Sift::new().options(options)) {
        for (dtype, bits, frames, channels) in [(DType::U16, 12, 1, 1), (DType::U16, 10, 2, 3), (DType::I32, 14, 2, 1)]
        {
            // The last frame is the bright one. Each has a hot column, and a hot pixel in its last corner.
            let stack = array(dtype, &[frames, height, width, channels], |i| {
                let (frame, pixel) = (i / channels / pixels.len(), i / channels % pixels.len());
                let is_hot = pixel % width == 127 || pixel + 1 == pixels.len();
                if is_hot { 65535 } else { u64::from(pixels[pixel]) << (bits - 8) >> (frames - 1 - frame) }
            });
            let expected = job.clone().intensity_range(0.0, f64::from((1 << bits) - 1)).run(&stack).unwrap();
            assert!(expected[frames - 1].keypoints().len() > 20);
            job.run(&stack).unwrap().iter().zip(&expected).for_each(|(found, expected)| assert_same(found, expected));
        }
        let signed = array(DType::I16, &[height, width], |i| if i == 777 { -3i64 as u64 } else { 9 });
        assert!(job.run(&signed).unwrap_err().to_string().contains("a pixel is -3"));
    }
}

pub(super) fn tiles_change_no_bit(backends: &[Options<'_>]) {
    let size = [301, 263];
    let (pixels, options) = (scene(&mut Rng::with_seed(9), size), backends[0]);
    let image = Stored(View::from_slice(&pixels, &size).unwrap(), Some(7));
    for (job, memory) in [(Sift::new(), 3 << 20), (Sift::new().levels(2).root(true).max_features(300), 5 << 20)] {
        let (whole, tiled) = (run(&job.clone().options(options), &pixels, size), job.options(options.memory(memory)));
        assert!(whole.keypoints().len() >= 300);
        assert_same(&tiled.run(&image).unwrap()[0], &whole);
        assert_same(&tiled.describe(&image, whole.keypoints()).unwrap()[0], &whole);
    }
}

/// There are more keypoints than the GPU's lists first have room for.
pub(super) fn a_crowd_loses_no_keypoint(backends: &[Options<'_>]) {
    let random = &mut Rng::with_seed(1);
    let pixels =
        Vec::from_iter((0..60 * 60).map(|i| random.u8(..40) + if (i / 180 + i % 60 / 3) % 2 == 0 { 200 } else { 0 }));
    let expected = run(&Sift::new().options(backends[0].device(Device::Cpu)), &pixels, [60; 2]);
    assert!(expected.keypoints().len() > 2 * (4 * 60 * 60 / 64 + 16), "{}", expected.keypoints().len());
    for &options in backends {
        let found = run(&Sift::new().options(options), &pixels, [60; 2]);
        let shared =
            found.keypoints().iter().filter(|own| expected.keypoints().iter().any(|point| are_one(own, point))).count();
        assert!(shared * 200 >= 199 * expected.keypoints().len().max(found.keypoints().len()));
    }
}

pub(super) fn tiny_arrays_are_matched_exactly(backends: &[Options<'_>]) {
    let counts = [[0, 3], [3, 0], [5, 1], [1, 2], [70, 333], [300, 130]];
    for_seeds(0, 12, |seed| {
        let random = &mut Rng::with_seed(seed);
        // With few values that differ there are ties, and with the extremes the largest distances.
        let varied = if seed < 6 { 5 } else { 128 };
        let mut descriptor = |rest: u8| {
            std::array::from_fn(|i| {
                if i < varied { [0, 255, random.u8(..)][random.usize(..2 + varied / 128)] } else { rest }
            })
        };
        let [a, b] = [0, 1]
            .map(|side| Vec::from_iter((0..counts[seed as usize % 6][side]).map(|_| descriptor(255 * side as u8))));
        let ranked = |query: &[u8; 128], all: &[[u8; 128]]| {
            let square = |other: &[u8; 128]| {
                query.iter().zip(other).map(|(&p, &q)| u32::from(p.abs_diff(q)).pow(2)).sum::<u32>()
            };
            let mut ranked = Vec::from_iter(all.iter().map(square).zip(0i64..));
            ranked.sort_unstable();
            Vec::from_iter(ranked.into_iter().map(|(square, index)| (f64::from(square).sqrt(), index)))
        };
        for (ratio, cross_check) in [(None, false), (Some(0.99), false), (None, true)] {
            let expected = Vec::from_iter((0..).zip(&a).filter_map(|(index, query)| {
                let all = ranked(query, &b);
                let (&(distance, nearest), second) = (all.first()?, all.get(1).map_or(f64::INFINITY, |own| own.0));
                let is_mutual = !cross_check || ranked(&b[nearest as usize], &a)[0].1 == index;
                (is_mutual && ratio.is_none_or(|ratio| distance < ratio * second)).then_some((index, nearest, distance))
            }));
            for &options in backends {
                let table = Matcher::new().ratio(ratio).cross_check(cross_check).options(options).run(&a, &b).unwrap();
                let column = |name: &str, row: usize| table.column(name).unwrap().view().get(&[row]).to_f64();
                let row = |row| (column("a", row) as i64, column("b", row) as i64, column("distance", row));
                assert_eq!(Vec::from_iter((0..table.len()).map(row)), expected, "{seed}");
            }
        }
    });
}
