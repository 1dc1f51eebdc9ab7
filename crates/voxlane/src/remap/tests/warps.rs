//! Warps against tables of coordinates that are worked out apart.

use fastrand::Rng;

use crate::array::Indices;
use crate::testing::groups::{Sample, Stored};
use crate::testing::{array, for_seeds, pick};
use crate::{
    Array, Arrays, Axis, Call, DType, Interpolation, Job, Options, Outline, Remap, Scalar, Source, View, Warp,
};

/// A homography from the result to the source, whose horizon may cross the result, and its inverse. Their entries have
/// few bits, so that every way of inverting them gives the same positions.
fn homographies(random: &mut Rng, is_affine: bool) -> [[[f64; 3]; 3]; 2] {
    let mut step = |most: i32, unit: f64| f64::from(random.i32(-most..=most)) * unit;
    let [shear, down, across] = [step(4, 0.125), step(60, 0.125), step(60, 0.125)];
    let [p, q] = [(); 2].map(|()| if is_affine { 0.0 } else { step(6, 1.0 / 512.0) });
    let product =
        |a: [[f64; 3]; 3], b: [[f64; 3]; 3]| a.map(|row| [0, 1, 2].map(|j| (0..3).map(|k| row[k] * b[k][j]).sum()));
    let tilt = |sign: f64| [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [sign * p, sign * q, 1.0]];
    let slide = [[1.0, shear, down], [0.0, 1.0, across], [0.0, 0.0, 1.0]];
    let back = [[1.0, -shear, shear * across - down], [0.0, 1.0, -across], [0.0, 0.0, 1.0]];
    // Cells that follow each other may read far apart, or down a column.
    let (zoom, is_turned) = (pick(random, &[1.0, 1.0, 0.5, 2.0, 8.0]), is_affine && random.bool());
    let stretch = |by: f64| {
        if is_turned {
            [[0.0, by, 0.0], [by, 0.0, 0.0], [0.0, 0.0, 1.0]]
        } else {
            [[by, 0.0, 0.0], [0.0, by, 0.0], [0.0, 0.0, 1.0]]
        }
    };
    [product(product(stretch(zoom), slide), tilt(1.0)), product(tilt(-1.0), product(back, stretch(1.0 / zoom)))]
}

fn table(inverse: &[[f64; 3]; 3], source: &[usize], target: &[usize]) -> Remap {
    let place = |index: Vec<usize>| {
        let all = inverse.map(|row| row[0] * index[1] as f64 + row[1] * index[2] as f64 + row[2]);
        if all[2] > 0.0 { all[index[0]] * (1.0 / all[2]) } else { f64::NAN }
    };
    let shape = [&[2], target].concat();
    let places = Vec::from_iter(Indices(shape.clone()).iter().map(place));
    Remap::new(source, target, None, Some(&View::from_slice(&places, &shape).unwrap()), &[]).unwrap()
}

/// Each frame has a matrix, which its channels share; whole and in blocks, with channels first or last.
pub(super) fn warps_agree_with_their_tables(backends: &[Options<'_>]) {
    for_seeds(500, 120, |seed| {
        let random = &mut Rng::with_seed(seed);
        let [source, target] = [(); 2].map(|()| [random.usize(1..90), random.usize(1..130)]);
        let (frames, channels) = (random.usize(1..4), pick(random, &[1, 2, 3, 3, 4]));
        let channel_axis = pick(random, &[1, 3]);
        let mut shape = vec![frames, source[0], source[1]];
        shape.insert(channel_axis, channels);
        let sample = Sample::new(random, seed, &shape);
        let dtype = pick(random, &[DType::U8, DType::U8, DType::U16, DType::I16, DType::F32]);
        let dense =
            array(dtype, &shape, |_| if dtype.is_float() { random.f32().to_bits().into() } else { random.u64(..) });
        let input = if seed % 4 == 0 { sample.input() } else { dense.view() };
        let keeps_type = input.dtype().size() < 8 && random.bool();
        let maps = Vec::from_iter((0..frames).map(|_| homographies(random, seed % 3 == 0)));
        let sign = pick(random, &[1.0, -2.0]);
        let matrices = Vec::from_iter(maps.iter().flat_map(|[_, forward]| forward.as_flattened()).map(|v| sign * v));
        let interpolation =
            [Interpolation::Nearest, Interpolation::Cubic, Interpolation::Linear][random.usize(..7).min(2)];
        let warp = Warp::new(&View::from_slice(&matrices, &[frames, 3, 3]).unwrap()).unwrap();
        let mut call = Call::new(Outline::of(&input, None));
        call.channel_axis = Some(Axis::Number(channel_axis as isize));
        let plan = warp
            .shape(&target)
            .keep_type(keeps_type)
            .interpolation(interpolation)
            .fill(Scalar::Int(1))
            .plan(&call)
            .unwrap();

        let order = if channel_axis == 1 { [0, 1, 2, 3] } else { [0, 3, 1, 2] };
        let frame = |array: &View<'_>, number: usize| {
            let planes = array.permuted(&order);
            planes.slice(&[number, 0, 0, 0], &[&[1], &planes.shape()[1..]].concat()).to_array().unwrap()
        };
        let expected = |(number, [inverse, _]): (usize, &[_; 2])| {
            let job = table(inverse, &source, &target).gather(interpolation).fill(Scalar::Int(1));
            job.keep_type(keeps_type).options(backends[0]).run(&frame(&input, number)).unwrap().remove(0)
        };
        let expected: Vec<Array> = maps.iter().enumerate().map(expected).collect();
        for &options in backends {
            for (options, chunk) in [(options, None), (options.memory(1 << 17).threads(3), Some(5))] {
                let stored = Stored(input.clone(), chunk);
                let found = plan.arrays(Arrays::of(&stored as &dyn Source), options).unwrap().remove(0);
                for (number, expected) in expected.iter().enumerate() {
                    let is_same = frame(&found.view(), number).as_bytes() == expected.as_bytes();
                    assert!(is_same, "frame {number}, {:?} in {seed}", (options.level, chunk));
                }
            }
        }
    });
}
