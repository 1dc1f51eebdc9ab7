//! The settings that all jobs share, and running work so that Ctrl-C stops it.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;
use voxlane::internal::{parse_bytes, spawn};
use voxlane::{Axis, Call, Device, Options, Progress, Report};

use crate::errors::Outcome;

#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Settings {
    device: Device,
    threads: Option<usize>,
    memory: Option<u64>,
    progress: Option<Py<PyAny>>,
    part: Option<Part>,
    axes: Option<Vec<Axis>>,
    channel_axis: Option<Axis>,
    ignore_geometry: bool,
}

/// `voxlane._options.Part`: the shape of the whole, and where the input starts in it.
#[derive(FromPyObject)]
struct Part(Vec<usize>, Vec<isize>);

#[derive(FromPyObject)]
enum AxisName {
    Number(isize),
    Word(String),
}

impl From<AxisName> for Axis {
    fn from(name: AxisName) -> Self {
        match name {
            AxisName::Number(number) => Self::Number(number),
            AxisName::Word(word) => Self::Word(word),
        }
    }
}

#[pymethods]
impl Settings {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "they are the keywords that all jobs share")]
    fn new(
        device: &str,
        threads: Option<usize>,
        memory: Option<&str>,
        progress: Option<Py<PyAny>>,
        part: Option<Part>,
        axes: Option<Vec<AxisName>>,
        channel_axis: Option<AxisName>,
        ignore_geometry: bool,
    ) -> Outcome<Self> {
        Ok(Self {
            device: device.parse()?,
            threads,
            memory: memory.map(parse_bytes).transpose()?,
            progress,
            part,
            axes: axes.map(|axes| axes.into_iter().map(Into::into).collect()),
            channel_axis: channel_axis.map(Into::into),
            ignore_geometry,
        })
    }
}

impl Settings {
    pub fn options(&self) -> Options<'_> {
        let options = self.threads.into_iter().fold(Options::new().device(self.device), Options::threads);
        let options = self.memory.into_iter().fold(options, Options::memory);
        self.part.iter().fold(options, |options, Part(whole, start)| options.part_of(whole, start))
    }

    /// A call with these settings.
    pub fn call<'a>(&'a self, mut call: Call<'a>) -> Call<'a> {
        call.axes.clone_from(&self.axes);
        call.channel_axis.clone_from(&self.channel_axis);
        call.ignore_geometry = self.ignore_geometry;
        call.options = self.options();
        call
    }

    /// Runs a job without the GIL. An exception from a signal handler or the progress callback cancels it.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        stop: &Stop,
        job: impl FnOnce(Options<'_>) -> voxlane::Result<T> + Send,
    ) -> Outcome<T> {
        let last = Mutex::new(None::<Report>);
        let note = |report: &Report| {
            let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
            *last = Some(last.take().into_iter().fold(report.clone(), Report::after));
        };
        let report = |progress: Progress| {
            let told = Python::attach(|py| {
                py.check_signals()?;
                self.progress
                    .iter()
                    .try_for_each(|callback| callback.call1(py, (progress.done, progress.total)).map(drop))
            });
            let Err(error) = told else { return ControlFlow::Continue(()) };
            stop.raise(error);
            ControlFlow::Break(())
        };
        let options = self.options().progress(&report).report(&note);
        let outcome = py.detach(|| stop.heeded(|| job(options)));
        let last = last.into_inner().unwrap_or_else(PoisonError::into_inner);
        let warning = last.as_ref().and_then(|report| report.warning.clone());
        LAST.set(last);
        let result = stop.settle(outcome)?;
        if let Some(warning) = warning {
            py.import("voxlane._arguments")?.call_method1("warn", (warning, py.get_type::<PyRuntimeWarning>()))?;
        }
        Ok(result)
    }
}

thread_local! {
    /// Of this thread's latest call.
    static LAST: RefCell<Option<Report>> = const { RefCell::new(None) };
}

