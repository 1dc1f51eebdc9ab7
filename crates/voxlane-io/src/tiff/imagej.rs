//! ImageJ's description: lines of the form `key=value`.

use voxlane::{DType, Error, Result};

use super::flavour::Stack;
use super::series::{Clues, Series, unit_name};
use super::values::Calibration;

pub(super) fn recognises(description: &str) -> bool {
    ["ImageJ=", "SCIFIO="].iter().any(|start| description.trim_start().starts_with(start))
}

fn value<'a>(description: &'a str, key: &str) -> Option<&'a str> {
    description.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
}

/// The function that takes stored numbers to values. ImageJ has one only for grey integers of up to 16 bits.
pub(super) fn calibration(clues: &Clues<'_>) -> Result<Option<Calibration>> {
    const NONE: &str = "20";
    let value = |key: &str| value(clues.description, key).map(str::trim);
    let dtype = clues.grid.dtype;
    let has_function = matches!(dtype, DType::U8 | DType::U16 | DType::I16) && clues.grid.samples == 1;
    let Some(function) = value("cf").filter(|&function| has_function && function != NONE) else { return Ok(None) };
    let coefficient = |index: usize| value(&format!("c{index}"))?.parse::<f64>().ok().filter(|c| c.is_finite());
    let coefficients = Vec::from_iter((0..5).map_while(coefficient));
    // ImageJ shifts signed numbers to unsigned ones before it applies the function.
    let shift = if dtype == DType::I16 { 32768.0 } else { 0.0 };
    let line = |intercept: f64, slope: f64| Some(Calibration::Line { slope, intercept: intercept + slope * shift });
    let calibration = match (function, &coefficients[..]) {
        _ if value("zeroclip") == Some("true") => None,
        ("0", &[intercept]) => line(intercept, 1.0),
        ("0", &[intercept, slope, ..]) => line(intercept, slope),
        _ if dtype == DType::I16 => None,
        ("1", [_, _, _]) | ("2", [_, _, _, _]) | ("3", [_, _, _, _, _]) => Some(Calibration::Polynomial(coefficients)),
        ("4", &[factor, rate, ..]) => Some(Calibration::Exponential { factor, rate }),
        _ => None,
    };
    calibration.map(Some).ok_or_else(|| {
        let problem = format!("ImageJ's calibration function cf={function:.8} is not supported");
        Error::format(clues.path, format!("{problem}; apply it in ImageJ with Image > Type > 32-bit, and save again"))
    })
}

pub(super) fn describe(clues: &Clues<'_>) -> Result<Series> {
    let value = |key: &str| value(clues.description, key);
    let count = |key: &str| match value(key).map(str::trim) {
        None => Ok(1),
        Some(text) => text.parse().ok().filter(|&count: &usize| count > 0).ok_or_else(|| {
            clues.damaged(format!("the ImageJ description has {key}={}", text.chars().take(24).collect::<String>()))
        }),
    };
    let (frames, slices, mut channels, images) =
        (count("frames")?, count("slices")?, count("channels")?, count("images")?);
    let grid = &clues.grid;
    // The channels may be the samples of each page.
    if channels == grid.planes || (channels == grid.samples && images == frames.saturating_mul(slices)) {
        channels = 1;
    }
    let is_order = |order: &&str| order.len() == 3 && "czt".chars().all(|letter| order.contains(letter));
    let order = value("order").filter(is_order).unwrap_or("czt");
    let length = |letter| match letter {
        't' => (letter, frames),
        'z' => (letter, slices),
        _ => (letter, channels),
    };
    let outer: Vec<_> = match (frames, slices, channels) {
        (1, 1, 1) if clues.pages > 1 || grid.planes > 1 => vec![('i', clues.pages)],
        (1, 1, 1) => vec![('i', images)],
        _ => order.chars().rev().map(length).collect(),
    };

    let mut series = Series::stacking(&outer, clues);
    let number = |key| value(key).and_then(|text| text.trim().parse::<f64>().ok());
    series.steps[0] = number("finterval").unwrap_or(1.0);
    series.steps[1] = number("spacing").map_or(1.0, f64::abs);
    if let Some(unit) = value("unit") {
        series.set_resolution(clues);
        series.unit = unit_name(unit);
    }
    series.convert(1, value("zunit").and_then(unit_name));
    series.convert(2, value("yunit").and_then(unit_name));
    series.time_unit = number("finterval").and_then(|_| unit_name(value("tunit").unwrap_or("s")));
    Ok(series)
}

/// The description of a stack whose pages are in the order t, z, c.
pub(super) fn description(stack: &Stack<'_>) -> String {
    let ascii = |unit: &str| -> String {
        let escape = |c: char| if matches!(c, ' '..='~') { c.into() } else { format!("\\u{:04X}", u32::from(c)) };
        unit.replace("angstrom", "\u{c5}").chars().map(escape).collect()
    };
    let mut lines = vec!["ImageJ=1.11a".into(), format!("images={}", stack.pages)];
    for (key, letter) in [("channels", 'c'), ("slices", 'z'), ("frames", 't')] {
        if stack.len(letter) > 1 {
            lines.push(format!("{key}={}", stack.len(letter)));
        }
    }
    lines.push("hyperstack=true".into());
    if stack.grid.samples == 1 {
        lines.push("mode=grayscale".into());
    }
    // Without a unit, ImageJ ignores the resolution.
    lines.push(format!("unit={}", ascii(stack.meta.unit.as_deref().unwrap_or("pixel"))));
    lines.extend(stack.step('z').map(|step| format!("spacing={step}")));
    if let Some(step) = stack.step('t').filter(|&step| step != 1.0 || stack.meta.time_unit.is_some()) {
        lines.push(format!("finterval={step}"));
        lines.extend(
            stack.meta.time_unit.as_deref().filter(|&unit| unit != "s").map(|unit| format!("tunit={}", ascii(unit))),
        );
    }
    lines.join("\n") + "\n"
}
