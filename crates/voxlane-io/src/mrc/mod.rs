//! MRC and CCP4 maps, images and stacks.

mod header;
mod write;

use header::{ANGLES, CELL, EXTENDED, Header, LEN, MODE, MODES, ORIGIN, SAMPLES, SIZE, SPACE_GROUP, START};
use voxlane::{Error, Result};
pub(crate) use write::{create, stored_type};

use crate::input::Input;
use crate::meta::{Vector, affine_of, dot, valid_step};
use crate::raw::{RawArray, RawReader};
use crate::{Dataset, Format, Meta};

const UNIT: &str = "angstrom";

pub(crate) fn recognises(head: &[u8]) -> bool {
    header::is_stamped(head) || Header::parse(head).is_some_and(|header| header.is_plausible())
}

pub(crate) fn open(input: Input, head: &[u8]) -> Result<Dataset> {
    let header = Header::parse(head).ok_or_else(|| input.damaged("the MRC header ends early"))?;
    let [mode] = header.integers(MODE);
    let Some(&(_, dtype)) = MODES.iter().find(|(known, _)| *known == mode) else {
        let kind = match mode {
            3 | 4 => " (complex)",
            16 => " (RGB)",
            101 => " (4 bits)",
            _ => "",
        };
        let problem = format!("the MRC mode {mode}{kind} is not supported; save it in mode 0, 1, 2, 6 or 12");
        return Err(Error::format(&input.path, problem));
    };
    let (size, [extended]) = (header.integers::<3>(SIZE), header.integers(EXTENDED));
    if size.iter().any(|&len| len < 1) || extended < 0 {
        return Err(input.damaged(format!("the header claims the size {size:?} after {extended} more bytes")));
    }
    let [columns, rows, sections] = size.map(|len| len as usize);
    let ([_, _, depth], [group]) = (header.integers(SAMPLES), header.integers(SPACE_GROUP));
    let shape = match group {
        401..=630 if depth < 1 || size[2] % depth != 0 => {
            return Err(input.damaged(format!("the header claims {sections} sections in volumes of {depth}")));
        }
        401..=630 => vec![sections / depth as usize, depth as usize, rows, columns],
        0 if sections == 1 => vec![rows, columns],
        _ => vec![sections, rows, columns],
    };
    let meta = geometry(&header, shape.len());
    let offset = LEN as u64 + extended as u64;
    let array = RawArray { offset, big_endian: header.big_endian, ..RawArray::native(dtype, shape) };
    Ok(Dataset::new(Format::Mrc, meta, RawReader::new(input, array)?))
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
    if given[order[0]].is_none() {
        return meta;
    }
    let edges = cell_edges(header.reals(ANGLES));
    let [x, y, z] = [0, 1, 2].map(|i| edges[i].map(|value| value * steps[i]));
    // Microscopists give the origin as a position, and crystallographers as the index of the first voxel.
    let mut origin = header.reals(ORIGIN);
    if origin == [0.0; 3] || origin.iter().any(|value| !value.is_finite()) {
        let mut first = [0.0; 3];
        for (axis, start) in order.into_iter().zip(header.integers::<3>(START)) {
            first[axis] = start.into();
        }
        origin = [0, 1, 2].map(|i| dot([x[i], y[i], z[i]], first) + 0.0);
    }
    Meta { unit: Some(UNIT.into()), affine: affine_of([x, y, z, origin]), ..meta }
}

/// The directions of a cell with the angles alpha, beta and gamma: the first along x, the second in the xy plane.
fn cell_edges(degrees: Vector) -> [Vector; 3] {
    let is_oblique = |angle: f64| angle > 0.0 && angle < 180.0 && angle != 90.0;
    let [alpha, beta, gamma] = degrees.map(|angle| if is_oblique(angle) { angle.to_radians().cos() } else { 0.0 });
    let sine = (1.0 - gamma * gamma).sqrt();
    let y = (alpha - beta * gamma) / sine;
    [[1.0, 0.0, 0.0], [gamma, sine, 0.0], [beta, y, (1.0 - beta * beta - y * y).sqrt()]]
}
