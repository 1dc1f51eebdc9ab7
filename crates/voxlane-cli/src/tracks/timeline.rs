//! Columns against time, in memory that does not grow with the number of frames.

use voxlane::Result;

use super::{Batch, numbers};
use crate::preview::{CATEGORIES, Chart, Envelope, Series};

/// The most spans of time, which is about a chart's width in pixels.
const SPANS: usize = 420;

/// One column of the table.
struct Trace {
    name: String,
    /// Whether it is a position in the frame.
    is_place: bool,
    /// For each window that is shown.
    lines: Vec<Envelope>,
}

pub(super) struct Timeline {
    /// Those that are known of at the start. Live input has more.
    frames: usize,
    /// The frames in a span.
    span: usize,
    /// The first batch decides which there are.
    traces: Vec<Trace>,
    /// For each window that is shown, the rows in each span.
    counts: Vec<Vec<usize>>,
    /// The frame and window of the last row.
    last: Option<(usize, usize)>,
    /// Whether a window has had several blobs or peaks, which cannot be told apart over time.
    is_crowded: bool,
}

impl Timeline {
    pub fn new(frames: usize, windows: usize) -> Self {
        let span = frames.div_ceil(SPANS).max(1);
        let counts = vec![vec![0; frames.div_ceil(span)]; windows.clamp(1, CATEGORIES)];
        Self { frames, span, traces: Vec::new(), counts, last: None, is_crowded: false }
    }

    /// A position and any depth, or else the first two measurements.
    fn choose(&self, batch: &Batch<'_>) -> Vec<Trace> {
        let lines = vec![Envelope::with_spans(self.frames, SPANS); self.counts.len()];
        let trace = |name: &str, is_place| Trace { name: name.into(), is_place, lines: lines.clone() };
        match batch.positions().next() {
            Some([y, x]) => {
                let depth = batch.table.column("z").map(|_| trace("z", false));
                [trace(y, true), trace(x, true)].into_iter().chain(depth).collect()
            }
            None => batch.table.columns().iter().skip(2).take(2).map(|(name, _)| trace(name, false)).collect(),
        }
    }

    pub fn add(&mut self, batch: &Batch<'_>) -> Result<()> {
        if self.traces.is_empty() {
            self.traces = self.choose(batch);
        }
        let places = || batch.frames.iter().copied().zip(batch.subjects.iter().copied());
        for (frame, window) in places() {
            self.is_crowded |= self.last.replace((frame, window)) == Some((frame, window));
            self.reach(frame);
            if let Some(counts) = self.counts.get_mut(window) {
                counts[frame / self.span] += 1;
            }
        }
        for trace in self.traces.iter_mut().filter(|_| !self.is_crowded) {
            for ((frame, window), value) in places().zip(numbers(batch.table, &trace.name)?) {
                trace.lines.get_mut(window).into_iter().for_each(|line| line.add(frame, value));
            }
        }
        Ok(())
    }

    /// Makes room for a frame, in wider spans if need be.
    fn reach(&mut self, frame: usize) {
        while frame / self.span >= SPANS {
            self.span *= 2;
            self.counts
                .iter_mut()
                .for_each(|counts| *counts = counts.chunks(2).map(|pair| pair.iter().sum()).collect());
        }
        let spans = self.counts[0].len().max(frame / self.span + 1);
        self.counts.iter_mut().for_each(|counts| counts.resize(spans, 0));
    }

    /// A chart for each column that has values, with a line for each of the first windows, which are `subject`s.
    pub fn charts(mut self, subject: &str, frames: usize) -> Vec<Chart> {
        self.frames = frames;
        self.reach(frames.saturating_sub(1));
        let are_several = self.counts.len() > 1;
        let chart = |title: String, lines: Vec<Vec<(f64, f64)>>| {
            let name = |number: usize| are_several.then(|| format!("{subject} {number}"));
            let series =
                lines.into_iter().enumerate().map(|(colour, points)| Series { name: name(colour), colour, points });
            Chart { title, across: "frame".into(), names: Vec::new(), series: series.collect(), is_joined: true }
        };
        if self.is_crowded {
            return vec![chart(
                "objects in a frame".into(),
                self.counts.iter().map(|counts| self.means(counts)).collect(),
            )];
        }
        let traces = self.traces.iter().filter(|trace| !trace.lines.iter().all(Envelope::is_empty));
        let draw = |trace: &Trace| {
            // Far apart, their movements would all look flat.
            let is_relative = trace.is_place && are_several;
            let title = if is_relative { format!("{}, from its start", trace.name) } else { trace.name.clone() };
            chart(title, trace.lines.iter().map(|line| points(line, is_relative)).collect())
        };
        traces.map(draw).collect()
    }

    fn means(&self, counts: &[usize]) -> Vec<(f64, f64)> {
        let mean =
            |(start, &count): (usize, &usize)| (start as f64, count as f64 / self.span.min(self.frames - start) as f64);
        (0..self.frames).step_by(self.span).zip(counts).map(mean).collect()
    }
}

fn points(line: &Envelope, is_relative: bool) -> Vec<(f64, f64)> {
    let mut points = line.points();
    let first = points.iter().map(|point| point.1).find(|value| is_relative && value.is_finite());
    points.iter_mut().for_each(|point| point.1 -= first.unwrap_or(0.0));
    points
}
