//! The `multiscales` attribute of OME-Zarr.

use std::path::Path;

use serde_json::{Value, json};
use voxlane::internal::standard_unit;
use voxlane::{Error, Result};

use super::node::Node;
use super::store::Place;
use super::{axes, brief, damaged};
use crate::Meta;
use crate::meta::convert_length;

/// The most levels of a pyramid that are looked at, and the most pyramids of a group.
pub(super) const MAX_LEVELS: usize = 64;

/// OME's names of the units that are written.
const LENGTHS: &[&str] =
    &["kilometer", "meter", "centimeter", "millimeter", "micrometer", "nanometer", "angstrom", "picometer", "inch"];
const TIMES: &[&str] = &["day", "hour", "minute", "second", "millisecond", "microsecond", "nanosecond"];

/// The pyramids in a group's attributes, of version 0.5 or an earlier one.
pub(super) fn images(attributes: &Value) -> &[Value] {
    attributes["ome"]["multiscales"].as_array().or(attributes["multiscales"].as_array()).map_or(&[], Vec::as_slice)
}

pub(super) fn count_levels(image: &Value) -> usize {
    image["datasets"].as_array().map_or(0, Vec::len).min(MAX_LEVELS)
}

/// The folder of a level of `image`, which `group` describes.
pub(super) fn level(group: &Node, image: &Value, number: usize) -> Result<Place> {
    let path = &image["datasets"][number]["path"];
    let missing =
        || damaged(&group.attributes_file, format!("there is no array at {}, the path of level {number}", brief(path)));
    path.as_str().and_then(|path| group.place.node(path)).ok_or_else(missing)
}

/// One level of a pyramid.
pub(super) struct Level<'a> {
    pub group: &'a Node,
    pub image: &'a Value,
    pub number: usize,
}

impl<'a> Level<'a> {
    /// The level of `group` that is the array at `place`.
    pub fn find(group: &'a Node, place: &Place) -> Option<Self> {
        let images = images(&group.attributes).iter().take(MAX_LEVELS);
        let mut all =
            images.flat_map(|image| (0..count_levels(image)).map(move |number| Self { group, image, number }));
        all.find(|own| level(group, own.image, own.number).is_ok_and(|own| own.is(place)))
    }

    /// Its axes and geometry, if its array has this shape.
    pub fn meta(&self, shape: &[usize]) -> Result<Meta> {
        let Self { group, image, number } = *self;
        let (file, datasets) = (&group.attributes_file, &image["datasets"]);
        if number == 0 || datasets[number].get("coordinateTransformations").is_some() {
            return meta(file, image, &datasets[number], shape.len());
        }
        // Before version 0.4, only its shape tells how much coarser a level is.
        let finest = Node::load(&level(group, image, 0)?)?.shape().filter(|finest| finest.len() == shape.len());
        let finest = finest.ok_or_else(|| damaged(file, format!("level {number} has other axes than the first")))?;
        let meta = meta(file, image, &datasets[0], shape.len())?;
        let step = |axis: usize| meta.spacing[axis] * coarsening(finest[axis], shape[axis]);
        meta.with_spacing(&Vec::from_iter((0..shape.len()).map(step)))
    }
}

/// The factor by which an axis was shortened from `fine` to `coarse`: a power of two if that fits.
fn coarsening(fine: usize, coarse: usize) -> f64 {
    let ratio = fine.max(1) as f64 / coarse.max(1) as f64;
    let fits = |factor: &f64| (fine as f64 / factor - coarse as f64).abs() < 1.0;
    [ratio.log2().round().exp2(), ratio.round()].into_iter().find(fits).unwrap_or(ratio)
}

/// Whether `ome` is what we would have written for `stored`, but for units that it leaves out.
pub(super) fn agrees(stored: &Meta, ome: &Meta) -> bool {
    let group = group(&[stored]);
    let image = &images(&group["attributes"])[0];
    meta(Path::new(""), image, &image["datasets"][0], stored.axes.len()).is_ok_and(|implied| {
        let (unit, time_unit) = (ome.unit.as_ref().and(implied.unit), ome.time_unit.as_ref().and(implied.time_unit));
        Meta { unit, time_unit, ..implied } == *ome
    })
}

