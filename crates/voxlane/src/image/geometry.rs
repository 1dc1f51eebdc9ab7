//! Vectors and affines.

/// A point or a step in the world.
pub type Vector = [f64; 3];

/// The matrix that takes an index `(x, y, z, 1)` to the world.
pub type Affine = [[f64; 4]; 4];

/// The scalar product.
pub fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// The length.
pub fn norm(a: Vector) -> f64 {
    dot(a, a).sqrt()
}

/// The vector product.
pub fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// That of the matrix with these rows.
#[inline]
pub(crate) fn determinant([a, b, c]: [Vector; 3]) -> f64 {
    dot(a, cross(b, c))
}

/// The unit vector at right angles to both, by the right hand; not finite if they are parallel.
pub fn normal(a: Vector, b: Vector) -> Vector {
    let cross = cross(a, b);
    cross.map(|value| value / norm(cross))
}

/// The affine of the steps along x, y and z and the origin, if they are finite.
pub fn affine_of(columns: [Vector; 4]) -> Option<Affine> {
    let row = |i: usize| columns.map(|column| column[i]);
    columns.as_flattened().iter().all(|v| v.is_finite()).then(|| [row(0), row(1), row(2), [0.0, 0.0, 0.0, 1.0]])
}

/// The steps along x, y and z, and the origin.
pub fn columns_of(affine: Affine) -> [Vector; 4] {
    std::array::from_fn(|i| [affine[0][i], affine[1][i], affine[2][i]])
}

/// The steps and the origin of the grid `own`, counted in voxels of the grid `base`. None if that spans no plane.
pub(crate) fn relative(own: [Vector; 4], base: [Vector; 4]) -> Option<[Vector; 4]> {
    let [x, y, z, origin] = base;
    // A picture's file may give it no thickness.
    let z = if dot(cross(x, y), z) == 0.0 { normal(x, y) } else { z };
    let rows = [cross(y, z), cross(z, x), cross(x, y)].map(|row| row.map(|value| value / dot(cross(x, y), z)));
    let shift = std::array::from_fn(|i| own[3][i] - origin[i]);
    let columns = [own[0], own[1], own[2], shift].map(|column| rows.map(|row| dot(row, column)));
    columns.as_flattened().iter().all(|value| value.is_finite()).then_some(columns)
}
