//! Reads boxes of a dense array with positioned reads and bounded buffers.

use std::fs::File;
use std::io::{self, Read, Write};

use once_cell::race::OnceBox;
use rayon::prelude::*;
use voxlane::internal::{PerProcess, in_pool};
use voxlane::{Array, DType, Error, Layout, MAX_AXES, Result, View, ViewMut};

use super::{Placement, Scale, values};
use crate::dataset::Decoder;
use crate::input::{At, Input};
use crate::memory::Buffer;
use crate::stop::Stop;
use crate::tiles::slabs;

/// Bytes that one thread delivers at a time.
const PIECE: usize = 1 << 20;
/// Bytes that are buffered for a destination with other strides than the file's.
const SLAB: usize = 32 << 20;
/// Reading this many unwanted bytes costs about as much as another system call.
const GAP: usize = 4096;
/// A gzipped array up to this size is kept in memory for reading boxes, a larger one in a temporary file.
const INFLATE_IN_MEMORY: usize = 32 << 20;
/// The most that is inflated past the array in search of the checksum.
const MAX_TRAILING: u64 = 64 << 20;

/// What a header says about the array that follows it.
pub(crate) struct RawArray {
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// Where the array starts, counted in inflated bytes if the file is gzipped.
    pub offset: u64,
    pub big_endian: bool,
    /// Whether the first axis runs fastest.
    pub fortran_order: bool,
    pub scale: Option<Scale>,
}

/// The bytes of a gzipped array.
enum Inflated {
    Memory(Buffer),
    Disk(File),
}

/// The [`Decoder`] of a [`RawArray`].
pub(crate) struct RawReader {
    input: Input,
    array: RawArray,
    /// Of the axes in the file's order.
    placement: Placement,
    bytes: usize,
    /// Where each of the array's equal parts starts in the file, if they lie apart.
    pages: Vec<u64>,
    /// It is set without a lock and never changes, so a forked child shares it.
    inflated: OnceBox<Inflated>,
    inflating: PerProcess<()>,
}

impl RawReader {
    /// Checks that `input` can hold the array.
    pub fn new(input: Input, array: RawArray) -> Result<Self> {
        let (dtype, shape) = (array.dtype, &array.shape);
        if shape.len() > MAX_AXES {
            let problem = format!("the array has {} axes; save it with at most {MAX_AXES}", shape.len());
            return Err(Error::format(&input.path, problem));
        }
        let claim = format!("the shape {shape:?} of {dtype}");
        let layout = Layout::c_order(dtype, shape)
            .map_err(|_| input.damaged(format!("the header claims {claim}, which is more than any file holds")))?;
        let bytes = layout.len() * dtype.size();
        input.check_holds(u128::from(array.offset) + bytes as u128, &claim)?;
        let placement = Placement::new(dtype.size(), &array.in_file_order(shape));
        Ok(Self {
            input,
            array,
            placement,
            bytes,
            pages: Vec::new(),
            inflated: OnceBox::new(),
            inflating: PerProcess::new(),
        })
    }

    /// Takes the array from equally long pages at these offsets of a file that is not gzipped.
    pub fn in_pages(self, pages: Vec<u64>) -> Self {
        Self { pages, ..self }
    }

    /// Gives `work` the stream at the array's start. It must read the whole array; the checksum is then tested.
    fn in_one_pass(&self, stop: &Stop, work: impl FnOnce(&mut dyn Read) -> Result<()>) -> Result<()> {
        let mut stream = self.input.stream();
        let skip = |stream: &mut dyn Read, most: u64| {
            let mut skipped = 0;
            loop {
                stop.check()?;
                let mut piece = stream.take((most - skipped).min(PIECE as u64));
                match io::copy(&mut piece, &mut io::sink()).map_err(|error| self.input.error(error))? {
                    0 => return Ok(skipped),
                    len => skipped += len,
                }
            }
        };
        skip(&mut stream, self.array.offset)?;
        work(&mut stream)?;
        if skip(&mut stream, MAX_TRAILING)? == MAX_TRAILING {
            return Err(self.input.damaged("the gzip stream holds far more than the header describes"));
        }
        Ok(())
    }

