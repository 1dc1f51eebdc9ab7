//! JPEG, as grey or RGB.

use std::io::{BufRead, Cursor, Seek};

use voxlane::{Array, DType, Error, Result};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::{colorspace::ColorSpace, options::DecoderOptions};

use super::{Whole, from_start, layout};
use crate::input::Input;
use crate::stop::Stop;
use crate::{Dataset, Format};

pub(super) const SIGNATURE: &[u8] = &[0xff, 0xd8, 0xff];
/// A block of 64 pixels takes at least one bit.
const MAX_PIXELS_PER_BYTE: u128 = 512;

fn refused(input: &Input, error: &DecodeErrors) -> Error {
    let problem = format!("the JPEG cannot be decoded ({})", error.to_string().trim());
    Error::format(&input.path, format!("{problem}; if it is not truncated or damaged, save it as PNG or TIFF"))
}

/// Reads the header, and gives the height, width and channels.
fn decoder<R: BufRead + Seek>(input: &Input, bytes: R) -> Result<(JpegDecoder<R>, [usize; 3])> {
    // Unless it is strict, the decoder paints what a truncated file lacks grey.
    let options = DecoderOptions::default().set_strict_mode(true);
    let options = options.set_max_width(u16::MAX.into()).set_max_height(u16::MAX.into());
    let mut decoder = JpegDecoder::new_with_options(bytes, options);
    decoder.decode_headers().map_err(|error| refused(input, &error))?;
    let info = decoder.info().ok_or_else(|| input.damaged("the JPEG has no frame"))?;
    let (height, width) = (usize::from(info.height), usize::from(info.width));
    input.check_holds((height * width) as u128 / MAX_PIXELS_PER_BYTE, &format!("{height} by {width} pixels"))?;
    let colours = if info.components == 1 { ColorSpace::Luma } else { ColorSpace::RGB };
    decoder.set_options(options.jpeg_set_out_colorspace(colours));
    Ok((decoder, [height, width, colours.num_components()]))
}

pub(super) fn open(input: Input) -> Result<Dataset> {
    let [height, width, channels] = decoder(&input, from_start(&input)?)?.1;
    let (shape, meta) = layout(height, width, channels);
    Whole { input, dtype: DType::U8, shape, fill: Box::new(fill) }.into_dataset(Format::Jpeg, meta)
}

fn fill(input: &Input, array: &mut Array, _stop: &Stop) -> Result<()> {
    let mut decoder = decoder(input, Cursor::new(input.head(usize::MAX)?))?.0;
    decoder.decode_into(array.as_bytes_mut()).map_err(|error| refused(input, &error))
}
