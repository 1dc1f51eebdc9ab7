//! The traversal in batches of frames.

use super::feed::{Resident, Room};
use super::lane::Read;
use super::{Engine, Executor, Region, Results, Step};
use crate::Result;
use crate::array::Indices;

/// A larger batch to read or write gains no speed, and leaves less to overlap.
const LARGEST_TRANSFER: usize = 32 << 20;
/// The most samples in a batch on the CPU and on a GPU, so that progress is seen and a GPU can be stopped.
const MOST_SAMPLES: [usize; 2] = [1 << 25, 1 << 30];

/// Consecutive frames that form a box of the leading axes.
pub(crate) struct Batch {
    pub first: usize,
    pub start: Vec<usize>,
    pub shape: Vec<usize>,
}

impl Batch {
    /// All frames in order, in batches of at most `most`, which is at least 1.
    pub fn all(leading: &[usize], most: usize) -> impl Iterator<Item = Self> + Send {
        Self::starting_at(0, leading, most)
    }

    fn starting_at(first: usize, leading: &[usize], most: usize) -> impl Iterator<Item = Self> + Send {
        let (frames, mut next) = (Indices(leading.to_vec()), first);
        std::iter::from_fn(move || {
            let start = (next < frames.len()).then(|| frames.get(next))?;
            let (mut shape, mut count) = (vec![1; start.len()], 1);
            for (axis, &len) in frames.0.iter().enumerate().rev() {
                shape[axis] = (len - start[axis]).min(most / count);
                count *= shape[axis];
                if shape[axis] < len {
                    break;
                }
            }
            next += count;
            Some(Self { first: next - count, start, shape })
        })
    }

    pub fn frames(&self) -> usize {
        self.shape.iter().product()
    }
}

/// A job on frames, each of which is computed alone.
pub(crate) struct Framewise<'a> {
    /// The lengths of the axes that count frames, which come first in the inputs and the results.
    pub leading: &'a [usize],
    /// The boxes that are read of each frame.
    pub reads: Vec<Read>,
    /// The shape of a frame of the results.
    pub result: &'a [usize],
    /// For each frame: the samples that are worked on, and the progress that it stands for.
    pub samples: usize,
    pub units: usize,
    /// The bytes that a frame of a batch takes beside its inputs and results, and those that it can do without.
    pub held: usize,
    pub spared: usize,
    /// The most frames in a batch.
    pub most: usize,
}

impl Executor<'_> {
    /// Calls `work` for each batch in turn, and counts its frames as done.
    pub fn batches(
        &mut self,
        job: &Framewise<'_>,
        results: &mut Results<'_, '_>,
        work: impl FnMut(&Batch, &[Resident<'_>], &mut [Room<'_>]) -> Result<()>,
    ) -> Result<()> {
        self.batches_from(0, job, results, work)
    }

    /// The same, without the frames before the number `start`.
    pub fn batches_from(
        &mut self,
        start: usize,
        job: &Framewise<'_>,
        results: &mut Results<'_, '_>,
        mut work: impl FnMut(&Batch, &[Resident<'_>], &mut [Room<'_>]) -> Result<()>,
    ) -> Result<()> {
        let (session, frames) = (self.session, job.leading.iter().product::<usize>());
        let first = Region::whole(&vec![1; job.leading.len()]);
        let read: usize = job.reads.iter().map(|(input, part)| self.feeds[*input].bytes(&first.and(part).shape)).sum();
        let written =
            results.buffered().map(|dtype| dtype.size()).sum::<usize>() * job.result.iter().product::<usize>();
        session.require(2 * (read + written + job.held))?;

        self.claim = None;
        let (room, held) = (session.budget.for_steps(), job.held + job.spared);
        let fitting = |lanes: usize| room / (lanes * (read + written) + held).max(1);
        // Every core gets a frame before any is read ahead.
        let (least, is_gpu) = (session.engine.threads(), matches!(session.engine, Engine::Gpu(_)));
        self.lanes =
            (2..=Self::most_lanes(session)).rev().find(|&lanes| fitting(lanes) >= least.min(frames)).unwrap_or(1);
        let brisk =
            (LARGEST_TRANSFER / read.max(written).max(1)).min(MOST_SAMPLES[usize::from(is_gpu)] / job.samples.max(1));
        let most = brisk.max(least).min(fitting(self.lanes)).min(job.most).clamp(1, frames.max(1));
        let most = frames.div_ceil(frames.div_ceil(most).max(1)).max(1);
        self.claim = Some(session.budget.claim(room));

        let step = |batch: Batch| {
            let frames = Region::new(&batch.start, &batch.shape);
            let reads = job.reads.iter().map(|(input, part)| (*input, frames.and(part))).collect();
            Step {
                reads,
                write: Some(frames.and(&Region::whole(job.result))),
                units: frames.len() * job.units,
                own: batch,
            }
        };
        self.run(Batch::starting_at(start, job.leading, most).map(step), results, |batch, inputs, outputs| {
            work(&batch, inputs, outputs).and_then(|()| session.count(batch.frames() * job.units))
        })
    }
}
