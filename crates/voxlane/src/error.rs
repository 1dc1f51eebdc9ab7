//! The one error type of the workspace.

use std::path::PathBuf;

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message names the argument or file, the value and the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument has a value that cannot be used.
    #[error("{name}: {problem}")]
    Argument {
        /// The argument, as the Python API spells it.
        name: &'static str,
        /// The value, what is wrong with it, and the remedy.
        problem: String,
    },
    /// A file's content is damaged or not supported.
    #[error("{}: {problem}", path.display())]
    Format {
        /// The file.
        path: PathBuf,
        /// What is wrong, and the remedy.
        problem: String,
    },
    /// The operating system could not read or write a file.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },
    /// The device asked for is missing or has failed.
    #[error("{0}")]
    Device(String),
    /// Host or device memory ran out.
    #[error("{0}")]
    Memory(String),
    /// No map between two pictures can be believed.
    #[error("{0}")]
    Unmatched(String),
    /// The progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// An [`Error::Argument`].
    pub fn argument(name: &'static str, problem: impl Into<String>) -> Self {
        Self::Argument { name, problem: problem.into() }
    }

    /// The budget is below the `needed` bytes that the smallest piece of a job takes.
    pub(crate) fn too_little_memory(needed: usize) -> Self {
        let needed = needed.div_ceil(1 << 20);
        Self::argument(
            "memory",
            format!("too little for this job; allow {needed}M or more, or use a smaller window or frame"),
        )
    }

    /// A job on a GPU's arrays was given the array `name` by the builder.
    pub(crate) fn on_host(name: &'static str) -> Self {
        Self::argument(name, "it is in host memory, but the input is on a GPU; move it there")
    }

    /// Two passes over the argument `name` saw different values.
    pub(crate) fn changed(name: &'static str) -> Self {
        Self::argument(name, "it changed while it was read; leave it alone during the call")
    }

    /// An [`Error::Format`].
    pub fn format(path: impl Into<PathBuf>, problem: impl Into<String>) -> Self {
        Self::Format { path: path.into(), problem: problem.into() }
    }

    /// An [`Error::Io`].
    pub fn io(path: impl Into<PathBuf>, source: std::io::Error) -> Self {
        Self::Io { path: path.into(), source }
    }
}
