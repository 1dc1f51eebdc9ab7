//! PNG, with palettes and depths below 8 bits expanded as libpng does, unless it is opened as labels.

use std::io::{BufRead, Seek};

use png::{BitDepth, ColorType, OutputInfo, Transformations};
use voxlane::{Array, DType, Error, Result};

use super::{Whole, animation, layout, stream_from};
use crate::input::Input;
use crate::memory::Buffer;
use crate::raw::swap_bytes;
use crate::tiff::unpack;
use crate::{Dataset, Format, OpenOptions, gzip};

pub(super) const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

fn damaged(input: &Input, error: png::DecodingError) -> Error {
    match error {
        png::DecodingError::IoError(error) => input.error(error),
        other => input.damaged(format!("the PNG cannot be decoded ({other})")),
    }
}

/// What the pixels are decoded to.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Pixels {
    /// Whether they are the stored indices or grey levels.
    pub are_labels: bool,
    pub dtype: DType,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

/// A PNG that has been read up to a frame.
pub(super) struct Frames<R: BufRead + Seek> {
    pub reader: png::Reader<R>,
    pub pixels: Pixels,
}

impl<R: BufRead + Seek> Frames<R> {
    pub fn new(input: &Input, bytes: R, are_labels: bool) -> Result<Self> {
        let mut decoder = png::Decoder::new(bytes);
        decoder.set_transformations(if are_labels { Transformations::IDENTITY } else { Transformations::EXPAND });
        decoder.set_ignore_text_chunk(true);
        decoder.set_ignore_iccp_chunk(true);
        let info = decoder.read_header_info().map_err(|error| damaged(input, error))?;
        let [height, width] = [info.height, info.width].map(|len| len as usize);
        let bits = height as u128 * width as u128 * info.bits_per_pixel() as u128;
        input.check_holds(bits / 8 / gzip::MAX_RATIO, &format!("{height} by {width} pixels"))?;
        let reader = decoder.read_info().map_err(|error| damaged(input, error))?;
        let (colour, depth) = reader.output_color_type();
        let dtype = if depth == BitDepth::Sixteen { DType::U16 } else { DType::U8 };
        Ok(Self { reader, pixels: Pixels { are_labels, dtype, height, width, channels: colour.samples() } })
    }

    /// The same for a file that was opened before.
    pub fn again(input: &Input, bytes: R, pixels: Pixels) -> Result<Self> {
        let frames = Self::new(input, bytes, pixels.are_labels)?;
        if frames.pixels == pixels { Ok(frames) } else { Err(crate::changes::changed(&input.path)) }
    }

    /// Whether the stored numbers differ from those that are shown.
    fn has_labels(&self) -> bool {
        let info = self.reader.info();
        let is_expanded = (info.bit_depth as u8) < 8 || info.trns.is_some();
        info.color_type == ColorType::Indexed || (info.color_type == ColorType::Grayscale && is_expanded)
    }

    /// Decodes the next frame into the top left corner of `array`, which has the size of the whole picture.
    pub fn next(&mut self, input: &Input, array: &mut Array) -> Result<OutputInfo> {
        let Pixels { height, width, .. } = self.pixels;
        let bits = self.reader.output_color_type().1 as usize;
        let row_bytes = array.as_bytes().len() / height;
        let frame = self.reader.next_frame(array.as_bytes_mut()).map_err(|error| damaged(input, error))?;
        // The rows of an interlaced frame are as far apart as those of the whole picture.
        let stride = if self.reader.info().interlaced {
            (width * self.pixels.channels * bits).div_ceil(8)
        } else {
            frame.line_size
        };
        if stride != row_bytes || bits < 8 {
            let mut stored = Buffer::zeros(frame.line_size).map_err(|error| input.error(error))?;
            for y in (0..frame.height as usize).rev() {
                stored.copy_from_slice(&array.as_bytes()[y * stride..][..frame.line_size]);
                let row = &mut array.as_bytes_mut()[y * row_bytes..];
                match bits {
                    ..8 => unpack(&stored, bits, &mut row[..frame.width as usize], 1),
                    _ => row[..stored.len()].copy_from_slice(&stored),
                }
            }
        }
        swap(array);
        Ok(frame)
    }
}

/// Converts between PNG's byte order and this machine's.
pub(super) fn swap(array: &mut Array) {
    if cfg!(target_endian = "little") {
        let size = array.dtype().size();
        swap_bytes(array.as_bytes_mut(), size);
    }
}

pub(super) fn open(input: Input, options: &OpenOptions) -> Result<Dataset> {
    let mut frames = Frames::new(&input, stream_from(&input, 0), false)?;
    if frames.has_labels() && options.choice.wants_labels() {
        frames = Frames::new(&input, stream_from(&input, 0), true)?;
    }
    let pixels = frames.pixels;
    let count = frames.reader.info().animation_control.map_or(1, |control| control.num_frames);
    drop(frames);
    if count > 1 {
        return animation::open(input, pixels, count as usize, &options.stop);
    }
    let (shape, meta) = layout(pixels.height, pixels.width, pixels.channels);
    let fill = Box::new(move |input: &Input, array: &mut Array, _: &_| fill(input, pixels, array));
    Whole { input, dtype: pixels.dtype, shape, fill }.into_dataset(Format::Png, meta)
}

fn fill(input: &Input, pixels: Pixels, array: &mut Array) -> Result<()> {
    let frame = Frames::again(input, stream_from(input, 0), pixels)?.next(input, array)?;
    if [frame.height, frame.width].map(|len| len as usize) != [pixels.height, pixels.width] {
        return Err(input.damaged("the PNG's first frame does not fill the picture"));
    }
    Ok(())
}
