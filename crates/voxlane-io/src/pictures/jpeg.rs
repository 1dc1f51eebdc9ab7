//! JPEG, as grey or RGB, turned as its EXIF orientation says.

use std::io::{BufRead, Cursor, Seek};

use exif::{In, Tag};
use voxlane::{Array, DType, Error, Result};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::{colorspace::ColorSpace, options::DecoderOptions};

use super::{Whole, from_start, layout};
use crate::input::Input;
use crate::orientation::Orientation;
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

/// Like viewers, it takes a picture whose EXIF data cannot be read as upright.
fn orientation<R: BufRead + Seek>(decoder: &JpegDecoder<R>) -> Orientation {
    let tag = decoder.exif().and_then(|bytes| {
        let read = exif::Reader::new().continue_on_error(true).read_raw(bytes.clone());
        let fields = read.or_else(|error| error.distill_partial_result(drop)).ok()?;
        fields.get_field(Tag::Orientation, In::PRIMARY)?.value.get_uint(0)
    });
    tag.map(Orientation::of_exif).unwrap_or_default()
}

pub(super) fn open(input: Input) -> Result<Dataset> {
    let (decoder, [height, width, channels]) = decoder(&input, from_start(&input)?)?;
    let [height, width] = orientation(&decoder).shown([height, width]);
    drop(decoder);
    let (shape, meta) = layout(height, width, channels);
    Whole { input, dtype: DType::U8, shape, fill: Box::new(fill) }.into_dataset(Format::Jpeg, meta)
}

fn fill(input: &Input, array: &mut Array, _stop: &Stop) -> Result<()> {
    let (mut decoder, [height, width, channels]) = decoder(input, Cursor::new(input.head(usize::MAX)?))?;
    let orientation = orientation(&decoder);
    if height * width * channels != array.as_bytes().len() {
        return Err(input.damaged("the JPEG has changed its size since it was opened"));
    }
    if orientation.is_upright() {
        return decoder.decode_into(array.as_bytes_mut()).map_err(|error| refused(input, &error));
    }
    let mut stored = Array::zeros(DType::U8, array.shape())?;
    decoder.decode_into(stored.as_bytes_mut()).map_err(|error| refused(input, &error))?;
    let (stored, shown) = (stored.as_bytes(), array.as_bytes_mut());
    match channels {
        1 => orientation.apply(stored, [height, width], shown),
        _ => orientation.apply(stored.as_chunks::<3>().0, [height, width], shown.as_chunks_mut().0),
    }
    Ok(())
}
