//! Noticing that a file has changed since it was opened, so that old and new values are never mixed.
//!
//! Every check comes after the read that it vouches for.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use voxlane::{Error, Result};

/// Two writes within one step of the system's clock for files may leave the same time.
const TICK: Duration = Duration::from_millis(if cfg!(windows) { 16 } else { 10 });

/// The error for a file that is no longer the one that was opened.
pub(crate) fn changed(path: &Path) -> Error {
    Error::format(path, "it has changed since the image was opened; open it again once nothing writes to it")
}

/// What tells a file or folder from every other that exists, under any of its names.
#[cfg(unix)]
pub(crate) fn identity(status: &Metadata) -> Option<[u64; 2]> {
    use std::os::unix::fs::MetadataExt;
    // Some file systems number no files.
    (status.ino() != 0).then(|| [status.dev(), status.ino()])
}

#[cfg(not(unix))]
pub(crate) fn identity(_: &Metadata) -> Option<[u64; 2]> {
    None
}

/// When a file was last written or renamed. Unlike the time of modification, a copy does not bring it along.
fn touched(status: &Metadata) -> SystemTime {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        UNIX_EPOCH + Duration::new(status.ctime().max(0) as u64, status.ctime_nsec() as u32)
    }
    #[cfg(not(unix))]
    status.created().ok().max(status.modified().ok()).unwrap_or(UNIX_EPOCH)
}

/// The state of a file at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    len: u64,
    modified: SystemTime,
    touched: SystemTime,
    identity: Option<[u64; 2]>,
}

impl Stamp {
    pub fn of(status: &Metadata) -> Self {
        let modified = status.modified().unwrap_or(UNIX_EPOCH);
        Self { len: status.len(), modified, touched: touched(status), identity: identity(status) }
    }

    /// Checks that `status`, which `path` names in errors, is of the same content.
    pub fn check(&self, path: &Path, status: &Metadata) -> Result<()> {
        let now = Self::of(status);
        // A new mode or link touches a file, and a network may number it anew. Only another file differs in both.
        let is_same_file = now.identity == self.identity || now.touched == self.touched;
        if is_same_file && now.len == self.len && now.modified == self.modified { Ok(()) } else { Err(changed(path)) }
    }
}

/// A file that is opened by its name for each read, and so may also be replaced or removed in between.
#[derive(Clone)]
pub(crate) struct Watched {
    pub path: PathBuf,
    pub stamp: Stamp,
}

impl Watched {
    pub fn new(path: &Path) -> Result<Self> {
        let status = path.metadata().map_err(|error| Error::io(path, error))?;
        Ok(Self { path: path.into(), stamp: Stamp::of(&status) })
    }

    pub fn check(&self) -> Result<()> {
        self.stamp.check(&self.path, &self.path.metadata().map_err(|error| Error::io(&self.path, error))?)
    }
}

/// The moment at which a folder was opened whose files are too many to stamp.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Since(SystemTime);

#[cfg_attr(not(feature = "zarr"), allow(dead_code))]
impl Since {
    /// Now, also by the clock of a file server that is ahead, as far as `folder` shows that.
    pub fn now(folder: &Path) -> Self {
        Self(folder.metadata().map_or(UNIX_EPOCH, |status| touched(&status)).max(SystemTime::now()))
    }

    /// Checks that the file with this `status` is older.
    pub fn check(self, path: &Path, status: &Metadata) -> Result<()> {
        let time = touched(status);
        // A time that is still to come was not set by a write since.
        if time > self.0 && time <= SystemTime::now() + TICK { Err(changed(path)) } else { Ok(()) }
    }

    /// Checks that `path` was missing then too: the nearest folder above it has neither gained nor lost a name.
    pub fn check_missing(self, path: &Path) -> Result<()> {
        for folder in path.ancestors().skip(1) {
            match folder.metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                status => return self.check(folder, &status.map_err(|error| Error::io(folder, error))?),
            }
        }
        Ok(())
    }
}

/// The state in which an image's files were opened. Another process can tell by it whether it has the same image.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Version {
    /// Of the size and the time of modification of each file.
    digest: u64,
    pub(crate) since: Option<Since>,
}

impl Version {
    /// As numbers to send or store.
    pub fn to_numbers(self) -> (u64, Option<u64>) {
        (self.digest, self.since.map(|since| nanoseconds(since.0) as u64))
    }

    /// Undoes [`Self::to_numbers`].
    pub fn from_numbers((digest, since): (u64, Option<u64>)) -> Self {
        Self { digest, since: since.map(|since| Since(UNIX_EPOCH + Duration::from_nanos(since))) }
    }
}

/// What is known of an image's files from the time when it was opened.
#[derive(Clone, Copy, Default)]
pub(crate) struct Opened {
    pub version: Version,
    /// The latest time at which a file may have been written without a further write showing.
    pub latest: Option<SystemTime>,
}

impl Opened {
    pub fn add(&mut self, stamp: &Stamp) {
        let bytes = stamp.len.to_le_bytes().into_iter().chain(nanoseconds(stamp.modified).to_le_bytes());
        self.version.digest = hash(self.version.digest.to_le_bytes().into_iter().chain(bytes));
        self.latest = self.latest.max(Some(stamp.modified));
    }

    /// Notes that files without stamps are judged by `since`.
    #[cfg(feature = "zarr")]
    pub fn add_unstamped(&mut self, since: Since) {
        /// A folder whose stamped files are older is taken to be at rest, and costs no wait.
        const RECENT: Duration = Duration::from_secs(60);
        self.version.since = Some(since);
        self.latest = self.latest.map(|latest| if latest + RECENT > since.0 { since.0 } else { latest });
    }

    /// Waits, if the files were written this very moment, until a further write would give them another time.
    pub fn settle(&self) {
        if let Some(age) = self.latest.and_then(|latest| latest.elapsed().ok()).filter(|&age| age < TICK) {
            std::thread::sleep(TICK - age);
        }
    }
}

pub(crate) fn nanoseconds(time: SystemTime) -> u128 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos()
}

/// FNV-1a, which stays the same across releases.
pub(crate) fn hash(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
