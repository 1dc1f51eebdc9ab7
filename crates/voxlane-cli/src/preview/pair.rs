//! Two pictures on top of each other, which are grey where they agree.

use voxlane::{Options, Result, Source, View, Warp};

use super::canvas::Canvas;
use super::figure::Drawing;
use super::slices::Range;
use crate::table;

/// Pixels along the longer side.
const SIDE: usize = 640;

/// A picture in green on a reference in magenta.
pub(crate) struct Pair {
    title: String,
    /// The height and width of the drawing.
    size: [usize; 2],
    /// From 0 to 255, of the picture and of the reference.
    levels: [Vec<u8>; 2],
}

impl Pair {
    /// The matrix that moves nothing.
    pub const UNMOVED: [[f64; 3]; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

    /// `matrix` lays the first of the planes on the second.
    pub fn new(title: String, planes: [&dyn Source; 2], matrix: [[f64; 3]; 3], options: Options<'_>) -> Result<Self> {
        let grid = planes[1].shape();
        let scale = SIDE as f64 / grid[0].max(grid[1]) as f64;
        let size = [0, 1].map(|axis| ((grid[axis] as f64 * scale) as usize).max(1));
        let shown = |plane: &dyn Source, mut matrix: [[f64; 3]; 3]| {
            for axis in 0..2 {
                matrix[axis] = std::array::from_fn(|i| scale * matrix[axis][i] + (scale - 1.0) / 2.0 * matrix[2][i]);
            }
            let warp = Warp::new(&View::from_slice(matrix.as_flattened(), &[3, 3])?)?;
            table::numbers(&warp.shape(&size).run(plane, options)?)
        };
        let (own, reference) = (shown(planes[0], matrix)?, shown(planes[1], Self::UNMOVED)?);
        Ok(Self { title, size, levels: levels(&own, &reference) })
    }
}

/// The picture gets the reference's histogram where both have values, so that like parts are alike whatever the exposure.
fn levels(own: &[f64], reference: &[f64]) -> [Vec<u8>; 2] {
    let both = own.iter().zip(reference).filter(|(own, reference)| own.is_finite() && reference.is_finite());
    let (mut from, mut to): (Vec<f64>, Vec<f64>) = both.unzip();
    from.sort_unstable_by(f64::total_cmp);
    to.sort_unstable_by(f64::total_cmp);
    let range = Range::of(reference.iter().copied());
    let level = |value: f64| if value.is_nan() { 0 } else { (255.0 * range.level(value)) as u8 };
    let matched = |value: f64| {
        let rank = (from.partition_point(|&other| other < value) + from.partition_point(|&other| other <= value)) / 2;
        to.get(rank).or(to.last()).copied().filter(|_| !value.is_nan()).unwrap_or(value)
    };
    [own.iter().copied().map(matched).map(level).collect(), reference.iter().copied().map(level).collect()]
}

impl Drawing for Pair {
    fn title(&self) -> &str {
        &self.title
    }

    fn size(&self) -> (usize, usize) {
        (SIDE, self.size[0])
    }

    fn draw(&self, canvas: &mut Canvas, left: usize, top: usize) {
        let (width, left) = (self.size[1], left + (SIDE - self.size[1]) / 2);
        for (i, (&own, &reference)) in self.levels[0].iter().zip(&self.levels[1]).enumerate() {
            canvas.put(left + i % width, top + i / width, [reference, own, reference]);
        }
    }
}
