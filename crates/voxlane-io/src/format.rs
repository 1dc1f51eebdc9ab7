//! The list of formats: which module reads a file, and which writes a name.

use std::fmt;
use std::path::{Path, PathBuf};

use voxlane::{DType, Error, Result};

use crate::input::Input;
use crate::writer::Encoder;
use crate::{Dataset, Meta, OpenOptions, WriteOptions, cast};
use crate::{fits, foreign, metaimage};
use crate::{frames, headerless, mrc, nifti, npy, nrrd, pictures, table, text, tiff, video};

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
    /// TIFF or BigTIFF, ImageJ's stacks included.
    Tiff,
    /// TIFF with OME metadata.
    OmeTiff,
    /// A Zarr array of version 2 or 3.
    Zarr,
    /// A level of an OME-Zarr image.
    OmeZarr,
    /// NRRD, with its data or apart from it.
    Nrrd,
    /// MRC or CCP4.
    Mrc,
    /// MetaImage, as `.mha` or `.mhd`.
    MetaImage,
    /// FITS.
    Fits,
    /// HDF5, and so NetCDF-4, Imaris and ODIM.
    Hdf5,
    /// NumPy's `.npz`.
    Npz,
    /// PNG.
    Png,
    /// JPEG.
    Jpeg,
    /// PGM or PPM.
    Pnm,
    /// A DICOM file or series.
    Dicom,
    /// A file for each frame.
    Frames,
    /// Elements without a header.
    Raw,
    /// A video that `ffmpeg` decodes.
    Video,
    /// A matrix of numbers as text.
    Text,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Nifti1 => "NIfTI-1",
            Self::Nifti2 => "NIfTI-2",
            Self::Npy => "NPY",
            Self::Tiff => "TIFF",
            Self::OmeTiff => "OME-TIFF",
            Self::Zarr => "Zarr",
            Self::OmeZarr => "OME-Zarr",
            Self::Nrrd => "NRRD",
            Self::Mrc => "MRC",
            Self::MetaImage => "MetaImage",
            Self::Fits => "FITS",
            Self::Hdf5 => "HDF5",
            Self::Npz => "NPZ",
            Self::Png => "PNG",
            Self::Jpeg => "JPEG",
            Self::Pnm => "PNM",
            Self::Dicom => "DICOM",
            Self::Frames => "frames",
            Self::Raw => "raw",
            Self::Video => "video",
            Self::Text => "text",
        })
    }
}

/// The bytes of a file's content by which it is recognised.
pub(crate) const HEAD: usize = 1024;

/// Opens whatever `path` names.
pub(crate) fn open(path: &Path, options: &OpenOptions) -> Result<Dataset> {
    if options.raw.is_some() || path == Path::new("-") {
        return headerless::open(path, options);
    }
    if is_zarr(path) {
        #[cfg(feature = "zarr")]
        return crate::zarr::open(path, options);
        #[cfg(not(feature = "zarr"))]
        return Err(left_out(path, "zarr"));
    }
    let Some(files) = frames::list(path).transpose() else { return open_file(path, options) };
    #[cfg(feature = "dicom")]
    return crate::dicom::open_series(path, files, options, |files| frames::open(path, files, options));
    #[cfg(not(feature = "dicom"))]
    frames::open(path, files?, options)
}

/// The files of which one describes a Zarr array or group.
pub(crate) const ZARR_METADATA: [&str; 3] = ["zarr.json", ".zarray", ".zgroup"];

/// Whether `path` is the folder of a Zarr array or group.
pub(crate) fn is_zarr(path: &Path) -> bool {
    ZARR_METADATA.iter().any(|name| path.join(name).is_file())
}

/// The error for a format that this build lacks.
#[cfg(not(all(feature = "dicom", feature = "hdf5", feature = "parquet", feature = "zarr")))]
pub(crate) fn left_out(path: &Path, feature: &str) -> Error {
    Error::format(path, format!("this build lacks the format; build voxlane-io with the feature {feature}"))
}

