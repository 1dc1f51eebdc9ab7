//! MRC and CCP4 maps, images and stacks.

mod deltavision;
mod header;
mod nibbles;
mod notes;
mod write;

use header::{ANGLES, CELL, EXTENDED, Header, LEN, MODE, MODES, ORIGIN, RANGE, SAMPLES, SIZE, SPACE_GROUP, START};
use nibbles::Nibbles;
use notes::Notes;
use voxlane::{DType, Error, Result};
pub(crate) use write::{create, stored_type};

use crate::input::Input;
use crate::meta::{Vector, affine_of, dot, valid_step};
use crate::raw::{RawArray, RawReader};
use crate::{Dataset, Format, Meta};

const UNIT: &str = "angstrom";
const RGB: i32 = 16;
const FOUR_BITS: i32 = 101;

/// IMOD's flags: bytes are signed, the origin has the standard's sign, and each byte is two pixels.
const SIGNED_BYTES: i32 = 1;
const STANDARD_ORIGIN: i32 = 4;
const PACKED_BYTES: i32 = 16;

pub(crate) fn recognises(head: &[u8]) -> bool {
    header::is_stamped(head)
        || deltavision::header(head).is_some()
        || Header::parse(head).is_some_and(|header| header.is_plausible())
}

pub(crate) fn open(input: Input, head: &[u8]) -> Result<Dataset> {
    if let Some(header) = deltavision::header(head) {
        return deltavision::open(input, &header);
    }
    let header = Header::parse(head).ok_or_else(|| input.damaged("the MRC header ends early"))?;
    let [mode] = header.integers(MODE);
    let is_packed = mode == 0 && header.imod_flags().is_some_and(|flags| flags & PACKED_BYTES != 0);
    let dtype = match mode {
        0 if is_packed || has_unsigned_bytes(&header) => DType::U8,
        RGB | FOUR_BITS => DType::U8,
        _ => dtype(&input, &header, MODES)?,
    };
    let (size, offset) = extent(&input, &header)?;
    let mut shape = shape(&input, &header, size)?;
    let mut meta = geometry(&header, shape.len());
    let mut stored = shape.clone();
    let last = shape.len() - 1;
    match mode {
        RGB => {
            stored.push(3);
            meta.axes = meta.axes.replace('c', "q") + "c";
            meta.spacing.push(1.0);
        }
        FOUR_BITS => stored[last] = shape[last].div_ceil(2),
        _ if is_packed => shape[last] *= 2,
        _ => {}
    }
    let array = RawArray { offset, big_endian: header.big_endian, ..RawArray::native(dtype, stored) };
    let file = Dataset::new(Format::Mrc, meta, RawReader::new(input, array)?);
    Ok(if mode == FOUR_BITS || is_packed { file.through(|bytes| Nibbles { bytes, shape }) } else { file })
}

/// The standard's bytes are signed, and older ones are not. IMOD says which; else a maximum beyond 127 tells.
fn has_unsigned_bytes(header: &Header) -> bool {
    let [least, greatest, _] = header.reals(RANGE);
    header.imod_flags().map_or(least >= 0.0 && (128.0..=255.0).contains(&greatest), |flags| flags & SIGNED_BYTES == 0)
}

fn dtype(input: &Input, header: &Header, modes: &[(i32, DType)]) -> Result<DType> {
    let [mode] = header.integers(MODE);
    modes.iter().find(|(known, _)| *known == mode).map(|&(_, dtype)| dtype).ok_or_else(|| {
        let kind = if matches!(mode, 3 | 4) { " (complex)" } else { "" };
        Error::format(&input.path, format!("the MRC mode {mode}{kind} is not supported; save it in mode 0, 1, 2 or 6"))
    })
}

/// The number of columns, rows and sections, and where they start.
fn extent(input: &Input, header: &Header) -> Result<([usize; 3], u64)> {
    let size = header.integers::<3>(SIZE);
    let [extended] = header.integers(EXTENDED);
    if size.iter().any(|&len| len < 1) || extended < 0 {
        return Err(input.damaged(format!("the header claims the size {size:?} after {extended} more bytes")));
    }
    Ok((size.map(|len| len as usize), LEN as u64 + extended as u64))
}

