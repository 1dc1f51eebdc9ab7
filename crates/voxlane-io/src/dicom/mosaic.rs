//! Mosaics, in which Siemens and UIH store the slices of a volume as the tiles of one frame.

use dicom_dictionary_std::tags;

use super::Checked;
use super::attributes::{Attributes, SIEMENS_CSA_HEADER, UIH_SLICE_COUNT, UIH_SLICES};
use super::frame::Frame;
use super::scan::Scan;
use crate::meta::{Vector, dot, normal};

const MAX_TILES: usize = 4096;

/// Replaces the frame of a mosaic by its tiles.
pub(super) fn unpack(top: &Attributes, scan: &mut Scan) -> Checked<()> {
    let is_siemens =
        top.text(tags::IMAGE_TYPE).is_some_and(|words| words.split('\\').any(|word| word.trim() == "MOSAIC"));
    let (maker, tiles) = match top.number(UIH_SLICE_COUNT) {
        Some(count) if count > 1.0 => ("UIH", of_uih(top, scan, count as usize)),
        _ if is_siemens => ("Siemens", of_siemens(top, scan)),
        _ => return Ok(()),
    };
    let Tiles { across, size, positions } = tiles.filter(|_| scan.frames.len() == 1).ok_or_else(|| {
        let problem = format!("it is a {maker} mosaic whose private header does not give the slices' count and places");
        format!("{problem}; export it again with its private elements, or convert it with dcm2niix")
    })?;
    let tile = |(index, position): (usize, Vector)| Frame {
        corner: [index / across * size[0], index % across * size[1]],
        position: Some(position),
        ..scan.frames[0].clone()
    };
    scan.frames = positions.into_iter().enumerate().map(tile).collect();
    scan.size = size;
    Ok(())
}

struct Tiles {
    /// How many are in a row of the mosaic.
    across: usize,
    /// The rows and columns of each.
    size: [usize; 2],
    positions: Vec<Vector>,
}

/// The side of the least square that has room for `count` tiles.
fn side(count: usize) -> Option<usize> {
    (1..=MAX_TILES).contains(&count).then(|| (count - 1).isqrt() + 1)
}

fn tile_size(scan: &Scan, down: usize, across: usize) -> Option<[usize; 2]> {
    let [rows, columns] = scan.size;
    (rows % down == 0 && columns % across == 0).then_some([rows / down, columns / across])
}

/// UIH leaves out empty rows, and lists the slices.
fn of_uih(top: &Attributes, scan: &Scan, count: usize) -> Option<Tiles> {
    let across = side(count)?;
    let positions = top.items(UIH_SLICES).iter().map(|slice| slice.array(tags::IMAGE_POSITION_PATIENT));
    let positions = positions.collect::<Option<Vec<_>>>().filter(|all| all.len() == count)?;
    Some(Tiles { across, size: tile_size(scan, count.div_ceil(across), across)?, positions })
}

/// Siemens fills a square, and places that as if it were one slice with the centre of the first.
fn of_siemens(top: &Attributes, scan: &Scan) -> Option<Tiles> {
    let header = top.bytes(SIEMENS_CSA_HEADER)?;
    let count = *csa_numbers(header, b"NumberOfImagesInMosaic")?.first()? as usize;
    let across = side(count)?;
    let size = tile_size(scan, across, across)?;
    let frame = &scan.frames[0];
    let (corner, [x, y]) = (frame.position?, frame.orientation?);
    let spacing = frame.about.spacing?;
    let [down, right] = [0, 1].map(|axis| (scan.size[axis] - size[axis]) as f64 / 2.0 * spacing[axis]);
    let direction = csa_numbers(header, b"SliceNormalVector")?.try_into().ok()?;
    let step = scan.slice_step.or(scan.thickness)?.copysign(dot(direction, normal(x, y)));
    let position = |slice: usize| {
        [0, 1, 2].map(|i| corner[i] + right * x[i] + down * y[i] + slice as f64 * step * normal(x, y)[i])
    };
    Some(Tiles { across, size, positions: (0..count).map(position).collect() })
}

/// The numbers of a field in a CSA header: a list of named fields, each with a list of texts.
fn csa_numbers(header: &[u8], name: &[u8]) -> Option<Vec<f64>> {
    let word = |bytes: &[u8], at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let mut rest = header.strip_prefix(b"SV10")?.get(12..)?;
    loop {
        let field = rest.split_off(..84)?;
        let mut texts = Vec::new();
        for _ in 0..word(field, 76)? {
            let len = word(rest.split_off(..16)?, 4)?;
            texts.push(rest.split_off(..len)?);
            rest = rest.get(len.wrapping_neg() % 4..).unwrap_or_default();
        }
        if field.split(|&byte| byte == 0).next() == Some(name) {
            let number = |text: &&[u8]| str::from_utf8(text.split(|&byte| byte == 0).next()?).ok()?.trim().parse().ok();
            return Some(texts.iter().map_while(number).collect());
        }
    }
}
