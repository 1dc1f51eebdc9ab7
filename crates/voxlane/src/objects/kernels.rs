//! What the kernels of this module have in common. A `.cu` file has several steps, and is compiled for each.

use crate::Result;
use crate::cuda::{Config, Kernel, Mirror, Parameter, Program, Stream};

pub(super) const THREADS: usize = 256;

/// A kernel's file with its shared structs.
pub(super) struct File {
    pub name: &'static str,
    pub text: &'static str,
    pub mirrors: &'static [Mirror],
}

impl File {
    pub fn program(&self, step: u8, mut config: Config) -> Program {
        config.set("STEP", step).set("THREADS", THREADS);
        let files = vec![(self.name, self.text), ("values.cuh", include_str!("values.cuh"))];
        Program { files, config, mirrors: self.mirrors, threads: THREADS, shared: 0, user: Vec::new() }
    }
}

/// Queues at least so many threads, of which there are fewer than 2^32.
///
/// # Safety
/// As for [`Kernel::launch`].
pub(super) unsafe fn launch(stream: &Stream, program: &Program, threads: usize, job: &impl Parameter) -> Result<()> {
    // SAFETY: the caller vouches for the parameter.
    unsafe { Kernel::get(stream.gpu(), program)?.launch(stream, threads.div_ceil(THREADS).max(1), job) }
}
