//! What one DICOM file says about its frames.

use std::ops::Range;
use std::path::{Path, PathBuf};

use dicom_core::Tag;
use dicom_dictionary_std::tags;
use voxlane::{DType, Error, Result};

use super::codecs::Codec;
use super::elements::{Elements, MAX_FRAMES, PixelData, Values};
use crate::input::damaged;
use crate::meta::{Vector, normal, valid_step};
use crate::stop::Stop;

/// The size and type of a frame.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub rows: usize,
    pub columns: usize,
    pub samples: usize,
    /// The type of the cells that hold the stored numbers.
    pub dtype: DType,
    /// How many bits of a cell are the number, and how many lie below them.
    pub bits: u32,
    pub shift: u32,
    /// Whether each colour has a plane of its own.
    pub planar: bool,
    /// Whether the stored colours are red, green and blue.
    pub is_rgb: bool,
    /// Whether cells of 8 bits are swapped in pairs.
    pub swapped_pairs: bool,
}

impl Grid {
    pub fn bytes(&self) -> u64 {
        self.rows as u64 * self.columns as u64 * self.samples as u64 * self.dtype.size() as u64
    }
}

pub(super) struct Frame {
    /// The stretches of the file that hold it.
    pub parts: Vec<Range<u64>>,
    /// The centre of its first pixel, in LPS.
    pub position: Option<Vector>,
    /// The directions of x and y, in LPS.
    pub orientation: Option<[Vector; 2]>,
    /// Along y and x.
    pub spacing: Option<[f64; 2]>,
    pub slope: f64,
    pub intercept: f64,
}

pub(super) struct Scan {
    pub path: PathBuf,
    pub codec: Codec,
    pub big_endian: bool,
    pub deflated: Option<u64>,
    pub grid: Grid,
    pub series: Option<String>,
    /// The series as people know it.
    pub title: String,
    pub instance: Option<f64>,
    /// The distance between slices that the file states.
    pub slice_step: Option<f64>,
    /// The milliseconds between the frames of a film.
    pub frame_time: Option<f64>,
    pub frames: Vec<Frame>,
}

/// The finite numbers of a value that is text.
fn numbers(values: &Values, tag: Tag) -> Option<Vec<f64>> {
    let number = |word: &str| word.trim().parse().ok().filter(|number: &f64| number.is_finite());
    values.text(tag)?.split('\\').map(number).collect()
}

/// The `N` numbers of a value in the first of `places` that has them.
fn first<const N: usize>(places: &[&Values], tag: Tag) -> Option<[f64; N]> {
    places.iter().find_map(|values| numbers(values, tag)?.try_into().ok())
}

