//! Files and folders that appear whole or not at all.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};
use voxlane::{Error, Result};

use crate::WriteOptions;
use crate::access::{self, Access};
#[cfg(feature = "zarr")]
use crate::zarr::StagedFolder;

#[derive(Debug)]
enum Temporary {
    File(NamedTempFile),
    /// Complete, and on the disk if it replaces a file.
    Closed(TempPath),
    #[cfg(feature = "zarr")]
    Folder(StagedFolder),
}

/// A file of any content under a temporary name beside its target, such as a picture that goes with a result.
///
/// [`commit_all_with`](crate::writer::commit_all_with) gives it its name; dropping it removes it.
#[derive(Debug)]
pub struct StagedFile {
    temporary: Temporary,
    target: PathBuf,
    overwrite: bool,
}

impl StagedFile {
    /// Starts a file. Fails at once if it could not be published as `path`.
    pub fn create(path: impl AsRef<Path>, options: &WriteOptions) -> Result<Self> {
        let target = path.as_ref();
        let access = is_replacing(target, options.overwrite)?.then(|| Access::of(target)).flatten();
        let open = |name: &Path| access::create_file(name, access.as_ref());
        let temporary = tempfile::Builder::new().prefix(".voxlane-").suffix(".part").make_in(folder(target), open);
        let temporary = Temporary::File(temporary.map_err(|error| not_started(target, error))?);
        Ok(Self { temporary, target: target.into(), overwrite: options.overwrite })
    }

    /// Starts the other file of the pair that the caller calls `named`. It replaces a file only if that `is_paired`
    /// with `named` already.
    pub(crate) fn other_half(path: &Path, named: &Path, is_paired: bool, options: &WriteOptions) -> Result<Self> {
        if !is_paired && path.symlink_metadata().is_ok() {
            let problem = format!("writing {named:?} would replace it, but it is no part of that image");
            return Err(refusal(path, ErrorKind::InvalidInput, &format!("{problem}; move it, or choose another name")));
        }
        Self::create(path, &options.clone().overwrite(options.overwrite && is_paired))
    }

    /// Lets a complete folder be published together with files.
    #[cfg(feature = "zarr")]
    pub(crate) fn of_folder(folder: StagedFolder, target: PathBuf, overwrite: bool) -> Self {
        Self { temporary: Temporary::Folder(folder), target, overwrite }
    }

    /// The name that the file will have.
    pub fn path(&self) -> &Path {
        &self.target
    }

    /// Closes a complete file, so that more of them can wait than a process may have open.
    pub fn close(self) -> Result<Self> {
        self.prepare()?;
        Ok(match self.temporary {
            Temporary::File(file) => Self { temporary: Temporary::Closed(file.into_temp_path()), ..self },
            _ => self,
        })
    }

    pub(crate) fn file(&self) -> &File {
        match &self.temporary {
            Temporary::File(file) => file.as_file(),
            Temporary::Closed(_) => unreachable!("a file is closed only once it is complete"),
            #[cfg(feature = "zarr")]
            Temporary::Folder(folder) => folder.journal(),
        }
    }

    /// Whether publishing replaces something. If so, the new content gets its permissions, and is forced to the disk:
    /// a power cut must not leave an empty file where a good one was.
    fn prepare(&self) -> Result<bool> {
        let failed = |error| Error::io(&self.target, error);
        match &self.temporary {
            Temporary::File(file) if is_replacing(&self.target, self.overwrite)? => {
                Access::of(&self.target).inspect(|access| access.give(file.as_file()));
                file.as_file().sync_data().map(|()| true).map_err(failed)
            }
            #[cfg(feature = "zarr")]
            Temporary::Folder(folder) if StagedFolder::is_replacing(&self.target, self.overwrite)? => {
                folder.prepare_to_replace(&self.target).map(|()| true).map_err(failed)
            }
            Temporary::Closed(_) => is_replacing(&self.target, self.overwrite),
            _ => Ok(false),
        }
    }

    /// Renames it, and returns the way to take back one that replaced nothing.
    fn rename(self) -> Result<Box<dyn FnOnce() -> io::Result<()>>> {
        let Self { temporary, target, overwrite } = self;
        match temporary {
            Temporary::File(file) => {
                Self { temporary: Temporary::Closed(file.into_temp_path()), target, overwrite }.rename()
            }
            Temporary::Closed(mut file) => {
                // Unlike `persist`, this replaces a file that a lazy image has open on Windows too.
                let renamed = if overwrite {
                    std::fs::rename(&file, &target).map(|()| file.disable_cleanup(true))
                } else {
                    file.persist_noclobber(&target).map_err(|failure| failure.error)
                };
                renamed.map_err(|error| Error::io(&target, error))?;
                Ok(Box::new(move || std::fs::remove_file(target)))
            }
            #[cfg(feature = "zarr")]
            Temporary::Folder(folder) => {
                folder.publish(&target, overwrite)?;
                Ok(Box::new(move || folder.withdraw(&target)))
            }
        }
    }

    /// A nameless file on the same disk.
    pub(crate) fn scratch(&self) -> Result<File> {
        tempfile::tempfile_in(folder(&self.target)).map_err(|error| Error::io(&self.target, error))
    }
}

impl io::Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file().flush()
    }
}

/// The folder that holds `path`.
pub(crate) fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The error for a temporary file or folder that could not be made beside `target`.
pub(crate) fn not_started(target: &Path, error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound => refusal(target, ErrorKind::NotFound, "its folder does not exist; create it first"),
        _ => Error::io(target, error),
    }
}

pub(crate) fn refusal(path: &Path, kind: ErrorKind, problem: &str) -> Error {
    Error::io(path, io::Error::new(kind, problem))
}

/// Whether publishing `target` replaces a file. Fails if what is there may not be replaced.
fn is_replacing(target: &Path, overwrite: bool) -> Result<bool> {
    match target.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(Error::io(target, error)),
        Ok(_) if target.metadata().is_ok_and(|status| !status.is_file()) => {
            Err(refusal(target, ErrorKind::InvalidInput, "this is a folder, pipe or device; choose another name"))
        }
        Ok(_) if overwrite => access::check_writable(target).map(|()| true),
        Ok(_) => Err(refusal(target, ErrorKind::AlreadyExists, "it exists; choose another name or set overwrite")),
    }
}

/// Gives every file its name. If one fails, those that replaced nothing are removed again.
pub(crate) fn publish(files: Vec<StagedFile>) -> Result<()> {
    let mut places = std::collections::HashSet::new();
    let mut checked = Vec::new();
    for file in files {
        let failed = |error| Error::io(&file.target, error);
        let place = (folder(&file.target).canonicalize().map_err(failed)?, file.target.file_name().map(PathBuf::from));
        if !places.insert(place) {
            return Err(Error::argument("path", format!("two outputs are named {:?}; rename one", file.target)));
        }
        checked.push((file.prepare()?, file));
    }
    // Replacing cannot be undone, so it comes last.
    checked.sort_by_key(|(replacing, _)| *replacing);
    let mut new = Vec::new();
    for (replacing, file) in checked {
        match file.rename() {
            Ok(take_back) => new.extend((!replacing).then_some(take_back)),
            Err(error) => {
                for take_back in new {
                    // The failed rename is the error to report.
                    let _ = take_back();
                }
                return Err(error);
            }
        }
    }
    Ok(())
}
