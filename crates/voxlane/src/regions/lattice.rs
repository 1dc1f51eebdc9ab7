//! Where the voxels of the regions lie, and the principal axes of a region there.

use crate::Meta;
use crate::image::geometry::{Vector, dot, norm};

/// The regions whose axes are found together, in the lanes of vectors.
pub(super) const LANES: usize = 8;

type Matrices = [[[f64; LANES]; 3]; 3];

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

    /// From the covariances of some regions' indices, their variances along their principal axes with the directions of those,
    /// the greatest first. A direction's largest part is positive.
    pub(super) fn principal(
        &self,
        basis: &[Vector],
        covariances: &[[Vector; 3]; LANES],
        into: &mut [[(f64, Vector); 3]],
    ) {
        let (ndim, mut turn, mut slack) = (self.steps.len(), [[0.0; 3]; 3], [0.0; LANES]);
        let (mut matrix, mut directions) = ([[[0.0; LANES]; 3]; 3], [[[0.0; LANES]; 3]; 3]);
        for (i, &unit) in basis.iter().enumerate() {
            turn[i].iter_mut().zip(&self.steps).for_each(|(part, &step)| *part = dot(unit, step));
            directions[i] = unit.map(|part| [part; LANES]);
        }
        for (lane, [a, b, c]) in covariances.iter().enumerate() {
            for (i, &row) in turn.iter().enumerate() {
                let half = [dot(row, *a), dot(row, *b), dot(row, *c)];
                (0..3).for_each(|j| matrix[i][j][lane] = dot(half, turn[j]));
                slack[lane] += f64::EPSILON * matrix[i][i][lane];
            }
        }
        for pair in [(0, 1, 2), (0, 2, 1), (1, 2, 0)].into_iter().cycle().take(24) {
            rotate(&mut matrix, &mut directions, &slack, pair);
        }
        for (lane, axes) in into.iter_mut().enumerate() {
            for (i, [x, y, z]) in directions.iter().enumerate() {
                let (variance, [x, y, z]) = (matrix[i][i][lane], [x[lane], y[lane], z[lane]]);
                let sign =
                    [y, z].into_iter().fold(x, |most, part| if part.abs() > most.abs() { part } else { most }).signum();
                axes[i] = (
                    if variance <= 8.0 * slack[lane] { 0.0 } else { variance },
                    [x * sign + 0.0, y * sign + 0.0, z * sign + 0.0],
                );
            }
            axes[..ndim].sort_by(|a, b| b.0.total_cmp(&a.0));
        }
    }
}

/// Jacobi's rotation, which clears one pair of each matrix unless that is within its `slack`.
fn rotate(matrix: &mut Matrices, directions: &mut Matrices, slack: &[f64; LANES], (p, q, r): (usize, usize, usize)) {
    let (shared, mut tangents, mut cosines) = (matrix[p][q], [0.0; LANES], [0.0; LANES]);
    if shared.iter().zip(slack).all(|(shared, &slack)| shared.abs() <= slack) {
        return;
    }
    for lane in 0..LANES {
        let (shared, gap) = (shared[lane], matrix[q][q][lane] - matrix[p][p][lane]);
        let tangent = 2.0 * shared / (gap + (gap * gap + 4.0 * shared * shared).sqrt().copysign(gap));
        tangents[lane] = if shared.abs() <= slack[lane] { 0.0 } else { tangent };
        cosines[lane] = 1.0 / (1.0 + tangents[lane] * tangents[lane]).sqrt();
    }
    let rotated = |mut a: [f64; LANES], mut b: [f64; LANES]| {
        for (lane, (cosine, tangent)) in cosines.iter().zip(tangents).enumerate() {
            (a[lane], b[lane]) = (cosine * (a[lane] - tangent * b[lane]), cosine * (tangent * a[lane] + b[lane]));
        }
        (a, b)
    };
    for (lane, tangent) in tangents.iter().enumerate() {
        matrix[p][p][lane] -= tangent * shared[lane];
        matrix[q][q][lane] += tangent * shared[lane];
        matrix[p][q][lane] = if *tangent == 0.0 { shared[lane] } else { 0.0 };
    }
    (matrix[r][p], matrix[r][q]) = rotated(matrix[r][p], matrix[r][q]);
    (matrix[p][r], matrix[q][r], matrix[q][p]) = (matrix[r][p], matrix[r][q], matrix[p][q]);
    (0..3).for_each(|i| (directions[p][i], directions[q][i]) = rotated(directions[p][i], directions[q][i]));
}
