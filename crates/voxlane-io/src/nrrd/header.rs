//! The lines of a NRRD header.

use std::io::{BufRead, BufReader, Read};

use voxlane::Result;

use crate::Format;
use crate::fields::{Fields, brief};
use crate::input::Input;

/// Diffusion scans and segmentations have long headers, but far shorter than this.
const MAX_LEN: u64 = 16 << 20;

pub(super) struct Header {
    /// The bytes up to and including the empty line.
    pub len: u64,
    pub fields: Fields,
    /// The lines of the form `key:=value`, which are a program's own.
    pub pairs: Fields,
    /// The names after `data file: LIST`.
    pub listed: Vec<String>,
}

impl Header {
    pub fn read(input: &Input) -> Result<Self> {
        let mut stream = BufReader::new(input.stream().take(MAX_LEN));
        let [fields, pairs] = [(); 2].map(|()| Fields::new(&input.path, Format::Nrrd));
        let mut header = Self { len: 0, fields, pairs, listed: Vec::new() };
        let mut bytes = Vec::new();
        for number in 1.. {
            bytes.clear();
            header.len += stream.read_until(b'\n', &mut bytes).map_err(|error| input.error(error))? as u64;
            if header.len == MAX_LEN || (bytes.is_empty() && header.fields.get("data file").is_none()) {
                return Err(input.damaged("the NRRD header does not end in an empty line"));
            }
            let line = String::from_utf8_lossy(bytes.trim_ascii());
            match (line.split_once(":=").filter(|(key, _)| !key.contains(": ")), line.split_once(':')) {
                _ if line.is_empty() => break,
                _ if number == 1 || line.starts_with('#') => {}
                _ if header.has_list() => header.listed.push(line.into()),
                (Some((key, value)), _) => header.pairs.insert(key, value),
                (_, Some((name, value))) => header.fields.insert(name, value),
                _ => return Err(input.damaged(format!("line {number} of the header is no field: {:?}", brief(&line)))),
            }
        }
        Ok(header)
    }

    pub fn has_list(&self) -> bool {
        self.fields.get("data file").is_some_and(|value| value.split_whitespace().next() == Some("LIST"))
    }

    /// The items of a field that has one for each axis, fastest first. They are empty if there is no such field.
    pub fn per_axis(&self, name: &str, ndim: usize) -> Result<Vec<&str>> {
        let items = self.fields.get(name).map_or(vec![""; ndim], |value| items(value).take(ndim + 1).collect());
        if items.len() == ndim { Ok(items) } else { Err(self.fields.invalid(name)) }
    }

    /// As [`Self::per_axis`], for a field that only describes, so that a malformed one is passed over.
    pub fn notes(&self, name: &str, ndim: usize) -> Vec<&str> {
        self.per_axis(name, ndim).unwrap_or_else(|_| vec![""; ndim])
    }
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
