//! The weighted sums of rows, in vectors.

use fearless_simd::prelude::*;

use crate::cpu::floats::Real;
use crate::cpu::{Level, prefetch_bytes, vectorized};
use crate::gaussian::taps::Taps;

/// The vector at an offset in a row, which the function's caller vouches for.
macro_rules! load {
    ($simd:expr, $row:expr, $at:expr) => {{
        let (row, at): (*const R, usize) = ($row.cast_const(), $at);
        // SAFETY: see above. Without the hint, every pointer would be tested.
        R::Floats::from_slice($simd, unsafe {
            std::hint::assert_unchecked(!row.add(at).is_null());
            std::slice::from_raw_parts(row.add(at), R::Floats::<S>::LEN)
        })
    }};
}

/// Stores a vector likewise. A test of the pointer would make the compiler put off each sum until its store, and spill.
macro_rules! store {
    ($vector:expr, $to:expr) => {
        // SAFETY: the function's caller vouches for the elements, of which a vector is an array.
        unsafe { $to.cast::<R::Floats<S>>().write_unaligned($vector) }
    };
}

/// Runs `body` with the weights as an array, and returns, if they are few `f32` and the vectors have 32 bytes.
///
/// The taps are then unrolled, so that the weights stay in registers and neighbouring vectors share their loads.
macro_rules! return_if_unrolled {
    ($level:expr, $taps:expr, |$simd:ident, $weights:ident| $body:expr) => {
        return_if_unrolled!($level, $taps, |$simd, $weights| $body, 3 4 5 6 7 8 9 10 11 12 13 14)
    };
    ($level:expr, $taps:expr, |$simd:ident, $weights:ident| $body:expr, $($len:literal)*) => {
        #[cfg(target_arch = "x86_64")]
        if const { size_of::<R>() == 4 } && let (Level::Avx2($simd), false) = ($level, $taps.is_odd) {
            $(if let Ok($weights) = <[R; $len]>::try_from(&$taps.weights[..]) {
                return $simd.vectorize(#[inline(always)] move || $body);
            })*
        }
    };
}

/// As [`weigh`], along one row. Each of `columns` must be one element after the one before.
///
/// # Safety
/// As for that.
pub(super) unsafe fn weigh_along<R: Real>(
    level: Level,
    taps: &Taps<R>,
    columns: &[*mut R],
    into: *mut R,
    (len, ahead): (usize, *const u8),
) {
    // SAFETY: the caller vouches for the memory.
    unsafe {
        return_if_unrolled!(level, taps, |simd, weights| {
            let line = columns[0];
            let mut columns = [line; 27];
            for (tap, column) in columns.iter_mut().enumerate() {
                *column = line.wrapping_add(tap);
            }
            weigh_all::<_, R, false, 4>(simd, &weights, (&columns[..2 * weights.len() - 1], 0), into, (len, ahead))
        });
        weigh(level, taps, (columns, 0), into, (len, ahead));
    }
}

/// Filters across `rows`, one for each tap, from `offset` on, and meanwhile prefetches as much from `ahead`.
///
/// # Safety
/// `len` must be at least 16; so many elements must be readable there in each row, and writable at `into`.
pub(super) unsafe fn weigh<R: Real>(
    level: Level,
    taps: &Taps<R>,
    (rows, offset): (&[*mut R], usize),
    into: *mut R,
    (len, ahead): (usize, *const u8),
) {
    let (weights, rows) = (&taps.weights[..], &rows[..=2 * taps.radius()]);
    // SAFETY: the caller vouches for the memory.
    vectorized!(level, simd => unsafe {
        if taps.is_odd {
            weigh_all::<_, R, true, 8>(simd, weights, (rows, offset), into, (len, ahead));
        } else {
            weigh_all::<_, R, false, 8>(simd, weights, (rows, offset), into, (len, ahead));
        }
    });
}

/// Takes up to `MOST` vectors at a time.
///
/// # Safety
/// As for [`weigh`].
#[inline(always)]
unsafe fn weigh_all<S: Simd, R: Real, const IS_ODD: bool, const MOST: usize>(
    simd: S,
    weights: &[R],
    (rows, offset): (&[*mut R], usize),
    into: *mut R,
    (len, ahead): (usize, *const u8),
) {
    let (lanes, mut at) = (R::Floats::<S>::LEN, 0);
    macro_rules! by {
        ($($count:literal),*) => {$(
            while const { $count <= MOST } && at + $count * lanes <= len {
                prefetch_bytes(ahead.wrapping_add(at * size_of::<R>()), $count * lanes * size_of::<R>());
                // SAFETY: these vectors are among the elements that the caller vouches for.
                unsafe { weigh_some::<S, R, IS_ODD, $count>(simd, weights, (rows, offset + at), into.add(at)) };
                at += $count * lanes;
            }
        )*};
    }
    by!(8, 4, 1);
    // The last vector overlaps the one before.
    at = if at < len { len - lanes } else { len };
    by!(1);
}

/// # Safety
/// As for [`weigh`], with `COUNT` vectors.
#[inline(always)]
unsafe fn weigh_some<S: Simd, R: Real, const IS_ODD: bool, const COUNT: usize>(
    simd: S,
    weights: &[R],
    (rows, offset): (&[*mut R], usize),
    into: *mut R,
) {
    let (lanes, radius) = (R::Floats::<S>::LEN, weights.len() - 1);
    let mut sums = [R::Floats::splat(simd, R::of(0.0)); COUNT];
    for ((&weight, before), after) in weights[1..].iter().rev().zip(rows).zip(rows.iter().rev()) {
        for (vector, sum) in sums.iter_mut().enumerate() {
            let (after, before) =
                (load!(simd, after, offset + vector * lanes), load!(simd, before, offset + vector * lanes));
            *sum = if IS_ODD { after - before } else { after + before }
                .mul_add_precise(R::Floats::splat(simd, weight), *sum);
        }
    }
    let (middle, weight) = (rows[radius], R::Floats::splat(simd, weights[0]));
    for (vector, &sum) in sums.iter().enumerate() {
        let sum = load!(simd, middle, offset + vector * lanes).mul_add_precise(weight, sum);
        store!(sum, into.add(vector * lanes));
    }
}

/// As [`weigh`] with an even kernel, for the rows from the first and from the second on.
///
/// # Safety
/// As for that, with one row more.
pub(super) unsafe fn weigh_two<R: Real>(level: Level, taps: &Taps<R>, rows: &[*mut R], into: [*mut R; 2], len: usize) {
    // SAFETY: the caller vouches for the memory.
    unsafe {
        return_if_unrolled!(level, taps, |simd, weights| weigh_all_pairs(simd, &weights, rows, into, len));
        vectorized!(level, simd => weigh_all_pairs(simd, &taps.weights, rows, into, len));
    }
}

/// # Safety
/// As for [`weigh_two`].
#[inline(always)]
unsafe fn weigh_all_pairs<S: Simd, R: Real>(simd: S, weights: &[R], rows: &[*mut R], into: [*mut R; 2], len: usize) {
    let (lanes, rows, mut at) = (R::Floats::<S>::LEN, &rows[..2 * weights.len()], 0);
    macro_rules! by {
        ($($count:literal),*) => {$(
            while at + $count * lanes <= len {
                // SAFETY: these vectors are among the elements that the caller vouches for.
                unsafe { weigh_pairs::<S, R, $count>(simd, weights, (rows, at), into) };
                at += $count * lanes;
            }
        )*};
    }
    // A pair takes four registers, and only the widest level has more than 16.
    if const { size_of::<R::Floats<S>>() == 64 } {
        by!(3, 1);
    } else {
        by!(2, 1);
    }
    at = if at < len { len - lanes } else { len };
    by!(1);
}

/// # Safety
/// As for [`weigh_two`], with `COUNT` vectors.
#[inline(always)]
unsafe fn weigh_pairs<S: Simd, R: Real, const COUNT: usize>(
    simd: S,
    weights: &[R],
    (rows, at): (&[*mut R], usize),
    into: [*mut R; 2],
) {
    let (lanes, zero) = (R::Floats::<S>::LEN, R::Floats::splat(simd, R::of(0.0)));
    // The upper result's row before the middle, and the lower's after it. Each is the other's for the next tap.
    let (mut sums, mut outer) = ([[zero; 2]; COUNT], [[zero; 2]; COUNT]);
    for (vector, outer) in outer.iter_mut().enumerate() {
        *outer = [load!(simd, rows[0], at + vector * lanes), load!(simd, rows[rows.len() - 1], at + vector * lanes)];
    }
    for ((&weight, before), after) in weights[1..].iter().rev().zip(&rows[1..]).zip(rows[..rows.len() - 1].iter().rev())
    {
        let weight = R::Floats::splat(simd, weight);
        for (vector, ([upper, lower], outer)) in sums.iter_mut().zip(&mut outer).enumerate() {
            let after = load!(simd, after, at + vector * lanes);
            *upper = (after + outer[0]).mul_add_precise(weight, *upper);
            let before = load!(simd, before, at + vector * lanes);
            (*lower, *outer) = ((outer[1] + before).mul_add_precise(weight, *lower), [before, after]);
        }
    }
    for (vector, (sums, middles)) in sums.iter().zip(&outer).enumerate() {
        for row in 0..2 {
            let sum = middles[row].mul_add_precise(R::Floats::splat(simd, weights[0]), sums[row]);
            store!(sum, into[row].add(at + vector * lanes));
        }
    }
}
