//! An array whose boxes Python computes on demand.

use pyo3::prelude::*;
use voxlane::{DType, Error, Result, Source, ViewMut};
use voxlane_io::internal::chunk_slabs;

use crate::arrays::Lent;
use crate::settings::Stop;

/// `voxlane._pulled.Pulled`.
#[derive(FromPyObject)]
pub(crate) struct Pulled {
    shape: Vec<usize>,
    dtype: String,
    chunk: Option<Vec<usize>>,
    /// About as many elements are asked for at a time; by default all that a job reads.
    most: Option<usize>,
    read: Py<PyAny>,
}

impl Pulled {
    pub fn source(&self, stop: &Stop) -> Result<impl Source + use<'_>> {
        Ok(Reader(self, self.dtype.parse()?, stop.clone()))
    }
}

struct Reader<'a>(&'a Pulled, DType, Stop);

impl Reader<'_> {
    fn pull(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        let part = Python::attach(|py| self.0.read.call1(py, (start, into.shape()))?.extract::<Lent>(py));
        let part = part.map_err(|error| self.2.raise(error))?;
        let fits = (part.view().dtype(), part.view().shape()) == (self.1, into.shape());
        let copied = fits.then(|| into.copy_from(&part.view()));
        Python::attach(|_| drop(part));
        copied.ok_or_else(|| {
            Error::argument("array", "its parts have another shape or type than it states; correct those")
        })
    }
}

impl Source for Reader<'_> {
    fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    fn dtype(&self) -> DType {
        self.1
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        let slabs = chunk_slabs(start, into.shape(), self.chunk_shape(), self.0.most.unwrap_or(usize::MAX));
        slabs
            .iter()
            .try_for_each(|slab| self.pull(&slab.start_from(start), &mut into.slice_mut(&slab.start, &slab.shape)))
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.0.chunk.clone()
    }
}
