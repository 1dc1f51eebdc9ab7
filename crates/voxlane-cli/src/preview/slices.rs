//! Drawing a panel: its slices, their colours and the colour bar.

use embedded_graphics::mono_font::ascii::FONT_7X13;
use embedded_graphics::text::Alignment::{Center, Left, Right};
use voxlane::Stat;

use super::Panel;
use super::canvas::{Canvas, Colour};
use super::figure::{Drawing, LABEL};
use super::plane::{Plane, SIDE};
use crate::text;

// In pixels.
const GAP: usize = 8;
const BAR: usize = 14;

/// In neither palette.
const NAN_COLOUR: Colour = [120, 40, 40];
/// The share of pixels at each end that may lie beyond the colour bar, so that a few outliers do not flatten the rest.
const CLIPPED: f64 = 0.005;

/// How values become colours.
#[derive(Clone, Copy)]
pub(crate) enum Palette {
    Grey,
    Viridis,
}

impl Palette {
    /// Grey for a statistic that looks like the input.
    pub fn of(stat: Stat) -> Self {
        match stat {
            Stat::Mean | Stat::Min | Stat::Max | Stat::Median | Stat::Percentile(_) => Self::Grey,
            Stat::Mode | Stat::First | Stat::Last => Self::Grey,
            _ => Self::Viridis,
        }
    }

    /// The colour at `level`, from 0 to 1.
    fn colour(self, level: f64) -> Colour {
        match self {
            Self::Grey => [(level * 255.0).round() as u8; 3],
            Self::Viridis => colorous::VIRIDIS.eval_continuous(level).as_array(),
        }
    }
}

/// The pixels that a slice takes with its label.
fn height(plane: &Plane) -> usize {
    LABEL + plane.rows.indices.len() + GAP
}

impl Panel {
    /// Where the first pixel of each slice lies, if the panel is drawn at `left` and `top`.
    pub(super) fn corners(&self, left: usize, top: usize) -> impl Iterator<Item = (usize, usize)> {
        self.planes.iter().scan(top, move |top, plane| {
            let corner = (left + (SIDE - plane.columns.indices.len()) / 2, *top + LABEL);
            *top += height(plane);
            Some(corner)
        })
    }
}

impl Drawing for Panel {
    fn title(&self) -> &str {
        &self.title
    }

    fn size(&self) -> (usize, usize) {
        (SIDE, self.planes.iter().map(height).sum::<usize>() + BAR + LABEL)
    }

    fn draw(&self, canvas: &mut Canvas, left: usize, top: usize) {
        let values = self.values();
        let range = Range::of(values.iter().flatten().copied());
        let greys = Range::of(self.backdrop.iter().flatten().copied());
        for (number, (plane, (x, y))) in self.planes.iter().zip(self.corners(left, top)).enumerate() {
            canvas.text(&plane.label, left + SIDE / 2, y - LABEL, &FONT_7X13, Center);
            let width = plane.columns.indices.len();
            for (i, &value) in values[number].iter().enumerate() {
                let behind = self.backdrop.get(number).map(|own| own[i]).filter(|own| !own.is_nan());
                let behind = behind.map_or(NAN_COLOUR, |own| Palette::Grey.colour(greys.level(own)));
                let colour = if value.is_nan() { behind } else { self.palette.colour(range.level(value)) };
                canvas.put(x + i % width, y + i / width, colour);
            }
        }
        colour_bar(canvas, left, top + self.size().1 - BAR - LABEL, self.palette, &range);
    }
}

fn colour_bar(canvas: &mut Canvas, left: usize, top: usize, palette: Palette, range: &Range) {
    for (x, y) in (0..SIDE).flat_map(|x| (0..BAR).map(move |y| (x, y))) {
        let on_frame = [0, SIDE - 1].contains(&x) || [0, BAR - 1].contains(&y);
        canvas.put(left + x, top + y, if on_frame { [0; 3] } else { palette.colour(x as f64 / (SIDE - 1) as f64) });
    }
    let Range { low, high } = *range;
    // Enough digits to tell the ends apart.
    let digits = (4..12).find(|&digits| text::number(low, digits - 1) != text::number(high, digits - 1)).unwrap_or(4);
    for (value, x, alignment) in [(low, 0, Left), (low.midpoint(high), SIDE / 2, Center), (high, SIDE, Right)] {
        canvas.text(&text::number(value, digits), left + x, top + BAR + 3, &FONT_7X13, alignment);
    }
}

/// The values at the ends of a colour bar.
pub(super) struct Range {
    low: f64,
    high: f64,
}

impl Range {
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut finite: Vec<f64> = values.filter(|value| value.is_finite()).collect();
        finite.sort_unstable_by(f64::total_cmp);
        let Some(last) = finite.len().checked_sub(1) else { return Self { low: 0.0, high: 1.0 } };
        let clipped = (last as f64 * CLIPPED) as usize;
        // In a sparse image the outliers are all that there is to see.
        let clipped = if finite[clipped] < finite[last - clipped] { clipped } else { 0 };
        Self { low: finite[clipped], high: finite[last - clipped] }
    }

    /// Where `value` lies, from 0 to 1. Halving keeps the differences finite.
    pub fn level(&self, value: f64) -> f64 {
        let level = (value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0);
        if level.is_nan() { 0.5 } else { level.clamp(0.0, 1.0) }
    }
}
