//! The columns of a table that describe the regions themselves.

use super::Feature;
use crate::group::Boxes;
use crate::{Array, Element, Result};

/// Regions, by their number.
pub(crate) trait Shapes {
    fn voxels(&self, region: usize) -> usize;
    fn centroid(&self, region: usize, axis: usize) -> f64;
    /// The start and the stop.
    fn extent(&self, region: usize, axis: usize) -> [i64; 2];
}

impl Shapes for Boxes<'_> {
    fn voxels(&self, region: usize) -> usize {
        Boxes::voxels(self, region)
    }

    fn centroid(&self, region: usize, axis: usize) -> f64 {
        let [start, stop] = self.extent(region, axis);
        if Boxes::voxels(self, region) == 0 { f64::NAN } else { (start + stop - 1) as f64 / 2.0 }
    }

    fn extent(&self, region: usize, axis: usize) -> [i64; 2] {
        let (starts, stops) = self.corners(region);
        [starts[axis], stops[axis]]
    }
}

/// A column of `value` of each row.
pub(super) fn numbers<T: Element + bytemuck::Pod>(rows: usize, value: impl Fn(usize) -> T) -> Result<Array> {
    let mut column = Array::zeros(T::DTYPE, &[rows])?;
    if rows > 0 {
        bytemuck::cast_slice_mut(column.as_bytes_mut()).iter_mut().enumerate().for_each(|(row, to)| *to = value(row));
    }
    Ok(column)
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

/// The named columns of a feature that is no statistic.
pub(super) fn of_shapes(
    feature: Feature,
    shapes: &dyn Shapes,
    (regions, ndim): (usize, usize),
    voxel_volume: f64,
) -> Result<Vec<(String, Array)>> {
    let name = |kind: &str, axis: usize| {
        if ndim <= 3 { format!("{kind}_{}", ["z", "y", "x"][3 - ndim + axis]) } else { format!("{kind}_{axis}") }
    };
    let centroid = |axis| Ok((name("centroid", axis), numbers(regions, |region| shapes.centroid(region, axis))?));
    let corner = |i: usize| {
        let (side, axis) = (i / ndim, i % ndim);
        Ok((name(["start", "stop"][side], axis), numbers(regions, |region| shapes.extent(region, axis)[side])?))
    };
    match feature {
        Feature::Centroid => (0..ndim).map(centroid).collect(),
        Feature::BoundingBox => (0..2 * ndim).map(corner).collect(),
        Feature::Volume => {
            Ok(vec![("volume".into(), numbers(regions, |region| shapes.voxels(region) as f64 * voxel_volume)?)])
        }
        Feature::Stat(_) => Ok(Vec::new()),
    }
}
