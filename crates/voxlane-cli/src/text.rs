//! Writing for people: the two streams, numbers and shapes.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use voxlane::{Error, Result};

/// What an error calls the stream of answers.
pub(crate) const STDOUT: &str = "standard output";

/// Prints an answer on standard output. A reader that has left, such as `head`, is no failure.
pub(crate) fn answer(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::io(STDOUT, error)),
        _ => Ok(()),
    }
}

/// Prints a remark on standard error, if that is open.
pub(crate) fn tell(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// `value` rounded to `digits` significant digits, with an exponent only if it is very large or small.
pub(crate) fn number(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    match rounded.abs() {
        0.0 => "0".into(),
        1e-4..1e7 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

pub(crate) fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// As in `1 row` and `2 rows`.
pub(crate) fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn shape(shape: &[usize]) -> String {
    if shape.is_empty() { "a single value".into() } else { join(shape, " x ") }
}

/// A message of the library, with its remedies spelled as flags.
pub(crate) fn with_flags(message: &str) -> String {
    const FLAGS: [(&str, &str); 4] = [
        (" axes=", " --axes"),
        (" channel_axis=", " --channel-axis "),
        (" ignore_geometry=True", " --ignore-geometry"),
        (" the image its spacing", " --spacing"),
    ];
    FLAGS.iter().fold(message.into(), |message, (argument, flag)| message.replace(argument, flag))
}

#[cfg(test)]
mod tests {
    use super::number;

    #[test]
    fn numbers_are_short() {
        for (value, text) in [(0.1f32.into(), "0.1"), (-1024.4, "-1024"), (-0.0, "0"), (1.23456e20, "1.235e20")] {
            assert_eq!(number(value, 4), text);
        }
    }
}
