//! The `TiffData` elements, each of which places a run of pages in an image.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::Path;

use roxmltree::Node;
use voxlane::Result;

use super::files::Files;
use super::{count, outer_axes};
use crate::input::damaged;
use crate::tiff::directory::Tiff;
use crate::tiff::image::Plane;
use crate::tiff::tag;
use crate::tiff::xml::children;

/// The elements of an image. Without any, its own attributes say as little as an empty one's.
fn runs<'a, 'x>(pixels: Node<'a, 'x>) -> impl Iterator<Item = Node<'a, 'x>> {
    let is_bare = children(pixels, "TiffData").next().is_none();
    children(pixels, "TiffData").chain(is_bare.then_some(pixels))
}

/// The directories of a run, in a file that has so many `pages`.
fn directories(path: &Path, run: Node<'_, '_>, pages: usize) -> Result<Range<usize>> {
    let first = count(path, run, "IFD")?;
    let len = count(path, run, "PlaneCount")?.or(count(path, run, "NumPlanes")?);
    let len = len.or(first.map(|_| 1)).filter(|&len| len > 0).unwrap_or(pages);
    let first = first.unwrap_or(0).min(pages);
    Ok(first..first.saturating_add(len).min(pages))
}

/// Any one plane of an image.
pub(super) fn first(pixels: Node<'_, '_>, files: &mut Files<'_>) -> Result<Plane> {
    for run in runs(pixels) {
        let member = files.member(children(run, "UUID").next())?;
        if let Some(directory) = directories(files.path(), run, member.pages)?.next() {
            return Ok(Plane { file: member.file, directory, after: None });
        }
    }
    Err(damaged(files.path(), "the OME-XML gives the image none of the pages"))
}

fn total(outer: &[(char, usize)]) -> usize {
    outer.iter().fold(1, |planes: usize, axis| planes.saturating_mul(axis.1))
}

/// The number of the plane at which a run starts.
fn start(path: &Path, run: Node<'_, '_>, outer: &[(char, usize)]) -> Result<usize> {
    outer.iter().try_fold(0usize, |plane, &(letter, len)| {
        let name = format!("First{}", letter.to_ascii_uppercase());
        match count(path, run, &name)?.unwrap_or(0) {
            index if index < len => Ok(plane.saturating_mul(len).saturating_add(index)),
            index => Err(damaged(path, format!("the OME-XML has {name}={index} on an axis of length {len}"))),
        }
    })
}

/// The planes along the `outer` axes.
pub(super) fn all(pixels: Node<'_, '_>, outer: &[(char, usize)], files: &mut Files<'_>) -> Result<Vec<Plane>> {
    let (path, planes) = (files.path(), total(outer));
    let mut found = BTreeMap::new();
    let mut taken = HashSet::new();
    for run in runs(pixels) {
        let member = files.member(children(run, "UUID").next())?;
        for (number, directory) in (start(path, run, outer)?..planes).zip(directories(path, run, member.pages)?) {
            if found.insert(number, Plane { file: member.file.clone(), directory, after: None }).is_some() {
                return Err(damaged(path, "the OME-XML gives a plane two pages"));
            }
            if !taken.insert((member.file.as_ref().map(std::sync::Arc::as_ptr), directory)) {
                return Err(damaged(path, "the OME-XML gives two planes one page"));
            }
        }
    }
    match (0..planes).find(|number| !found.contains_key(number)) {
        Some(number) => Err(damaged(path, format!("the OME-XML gives plane {number} of {planes} no page"))),
        None => Ok(found.into_values().collect()),
    }
}

/// The number of the first directory after all that the document of a lone file describes.
pub(super) fn end(tiff: &Tiff<'_>, root: Node<'_, '_>) -> Result<usize> {
    let path = &tiff.input.path;
    let mut end = 0;
    for pixels in children(root, "Image").flat_map(|image| children(image, "Pixels")) {
        for run in runs(pixels) {
            let pages = directories(path, run, tiff.directories.len())?;
            let Some(first) = pages.clone().next() else { continue };
            let samples = tiff.page(first).number(tag::SAMPLES, 1)?.max(1) as usize;
            end = end.max(first + pages.len().min(total(&outer_axes(path, pixels, samples)?)));
        }
    }
    Ok(end)
}
