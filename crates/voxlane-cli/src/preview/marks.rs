//! Windows and detections on a frame.

use std::f64::consts::TAU;

use embedded_graphics::mono_font::ascii::FONT_6X10;

use super::Panel;
use super::canvas::{Canvas, Colour, category};
use super::figure::Drawing;

/// Pixels from the middle of a cross to its ends.
const ARM: usize = 4;
/// The sides of the polygon that stands for an ellipse.
const SIDES: usize = 48;
/// The colours of what is lost, and behind the labels of the rest.
const ALARM: Colour = [230, 0, 0];
const CALM: Colour = [30, 30, 30];

/// Something to draw. Places are `[y, x]` in the frame.
pub(crate) enum Mark {
    /// Around the pixels from `start` up to `stop`, which is left out.
    Box {
        start: [f64; 2],
        stop: [f64; 2],
    },
    /// The diagonals of such a box, for what is lost.
    Struck {
        start: [f64; 2],
        stop: [f64; 2],
    },
    /// Text above a box that starts `at`.
    Label {
        at: [f64; 2],
        text: String,
        is_alarm: bool,
    },
    Cross([f64; 2]),
    /// With the whole lengths of its axes, and the angle from y toward x of the longer.
    Ellipse {
        centre: [f64; 2],
        major: f64,
        minor: f64,
        orientation: f64,
    },
}

/// A frame with marks.
pub(crate) struct Marked {
    pub image: Panel,
    /// The frame's height and width.
    pub size: [usize; 2],
    /// Each with the number of its colour, as a chart's series have.
    pub marks: Vec<(Mark, usize)>,
}

impl Drawing for Marked {
    fn title(&self) -> &str {
        self.image.title()
    }

    fn size(&self) -> (usize, usize) {
        self.image.size()
    }

    fn draw(&self, canvas: &mut Canvas, left: usize, top: usize) {
        self.image.draw(canvas, left, top);
        let Some((plane, (left, top))) = self.image.planes.first().zip(self.image.corners(left, top).next()) else {
            return;
        };
        let pixels = [plane.rows.indices.len(), plane.columns.indices.len()];
        let place = |at: [f64; 2]| {
            let along = |axis: usize| ((at[axis] + 0.5) * pixels[axis] as f64 / self.size[axis] as f64) as usize;
            let is_finite = at.iter().all(|value| value.is_finite());
            is_finite.then(|| (left + along(1).min(pixels[1] - 1), top + along(0).min(pixels[0] - 1)))
        };
        for (mark, colour) in &self.marks {
            mark.draw(canvas, &place, category(*colour));
        }
    }
}

impl Mark {
    /// `place` gives the canvas's pixel for a place that is known.
    pub(super) fn draw(
        &self,
        canvas: &mut Canvas,
        place: &dyn Fn([f64; 2]) -> Option<(usize, usize)>,
        colour: Colour,
    ) -> Option<()> {
        match *self {
            Self::Box { start, stop } => {
                canvas.frame(place(start.map(|edge| edge - 0.5))?, place(stop.map(|edge| edge - 0.5))?, colour);
            }
            Self::Struck { start, stop } => {
                let (first, last) = (place(start.map(|edge| edge - 0.5))?, place(stop.map(|edge| edge - 0.5))?);
                canvas.line(first, last, ALARM);
                canvas.line((first.0, last.1), (last.0, first.1), ALARM);
            }
            Self::Label { at, ref text, is_alarm } => {
                let (x, y) = place(at.map(|edge| edge - 0.5))?;
                canvas.label(text, x, y, &FONT_6X10, if is_alarm { ALARM } else { CALM });
            }
            Self::Cross(centre) => {
                let (x, y) = place(centre)?;
                canvas.line((x - ARM, y), (x + ARM, y), colour);
                canvas.line((x, y - ARM), (x, y + ARM), colour);
            }
            Self::Ellipse { centre: [y, x], major, minor, orientation } => {
                let (sin, cos) = orientation.sin_cos();
                let corner = |number: usize| {
                    let angle = TAU * number as f64 / SIDES as f64;
                    let (along, across) = (major / 2.0 * angle.cos(), minor / 2.0 * angle.sin());
                    place([y + along * cos - across * sin, x + along * sin + across * cos])
                };
                for side in 0..SIDES {
                    corner(side).zip(corner(side + 1)).inspect(|&(from, to)| canvas.line(from, to, colour));
                }
            }
        }
        Some(())
    }
}
