//! The kinds of map between two pictures, and their weighted least-squares fits.

use std::array::from_fn;
use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// A place `(y, x)`.
pub(super) type Point = [f64; 2];
/// Takes `(y, x, 1)` to a multiple of the same in the other picture.
pub(super) type Transform = [[f64; 3]; 3];

/// Equations whose pivot falls below this share of its first value do not settle their unknowns.
const SINGULAR: f64 = 1e-10;

/// What may differ between two pictures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Model {
    /// A shift.
    Translation,
    /// A shift and a turn.
    Rigid,
    /// Those and a change of scale.
    Similarity,
    /// Any map that keeps lines parallel.
    Affine,
    /// Any that keeps lines straight, as between two views of a plane, or two from one place.
    #[default]
    Homography,
}

const NAMES: [(&str, Model); 5] = [
    ("translation", Model::Translation),
    ("rigid", Model::Rigid),
    ("similarity", Model::Similarity),
    ("affine", Model::Affine),
    ("homography", Model::Homography),
];

impl FromStr for Model {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        crate::stat::choose("model", text, &NAMES)
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[*self as usize].0)
    }
}

/// A point of each picture, and how much they count in a fit.
#[derive(Clone, Copy)]
pub(super) struct Weighted {
    pub from: Point,
    pub to: Point,
    pub weight: f64,
}

/// The weighted centres of some pairs, and the mean products of their distances from those.
pub(super) struct Moments {
    from: Point,
    to: Point,
    pub from_from: [Point; 2],
    pub to_to: [Point; 2],
    to_from: [Point; 2],
}

impl Moments {
    pub fn of(pairs: &[Weighted]) -> Self {
        let total: f64 = pairs.iter().map(|pair| pair.weight).sum();
        let centre = |of: fn(&Weighted) -> Point| {
            from_fn(|axis| pairs.iter().map(|pair| pair.weight * of(pair)[axis]).sum::<f64>() / total)
        };
        let (from, to): (Point, Point) = (centre(|pair| pair.from), centre(|pair| pair.to));
        let [mut from_from, mut to_to, mut to_from] = [[[0.0; 2]; 2]; 3];
        for pair in pairs {
            let (p, q) = (minus(pair.from, from), minus(pair.to, to));
            let share = pair.weight / total;
            for (i, j) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                from_from[i][j] += share * p[i] * p[j];
                to_to[i][j] += share * q[i] * q[j];
                to_from[i][j] += share * q[i] * p[j];
            }
        }
        Self { from, to, from_from, to_to, to_from }
    }

    /// The map with this linear part that takes one centre to the other.
    fn through_centres(&self, linear: [Point; 2]) -> Transform {
        let row = |i: usize| {
            let [y, x] = linear[i];
            [y, x, self.to[i] - y * self.from[0] - x * self.from[1]]
        };
        [row(0), row(1), [0.0, 0.0, 1.0]]
    }
}

fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1]]
}

pub(super) fn trace(square: [Point; 2]) -> f64 {
    square[0][0] + square[1][1]
}

impl Model {
    /// The fewest pairs that settle it.
    pub(super) fn least_pairs(self) -> usize {
        match self {
            Self::Translation => 1,
            Self::Rigid | Self::Similarity => 2,
            Self::Affine => 3,
            Self::Homography => 4,
        }
    }

    /// The map with the least weighted sum of squared errors, if the pairs settle one.
    pub(super) fn fit(self, pairs: &[Weighted]) -> Option<Transform> {
        if pairs.len() < self.least_pairs() {
            return None;
        }
        let moments = Moments::of(pairs);
        let linear = match self {
            Self::Translation => [[1.0, 0.0], [0.0, 1.0]],
            Self::Rigid | Self::Similarity => {
                let (cos, sin) = (trace(moments.to_from), moments.to_from[1][0] - moments.to_from[0][1]);
                let norm = if self == Self::Rigid { cos.hypot(sin) } else { trace(moments.from_from) };
                [[cos / norm, -sin / norm], [sin / norm, cos / norm]]
            }
            Self::Affine => {
                [solve(moments.from_from, moments.to_from[0])?, solve(moments.from_from, moments.to_from[1])?]
            }
            Self::Homography => return homography(pairs, &moments).filter(is_finite),
        };
        Some(moments.through_centres(linear)).filter(is_finite)
    }
}

