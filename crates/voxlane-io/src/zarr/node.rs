//! The files of metadata that make a folder an array or a group.

use std::path::PathBuf;

use serde_json::Value;
use voxlane::{Error, Result};

use super::array::Description;
use super::store::{Piece, Place};
use super::{damaged, read};
use crate::changes::{Since, Watched};
use crate::format::ZARR_METADATA;
use crate::stop::Stop;
use crate::{Dataset, Format, Meta, OpenOptions};

/// The most bytes in a file of metadata.
const MAX_JSON: u64 = 16 << 20;
/// The most groups above an array that are asked about it.
const MAX_DEPTH: usize = 8;

/// Puts quotes around the `NaN` and `Infinity` that Python writes into JSON.
fn quote_non_finite(text: &[u8]) -> Vec<u8> {
    let (mut quoted, mut rest, mut in_string) = (Vec::with_capacity(text.len()), text, false);
    while let Some(&byte) = rest.first() {
        let words = ["NaN", "Infinity", "-Infinity"].map(str::as_bytes);
        let word = words.into_iter().find(|word| !in_string && rest.starts_with(word));
        let len = word.map_or(if byte == b'\\' { rest.len().min(2) } else { 1 }, <[u8]>::len);
        let quote = word.map(|_| b'"');
        quoted.extend(quote.iter().chain(&rest[..len]).chain(&quote));
        in_string ^= byte == b'"';
        rest = &rest[len..];
    }
    quoted
}

fn parse(file: &Piece) -> Result<Value> {
    if file.len > MAX_JSON {
        return Err(Error::format(&file.path, "the metadata takes more than 16 MiB; save it with fewer attributes"));
    }
    let text = file.read(0, file.len, &Stop::default())?;
    let json = serde_json::from_slice(&text).or_else(|_| serde_json::from_slice(&quote_non_finite(&text)));
    json.map_err(|error| damaged(&file.path, format!("this is not JSON ({error})")))
}

/// An array or a group.
pub(super) struct Node {
    pub place: Place,
    /// The file that `json` is from.
    pub file: PathBuf,
    /// Its state, unless it is in an archive.
    pub watched: Option<Watched>,
    pub json: Value,
    pub attributes_file: PathBuf,
    pub attributes: Value,
    pub is_array: bool,
}

impl Node {
    pub fn load(place: &Place) -> Result<Self> {
        for name in ZARR_METADATA {
            let file = place.join(name);
            let watched = file.archive.is_none().then(|| Watched::new(&file.path));
            let Some(piece) = file.open()? else { continue };
            let mut json = parse(&piece)?;
            let attributes_file = if name == "zarr.json" { file.clone() } else { place.join(".zattrs") };
            let attributes = match name {
                "zarr.json" => json.get_mut("attributes").map(Value::take),
                _ => attributes_file.open()?.as_ref().map(parse).transpose()?,
            };
            return Ok(Self {
                place: place.clone(),
                file: file.path,
                watched: watched.transpose()?,
                is_array: name != ".zgroup" && json["node_type"] != "group",
                json,
                attributes_file: attributes_file.path,
                attributes: attributes.unwrap_or_default(),
            });
        }
        Err(damaged(&place.path, "there is no zarr.json or .zarray here"))
    }

    /// The folders of the groups that it lies in, from the nearest.
    pub fn ancestors(&self) -> impl Iterator<Item = Place> + use<> {
        std::iter::successors(self.place.parent(), Place::parent).take(MAX_DEPTH)
    }

    /// The length of each axis of an array, whatever its type and codecs.
    pub fn shape(&self) -> Option<Vec<usize>> {
        self.json["shape"].as_array()?.iter().map(|len| usize::try_from(len.as_u64()?).ok()).collect()
    }

    /// The name of each axis of an array, as far as it has one.
    pub fn dimension_names(&self) -> Option<Vec<Option<&str>>> {
        let names = self.json.get("dimension_names").unwrap_or(&self.attributes["_ARRAY_DIMENSIONS"]).as_array()?;
        (names.len() == self.shape()?.len()).then(|| names.iter().map(Value::as_str).collect())
    }

    pub fn description(&self) -> Result<Description> {
        if !self.is_array {
            return Err(damaged(&self.file, "this level of the image is a group, not an array"));
        }
        Description::parse(&self.file, &self.json)
    }

    /// The numbers of an array as they are stored, with the axes that `meta` gives so many.
    pub fn open(
        &self,
        format: Format,
        meta: impl FnOnce(usize) -> Result<Meta>,
        options: &OpenOptions,
    ) -> Result<Dataset> {
        let array = self.description()?;
        let ndim = array.shape.len();
        let since = options.since.unwrap_or_else(|| Since::now(&self.place.path));
        let reader = read::reader(self, array, since)?;
        let dataset = Dataset::new(format, meta(ndim)?, reader).with_stop(options.stop.clone());
        Ok(self.watched.iter().fold(dataset, |dataset, metadata| dataset.with_store(&metadata.stamp, since)))
    }
}
