//! The library's errors as Python's exceptions.

use pyo3::PyErr;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyOSError, PyRuntimeError, PyValueError};
use voxlane::Error;

/// What `?` turns both kinds of error into.
pub(crate) struct Raised(PyErr);

pub(crate) type Outcome<T> = Result<T, Raised>;

impl From<PyErr> for Raised {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Raised> for PyErr {
    fn from(raised: Raised) -> Self {
        raised.0
    }
}

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        use std::io::ErrorKind::*;
        let text = error.to_string();
        Self(match error {
            Error::Argument { .. } | Error::Format { .. } | Error::Unmatched(_) => PyValueError::new_err(text),
            // Given a number, `OSError` becomes the subclass for it.
            Error::Io { path, source } => match source.raw_os_error().filter(|_| cfg!(unix)) {
                Some(number) => {
                    let reason = source.to_string().replace(&format!(" (os error {number})"), "");
                    PyOSError::new_err((number, reason, path.into_os_string()))
                }
                None if matches!(source.kind(), NotFound | AlreadyExists | PermissionDenied | IsADirectory) => {
                    std::io::Error::new(source.kind(), text).into()
                }
                None => PyOSError::new_err(text),
            },
            Error::Memory(_) => PyMemoryError::new_err(text),
            Error::Cancelled => PyKeyboardInterrupt::new_err(()),
            _ => PyRuntimeError::new_err(text),
        })
    }
}
