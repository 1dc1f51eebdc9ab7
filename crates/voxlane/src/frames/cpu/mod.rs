//! A chain on the CPU: each core takes a window through all steps, in buffers that it reuses.

mod blobs;
mod filters;
mod image;
mod levels;
mod otsu;
mod peaks;
mod worker;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::blob::Blob;
use super::operands::Operands;
use super::plan::{Op, Plan};
use super::rows::Found;
use super::windows::{Chain, Windows};
use crate::code::{FrameFunction, PixelFunction, STACK};
use crate::cpu::{Grow, Level, memory, threads};
use crate::run::{Monitor, Session};
use crate::{Result, in_pool};
use worker::{Columns, Worker};

/// What a blob takes in lists that grow and are joined, and in the table.
const BLOB_BYTES: usize = 8 * size_of::<Blob>();

/// What the cores share.
struct Shared<'a> {
    plan: &'a Plan<'a>,
    operands: &'a Operands,
    level: Level,
    monitor: &'a Monitor,
    pixel_functions: Vec<PixelFunction>,
    /// In the order of their steps.
    frame_functions: Vec<FrameFunction>,
}

impl Shared<'_> {
    /// Whether the user's code runs, which needs threads with large stacks.
    fn has_code(&self) -> bool {
        !(self.pixel_functions.is_empty() && self.frame_functions.is_empty())
    }
}

pub(super) struct Cores<'a> {
    shared: Shared<'a>,
    /// Each is made by the thread that first needs it, as clearing its memory takes as long as several windows.
    workers: Vec<Option<Worker>>,
    /// Once a batch has this many blobs or peaks, it takes no more windows.
    most_blobs: usize,
}

impl<'a> Cores<'a> {
    pub fn new(
        session: &Session<'a>,
        plan: &'a Plan<'a>,
        operands: &'a Operands,
        level: Level,
        threads: usize,
    ) -> Result<Self> {
        let pixel_functions = plan.pixel_codes.iter().map(|code| code.load_pixel(level)).collect::<Result<_>>()?;
        let load = |op: &Op<'_>| match op {
            Op::Code { code, outputs, .. } => Some(code.load_frame(level, plan.code_task(*outputs))),
            _ => None,
        };
        let frame_functions = plan.ops.iter().filter_map(load).collect::<Result<_>>()?;
        let shared = Shared { plan, operands, level, monitor: session.monitor, pixel_functions, frame_functions };

        let bytes = Worker::bytes(plan);
        session.require(2 * bytes)?;
        let count = threads.min(plan.frames() * plan.corners.len()).min(session.budget.beside_steps() / bytes).max(1);
        let workers = (0..count).map(|_| None).collect();
        Ok(Self { shared, workers, most_blobs: (session.budget.for_steps() / BLOB_BYTES).clamp(1, 1 << 24) })
    }
}

impl Chain for Cores<'_> {
    fn bytes_per_window(&self) -> usize {
        0
    }

    unsafe fn run(&mut self, windows: Windows<'_>) -> Result<Found> {
        self.shared.frame_functions.iter_mut().for_each(|function| function.begin(windows.addresses.len()));
        let (shared, len) = (&self.shared, windows.addresses.len());
        let mut found =
            Found { values: memory::zeros(len * shared.plan.columns.len()), pitch: len, ..Found::default() };
        let columns = Columns { address: found.values.as_mut_ptr() as u64, pitch: len };
        let (next, blobs) = (AtomicUsize::new(0), AtomicUsize::new(0));
        // The user's code may take long over the smallest window.
        let step = if shared.has_code() { 1 } else { (4096 / shared.plan.pixels()).max(1) };
        // The windows that are taken are all finished, so they are the first ones.
        let work = |worker: &mut Option<Worker>| {
            while blobs.load(Relaxed) < self.most_blobs {
                let first = next.fetch_add(step, Relaxed);
                if first >= len {
                    break;
                }
                shared.monitor.check()?;
                let worker = worker.get_or_insert_with(|| Worker::new(shared));
                let before = worker.listed();
                for number in first..len.min(first + step) {
                    // SAFETY: the caller vouches for the windows, and no other worker has this number.
                    unsafe { worker.take(shared, windows, number, columns) }?;
                }
                blobs.fetch_add(worker.listed() - before, Relaxed);
            }
            Ok(())
        };
        let work = |worker: &mut Option<Worker>| shared.monitor.heeded(|| work(worker));
        match &mut self.workers[..] {
            workers if shared.has_code() => with_large_stacks(workers, &work),
            [worker] => work(worker),
            workers => in_pool(|| workers.par_iter_mut().try_for_each(work)),
        }?;

        found.windows = next.into_inner().min(len);
        found.spans = memory::zeros(if shared.plan.gives_lists() { found.windows } else { 0 });
        for worker in self.workers.iter_mut().flatten() {
            for (number, [first, count]) in worker.spans.drain(..) {
                found.spans[number] = [(found.blobs.len() + found.peaks.len()) as u32 + first, count];
            }
            found.blobs.make_room(worker.blobs.len());
            found.blobs.append(&mut worker.blobs);
            found.peaks.make_room(worker.peaks.len());
            found.peaks.append(&mut worker.peaks);
        }
        self.shared.frame_functions.iter_mut().try_for_each(|function| function.end(self.shared.monitor))?;
        Ok(found)
    }
}

fn with_large_stacks<W: Send>(workers: &mut [W], work: &(impl Fn(&mut W) -> Result<()> + Sync)) -> Result<()> {
    std::thread::scope(|scope| {
        let start = |worker| threads::spawn_with_stack(scope, STACK, move || work(worker));
        Vec::from_iter(workers.iter_mut().map(start)).into_iter().try_for_each(|thread| threads::join(thread?))
    })
}