/// Opens one file with the reader that recognises its content. Formats with the surest signatures are asked first.
pub(crate) fn open_file(path: &Path, options: &OpenOptions) -> Result<Dataset> {
    // The data half of a pair has no signature, and its voxels may look like any.
    if let Some(dataset) = nifti::open_by_data_file(path, options)? {
        return Ok(dataset.with_files(existing_files(path)));
    }
    let input = Input::open(path)?;
    let head = input.head(HEAD)?;
    #[cfg(feature = "dicom")]
    if crate::dicom::recognises(&head) {
        return crate::dicom::open(path, options);
    }
    foreign::check(path, &head)?;
    let dataset = match &head[..] {
        [] => Err(Error::format(path, "the file is empty; copy or export it again")),
        #[cfg(not(feature = "dicom"))]
        head if head.get(128..132) == Some(b"DICM") => Err(left_out(path, "dicom")),
        head if npy::recognises(head) => npy::open(input, head),
        head if crate::archive::recognises(head) => crate::archive::open(input, options),
        head if nifti::recognises(head) => nifti::open(input, head, options),
        head if tiff::recognises(head) => tiff::open(input, options),
        head if nrrd::recognises(head) => nrrd::open(input, options),
        head if fits::recognises(head) => fits::open(input, options),
        head if metaimage::recognises(head) => metaimage::open(input, options),
        head if pictures::recognises(head) => pictures::open(input, head, options),
        #[cfg(feature = "hdf5")]
        head if crate::hdf5::recognises(&input, head) => crate::hdf5::open(input, head, options),
        #[cfg(not(feature = "hdf5"))]
        [0x89, b'H', b'D', b'F', ..] => Err(left_out(path, "hdf5")),
        head if video::recognises(head) => video::open(input, options),
        head if mrc::recognises(head) => mrc::open(input, head),
        head if text::recognises(head) => text::open(input, options),
        _ if has_ending(path, ".img") || has_ending(path, ".img.gz") => {
            Err(Error::format(path, "there is no NIfTI header for it; put its .hdr file beside it"))
        }
        _ => {
            let known =
                "NIfTI, TIFF, Zarr, HDF5, NRRD, MetaImage, MRC, FITS, DICOM, NPY, NPZ, PNG, JPEG, PGM, video or text";
            let remedy = "if it is raw data, give its shape and dtype";
            Err(Error::format(path, format!("the content is in no known format ({known}); {remedy}")))
        }
    };
    Ok(dataset?.with_files(existing_files(path)))
}

/// The files on disk that the name `path` stands for: itself, and the other half of a pair.
pub(crate) fn existing_files(path: &Path) -> Vec<PathBuf> {
    let others = nifti::other_half(path).into_iter().chain(nrrd::written_data_file(path));
    [path.into()].into_iter().chain(others).filter(|file| file.exists()).collect()
}

/// What a format's writer is asked to store.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub path: &'a Path,
    /// One that the format has.
    pub dtype: DType,
    pub shape: &'a [usize],
    pub meta: &'a Meta,
    pub options: &'a WriteOptions,
}

/// The endings of a format's names, the type in which it stores each type, and its writer.
type Writing = (&'static [&'static str], fn(&Target<'_>) -> DType, fn(&Target<'_>) -> Result<Box<dyn Encoder>>);

const WRITERS: &[Writing] = &[
    (&[".nii", ".nii.gz"], nifti::stored_type, nifti::create),
    (&[".hdr", ".img"], nifti::stored_type, nifti::create_pair),
    (&[".tif", ".tiff"], tiff::stored_type, tiff::create),
    #[cfg(feature = "zarr")]
    (&[".zarr"], |target| target.dtype, crate::zarr::create),
    (&[".nrrd", ".nhdr"], nrrd::stored_type, nrrd::create),
    (&[".mrc", ".mrcs", ".map"], mrc::stored_type, mrc::create),
    (&[".npy"], |target| target.dtype, npy::create),
    (&[".png"], pictures::png_type, pictures::create_png),
    (&[".jpg", ".jpeg"], pictures::jpeg_type, pictures::create_jpeg),
    (table::ENDINGS, table::stored_type, table::create_matrix),
];

/// Starts the writer that the name's ending asks for. `target` has the type of the boxes to come.
pub(crate) fn create(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    let Target { path, options, .. } = *target;
    let is_named = |writing: &&Writing| writing.0.iter().any(|ending| has_ending(path, ending));
    let Some((_, stored_type, create)) = WRITERS.iter().find(is_named) else {
        let endings: Vec<&str> = WRITERS.iter().flat_map(|writing| writing.0).copied().collect();
        let problem = format!("{path:?} names no known format; end it in one of {}", endings.join(", "));
        return Err(Error::argument("path", problem));
    };
    if options.resume && !has_ending(path, ".zarr") {
        return Err(Error::argument("resume", format!("{path:?} cannot be continued; end the name in .zarr")));
    }
    if options.levels != crate::Levels::default() && !has_ending(path, ".ome.zarr") {
        return Err(Error::argument("levels", format!("{path:?} holds no pyramid; end the name in .ome.zarr")));
    }
    let stored = stored_type(&Target { dtype: options.dtype.unwrap_or(target.dtype), ..*target });
    if let Some(asked) = options.dtype.filter(|&asked| asked != stored) {
        return Err(Error::argument("dtype", format!("the format of {path:?} has no {asked}; use {stored}")));
    }
    Ok(cast::to(stored, target, create(&Target { dtype: stored, ..*target })?))
}

/// Whether `path` ends in `ending`, in any letter case.
pub(crate) fn has_ending(path: &Path, ending: &str) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name[name.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending.as_bytes())
}
