//! OME-TIFF's description: an XML document that lists images, and the files and pages of their planes.

mod files;
mod modulo;
mod planes;
mod write;

use std::path::Path;

use roxmltree::Node;
use voxlane::{Channel, DType, Error, Result};

use self::files::Files;
use super::image::{Image, Opened};
use super::series::{Clues, Series, unit_name};
use super::xml::{self, children};
use super::{directory, stacks};
use crate::Format;
use crate::input::{Input, damaged};

pub(super) use self::write::description;

/// The most bytes of a companion file.
const MAX_COMPANION: usize = 256 << 20;

pub(super) fn recognises(description: &str) -> bool {
    let text = description.trim();
    // A comment may follow the document.
    let document = text.rsplit_once("<!--").filter(|_| text.ends_with("-->")).map_or(text, |parts| parts.0.trim_end());
    text.starts_with('<') && ["</OME>", ":OME>"].iter().any(|end| document.ends_with(end))
}

pub(super) fn is_companion(head: &[u8]) -> bool {
    head.starts_with(b"<") && head.windows(5).any(|word| word == b"<OME ")
}

pub(super) fn companion_text(input: &Input) -> Result<String> {
    Ok(directory::text(&input.head(MAX_COMPANION)?))
}

fn count(path: &Path, node: Node<'_, '_>, name: &str) -> Result<Option<usize>> {
    let invalid = |text: &str| damaged(path, format!("the OME-XML has {name}=\"{text:.24}\""));
    node.attribute(name).map(|text| text.trim().parse().map_err(|_| invalid(text))).transpose()
}

/// The `Pixels` of each image, without thumbnails and the photographs of a slide's label and outline.
fn images<'a, 'x>(root: Node<'a, 'x>) -> Vec<Node<'a, 'x>> {
    let mut all = Vec::from_iter(children(root, "Image").flat_map(|image| children(image, "Pixels")));
    let is_named =
        |pixels: &Node<'_, '_>, names: &[&str]| names.iter().any(|own| name(*pixels).eq_ignore_ascii_case(own));
    let is_slide = all.iter().any(|pixels| is_named(pixels, &["macro image"]));
    let aside: &[&str] = &["thumbnail", "thumbnail image", "macro image", "label image"][..3 + usize::from(is_slide)];
    let has_planes = |pixels: &Node<'_, '_>| children(*pixels, "TiffData").next().is_some();
    if all.iter().any(has_planes) {
        all.retain(has_planes);
    }
    if !all.iter().all(|pixels| is_named(pixels, aside)) {
        all.retain(|pixels| !is_named(pixels, aside));
    }
    all
}

fn name<'a>(pixels: Node<'a, '_>) -> &'a str {
    pixels.parent().and_then(|image| image.attribute("Name")).unwrap_or_default()
}

/// The axes along which the pages lie, slowest first, if each page has so many `samples`.
fn outer_axes(path: &Path, pixels: Node<'_, '_>, samples: usize) -> Result<Vec<(char, usize)>> {
    let order = pixels.attribute("DimensionOrder").and_then(|order| order.strip_prefix("XY"));
    let order = order.filter(|order| order.len() == 3 && "ZCT".chars().all(|letter| order.contains(letter)));
    let axis = |letter: char| {
        let len = count(path, pixels, &format!("Size{letter}"))?.unwrap_or(1);
        // SizeC counts the samples of a page too.
        Ok((letter.to_ascii_lowercase(), len.div_ceil(if letter == 'C' { samples } else { 1 })))
    };
    order.ok_or_else(|| damaged(path, "the OME-XML has no valid DimensionOrder"))?.chars().rev().map(axis).collect()
}

/// An image as it is offered, for which none of its files is opened.
fn listed(path: &Path, pixels: Node<'_, '_>) -> Result<crate::Series> {
    let mut shape = Vec::from_iter(outer_axes(path, pixels, 1)?.iter().map(|axis| axis.1).filter(|&len| len != 1));
    for name in ["SizeY", "SizeX"] {
        shape.extend(count(path, pixels, name)?);
    }
    let dtype = match pixels.attribute("Type").unwrap_or_default() {
        "float" => DType::F32.to_string(),
        "double" => DType::F64.to_string(),
        other => other.replace("uint", "u").replace("int", "i"),
    };
    Ok(crate::Series::of_array(name(pixels), &shape, dtype))
}

