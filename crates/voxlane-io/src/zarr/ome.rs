//! The `multiscales` attribute of OME-Zarr.

use std::path::{Component, Path};

use serde_json::{Value, json};
use voxlane::Result;

use super::{axes, brief, damaged};
use crate::Meta;
use crate::meta::convert_length;

/// OME's names of units, and ours.
const LENGTHS: &[(&str, &str)] = &[
    ("meter", "m"),
    ("centimeter", "cm"),
    ("millimeter", "mm"),
    ("micrometer", "um"),
    ("micrometer", "\u{b5}m"),
    ("micrometer", "\u{3bc}m"),
    ("nanometer", "nm"),
    ("picometer", "pm"),
    ("angstrom", "angstrom"),
    ("inch", "inch"),
];
const TIMES: &[(&str, &str)] = &[
    ("hour", "h"),
    ("minute", "min"),
    ("second", "s"),
    ("millisecond", "ms"),
    ("microsecond", "us"),
    ("nanosecond", "ns"),
];

/// The first image in a group's attributes, of version 0.5 or an earlier one.
pub(super) fn image(attributes: &Value) -> Option<&Value> {
    attributes["ome"]["multiscales"].get(0).or(attributes["multiscales"].get(0))
}

/// The folder of the finest level, within the group that `file` describes.
pub(super) fn finest<'a>(file: &Path, image: &'a Value) -> Result<&'a Path> {
    let value = &image["datasets"][0]["path"];
    let is_inside = |path: &&Path| path.components().all(|part| matches!(part, Component::Normal(_)));
    let path = value.as_str().map(Path::new).filter(is_inside);
    path.ok_or_else(|| damaged(file, format!("the path of the first level cannot be {}", brief(value))))
}

/// The scale of the finest level, and its translation if it has one.
fn transform(file: &Path, image: &Value, ndim: usize) -> Result<(Vec<f64>, Option<Vec<f64>>)> {
    let (mut scale, mut shift) = (vec![1.0; ndim], None);
    let lists = [&image["datasets"][0], image].map(|owner| owner["coordinateTransformations"].as_array());
    for step in lists.into_iter().flatten().flatten() {
        let kind = step["type"].as_str().unwrap_or_default();
        if kind == "identity" {
            continue;
        }
        let values = step[kind].as_array().filter(|values| values.len() == ndim);
        match (kind, values.and_then(|values| values.iter().map(Value::as_f64).collect::<Option<Vec<_>>>())) {
            ("scale", Some(factors)) => {
                for scaled in [Some(&mut scale), shift.as_mut()].into_iter().flatten() {
                    scaled.iter_mut().zip(&factors).for_each(|(value, factor)| *value *= factor);
                }
            }
            ("translation", Some(terms)) => {
                let shift = shift.get_or_insert_with(|| vec![0.0; ndim]);
                shift.iter_mut().zip(terms).for_each(|(value, term)| *value += term);
            }
            _ => return Err(damaged(file, format!("{} is no scale or translation of {ndim} axes", brief(step)))),
        }
    }
    Ok((scale, shift))
}

/// The axes and geometry of the finest level.
pub(super) fn meta(file: &Path, image: &Value, ndim: usize) -> Result<Meta> {
    let implied = json!(["t", "c", "z", "y", "x"][5 - ndim.min(5)..]);
    let listed = image.get("axes").unwrap_or(&implied);
    let Some(listed) = listed.as_array().filter(|listed| listed.len() == ndim) else {
        return Err(damaged(file, format!("the axes {} do not fit an array of {ndim}", brief(listed))));
    };
    let letters = axes::letters(listed.iter().map(|axis| match axis["type"].as_str() {
        Some("time") => Some('t'),
        Some("channel") => Some('c'),
        _ => axis.as_str().or(axis["name"].as_str()).and_then(axes::letter),
    }));
    let unit = |letter: char, names: &[(&str, &str)]| {
        let name = listed[letters.find(letter)?]["unit"].as_str()?;
        Some(names.iter().find(|(long, _)| *long == name).map_or(name, |(_, short)| short).to_string())
    };
    let mut meta = Meta::plain(ndim);
    (meta.unit, meta.time_unit) = ("xyz".chars().find_map(|letter| unit(letter, LENGTHS)), unit('t', TIMES));
    let (mut scale, shift) = transform(file, image, ndim)?;
    let mut affine = [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];
    for (row, letter) in "xyz".chars().enumerate() {
        let Some(axis) = letters.find(letter) else { continue };
        let converted = |length: f64| match (unit(letter, LENGTHS), &meta.unit) {
            (Some(own), Some(common)) if own != *common => convert_length(length, &own, common).ok_or_else(|| {
                let problem = format!("the axes are in both {:?} and {:?}", brief(&own), brief(common));
                voxlane::Error::format(file, format!("{problem}; give them one unit"))
            }),
            _ => Ok(length),
        };
        scale[axis] = converted(scale[axis])?;
        affine[row][row] = scale[axis];
        affine[row][3] = converted(shift.as_ref().map_or(0.0, |shift| shift[axis]))?;
    }
    // Writers give a step of 0 to a time or channel axis that has none.
    let step = |(step, letter): (&f64, char)| if *step == 0.0 && "tc".contains(letter) { 1.0 } else { step.abs() };
    meta.spacing = scale.iter().zip(letters.chars()).map(step).collect();
    meta.affine = (shift.is_some() || scale.iter().any(|&step| step < 0.0)).then_some(affine);
    meta.axes = letters;
    meta.check(ndim).map_err(|_| damaged(file, format!("the scale {scale:?} or its translation cannot be right")))?;
    Ok(meta)
}

/// The group of version 0.5 whose only level is the array `level`. The axes of `meta` are in OME's order.
pub(super) fn group(meta: &Meta, level: &str) -> Value {
    let axis = |letter: char| {
        let (kind, unit, names) = match letter {
            't' => ("time", meta.time_unit.as_deref(), TIMES),
            'c' => ("channel", None, &[][..]),
            _ => ("space", meta.unit.as_deref(), LENGTHS),
        };
        match names.iter().find(|(long, short)| unit == Some(short) || unit == Some(long)) {
            Some((unit, _)) => json!({"name": letter, "type": kind, "unit": unit}),
            None => json!({"name": letter, "type": kind}),
        }
    };
    let mut steps = vec![json!({"type": "scale", "scale": meta.spacing})];
    // OME has neither rotations nor flips, and an origin without them would misplace the image.
    let is_upright = |rows: &[[f64; 4]; 4]| {
        (0..3).all(|row| (0..3).all(|i| if i == row { rows[row][i] > 0.0 } else { rows[row][i] == 0.0 }))
    };
    if let Some(rows) = meta.affine.filter(is_upright) {
        let origin = meta.axes.chars().map(|letter| "xyz".find(letter).map_or(0.0, |row| rows[row][3]));
        steps.push(json!({"type": "translation", "translation": Vec::from_iter(origin)}));
    }
    let image = json!({
        "axes": Vec::from_iter(meta.axes.chars().map(axis)),
        "datasets": [{"path": level, "coordinateTransformations": steps}],
    });
    json!({"zarr_format": 3, "node_type": "group", "attributes": {"ome": {"version": "0.5", "multiscales": [image]}}})
}
