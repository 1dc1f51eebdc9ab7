//! MetaMorph's STK: one directory, a list of planes, and their pixels one after the other.

use voxlane::Result;

use crate::tiff::directory::{Record, Tags, Tiff};
use crate::tiff::image::Image;
use crate::tiff::series::{Clues, Series, unit_name};
use crate::tiff::stacks;
use crate::tiff::tag::{self, kind};

/// The bytes that describe a plane: its distance from the last, and the day and millisecond of its making and change.
const PLANE: usize = 24;

pub(super) fn image(tiff: &Tiff<'_>) -> Result<Image> {
    let pages = stacks::main_pages(tiff)?;
    let first = tiff.page(pages[0]);
    let listed = first.count(tag::STK_PLANES);
    let list = first.pointed_to(tag::STK_PLANES, listed.saturating_mul(PLANE as u64))?;
    let places = || (0..listed as usize).map(|plane| plane * PLANE);
    let milliseconds = Vec::from_iter(places().map(|at| list.long(at + 8) * 86_400_000 + list.long(at + 12)));
    let axis = match listed as usize {
        ..=1 => ('i', pages.len()),
        len if places().all(|at| list.long(at) != 0) => ('z', len),
        len if milliseconds.windows(2).all(|pair| pair[0] != pair[1]) => ('t', len),
        len => ('i', len),
    };
    let mut series = Series::stacking(&[axis], &Clues::of(first, "", pages.len())?);
    series.is_packed = pages.len() == 1;
    if axis.1 > pages.len() && first.number(tag::COMPRESSION, 1)? != 1 {
        return Err(tiff.refuse("this MetaMorph STK is compressed, which is not supported; save it uncompressed"));
    }
    calibrate(first, &mut series)?;
    if axis.0 == 'z' {
        // The numerator has a sign, and the distance is in micrometres.
        series.steps[1] = f64::from(list.long(0) as i32).abs() / list.long(4) as f64;
        series.convert(1, Some("um".into()));
    }
    if let [start, .., end] = milliseconds[..] {
        series.set_seconds(Some((end as f64 - start as f64) / (1000 * (listed - 1)) as f64));
    }
    Ok(Image::of_pages(series, &pages))
}

/// Takes the size of a pixel from the settings: pairs of a key, and a number or the offset of a value.
fn calibrate(first: Tags<'_>, series: &mut Series) -> Result<()> {
    const IS_CALIBRATED: u64 = 3;
    const WIDTH: u64 = 4;
    const HEIGHT: u64 = 5;
    const UNIT: u64 = 6;
    if first.kind(tag::STK_SETTINGS) != Some(kind::LONG) {
        return Ok(());
    }
    let pairs = first.pointed_to(tag::STK_SETTINGS, first.count(tag::STK_SETTINGS).min(1024) * 8).ok();
    let find = |pairs: &Record, key| (0..pairs.bytes.len()).step_by(8).find(|&at| pairs.long(at) == key);
    let setting = |key| pairs.as_ref().and_then(|pairs| Some(pairs.long(find(pairs, key)? + 4)));
    let (Some(width), Some(height)) = (setting(WIDTH), setting(HEIGHT)) else { return Ok(()) };
    if setting(IS_CALIBRATED) == Some(0) {
        return Ok(());
    }
    series.steps[2] = first.tiff.record(height, 8)?.ratio(0);
    series.steps[3] = first.tiff.record(width, 8)?.ratio(0);
    series.unit = None;
    if let Some(offset) = setting(UNIT).filter(|&offset| offset != 0) {
        let len = first.tiff.record(offset, 4)?.long(0).min(64);
        series.unit = unit_name(&first.tiff.record(offset + 4, len)?.text(0, len as usize));
    }
    Ok(())
}
