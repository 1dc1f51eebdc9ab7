//! Runs a job from the host on the device that was asked for, or else on the faster one.

mod calibration;
mod cards;
mod probe;
mod rule;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

use calibration::{Calibration, Machine};
use cards::Cards;
use rule::{Call, Choice, History};

use super::clock::{self, Clock, Phase};
use super::{Cost, Device, Options, Report};
use crate::cpu::{PerProcess, catching, memory};
use crate::cuda::{Gpu, cache};
use crate::{Error, Result};

/// A job that is thought to take less than this on the CPU is not worth reading the calibration for.
const TINY_SECONDS: f64 = 1e-4;

#[derive(Default)]
struct State {
    history: History,
    /// Once the file has been looked for.
    calibration: Option<Option<Calibration>>,
    /// Whether the calibration is known to be that of the open GPU.
    is_checked: bool,
    /// Once a GPU has seemed worth starting the driver for.
    cards: Option<Cards>,
    /// Why no GPU is tried again.
    unusable: Option<String>,
    has_warned: bool,
}

static STATE: PerProcess<State> = PerProcess::new();

impl State {
    fn known(&self) -> Option<&Calibration> {
        self.calibration.as_ref()?.as_ref()
    }

    fn machine(&self) -> Machine {
        self.known().map_or(Machine::ASSUMED, |own| own.machine)
    }

    fn choose(&mut self, call: &Call) -> Choice {
        if self.calibration.is_none() && call.cost.cpu_seconds > TINY_SECONDS {
            self.calibration = Some(calibration::path().and_then(|path| Calibration::load(&path)));
            self.history.recalibrate();
        }
        let machine = self.machine();
        let measuring = if self.known().is_some() { 0.0 } else { machine.compile };
        let next = self.cards.as_ref().and_then(Cards::next).unwrap_or(0);
        let opening = measuring + if Gpu::is_open(next) { 0.0 } else { machine.start };
        let is_marked = || calibration::marker(call.kind()).is_some_and(|path| path.exists());
        self.history.choose(call, &machine, opening, &|| call.cost.cpu_seconds > TINY_SECONDS && is_marked())
    }
}

/// Opens a GPU, and measures the machine unless that has been done. Tells whether it was done now.
fn prepare(ordinal: usize) -> Result<(&'static Gpu, bool)> {
    let gpu = Gpu::open(ordinal)?;
    if std::mem::replace(&mut STATE.lock().is_checked, true) {
        return Ok((gpu, false));
    }
    let description = Gpu::describe(ordinal)?;
    if STATE.lock().known().is_some_and(|own| own.gpu == description) {
        return Ok((gpu, false));
    }
    let machine =
        clock::using(None, Phase::Idle, || probe::measure(gpu)).inspect_err(|_| STATE.lock().is_checked = false)?;
    let (found, mut state) = (Calibration { gpu: description, machine }, STATE.lock());
    // A read-only or full cache only costs time.
    let _ = calibration::path().map(|path| found.store(&path));
    state.calibration = Some(Some(found));
    state.history.recalibrate();
    Ok((gpu, true))
}

/// A GPU that counts a job of `auto` for as long as this lives.
struct Taken(usize);

impl Drop for Taken {
    fn drop(&mut self) {
        STATE.lock().cards.iter_mut().for_each(|cards| cards.release(self.0));
    }
}

/// The GPU for a job, or why there is none.
fn take() -> Result<Taken, String> {
    if STATE.lock().cards.is_none() {
        let found = clock::timed(Phase::Start, Cards::find).map_err(|error| error.to_string());
        let found = found.inspect_err(|reason| STATE.lock().unusable = Some(reason.clone()))?;
        STATE.lock().cards.get_or_insert(found);
    }
    STATE.lock().cards.as_mut().and_then(Cards::take).map(Taken).ok_or_else(|| "every GPU has failed".into())
}

/// The device for a call, and the reason.
struct Decision {
    gpu: Option<&'static Gpu>,
    taken: Option<Taken>,
    reason: String,
    choice: Option<Choice>,
    failure: Option<Error>,
}

