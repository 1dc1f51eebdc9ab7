//! The list of formats: which module reads a file, and which writes a name.

use std::fmt;
use std::path::{Path, PathBuf};

use voxlane::{DType, Error, Result};

use crate::input::Input;
use crate::writer::Encoder;
use crate::{Dataset, Meta, WriteOptions, nifti, npy};

/// The format of a file that was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// NIfTI-1, as one file or as a pair.
    Nifti1,
    /// NIfTI-2, as one file or as a pair.
    Nifti2,
    /// NumPy's `.npy`.
    Npy,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Nifti1 => "NIfTI-1",
            Self::Nifti2 => "NIfTI-2",
            Self::Npy => "NPY",
        })
    }
}

/// Opens `path` with the reader that recognises its content.
pub(crate) fn open(path: &Path) -> Result<Dataset> {
    // The data half of a pair has no signature, and its voxels may look like any.
    if let Some(dataset) = nifti::open_by_data_file(path)? {
        return Ok(dataset);
    }
    let input = Input::open(path)?;
    let head = input.head(1024)?;
    if npy::recognises(&head) {
        npy::open(input, &head)
    } else if nifti::recognises(&head) {
        nifti::open(input, &head)
    } else if head.is_empty() {
        Err(Error::format(path, "the file is empty; copy or export it again"))
    } else if has_ending(path, ".img") || has_ending(path, ".img.gz") {
        Err(Error::format(path, "there is no NIfTI header for it; put its .hdr file beside it"))
    } else {
        Err(Error::format(path, "the content is in no known format; Voxlane reads NIfTI and NPY"))
    }
}

/// The files on disk that the name `path` stands for: itself, and the other half of a pair.
pub fn existing_files(path: &Path) -> Vec<PathBuf> {
    [path.into()].into_iter().chain(nifti::other_half(path)).filter(|file| file.exists()).collect()
}

/// What a format's writer is asked to store.
pub(crate) struct Target<'a> {
    pub path: &'a Path,
    pub dtype: DType,
    pub shape: &'a [usize],
    pub meta: &'a Meta,
    pub options: &'a WriteOptions,
}

type Create = fn(&Target<'_>) -> Result<Box<dyn Encoder>>;

const WRITERS: &[(&str, Create)] = &[
    (".nii", nifti::create),
    (".nii.gz", nifti::create),
    (".hdr", nifti::create_pair),
    (".img", nifti::create_pair),
    (".npy", npy::create),
];

/// Starts the writer that the name's ending asks for.
pub(crate) fn create(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    let Some((_, create)) = WRITERS.iter().find(|(ending, _)| has_ending(target.path, ending)) else {
        let endings: Vec<&str> = WRITERS.iter().map(|(ending, _)| *ending).collect();
        let problem = format!("{:?} names no known format; end it in one of {}", target.path, endings.join(", "));
        return Err(Error::argument("path", problem));
    };
    create(target)
}

/// Whether `path` ends in `ending`, in any letter case.
pub(crate) fn has_ending(path: &Path, ending: &str) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    name[name.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending.as_bytes())
}
