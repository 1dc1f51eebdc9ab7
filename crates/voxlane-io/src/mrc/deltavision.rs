//! DeltaVision and Priism, whose sections run over z, time and wavelengths, and whose lengths are in micrometres.

use voxlane::{DType, Error, Result};

use super::header::{CELL, Header, LEN, MODE, SAMPLES, is_stamped};
use crate::input::Input;
use crate::meta::valid_step;
use crate::raw::{RawArray, RawReader};
use crate::{Dataset, Format, Meta};

const ID: usize = 96;
/// How many integers and reals each section has in the extended header.
const SECTION_INTEGERS: usize = 128;
const SECTION_REALS: usize = 130;
const IMAGE_TYPE: usize = 160;
const TIMES: usize = 180;
const SEQUENCE: usize = 182;
const WAVELENGTHS: usize = 196;

/// Among the types of image, a tilt series from an electron microscope, and stage positions in place of times.
const ELECTRON_TILTS: i16 = 5;
const POSITIONS: i16 = 20;
/// The longest extended header in which times are looked for.
const MAX_EXTENDED: u64 = 64 << 20;

const MODES: &[(i32, DType)] =
    &[(0, DType::U8), (1, DType::I16), (2, DType::F32), (5, DType::I16), (6, DType::U16), (7, DType::I32)];

/// The header at the start of `head`, if it is DeltaVision's.
pub(super) fn header(head: &[u8]) -> Option<Header> {
    let bytes = *head.first_chunk::<LEN>().filter(|_| !is_stamped(head))?;
    let headers = [false, true].map(|big_endian| Header { bytes, big_endian });
    headers.into_iter().find(|header| header.short(ID) == -16224 && matches!(header.integers(MODE), [0..=7]))
}

pub(super) fn open(input: Input, header: &Header) -> Result<Dataset> {
    let dtype = super::dtype(&input, header, MODES)?;
    let ([columns, rows, sections], offset) = super::extent(&input, header)?;
    let [times, channels] = [TIMES, WAVELENGTHS].map(|field| header.short(field).max(1) as usize);
    if !sections.is_multiple_of(times * channels) {
        let claim = format!("{sections} sections for {times} times and {channels} wavelengths");
        return Err(input.damaged(format!("the header claims {claim}")));
    }
    let order = match header.short(SEQUENCE) {
        0 => "ctz",
        1 => "tzc",
        2 => "tcz",
        other => {
            let problem = format!("the DeltaVision image sequence {other} is not supported; save it as OME-TIFF");
            return Err(Error::format(&input.path, problem));
        }
    };
    let len = |letter| match letter {
        't' => times,
        'c' => channels,
        'z' => sections / (times * channels),
        'y' => rows,
        _ => columns,
    };
    let axes = String::from_iter(order.chars().filter(|&letter| len(letter) > 1)) + "yx";
    let shape = Vec::from_iter(axes.chars().map(len));
    let mut meta = geometry(header, axes);
    if header.short(IMAGE_TYPE) == POSITIONS {
        meta.axes = meta.axes.replace('t', "q");
    } else if let Some(axis) = meta.axes.find('t') {
        let stride: usize = shape[axis + 1..shape.len() - 2].iter().product();
        let extended = input.head(offset.min(MAX_EXTENDED) as usize)?;
        let stamps: Option<Vec<f64>> = (0..times).map(|time| time_stamp(header, &extended, time * stride)).collect();
        if let Some(stamps) = stamps.filter(|stamps| stamps.is_sorted())
            && let Some(step) = valid_step((stamps[times - 1] - stamps[0]) / (times - 1) as f64)
        {
            meta.spacing[axis] = step;
            meta.time_unit = Some("s".into());
            meta.times = Some(stamps.into());
        }
    }
    let array = RawArray { offset, big_endian: header.big_endian, ..RawArray::native(dtype, shape) };
    Ok(Dataset::new(Format::Mrc, meta, RawReader::new(input, array)?))
}

fn geometry(header: &Header, axes: String) -> Meta {
    let cell = header.reals(CELL);
    let samples = header.integers::<3>(SAMPLES);
    let step = |letter| "xyz".find(letter).and_then(|i| valid_step(cell[i] / f64::from(samples[i].max(1))));
    let unit = if header.short(IMAGE_TYPE) == ELECTRON_TILTS { super::UNIT } else { "um" };
    let spacing = axes.chars().map(|letter| step(letter).unwrap_or(1.0)).collect();
    Meta { axes, spacing, unit: step('x').map(|_| unit.into()), ..Meta::default() }
}

/// The seconds at which a section was taken, which are its second real. `bytes` hold both headers.
fn time_stamp(header: &Header, bytes: &[u8], section: usize) -> Option<f64> {
    let integers = usize::try_from(header.short(SECTION_INTEGERS)).ok()?;
    let reals = usize::try_from(header.short(SECTION_REALS)).ok().filter(|&count| count >= 2)?;
    let word = *bytes.get(LEN + 4 * (section * (integers + reals) + integers + 1)..)?.first_chunk()?;
    Some(if header.big_endian { f32::from_be_bytes(word) } else { f32::from_le_bytes(word) }.into())
}
