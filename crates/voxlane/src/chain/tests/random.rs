//! Random chains, each with the array that its steps give one by one.

use std::sync::Arc;

use fastrand::Rng;

use crate::testing::{array, element, pick};
use crate::{
    Array, Arrays, Axis, Border, Call, DType, Deferred, Filter, Function, Gaussian, Job, Local, Meta, Morphology,
};
use crate::{Options, Pick, Reduce, Result, Source, Stat, Term, Window};

/// A chain, and what it is to give.
#[derive(Clone)]
pub struct Pair(pub Deferred, pub Array);

fn job(random: &mut Rng) -> Box<dyn Job> {
    let border = pick(random, &[Border::Drop, Border::Drop, Border::Reflect, Border::Nearest, Border::Wrap]);
    let window = Window::cuboid(pick(random, &[&[1, 3, 3], &[3, 2, 5], &[5, 1, 1]]));
    let stat = pick(random, &[Stat::Median, Stat::Max, Stat::Mean]);
    match random.u8(..6) {
        0 => Box::new(Gaussian::new(&[1.0])),
        1 => Box::new(Reduce::new(&[stat]).axes(&[random.isize(0..3)]).keepdims(true)),
        2 => Box::new(Morphology::new(
            pick(random, &[Filter::Opening, Filter::Closing]),
            Local::new(window, &[]).border(border),
        )),
        _ => Box::new(Local::new(window, &[stat]).border(border)),
    }
}

/// A further step on some of the `earlier` ones.
fn step(random: &mut Rng, earlier: &[Pair], options: Options<'_>) -> Result<Pair> {
    let (last, other) = (&earlier[earlier.len() - 1], &earlier[random.usize(..earlier.len())]);
    let both = |work: &dyn Fn(&Deferred, &Deferred) -> Result<Deferred>| {
        let [a, b] = [last, other].map(|Pair(chain, array)| Deferred::of(array.clone(), chain.outline().meta.clone()));
        Ok(Pair(work(&last.0, &other.0)?, work(&a, &b)?.compute(options)?))
    };
    match random.u8(..8) {
        0..4 => {
            let is_masked = random.u8(..4) == 0;
            let arrays = Arrays { mask: is_masked.then_some(other), ..Arrays::of(last) };
            let plan = job(random).plan(&Call::of(arrays.map(|own| own.0.outline().clone())))?;
            let result = plan.arrays(arrays.map(|own| &own.1 as &dyn Source), options)?.remove(0);
            Ok(Pair(Deferred::planned(Arc::new(plan), &arrays.map(|own| own.0.clone()))?.remove(0), result))
        }
        4 => {
            let (axis, step) = (random.usize(..3), pick(random, &[-1, 2]));
            let len = last.1.shape()[axis];
            let picked =
                Pick::Many { first: if step < 0 { len - 1 } else { 0 }, step, len: len.div_ceil(step.unsigned_abs()) };
            both(&|a, _| a.select(&[(Axis::Number(axis as isize), picked)]))
        }
        5 => both(&|a, b| {
            Function::Where.of([Function::Greater.of([a.into(), b.into()])?.into(), a.into(), Term::from(3)])
        }),
        _ => {
            let function = pick(random, &[Function::Subtract, Function::Add, Function::Divide, Function::Maximum]);
            both(&|a, b| function.of([a.into(), b.into()])?.astype(DType::F32))
        }
    }
}

/// A chain of up to so many `steps`, and its input.
pub fn chain(random: &mut Rng, steps: usize, options: Options<'_>) -> (Pair, Pair) {
    let (dtype, shape) =
        (pick(random, &[DType::U16, DType::F32]), [random.usize(1..14), random.usize(5..50), random.usize(5..70)]);
    let values = array(dtype, &shape, |_| element(random, dtype, 0, false));
    let outline = crate::Outline::of(&values, random.bool().then(|| Meta::plain(3)));
    let mut pairs = vec![Pair(Deferred::input(outline), values)];
    for _ in 0..steps {
        // Operands may not fit each other.
        pairs.extend(step(random, &pairs, options));
    }
    (pairs[pairs.len() - 1].clone(), pairs.swap_remove(0))
}
