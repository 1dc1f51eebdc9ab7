//! MetaImage: `.mha` with its data, and `.mhd` with its data in other files.

use std::io::{BufRead, BufReader, Read};
use std::str::FromStr;

use voxlane::{DType, Result};

use crate::detached::{self, Encoding, Names, Skip, Storage};
use crate::fields::{Fields, brief};
use crate::input::{Input, Packing};
use crate::space::{LPS, Space, assign_letters};
use crate::{Dataset, Format, Meta, OpenOptions};

/// The most bytes of a header with its list of files.
const MAX_LEN: u64 = 16 << 20;
const MAX_DIMS: usize = 10;
/// The last field.
const DATA_FILE: &str = "ElementDataFile";

/// A `LONG` has four bytes on every machine.
const TYPES: &[(&str, DType)] = &[
    ("MET_CHAR", DType::I8),
    ("MET_UCHAR", DType::U8),
    ("MET_SHORT", DType::I16),
    ("MET_USHORT", DType::U16),
    ("MET_INT", DType::I32),
    ("MET_UINT", DType::U32),
    ("MET_LONG", DType::I32),
    ("MET_ULONG", DType::U32),
    ("MET_LONG_LONG", DType::I64),
    ("MET_ULONG_LONG", DType::U64),
    ("MET_FLOAT", DType::F32),
    ("MET_DOUBLE", DType::F64),
];

/// Whether the first lines are fields, up to one that only MetaImage has.
pub(crate) fn recognises(head: &[u8]) -> bool {
    let lines = head.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let mut names = lines.map_while(|line| Some(line[..line.iter().position(|&byte| byte == b'=')?].trim_ascii()));
    names.any(|name| matches!(name, b"ObjectType" | b"NDims"))
}

pub(crate) fn open(input: Input, options: &OpenOptions) -> Result<Dataset> {
    let Header { fields, len, listed } = Header::read(&input)?;
    let ndim: usize = fields.required_number("NDims")?;
    if !(1..=MAX_DIMS).contains(&ndim) {
        return Err(fields.invalid("NDims"));
    }
    let mut storage = describe(&fields, ndim)?;
    let mut meta = geometry(&fields, ndim)?;
    if storage.shape.len() > ndim {
        meta.axes.push('c');
        meta.spacing.push(1.0);
    }
    // It is counted from the start of the file, also if that holds the header.
    let start = match fields.number::<i64>("HeaderSize")?.unwrap_or(0) {
        -1 => {
            storage.skip = Skip::ToLast;
            0
        }
        bytes => u64::try_from(bytes).map_err(|_| fields.invalid("HeaderSize"))?,
    };
    let (name, stop) = (fields.required(DATA_FILE)?, &options.stop);
    if name.eq_ignore_ascii_case("LOCAL") {
        if (1..len).contains(&start) {
            return Err(fields.invalid("HeaderSize"));
        }
        return Ok(Dataset::new(Format::MetaImage, meta, storage.reader(input, start.max(len), stop)?));
    }
    match several_files(&fields, listed, &storage.shape[..ndim])? {
        Some(files) => storage.in_files(Format::MetaImage, meta, files, start, stop),
        None => storage.in_file(Format::MetaImage, meta, detached::data_file(&input.path, name)?, start, stop),
    }
}

struct Header {
    fields: Fields,
    /// The bytes up to the end of the last field's line.
    len: u64,
    /// The names after `ElementDataFile = LIST`.
    listed: Option<Vec<String>>,
}

impl Header {
    fn read(input: &Input) -> Result<Self> {
        let mut header = Self { fields: Fields::new(&input.path, Format::MetaImage), len: 0, listed: None };
        let mut lines = BufReader::new(input.stream().take(MAX_LEN)).split(b'\n');
        while header.fields.get(DATA_FILE).is_none() {
            let bytes = lines.next().ok_or_else(|| header.fields.missing(DATA_FILE))?.map_err(|e| input.error(e))?;
            header.len += bytes.len() as u64 + 1;
            let line = String::from_utf8_lossy(bytes.trim_ascii());
            match line.split_once('=') {
                Some((name, value)) => header.fields.insert(name.trim(), value),
                None if line.is_empty() => {}
                None => return Err(input.damaged(format!("the header's line {:?} is no field", brief(&line)))),
            }
            if header.fields.get("ObjectType").is_some_and(|kind| !kind.eq_ignore_ascii_case("Image")) {
                return Err(header.fields.unsupported("ObjectType", "save an image"));
            }
        }
        if header.fields.required(DATA_FILE)?.split_whitespace().next() == Some("LIST") {
            let names = lines.map(|bytes| Ok(String::from_utf8_lossy(bytes?.trim_ascii()).into_owned()));
            let names = names.filter(|name| !name.as_ref().is_ok_and(String::is_empty));
            header.listed = Some(names.collect::<std::io::Result<_>>().map_err(|error| input.error(error))?);
        }
        Ok(header)
    }
}

/// The first `count` numbers of the first of these fields that there is.
fn numbers<T: FromStr>(fields: &Fields, names: &[&str], count: usize) -> Result<Option<Vec<T>>> {
    let Some((name, value)) = names.iter().find_map(|name| Some((name, fields.get(name)?))) else { return Ok(None) };
    let numbers = Vec::from_iter(value.split_whitespace().take(count).map_while(|word| word.parse().ok()));
    if numbers.len() == count { Ok(Some(numbers)) } else { Err(fields.invalid(name)) }
}

