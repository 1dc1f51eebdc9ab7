//! SIFT keypoints and descriptors (Lowe 2004) with OpenCV's conventions, and matching them.

mod cpu;
mod cuda;
mod depth;
mod features;
mod geometry;
mod job;
mod matching;
mod octaves;
mod plan;
#[cfg(test)]
mod tests;

pub use features::{Features, Keypoint};
pub use matching::Matcher;
use octaves::Take;
use plan::Plan;

use crate::cpu::catching;
use crate::run::{Input, Session, check_broadcast};
use crate::{DType, Device, Error, GpuStream, GpuView, Options, Result, Source};

/// Finds and describes the SIFT keypoints of each frame of `(..., y, x)`, or of `(..., y, x, channel)` if the last axis
/// has at most 4 entries.
///
/// ```
/// use voxlane::{Sift, View};
///
/// let spot = |i: u16| 0.8 * (-(f32::from(i / 64) - 30.0).hypot(f32::from(i % 64) - 25.0).powi(2) / 32.0).exp();
/// let pixels = Vec::from_iter((0..64 * 64).map(spot));
/// let frames = Sift::new().run(&View::from_slice(&pixels, &[64, 64])?)?;
/// let strongest = frames[0].keypoints()[0];
/// assert!((strongest.y - 30.0).hypot(strongest.x - 25.0) < 0.01);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone)]
pub struct Sift<'a> {
    levels: usize,
    sigma: f64,
    contrast_threshold: f64,
    edge_threshold: f64,
    max_features: Option<usize>,
    root: bool,
    intensity_range: Option<[f64; 2]>,
    channel_axis: Option<isize>,
    mask: Option<&'a dyn Source>,
    options: Options<'a>,
}

impl Default for Sift<'_> {
    fn default() -> Self {
        Self {
            levels: 3,
            sigma: 1.6,
            contrast_threshold: 0.04,
            edge_threshold: 10.0,
            max_features: None,
            root: false,
            intensity_range: None,
            channel_axis: None,
            mask: None,
            options: Options::new(),
        }
    }
}

impl<'a> Sift<'a> {
    /// OpenCV's defaults. Arguments are checked when it runs.
    pub fn new() -> Self {
        Self::default()
    }

    /// The levels in which an octave is searched, 1 to 8; by default 3.
    pub fn levels(self, levels: usize) -> Self {
        Self { levels, ..self }
    }

    /// The blur of each octave's first level, 0.5 to 8; by default 1.6.
    pub fn sigma(self, sigma: f64) -> Self {
        Self { sigma, ..self }
    }

    /// The least response times the levels; by default 0.04.
    pub fn contrast_threshold(self, contrast_threshold: f64) -> Self {
        Self { contrast_threshold, ..self }
    }

    /// The ratio of curvatures from which a point counts as an edge, and is dropped; by default 10.
    pub fn edge_threshold(self, edge_threshold: f64) -> Self {
        Self { edge_threshold, ..self }
    }

    /// Keeps only so many of the strongest keypoints of each frame.
    pub fn max_features(self, count: usize) -> Self {
        Self { max_features: Some(count), ..self }
    }

    /// Whether descriptors are RootSIFT: 512 times the square root of each value's share of their sum.
    pub fn root(self, root: bool) -> Self {
        Self { root, ..self }
    }

    /// The values of black and white, to which pixels are clipped; a NaN is black. By default integers run from 0 to
    /// the largest value of the bits that the frames use, hot pixels aside, and floats from 0 to 1, which they must
    /// then keep near.
    pub fn intensity_range(self, black: f64, white: f64) -> Self {
        Self { intensity_range: Some([black, white]), ..self }
    }

    /// The axis of the channels: grey or RGB, and perhaps an alpha, which is ignored.
    pub fn channel_axis(self, axis: isize) -> Self {
        Self { channel_axis: Some(axis), ..self }
    }

    /// Keeps only keypoints whose nearest pixel is neither 0 nor NaN in `mask`, which broadcasts to the frames without
    /// their channels. It stays on the host.
    pub fn mask(self, mask: &'a dyn Source) -> Self {
        Self { mask: Some(mask), ..self }
    }

