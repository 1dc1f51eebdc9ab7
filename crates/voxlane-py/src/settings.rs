//! The settings that all jobs share, and running work so that Ctrl-C stops it.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use pyo3::prelude::*;
use voxlane::{Device, Options, Progress};

use crate::errors::Outcome;

#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Settings {
    device: Device,
    threads: Option<usize>,
    memory: Option<u64>,
    progress: Option<Py<PyAny>>,
}

#[pymethods]
impl Settings {
    #[new]
    fn new(device: &str, threads: Option<usize>, memory: Option<&str>, progress: Option<Py<PyAny>>) -> Outcome<Self> {
        Ok(Self { device: device.parse()?, threads, memory: memory.map(voxlane::parse_bytes).transpose()?, progress })
    }
}

impl Settings {
    /// Runs a job without the GIL. An exception from a signal handler or the progress callback cancels it.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        stop: &Stop,
        job: impl FnOnce(Options<'_>) -> voxlane::Result<T> + Send,
    ) -> Outcome<T> {
        let raised = OnceLock::new();
        let report = |progress: Progress| {
            let told = Python::attach(|py| {
                py.check_signals()?;
                self.progress
                    .iter()
                    .try_for_each(|callback| callback.call1(py, (progress.done, progress.total)).map(drop))
            });
            let Err(error) = told else { return ControlFlow::Continue(()) };
            raised.get_or_init(|| error);
            stop.0.store(true, Relaxed);
            ControlFlow::Break(())
        };
        let mut options = Options::new().device(self.device).progress(&report);
        options = self.threads.map_or(options, |threads| options.threads(threads));
        options = self.memory.map_or(options, |bytes| options.memory(bytes));
        let outcome = py.detach(|| job(options));
        raised.into_inner().map_or_else(|| Ok(outcome?), |error| Err(error.into()))
    }
}

/// Tells the files of one call that it is given up.
#[derive(Default)]
pub(crate) struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn reader(&self) -> impl Fn() -> bool + Send + Sync + 'static {
        let flag = self.0.clone();
        move || flag.load(Relaxed)
    }

    /// Runs `work` on a thread of its own, while this one handles signals and stops it if a handler raises.
    pub fn watching<T: Send>(&self, py: Python<'_>, work: impl FnOnce() -> voxlane::Result<T> + Send) -> Outcome<T> {
        py.detach(|| {
            std::thread::scope(|scope| {
                let (running, ended) = mpsc::channel::<()>();
                let worker = scope.spawn(move || (work(), drop(running)).0);
                while ended.recv_timeout(Duration::from_millis(50)) == Err(mpsc::RecvTimeoutError::Timeout) {
                    Python::attach(|py| py.check_signals()).inspect_err(|_| self.0.store(true, Relaxed))?;
                }
                Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
            })
        })
    }
}
