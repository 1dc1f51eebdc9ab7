//! The folder in which a Zarr output is built, and from which it is published.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use voxlane::{Error, Result};

use super::contents;
use crate::access::{self, Access};
use crate::format::{ZARR_METADATA, is_zarr};
use crate::staging::{self, not_started, refusal};

/// The file that is locked, and that marks a folder as ours.
const JOURNAL: &str = "voxlane-journal";
/// The output without its metadata.
const CHUNKS: &str = "chunks";
/// Everything that a later run has no use for.
const SCRATCH: &str = "scratch";

/// An output in the making. Dropping it removes it, unless it [stays](Self::stays).
#[derive(Debug)]
pub(crate) struct StagedFolder {
    // Fields drop in this order: the journal is closed before its folder goes.
    journal: File,
    root: Root,
    /// Each file of metadata: where it waits, and its name in the output.
    metadata: Vec<(PathBuf, PathBuf)>,
    /// Whether it holds work that a later run can continue.
    pub stays: bool,
    /// Whether what it holds may be another run's, and is not ours to clear away.
    is_foreign: bool,
}

/// The outermost folder. On Windows and NFS it is not empty until the removed journal has also been closed.
#[derive(Debug)]
struct Root {
    path: PathBuf,
    /// Whether it was to be removed, and is still there.
    lingers: bool,
}

impl Root {
    fn new(path: PathBuf) -> Self {
        Self { path, lingers: false }
    }
}

impl Drop for Root {
    fn drop(&mut self) {
        // This fails if another run has begun in it.
        let _ = self.lingers.then(|| fs::remove_dir(&self.path));
    }
}

