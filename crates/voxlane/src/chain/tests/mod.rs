//! Chains against their steps one by one.

mod checks;
mod random;

use super::graph::Kind;
use super::pointwise::{Expression, program};
use super::{Deferred, Function, Term};
use crate::testing::on_every_backend;
use crate::{DType, Outline};

on_every_backend! {
    checks::random_chains_have_the_bits_of_their_steps,
    checks::functions_have_the_values_of_the_first_level,
    checks::a_part_that_is_used_twice_is_read_once,
    checks::a_result_that_does_not_fit_is_an_error,
}

#[test]
fn operands_and_halos_that_do_not_fit_are_refused_unread() {
    let unread = |shape: &[usize]| Deferred::of(crate::job::Unread(shape.into(), DType::U16), None);
    let error = (&unread(&[4, 5]) + &unread(&[3, 5])).err().unwrap().to_string();
    assert!(error.contains("4 x 5") || error.contains("(4, 5)"), "{error}");
    let wide = crate::Local::new(crate::Window::cube(101), &[crate::Stat::Max]);
    let chain = unread(&[400; 3]).apply(&wide).unwrap().apply(&wide).unwrap();
    let error = chain.compute(crate::Options::new().memory(4 << 20)).unwrap_err().to_string();
    assert!(error.starts_with("memory: the chain's windows reach"), "{error}");
}

#[test]
#[ignore = "needs NVRTC; scripts/test installs it and runs this"]
fn every_kernel_compiles_for_old_and_new_gpus() {
    for (arch, dtype) in [(75, DType::U8), (90, DType::F16), (120, DType::U64), (90, DType::I64), (75, DType::F64)] {
        let input = Deferred::input(Outline { shape: vec![2], dtype, meta: None });
        let of = |&(function, _, arity): &(Function, &str, usize)| function.of(vec![Term::from(&input); arity]).ok();
        let mut results = Vec::from_iter(Function::ALL.iter().filter_map(of));
        results.extend([(&input * 3).unwrap(), input.astype(DType::I8).unwrap()]);
        let nodes = results.iter().flat_map(|own| own.ancestry(|node| node.operands.iter().collect()));
        let nodes = Vec::from_iter(nodes.filter(|own| matches!(own.node.kind, Kind::Pointwise(_))));
        let program = program(&Expression::new(&nodes).0, 2, arch == 120);
        assert!(!crate::cuda::Nvrtc::find(13, arch).unwrap().compile(&program.all_files(), arch).unwrap().is_empty());
    }
}
