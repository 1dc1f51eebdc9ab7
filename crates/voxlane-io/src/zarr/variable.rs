//! An array as a variable of xarray's, with its coordinates and the attributes of the CF conventions.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use voxlane::{Result, Source};

use super::node::Node;
use super::{array, axes, texts};
use crate::cf::{self, Attributes, Coordinate};
use crate::{Dataset, Format, Meta, OpenOptions};

/// The attributes that name other variables of the group, which only describe this one.
const REFERENCES: [&str; 4] = ["coordinates", "bounds", "climatology", "grid_mapping"];
/// These mean what CF says also on an array without dimensions. A lone `scale_factor` may be that of a pyramid.
const UNAMBIGUOUS: [&str; 4] = ["add_offset", "_FillValue", "missing_value", "_Unsigned"];

/// The names of the arrays in a group that `node`, which is that group or one of them, shows to be no images.
pub(super) fn auxiliaries(node: &Node) -> impl Iterator<Item = String> {
    let referred = REFERENCES.iter().filter_map(|name| node.attributes[name].as_str()).flat_map(str::split_whitespace);
    let own = node.place.path.file_name().and_then(|name| name.to_str());
    let is_single = node.shape().is_some_and(|shape| shape.is_empty());
    let is_auxiliary = is_single || texts::are_in(node) || node.dimension_names() == Some(vec![own]);
    referred.chain(own.filter(|_| node.is_array && is_auxiliary)).map(|name| name.trim_end_matches(':').into())
}

/// Whether the `fill_value` stands for no data, as it does where xarray writes version 2. Other writers name
/// dimensions in the same way, and fill with 0 by default, but xarray writes no array outside a group.
pub(super) fn fill_is_missing(array: &Node) -> bool {
    let is_named = array.json["zarr_format"] == 2 && array.attributes.get("_ARRAY_DIMENSIONS").is_some();
    is_named && (array.json["fill_value"].as_f64() != Some(0.0) || array.place.parent().is_some())
}

fn attributes(array: &Node) -> Attributes {
    let mut attributes = array.attributes.as_object().cloned().unwrap_or_default();
    // In version 3 xarray gives the bytes of a float.
    let bytes = array.attributes["_FillValue"].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
    if let Some(bytes) = bytes.and_then(|bytes| bytes.try_into().ok()) {
        attributes.insert("_FillValue".into(), format!("{:e}", f64::from_le_bytes(bytes)).into());
    }
    attributes
}

/// The values that the numbers of `array`, which are `stored`, stand for.
pub(super) fn decoded(array: &Node, stored: Dataset, fill_is_missing: bool, options: &OpenOptions) -> Result<Dataset> {
    let mut attributes = attributes(array);
    let is_variable =
        array.dimension_names().is_some() || UNAMBIGUOUS.iter().any(|&name| attributes.contains_key(name));
    if !is_variable || stored.dtype() == voxlane::DType::Bool {
        return Ok(stored);
    }
    if fill_is_missing {
        attributes.entry("_FillValue").or_insert_with(|| array.json["fill_value"].clone());
    }
    let meaning = cf::meaning(&array.attributes_file, &attributes, stored.dtype())?;
    let has_gaps = meaning.missing.iter().any(|number| !number.to_f64().is_nan());
    let changes = has_gaps || meaning.scale.is_some() || meaning.valid_min.or(meaning.valid_max).is_some();
    meaning.apply(&array.attributes_file, if changes { stored.with_part(" decoded") } else { stored }, options)
}

/// The variable that has the coordinates along a dimension, in the group of `array` or one above it.
fn find_coordinate(array: &Node, name: &str, len: usize) -> Result<Option<Node>> {
    let Some(place) = array.ancestors().find_map(|group| group.node(name)) else { return Ok(None) };
    let is_it = |node: &Node| node.shape() == Some(vec![len]) && node.dimension_names() == Some(vec![Some(name)]);
    Ok(Some(Node::load(&place)?).filter(is_it))
}

fn read_coordinate(variable: &Node, name: &str, options: &OpenOptions) -> Result<Coordinate> {
    let attributes = attributes(variable);
    if array::dtype(&variable.json).is_none() {
        let texts = texts::read(variable, &options.stop)?;
        return Ok(
            texts.map_or_else(|| Coordinate::bare(name), |texts| Coordinate::of_texts(name, &texts, &attributes))
        );
    }
    let stored = variable.open(Format::Zarr, |ndim| Ok(Meta::plain(ndim)), options)?.for_last_read();
    Coordinate::read(&variable.attributes_file, name, stored, &attributes)
}

/// The axes and spacing of an array that has coordinates. Their folders are added to `read`.
pub(super) fn meta(array: &Node, read: &mut Vec<PathBuf>, options: &OpenOptions) -> Result<Option<Meta>> {
    let names = array.dimension_names().and_then(|names| names.into_iter().collect::<Option<Vec<_>>>());
    let mut coordinates = Vec::new();
    for (name, len) in names.into_iter().flatten().zip(array.shape().unwrap_or_default()) {
        let coordinate = match find_coordinate(array, name, len)? {
            Some(variable) => {
                read.push(variable.place.path.clone());
                read_coordinate(&variable, name, options)?
            }
            None => Coordinate::bare(name),
        };
        coordinates.push(coordinate.or_along(axes::letter(name)));
    }
    Ok((!read.is_empty()).then(|| cf::meta(coordinates)))
}
