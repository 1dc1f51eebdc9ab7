//! Plans from a matrix.

use super::{Matrix, Remap};
use crate::array::shape_text;
use crate::{Error, Result, View};

/// For each axis of one grid, the factors of the other's indices, and last the offset.
pub(super) type Rows = Vec<Vec<f64>>;

impl Remap {
    /// A plan from the matrix that takes a sample's index to its place in the target, slowest axis first.
    ///
    /// It has a row for each axis of the target and a column for each of the source. A further column is the offset,
    /// and a further row must be `0, ..., 0, 1`. A matrix that cannot be inverted gives a plan that only scatters.
    ///
    /// To gather, it needs no table, and takes frames of any size block by block.
    pub fn affine(source: &[usize], target: &[usize], matrix: &View<'_>) -> Result<Self> {
        Self::empty(source, target)?;
        let rows = read(matrix, source.len(), target.len())?;
        let forward = Matrix::new(&rows, source, 0.0);
        Self::of_matrices(source, target, Some(forward), inverted(rows).map(|rows| Matrix::new(&rows, target, 0.0)))
    }
}

fn read(matrix: &View<'_>, from: usize, to: usize) -> Result<Rows> {
    let refuse = |problem: String| Err(Error::argument("matrix", problem));
    if ![[to, from], [to, from + 1], [to + 1, from + 1]].iter().any(|shape| shape == matrix.shape()) {
        let (own, wanted) = (shape_text(matrix.shape()), shape_text(&[to, from + 1]));
        return refuse(format!("its shape is {own}; give {wanted}, with a row for each axis of the target"));
    }
    let entry =
        |row: usize, column: usize| if column < matrix.shape()[1] { matrix.get(&[row, column]).to_f64() } else { 0.0 };
    let mut rows =
        Vec::from_iter((0..matrix.shape()[0]).map(|row| Vec::from_iter((0..=from).map(|column| entry(row, column)))));
    if !rows.iter().flatten().all(|value| value.is_finite()) {
        return refuse(format!("it is {rows:?}; give finite numbers"));
    }
    match rows.split_off(to).first() {
        Some(last) if last[from] != 1.0 || last[..from].iter().any(|&value| value != 0.0) => {
            refuse(format!("its last row is {last:?}, which is not affine; warp takes a homography"))
        }
        _ => Ok(rows),
    }
}

/// By Gauss-Jordan elimination with pivoting.
pub(super) fn inverted(mut rows: Rows) -> Option<Rows> {
    let ndim = rows.len();
    if rows[0].len() != ndim + 1 {
        return None;
    }
    // Each row becomes [factors | identity | -offset], and ends as [identity | the inverse's row].
    for (axis, row) in rows.iter_mut().enumerate() {
        let offset = row.pop()?;
        row.extend((0..ndim).map(|other| f64::from(other == axis)).chain([-offset]));
    }
    let sizes = Vec::from_iter((0..ndim).map(|axis| rows.iter().map(|row| row[axis].abs()).fold(0.0, f64::max)));
    for axis in 0..ndim {
        let best = (axis..ndim).max_by(|&a, &b| rows[a][axis].abs().total_cmp(&rows[b][axis].abs()))?;
        rows.swap(axis, best);
        if rows[axis][axis].abs() <= 1e-14 * sizes[axis] {
            return None;
        }
        let unit = Vec::from_iter(rows[axis].iter().map(|value| value / rows[axis][axis]));
        for row in &mut rows {
            let factor = row[axis];
            row.iter_mut().zip(&unit).for_each(|(value, unit)| *value -= factor * unit);
        }
        rows[axis] = unit;
    }
    Some(rows.into_iter().map(|row| row[ndim..].to_vec()).collect())
}
