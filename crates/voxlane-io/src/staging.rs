//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use voxlane::{Error, Result};

use crate::WriteOptions;

/// A file of any content under a temporary name beside its target, such as a picture that goes with a result.
///
/// [`commit_all_with`](crate::writer::commit_all_with) gives it its name; dropping it removes it.
#[derive(Debug)]
pub struct StagedFile {
    temporary: NamedTempFile,
    target: PathBuf,
    overwrite: bool,
}

impl StagedFile {
    /// Starts a file. Fails at once if it could not be published as `path`.
    pub fn create(path: impl AsRef<Path>, options: &WriteOptions) -> Result<Self> {
        let target = path.as_ref();
        is_replacing(target, options.overwrite)?;
        let open = |name: &Path| File::options().read(true).write(true).create_new(true).open(name);
        let temporary = tempfile::Builder::new().prefix(".voxlane-").suffix(".part").make_in(folder(target), open);
        let temporary = temporary.map_err(|error| match error.kind() {
            ErrorKind::NotFound => refusal(target, ErrorKind::NotFound, "its folder does not exist; create it first"),
            _ => Error::io(target, error),
        })?;
        Ok(Self { temporary, target: target.into(), overwrite: options.overwrite })
    }

    /// The name that the file will have.
    pub fn path(&self) -> &Path {
        &self.target
    }

    pub(crate) fn file(&self) -> &File {
        self.temporary.as_file()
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

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn refusal(path: &Path, kind: ErrorKind, problem: &str) -> Error {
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
        Ok(_) if overwrite => Ok(true),
        Ok(_) => Err(refusal(target, ErrorKind::AlreadyExists, "it exists; choose another name or set overwrite")),
    }
}

/// Gives every file its name. If one fails, those that replaced nothing are removed again.
pub(crate) fn publish(files: Vec<StagedFile>) -> Result<()> {
    let mut places = Vec::new();
    let mut checked = Vec::new();
    for file in files {
        let failed = |error| Error::io(&file.target, error);
        let place = (folder(&file.target).canonicalize().map_err(failed)?, file.target.file_name().map(PathBuf::from));
        if places.contains(&place) {
            return Err(Error::argument("path", format!("two outputs are named {:?}; rename one", file.target)));
        }
        places.push(place);
        let replacing = is_replacing(&file.target, file.overwrite)?;
        if replacing {
            // A power cut must not leave an empty file where a good one was.
            file.file().sync_data().map_err(failed)?;
        }
        checked.push((replacing, file));
    }
    // Replacing cannot be undone, so it comes last.
    checked.sort_by_key(|(replacing, _)| *replacing);
    let mut new = Vec::new();
    for (replacing, StagedFile { temporary, target, overwrite }) in checked {
        let renamed = if overwrite { temporary.persist(&target) } else { temporary.persist_noclobber(&target) };
        if let Err(failure) = renamed {
            for path in new {
                // The failed rename is the error to report.
                let _ = std::fs::remove_file(path);
            }
            return Err(Error::io(target, failure.error));
        }
        new.extend((!replacing).then_some(target));
    }
    Ok(())
}
