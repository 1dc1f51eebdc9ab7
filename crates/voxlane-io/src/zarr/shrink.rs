//! Halving a chunk for a coarser level: intensities by their mean, and labels by the commonest.

use std::collections::HashSet;

use half::f16;
use voxlane::{Array, DType};

use crate::tiles::tiles;

/// Noise has at least so many values, and at most this share of neighbours along x that are equal.
const VARIED: usize = 64;
const EQUAL: f64 = 0.2;

trait Value: bytemuck::Pod + PartialEq {
    fn real(self) -> f64;

    /// The nearest.
    fn of(real: f64) -> Self;
}

macro_rules! values {
    ($($kind:ty),* => $real:expr, $of:expr) => {$(
        impl Value for $kind {
            fn real(self) -> f64 {
                $real(self) as f64
            }

            fn of(real: f64) -> Self {
                $of(real) as Self
            }
        }
    )*};
}
values!(u8, i8, u16, i16, u32, i32, u64, i64 => std::convert::identity, f64::round_ties_even);
values!(f32, f64 => std::convert::identity, std::convert::identity);
values!(f16 => f16::to_f32, f16::from_f64);

macro_rules! by_type {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {
        match $dtype {
            DType::I8 => $function::<i8>($($argument),*),
            DType::U16 => $function::<u16>($($argument),*),
            DType::I16 => $function::<i16>($($argument),*),
            DType::U32 => $function::<u32>($($argument),*),
            DType::I32 => $function::<i32>($($argument),*),
            DType::U64 => $function::<u64>($($argument),*),
            DType::I64 => $function::<i64>($($argument),*),
            DType::F16 => $function::<f16>($($argument),*),
            DType::F32 => $function::<f32>($($argument),*),
            DType::F64 => $function::<f64>($($argument),*),
            _ => $function::<u8>($($argument),*),
        }
    };
}

fn offset(shape: &[usize], index: &[usize]) -> usize {
    shape.iter().enumerate().fold(0, |offset, (axis, len)| offset * len + index.get(axis).unwrap_or(&0))
}

/// The index of each row of a box of `shape` at the origin.
fn indices(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    tiles(&shape[..shape.len() - 1], vec![1; shape.len() - 1]).map(|row| row.start)
}

fn row<'a, T: Value>(chunk: &'a Array, shape: &[usize], index: &[usize]) -> &'a [T] {
    &bytemuck::cast_slice(chunk.as_bytes())[offset(chunk.shape(), index)..][..shape[shape.len() - 1]]
}

/// Whether the box of `shape` at a chunk's origin may hold labels. Only fractions, and whole numbers that vary from voxel
/// to voxel as noise does, cannot be; and wide integers are always taken to be.
pub(super) fn may_be_labels(chunk: &Array, shape: &[usize]) -> bool {
    fn judge<T: Value>(chunk: &Array, shape: &[usize]) -> bool {
        let (mut equal, mut distinct, len) = (0, HashSet::new(), shape.iter().product::<usize>());
        for row in indices(shape).map(|index| row::<T>(chunk, shape, &index)) {
            if chunk.dtype().is_float() && row.iter().any(|own| own.real().fract().abs() > 0.0) {
                return false;
            }
            equal += row.iter().zip(&row[1..]).filter(|(a, b)| a == b || a.real().is_nan()).count();
            if distinct.len() < VARIED {
                distinct.extend(row.iter().map(|own| own.real().to_bits()));
            }
        }
        distinct.len() < VARIED || equal as f64 > EQUAL * len as f64
    }
    (chunk.dtype().size() > 2 && !chunk.dtype().is_float()) || by_type!(chunk.dtype(), judge(chunk, shape))
}

/// Of those that are not NaN.
fn mean<T: Value>(values: &[T]) -> f64 {
    let present = values.iter().map(|own| own.real()).filter(|own| !own.is_nan());
    let (sum, count) = present.fold((0.0, 0.0), |(sum, count), own| (sum + own, count + 1.0));
    sum / count
}

/// The commonest, and among equally common ones the nearest to the mean.
fn commonest<T: Value>(values: &[T]) -> T {
    let count = |own: T| values.iter().filter(|other| **other == own).count();
    if 2 * count(values[0]) > values.len() {
        return values[0];
    }
    let mean = mean(values);
    let rank = |own: T| (count(own), -(own.real() - mean).abs());
    let better = |best: (T, (usize, f64)), own: (T, (usize, f64))| if own.1 > best.1 { own } else { best };
    values.iter().map(|&own| (own, rank(own))).reduce(better).map_or(values[0], |best| best.0)
}

/// Shrinks the box of a shape at a chunk's origin by `factors`, into a coarser chunk at the place of a fine index.
pub(super) fn shrink(from: (&Array, &[usize]), factors: &[usize], are_labels: bool, into: (&mut Array, &[usize])) {
    fn work<T: Value>(
        (chunk, shape): (&Array, &[usize]),
        factors: &[usize],
        are_labels: bool,
        (into, at): (&mut Array, &[usize]),
    ) {
        let (last, coarse) = (shape.len() - 1, into.shape().to_vec());
        let (shrunk, results) = (
            Vec::from_iter((0..=last).map(|i| shape[i].div_ceil(factors[i]))),
            bytemuck::cast_slice_mut::<_, T>(into.as_bytes_mut()),
        );
        let within = Vec::from_iter(indices(factors));
        for index in indices(&shrunk) {
            let fine = within.iter().map(|step| Vec::from_iter((0..last).map(|i| index[i] * factors[i] + step[i])));
            let rows = Vec::from_iter(
                fine.filter(|own| (0..last).all(|i| own[i] < shape[i])).map(|own| row::<T>(chunk, shape, &own)),
            );
            let first =
                offset(&coarse, &Vec::from_iter((0..=last).map(|i| at[i] / factors[i] + index.get(i).unwrap_or(&0))));
            for (x, result) in results[first..][..shrunk[last]].iter_mut().enumerate() {
                // At an odd edge the last voxel counts twice, as do all of its column.
                let (left, right, mut values) =
                    (x * factors[last], (x * factors[last] + 1).min(shape[last] - 1), [T::zeroed(); 8]);
                values.as_chunks_mut().0.iter_mut().zip(&rows).for_each(|(pair, row)| *pair = [row[left], row[right]]);
                let values = &values[..2 * rows.len()];
                *result = if are_labels { commonest(values) } else { T::of(mean(values)) };
            }
        }
    }
    by_type!(from.0.dtype(), work(from, factors, are_labels, into));
}

/// Tells the least and the greatest finite value of each row of such a box, with its index along an `axis`.
pub(super) fn extremes(chunk: &Array, shape: &[usize], axis: Option<usize>, each: &mut dyn FnMut(usize, f64)) {
    fn work<T: Value>(chunk: &Array, shape: &[usize], axis: Option<usize>, each: &mut dyn FnMut(usize, f64)) {
        for index in indices(shape) {
            let finite = || row::<T>(chunk, shape, &index).iter().map(|own| own.real()).filter(|own| own.is_finite());
            let ends = [finite().reduce(f64::min), finite().reduce(f64::max)];
            ends.into_iter().flatten().for_each(|end| each(axis.map_or(0, |axis| index[axis]), end));
        }
    }
    by_type!(chunk.dtype(), work(chunk, shape, axis, each));
}