fn flag(fields: &Fields, name: &str) -> Result<Option<bool>> {
    let truth = |value: &str| match value.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err(fields.invalid(name)),
    };
    fields.get(name).map(truth).transpose()
}

fn describe(fields: &Fields, ndim: usize) -> Result<Storage> {
    let name = fields.required("ElementType")?.trim_end_matches("_ARRAY");
    let Some(&(_, dtype)) = TYPES.iter().find(|(known, _)| *known == name) else {
        return Err(fields.unsupported("ElementType", "save integers or reals of 8 to 64 bits"));
    };
    let mut shape: Vec<usize> = numbers(fields, &["DimSize"], ndim)?.ok_or_else(|| fields.missing("DimSize"))?;
    if shape.contains(&0) {
        return Err(fields.invalid("DimSize"));
    }
    shape.reverse();
    match fields.number("ElementNumberOfChannels")? {
        Some(0) => return Err(fields.invalid("ElementNumberOfChannels")),
        channels => shape.extend(channels.filter(|&channels: &usize| channels > 1)),
    }
    let encoding = match (flag(fields, "BinaryData")?, flag(fields, "CompressedData")?) {
        (Some(false), _) => Encoding::Ascii,
        (_, Some(true)) => Encoding::Packed(Packing::Zlib),
        _ => Encoding::Raw,
    };
    let big_endian = flag(fields, "BinaryDataByteOrderMSB")?.or(flag(fields, "ElementByteOrderMSB")?) == Some(true);
    Ok(Storage { dtype, shape, big_endian, encoding, lines: 0, skip: Skip::Bytes(0) })
}

/// That of the axes other than the channels. Of synonyms, the one counts that does in ITK.
fn geometry(fields: &Fields, ndim: usize) -> Result<Meta> {
    let spacing = numbers(fields, &["ElementSpacing", "ElementSize"], ndim)?.unwrap_or(vec![1.0; ndim]);
    let matrix: Option<Vec<f64>> = numbers(fields, &["TransformMatrix", "Rotation", "Orientation"], ndim * ndim)?;
    let cosine = |axis: usize, i: usize| matrix.as_ref().map_or(f64::from(axis == i), |all| all[axis * ndim + i]);
    let step = |axis: usize| {
        let length: f64 = spacing[axis];
        Some((0..ndim).map(|i| cosine(axis, i) * if length.is_normal() { length } else { 1.0 }).collect())
    };
    let origin = numbers(fields, &["Origin", "Offset", "Position"], ndim)?.unwrap_or_default();
    let space = Space { steps: (0..ndim).map(step).collect(), origin, signs: LPS };
    if (0..ndim).any(|axis| space.spacing(axis).is_none()) {
        let name = ["TransformMatrix", "Rotation", "Orientation"].into_iter().find(|name| fields.get(name).is_some());
        return Err(fields.invalid(name.unwrap_or("ElementSpacing")));
    }
    let letters = assign_letters((0..ndim).filter_map(|axis| space.candidates(axis)));
    Ok(Meta {
        axes: letters.iter().rev().collect(),
        spacing: spacing.iter().rev().map(|length| if length.is_normal() { length.abs() } else { 1.0 }).collect(),
        unit: Some(fields.get("DistanceUnits").filter(|unit| !matches!(*unit, "" | "?")).unwrap_or("mm").into()),
        affine: space.affine(&fields.path, &letters)?,
        ..Meta::default()
    })
}

/// The data files, if the header has a list of them, or a pattern with its first number, last number and step.
fn several_files<'a>(fields: &'a Fields, listed: Option<Vec<String>>, shape: &[usize]) -> Result<Option<Names<'a>>> {
    let invalid = || fields.invalid(DATA_FILE);
    let value = fields.required(DATA_FILE)?;
    let header = &fields.path;
    if let Some(listed) = listed {
        let outer_axes = match value.split_whitespace().nth(1) {
            Some(inner) => inner.trim_end_matches('D').parse().ok().and_then(|inner| shape.len().checked_sub(inner)),
            None => Some(1),
        };
        return Ok(Some(Names {
            header,
            names: Box::new(listed.into_iter()),
            outer_axes: outer_axes.ok_or_else(invalid)?,
        }));
    }
    if !value.contains('%') || detached::data_file(header, value).is_ok() {
        return Ok(None);
    }
    let mut pattern = value;
    let mut numbers = Vec::new();
    while let Some((before, Ok(number))) = pattern.rsplit_once(' ').map(|(before, last)| (before, last.parse::<i32>()))
    {
        numbers.push(number);
        pattern = before.trim_end();
    }
    let from = |first: i32| [first, first.saturating_add(i32::try_from(shape[0] - 1).unwrap_or(i32::MAX)), 1];
    let range = match numbers[..] {
        [] => from(1),
        [first] => from(first),
        [last, first] => [first, last, 1],
        [step, last, first] => [first, last, step],
        _ => return Err(invalid()),
    };
    Ok(Some(Names { header, names: Box::new(detached::numbered(pattern, range).ok_or_else(invalid)?), outer_axes: 1 }))
}
