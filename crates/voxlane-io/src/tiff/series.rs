//! The shape, axes and spacing of a stack of pages, by the same rules as tifffile's.

use std::path::Path;

use voxlane::internal::standard_unit;
use voxlane::{Channel, Error, Result};

use super::directory::Tags;
use super::grid::Grid;
use super::tag;
use crate::input::damaged;
use crate::meta::{convert_length, valid_step};
use crate::{Format, Meta};

/// What the first page and the number of pages tell.
pub(super) struct Clues<'a> {
    pub path: &'a Path,
    pub description: &'a str,
    pub grid: Grid,
    /// Those of the first page's size and type.
    pub pages: usize,
    /// Pixels per unit along y and x, as ratios.
    pub resolution: [[u32; 2]; 2],
    pub resolution_unit: u64,
}

impl<'a> Clues<'a> {
    pub fn of(first: Tags<'a>, description: &'a str, pages: usize) -> Result<Self> {
        const INCH: u64 = 2;
        Ok(Self {
            path: &first.tiff.input.path,
            description,
            grid: Grid::parse(first)?,
            pages,
            resolution: [first.ratio(tag::Y_RESOLUTION)?, first.ratio(tag::X_RESOLUTION)?],
            resolution_unit: first.number(tag::RESOLUTION_UNIT, INCH)?,
        })
    }

    pub fn damaged(&self, problem: impl std::fmt::Display) -> Error {
        damaged(self.path, problem)
    }
}

/// The stack.
#[derive(Clone)]
pub(super) struct Series {
    pub format: Format,
    pub name: String,
    /// A letter and a length for each axis. Besides those of [`Meta`], `s` is a pixel's samples and `i` has no name.
    /// Any other letter is an axis that is known to be none of these.
    pub axes: Vec<(char, usize)>,
    /// That of the first page.
    pub grid: Grid,
    /// Along t, z, y and x. One that is not a positive number counts as 1.
    pub steps: [f64; 4],
    pub unit: Option<String>,
    pub time_unit: Option<String>,
    pub channels: Vec<Channel>,
    /// Whether only the first plane has a directory, and the others come right after its pixels.
    pub is_packed: bool,
}

/// The usual short form of a unit, in which ImageJ may have escaped letters; none for a pixel.
pub(super) fn unit_name(unit: &str) -> Option<String> {
    let unescaped = serde_json::from_str::<String>(&format!("\"{unit}\""));
    let name = standard_unit(unescaped.as_deref().unwrap_or(unit).trim());
    (!matches!(name, "" | "pixel" | "pixels" | "reference frame")).then(|| name.into())
}

impl Series {
    /// Pages along the `outer` axes, of which those of length 1 are left out.
    pub fn stacking(outer: &[(char, usize)], clues: &Clues<'_>) -> Self {
        const NO_UNIT: u64 = 1;
        const CENTIMETRE: u64 = 3;
        let all = outer.iter().copied().chain("syxs".chars().zip(clues.grid.shape()));
        let axes = all.filter(|&(letter, len)| len != 1 || "yx".contains(letter)).collect();
        let mut series = Self {
            format: Format::Tiff,
            name: String::new(),
            axes,
            grid: clues.grid,
            steps: [1.0; 4],
            unit: None,
            time_unit: None,
            channels: Vec::new(),
            is_packed: false,
        };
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

    /// Sets those steps along z, y and x that are given, in micrometres. The others are converted, or else are 1.
    pub fn set_micrometres(&mut self, steps: [Option<f64>; 3]) {
        let steps = steps.map(|step| step.and_then(valid_step));
        if steps == [None; 3] {
            return;
        }
        let unit = self.unit.replace("um".into());
        for (place, step) in (1..).zip(steps) {
            let converted =
                unit.as_ref().filter(|_| place > 1).and_then(|from| convert_length(self.steps[place], from, "um"));
            self.steps[place] = step.or(converted).unwrap_or(1.0);
        }
    }

    /// Sets the step in time, if it is one.
    pub fn set_seconds(&mut self, step: Option<f64>) {
        if let Some(step) = step.and_then(valid_step) {
            self.steps[0] = step;
            self.time_unit = Some("s".into());
        }
    }

    /// How many pages it takes.
    pub fn pages(&self) -> usize {
        self.axes.iter().fold(1usize, |count, axis| count.saturating_mul(axis.1)) / self.grid.elements()
    }

    /// The same stack in smaller pages, which cover the same extent.
    pub fn reduced(&self, grid: Grid) -> Self {
        let mut series = Self { grid, ..self.clone() };
        let [_, rows, columns, _] = self.grid.axes_in(&self.shape()).unwrap_or_default();
        for (axis, len) in [(rows, grid.height), (columns, grid.width)] {
            let Some((letter, full)) = axis.map(|axis| &mut series.axes[axis]) else { continue };
            if let Some(step) = "tzyx".find(*letter).map(|place| &mut series.steps[place]) {
                *step = valid_step(*step).unwrap_or(1.0) * (*full as f64 / len as f64);
            }
            *full = len;
        }
        series
    }

    /// As it is offered to choose from.
    pub fn listed(&self) -> crate::Series {
        crate::Series::of_array(&self.name, &self.shape(), self.grid.dtype)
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
        let step = |letter| step(letter).and_then(valid_step).unwrap_or(1.0);
        Meta {
            axes: letters.iter().collect(),
            spacing: letters.iter().map(step).collect(),
            unit: self.unit.clone(),
            time_unit: self.time_unit.clone().filter(|_| letters.contains(&'t')),
            channels: self.channels.clone(),
            ..Meta::plain(0)
        }
    }
}
