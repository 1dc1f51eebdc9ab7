//! The associative operations that windows are folded with, on four vectors at a time.

use std::marker::PhantomData;

use fearless_simd::{Select, Simd, SimdBase};

use crate::cpu::Number;

/// Four vectors: neighbours in a plane, or the four parts of one vector of values.
pub(super) type Quad<M, S> = [<<M as Monoid>::Part as Number>::Vector<S>; 4];

/// An associative operation whose values have 1 or 4 parts, each kept in a plane of its own.
pub(super) trait Monoid {
    type Part: Number;
    const PARTS: usize;

    fn join<S: Simd>(simd: S, a: Quad<Self, S>, b: Quad<Self, S>) -> Quad<Self, S>;
}

pub(super) struct Sum<T>(PhantomData<T>);

impl<T: Number> Monoid for Sum<T> {
    type Part = T;
    const PARTS: usize = 1;

    #[inline(always)]
    fn join<S: Simd>(_: S, a: Quad<Self, S>, b: Quad<Self, S>) -> Quad<Self, S> {
        [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]]
    }
}

pub(super) struct Max<K>(PhantomData<K>);

impl<K: Number> Monoid for Max<K> {
    type Part = K;
    const PARTS: usize = 1;

    #[inline(always)]
    fn join<S: Simd>(_: S, a: Quad<Self, S>, b: Quad<Self, S>) -> Quad<Self, S> {
        [a[0].max(b[0]), a[1].max(b[1]), a[2].max(b[2]), a[3].max(b[3])]
    }
}

/// A count, a pivot that is one of the values, and the sums of the distances from it and of their squares.
///
/// As the pivot lies among the values, the squares exceed the spread by at most a factor of the count, however far
/// from zero the values are. Constant data gives exactly 0.
pub(super) struct Pivoted;

impl Monoid for Pivoted {
    type Part = f64;
    const PARTS: usize = 4;

    #[inline(always)]
    fn join<S: Simd>(simd: S, a: Quad<Self, S>, b: Quad<Self, S>) -> Quad<Self, S> {
        let ([count, pivot, sum, squares], [b_count, b_pivot, b_sum, b_squares]) = (a, b);
        let pivot = count.simd_eq(S::f64s::splat(simd, 0.0)).select(b_pivot, pivot);
        let step = b_pivot - pivot;
        let moved = b_sum + b_count * step;
        [count + b_count, pivot, sum + moved, squares + (b_squares + step * (b_sum + moved))]
    }
}
