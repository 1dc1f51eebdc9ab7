//! Follows beads through a video, each in a window of its own.

use super::{BeadCalibration, check_window};
use crate::array::shape_text;
use crate::cpu::memory;
use crate::{Array, Device, Element, Error, GpuStream, GpuView, Options, Pipeline, Result, Source, Table};

/// The share of its window's side that a bead may lie off the middle. Beyond it, the edge cuts off too many rings.
const REACH: f64 = 0.3;

/// Finds the position of each bead in each frame.
///
/// The table has the columns `frame`, `bead`, `y`, `x`, `z` and `lost`, with `y` and `x` in pixels of the whole frame.
/// A bead is lost where its window crosses the frame's edge or shows nothing symmetric, or where it has strayed by
/// more than 0.3 of the window's side; all of its position is then NaN. It is also lost where it matches no depth within the calibration; then only `z` is.
///
/// ```
/// use voxlane::{Beads, Options, View, simulate_beads};
///
/// let video = simulate_beads([80, 80], &View::from_slice(&[40.25, 38.5, 3.0], &[1, 1, 3])?, None, 0)?;
/// let table = Beads::new(&[[40.0, 40.0]], 64).run(&video, Options::new())?;
/// assert!((table.column("y").unwrap().as_slice::<f64>().unwrap()[0] - 40.25).abs() < 0.01);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Beads {
    centers: Vec<[f64; 2]>,
    window: usize,
    calibration: Option<BeadCalibration>,
}

impl Beads {
    /// Looks for a bead in a square of `window` pixels about each of `centers`, which are `[y, x]`.
    pub fn new(centers: &[[f64; 2]], window: usize) -> Self {
        Self { centers: centers.to_vec(), window, calibration: None }
    }

    /// Also finds `z`, which is NaN otherwise.
    pub fn calibration(mut self, calibration: BeadCalibration) -> Self {
        self.calibration = Some(calibration);
        self
    }

    /// Tracks the beads through `frames`, whose last two axes are `y` and `x`.
    pub fn run(&self, frames: &dyn Source, options: Options<'_>) -> Result<Table> {
        let plan = self.checked(frames.shape())?;
        plan.rows(&plan.pipeline.run(frames, options)?, &mut 0)
    }

    /// As [`Self::run`], but hands the rows to `each` in batches, in order. Returns the device that did the work.
    pub fn run_each(
        &self,
        frames: &dyn Source,
        options: Options<'_>,
        each: &mut (dyn FnMut(Table) -> Result<()> + Send),
    ) -> Result<Device> {
        let (plan, mut done) = (self.checked(frames.shape())?, 0);
        plan.pipeline.run_each(frames, options, &mut |batch| each(plan.rows(&batch, &mut done)?))
    }

    /// As [`Self::run`], on `stream`, for frames that are on its GPU.
    pub fn run_on_gpu(&self, stream: &GpuStream, frames: &GpuView, options: Options<'_>) -> Result<Table> {
        let plan = self.checked(frames.shape())?;
        plan.rows(&plan.pipeline.run_on_gpu(stream, frames, options)?, &mut 0)
    }

