//! Follows beads through a video, each in a window of its own.

use std::sync::{Arc, Mutex, PoisonError};

use super::course::Field;
use super::rows::Rows;
use super::run::{Run, State};
use super::tracker::Tracker;
use super::{BeadCalibration, check_window, frame_size};
use crate::cpu::catching;
use crate::run::{Cost, Input, Session};
use crate::{DType, Device, Error, GpuStream, GpuView, Layout, Live, Options, Result, Source, Table};

/// Finds the position of each bead in each frame.
///
/// The table has the columns `frame`, `bead`, `y`, `x`, `z`, `lost` and `reason`, with `y` and `x` in pixels of the whole
/// frame. Where a bead is lost, `reason` has the code of a [`Loss`](crate::Loss), and what is not known is NaN.
///
/// ```
/// use voxlane::{Beads, Options, View, simulate_beads};
///
/// let video = simulate_beads([80, 80], &View::from_slice(&[40.25, 38.5, 3.0], &[1, 1, 3])?, None, 0)?;
/// let table = Beads::new(&[[40.0, 40.0]], 64).follow(true).run(&video, Options::new())?;
/// assert!((table.column("y").unwrap().as_slice::<f64>().unwrap()[0] - 40.25).abs() < 0.01);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone)]
pub struct Beads {
    centers: Vec<[f64; 2]>,
    window: usize,
    /// One for all beads, or one for each.
    calibrations: Option<Vec<BeadCalibration>>,
    follows: bool,
    reference: Option<usize>,
    /// Of live input, in which each run goes on from the one before.
    kept: Option<Arc<Mutex<Option<State>>>>,
}

impl Beads {
    /// Looks for a bead in a square of `window` pixels about each of `centers`, which are `[y, x]`.
    pub fn new(centers: &[[f64; 2]], window: usize) -> Self {
        Self { centers: centers.to_vec(), window, calibrations: None, follows: false, reference: None, kept: None }
    }

    /// Also finds `z`, which is NaN otherwise.
    pub fn calibration(self, calibration: BeadCalibration) -> Self {
        self.calibrations(vec![calibration])
    }

    /// As [`Self::calibration`], with one for each bead, in the order of the centres.
    pub fn calibrations(self, calibrations: Vec<BeadCalibration>) -> Self {
        Self { calibrations: Some(calibrations), ..self }
    }

    /// Whether each window moves along with its bead. By default it stays.
    pub fn follow(self, follows: bool) -> Self {
        Self { follows, ..self }
    }

    /// Subtracts from every position how far the bead of this number has moved since it was first found.
    pub fn reference(self, bead: usize) -> Self {
        Self { reference: Some(bead), ..self }
    }

    /// For frames that come one after another. They give the rows that they would as one stack.
    pub fn live(&self) -> Result<Live> {
        self.check().map(|()| Live::new(Self { kept: Some(Arc::default()), ..self.clone() }))
    }

    /// Tracks the beads through `frames`, whose last two axes are `y` and `x`.
    pub fn run(&self, frames: &dyn Source, options: Options<'_>) -> Result<Table> {
        Table::gather(|each| self.run_each(frames, options, each).map(drop))
    }

    /// As [`Self::run`], but hands the rows to `each` in batches, in order. Returns the device that did the work.
    pub fn run_each(
        &self,
        frames: &dyn Source,
        options: Options<'_>,
        each: &mut (dyn FnMut(Table) -> Result<()> + Send),
    ) -> Result<Device> {
        self.start(Input::Host(frames), each, |run, count, cost| {
            let size = (count, cost, frames.as_view().is_some());
            Session::on_host(&options, size, |session| run.on(session)).map(|((), device)| device)
        })
    }

    /// As [`Self::run`], on `stream`, for frames that are on its GPU.
    pub fn run_on_gpu(&self, stream: &GpuStream, frames: &GpuView, options: Options<'_>) -> Result<Table> {
        Table::gather(|each| {
            self.start(Input::Gpu(frames), each, |run, count, cost| {
                Session::on_gpu(&options, stream, (count, cost), |session| catching(|| run.on(session)))
            })
        })
    }

    /// Gives `work` the run, the number of its frames and its cost.
    fn start<T>(
        &self,
        input: Input<'_>,
        each: &mut (dyn FnMut(Table) -> Result<()> + Send),
        work: impl FnOnce(&mut Run<'_>, usize, Cost) -> Result<T>,
    ) -> Result<T> {
        let field = self.field(input.shape())?;
        let calibrations = self.calibrations.as_deref().unwrap_or_default();
        let kept = self.kept.clone().unwrap_or_default();
        let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
        let state = kept.get_or_insert_with(|| State {
            tracker: Tracker::new(&self.centers, field),
            rows: Rows::new(self.centers.len(), !calibrations.is_empty(), self.reference),
        });

        let frames: usize = input.shape().iter().rev().skip(2).product();
        let pixels = frames.saturating_mul(state.tracker.corners().flatten().count() * self.window * self.window);
        let seconds = pixels as f64 * if calibrations.is_empty() { 0.9e-9 } else { 1.65e-9 };
        // Windows that follow keep a GPU waiting for the host more often.
        let gain = if self.follows { 30.0 } else { 300.0 };
        let cost = Cost::new("beads", [seconds, seconds / gain], pixels.saturating_mul(input.dtype().size()), 10.0);
        work(&mut Run { state, input, calibrations, each, done: 0 }, frames, cost)
    }

    fn check(&self) -> Result<()> {
        check_window(self.window)?;
        let beads = self.centers.len();
        if beads == 0 {
            return Err(Error::argument("centers", "there are none; give the (y, x) of one bead or more"));
        }
        if let Some((bead, [y, x])) = self.centers.iter().enumerate().find(|(_, [y, x])| !(y + x).is_finite()) {
            return Err(Error::argument("centers", format!("bead {bead} is at ({y}, {x}); give finite numbers")));
        }
        if let Some(bead) = self.reference.filter(|&bead| bead >= beads) {
            return Err(Error::argument("reference", format!("there is no bead {bead}; give 0 to {}", beads - 1)));
        }
        let Some(calibrations) = &self.calibrations else { return Ok(()) };
        if ![1, beads].contains(&calibrations.len()) {
            let problem = format!("there are {} for {beads} centres; give one, or one for each", calibrations.len());
            return Err(Error::argument("calibration", problem));
        }
        match calibrations.iter().map(BeadCalibration::window).find(|&own| own != self.window) {
            Some(own) => Err(Error::argument(
                "window",
                format!("it is {}, but the calibration's is {own}; use {own}, or calibrate again", self.window),
            )),
            None => Ok(()),
        }
    }

    /// Checks the arguments against frames of this shape.
    pub(super) fn field(&self, shape: &[usize]) -> Result<Field> {
        self.check()?;
        Layout::c_order(DType::F64, shape)?;
        Ok(Field { size: frame_size(shape)?, window: self.window, follows: self.follows })
    }
}

impl std::fmt::Debug for Beads {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { centers, window, calibrations, follows, reference, .. } = self;
        let mut fields = f.debug_struct("Beads");
        fields.field("centers", centers).field("window", window).field("calibrations", calibrations);
        fields.field("follows", follows).field("reference", reference).finish_non_exhaustive()
    }
}
