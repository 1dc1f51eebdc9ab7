//! Finds the array that a folder stands for.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;
use voxlane::{Error, Result};

use super::array::Description;
use super::{axes, damaged, ome, read};
use crate::changes::{Since, Watched};
use crate::format::{ZARR_METADATA, is_zarr};
use crate::{Dataset, Format, Meta, OpenOptions};

/// The most bytes in a file of metadata.
const MAX_JSON: u64 = 16 << 20;
/// The most groups that are searched for an image.
const MAX_GROUPS: usize = 1000;
/// The most images that a message names.
const LISTED: usize = 20;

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

fn load(file: &Path) -> Result<Value> {
    let mut text = Vec::new();
    let read = File::open(file).and_then(|opened| opened.take(MAX_JSON + 1).read_to_end(&mut text));
    if read.map_err(|error| Error::io(file, error))? as u64 > MAX_JSON {
        return Err(Error::format(file, "the metadata takes more than 16 MiB; save it with fewer attributes"));
    }
    let json = serde_json::from_slice(&text).or_else(|_| serde_json::from_slice(&quote_non_finite(&text)));
    json.map_err(|error| damaged(file, format!("this is not JSON ({error})")))
}

/// An array or a group.
pub(super) struct Node {
    folder: PathBuf,
    file: Watched,
    json: Value,
    attributes_file: PathBuf,
    pub attributes: Value,
    pub is_array: bool,
}

impl Node {
    pub fn load(folder: &Path) -> Result<Self> {
        let name = ZARR_METADATA.into_iter().find(|name| folder.join(name).is_file());
        let name = name.ok_or_else(|| damaged(folder, "there is no zarr.json or .zarray here"))?;
        let file = Watched::new(&folder.join(name))?;
        let mut json = load(&file.path)?;
        let (attributes_file, attributes) = match folder.join(".zattrs") {
            _ if name == "zarr.json" => (file.path.clone(), json.get_mut("attributes").map(Value::take)),
            apart if apart.is_file() => (apart.clone(), Some(load(&apart)?)),
            apart => (apart, None),
        };
        let is_array = name != ".zgroup" && json["node_type"] != "group";
        let attributes = attributes.unwrap_or_default();
        Ok(Self { folder: folder.into(), file, json, attributes_file, attributes, is_array })
    }

    fn is_image(&self) -> bool {
        self.is_array || ome::image(&self.attributes).is_some()
    }

    /// Opens an array, which may be the finest level of the `image` that a file describes.
    fn open_array(&self, image: Option<(&Path, &Value)>, options: &OpenOptions) -> Result<Dataset> {
        if !self.is_array {
            return Err(damaged(&self.file.path, "this level of the image is a group, not an array"));
        }
        let array = Description::parse(&self.file.path, &self.json)?;
        let ndim = array.shape.len();
        let since = options.since.unwrap_or_else(|| Since::now(&self.folder));
        let reader = read::reader(&self.folder, &self.file, array, since)?;
        let dataset = |format, meta| Dataset::new(format, meta, reader).with_store(&self.file.stamp, since);
        let stored = axes::stored(&self.attributes_file, &self.attributes, ndim)?;
        let Some((file, image)) = image else {
            let names = self.json.get("dimension_names").unwrap_or(&self.attributes["_ARRAY_DIMENSIONS"]);
            let meta = stored.or_else(|| axes::named(names, ndim)).unwrap_or_else(|| Meta::guessed(ndim));
            return Ok(dataset(Format::Zarr, meta));
        };
        // Our own attribute knows more, but is out of date once another program has changed OME's.
        let meta = ome::meta(file, image, ndim)?;
        let is_current = |stored: &Meta| {
            let group = ome::group(stored, "");
            let implied = ome::image(&group["attributes"]).and_then(|image| ome::meta(file, image, ndim).ok());
            implied.is_some_and(|implied| implied == meta)
        };
        Ok(dataset(Format::OmeZarr, stored.filter(is_current).unwrap_or(meta)))
    }
}

/// The folder of the only array or OME image under the group `root`.
fn only_image(root: &Path) -> Result<PathBuf> {
    let (mut pending, mut found, mut groups) = (VecDeque::from([root.to_path_buf()]), Vec::new(), 0);
    while let Some(folder) = pending.pop_front().filter(|_| found.len() <= LISTED) {
        if Node::load(&folder)?.is_image() {
            found.push(folder);
            continue;
        }
        groups += 1;
        if groups > MAX_GROUPS {
            return Err(Error::format(root, format!("it has more than {MAX_GROUPS} groups; name an array's folder")));
        }
        let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut members: Vec<PathBuf> = entries.map_err(|error| Error::io(&folder, error))?;
        members.retain(|member| is_zarr(member));
        members.sort();
        pending.extend(members);
    }
    match &found[..] {
        [] => Err(Error::format(root, "the group holds no array; name the folder of an array or an image")),
        [only] => Ok(only.clone()),
        [first, ..] => {
            let name = |folder: &PathBuf| folder.strip_prefix(root).unwrap_or(folder).display().to_string();
            let names = Vec::from_iter(found.iter().take(LISTED).map(name)).join(", ");
            let more = if found.len() > LISTED { " and more" } else { "" };
            let problem = format!("the group holds several arrays ({names}{more}); name one, such as {first:?}");
            Err(Error::format(root, problem))
        }
    }
}

/// Opens an array, the finest level of an OME image, or the only one of these in a group.
pub(crate) fn open(path: &Path, options: &OpenOptions) -> Result<Dataset> {
    let mut node = Node::load(path)?;
    if !node.is_image() {
        node = Node::load(&only_image(path)?)?;
    }
    let dataset = match ome::image(&node.attributes).filter(|_| !node.is_array) {
        Some(image) => {
            let level = node.folder.join(ome::finest(&node.attributes_file, image)?);
            Node::load(&level)?.open_array(Some((&node.attributes_file, image)), options)?
        }
        None => node.open_array(None, options)?,
    };
    Ok(dataset.with_files([path.into()]))
}
