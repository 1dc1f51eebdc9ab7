//! Errors that point at the user's own line.

use super::Code;
use super::translate::{Fault, Position, first_mention, without_numbers};
use crate::Error;

impl Code {
    /// An error about the code as a whole, or about one line of it, which is quoted.
    pub(super) fn error(&self, at: Option<Position>, problem: &str) -> Error {
        let at = at.filter(|at| at.file < self.files.len());
        let file = &self.files[at.map_or(0, |at| at.file)];
        let quoted = at.and_then(|at| Some((at.line, file.text.lines().nth(at.line.checked_sub(1)?)?.trim())));
        let name = &file.name;
        Error::argument(
            "source",
            match quoted {
                Some((line, text)) => format!("{name}:{line}: {problem}\n{line:5} | {text}"),
                None => format!("{name}: {problem}"),
            },
        )
    }

    pub(super) fn fault(&self, fault: &Fault) -> Error {
        self.error(fault.at, &fault.problem)
    }

    /// What a compiler said about a line of the translation.
    pub(super) fn compiler_error(&self, at: Position, message: &str) -> Error {
        self.error(Some(at), &without_numbers(message))
    }

    /// A linker did not find `name`.
    pub(super) fn undefined(&self, name: &str) -> Error {
        let name = without_numbers(name);
        self.fault(&Fault::undefined(first_mention(&self.files, &name), &name))
    }
}
