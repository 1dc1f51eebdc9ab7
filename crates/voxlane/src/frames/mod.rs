//! A chain of steps on every frame.
//!
//! Every image step takes an `f32` window to another, with the same operations in the same order on both devices. So a
//! chain gives the same bits whether it is fused or run step by step, on chip or in tiles.

mod blob;
mod cpu;
mod cuda;
pub(crate) mod cuts;
mod job;
mod live;
mod operands;
mod particles;
mod peak;
mod plan;
mod rows;
mod run;
mod step;
mod steps;
#[cfg(test)]
mod tests;
mod values;
mod windows;

use std::sync::Arc;

pub use particles::{Bandpass, Particles};
use step::Step;
pub use step::{Brush, Operand, Threshold};

use crate::{Code, Length, Result, Rules, Stat};

/// Steps that each window of each frame goes through, with no copy of the stack in between.
///
/// Image steps work in `f32`, on each window alone. Measurements add columns to the table. They may stand between image
/// steps, but if there are any, the last step is one. The steps are checked by [`Self::check`], and when they run.
///
/// ```
/// use voxlane::{Options, Pipeline, Threshold, View};
///
/// let frames = [0u8, 9, 9, 0, 0, 0, /* the next frame */ 0, 0, 0, 0, 0, 7];
/// let pipeline = Pipeline::new().threshold(Threshold::Value(5.0)).blobs(Some(1), 8);
/// let table = pipeline.run(&View::from_slice(&frames, &[2, 2, 3])?, Options::new())?;
/// assert_eq!(table.column("x").unwrap().as_slice::<f64>().unwrap(), [1.5, 2.0]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Pipeline {
    steps: Vec<Arc<Step>>,
    /// The sizes that have a unit, each with the index of its step and, if that has several, its name.
    lengths: Vec<(usize, &'static str, Length)>,
    /// As [`values::has_extreme_image`] for any step, which is too slow to ask at each run.
    has_extreme_image: bool,
}

impl Pipeline {
    /// No steps, which gives the frames as `f32`.
    pub fn new() -> Self {
        Self::default()
    }

    fn then(mut self, step: Step) -> Self {
        self.has_extreme_image |= values::has_extreme_image(&step);
        self.steps.push(Arc::new(step));
        self
    }

    /// The same with `image` for [`Operand::Median`], so that parts of a stack can run apart; or none if it has no such.
    #[doc(hidden)]
    pub fn with_median(&self, image: &crate::Array) -> Option<Self> {
        let replaced = |step: &Arc<Step>| match **step {
            Step::Subtract(Operand::Median) => Some(Step::Subtract(Operand::Image(image.clone()))),
            Step::Divide(Operand::Median) => Some(Step::Divide(Operand::Image(image.clone()))),
            _ => None,
        };
        let (number, step) =
            self.steps.iter().enumerate().find_map(|(number, step)| Some((number, replaced(step)?)))?;
        let mut steps = self.steps.clone();
        let has_extreme_image = self.has_extreme_image || values::has_extreme_image(&step);
        steps[number] = Arc::new(step);
        Some(Self { steps, has_extreme_image, ..self.clone() })
    }

    /// Takes only the windows of this size whose first pixels are at `corners`, each `[y, x]`. It is the first step.
    pub fn crop(self, corners: &[[usize; 2]], height: usize, width: usize) -> Self {
        self.then(Step::Crop(corners.to_vec(), [height, width]))
    }

    /// Subtracts from each pixel.
    pub fn subtract(self, operand: Operand) -> Self {
        self.then(Step::Subtract(operand))
    }

    /// Divides each pixel.
    pub fn divide(self, operand: Operand) -> Self {
        self.then(Step::Divide(operand))
    }

    /// Multiplies each pixel.
    pub fn scale(self, factor: f64) -> Self {
        self.then(Step::Scale(factor))
    }

    /// Drops the sign.
    pub fn abs(self) -> Self {
        self.then(Step::Abs)
    }

    /// Replaces each value by `top - value`. By default `top` is the largest value of `bool`, `u8` or `u16` frames,
    /// and 0 once a background has been subtracted. For other types, and after other arithmetic, it must be given.
    pub fn invert(self, top: Option<f64>) -> Self {
        self.then(Step::Invert(top))
    }

    /// Raises values below `low` to it, and lowers those above `high`. Either may be infinite.
    pub fn clip(self, low: f64, high: f64) -> Self {
        self.then(Step::Clip(low, high))
    }

    /// Blurs with SciPy's kernel, cut at 4 sigma and reflected at the window's edge.
    pub fn gaussian(self, sigma: f64) -> Self {
        self.then(Step::Gaussian(sigma))
    }

