//! Trajectories, seen as in the frame: y runs down, and both axes have one scale.

use embedded_graphics::mono_font::ascii::FONT_7X13;
use embedded_graphics::text::Alignment::{Center, Right};

use super::canvas::{Canvas, category};
use super::figure::{Drawing, LABEL};
use super::scale::Scale;

/// In pixels: the plot's longer side, the least of its shorter one, and room for the numbers at the left.
const SIDE: f64 = 900.0;
const LEAST: f64 = 120.0;
const LEFT: usize = 64;
/// More would only cover each other.
const MAX_POINTS: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Paths {
    /// Each with its particle and frame, as y and x.
    points: Vec<(i64, i64, [f64; 2])>,
    is_cut: bool,
}

impl Paths {
    pub fn add(&mut self, particle: i64, frame: i64, place: [f64; 2]) {
        self.is_cut |= self.points.len() == MAX_POINTS;
        if particle >= 0 && !self.is_cut {
            self.points.push((particle, frame, place));
        }
    }

    /// Once all points are there.
    pub fn finish(mut self) -> Self {
        self.points.sort_unstable_by_key(|point| (point.0, point.1));
        self
    }

    /// Of y and x, with their pixels.
    fn scales(&self) -> [(Scale, usize); 2] {
        let ends = [0, 1].map(|axis| {
            let values = self.points.iter().map(|point| point.2[axis]);
            [values.clone().reduce(f64::min).unwrap_or(0.0), values.reduce(f64::max).unwrap_or(1.0)]
        });
        let longest = ends.iter().fold(f64::MIN_POSITIVE, |longest, [low, high]| longest.max(high - low));
        ends.map(|[low, high]| {
            let span = (high - low).max(longest * LEAST / SIDE);
            let pixels = ((span / longest).min(1.0) * SIDE) as usize + Scale::MARGINS;
            (Scale::of([-0.5, 0.5].into_iter().map(|side| low.midpoint(high) + side * span), pixels), pixels)
        })
    }
}

impl Drawing for Paths {
    fn title(&self) -> &str {
        if self.is_cut { "trajectories, in the first million rows" } else { "trajectories" }
    }

    fn size(&self) -> (usize, usize) {
        let [(_, height), (_, width)] = self.scales();
        (LEFT + width + LABEL, height + 2 * LABEL)
    }

    fn draw(&self, canvas: &mut Canvas, left: usize, top: usize) {
        let ([(down, height), (across, width)], left) = (self.scales(), left + LEFT);
        canvas.frame((left, top), (left + width - 1, top + height - 1), [90; 3]);
        for (value, text) in down.ticks(false) {
            canvas.text(&text, left - 6, top + down.pixel(value) - 6, &FONT_7X13, Right);
        }
        for (value, text) in across.ticks(false) {
            canvas.text(&text, left + across.pixel(value), top + height + 4, &FONT_7X13, Center);
        }
        let pixel = |[y, x]: [f64; 2]| (left + across.pixel(x), top + down.pixel(y));
        for path in self.points.chunk_by(|a, b| a.0 == b.0) {
            let (colour, mut from) = (category(path[0].0 as usize), pixel(path[0].2));
            for point in path {
                canvas.line(std::mem::replace(&mut from, pixel(point.2)), from, colour);
            }
        }
    }
}
