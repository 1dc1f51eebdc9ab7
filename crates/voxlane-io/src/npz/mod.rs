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
mod member;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::mem::ManuallyDrop;
use std::path::Path;

use voxlane::{Array, Error, Result, Source, View, check_stop};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, System, ZipWriter};

use crate::archive::{self, Zip};
use crate::format::has_ending;
use crate::input::Input;
use crate::staging::{self, StagedFile};
use crate::{Dataset, OpenOptions, Series, WriteOptions, npy};

pub(crate) use document::Document;

/// What the name of an array's member ends in.
const ENDING: &str = ".npy";
/// The bytes that are written between two chances to stop.
const PIECE: usize = 1 << 20;

/// An open file, as `numpy.savez` or `numpy.savez_compressed` writes it.
pub struct Archive(Zip);

impl Archive {
    /// Reads the list of arrays.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let input = Input::open_plain(path.as_ref())?;
        if !archive::recognises(&input.head(4)?) {
            return Err(Error::format(&input.path, "this is not an NPZ file; check the name"));
        }
        Zip::new(input).map(Self)
    }

    /// The names of the arrays, in the file's order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        names(&self.0)
    }

    /// Reads an array and tests its checksum. One that takes more than `most` bytes is refused unread.
    pub fn read(&self, name: &str, most: usize) -> Result<Array> {
        let array = member::Stored::find(&self.0, name)?;
        if array.len() > most as u64 {
            let problem = format!("{name:?} claims {} bytes, where at most {most} belong", array.len());
            return Err(self.0.input.damaged(problem));
        }
        array.open()?.for_last_read().stop_when(|| check_stop().is_err()).to_array()
    }
}

/// The names of the arrays in a ZIP archive.
pub(crate) fn names(zip: &Zip) -> impl Iterator<Item = &str> {
    zip.names().filter_map(|name| name.strip_suffix(ENDING))
}

/// Opens one of the arrays as an image. Single values and text are none, unless they are named or there is no other.
pub(crate) fn open(zip: &Zip, options: &OpenOptions) -> Result<Dataset> {
    let (mut images, mut others) = (Vec::new(), Vec::new());
    for name in names(zip) {
        options.stop.check()?;
        match member::Stored::find(zip, name) {
            Ok(member::Stored { array, .. }) if !array.shape.is_empty() => {
                images.push(Series::of_array(name, &array.shape, array.dtype));
            }
            Ok(_) => others.push(Series::new(name, "a single value")),
            Err(_) if member::is_of_other_type(zip, name) => others.push(Series::new(name, "not numbers")),
            Err(_) => images.push(Series::new(name, "unreadable")),
        }
    }
    others.retain(|other| images.is_empty() || options.choice.series.as_ref() == Some(&other.name));
    images.extend(others);
    let chosen = options.choice.series(&zip.input.path, images.clone())?;
    member::Stored::find(zip, &images[chosen].name)?.open()
}

/// Writes named arrays, uncompressed. The file appears whole or not at all, and the same arrays give the same bytes.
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
    let failed = |error| Error::io(file.path(), error);
    // Dropping it after a failure would write on, and print the next one.
    let mut archive = ManuallyDrop::new(ZipWriter::new(file.file()));
    for (i, (name, array)) in arrays.iter().enumerate() {
        if name.is_empty() || name.contains(['/', '\\', '\0']) || arrays[..i].iter().any(|(other, _)| other == name) {
            let problem = format!("{name:?} cannot name an array; give each its own name, without slashes");
            return Err(Error::argument("arrays", problem));
        }
        let copy = array.as_bytes().is_none().then(|| array.to_array()).transpose()?;
        let data = copy.as_ref().map(Array::as_bytes).or(array.as_bytes()).unwrap_or_default();
        let header = npy::header(array.dtype(), array.shape());
        let settings = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored).system(System::Unix);
        let settings = settings.large_file(header.len() + data.len() >= u32::MAX as usize);
        archive.start_file(format!("{name}{ENDING}"), settings).map_err(|error| failed(error.into()))?;
        for piece in [&header[..]].into_iter().chain(data.chunks(PIECE)) {
            check_stop()?;
            archive.write_all(piece).map_err(failed)?;
        }
    }
    ManuallyDrop::into_inner(archive).finish().map(drop).map_err(|error| failed(error.into()))
}
