//! NumPy's `.npz`: a ZIP archive of named arrays.
//!
//! ```
//! use voxlane::View;
//! use voxlane_io::{WriteOptions, npz};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("points.npz");
//! npz::write(&path, &[("y", View::from_slice(&[1.5f32, 2.0], &[2])?)], &WriteOptions::new())?;
//! let y = npz::Archive::open(&path)?.read("y", 1 << 20)?;
//! assert_eq!(y.as_slice::<f32>(), Some(&[1.5, 2.0][..]));
//! # Ok::<(), voxlane::Error>(())
//! ```

mod document;
#[cfg(test)]
mod tests;
mod unzip;
mod zip;

use std::path::Path;

use voxlane::{Array, Error, Layout, Result, View};

use crate::format::has_ending;
use crate::input::Input;
use crate::staging::{self, StagedFile};
use crate::{WriteOptions, npy};

pub(crate) use document::Document;

// The signatures of ZIP's records.
const LOCAL: &[u8] = b"PK\x03\x04";
const CENTRAL: &[u8] = b"PK\x01\x02";
const END: &[u8] = b"PK\x05\x06";

/// The bytes that are read or written between two chances to stop.
const PIECE: usize = 1 << 20;

/// An open file, as `numpy.savez` or `numpy.savez_compressed` writes it.
pub struct Archive {
    input: Input,
    members: Vec<unzip::Member>,
}

impl Archive {
    /// Reads the list of arrays.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let input = Input::open_plain(path.as_ref())?;
        if ![LOCAL, END].contains(&&input.head(LOCAL.len())?[..]) {
            return Err(Error::format(&input.path, "this is not an NPZ file; check the name"));
        }
        Ok(Self { members: unzip::list(&input)?, input })
    }

    /// The names of the arrays, in the file's order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.members.iter().filter_map(|member| member.name.strip_suffix(".npy"))
    }

    /// Reads an array and tests its checksum. One that takes more than `most` bytes is refused unread.
    pub fn read(&self, name: &str, most: usize) -> Result<Array> {
        let Self { input, members } = self;
        let Some(member) = members.iter().find(|member| member.name.strip_suffix(".npy") == Some(name)) else {
            return Err(Error::format(&input.path, format!("there is no array {name:?}; check the file's name")));
        };
        if member.len > most as u64 {
            return Err(input.damaged(format!("{name:?} claims {} bytes, where at most {most} belong", member.len)));
        }
        let mut content = member.open(input)?;
        let mut head = vec![0; (member.len as usize).min(npy::LONGEST_HEADER)];
        content.fill(&mut head)?;
        if !npy::recognises(&head) {
            return Err(input.damaged(format!("{name:?} is not an NPY array")));
        }
        let stored = npy::describe(input, &head, |len| Ok(head[..len.min(head.len())].to_vec()))?;
        let order = if stored.fortran_order { Layout::fortran_order } else { Layout::c_order };
        let layout = order(stored.dtype, &stored.shape).ok();
        let layout = layout.filter(|layout| (layout.len() * stored.dtype.size()) as u64 == member.len - stored.offset);
        let layout =
            layout.ok_or_else(|| input.damaged(format!("{name:?} does not fit its shape {:?}", stored.shape)))?;
        let (mut array, early) = (Array::zeros(stored.dtype, &stored.shape)?, &head[stored.offset as usize..]);
        let (first, rest) = array.as_bytes_mut().split_at_mut(early.len());
        first.copy_from_slice(early);
        content.fill(rest)?;
        let view =
            View::from_bytes(array.as_bytes(), layout.byte_swapped(stored.big_endian != cfg!(target_endian = "big")))?;
        if view.as_bytes().is_some() { Ok(array) } else { view.to_array() }
    }
}

/// Writes named arrays, of less than 4 GiB in all, uncompressed. The file appears whole or not at all, and the same
/// arrays give the same bytes.
pub fn write(path: impl AsRef<Path>, arrays: &[(&str, View<'_>)], options: &WriteOptions) -> Result<()> {
    publish(path.as_ref(), options, |file| fill(file, arrays))
}

pub(crate) fn publish(
    path: &Path,
    options: &WriteOptions,
    fill: impl FnOnce(&mut StagedFile) -> Result<()>,
) -> Result<()> {
    let mut file = stage(path, options)?;
    fill(&mut file)?;
    options.stop.check()?;
    staging::publish(vec![file])
}

/// Starts a file for [`fill`]. Fails at once if the name is wrong or could not be published.
#[doc(hidden)]
pub fn stage(path: &Path, options: &WriteOptions) -> Result<StagedFile> {
    if !has_ending(path, ".npz") {
        return Err(Error::argument("path", format!("{path:?} will be an NPZ file; end it in .npz")));
    }
    StagedFile::create(path, options)
}

pub(crate) fn fill(file: &mut StagedFile, arrays: &[(&str, View<'_>)]) -> Result<()> {
    let (path, mut archive) = (file.path().to_owned(), zip::Writer::new(file));
    for (i, (name, array)) in arrays.iter().enumerate() {
        if name.is_empty() || name.contains(['/', '\\', '\0']) || arrays[..i].iter().any(|(other, _)| other == name) {
            let problem = format!("{name:?} cannot name an array; give each its own name, without slashes");
            return Err(Error::argument("arrays", problem));
        }
        let copy = array.as_bytes().is_none().then(|| array.to_array()).transpose()?;
        let data = copy.as_ref().map(Array::as_bytes).or(array.as_bytes()).unwrap_or_default();
        let header = npy::header(array.dtype(), array.shape());
        let added = archive.add(&format!("{name}.npy"), &[&header, data]);
        added.map_err(|error| error.downcast().unwrap_or_else(|error| Error::io(&path, error)))?;
    }
    archive.finish().map_err(|error| Error::io(&path, error))
}
