//! HDF5, and the formats that are built on it: NetCDF-4, Imaris, BigDataViewer and ODIM radar.
//!
//! `hdf5_reader` parses the file's trees, heaps and messages. The voxels are read by `raw` and `chunks`.

mod attributes;
mod axes;
mod bigdataviewer;
mod catalogue;
mod codecs;
mod element;
mod file;
mod filters;
mod imaris;
mod index;
mod links;
mod object;
mod odim;
mod plain;
mod variable;
mod voxels;

use hdf5_reader::superblock::HDF5_MAGIC;
use voxlane::{Error, Result};

use crate::input::Input;
use crate::{Dataset, OpenOptions};
use file::File;
use object::Object;

/// The name of an older relative of HDF5 that starts with `head`, and what to do about it.
fn relative(head: &[u8]) -> Option<&'static str> {
    match head {
        [b'C', b'D', b'F', 1 | 2 | 5, ..] => Some(
            "this is classic NetCDF, and only NetCDF-4 is read; convert it with nccopy -k nc4, or in Python pass \
             xarray.open_dataset(...)[name]",
        ),
        [0x0e, 0x03, 0x13, 0x01, ..] => {
            Some("this is HDF4, and only HDF5 is read; convert it with h4toh5, or in Python pass an array from pyhdf")
        }
        _ => None,
    }
}

/// Whether this is HDF5, or a relative that is refused by name.
pub(crate) fn recognises(input: &Input, head: &[u8]) -> bool {
    head.starts_with(&HDF5_MAGIC) || relative(head).is_some() || file::find_superblock(input).is_some()
}

pub(crate) fn open(input: Input, head: &[u8], options: &OpenOptions) -> Result<Dataset> {
    let path = input.path.clone();
    if let Some(problem) = relative(head) {
        return Err(Error::format(path, problem));
    }
    if input.gzipped {
        return Err(Error::format(path, "this is HDF5 inside gzip, which cannot be read in parts; gunzip it"));
    }
    let absolute = std::path::absolute(&path).map_err(|error| Error::io(&path, error))?;
    let folder = absolute.parent().unwrap_or(&absolute).canonicalize().map_err(|error| Error::io(&path, error))?;
    let true_path = folder.join(absolute.file_name().unwrap_or_default());
    let file = File::open(input, true_path.clone(), true_path, &options.stop)?;
    let root = Object::open(&file, file.root)?;
    if root.links()?.contains_key("minc-2.0") {
        let remedy = "convert it with mnc2nii, or in Python pass nibabel.load(...).dataobj";
        return Err(Error::format(path, format!("this is MINC 2, which is not supported; {remedy}")));
    }
    if imaris::recognises(&root)? {
        imaris::open(&root, options)
    } else if bigdataviewer::recognises(&root)? {
        bigdataviewer::open(&root, options)
    } else if odim::recognises(&root)? {
        odim::open(&root, options)
    } else {
        plain::open(&root, options)
    }
}
