//! The `omero` attribute of OME-Zarr, which has the names and colours of channels.

use std::path::Path;

use serde_json::{Value, json};
use voxlane::{Array, Channel, Error, Result};

use super::level::Level;
use super::shrink::extremes;

/// So many chunks of each channel set the contrast that viewers start with.
const SAMPLES: usize = 8;

/// Those of a group with these attributes, of version 0.5 or an earlier one.
pub(super) fn channels(attributes: &Value) -> Vec<Channel> {
    let listed = attributes["ome"]["omero"]["channels"].as_array().or(attributes["omero"]["channels"].as_array());
    let color = |text: &str| {
        u32::from_str_radix(text.trim_start_matches('#').get(..6)?, 16).ok()?.to_be_bytes().last_chunk().copied()
    };
    let channel = |own: &Value| Channel {
        name: own["label"].as_str().map(Into::into),
        color: own["color"].as_str().and_then(color),
    };
    listed.into_iter().flatten().map(channel).collect()
}

/// Gives a `group` the channels of its `coarsest` level, if that has any. The format demands a colour and a range of
/// values for each.
pub(super) fn add(group: &mut Value, coarsest: &Level, target: &Path) -> Result<()> {
    let Level { grid, meta, .. } = coarsest;
    let (channels, axis) = (meta.channels_of(&grid.shape), meta.axes.find('c'));
    if channels.is_empty() {
        return Ok(());
    }
    let (mut ranges, mut values) = (vec![None::<[f64; 2]>; channels.len()], Array::zeros(coarsest.dtype, &grid.chunk)?);
    for first in (0..channels.len()).step_by(axis.map_or(1, |axis| grid.chunk[axis])) {
        let own = Vec::from_iter(
            (0..grid.count()).filter(|&chunk| axis.is_none_or(|axis| grid.place(chunk).0[axis] == first)),
        );
        for &chunk in own.iter().step_by(own.len().div_ceil(SAMPLES).max(1)) {
            coarsest.load(chunk, &mut values).map_err(|error| Error::io(target, error))?;
            extremes(&values, &grid.place(chunk).1, axis, &mut |index, value| {
                let [low, high] = ranges[first + index].unwrap_or([value; 2]);
                ranges[first + index] = Some([low.min(value), high.max(value)]);
            });
        }
    }
    let described = |(Channel { name, color }, range): (&Channel, Option<[f64; 2]>)| {
        let ([low, high], [red, green, blue]) = (range.unwrap_or_default(), color.unwrap_or([255; 3]));
        let high = if high > low { high } else { low + 1.0 };
        let window = json!({"min": low, "max": high, "start": low, "end": high});
        let mut channel = json!({"color": format!("{red:02X}{green:02X}{blue:02X}"), "window": window, "active": true});
        name.iter().for_each(|name| channel["label"] = json!(name));
        channel
    };
    let channels = Vec::from_iter(channels.iter().zip(ranges).map(described));
    group["attributes"]["ome"]["omero"] = json!({"channels": channels, "rdefs": {"model": "color"}});
    Ok(())
}
