//! A file for each frame: the files of a folder, or those that a pattern matches.

mod naming;
mod read;
mod roles;
mod tokens;

use std::path::{Path, PathBuf};

use voxlane::{Error, Result};

use crate::changes::Watched;
use crate::format::{self, has_ending};
use crate::{Dataset, OpenOptions, tiff};
use naming::Names;

/// The endings of files that lie beside frames.
const SIDECARS: &[&str] = &[
    ".db", ".ini", ".xml", ".json", ".yaml", ".yml", ".toml", ".md", ".log", ".html", ".pdf", ".xlsx", ".zip", ".py",
    ".prj", ".tfw", ".bak", ".tmp", ".ome", "~",
];
/// The endings of files that are frames only where there is nothing else.
const TEXTS: &[&str] = &[".txt", ".csv", ".tsv"];

/// The files, if `path` is a folder, or a pattern that is not itself the name of a file.
pub(crate) fn list(path: &Path) -> Result<Option<Vec<PathBuf>>> {
    let pattern = path.to_str().filter(|text| text.contains(['*', '?', '[']) && path.symlink_metadata().is_err());
    let (mut files, lack): (Vec<PathBuf>, _) = if let Some(pattern) = pattern {
        let invalid = |error| Error::format(path, format!("no file has this name, and it is no pattern ({error})"));
        let unreadable = |error: glob::GlobError| Error::io(error.path().to_owned(), error.into());
        let matches = glob::glob(pattern).map_err(invalid)?.collect::<Result<_, _>>().map_err(unreadable)?;
        (matches, "no image file matches this pattern; check the folder and the ending")
    } else if path.is_dir() {
        let entries = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let lack = "the folder holds no image files; name the folder that the frames are directly in";
        (entries.map_err(|error| Error::io(path, error))?, lack)
    } else {
        return Ok(None);
    };
    let is_among = |file: &Path, endings: &[&str]| endings.iter().any(|ending| has_ending(file, ending));
    let is_hidden = |file: &Path| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_image = |file: &Path| has_ending(file, ".zarr") || has_ending(file, ".zarr.zip");
    files.retain(|file| !is_hidden(file) && (is_image(file) || !(is_among(file, SIDECARS) || file.is_dir())));
    if !files.iter().all(|file| is_among(file, TEXTS)) {
        files.retain(|file| !is_among(file, TEXTS));
    }
    if files.is_empty() {
        return Err(Error::format(path, lack));
    }
    files.sort();
    Ok(Some(files))
}

/// The ending that tells a file's kind; empty if it has none, or a frame number in its place.
fn kind(file: &Path) -> String {
    match file.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "tiff" => "tif".into(),
        "jpeg" => "jpg".into(),
        number if number.bytes().all(|byte| byte.is_ascii_digit()) => String::new(),
        other => other.into(),
    }
}

/// Stacks `files`, of which there is at least one, along the axes that their names give.
pub(crate) fn open(path: &Path, files: Vec<PathBuf>, options: &OpenOptions) -> Result<Dataset> {
    if let Some(other) = files.iter().find(|file| kind(file) != kind(&files[0])) {
        let problem = format!("the files have different endings, such as {:?} and {other:?}", files[0]);
        return Err(Error::format(path, format!("{problem}; choose one kind with a pattern, such as \"*.tif\"")));
    }
    if is_one_image(path, &files, options)? {
        return format::open_file(&files[0], options);
    }
    let stems = naming::stems(&files);
    let names = Names::new(&files, &stems);
    let series = names.series();
    let has_series = series.len() > 1;
    let mut inner = OpenOptions { choice: options.choice.anew(), ..options.clone() };
    let mut chosen = 0;
    if has_series {
        chosen = options.choice.series(path, series.iter().map(|files| names.describe(files)).collect())?;
        inner.choice.series = None;
    }
    let dataset = names.stack(path, &series[chosen]).and_then(|stack| read::open(path, stack, &inner));
    let mut found = inner.choice.offered().clone();
    let mut offered = options.choice.offered();
    if has_series {
        found.series = std::mem::take(&mut offered.series);
    }
    *offered = found;
    Ok(dataset?.with_part(if names.has_values() { " in the order of values" } else { "" }))
}

/// Whether `files` are one OME-TIFF, for which any of them stands.
fn is_one_image(path: &Path, files: &[PathBuf], options: &OpenOptions) -> Result<bool> {
    let any_series = OpenOptions { stop: options.stop.clone(), ..OpenOptions::new() }.series(0);
    // A file that cannot be opened is reported when it is opened as a frame.
    let first = (kind(&files[0]) == "tif").then(|| format::open_file(&files[0], &any_series).ok()).flatten();
    let Some(first) = first.filter(|first| first.files().len() > 1) else { return Ok(false) };
    tiff::is_whole_set(path, &first, &files.iter().map(|file| Watched::new(file)).collect::<Result<Vec<_>>>()?)
}
