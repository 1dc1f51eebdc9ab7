//! A warp's matrices: checking and inverting them, and which serves which frame.

use std::array::from_fn;

use super::Matrix;
use super::affine::{Rows, inverted};
use super::interpolate::{Coordinates, Map};
use crate::array::Indices;
use crate::image::geometry::determinant;

/// A matrix for each frame, or for each index along some of the axes that count frames.
#[derive(Debug)]
pub(super) struct Moves {
    pub matrices: Vec<Matrix>,
    /// For each axis that counts frames, how many matrices further its next index is; 0 where they repeat.
    pub steps: Vec<usize>,
}

impl Moves {
    /// That of the frame at this index.
    pub fn at(&self, index: &[usize]) -> &Matrix {
        &self.matrices[index.iter().zip(&self.steps).map(|(at, step)| at * step).sum::<usize>()]
    }

    /// The inverse map of each frame in the box of `shape` at `start`.
    pub fn inverses(&self, source: &[usize], start: &[usize], shape: &[usize]) -> Vec<Coordinates> {
        let inverse = |mut index: Vec<usize>| {
            index.iter_mut().zip(start).for_each(|(at, first)| *at += first);
            Coordinates::new(Map::Matrix(self.at(&index).clone()), source, &[])
        };
        Indices(shape.into()).iter().map(inverse).collect()
    }
}

/// Where the cells of `target` read `source`, for the `rows` of the opposite way; or else what is wrong with them.
pub(super) fn reading(mut rows: Rows, source: &[usize], target: &[usize]) -> Result<Matrix, &'static str> {
    const SINGULAR: &str = "it flattens the picture, and so has no inverse; check its numbers";
    if !rows.iter().flatten().all(|value| value.is_finite()) {
        return Err("it is not finite; give numbers");
    }
    let ndim = source.len();
    let is_finite = |rows: &Rows| rows.iter().flatten().all(|value| value.is_finite());
    match rows.split_off(ndim).pop() {
        Some(last) if last[..ndim].iter().any(|&factor| factor != 0.0) => {
            if ndim != 2 {
                return Err("only a picture can be seen in perspective; for a volume, end it in the row 0, 0, 0, 1");
            }
            rows.push(last);
            let padded = rows.iter().map(|row| [&row[..], &[0.0]].concat()).collect();
            let mut back = inverted(padded).filter(is_finite).ok_or(SINGULAR)?;
            let sign = front(&rows, &back, source, target);
            back.iter_mut().for_each(|row| *row = Vec::from_iter(row[..3].iter().map(|value| sign * value)));
            Ok(Matrix::new(&back[..2], target, 0.0).divided_by(&back[2]))
        }
        last => {
            let scale = last.map_or(1.0, |last| last[ndim]);
            rows.iter_mut().flatten().for_each(|value| *value /= scale);
            let back = Some(rows).filter(is_finite).and_then(inverted).filter(is_finite).ok_or(SINGULAR)?;
            Ok(Matrix::new(&back, target, 0.0))
        }
    }
}

/// The sign that a homography's divisor has in front of the horizon, so that a matrix and its negative mean the same.
///
/// Where the horizon passes through both pictures, the front is the side that is not mirrored.
fn front(forward: &Rows, back: &Rows, source: &[usize], target: &[usize]) -> f64 {
    let side = |row: &[f64], shape: &[usize]| {
        let [low, high] = super::span(&row[..3], &[0, 0], shape);
        (low > 0.0 || high < 0.0).then(|| low.signum())
    };
    let handedness = determinant(from_fn(|row| from_fn(|column| forward[row][column]))).signum();
    side(&forward[2], source).or(side(&back[2], target)).unwrap_or(handedness)
}
