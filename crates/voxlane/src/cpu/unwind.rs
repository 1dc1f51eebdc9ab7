//! Leaving a kernel when memory runs out or its job is cancelled.
//!
//! Either can happen in any buffer's constructor and any long loop. Rather than have every hot loop hand a `Result`
//! upward, these errors unwind the stack, without a panic's message, to the [`catching`] around each job and plan.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::{Error, Result};

/// Makes the nearest [`catching`] return `error`.
#[cold]
pub(crate) fn abandon(error: Error) -> ! {
    resume_unwind(Box::new(error))
}

/// Runs `work`, which may be [abandoned](abandon), also by the threads that it waits for.
pub(crate) fn catching<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| match payload.downcast::<Error>() {
        Ok(error) => Err(*error),
        Err(panic) => resume_unwind(panic),
    })
}
