//! The compressed forms of a frame.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use dicom_core::value::PixelFragmentSequence;
use dicom_core::{DataElement, PrimitiveValue, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::{FileMetaTableBuilder, InMemDicomObject};
use dicom_transfer_syntax_registry::{TransferSyntaxIndex, TransferSyntaxRegistry};
use voxlane::{Error, Result};

use super::scan::Grid;
use crate::memory::{Buffer, no_memory};
use crate::raw::swap_bytes;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Codec {
    Native,
    Rle,
    Jpeg,
}

impl Codec {
    /// That of encapsulated pixels in the transfer syntax `uid`.
    pub fn of(path: &Path, uid: &str) -> Result<Self> {
        match uid.strip_prefix("1.2.840.10008.1.2.") {
            Some("5") => Ok(Self::Rle),
            Some("4.50" | "4.51" | "4.57" | "4.70") => Ok(Self::Jpeg),
            _ => {
                let name = TransferSyntaxRegistry.get(uid).map_or("of this file", |syntax| syntax.name());
                Err(Error::format(path, format!("the encoding {name} ({uid:.64}) is not supported; {DECOMPRESS}")))
            }
        }
    }

    /// Whether `len` bytes can be a frame of `size` bytes. A run is at most 128 bytes in two, and JPEG takes at least
    /// a bit for each block of 64 pixels.
    pub fn can_hold(self, len: u64, size: u64) -> bool {
        size <= len.saturating_mul(if self == Self::Rle { 64 } else { 2048 }) && len <= 4 * size + (1 << 20)
    }

    /// The cells of a frame of the file `path`. Those of a codec are little-endian.
    pub fn decode(self, path: &Path, mut bytes: Buffer, grid: &Grid) -> Result<Buffer> {
        let (size, pixels) = (grid.bytes() as usize, grid.rows * grid.columns);
        match self {
            Self::Native => Ok(bytes),
            Self::Rle => {
                let mut cells = Buffer::zeros(size).map_err(|_| no_memory(path))?;
                let mut plane = Buffer::with_capacity(pixels + 128).map_err(|_| no_memory(path))?;
                let short = || Error::format(path, format!("the RLE data does not fill the frame; {DAMAGED}"));
                rle(&bytes, grid, &mut cells, &mut plane).ok_or_else(short).map(|()| cells)
            }
            Self::Jpeg => {
                // The decoder aborts if it finds no room for its copies of the frame.
                Buffer::with_capacity(4 * size).map_err(|_| no_memory(path))?;
                jpeg(std::mem::take(&mut bytes), grid).map(Buffer).map_err(|problem| Error::format(path, problem))
            }
        }
    }
}

const DECOMPRESS: &str = "decompress it first, as with `gdcmconv --raw in.dcm out.dcm`";
const DAMAGED: &str = "the file is damaged, so copy or export it again";

/// Each byte of each sample, the highest first, is a segment of runs, which is unpacked into `plane`.
fn rle(bytes: &[u8], grid: &Grid, cells: &mut [u8], plane: &mut Vec<u8>) -> Option<()> {
    let header: Vec<usize> =
        bytes.get(..64)?.as_chunks::<4>().0.iter().map(|&word| u32::from_le_bytes(word) as usize).collect();
    let (size, pixels) = (grid.dtype.size(), grid.rows * grid.columns);
    let count = grid.samples * size;
    let starts = header.get(1..=count).filter(|_| header[0] == count)?;
    for (segment, &start) in starts.iter().enumerate() {
        let mut rest = bytes.get(start..starts.get(segment + 1).copied().unwrap_or(bytes.len()))?;
        plane.clear();
        while plane.len() < pixels {
            match usize::from(*rest.split_off_first()?) {
                code @ ..128 => plane.extend_from_slice(rest.split_off(..code + 1)?),
                128 => {}
                code => plane.resize(plane.len() + 257 - code, *rest.split_off_first()?),
            }
        }
        let place = segment / size * size + (size - 1 - segment % size);
        cells[place..].iter_mut().step_by(count).zip(&*plane).for_each(|(cell, byte)| *cell = *byte);
    }
    Some(())
}

/// Whether a JPEG stream is lossless, its bits per sample, and its rows, columns and samples.
fn jpeg_frame(bytes: &[u8]) -> Option<(bool, u8, [usize; 3])> {
    let mut rest = bytes.strip_prefix(&[0xff, 0xd8])?;
    loop {
        let pair = |high: u8, low: u8| usize::from(u16::from_be_bytes([high, low]));
        rest = match *rest {
            [0xff, 0xff, ..] => &rest[1..],
            [0xff, kind @ 0xc0..=0xc3, _, _, bits, a, b, c, d, samples, ..] => {
                return Some((kind == 0xc3, bits, [pair(a, b), pair(c, d), samples.into()]));
            }
            [0xff, 0xc4 | 0xdb | 0xdd | 0xe0..=0xef | 0xfe, high, low, ..] => rest.get(2 + pair(high, low)..)?,
            _ => return None,
        };
    }
}

fn jpeg(mut bytes: Vec<u8>, grid: &Grid) -> std::result::Result<Vec<u8>, String> {
    // The decoder allocates what the stream claims, so that must agree with the file's header first.
    let fits = |(_, bits, size): &(bool, u8, [usize; 3])| {
        *size == [grid.rows, grid.columns, grid.samples] && usize::from(*bits) <= 8 * grid.dtype.size().min(2)
    };
    let (lossless, bits, _) =
        jpeg_frame(&bytes).filter(fits).ok_or_else(|| format!("the JPEG data does not match the header; {DAMAGED}"))?;
    if !lossless && bits != 8 {
        return Err(format!("the encoding lossy JPEG of {bits} bits is not supported; {DECOMPRESS}"));
    }
    // The decoder fills a stream that ends early with grey.
    if !bytes.windows(2).rev().any(|marker| marker == [0xff, 0xd9]) {
        return Err(format!("the JPEG data ends early; {DAMAGED}"));
    }
    // The decoder does not start its predictions afresh at a restart marker.
    if lossless && bytes.windows(6).any(|marker| marker[..4] == [0xff, 0xdd, 0, 4] && marker[4..] != [0, 0]) {
        return Err(format!("the encoding lossless JPEG with restart markers is not supported; {DECOMPRESS}"));
    }
    if grid.is_rgb {
        // Adobe's marker for "no colour transform", without which a stream that says nothing is taken as YCbCr.
        bytes.splice(2..2, *b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\0");
    }
    let size = if bits == 8 { 1 } else { 2 };
    let short = |tag, number: usize| DataElement::new(tag, VR::US, PrimitiveValue::from(number as u16));
    let object = InMemDicomObject::from_element_iter([
        short(tags::ROWS, grid.rows),
        short(tags::COLUMNS, grid.columns),
        short(tags::SAMPLES_PER_PIXEL, grid.samples),
        short(tags::BITS_ALLOCATED, 8 * size),
        DataElement::new(tags::PIXEL_DATA, VR::OB, PixelFragmentSequence::new_fragments(vec![bytes])),
    ]);
    // One decoder serves every JPEG syntax.
    let uid = uids::JPEG_LOSSLESS_SV1;
    let meta = FileMetaTableBuilder::new().transfer_syntax(uid);
    let meta = meta.media_storage_sop_class_uid("1").media_storage_sop_instance_uid("1").build();
    let object = object.with_exact_meta(meta.expect("the required fields are set"));
    let decoder = TransferSyntaxRegistry.get(uid).and_then(|syntax| syntax.pixel_data_reader());
    let decoder = decoder.expect("the registry is built with JPEG");
    let mut samples = Vec::new();
    if !catch_unwind(AssertUnwindSafe(|| decoder.decode_frame(&object, 0, &mut samples).is_ok())).unwrap_or(false) {
        return Err(format!("the JPEG data cannot be decoded; if the file is not damaged, {DECOMPRESS}"));
    }
    if cfg!(target_endian = "big") {
        swap_bytes(&mut samples, size);
    }
    if size == grid.dtype.size() {
        return Ok(samples);
    }
    let resized =
        |sample: &[u8]| [sample[0], sample.get(1).copied().unwrap_or(0), 0, 0].into_iter().take(grid.dtype.size());
    Ok(samples.chunks_exact(size).flat_map(resized).collect())
}
