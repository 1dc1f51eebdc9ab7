//! Compiled kernels on disk.
//!
//! An entry is named after the hash of all that went into it. It holds [`MAGIC`], the SHA-256 of its name and code,
//! and the code. Entries are renamed into place, so processes that race each write a whole one. An entry that fails
//! its checksum counts as absent, and a cache that cannot be written only costs time.

use std::io::Write;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

/// Starts every entry, and ends with the format's version.
const MAGIC: &[u8] = b"voxlane-cubin-1\n";

/// `VOXLANE_CACHE`, or the user's cache folder.
pub(crate) fn root() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user = || variable("XDG_CACHE_HOME").or(variable("LOCALAPPDATA")).or(Some(variable("HOME")?.join(".cache")));
    variable("VOXLANE_CACHE").or_else(|| Some(user()?.join("voxlane")))
}

pub(crate) fn folder() -> Option<PathBuf> {
    Some(root()?.join("kernels"))
}

/// The name of the entry made from these texts.
pub(crate) fn name<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hash = Sha256::new();
    for text in texts {
        hash.update((text.len() as u64).to_le_bytes());
        hash.update(text);
    }
    hash.finalize()[..20].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn header(name: &str, code: &[u8]) -> Vec<u8> {
    [MAGIC, &Sha256::new().chain_update(name).chain_update(code).finalize()].concat()
}

pub(super) fn load(folder: &Path, name: &str) -> Option<Vec<u8>> {
    let entry = std::fs::read(folder.join(name)).ok()?;
    let (head, code) = entry.split_at_checked(MAGIC.len() + Sha256::output_size())?;
    (head == header(name, code)).then(|| code.to_vec())
}

pub(super) fn store(folder: &Path, name: &str, code: &[u8]) -> std::io::Result<()> {
    replace(&folder.join(name), &[&header(name, code), code])
}

/// Writes a file of the cache whole or not at all.
pub(crate) fn replace(path: &Path, parts: &[&[u8]]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_or_misplaced_entry_counts_as_absent() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, code) = (folder.path(), b"machine code".to_vec());
        store(folder, "a", &code).unwrap();
        assert_eq!(load(folder, "a"), Some(code));
        let whole = std::fs::read(folder.join("a")).unwrap();
        std::fs::write(folder.join("b"), &whole).unwrap();
        assert_eq!(load(folder, "b"), None);
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped[..], &whole[..at]] {
                std::fs::write(folder.join("a"), damaged).unwrap();
                assert_eq!(load(folder, "a"), None);
            }
        }
    }

    #[test]
    fn racing_writers_never_show_a_partial_entry() {
        let folder = tempfile::tempdir().unwrap();
        let code = vec![7; 1 << 16];
        store(folder.path(), "a", &code).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..20 {
                        store(folder.path(), "a", &code).unwrap();
                        assert_eq!(load(folder.path(), "a").as_ref(), Some(&code));
                    }
                });
            }
        });
    }
}
