//! Zarr of versions 2 and 3, and OME-Zarr.

mod array;
mod axes;
pub(crate) mod codecs;
mod contents;
mod encoding;
mod folder;
mod grid;
mod group;
mod image;
mod journal;
mod level;
mod node;
mod ome;
mod omero;
mod partial;
mod pyramid;
mod read;
mod shrink;
mod store;
#[cfg(test)]
mod tests;
mod texts;
mod variable;
mod write;

use std::fmt::Display;

use crate::input::damaged;

pub(crate) use folder::StagedFolder;
pub(crate) use group::{open, open_zipped};
pub(crate) use write::create;

/// The attribute of an array that holds the JSON form of its [`Meta`](crate::Meta).
const ATTRIBUTE: &str = "voxlane";

/// A value from a file, cut to a length that suits a message.
fn brief(value: impl Display) -> String {
    let text = value.to_string();
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
