//! Giving up long reads and writes on request.

use std::{fmt, sync::Arc};

use voxlane::{Error, Result};

/// The caller's test of whether to give up.
#[derive(Clone, Default)]
pub(crate) struct Stop(Option<Arc<dyn Fn() -> bool + Send + Sync>>);

impl Stop {
    pub fn when(asked: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(asked)))
    }

    pub fn check(&self) -> Result<()> {
        if self.0.as_ref().is_some_and(|asked| asked()) { Err(Error::Cancelled) } else { Ok(()) }
    }
}

impl fmt::Debug for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "on request" } else { "never" })
    }
}