/// The scale of the level `dataset`, and its translation if it has one. The image's own follow the level's.
fn transform(file: &Path, image: &Value, dataset: &Value, ndim: usize) -> Result<(Vec<f64>, Option<Vec<f64>>)> {
    let (mut scale, mut shift) = (vec![1.0; ndim], None);
    let lists = [dataset, image].map(|owner| owner["coordinateTransformations"].as_array());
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
            _ => {
                let problem = format!("the transformation {} is not supported", brief(step));
                return Err(Error::format(file, format!("{problem}; give a scale or translation of {ndim} numbers")));
            }
        }
    }
    Ok((scale, shift))
}

/// The axes and geometry of the level `dataset`.
fn meta(file: &Path, image: &Value, dataset: &Value, ndim: usize) -> Result<Meta> {
    let implied = json!(["t", "c", "z", "y", "x"][5 - ndim.min(5)..]);
    let listed = image.get("axes").or(image["coordinateSystems"][0].get("axes")).unwrap_or(&implied);
    let Some(listed) = listed.as_array().filter(|listed| listed.len() == ndim) else {
        return Err(damaged(file, format!("the axes {} do not fit an array of {ndim}", brief(listed))));
    };
    let letters = axes::letters(listed.iter().map(|axis| match axis["type"].as_str() {
        Some("time") => Some('t'),
        Some("channel") => Some('c'),
        _ => axis.as_str().or(axis["name"].as_str()).and_then(axes::letter),
    }));
    let unit = |letter: char| Some(standard_unit(listed[letters.find(letter)?]["unit"].as_str()?).to_owned());
    let mut meta = Meta::plain(ndim);
    (meta.unit, meta.time_unit) = ("xyz".chars().find_map(unit), unit('t'));
    let (mut scale, shift) = transform(file, image, dataset, ndim)?;
    let mut affine = [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];
    for (row, letter) in "xyz".chars().enumerate() {
        let Some(axis) = letters.find(letter) else { continue };
        let converted = |length: f64| match (unit(letter), &meta.unit) {
            (Some(own), Some(common)) if own != *common => convert_length(length, &own, common).ok_or_else(|| {
                let problem = format!("the axes are in both {:?} and {:?}", brief(&own), brief(common));
                Error::format(file, format!("{problem}; give them one unit"))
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

/// The group of version 0.5 whose levels are the arrays `0`, `1` and so on. Their axes are in OME's order.
pub(super) fn group(levels: &[&Meta]) -> Value {
    let meta = levels[0];
    let axis = |letter: char| {
        let (kind, unit, names) = match letter {
            't' => ("time", meta.time_unit.as_deref(), TIMES),
            'c' => ("channel", None, &[][..]),
            _ => ("space", meta.unit.as_deref(), LENGTHS),
        };
        match names.iter().find(|name| unit.map(standard_unit) == Some(standard_unit(name))) {
            Some(unit) => json!({"name": letter, "type": kind, "unit": unit}),
            None => json!({"name": letter, "type": kind}),
        }
    };
    let dataset =
        |(number, meta): (usize, &&Meta)| json!({"path": number.to_string(), "coordinateTransformations": steps(meta)});
    let image = json!({
        "axes": Vec::from_iter(meta.axes.chars().map(axis)),
        "datasets": Vec::from_iter(levels.iter().enumerate().map(dataset)),
    });
    json!({"zarr_format": 3, "node_type": "group", "attributes": {"ome": {"version": "0.5", "multiscales": [image]}}})
}

/// The transformations of a level.
fn steps(meta: &Meta) -> Vec<Value> {
    let mut steps = vec![json!({"type": "scale", "scale": meta.spacing})];
    // OME has neither rotations nor flips, and an origin without them would misplace the image.
    let is_upright = |rows: &[[f64; 4]; 4]| {
        (0..3).all(|row| (0..3).all(|i| if i == row { rows[row][i] > 0.0 } else { rows[row][i] == 0.0 }))
    };
    if let Some(rows) = meta.affine.filter(is_upright) {
        let origin = meta.axes.chars().map(|letter| "xyz".find(letter).map_or(0.0, |row| rows[row][3]));
        steps.push(json!({"type": "translation", "translation": Vec::from_iter(origin)}));
    }
    steps
}
