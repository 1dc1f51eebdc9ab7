//! Takes the frames through the executor in batches, of which only the parts around the windows are read.

use super::BeadCalibration;
use super::cpu::Cores;
use super::cuda::Card;
use super::pictures::Pictures;
use super::rows::Rows;
use super::sighting::{Gauge, Glance, Sighting};
use super::tracker::{Eyes, Request, Tracker};
use crate::array::Indices;
use crate::cpu::memory;
use crate::frames::cuts::Cuts;
use crate::run::clock::{Phase, timed};
use crate::run::{Batch, Engine, Executor, Framewise, Input, Region, Resident, Results, Session};
use crate::{Error, Result, Table};

/// What a window of a batch takes: its request, its sighting, its fix and its row.
const WINDOW_BYTES: usize = 320;

/// All that lasts from frame to frame.
pub(super) struct State {
    pub tracker: Tracker,
    pub rows: Rows,
}

/// Tracking through one stack.
pub(super) struct Run<'a> {
    pub state: &'a mut State,
    pub input: Input<'a>,
    pub calibrations: &'a [BeadCalibration],
    pub each: &'a mut (dyn FnMut(Table) -> Result<()> + Send),
    /// The frames whose rows have been handed on, also in an earlier attempt.
    pub done: usize,
}

/// The boxes of a frame that are read.
struct Reading {
    cuts: Cuts,
    /// The number of each bead's.
    of_bead: Vec<usize>,
}

impl Reading {
    fn new(tracker: &Tracker, margin: usize, input: Input<'_>, is_in_place: bool) -> Self {
        let boxes = Vec::from_iter(tracker.corners().flatten().map(|corner| tracker.field.around(corner, margin)));
        // With no window inside, one pixel stands in for them, so that batches and progress work as ever.
        let size = boxes.first().map_or([1, 1], |(_, size)| *size);
        let cuts = Cuts::around(
            &Vec::from_iter(boxes.iter().map(|(corner, _)| *corner)),
            size,
            input,
            is_in_place || boxes.is_empty(),
        );
        let mut numbers = cuts.windows.iter().map(|(cut, _)| *cut);
        let of_bead = tracker.corners().map(|corner| corner.and_then(|_| numbers.next()).unwrap_or(0)).collect();
        Self { cuts, of_bead }
    }
}

impl Run<'_> {
    pub fn on(&mut self, session: &Session<'_>) -> Result<()> {
        let (input, field) = (self.input, self.state.tracker.field);
        let leading = &input.shape()[..input.shape().len() - 2];
        if leading.contains(&0) {
            return (self.each)(self.state.rows.table(0, Vec::new(), session.device())?);
        }
        let beads = self.state.tracker.corners().count();
        let pixels = field.window.min(field.size[0]) * field.window.min(field.size[1]);
        session.require(8 * pixels)?;
        let gauge: Box<dyn Gauge + '_> = match session.engine {
            Engine::Cpu(level, _) => {
                Box::new(Cores::new(session, level, input.dtype(), field.window, self.calibrations))
            }
            Engine::Gpu(stream) => {
                Box::new(Card::new(session, stream, input.dtype(), field.window, self.calibrations)?)
            }
        };
        let mut pictures = Pictures::new(input, Some(session), beads * pixels)?;
        let is_in_place = input.in_place(session.engine).is_some();
        let mut margin = match (field.follows, is_in_place) {
            (false, _) => 0,
            (true, false) => field.window / 2,
            (true, true) => usize::MAX,
        };
        // Reading starts again whenever a window leaves its margin, which doubles, so that this is rare.
        loop {
            let reading = Reading::new(&self.state.tracker, margin, input, is_in_place);
            let framewise = Framewise {
                leading,
                reads: reading.cuts.corners.iter().map(|corner| (0, Region::new(corner, &reading.cuts.size))).collect(),
                result: &[],
                samples: beads * pixels,
                units: 1,
                held: beads * WINDOW_BYTES,
                spared: 0,
                most: (1 << 22) / beads,
            };
            let mut has_left = false;
            let mut executor = Executor::new(session, [input]);
            let outcome = executor.batches_from(self.done, &framewise, &mut Results::none(), |batch, read, _| {
                let mut eyes = Batchwise {
                    gauge: &*gauge,
                    pictures: &mut pictures,
                    reading: &reading,
                    read,
                    first: batch.first,
                    offsets: offsets(batch, &read[0]),
                    window: field.window,
                    last_calibration: self.calibrations.len().saturating_sub(1),
                };
                let advanced = self.state.tracker.advance(batch.first..batch.first + batch.frames(), &mut eyes);
                self.hand_on(session, beads)?;
                has_left = !advanced?;
                if has_left { Err(Error::Cancelled) } else { Ok(()) }
            });
            if !has_left {
                return outcome;
            }
            margin = margin.saturating_mul(2);
        }
    }

    fn hand_on(&mut self, session: &Session<'_>, beads: usize) -> Result<()> {
        let (fixes, first) = (self.state.tracker.take_fixes(), self.done);
        if fixes.is_empty() {
            return Ok(());
        }
        self.done += fixes.len() / beads;
        let table = self.state.rows.table(first, fixes, session.device())?;
        timed(Phase::Write, || (self.each)(table))
    }
}

