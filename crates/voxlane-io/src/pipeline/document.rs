//! The text of a pipeline's file, and places in it.

use std::fmt::Display;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use toml::de::DeTable;
use voxlane::{Error, Result};

use crate::input::Input;
use crate::text::lines::decoded;

/// The most bytes in a pipeline's file or a C source.
const MAX_LEN: u64 = 4 << 20;
/// The most letters that a message quotes.
const EXCERPT: usize = 60;

pub(super) struct Document {
    pub path: PathBuf,
    pub text: String,
}

impl Document {
    /// Reads UTF-8, or the UTF-16 that a byte order mark announces.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_without(path, &['\0', char::REPLACEMENT_CHARACTER])
    }

    /// As [`Self::read`], but the comments of C may be in any encoding of 8 bits.
    pub fn read_c(path: &Path) -> Result<Self> {
        Self::read_without(path, &['\0'])
    }

    fn read_without(path: &Path, refused: &[char]) -> Result<Self> {
        let input = Input::open_plain(path)?;
        if input.len > MAX_LEN {
            let problem = format!("{} bytes are too many for a pipeline or its C source; check the name", input.len);
            return Err(Error::format(path, problem));
        }
        let mut text = String::new();
        decoded(input.stream().take(MAX_LEN)).read_to_string(&mut text).map_err(|error| input.error(error))?;
        if text.contains(refused) {
            return Err(Error::format(path, "this is not UTF-8 text; check the name, or save it as UTF-8"));
        }
        Ok(Self { path: path.into(), text: text.replace("\r\n", "\n") })
    }

    pub fn parse(&self) -> Result<DeTable<'_>> {
        DeTable::parse(&self.text).map(toml::Spanned::into_inner).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = self.text.lines().nth(self.line(offset) - 1).unwrap_or_default();
            let remedy = match line.contains('\\') {
                true => "put text with backslashes in single quotes",
                false => "write key = value, with text in quotes",
            };
            self.error(offset, format!("`{}` is not valid TOML ({}); {remedy}", shortened(line), error.message()))
        })
    }

    /// The line of a byte, from 1.
    pub fn line(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }

    /// The start of a value as it is written.
    pub fn excerpt(&self, span: Range<usize>) -> String {
        shortened(self.text.get(span).unwrap_or_default())
    }

    pub fn error(&self, offset: usize, problem: impl Display) -> Error {
        Error::format(&self.path, format!("line {}: {problem}", self.line(offset)))
    }

    /// The file that this one calls `name`.
    pub fn resolve(&self, name: &str) -> PathBuf {
        crate::staging::folder(&self.path).join(name)
    }
}

/// The start of `text` on one line, without anything that would steer a terminal.
pub(super) fn shortened(text: &str) -> String {
    let text = text.trim();
    let start: String = text.chars().take(EXCERPT).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if text.chars().count() > EXCERPT { start + "..." } else { start }
}
