//! Warps pictures whose colours are interleaved where they lie, without taking those apart.

use super::cpu::bilinear::{self, Pictures};
use super::job::{Checked, Gather};
use super::matrix::Matrix;
use crate::array::Indices;
use crate::run::{Engine, Input, Results, Session};
use crate::{Layout, Result};

/// The cells between two reports of progress.
const BATCH: usize = 1 << 25;

/// Whether an array `(..., channel, y, x)` is dense with its channels last.
fn is_interleaved(layout: &Layout) -> bool {
    let Some(channels) = layout.shape.len().checked_sub(3) else { return false };
    layout.permuted(&Vec::from_iter((0..channels).chain([channels + 1, channels + 2, channels]))).is_standard()
}

/// A gather that can be done so, if its results lie like its input.
pub(super) struct Colours<'a> {
    job: &'a Checked<'a>,
    how: Gather,
    matrix: &'a Matrix,
    pictures: Pictures,
}

impl<'a> Colours<'a> {
    pub fn of(session: &Session<'_>, job: &'a Checked<'a>, input: Input<'_>) -> Option<Self> {
        let (how, matrix) = job.warp().filter(|_| session.engine.gpu().is_none())?;
        let (address, layout) = input.in_place(session.engine).filter(|(_, layout)| is_interleaved(layout))?;
        let channels = *job.leading.last().filter(|&&channels| channels > 1)?;
        let pictures = Pictures {
            address,
            step: (job.samples() * channels * layout.dtype.size()) as isize,
            count: job.frames() / channels,
            size: job.source.try_into().ok()?,
            channels,
            dtype: layout.dtype,
        };
        let move_alike = job.moves.is_none_or(|moves| moves.steps.last() == Some(&0));
        (move_alike && pictures.suit(&how, matrix)).then_some(Self { job, how, matrix, pictures })
    }

    /// Gives the results back if they are not interleaved in memory.
    pub fn run<'r, 's>(&self, session: &Session<'_>, results: Results<'r, 's>) -> Result<Option<Results<'r, 's>>> {
        let Self { job, how, matrix, pictures } = *self;
        let results = results.in_place_if(session, is_interleaved);
        let (Results::InPlace(rooms), Engine::Cpu(level, _)) = (&results, session.engine) else {
            return Ok(Some(results));
        };
        let frames = Indices(job.leading[..job.leading.len() - 1].into());
        let each = BATCH.div_ceil(job.cells());
        for first in (0..pictures.count).step_by(each) {
            let address = pictures.address + first as u64 * pictures.step as u64;
            let batch = Pictures { address, count: each.min(pictures.count - first), ..pictures };
            let matrix_of = |frame: usize| job.moves.map_or(matrix, |moves| moves.at(&frames.get(first + frame)));
            let output = rooms[0].address() + (first * pictures.channels * job.result_bytes()) as u64;
            // SAFETY: both arrays are dense and have these frames, and all matrices are alike but for their factors.
            let is_done = unsafe { bilinear::warp(session, level, &batch, &matrix_of, &how, output) }?;
            assert!(is_done, "colours are integers, whose results are finite");
            session.count(job.steps(batch.count * batch.channels))?;
        }
        Ok(None)
    }
}