fn remove(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// The permissions of the parts of an earlier output.
struct Earlier {
    folders: Option<Access>,
    files: Option<Access>,
}

/// Forces the files under `path` to the disk, and gives all there the `earlier` permissions.
fn seal(path: &Path, earlier: &Earlier) -> io::Result<()> {
    if path.is_dir() {
        path.read_dir()?.try_for_each(|entry| seal(&entry?.path(), earlier))?;
        return earlier.folders.iter().try_for_each(|access| File::open(path).map(|folder| access.give(&folder)));
    }
    let file = File::options().write(true).open(path)?;
    earlier.files.iter().for_each(|access| access.give(&file));
    file.sync_data()
}

/// Whether `path` still names `file`, which the last holder of its lock may have removed.
fn is_named(file: &File, path: &Path) -> bool {
    #[cfg(unix)]
    let identity = |status: fs::Metadata| std::os::unix::fs::MetadataExt::ino(&status);
    #[cfg(not(unix))]
    let identity = |status: fs::Metadata| status.created().ok();
    file.metadata().map(identity).ok() == path.metadata().map(identity).ok()
}

/// Swaps the names of two folders, in one step where the system can.
fn exchange(new: &Path, target: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, new, CWD, target, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    // The earlier output waits where nothing cleans up, so that it outlives a kill between the two steps.
    let mut aside = target.as_os_str().to_owned();
    aside.push(format!(".replaced-{}", std::process::id()));
    fs::rename(target, &aside)?;
    if let Err(error) = fs::rename(new, target) {
        fs::rename(&aside, target)?;
        return Err(error);
    }
    // The new output is in place, so failing to clear the old one away is no failure.
    let _ = fs::rename(&aside, new);
    Ok(())
}

impl StagedFolder {
    /// Whether publishing `target` replaces a Zarr folder. Fails if what is there may not be replaced.
    pub fn is_replacing(target: &Path, overwrite: bool) -> Result<bool> {
        match target.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(Error::io(target, error)),
            Ok(_) if !is_zarr(target) => {
                let problem = "this is not a Zarr folder, so it is never replaced; choose another name";
                Err(refusal(target, ErrorKind::InvalidInput, problem))
            }
            Ok(_) if overwrite => match contents::foreign(target).map_err(|error| Error::io(target, error))? {
                None => access::check_writable(target).map(|()| true),
                Some(name) => {
                    let problem = format!("replacing it would also delete {name:?} in it");
                    Err(refusal(
                        target,
                        ErrorKind::InvalidInput,
                        &format!("{problem}; choose another name, or remove it yourself"),
                    ))
                }
            },
            Ok(_) => Err(refusal(target, ErrorKind::AlreadyExists, "it exists; choose another name or set overwrite")),
        }
    }

    /// Starts an empty one under a name of its own.
    pub fn temporary(target: &Path) -> Result<Self> {
        let root = tempfile::Builder::new().prefix(".voxlane-").suffix(".part").tempdir_in(staging::folder(target));
        let root = root.map_err(|error| not_started(target, error))?;
        access::hide_if_replacing(root.path(), target);
        let journal = File::create(root.path().join(JOURNAL)).map_err(|error| Error::io(target, error))?;
        Ok(Self { root: Root::new(root.keep()), journal, metadata: Vec::new(), stays: false, is_foreign: false })
    }

    /// Locks the one that every run for `target` uses, and changes nothing that it holds.
    pub fn lasting(target: &Path) -> Result<Self> {
        let mut root = target.as_os_str().to_owned();
        root.push(".unfinished");
        let root = PathBuf::from(root);
        let path = root.join(JOURNAL);
        let is_ours = || path.is_file() || root.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        match fs::create_dir(&root) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(not_started(target, error)),
            Err(_) if root.is_symlink() || !is_ours() => {
                let problem = "the output is built under this name, which is taken; move this, or rename the output";
                return Err(refusal(&root, ErrorKind::InvalidInput, problem));
            }
            _ => {}
        }
        let journal = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        let journal = journal.map_err(|error| Error::io(&path, error))?;
        // Some network file systems have no locks, and writing there must still work.
        if matches!(journal.try_lock(), Err(TryLockError::WouldBlock)) || !is_named(&journal, &path) {
            let problem = "another job or output is writing it; wait for that to end, or choose another name";
            return Err(refusal(target, ErrorKind::ResourceBusy, problem));
        }
        access::hide_if_replacing(&root, target);
        Ok(Self { root: Root::new(root), journal, metadata: Vec::new(), stays: true, is_foreign: true })
    }

    pub fn path(&self) -> &Path {
        &self.root.path
    }

    pub fn journal(&self) -> &File {
        &self.journal
    }

    /// The folder that becomes the output.
    pub fn chunks(&self) -> PathBuf {
        self.path().join(CHUNKS)
    }

    /// The name of a file that is gone when the run ends.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.path().join(SCRATCH).join(name)
    }

    /// Clears away what an earlier run left, if need be with its chunks.
    pub fn prepare(&mut self, keep_chunks: bool) -> io::Result<()> {
        self.is_foreign = false;
        if !keep_chunks {
            remove(&self.chunks())?;
        }
        remove(&self.path().join(SCRATCH))?;
        fs::create_dir_all(self.chunks())?;
        fs::create_dir(self.path().join(SCRATCH))
    }

    /// Writes a file that joins the output, as `name`, only when that is published.
    pub fn add_metadata(&mut self, name: PathBuf, text: &str) -> io::Result<()> {
        let waiting = self.scratch(&format!("metadata-{}", self.metadata.len()));
        fs::write(&waiting, text)?;
        self.metadata.push((waiting, name));
        Ok(())
    }

    /// Forces the output to the disk, with the permissions of the one at `target`.
    pub fn prepare_to_replace(&self, target: &Path) -> io::Result<()> {
        let files = ZARR_METADATA.iter().find_map(|name| Access::of(&target.join(name)));
        let earlier = Earlier { folders: Access::of(target), files };
        self.metadata.iter().try_for_each(|(waiting, _)| seal(waiting, &earlier))?;
        seal(&self.chunks(), &earlier)
    }

    /// Gives the output its metadata and its name. What it replaces is removed when `self` is dropped.
    pub fn publish(&self, target: &Path, overwrite: bool) -> Result<()> {
        let replacing = Self::is_replacing(target, overwrite)?;
        // The replaced output ends up here, where no later run takes it for finished chunks.
        let whole = self.scratch("whole");
        fs::rename(self.chunks(), &whole).map_err(|error| Error::io(target, error))?;
        let complete = self.metadata.iter().try_for_each(|(waiting, name)| fs::rename(waiting, whole.join(name)));
        let moved =
            complete.and_then(|()| if replacing { exchange(&whole, target) } else { fs::rename(&whole, target) });
        if let Err(error) = moved {
            // The failed rename is the error to report.
            let _ = self.withdraw(&whole);
            return Err(Error::io(target, error));
        }
        Ok(())
    }

    /// Takes the output back from `place`, and its metadata out of it.
    pub fn withdraw(&self, place: &Path) -> io::Result<()> {
        fs::rename(place, self.chunks())?;
        self.metadata.iter().try_for_each(|(_, name)| fs::remove_file(self.chunks().join(name)))
    }

    /// Removes all that a later run has no use for.
    fn clear_away(&mut self) {
        // Nobody is left to hear of a failure. Metadata goes first, so that half a replaced output never opens, and
        // the journal last, so that a later run knows the rest as ours.
        let replaced = self.scratch("whole");
        for name in ZARR_METADATA.iter().filter(|_| !replaced.is_symlink()) {
            let _ = fs::remove_file(replaced.join(name));
        }
        let _ = remove(&self.path().join(SCRATCH));
        if !(self.stays && self.chunks().exists()) {
            self.root.lingers = remove(&self.chunks()).and_then(|()| remove(self.path())).is_err();
        }
    }
}

impl Drop for StagedFolder {
    fn drop(&mut self) {
        if !self.is_foreign {
            self.clear_away();
        }
        // Closing the file would not do, as a child that was forked meanwhile has it open too.
        let _ = self.journal.unlock();
    }
}