impl Scan {
    /// `None` if the file holds no image, like a report or DICOMDIR.
    pub fn read(path: &Path, stop: &Stop) -> Result<Option<Self>> {
        let elements = Elements::read(path, stop)?;
        let Elements { top, shared, per_frame, .. } = &elements;
        let Some(pixels) = &elements.pixels else {
            let has_size = top.bytes(tags::ROWS).is_some();
            return if has_size { Err(damaged(path, "the image has no pixels")) } else { Ok(None) };
        };
        let is_native = matches!(pixels, PixelData::Native { .. });
        let codec = if is_native { Codec::Native } else { Codec::of(path, &elements.syntax)? };
        let grid = grid(path, &elements, codec)?;
        let count = top.text(tags::NUMBER_OF_FRAMES).unwrap_or("1".into());
        let count = (count.parse::<usize>().ok().filter(|&count| count <= MAX_FRAMES))
            .ok_or_else(|| damaged(path, format!("the header claims {count:.20} frames")))?;
        let size = grid.bytes().next_multiple_of(if grid.swapped_pairs { 2 } else { 1 });
        if count > 1 && size != grid.bytes() {
            return Err(Error::format(
                path,
                "big-endian frames of an odd size are not supported; save them as little-endian",
            ));
        }
        let parts = split(pixels, count.max(1), size, codec).map_err(|problem| damaged(path, problem))?;

        let none = Values::default();
        let group = |index: usize| [per_frame.get(index).unwrap_or(&none), shared, top];
        let step = |tag| first(&group(0), tag).and_then(|[step]| valid_step(step.abs()));
        // These are the same for every frame, and may be long.
        let offsets = numbers(top, tags::GRID_FRAME_OFFSET_VECTOR).filter(|offsets| offsets.len() == parts.len());
        let common = Placement::read(path, &[shared, top])?;
        let mut frames = Vec::new();
        for (index, parts) in parts.into_iter().enumerate() {
            let own = per_frame.get(index).map_or(Ok(Placement::default()), |own| Placement::read(path, &[own]))?;
            let orientation = own.orientation.or(common.orientation);
            let moved = || match &offsets {
                Some(offsets) => {
                    let (start, [x, y]) = (common.position?, orientation?);
                    Some([0, 1, 2].map(|i| start[i] + normal(x, y)[i] * (offsets[index] - offsets[0])))
                }
                None => common.position.filter(|_| index == 0),
            };
            let (position, spacing) = (own.position.or_else(moved), own.spacing.or(common.spacing));
            let slope = own.slope.or(common.slope).filter(|&slope| slope != 0.0).unwrap_or(1.0);
            let intercept = own.intercept.or(common.intercept).unwrap_or(0.0);
            frames.push(Frame { parts, position, orientation, spacing, slope, intercept });
        }
        let title = [tags::SERIES_NUMBER, tags::SERIES_DESCRIPTION].map(|tag| top.text(tag).unwrap_or_default());
        Ok(Some(Self {
            path: path.into(),
            codec,
            big_endian: elements.big_endian,
            deflated: elements.deflated,
            grid,
            series: top.text(tags::SERIES_INSTANCE_UID),
            title: format!("{:.12} {:.64}", title[0], title[1]).trim().into(),
            instance: first(&[top], tags::INSTANCE_NUMBER).map(|[number]| number),
            slice_step: step(tags::SPACING_BETWEEN_SLICES).or(step(tags::SLICE_THICKNESS)),
            frame_time: step(tags::FRAME_TIME),
            frames,
        }))
    }
}

/// What a file or a frame says about where its pixels are and what they mean.
#[derive(Default)]
struct Placement {
    position: Option<Vector>,
    orientation: Option<[Vector; 2]>,
    spacing: Option<[f64; 2]>,
    slope: Option<f64>,
    intercept: Option<f64>,
}

impl Placement {
    fn read(path: &Path, places: &[&Values]) -> Result<Self> {
        // Passing over a garbled rescale would give wrong values without a word.
        let scale = |tag| match (first(places, tag), places.iter().find_map(|values| values.text(tag))) {
            (None, Some(text)) => Err(damaged(path, format!("the rescale {tag} is \"{text:.20}\", not a number"))),
            (number, _) => Ok(number.map(|[number]| number)),
        };
        let orientation =
            first(places, tags::IMAGE_ORIENTATION_PATIENT).map(|[a, b, c, d, e, f]| [[a, b, c], [d, e, f]]);
        let spacing = |tag| first(places, tag).filter(|steps: &[f64; 2]| steps.iter().all(|&step| step > 0.0));
        Ok(Self {
            position: first(places, tags::IMAGE_POSITION_PATIENT),
            orientation: orientation.filter(|&[x, y]| normal(x, y).iter().all(|value| value.is_finite())),
            spacing: spacing(tags::PIXEL_SPACING).or(spacing(tags::IMAGER_PIXEL_SPACING)),
            slope: scale(tags::RESCALE_SLOPE)?.or(scale(tags::DOSE_GRID_SCALING)?),
            intercept: scale(tags::RESCALE_INTERCEPT)?,
        })
    }
}

