//! The preview of a table of regions.

use voxlane::{Feature, Partition, Regions, Result, Source, Stat};

use super::{Axes, Rows, Selection};
use crate::preview::{CATEGORIES, Chart, Envelope, Outlines, Overlay, Palette, Panel, Series, thinned};
use crate::table;
use crate::task::Task;

/// Up to this many regions are each named under the chart.
const NAMED: usize = 12;
/// Of more boxes than this, an even selection is outlined.
const OUTLINED: usize = 1 << 18;

/// The slices of the input, and of the label image if the regions come from one.
pub(super) struct Slices {
    pub image: Panel,
    pub labels: Option<Panel>,
}

/// Empty slices that meet at `voxel` of the last axes.
pub(super) fn panel(axes: &Axes, voxel: &[usize]) -> Panel {
    Panel::through(voxel, "input", Palette::Grey, &axes.shape, &axes.meta, &Panel::letters(&axes.meta))
}

impl Slices {
    pub fn overlay(&self, rows: &Rows<'_>) -> Result<Overlay<'_>> {
        Ok(Overlay { image: &self.image, outlines: outlines(rows, self.labels.as_ref())? })
    }

    /// If they miss every region, moves them to the largest. That leaves the image's slices to be read.
    pub fn aim(&mut self, rows: &Rows<'_>, labels: Option<&dyn Source>, axes: &Axes, task: &Task<'_>) -> Result<()> {
        self.labels.iter().zip(labels).try_for_each(|(panel, labels)| panel.complete(labels))?;
        let overlay = self.overlay(rows)?;
        let voxels = match (labels, &overlay.outlines) {
            _ if rows.regions == 0 || !overlay.is_blank() => return Ok(()),
            (Some(labels), _) => in_largest_label(labels, task)?,
            (_, Outlines::Boxes(boxes)) => Vec::from_iter(in_largest_box(boxes)),
            (_, Outlines::Labels(..)) => Vec::new(),
        };
        for voxel in voxels {
            self.image = panel(axes, &voxel);
            if let Some(labels) = labels {
                self.labels.insert(panel(axes, &voxel)).complete(labels)?;
            }
            if !self.overlay(rows)?.is_blank() {
                break;
            }
        }
        Ok(())
    }
}

/// The centroid of the largest label; then its first voxel, as slices through the centroid can miss scattered parts.
fn in_largest_label(labels: &dyn Source, task: &Task<'_>) -> Result<Vec<Vec<usize>>> {
    let features = [Stat::Count.into(), Stat::ArgMax.into(), Feature::Centroid];
    let job = Regions::new(&features);
    let found = task.aside(|options| job.options(options).run(labels, Partition::Labels(labels)))?;
    let columns = found.columns().iter().map(|(_, column)| table::numbers(column)).collect::<Result<Vec<_>>>()?;
    let [_label, counts, firsts, centroid @ ..] = &columns[..] else { unreachable!("each feature has a column") };
    let Some(row) = (0..counts.len()).max_by_key(|&row| counts[row] as u64) else { return Ok(Vec::new()) };
    let shape = labels.shape();
    let first = |axis: usize| firsts[row] as usize / shape[axis + 1..].iter().product::<usize>() % shape[axis];
    Ok(vec![centroid.iter().map(|axis| axis[row].round() as usize).collect(), (0..shape.len()).map(first).collect()])
}

/// The middle of the largest box, unless all are empty.
fn in_largest_box(boxes: &[Vec<usize>]) -> Option<Vec<usize>> {
    fn sides(corners: &[usize]) -> impl Iterator<Item = (usize, usize)> {
        corners.iter().zip(&corners[corners.len() / 2..]).map(|(&start, &stop)| (start, stop - start))
    }
    let voxels = |corners: &&Vec<usize>| sides(corners).map(|(_, len)| len).product::<usize>();
    let largest = boxes.iter().max_by_key(voxels).filter(|corners| voxels(corners) > 0)?;
    Some(sides(largest).map(|(start, len)| start + len / 2).collect())
}

fn outlines<'a>(rows: &Rows<'_>, labels: Option<&'a Panel>) -> Result<Outlines<'a>> {
    let outlined = (0..rows.regions).step_by(rows.regions.div_ceil(OUTLINED).max(1));
    let boxes = match (labels, rows.selection) {
        (Some(panel), _) if rows.has_labels_by_frame => return Ok(Outlines::all_labels(panel)),
        (Some(panel), _) => {
            return Ok(Outlines::Labels(panel, table::collect((0..rows.regions).map(rows.values("label")?))?));
        }
        (_, Selection::Boxes(_, boxes)) => {
            let (corner, len) = (table::reader(&boxes.corners)?, 2 * rows.axis_names.len());
            outlined.map(|row| (row * len..(row + 1) * len).map(|at| corner(at) as usize).collect()).collect()
        }
        (_, Selection::Grid { size, .. }) => {
            let starts = rows.axis_names.iter().map(|axis| rows.values(&format!("start_{axis}")));
            let starts = starts.collect::<Result<Vec<_>>>()?;
            let window = |row: usize| {
                let starts = starts.iter().map(|column| column(row) as usize);
                starts
                    .clone()
                    .chain(starts.zip(size.iter().cycle()).map(|(start, &size)| start.saturating_add(size)))
                    .collect()
            };
            outlined.map(window).collect()
        }
        (None, Selection::Labels) => Vec::new(),
    };
    Ok(Outlines::Boxes(boxes))
}

/// The first statistic of each region: a dot, or a line against the frame if there are several.
pub(super) fn chart(rows: &Rows<'_>, features: &[Feature]) -> Result<Chart> {
    let column = |feature: &Feature| match feature {
        Feature::BoundingBox => rows.last_named("start_").map(String::from),
        Feature::AxisLengths => Some("axis_length_major".into()),
        Feature::AxisDirections => rows.last_named("axis_direction_major_").map(String::from),
        Feature::Centroid | Feature::WorldCentroid | Feature::WeightedCentroid => {
            rows.last_named(&format!("{feature}_")).map(String::from)
        }
        _ => Some(feature.to_string()),
    };
    let is_own = |feature: &&Feature| column(feature) == Some(feature.to_string());
    let shown =
        features.iter().find(is_own).or(features.iter().find(|&&own| own != Feature::BoundingBox)).or(features.first());
    let title = shown.and_then(column).unwrap_or_default();
    let key = if rows.has_labels_by_frame { "frame" } else { rows.selection.key() };
    let (values, regions) = (rows.values(&title)?, rows.regions);
    let keys = rows.values(key)?;
    let given_name = |region: usize| rows.names.as_ref().map(|(_, names)| names[region].to_owned());
    let colours = 0..regions.min(CATEGORIES);
    if rows.frames > 1 && !rows.has_labels_by_frame {
        let line = |region: usize| {
            let mut line = Envelope::new(rows.frames);
            line.add_all(0, (0..rows.frames).map(|frame| values(frame * regions + region)))?;
            let name = given_name(region).unwrap_or_else(|| format!("{key} {}", keys(region)));
            Ok(Series { name: Some(name), colour: region, points: line.points() })
        };
        let title = if regions > CATEGORIES { format!("{title}: the first {CATEGORIES} of {regions}") } else { title };
        let (across, series) = (rows.frame_name.into(), colours.map(line).collect::<Result<_>>()?);
        return Ok(Chart { title, across, names: Vec::new(), series, is_joined: true });
    }
    let is_named = regions <= NAMED && !rows.has_labels_by_frame;
    let dots = |colour: usize| {
        let point = |region: usize| (if is_named { region as f64 } else { keys(region) }, values(region));
        let points = thinned((regions - colour).div_ceil(CATEGORIES), |number| point(colour + number * CATEGORIES))?;
        Ok(Series { name: None, colour, points })
    };
    let name = |region: usize| given_name(region).unwrap_or_else(|| keys(region).to_string());
    let names = (0..regions).take_while(|_| is_named).map(name).collect();
    Ok(Chart { title, across: key.into(), names, series: colours.map(dots).collect::<Result<_>>()?, is_joined: false })
}