/// The fields of `voxlane.Explanation`.
type Explained = (&'static str, String, String, Vec<(&'static str, f64)>, f64, [(&'static str, f64); 6], String);

#[pyfunction]
pub(crate) fn last_report() -> Option<Explained> {
    let report = LAST.with_borrow(Clone::clone)?;
    let estimates = report.estimates.iter().flat_map(|own| [("cpu", own.cpu), ("gpu", own.gpu), ("start", own.start)]);
    let (estimates, text) = (estimates.collect(), report.to_string());
    Some((report.job, report.device.to_string(), report.reason, estimates, report.seconds, report.times, text))
}

/// Runs work that has no settings, such as building a plan, so that an exception from a signal handler stops it.
pub(crate) fn interruptible<T>(work: impl FnOnce() -> voxlane::Result<T>) -> Outcome<T> {
    let stop = Stop::default();
    stop.settle(stop.heeded(work))
}

/// How long a signal may wait.
const PATIENCE: Duration = Duration::from_millis(50);

/// Tells the inputs of one call that it is given up, and keeps the exception that was the cause.
#[derive(Clone, Default)]
pub(crate) struct Stop(Arc<AtomicBool>, Arc<Mutex<Option<PyErr>>>);

impl Stop {
    pub fn raise(&self, error: PyErr) -> voxlane::Error {
        self.1.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
        self.0.store(true, Relaxed);
        voxlane::Error::Cancelled
    }

    /// Runs `work` on this thread, which handles signals whenever the library asks whether to stop.
    fn heeded<T>(&self, work: impl FnOnce() -> voxlane::Result<T>) -> voxlane::Result<T> {
        voxlane::stoppable(
            &|| Python::attach(|py| py.check_signals()).map_err(|error| self.raise(error)).is_err(),
            work,
        )
    }

    fn settle<T>(&self, outcome: voxlane::Result<T>) -> Outcome<T> {
        let raised = self.1.lock().unwrap_or_else(PoisonError::into_inner).take();
        raised.map_or_else(|| Ok(outcome?), |error| Err(error.into()))
    }

    pub fn reader(&self) -> impl Fn() -> bool + Send + Sync + 'static {
        let flag = self.0.clone();
        move || flag.load(Relaxed)
    }

    /// As [`Self::reader`], for work that [`Self::run`] does. On this thread it handles signals now and then.
    pub fn heeding_reader(&self) -> impl Fn() -> bool + Send + Sync + 'static {
        let (stop, caller, heeded) = (self.clone(), std::thread::current().id(), Mutex::new(Instant::now()));
        move || {
            if std::thread::current().id() == caller {
                let mut last = heeded.lock().unwrap_or_else(PoisonError::into_inner);
                if last.elapsed() > PATIENCE {
                    let _ = Python::attach(|py| py.check_signals()).map_err(|error| stop.raise(error));
                    *last = Instant::now();
                }
            }
            stop.0.load(Relaxed)
        }
    }

    /// As [`Self::watching`], unless the work is on so few `bytes` that a thread would take much of its time.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        bytes: usize,
        work: impl FnOnce() -> voxlane::Result<T> + Send,
    ) -> Outcome<T> {
        if bytes > 4 << 20 {
            return self.watching(py, work);
        }
        self.settle(py.detach(|| self.heeded(work)))
    }

    /// Runs `work` on a thread of its own, while this one handles signals and stops it if a handler raises.
    pub fn watching<T: Send>(&self, py: Python<'_>, work: impl FnOnce() -> voxlane::Result<T> + Send) -> Outcome<T> {
        py.detach(|| {
            std::thread::scope(|scope| {
                let (running, ended) = mpsc::channel::<()>();
                let work = || voxlane::stoppable(&|| self.0.load(Relaxed), work);
                let worker = spawn(scope, move || (work(), drop(running)).0)?;
                while ended.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
                    Python::attach(|py| py.check_signals()).inspect_err(|_| self.0.store(true, Relaxed))?;
                }
                self.settle(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })
        })
    }
}
