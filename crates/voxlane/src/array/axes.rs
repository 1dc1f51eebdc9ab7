//! Arguments that name an array's axes, or give a value for each.

use super::shape_text;
use crate::{Error, Result};

/// The axes that the argument `name` lists, as indices from 0.
pub(crate) fn axis_numbers(name: &'static str, asked: &[isize], shape: &[usize]) -> Result<Vec<usize>> {
    let ndim = shape.len() as isize;
    let number = |&axis: &isize| {
        if (-ndim..ndim).contains(&axis) {
            return Ok(axis.rem_euclid(ndim) as usize);
        }
        let remedy = if ndim == 0 { "leave it out".into() } else { format!("use 0 to {}", ndim - 1) };
        Err(Error::argument(name, format!("the array {} has no axis {axis}; {remedy}", shape_text(shape))))
    };
    asked.iter().map(number).collect()
}

/// The spacing along each of a job's `axes`.
pub(crate) fn spacing(given: Option<&[f64]>, axes: &[usize], ndim: usize) -> Result<Vec<f64>> {
    let given = given.unwrap_or(&[1.0]);
    let spacing: Vec<f64> = match given.len() {
        1 => vec![given[0]; axes.len()],
        len if len == ndim => axes.iter().map(|&axis| given[axis]).collect(),
        len if len == axes.len() => given.to_vec(),
        len => {
            let remedy = format!("give one for each of the array's {ndim} axes, or of the {} in use", axes.len());
            return Err(Error::argument("spacing", format!("{given:?} has {len} values; {remedy}")));
        }
    };
    if !spacing.iter().all(|step| step.is_finite() && *step > 0.0) {
        return Err(Error::argument("spacing", format!("{given:?} will not do; use finite numbers above 0")));
    }
    Ok(spacing)
}
