//! The fields of a NRRD header, as text.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::str::FromStr;

use voxlane::{Error, Result};

use crate::input::Input;

/// Diffusion scans and segmentations have long headers, but far shorter than this.
const MAX_LEN: u64 = 16 << 20;

pub(super) struct Header {
    pub path: PathBuf,
    /// The bytes up to and including the empty line.
    pub len: u64,
    /// By name, in lower case and without spaces.
    fields: HashMap<String, String>,
}

impl Header {
    pub fn read(input: &Input) -> Result<Self> {
        let mut stream = BufReader::new(input.stream().take(MAX_LEN));
        let mut header = Self { path: input.path.clone(), len: 0, fields: HashMap::new() };
        let mut bytes = Vec::new();
        for number in 1.. {
            bytes.clear();
            header.len += stream.read_until(b'\n', &mut bytes).map_err(|error| input.error(error))? as u64;
            if header.len == MAX_LEN || (bytes.is_empty() && header.get("data file").is_none()) {
                return Err(input.damaged("the NRRD header does not end in an empty line"));
            }
            let line = String::from_utf8_lossy(bytes.trim_ascii());
            match line.split_once(':') {
                _ if line.is_empty() => break,
                _ if number == 1 || line.starts_with('#') => {}
                // A pair of the form `key:=value` is a program's own.
                _ if line.find(":=").is_some_and(|at| !line[..at].contains(": ")) => {}
                Some((name, value)) => {
                    header.fields.insert(name.to_ascii_lowercase().replace(' ', ""), value.trim().into());
                }
                None if header.get("data file").is_some_and(|name| name.starts_with("LIST")) => break,
                None => {
                    return Err(input.damaged(format!("line {number} of the header is no field: {:?}", brief(&line))));
                }
            }
        }
        Ok(header)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.fields.get(&name.replace(' ', "")).map(String::as_str)
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| self.missing(name))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.get(name).map(|value| value.parse().map_err(|_| self.invalid(name))).transpose()
    }

    /// The items of a field that has one for each axis, fastest first.
    pub fn per_axis(&self, name: &str, ndim: usize) -> Result<Option<Vec<&str>>> {
        match self.get(name).map(|value| items(value).take(ndim + 1).collect::<Vec<_>>()) {
            Some(items) if items.len() != ndim => Err(self.invalid(name)),
            items => Ok(items),
        }
    }

    pub fn missing(&self, name: &str) -> Error {
        Error::format(&self.path, format!("the NRRD header lacks the field {name:?}; add it, or export the file again"))
    }

    pub fn invalid(&self, name: &str) -> Error {
        let value = brief(self.get(name).unwrap_or_default());
        Error::format(&self.path, format!("the NRRD field {name:?} cannot be {value:?}; correct it, or export again"))
    }

    pub fn unsupported(&self, name: &str, remedy: &str) -> Error {
        let value = brief(self.get(name).unwrap_or_default());
        Error::format(&self.path, format!("the NRRD {name} {value:?} is not supported; {remedy}"))
    }
}

/// As much of `text` as suits a message.
fn brief(text: &str) -> String {
    text.chars().take(80).collect()
}

/// The words, `"strings"` and `(vectors)` of a field, without their quotes and brackets.
pub(super) fn items(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let text = rest.trim_start();
        let split = match text.chars().next()? {
            '"' => {
                let is_end = |&at: &usize| at > 0 && !text[..at].ends_with('\\');
                text.match_indices('"').map(|(at, _)| at).find(is_end).map(|at| (&text[1..at], &text[at + 1..]))
            }
            '(' => text[1..].split_once(')'),
            _ => text.split_once(char::is_whitespace),
        };
        let (item, after) = split.unwrap_or((text, ""));
        rest = after;
        Some(item)
    })
}