fn describe(clues: &Clues<'_>, pixels: Node<'_, '_>) -> Result<Series> {
    let outer = outer_axes(clues.path, pixels, clues.grid.planes * clues.grid.samples)?;
    let mut series = Series::stacking(&modulo::split(clues.path, pixels, outer)?, clues);
    series.format = Format::OmeTiff;
    // A colour is red, green, blue and alpha in one signed integer.
    let color = |text: &str| (text.trim().parse::<i64>().ok()? as u32).to_be_bytes().first_chunk().copied();
    let channel = |node: Node<'_, '_>| Channel {
        name: node.attribute("Name").map(Into::into),
        color: node.attribute("Color").and_then(color),
    };
    let channels = Vec::from_iter(children(pixels, "Channel").map(channel));
    series.channels = if channels.iter().all(|own| *own == Channel::default()) { Vec::new() } else { channels };
    let measure = |name: &str, default: &str| {
        let step = pixels.attribute(name).and_then(|text| text.trim().parse::<f64>().ok());
        let unit = pixels.attribute(format!("{name}Unit").as_str()).unwrap_or(default);
        (step.unwrap_or(1.0), step.and_then(|_| unit_name(unit)))
    };
    (series.steps[0], series.time_unit) = measure("TimeIncrement", "s");
    let sizes = ["PhysicalSizeZ", "PhysicalSizeY", "PhysicalSizeX"].map(|name| measure(name, "um"));
    series.unit = sizes.iter().rev().find_map(|size| size.1.clone());
    for (place, (step, unit)) in (1..).zip(sizes) {
        series.steps[place] = step;
        series.convert(place, unit);
    }
    Ok(series)
}

/// The stack of a description of one image.
pub(super) fn lone_series(clues: &Clues<'_>) -> Result<Series> {
    let document = xml::parse(clues.path, "the OME-XML", clues.description)?;
    let pixels = images(document.root_element()).pop();
    describe(clues, pixels.ok_or_else(|| clues.damaged("the OME-XML describes no image"))?)
}

/// The image that the caller has asked for, of those that `text` describes or points to.
pub(super) fn choose(opened: Opened<'_>, text: &str) -> Result<Image> {
    let path = &opened.input.path;
    let own = xml::parse(path, "the OME-XML", text)?;
    let mut files = Files::new(opened, own.root_element().attribute("UUID"));
    let Some(pointer) = children(own.root_element(), "BinaryOnly").next() else {
        return choose_in(opened, own.root_element(), files);
    };
    let text = files.description(pointer.attribute("MetadataFile").unwrap_or_default())?;
    choose_in(opened, xml::parse(path, "the OME-XML of its set", &text)?.root_element(), files)
}

fn choose_in(opened: Opened<'_>, root: Node<'_, '_>, mut files: Files<'_>) -> Result<Image> {
    let path = &opened.input.path;
    let images = images(root);
    if images.is_empty() {
        return Err(damaged(path, "the OME-XML describes no image"));
    }
    files.survey(root);
    let mut offered: Vec<_> = images.iter().map(|pixels| listed(path, *pixels)).collect::<Result<_>>()?;
    let mut appended = appended(opened, root, &files)?;
    offered.extend(appended.iter().map(|image| image.series.listed()));
    let chosen = opened.options.choice.series(path, offered)?;
    let Some(&pixels) = images.get(chosen) else { return Ok(appended.swap_remove(chosen - images.len())) };
    if images.len() > 1 && children(pixels, "TiffData").next().is_none() {
        return Err(Error::format(path, "the OME-XML does not say which pages its images have; export it again"));
    }
    let first = planes::first(pixels, &mut files)?;
    let series = opened.visit(first.file.as_deref(), |tiff| {
        let clues = Clues::of(tiff.page(first.directory), "", 1)?;
        describe(&clues, pixels)
    })?;
    let outer = outer_axes(path, pixels, series.grid.planes * series.grid.samples)?;
    let planes = planes::all(pixels, &outer, &mut files)?;
    Ok(Image { set: files.existing(), ..Image::new(series, planes) })
}

/// The pages that were added to a lone file after those that it describes, and are like them.
fn appended(opened: Opened<'_>, root: Node<'_, '_>, files: &Files<'_>) -> Result<Vec<Image>> {
    let Some(tiff) = opened.tiff.filter(|_| files.is_alone()) else { return Ok(Vec::new()) };
    let end = planes::end(tiff, root)?;
    if !(1..tiff.directories.len()).contains(&end) {
        return Ok(Vec::new());
    }
    let mut groups = stacks::groups(tiff, end - 1)?;
    groups.truncate(1);
    groups.iter_mut().for_each(|group| group.pages.retain(|&page| page >= end));
    groups.retain(|group| !group.is_reduced && !group.pages.is_empty());
    stacks::images(tiff, groups)
}
