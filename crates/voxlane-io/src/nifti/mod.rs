//! NIfTI-1 and NIfTI-2, as one file or as a `.hdr` and `.img` pair.

mod geometry;
mod header;
mod qform;

use std::io::Write;
use std::path::{Path, PathBuf};

pub(crate) use geometry::Geometry;
use header::{BITPIX, DATATYPE, DIM, Header, INTENT, INTENT_NAME, SCALE, VOX_OFFSET};
use voxlane::{DType, Error, Result};

use crate::OpenOptions;
use crate::format::{HEAD, Target, has_ending};
use crate::input::Input;
use crate::meaning::Meaning;
use crate::raw::{RawArray, RawReader, RawWriter, Scale};
use crate::staging::StagedFile;
use crate::writer::Encoder;
use crate::{Dataset, Format, Meta, arrange, foreign};

const MAX_DIMS: usize = 7;
/// The intent's name in a file whose third axis is there only to place a picture.
const PICTURE: [u8; 16] = *b"voxlane picture\0";
const TYPES: &[(i16, DType)] = &[
    (2, DType::U8),
    (4, DType::I16),
    (8, DType::I32),
    (16, DType::F32),
    (64, DType::F64),
    (256, DType::I8),
    (512, DType::U16),
    (768, DType::U32),
    (1024, DType::I64),
    (1280, DType::U64),
];

/// The types of RGB and RGBA, and their bytes.
const COLOURS: &[(i16, usize)] = &[(128, 3), (2304, 4)];
/// The intent of a vector in each voxel, without which ITK takes channels for a fifth dimension of the grid.
const VECTOR: f64 = 1007.0;

pub(crate) fn recognises(head: &[u8]) -> bool {
    Header::kind(head).is_some()
}

/// Opens a file that starts with a header.
pub(crate) fn open(input: Input, head: &[u8], options: &OpenOptions) -> Result<Dataset> {
    let header = Header::parse(head).ok_or_else(|| input.damaged("the NIfTI header ends early"))?;
    match header.is_paired() {
        Some(false) => dataset(&header, describe(&header, &input, header.padded_size())?, input, options),
        Some(true) => {
            let data = find_partner(&input.path, "img").ok_or_else(|| {
                Error::format(&input.path, "this is only the header of a NIfTI pair; put its .img file beside it")
            })?;
            open_pair(&header, &input, &data, options)
        }
        None => Err(not_nifti(&input.path)),
    }
}

/// Opens the pair whose `.img` file is `path`, if it is one.
pub(crate) fn open_by_data_file(path: &Path, options: &OpenOptions) -> Result<Option<Dataset>> {
    let named_so = has_ending(path, ".img") || has_ending(path, ".img.gz");
    let Some(header_path) = named_so.then(|| find_partner(path, "hdr")).flatten() else { return Ok(None) };
    let input = Input::open(&header_path)?;
    let Some(header) = Header::parse(&input.head(1024)?) else { return Ok(None) };
    match header.is_paired() {
        Some(true) => open_pair(&header, &input, path, options).map(Some),
        Some(false) => Ok(None),
        None => Err(not_nifti(&header_path)),
    }
}

fn not_nifti(path: &Path) -> Error {
    foreign::refusal(path, "Analyze 7.5, or NIfTI that has lost its magic", "nibabel")
}

fn open_pair(header: &Header, header_file: &Input, data: &Path, options: &OpenOptions) -> Result<Dataset> {
    let array = describe(header, header_file, 0)?;
    // Voxels may start like a gzip stream, so here only the name can tell.
    let data = if has_ending(data, ".gz") { Input::open(data) } else { Input::open_plain(data) };
    dataset(header, array, data?, options)
}

fn dataset(header: &Header, mut array: RawArray, data: Input, options: &OpenOptions) -> Result<Dataset> {
    let format = if header.version2 { Format::Nifti2 } else { Format::Nifti1 };
    let has_colours = colours(header).is_some();
    let mut meta = geometry::read(header, array.shape.len() - usize::from(has_colours));
    if has_colours {
        meta.axes = meta.axes.replace('c', "q") + "c";
        meta.spacing.push(1.0);
    }
    let scale =
        array.scale.take_if(|scale| scale.may_blur_labels(array.dtype) && options.choice.wants_scaled_labels(*scale));
    let path = data.path.clone();
    Meaning { scale, ..Meaning::default() }.apply(
        &path,
        Dataset::new(format, meta, RawReader::new(data, array)?),
        options,
    )
}

