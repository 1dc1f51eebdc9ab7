//! The associative operations that windows are folded with, on four vectors at a time.

use std::marker::PhantomData;
use std::ops::{Add, Mul, Sub};

use fearless_simd::{Select, Simd, SimdBase};

use crate::cpu::{Number, load_vector};

/// Four vectors: neighbours in a plane, or the four parts of one vector of values.
pub(super) type Quad<M, S> = [<<M as Monoid>::Part as Number>::Vector<S>; 4];

/// Loads the four vectors that lie at these `offsets` from `first`.
///
/// # Safety
/// All must be readable.
#[inline(always)]
pub(super) unsafe fn load_quad<M: Monoid, S: Simd>(
    simd: S,
    first: *const M::Part,
    [a, b, c, d]: [usize; 4],
) -> Quad<M, S> {
    // SAFETY: the caller vouches for them.
    unsafe {
        [
            load_vector(simd, first.add(a)),
            load_vector(simd, first.add(b)),
            load_vector(simd, first.add(c)),
            load_vector(simd, first.add(d)),
        ]
    }
}

/// An associative operation whose values have 1 or 4 parts, each kept in a plane of its own.
pub(super) trait Monoid {
    type Part: Number;
    const PARTS: usize;

    fn join<S: Simd>(simd: S, a: Quad<Self, S>, b: Quad<Self, S>) -> Quad<Self, S>;

    /// The same for the parts of single values.
    fn join_one(a: [Self::Part; 4], b: [Self::Part; 4]) -> [Self::Part; 4];
}

pub(super) struct Sum<T>(PhantomData<T>);

impl<T: Number + Add<Output = T>> Monoid for Sum<T> {
    type Part = T;
    const PARTS: usize = 1;

    #[inline(always)]
    fn join<S: Simd>(_: S, a: Quad<Self, S>, b: Quad<Self, S>) -> Quad<Self, S> {
        [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]]
    }

    #[inline(always)]
    fn join_one(a: [T; 4], b: [T; 4]) -> [T; 4] {
        [a[0] + b[0]; 4]
    }
}

pub(super) struct Max<K>(PhantomData<K>);

impl<K: Number + Ord> Monoid for Max<K> {
    type Part = K;
    const PARTS: usize = 1;

    #[inline(always)]
    fn join<S: Simd>(_: S, a: Quad<Self, S>, b: Quad<Self, S>) -> Quad<Self, S> {
        [a[0].max(b[0]), a[1].max(b[1]), a[2].max(b[2]), a[3].max(b[3])]
    }

    #[inline(always)]
    fn join_one(a: [K; 4], b: [K; 4]) -> [K; 4] {
        [a[0].max(b[0]); 4]
    }
}

/// A count, a pivot that is one of the values, and the sums of the distances from it and of their squares.
///
/// As the pivot lies among the values, the squares exceed the spread by at most a factor of the count, however far
/// from zero the values are. Constant data gives exactly 0.
pub(super) struct Pivoted;

impl Pivoted {
    /// Joins the two about `pivot`, which is the first one's unless that is empty.
    #[inline(always)]
    fn about<T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>>(pivot: T, a: [T; 4], b: [T; 4]) -> [T; 4] {
        let ([count, _, sum, squares], [b_count, b_pivot, b_sum, b_squares]) = (a, b);
        let step = b_pivot - pivot;
        let moved = b_sum + b_count * step;
        [count + b_count, pivot, sum + moved, squares + (b_squares + step * (b_sum + moved))]
    }
}

impl Monoid for Pivoted {
    type Part = f64;
    const PARTS: usize = 4;

    #[inline(always)]
    fn join<S: Simd>(simd: S, a: Quad<Self, S>, b: Quad<Self, S>) -> Quad<Self, S> {
        Self::about(a[0].simd_eq(S::f64s::splat(simd, 0.0)).select(b[1], a[1]), a, b)
    }

    #[inline(always)]
    fn join_one(a: [f64; 4], b: [f64; 4]) -> [f64; 4] {
        Self::about(if a[0] == 0.0 { b[1] } else { a[1] }, a, b)
    }
}
