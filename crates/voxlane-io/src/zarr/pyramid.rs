//! The coarser levels of an OME-Zarr that is written.
//!
//! A chunk is made as soon as the up to eight below it are complete, by reading those back. So the levels take no memory
//! and no journal, and come in the same pass in whatever order the image does.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use voxlane::internal::in_pool;
use voxlane::{Array, Error, Result};

use super::grid::Overlap;
use super::level::Level;
use super::shrink::{may_be_labels, shrink};
use crate::stop::Stop;
use crate::{Levels, Meta};

/// The longest y or x that [`Levels::Auto`] leaves.
const COARSEST: usize = 64;

/// For each level but the finest, what it divides each axis of the one before by. That is 2 for y and x, and for z once
/// its voxels are about as short as those.
pub(super) fn factors(shape: &[usize], meta: &Meta, levels: Levels) -> Result<Vec<Vec<usize>>> {
    let (mut shape, mut spacing, mut all) = (shape.to_vec(), meta.spacing.clone(), Vec::new());
    let plane = || (0..meta.axes.len()).filter(|&axis| "yx".contains(meta.letter(axis)));
    loop {
        let longest = plane().map(|axis| shape[axis]).max().filter(|_| !shape.contains(&0)).unwrap_or(0);
        match levels {
            Levels::Auto if longest <= COARSEST => return Ok(all),
            Levels::Count(count) if count <= all.len() + 1 => return Ok(all),
            Levels::Count(count) if longest <= 1 => {
                let most = all.len() + 1;
                return Err(Error::argument(
                    "levels",
                    format!("{count} are more than the image has; use up to {most}, or auto"),
                ));
            }
            _ => {}
        }
        let finest = plane().map(|axis| spacing[axis]).fold(f64::INFINITY, f64::min);
        let is_halved =
            |axis: usize| meta.is_spatial(axis) && (meta.letter(axis) != 'z' || spacing[axis] < 1.5 * finest);
        let factors = Vec::from_iter((0..shape.len()).map(|axis| 1 + usize::from(shape[axis] > 1 && is_halved(axis))));
        for (axis, &factor) in factors.iter().enumerate() {
            (shape[axis], spacing[axis]) = (shape[axis].div_ceil(factor), spacing[axis] * factor as f64);
        }
        all.push(factors);
    }
}

struct Coarser {
    level: Level,
    factors: Vec<usize>,
    /// For each chunk that has been made, whether it may hold labels.
    made: HashMap<usize, bool>,
}

pub(super) struct Pyramid {
    target: PathBuf,
    finest: Level,
    coarser: Vec<Coarser>,
}

impl Pyramid {
    pub fn new(target: &Path, finest: &Level, factors: Vec<Vec<usize>>) -> Self {
        let mut level = Level { meta: Meta { is_guessed: false, ..finest.meta.clone() }, ..finest.clone() };
        let next = |(number, factors): (usize, Vec<usize>)| {
            (level.folder, level.grid) =
                (finest.folder.with_file_name((number + 1).to_string()), level.grid.shrunk(&factors));
            // A coarse voxel lies in the middle of its two.
            (0..factors.len()).filter(|&axis| factors[axis] > 1).for_each(|axis| level.meta.shift(axis, 0.5, 2.0));
            Coarser { level: level.clone(), factors, made: HashMap::new() }
        };
        Self {
            target: target.into(),
            finest: finest.clone(),
            coarser: factors.into_iter().enumerate().map(next).collect(),
        }
    }

    /// From the finest.
    pub fn levels(&self) -> impl Iterator<Item = &Level> {
        [&self.finest].into_iter().chain(self.coarser.iter().map(|own| &own.level))
    }

    /// The level that the coarser one of this number is made from, and what it knows of its chunks.
    fn below(&self, number: usize) -> (&Level, Option<&HashMap<usize, bool>>) {
        number
            .checked_sub(1)
            .map_or((&self.finest, None), |own| (&self.coarser[own].level, Some(&self.coarser[own].made)))
    }

    /// The chunks that a chunk of a coarser level is made from.
    fn parts(&self, number: usize, chunk: usize) -> Vec<Overlap> {
        let (Coarser { level, factors, .. }, fine) = (&self.coarser[number], &self.below(number).0.grid);
        let (mut start, mut shape) = level.grid.place(chunk);
        for (axis, factor) in factors.iter().enumerate() {
            start[axis] *= factor;
            shape[axis] = (shape[axis] * factor).min(fine.shape[axis] - start[axis]);
        }
        fine.overlaps(&start, &shape).collect()
    }

    /// Tells whether the chunk may hold labels. That is judged in the finest level, as objects dwindle in the others.
    fn make(&self, number: usize, chunk: usize) -> Result<bool> {
        let (Coarser { level, factors, .. }, (fine, made)) = (&self.coarser[number], self.below(number));
        let (mut values, mut shrunk) =
            (Array::zeros(fine.dtype, &fine.grid.chunk)?, Array::zeros(level.dtype, &level.grid.chunk)?);
        let (failed, mut any_labels) = (|error| Error::io(&self.target, error), false);
        for part in self.parts(number, chunk) {
            fine.load(part.number, &mut values).map_err(failed)?;
            let are_labels = made.map_or_else(|| may_be_labels(&values, &part.shape), |made| made[&part.number]);
            shrink((&values, &part.shape), factors, are_labels, (&mut shrunk, &part.in_box));
            any_labels |= are_labels;
        }
        level.store(chunk, shrunk.as_bytes_mut()).map(|_| any_labels).map_err(failed)
    }

    fn make_all(&mut self, number: usize, chunks: &[usize], stop: &Stop) -> Result<()> {
        for batch in chunks.chunks(self.finest.batch().div_ceil(2)) {
            stop.check()?;
            let make = |&chunk: &usize| Ok((chunk, self.make(number, chunk)?));
            let made = in_pool(|| batch.par_iter().map(make).collect::<Result<Vec<_>>>())?;
            self.coarser[number].made.extend(made);
        }
        Ok(())
    }

    /// Makes what can be made now that these chunks of the finest level have `changed`.
    pub fn update(
        &mut self,
        changed: impl Iterator<Item = usize>,
        is_complete: &dyn Fn(usize) -> bool,
        stop: &Stop,
    ) -> Result<()> {
        let mut changed = Vec::from_iter(changed);
        for number in 0..self.coarser.len() {
            let (Coarser { level, factors, .. }, (fine, made)) = (&self.coarser[number], self.below(number));
            let above = |chunk| {
                level.grid.holding(fine.grid.place(chunk).0.iter().zip(factors).map(|(start, factor)| start / factor))
            };
            let is_there =
                |part: &Overlap| made.map_or_else(|| is_complete(part.number), |made| made.contains_key(&part.number));
            let candidates = BTreeSet::from_iter(changed.into_iter().map(above));
            changed = candidates.into_iter().filter(|&chunk| self.parts(number, chunk).iter().all(is_there)).collect();
            self.make_all(number, &changed, stop)?;
        }
        Ok(())
    }

    /// Makes the rest: the chunks above those that an earlier run has written.
    pub fn complete(&mut self, stop: &Stop) -> Result<()> {
        (0..self.coarser.len()).try_for_each(|number| {
            let Coarser { level, made, .. } = &self.coarser[number];
            let lacking = Vec::from_iter((0..level.grid.count()).filter(|chunk| !made.contains_key(chunk)));
            self.make_all(number, &lacking, stop)
        })
    }
}
