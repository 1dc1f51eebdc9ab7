//! Reading a stack of files as one array.

use std::path::Path;

use voxlane::{Array, DType, Error, Layout, MAX_AXES, Result, Source, View, ViewMut};

use super::naming::Stack;
use crate::changes::Watched;
use crate::chunks::{ChunkReader, Chunks};
use crate::dataset::Decoder;
use crate::memory::release;
use crate::stop::Stop;
use crate::tiles::{slabs, tiles};
use crate::{Dataset, Format, OpenOptions, format};

/// About this many frames are compared on opening. The others are when they are read.
const SAMPLED: usize = 32;
/// Frames up to this many bytes are decoded whole and side by side, larger ones one by one and in parts of this size.
const SMALL: usize = 16 << 20;
/// The same for frames that are compressed in one piece, whose every part would cost as much as the whole.
const SMALL_PIECE: usize = 40 << 20;

pub(super) fn open(path: &Path, stack: Stack, options: &OpenOptions) -> Result<Dataset> {
    let files = stack.files.iter().map(|file| Watched::new(file)).collect::<Result<Vec<_>>>()?;
    let first = format::open_file(&files[0].path, options)?;
    let outer = stack.shape.len();
    if outer + first.shape().len() > MAX_AXES {
        return Err(Error::format(path, format!("the files have over {MAX_AXES} axes together; open them one by one")));
    }
    let mut meta = first.meta().clone();
    for letter in stack.axes.chars().rev() {
        meta.axes.insert(0, if meta.axes.contains(letter) { 'q' } else { letter });
        meta.spacing.insert(0, 1.0);
    }
    (meta.times, meta.dimensions) = (None, None);
    let dtype = first.dtype();
    let shape = [&stack.shape, first.shape()].concat();
    Layout::c_order(dtype, &shape)?;

    let of_one_file = |inner: &[usize]| [&vec![1; outer], inner].concat();
    let piece = first.chunk_shape().map(|piece| of_one_file(&piece));
    let frames = Frames { files: files.clone(), options: options.clone(), dtype, shape: shape.clone(), outer, piece };
    for number in (1..files.len()).rev().step_by(files.len().div_ceil(SAMPLED)) {
        frames.open(number, &options.stop)?;
    }
    let chunk = of_one_file(first.shape());
    let most = if frames.piece.as_ref() == Some(&chunk) { SMALL_PIECE } else { SMALL };
    let dataset = if (1..=most).contains(&(chunk.iter().product::<usize>() * dtype.size())) {
        Dataset::new(Format::Frames, meta, ChunkReader::new(path, dtype, &shape, &chunk, frames)?)
    } else {
        Dataset::new(Format::Frames, meta, frames)
    };
    let part = if ["t", "q"].contains(&stack.axes.as_str()) { String::new() } else { format!(" along {}", stack.axes) };
    Ok(dataset.with_watched(&files).with_part(&part).with_part(first.part()))
}

/// Holds no file open between reads.
struct Frames {
    files: Vec<Watched>,
    options: OpenOptions,
    dtype: DType,
    shape: Vec<usize>,
    /// How many of the axes lead from file to file.
    outer: usize,
    /// What the first file decodes whole.
    piece: Option<Vec<usize>>,
}

impl Frames {
    fn open(&self, number: usize, stop: &Stop) -> Result<Dataset> {
        stop.check()?;
        let (file, first, shape) = (&self.files[number].path, &self.files[0].path, &self.shape[self.outer..]);
        let frame = format::open_file(file, &self.options)?;
        if frame.shape() != shape || frame.dtype() != self.dtype {
            let own = format!("this frame is {:?} of {}", frame.shape(), frame.dtype());
            let remedy = "move it away, or choose the frames with a pattern";
            return Err(Error::format(file, format!("{own}, but {first:?} is {shape:?} of {}; {remedy}", self.dtype)));
        }
        Ok(frame.with_stop(stop.clone()).for_last_read())
    }

    /// Lets `read` have the frame that `index` starts with, and checks that this is still the one that was listed.
    fn with_frame(&self, index: &[usize], stop: &Stop, read: impl FnOnce(Dataset) -> Result<()>) -> Result<()> {
        let number = index.iter().zip(&self.shape[..self.outer]).fold(0, |number, (index, len)| number * len + index);
        let outcome = self.open(number, stop).and_then(read);
        self.files[number].check().and(outcome)
    }
}

impl Chunks for Frames {
    fn decode(&self, index: &[usize], stop: &Stop) -> Result<Array> {
        let shape = &self.shape[self.outer..];
        let mut array = Array::zeros(self.dtype, &[&vec![1; self.outer], shape].concat())?;
        let mut into = ViewMut::from_bytes(array.as_bytes_mut(), Layout::c_order(self.dtype, shape)?)?;
        self.with_frame(index, stop, |frame| frame.read(&index[self.outer..], &mut into))?;
        Ok(array)
    }
}

impl Decoder for Frames {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.dtype
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.piece.clone()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>, stop: &Stop) -> Result<()> {
        let shape = into.shape().to_vec();
        let (outer, inner) = shape.split_at(self.outer);
        for file in tiles(outer, vec![1; self.outer]) {
            self.with_frame(&file.start_from(start), stop, |frame| {
                for slab in slabs(inner, SMALL / self.dtype.size()) {
                    let mut part = Array::zeros(self.dtype, &slab.shape)?;
                    frame.read(&slab.start_from(&start[self.outer..]), &mut part.view_mut())?;
                    let at = [&file.start[..], &slab.start].concat();
                    let extent = [&file.shape[..], &slab.shape].concat();
                    let from = View::from_bytes(part.as_bytes(), Layout::c_order(self.dtype, &extent)?)?;
                    into.slice_mut(&at, &extent).copy_from(&from);
                    release(part.as_bytes_mut());
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
