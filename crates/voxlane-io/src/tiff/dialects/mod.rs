//! Tells which program wrote a TIFF, since many arrange its pages by rules of their own.

mod fluoview;
mod lsm;
mod micromanager;
mod scanimage;
mod stk;

use voxlane::Result;

use super::directory::Tiff;
use super::image::{Image, Opened};
use super::{imagej, ome, stacks, tag};
use crate::format::has_ending;

/// The image that the caller has asked for.
pub(super) fn choose(opened: Opened<'_>, tiff: &Tiff<'_>) -> Result<Image> {
    let first = tiff.page(0);
    let description = first.text(tag::DESCRIPTION)?;
    let software = first.text(tag::SOFTWARE)?;
    if let Some(name) = unsupported(tiff, &description, &software)? {
        let remedy = "convert it to OME-TIFF with Bio-Formats' bfconvert, or pass the array of a reader made for it";
        return Err(tiff.refuse(format!("this TIFF is {name}, which is not supported; {remedy}")));
    }
    for number in 0..tiff.directories.len() {
        if tiff.page(number).is_mask()? {
            let remedy =
                "turn that into a no-data value with gdalwarp -dstnodata, or pass rasterio's read(masked=True)";
            return Err(tiff.refuse(format!("its page {number} masks pixels that are missing; {remedy}")));
        }
    }
    // Programs that save a file again may keep the tags of its dialect, though these no longer hold.
    let is_described = imagej::recognises(&description) || description.starts_with("{\"shape\"");
    let images = match () {
        () if micromanager::recognises(tiff)? => return micromanager::choose(opened, tiff),
        () if ome::recognises(&description) => return ome::choose(opened, &description),
        () if first.has(tag::LSM_INFO) => lsm::images(tiff)?,
        () if first.has(tag::FLUOVIEW_HEADER) && !is_described => vec![fluoview::image(tiff)?],
        () if first.has(tag::STK_SETTINGS) && !is_described => vec![stk::image(tiff)?],
        () if scanimage::recognises(&description, &software) && !is_described => {
            vec![scanimage::image(tiff, &description, &software)?]
        }
        () if description.starts_with("Aperio ") && first.has(tag::TILE_WIDTH) => aperio(tiff, &description)?,
        () if software.starts_with("PerkinElmer-QPI") => qpi(tiff)?,
        () => stacks::images(tiff, stacks::groups(tiff, 0)?)?,
    };
    opened.choose(images)
}

/// The name of a dialect whose pages, taken as they are, would not be its image.
fn unsupported(tiff: &Tiff<'_>, description: &str, software: &str) -> Result<Option<&'static str>> {
    let first = tiff.page(0);
    let is_software = |starts: &[&str]| starts.iter().any(|start| software.starts_with(start));
    let is_stack = tiff.directories.len() > 1;
    let is_preview = first.is_reduced()? && first.has(tag::SUB_DIRECTORIES) && !is_stack;
    let is_raw = first.has(tag::DNG_VERSION) || is_preview || tiff.header()?.bytes.get(8..11) == Some(b"CR\x02");
    let is_ventana =
        is_software(&["Ventana", "ScanOutputManager"]) || matches!(description, "Label Image" | "Label_Image");
    let signs = [
        (micromanager::is_ndtiff(tiff)?, "Micro-Manager's NDTiff"),
        (is_raw, "a camera's raw file, such as DNG, NEF or CR2"),
        (first.has(tag::NDPI), "Hamamatsu's NDPI"),
        (description.trim_end().ends_with("</scn>"), "Leica's SCN"),
        (is_ventana && is_stack, "Ventana's BIF"),
        (is_software(&["Philips DP"]), "a Philips slide"),
        (is_software(&["IndicaLabsImageWriter"]), "an Indica Labs slide"),
        (first.bytes(tag::ARGOS, 6)? == b"<Argos", "an Argos slide (AVS)"),
        (has_ending(&tiff.input.path, ".vsi"), "the overview of an Olympus VSI"),
        (
            first.has(tag::SIS_DIMENSIONS) && stacks::groups(tiff, 0)?.iter().any(|group| group.pages.len() > 1),
            "an Olympus SIS stack",
        ),
        (has_nih_curve(tiff)?, "NIH Image's, with a calibration curve"),
    ];
    Ok(signs.into_iter().find(|sign| sign.0).map(|sign| sign.1))
}

fn has_nih_curve(tiff: &Tiff<'_>) -> Result<bool> {
    const OPTICAL_DENSITY: u64 = 11;
    if !tiff.page(0).has(tag::NIH_HEADER) {
        return Ok(false);
    }
    let header = tiff.page(0).pointed_to(tag::NIH_HEADER, 186)?;
    let [kind, coefficients] = [182, 184].map(|at| header.integer(at, 2));
    Ok(kind == OPTICAL_DENSITY || (kind <= 8 && coefficients > 0))
}

/// Aperio's SVS has its levels in tiles, and the thumbnail and the photographs of the slide in strips.
fn aperio(tiff: &Tiff<'_>, description: &str) -> Result<Vec<Image>> {
    let mut groups = stacks::groups(tiff, 0)?;
    groups.retain(|group| group.grid.is_tiled);
    groups.iter_mut().enumerate().for_each(|(number, group)| group.is_reduced = number > 0);
    let size = description.split('|').find_map(|field| field.trim().strip_prefix("MPP = ")?.parse().ok());
    let mut images = stacks::images(tiff, groups)?;
    images.iter_mut().for_each(|image| image.series.set_micrometres([None, size, size]));
    Ok(images)
}

/// PerkinElmer's QPTIFF has a page for each channel, and then the thumbnail, the levels and photographs of the slide.
fn qpi(tiff: &Tiff<'_>) -> Result<Vec<Image>> {
    let mut groups = stacks::groups(tiff, 0)?;
    groups.iter_mut().enumerate().for_each(|(number, group)| group.is_reduced = number > 0);
    let mut images = stacks::images(tiff, groups)?;
    let axes = images.iter_mut().flat_map(|image| &mut image.series.axes);
    axes.filter(|axis| axis.0 == 'i').for_each(|axis| axis.0 = 'c');
    Ok(images)
}
