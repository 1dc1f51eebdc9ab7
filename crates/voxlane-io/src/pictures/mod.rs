//! Single pictures: PNG, JPEG, PGM and PPM.

mod animation;
mod jpeg;
mod jpeg_bands;
mod mpo;
mod png;
mod pnm;
mod write;

use std::borrow::Borrow;
use std::io::BufReader;

use voxlane::{Array, DType, Error, Result};

use crate::chunks::{ChunkReader, Chunks};
use crate::input::{Input, Position};
use crate::stop::Stop;
use crate::{Dataset, Format, Meta, OpenOptions};

pub(crate) use self::jpeg::options as jpeg_options;
pub(crate) use self::write::{create_jpeg, create_png, jpeg_type, png_type};

pub(crate) fn recognises(head: &[u8]) -> bool {
    head.starts_with(png::SIGNATURE) || head.starts_with(jpeg::SIGNATURE) || pnm::recognises(head)
}

pub(crate) fn open(input: Input, head: &[u8], options: &OpenOptions) -> Result<Dataset> {
    match head {
        _ if pnm::recognises(head) => pnm::open(input, options),
        _ if input.gzipped => Err(Error::format(&input.path, "this is a gzipped picture; unpack it with gunzip first")),
        _ if head.starts_with(png::SIGNATURE) => png::open(input, options),
        _ => jpeg::open(input, options),
    }
}

/// The shape and the axes of a picture.
fn layout(height: usize, width: usize, channels: usize) -> (Vec<usize>, Meta) {
    let ndim = if channels == 1 { 2 } else { 3 };
    ([height, width, channels][..ndim].to_vec(), Meta { axes: "yxc"[..ndim].into(), ..Meta::plain(ndim) })
}

fn stream_from<I: Borrow<Input>>(input: I, offset: u64) -> BufReader<Position<I>> {
    BufReader::with_capacity(32 << 10, Position::new(input, offset))
}

/// The same with a first axis of frames.
fn in_frames(frames: usize, (mut shape, mut meta): (Vec<usize>, Meta)) -> (Vec<usize>, Meta) {
    shape.insert(0, frames);
    meta.axes.insert(0, 't');
    meta.spacing.insert(0, 1.0);
    (shape, meta)
}

/// Fills the array of a picture.
type Fill = Box<dyn Fn(&Input, &mut Array, &Stop) -> Result<()> + Send + Sync>;

/// A picture that can only be decoded whole.
struct Whole {
    input: Input,
    dtype: DType,
    shape: Vec<usize>,
    fill: Fill,
}

impl Whole {
    fn into_dataset(self, format: Format, meta: Meta) -> Result<Dataset> {
        let (path, shape) = (self.input.path.clone(), self.shape.clone());
        Ok(Dataset::new(format, meta, ChunkReader::new(&path, self.dtype, &shape, &shape, self)?))
    }
}

impl Chunks for Whole {
    fn check_unchanged(&self) -> Result<()> {
        self.input.check_unchanged()
    }

    fn decode(&self, _index: &[usize], stop: &Stop) -> Result<Array> {
        let mut array = Array::zeros(self.dtype, &self.shape)?;
        (self.fill)(&self.input, &mut array, stop)?;
        Ok(array)
    }
}
