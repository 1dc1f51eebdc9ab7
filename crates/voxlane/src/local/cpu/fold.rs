//! Folds the window around every voxel of a tile, marching along z.
//!
//! Each plane is folded into chords and those into the window's distinct discs. A disc is joined to the running
//! result of every output plane whose window holds it. Nothing is ever subtracted, and the order of the joins depends
//! on the window alone.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase};

use super::monoid::{Monoid, Quad};
use super::schedule::Schedule;
use super::tiles::{Geometry, Tile};
use crate::cpu::{Aligned, Level, vectorized};
use crate::cpu::{Grow, Number, stop};

/// The most elements that one round of the vector loop covers, and the margin on both sides of each plane.
const MARGIN: usize = 256;

/// The joins of single elements that take some milliseconds.
const JOINS: usize = 1 << 25;

/// Joins the values at some offsets, and stores the result at others or joins it to what is there.
struct Step {
    sources: Range<usize>,
    targets: Range<usize>,
}

#[derive(Default)]
struct Steps {
    steps: Vec<Step>,
    sources: Vec<usize>,
    /// Each offset, and whether it holds a value already.
    targets: Vec<(usize, bool)>,
}

impl Steps {
    fn clear(&mut self) {
        self.steps.clear();
        self.sources.clear();
        self.targets.clear();
    }

    fn add(&mut self, sources: impl Iterator<Item = usize>, targets: impl Iterator<Item = (usize, bool)>) {
        let (first_source, first_target) = (self.sources.len(), self.targets.len());
        self.targets.add_all(targets);
        if self.targets.len() > first_target {
            self.sources.add_all(sources);
            self.steps
                .add(Step { sources: first_source..self.sources.len(), targets: first_target..self.targets.len() });
        }
    }

    /// Does every step for `len` neighbouring elements, and up to [`MARGIN`] more.
    fn run<M: Monoid>(&self, level: Level, arena: &mut [M::Part], len: usize) {
        let part = arena.len() / M::PARTS;
        let offsets = self.sources.iter().chain(self.targets.iter().map(|(offset, _)| offset));
        assert!(offsets.max().is_none_or(|last| last + len + MARGIN <= part), "every plane lies in the arena");
        let piece = (JOINS / self.sources.len().max(1)).max(1).next_multiple_of(MARGIN);
        for first in (0..len).step_by(piece) {
            if first > 0 {
                stop::poll();
            }
            let (arena, len) = (arena[first..].as_mut_ptr(), piece.min(len - first));
            // SAFETY: that was just checked.
            vectorized!(level, simd => unsafe { self.run_unchecked::<M, _>(simd, arena, part, len) });
        }
    }

    /// # Safety
    /// `arena` must point into the first of `M::PARTS` parts of `part` elements, of which each offset from there leaves
    /// `len + MARGIN`.
    #[inline(always)]
    unsafe fn run_unchecked<M: Monoid, S: Simd>(&self, simd: S, arena: *mut M::Part, part: usize, len: usize) {
        let lanes = <M::Part as Number>::Vector::<S>::LEN;
        let (gap, round) = if M::PARTS == 1 { (lanes, 4 * lanes) } else { (part, lanes) };
        for at in (0..len).step_by(round) {
            // SAFETY: a round covers at most `MARGIN` elements of each part, and no two slices live at once.
            let vector = |offset, i| unsafe { std::slice::from_raw_parts_mut(arena.add(at + offset + i * gap), lanes) };
            macro_rules! load {
                ($offset:expr) => {{
                    let quad: Quad<M, S> = [
                        SimdBase::from_slice(simd, vector($offset, 0)),
                        SimdBase::from_slice(simd, vector($offset, 1)),
                        SimdBase::from_slice(simd, vector($offset, 2)),
                        SimdBase::from_slice(simd, vector($offset, 3)),
                    ];
                    quad
                }};
            }
            for step in &self.steps {
                let sources = &self.sources[step.sources.clone()];
                let mut value = load!(sources[0]);
                for &source in &sources[1..] {
                    value = M::join(simd, value, load!(source));
                }
                for &(target, occupied) in &self.targets[step.targets.clone()] {
                    let result = if occupied { M::join(simd, load!(target), value) } else { value };
                    for (i, part) in result.iter().enumerate() {
                        part.store_slice(vector(target, i));
                    }
                }
            }
        }
    }
}

/// One thread's planes for folding with `M`. The identity of every monoid is all zeros.
pub(super) struct Folder<'a, M: Monoid> {
    schedule: &'a Schedule,
    geometry: Geometry,
    level: Level,
    /// For each part: the chords, a ring of running results, and a plane of zeros.
    arena: Aligned<M::Part>,
    /// Which results of the ring hold a value.
    occupied: Vec<bool>,
    steps: Steps,
}

