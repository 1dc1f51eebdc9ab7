//! Finding out whether a program carries state from one frame to the next.
//!
//! Each frame runs with fresh variables. The serial program would run one after another, on the same variables. So
//! some windows run that way too, and must give the same results. A table that is filled at its first use passes.

use super::Code;
use super::stop::{Stop, Task};
use super::translate::Needs;
use crate::Result;

/// A trial takes so many windows from the start of a batch, and so many more from the rest.
const FIRST: usize = 8;
const SPREAD: usize = 4;
/// It takes fewer, but at least two, if they would have more pixels than this.
const MOST_PIXELS: usize = 1 << 24;
/// The calls for a program whose variables change even if the window does not, as a count of frames does, whose effect
/// may come late. It makes the first number in any case, and up to the second if the run is so long.
const LONG: [usize; 2] = [128, 1024];

/// When trials are due: on the first batch, and on ever fewer of the later ones, as a film may begin in the dark.
#[derive(Default)]
pub(super) struct Schedule {
    seen: usize,
    due: usize,
}

impl Schedule {
    /// The windows to try of the next batch, which has `len`.
    pub fn samples(&mut self, len: usize, task: &Task) -> Vec<usize> {
        let is_due = self.seen >= self.due;
        self.seen += len;
        if !is_due {
            return Vec::new();
        }
        self.due = 8 * self.seen;
        let most = (MOST_PIXELS / task.pixels().max(1)).clamp(2, FIRST + SPREAD);
        let (first, spread) = (most - most / 3, most / 3);
        let mut samples = Vec::from_iter((0..first.min(len)).chain((1..=spread).map(|i| i * (len - 1) / spread)));
        samples.sort_unstable();
        samples.dedup();
        samples
    }
}

/// What is made of a window. A batch of one needs others to follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Look {
    Plain,
    /// By 180 degrees, which moves what it shows.
    Turned,
    /// Every row is its middle one, which changes its sums.
    Striped,
}

/// One call of a trial.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    /// Which of the trial's windows it takes.
    pub sample: usize,
    pub look: Look,
    /// Whether the variables and the heap stay as the last call left them.
    pub carries: bool,
    pub wants_digest: bool,
}

pub(super) struct Outcome {
    pub stop: Option<Stop>,
    pub values: Vec<f64>,
    pub digest: u64,
}

struct Trial<'a> {
    code: &'a Code,
    needs: &'a Needs,
    expected: &'a [Vec<f64>],
    call: &'a mut dyn FnMut(Attempt) -> Result<Outcome>,
    carries: bool,
}

impl Trial<'_> {
    /// If there is only one window, starts anew with another that is made of it.
    fn precede(&mut self, look: Look) -> Result<()> {
        if self.expected.len() == 1 {
            self.carries =
                (self.call)(Attempt { sample: 0, look, carries: false, wants_digest: false })?.stop.is_none();
        }
        Ok(())
    }

    /// Gives the digest of the variables, if it is wanted.
    fn next(&mut self, sample: usize, wants_digest: bool) -> Result<u64> {
        let outcome = (self.call)(Attempt { sample, look: Look::Plain, carries: self.carries, wants_digest })?;
        self.carries = outcome.stop.is_none();
        let differs = |(_, (a, b)): &(usize, (&f64, f64))| **a != *b && !(a.is_nan() && b.is_nan());
        let difference = self.expected[sample].iter().zip(outcome.values).enumerate().find(differs);
        let sign = match (outcome.stop, difference) {
            // Leaks have added up, so the next call starts anew.
            (Some(Stop::OutOfHeap(_)), _) | (None, None) => return Ok(outcome.digest),
            (Some(_), _) => "a frame that runs by itself fails after others".into(),
            (None, Some((index, (alone, after)))) => {
                let short = |value: f64| {
                    if value == f64::from(value as f32) { (value as f32).to_string() } else { value.to_string() }
                };
                format!("out[{index}] of one frame is {} by itself, but {} after others", short(*alone), short(after))
            }
        };
        let names = &self.needs.watched;
        let more = if names.len() > 8 { " and others" } else { "" };
        let problem = format!(
            "the code carries state from one frame to the next: {sign}. Frames run at once, each with its own static and \
             global variables ({}{more}); set them at the start of `frame`, and do what spans frames on the table",
            names[..names.len().min(8)].join(", ")
        );
        Err(self.code.error(None, &problem))
    }
}

impl Code {
    /// Fails unless the windows, one after another, give what each gave by itself. `call` must give two calls in a row
    /// their pixels in different places, as the program may keep the address.
    pub(super) fn try_in_order(
        &self,
        needs: &Needs,
        task: &Task,
        expected: &[Vec<f64>],
        call: &mut dyn FnMut(Attempt) -> Result<Outcome>,
    ) -> Result<()> {
        let (mut trial, count) = (Trial { code: self, needs, expected, call, carries: false }, expected.len());
        trial.precede(Look::Turned)?;
        (0..count).try_for_each(|sample| trial.next(sample, false).map(drop))?;
        trial.precede(Look::Striped)?;
        if trial.next(0, true)? == trial.next(0, true)? {
            return Ok(());
        }
        (count + 2..task.windows.clamp(LONG[0], LONG[1])).try_for_each(|call| trial.next(call % count, false).map(drop))
    }
}
