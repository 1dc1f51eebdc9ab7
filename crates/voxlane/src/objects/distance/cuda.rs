//! Distances on CUDA.

use super::Pass;
use crate::array::Rows;
use crate::cuda::{Buffer, Config, Mirrored, Program, Stream, mirrored};
use crate::objects::bits::{Runs, pack_on_gpu};
use crate::objects::kernels::{File, THREADS, launch};
use crate::objects::rows_of;
use crate::run::{Resident, Session};
use crate::{DType, Result};

/// The voxels of a line that a thread takes.
const EACH: usize = 4;

/// As `distance.cu` numbers and explains them.
#[derive(Clone, Copy)]
enum Step {
    AlongRows,
    Gather,
    Search,
    Envelope,
}

mirrored! {
    /// `distance.cu` mirrors and explains it.
    #[derive(Clone, Copy, Default)]
    struct DistanceLaunch {
        rows: Rows,
        weights: [f64; 3],
        unit: f64,
        stride: isize,
        from: u64,
        stack: u64,
        is_open: u64,
        first: usize,
        lines: u32,
        len: u32,
        axis: u32,
        is_last: u32,
    }
}

fn program(step: Step, dtype: DType) -> Program {
    const FILE: File =
        File { name: "distance.cu", text: include_str!("distance.cu"), mirrors: &[DistanceLaunch::MIRROR] };
    FILE.program(step as u8, Config::for_input(dtype).set("EACH", EACH).clone())
}

#[cfg(test)]
pub(in crate::objects) fn to_test() -> Vec<Program> {
    let steps = [Step::AlongRows, Step::Gather, Step::Search, Step::Envelope];
    steps.into_iter().flat_map(|step| [DType::F32, DType::I64].map(|dtype| program(step, dtype))).collect()
}

fn launch_of(&Pass { metric, axis, is_last, rows, len, stride, .. }: &Pass) -> DistanceLaunch {
    let (len, axis, is_last) = (len as u32, axis as u32, is_last.into());
    DistanceLaunch {
        rows,
        weights: metric.weights,
        unit: metric.unit,
        stride,
        len,
        axis,
        is_last,
        ..Default::default()
    }
}

/// The pass along x.
///
/// # Safety
/// The pass must describe writable cells in the GPU's memory, in rows that are adjacent and shaped as the input.
pub(super) unsafe fn along_rows(stream: &Stream, input: &Resident<'_>, pass: &Pass) -> Result<()> {
    // SAFETY: `DistanceLaunch` mirrors the kernel's, the words are those of the input, and the caller vouches for the rest.
    unsafe {
        let words = pack_on_gpu(stream, (&rows_of(input), input.layout.dtype), Runs::Single)?;
        let job = DistanceLaunch { from: words.address, lines: pass.rows.len() as u32, ..launch_of(pass) };
        launch(stream, &program(Step::AlongRows, pass.dtype), pass.rows.len() * pass.len.div_ceil(32), &job)
    }
}

/// A pass along y or z, on as many lines at once as the scratch memory holds.
///
/// # Safety
/// As for [`along_rows`].
pub(super) unsafe fn across_rows(session: &Session<'_>, stream: &Stream, pass: &Pass) -> Result<()> {
    let (all, line) = (pass.rows.len() * pass.rows.width, pass.len * (pass.dtype.size() + 8));
    session.require(line)?;
    let most = (session.budget.scratch().min(1 << 30) / line).max(1);
    let each = all.div_ceil(all.div_ceil(most)).next_multiple_of(if most >= 1024 { 32 } else { 1 });
    let [from, stack, is_open] =
        [pass.len * pass.dtype.size(), pass.len * 8, 4].map(|bytes| Buffer::pooled(stream, each * bytes));
    let (from, stack, is_open) = (from?, stack?, is_open?);
    for first in (0..all).step_by(each) {
        let lines = each.min(all - first);
        let job = DistanceLaunch {
            from: from.address,
            stack: stack.address,
            is_open: is_open.address,
            first,
            lines: lines as u32,
            ..launch_of(pass)
        };
        let tiled = lines.div_ceil(32) * pass.len.div_ceil(EACH * THREADS / 32) * THREADS;
        for (step, threads) in [(Step::Gather, tiled), (Step::Search, tiled), (Step::Envelope, lines)] {
            // SAFETY: `DistanceLaunch` mirrors the kernel's, the buffers have room for these lines, and the caller vouches for
            // the rest.
            unsafe { launch(stream, &program(step, pass.dtype), threads, &job) }?;
        }
        session.advance(0.0)?;
    }
    Ok(())
}
