//! Micro-Manager's stacks, each file of which has an index of the channel, depth, time and position of its pages.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use voxlane::{Error, Result};

use crate::Format;
use crate::changes::Watched;
use crate::tiff::directory::{self, Tiff};
use crate::tiff::image::{Image, Opened, Plane};
use crate::tiff::series::{Clues, Series};
use crate::tiff::tag;

/// The numbers that announce the parts of the header.
const INDEX: u64 = 54_773_648;
const INDEX_START: u64 = 3_453_623;
const SUMMARY: u64 = 2_355_492;
const NDTIFF: u64 = 483_729;

/// The planes of one position, by their time, depth and channel.
type Position = BTreeMap<[usize; 3], Plane>;

pub(super) fn recognises(tiff: &Tiff<'_>) -> Result<bool> {
    let header = tiff.header()?;
    Ok(header.long(8) == INDEX && header.long(32) == SUMMARY && header.long(12) != 0)
}

pub(super) fn is_ndtiff(tiff: &Tiff<'_>) -> Result<bool> {
    let header = tiff.header()?;
    let is_recent = header.long(8) == NDTIFF && [16, 20].iter().any(|&at| header.long(at) == SUMMARY);
    Ok(is_recent || (header.long(8) == INDEX && header.long(24) == NDTIFF))
}

fn summary(tiff: &Tiff<'_>) -> Result<Value> {
    let text = directory::text(&tiff.record(40, tiff.header()?.long(36))?.bytes);
    serde_json::from_str(&text)
        .map_err(|error| tiff.input.damaged(format!("Micro-Manager's summary is not valid ({error})")))
}

/// The other files of the acquisition, which share the start of their names.
fn siblings(tiff: &Tiff<'_>) -> Result<Vec<PathBuf>> {
    let path = &tiff.input.path;
    let own = path.file_name().unwrap_or_default().to_string_lossy();
    let Some(start) = own.find("MMStack").map(|at| &own[..at + "MMStack".len()]) else { return Ok(Vec::new()) };
    let folder = path.with_file_name(".");
    let failed = |error| Error::io(&folder, error);
    let mut files = Vec::new();
    for entry in folder.read_dir().map_err(failed)? {
        let name = entry.map_err(failed)?.file_name();
        if name.to_str().is_some_and(|name| name != own && name.starts_with(start) && name.ends_with(".tif")) {
            files.push(path.with_file_name(name));
        }
    }
    files.sort();
    Ok(files)
}

/// Adds the planes in the index of one file.
fn gather(tiff: &Tiff<'_>, file: Option<&Arc<Watched>>, positions: &mut BTreeMap<usize, Position>) -> Result<()> {
    const ENTRY: usize = 20;
    let offset = tiff.header()?.long(12);
    let start = tiff.record(offset, 8)?;
    if !recognises(tiff)? || start.long(0) != INDEX_START {
        return Err(tiff.input.damaged("Micro-Manager's index is missing"));
    }
    let index = tiff.record(offset + 8, start.long(4) * ENTRY as u64)?;
    let mut numbers: HashMap<_, _> = tiff.directories.iter().map(|directory| directory.offset).zip(0..).collect();
    // Room is made for more entries than are used.
    for at in (0..index.bytes.len()).step_by(ENTRY).filter(|at| index.long(at + 16) != 0) {
        let [channel, depth, time, position] = [0, 4, 8, 12].map(|field| index.long(at + field) as usize);
        let directory = numbers.remove(&index.long(at + 16));
        let directory = directory.ok_or_else(|| tiff.input.damaged("Micro-Manager's index names a missing page"))?;
        let plane = Plane { file: file.cloned(), directory, after: None };
        if positions.entry(position).or_default().insert([time, depth, channel], plane).is_some() {
            return Err(tiff.refuse("it repeats a plane of its Micro-Manager stack; move any copies out of the folder"));
        }
    }
    if !numbers.is_empty() {
        return Err(tiff.input.damaged(format!("Micro-Manager's index lacks {} of the pages", numbers.len())));
    }
    Ok(())
}

/// The lengths along time, depth and channel.
fn lengths(position: &Position) -> [usize; 3] {
    [0, 1, 2].map(|axis| position.keys().map(|index| index[axis] + 1).max().unwrap_or(0))
}

fn describe(tiff: &Tiff<'_>, summary: &Value, [times, depths, channels]: [usize; 3]) -> Result<Series> {
    let mut outer = [('t', times), ('z', depths), ('c', channels)];
    if summary["SlicesFirst"] == false {
        outer.swap(1, 2);
    }
    let mut series = Series::stacking(&outer, &Clues::of(tiff.page(0), "", 1)?);
    series.format = Format::OmeTiff;
    let first: Value = serde_json::from_str(&tiff.page(0).text(tag::MICRO_MANAGER)?).unwrap_or_default();
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let pixel = number(&summary["PixelSize_um"]).or_else(|| number(&first["PixelSizeUm"]));
    // Without a calibration the resolution is a placeholder.
    series.unit = None;
    series.steps = [1.0; 4];
    series.set_micrometres([number(&summary["z-step_um"]).map(f64::abs).filter(|_| depths > 1), pixel, pixel]);
    series.set_seconds(number(&summary["Interval_ms"]).map(|interval| interval / 1000.0));
    Ok(series)
}

/// The position that the caller has asked for.
pub(super) fn choose(opened: Opened<'_>, tiff: &Tiff<'_>) -> Result<Image> {
    let (summary, set) = (summary(tiff)?, siblings(tiff)?);
    let mut positions = BTreeMap::new();
    gather(tiff, None, &mut positions)?;
    for path in &set {
        let file = Arc::new(Watched::new(path)?);
        opened.visit(Some(&file), |tiff| gather(tiff, Some(&file), &mut positions))?;
    }
    let mut images = Vec::new();
    for (number, position) in positions {
        let mut series = describe(tiff, &summary, lengths(&position))?;
        series.name = format!("Pos{number}");
        let mut planes = Vec::from_iter(position);
        if summary["SlicesFirst"] == false {
            planes.sort_by_key(|&([time, depth, channel], _)| [time, channel, depth]);
        }
        images.push(Image::new(series, planes.into_iter().map(|plane| plane.1).collect()));
    }
    let image = opened.choose(images)?;
    if image.planes.len() != image.series.pages() {
        let problem =
            format!("this Micro-Manager stack has {} of its {} planes", image.planes.len(), image.series.pages());
        let remedy =
            "put all its files in one folder; if it was stopped early or skips planes, export it from Micro-Manager";
        return Err(tiff.refuse(format!("{problem}; {remedy}")));
    }
    Ok(Image { set, ..image })
}
