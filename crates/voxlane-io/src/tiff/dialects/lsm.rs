//! Zeiss LSM: a page with all channels for each depth, time, position and tile, and a thumbnail after each.

use voxlane::Result;

use crate::tiff::directory::{Record, Tiff};
use crate::tiff::image::{Image, Plane};
use crate::tiff::page::unwrapped;
use crate::tiff::series::{Clues, Series};
use crate::tiff::{stacks, tag};

/// The places of the header's fields.
mod at {
    pub const SIZE: usize = 4;
    pub const DEPTHS: usize = 16;
    pub const TIMES: usize = 24;
    /// Along z, y and x, in metres.
    pub const VOXEL: [usize; 3] = [56, 48, 40];
    pub const SCAN_TYPE: usize = 88;
    pub const INTERVAL: usize = 112;
    pub const TIME_STAMPS: usize = 132;
    pub const POSITIONS: usize = 264;
    pub const TILES: usize = 268;
    pub const END: usize = 272;
}

/// An image for each position and tile.
pub(super) fn images(tiff: &Tiff<'_>) -> Result<Vec<Image>> {
    let first = tiff.page(0);
    let size = first.pointed_to(tag::LSM_INFO, 8)?.long(at::SIZE);
    let header = first.pointed_to(tag::LSM_INFO, size.clamp(8, at::END as u64))?;
    if !matches!(header.long(0), 0x0300_494c | 0x0400_494c) {
        return Err(tiff.input.damaged("the Zeiss LSM header has no valid signature"));
    }
    let pages = stacks::main_pages(tiff)?;
    let series = describe(tiff, &header, &pages)?;
    let [positions, tiles] = [at::POSITIONS, at::TILES].map(|at| header.long(at).max(1) as usize);
    let (places, each) = (positions.saturating_mul(tiles), series.pages());
    if places.saturating_mul(each) != pages.len() {
        let claim = format!("{places} positions of the shape {:?}", series.shape());
        return Err(tiff.input.damaged(format!("the Zeiss LSM header claims {claim}, in {} pages", pages.len())));
    }
    let mut planes = Vec::from_iter(pages.into_iter().map(Plane::own));
    let times =
        series.axes.first().filter(|axis| axis.0 == 't' && each.is_multiple_of(axis.1)).map_or(1, |axis| axis.1);
    unwrap_offsets(tiff, &mut planes, places, times)?;
    let image = |(place, planes): (usize, &[Plane])| {
        let name = match (positions, tiles) {
            (1, 1) => String::new(),
            (_, 1) => format!("position {place}"),
            (1, _) => format!("tile {place}"),
            _ => format!("tile {} position {}", place / positions, place % positions),
        };
        Image::new(Series { name, ..series.clone() }, planes.into())
    };
    Ok(planes.chunks(each).enumerate().map(image).collect())
}

fn describe(tiff: &Tiff<'_>, header: &Record, pages: &[usize]) -> Result<Series> {
    // The rows of a line scan are depths or times.
    let rows = match header.integer(at::SCAN_TYPE, 2) {
        0 | 3 | 6 | 7 => 'y',
        1 | 4 | 8 | 9 => 'z',
        2 | 5 | 10 => 't',
        other => return Err(tiff.refuse(format!("Zeiss LSM's scan type {other} is unknown; export it as OME-TIFF"))),
    };
    let mut outer =
        Vec::from([('t', at::TIMES), ('z', at::DEPTHS)].map(|(letter, at)| (letter, header.long(at).max(1) as usize)));
    outer.retain(|axis| axis.0 != rows);
    let mut series = Series::stacking(&outer, &Clues::of(tiff.page(pages[0]), "", pages.len())?);
    series.axes.iter_mut().filter(|axis| axis.0 == 'y').for_each(|axis| axis.0 = rows);
    series.set_micrometres(at::VOXEL.map(|at| Some(header.double(at) * 1e6)));
    series.set_seconds(Some(header.double(at::INTERVAL)));
    series.set_seconds(measured_interval(tiff, header));
    Ok(series)
}

/// The mean step between the time stamps, which follow their size and number.
fn measured_interval(tiff: &Tiff<'_>, header: &Record) -> Option<f64> {
    let offset = Some(header.long(at::TIME_STAMPS)).filter(|&offset| offset != 0)?;
    let start = tiff.record(offset, 16).ok()?;
    let count = Some(start.long(4)).filter(|&count| count > 1 && count == header.long(at::TIMES))?;
    Some((tiff.record(offset + 8 * count, 8).ok()?.double(0) - start.double(8)) / (count - 1) as f64)
}

/// Offsets have 32 bits, also in a file beyond 4 GiB. They rise in the order of the scan, which visits all `places`
/// at each of the `times`.
fn unwrap_offsets(tiff: &Tiff<'_>, planes: &mut [Plane], places: usize, times: usize) -> Result<()> {
    if tiff.input.len <= u32::MAX.into() {
        return Ok(());
    }
    let depths = planes.len() / places / times;
    let mut after = 0;
    for number in 0..planes.len() {
        let (time, place) = (number / depths / places, number / depths % places);
        let plane = &mut planes[(place * times + time) * depths + number % depths];
        after = unwrapped(tiff.page(plane.directory).number(tag::STRIP_OFFSETS, 0)? & u64::from(u32::MAX), after);
        plane.after = Some(after);
    }
    Ok(())
}
