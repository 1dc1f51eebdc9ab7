//! One body of tests for every vector level and for CUDA.

use crate::testing::on_every_backend;

on_every_backend!(
    bodies::tiny_arrays_agree_with_the_reference,
    bodies::random_filters_agree_with_the_reference,
    bodies::long_kernels_agree_with_the_reference,
    bodies::constants_stay,
    bodies::huge_values_give_what_small_ones_do,
);

#[test]
#[ignore = "needs NVRTC; scripts/test installs it and runs this"]
fn every_kernel_compiles_for_old_and_new_gpus() {
    crate::testing::groups::compile_all(|_| super::cuda::to_test());
}

#[test]
fn unrolled_radii_give_the_bits_of_the_other_levels() {
    use crate::testing::{array, cpu_backends, element};
    let random = &mut fastrand::Rng::with_seed(0);
    let input = array(crate::DType::F32, &[31, 91], |_| element(random, crate::DType::F32, 0, false));
    for radius in 0..16 {
        let job = crate::Gaussian::new(&[f64::from(radius) / 4.0; 2]);
        let results =
            Vec::from_iter(cpu_backends().into_iter().map(|own| job.clone().options(own).run(&input).unwrap()));
        assert!(results.iter().all(|result| result.as_bytes() == results[0].as_bytes()), "radius {radius}");
    }
}

mod bodies {
    use fastrand::Rng;

    use crate::array::{Indices, flat_steps};
    use crate::testing::groups::Stored;
    use crate::testing::{MASK_TYPES, array, element, for_seeds, is_outside, mask_element, pick};
    use crate::{Array, Border, DType, Device, Gaussian, NanRule, Options, Scalar, Source};

    const BORDERS: [Border; 6] =
        [Border::Drop, Border::Reflect, Border::Mirror, Border::Nearest, Border::Wrap, Border::Constant];
    const CVAL: f64 = 3.0;
    const FILL: f64 = 7.0;

    /// The whole kernel, unfolded.
    fn kernel(sigma: f64, order: usize) -> Vec<f64> {
        let radius = (4.0 * sigma + 0.5) as i32;
        let bell = |x: i32| if x == 0 { 1.0 } else { (-0.5 * (f64::from(x) / sigma).powi(2)).exp() };
        let total: f64 = (-radius..=radius).map(bell).sum();
        let factor = |x: f64| [1.0, x / sigma.powi(2), x * x / sigma.powi(4) - sigma.powi(-2)][order];
        (-radius..=radius).map(|x| factor(x.into()) * bell(x) / total).collect()
    }

    /// Filters along each axis in turn, in `f64`.
    fn convolve(
        values: &[f64],
        shape: &[usize],
        kernels: &[(usize, Vec<f64>)],
        border: Border,
        mut outside: f64,
    ) -> Vec<f64> {
        kernels.iter().fold(values.to_vec(), |values, (axis, kernel)| {
            let (step, len, radius) = (flat_steps(shape)[*axis], shape[*axis], kernel.len() as isize / 2);
            let filtered = Vec::from_iter((0..values.len()).map(|at| {
                let own = at / step % len;
                let read = |tap: isize| {
                    border.map(own as isize + tap, len).map_or(outside, |i| values[at - own * step + i * step])
                };
                (-radius..).zip(kernel).map(|(tap, weight)| weight * read(tap)).sum::<f64>()
            }));
            outside *= kernel.iter().sum::<f64>();
            filtered
        })
    }

    fn numbers(array: &Array) -> Vec<f64> {
        Indices(array.shape().to_vec()).iter().map(|index| array.view().get(&index).to_f64()).collect()
    }

