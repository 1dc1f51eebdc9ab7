//! Pictures with their keypoints, and two with their matches.

use voxlane::{Array, Keypoint, Result, Source};

use super::canvas::{Canvas, category};
use super::figure::Drawing;
use super::marks::Mark;
use super::slices::Range;

/// Pixels along a picture's longer side.
const SIDE: usize = 640;
const GAP: usize = 16;
/// More keypoints or lines would hide the pictures.
const MOST_POINTS: usize = 500;
const MOST_LINES: usize = 150;

/// A grey picture, with a circle and a direction for each of the first keypoints.
pub(crate) struct Photo {
    title: String,
    /// The height and width of the frame, and of the picture.
    sizes: [[usize; 2]; 2],
    values: Vec<f64>,
    points: Vec<Keypoint>,
}

impl Photo {
    pub fn new(title: String, frame: &dyn Source) -> Result<Self> {
        let size @ [height, width] = [frame.shape()[0], frame.shape()[1]];
        let pixels = size.map(|len| if size.contains(&0) { 0 } else { (len * SIDE).div_ceil(height.max(width)) });
        let index = |axis: usize, pixel: usize| (2 * pixel + 1) * size[axis] / (2 * pixels[axis]);
        let (mut line, mut values) = (Array::zeros(frame.dtype(), &[1, width])?, Vec::new());
        for row in 0..pixels[0] {
            frame.read(&[index(0, row), 0], &mut line.view_mut())?;
            let line = line.view();
            values.extend((0..pixels[1]).map(|column| line.get(&[0, index(1, column)]).to_f64()));
        }
        Ok(Self { title, sizes: [size, pixels], values, points: Vec::new() })
    }

    pub fn marked(self, points: &[Keypoint]) -> Self {
        Self { points: points.iter().copied().take(MOST_POINTS).collect(), ..self }
    }

    /// The canvas's pixel for a place, if that is in the frame.
    fn place(&self, (left, top): (usize, usize), at: [f64; 2]) -> Option<(usize, usize)> {
        let [size, pixels] = self.sizes;
        let along = |axis: usize| {
            let share = (at[axis] + 0.5) / size[axis] as f64;
            (0.0..1.0).contains(&share).then_some((share * pixels[axis] as f64) as usize)
        };
        Some((left + along(1)?, top + along(0)?))
    }
}

fn centre(point: &Keypoint) -> [f64; 2] {
    [point.y.into(), point.x.into()]
}

impl Drawing for Photo {
    fn title(&self) -> &str {
        &self.title
    }

    fn size(&self) -> (usize, usize) {
        (SIDE, self.sizes[1][0])
    }

    fn draw(&self, canvas: &mut Canvas, left: usize, top: usize) {
        let (range, width) = (Range::of(self.values.iter().copied()), self.sizes[1][1]);
        for (i, &value) in self.values.iter().enumerate() {
            canvas.put(left + i % width, top + i / width, [(255.0 * range.level(value)) as u8; 3]);
        }
        let place = |at| self.place((left, top), at);
        for point in &self.points {
            let (centre @ [y, x], size, colour) = (centre(point), f64::from(point.size), category(1));
            Mark::Ellipse { centre, major: 2.0 * size, minor: 2.0 * size, orientation: 0.0 }
                .draw(canvas, &place, colour);
            let (sin, cos) = f64::from(point.angle).to_radians().sin_cos();
            if let (Some(from), Some(to)) = (place(centre), place([y + size * sin, x + size * cos])) {
                canvas.line(from, to, colour);
            }
        }
    }
}

/// A frame with more marks than a panel has room for, each with the number of its colour.
pub(crate) struct Enlarged {
    pub photo: Photo,
    pub marks: Vec<(Mark, usize)>,
}

impl Drawing for Enlarged {
    fn title(&self) -> &str {
        self.photo.title()
    }

    fn size(&self) -> (usize, usize) {
        self.photo.size()
    }

    fn draw(&self, canvas: &mut Canvas, left: usize, top: usize) {
        self.photo.draw(canvas, left, top);
        let within = |at: [f64; 2]| [0, 1].map(|axis| at[axis].clamp(0.0, self.photo.sizes[0][axis] as f64 - 1.0));
        for (mark, colour) in &self.marks {
            mark.draw(canvas, &|at| self.photo.place((left, top), within(at)), category(*colour));
        }
    }
}

/// Two pictures side by side, with lines between an even selection of the pairs.
pub(crate) struct Matches {
    pub title: String,
    pub photos: [Photo; 2],
    pub pairs: Vec<[Keypoint; 2]>,
}

impl Drawing for Matches {
    fn title(&self) -> &str {
        &self.title
    }

    fn size(&self) -> (usize, usize) {
        (2 * SIDE + GAP, self.photos[0].size().1.max(self.photos[1].size().1))
    }

    fn draw(&self, canvas: &mut Canvas, left: usize, top: usize) {
        let lefts = [left, left + SIDE + GAP];
        self.photos.iter().zip(lefts).for_each(|(photo, left)| photo.draw(canvas, left, top));
        for (number, pair) in self.pairs.iter().step_by(self.pairs.len().div_ceil(MOST_LINES).max(1)).enumerate() {
            if let [Some(from), Some(to)] = [0, 1].map(|i| self.photos[i].place((lefts[i], top), centre(&pair[i]))) {
                canvas.line(from, to, category(number));
                [from, to].into_iter().for_each(|end| canvas.dot(end, 2, category(number)));
            }
        }
    }
}