fn shape(input: &Input, header: &Header, [columns, rows, sections]: [usize; 3]) -> Result<Vec<usize>> {
    let [_, _, depth] = header.integers(SAMPLES);
    Ok(match header.integers(SPACE_GROUP) {
        [401..=630] if depth < 1 || !sections.is_multiple_of(depth as usize) => {
            return Err(input.damaged(format!("the header claims {sections} sections in volumes of {depth}")));
        }
        [401..=630] => vec![sections / depth as usize, depth as usize, rows, columns],
        [0] if sections == 1 => vec![rows, columns],
        _ => vec![sections, rows, columns],
    })
}

/// The axes and geometry of an array of 2 to 4 axes.
fn geometry(header: &Header, ndim: usize) -> Meta {
    let order = header.axis_order().unwrap_or([0, 1, 2]);
    let (cell, samples) = (header.reals(CELL), header.integers::<3>(SAMPLES));
    let given = [0, 1, 2].map(|i| valid_step(cell[i] / f64::from(samples[i])));
    let steps = given.map(|step| step.unwrap_or(1.0));
    let mut meta = Meta::plain(ndim);
    let axes = || (0..ndim).rev().map(|i| order.get(i).copied());
    meta.axes = axes().map(|axis| axis.map_or('q', |axis| ['x', 'y', 'z'][axis])).collect();
    meta.spacing = axes().map(|axis| axis.map_or(1.0, |axis| steps[axis])).collect();
    let notes = Notes::read(header);
    if let Some(stack) = notes.stack.filter(|_| ndim > 2) {
        meta.axes.replace_range(..1, &stack.letter.to_string());
        meta.spacing[0] = stack.step;
        meta.time_unit = stack.time_unit;
    }
    if given[order[0]].is_none() {
        return meta;
    }
    let edges = notes.directions.unwrap_or_else(|| cell_edges(header.reals(ANGLES)));
    let [x, y, z] = [0, 1, 2].map(|i| edges[i].map(|value| value * steps[i] + 0.0));
    let unit = Some(notes.unit.unwrap_or(UNIT.into())).filter(|unit| !unit.is_empty());
    Meta { unit, affine: affine_of([x, y, z, origin(header, order, [x, y, z])]), ..meta }
}

/// Microscopists give the origin as a position, and crystallographers as the index of the first voxel.
fn origin(header: &Header, order: [usize; 3], [x, y, z]: [Vector; 3]) -> Vector {
    let origin = header.reals(ORIGIN);
    if origin != [0.0; 3] && origin.iter().all(|value| value.is_finite()) {
        // Before it took to the standard, IMOD stored what is subtracted from coordinates.
        let is_negated = header.imod_flags().is_some_and(|flags| flags & STANDARD_ORIGIN == 0) && !header.is_2014();
        return origin.map(|value| if is_negated { 0.0 - value } else { value });
    }
    let mut first = [0.0; 3];
    for (axis, start) in order.into_iter().zip(header.integers::<3>(START)) {
        first[axis] = start.into();
    }
    [0, 1, 2].map(|i| dot([x[i], y[i], z[i]], first) + 0.0)
}

/// The directions of a cell with the angles alpha, beta and gamma: the first along x, the second in the xy plane.
fn cell_edges(degrees: Vector) -> [Vector; 3] {
    let is_oblique = |angle: f64| angle > 0.0 && angle < 180.0 && angle != 90.0;
    let [alpha, beta, gamma] = degrees.map(|angle| if is_oblique(angle) { angle.to_radians().cos() } else { 0.0 });
    let sine = (1.0 - gamma * gamma).sqrt();
    let y = (alpha - beta * gamma) / sine;
    [[1.0, 0.0, 0.0], [gamma, sine, 0.0], [beta, y, (1.0 - beta * beta - y * y).sqrt()]]
}