    /// Inflates the array, unless that has been done.
    fn inflate(&self, stop: &Stop) -> Result<()> {
        let _alone = self.inflating.lock();
        if self.inflated.get().is_some() {
            return Ok(());
        }
        let no_room = |error: io::Error| {
            let (path, remedy) = (self.input.path.display(), "point TMPDIR at a folder with room for it");
            let problem = format!("cannot hold the {} inflated bytes of {path} ({error}); {remedy}", self.bytes);
            Error::io(std::env::temp_dir(), io::Error::new(error.kind(), problem))
        };
        let mut inflated = match self.bytes {
            ..=INFLATE_IN_MEMORY => {
                Inflated::Memory(Buffer::with_capacity(self.bytes).map_err(|error| self.input.error(error))?)
            }
            _ => Inflated::Disk(tempfile::tempfile().map_err(no_room)?),
        };
        self.in_one_pass(stop, |stream| {
            let mut buffer = Buffer::zeros(PIECE.min(self.bytes)).map_err(|error| self.input.error(error))?;
            for done in (0..self.bytes).step_by(PIECE) {
                stop.check()?;
                let piece = &mut buffer[..PIECE.min(self.bytes - done)];
                stream.read_exact(piece).map_err(|error| self.input.error(error))?;
                match &mut inflated {
                    Inflated::Memory(bytes) => bytes.extend_from_slice(piece),
                    Inflated::Disk(file) => file.write_all(piece).map_err(no_room)?,
                }
            }
            Ok(())
        })?;
        self.inflated.get_or_init(|| Box::new(inflated));
        Ok(())
    }

    /// Fills `bytes` from `offset` bytes into the array.
    fn fetch(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let read = match self.inflated.get() {
            None if !self.pages.is_empty() => self.fetch_pages(offset as usize, bytes),
            None => At::new(&self.input.file, self.array.offset + offset).read_exact(bytes),
            Some(Inflated::Disk(file)) => At::new(file, offset).read_exact(bytes),
            Some(Inflated::Memory(all)) => (&all[offset as usize..]).read_exact(bytes),
        };
        read.map_err(|error| self.input.error(error))
    }

    fn fetch_pages(&self, mut offset: usize, mut bytes: &mut [u8]) -> io::Result<()> {
        let page_len = self.bytes / self.pages.len();
        while !bytes.is_empty() {
            let (page, within, part);
            (page, within) = (offset / page_len, offset % page_len);
            (part, bytes) = bytes.split_at_mut(bytes.len().min(page_len - within));
            At::new(&self.input.file, self.pages[page] + within as u64).read_exact(part)?;
            offset += part.len();
        }
        Ok(())
    }

    /// Fills `bytes` with the stored elements of a box, without gaps.
    fn gather(&self, start: &[usize], shape: &[usize], mut bytes: &mut [u8]) -> Result<()> {
        let (dtype, placement) = (self.array.dtype, &self.placement);
        let strides: Vec<isize> = placement.strides.iter().map(|&stride| stride as isize).collect();
        let mut with_gaps = Vec::new();
        for stretch in placement.stretches(shape, GAP, PIECE) {
            let dense;
            (dense, bytes) = bytes.split_at_mut(stretch.elements() * dtype.size());
            let (offset, reach) = (placement.offset(&stretch.start_from(start)), placement.reach(&stretch.shape));
            if reach == dense.len() {
                self.fetch(offset, dense)?;
                continue;
            }
            with_gaps
                .try_reserve(reach.saturating_sub(with_gaps.len()))
                .map_err(|error| self.input.error(error.into()))?;
            with_gaps.resize(reach, 0);
            self.fetch(offset, &mut with_gaps)?;
            let from = View::from_bytes(&with_gaps, Layout::strided(dtype, &stretch.shape, &strides)?)?;
            ViewMut::from_bytes(dense, Layout::c_order(dtype, &stretch.shape)?)?.copy_from(&from);
        }
        Ok(())
    }

