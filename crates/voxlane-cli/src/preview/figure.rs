//! The preview's layout: drawings side by side, each under its title.

use std::io::{self, Write};

use embedded_graphics::mono_font::ascii::{FONT_7X13_BOLD, FONT_9X18, FONT_9X18_BOLD};
use embedded_graphics::text::Alignment::{Center, Left};

use super::canvas::Canvas;
use super::plane::SIDE;

/// The most drawings side by side.
const COLUMNS: usize = 9;

// In pixels.
const MARGIN: usize = 16;
const TITLE: usize = 24;
/// A line of small text.
pub(super) const LABEL: usize = 16;

/// One column of the preview.
pub(crate) trait Drawing {
    fn title(&self) -> &str;

    /// The width and height in pixels, without the title.
    fn size(&self) -> (usize, usize);

    fn draw(&self, canvas: &mut Canvas, left: usize, top: usize);
}

/// Writes a PNG with a column for each drawing, in several rows if they are many.
pub(crate) fn draw(drawings: &[&dyn Drawing], file: &mut dyn Write) -> io::Result<()> {
    let width = |row: &[&dyn Drawing]| row.iter().map(|drawing| drawing.size().0 + MARGIN).sum::<usize>();
    let height = TITLE + drawings.iter().map(|drawing| drawing.size().1).max().unwrap_or(0) + MARGIN;
    let rows = drawings.chunks(COLUMNS);
    let mut canvas =
        Canvas::new(MARGIN + rows.clone().map(width).max().unwrap_or(0), MARGIN + rows.len().max(1) * height);
    for (row, top) in rows.zip((MARGIN..).step_by(height)) {
        let mut left = MARGIN;
        for drawing in row {
            let is_long =
                drawing.title().len() * FONT_9X18_BOLD.character_size.width as usize > drawing.size().0 + MARGIN;
            let font = if is_long { &FONT_7X13_BOLD } else { &FONT_9X18_BOLD };
            canvas.text(drawing.title(), left + drawing.size().0 / 2, top, font, Center);
            drawing.draw(&mut canvas, left, top + TITLE);
            left += drawing.size().0 + MARGIN;
        }
    }
    canvas.save(file)
}

/// Lines of text.
pub(crate) struct Note {
    pub title: &'static str,
    pub lines: Vec<String>,
}

impl Drawing for Note {
    fn title(&self) -> &str {
        self.title
    }

    fn size(&self) -> (usize, usize) {
        (SIDE, LABEL + self.lines.len() * TITLE)
    }

    fn draw(&self, canvas: &mut Canvas, left: usize, top: usize) {
        for (number, line) in self.lines.iter().enumerate() {
            canvas.text(line, left + SIDE / 5, top + LABEL + number * TITLE, &FONT_9X18, Left);
        }
    }
}
