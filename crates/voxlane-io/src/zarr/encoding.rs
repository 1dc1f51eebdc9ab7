//! The list of an array's codecs, in either version.

use serde_json::Value;
use voxlane::{DType, Result};

use super::array::{Parser, name};
use super::codecs::Codec;

/// The most codecs in a row.
const MAX_CODECS: usize = 8;

/// How the elements of a chunk became bytes.
pub(super) struct Encoding {
    /// The array's axes as they are stored, slowest first.
    pub order: Vec<usize>,
    pub big_endian: bool,
    pub codecs: Vec<Codec>,
}

/// The name of a codec, which version 3 prefixes if it is from numcodecs.
fn bare_name(codec: &Value) -> &str {
    name(codec).strip_prefix("numcodecs.").unwrap_or(name(codec))
}

/// Whether it only rounds what it writes, so that there is nothing to undo.
fn only_rounds(codec: &Value) -> bool {
    bare_name(codec) == "bitround"
}

impl Parser<'_> {
    fn codec(&self, value: &Value, settings: &Value, dtype: DType) -> Result<Codec> {
        Codec::named(bare_name(value), settings, dtype).ok_or_else(|| self.unsupported("codec", value, "zstd or blosc"))
    }

    pub fn encoding_2(&self, json: &Value, dtype: DType, ndim: usize) -> Result<Encoding> {
        let order = match json["order"].as_str() {
            Some("C") => (0..ndim).collect(),
            Some("F") => (0..ndim).rev().collect(),
            _ => return Err(self.invalid("order", &json["order"])),
        };
        let filters = json["filters"].as_array().map_or(&[][..], Vec::as_slice);
        if filters.len() > MAX_CODECS {
            return Err(self.invalid("filters", &json["filters"]));
        }
        let codecs =
            filters.iter().chain([&json["compressor"]]).filter(|codec| !codec.is_null() && !only_rounds(codec));
        let codecs = codecs.map(|codec| self.codec(codec, codec, dtype)).collect::<Result<_>>()?;
        Ok(Encoding { order, big_endian: json["dtype"].as_str().is_some_and(|code| code.starts_with('>')), codecs })
    }

    pub fn encoding_3(&self, list: &Value, dtype: DType, ndim: usize) -> Result<Encoding> {
        let items =
            list.as_array().filter(|items| items.len() <= MAX_CODECS).ok_or_else(|| self.invalid("codecs", list))?;
        if let Some(item) = items.iter().find(|item| name(item) == "sharding_indexed") {
            return Err(self.unsupported("codec", item, "sharding as its only codec"));
        }
        let mut encoding = Encoding { order: (0..ndim).collect(), big_endian: false, codecs: Vec::new() };
        let (mut dtype, mut are_bytes) = (dtype, false);
        for item in items.iter().filter(|item| !only_rounds(item)) {
            let settings = &item["configuration"];
            match name(item) {
                "transpose" if !are_bytes && encoding.codecs.is_empty() => self.transpose(&mut encoding, settings)?,
                "bytes" if !are_bytes => {
                    are_bytes = true;
                    // The byte order is that of the last filter's numbers.
                    match encoding.codecs.last_mut() {
                        Some(Codec::Filter(filter)) => filter.stored.big_endian = settings["endian"] == "big",
                        Some(_) => {}
                        None => encoding.big_endian = settings["endian"] == "big",
                    }
                }
                _ => {
                    let codec = self.codec(item, settings, dtype)?;
                    dtype = match codec {
                        Codec::Filter(filter) if are_bytes || filter.stored.big_endian || filter.decoded.big_endian => {
                            return Err(self.unsupported(
                                "codec",
                                item,
                                "little-endian filters before the codec bytes",
                            ));
                        }
                        Codec::Filter(filter) => filter.stored.dtype,
                        Codec::PackBits => DType::U8,
                        _ => dtype,
                    };
                    encoding.codecs.push(codec);
                }
            }
        }
        if are_bytes { Ok(encoding) } else { Err(self.invalid("codecs", list)) }
    }

    fn transpose(&self, encoding: &mut Encoding, settings: &Value) -> Result<()> {
        let (axes, ndim) = (self.numbers("the order of transpose", &settings["order"])?, encoding.order.len());
        if axes.len() != ndim || !(0..ndim).all(|axis| axes.contains(&axis)) {
            return Err(self.invalid("the order of transpose", &settings["order"]));
        }
        encoding.order = axes.iter().map(|&axis| encoding.order[axis]).collect();
        Ok(())
    }
}
