//! Writes one picture as PNG or JPEG.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use png::{BitDepth, ColorType};
use voxlane::{Array, DType, Error, Result, Scalar, Source};

use super::jpeg_bands;
use super::png::swap;
use crate::format::Target;
use crate::staging::StagedFile;
use crate::stop::Stop;
use crate::tiles::{Tile, slabs};
use crate::writer::Encoder;
use crate::{arrange, cast, gather};

/// The elements that are compressed at a time.
const SLAB: usize = 1 << 20;

/// A type that PNG lacks is gathered as it is, and then gets the [`depth`] of its values, unless one was named.
pub(crate) fn png_type(target: &Target<'_>) -> DType {
    match (target.dtype.size(), target.options.dtype) {
        (1, _) => DType::U8,
        (_, Some(_)) => DType::U16,
        (_, None) => target.dtype,
    }
}

/// As for PNG, but there are only bytes.
pub(crate) fn jpeg_type(target: &Target<'_>) -> DType {
    if target.dtype.size() == 1 || target.options.dtype.is_some() { DType::U8 } else { target.dtype }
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

/// A picture with the axes `yxc`, on its way to a file.
pub(super) struct Picture<'a> {
    pub source: &'a dyn Source,
    pub path: &'a Path,
    pub stop: &'a Stop,
    lossy: bool,
}

impl Picture<'_> {
    /// Some of its values as `dtype`.
    pub fn part(&self, tile: &Tile, dtype: DType) -> Result<Array> {
        self.stop.check()?;
        let mut array = Array::zeros(self.source.dtype(), &tile.shape)?;
        self.source.read(&tile.start, &mut array.view_mut())?;
        if array.dtype() == dtype {
            Ok(array)
        } else {
            cast::convert(&array.view(), dtype, self.lossy, self.path, self.stop)
        }
    }
}

/// What a format holds, and its encoder, which is told the [`depth`] of the values.
struct Kind {
    channels: &'static [usize],
    longest: usize,
    holds: &'static str,
    encode: fn(&Picture<'_>, DType, &mut StagedFile) -> Result<()>,
}

pub(crate) fn create_png(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    let holds = "one picture of up to 4 channels";
    create(target, Kind { channels: &[1, 2, 3, 4], longest: i32::MAX as usize, holds, encode: encode_png })
}

pub(crate) fn create_jpeg(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    // The format has 65535, but libjpeg opens no more than this.
    let holds = "one grey or RGB picture of up to 65500 pixels a side";
    let encode = |picture: &Picture<'_>, _, staged: &mut StagedFile| jpeg_bands::encode(picture, staged);
    create(target, Kind { channels: &[1, 3], longest: 65500, holds, encode })
}

fn create(target: &Target<'_>, kind: Kind) -> Result<Box<dyn Encoder>> {
    let Target { path, shape, meta, .. } = *target;
    let fits = |(letter, &len): (char, &usize)| match letter {
        'y' | 'x' => (1..=kind.longest).contains(&len),
        'c' => kind.channels.contains(&len),
        _ => len == 1,
    };
    if !meta.axes.chars().zip(shape).all(fits) {
        let problem = format!("{path:?} holds {}, not the shape {shape:?} with the axes {}", kind.holds, meta.axes);
        return Err(Error::argument("path", format!("{problem}; use .tif for a stack")));
    }
    let (path, lossy) = (path.to_owned(), target.options.lossy);
    arrange::create(target, "yxc", |target| {
        gather::create(target, move |source, staged, stop| {
            (kind.encode)(&Picture { source, path: &path, stop, lossy }, depth(source, &path, stop)?, staged)
        })
    })
}

fn encode_png(picture: &Picture<'_>, dtype: DType, staged: &mut StagedFile) -> Result<()> {
    let (path, shape) = (picture.path, picture.source.shape());
    let failed = |error: png::EncodingError| match error {
        png::EncodingError::IoError(error) => Error::io(path, error),
        other => Error::io(path, io::Error::other(other)),
    };
    let mut file = BufWriter::new(staged);
    let mut encoder = png::Encoder::new(&mut file, shape[1] as u32, shape[0] as u32);
    encoder.set_color([ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba][shape[2] - 1]);
    encoder.set_depth(if dtype == DType::U16 { BitDepth::Sixteen } else { BitDepth::Eight });
    let mut writer = encoder.write_header().map_err(failed)?;
    let mut rows = writer.stream_writer_with_size(SLAB).map_err(failed)?;
    for slab in slabs(shape, SLAB) {
        let mut array = picture.part(&slab, dtype)?;
        swap(&mut array);
        rows.write_all(array.as_bytes()).map_err(|error| Error::io(path, error))?;
    }
    rows.finish().map_err(failed)?;
    writer.finish().map_err(failed)?;
    file.flush().map_err(|error| Error::io(path, error))
}
