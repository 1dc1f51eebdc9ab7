//! Errors that point at the user's own line.

use super::outline::{Outline, RECURSIVE, SHARED};
use super::tokens::tokens;
use super::{Code, Form, SPARE};
use crate::{Error, Result};

const SHARED_VARIABLE: &str = "a static or global variable would be shared by frames that run at once; make it local, or const if it never changes";

impl Code {
    /// An error about the code as a whole, or about one line of it, which is quoted.
    pub(super) fn error(&self, line: Option<usize>, problem: &str) -> Error {
        let quoted = line.and_then(|line| Some((line, self.source.lines().nth(line.checked_sub(1)?)?.trim())));
        let name = &self.name;
        Error::argument(
            "source",
            match quoted {
                Some((line, text)) => format!("{name}:{line}: {problem}\n{line:5} | {text}"),
                None => format!("{name}: {problem}"),
            },
        )
    }

    /// The first line that has the word `name`.
    pub(super) fn line_of(&self, name: &str) -> Option<usize> {
        tokens(&self.source).iter().find(|token| token.text == name).map(|token| token.line(&self.source))
    }

    pub(super) fn check_text(&self) -> Result<()> {
        let Some(at) = self.source.find('\0') else { return Ok(()) };
        Err(self.error(None, &format!("byte {at} is a NUL; give C source, saved as UTF-8")))
    }

    /// What a compiler said about `line`, which may be one of the assertions that were put there.
    pub(super) fn compiler_error(&self, line: usize, message: &str) -> Error {
        let problem = if message.contains(SHARED) {
            SHARED_VARIABLE
        } else if message.contains(RECURSIVE) {
            "this function is recursive, and a GPU's stack does not grow; use a loop, or the device cpu"
        } else {
            message
        };
        self.error(Some(line), problem)
    }

    pub(super) fn shared_variable(&self, name: &str) -> Error {
        self.error(self.line_of(name), SHARED_VARIABLE)
    }

    pub(super) fn undefined(&self, name: &str) -> Error {
        self.error(self.line_of(name), &format!("`{name}` is used but not defined; add its definition to the source"))
    }

    /// The compiler failed after the user's text, where the function is checked and called.
    pub(super) fn bad_entry(&self, form: Form) -> Error {
        let all = tokens(&self.source);
        if let Some(brace) = Outline::new(&all).unclosed {
            return self.error(Some(brace.line(&self.source)), "this `{` is not closed; add the missing `}`");
        }
        let line = |form: Form| {
            let found = all.windows(2).find(|pair| pair[0].text == form.name() && pair[1].text == "(");
            found.map(|pair| pair[0].line(&self.source))
        };
        let (name, signature) = (form.name(), form.signature(form.name()));
        let problem = match (line(form), form) {
            (Some(_), _) => format!("`{name}` has another signature; declare it as `{signature}`"),
            (None, Form::Pixel) if line(Form::Frame).is_some() => {
                format!("there is no function `pixel`; name the outputs of `frame`, or define `{signature}`")
            }
            (None, Form::Frame) if line(Form::Pixel).is_some() => {
                format!("there is no function `frame`; name no outputs to run `pixel`, or define `{signature}`")
            }
            (None, _) => format!("there is no function `{name}`; define `{signature}`"),
        };
        self.error(line(form), &problem)
    }

    /// `frame` wrote `out[index]`, in the spare room after its `outputs` outputs.
    pub(super) fn too_many_outputs(&self, index: usize, outputs: usize) -> Error {
        let beyond = if index + 1 == outputs + SPARE { " or beyond" } else { "" };
        let problem = format!("`frame` wrote out[{index}]{beyond}, but outputs names {outputs}; name every output");
        self.error(None, &problem)
    }
}
