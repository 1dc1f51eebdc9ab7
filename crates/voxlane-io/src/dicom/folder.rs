//! Finds the DICOM images among files, and the files in nested folders.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use voxlane::internal::in_pool;
use voxlane::{Error, Result};
use walkdir::{DirEntry, WalkDir};

use super::recognises;
use super::scan::Found;
use crate::format::{HEAD, has_ending, is_zarr};
use crate::input::Input;
use crate::stop::Stop;

/// Whether a file is named as the index of the folder that it is in.
pub(super) fn is_index(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.eq_ignore_ascii_case("DICOMDIR"))
}

/// The images among `files`; `None` if not even one is DICOM.
pub(super) fn images(files: &[PathBuf], stop: &Stop) -> Result<Option<Vec<Found>>> {
    let is_dicom = |file: &PathBuf| {
        stop.check()?;
        Ok(file.is_file() && recognises(&Input::open(file)?.head(HEAD)?))
    };
    let recognised: Vec<bool> = in_pool(|| files.par_iter().map(is_dicom).collect::<Result<_>>())?;
    if !recognised.contains(&true) {
        return Ok(None);
    }
    let read = |(file, is_dicom): (&PathBuf, bool)| match is_dicom {
        true if !is_index(file) => Found::read(file, stop),
        false if has_ending(file, ".dcm") => {
            Err(Error::format(file, "this is not DICOM, unlike its neighbours; copy it again, or move it away"))
        }
        _ => Ok(None),
    };
    let found: Vec<_> = in_pool(|| files.par_iter().zip(recognised).map(read).collect::<Result<_>>())?;
    Ok(Some(found.into_iter().flatten().collect()))
}

/// The files at any depth in the folders that `path` names or matches, but for hidden ones.
pub(super) fn nested_files(path: &Path, stop: &Stop) -> Result<Vec<PathBuf>> {
    let matches = || glob::glob(path.to_str()?).ok().map(|all| all.flatten().filter(|own| own.is_dir()).collect());
    let folders: Vec<PathBuf> = if path.is_dir() { vec![path.into()] } else { matches().unwrap_or_default() };
    let is_wanted = |entry: &DirEntry| {
        let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        let is_store = entry.file_type().is_dir() && is_zarr(entry.path());
        !is_hidden && !is_store
    };
    let mut files = Vec::new();
    for folder in folders {
        for entry in WalkDir::new(&folder).follow_links(true).into_iter().filter_entry(is_wanted) {
            stop.check()?;
            match entry {
                Ok(entry) => files.extend(entry.file_type().is_file().then(|| entry.into_path())),
                // A link that leads nowhere, or to a folder above it, holds no further files.
                Err(error) if error.path().is_some_and(Path::is_symlink) => {}
                Err(error) => return Err(Error::io(error.path().unwrap_or(&folder).to_owned(), error.into())),
            }
        }
    }
    // Numbered names without leading zeros sort by their length first.
    files.sort_by_cached_key(|file| (file.parent().map(Path::to_owned), file.as_os_str().len(), file.clone()));
    files.dedup();
    Ok(files)
}
