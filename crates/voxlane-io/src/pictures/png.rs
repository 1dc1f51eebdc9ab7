//! PNG, with palettes and depths below 8 bits expanded as libpng does.

use std::io::{self, BufRead, BufWriter, Cursor, Seek, Write};
use std::path::Path;

use png::{BitDepth, ColorType, Transformations};
use voxlane::{Array, DType, Error, Result, Scalar, Source};

use super::{Whole, from_start, layout};
use crate::format::Target;
use crate::input::Input;
use crate::memory::Buffer;
use crate::raw::swap_bytes;
use crate::staging::StagedFile;
use crate::stop::Stop;
use crate::tiles::slabs;
use crate::writer::Encoder;
use crate::{Dataset, Format, arrange, cast, gather, gzip};

pub(super) const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
/// The elements that are compressed at a time.
const SLAB: usize = 1 << 20;

fn damaged(input: &Input, error: png::DecodingError) -> Error {
    match error {
        png::DecodingError::IoError(error) => input.error(error),
        other => input.damaged(format!("the PNG cannot be decoded ({other})")),
    }
}

/// Reads up to the first pixel.
fn reader<R: BufRead + Seek>(input: &Input, bytes: R) -> Result<png::Reader<R>> {
    let mut decoder = png::Decoder::new(bytes);
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let info = decoder.read_header_info().map_err(|error| damaged(input, error))?;
    let bits = u128::from(info.height) * u128::from(info.width) * info.bits_per_pixel() as u128;
    input.check_holds(bits / 8 / gzip::MAX_RATIO, &format!("{} by {} pixels", info.height, info.width))?;
    decoder.read_info().map_err(|error| damaged(input, error))
}

/// Converts between PNG's byte order and this machine's.
fn swap(array: &mut Array) {
    if cfg!(target_endian = "little") {
        let size = array.dtype().size();
        swap_bytes(array.as_bytes_mut(), size);
    }
}

pub(super) fn open(input: Input) -> Result<Dataset> {
    let ((width, height), (colour, depth)) = {
        let header = reader(&input, from_start(&input)?)?;
        (header.info().size(), header.output_color_type())
    };
    let (shape, meta) = layout(height as usize, width as usize, colour.samples());
    let dtype = if depth == BitDepth::Sixteen { DType::U16 } else { DType::U8 };
    Whole { input, dtype, shape, fill: Box::new(fill) }.into_dataset(Format::Png, meta)
}

fn fill(input: &Input, array: &mut Array, _stop: &Stop) -> Result<()> {
    let bytes = Buffer(input.head(usize::MAX)?);
    let mut reader = reader(input, Cursor::new(&bytes[..]))?;
    let frame = reader.next_frame(array.as_bytes_mut()).map_err(|error| damaged(input, error))?;
    if frame.buffer_size() != array.as_bytes().len() {
        return Err(input.damaged("the PNG's first frame does not fill the picture"));
    }
    swap(array);
    Ok(())
}

/// A type that PNG lacks is gathered as it is, and then gets the [`depth`] of its values, unless one was named.
pub(crate) fn stored_type(target: &Target<'_>) -> DType {
    match (target.dtype.size(), target.options.dtype) {
        (1, _) => DType::U8,
        (_, Some(_)) => DType::U16,
        (_, None) => target.dtype,
    }
}

/// The type in which a picture's values show: viewers take 65535 for white in one of 16 bits.
fn depth(picture: &dyn Source, path: &Path, stop: &Stop) -> Result<DType> {
    if let own @ (DType::U8 | DType::U16) = picture.dtype() {
        return Ok(own);
    }
    let (mut highest, mut beyond_byte, mut has_fraction) = (0.0, 0, false);
    for slab in slabs(picture.shape(), cast::SLAB) {
        stop.check()?;
        let mut array = Array::zeros(picture.dtype(), &slab.shape)?;
        picture.read(&slab.start, &mut array.view_mut())?;
        let values = cast::load(array.dtype(), array.as_bytes()).into_iter().map(Scalar::to_f64);
        for value in values.filter(|value| value.is_finite()) {
            (highest, beyond_byte) = (value.max(highest), beyond_byte + usize::from(value >= 255.5));
            has_fraction |= value > 0.0 && value.fract() > 0.0;
        }
    }
    if has_fraction && highest < 1.5 {
        let problem = format!("{path:?} holds whole numbers, so values up to {highest} would make it black");
        return Err(Error::argument("path", format!("{problem}; multiply them by 255, or use .tif")));
    }
    // Sharpening or a cubic takes a few values of a photograph a little beyond white.
    let is_overshoot = has_fraction && highest < 384.0 && 20 * beyond_byte < picture.shape().iter().product();
    Ok(if beyond_byte == 0 || is_overshoot { DType::U8 } else { DType::U16 })
}

pub(crate) fn create(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    let Target { path, shape, meta, .. } = *target;
    let fits = |(letter, &len): (char, &usize)| match letter {
        'y' | 'x' => (1..=i32::MAX as usize).contains(&len),
        'c' => (1..=4).contains(&len),
        _ => len == 1,
    };
    if !meta.axes.chars().zip(shape).all(fits) {
        let problem = format!("{path:?} holds one picture of up to 4 channels, not the shape {shape:?}");
        return Err(Error::argument("path", format!("{problem} with the axes {}; use .tif for a stack", meta.axes)));
    }
    let lossy = target.options.lossy;
    arrange::create(target, "yxc", |target| {
        gather::create(target, move |picture, staged, stop| encode(picture, lossy, staged, stop))
    })
}

fn encode(picture: &dyn Source, lossy: bool, staged: &mut StagedFile, stop: &Stop) -> Result<()> {
    let (path, shape) = (staged.path().to_owned(), picture.shape());
    let dtype = depth(picture, &path, stop)?;
    let failed = |error: png::EncodingError| match error {
        png::EncodingError::IoError(error) => Error::io(&path, error),
        other => Error::io(&path, io::Error::other(other)),
    };
    let mut file = BufWriter::new(staged);
    let mut encoder = png::Encoder::new(&mut file, shape[1] as u32, shape[0] as u32);
    encoder.set_color([ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba][shape[2] - 1]);
    encoder.set_depth(if dtype == DType::U16 { BitDepth::Sixteen } else { BitDepth::Eight });
    let mut writer = encoder.write_header().map_err(failed)?;
    let mut rows = writer.stream_writer_with_size(SLAB).map_err(failed)?;
    for slab in slabs(shape, SLAB) {
        stop.check()?;
        let mut array = Array::zeros(picture.dtype(), &slab.shape)?;
        picture.read(&slab.start, &mut array.view_mut())?;
        if array.dtype() != dtype {
            array = cast::convert(&array.view(), dtype, lossy, &path, stop)?;
        }
        swap(&mut array);
        rows.write_all(array.as_bytes()).map_err(|error| Error::io(&path, error))?;
    }
    rows.finish().map_err(failed)?;
    writer.finish().map_err(failed)?;
    file.flush().map_err(|error| Error::io(&path, error))
}
