//! Writes `.nrrd`, and `.nhdr` with its data file.

use std::io::Write;
use std::path::{Path, PathBuf};

use voxlane::{DType, Error, Result};

use super::{Header, TYPES, data_file, geometry};
use crate::arrange;
use crate::format::{Target, has_ending};
use crate::input::Input;
use crate::raw::RawWriter;
use crate::spare::is_same;
use crate::staging::StagedFile;
use crate::writer::Encoder;

pub(crate) fn stored_type(target: &Target<'_>) -> DType {
    match target.dtype {
        DType::Bool => DType::U8,
        DType::F16 => DType::F32,
        dtype => dtype,
    }
}

/// The data file that writing `path` also writes. Its name is the same whether or not it is compressed.
pub(crate) fn written_data_file(path: &Path) -> Option<PathBuf> {
    has_ending(path, ".nhdr").then(|| path.with_extension("raw"))
}

/// Whether `header` is a detached header that names `data`.
fn is_data_of(data: &Path, header: &Path) -> bool {
    let named = Input::open(header).and_then(|input| data_file(&Header::read(&input)?));
    named.is_ok_and(|named| named.is_some_and(|named| is_same(&named, data)))
}

/// Readers take the spatial axes as x, y and z from the fastest on; the others can stay where they are.
pub(crate) fn create(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    let axes = &target.meta.axes;
    let mut spatial = "zyx".chars().filter(|&letter| axes.contains(letter));
    let letters: String =
        axes.chars().filter_map(|letter| if "zyx".contains(letter) { spatial.next() } else { Some(letter) }).collect();
    arrange::create(target, &letters, start)
}

fn start(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    let Target { path, dtype, shape, meta, options } = *target;
    let known = TYPES.iter().find(|(known, _)| *known == dtype);
    let Some((_, names)) = known.filter(|_| !shape.is_empty() && !shape.contains(&0)) else {
        let rule = "NRRD has at least one axis, and no empty one";
        return Err(Error::argument("path", format!("{path:?} cannot hold {shape:?} of {dtype}: {rule}; write .npy")));
    };
    let gzipped = options.compress == Some(true);
    let sizes: Vec<String> = shape.iter().rev().map(usize::to_string).collect();
    let mut header = format!(
        "NRRD0004\ntype: {}\ndimension: {}\nsizes: {}\nendian: {}\nencoding: {}\n{}\n",
        names[0],
        shape.len(),
        sizes.join(" "),
        if cfg!(target_endian = "big") { "big" } else { "little" },
        if gzipped { "gzip" } else { "raw" },
        geometry::lines(meta).join("\n"),
    );
    let mut staged = StagedFile::create(path, options)?;
    let Some(data_path) = written_data_file(path) else {
        header.push('\n');
        return Ok(Box::new(match gzipped {
            true => RawWriter::gzipped_after(staged, header.as_bytes(), dtype, shape)?,
            false => RawWriter::new(staged, header.as_bytes(), dtype, shape, false)?,
        }));
    };
    let name = data_path.file_name().and_then(|name| name.to_str()).filter(|name| !name.contains(['\n', '\r']));
    let name = name.ok_or_else(|| Error::argument("path", format!("a header cannot name {data_path:?}; rename it")))?;
    writeln!(staged, "{header}data file: ./{name}").map_err(|error| Error::io(path, error))?;
    let data = StagedFile::other_half(&data_path, path, is_data_of(&data_path, path), options)?;
    Ok(Box::new(RawWriter::new(data, &[], dtype, shape, gzipped)?.with_detached(staged)))
}
