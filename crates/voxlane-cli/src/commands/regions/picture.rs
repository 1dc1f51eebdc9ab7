//! The preview of a table of regions.

use voxlane::{Feature, Result};

use super::{Rows, Selection};
use crate::preview::{CATEGORIES, Chart, Outlines, Panel, Series};
use crate::table;

/// Up to this many regions are each named under the chart.
const NAMED: usize = 12;

/// `labels` has the slices of the label image, if the regions come from one.
pub(super) fn outlines<'a>(rows: &Rows<'_>, labels: Option<&'a Panel>) -> Result<Outlines<'a>> {
    let boxes = match (labels, rows.selection) {
        (Some(panel), _) => return Ok(Outlines::Labels(panel, rows.values("label")?[..rows.regions].into())),
        (_, Selection::Boxes(_, boxes)) => {
            let corners = table::numbers(&boxes.corners)?;
            corners.chunks(2 * rows.selection.ndim()).map(|row| row.iter().map(|&i| i as usize).collect()).collect()
        }
        (_, Selection::Grid { size, .. }) => {
            let starts = rows.axis_names.iter().map(|axis| rows.values(&format!("start_{axis}")));
            let starts = starts.collect::<Result<Vec<_>>>()?;
            let window = |row: usize| {
                let starts = starts.iter().map(|column| column[row] as usize);
                starts.clone().chain(starts.zip(size).map(|(start, &size)| start.saturating_add(size))).collect()
            };
            (0..rows.regions).map(window).collect()
        }
        (None, Selection::Labels(_)) => Vec::new(),
    };
    Ok(Outlines::Boxes(boxes))
}

/// The first statistic of each region: a dot, or a line against the frame if there are several.
pub(super) fn chart(rows: &Rows<'_>, features: &[Feature]) -> Result<Chart> {
    let has_one_column = |feature: &&Feature| matches!(feature, Feature::Stat(_) | Feature::Volume);
    let title = match features.iter().find(has_one_column) {
        Some(feature) => feature.to_string(),
        None => {
            let prefix = if features.contains(&Feature::Centroid) { "centroid" } else { "start" };
            format!("{prefix}_{}", rows.axis_names.last().map_or("", String::as_str))
        }
    };
    let (values, key, regions) = (rows.values(&title)?, rows.selection.key(), rows.regions);
    let keys = rows.values(key)?;
    let given_name = |region: usize| rows.names.as_ref().map(|(_, names)| names[region].to_owned());
    let colours = 0..regions.min(CATEGORIES);
    if rows.frames > 1 {
        let line = |region: usize| {
            let points = values[region..].iter().step_by(regions).zip(0..).map(|(&y, x)| (f64::from(x), y)).collect();
            let name = given_name(region).unwrap_or_else(|| format!("{key} {}", keys[region]));
            Series { name: Some(name), colour: region, points }
        };
        let title = if regions > CATEGORIES { format!("{title}: the first {CATEGORIES} of {regions}") } else { title };
        let (across, series) = (rows.frame_name.into(), colours.map(line).collect());
        return Ok(Chart { title, across, names: Vec::new(), series, is_joined: true });
    }
    let is_named = regions <= NAMED;
    let dots = |colour: usize| {
        let point = |region: usize| (if is_named { region as f64 } else { keys[region] }, values[region]);
        Series { name: None, colour, points: (colour..regions).step_by(CATEGORIES).map(point).collect() }
    };
    let name = |region: usize| given_name(region).unwrap_or_else(|| keys[region].to_string());
    let names = (0..regions).filter(|_| is_named).map(name).collect();
    Ok(Chart { title, across: key.into(), names, series: colours.map(dots).collect(), is_joined: false })
}
