//! The columns that describe the regions themselves.

use std::f64::consts::PI;

use rayon::prelude::*;

use super::columns::{Shapes, numbers, patterned, position};
use super::feature::PAIRS;
use super::lattice::LANES;
use super::{Columns, Feature, Lattice};
use crate::cpu::{memory, threads};
use crate::image::geometry::Vector;
use crate::{Array, Error, Result};

/// The world's axes as a table has them.
const WORLD: [(usize, &str); 3] = [(2, "z"), (1, "y"), (0, "x")];
const RANKS: [&str; 3] = ["major", "minor", "least"];

/// Regions on their grid.
#[derive(Clone, Copy)]
pub(super) struct Measured<'a> {
    pub shapes: &'a dyn Shapes,
    pub regions: usize,
    pub lattice: &'a Lattice,
    pub voxel_volume: f64,
    /// For each axis, where the input starts in the whole array, and that one's length.
    pub spans: &'a [[i64; 2]],
    /// The surface of each region's mesh, and what it encloses.
    pub meshes: &'a [[f64; 2]],
}

impl Measured<'_> {
    fn ndim(&self) -> usize {
        self.spans.len()
    }

    fn one(&self, feature: Feature, value: impl Fn(usize) -> f64) -> Result<Columns> {
        Ok(vec![(feature.to_string(), numbers(self.regions, value)?)])
    }

    /// The first so many of the starts and the stops.
    pub fn corners(&self, count: usize) -> Result<Columns> {
        let (Self { shapes, regions, .. }, ndim) = (*self, self.ndim());
        let corner = |(side, axis): (usize, usize)| {
            let column = patterned(regions, shapes.pattern(axis), |region| shapes.extent(region, axis)[side])?;
            Ok((position(["start", "stop"][side], axis, ndim), column))
        };
        (0..count).map(|number| corner((number / ndim, number % ndim))).collect()
    }

    fn sphericity(&self, region: usize) -> f64 {
        let [surface, volume] = self.meshes[region];
        (if self.ndim() == 2 { (4.0 * PI * volume).sqrt() } else { (36.0 * PI * volume * volume).cbrt() }) / surface
    }

    /// The world's axes along which any of some vectors has a part.
    fn world(vectors: &[Vector]) -> impl Iterator<Item = (usize, &'static str)> {
        WORLD.into_iter().filter(|&(part, _)| vectors.iter().any(|vector| vector[part] != 0.0))
    }

    fn in_world(&self) -> Result<Columns> {
        let Some((origin, steps)) = self.lattice.places.split_last() else {
            let problem =
                "centroid_world needs regions that span all spatial axes; name those in axes=, or use centroid";
            return Err(Error::argument("stat", problem));
        };
        let place = |region: usize, part: usize| {
            let way =
                |axis: usize| (self.shapes.centroid(region, axis) + self.spans[axis][0] as f64) * steps[axis][part];
            origin[part] + (0..steps.len()).map(way).sum::<f64>()
        };
        let column =
            |(part, name)| Ok((format!("centroid_world_{name}"), numbers(self.regions, |region| place(region, part))?));
        Self::world(&self.lattice.places).map(column).collect()
    }

    /// A volume has the IBSI's covariance of a sample, and a plane that of scikit-image and of a pipeline's blobs.
    fn principal(&self) -> Vec<[(f64, Vector); 3]> {
        let (basis, ndim) = (self.lattice.basis(), self.ndim());
        let covariance = |region: usize| {
            let (mut covariance, voxels) = ([[0.0; 3]; 3], self.shapes.voxels(region) as f64);
            let factor = if ndim == 3 { voxels / (voxels - 1.0).max(1.0) } else { 1.0 };
            for (pair, &[a, b]) in PAIRS[..ndim * (ndim + 1) / 2].iter().enumerate() {
                covariance[a][b] = factor * self.shapes.covariance(region, pair);
                covariance[b][a] = covariance[a][b];
            }
            covariance
        };
        let mut all = memory::filled([(0.0, [0.0; 3]); 3], self.regions);
        let fill = |(piece, own): (usize, &mut [[_; 3]])| {
            for (first, some) in (512 * piece..).step_by(LANES).zip(own.chunks_mut(LANES)) {
                let covariances = std::array::from_fn(|lane| covariance(first + lane.min(some.len() - 1)));
                self.lattice.principal(&basis, &covariances, some);
                let empty = (first..).zip(some).filter(|(region, _)| self.shapes.voxels(*region) == 0);
                empty.for_each(|(_, axes)| *axes = [(f64::NAN, [f64::NAN; 3]); 3]);
            }
        };
        if self.regions <= 1024 {
            fill((0, &mut all))
        } else {
            threads::in_pool(|| all.par_chunks_mut(512).enumerate().for_each(fill))
        }
        all
    }

    /// Those of a feature that does not depend on the values.
    pub fn columns(&self, feature: Feature) -> Result<Columns> {
        let (Self { shapes, regions, spans, .. }, ndim) = (*self, self.ndim());
        match feature {
            Feature::Stat(_) | Feature::WeightedCentroid => Ok(Vec::new()),
            Feature::Centroid => {
                let column = |axis| patterned(regions, shapes.pattern(axis), |region| shapes.centroid(region, axis));
                (0..ndim).map(|axis| Ok((position("centroid", axis, ndim), column(axis)?))).collect()
            }
            Feature::BoundingBox => self.corners(2 * ndim),
            Feature::Volume => self.one(feature, |region| shapes.voxels(region) as f64 * self.voxel_volume),
            Feature::WorldCentroid => self.in_world(),
            Feature::TouchesEdge => {
                let reaches =
                    |[start, stop]: [i64; 2], [first, len]: [i64; 2]| first + start == 0 || first + stop == len;
                let touches = |region| {
                    shapes.voxels(region) > 0 && (0..ndim).any(|axis| reaches(shapes.extent(region, axis), spans[axis]))
                };
                Ok(vec![(
                    feature.to_string(),
                    Array::from_slice(&memory::collect((0..regions).map(touches)), &[regions])?,
                )])
            }
            Feature::AxisLengths => {
                let all = self.principal();
                (0..ndim)
                    .map(|rank| {
                        Ok((
                            format!("axis_length_{}", RANKS[rank]),
                            numbers(regions, |region| 4.0 * all[region][rank].0.sqrt())?,
                        ))
                    })
                    .collect()
            }
            Feature::AxisDirections => {
                let all = self.principal();
                let column = |(rank, (part, name)): (usize, (usize, &str))| {
                    Ok((
                        format!("axis_direction_{}_{name}", RANKS[rank]),
                        numbers(regions, |region| all[region][rank].1[part])?,
                    ))
                };
                (0..ndim)
                    .flat_map(|rank| Self::world(&self.lattice.steps).map(move |own| (rank, own)))
                    .map(column)
                    .collect()
            }
            Feature::Surface | Feature::Perimeter => self.one(feature, |region| self.meshes[region][0]),
            Feature::MeshVolume => self.one(feature, |region| self.meshes[region][1]),
            Feature::Sphericity => self.one(feature, |region| self.sphericity(region)),
            Feature::Circularity => self.one(feature, |region| self.sphericity(region).powi(2)),
        }
    }
}
