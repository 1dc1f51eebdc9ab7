//! Axis letters and geometry from the names and attributes of an array.

use std::path::Path;

use serde_json::Value;
use voxlane::{Error, Result};

use super::ATTRIBUTE;
use crate::Meta;

/// The letter that the name of an axis stands for.
pub(super) fn letter(name: &str) -> Option<char> {
    match name.to_ascii_lowercase().as_str() {
        "t" | "time" | "frame" => Some('t'),
        "c" | "ch" | "channel" | "channels" => Some('c'),
        "z" => Some('z'),
        "y" => Some('y'),
        "x" => Some('x'),
        _ => None,
    }
}

/// A letter for each axis. If none is known to be spatial, the last three unknown ones are taken to be.
pub(super) fn letters(known: impl Iterator<Item = Option<char>>) -> String {
    let mut letters = Vec::new();
    for letter in known {
        letters.push(letter.filter(|letter| !letters.contains(letter)).unwrap_or('q'));
    }
    if !letters.iter().any(|&letter| "zyx".contains(letter)) {
        for (unknown, spatial) in letters.iter_mut().rev().filter(|letter| **letter == 'q').zip("xyz".chars()) {
            *unknown = spatial;
        }
    }
    letters.into_iter().collect()
}

/// What a list of the names of `ndim` axes tells.
pub(super) fn named(names: &Value, ndim: usize) -> Option<Meta> {
    let names = names.as_array().filter(|names| names.len() == ndim)?;
    Some(Meta { axes: letters(names.iter().map(|name| name.as_str().and_then(letter))), ..Meta::plain(ndim) })
}

/// What Voxlane stored among the attributes, unless it was copied there from an array with other axes.
pub(super) fn stored(file: &Path, attributes: &Value, ndim: usize) -> Result<Option<Meta>> {
    let Some(value) = attributes.get(ATTRIBUTE) else { return Ok(None) };
    let unusable = |error| Error::format(file, format!("correct or remove the attribute {ATTRIBUTE:?} ({error})"));
    let meta = crate::meta::from_json(&value.to_string()).map_err(unusable)?;
    if meta.axes.len() != ndim {
        return Ok(None);
    }
    meta.check(ndim).map_err(unusable)?;
    Ok(Some(meta))
}
