//! Finds the shape, axes and spacing of the stack that the pages make, by the same rules as tifffile.

use std::path::Path;

use serde_json::Value;
use voxlane::{Error, MAX_AXES, Result};

use super::page::Grid;
use super::{imagej, ome, pieces};
use crate::input::damaged;
use crate::meta::convert_length;
use crate::{Format, Meta};

/// What the first page and the number of pages tell.
pub(super) struct Clues<'a> {
    pub path: &'a Path,
    pub description: &'a str,
    pub grid: Grid,
    /// Those of the first page's size and type.
    pub pages: usize,
    pub directories: usize,
    /// Pixels per unit along y and x, as ratios.
    pub resolution: [[u32; 2]; 2],
    pub resolution_unit: u64,
}

impl Clues<'_> {
    pub fn damaged(&self, problem: impl std::fmt::Display) -> Error {
        damaged(self.path, problem)
    }
}

/// The stack.
pub(super) struct Series {
    pub format: Format,
    /// A letter and a length for each axis. Besides those of [`Meta`], `s` is a pixel's samples and `i` has no name.
    pub axes: Vec<(char, usize)>,
    /// Along t, z, y and x. One that is not a positive number counts as 1.
    pub steps: [f64; 4],
    pub unit: Option<String>,
    pub time_unit: Option<String>,
    /// The directory of each plane, if they are not simply the pages in order.
    pub directories: Option<Vec<usize>>,
}

pub(super) fn describe(clues: &Clues<'_>) -> Result<Series> {
    let text = clues.description.trim();
    if text.starts_with("ImageJ=") || text.starts_with("SCIFIO=") {
        return imagej::describe(clues);
    }
    if text.starts_with('<') && text.ends_with("OME>") {
        return ome::describe(clues);
    }
    Ok(shaped(clues).unwrap_or_else(|| Series::stacking(&[('i', clues.pages)], clues)))
}

/// The stack of a description such as `{"shape": [3, 4, 5], "axes": "ZYX"}`, if it is one and fits the pages.
fn shaped(clues: &Clues<'_>) -> Option<Series> {
    let json: Value = serde_json::from_str(clues.description).ok()?;
    let length = |len: &Value| usize::try_from(len.as_u64()?).ok().filter(|&len| len > 0);
    let shape: Vec<usize> = json["shape"].as_array()?.iter().map(length).collect::<Option<_>>()?;
    let page_axes = pieces::page_axes(&shape, &clues.grid).filter(|_| shape.len() <= MAX_AXES)?;

    let mut series = Series::stacking(&[], clues);
    let named = json["axes"].as_str().filter(|axes| axes.is_ascii() && axes.len() == shape.len());
    let letters: Vec<char> = match named {
        Some(axes) => axes.to_ascii_lowercase().chars().collect(),
        None if shape.ends_with(&series.shape()) => {
            let unnamed = std::iter::repeat_n('i', shape.len() - series.axes.len());
            unnamed.chain(series.axes.iter().map(|axis| axis.0)).collect()
        }
        None if shape.len() == 1 => vec!['x'],
        None => {
            let letter = |axis| page_axes.iter().zip("syxs".chars()).find(|(own, _)| **own == Some(axis));
            let letter = |axis| letter(axis).map_or(if axis + 1 == shape.len() { 'q' } else { 'i' }, |found| found.1);
            (0..shape.len()).map(letter).collect()
        }
    };
    // A loop that writes frame by frame describes each alone. Taking only the first would lose the rest unnoticed.
    let product = |lens: &[usize]| lens.iter().fold(1usize, |product, &len| product.saturating_mul(len));
    let described = (product(&shape) / product(&clues.grid.shape()).max(1)).max(1);
    let is_repeated = clues.pages > described && clues.pages.is_multiple_of(described) && shape.len() < MAX_AXES;
    let repeats = is_repeated.then_some(('i', clues.pages / described));
    series.axes = repeats.into_iter().chain(letters.into_iter().zip(shape)).collect();
    series.steps[0] = json["finterval"].as_f64().unwrap_or(1.0);
    series.steps[1] = json["spacing"].as_f64().unwrap_or(1.0);
    if let Some(unit) = json["unit"].as_str() {
        series.set_resolution(clues);
        series.unit = unit_name(unit);
    }
    series.time_unit = json["tunit"].as_str().and_then(unit_name);
    Some(series)
}

/// The usual short form of a unit; none for a pixel.
pub(super) fn unit_name(unit: &str) -> Option<String> {
    let name = match unit.trim() {
        "" | "pixel" | "pixels" | "reference frame" => return None,
        "micron" | "microns" | "micrometer" | "\u{b5}m" | "\u{3bc}m" | "\\u00B5m" | "\\u00b5m" => "um",
        "sec" | "second" | "seconds" => "s",
        "msec" => "ms",
        "usec" | "\u{b5}s" | "\u{3bc}s" | "\\u00B5s" => "us",
        other => other,
    };
    Some(name.into())
}

impl Series {
    /// Pages along the `outer` axes, of which those of length 1 are left out.
    pub fn stacking(outer: &[(char, usize)], clues: &Clues<'_>) -> Self {
        const NO_UNIT: u64 = 1;
        const CENTIMETRE: u64 = 3;
        let all = outer.iter().copied().chain("syxs".chars().zip(clues.grid.shape()));
        let axes = all.filter(|&(letter, len)| len != 1 || "yx".contains(letter)).collect();
        let mut series =
            Self { format: Format::Tiff, axes, steps: [1.0; 4], unit: None, time_unit: None, directories: None };
        // Dots per inch are the size of a print, not of the specimen.
        if matches!(clues.resolution_unit, NO_UNIT | CENTIMETRE) && !clues.resolution.as_flattened().contains(&0) {
            series.set_resolution(clues);
            series.unit = (clues.resolution_unit == CENTIMETRE).then(|| "cm".into());
        }
        series
    }

    pub fn set_resolution(&mut self, clues: &Clues<'_>) {
        self.steps[2..].copy_from_slice(&clues.resolution.map(|[pixels, units]| f64::from(units) / f64::from(pixels)));
    }

    /// Takes the step at `place` from its `own` unit to that of the stack, where both are known.
    pub fn convert(&mut self, place: usize, own: Option<String>) {
        let converted = own.zip(self.unit.as_ref()).and_then(|(from, to)| convert_length(self.steps[place], &from, to));
        self.steps[place] = converted.unwrap_or(self.steps[place]);
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.1).collect()
    }

    pub fn meta(&self) -> Meta {
        let mut letters = vec!['q'; self.axes.len()];
        for (given, letter) in "tczyxsiq".chars().zip("tczyxczz".chars()) {
            // An axis that stands after the rows is no stack of pages.
            let end = self.axes.iter().position(|axis| axis.0 == 'y' && letter == 'z' && given != 'z');
            let axis = self.axes[..end.unwrap_or(self.axes.len())].iter().rposition(|axis| axis.0 == given);
            if let Some(axis) = axis.filter(|_| !letters.contains(&letter)) {
                letters[axis] = letter;
            }
        }
        let step = |letter: &char| "tzyx".find(*letter).map(|place| self.steps[place]);
        let step = |letter| step(letter).filter(|step| step.is_finite() && *step > 0.0).unwrap_or(1.0);
        Meta {
            axes: letters.iter().collect(),
            spacing: letters.iter().map(step).collect(),
            unit: self.unit.clone(),
            time_unit: self.time_unit.clone().filter(|_| letters.contains(&'t')),
            ..Meta::plain(0)
        }
    }
}
