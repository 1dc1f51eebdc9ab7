//! What is known of the regions themselves, and the making of a table's columns.

use super::feature::PAIRS;
use crate::group::Boxes;
use crate::{Array, Element, Result};

/// Regions, by their number.
pub(crate) trait Shapes: Sync {
    fn voxels(&self, region: usize) -> usize;

    /// The start and the stop.
    fn extent(&self, region: usize, axis: usize) -> [i64; 2];

    /// By default that of a box.
    fn centroid(&self, region: usize, axis: usize) -> f64 {
        let [start, stop] = self.extent(region, axis);
        if self.voxels(region) == 0 { f64::NAN } else { (start + stop - 1) as f64 / 2.0 }
    }

    /// That of its indices along one of the [`PAIRS`] of axes. By default that of a box.
    fn covariance(&self, region: usize, pair: usize) -> f64 {
        let ([a, b], [start, stop]) = (PAIRS[pair], self.extent(region, PAIRS[pair][0]));
        if a == b { (((stop - start) as f64).powi(2) - 1.0) / 12.0 } else { 0.0 }
    }

    /// If they are regular along this axis: how many in a row lie alike there, and after how many such runs it repeats.
    fn pattern(&self, _axis: usize) -> Option<(usize, usize)> {
        None
    }
}

impl Shapes for Boxes<'_> {
    fn voxels(&self, region: usize) -> usize {
        Boxes::voxels(self, region)
    }

    fn extent(&self, region: usize, axis: usize) -> [i64; 2] {
        let (starts, stops) = self.corners(region);
        [starts[axis], stops[axis]]
    }
}

/// A column of `value` of each row, which has 8 bytes.
pub(super) fn numbers<T: Element + bytemuck::Pod>(rows: usize, value: impl Fn(usize) -> T) -> Result<Array> {
    Array::column(T::DTYPE, rows, |words| words.extend((0..rows).map(|row| bytemuck::cast::<T, u64>(value(row)))))
}

/// As [`numbers`], for values that may follow a [pattern](Shapes::pattern).
pub(super) fn patterned<T: Element + bytemuck::Pod>(
    rows: usize,
    pattern: Option<(usize, usize)>,
    value: impl Fn(usize) -> T,
) -> Result<Array> {
    let Some((run, runs)) = pattern.filter(|_| rows > 0) else { return numbers(rows, value) };
    Array::column(T::DTYPE, rows, |words| {
        (0..runs).for_each(|i| words.resize((i + 1) * run, bytemuck::cast(value(i * run))));
        (1..rows / (run * runs)).for_each(|_| words.extend_from_within(..run * runs));
    })
}

/// A column so many times over.
pub(super) fn repeat(column: Array, times: usize) -> Result<Array> {
    if times == 1 {
        return Ok(column);
    }
    let (mut all, bytes) = (Array::zeros(column.dtype(), &[times * column.shape()[0]])?, column.as_bytes());
    all.as_bytes_mut().chunks_exact_mut(bytes.len().max(1)).for_each(|part| part.copy_from_slice(bytes));
    Ok(all)
}

/// The name of a column for one of the regions' axes.
pub(super) fn position(kind: &str, axis: usize, ndim: usize) -> String {
    if ndim <= 3 { format!("{kind}_{}", ["z", "y", "x"][3 - ndim + axis]) } else { format!("{kind}_{axis}") }
}