/// The bytes of each voxel, if they are colours.
fn colours(header: &Header) -> Option<usize> {
    let [code] = header.get(DATATYPE);
    COLOURS.iter().find(|(known, _)| f64::from(*known) == code).map(|&(_, bytes)| bytes)
}

/// The array that `header` describes, which cannot start before `first_offset`.
fn describe(header: &Header, file: &Input, first_offset: usize) -> Result<RawArray> {
    if matches!(header.get::<1>(INTENT), [3000.0..3100.0]) {
        return Err(foreign::refusal(&file.path, "CIFTI, a matrix over surfaces and voxels", "nibabel"));
    }
    let [ndim, lengths @ ..] = header.get::<8>(DIM);
    if !(1.0..=MAX_DIMS as f64).contains(&ndim) {
        return Err(file.damaged(format!("the header claims {ndim} dimensions, where NIfTI has 1 to {MAX_DIMS}")));
    }
    let is_picture = header.get(INTENT_NAME) == PICTURE.map(f64::from) && (ndim, lengths[2]) == (3.0, 1.0);
    let lengths = &lengths[..ndim as usize - usize::from(is_picture)];
    if let Some(len) = lengths.iter().find(|&&len| len < 1.0) {
        return Err(file.damaged(format!("the header claims a dimension of length {len}")));
    }
    let shape = lengths.iter().rev().map(|&len| len as usize).chain(colours(header)).collect();

    let [code] = header.get(DATATYPE).map(|code| code as i16);
    let known = TYPES.iter().find(|(known, _)| *known == code).map(|&(_, dtype)| dtype);
    let Some(dtype) = known.or(colours(header).map(|_| DType::U8)) else {
        let problem = match code {
            32 | 1792 | 2048 => "complex voxels are not supported; save their magnitude or their parts".into(),
            _ => format!("the NIfTI datatype {code} is not supported; save integers or reals of 8 to 64 bits"),
        };
        return Err(Error::format(&file.path, problem));
    };

    // Some writers leave the offset at 0 when the voxels follow the header directly.
    let [offset] = header.get(VOX_OFFSET).map(|offset| if offset == 0.0 { first_offset as f64 } else { offset });
    if !(first_offset as f64..u64::MAX as f64).contains(&offset) {
        return Err(file.damaged(format!("the header claims that the voxels start at byte {offset:?}")));
    }

    let [slope, intercept] = header.get(SCALE).map(|number| if number.is_finite() { number } else { 0.0 });
    let is_scaled = slope != 0.0 && (slope, intercept) != (1.0, 0.0) && colours(header).is_none();
    let scale = is_scaled.then_some(Scale { slope, intercept });
    Ok(RawArray { dtype, shape, offset: offset as u64, big_endian: header.big_endian, fortran_order: false, scale })
}

/// `path` with its extension replaced, in capitals if its own is.
fn partner(path: &Path, extension: &str) -> PathBuf {
    let capitals = path.extension().is_some_and(|own| own.to_ascii_uppercase() == own);
    path.with_extension(if capitals { extension.to_uppercase() } else { extension.into() })
}

/// The other file of a pair, either of which may be gzipped.
fn find_partner(path: &Path, extension: &str) -> Option<PathBuf> {
    let gzipped = has_ending(path, ".gz");
    let bare = if gzipped { path.with_extension("") } else { path.into() };
    let mut extensions = [extension.to_owned(), format!("{extension}.gz")];
    extensions.rotate_left(gzipped.into());
    let spellings = |e: &String| [partner(&bare, e), bare.with_extension(e), bare.with_extension(e.to_uppercase())];
    extensions.iter().flat_map(spellings).find(|candidate| candidate.is_file())
}

/// The file that makes a pair with `path`, going by their names.
pub(crate) fn other_half(path: &Path) -> Option<PathBuf> {
    let named = |own: &str| has_ending(path, own) || has_ending(path, &format!("{own}.gz"));
    let (_, other) = [(".hdr", "img"), (".img", "hdr")].into_iter().find(|(own, _)| named(own))?;
    find_partner(path, other)
}

