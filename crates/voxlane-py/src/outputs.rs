//! Where the results of a job go.

use pyo3::prelude::*;
use voxlane::{DType, Layout, Result, Sink, View, ViewMut};
use voxlane_io::Writer;

use crate::arrays::Described;
use crate::files::Target;

/// An array or a file. Either has the shape that the Python layer returns, which may have further axes of length 1.
#[derive(FromPyObject)]
#[expect(clippy::large_enum_variant, reason = "a call has a handful")]
pub(crate) enum Output {
    Array(Described),
    File(Target),
}

pub(crate) enum Opened<'a> {
    Array(ViewMut<'a>),
    File(Writer),
    Padded(Padded),
}

impl Opened<'_> {
    pub fn sink(&mut self) -> &mut dyn Sink {
        match self {
            Self::Array(view) => view,
            Self::File(writer) => writer,
            Self::Padded(padded) => padded,
        }
    }

    pub fn file(self) -> Option<Writer> {
        match self {
            Self::Array(_) => None,
            Self::File(writer) | Self::Padded(Padded { writer, .. }) => Some(writer),
        }
    }
}

/// `values` with `filler` at each of the ascending positions `ones`.
pub(crate) fn pad(values: &[usize], ones: &[usize], filler: usize) -> Vec<usize> {
    let mut padded = values.to_vec();
    ones.iter().for_each(|&axis| padded.insert(axis, filler));
    padded
}

/// `values` without those at the positions `ones`.
pub(crate) fn unpad<T: Copy>(values: &[T], ones: &[usize]) -> Vec<T> {
    values.iter().enumerate().filter(|(axis, _)| !ones.contains(axis)).map(|(_, &value)| value).collect()
}

/// A file with axes of length 1 that the job does not see.
pub(crate) struct Padded {
    writer: Writer,
    ones: Vec<usize>,
    shape: Vec<usize>,
}

impl Padded {
    pub fn new(writer: Writer, ones: &[usize]) -> Self {
        Self { shape: unpad(Sink::shape(&writer), ones), writer, ones: ones.to_vec() }
    }
}

impl Sink for Padded {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        Sink::dtype(&self.writer)
    }

    fn write(&mut self, start: &[usize], from: &View<'_>) -> Result<()> {
        let (dense, layout) = (from.to_array()?, Layout::c_order(from.dtype(), &pad(from.shape(), &self.ones, 1))?);
        self.writer.write(&pad(start, &self.ones, 0), &View::from_bytes(dense.as_bytes(), layout)?)
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.writer.chunk_shape().map(|chunk| unpad(&chunk, &self.ones))
    }
}
