//! The record of an unfinished job: a line of JSON that names it, then a line for each finished chunk.
//!
//! Nothing is forced to the disk while a job runs. Instead a chunk counts only if it has the checksum in its line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};

use serde_json::{Value, json};
use voxlane::{Error, Result};

use super::{StagedFolder, brief};
use crate::WriteOptions;

const VERSION: u64 = 1;
/// The most bytes that are read as one line.
const MAX_LINE: u64 = 64 << 20;

/// A finished chunk.
#[derive(PartialEq)]
pub(super) struct Entry {
    pub number: usize,
    len: usize,
    checksum: u32,
}

impl Entry {
    /// The entry of a chunk whose file holds `bytes`.
    pub fn new(number: usize, bytes: &[u8]) -> Self {
        let mut crc = flate2::Crc::new();
        crc.update(&(number as u64).to_le_bytes());
        crc.update(bytes);
        Self { number, len: bytes.len(), checksum: crc.sum() }
    }

    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace();
        let (number, len, checksum) = (words.next()?, words.next()?, words.next()?);
        Some(Self { number: number.parse().ok()?, len: len.parse().ok()?, checksum: checksum.parse().ok()? })
    }

    pub fn append_to(&self, mut journal: &File) -> io::Result<()> {
        // The line break comes first, so that a torn line spoils no other.
        journal.write_all(format!("\n{} {} {}", self.number, self.len, self.checksum).as_bytes())
    }
}

/// The first line and the entries. Leaves the file's position at its end.
fn read(journal: &File) -> io::Result<(Value, Vec<Entry>)> {
    let (mut lines, mut line) = (BufReader::new(journal), Vec::new());
    let (mut head, mut entries) = (None, Vec::new());
    while lines.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? > 0 {
        match head {
            None => head = Some(serde_json::from_slice(&line).unwrap_or_default()),
            Some(_) => entries.extend(str::from_utf8(&line).ok().and_then(Entry::parse)),
        }
        line.clear();
    }
    Ok((head.unwrap_or_default(), entries))
}

/// The lines of `job` that `other` lacks.
fn only_in(job: &str, other: &str) -> String {
    let lines = job.lines().filter(|line| !other.lines().any(|its| its == *line));
    let lines = Vec::from_iter(lines.map(|line| format!("`{}`", brief(line))));
    if lines.is_empty() { "nothing else".into() } else { lines.join(", ") }
}

/// Readies `folder` for `job`, and returns the chunks that an earlier run of it claims to have finished.
pub(super) fn begin(folder: &mut StagedFolder, job: &str, options: &WriteOptions) -> Result<Vec<Entry>> {
    let path = folder.path().to_path_buf();
    let failed = |error| Error::io(&path, error);
    let (head, entries) = read(folder.journal()).map_err(failed)?;
    let is_newer = head["version"].as_u64().is_some_and(|version| version > VERSION);
    let has_work = is_newer || (!entries.is_empty() && folder.chunks().exists());
    let anew = "or start again with --force and without --resume";
    if has_work && options.resume {
        let problem = match head["job"].as_str() {
            _ if is_newer => format!("is the work of a newer Voxlane; upgrade, {anew}"),
            Some(earlier) if earlier == job => return folder.prepare(true).map(|()| entries).map_err(failed),
            Some(earlier) => {
                let (then, now) = (only_in(earlier, job), only_in(job, earlier));
                format!("was begun with {then}, but this job has {now}; run the job as it was, {anew}")
            }
            None => format!("has a damaged journal; remove the folder, {anew}"),
        };
        return Err(Error::argument("resume", format!("{path:?} {problem}")));
    }
    if has_work && !options.overwrite {
        let remedy = "continue it with --resume, or discard it with --force";
        return Err(Error::argument("path", format!("{path:?} holds the work of an unfinished job; {remedy}")));
    }
    folder.stays = false;
    folder.prepare(false).map_err(failed)?;
    let mut journal = folder.journal();
    journal.set_len(0).and_then(|()| journal.rewind()).map_err(failed)?;
    journal.write_all(json!({"version": VERSION, "job": job}).to_string().as_bytes()).map_err(failed)?;
    Ok(Vec::new())
}
