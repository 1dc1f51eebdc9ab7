//! The metadata of an array, in either version.

use std::path::Path;

use half::f16;
use serde_json::Value;
use voxlane::{DType, Error, Result};

use super::codecs::{Codec, Element};
use super::encoding::Encoding;
use super::{brief, damaged};

/// The most chunks in a shard, whose index is read whole to check it.
const MAX_SHARD: usize = 1 << 22;

/// How chunks are gathered in files.
pub(super) struct Sharding {
    /// The chunks of a shard along each axis.
    pub counts: Vec<usize>,
    pub index: Encoding,
    pub index_is_first: bool,
}

pub(super) struct Description {
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// The piece that is decoded whole; with sharding, the inner chunk.
    pub chunk: Vec<usize>,
    pub encoding: Encoding,
    pub sharding: Option<Sharding>,
    /// One element, in this machine's byte order.
    pub fill: Vec<u8>,
    /// Whether the names of chunks start with `c`.
    has_prefix: bool,
    separator: &'static str,
}

impl Description {
    /// Interprets `json`, the content of `file`.
    pub fn parse(file: &Path, json: &Value) -> Result<Self> {
        match json["zarr_format"].as_u64() {
            Some(2) => Parser(file).version_2(json),
            Some(3) => Parser(file).version_3(json),
            _ => Err(Parser(file).unsupported("zarr_format", &json["zarr_format"], "version 2 or 3")),
        }
    }

    /// The name of the file at `index` in the grid of files.
    pub fn key(&self, index: &[usize]) -> String {
        let prefix = self.has_prefix.then(|| "c".to_string());
        let parts: Vec<String> = prefix.into_iter().chain(index.iter().map(usize::to_string)).collect();
        if parts.is_empty() { "0".into() } else { parts.join(self.separator) }
    }
}

/// The name of an extension, which may stand alone or come with a configuration.
pub(super) fn name(extension: &Value) -> &str {
    extension.as_str().or(extension["name"].as_str()).or(extension["id"].as_str()).unwrap_or_default()
}

/// The type of the array that `json` describes, if it is one of ours.
pub(super) fn dtype(json: &Value) -> Option<DType> {
    match json["dtype"].as_str() {
        Some(code) if json["zarr_format"] == 2 => Element::named(code).map(|element| element.dtype),
        _ => DType::ALL.iter().copied().find(|dtype| dtype.numpy_name() == name(&json["data_type"])),
    }
}

/// Holds the file that messages name.
pub(super) struct Parser<'a>(&'a Path);