pub(crate) fn stored_type(target: &Target<'_>) -> DType {
    match target.dtype {
        DType::Bool => DType::U8,
        DType::F16 => DType::F32,
        dtype => dtype,
    }
}

pub(crate) fn create(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    arrange::create(target, &geometry::letters(&target.meta.axes), write_single)
}

pub(crate) fn create_pair(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    arrange::create(target, &geometry::letters(&target.meta.axes), write_pair)
}

fn write_single(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    let (header, stored) = header_for(target, false)?;
    let staged = StagedFile::create(target.path, target.options)?;
    Ok(Box::new(RawWriter::new(staged, &header, stored, target.shape, has_ending(target.path, ".gz"))?))
}

/// Whether `path` is a header of NIfTI or Analyze whose voxels are in a file of their own.
fn is_header_of_pair(path: &Path) -> bool {
    let header = Input::open(path).and_then(|input| input.head(HEAD)).ok().and_then(|head| Header::parse(&head));
    header.is_some_and(|header| header.is_paired() != Some(false))
}

fn write_pair(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    let (header, stored) = header_for(target, true)?;
    let [header_path, data_path] = ["hdr", "img"].map(|extension| {
        if has_ending(target.path, extension) { target.path.into() } else { partner(target.path, extension) }
    });
    let is_paired = data_path.exists() && is_header_of_pair(&header_path);
    let stage = |path: &Path| match path == target.path {
        true => StagedFile::create(path, target.options),
        false => StagedFile::other_half(path, target.path, is_paired, target.options),
    };
    let mut header_file = stage(&header_path)?;
    header_file.write_all(&header).map_err(|error| Error::io(header_file.path(), error))?;
    Ok(Box::new(RawWriter::new(stage(&data_path)?, &[], stored, target.shape, false)?.with_detached(header_file)))
}

/// The header's bytes, and the type in which the voxels are stored.
fn header_for(target: &Target<'_>, paired: bool) -> Result<(Vec<u8>, DType)> {
    let Target { path, dtype, shape, meta, .. } = *target;
    let stored = dtype;
    let code = TYPES.iter().find(|(_, known)| *known == stored).map(|(code, _)| *code);
    let Some(code) = code.filter(|_| (1..=MAX_DIMS).contains(&shape.len()) && !shape.contains(&0)) else {
        let rule = format!("NIfTI has 1 to {MAX_DIMS} axes, none of them empty");
        return Err(Error::argument("path", format!("{path:?} cannot hold {shape:?} of {dtype}: {rule}; write .npy")));
    };
    let too_long = shape.iter().any(|&len| len > i16::MAX as usize);
    let mut header = Header::new(too_long || Geometry::of(meta).is_some_and(|source| source.version2), paired);

    let mut dim = [1.0; 8];
    dim[0] = shape.len() as f64;
    dim[1..].iter_mut().zip(shape.iter().rev()).for_each(|(field, &len)| *field = len as f64);
    header.set(DIM, &dim);
    header.set(DATATYPE, &[code.into()]);
    header.set(BITPIX, &[8.0 * stored.size() as f64]);
    header.set(VOX_OFFSET, &[if paired { 0.0 } else { header.padded_size() as f64 }]);
    header.set(SCALE, &[1.0, 0.0]);
    // ITK would take a single slice of vectors for a picture, which has no place in a scan.
    if meta.axes.starts_with('c') && shape[0] > 1 && (meta.affine.is_none() || shape[1..3] != [1, 1]) {
        header.set(INTENT, &[VECTOR]);
    }
    if geometry::is_upright_picture(meta) {
        header.set(DIM, &[3.0]);
        header.set(INTENT_NAME, &PICTURE.map(f64::from));
        let spacing = [&[1.0], &meta.spacing[..]].concat();
        geometry::write(&mut header, &Meta { axes: "zyx".into(), spacing, dimensions: None, ..meta.clone() });
    } else {
        geometry::write(&mut header, meta);
    }
    Ok((header.into_bytes(), stored))
}
