//! Grids in a space of any number of dimensions, as NRRD and MetaImage describe them and ITK reads them.

use std::path::Path;

use voxlane::{Error, Result};

use crate::meta::{Vector, affine_of, normal, valid_step};

/// What takes ITK's coordinates to RAS.
pub(crate) const LPS: Vector = [-1.0, -1.0, 1.0];

/// The first three coordinates are lengths, and a fourth is time. A space of two is the plane at height 0.
pub(crate) struct Space {
    /// The step along each axis that has one, fastest first.
    pub steps: Vec<Option<Vec<f64>>>,
    pub origin: Vec<f64>,
    /// What takes the first three coordinates to RAS.
    pub signs: Vector,
}

impl Space {
    /// The letters of which an axis takes the first that is free; none if it has no step.
    pub fn candidates(&self, axis: usize) -> Option<&'static str> {
        Some(match self.steps[axis].as_deref()? {
            [0.0, 0.0, 0.0, 0.0, _, ..] => "",
            [0.0, 0.0, 0.0, _, ..] => "t",
            _ => "xyzt",
        })
    }

    /// The length of an axis's step, if that can be a spacing.
    pub fn spacing(&self, axis: usize) -> Option<f64> {
        valid_step(self.steps[axis].as_ref()?.iter().map(|value| value * value).sum::<f64>().sqrt())
    }

    fn in_ras(&self, vector: &[f64]) -> Vector {
        // Adding zero avoids a negative zero.
        std::array::from_fn(|i| vector.get(i).map_or(0.0, |value| value * self.signs[i] + 0.0))
    }

    /// The affine for axes with these `letters`, fastest first. A plane gets a thickness of 1.
    pub fn affine(&self, path: &Path, letters: &[char]) -> Result<Option<[[f64; 4]; 4]>> {
        let moves = |step: &Vec<f64>| step.len() > 3 && self.in_ras(step) != [0.0; 3];
        let mut others = letters.iter().zip(&self.steps).filter(|(letter, _)| !"xyz".contains(**letter));
        if others.any(|(_, step)| step.as_ref().is_some_and(moves)) {
            let problem = "its directions mix space and time, so that each volume lies elsewhere";
            return Err(Error::format(path, format!("{problem}; save each volume as a file of its own")));
        }
        let step = |letter| self.steps[letters.iter().position(|&own| own == letter)?].as_deref();
        let steps = ['x', 'y', 'z'].map(|letter| step(letter).map(|step| self.in_ras(step)));
        let column = |i: usize| steps[i].or_else(|| Some(normal(steps[(i + 1) % 3]?, steps[(i + 2) % 3]?)));
        let [Some(x), Some(y), Some(z)] = [0, 1, 2].map(column) else { return Ok(None) };
        let origin = Some(self.in_ras(&self.origin)).filter(|origin| origin.iter().all(|value| value.is_finite()));
        Ok(affine_of([x, y, z, origin.unwrap_or_default()]))
    }
}

/// Gives each axis, fastest first, the first of its candidates that is free, or else `q`.
pub(crate) fn assign_letters<'a>(candidates: impl IntoIterator<Item = &'a str>) -> Vec<char> {
    let mut letters = Vec::new();
    for own in candidates {
        letters.push(own.chars().find(|letter| !letters.contains(letter)).unwrap_or('q'));
    }
    letters
}
