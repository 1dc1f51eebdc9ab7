//! Where a result waits for a later pass.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Sink, Source};
use crate::array::Indices;
use crate::{Array, DType, Error, Layout, Result, View, ViewMut};

/// An array that can be written and read again at the same time, in any boxes.
pub(crate) struct Store<'a> {
    layout: Layout,
    place: Mutex<Place<'a>>,
}

enum Place<'a> {
    Own(Array),
    Lent(ViewMut<'a>),
    /// It has no name, so it ends with the process.
    File(File),
}

fn failed(source: std::io::Error) -> Error {
    let problem = format!("a temporary file failed ({source}); make room there, or set TMPDIR to another disk");
    Error::Io { path: std::env::temp_dir(), source: std::io::Error::new(source.kind(), problem) }
}

impl<'a> Store<'a> {
    /// Of zeros: in memory if that takes at most `room` bytes, and else in a temporary file.
    pub fn new(dtype: DType, shape: &[usize], room: usize) -> Result<Self> {
        let layout = Layout::c_order(dtype, shape)?;
        let bytes = layout.len() * dtype.size();
        let place = if bytes <= room {
            Place::Own(Array::zeros(dtype, shape)?)
        } else {
            Place::File(
                tempfile::tempfile().and_then(|file| file.set_len(bytes as u64).map(|()| file)).map_err(failed)?,
            )
        };
        Ok(Self { layout, place: Mutex::new(place) })
    }

    pub fn within(view: ViewMut<'a>) -> Result<Self> {
        Ok(Self { layout: Layout::c_order(view.dtype(), view.shape())?, place: Mutex::new(Place::Lent(view)) })
    }

    fn place(&self) -> MutexGuard<'_, Place<'a>> {
        self.place.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The bytes of each unbroken piece of a box, and where those start in the file.
    fn pieces(&self, start: &[usize], shape: &[usize]) -> (usize, impl Iterator<Item = SeekFrom>) {
        let outer = (0..shape.len()).rfind(|&axis| shape[axis] < self.layout.shape[axis]).unwrap_or(0);
        let (first, pieces) = (self.layout.offset(start), Indices(shape[..outer].into()));
        let place = move |number| SeekFrom::Start((first + self.layout.offset(&pieces.get(number))) as u64);
        let bytes = shape[outer..].iter().product::<usize>() * self.layout.dtype.size();
        (bytes.max(1), (0..shape[..outer].iter().product()).map(place))
    }
}

impl Source for Store<'_> {
    fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    fn dtype(&self) -> DType {
        self.layout.dtype
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        let shape = ViewMut::shape(into).to_vec();
        match &mut *self.place() {
            Place::Own(array) => array.read(start, into),
            Place::Lent(view) => view.view().read(start, into),
            Place::File(file) => {
                let (len, places) = self.pieces(start, &shape);
                let fill = |bytes: &mut [u8]| {
                    let read = |(piece, place)| file.seek(place).and_then(|_| file.read_exact(piece));
                    bytes.chunks_mut(len).zip(places).try_for_each(read).map_err(failed)
                };
                if let Some(bytes) = into.as_bytes_mut() {
                    return fill(bytes);
                }
                let mut dense = Array::zeros(self.layout.dtype, &shape)?;
                fill(dense.as_bytes_mut()).map(|()| into.copy_from(&dense.view()))
            }
        }
    }
}

impl Sink for &Store<'_> {
    fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    fn dtype(&self) -> DType {
        self.layout.dtype
    }

    fn write(&mut self, start: &[usize], from: &View<'_>) -> Result<()> {
        match &mut *self.place() {
            Place::Own(array) => array.write(start, from),
            Place::Lent(view) => view.write(start, from),
            Place::File(file) => {
                let dense = from.as_bytes().is_none().then(|| from.to_array()).transpose()?;
                let bytes = from.as_bytes().or(dense.as_ref().map(Array::as_bytes)).unwrap_or_default();
                let (len, places) = self.pieces(start, View::shape(from));
                let write = |(piece, place)| file.seek(place).and_then(|_| file.write_all(piece));
                bytes.chunks(len).zip(places).try_for_each(write).map_err(failed)
            }
        }
    }
}
