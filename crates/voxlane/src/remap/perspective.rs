//! The part of a source that a box of cells reads through a homography.
//!
//! The box's corners do not bound it, as the horizon may pass between them. So the box is clipped to the source in
//! homogeneous coordinates, where all is linear.

/// A place `(y, x)` as `(y * w, x * w, w)`.
type Point = [f64; 3];

/// The convex polygon of a box's cells that read in or right beside a source.
pub(super) struct Footprint(Vec<Point>);

impl Footprint {
    /// The `rows` have the factors of z, y and x, and the offset. The box is one plane.
    pub fn new(rows: [[f64; 4]; 3], source: &[usize], start: [usize; 3], shape: [usize; 3]) -> Self {
        let corner = |[down, across]: [usize; 2]| {
            let y = (start[1] + down * (shape[1] - 1)) as f64;
            let x = (start[2] + across * (shape[2] - 1)) as f64;
            rows.map(|row| row[1] * y + row[2] * x + row[3])
        };
        let mut polygon = Self([[0, 0], [0, 1], [1, 1], [1, 0]].map(corner).into());
        for (axis, &len) in source.iter().enumerate() {
            polygon = polygon.clipped(|point| point[axis] + point[2]);
            polygon = polygon.clipped(|point| len as f64 * point[2] - point[axis]);
        }
        polygon
    }

    /// The part where a linear function is not negative.
    fn clipped(&self, side: impl Fn(&Point) -> f64) -> Self {
        let mut kept = Vec::new();
        for (from, to) in self.0.iter().zip(self.0.iter().cycle().skip(1)) {
            let [here, there] = [from, to].map(&side);
            if here >= 0.0 {
                kept.push(*from);
            }
            if (here >= 0.0) != (there >= 0.0) {
                kept.push(std::array::from_fn(|i| from[i] + here / (here - there) * (to[i] - from[i])));
            }
        }
        Self(kept)
    }

    /// The least and the greatest position along an axis of the source; 0 if it reads nothing.
    pub fn span(&self, axis: usize) -> [f64; 2] {
        let places = || self.0.iter().map(|point| point[axis] / point[2]);
        [places().reduce(f64::min), places().reduce(f64::max)].map(Option::unwrap_or_default)
    }

    /// The least `w` of its cells, where neighbours read furthest apart.
    pub fn least_divisor(&self) -> f64 {
        self.0.iter().map(|point| point[2]).fold(f64::INFINITY, f64::min).max(f64::MIN_POSITIVE)
    }
}