    /// The device, limits and progress reports, which count frames.
    pub fn options(self, options: Options<'a>) -> Self {
        Self { options, ..self }
    }

    /// Checks the arguments against an input, and gives the shape of its batch axes.
    pub fn batch_shape(&self, shape: &[usize], dtype: DType) -> Result<Vec<usize>> {
        self.checked(shape, dtype, None).map(|plan| plan.batch)
    }

    /// The features of each frame, in C order.
    pub fn run(&self, input: &dyn Source) -> Result<Vec<Features>> {
        gather(|take| self.on_host(input, None, take))
    }

    /// Hands the features of each frame to `take` in turn, so that memory does not grow with the frames. Returns the
    /// device that did the work.
    pub fn run_each(
        &self,
        input: &dyn Source,
        take: &mut (dyn FnMut(Features) -> Result<()> + Send),
    ) -> Result<Device> {
        self.on_host(input, None, take)
    }

    /// As [`Self::run`], for an input on the GPU of `stream`. The features are on the host.
    pub fn run_on_gpu(&self, stream: &GpuStream, input: &GpuView) -> Result<Vec<Features>> {
        self.on_gpu(stream, input, None)
    }

    /// The given keypoints, with their descriptors in each frame. The level that is read follows from a point's size.
    pub fn describe(&self, input: &dyn Source, keypoints: &[Keypoint]) -> Result<Vec<Features>> {
        gather(|take| self.on_host(input, Some(keypoints), take))
    }

    /// As [`Self::describe`], for an input on the GPU of `stream`.
    pub fn describe_on_gpu(
        &self,
        stream: &GpuStream,
        input: &GpuView,
        keypoints: &[Keypoint],
    ) -> Result<Vec<Features>> {
        self.on_gpu(stream, input, Some(keypoints))
    }

    fn checked<'p>(&'p self, shape: &[usize], dtype: DType, given: Option<&'p [Keypoint]>) -> Result<Plan<'p>> {
        let plan = catching(|| Plan::new(self, shape, dtype, given))?;
        let frames = [&plan.batch[..], &plan.size].concat();
        self.mask.map(|mask| check_broadcast("mask", mask.shape(), &frames)).transpose()?;
        let is_sound = |point: &Keypoint| {
            [point.y, point.x, point.size, point.angle].iter().all(|v| v.is_finite()) && point.size > 0.0
        };
        match given.unwrap_or_default().iter().enumerate().find(|(_, point)| !is_sound(point)) {
            Some((number, point)) => {
                let Keypoint { y, x, size, angle, .. } = point;
                let problem = format!(
                    "number {number} has y {y}, x {x}, size {size} and angle {angle}; give finite values, and a size above 0"
                );
                Err(Error::argument("features", problem))
            }
            None => Ok(plan),
        }
    }

    fn on_host(&self, input: &dyn Source, given: Option<&[Keypoint]>, take: Take<'_>) -> Result<Device> {
        let plan = self.checked(input.shape(), input.dtype(), given)?;
        let work = (plan.frames(), plan.cost(), input.as_view().is_some());
        let mut done = 0;
        Session::on_host(&self.options, work, |session| {
            octaves::run(session, &plan, Input::Host(input), (&mut done, take))
        })
        .map(|((), device)| device)
    }

    fn on_gpu(&self, stream: &GpuStream, input: &GpuView, given: Option<&[Keypoint]>) -> Result<Vec<Features>> {
        let plan = self.checked(input.shape(), input.dtype(), given)?;
        let work = (plan.frames(), plan.cost());
        gather(|take| {
            Session::on_gpu(&self.options, stream, work, |session| {
                octaves::run(session, &plan, Input::Gpu(input), (&mut 0, take))
            })
        })
    }
}

fn gather<T>(run: impl FnOnce(Take<'_>) -> Result<T>) -> Result<Vec<Features>> {
    let mut all = Vec::new();
    run(&mut |features| {
        all.push(features);
        Ok(())
    })?;
    Ok(all)
}
