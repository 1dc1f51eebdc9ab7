//! The beads' numbers, and how often each is lost.

use super::Batch;
use crate::preview::Mark;

/// For each bead, the frames in which it is lost, and whether the one that is shown is among them.
pub(super) struct Roll {
    shown: usize,
    losses: Vec<(usize, bool)>,
}

impl Roll {
    pub fn new(beads: usize, shown: usize) -> Self {
        Self { shown, losses: vec![(0, false); beads] }
    }

    pub fn add(&mut self, batch: &Batch<'_>) {
        let flags = batch.table.column("lost").into_iter().flat_map(|column| column.as_bytes());
        for (row, _) in flags.enumerate().filter(|(_, lost)| **lost != 0) {
            let (count, is_shown) = &mut self.losses[batch.subjects[row]];
            *count += 1;
            *is_shown |= batch.frames[row] == self.shown;
        }
    }

    /// A label at each of the `windows`, and a stroke through those whose bead is lost in the frame that is shown.
    pub fn marks(&self, windows: &[Mark], frames: usize) -> Vec<(Mark, usize)> {
        let (mut marks, mut labels) = (Vec::new(), Vec::new());
        for (bead, (window, &(count, is_shown))) in windows.iter().zip(&self.losses).enumerate() {
            let &Mark::Box { start, stop } = window else { continue };
            marks.extend(is_shown.then_some((Mark::Struck { start, stop }, bead)));
            let text = match count {
                0 => bead.to_string(),
                _ if count == frames => format!("{bead} lost"),
                _ => format!("{bead} lost {}%", (100 * count / frames).max(1)),
            };
            labels.push((Mark::Label { at: start, text, is_alarm: count > 0 }, bead));
        }
        marks.extend(labels);
        marks
    }
}
