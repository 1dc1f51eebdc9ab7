//! Writes `.nrrd`, and `.nhdr` with its data file.

use std::io::Write;
use std::path::{Path, PathBuf};

use voxlane::{DType, Error, Result};

use super::{Header, TYPES};
use crate::format::{Target, has_ending};
use crate::input::Input;
use crate::meta::{Vector, columns_of, flip_lps};
use crate::raw::RawWriter;
use crate::spare::is_same;
use crate::staging::StagedFile;
use crate::writer::Encoder;
use crate::{Meta, arrange, detached};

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
    let Ok(Header { fields, .. }) = Input::open(header).and_then(|input| Header::read(&input)) else { return false };
    fields.get("data file").is_some_and(|name| detached::data_file(header, name).is_ok_and(|own| is_same(&own, data)))
}

/// Readers take the spatial axes as x, y and z from the fastest on; the others can stay where they are. ITK wants an
/// axis for each dimension of the space, so a slice or a projection gets those that it lacks, with length 1.
pub(crate) fn create(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    let axes = &target.meta.axes;
    let space_dimension = space_dimension(target.meta);
    let mut spatial = "zyx".chars().filter(|&letter| axes.contains(letter) || space_dimension == 3);
    let mut letters = String::new();
    for letter in axes.chars().rev() {
        letters.extend(if "zyx".contains(letter) { spatial.next_back() } else { Some(letter) });
    }
    let after = letters.rfind(['x', 'y', 'z']).map_or(0, |slowest| slowest + 1);
    letters.insert_str(after, &String::from_iter(spatial.rev()));
    let letters = String::from_iter(letters.chars().rev());
    arrange::create(target, &letters, |target| start(target, &geometry(target.meta, axes, space_dimension)))
}

/// It is 0 for an image without a place, and 2 for one that is a picture in ITK's plane.
fn space_dimension(meta: &Meta) -> usize {
    let Some([x, y, z, origin]) = meta.affine.filter(|_| meta.axes.contains(['x', 'y', 'z'])).map(columns_of) else {
        return 0;
    };
    let is_picture = !meta.axes.contains('z') && meta.spatial().len() == 2;
    let is_in_plane = [x[2], y[2], origin[2]] == [0.0; 3] && z.map(f64::abs) == [0.0, 0.0, 1.0];
    if is_picture && is_in_plane { 2 } else { 3 }
}

/// The header's lines for `meta`, of whose axes the image has `own_axes`. The space is LPS, as in ITK and 3D Slicer.
fn geometry(meta: &Meta, own_axes: &str, space_dimension: usize) -> String {
    let columns = meta.affine.filter(|_| space_dimension > 0).map(|affine| columns_of(affine).map(flip_lps));
    let direction = |letter: char| Some(columns?["xyz".find(letter)?]);
    let field = |name: &str, item: &dyn Fn(char, f64) -> String| {
        let items = meta.axes.chars().rev().zip(meta.spacing.iter().rev()).map(|(letter, &step)| item(letter, step));
        format!("{name}: {}", items.collect::<Vec<_>>().join(" "))
    };
    let quoted = |unit: &Option<String>| {
        format!(
            "\"{}\"",
            unit.as_deref().unwrap_or_default().replace(|c: char| c.is_control() || "\"\\".contains(c), "")
        )
    };
    let bracketed =
        |vector: Vector| format!("({})", vector.map(|value| value.to_string())[..space_dimension].join(","));
    let kind = |letter| match letter {
        'x' | 'y' | 'z' => "domain",
        'c' => "vector",
        // ITK counts an axis of the kind "time" as one of the space's, and then finds too many.
        't' if columns.is_none() => "time",
        _ => "list",
    };
    let label = |letter| if own_axes.contains(letter) { format!("\"{letter}\"") } else { format!("\"({letter})\"") };
    let mut lines = vec![field("kinds", &|letter, _| kind(letter).into()), field("labels", &|letter, _| label(letter))];
    if let Some([.., origin]) = columns {
        lines.push(if space_dimension == 2 { "space dimension: 2" } else { "space: left-posterior-superior" }.into());
        lines.push(field("space directions", &|letter, _| direction(letter).map_or("none".into(), bracketed)));
        lines.push(format!("space origin: {}", bracketed(origin)));
        lines.push(format!("space units: {}", vec![quoted(&meta.unit); space_dimension].join(" ")));
    }
    if meta.axes.chars().any(|letter| direction(letter).is_none()) {
        lines.push(field("spacings", &|letter, step| direction(letter).map_or(step.to_string(), |_| "nan".into())));
        lines.push(field("units", &|letter, _| match letter {
            't' => quoted(&meta.time_unit),
            'x' | 'y' | 'z' if columns.is_none() => quoted(&meta.unit),
            _ => quoted(&None),
        }));
    }
    lines.join("\n")
}

fn start(target: &Target<'_>, geometry: &str) -> Result<Box<dyn Encoder>> {
    let Target { path, dtype, shape, options, .. } = *target;
    let known = TYPES.iter().find(|(known, _)| *known == dtype);
    let Some((_, names)) = known.filter(|_| !shape.is_empty() && !shape.contains(&0)) else {
        let rule = "NRRD has at least one axis, and no empty one";
        return Err(Error::argument("path", format!("{path:?} cannot hold {shape:?} of {dtype}: {rule}; write .npy")));
    };
    let gzipped = options.compress == Some(true);
    let sizes: Vec<String> = shape.iter().rev().map(usize::to_string).collect();
    let mut header = format!(
        "NRRD0004\ntype: {}\ndimension: {}\nsizes: {}\nendian: {}\nencoding: {}\n{geometry}\n",
        names[0],
        shape.len(),
        sizes.join(" "),
        if cfg!(target_endian = "big") { "big" } else { "little" },
        if gzipped { "gzip" } else { "raw" },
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
