//! JPEG, as grey or RGB, turned as its EXIF orientation says.

use exif::{In, Tag};
use voxlane::{Array, DType, Error, Result};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::{ZByteReaderTrait, ZCursor};
use zune_jpeg::zune_core::{colorspace::ColorSpace, options::DecoderOptions};

use super::{Whole, layout, mpo, stream_from};
use crate::input::Input;
use crate::memory::Buffer;
use crate::orientation::Orientation;
use crate::{Dataset, Format, OpenOptions, Series};

pub(super) const SIGNATURE: &[u8] = &[0xff, 0xd8, 0xff];
/// A block of 64 pixels takes at least one bit.
const MAX_PIXELS_PER_BYTE: u128 = 512;

fn refused(input: &Input, error: &DecodeErrors) -> Error {
    let problem = format!("the JPEG cannot be decoded ({})", error.to_string().trim());
    Error::format(&input.path, format!("{problem}; if it is not truncated or damaged, save it as PNG or TIFF"))
}

pub(crate) fn options() -> DecoderOptions {
    // Unless it is strict, the decoder paints what a truncated file lacks grey.
    DecoderOptions::default().set_strict_mode(true).set_max_width(u16::MAX.into()).set_max_height(u16::MAX.into())
}

/// Reads the header, and gives the height, width and channels.
fn decoder<R: ZByteReaderTrait>(input: &Input, bytes: R) -> Result<(JpegDecoder<R>, [usize; 3])> {
    let mut decoder = JpegDecoder::new_with_options(bytes, options());
    decoder.decode_headers().map_err(|error| refused(input, &error))?;
    let info = decoder.info().ok_or_else(|| input.damaged("the JPEG has no frame"))?;
    let (height, width) = (usize::from(info.height), usize::from(info.width));
    input.check_holds((height * width) as u128 / MAX_PIXELS_PER_BYTE, &format!("{height} by {width} pixels"))?;
    let colours = if info.components == 1 { ColorSpace::Luma } else { ColorSpace::RGB };
    decoder.set_options(options().jpeg_set_out_colorspace(colours));
    Ok((decoder, [height, width, colours.num_components()]))
}

/// Like viewers, it takes a picture whose EXIF data cannot be read as upright.
fn orientation<R: ZByteReaderTrait>(decoder: &JpegDecoder<R>) -> Orientation {
    let tag = decoder.exif().and_then(|bytes| {
        let read = exif::Reader::new().continue_on_error(true).read_raw(bytes.clone());
        let fields = read.or_else(|error| error.distill_partial_result(drop)).ok()?;
        fields.get_field(Tag::Orientation, In::PRIMARY)?.value.get_uint(0)
    });
    tag.map(Orientation::of_exif).unwrap_or_default()
}

/// A picture in the file.
struct Found {
    offset: u64,
    /// The height, width and channels, as it is shown.
    size: [usize; 3],
    /// Whether it only tells how to brighten another.
    is_gain_map: bool,
}

fn find(input: &Input, offset: u64) -> Result<(Found, Vec<mpo::Entry>)> {
    let (decoder, [height, width, channels]) = decoder(input, stream_from(input, offset))?;
    let [height, width] = orientation(&decoder).shown([height, width]);
    let info = decoder.info().unwrap_or_default();
    let notes = String::from_utf8_lossy(info.xmp_data.as_deref().unwrap_or_default());
    let is_gain_map = !info.gain_map_info.is_empty() || notes.contains("hdrgm") || notes.contains("GainMap");
    let index = info.multi_picture_information.zip(info.multi_picture_information_offset);
    let others = index.map(|(index, start)| mpo::others(index, start)).unwrap_or_default();
    Ok((Found { offset, size: [height, width, channels], is_gain_map }, others))
}

/// The first picture, and those of an MPO that are neither previews nor maps of gain or depth.
fn pictures(input: &Input) -> Result<Vec<Found>> {
    let (first, others) = find(input, 0)?;
    let mut pictures = vec![first];
    for entry in others {
        match find(input, entry.offset) {
            found if entry.is_view => pictures.push(found?.0),
            Ok((found, _)) if found.size == pictures[0].size && !found.is_gain_map => pictures.push(found),
            // Editors keep the index of pictures that they drop.
            _ => {}
        }
    }
    Ok(pictures)
}

pub(super) fn open(input: Input, options: &OpenOptions) -> Result<Dataset> {
    let pictures = pictures(&input)?;
    let layout = |&Found { size: [height, width, channels], .. }| layout(height, width, channels);
    let listed = pictures.iter().map(|found| Series::of_array("", &layout(found).0, DType::U8)).collect();
    let found = &pictures[if pictures.len() > 1 { options.choice.series(&input.path, listed)? } else { 0 }];
    let (shape, meta) = layout(found);
    let offset = found.offset as usize;
    let fill = Box::new(move |input: &Input, array: &mut Array, _: &_| fill(input, offset, array));
    Whole { input, dtype: DType::U8, shape, fill }.into_dataset(Format::Jpeg, meta)
}

fn fill(input: &Input, offset: usize, array: &mut Array) -> Result<()> {
    let bytes = Buffer(input.head(usize::MAX)?);
    let (mut decoder, [height, width, channels]) =
        decoder(input, ZCursor::new(bytes.get(offset..).unwrap_or_default()))?;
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
