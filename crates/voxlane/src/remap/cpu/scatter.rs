//! Folds samples into cells, in the order of the samples.
//!
//! With enough frames, a vector holds one sample of several, so that no two lanes meet in a cell.

use std::ops::Range;

use rayon::prelude::*;

use super::ranks::Ranks;
use super::terms::Terms;
use super::{CHUNK, read_cells};
use crate::cpu::{Aligned, Lanes, Level, prefetch, prefetch_bytes, stop, transpose, vectorized};
use crate::remap::cells::Slots;
use crate::remap::fold::Fold;
use crate::remap::frames::{Frames, Landing};
use crate::run::{Monitor, Session};
use crate::{Result, in_pool};

/// The cells that a thread joins or finishes at a time.
const PIECE: usize = 256 * CHUNK;

/// A statistic as up to three *planes*, each of which joins one number of each sample into one of its cell.
pub(super) trait Folding<K>: Sync {
    /// What changes nothing when it is joined.
    const EMPTY: K;
    const TAKES_ANY_ORDER: bool;

    fn planes(&self) -> usize;

    /// Whether a plane is not needed, given the first.
    fn can_skip(&self, _plane: usize, _first: &[K]) -> bool {
        false
    }

    fn join(a: K, b: K) -> K;

    /// The numbers of at most [`CHUNK`] samples from `at`, a frame and a sample.
    ///
    /// # Safety
    /// The frames must have them.
    unsafe fn load(&self, plane: usize, at: (usize, usize), into: &mut [K]);

    /// Writes the results of at most [`CHUNK`] cells. A plane that it lacks or skips is empty.
    ///
    /// # Safety
    /// `into` must be aligned, and have room for them.
    unsafe fn finish(&self, planes: [&[K]; 3], into: *mut u8);
}

/// # Safety
/// `output` must be a dense, aligned array of the fold's result with the frames' cells.
pub(in crate::remap) unsafe fn scatter(
    session: &Session<'_>,
    level: Level,
    frames: &Frames<'_>,
    landing: Landing<'_>,
    fold: Fold,
    output: u64,
) -> Result<()> {
    let job = Scatter { level, frames, landing, output, size: fold.output.size(), monitor: session.monitor };
    match (fold.adds(), fold.is_narrow()) {
        (true, _) => job.run::<u64, _, 8>(session, &Terms { level, fold, frames }),
        (_, true) => job.run::<u32, _, 16>(session, &Ranks { level, fold, frames }),
        _ => job.run::<u64, _, 8>(session, &Ranks { level, fold, frames }),
    }
}

struct Scatter<'a> {
    level: Level,
    frames: &'a Frames<'a>,
    landing: Landing<'a>,
    /// Of a dense array with an element of `size` bytes for each cell of each frame.
    output: u64,
    size: usize,
    monitor: &'a Monitor,
}

