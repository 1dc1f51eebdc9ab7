//! DICOM: a file, or the files in a folder, as the images that their frames make.
//!
//! The elements are walked here rather than loaded by a library, so that opening notes only where each frame lies and
//! no length in a file decides how much is allocated.

mod attributes;
mod codecs;
mod colour;
mod elements;
mod film;
mod folder;
mod frame;
mod grid;
mod jpeg;
mod jpeg_ls;
mod mapping;
mod marks;
mod mosaic;
mod nuclear;
mod pixels;
mod positions;
mod scan;
mod segments;
mod series;
mod source;
mod stack;
mod values;
mod volumes;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pixels::{Planes, Store};
use scan::Found;
use series::Content;
use voxlane::{Error, Result};

use crate::{Dataset, OpenOptions};

/// A result, or the problem with its remedy.
type Checked<T> = std::result::Result<T, String>;

pub(crate) fn recognises(head: &[u8]) -> bool {
    elements::first_offset(head).is_some()
}

/// Opens one file. DICOMDIR stands for its folder.
pub(crate) fn open(path: &Path, options: &OpenOptions) -> Result<Dataset> {
    let found = if folder::is_index(path) {
        let parent = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        folder::images(&folder::nested_files(parent, &options.stop)?, &options.stop)?.unwrap_or_default()
    } else {
        Vec::from_iter(Found::read(path, &options.stop)?)
    };
    if found.is_empty() {
        let remedy = "name the folder that holds the slices";
        return Err(Error::format(path, format!("this DICOM file holds no image, or is truncated; {remedy}")));
    }
    choose(path, found, options)
}

/// Opens a folder or pattern with the `files` that are directly in it, or has `other` open those if it is not DICOM.
/// Subfolders are searched unless these files are a stack of their own.
pub(crate) fn open_series(
    path: &Path,
    files: Result<Vec<PathBuf>>,
    options: &OpenOptions,
    other: impl FnOnce(Vec<PathBuf>) -> Result<Dataset>,
) -> Result<Dataset> {
    let direct = files.as_deref().unwrap_or_default();
    let may_be_stack = direct.len() > 1 && !direct.iter().any(|file| folder::is_index(file));
    let nested = || folder::images(&folder::nested_files(path, &options.stop)?, &options.stop);
    let found = match folder::images(direct, &options.stop)? {
        Some(found) if (may_be_stack && found.len() > 1) || (!path.is_dir() && !found.is_empty()) => found,
        Some(_) => nested()?.unwrap_or_default(),
        None => {
            let opened = files.and_then(other);
            if may_be_stack && opened.is_ok() {
                return opened;
            }
            match nested() {
                Ok(Some(found)) if !found.is_empty() => found,
                Err(error) if opened.is_err() => return Err(error),
                _ => return opened,
            }
        }
    };
    if found.is_empty() {
        return Err(Error::format(
            path,
            "none of its DICOM files holds an image; name the folder that holds the slices",
        ));
    }
    choose(path, found, options)
}

/// Opens the image that the caller wants among those that the files make.
fn choose(path: &Path, found: Vec<Found>, options: &OpenOptions) -> Result<Dataset> {
    let is_one_file = found.len() == 1;
    let (scans, mut images) = series::list(path, found, &options.stop)?;
    let listed = Vec::from_iter(images.iter().map(|image| image.listed.clone()));
    let chosen = options.choice.series(path, listed);
    // The segments of a file are one image, unless they overlap.
    let is_all_segments =
        is_one_file && options.choice.series.is_none() && scans.iter().any(|scan| scan.segmentation().is_some());
    let (index, ambiguity) = match chosen {
        Err(error) if is_all_segments => (0, Some(error)),
        chosen => (chosen?, None),
    };
    let content = images.swap_remove(index).content?;
    let files = match &content {
        Content::Frames(layout) => layout.planes.iter().map(|place| place.file).collect(),
        Content::Segments { file, .. } => BTreeSet::from([*file]),
    };
    let watched = Vec::from_iter(files.iter().map(|&file| scans[file].file.clone()));
    let part = if files.iter().any(|&file| scans[file].is_interpreted) { " as meant" } else { "" };
    let dataset = match content {
        Content::Frames(layout) => Planes::of_frames(path, Store::new(scans), layout, options)?,
        Content::Segments { file, only } => {
            match (segments::open(Store::new(scans), file, only, options)?, ambiguity) {
                (opened, Some(Error::Argument { name, problem })) if opened.overlaps => {
                    return Err(Error::argument(name, format!("its segments overlap, so {problem}")));
                }
                (opened, _) => opened.dataset,
            }
        }
    };
    Ok(dataset.with_watched(&watched).with_part(part))
}
