//! Reads the elements of a variable, or of several that make one image.

use std::sync::Arc;

use voxlane::{Array, Error, Result};

use super::element::Number;
use super::file::{File, invalid};
use super::filters::Filters;
use super::index::{Index, Stored};
use crate::chunks::{ChunkReader, Chunks};
use crate::raw::{RawArray, RawReader, swap_bytes};
use crate::stop::Stop;
use crate::{Dataset, Format, Meta};

/// Where the elements of a variable lie.
pub(super) enum Place {
    /// None was written.
    Nowhere,
    Header(Vec<u8>),
    /// In C order from this address.
    Contiguous(u64),
    Chunks {
        index: Index,
        /// Whether the chunks that reach beyond the variable have passed no filter.
        has_plain_edges: bool,
    },
}

pub(super) struct Voxels {
    pub file: Arc<File>,
    pub number: Number,
    pub shape: Vec<usize>,
    /// The shape of the pieces that it is read in.
    pub chunk: Vec<usize>,
    pub place: Place,
    pub filters: Filters,
    /// The bytes of the element that stands wherever nothing was written; none for zero.
    pub fill: Vec<u8>,
}

/// Variables of one shape, along further axes in front of theirs.
struct Stack {
    parts: Vec<Voxels>,
    /// The lengths of those axes.
    lead: Vec<usize>,
    /// What is shown of each variable. Beyond its own shape it has the fill value.
    shown: Vec<usize>,
    /// Each of their files, once.
    files: Vec<Arc<File>>,
}

impl Voxels {
    /// The image of this variable alone.
    pub fn into_dataset(self, shown: &[usize], meta: Meta) -> Result<Dataset> {
        match self.place {
            Place::Contiguous(address) if shown == self.shape => {
                let Self { file, number: Number { dtype, big_endian }, shape, .. } = self;
                let offset = file.base + address;
                let array = RawArray { dtype, shape, offset, big_endian, fortran_order: false, scale: None };
                let reader = RawReader::new(file.input.try_clone()?, array)?;
                Ok(Dataset::new(Format::Hdf5, meta, reader).with_files(file.linked_path()))
            }
            _ => stack(vec![self], &[], shown, meta),
        }
    }

    fn chunk_bytes(&self) -> usize {
        self.number.dtype.size() * self.chunk.iter().product::<usize>()
    }

    /// Where the piece at `index`, of which `inside` is shown, is stored, and the shape that it is stored in.
    fn locate(&self, index: &[usize], inside: &[usize]) -> Result<Option<(Stored, Vec<usize>)>> {
        let corner = |axis: usize| index[axis] * self.chunk[axis];
        let within = |axis: usize| self.chunk[axis].min(self.shape[axis].saturating_sub(corner(axis)));
        let within = Vec::from_iter((0..index.len()).map(within));
        match &self.place {
            Place::Contiguous(start) if within.iter().zip(inside).all(|(own, shown)| own >= shown) => {
                let first = (0..index.len()).fold(0, |first, axis| first * self.shape[axis] + corner(axis));
                let address = start + (first * self.number.dtype.size()) as u64;
                Ok(Some((Stored { address, len: 0, skipped: u32::MAX }, within)))
            }
            Place::Chunks { index: chunks, has_plain_edges } => {
                let stored = self.file.parse(|| chunks.locate(&self.file, index, self.chunk_bytes()))?;
                let skipped = if *has_plain_edges && within != self.chunk { u32::MAX } else { 0 };
                Ok(stored.map(|stored| (Stored { skipped: stored.skipped | skipped, ..stored }, self.chunk.clone())))
            }
            Place::Nowhere => Ok(None),
            _ => Err(self.file.input.damaged(format!("an array of {:?} is smaller than its image", self.shape))),
        }
    }

    fn read(&self, stored: Stored, bytes: &mut [u8]) -> Result<()> {
        let file = &self.file;
        file.parse(|| match self.filters.are_skipped(stored.skipped) {
            false => self.filters.undo(file.read(stored.address, stored.len)?, stored.skipped, bytes),
            true if [0, bytes.len() as u64].contains(&stored.len) => file.read_into(stored.address, bytes),
            true => invalid(format!("a chunk of {} bytes has {}", bytes.len(), stored.len)),
        })
    }

    /// The piece at `index`, of which `inside` is shown, with `lead` axes of length 1 in front.
    fn decode(&self, index: &[usize], inside: &[usize], lead: usize) -> Result<Array> {
        let Number { dtype, .. } = self.number;
        let zeros = |shape: &[usize]| Array::zeros(dtype, &[&vec![1; lead], shape].concat());
        let mut array;
        if let Place::Header(bytes) = &self.place {
            array = zeros(&self.shape)?;
            array.as_bytes_mut().copy_from_slice(bytes);
        } else if let Some((stored, shape)) = self.locate(index, inside)? {
            array = zeros(&shape)?;
            self.read(stored, array.as_bytes_mut())?;
        } else {
            array = zeros(inside)?;
            if self.fill.iter().any(|&byte| byte != 0) {
                array.as_bytes_mut().chunks_exact_mut(dtype.size()).for_each(|own| own.copy_from_slice(&self.fill));
            }
        }
        if self.number.is_swapped() {
            swap_bytes(array.as_bytes_mut(), dtype.size());
        }
        Ok(array)
    }
}

/// One image of `parts`, which are in C order along axes of the lengths `lead` and are each cut to `shown`.
pub(super) fn stack(parts: Vec<Voxels>, lead: &[usize], shown: &[usize], meta: Meta) -> Result<Dataset> {
    let first = &parts[0];
    let path = first.file.path().to_owned();
    let dtype = first.number.dtype;
    let is_alike = |part: &Voxels| part.number.dtype == dtype && part.shape == first.shape && part.chunk == first.chunk;
    if !parts.iter().all(is_alike) || parts.len() != lead.iter().product::<usize>() {
        return Err(first.file.refuse("its time points or channels differ in number, shape, type or chunks"));
    }
    if shown.len() != first.shape.len() || lead.len() + shown.len() != meta.axes.len() {
        let problem = format!("an array of {:?} cannot be part of an image of {}", first.shape, meta.axes);
        return Err(Error::format(&path, format!("{problem}; export it again")));
    }
    let mut files = Vec::from_iter(parts.iter().map(|part| part.file.clone()));
    files.sort_by(|a, b| a.path().cmp(b.path()));
    files.dedup_by(|a, b| a.path() == b.path());
    let linked = Vec::from_iter(files.iter().filter_map(|file| file.linked_path()));
    let chunk = [&vec![1; lead.len()], &first.chunk[..]].concat();
    let stack = Stack { parts, lead: lead.into(), shown: shown.into(), files };
    let reader = ChunkReader::new(&path, dtype, &[lead, shown].concat(), &chunk, stack)?;
    Ok(Dataset::new(Format::Hdf5, meta, reader).with_files(linked))
}

impl Chunks for Stack {
    fn decode(&self, index: &[usize], _stop: &Stop) -> Result<Array> {
        let (lead, index) = index.split_at(self.lead.len());
        let part = &self.parts[lead.iter().zip(&self.lead).fold(0, |number, (place, count)| number * count + place)];
        let inside = |axis: usize| part.chunk[axis].min(self.shown[axis] - index[axis] * part.chunk[axis]);
        part.decode(index, &Vec::from_iter((0..index.len()).map(inside)), lead.len())
    }

    fn check_unchanged(&self) -> Result<()> {
        self.files.iter().try_for_each(|file| file.input.check_unchanged())
    }
}
