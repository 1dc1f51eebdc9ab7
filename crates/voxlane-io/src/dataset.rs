//! Reading: an open file of any format.

use std::{fmt, path::Path};

use voxlane::{Array, DType, Result, Source, ViewMut};

use crate::stop::Stop;
use crate::{Format, Meta, format, tiles};

/// The part of a format that delivers voxels.
pub(crate) trait Decoder: Send + Sync {
    fn shape(&self) -> &[usize];

    fn dtype(&self) -> DType;

    /// As [`Source::read`]. The box lies inside the array, and `into` has the right type.
    fn read(&self, start: &[usize], into: &mut ViewMut<'_>, stop: &Stop) -> Result<()>;
}

/// An open file, whose voxels are read box by box through [`Source`], with any scale applied.
pub struct Dataset {
    format: Format,
    meta: Meta,
    decoder: Box<dyn Decoder>,
    stop: Stop,
}

/// A file's whole content.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Image {
    /// The voxels, with any scale applied.
    pub data: Array,
    /// Their axes and geometry.
    pub meta: Meta,
}

/// Opens a file, which is recognised by its content. Reads only the header, and refuses one that claims more than the
/// file can hold.
pub fn open(path: impl AsRef<Path>) -> Result<Dataset> {
    format::open(path.as_ref())
}

/// Reads a whole file into memory.
pub fn read(path: impl AsRef<Path>) -> Result<Image> {
    let dataset = open(path)?;
    Ok(Image { data: dataset.to_array()?, meta: dataset.meta })
}

impl Dataset {
    pub(crate) fn new(format: Format, meta: Meta, decoder: impl Decoder + 'static) -> Self {
        Self { format, meta, decoder: Box::new(decoder), stop: Stop::default() }
    }

    /// The axes and geometry.
    pub fn meta(&self) -> &Meta {
        &self.meta
    }

    /// The file's format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Makes reads fail with [`Cancelled`](voxlane::Error::Cancelled) once `asked` returns true. It is called from
    /// any thread, about once a megabyte.
    pub fn stop_when(self, asked: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { stop: Stop::when(asked), ..self }
    }
}

impl Source for Dataset {
    fn shape(&self) -> &[usize] {
        self.decoder.shape()
    }

    fn dtype(&self) -> DType {
        self.decoder.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        tiles::check_box(self.dtype(), self.shape(), into.dtype(), start, into.shape())?;
        self.decoder.read(start, into, &self.stop)
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dataset({}, {:?} of {})", self.format, self.shape(), self.dtype())
    }
}