/// The bytes from a batch's first frame to each, in a box that was `read`.
fn offsets(batch: &Batch, read: &Resident<'_>) -> Vec<isize> {
    let (&len, outer) = batch.shape.split_last().unwrap_or((&1, &[]));
    let step = read.layout.strides[outer.len()];
    let rows = Indices(outer.to_vec());
    let starts = rows.iter().map(|index| read.layout.offset(&index));
    memory::collect(starts.flat_map(|start| (0..len as isize).map(move |frame| start + frame * step)))
}

/// Looks at a batch in the engine's memory.
struct Batchwise<'a, 'p> {
    gauge: &'a dyn Gauge,
    pictures: &'a mut Pictures<'p>,
    reading: &'a Reading,
    /// Each of its boxes.
    read: &'a [Resident<'a>],
    first: usize,
    offsets: Vec<isize>,
    window: usize,
    /// One calibration serves all beads, or each has its own.
    last_calibration: usize,
}

impl<'p> Eyes<'p> for Batchwise<'_, 'p> {
    fn look(&mut self, requests: &[Request]) -> Result<Vec<Sighting>> {
        let layout = &self.read[0].layout;
        assert!(self.read.iter().all(|own| own.layout == *layout), "the boxes are alike");
        let &strides @ [down, across] = layout.strides.last_chunk().expect("frames have y and x");
        let glance = |&Request { frame, bead, aim }: &Request| {
            assert!(self.holds(bead, aim.corner), "the window has been read");
            let cut = self.reading.of_bead[bead];
            let [y, x] = [0, 1].map(|axis| (aim.corner[axis] - self.reading.cuts.corners[cut][axis]) as isize);
            let offset = self.offsets[frame - self.first] + y * down + x * across;
            Glance {
                window: self.read[cut].address.wrapping_add_signed(offset as i64),
                expected: aim.hint.expected,
                limit: aim.hint.limit,
                calibration: bead.min(self.last_calibration) as u32,
            }
        };
        // SAFETY: each window is checked to lie in a box of one of the batch's frames.
        unsafe { self.gauge.measure(&memory::collect(requests.iter().map(glance)), strides) }
    }

    fn pictures(&mut self) -> &mut Pictures<'p> {
        self.pictures
    }

    fn holds(&self, bead: usize, corner: [usize; 2]) -> bool {
        let Cuts { corners, size, .. } = &self.reading.cuts;
        let start = corners[self.reading.of_bead[bead]];
        (0..2).all(|axis| start[axis] <= corner[axis] && corner[axis] + self.window <= start[axis] + size[axis])
    }

    fn breadth(&self) -> usize {
        self.gauge.breadth()
    }
}
