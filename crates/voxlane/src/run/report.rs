//! What a job tells about its choice of device, and its time.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::clock::{self, Clock, Phase};
use super::{Device, Options};
use crate::Result;
use crate::cpu::catching;

/// The seconds that [`Device::Auto`] expected.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimates {
    /// On the CPU.
    pub cpu: f64,
    /// On the GPU once it is ready, with the transfers.
    pub gpu: f64,
    /// To make the GPU ready: starting CUDA, compiling, and pinning memory.
    pub start: f64,
}

/// What [`Options::report`] gets when a job has ended well.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Such as `local` or `reduce`.
    pub job: &'static str,
    /// The device that did the work.
    pub device: Device,
    /// Why that one.
    pub reason: String,
    /// None unless the device was left to [`Device::Auto`].
    pub estimates: Option<Estimates>,
    /// The whole job's.
    pub seconds: f64,
    /// The seconds of `start`, `read`, `upload`, `kernel`, `download` and `write`. Blocks overlap, so these may add up to
    /// more than the whole.
    pub times: [(&'static str, f64); 6],
    /// Present the first time that a GPU fails under [`Device::Auto`], and the CPU takes over.
    pub warning: Option<String>,
}

impl Report {
    pub(super) fn new(job: &'static str, device: Device, reason: String, (clock, started): (&Clock, Instant)) -> Self {
        use Phase::*;
        let phases = [
            ("start", Start),
            ("read", Read),
            ("upload", Upload),
            ("kernel", Kernel),
            ("download", Download),
            ("write", Write),
        ];
        let (seconds, times) = (started.elapsed().as_secs_f64(), phases.map(|(name, own)| (name, clock.seconds(own))));
        Self { job, device, reason, estimates: None, seconds, times, warning: None }
    }

    pub(super) fn send(self, options: &Options<'_>) {
        match (options.report, &self.warning) {
            (Some(report), _) => report(&self),
            (None, Some(warning)) => eprintln!("voxlane: warning: {warning}"),
            (None, None) => {}
        }
    }

    /// Takes in the job that came before it in one call.
    #[doc(hidden)]
    pub fn after(mut self, earlier: Self) -> Self {
        self.times.iter_mut().zip(earlier.times).for_each(|(own, (_, seconds))| own.1 += seconds);
        Self { seconds: self.seconds + earlier.seconds, warning: self.warning.or(earlier.warning), ..self }
    }
}

/// Runs a job whose input is on the GPU `ordinal`.
pub(super) fn resident<T>(
    options: &Options<'_>,
    (job, ordinal): (&'static str, usize),
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let (clock, started) = (Arc::new(Clock::default()), Instant::now());
    let result = clock::using(Some(clock.clone()), Phase::Kernel, || catching(work))?;
    let reason = "the input is there; what is still queued is not timed".into();
    Report::new(job, Device::Cuda(ordinal), reason, (&clock, started)).send(options);
    Ok(result)
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{:.0} us", 1e6 * seconds),
        ..1.0 => format!("{:.1} ms", 1e3 * seconds),
        _ => format!("{seconds:.2} s"),
    }
}

/// Two or three lines, without the warning.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} ran on {}: {}", self.job, self.device, self.reason)?;
        if let Some(Estimates { cpu, gpu, start }) = self.estimates {
            let [cpu, gpu, start] = [cpu, gpu, start].map(duration);
            writeln!(f, "  estimated: cpu {cpu}; gpu {gpu}, and {start} to start")?;
        }
        let times = self.times.map(|(name, seconds)| format!("{name} {}", duration(seconds)));
        write!(f, "  took {}: {}", duration(self.seconds), times.join(", "))
    }
}
