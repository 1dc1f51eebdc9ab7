//! Numbers as text, as programs and spreadsheets save them.
//!
//! Every table is read by a [`sheet`], which gives the numbers of its [`matrix`], its [`boxes`] or its [`positions`],
//! or all its [`columns`].
//! Below it, [`lines`] decodes the file, [`dialect`] finds the separator, [`records`] cuts the cells and drops the
//! [`comments`], [`heading`] and [`labels`] find what is no data, and [`number`] reads a cell. A [`grid`] has a header
//! that says all that.

mod box_columns;
mod boxes;
mod column_numbers;
pub(crate) mod columns;
mod comments;
mod dialect;
mod grid;
mod heading;
mod labels;
pub(crate) mod lines;
mod matrix;
mod number;
mod positions;
mod records;
mod rows;
mod sheet;
mod summary;

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::Path;

use voxlane::{DType, Error, Result};

use crate::format::HEAD;
use crate::input::Input;
use crate::raw::{RawArray, RawReader};
use crate::{Dataset, Format, Meta, OpenOptions, spool};
pub use boxes::Boxes;
pub use positions::{read_centers, read_depths, read_points};

/// The start of a file as text, unless it has control characters that text lacks.
fn as_text(head: &[u8]) -> Option<String> {
    let mut text = String::new();
    lines::decoded(head).read_to_string(&mut text).ok()?;
    (!text.contains(|letter: char| letter.is_ascii_control() && !"\t\n\r\x0c\x1a".contains(letter))).then_some(text)
}

/// Whether `head` is text, other than markup, that holds a number or may lead up to one.
pub(crate) fn recognises(head: &[u8]) -> bool {
    let Some(text) = as_text(head) else { return false };
    let mut words = text.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty());
    let has_number = has_digit(&text) || words.any(|word| number::read(word).is_some());
    let is_markup = text.trim_start().starts_with(['<', '{']) && !text.starts_with("<NA>");
    !is_markup && (has_number || head.len() >= HEAD)
}

pub(crate) fn open(input: Input, options: &OpenOptions) -> Result<Dataset> {
    if as_text(&input.head(HEAD)?).is_some_and(|head| grid::recognises(&head)) {
        return grid::open(&input, &options.stop);
    }
    matrix::open(&input, &options.stop)
}

/// The values of a matrix in C order, on their way to a temporary file.
struct Values<'a> {
    path: &'a Path,
    file: BufWriter<File>,
}

impl<'a> Values<'a> {
    fn new(path: &'a Path) -> Result<Self> {
        Ok(Self { path, file: BufWriter::with_capacity(256 << 10, spool::create(path)?) })
    }

    fn append(&mut self, values: &[f64]) -> Result<()> {
        self.file.write_all(bytemuck::cast_slice(values)).map_err(|error| spool::no_room(self.path, error))
    }

    fn into_dataset(self, shape: [usize; 2], meta: Meta) -> Result<Dataset> {
        let file = self.file.into_inner().map_err(|error| spool::no_room(self.path, error.into_error()))?;
        let input = Input::spooled(self.path, file).map_err(|error| Error::io(self.path, error))?;
        Ok(Dataset::new(Format::Text, meta, RawReader::new(input, RawArray::native(DType::F64, shape.to_vec()))?))
    }
}

/// Why a file is refused.
struct Objection {
    line: u64,
    /// It continues the sentence "line 7 ...".
    problem: String,
}

impl Objection {
    fn new(line: u64, problem: impl Into<String>) -> Self {
        Self { line, problem: problem.into() }
    }

    fn about(self, input: &Input) -> Error {
        Error::format(&input.path, format!("line {} {}", self.line, self.problem))
    }
}

fn has_digit(text: &str) -> bool {
    text.contains(|letter: char| letter.is_ascii_digit())
}

/// The start of `text` in quotes, for a message.
fn excerpt(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
