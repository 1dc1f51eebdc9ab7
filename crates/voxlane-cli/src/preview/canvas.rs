//! An RGB picture that takes pixels, lines and text, and saves itself as PNG.

use std::convert::Infallible;
use std::io::{self, Write};

use embedded_graphics::mono_font::{MonoFont, MonoTextStyle, MonoTextStyleBuilder};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Circle, Line};
use embedded_graphics::text::{Alignment, Baseline, Text, TextStyleBuilder};

pub(super) type Colour = [u8; 3];

/// How many colours tell regions or series apart.
pub(crate) const CATEGORIES: usize = 9;

/// The colour of the region or series `number`. None is grey, which would vanish on an image.
pub(super) fn category(number: usize) -> Colour {
    let number = number % CATEGORIES;
    colorous::CATEGORY10[number + usize::from(number >= 7)].as_array()
}

pub(crate) struct Canvas {
    width: usize,
    height: usize,
    pixels: Vec<Colour>,
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height, pixels: vec![[255; 3]; width * height] }
    }

    /// Colours a pixel, if it is in the picture.
    pub fn put(&mut self, x: usize, y: usize, colour: Colour) {
        if x < self.width && y < self.height {
            self.pixels[y * self.width + x] = colour;
        }
    }

    pub fn line(&mut self, from: (usize, usize), to: (usize, usize), colour: Colour) {
        self.put_all(Line::new(point(from), point(to)).points(), colour);
    }

    /// Draws the edge of the rectangle with these corners.
    pub fn frame(&mut self, (left, top): (usize, usize), (right, bottom): (usize, usize), colour: Colour) {
        let corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)];
        corners.windows(2).for_each(|side| self.line(side[0], side[1], colour));
    }

    pub fn dot(&mut self, centre: (usize, usize), radius: u32, colour: Colour) {
        self.put_all(Circle::with_center(point(centre), 2 * radius + 1).points(), colour);
    }

    fn put_all(&mut self, points: impl Iterator<Item = Point>, [r, g, b]: Colour) {
        let Ok(()) = self.draw_iter(points.map(|at| Pixel(at, Rgb888::new(r, g, b))));
    }

    /// Writes a line of text whose top is at `y`.
    pub fn text(&mut self, text: &str, x: usize, y: usize, font: &MonoFont<'_>, alignment: Alignment) {
        let placing = TextStyleBuilder::new().alignment(alignment).baseline(Baseline::Top).build();
        let (at, ink) = (point((x, y)), MonoTextStyle::new(font, Rgb888::BLACK));
        let Ok(_) = Text::with_text_style(text, at, ink, placing).draw(self);
    }

    /// Writes white text on a coloured ground whose lower left corner is at `x` and `y`.
    pub fn label(&mut self, text: &str, x: usize, y: usize, font: &MonoFont<'_>, [r, g, b]: Colour) {
        let ink = MonoTextStyleBuilder::new().font(font).text_color(Rgb888::WHITE);
        let ink = ink.background_color(Rgb888::new(r, g, b)).build();
        let Ok(_) = Text::with_baseline(text, point((x, y)), ink, Baseline::Bottom).draw(self);
    }

    pub fn save(&self, file: &mut dyn Write) -> io::Result<()> {
        let mut encoder = png::Encoder::new(file, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        Ok(writer.finish()?)
    }
}

fn point((x, y): (usize, usize)) -> Point {
    Point::new(x as i32, y as i32)
}

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        Size::new(self.width as u32, self.height as u32)
    }
}

impl DrawTarget for Canvas {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(&mut self, pixels: I) -> Result<(), Infallible> {
        for Pixel(at, colour) in pixels {
            if let (Ok(x), Ok(y)) = (at.x.try_into(), at.y.try_into()) {
                self.put(x, y, [colour.r(), colour.g(), colour.b()]);
            }
        }
        Ok(())
    }
}
