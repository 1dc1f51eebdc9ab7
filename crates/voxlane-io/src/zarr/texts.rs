//! Coordinates that are text, such as the names of bands. They serve only to tell two arrays' axes apart.

use std::io;

use serde_json::{Value, json};
use voxlane::Result;

use super::array::Description;
use super::node::Node;
use super::{codecs, damaged};
use crate::stop::Stop;

/// The most bytes of text, in a chunk and in all.
const MAX_BYTES: usize = 16 << 20;
/// The most texts.
const MAX_COUNT: usize = 1 << 16;

#[derive(Clone, Copy)]
enum Kind {
    /// UTF-32, padded to so many bytes.
    Wide(usize),
    /// Bytes, padded to so many.
    Narrow(usize),
    /// Their number, then each with its length.
    Counted,
}

fn kind(json: &Value) -> Option<Kind> {
    let (code, extension) = (json["dtype"].as_str().unwrap_or_default(), &json["data_type"]);
    let len = |text: &str| text.parse::<u16>().ok().map(usize::from).filter(|&len| len > 0);
    let bytes = || len(&extension["configuration"]["length_bytes"].to_string());
    match (code.split_at_checked(2), extension.as_str().or(extension["name"].as_str())) {
        (Some(("<U", count)), _) => Some(Kind::Wide(4 * len(count)?)),
        (Some(("|S", count)), _) => len(count).map(Kind::Narrow),
        (Some(("|O", _)), _) if json["filters"][0]["id"] == "vlen-utf8" => Some(Kind::Counted),
        (_, Some("fixed_length_utf32")) => bytes().map(Kind::Wide),
        (_, Some("null_terminated_bytes")) => bytes().map(Kind::Narrow),
        (_, Some("string")) => Some(Kind::Counted),
        _ => None,
    }
}

/// Whether the array holds text.
pub(super) fn are_in(array: &Node) -> bool {
    kind(&array.json).is_some()
}

/// The array as if it held bytes, with the codecs that come after those for text.
fn of_bytes(array: &Node, kind: Kind) -> Option<Description> {
    let mut json = array.json.clone();
    json.as_object_mut()?.extend(
        [("dtype", json!("|u1")), ("data_type", json!("uint8")), ("fill_value", json!(0))]
            .map(|(key, value)| (key.into(), value)),
    );
    match (kind, json["zarr_format"] == 2) {
        (Kind::Counted, true) => drop(json["filters"].as_array_mut()?.remove(0)),
        (Kind::Counted, false) => {
            *json["codecs"].get_mut(0).filter(|first| first["name"] == "vlen-utf8")? = json!("bytes")
        }
        _ => {}
    }
    Description::parse(&array.file, &json).ok().filter(|array| array.sharding.is_none())
}

fn split(kind: Kind, bytes: &[u8]) -> Vec<String> {
    let wide =
        |text: &[u8]| text.as_chunks().0.iter().filter_map(|&unit| char::from_u32(u32::from_le_bytes(unit))).collect();
    let narrow = |text: &[u8]| String::from_utf8_lossy(text).into_owned();
    let mut rest = bytes.get(4..).unwrap_or_default();
    let counted = || {
        let (len, texts) = rest.split_first_chunk()?;
        let text;
        (text, rest) = texts.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        Some(narrow(text))
    };
    let texts: Box<dyn Iterator<Item = String>> = match kind {
        Kind::Wide(len) => Box::new(bytes.chunks(len).map(wide)),
        Kind::Narrow(len) => Box::new(bytes.chunks(len).map(narrow)),
        Kind::Counted => Box::new(std::iter::from_fn(counted)),
    };
    texts.take(MAX_COUNT).map(|text| text.trim_end_matches('\0').into()).collect()
}

/// The texts of an array with one axis; none if it holds something else, or too many.
pub(super) fn read(node: &Node, stop: &Stop) -> Result<Option<Vec<String>>> {
    let Some((kind, array)) = kind(&node.json).and_then(|kind| Some((kind, of_bytes(node, kind)?))) else {
        return Ok(None);
    };
    let (&[len @ ..=MAX_COUNT], &[chunk]) = (&array.shape[..], &array.chunk[..]) else { return Ok(None) };
    let (mut texts, mut room) = (Vec::new(), vec![0; MAX_BYTES]);
    let (codecs, mut left) = (&array.encoding.codecs, MAX_BYTES);
    for index in 0..len.div_ceil(chunk) {
        stop.check()?;
        if let Some(piece) = node.place.join(&array.key(&[index])).open()? {
            let wrong = |error: io::Error| damaged(&piece.path, format!("its text cannot be decoded ({error})"));
            let stored = piece.read(0, piece.len.min(MAX_BYTES as u64), stop)?;
            let filled = codecs::decode_within(codecs, stored, &mut room[..left]).map_err(wrong)?;
            texts.extend(split(kind, &room[..filled]));
            left -= filled;
        }
        texts.resize(len.min((index + 1).saturating_mul(chunk)), String::new());
    }
    Ok(Some(texts))
}