impl Parser<'_> {
    pub fn invalid(&self, field: &str, value: &Value) -> Error {
        damaged(self.0, format!("{field} cannot be {}", brief(value)))
    }

    pub fn unsupported(&self, field: &str, value: &Value, instead: &str) -> Error {
        Error::format(self.0, format!("the {field} {} is not supported; save the array with {instead}", brief(value)))
    }

    pub fn numbers(&self, field: &str, value: &Value) -> Result<Vec<usize>> {
        let number = |item: &Value| usize::try_from(item.as_u64()?).ok();
        let numbers = value.as_array().filter(|items| items.len() <= 64);
        numbers.and_then(|items| items.iter().map(number).collect()).ok_or_else(|| self.invalid(field, value))
    }

    fn chunk(&self, field: &str, value: &Value, ndim: usize) -> Result<Vec<usize>> {
        let chunk = self.numbers(field, value)?;
        if chunk.len() == ndim && !chunk.contains(&0) { Ok(chunk) } else { Err(self.invalid(field, value)) }
    }

    fn separator(&self, value: &Value, default: &'static str) -> Result<&'static str> {
        match value.as_str() {
            Some("/") => Ok("/"),
            Some(".") => Ok("."),
            None if value.is_null() => Ok(default),
            _ => Err(self.invalid("the separator", value)),
        }
    }

    fn dtype(&self, json: &Value, field: &str) -> Result<DType> {
        dtype(json).ok_or_else(|| self.unsupported("data type", &json[field], "booleans, integers or real numbers"))
    }

    fn fill(&self, dtype: DType, value: &Value) -> Result<Vec<u8>> {
        let bits = fill_bits(dtype, value).ok_or_else(|| self.invalid(&format!("the fill_value of {dtype}"), value))?;
        let mut bytes = bits.to_le_bytes()[..dtype.size()].to_vec();
        if cfg!(target_endian = "big") {
            bytes.reverse();
        }
        Ok(bytes)
    }

    fn version_2(&self, json: &Value) -> Result<Description> {
        let shape = self.numbers("shape", &json["shape"])?;
        let dtype = self.dtype(json, "dtype")?;
        let encoding = self.encoding_2(json, dtype, shape.len())?;
        Ok(Description {
            dtype,
            chunk: self.chunk("chunks", &json["chunks"], shape.len())?,
            shape,
            encoding,
            sharding: None,
            fill: self.fill(dtype, &json["fill_value"])?,
            has_prefix: false,
            separator: self.separator(&json["dimension_separator"], ".")?,
        })
    }

    fn version_3(&self, json: &Value) -> Result<Description> {
        let shape = self.numbers("shape", &json["shape"])?;
        let dtype = self.dtype(json, "data_type")?;
        let (grid, keys) = (&json["chunk_grid"], &json["chunk_key_encoding"]);
        if name(grid) != "regular" {
            return Err(self.unsupported("chunk_grid", grid, "regular chunks"));
        }
        if let Some(transformer) = json["storage_transformers"].get(0) {
            return Err(self.unsupported("storage transformer", transformer, "none"));
        }
        let (has_prefix, separator) = match name(keys) {
            "default" => (true, "/"),
            "v2" => (false, "."),
            _ => return Err(self.unsupported("chunk_key_encoding", keys, "the default one")),
        };
        let mut chunk = self.chunk("chunk_shape", &grid["configuration"]["chunk_shape"], shape.len())?;
        let (mut codecs, mut sharding) = (&json["codecs"], None);
        if name(&codecs[0]) == "sharding_indexed" && codecs[1].is_null() {
            let settings = &codecs[0]["configuration"];
            let inner = self.chunk("the inner chunk_shape", &settings["chunk_shape"], shape.len())?;
            sharding = Some(self.sharding(settings, &chunk, &inner)?);
            (chunk, codecs) = (inner, &settings["codecs"]);
        }
        Ok(Description {
            dtype,
            chunk,
            encoding: self.encoding_3(codecs, dtype, shape.len())?,
            shape,
            sharding,
            fill: self.fill(dtype, &json["fill_value"])?,
            has_prefix,
            separator: self.separator(&keys["configuration"]["separator"], separator)?,
        })
    }

    fn sharding(&self, settings: &Value, shard: &[usize], chunk: &[usize]) -> Result<Sharding> {
        let counts: Vec<usize> = shard.iter().zip(chunk).map(|(shard, chunk)| shard / chunk).collect();
        if shard.iter().zip(chunk).any(|(shard, &chunk)| !shard.is_multiple_of(chunk)) {
            return Err(damaged(self.0, format!("chunks of {chunk:?} do not divide shards of {shard:?}")));
        }
        if counts.iter().fold(1usize, |total, &count| total.saturating_mul(count)) > MAX_SHARD {
            return Err(self.unsupported("shard", &shard.into(), &format!("at most {MAX_SHARD} chunks in a shard")));
        }
        let index = self.encoding_3(&settings["index_codecs"], DType::U64, shard.len() + 1)?;
        let is_trailer = |codec: &Codec| matches!(codec, Codec::Checksum(checksum) if !checksum.is_first());
        if !index.order.is_sorted() || !index.codecs.iter().all(is_trailer) {
            return Err(self.unsupported("index_codecs", &settings["index_codecs"], "bytes and crc32c"));
        }
        Ok(Sharding { counts, index, index_is_first: settings["index_location"] == "start" })
    }
}

/// The bits of the element that `value` stands for.
fn fill_bits(dtype: DType, value: &Value) -> Option<u64> {
    let float = match value {
        Value::Null => return Some(0),
        Value::Bool(set) => f64::from(u8::from(*set)),
        Value::String(text) if dtype.is_float() => match text.strip_prefix("0x") {
            Some(digits) => return u64::from_str_radix(digits, 16).ok(),
            None => text.parse().ok()?,
        },
        _ => value.as_f64()?,
    };
    match dtype {
        DType::F16 => Some(f16::from_f64(float).to_bits().into()),
        DType::F32 => Some((float as f32).to_bits().into()),
        DType::F64 => Some(float.to_bits()),
        _ => {
            let exact = value.as_i64().map(i128::from).or(value.as_u64().map(i128::from));
            let whole = exact.or((float.fract() == 0.0).then_some(float as i128))?;
            let span = 1i128 << (8 * dtype.size());
            let lowest = if dtype.is_signed_integer() { -span / 2 } else { 0 };
            (lowest..lowest + span).contains(&whole).then_some(whole as u64)
        }
    }
}