    fn check(&self) -> Result<()> {
        check_window(self.window)?;
        if self.centers.is_empty() {
            return Err(Error::argument("centers", "there are none; give the (y, x) of one bead or more"));
        }
        if let Some((bead, [y, x])) = self.centers.iter().enumerate().find(|(_, [y, x])| !(y + x).is_finite()) {
            return Err(Error::argument("centers", format!("bead {bead} is at ({y}, {x}); give finite numbers")));
        }
        match self.calibration.as_ref().map(BeadCalibration::window) {
            Some(own) if own != self.window => Err(Error::argument(
                "window",
                format!("it is {}, but the calibration's is {own}; use {own}, or calibrate again", self.window),
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn checked(&self, shape: &[usize]) -> Result<Plan> {
        self.check()?;
        let &[.., height @ (1..), width @ (1..)] = shape else {
            let problem = format!("their shape is {}; pass images, with y and x as the last axes", shape_text(shape));
            return Err(Error::argument("frames", problem));
        };
        let start = |centre: f64, len: usize| {
            let start = (centre + 0.5).floor() - (self.window / 2) as f64;
            (start >= 0.0 && start + self.window as f64 <= len as f64).then_some(start as usize)
        };
        let corner = |(bead, &[y, x]): (usize, &[f64; 2])| Some((bead, [start(y, height)?, start(x, width)?]));
        let (inside, corners): (Vec<_>, Vec<_>) = self.centers.iter().enumerate().filter_map(corner).unzip();
        // With no window inside, one pixel stands in for them, so that devices, batches and progress work as ever.
        let pipeline = match (corners.is_empty(), &self.calibration) {
            (true, _) => Pipeline::new().crop(&[[0, 0]], 1, 1).centroid(),
            (false, None) => Pipeline::new().crop(&corners, self.window, self.window).bead_center(),
            (false, Some(calibration)) => {
                Pipeline::new().crop(&corners, self.window, self.window).bead_center().depth(calibration.clone())
            }
        };
        let middles = corners.iter().map(|corner| corner.map(|start| (start + self.window / 2) as f64)).collect();
        let (beads, reach) = (self.centers.len(), REACH * self.window as f64);
        Ok(Plan { pipeline, inside, middles, reach, beads, has_depth: self.calibration.is_some() })
    }
}

pub(super) struct Plan {
    pipeline: Pipeline,
    /// The bead of each of the pipeline's windows.
    inside: Vec<usize>,
    /// Of those windows, and the pixels that a bead may lie from there.
    middles: Vec<[f64; 2]>,
    reach: f64,
    beads: usize,
    has_depth: bool,
}

impl Plan {
    /// Makes the beads' rows from those of the pipeline, which has given `done` rows before and may stop within a frame.
    fn rows(&self, found: &Table, done: &mut usize) -> Result<Table> {
        let windows = self.inside.len().max(1);
        let rows = *done..*done + found.len();
        *done = rows.end;
        // A batch also holds the beads without a window that come before its next row, within the same frame.
        let place = |row: usize| row / windows * self.beads + self.inside[row % windows];
        let boundary = |row: usize| if row.is_multiple_of(windows) { row / windows * self.beads } else { place(row) };
        let places = boundary(rows.start)..boundary(rows.end);

        let mut position = [(); 3].map(|()| memory::filled(f64::NAN, places.len()));
        for (values, name) in position.iter_mut().zip(["center_y", "center_x", "z"]) {
            let Some(measured) = found.column(name).and_then(Array::as_slice) else { continue };
            if self.inside.len() == self.beads {
                values.copy_from_slice(measured);
            } else {
                rows.clone().zip(measured).for_each(|(row, &value)| values[place(row) - places.start] = value);
            }
        }
        let [y, x, z] = &mut position;
        let homes = self.inside.iter().zip(&self.middles);
        let all = (rows.start / windows..).flat_map(|frame| homes.clone().map(move |home| (frame, home)));
        let count = if self.inside.is_empty() { 0 } else { rows.len() };
        for (frame, (bead, middle)) in all.skip(rows.start % windows).take(count) {
            let at = frame * self.beads + bead - places.start;
            if (y[at] - middle[0]).abs().max((x[at] - middle[1]).abs()) > self.reach {
                [y[at], x[at], z[at]] = [f64::NAN; 3];
            }
        }
        let [y, x, z] = &position;
        let lost: Vec<bool> = y.iter().zip(z).map(|(y, z)| y.is_nan() || (self.has_depth && z.is_nan())).collect();
        let all = (places.start / self.beads..)
            .flat_map(|frame| (0..self.beads as i64).map(move |bead| (frame as i64, bead)));
        let (mut frame, mut bead) = (memory::with_capacity(places.len()), memory::with_capacity(places.len()));
        for (own_frame, own_bead) in all.skip(places.start % self.beads).take(places.len()) {
            frame.push(own_frame);
            bead.push(own_bead);
        }
        let columns = vec![
            column("frame", &frame)?,
            column("bead", &bead)?,
            column("y", y)?,
            column("x", x)?,
            column("z", z)?,
            column("lost", &lost)?,
        ];
        Ok(Table { columns, device: found.device() })
    }
}

fn column<T: Element>(name: &str, values: &[T]) -> Result<(String, Array)> {
    Ok((name.to_owned(), Array::from_slice(values, &[values.len()])?))
}