fn decide(call: &Call) -> Decision {
    let (mut choice, mut unusable) = {
        let mut state = STATE.lock();
        (state.choose(call), state.unusable.clone())
    };
    let (mut gpu, mut failure) = (None, None);
    let taken = (choice.is_gpu && unusable.is_none()).then(take);
    let taken = taken.and_then(|taken| taken.map_err(|reason| unusable = Some(reason)).ok());
    if let Some(Taken(ordinal)) = taken {
        let started = Instant::now();
        match prepare(ordinal) {
            Ok((open, is_new)) => {
                choice = if is_new { STATE.lock().choose(call) } else { choice };
                gpu = choice.is_gpu.then_some(open);
            }
            Err(error) => failure = Some(error),
        }
        clock::current().inspect(|clock| clock.add(Phase::Start, started.elapsed().as_secs_f64()));
    }
    Decision { gpu, taken, reason: unusable.unwrap_or_else(|| choice.reason.into()), choice: Some(choice), failure }
}

/// Calls `work` with the GPU to use, or with none. Under [`Device::Auto`], a GPU's failure calls it again for the CPU.
pub(super) fn run<T>(
    options: &Options<'_>,
    (cost, threads, in_memory): (Cost, usize, bool),
    mut work: impl FnMut(Option<&'static Gpu>) -> Result<T>,
) -> Result<(T, Device)> {
    let (call, clock, started) = (Call { cost, threads, in_memory }, Arc::new(Clock::default()), Instant::now());
    // The caller has just made room for the results.
    memory::took(cost.bytes)?;
    let asked = |gpu| Decision { gpu, taken: None, reason: "it was asked for".into(), choice: None, failure: None };
    let decision = clock::using(Some(clock.clone()), Phase::Idle, || match options.device {
        Device::Auto => Ok(decide(&call)),
        Device::Cpu => Ok(asked(None)),
        Device::Cuda(ordinal) => clock::timed(Phase::Start, || Gpu::open(ordinal)).map(Some).map(asked),
    });
    let Decision { mut gpu, taken, mut reason, choice, mut failure } = decision?;
    let (result, seconds) = loop {
        let (begun, before) = (Instant::now(), clock.seconds(Phase::Start));
        match clock::using(Some(clock.clone()), Phase::Idle, || catching(|| work(gpu))) {
            Err(error @ (Error::Device(_) | Error::Memory(_))) if gpu.is_some() && choice.is_some() => {
                (gpu, failure) = (None, Some(error));
            }
            result => break (result?, begun.elapsed().as_secs_f64() - (clock.seconds(Phase::Start) - before)),
        }
    };

    let ordinal = taken.map_or(0, |taken| taken.0);
    let (mut state, mut warning) = (STATE.lock(), None);
    if let Some(error) = failure {
        reason = format!("the GPU failed: {error}");
        let is_full = matches!(error, Error::Memory(_));
        match state.cards.as_mut().is_some_and(|cards| cards.give_up(ordinal, is_full)) {
            true => {}
            false if is_full => state.history.back_off(started.elapsed().as_secs_f64() - seconds),
            false => state.unusable = Some(reason.clone()),
        }
        let is_first = !std::mem::replace(&mut state.has_warned, true);
        warning = is_first.then(|| format!("the GPU failed, so the CPU took over ({error})"));
    }
    if gpu.is_some() && !state.history.is_loaded(&call) {
        let _ = calibration::marker(call.kind()).map(|path| cache::replace(&path, &[]));
    }
    let is_calibrated = |gpu: &Gpu| state.cards.as_ref().map_or(gpu.ordinal() == 0, |cards| cards.is_largest(gpu));
    if gpu.is_none_or(is_calibrated) && cost.cpu_seconds > 0.0 && seconds > 0.0 {
        let machine = state.machine();
        state.history.learn(&call, &machine, gpu.is_some(), seconds);
    }
    drop(state);
    let (device, estimates) =
        (gpu.map_or(Device::Cpu, |gpu| Device::Cuda(gpu.ordinal())), choice.map(|own| own.estimates));
    Report { estimates, warning, ..Report::new(cost.job, device, reason, (&clock, started)) }.send(options);
    Ok((result, device))
}
