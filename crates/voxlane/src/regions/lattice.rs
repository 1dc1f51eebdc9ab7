//! Where the voxels of the regions lie, and the principal axes of a region there.

use crate::Meta;
use crate::image::geometry::{Vector, dot, norm};

/// Vectors have the world's x, y and z.
#[derive(Clone, Debug)]
pub struct Lattice {
    /// For each axis of the regions, the step by which lengths are measured.
    pub steps: Vec<Vector>,
    /// The same for positions, and then the origin. It is empty if frames lie at different places.
    pub places: Vec<Vector>,
}

impl Lattice {
    /// The last axis is x.
    pub(super) fn upright(spacing: &[f64]) -> Self {
        let step = |(axis, &len): (usize, &f64)| {
            std::array::from_fn(|world| if axis + world + 1 == spacing.len() { len } else { 0.0 })
        };
        let steps = Vec::from_iter(spacing.iter().enumerate().map(step));
        Self { places: [&steps[..], &[[0.0; 3]]].concat(), steps }
    }

    /// That of some axes of an image.
    pub(super) fn of(meta: &Meta, axes: &[usize]) -> Self {
        let columns = meta.columns_in(None);
        let mut lattice = match axes.iter().map(|&axis| Some(columns[meta.column(axis)?])).collect::<Option<Vec<_>>>() {
            Some(steps) => Self { places: [&steps[..], &columns[3..]].concat(), steps },
            None => Self::upright(&Vec::from_iter(
                axes.iter().map(|&axis| if meta.is_spatial(axis) { meta.spacing[axis] } else { 1.0 }),
            )),
        };
        if meta.counts_voxels {
            lattice.steps = Self::upright(&vec![1.0; axes.len()]).steps;
        }
        lattice
    }

    /// Unit vectors at right angles that span the steps.
    pub(super) fn basis(&self) -> Vec<Vector> {
        let mut basis = Vec::<Vector>::new();
        for &step in &self.steps {
            let rest =
                basis.iter().fold(step, |rest, &unit| std::array::from_fn(|i| rest[i] - dot(step, unit) * unit[i]));
            basis.push(rest.map(|part| part / norm(rest)));
        }
        basis
    }

    pub(super) fn voxel_volume(&self) -> f64 {
        self.basis().iter().zip(&self.steps).map(|(&unit, &step)| dot(unit, step)).product()
    }

    /// From the covariance of a region's indices, its variances along its principal axes with their directions, the greatest
    /// first. A direction's largest part is positive.
    pub(super) fn principal(&self, basis: &[Vector], covariance: [[f64; 3]; 3]) -> [(f64, Vector); 3] {
        let ndim = self.steps.len();
        let turn: [[f64; 3]; 3] = std::array::from_fn(|i| {
            std::array::from_fn(|a| if i.max(a) < ndim { dot(basis[i], self.steps[a]) } else { 0.0 })
        });
        let half = turn.map(|row| covariance.map(|column| dot(row, column)));
        let mut matrix = half.map(|row| turn.map(|column| dot(row, column)));
        let mut directions: [Vector; 3] = std::array::from_fn(|i| basis.get(i).copied().unwrap_or_default());
        let slack = 2f64.powi(-52) * (matrix[0][0] + matrix[1][1] + matrix[2][2]);
        // Jacobi's rotations, each of which clears one pair.
        for (p, q, r) in [(0, 1, 2), (0, 2, 1), (1, 2, 0)].into_iter().cycle().take(24) {
            let shared = matrix[p][q];
            if shared.abs() <= slack {
                continue;
            }
            let gap = matrix[q][q] - matrix[p][p];
            let tangent = 2.0 * shared / (gap + (gap * gap + 4.0 * shared * shared).sqrt().copysign(gap));
            let cosine = 1.0 / (1.0 + tangent * tangent).sqrt();
            let rotated = |a: f64, b: f64| (cosine * (a - tangent * b), cosine * (tangent * a + b));
            (matrix[p][p], matrix[q][q]) = (matrix[p][p] - tangent * shared, matrix[q][q] + tangent * shared);
            (matrix[r][p], matrix[r][q]) = rotated(matrix[r][p], matrix[r][q]);
            (matrix[p][r], matrix[q][r], matrix[p][q], matrix[q][p]) = (matrix[r][p], matrix[r][q], 0.0, 0.0);
            (0..3).for_each(|i| (directions[p][i], directions[q][i]) = rotated(directions[p][i], directions[q][i]));
        }
        let mut axes: [(f64, Vector); 3] = std::array::from_fn(|i| {
            let largest = directions[i]
                .into_iter()
                .fold(0.0, |largest: f64, part| if part.abs() > largest.abs() { part } else { largest });
            (
                if matrix[i][i] <= 8.0 * slack { 0.0 } else { matrix[i][i] },
                directions[i].map(|part| part * largest.signum() + 0.0),
            )
        });
        axes[..ndim].sort_by(|a, b| b.0.total_cmp(&a.0));
        axes
    }
}
