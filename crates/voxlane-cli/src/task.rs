//! What surrounds a command's work: its limits, its progress bar, and stopping on request.

use std::fmt::{Display, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use voxlane::{Device, Error, Options, Progress, Report, Result};
use voxlane_io::{Dataset, OpenOptions, WriteOptions};

use crate::flags::Shared;
use crate::interrupt::Interrupt;
use crate::text;

/// Work that ends sooner shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(500);
/// The bytes that a command may keep beside `--memory`.
const ALLOWANCE: usize = 64 << 20;

/// One run of a command. Dropping it clears the progress bar.
pub(crate) struct Task<'a> {
    flags: &'a Shared,
    pulse: Arc<Pulse>,
    /// The bytes of `--memory` that are not left for jobs.
    held: AtomicUsize,
}

/// What long work calls every so often, from any thread.
struct Pulse {
    interrupt: Interrupt,
    started: Instant,
    bar: ProgressBar,
    quiet: bool,
    shown: Once,
}

impl Pulse {
    /// Shows the bar once the work has proved long, and says whether to stop.
    fn beat(&self) -> bool {
        if !self.quiet && self.started.elapsed() > BAR_DELAY {
            // This target draws only on a terminal. Steady ticks would take a thread, and panic if there is none.
            self.shown.call_once(|| self.bar.set_draw_target(ProgressDrawTarget::stderr()));
            if !self.bar.is_finished() {
                self.bar.tick();
            }
        }
        self.interrupt.has_arrived()
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("=> ").tick_chars("-\\|/ ")
}

impl<'a> Task<'a> {
    pub fn new(name: &'static str, flags: &'a Shared, interrupt: &Interrupt) -> Self {
        let bar = ProgressBar::with_draw_target(Some(1), ProgressDrawTarget::hidden())
            .with_style(style("{prefix} [{wide_bar}] {percent:>3}%, {eta} left"))
            .with_prefix(name);
        let (interrupt, started) = (interrupt.clone(), Instant::now());
        Self {
            flags,
            pulse: Arc::new(Pulse { interrupt, started, bar, quiet: flags.quiet, shown: Once::new() }),
            held: AtomicUsize::new(0),
        }
    }

    /// Makes the bar show frames, and their number a second.
    pub fn counting_frames(self) -> Self {
        let pace = |state: &ProgressState, to: &mut dyn Write| {
            // Writing to the bar's text cannot fail.
            let _ = write!(to, "{:.0}", state.per_sec());
        };
        let template = "{prefix} [{wide_bar}] {pos}/{len}, {pace} frames/s, {eta} left";
        self.pulse.bar.set_style(style(template).with_key("pace", pace));
        self
    }

    /// As in `60000 frames on cpu at 41200 frames/s`, for all the time so far.
    pub fn pace(&self, frames: usize, device: Device) -> String {
        let pace = text::number(frames as f64 / self.pulse.started.elapsed().as_secs_f64(), 3);
        format!("{} on {device} at {pace} frames/s", text::count(frames, "frame"))
    }

    /// Opens a file whose reads stop on request.
    pub fn open(&self, path: &Path) -> Result<Dataset> {
        self.open_with(path, OpenOptions::new())
    }

    /// Opens the file of a flag, if that is given.
    pub fn open_if(&self, path: Option<&Path>) -> Result<Option<Dataset>> {
        path.map(|path| self.open(path)).transpose()
    }

    pub fn open_with(&self, path: &Path, options: OpenOptions) -> Result<Dataset> {
        let options = self.stopping(options);
        self.with_threads(|| options.open(path))
    }

    /// The same options, with reads that stop on request.
    pub fn stopping(&self, options: OpenOptions) -> OpenOptions {
        let pulse = self.pulse.clone();
        options.stop_when(move || pulse.beat())
    }

    pub fn write_options(&self) -> WriteOptions {
        let pulse = self.pulse.clone();
        WriteOptions::new().overwrite(self.flags.force).stop_when(move || pulse.beat())
    }

    /// Gives `job` the library's options for these flags, which report to the bar.
    pub fn compute<T>(&self, device: Device, job: impl FnOnce(Options<'_>) -> Result<T>) -> Result<T> {
        let explain = |report: &Report| {
            report.warning.iter().for_each(|warning| self.warn(warning));
            if self.flags.explain {
                self.pulse.bar.suspend(|| text::tell(report));
            }
        };
        self.aside(|options| job(options.device(device).report(&explain)))
    }

    /// As [`Self::compute`], for a job that only serves the command: it runs on the CPU, and is not explained.
    pub fn aside<T>(&self, job: impl FnOnce(Options<'_>) -> Result<T>) -> Result<T> {
        let report = |progress: Progress| {
            self.show_progress(progress.done, progress.total);
            if self.pulse.beat() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let options = Options::new().device(Device::Cpu).progress(&report);
        let options = self.flags.threads.map_or(options, |threads| options.threads(threads.into()));
        job(self.flags.memory.map_or(options, |bytes| options.memory(bytes - self.held.load(Relaxed) as u64)))
    }

    /// Counts the `bytes` of `what`, which stay in memory throughout, against `--memory`. Fails if that leaves a job less
    /// than the `least` that it needs.
    pub fn hold(&self, what: &str, bytes: usize, least: usize) -> Result<()> {
        let (Some(memory), held @ 1..) = (self.flags.memory, bytes.saturating_sub(ALLOWANCE)) else { return Ok(()) };
        let needed = held.saturating_add(least);
        if needed as u64 > memory {
            let [bytes, needed] = [bytes, needed].map(|bytes| bytes.div_ceil(1 << 20));
            let problem = format!("too little for {what}, which takes up to {bytes} MiB; allow {needed}M or more");
            return Err(Error::argument("memory", problem));
        }
        self.held.store(held, Relaxed);
        Ok(())
    }

    /// Holds reading and writing outside a job to `--threads`.
    pub fn with_threads<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let Some(threads) = self.flags.threads else { return work() };
        voxlane::internal::with_threads(threads.into(), work)
    }

    fn show_progress(&self, done: u64, total: u64) {
        self.pulse.bar.set_length(total);
        self.pulse.bar.set_position(done);
    }

    /// Replaces the bar for a step of unknown length.
    pub fn show_step(&self, step: &str) {
        self.pulse.bar.set_style(style(&format!("{{prefix}} {{spinner}} {step}")));
    }

    /// Removes the bar for good, as before a table is printed.
    pub fn clear_bar(&self) {
        self.pulse.shown.call_once(|| {});
        self.pulse.bar.finish_and_clear();
    }

    pub fn warn(&self, message: impl Display) {
        self.pulse.bar.suspend(|| text::tell(format_args!("warning: {}", text::with_flags(&message.to_string()))));
    }

    /// Says what was done, how long it took and which files it made.
    pub fn finish(&self, summary: impl Display, files: &[impl AsRef<Path>]) {
        self.clear_bar();
        if !self.flags.quiet {
            text::tell(format_args!("{summary} in {:.2} s", self.pulse.started.elapsed().as_secs_f64()));
            files.iter().for_each(|file| text::tell(format_args!("wrote {}", file.as_ref().display())));
        }
    }
}

impl Drop for Task<'_> {
    fn drop(&mut self) {
        self.pulse.bar.finish_and_clear();
    }
}
