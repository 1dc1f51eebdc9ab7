//! Values against an index, such as a region or a frame, as lines or dots.

use embedded_graphics::mono_font::ascii::FONT_7X13;
use embedded_graphics::text::Alignment::{Center, Left, Right};

use super::canvas::{Canvas, Colour, category};
use super::figure::{Drawing, LABEL};
use super::plane::SIDE;
use super::scale::Scale;

// In pixels.
const WIDTH: usize = 440;
const HEIGHT: usize = SIDE - LABEL;
/// Room for the numbers at the left, and for half a number at the right.
const LEFT: usize = 72;
const RIGHT: usize = 16;
const LETTER: usize = 7;
const LEGEND_COLUMNS: usize = 4;

const FRAME: Colour = [90; 3];
const GRID: Colour = [228; 3];
/// Up to this many points are each drawn large.
const FEW: usize = 120;

/// Points of one colour.
pub(crate) struct Series {
    /// For the legend.
    pub name: Option<String>,
    /// Counts through the colours that outlines have too.
    pub colour: usize,
    /// As `(x, y)`. One that is not finite is a gap.
    pub points: Vec<(f64, f64)>,
}

pub(crate) struct Chart {
    pub title: String,
    /// What `x` counts.
    pub across: String,
    /// Names for x = 0, 1, 2 and so on, to show in place of numbers.
    pub names: Vec<String>,
    pub series: Vec<Series>,
    /// Whether lines join the points of a series.
    pub is_joined: bool,
}

impl Chart {
    /// One line against an index.
    pub fn line(title: &str, across: &str, points: Vec<(f64, f64)>) -> Self {
        let series = vec![Series { name: None, colour: 0, points }];
        Self { title: title.into(), across: across.into(), names: Vec::new(), series, is_joined: true }
    }

    fn legend(&self) -> impl Iterator<Item = (&String, usize)> {
        self.series.iter().filter_map(|series| Some((series.name.as_ref()?, series.colour)))
    }

    fn points(&self) -> impl Iterator<Item = &(f64, f64)> {
        self.series.iter().flat_map(|series| &series.points)
    }

    /// Draws the frame, the grid and the numbers around the plot whose corner is at `left` and `top`.
    fn draw_axes(&self, canvas: &mut Canvas, left: usize, top: usize, across: &Scale, up: &Scale) {
        let (right, bottom) = (left + WIDTH - 1, top + HEIGHT - 1);
        for (value, text) in up.ticks(false) {
            let y = bottom - up.pixel(value);
            canvas.line((left, y), (right, y), GRID);
            canvas.text(&text, left - 6, y - 6, &FONT_7X13, Right);
        }
        let room = WIDTH / LETTER / self.names.len().max(1) - 1;
        let named = self.names.iter().enumerate().map(|(x, name)| (x as f64, shortened(name, room)));
        for (value, text) in if self.names.is_empty() { across.ticks(true) } else { named.collect() } {
            let x = left + across.pixel(value);
            canvas.line((x, top), (x, bottom), GRID);
            canvas.text(&text, x, bottom + 5, &FONT_7X13, Center);
        }
        canvas.frame((left, top), (right, bottom), FRAME);
        canvas.text(&self.across, left + WIDTH / 2, bottom + 5 + LABEL, &FONT_7X13, Center);
    }
}

/// `name` in at most `room` letters.
fn shortened(name: &str, room: usize) -> String {
    match name.chars().count() <= room {
        true => name.into(),
        false => name.chars().take(room.saturating_sub(1)).chain(['~']).collect(),
    }
}

impl Drawing for Chart {
    fn title(&self) -> &str {
        &self.title
    }

    fn size(&self) -> (usize, usize) {
        (LEFT + WIDTH + RIGHT, HEIGHT + (4 + self.legend().count().div_ceil(LEGEND_COLUMNS)) * LABEL)
    }

    fn draw(&self, canvas: &mut Canvas, left: usize, top: usize) {
        let (left, top) = (left + LEFT, top + LABEL);
        let slots = [-0.5, self.names.len() as f64 - 0.5].into_iter().filter(|_| !self.names.is_empty());
        let across = Scale::of(self.points().map(|point| point.0).chain(slots), WIDTH);
        let up = Scale::of(self.points().map(|point| point.1), HEIGHT);
        self.draw_axes(canvas, left, top, &across, &up);

        let is_sparse = self.points().count() <= FEW;
        for Series { colour, points, .. } in &self.series {
            let (colour, mut last) = (category(*colour), None);
            for &(x, y) in points {
                let at =
                    (x.is_finite() && y.is_finite()).then(|| (left + across.pixel(x), top + HEIGHT - 1 - up.pixel(y)));
                match (std::mem::replace(&mut last, at), at) {
                    (Some(from), Some(to)) if self.is_joined => canvas.line(from, to, colour),
                    (_, Some(at)) => canvas.dot(at, if is_sparse && !self.is_joined { 4 } else { 1 }, colour),
                    (_, None) => {}
                }
                at.filter(|_| is_sparse).inspect(|&at| canvas.dot(at, 2, colour));
            }
        }
        for (number, (name, colour)) in self.legend().enumerate() {
            let width = WIDTH / LEGEND_COLUMNS;
            let (x, y) = (left + number % LEGEND_COLUMNS * width, top + HEIGHT + (3 + number / LEGEND_COLUMNS) * LABEL);
            canvas.dot((x + 4, y + 6), 4, category(colour));
            canvas.text(&shortened(name, width / LETTER - 3), x + 14, y, &FONT_7X13, Left);
        }
    }
}
