//! OME-TIFF's description: an XML document, of which the first image is read.

use roxmltree::{Document, Node};
use voxlane::{DType, Error, Result};

use super::flavour::Stack;
use super::series::{Clues, Series, unit_name};
use crate::Format;

/// The XML parser recurses, so deeper documents could overflow the stack.
const MAX_DEPTH: usize = 64;

fn children<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

fn is_too_deep(mut xml: &str) -> bool {
    let mut depth = 0usize;
    while let Some((_, rest)) = xml.split_once('<') {
        let unparsed = [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")];
        if let Some((inside, end)) = unparsed.iter().find_map(|(start, end)| Some((rest.strip_prefix(start)?, end))) {
            xml = inside.split_once(end).map_or("", |parts| parts.1);
            continue;
        }
        let mut quote = None;
        let is_end = |c: char| {
            quote = if quote == Some(c) { None } else { quote.or(Some(c).filter(|c| matches!(c, '"' | '\''))) };
            c == '>' && quote.is_none()
        };
        let tag;
        (tag, xml) = rest.split_once(is_end).unwrap_or((rest, ""));
        depth = if tag.starts_with('/') { depth.saturating_sub(1) } else { depth + usize::from(!tag.ends_with('/')) };
        if depth > MAX_DEPTH {
            return true;
        }
    }
    false
}

fn count(clues: &Clues<'_>, node: Node<'_, '_>, name: &str) -> Result<Option<usize>> {
    let invalid =
        |text: &str| clues.damaged(format!("the OME-XML has {name}={:?}", text.chars().take(24).collect::<String>()));
    node.attribute(name).map(|text| text.trim().parse().map_err(|_| invalid(text))).transpose()
}

/// Refuses an image whose planes or description are in other files.
fn check_alone(clues: &Clues<'_>, root: Node<'_, '_>, pixels: Option<Node<'_, '_>>) -> Result<()> {
    let files =
        pixels.into_iter().flat_map(|pixels| children(pixels, "TiffData")).flat_map(|data| children(data, "UUID"));
    let files: Vec<Node<'_, '_>> = files.collect();
    // A lone file may have been renamed, so its name says nothing.
    let own = root.attribute("UUID").or_else(|| files.first()?.text()).map(str::trim);
    let other = files.iter().find(|file| file.text().map(str::trim) != own).map(|file| file.attribute("FileName"));
    let Some(name) = other.or_else(|| children(root, "BinaryOnly").next().map(|only| only.attribute("MetadataFile")))
    else {
        return Ok(());
    };
    let problem = format!("this OME-TIFF is one of a set of files, with {:?}", name.unwrap_or("others"));
    Err(Error::format(clues.path, format!("{problem}; join them into one, for example with Bio-Formats' bfconvert")))
}

/// The directory of each plane along the `outer` axes.
fn directories(clues: &Clues<'_>, pixels: Node<'_, '_>, outer: &[(char, usize)]) -> Result<Vec<usize>> {
    let (planes, available) =
        (outer.iter().fold(1, |planes: usize, axis| planes.saturating_mul(axis.1)), clues.directories);
    if planes == 0 || planes > available {
        return Err(clues.damaged(format!("the OME-XML describes {planes} planes, but there are {available} pages")));
    }
    if children(pixels, "TiffData").next().is_none() {
        return Ok((0..planes).collect());
    }
    let mut found = vec![None; planes];
    for data in children(pixels, "TiffData") {
        let mut plane = 0;
        for &(letter, len) in outer {
            let name = format!("First{}", letter.to_ascii_uppercase());
            let index = count(clues, data, &name)?.unwrap_or(0);
            if index >= len {
                return Err(clues.damaged(format!("the OME-XML has {name}={index} on an axis of length {len}")));
            }
            plane = plane * len + index;
        }
        let first = count(clues, data, "IFD")?;
        let run = count(clues, data, "PlaneCount")?.or(count(clues, data, "NumPlanes")?);
        let run = run.or(first.map(|_| 1)).filter(|&run| run > 0).unwrap_or(available);
        for (slot, directory) in found[plane..].iter_mut().zip(first.unwrap_or(0)..available).take(run) {
            if slot.replace(directory).is_some() {
                return Err(clues.damaged("the OME-XML gives a plane two pages"));
            }
        }
    }
    let lacking = |plane| clues.damaged(format!("the OME-XML gives plane {plane} of {planes} no page"));
    found.iter().enumerate().map(|(plane, directory)| directory.ok_or_else(|| lacking(plane))).collect()
}

pub(super) fn describe(clues: &Clues<'_>) -> Result<Series> {
    if is_too_deep(clues.description) {
        return Err(clues.damaged(format!("the OME-XML is nested more than {MAX_DEPTH} deep")));
    }
    let document = Document::parse(clues.description.trim());
    let document = document.map_err(|error| clues.damaged(format!("the OME-XML is not valid ({error})")))?;
    let root = document.root_element();
    let pixels = children(root, "Image").flat_map(|image| children(image, "Pixels")).next();
    check_alone(clues, root, pixels)?;
    let pixels = pixels.ok_or_else(|| clues.damaged("the OME-XML describes no image"))?;

    let order = pixels.attribute("DimensionOrder").and_then(|order| order.strip_prefix("XY"));
    let order = order.filter(|order| order.len() == 3 && "ZCT".chars().all(|letter| order.contains(letter)));
    let mut outer = Vec::new();
    for letter in order.ok_or_else(|| clues.damaged("the OME-XML has no valid DimensionOrder"))?.chars().rev() {
        let len = count(clues, pixels, &format!("Size{letter}"))?.unwrap_or(1);
        // SizeC counts the samples of a page too.
        let per_page = if letter == 'C' { clues.grid.planes * clues.grid.samples } else { 1 };
        outer.push((letter.to_ascii_lowercase(), len.div_ceil(per_page)));
    }
    let mut series = Series::stacking(&outer, clues);
    (series.format, series.directories) = (Format::OmeTiff, Some(directories(clues, pixels, &outer)?));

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

/// The description of a stack whose type OME has.
pub(super) fn description(stack: &Stack<'_>) -> String {
    const SCHEMA: &str = "http://www.openmicroscopy.org/Schemas/OME/2016-06";
    let (grid, meta) = (&stack.grid, stack.meta);
    let present = stack.letters.chars().rev().filter(|letter| "zct".contains(*letter));
    let order: String = present.chain("czt".chars().filter(|letter| !stack.letters.contains(*letter))).collect();
    let kind = match grid.dtype {
        DType::F32 => "float",
        DType::F64 => "double",
        other => other.numpy_name(),
    };
    let mut pixels = format!(r#"ID="Pixels:0" DimensionOrder="XY{}" Type="{kind}""#, order.to_ascii_uppercase());
    for letter in "xyzct".chars() {
        let len = stack.len(letter) * if letter == 'c' { grid.samples } else { 1 };
        pixels += &format!(r#" Size{}="{len}""#, letter.to_ascii_uppercase());
    }
    // The schema has a closed list of units.
    let known = |unit: &Option<String>, names: &[&str]| match unit.as_deref().and_then(unit_name)?.as_str() {
        micro @ ("um" | "us") => Some(micro.replace('u', "&#181;")),
        other => names.contains(&other).then(|| other.to_string()),
    };
    let unit = known(&meta.unit, &["km", "m", "cm", "mm", "nm", "pm", "\u{c5}"]);
    for letter in "xyz".chars() {
        if let Some(step) = stack.step(letter).filter(|&step| step != 1.0 || unit.is_some()) {
            let (name, unit) =
                (format!("PhysicalSize{}", letter.to_ascii_uppercase()), unit.as_deref().unwrap_or("pixel"));
            pixels += &format!(r#" {name}="{step}" {name}Unit="{unit}""#);
        }
    }
    if let Some((step, unit)) = stack.step('t').zip(known(&meta.time_unit, &["d", "h", "min", "s", "ms", "ns"])) {
        pixels += &format!(r#" TimeIncrement="{step}" TimeIncrementUnit="{unit}""#);
    }
    let channel = |c| format!(r#"<Channel ID="Channel:0:{c}" SamplesPerPixel="{}"/>"#, grid.samples);
    let channels: String = (0..stack.len('c')).map(channel).collect();
    let (interleaved, data) = (grid.samples > 1, format!(r#"<TiffData IFD="0" PlaneCount="{}"/>"#, stack.pages));
    let image = format!(
        r#"<Image ID="Image:0"><Pixels {pixels} Interleaved="{interleaved}">{channels}{data}</Pixels></Image>"#
    );
    format!(r#"<?xml version="1.0" encoding="UTF-8"?><OME xmlns="{SCHEMA}" Creator="Voxlane">{image}</OME>"#)
}
