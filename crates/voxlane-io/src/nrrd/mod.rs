//! NRRD, with its data after the header or in a file of its own.

mod ascii;
mod geometry;
mod header;
mod write;

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use header::Header;
use voxlane::{DType, Error, MAX_AXES, Result};
pub(crate) use write::{create, stored_type, written_data_file};

use crate::input::{Input, Packing};
use crate::raw::{RawArray, RawReader};
use crate::{Dataset, Format, OpenOptions};

/// The most bytes that `line skip` may pass over.
const MAX_SKIPPED: u64 = 64 << 20;

/// The names of each type. The first is the one that is written.
const TYPES: &[(DType, &[&str])] = &[
    (DType::I8, &["int8", "int8_t", "signed char"]),
    (DType::U8, &["uint8", "uint8_t", "uchar", "unsigned char"]),
    (DType::I16, &["int16", "int16_t", "short", "short int", "signed short", "signed short int"]),
    (DType::U16, &["uint16", "uint16_t", "ushort", "unsigned short", "unsigned short int"]),
    (DType::I32, &["int32", "int32_t", "int", "signed int"]),
    (DType::U32, &["uint32", "uint32_t", "uint", "unsigned int"]),
    (DType::I64, &["int64", "int64_t", "longlong", "long long", "long long int"]),
    (DType::I64, &["signed long long", "signed long long int"]),
    (DType::U64, &["uint64", "uint64_t", "ulonglong", "unsigned long long", "unsigned long long int"]),
    (DType::F32, &["float"]),
    (DType::F64, &["double"]),
];

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Raw,
    Gzip,
    Ascii,
}

pub(crate) fn recognises(head: &[u8]) -> bool {
    head.starts_with(b"NRRD00")
}

pub(crate) fn open(input: Input, options: &OpenOptions) -> Result<Dataset> {
    let header = Header::read(&input)?;
    let encoding = match header.required("encoding")?.to_ascii_lowercase().as_str() {
        "raw" => Encoding::Raw,
        "gzip" | "gz" => Encoding::Gzip,
        "ascii" | "text" | "txt" => Encoding::Ascii,
        _ => return Err(header.unsupported("encoding", "save it with the encoding raw, gzip or ascii")),
    };
    let mut array = describe(&header, encoding)?;
    let meta = geometry::read(&header, array.shape.len())?;
    let data_file = data_file(&header)?;
    let (mut data, start) = match &data_file {
        Some(path) => (Input::open_plain(path)?, 0),
        None => (input, header.len),
    };
    let start = skip_lines(&data, start, header.number("line skip")?.unwrap_or(0))?;
    if encoding == Encoding::Gzip && data.gzipped {
        return Err(Error::format(&data.path, "the file is gzipped twice; unpack it once with gunzip"));
    }
    let bytes = array.shape.iter().fold(array.dtype.size() as u64, |bytes, &len| bytes.saturating_mul(len as u64));
    array.offset = match (header.number::<i64>("byte skip")?.unwrap_or(0), encoding) {
        (skip @ 0.., Encoding::Gzip) => skip as u64,
        (skip @ 0.., _) => start.saturating_add(skip as u64),
        (-1, Encoding::Raw) if !data.gzipped => data.len.saturating_sub(bytes).max(start),
        _ => return Err(header.unsupported("byte skip", "give the number of bytes before the data")),
    };
    match encoding {
        Encoding::Raw => {}
        Encoding::Gzip => data = data.packed_from(start, Packing::Gzip),
        Encoding::Ascii => {
            data = ascii::to_binary(&data, &array, &options.stop)?;
            array = RawArray::native(array.dtype, array.shape);
        }
    }
    Ok(Dataset::new(Format::Nrrd, meta, RawReader::new(data, array)?).with_files(data_file))
}

/// The array's type, shape and byte order.
fn describe(header: &Header, encoding: Encoding) -> Result<RawArray> {
    let name = header.required("type")?.to_ascii_lowercase();
    let Some(&(dtype, _)) = TYPES.iter().find(|(_, names)| names.contains(&name.as_str())) else {
        return Err(header.unsupported("type", "save integers or reals of 8 to 64 bits"));
    };
    let ndim: usize = header.number("dimension")?.ok_or_else(|| header.missing("dimension"))?;
    if !(1..=MAX_AXES).contains(&ndim) {
        return Err(header.unsupported("dimension", &format!("save it with 1 to {MAX_AXES} axes")));
    }
    let sizes = header.per_axis("sizes", ndim)?.ok_or_else(|| header.missing("sizes"))?;
    let shape: Option<Vec<usize>> = sizes.iter().rev().map(|size| size.parse().ok().filter(|&len| len > 0)).collect();
    let big_endian = match header.get("endian").map(str::to_ascii_lowercase).as_deref() {
        Some("big") => true,
        Some("little") => false,
        Some(_) => return Err(header.invalid("endian")),
        None if dtype.size() == 1 || encoding == Encoding::Ascii => false,
        None => return Err(header.missing("endian")),
    };
    Ok(RawArray { big_endian, ..RawArray::native(dtype, shape.ok_or_else(|| header.invalid("sizes"))?) })
}

/// The file that a detached header names.
fn data_file(header: &Header) -> Result<Option<PathBuf>> {
    let Some(name) = header.get("data file") else { return Ok(None) };
    let path = header.path.parent().unwrap_or(Path::new("")).join(name);
    if path.exists() {
        return Ok(Some(path));
    }
    if name.starts_with("LIST") || (name.contains('%') && name.split_whitespace().count() >= 4) {
        return Err(header.unsupported("data file", "save the data in one file"));
    }
    Err(Error::format(&header.path, format!("its data file {path:?} does not exist; put it there")))
}

/// The offset that lies `lines` lines after `start`.
fn skip_lines(data: &Input, start: u64, lines: u64) -> Result<u64> {
    if lines == 0 {
        return Ok(start);
    }
    let mut stream = BufReader::new(data.stream().take(start + MAX_SKIPPED));
    let mut at = std::io::copy(&mut stream.by_ref().take(start), &mut std::io::sink()).map_err(|e| data.error(e))?;
    for _ in 0..lines {
        match stream.skip_until(b'\n').map_err(|error| data.error(error))? {
            0 => return Err(data.damaged(format!("the header skips {lines} lines, which are not there"))),
            len => at += len as u64,
        }
    }
    if at == start + MAX_SKIPPED {
        return Err(data.damaged(format!("the {lines} lines that the header skips do not end")));
    }
    Ok(at)
}
