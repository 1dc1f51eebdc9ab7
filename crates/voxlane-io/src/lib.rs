//! Image and volume files for Voxlane.
//!
//! [`read`] and [`write()`] move whole arrays. [`open`] gives a [`voxlane::Source`] and [`create`] a
//! [`voxlane::Sink`], through which a job streams files of any size.
//!
//! ```
//! use voxlane::View;
//! use voxlane_io::{Meta, WriteOptions};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("scan.nii.gz");
//! let mut meta = Meta::plain(3);
//! meta.spacing = vec![5.0, 0.5, 0.5];
//! meta.unit = Some("mm".into());
//! let voxels = View::from_slice(&[1i16, 2, 3, 4, 5, 6], &[1, 2, 3])?;
//! voxlane_io::write(&path, &voxels, &meta, &WriteOptions::new())?;
//!
//! let image = voxlane_io::read(&path)?;
//! assert_eq!(image.data.as_slice::<i16>(), Some(&[1, 2, 3, 4, 5, 6][..]));
//! assert_eq!(image.meta.spacing, meta.spacing);
//! # Ok::<(), voxlane::Error>(())
//! ```

mod access;
mod archive;
mod arrange;
mod arrivals;
mod ascii;
pub mod calibration;
mod cast;
mod cf;
mod changes;
mod chunks;
mod contents;
mod dataset;
mod detached;
#[cfg(feature = "dicom")]
mod dicom;
pub mod features;
mod fields;
mod fits;
mod foreign;
mod format;
mod frames;
mod gather;
mod gzip;
#[cfg(feature = "hdf5")]
mod hdf5;
mod headerless;
mod input;
#[cfg(feature = "dicom")]
mod jpeg2000;
mod meaning;
mod memory;
mod meta;
mod metaimage;
mod mrc;
mod nifti;
mod npy;
pub mod npz;
mod nrrd;
mod options;
mod orientation;
mod pictures;
pub mod pipeline;
mod raw;
pub mod remap;
mod space;
mod spare;
mod spool;
mod staging;
mod stop;
pub mod table;
mod text;
mod tiff;
mod tiles;
mod video;
mod writer;
#[cfg(feature = "zarr")]
mod zarr;

pub use arrivals::Arrivals;
pub use contents::{Contents, Series};
pub use dataset::{Dataset, Image, open, read};
pub use format::Format;
pub use options::{Levels, OpenOptions, WriteOptions};
pub use voxlane::Meta;
pub use writer::{Writer, commit_all, create, write};

/// Shared with `voxlane-cli`, which pins this crate's exact version. Not part of the API: it may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::cf::{Coordinate, meta as meta_of_coordinates};
    pub use crate::changes::Version;
    pub use crate::meta::{from_json, to_json};
    pub use crate::options::resumable;
    pub use crate::spare::check_spares;
    pub use crate::staging::StagedFile;
    pub use crate::table::staged::{Schema, StagedTable, WriteBatch, is_table, print_in_parts, print_table};
    pub use crate::table::stream::{TakeBatch, print_batches};
    pub use crate::tiles::chunk_slabs;
    pub use crate::writer::commit_all_with;
}
