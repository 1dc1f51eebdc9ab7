//! Tells a Zarr folder that is one image, and may be replaced as such, from one that holds more.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::node::Node;
use super::ome;
use super::store::Place;
use crate::format::ZARR_METADATA;

/// Attributes, a copy of the metadata, and what file browsers leave in every folder.
const INCIDENTAL: [&str; 4] = [".zattrs", ".zmetadata", ".DS_Store", "Thumbs.db"];

fn is_metadata(name: &OsStr) -> bool {
    ZARR_METADATA.iter().chain(&INCIDENTAL).any(|known| name == *known)
}

/// Whether it is the name of a chunk, or of a folder on the way to one: `c`, `0`, `0.1` or `c.0.1`.
fn is_key(name: &OsStr) -> bool {
    let is_part = |part: &[u8]| part == b"c" || (!part.is_empty() && part.iter().all(u8::is_ascii_digit));
    name.as_encoded_bytes().split(|&byte| byte == b'.').all(is_part)
}

/// The first thing in the Zarr folder `root` that is no part of one array, or of the levels of one OME image.
pub(super) fn foreign(root: &Path) -> io::Result<Option<PathBuf>> {
    // Damaged metadata does not stand in the way, as long as there are only chunks beside it.
    let group = Node::load(&Place::on_disk(root)).ok().filter(|node| !node.is_array);
    let found = match group {
        Some(group) => {
            let levels = ome::images(&group.attributes).first().and_then(|image| image["datasets"].as_array());
            let levels = levels.into_iter().flatten().filter_map(|level| level["path"].as_str());
            in_group(root, &Vec::from_iter(levels.map(|level| root.join(level))))?
        }
        None => in_array(root, true)?,
    };
    Ok(found.map(|path| path.strip_prefix(root).unwrap_or(&path).into()))
}

/// The first thing in `folder` that belongs to none of the arrays `levels`.
fn in_group(folder: &Path, levels: &[PathBuf]) -> io::Result<Option<PathBuf>> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        let found = match entry.path() {
            _ if is_metadata(&entry.file_name()) => None,
            path if levels.contains(&path) => in_array(&path, true)?,
            path if levels.iter().any(|level| level.starts_with(&path)) => in_group(&path, levels)?,
            path => Some(path),
        };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

/// The first thing in `folder`, which is an array's own or one below that, that is neither a chunk nor metadata.
fn in_array(folder: &Path, is_own: bool) -> io::Result<Option<PathBuf>> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        let found = match entry.file_name() {
            name if !is_own && ZARR_METADATA.iter().any(|known| name == *known) => Some(folder.into()),
            name if is_metadata(&name) => None,
            name if !is_key(&name) => Some(entry.path()),
            _ if entry.file_type()?.is_dir() => in_array(&entry.path(), false)?,
            _ => None,
        };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}
