//! Groups on CUDA.

mod launch;
mod programs;
mod sweep;

pub(crate) use launch::Embedded;
pub(super) use sweep::Sweep;
pub(crate) use sweep::TALLY;

#[cfg(test)]
pub(crate) use programs::to_test as programs_to_test;

use launch::{GroupLaunch, Placed, Tables};

use super::{Groups, Spec, Task};
use crate::Result;
use crate::cuda::{Buffer, Kernel, Stream};

/// A kernel keeps its picks in local memory, which is reserved for every thread that the GPU can hold.
const MOST_PICKS: usize = 32;

pub(super) fn takes_whole(spec: &Spec, groups: &Groups<'_>) -> bool {
    // A team's census table must fit shared memory, and a block must read whole sectors across groups.
    groups.longest <= if spec.has_census() || groups.is_across() { 2048 } else { 16384 }
}

pub(super) fn whole(task: &Task<'_>, groups: &Groups<'_>, stream: &Stream) -> Result<()> {
    if task.spec.picks() > MOST_PICKS {
        // An output has at most two picks.
        let mut parts = task.spec.outputs.chunks(MOST_PICKS / 2).zip(task.outputs.chunks(MOST_PICKS / 2));
        return parts.try_for_each(|(own, outputs)| {
            whole(&Task { spec: &task.spec.part(own), outputs, ..*task }, groups, stream)
        });
    }
    let (program, per_block) = programs::whole(task.spec, groups);
    let kernel = Kernel::get(stream.gpu(), &program)?;
    let (tables, placed) = (Tables::new(task.spec, task.outputs, stream)?, Placed::new(groups, stream)?);
    checking_sums(task.spec, stream, |flag| {
        // SAFETY: `GroupLaunch` mirrors the kernel's parameter. The groups and the task vouch for their memory, and the
        // tables return to the pool in the stream's order.
        unsafe {
            kernel.launch(stream, groups.range.len().div_ceil(per_block), &GroupLaunch::new(&tables, &placed, flag))
        }
    })
}

/// Queues a kernel that writes results, with a flag if a sum may not fit.
fn checking_sums(spec: &Spec, stream: &Stream, launch: impl FnOnce(u64) -> Result<()>) -> Result<()> {
    if !spec.may_overflow() {
        return launch(0);
    }
    if Buffer::with_flag(stream, launch)? { Err(spec.overflow_error()) } else { Ok(()) }
}
