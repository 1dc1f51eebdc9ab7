//! What was found in one frame.

use super::Batch;
use crate::preview::Mark;

/// More would hide the frame.
const MAX_MARKS: usize = 20_000;
/// Beyond this many blobs, each gets only its ellipse.
const FEW: usize = 30;

/// The marks of the first frame from the middle on that has rows, or else of the last that has.
pub(super) struct Detections {
    middle: usize,
    frame: Option<usize>,
    marks: Vec<(Mark, usize)>,
}

impl Detections {
    pub fn new(middle: usize) -> Self {
        Self { middle, frame: None, marks: Vec::new() }
    }

    pub fn add(&mut self, batch: &Batch<'_>) {
        let best = batch.frames.iter().find(|&&frame| frame >= self.middle).or(batch.frames.last()).copied();
        if best > self.frame && self.frame < Some(self.middle) {
            (self.frame, self.marks) = (best, Vec::new());
        }
        let rows = (0..batch.frames.len()).filter(|&row| Some(batch.frames[row]) == self.frame);
        for row in rows.take(MAX_MARKS.saturating_sub(self.marks.len())) {
            let pair = |names: [&str; 2]| names.map(|name| batch.get(name, row));
            let mut marks = Vec::from_iter(batch.positions().map(|names| Mark::Cross(pair(names))));
            if batch.has_blobs() {
                let ([major, minor], orientation) = (pair(["major", "minor"]), batch.get("orientation", row));
                marks.push(Mark::Box { start: pair(["start_y", "start_x"]), stop: pair(["stop_y", "stop_x"]) });
                marks.push(Mark::Ellipse { centre: pair(["y", "x"]), major, minor, orientation });
            }
            if batch.has_peaks() {
                // Twice the radius of gyration holds nearly all of a particle.
                let across = 4.0 * batch.get("size", row);
                marks.push(Mark::Ellipse { centre: pair(["y", "x"]), major: across, minor: across, orientation: 0.0 });
            }
            self.marks.extend(marks.into_iter().map(|mark| (mark, batch.subjects[row])));
        }
    }

    /// The frame's number, and its marks with their colours.
    pub fn finish(mut self) -> (usize, Vec<(Mark, usize)>) {
        let is_ellipse = |(mark, _): &(Mark, usize)| matches!(mark, Mark::Ellipse { .. });
        if self.marks.iter().filter(|mark| is_ellipse(mark)).count() > FEW {
            self.marks.retain(is_ellipse);
        }
        (self.frame.unwrap_or(self.middle), self.marks)
    }
}
