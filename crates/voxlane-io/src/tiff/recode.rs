//! Turns each stored pixel into another, through a table or a function.

use std::path::Path;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rayon::prelude::*;
use voxlane::internal::in_pool;
use voxlane::{Array, DType, Error, MAX_AXES, Result, Source, ViewMut};

use crate::Dataset;
use crate::dataset::Decoder;
use crate::stop::Stop;
use crate::tiles::slabs;

/// The pixels that are read at a time.
const SLAB: usize = 4 << 20;
/// One thread converts as many at a time.
const PIECE: usize = 1 << 16;

type Convert = Box<dyn Fn(&[u8], &mut [u8]) + Send + Sync>;

pub(super) struct Recoding {
    dtype: DType,
    /// The samples of a stored pixel. If there are several, they are the last axis.
    takes: usize,
    /// The same for a new pixel.
    gives: usize,
    convert: Convert,
}

impl Recoding {
    /// Looks indices of one or two bytes up in a table that has a row for each.
    pub fn table<T: Pod + Send + Sync, const N: usize>(dtype: DType, table: Vec<[T; N]>) -> Self {
        let convert = move |from: &[u8], to: &mut [u8]| {
            let pixels = cast_slice_mut::<u8, T>(to).as_chunks_mut().0.iter_mut();
            match table.len() {
                ..=256 => pixels.zip(from).for_each(|(pixel, &index)| *pixel = table[usize::from(index)]),
                _ => pixels
                    .zip(cast_slice::<u8, u16>(from))
                    .for_each(|(pixel, &index)| *pixel = table[usize::from(index)]),
            }
        };
        Self { dtype, takes: 1, gives: N, convert: Box::new(convert) }
    }

    /// Makes RGB of pixels of `N` bytes.
    pub fn pixels<const N: usize>(rgb: impl Fn([u8; N]) -> [u8; 3] + Send + Sync + 'static) -> Self {
        let convert = move |from: &[u8], to: &mut [u8]| {
            to.as_chunks_mut().0.iter_mut().zip(from.as_chunks().0).for_each(|(to, &from)| *to = rgb(from));
        };
        Self { dtype: DType::U8, takes: N, gives: 3, convert: Box::new(convert) }
    }

    pub fn apply(self, path: &Path, file: Dataset) -> Result<Dataset> {
        let mut meta = file.meta().clone();
        let outer = file.shape().len() - usize::from(self.takes > 1);
        let shape = with_samples(&file.shape()[..outer], self.gives);
        if shape.len() > MAX_AXES || with_samples(&shape[..outer], self.takes) != file.shape() {
            let problem = format!("the shape {:?} has no last axis for its colours", file.shape());
            return Err(Error::format(path, format!("{problem}; save it as RGB")));
        }
        if shape.len() > meta.axes.len() {
            meta.axes.push(if meta.axes.contains('c') { 'q' } else { 'c' });
            meta.spacing.push(1.0);
        }
        file.through(|file| Recoded { file, recoding: self, outer, shape }).with_meta(meta)
    }
}

fn with_samples(outer: &[usize], samples: usize) -> Vec<usize> {
    outer.iter().copied().chain((samples > 1).then_some(samples)).collect()
}

struct Recoded {
    file: Dataset,
    recoding: Recoding,
    /// How many axes there are before the samples.
    outer: usize,
    shape: Vec<usize>,
}

impl Decoder for Recoded {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.recoding.dtype
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        Some(with_samples(&self.file.chunk_shape()?[..self.outer], self.recoding.gives))
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>, stop: &Stop) -> Result<()> {
        let Recoding { dtype, takes, gives, convert } = &self.recoding;
        let file = self.file.clone().with_stop(stop.clone());
        let (pixels, samples) = into.shape().split_at(self.outer);
        let [pixels, samples] = [pixels, samples].map(<[usize]>::to_vec);
        for slab in slabs(&pixels, SLAB) {
            let mut stored = Array::zeros(file.dtype(), &with_samples(&slab.shape, *takes))?;
            let mut corner = slab.start_from(start);
            corner.resize(stored.shape().len(), 0);
            file.read(&corner, &mut stored.view_mut())?;
            let mut new = Array::zeros(*dtype, &with_samples(&slab.shape, *gives))?;
            let from = stored.as_bytes().par_chunks(PIECE * takes * file.dtype().size());
            let to = new.as_bytes_mut().par_chunks_mut(PIECE * gives * dtype.size());
            in_pool(|| from.zip(to).for_each(|(from, to)| convert(from, to)));

            let shape = [&slab.shape[..], &samples].concat();
            let first = [&vec![0; self.outer], &start[self.outer..]].concat();
            let place = [slab.start, vec![0; samples.len()]].concat();
            into.slice_mut(&place, &shape).copy_from(&new.view().slice(&first, &shape));
        }
        Ok(())
    }
}
