//! The description that tifffile writes: JSON with the shape of the array.

use serde_json::Value;
use voxlane::MAX_AXES;

use super::series::{Clues, Series, unit_name};

/// The stack of a description such as `{"shape": [3, 4, 5], "axes": "ZYX"}`, if it is one and fits the pages.
pub(super) fn describe(clues: &Clues<'_>) -> Option<Series> {
    let json: Value = serde_json::from_str(clues.description).ok()?;
    let length = |len: &Value| usize::try_from(len.as_u64()?).ok().filter(|&len| len > 0);
    let shape: Vec<usize> = json["shape"].as_array()?.iter().map(length).collect::<Option<_>>()?;
    let page_axes = clues.grid.axes_in(&shape).filter(|_| shape.len() <= MAX_AXES)?;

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
    series.axes = letters.into_iter().zip(shape).collect();
    series.steps[0] = json["finterval"].as_f64().unwrap_or(1.0);
    series.steps[1] = json["spacing"].as_f64().unwrap_or(1.0);
    if let Some(unit) = json["unit"].as_str() {
        series.set_resolution(clues);
        series.unit = unit_name(unit);
    }
    series.time_unit = json["tunit"].as_str().and_then(unit_name);
    series.name = json["name"].as_str().unwrap_or_default().into();
    series.is_packed = json["truncated"] == true;
    Some(series)
}
