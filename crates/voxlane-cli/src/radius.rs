//! Lengths on the command line: voxels, or physical ones that the file's spacing turns into voxels.

use std::{fmt, str::FromStr};

use voxlane::{Error, Result};
use voxlane_io::internal::convert_length;
use voxlane_io::{Dataset, Format};

use crate::task::Task;
use crate::{axes, text};

/// A length that is finite and not negative.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Length {
    pub value: f64,
    /// `None` for voxels.
    pub unit: Option<String>,
}

impl FromStr for Length {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.trim_end_matches(char::is_alphabetic);
        let unit = Some(&text[number.len()..]).filter(|unit| !unit.is_empty());
        let refuse = |problem| Err(Error::argument("radius", problem));
        match number.trim_end().parse::<f64>() {
            Ok(_) if unit.is_some_and(|unit| convert_length(1.0, unit, "m").is_none()) => {
                refuse(format!("{text:?} has an unknown unit; use m, cm, mm, um, nm or angstrom, or none for voxels"))
            }
            Ok(value) if value.is_finite() && value >= 0.0 => Ok(Self { value, unit: unit.map(Into::into) }),
            _ => refuse(format!("{text:?} is not a length; give a finite number from 0 up, such as 3 or 2.5mm")),
        }
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", text::number(self.value, 15), self.unit.as_deref().unwrap_or_default())
    }
}

/// Radii, and the spacing in whose units they are.
pub(crate) struct Radii {
    /// One for all of the window's axes, or one each.
    pub radii: Vec<f64>,
    /// One for each of the array's axes.
    pub spacing: Vec<f64>,
}

/// Applies the `lengths` of the flag `name`, which are one for all of `axes` or one each, to a file.
pub(crate) fn resolve(
    name: &'static str,
    lengths: &[Length],
    axes: &[usize],
    file: &Dataset,
    task: &Task<'_>,
) -> Result<Radii> {
    let meta = file.meta();
    let mut spacing = vec![1.0; meta.axes.len()];
    if lengths.iter().all(|length| length.unit.is_none()) {
        return Ok(Radii { radii: lengths.iter().map(|length| length.value).collect(), spacing });
    }
    let refuse = |problem: &str| Error::argument(name, format!("{} {problem}", text::join(lengths, ",")));
    for (length, &axis) in lengths.iter().cycle().zip(axes) {
        match (&length.unit, axes::is_spatial(meta, axis)) {
            (Some(_), true) => spacing[axis] = meta.spacing[axis],
            (None, false) => {}
            // In 1,2,2mm the unit may be meant for all three.
            (None, true) => return Err(refuse("mixes voxels and lengths; put a unit on every spatial axis, or none")),
            (Some(_), false) => {
                let letter = axes::letter(meta, axis);
                return Err(refuse(&format!("puts a length on the axis {letter}; give that axis a bare number")));
            }
        }
    }
    let file_unit = match (&meta.unit, file.format()) {
        (Some(unit), _) => unit.as_str(),
        // Many writers leave the field unset, and mean this.
        (None, Format::Nifti1 | Format::Nifti2) => {
            let steps = text::join(axes::spatial(meta).iter().map(|&axis| text::number(meta.spacing[axis], 6)), " x ");
            task.warn(format_args!("the file names no unit, so its spacing of {steps} is taken to be in mm"));
            "mm"
        }
        (None, _) => {
            return Err(refuse("is a length, but the file has no unit; give --spacing, or a bare number, in voxels"));
        }
    };
    // A TIFF may give the size of a pixel and leave out the step between its pages.
    let step = |letter| meta.axes.find(letter).filter(|axis| axes.contains(axis)).map(|axis| meta.spacing[axis]);
    if matches!(file.format(), Format::Tiff | Format::OmeTiff | Format::Frames)
        && step('z') == Some(1.0)
        && step('x') != Some(1.0)
    {
        task.warn(format_args!("the step along z is 1 {file_unit}, as when a file gives none; if so, give --spacing"));
    }
    let convert = |length: &Length| match &length.unit {
        None => Ok(length.value),
        Some(unit) => convert_length(length.value, unit, file_unit)
            .ok_or_else(|| refuse(&format!("cannot be converted to {file_unit:?}; give a bare number, in voxels"))),
    };
    let radii: Vec<f64> = lengths.iter().map(convert).collect::<Result<_>>()?;
    // The slack is that of the ball's own definition.
    if name == "radius"
        && radii.iter().cycle().zip(axes).all(|(radius, &axis)| spacing[axis].powi(2) > radius.powi(2) * (1.0 + 1e-6))
    {
        let given = text::join(lengths, ",");
        task.warn(format_args!("--radius {given} is less than the spacing, so each window holds one voxel"));
    }
    Ok(Radii { radii, spacing })
}

#[cfg(test)]
mod tests {
    use super::Length;

    #[test]
    fn lengths_are_read_as_people_write_them() {
        for (text, read) in [("3", "3"), ("2.5 mm", "2.5mm"), ("1e3nm", "1000nm"), (".5\u{b5}m", "0.5\u{b5}m")] {
            assert_eq!(text.parse::<Length>().unwrap().to_string(), read);
        }
        for text in ["", "mm", "-1", "-1mm", "nan", "inf", "1e999", "3in", "3mm2"] {
            assert!(text.parse::<Length>().is_err(), "{text}");
        }
    }
}
