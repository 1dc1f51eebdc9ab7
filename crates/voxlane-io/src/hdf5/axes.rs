//! The axes and spacing of a dataset, from its dimension scales or from the attributes of imaging programs.

use hdf5_reader::messages::link::LinkTarget;
use serde_json::Value;
use voxlane::{Meta, Result};

use super::attributes::Attributes;
use super::element::Element;
use super::object::Object;
use super::variable::Variable;
use crate::cf::{self, Coordinate};

/// How the `NAME` of a scale starts if it has no values.
const NO_COORDINATES: &str = "This is a netCDF dimension but not a netCDF variable";

/// A dimension scale: a dataset that names an axis of others, and may hold its coordinates.
pub(super) struct Scale {
    /// Its name is that of the dimension.
    pub variable: Variable,
    pub attributes: Attributes,
}

/// The name of the object at `address` in the group of `variable` or one above it, where NetCDF keeps dimensions.
fn name_nearby(root: &Object, variable: &Variable, address: u64) -> Result<Option<String>> {
    for (end, _) in variable.name.rmatch_indices('/') {
        let Some(group) = root.find(&variable.name[..end])? else { continue };
        let is_it = |target: &LinkTarget| matches!(target, LinkTarget::Hard { address: own } if *own == address);
        let links = group.links()?;
        let found = links.iter().find(|(_, target)| is_it(target));
        if let Some((name, _)) = found.filter(|_| group.file.true_path == variable.object.file.true_path) {
            return Ok(Some(name.clone()));
        }
    }
    Ok(None)
}

/// The first scale of each axis, if it has any.
pub(super) fn scales(root: &Object, variable: &Variable, attributes: &Attributes) -> Result<Vec<Option<Scale>>> {
    let scale = |address: u64| {
        let object = Object::open(&variable.object.file, address)?;
        let attributes = object.attributes()?;
        let title = attributes.text("NAME").filter(|title| !title.is_empty() && !title.starts_with(NO_COORDINATES));
        let name = title.map(String::from).or(name_nearby(root, variable, address)?);
        Ok(Scale { variable: Variable::new(object, name.unwrap_or_default())?, attributes })
    };
    let address = |axis: usize| attributes.list("DIMENSION_LIST").get(axis)?.get(0)?.as_u64();
    (0..variable.shape.len()).map(|axis| address(axis).map(scale).transpose()).collect()
}

impl Scale {
    /// The dimension `name`, of the length `len`, with these coordinates if they are numbers and as many.
    fn coordinate(&self, name: &str, len: usize) -> Result<Coordinate> {
        let Self { variable, attributes } = self;
        let is_bare = attributes.text("NAME").is_some_and(|title| title.starts_with(NO_COORDINATES));
        if is_bare || variable.shape != [len] || !matches!(variable.element, Element::Number(_)) {
            return Ok(Coordinate::bare(name));
        }
        let file = &variable.object.file;
        let stored = variable.voxels()?.into_dataset(&[len], Meta::plain(1))?.with_stop(file.stop.clone());
        Coordinate::read(file.path(), name, stored, &attributes.0)
    }
}

/// That of the labels and scales of the axes, if there are any.
fn of_dimensions(shape: &[usize], attributes: &Attributes, scales: &[Option<Scale>]) -> Result<Option<Meta>> {
    let label = |axis: usize| attributes.list("DIMENSION_LABELS").get(axis)?.as_str().filter(|own| !own.is_empty());
    if (0..shape.len()).all(|axis| label(axis).is_none() && scales[axis].is_none()) {
        return Ok(None);
    }
    let coordinate = |axis: usize| {
        let scale = scales[axis].as_ref();
        let name = label(axis).or(scale.map(|scale| &scale.variable.name[..])).filter(|name| !name.is_empty());
        let name = name.map_or_else(|| format!("dim_{axis}"), String::from);
        scale.map_or_else(|| Ok(Coordinate::bare(&name)), |scale| scale.coordinate(&name, shape[axis]))
    };
    Ok(Some(cf::meta((0..shape.len()).map(coordinate).collect::<Result<_>>()?)))
}

/// That of the `axistags` of ilastik and VIGRA.
fn of_axistags(ndim: usize, attributes: &Attributes) -> Option<Meta> {
    let tags: Value = serde_json::from_str(attributes.text("axistags")?).ok()?;
    let tags = tags["axes"].as_array()?;
    let letter = |tag: &Value| tag["key"].as_str()?.parse().ok().filter(|&key: &char| "tczyx".contains(key));
    let step = |tag: &Value| tag["resolution"].as_f64().filter(|&step| step > 0.0).unwrap_or(1.0);
    let axes = tags.iter().map(|tag| letter(tag).unwrap_or('q')).collect();
    let meta = Meta { axes, spacing: tags.iter().map(step).collect(), ..Meta::plain(ndim) };
    meta.check(ndim).is_ok().then_some(meta)
}

/// That of a picture by HDF5's own specification of images.
fn of_picture(ndim: usize, attributes: &Attributes) -> Option<Meta> {
    let axes = match (ndim, attributes.text("IMAGE_SUBCLASS")?, attributes.text("INTERLACE_MODE")) {
        (3, "IMAGE_TRUECOLOR", Some("INTERLACE_PLANE")) => "cyx",
        (3, "IMAGE_TRUECOLOR", _) => "yxc",
        _ => return None,
    };
    Some(Meta { axes: axes.into(), ..Meta::plain(ndim) })
}

/// Applies `element_size_um`, which lists the steps along z, y and x, or along y and x.
fn with_element_size(mut meta: Meta, shape: &[usize], attributes: &Attributes) -> Meta {
    let step = |value: &Value| value.as_f64().filter(|&step| step > 0.0);
    let steps: Option<Vec<f64>> = attributes.list("element_size_um").iter().map(step).collect();
    let Some(steps) = steps.filter(|steps| (2..=3).contains(&steps.len())) else { return meta };
    if meta.is_guessed && meta.dimensions.is_none() {
        let own = if steps.len() == 2 { "yx" } else { "zyx" };
        let is_colour = shape.len() == steps.len() + 1 && shape.last() == Some(&3);
        let letters = if is_colour { format!("{own}c") } else { "q".repeat(shape.len()) + own };
        meta.axes = letters[letters.len() - shape.len()..].into();
    }
    for (letter, &step) in "xyz".chars().zip(steps.iter().rev()) {
        meta.axes.find(letter).into_iter().for_each(|axis| meta.spacing[axis] = step);
    }
    Meta { unit: Some("um".into()), is_guessed: false, ..meta }
}

pub(super) fn meta(shape: &[usize], attributes: &Attributes, scales: &[Option<Scale>]) -> Result<Meta> {
    let ndim = shape.len();
    let meta = match of_axistags(ndim, attributes).or_else(|| of_picture(ndim, attributes)) {
        Some(meta) => meta,
        None => of_dimensions(shape, attributes, scales)?.unwrap_or_else(|| Meta::guessed(ndim)),
    };
    Ok(if meta.unit.is_some() { meta } else { with_element_size(meta, shape, attributes) })
}