fn grid(path: &Path, elements: &Elements, codec: Codec) -> Result<Grid> {
    let short = |tag| {
        let bytes = *elements.top.bytes(tag)?.first_chunk()?;
        Some(u32::from(if elements.big_endian { u16::from_be_bytes(bytes) } else { u16::from_le_bytes(bytes) }))
    };
    let needed = |tag, name: &str| {
        short(tag).filter(|&number| number > 0).ok_or_else(|| damaged(path, format!("the header gives no {name}")))
    };
    let (rows, columns) = (needed(tags::ROWS, "Rows")? as usize, needed(tags::COLUMNS, "Columns")? as usize);
    let (allocated, samples) =
        (needed(tags::BITS_ALLOCATED, "BitsAllocated")?, short(tags::SAMPLES_PER_PIXEL).unwrap_or(1));
    let unsupported =
        |what: String| Error::format(path, format!("{what} not supported; convert the file to NIfTI or TIFF"));
    let is_float = matches!(elements.pixels, Some(PixelData::Native { is_float: true, .. }));
    let dtype = match (allocated, is_float, short(tags::PIXEL_REPRESENTATION) == Some(1)) {
        (8, false, false) => DType::U8,
        (8, false, true) => DType::I8,
        (16, false, false) => DType::U16,
        (16, false, true) => DType::I16,
        (32, false, false) => DType::U32,
        (32, false, true) => DType::I32,
        (32, true, _) => DType::F32,
        (64, true, _) => DType::F64,
        _ => return Err(unsupported(format!("pixels with BitsAllocated {allocated} are"))),
    };
    if !(1..=4).contains(&samples) {
        return Err(unsupported(format!("{samples} samples per pixel are")));
    }
    let colours = elements.top.text(tags::PHOTOMETRIC_INTERPRETATION).unwrap_or_default();
    if codec == Codec::Native && (colours.ends_with("_422") || colours.ends_with("_420")) {
        return Err(unsupported(format!("the subsampled colours {colours:.20} are")));
    }
    let bits = short(tags::BITS_STORED).filter(|_| !is_float).unwrap_or(allocated);
    if !(1..=allocated).contains(&bits) {
        return Err(damaged(path, format!("the header claims {bits} stored bits in cells of {allocated}")));
    }
    // A codec delivers the numbers themselves, whatever the high bit is said to be.
    let high = short(tags::HIGH_BIT).filter(|&high| high < allocated && codec != Codec::Jpeg);
    let shift = high.map_or(0, |high| (high + 1).saturating_sub(bits));
    let planar = codec == Codec::Native && short(tags::PLANAR_CONFIGURATION) == Some(1);
    let (is_rgb, swapped_pairs) =
        (colours == "RGB", elements.swapped_words && allocated == 8 && codec == Codec::Native);
    Ok(Grid { rows, columns, samples: samples as usize, dtype, bits, shift, planar, is_rgb, swapped_pairs })
}

/// The stretches of the file that hold each of `count` frames of `size` bytes, or why there are none.
fn split(
    pixels: &PixelData,
    count: usize,
    size: u64,
    codec: Codec,
) -> std::result::Result<Vec<Vec<Range<u64>>>, String> {
    let frames: Vec<Vec<Range<u64>>> = match pixels {
        PixelData::Native { bytes, .. } => {
            let (needed, len) = (size * count as u64, bytes.end - bytes.start);
            if needed > len {
                return Err(format!("the header claims {needed} bytes of pixels, but there are {len}"));
            }
            let starts = (0..count as u64).map(|frame| bytes.start + frame * size);
            return Ok(starts.map(|start| std::iter::once(start..start + size).collect()).collect());
        }
        PixelData::Encapsulated(_, fragments) if count == 1 => vec![fragments.clone()],
        PixelData::Encapsulated(_, fragments) if count == fragments.len() => {
            fragments.chunks(1).map(Vec::from).collect()
        }
        PixelData::Encapsulated(table, fragments) => {
            let starts = table.as_chunks::<4>().0.iter().map(|&offset| u64::from(u32::from_le_bytes(offset)));
            let starts: std::collections::HashSet<u64> = starts.collect();
            let is_same = |_: &Range<u64>, next: &Range<u64>| !starts.contains(&(next.start - fragments[0].start));
            fragments.chunk_by(is_same).map(Vec::from).collect()
        }
    };
    if frames.len() != count {
        return Err(format!("the header claims {count} frames, but {} are marked in the pixels", frames.len()));
    }
    let mut lens = frames.iter().map(|parts| parts.iter().map(|part| part.end - part.start).sum::<u64>());
    match lens.find(|&len| !codec.can_hold(len, size)) {
        Some(len) => Err(format!("the header claims frames of {size} bytes, which {len} compressed bytes cannot be")),
        None => Ok(frames),
    }
}
