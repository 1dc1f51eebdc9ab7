//! NRRD, with its data after the header or in files of its own.

mod geometry;
mod header;
mod segments;
mod write;

use header::Header;
use voxlane::{DType, MAX_AXES, Result};
pub(crate) use write::{create, stored_type, written_data_file};

use crate::detached::{self, Encoding, Names, Skip, Storage};
use crate::input::{Input, Packing};
use crate::{Dataset, Format, OpenOptions};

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

pub(crate) fn recognises(head: &[u8]) -> bool {
    head.starts_with(b"NRRD00")
}

pub(crate) fn open(input: Input, options: &OpenOptions) -> Result<Dataset> {
    let header = Header::read(&input)?;
    let mut storage = describe(&header)?;
    let mut meta = geometry::read(&header, &storage.shape)?;
    let stop = &options.stop;
    let dataset = if let Some(files) = several_files(&header, storage.shape.len())? {
        storage.in_files(Format::Nrrd, meta, files, 0, stop)?
    } else {
        let kept = geometry::own_axes(&header, &storage.shape);
        meta = if kept.len() < storage.shape.len() { meta.keeping(&kept) } else { meta };
        storage.shape = kept.iter().map(|&axis| storage.shape[axis]).collect();
        match header.fields.get("data file") {
            Some(name) => storage.in_file(Format::Nrrd, meta, detached::data_file(&input.path, name)?, 0, stop)?,
            None => Dataset::new(Format::Nrrd, meta, storage.reader(input, header.len, stop)?),
        }
    };
    segments::chosen(&header.pairs, dataset, options)
}

fn describe(header: &Header) -> Result<Storage> {
    let fields = &header.fields;
    let encoding = match fields.required("encoding")?.to_ascii_lowercase().as_str() {
        "raw" => Encoding::Raw,
        "gzip" | "gz" => Encoding::Packed(Packing::Gzip),
        "bzip2" | "bz2" => Encoding::Packed(Packing::Bzip2),
        "ascii" | "text" | "txt" => Encoding::Ascii,
        _ => return Err(fields.unsupported("encoding", "save it with the encoding raw, gzip, bzip2 or ascii")),
    };
    let name = fields.required("type")?.to_ascii_lowercase();
    let Some(&(dtype, _)) = TYPES.iter().find(|(_, names)| names.contains(&name.as_str())) else {
        return Err(fields.unsupported("type", "save integers or reals of 8 to 64 bits"));
    };
    let big_endian = match fields.get("endian").map(str::to_ascii_lowercase).as_deref() {
        Some("big") => true,
        Some("little") => false,
        Some(_) => return Err(fields.invalid("endian")),
        None if dtype.size() == 1 || encoding == Encoding::Ascii => false,
        None => return Err(fields.missing("endian")),
    };
    let skip = match fields.number::<i64>("byte skip")?.unwrap_or(0) {
        -1 => Skip::ToLast,
        bytes => Skip::Bytes(bytes.try_into().map_err(|_| fields.invalid("byte skip"))?),
    };
    let lines = fields.number("line skip")?.unwrap_or(0);
    Ok(Storage { dtype, shape: shape(header)?, big_endian, encoding, lines, skip })
}

fn shape(header: &Header) -> Result<Vec<usize>> {
    let fields = &header.fields;
    let ndim: usize = fields.required_number("dimension")?;
    if !(1..=MAX_AXES).contains(&ndim) {
        return Err(fields.unsupported("dimension", &format!("save it with 1 to {MAX_AXES} axes")));
    }
    fields.required("sizes")?;
    let length = |size: &&str| size.parse().ok().filter(|&len| len > 0).ok_or_else(|| fields.invalid("sizes"));
    header.per_axis("sizes", ndim)?.iter().rev().map(length).collect()
}

/// The data files, if the header has a list or a pattern of them. Either may end in the number of axes in each file.
fn several_files(header: &Header, ndim: usize) -> Result<Option<Names<'_>>> {
    let fields = &header.fields;
    let invalid = || fields.invalid("data file");
    let value = fields.get("data file").unwrap_or_default();
    let mut words = value.split_whitespace();
    let first = words.next().unwrap_or_default();
    let numbers: Option<Vec<i32>> = words.map(|word| word.parse().ok()).collect();
    let (names, rest): (Box<dyn Iterator<Item = String>>, _) = match numbers.as_deref() {
        numbers if header.has_list() => (Box::new(header.listed.iter().cloned()), numbers.ok_or_else(invalid)?),
        Some(&[start, end, step, ref rest @ ..]) if first.contains('%') => {
            (Box::new(detached::numbered(first, [start, end, step]).ok_or_else(invalid)?), rest)
        }
        _ => return Ok(None),
    };
    let outer_axes = match *rest {
        [] => 1,
        [inner] if inner > 0 => ndim.checked_sub(inner as usize).ok_or_else(invalid)?,
        _ => return Err(invalid()),
    };
    Ok(Some(Names { header: &fields.path, names, outer_axes }))
}
