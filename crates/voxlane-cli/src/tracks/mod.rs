//! The commands that make a table of frames: writing it as it comes, and its preview.

mod detections;
mod roll;
mod timeline;

use std::path::PathBuf;

use voxlane::{Device, Result, Table};
use voxlane_io::internal::TakeBatch;

use crate::outputs::Outputs;
use crate::preview::{Drawing, Mark};
use crate::table;
use crate::video::{Played, Video};
use detections::Detections;
use roll::Roll;
use timeline::Timeline;

/// What the table's second column counts.
pub(crate) struct Subjects {
    /// That column's name.
    pub name: &'static str,
    /// The window of each, for the preview.
    pub windows: Vec<Mark>,
    /// The frame that the preview shows, if it has rows.
    pub shown: usize,
}

/// What was done.
pub(crate) struct Report {
    pub device: Device,
    pub frames: usize,
    pub rows: usize,
    pub paths: Vec<PathBuf>,
}

/// Writes the batches that `job` makes as the table of `outputs`, draws the preview and publishes both.
pub(crate) fn record(
    mut outputs: Outputs<'_>,
    video: &Video<'_>,
    subjects: Subjects,
    job: impl FnOnce(TakeBatch<'_>) -> Result<Played>,
) -> Result<Report> {
    let start = || (Detections::new(subjects.shown), Timeline::new(video.count(), subjects.windows.len()));
    let (mut seen, mut rows) = (outputs.has_preview().then(start), 0);
    let mut roll = (subjects.name == "bead").then(|| Roll::new(subjects.windows.len(), subjects.shown));
    let Played { device, frames } = outputs.stream_table(|write| {
        job(&mut |batch| {
            rows += batch.len();
            if let Some((detections, timeline)) = &mut seen {
                let batch = Batch::new(&batch, subjects.name)?;
                detections.add(&batch);
                roll.iter_mut().for_each(|roll| roll.add(&batch));
                timeline.add(&batch)?;
            }
            write(batch)
        })
    })?;

    let mut drawn: Vec<Box<dyn Drawing>> = Vec::new();
    if let Some((detections, timeline)) = seen {
        let (frame, found) = detections.finish();
        // Of live input, only the first part is still there.
        let (frame, found) = if frame < video.count().max(1) { (frame, found) } else { (0, Vec::new()) };
        let labels = roll.map(|roll| roll.marks(&subjects.windows, frames)).unwrap_or_default();
        let marks = subjects.windows.into_iter().zip(0..).chain(found).chain(labels).collect();
        drawn.push(video.marked(frame, marks)?);
        drawn.extend(timeline.charts(subjects.name, frames).into_iter().map(|chart| Box::new(chart) as _));
    }
    let paths = outputs.commit(&Vec::from_iter(drawn.iter().map(AsRef::as_ref)))?;
    Ok(Report { device, frames, rows, paths })
}

/// The windows of beads, each with its number.
pub(crate) fn numbered(windows: Vec<Mark>) -> Vec<(Mark, usize)> {
    let labels = Roll::new(windows.len(), 0).marks(&windows, 1);
    windows.into_iter().zip(0..).chain(labels).collect()
}

/// Some rows of the table, in the order of their frames.
struct Batch<'a> {
    table: &'a Table,
    frames: Vec<usize>,
    /// The window or bead of each row.
    subjects: Vec<usize>,
}

impl<'a> Batch<'a> {
    fn new(table: &'a Table, subject: &str) -> Result<Self> {
        let indices =
            |name| numbers(table, name).map(|values| values.into_iter().map(|value| value as usize).collect());
        Ok(Self { table, frames: indices("frame")?, subjects: indices(subject)? })
    }

    /// Whether a row is a blob, so that a window has any number of them.
    fn has_blobs(&self) -> bool {
        ["blob", "area", "stop_x"].iter().all(|name| self.table.column(name).is_some())
    }

    /// The same for particles.
    fn has_peaks(&self) -> bool {
        ["peak", "mass", "ecc"].iter().all(|name| self.table.column(name).is_some())
    }

    /// The columns of each position that it has, as y and x.
    fn positions(&self) -> impl Iterator<Item = [&'static str; 2]> {
        let is_found = self.has_blobs() || self.has_peaks() || self.table.column("bead").is_some();
        let pairs = [["y", "x"], ["center_y", "center_x"], ["centroid_y", "centroid_x"]];
        pairs
            .into_iter()
            .skip(usize::from(!is_found))
            .filter(|pair| pair.iter().all(|name| self.table.column(name).is_some()))
    }

    /// One cell; NaN if there is no such column.
    fn get(&self, name: &str, row: usize) -> f64 {
        self.table.column(name).map_or(f64::NAN, |column| column.view().get(&[row]).to_f64())
    }
}

/// A whole column; empty if there is none.
fn numbers(table: &Table, name: &str) -> Result<Vec<f64>> {
    table.column(name).map_or(Ok(Vec::new()), table::numbers)
}