    fn agree(backends: &[Options<'_>], seed: u64, shape: &[usize], sigmas: &[f64]) {
        let random = &mut Rng::with_seed(seed);
        let mut axes = Vec::from_iter(0..shape.len());
        random.shuffle(&mut axes);
        axes.truncate(random.usize(1..4));
        let sigma = Vec::from_iter(axes.iter().map(|_| pick(random, sigmas)));
        let order =
            Vec::from_iter(sigma.iter().map(|&sigma| if sigma > 0.0 { pick(random, &[0, 0, 0, 0, 1, 2]) } else { 0 }));
        let (dtype, border) = (DType::ALL[seed as usize % DType::ALL.len()], pick(random, &BORDERS));
        let (nan, specials) = (pick(random, &[NanRule::Omit, NanRule::Omit, NanRule::Propagate]), random.bool());
        let input = array(dtype, shape, |_| match element(random, dtype, 0, false) {
            _ if specials && dtype.is_float() && random.u8(..) < 2 => Scalar::Float(f64::NAN).to_bits(dtype).unwrap(),
            bits => bits,
        });
        let mask = (random.u8(..4) == 0).then(|| {
            let dtype = pick(random, &MASK_TYPES);
            array(dtype, shape, |i| mask_element(dtype, i, random.u8(..4) > 0))
        });
        let job = Gaussian::new(&sigma).order(&order).axes(&Vec::from_iter(axes.iter().map(|&axis| axis as isize)));
        let job = job.border(border).cval(CVAL).nan(nan).fill(Scalar::Float(FILL));
        let job = mask.iter().fold(job, |job, mask| job.mask(mask));
        let output =
            pick(random, &[None, None, None, Some(DType::F64), Some(DType::U8), Some(DType::I16), Some(DType::I64)]);
        let job = output.into_iter().fold(job, Gaussian::dtype);

        let (values, marks) = (numbers(&input), mask.as_ref().map_or(vec![1.0; shape.iter().product()], numbers));
        let takes_part = |at: usize| !is_outside(marks[at]) && (nan == NanRule::Propagate || !values[at].is_nan());
        let (v, w): (Vec<f64>, Vec<f64>) =
            (0..values.len()).map(|at| if takes_part(at) { (values[at], 1.0) } else { (0.0, 0.0) }).unzip();
        let kernels =
            |orders: &[usize]| Vec::from_iter((0..axes.len()).map(|i| (axes[i], kernel(sigma[i], orders[i]))));
        let (smooth, filter, beyond) = (kernels(&[0; 3]), kernels(&order), f64::from(border == Border::Constant));
        let [gv, dv] = [&smooth, &filter].map(|kernels| convolve(&v, shape, kernels, border, CVAL * beyond));
        let [gw, dw] = [&smooth, &filter].map(|kernels| convolve(&w, shape, kernels, border, beyond));
        let flat: f64 = filter.iter().map(|(_, kernel)| kernel.iter().sum::<f64>()).product();
        let gain: f64 =
            filter.iter().map(|(_, kernel)| kernel.iter().map(|weight| weight.abs()).sum::<f64>().max(1.0)).product();
        let largest = v.iter().fold(CVAL, |most, value| most.max(value.abs()));

        let first = job.clone().options(backends[0].device(Device::Cpu)).run(&input).unwrap();
        let (found, bits) = (numbers(&first), 8 * first.dtype().size() as i32);
        let least = if first.dtype().is_signed_integer() { -2f64.powi(bits - 1) } else { 0.0 };
        for (at, &found) in found.iter().enumerate() {
            let mean = gv[at] / gw[at];
            let mut expected = if is_outside(marks[at]) || gw[at] == 0.0 {
                FILL
            } else {
                (dv[at] - mean * dw[at]) / gw[at] + mean * flat
            };
            let mut slack = (2e-6 * gain * largest.max(expected.abs())) * if smooth == filter { 1.0 } else { 16.0 };
            if !first.dtype().is_float() {
                expected = if expected.is_nan() { FILL } else { expected.clamp(least, least + 2f64.powi(bits) - 1.0) };
                slack += 0.5;
            }
            let is_near = (found - expected).abs() <= slack || (found.is_nan() && expected.is_nan());
            assert!(is_near, "{found} for {expected} at {at} of {shape:?} {dtype} in {seed}:\n{job}");
        }
        let little = pick(random, backends).memory(pick(random, &[16 << 20, 200_000])).threads(random.usize(1..4));
        for (options, chunk) in backends.iter().map(|&options| (options, None)).chain([(little, Some(5))]) {
            let result = match job.clone().options(options).run(&Stored(input.view(), chunk) as &dyn Source) {
                Err(error) if chunk.is_some() && error.to_string().starts_with("memory: too little") => continue,
                result => numbers(&result.unwrap()),
            };
            let differs = result.iter().zip(&found).position(|(a, b)| a != b && !(a.is_nan() && b.is_nan()));
            assert!(
                differs.is_none(),
                "{:?} of {shape:?} {dtype} in {seed}:\n{job}",
                differs.map(|at| (at, result[at], found[at]))
            );
        }
    }

    pub(super) fn tiny_arrays_agree_with_the_reference(backends: &[Options<'_>]) {
        let shapes: [&[usize]; 6] = [&[1], &[2, 3], &[5, 1, 4], &[0, 3], &[2, 3, 2, 2, 3], &[70, 270]];
        for_seeds(0, 12, |seed| agree(backends, seed, shapes[seed as usize % 6], &[0.7, 3.0]));
    }

    pub(super) fn random_filters_agree_with_the_reference(backends: &[Options<'_>]) {
        let shapes: [&[usize]; 5] = [&[9000], &[90, 300], &[37, 20, 41], &[3, 17, 19, 3], &[3, 5000]];
        for_seeds(100, 40, |seed| agree(backends, seed, shapes[seed as usize % 5], &[0.0, 0.6, 1.6, 1.6, 3.9, 5.0]));
    }

    pub(super) fn long_kernels_agree_with_the_reference(backends: &[Options<'_>]) {
        let shapes: [&[usize]; 3] = [&[2, 900], &[300, 17], &[45, 6, 50]];
        for_seeds(200, 15, |seed| agree(backends, seed, shapes[seed as usize % 3], &[1.0, 8.0, 9.3, 40.0, 70.0]));
    }

    pub(super) fn huge_values_give_what_small_ones_do(backends: &[Options<'_>]) {
        let shape = [5, 9, 21];
        let mask = array(DType::U8, &shape, |at| u64::from(at % 7 > 0));
        let jobs = [
            Gaussian::new(&[1.0]),
            Gaussian::new(&[1.0, 9.0, 0.5]).order(&[0, 0, 2]).nan(NanRule::Propagate),
            Gaussian::new(&[0.7]).order(&[0, 1, 0]).mask(&mask).fill(Scalar::Float(0.0)),
            Gaussian::new(&[1.3]).border(Border::Drop),
        ];
        for (dtype, most, factor) in
            [(DType::F32, f32::MAX.into(), 2f64.powi(127)), (DType::F64, f64::MAX, 2f64.powi(1023))]
        {
            let filled = |value: &dyn Fn(usize) -> f64| {
                array(dtype, &shape, |at| Scalar::Float(value(at)).to_bits(dtype).unwrap())
            };
            let pattern = |at: usize| [1.75, 1.5, -1.25, 1.875][at * at % 11 % 4];
            let (small, huge, largest) = (filled(&pattern), filled(&|at| pattern(at) * factor), filled(&|_| most));
            for &options in backends {
                for job in jobs.iter().map(|job| job.clone().options(options)) {
                    let [small, huge] = [&small, &huge].map(|input| numbers(&job.run(input).unwrap()));
                    for (small, huge) in small.into_iter().zip(huge).filter(|(small, _)| small.abs() < 2.0) {
                        assert_eq!(small * factor, huge, "{dtype}:\n{job}");
                    }
                }
                for sigma in [0.6, 1.0, 1.3] {
                    let result = numbers(&Gaussian::new(&[sigma]).options(options).run(&largest).unwrap());
                    assert!(result.iter().all(|value| (value / most - 1.0).abs() < 1e-6), "{dtype}, {sigma}");
                }
            }
        }
    }

    pub(super) fn constants_stay(backends: &[Options<'_>]) {
        let levels = array(DType::U8, &[256, 9, 20], |at| at as u64 / 180);
        for &options in backends {
            let result = Gaussian::new(&[3.0; 2]).dtype(DType::U8).options(options).run(&levels).unwrap();
            assert_eq!(result.as_bytes(), levels.as_bytes());
        }
    }
}
