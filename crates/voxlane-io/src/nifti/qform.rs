//! A qform for an affine that ITK would refuse as an sform, so that it opens the file by the qform.

use voxlane::internal::cross;

use crate::meta::{Vector, dot, norm, normal};

/// ITK refuses axes whose cosine is over 1e-4.
const SHEAR: f64 = 2e-5;

/// A grid whose axes are at right angles.
pub(super) struct Rigid {
    /// The quaternion's b, c and d.
    pub rotation: Vector,
    /// The spacing along x, y and z, of which the last is negative if the grid is mirrored.
    pub steps: Vector,
}

/// Whether the plane of x and y is about edge-on to the axial one, where ITK puts every image of two dimensions.
pub(super) fn is_edge_on([x, y, _]: [Vector; 3]) -> bool {
    normal(x, y)[2].abs() < 0.01
}

impl Rigid {
    /// For a sheared grid, the one that has the same first row, slices in the same planes, and voxels of the same volume.
    pub fn unsheared([x, y, z]: [Vector; 3]) -> Option<Self> {
        let is_sheared = [(x, y), (x, z), (y, z)].iter().any(|&(a, b)| dot(a, b).abs() > SHEAR * norm(a) * norm(b));
        let (along, up) = (x.map(|value| value / norm(x)), normal(x, y));
        let across = cross(up, along);
        let steps = [norm(x), dot(y, across), dot(z, up)];
        let is_sound = steps.iter().all(|step| step.is_normal());
        (is_sheared && is_sound).then(|| Self { rotation: quaternion([along, across, up]), steps })
    }
}

/// The b, c and d of the unit quaternion, with an a of at least 0, that turns the axes to these directions.
fn quaternion([x, y, z]: [Vector; 3]) -> Vector {
    // Each row is the quaternion times four times one of its parts. That of the largest part is the most exact.
    let rows = [
        [1.0 + x[0] + y[1] + z[2], y[2] - z[1], z[0] - x[2], x[1] - y[0]],
        [y[2] - z[1], 1.0 + x[0] - y[1] - z[2], x[1] + y[0], z[0] + x[2]],
        [z[0] - x[2], x[1] + y[0], 1.0 - x[0] + y[1] - z[2], y[2] + z[1]],
        [x[1] - y[0], z[0] + x[2], y[2] + z[1], 1.0 - x[0] - y[1] + z[2]],
    ];
    let largest = (0..4).max_by(|&i, &j| rows[i][i].total_cmp(&rows[j][j])).unwrap_or(0);
    let [a, rest @ ..] = rows[largest];
    rest.map(|part| part / (2.0 * rows[largest][largest].sqrt()).copysign(a))
}
