//! An NPZ file in one of our own formats, which has an array `version`.

use std::path::Path;

use voxlane::{Array, Error, Result};

use super::Archive;

/// Room for an array's header, and for a short list.
const SMALL: usize = 1 << 16;

pub(crate) struct Document<'a> {
    archive: Archive,
    path: &'a Path,
    /// What it should be, and how to get one.
    kind: &'static str,
    remedy: &'static str,
}

impl<'a> Document<'a> {
    /// Refuses a version beyond `latest`.
    pub fn open(path: &'a Path, kind: &'static str, remedy: &'static str, latest: usize) -> Result<Self> {
        let file = Self { archive: Archive::open(path)?, path, kind, remedy };
        let version = file.count("version")?;
        if version > latest {
            let problem = format!("the {kind} is of version {version}, but this release reads up to {latest}");
            return Err(Error::format(path, format!("{problem}; upgrade Voxlane")));
        }
        Ok(file)
    }

    pub fn refuse(&self, problem: String) -> Error {
        Error::format(self.path, format!("this is not a {}: {problem}; {}", self.kind, self.remedy))
    }

    /// Blames the file for a wrong argument that was taken from it.
    pub fn unusable(&self, error: Error) -> Error {
        match error {
            Error::Argument { .. } => {
                Error::format(self.path, format!("the {} cannot be used ({error}); {}", self.kind, self.remedy))
            }
            other => other,
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.archive.names().any(|own| own == name)
    }

    /// An array that must be there, and whose elements take at most about `bytes`.
    pub fn array(&self, name: &str, bytes: usize) -> Result<Array> {
        if !self.has(name) {
            return Err(self.refuse(format!("it has no array {name:?}")));
        }
        self.archive.read(name, bytes.saturating_add(SMALL))
    }

    /// A short list of whole numbers from 0 up.
    pub fn counts(&self, name: &str) -> Result<Vec<usize>> {
        let array = self.array(name, 0)?;
        let len: usize = array.shape().iter().product();
        let count = |at: usize| {
            let value = array.view().get(&Vec::from_iter(array.shape().iter().map(|&side| at % side))).to_f64();
            (array.shape().iter().all(|&side| side == 1 || side == len) && value.fract() == 0.0 && value >= 0.0)
                .then_some(value as usize)
        };
        (0..len)
            .map(count)
            .collect::<Option<_>>()
            .ok_or_else(|| self.refuse(format!("{name:?} is no whole number or list of them")))
    }

    /// One whole number from 1 up.
    pub fn count(&self, name: &str) -> Result<usize> {
        match self.counts(name)?[..] {
            [count @ 1..1_000_000_000] => Ok(count),
            _ => Err(self.refuse(format!("{name:?} is no whole number from 1 up"))),
        }
    }
}