fn is_finite(map: &Transform) -> bool {
    map.as_flattened().iter().all(|value| value.is_finite())
}

/// A linear fit on points of about the length 1 (Hartley), and then Gauss-Newton steps on the errors in the second picture.
/// The divisor is 1 at the centre of the first points, and so positive in front of the horizon.
fn homography(pairs: &[Weighted], moments: &Moments) -> Option<Transform> {
    let [shrink, spread] = [trace(moments.from_from).sqrt().recip(), trace(moments.to_to).sqrt()];
    let (mut h, shrink_to) = ([0.0; 8], spread.recip());
    for step in 0..if pairs.len() > 4 { 3 } else { 1 } {
        let mut sums = NormalSums::default();
        for pair in pairs {
            let [y, x] = minus(pair.from, moments.from).map(|value| value * shrink);
            let to = minus(pair.to, moments.to).map(|value| value * shrink_to);
            let over = (h[6] * y + h[7] * x + 1.0).recip();
            let (y, x) = (y * over, x * over);
            let moved = [h[0] * y + h[1] * x + h[2] * over, h[3] * y + h[4] * x + h[5] * over];
            // The first step takes the derivatives at the goal, which is the linear fit.
            sums.add([y, x, over], if step == 0 { to } else { moved }, minus(to, moved), pair.weight);
        }
        let change = sums.solve()?;
        h = from_fn(|i| h[i] + change[i]);
    }
    let [y, x] = moments.from;
    let rows = [[h[0], h[1], h[2]], [h[3], h[4], h[5]], [h[6], h[7], 1.0]];
    let rows = rows.map(|[a, b, c]| [a * shrink, b * shrink, c - (a * y + b * x) * shrink]);
    let grown = |i: usize| from_fn(|j| spread * rows[i][j] + moments.to[i] * rows[2][j]);
    Some([grown(0), grown(1), rows[2]])
}

/// The sums that a homography's normal equations are made of. A point `p` that goes to `(v, u)` has the derivatives
/// `[p, 0, -v p]` and `[0, p, -u p]`, so every block of their matrix holds multiples of the products of `p` with itself.
#[derive(Default)]
struct NormalSums {
    /// Each of those products, from the diagonal on, times 1, -v, -u and v² + u².
    products: [[[f64; 4]; 3]; 3],
    right: [[f64; 3]; 3],
}

impl NormalSums {
    #[inline(always)]
    fn add(&mut self, point: [f64; 3], [v, u]: Point, errors: Point, weight: f64) {
        let (factors, pulls) = ([1.0, -v, -u, v * v + u * u], [errors[0], errors[1], -v * errors[0] - u * errors[1]]);
        for i in 0..3 {
            let weighted = weight * point[i];
            for (sums, other) in self.products[i][i..].iter_mut().zip(&point[i..]) {
                let product = weighted * other;
                sums.iter_mut().zip(factors).for_each(|(sum, factor)| *sum += product * factor);
            }
            self.right[i].iter_mut().zip(pulls).for_each(|(sum, pull)| *sum += weighted * pull);
        }
    }

    /// The change of the matrix's first eight entries.
    fn solve(&self) -> Option<[f64; 8]> {
        let entry = |i: usize, j: usize| {
            let sums = self.products[(i % 3).min(j % 3)][(i % 3).max(j % 3)];
            match ((i / 3).min(j / 3), (i / 3).max(j / 3)) {
                (block, 2) => sums[1 + block],
                (0, 1) => 0.0,
                _ => sums[0],
            }
        };
        solve(from_fn(|i| from_fn(|j| entry(i, j))), from_fn(|i| self.right[i % 3][i / 3]))
    }
}

/// Solves normal equations, which need no pivoting.
fn solve<const N: usize>(mut matrix: [[f64; N]; N], mut right: [f64; N]) -> Option<[f64; N]> {
    let least = SINGULAR * (0..N).map(|i| matrix[i][i]).fold(0.0, f64::max);
    for i in 0..N {
        let pivot = Some(matrix[i][i]).filter(|&pivot| pivot > least)?;
        let (row, value) = (matrix[i].map(|entry| entry / pivot), right[i] / pivot);
        for other in 0..N {
            let factor = matrix[other][i];
            matrix[other] = from_fn(|j| matrix[other][j] - factor * row[j]);
            right[other] -= factor * value;
        }
        (matrix[i], right[i]) = (row, value);
    }
    Some(right)
}