/// The elements set aside for a chord, and for a running result.
fn slots(geometry: &Geometry) -> (usize, usize) {
    let slot = |len: usize| (len + 3 * MARGIN).next_multiple_of(MARGIN) + 64;
    (slot(geometry.plane()), slot(geometry.span(geometry.tile)))
}

/// The most results that are under way at once.
fn ring(geometry: &Geometry) -> usize {
    geometry.tile[0].min(geometry.padded[0] - geometry.tile[0] + 1)
}

impl<'a, M: Monoid> Folder<'a, M> {
    fn elements(schedule: &Schedule, geometry: &Geometry) -> usize {
        let (chord, result) = slots(geometry);
        M::PARTS * (schedule.chords.len() * chord + (ring(geometry) + 1) * result)
    }

    pub fn bytes(schedule: &Schedule, geometry: &Geometry) -> usize {
        Self::elements(schedule, geometry) * size_of::<M::Part>()
    }

    pub fn new(schedule: &'a Schedule, geometry: &Geometry, level: Level) -> Self {
        let arena = Aligned::zeros(Self::elements(schedule, geometry));
        let occupied = vec![false; ring(geometry)];
        Self { schedule, geometry: *geometry, level, arena, occupied, steps: Steps::default() }
    }

    /// Where a chord's first position lies, such that reading it at its own x is aligned.
    fn chord(&self, index: usize) -> usize {
        index * slots(&self.geometry).0 + MARGIN - self.schedule.chords[index].x % 64
    }

    fn running(&self, slot: usize) -> usize {
        let (chord, result) = slots(&self.geometry);
        self.schedule.chords.len() * chord + slot * result
    }

    /// The parts of the next plane, to be filled before [`Self::push`].
    pub fn input(&mut self) -> impl Iterator<Item = &mut [M::Part]> {
        let (part, plane) = (self.arena.len() / M::PARTS, self.geometry.plane());
        self.arena.chunks_exact_mut(part).map(move |part| &mut part[MARGIN..MARGIN + plane])
    }

    /// Takes plane `plane` of the padded tile; planes come in order. One that is not `filled` is the identity.
    pub fn push(&mut self, tile: &Tile, plane: usize, filled: bool) {
        let (pitch, ring) = (self.geometry.pitch, self.occupied.len());
        if plane < tile.shape[0] {
            self.occupied[plane % ring] = false;
        }
        if !filled {
            return;
        }
        let mut steps = std::mem::take(&mut self.steps);
        let padded = self.geometry.plane() - (self.geometry.tile[1] - tile.shape[1]) * pitch;
        for (index, chord) in self.schedule.chords.iter().enumerate().skip(1) {
            // Starting a little early makes the stores aligned.
            let (early, len) = (self.chord(index) % 64, padded - chord.pieces.last().map_or(0, |piece| piece.1));
            let sources = chord.pieces.iter().map(|&(piece, x)| self.chord(piece) + x - early);
            steps.clear();
            steps.add(sources, [(self.chord(index) - early, false)].into_iter());
            steps.run::<M>(self.level, &mut self.arena, len + early);
        }
        steps.clear();
        let mut occupied = std::mem::take(&mut self.occupied);
        for disc in &self.schedule.discs {
            let sources = disc.runs.iter().map(|&[chord, y, x]| self.chord(chord) + y * pitch + x);
            let outputs = disc.zs.iter().filter_map(|&z| plane.checked_sub(z)).filter(|&z| z < tile.shape[0]);
            steps.add(
                sources,
                outputs.map(|z| (self.running(z % ring), std::mem::replace(&mut occupied[z % ring], true))),
            );
        }
        steps.run::<M>(self.level, &mut self.arena, self.geometry.span(tile.shape));
        (self.steps, self.occupied) = (steps, occupied);
    }

    /// Whether any plane of the windows of output plane `z` was filled.
    pub fn has_result(&self, z: usize) -> bool {
        self.occupied[z % self.occupied.len()]
    }

    /// One part of a row of results, right after the last plane of their windows was pushed.
    #[inline(always)]
    pub fn row(&self, part: usize, tile: &Tile, z: usize, y: usize) -> &[M::Part] {
        let slot = if self.has_result(z) { z % self.occupied.len() } else { self.occupied.len() };
        &self.arena[part * (self.arena.len() / M::PARTS) + self.running(slot) + y * self.geometry.pitch..]
            [..tile.shape[2]]
    }
}