    /// Fills `into` with the values of the stored elements that `fetch` delivers.
    fn decode(&self, into: &mut [u8], fetch: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let size = self.array.dtype.size();
        let fetch_native = |bytes: &mut [u8]| {
            fetch(bytes)?;
            if self.array.big_endian != cfg!(target_endian = "big") {
                values::swap_bytes(bytes, size);
            }
            Ok(())
        };
        let Some(scale) = self.array.scale else { return fetch_native(into) };
        let mut stored =
            Buffer::zeros(into.len() / self.dtype().size() * size).map_err(|error| self.input.error(error))?;
        fetch_native(&mut stored)?;
        scale.apply(self.array.dtype, &stored, into);
        Ok(())
    }

    /// Fills `into` with the values of a box, with every thread if it is large.
    fn read_dense(&self, start: &[usize], shape: &[usize], mut into: &mut [u8], stop: &Stop) -> Result<()> {
        let size = self.dtype().size();
        let mut pieces = Vec::new();
        for piece in slabs(shape, PIECE / size) {
            let bytes;
            (bytes, into) = into.split_at_mut(piece.elements() * size);
            pieces.push((piece.start_from(start), piece.shape, bytes));
        }
        let read = |(start, shape, bytes): (Vec<usize>, Vec<usize>, &mut [u8])| {
            stop.check()?;
            self.decode(bytes, |stored| self.gather(&start, &shape, stored))
        };
        match pieces.len() {
            ..=2 => pieces.into_iter().try_for_each(read),
            _ => in_pool(|| pieces.into_par_iter().try_for_each(read)),
        }
    }

    /// Fills `into` through `read_dense`, which is asked for boxes in the file's order of axes and of elements.
    fn deliver(
        &self,
        start: &[usize],
        into: &mut ViewMut<'_>,
        mut read_dense: impl FnMut(&[usize], &[usize], &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let (dtype, array) = (self.dtype(), &self.array);
        let (start, shape) = (array.in_file_order(start), array.in_file_order(into.shape()));
        if let Some(bytes) = into.as_bytes_mut().filter(|_| !array.fortran_order) {
            return read_dense(&start, &shape, bytes);
        }
        let axes = array.in_file_order(&Vec::from_iter(0..shape.len()));
        let mut buffer = Array::zeros(dtype, &[shape.iter().product::<usize>().min(SLAB / dtype.size())])?;
        for slab in slabs(&shape, SLAB / dtype.size()) {
            let bytes = &mut buffer.as_bytes_mut()[..slab.elements() * dtype.size()];
            read_dense(&slab.start_from(&start), &slab.shape, bytes)?;
            let from = View::from_bytes(bytes, Layout::c_order(dtype, &slab.shape)?)?.permuted(&axes);
            into.slice_mut(&array.in_file_order(&slab.start), from.shape()).copy_from(&from);
        }
        Ok(())
    }
}

impl RawArray {
    /// An array at the start of its file, in C order and this machine's byte order.
    pub fn native(dtype: DType, shape: Vec<usize>) -> Self {
        Self { dtype, shape, offset: 0, big_endian: cfg!(target_endian = "big"), fortran_order: false, scale: None }
    }

    /// Reorders one number per axis so that the file's slowest axis comes first, or back again.
    fn in_file_order(&self, numbers: &[usize]) -> Vec<usize> {
        if self.fortran_order { numbers.iter().rev().copied().collect() } else { numbers.to_vec() }
    }
}

impl Decoder for RawReader {
    fn shape(&self) -> &[usize] {
        &self.array.shape
    }

    fn dtype(&self) -> DType {
        if self.array.scale.is_some() { Scale::result_type(self.array.dtype) } else { self.array.dtype }
    }

    fn check_unchanged(&self) -> Result<()> {
        self.input.check_unchanged()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>, stop: &Stop) -> Result<()> {
        if self.input.is_packed() && self.inflated.get().is_none() {
            if into.shape() == self.shape() {
                // The whole array goes straight to its destination, and needs no second copy.
                return self.in_one_pass(stop, |stream| {
                    self.deliver(start, into, |_, _, bytes| {
                        bytes.chunks_mut(PIECE).try_for_each(|piece| {
                            stop.check()?;
                            self.decode(piece, |stored| stream.read_exact(stored).map_err(|e| self.input.error(e)))
                        })
                    })
                });
            }
            self.inflate(stop)?;
        }
        self.deliver(start, into, |start, shape, bytes| self.read_dense(start, shape, bytes, stop))
    }
}
