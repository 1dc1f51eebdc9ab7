//! Who may read and write an output: those who could the one that it replaces, also while it is being made.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::path::Path;

use voxlane::Result;

use crate::staging::refusal;

/// The attribute that holds a list of further users and groups.
#[cfg(target_os = "linux")]
const ACL: &str = "system.posix_acl_access";

/// The owner and permissions of a file or folder.
#[cfg_attr(not(unix), allow(dead_code))]
pub(crate) struct Access {
    status: Metadata,
    #[cfg(target_os = "linux")]
    acl: Option<Vec<u8>>,
}

impl Access {
    /// That of `path`, or of what it links to. Other systems than Unix go by the folder that a file is made in.
    pub fn of(path: &Path) -> Option<Self> {
        Some(Self {
            status: path.metadata().ok().filter(|_| cfg!(unix))?,
            #[cfg(target_os = "linux")]
            acl: {
                let mut list = vec![0; 64 << 10];
                rustix::fs::getxattr(path, ACL, &mut list[..]).ok().map(|len| list[..len].to_vec())
            },
        })
    }

    /// Gives it to `file`, as far as this user may and the file system can.
    #[cfg(unix)]
    pub fn give(&self, file: &File) {
        use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
        let has_group = fchown(file, None, Some(self.status.gid())).is_ok();
        #[cfg(target_os = "linux")]
        let _ = match &self.acl {
            Some(list) if has_group => rustix::fs::fsetxattr(file, ACL, list, rustix::fs::XattrFlags::empty()),
            _ => rustix::fs::fremovexattr(file, ACL),
        };
        // A folder that its owner cannot write to could not be completed. New content never runs as the owner.
        let mode = if self.status.is_dir() { self.status.mode() & 0o7777 | 0o700 } else { self.status.mode() & 0o777 };
        // Another group gets no more than everyone had.
        let mode = if has_group { mode } else { mode & (!0o070 | (mode & 0o007) << 3) };
        let _ = file.set_permissions(PermissionsExt::from_mode(mode));
        let _ = fchown(file, Some(self.status.uid()), None);
    }

    #[cfg(not(unix))]
    pub fn give(&self, _: &File) {}
}

/// Makes a file that is never more open than `access`, if that is given.
pub(crate) fn create_file(path: &Path, access: Option<&Access>) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if access.is_some() { 0o600 } else { 0o666 });
    let file = options.read(true).write(true).create_new(true).open(path)?;
    access.inspect(|access| access.give(&file));
    Ok(file)
}

/// Closes the `folder` in which `target` is built to other users, if there is an earlier `target`.
#[cfg(feature = "zarr")]
#[cfg_attr(not(unix), allow(unused_variables))]
pub(crate) fn hide_if_replacing(folder: &Path, target: &Path) {
    #[cfg(unix)]
    if target.exists() {
        // A file system without modes has none to keep.
        let _ = std::fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    }
}

/// Refuses to replace what this user may not write to, which a rename would do regardless. A link is replaced itself,
/// so what it leads to does not matter.
pub(crate) fn check_writable(target: &Path) -> Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    let is_protected = rustix::fs::access(target, rustix::fs::Access::WRITE_OK) == Err(rustix::io::Errno::ACCESS);
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    let is_protected = target.metadata().is_ok_and(|status| status.is_file() && status.permissions().readonly());
    if is_protected && !target.is_symlink() {
        let problem = "it is write-protected; choose another name, or make it writable";
        return Err(refusal(target, ErrorKind::PermissionDenied, problem));
    }
    Ok(())
}
