//! DICOM: one file, or a series of files, as a stack of frames.
//!
//! The elements are walked here rather than loaded by a library, so that opening notes only where each frame lies and
//! no length in a file decides how much is allocated.

mod codecs;
mod elements;
mod pixels;
mod scan;
mod source;
mod stack;

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use scan::Scan;
use voxlane::internal::in_pool;
use voxlane::{Error, Result};

use crate::changes::Watched;
use crate::chunks::ChunkReader;
use crate::format::{HEAD, has_ending};
use crate::input::Input;
use crate::{Dataset, Format, OpenOptions};

pub(crate) fn recognises(head: &[u8]) -> bool {
    elements::first_offset(head).is_some()
}

pub(crate) fn open(input: Input, options: &OpenOptions) -> Result<Dataset> {
    let remedy = "name the folder that holds the slices of one series";
    let no_image = || Error::format(&input.path, format!("this DICOM file holds no image, or is truncated; {remedy}"));
    let file = Watched::new(&input.path)?;
    let scan = Scan::read(&input.path, &options.stop)?.ok_or_else(no_image)?;
    dataset(&input.path, vec![file], vec![scan])
}

/// Opens the DICOM images among `files`, which `path` stands for, if there are any.
pub(crate) fn open_series(path: &Path, files: &[PathBuf], options: &OpenOptions) -> Result<Option<Dataset>> {
    let is_dicom = |file: &PathBuf| {
        options.stop.check()?;
        Ok(file.is_file() && recognises(&Input::open(file)?.head(HEAD)?))
    };
    let found: Vec<bool> = in_pool(|| files.par_iter().map(is_dicom).collect::<Result<_>>())?;
    if !found.contains(&true) {
        return Ok(None);
    }
    let read = |(file, is_dicom): (&PathBuf, bool)| {
        let is_named_so =
            has_ending(file, ".dcm") && !file.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
        let scan = if is_dicom { Some(Watched::new(file)?).zip(Scan::read(file, &options.stop)?) } else { None };
        if is_named_so && !is_dicom {
            return Err(Error::format(
                file,
                "this is not DICOM, unlike its neighbours; copy it again, or move it away",
            ));
        }
        Ok(scan)
    };
    let scans: Vec<_> = in_pool(|| files.par_iter().zip(found).map(read).collect::<Result<_>>())?;
    let (files, scans): (Vec<Watched>, Vec<Scan>) = scans.into_iter().flatten().unzip();
    if scans.is_empty() {
        let problem = "none of its DICOM files holds an image; name the folder that holds the slices of one series";
        return Err(Error::format(path, problem));
    }
    Ok(Some(dataset(path, files.clone(), scans)?.with_watched(&files)))
}

fn dataset(path: &Path, files: Vec<Watched>, scans: Vec<Scan>) -> Result<Dataset> {
    let stack::Stack { order, shape, meta } = stack::build(path, &scans)?;
    let mut chunk = shape.clone();
    if order.len() > 1 {
        chunk[0] = 1;
    }
    let pixels = pixels::Pixels::new(files, scans, order, chunk.clone());
    Ok(Dataset::new(Format::Dicom, meta, ChunkReader::new(path, pixels.dtype, &shape, &chunk, pixels)?))
}
