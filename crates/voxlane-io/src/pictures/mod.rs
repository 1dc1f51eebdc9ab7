//! Single pictures: PNG, JPEG, PGM and PPM.

mod jpeg;
mod png;
mod pnm;

use std::fs::File;
use std::io::{BufReader, Seek};

use voxlane::{Array, DType, Error, Result};

use crate::chunks::{ChunkReader, Chunks};
use crate::input::Input;
use crate::stop::Stop;
use crate::{Dataset, Format, Meta, OpenOptions};

pub(crate) use self::png::{create as create_png, stored_type};

pub(crate) fn recognises(head: &[u8]) -> bool {
    head.starts_with(png::SIGNATURE) || head.starts_with(jpeg::SIGNATURE) || pnm::recognises(head)
}

pub(crate) fn open(input: Input, head: &[u8], _options: &OpenOptions) -> Result<Dataset> {
    match head {
        _ if pnm::recognises(head) => pnm::open(input),
        _ if input.gzipped => Err(Error::format(&input.path, "this is a gzipped picture; unpack it with gunzip first")),
        _ if head.starts_with(png::SIGNATURE) => png::open(input),
        _ => jpeg::open(input),
    }
}

/// The shape and the axes of a picture.
fn layout(height: usize, width: usize, channels: usize) -> (Vec<usize>, Meta) {
    let ndim = if channels == 1 { 2 } else { 3 };
    ([height, width, channels][..ndim].to_vec(), Meta { axes: "yxc"[..ndim].into(), ..Meta::plain(ndim) })
}

/// The file from its start, for a decoder that reads a header. It moves the file's own position.
fn from_start(input: &Input) -> Result<BufReader<&File>> {
    (&input.file).rewind().map_err(|error| input.error(error))?;
    Ok(BufReader::new(&input.file))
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
