//! The stored forms of a frame, and how each becomes cells.

use std::io::Read;
use std::path::Path;

use dicom_transfer_syntax_registry::{TransferSyntaxIndex, TransferSyntaxRegistry};
use flate2::read::DeflateDecoder;
use voxlane::{Error, Result};

use super::grid::{Colours, Grid};
use super::{jpeg, jpeg_ls};
use crate::jpeg2000::Codestream;
use crate::memory::{Buffer, no_memory};

pub(super) const DECOMPRESS: &str = "decompress it first, as with `gdcmconv --raw in.dcm out.dcm`";
/// JPEG-LS and JPEG 2000 code a blank frame in a few bytes. One is believed up to this size.
const BLANK: u64 = 128 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Codec {
    Native,
    Deflate,
    Rle,
    Jpeg,
    JpegLs,
    Jpeg2000,
}

/// A frame's samples, pixel by pixel and little-endian.
pub(super) struct Cells {
    pub bytes: Buffer,
    /// How many bits of a cell are the number.
    pub bits: u32,
    /// Whether the samples are luminance and chrominance still.
    pub is_ybr: bool,
}

impl Codec {
    /// That of encapsulated pixels in the transfer syntax `uid`.
    pub fn of(path: &Path, uid: &str) -> Result<Self> {
        match uid.strip_prefix("1.2.840.10008.1.2.") {
            Some("1.98") => Ok(Self::Native),
            Some("8.1") => Ok(Self::Deflate),
            Some("5") => Ok(Self::Rle),
            Some("4.50" | "4.51" | "4.57" | "4.70") => Ok(Self::Jpeg),
            Some("4.80" | "4.81") => Ok(Self::JpegLs),
            Some("4.90" | "4.91" | "4.201" | "4.202" | "4.203") => Ok(Self::Jpeg2000),
            _ => {
                let name = TransferSyntaxRegistry.get(uid).map_or("of this file", |syntax| syntax.name());
                Err(Error::format(path, format!("the encoding {name} ({uid:.64}) is not supported; {DECOMPRESS}")))
            }
        }
    }

    /// Whether it holds the bytes that an uncompressed frame has.
    pub fn is_plain(self) -> bool {
        matches!(self, Self::Native | Self::Deflate)
    }

    /// Whether `len` bytes can be a frame of `size` bytes. A run is at most 128 bytes in two, and JPEG takes at least
    /// a bit for each block of 64 pixels.
    pub fn can_hold(self, len: u64, size: u64) -> bool {
        let most = match self {
            Self::Native => len,
            Self::Rle => len.saturating_mul(64),
            Self::Deflate | Self::Jpeg => len.saturating_mul(2048),
            Self::JpegLs | Self::Jpeg2000 => len.saturating_mul(2048).max(BLANK),
        };
        size <= most && len <= 4 * size + (1 << 20)
    }

    /// The cells of a frame of the file `path`, which starts `lead` bits into `stored`.
    pub fn decode(self, path: &Path, stored: Buffer, lead: usize, grid: &Grid) -> Result<Cells> {
        let zeros = |len: usize| Buffer::zeros(len).map_err(|_| no_memory(path));
        let size = grid.bytes() as usize;
        let cells = |bytes| Cells { bytes, bits: grid.bits, is_ybr: grid.colours == Colours::Ybr };
        let bad = |name: &str, problem: &str| {
            let remedy = if problem.ends_with("not supported") { DECOMPRESS } else { DAMAGED };
            Error::format(path, format!("the {name} data {problem}; {remedy}"))
        };
        match self {
            Self::Native => grid.unpack(stored, lead).map(cells).map_err(|_| no_memory(path)),
            Self::Deflate => {
                let mut bytes = zeros(grid.stored_bits().div_ceil(8) as usize)?;
                DeflateDecoder::new(&stored[..]).read_exact(&mut bytes).map_err(|_| bad("deflated", SHORT))?;
                Self::Native.decode(path, bytes, 0, grid)
            }
            Self::Rle => {
                let mut bytes = zeros(size)?;
                let mut plane = Buffer::with_capacity(grid.rows * grid.columns + 128).map_err(|_| no_memory(path))?;
                rle(&stored, grid, &mut bytes, &mut plane).ok_or_else(|| bad("RLE", SHORT))?;
                Ok(cells(bytes))
            }
            Self::Jpeg => {
                // The decoder aborts if it finds no room for its copies of the frame.
                Buffer::with_capacity(4 * size).map_err(|_| no_memory(path))?;
                jpeg::decode(&stored, grid).map_err(|problem| bad("JPEG", problem))
            }
            Self::JpegLs => {
                let mut bytes = zeros(size)?;
                let bits = jpeg_ls::decode(&stored, grid, &mut bytes).map_err(|problem| bad("JPEG-LS", problem))?;
                Ok(Cells { bits, ..cells(bytes) })
            }
            Self::Jpeg2000 => {
                let bad = |problem| bad("JPEG 2000", problem);
                let stream = Codestream::new(&stored, [grid.rows, grid.columns, grid.samples]).map_err(bad)?;
                if stream.bits as usize > 8 * grid.dtype.size() {
                    return Err(bad("has more bits than the header"));
                }
                let mut bytes = zeros(size)?;
                stream.decode(&mut bytes, grid.dtype.size()).map_err(bad)?;
                Ok(Cells {
                    bytes,
                    bits: stream.bits,
                    is_ybr: grid.colours == Colours::Ybr && !stream.transforms_colours,
                })
            }
        }
    }
}

const DAMAGED: &str = "the file is damaged, so copy or export it again";
const SHORT: &str = "does not fill the frame";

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
