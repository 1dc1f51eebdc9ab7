//! Olympus FluoView, whose header names ten axes, the fastest first.

use voxlane::Result;

use crate::meta::convert_length;
use crate::tiff::directory::Tiff;
use crate::tiff::image::Image;
use crate::tiff::series::{Clues, Series, unit_name};
use crate::tiff::{stacks, tag};

/// Where the first axis is described, and the bytes that each takes.
const AXES: usize = 284;
const AXIS: usize = 100;

pub(super) fn image(tiff: &Tiff<'_>) -> Result<Image> {
    let pages = stacks::main_pages(tiff)?;
    let header = tiff.page(0).pointed_to(tag::FLUOVIEW_HEADER, (AXES + 10 * AXIS) as u64)?;
    let places = || (0..10).map(|number| AXES + number * AXIS);
    let letter = |at: usize| match header.text(at, 16).to_ascii_lowercase().as_str() {
        "x" => 'x',
        "y" => 'y',
        "z" => 'z',
        "t" | "time" => 't',
        "ch" | "wavelength" => 'c',
        _ => 'm',
    };
    let outer = Vec::from_iter(places().skip(2).rev().map(|at| (letter(at), header.long(at + 16).max(1) as usize)));
    let mut series = Series::stacking(&outer, &Clues::of(tiff.page(pages[0]), "", pages.len())?);
    // The rows of a line scan are times or depths.
    series.axes.iter_mut().rfind(|axis| axis.0 == 'y').into_iter().for_each(|rows| rows.0 = letter(AXES + AXIS));

    let step = |wanted: char, convert: fn(f64, &str, &str) -> Option<f64>, unit: &str| {
        let at = places().find(|&at| letter(at) == wanted)?;
        convert(header.double(at + 28), &unit_name(&header.text(at + 36, 64))?, unit)
    };
    series.set_micrometres(['z', 'y', 'x'].map(|letter| step(letter, convert_length, "um")));
    series.set_seconds(step('t', voxlane::internal::convert_time, "s"));
    Ok(Image::of_pages(series, &pages))
}
