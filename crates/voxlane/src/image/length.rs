//! Sizes with units, and what they come to on an image's grid.

use std::{fmt, str::FromStr};

use super::Meta;
use super::units::{convert_length, convert_time};
use crate::{Error, Result};

/// A radius, sigma or distance, such as `3mm`, `5s` or a bare number.
#[derive(Clone, Debug, PartialEq)]
pub struct Length {
    /// The number.
    pub value: f64,
    /// One of length or of time; none for a bare number.
    pub unit: Option<String>,
}

impl Length {
    /// Reads the argument `name`.
    pub fn parse(name: &'static str, text: &str) -> Result<Self> {
        let number = text.trim().trim_end_matches(char::is_alphabetic);
        let unit = Some(&text.trim()[number.len()..]).filter(|unit| !unit.is_empty());
        let is_known = |unit| convert_length(1.0, unit, "m").or(convert_time(1.0, unit, "s")).is_some();
        let problem = match number.trim_end().parse::<f64>() {
            Ok(_) if !unit.is_none_or(is_known) => {
                "has an unknown unit; use km, m, cm, mm, um, nm or angstrom, or h, min, s, ms, us or ns, or none"
            }
            Ok(value) if value.is_finite() && value >= 0.0 => return Ok(Self { value, unit: unit.map(Into::into) }),
            _ => "is not a length; give a finite number from 0 up, such as 3 or 2.5mm",
        };
        Err(Error::argument(name, format!("{text:?} {problem}")))
    }

    pub(crate) fn list(lengths: &[Self]) -> String {
        Vec::from_iter(lengths.iter().map(Self::to_string)).join(",")
    }
}

impl From<f64> for Length {
    fn from(value: f64) -> Self {
        Self { value, unit: None }
    }
}

impl FromStr for Length {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse("length", text)
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.value, self.unit.as_deref().unwrap_or_default())
    }
}

/// The lengths if any has a unit, and else none.
pub(crate) fn with_units(lengths: &[Length]) -> Vec<Length> {
    if lengths.iter().any(|length| length.unit.is_some()) { lengths.into() } else { Vec::new() }
}

/// The error for lengths with units, where there is no image to measure them on.
pub(crate) fn no_spacing(name: &'static str, lengths: &[Length]) -> Error {
    let remedy = "run it on an image through Job::plan, or give a bare number";
    Error::argument(name, format!("{} has a unit, but an array has no spacing; {remedy}", Length::list(lengths)))
}

/// Lengths along some axes of an image. A size in voxels is a value divided by its step.
pub(crate) struct InVoxels {
    /// In the image's units, one for each axis.
    pub values: Vec<f64>,
    /// The spacing of each of those axes, or 1 where the value counts voxels.
    pub steps: Vec<f64>,
    /// Between each two of those axes.
    pub cosines: Vec<Vec<f64>>,
}

impl InVoxels {
    /// Applies the argument `name`, which has one of `lengths` for all `axes` or one each.
    pub fn new(
        name: &'static str,
        lengths: &[Length],
        axes: &[usize],
        meta: &Meta,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let refuse = |problem: &str| Error::argument(name, format!("{} {problem}", Length::list(lengths)));
        if ![1, axes.len()].contains(&lengths.len()) {
            return Err(refuse(&format!("does not fit {} axes; give one for all or one each", axes.len())));
        }
        let each = Vec::from_iter(lengths.iter().cycle().zip(axes.iter().copied()));
        let in_space = |&(length, axis): &(&Length, usize)| length.unit.is_some() && meta.is_spatial(axis);
        let mut found = Self { values: Vec::new(), steps: Vec::new(), cosines: Vec::new() };
        for &(length, axis) in &each {
            let (letter, step) = (meta.letter(axis), meta.spacing[axis]);
            let Some(unit) = length.unit.as_deref() else {
                // In 1,2,2mm the unit may be meant for all three.
                if meta.is_spatial(axis) && each.iter().any(in_space) {
                    return Err(refuse("mixes voxels and lengths; put a unit on every spatial axis, or none"));
                }
                found.push(length.value, 1.0);
                continue;
            };
            let is_time = convert_time(1.0, unit, "s").is_some();
            let (own, convert): (_, fn(f64, &str, &str) -> _) = match (is_time, letter) {
                (true, 't') => (meta.time_unit.as_deref(), convert_time),
                (false, 'z' | 'y' | 'x') => (meta.unit.as_deref().or(meta.usual_unit), convert_length),
                (true, _) => return Err(refuse(&format!("puts a time on the axis {letter}; name t in axes="))),
                _ => return Err(refuse(&format!("puts a length on the axis {letter}; give that axis a bare number"))),
            };
            let own = own.ok_or_else(|| {
                refuse(
                    "is a length, but the input has no unit; give the image its spacing with a unit, or give a bare number",
                )
            })?;
            let value = convert(length.value, unit, own);
            found.push(
                value.ok_or_else(|| refuse(&format!("cannot be converted to {own:?}; give a bare number")))?,
                step,
            );
        }
        let measured = Vec::from_iter(each.iter().filter(|own| in_space(own)).map(|(_, axis)| *axis));
        let cosine = |a: usize, b: usize| if measured.contains(&a) && a != b { meta.cosine(a, b) } else { 0.0 };
        found.cosines = axes.iter().map(|&a| axes.iter().map(|&b| cosine(a, b)).collect()).collect();
        warnings.extend(Self::doubt(meta, &measured).filter(|doubt| !warnings.contains(doubt)));
        Ok(found)
    }

    fn push(&mut self, value: f64, step: f64) {
        self.values.push(value);
        self.steps.push(step);
    }

    /// Refuses a grid whose axes are not at right angles, for a filter that takes them one by one.
    pub fn check_upright(&self, name: &'static str) -> Result<()> {
        // Below this, a round filter is off by under a percent.
        let Some(cosine) = self.cosines.iter().flatten().find(|cosine| cosine.abs() > 0.01) else { return Ok(()) };
        let problem = format!(
            "the grid is sheared by {:.1} degrees, so this filter would not be round",
            cosine.abs().asin().to_degrees()
        );
        Err(Error::argument(name, format!("{problem}; resample the image to an upright grid, or give a bare number")))
    }

    /// Why the spacing of these axes may not be what the user thinks.
    pub fn doubt(meta: &Meta, axes: &[usize]) -> Option<String> {
        let step = |letter| axes.iter().find(|&&axis| meta.letter(axis) == letter).map(|&axis| meta.spacing[axis]);
        match (&meta.unit, meta.usual_unit) {
            _ if axes.is_empty() => None,
            (None, Some(unit)) => {
                let steps =
                    Vec::from_iter(axes.iter().map(|&axis| (meta.spacing[axis] as f32).to_string())).join(" x ");
                Some(format!("the file names no unit, so its spacing of {steps} is taken to be in {unit}"))
            }
            // A TIFF may give the size of a pixel and leave out the step between its pages.
            (Some(unit), None) if meta.affine.is_none() && step('z') == Some(1.0) && step('x') != Some(1.0) => Some(
                format!("the step along z is 1 {unit}, as when a file gives none; if so, give the image its spacing"),
            ),
            _ => None,
        }
    }
}
