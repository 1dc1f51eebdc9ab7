//! What holds on every back end.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;

use super::random::{Pair, chain};
use crate::testing::{array, cpu_backends, element, for_seeds, pick};
use crate::{Array, DType, Deferred, Device, Function, Local, Options, Result, Source, Stat, Term, ViewMut, Window};

/// An array as if it were a file, which counts the elements that are read.
struct Counted<'a>(&'a Array, AtomicUsize);

impl Source for Counted<'_> {
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn dtype(&self) -> DType {
        self.0.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        self.1.fetch_add(ViewMut::shape(into).iter().product(), Relaxed);
        self.0.read(start, into)
    }
}

/// Its elements, of which all NaNs are alike.
fn elements(array: &Array) -> Vec<Option<&[u8]>> {
    let is_nan = |bytes: &[u8]| match array.dtype() {
        DType::F16 => bytemuck::pod_read_unaligned::<half::f16>(bytes).is_nan(),
        DType::F32 => bytemuck::pod_read_unaligned::<f32>(bytes).is_nan(),
        DType::F64 => bytemuck::pod_read_unaligned::<f64>(bytes).is_nan(),
        _ => false,
    };
    array.as_bytes().chunks(array.dtype().size()).map(|bytes| Some(bytes).filter(|_| !is_nan(bytes))).collect()
}

pub fn random_chains_have_the_bits_of_their_steps(backends: &[Options<'_>]) {
    // A GPU compiles the kernels of each.
    for_seeds(0, if backends[0].device == Device::Cpu { 150 } else { 12 }, |seed| {
        let random = &mut Rng::with_seed(seed);
        let options = pick(random, backends);
        let (Pair(result, expected), Pair(input, values)) = chain(random, 2 + seed as usize % 6, options);
        let file = Counted(&values, 0.into());
        for (source, options) in
            [(&values as &dyn Source, options), (&file, options), (&file, options.memory(160 << 10))]
        {
            let mut found = Array::zeros(expected.dtype(), expected.shape()).unwrap();
            match result.run(&[(&input, source)], &mut found, options) {
                Err(crate::Error::Argument { name: "memory", .. }) if options.memory.is_some() => {}
                outcome => {
                    assert!(outcome.is_ok() && elements(&found) == elements(&expected), "seed {seed}: {outcome:?}")
                }
            }
        }
    });
}

/// Python's tests compare the values with NumPy's.
pub fn functions_have_the_values_of_the_first_level(backends: &[Options<'_>]) {
    use DType::*;
    let first = cpu_backends()[0];
    for_seeds(0, if backends[0].device == Device::Cpu { 8 } else { 2 } * Function::ALL.len() as u64, |seed| {
        let (random, (function, name, arity)) =
            (&mut Rng::with_seed(seed), Function::ALL[seed as usize % Function::ALL.len()]);
        let term = |number: usize| {
            let (dtype, kind) = (pick(random, &[U8, I8, U16, I32, U32, I64, U64, F16, F32, F32]), random.u8(..4));
            let values = array(dtype, &[3, 101], |_| element(random, dtype, kind, true));
            if number > 0 && random.u8(..4) == 0 { Term::from(3) } else { Deferred::of(values, None).into() }
        };
        // The devices' libraries may differ in the last bit of a transcendental function in f64.
        let result = function.of(Vec::from_iter((0..arity).map(term)));
        let Ok(result) = result.and_then(|own| if own.outline().dtype == F64 { own.astype(F32) } else { Ok(own) })
        else {
            return;
        };
        let expected = result.compute(first).ok();
        for &options in backends {
            assert_eq!(
                result.compute(options).ok().as_ref().map(elements),
                expected.as_ref().map(elements),
                "{name}, seed {seed}"
            );
        }
    });
}

pub fn a_part_that_is_used_twice_is_read_once(backends: &[Options<'_>]) {
    let values = array(DType::U16, &[40, 30], |i| i as u64 * 37 % 1000);
    let input = Deferred::input(crate::Outline::of(&values, None));
    let base = input.apply(&Local::new(Window::cube(3), &[Stat::Median])).unwrap();
    let change = (&(&input - &base).unwrap() / &base).unwrap();
    let schedule = super::super::Schedule::new(&change, true);
    assert_eq!(schedule.items.len(), 3, "a read, a median and one pass");
    for &options in backends {
        let (file, mut result) = (Counted(&values, 0.into()), Array::zeros(DType::F32, &[40, 30]).unwrap());
        change.run(&[(&input, &file)], &mut result, options).unwrap();
        assert_eq!(file.1.into_inner(), 1200);
    }
}

pub fn a_result_that_does_not_fit_is_an_error(backends: &[Options<'_>]) {
    let large = Deferred::of(Array::from_slice(&[1i64, i64::MAX - 1], &[2]).unwrap(), None);
    for &options in backends {
        assert_eq!((&large + 1).unwrap().compute(options).unwrap().as_slice::<i64>().unwrap(), [2, i64::MAX]);
        assert!(
            (&large + 2).unwrap().compute(options).unwrap_err().to_string().starts_with("add: a result does not fit")
        );
    }
}
