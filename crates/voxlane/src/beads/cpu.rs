//! Measures windows on the CPU: a core takes one at a time, in buffers that it reuses.

use std::sync::{Mutex, PoisonError};

use super::BeadCalibration;
use super::measure::{self, Hint, Scratch};
use super::sighting::{Gauge, Glance, Sighting};
use crate::cpu::{Aligned, Level, floats, memory, prefetch, stop, vectorized};
use crate::run::{Monitor, Session};
use crate::{DType, Result};

/// The pixels that a core takes at a time.
const SHARE: usize = 1 << 16;

pub(super) struct Cores<'a> {
    monitor: &'a Monitor,
    /// As many as the budget has room for.
    threads: usize,
    level: Level,
    dtype: DType,
    side: usize,
    calibrations: &'a [BeadCalibration],
    /// Those that no core is using.
    idle: Mutex<Vec<Buffers>>,
}

struct Buffers {
    image: Aligned<f32>,
    profile: Vec<f32>,
    scratch: Scratch,
}

/// Gives its buffers back when it is dropped, as following takes many short rounds.
struct Loan<'a>(Option<Buffers>, &'a Mutex<Vec<Buffers>>);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.1.lock().unwrap_or_else(PoisonError::into_inner).extend(self.0.take());
    }
}

impl<'a> Cores<'a> {
    pub fn new(
        session: &'a Session<'a>,
        level: Level,
        dtype: DType,
        side: usize,
        calibrations: &'a [BeadCalibration],
    ) -> Self {
        let threads = session.engine.threads().min(session.budget.beside_steps() / (4 * side * side)).max(1);
        Self { monitor: session.monitor, threads, level, dtype, side, calibrations, idle: Mutex::default() }
    }

    fn buffers(&self) -> Buffers {
        let (image, profile) = (Aligned::zeros(self.side * self.side), vec![0.0; self.side / 2]);
        Buffers { image, profile, scratch: Scratch::default() }
    }

    /// Reads a window, and has the `next` one fetched, whose short rows the hardware does not foresee.
    ///
    /// # Safety
    /// The window must be readable.
    #[inline(always)]
    unsafe fn load(&self, window: u64, next: u64, [down, across]: [isize; 2], image: &mut [f32]) {
        for (y, row) in image.chunks_exact_mut(self.side).enumerate() {
            stop::poll_row(y);
            let start = |window: u64| (window as *const u8).wrapping_offset(y as isize * down);
            for at in (0..(self.side * self.dtype.size()).min(512)).step_by(64) {
                prefetch(start(next).wrapping_add(at));
            }
            // SAFETY: this is a row of the window.
            unsafe { floats::read(self.dtype, start(window), across, row) };
        }
    }

    /// Measures the window that has been loaded.
    fn sight(&self, glance: &Glance, Buffers { image, profile, scratch }: &mut Buffers) -> Sighting {
        let hint = Hint { expected: glance.expected, limit: glance.limit };
        let mut sighting = Sighting::of(measure::locate(self.level, image, self.side, hint, scratch));
        if let Some(calibration) = self.calibrations.get(glance.calibration as usize)
            && !sighting.centre[0].is_nan()
        {
            measure::radial(self.level, image, [self.side; 2], sighting.centre, profile, scratch);
            sighting.z = calibration.depth(self.level, profile, scratch);
        }
        sighting
    }
}

impl Gauge for Cores<'_> {
    fn breadth(&self) -> usize {
        4 * self.threads
    }

    unsafe fn measure(&self, glances: &[Glance], strides: [isize; 2]) -> Result<Vec<Sighting>> {
        let pixels = self.side * self.side;
        let each = (SHARE / pixels).min(glances.len() / self.breadth()).max(1);
        let mut sightings = memory::zeros(glances.len());
        let shares = memory::collect(sightings.chunks_mut(each).map(Mutex::new));
        let borrow = || Loan(self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop(), &self.idle);
        self.monitor.share(self.threads.min(shares.len()), shares.len(), borrow, |loan, share| {
            let buffers = loan.0.get_or_insert_with(|| self.buffers());
            let mut own = shares[share].lock().unwrap_or_else(PoisonError::into_inner);
            for (number, sighting) in (share * each..).zip(own.iter_mut()) {
                let glance = &glances[number];
                let next = glances.get(number + 1).unwrap_or(glance).window;
                // SAFETY: the caller vouches for the windows.
                vectorized!(self.level, unsafe { self.load(glance.window, next, strides, &mut buffers.image) });
                *sighting = self.sight(glance, buffers);
            }
            Ok(())
        })?;
        drop(shares);
        Ok(sightings)
    }
}