impl Scatter<'_> {
    fn run<K: Lanes, F: Folding<K>, const LANES: usize>(&self, session: &Session<'_>, folding: &F) -> Result<()> {
        let (count, planes) = (self.frames.count, folding.planes());
        let each = count.div_ceil(session.engine.threads()).min(LANES);
        let slots = match self.landing {
            Landing::Planned(cells) if each >= 4 => Some(cells.slots()),
            _ => None,
        };
        match slots.filter(|slots| 64 * planes * slots.count * session.engine.threads() <= session.budget.scratch()) {
            Some(slots) => session.share(
                count.div_ceil(each),
                0,
                || [(); 5].map(|()| Aligned::zeros(0)),
                |buffers, task| {
                    self.across::<K, F, LANES>(folding, slots, task * each..count.min((task + 1) * each), buffers)
                },
            ),
            None => {
                let bytes = planes * self.frames.cells * K::BYTES;
                session.require(bytes)?;
                // Threads that have no frame take a part of one, if that repays joining their cells.
                let repaid = self.frames.samples / (self.frames.cells / 2).max(1 << 16);
                let parts =
                    (session.engine.threads() / count).min(repaid).min(session.budget.scratch() / bytes / count);
                let parts = if F::TAKES_ANY_ORDER { parts.max(1) } else { 1 };
                let scratch = || [(); 3].map(|()| Aligned::zeros(0));
                session.share(count, bytes, scratch, |planes, frame| self.single(folding, frame, parts, planes))
            }
        }
    }

    fn result(&self, frame: usize, cell: usize) -> *mut u8 {
        (self.output as usize + (frame * self.frames.cells + cell) * self.size) as *mut u8
    }

    fn single<K: Lanes, F: Folding<K>>(
        &self,
        folding: &F,
        frame: usize,
        parts: usize,
        planes: &mut [Aligned<K>; 3],
    ) -> Result<()> {
        let (&Frames { samples, cells, .. }, mut used) = (self.frames, 0);
        while used < folding.planes() && !folding.can_skip(used, &planes[0]) {
            // The last cell takes what is dropped.
            if planes[used].is_empty() {
                planes[used] = Aligned::zeros(parts * (cells + 1));
            }
            let part = |(part, all): (usize, &mut [K])| {
                self.fold(folding, (used, frame), part * samples / parts..(part + 1) * samples / parts, all)
            };
            if parts == 1 {
                part((0, &mut planes[used]))?;
            } else {
                in_pool(|| planes[used].par_chunks_mut(cells + 1).enumerate().try_for_each(part))?;
                let (all, others) = planes[used].split_at_mut(cells + 1);
                let join = |(piece, all): (usize, &mut [K])| {
                    for other in others.chunks(cells + 1).map(|other| &other[piece * PIECE..]) {
                        vectorized!(
                            self.level,
                            all.iter_mut().zip(other).for_each(|(own, &its)| *own = F::join(*own, its))
                        );
                    }
                };
                in_pool(|| all.par_chunks_mut(PIECE).enumerate().for_each(join));
            }
            used += 1;
        }
        let finish = |piece: usize| {
            for first in (piece * PIECE..cells.min((piece + 1) * PIECE)).step_by(CHUNK) {
                let part =
                    |plane: usize| if plane < used { &planes[plane][first..cells.min(first + CHUNK)] } else { &[] };
                // SAFETY: these cells of this frame are in the output, and no other task has them.
                unsafe { folding.finish(std::array::from_fn(part), self.result(frame, first)) };
            }
            self.monitor.check()
        };
        match (parts, cells.div_ceil(PIECE)) {
            (1, pieces) | (_, pieces @ 1) => (0..pieces).try_for_each(finish),
            (_, pieces) => in_pool(|| (0..pieces).into_par_iter().try_for_each(finish)),
        }
    }

    /// Fills one plane of the cells from some of a frame's samples.
    fn fold<K: Lanes, F: Folding<K>>(
        &self,
        folding: &F,
        (plane, frame): (usize, usize),
        samples: Range<usize>,
        all: &mut [K],
    ) -> Result<()> {
        let (cells, mut numbers, mut read) = (all.len() - 1, [F::EMPTY; CHUNK], [0; CHUNK]);
        stop::pieces(all.len()).for_each(|piece| all[piece].fill(F::EMPTY));
        for first in samples.clone().step_by(CHUNK) {
            self.monitor.check()?;
            let len = CHUNK.min(samples.end - first);
            let own = match self.landing {
                Landing::Planned(table) => &table.of_samples()[first..][..len],
                Landing::Indexed(index) => {
                    // SAFETY: the index has a cell for each sample.
                    unsafe { read_cells(self.level, index, first, [cells as u32; 2], &mut read[..len]) };
                    &read[..len]
                }
            };
            // SAFETY: the samples are the frame's.
            unsafe { folding.load(plane, (frame, first), &mut numbers[..len]) };
            // A run in one cell would wait for each store in turn.
            if own[0] == own[len - 1] && own.iter().fold(true, |same, &cell| same & (cell == own[0])) {
                let cell = &mut all[cells.min(own[0] as usize)];
                *cell = vectorized!(self.level, numbers[..len].iter().fold(*cell, |sum, &number| F::join(sum, number)));
                continue;
            }
            let (values, later) = (&self.frames.values, first + 2 * CHUNK);
            let ahead = [
                (values.at(frame, later), values.dtype.size()),
                match self.landing {
                    Landing::Planned(_) => (own.as_ptr().wrapping_add(2 * CHUNK).cast(), 4),
                    Landing::Indexed(index) => (index.at(0, later), index.dtype.size()),
                },
            ];
            let mut join = |(&cell, &number): (&u32, &K)| {
                let cell = &mut all[cells.min(cell as usize)];
                *cell = F::join(*cell, number);
            };
            // Prefetches in a burst would wait for each other, so they go between the updates.
            let (eights, rest) = own.as_chunks::<8>();
            for (i, (eight, numbers)) in eights.iter().zip(numbers.as_chunks::<8>().0).enumerate() {
                ahead.into_iter().for_each(|(start, size)| prefetch(start.wrapping_add(8 * i * size)));
                eight.iter().zip(numbers).for_each(&mut join);
            }
            rest.iter().zip(&numbers[8 * eights.len()..]).for_each(join);
        }
        Ok(())
    }

    fn across<K: Lanes, F: Folding<K>, const LANES: usize>(
        &self,
        folding: &F,
        slots: &Slots,
        frames: Range<usize>,
        [planes @ .., by_frame, by_lane]: &mut [Aligned<K>; 5],
    ) -> Result<()> {
        let (&Frames { samples, cells, .. }, mut used) = (self.frames, 0);
        if by_lane.is_empty() {
            (*by_frame, *by_lane) = (Aligned::zeros(3 * LANES * CHUNK), Aligned::zeros(LANES * CHUNK));
        }
        while used < folding.planes() && !folding.can_skip(used, &planes[0]) {
            if planes[used].is_empty() {
                planes[used] = Aligned::zeros(LANES * slots.count);
            }
            planes[used].fill(F::EMPTY);
            let all = planes[used].as_chunks_mut::<LANES>().0;
            for (own, first) in slots.of_samples.chunks(CHUNK).zip((0..samples).step_by(CHUNK)) {
                self.monitor.check()?;
                for (frame, row) in frames.clone().zip(by_frame.chunks_mut(CHUNK)) {
                    // SAFETY: the samples are the frame's.
                    unsafe { folding.load(used, (frame, first), &mut row[..own.len()]) };
                    let (ahead, bytes) =
                        (self.frames.values.at(frame, first + CHUNK), CHUNK * self.frames.values.dtype.size());
                    prefetch_bytes(ahead, bytes);
                }
                transpose(self.level, by_frame, (LANES, CHUNK, CHUNK), by_lane, LANES);
                vectorized!(
                    self.level,
                    for (&slot, numbers) in own.iter().zip(by_lane.as_chunks::<LANES>().0) {
                        let (old, numbers) = (all[slot as usize], *numbers);
                        all[slot as usize] = std::array::from_fn(|lane| F::join(old[lane], numbers[lane]));
                    }
                );
            }
            used += 1;
        }
        for (own, first) in slots.of_cells.chunks(CHUNK).zip((0..cells).step_by(CHUNK)) {
            for (plane, rows) in planes[..used].iter().zip(by_frame.chunks_mut(LANES * CHUNK)) {
                let all = plane.as_chunks::<LANES>().0;
                vectorized!(
                    self.level,
                    for (&slot, numbers) in own.iter().zip(by_lane.as_chunks_mut::<LANES>().0) {
                        *numbers = all[slot as usize];
                    }
                );
                transpose(self.level, by_lane, (CHUNK, LANES, LANES), rows, CHUNK);
            }
            for (lane, frame) in frames.clone().enumerate() {
                let part =
                    |plane| &by_frame[(plane * LANES + lane) * CHUNK..][..if plane < used { own.len() } else { 0 }];
                // SAFETY: these cells of this frame are in the output, and no other task has them.
                unsafe { folding.finish(std::array::from_fn(part), self.result(frame, first)) };
            }
        }
        Ok(())
    }
}