    /// Takes off noise and background, which leaves particles. It reflects at the window's edge.
    pub fn bandpass(self, filter: Bandpass) -> Self {
        self.then(Step::Bandpass(filter))
    }

    /// Keeps the values above a level, and makes the rest 0.
    pub fn threshold(self, level: Threshold) -> Self {
        self.then(Step::Threshold(level))
    }

    /// Takes the minimum under the brush. What is outside the window takes no part, and a NaN only stays where it is.
    pub fn erode(self, brush: Brush) -> Self {
        self.then(Step::Erode(brush))
    }

    /// Takes the maximum, as [`Self::erode`] takes the minimum.
    pub fn dilate(self, brush: Brush) -> Self {
        self.then(Step::Dilate(brush))
    }

    /// Erodes and then dilates.
    pub fn open(self, brush: Brush) -> Self {
        self.then(Step::Open(brush))
    }

    /// Dilates and then erodes.
    pub fn close(self, brush: Brush) -> Self {
        self.then(Step::Close(brush))
    }

    /// Gives the last step, a Gaussian or a brush, this sigma or radius. A unit needs a [plan](crate::Job) on an image.
    pub fn sized(self, length: Length) -> Self {
        self.sized_as("", length)
    }

    /// As [`Self::sized`], for the `sigma` or `size` of a band-pass filter, or the `diameter` or `separation` of peaks.
    /// What must be odd is rounded up to that.
    pub fn sized_as(mut self, name: &'static str, length: Length) -> Self {
        self.lengths.extend(self.steps.len().checked_sub(1).map(|last| (last, name, length)));
        self
    }

    /// Maps each pixel with the code's function `pixel`.
    pub fn pixel_code(self, code: Code) -> Self {
        self.then(Step::PixelCode(code))
    }

    /// Measures with the code's function `frame`, whose outputs become columns of these names, of the type it declares.
    pub fn frame_code(self, code: Code, outputs: &[&str]) -> Self {
        self.then(Step::FrameCode(code, outputs.iter().map(|&name| name.into()).collect()))
    }

    /// Measures statistics of the window. The arg statistics are flat indices into it.
    pub fn stats(self, stats: &[Stat], rules: Rules) -> Self {
        self.then(Step::Stats(stats.to_vec(), rules))
    }

    /// Measures the mean position, weighted by the finite values: `centroid_y` and `centroid_x`.
    pub fn centroid(self) -> Self {
        self.then(Step::Centroid)
    }

    /// Measures the centre of symmetry, from bands so many pixels wide: `center_y` and `center_x`, or NaN.
    pub fn center(self, band: Option<f64>) -> Self {
        self.then(Step::Center(band))
    }

    /// Measures the mean of each row and column: `along_y_0` and `along_x_0` onwards. With a `band`, only so many pixels
    /// across count: around the centre if [`Self::center`] precedes, and otherwise around the window's middle.
    pub fn projections(self, band: Option<f64>) -> Self {
        self.then(Step::Projections(band))
    }

    /// Measures the mean in rings of one pixel around the centre of symmetry: `radial_0` onwards. By default there are
    /// half as many `bins` as the window's shorter side has pixels.
    pub fn radial_profile(self, bins: Option<usize>) -> Self {
        self.then(Step::RadialProfile(bins))
    }

    /// Measures the 4- or 8-connected regions of what a [threshold](Self::threshold) just before keeps, or else of the
    /// pixels that are neither 0 nor NaN, as scikit-image's `regionprops` does. It is the last step.
    ///
    /// Each gets a row: all in raster order, or the `keep` largest by falling area.
    pub fn blobs(self, keep: Option<usize>, connectivity: u8) -> Self {
        self.then(Step::Blobs { keep, connectivity })
    }

    /// Locates particles to a fraction of a pixel, with a row for each: `peak`, `y`, `x`, `mass`, `size`, `ecc` and
    /// `signal`. It is the last step.
    pub fn peaks(self, particles: Particles) -> Self {
        self.then(Step::Peaks(particles))
    }

    /// Checks all that does not depend on the frames. An error gives the number of its step, from 1.
    pub fn check(&self) -> Result<()> {
        step::check(self, true)
    }

    /// As [`Self::check`], for a chain that further steps may follow.
    pub fn check_so_far(&self) -> Result<()> {
        step::check(self, false)
    }

    /// Whether it gives a table rather than frames.
    pub fn has_measurements(&self) -> bool {
        self.steps.iter().any(|step| step.is_measurement())
    }

    /// The corners and the size of the windows, if it crops.
    pub fn windows(&self) -> Option<(&[[usize; 2]], [usize; 2])> {
        match self.steps.first().map(Arc::as_ref) {
            Some(Step::Crop(corners, size)) => Some((corners, *size)),
            _ => None,
        }
    }
}
