//! Numbers as text, as programs and spreadsheets save them.
//!
//! [`lines`] decodes the file, [`dialect`] finds its separator, [`records`] cuts it into cells, less the [`comments`],
//! and [`number`] reads a cell. None of them knows about matrices, which are the job of [`matrix`] and [`heading`], or
//! about boxes, which are that of [`boxes`] and [`box_columns`], or about the [`positions`] of beads.

mod box_columns;
mod boxes;
mod comments;
mod dialect;
mod heading;
mod lines;
mod matrix;
mod number;
mod positions;
mod records;

use voxlane::{DType, Result};

use crate::format::HEAD;
use crate::input::Input;
use crate::raw::{RawArray, RawReader};
use crate::{Dataset, Format, Meta, OpenOptions};
pub use boxes::Boxes;
pub use positions::{read_centers, read_depths};

/// Whether `head` is free of the control characters that text lacks.
fn is_text(head: &[u8]) -> bool {
    let (text, ..) = lines::encoding(head).decode(head);
    !text.contains(|letter: char| letter.is_ascii_control() && !"\t\n\r\x0c\x1a".contains(letter))
}

/// Whether `head` is text, other than markup, that holds a number or may lead up to one.
pub(crate) fn recognises(head: &[u8]) -> bool {
    let (text, ..) = lines::encoding(head).decode(head);
    let has_number = text.contains(|letter: char| letter.is_ascii_digit())
        || text
            .split(|letter: char| !letter.is_alphabetic())
            .any(|word| !word.is_empty() && number::read(word).is_some());
    is_text(head) && !text.trim_start().starts_with(['<', '{']) && (has_number || head.len() >= HEAD)
}

pub(crate) fn open(input: Input, options: &OpenOptions) -> Result<Dataset> {
    let (values, shape) = matrix::read(&input, &options.stop)?;
    let reader = RawReader::new(values, RawArray::native(DType::F64, shape.to_vec()))?;
    Ok(Dataset::new(Format::Text, Meta::plain(2), reader))
}

/// The start of `text` in quotes, for a message.
fn excerpt(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
