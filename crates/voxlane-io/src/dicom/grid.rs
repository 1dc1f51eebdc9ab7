//! The size and type of a file's frames, and where each is stored.

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::path::Path;

use dicom_dictionary_std::tags;
use voxlane::{DType, Error, Result};

use super::Checked;
use super::codecs::{Codec, DECOMPRESS};
use super::elements::{Elements, Fragment, PixelData};
use crate::input::damaged;
use crate::memory::Buffer;
use crate::raw::swap_bytes;

/// What the samples of a pixel are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Colours {
    Rgb,
    /// Luminance and chrominance over the whole range.
    Ybr,
    Palette,
    /// Grey, or colours that stay as the codec gives them.
    Other,
}

/// How uncompressed samples are ordered.
#[derive(Clone, Copy, PartialEq)]
enum Packing {
    Pixels,
    /// Each colour has a plane of its own.
    Planes,
    /// Two pixels share their chrominance.
    Pairs,
    /// Eight pixels share a byte, from its lowest bit on.
    Bits,
}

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
    pub colours: Colours,
    packing: Packing,
    /// So many bytes are reversed at a time in a big-endian file.
    swapped: usize,
}

/// Where a frame is stored.
#[derive(Clone)]
pub(super) struct Extent {
    /// The stretches of the file that hold it.
    pub parts: Vec<Range<u64>>,
    /// The bits at their start that belong to the frame before.
    pub lead: usize,
}

fn cell_type(allocated: u32, is_float: bool, is_signed: bool) -> Option<DType> {
    match (allocated, is_float, is_signed) {
        (1, false, _) | (8, false, false) => Some(DType::U8),
        (8, false, true) => Some(DType::I8),
        (16, false, false) => Some(DType::U16),
        (16, false, true) => Some(DType::I16),
        (32, false, false) => Some(DType::U32),
        (32, false, true) => Some(DType::I32),
        (32, true, _) => Some(DType::F32),
        (64, true, _) => Some(DType::F64),
        _ => None,
    }
}

fn colours(name: &str, samples: u32, dtype: DType, codec: Codec) -> Option<Colours> {
    match (name, samples) {
        ("PALETTE COLOR", 1) => (dtype.size() <= 2).then_some(Colours::Palette),
        ("RGB", _) => Some(Colours::Rgb),
        ("YBR_FULL" | "YBR_FULL_422", 3) => matches!(dtype, DType::U8 | DType::U16).then_some(Colours::Ybr),
        ("YBR_ICT" | "YBR_RCT", 3) if codec == Codec::Jpeg2000 => Some(Colours::Other),
        (_, 2..) if name.starts_with("YBR") || name == "HSV" => None,
        _ => Some(Colours::Other),
    }
}

impl Grid {
    pub fn read(path: &Path, elements: &Elements, codec: Codec) -> Result<Self> {
        let short = |tag| elements.top.number(tag).map(|number| number as u32);
        let needed = |tag, name: &str| {
            short(tag).filter(|&number| number > 0).ok_or_else(|| damaged(path, format!("the header gives no {name}")))
        };
        let unsupported =
            |what: String| Error::format(path, format!("{what} not supported; convert the file to NIfTI or TIFF"));
        let (rows, columns) = (needed(tags::ROWS, "Rows")? as usize, needed(tags::COLUMNS, "Columns")? as usize);
        let allocated = needed(tags::BITS_ALLOCATED, "BitsAllocated")?;
        let is_float = matches!(elements.pixels, Some(PixelData::Native { is_float: true, .. }));
        let dtype = cell_type(allocated, is_float, short(tags::PIXEL_REPRESENTATION) == Some(1))
            .ok_or_else(|| unsupported(format!("pixels with BitsAllocated {allocated} are")))?;
        let samples = short(tags::SAMPLES_PER_PIXEL).unwrap_or(1);
        if !(1..=4).contains(&samples) {
            return Err(unsupported(format!("{samples} samples per pixel are")));
        }
        if allocated == 1 && codec == Codec::Rle {
            return Err(Error::format(path, format!("RLE of single bits is not supported; {DECOMPRESS}")));
        }
        let name = elements.top.text(tags::PHOTOMETRIC_INTERPRETATION).unwrap_or_default();
        let colours = colours(&name, samples, dtype, codec)
            .ok_or_else(|| unsupported(format!("the colours {name:.20} in {samples} samples of {dtype} are")))?;
        let bits = short(tags::BITS_STORED).filter(|_| !is_float).unwrap_or(allocated);
        if !(1..=allocated).contains(&bits) {
            return Err(damaged(path, format!("the header claims {bits} stored bits in cells of {allocated}")));
        }
        // The JPEG family delivers the numbers themselves, whatever the high bit is said to be.
        let high = short(tags::HIGH_BIT).filter(|&high| high < allocated && (codec.is_plain() || codec == Codec::Rle));
        let packing = match short(tags::PLANAR_CONFIGURATION) {
            _ if !codec.is_plain() => Packing::Pixels,
            _ if allocated == 1 => Packing::Bits,
            _ if colours == Colours::Ybr && name.ends_with("_422") => Packing::Pairs,
            Some(1) if samples > 1 => Packing::Planes,
            _ => Packing::Pixels,
        };
        if packing == Packing::Pairs && columns % 2 == 1 {
            return Err(damaged(path, format!("the header claims {columns} columns of pixels that come in pairs")));
        }
        let swapped = if elements.big_endian { dtype.size().max(1 + usize::from(elements.swapped_words)) } else { 1 };
        let shift = high.map_or(0, |high| (high + 1).saturating_sub(bits));
        Ok(Self { rows, columns, samples: samples as usize, dtype, bits, shift, colours, packing, swapped })
    }

