//! What the jobs' tests share: back ends, seeds, random arrays, and the naive meaning of each statistic.

pub(crate) mod groups;
pub(crate) mod reference;

use fastrand::Rng;

use crate::cpu::Level;
use crate::{Array, DType, Device, Options, Scalar};

pub(crate) fn cpu_backends() -> Vec<Options<'static>> {
    let options = |level| Options { level: Some(level), ..Options::new().device(Device::Cpu) };
    Level::available().into_iter().map(options).collect()
}

/// Makes a CPU test and a GPU test of each function, which takes the back ends to check.
macro_rules! on_every_backend {
    ($($module:ident::$name:ident),* $(,)?) => {
        mod cpu {
            $(#[test]
            fn $name() {
                super::$module::$name(&crate::testing::cpu_backends());
            })*
        }
        mod gpu {
            $(#[test]
            #[ignore = "needs a GPU"]
            fn $name() {
                super::$module::$name(&[crate::Options::new().device(crate::Device::Cuda(0))]);
            })*
        }
    };
}
pub(crate) use on_every_backend;

/// Runs `test` for each seed on all cores. `VOXLANE_TEST_SCALE` multiplies the number of seeds.
pub(crate) fn for_seeds(first: u64, count: u64, test: impl Fn(u64) + Sync) {
    let scale: f64 = std::env::var("VOXLANE_TEST_SCALE").map_or(1.0, |text| text.parse().unwrap());
    let (seeds, threads) =
        (first..first + (count as f64 * scale).ceil() as u64, crate::cpu::threads::count(None).unwrap());
    std::thread::scope(|scope| {
        for thread in 0..threads {
            let (seeds, test) = (seeds.clone(), &test);
            // A crash names only its thread.
            let builder = std::thread::Builder::new().name(std::thread::current().name().unwrap_or("test").into());
            builder.spawn_scoped(scope, move || seeds.skip(thread).step_by(threads).for_each(test)).unwrap();
        }
    });
}

pub(crate) fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub(crate) fn array(dtype: DType, shape: &[usize], mut bits: impl FnMut(usize) -> u64) -> Array {
    let mut array = Array::zeros(dtype, shape).unwrap();
    for (i, element) in array.as_bytes_mut().chunks_mut(dtype.size()).enumerate() {
        element.copy_from_slice(&bits(i).to_le_bytes()[..dtype.size()]);
    }
    array
}

/// The types that masks are tested in.
pub(crate) const MASK_TYPES: [DType; 6] = [DType::Bool, DType::I16, DType::U64, DType::F16, DType::F32, DType::F64];

/// The bits of element `i` of a mask. Floats take turns among the values at which the rule for masks changes.
pub(crate) fn mask_element(dtype: DType, i: usize, is_inside: bool) -> u64 {
    let sign = 1 << (8 * dtype.size() - 1);
    if !dtype.is_float() {
        return if is_inside { [128, sign, u64::MAX][i % 3] } else { 0 };
    }
    let [one, infinity, nan] = [1.0, f64::INFINITY, f64::NAN].map(|value| Scalar::Float(value).to_bits(dtype).unwrap());
    let magnitudes = if is_inside { [1, one, infinity] } else { [0, infinity + 1, nan] };
    magnitudes[i % 3] | [0, sign][i % 2]
}

/// The naive meaning of an element of a mask.
pub(crate) fn is_outside(mark: f64) -> bool {
    mark == 0.0 || mark.is_nan()
}

/// The bits of an element: noise, few values, a narrow band far from zero, or the type's extremes.
pub(crate) fn element(random: &mut Rng, dtype: DType, kind: u8, specials: bool) -> u64 {
    if !dtype.is_float() {
        let sign = 1u64 << (8 * dtype.size() - 1);
        return match kind {
            0 => random.u64(..),
            1 => random.i64(-2..3) as u64,
            2 => sign - 40 + random.u64(..30),
            _ => pick(random, &[0, 1, sign - 1, sign, u64::MAX]),
        };
    }
    let far = [1000.0, 1e6, 1e14][dtype.size() / 4];
    let value = match kind {
        _ if specials && random.u8(..) < 4 => {
            pick(random, &[f64::NAN, -f64::NAN, f64::NAN, f64::INFINITY, -f64::INFINITY])
        }
        0 => (random.f64() - 0.5) * 2f64.powi(random.i32(-8..14)),
        1 => pick(random, &[-1.0, -0.0, 0.0, 0.1, 2.0]),
        2 => far + f64::from(random.i32(0..8)),
        _ => pick(random, &[far * 60.0, -far, 1e-3, 1.0]),
    };
    Scalar::Float(value).to_bits(dtype).unwrap()
}
