//! Axis letters and geometry from the names and attributes of an array.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use voxlane::{Dimension, Error, Result, Ticks};

use super::ATTRIBUTE;
use super::node::Node;
use crate::Meta;

/// The field of our attribute that has the names and coordinates of the axes.
const DIMENSIONS: &str = "dimensions";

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

/// What the names of an array's axes tell.
pub(super) fn named(array: &Node) -> Option<Meta> {
    let names = array.dimension_names()?;
    Some(Meta { axes: letters(names.iter().map(|name| name.and_then(letter))), ..Meta::plain(names.len()) })
}

/// The stored form of a [`Dimension`].
#[derive(Serialize, Deserialize)]
struct Named {
    name: String,
    unit: Option<String>,
    first: Option<f64>,
    step: Option<f64>,
    /// The hash of uneven coordinates, as text, since many readers of JSON round large numbers.
    hash: Option<String>,
}

impl Named {
    fn of(Dimension { name, ticks, unit }: Dimension) -> Self {
        let bare = Self { name, unit, first: None, step: None, hash: None };
        match ticks {
            Ticks::Absent => bare,
            Ticks::Even { first, step } => Self { first: Some(first), step: Some(step), ..bare },
            Ticks::Listed(hash) => Self { hash: Some(format!("{hash:016x}")), ..bare },
        }
    }

    fn dimension(self) -> Dimension {
        let even = self.first.map(|first| Ticks::Even { first, step: self.step.unwrap_or(f64::NAN) });
        let listed = self.hash.and_then(|hash| u64::from_str_radix(&hash, 16).ok()).map(Ticks::Listed);
        Dimension { name: self.name, ticks: even.or(listed).unwrap_or(Ticks::Absent), unit: self.unit }
    }
}

/// Our attribute for an array with these axes.
pub(super) fn to_store(meta: &Meta) -> Value {
    let mut value: Value = serde_json::from_str(&crate::meta::to_json(meta)).expect("this is JSON");
    if let Some(all) = meta.dimensions.clone().filter(|all| all.iter().any(|own| own.ticks != Ticks::Absent)) {
        value[DIMENSIONS] = json!(Vec::from_iter(all.into_iter().map(Named::of)));
    }
    value
}

/// What Voxlane stored among the attributes, unless it was copied there from an array with other axes.
pub(super) fn stored(array: &Node, ndim: usize) -> Result<Option<Meta>> {
    let Some(value) = array.attributes.get(ATTRIBUTE) else { return Ok(None) };
    let unusable = |error: &dyn std::fmt::Display| {
        Error::format(&array.attributes_file, format!("correct or remove the attribute {ATTRIBUTE:?} ({error})"))
    };
    let mut meta = crate::meta::from_json(&value.to_string()).map_err(|error| unusable(&error))?;
    if meta.axes.len() != ndim {
        return Ok(None);
    }
    let named = Option::<Vec<Named>>::deserialize(&value[DIMENSIONS]).map_err(|error| unusable(&error))?;
    meta.dimensions = named.map(|all| all.into_iter().map(Named::dimension).collect());
    meta.check(ndim).map_err(|error| unusable(&error))?;
    Ok(Some(meta))
}