    /// Those of a frame's cells.
    pub fn bytes(&self) -> u64 {
        self.rows as u64 * self.columns as u64 * self.samples as u64 * self.dtype.size() as u64
    }

    /// Those of an uncompressed frame in the file.
    pub fn stored_bits(&self) -> u64 {
        match self.packing {
            Packing::Bits => self.bytes(),
            Packing::Pairs => self.bytes() / 3 * 16,
            _ => self.bytes() * 8,
        }
    }

    /// The cells of an uncompressed frame that starts `lead` bits into `stored`.
    pub fn unpack(&self, mut stored: Buffer, lead: usize) -> io::Result<Buffer> {
        let (len, size) = (self.bytes() as usize, self.dtype.size());
        swap_bytes(&mut stored, self.swapped);
        stored.drain(..lead / 8);
        stored.truncate((lead % 8 + self.stored_bits() as usize).div_ceil(8));
        if self.packing == Packing::Pixels {
            return Ok(stored);
        }
        let mut cells = Buffer::with_capacity(len + 16)?;
        match self.packing {
            Packing::Bits => {
                stored.iter().for_each(|byte| cells.extend([0, 1, 2, 3, 4, 5, 6, 7].map(|bit| (byte >> bit) & 1)));
                cells.drain(..lead % 8);
                cells.truncate(len);
            }
            Packing::Pairs => {
                for pair in stored.chunks_exact(4 * size) {
                    [0, 2, 3, 1, 2, 3].iter().for_each(|sample| cells.extend(&pair[sample * size..][..size]));
                }
            }
            _ => {
                cells.resize(len, 0);
                for (sample, plane) in stored.chunks_exact(len / self.samples).enumerate() {
                    for byte in 0..size {
                        let places = cells[sample * size + byte..].iter_mut().step_by(self.samples * size);
                        places.zip(plane[byte..].iter().step_by(size)).for_each(|(place, byte)| *place = *byte);
                    }
                }
            }
        }
        Ok(cells)
    }

    /// Where each of `count` frames is stored.
    pub fn split(&self, pixels: &PixelData, count: usize, codec: Codec) -> Checked<Vec<Extent>> {
        let frames = match pixels {
            PixelData::Native { bytes, .. } => return self.split_native(bytes, count),
            PixelData::Encapsulated(table, fragments) => split_fragments(table, fragments, count),
        };
        if frames.len() != count {
            return Err(format!("the header claims {count} frames, but {} are marked in the pixels", frames.len()));
        }
        let size = self.stored_bits().div_ceil(8);
        let extent = |fragments: &[Fragment]| {
            let parts = Vec::from_iter(fragments.iter().map(|fragment| fragment.bytes.clone()));
            match parts.iter().map(|part| part.end - part.start).sum() {
                len if codec.can_hold(len, size) => Ok(Extent { parts, lead: 0 }),
                len => Err(format!("the header claims frames of {size} bytes, which {len} compressed bytes cannot be")),
            }
        };
        frames.into_iter().map(extent).collect()
    }

    fn split_native(&self, bytes: &Range<u64>, count: usize) -> Checked<Vec<Extent>> {
        let (bits, word) = (self.stored_bits(), self.swapped as u64);
        let end_of = |frames: u64| (frames * bits).div_ceil(8).next_multiple_of(word);
        let (needed, len) = (end_of(count as u64), bytes.end - bytes.start);
        if needed > len {
            return Err(format!("the header claims {needed} bytes of pixels, but there are {len}"));
        }
        if self.packing == Packing::Pairs && len >= self.bytes() * count as u64 {
            return Err("the header claims the subsampled colours YBR_FULL_422, but the pixels have all samples".into());
        }
        let extent = |frame: u64| {
            let start = frame * bits / (8 * word) * word;
            let parts = std::iter::once(bytes.start + start..bytes.start + end_of(frame + 1)).collect();
            Extent { parts, lead: (frame * bits - 8 * start) as usize }
        };
        Ok((0..count as u64).map(extent).collect())
    }
}

/// The fragments of each frame, by the `table` of their offsets, or without one by how they start.
fn split_fragments<'a>(table: &[u8], fragments: &'a [Fragment], count: usize) -> Vec<&'a [Fragment]> {
    let offsets: HashSet<u64> = table.as_chunks().0.iter().map(|&offset| u32::from_le_bytes(offset).into()).collect();
    let starts_frame = |fragment: &Fragment| match count {
        1 => false,
        _ if count == fragments.len() => true,
        _ if offsets.is_empty() => fragment.starts_stream,
        _ => offsets.contains(&(fragment.bytes.start - fragments[0].bytes.start)),
    };
    fragments.chunk_by(|_, next| !starts_frame(next)).collect()
}
