//! The named fields of a text header, and the errors about them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use voxlane::{Error, Result};

use crate::Format;

/// Names count in any case, and with or without their spaces.
pub(crate) struct Fields {
    pub path: PathBuf,
    format: Format,
    values: HashMap<String, String>,
}

fn key(name: &str) -> String {
    name.to_ascii_lowercase().replace(' ', "")
}

/// As much of `text` as suits a message.
pub(crate) fn brief(text: &str) -> String {
    text.chars().take(80).collect()
}

impl Fields {
    pub fn new(path: &Path, format: Format) -> Self {
        Self { path: path.into(), format, values: HashMap::new() }
    }

    pub fn insert(&mut self, name: &str, value: &str) {
        self.values.insert(key(name), value.trim().into());
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(&key(name)).map(String::as_str)
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| self.missing(name))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.get(name).map(|value| value.parse().map_err(|_| self.invalid(name))).transpose()
    }

    pub fn required_number<T: FromStr>(&self, name: &str) -> Result<T> {
        self.number(name)?.ok_or_else(|| self.missing(name))
    }

    pub fn missing(&self, name: &str) -> Error {
        let problem = format!("the {} header lacks the field {name:?}", self.format);
        Error::format(&self.path, format!("{problem}; add it, or export the file again"))
    }

    pub fn invalid(&self, name: &str) -> Error {
        let problem = format!("the {} field {name:?} cannot be {:?}", self.format, self.shown(name));
        Error::format(&self.path, format!("{problem}; correct it, or export again"))
    }

    pub fn unsupported(&self, name: &str, remedy: &str) -> Error {
        Error::format(
            &self.path,
            format!("the {} {name} {:?} is not supported; {remedy}", self.format, self.shown(name)),
        )
    }

    fn shown(&self, name: &str) -> String {
        brief(self.get(name).unwrap_or_default())
    }
}
