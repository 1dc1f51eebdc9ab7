//! Folds the window around every voxel of a tile, marching along z.
//!
//! Each plane is folded into chords and those into the window's distinct discs. A disc is joined to the running
//! result of every output plane whose window holds it. Nothing is ever subtracted, and the order of the joins depends
//! on the window alone. The long sides of a box are folded [in pieces](super::queue) instead.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase};

use super::monoid::{Monoid, load_quad};
use super::queue::{Joins, Queue, Rows};
use super::scan::Scan;
use super::schedule::{Disc, Schedule};
use super::tiles::{Geometry, Tile};
use crate::cpu::{Aligned, Grow, Level, Number, stop, store_vector, vectorized};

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
        let offsets = [0, gap, 2 * gap, 3 * gap];
        macro_rules! load {
            ($at:expr) => {
                // SAFETY: a round covers at most `MARGIN` elements of each part.
                unsafe { load_quad::<M, S>(simd, arena.add($at), offsets) }
            };
        }
        macro_rules! store {
            ($at:expr, $quad:ident) => {
                for i in 0..4 {
                    // SAFETY: as for loading.
                    unsafe { store_vector(simd, arena.add($at + offsets[i]), $quad[i]) };
                }
            };
        }
        // A lone short step, as that of a chord, keeps its offsets in registers.
        macro_rules! lone {
            ($first:ident $(, $other:ident)* => $target:ident) => {
                for at in (0..len).step_by(round) {
                    let value = load!(at + $first);
                    $(let value = M::join(simd, value, load!(at + $other));)*
                    store!(at + $target, value);
                }
            };
        }
        match (&self.sources[..], &self.targets[..]) {
            (&[a], &[(to, false)]) => return lone!(a => to),
            (&[a, b], &[(to, false)]) => return lone!(a, b => to),
            (&[a, b, c], &[(to, false)]) => return lone!(a, b, c => to),
            (&[a, b, c, d], &[(to, false)]) if M::PARTS == 1 => return lone!(a, b, c, d => to),
            (&[a, b, c, d, e], &[(to, false)]) if M::PARTS == 1 => return lone!(a, b, c, d, e => to),
            _ => {}
        }
        for at in (0..len).step_by(round) {
            for step in &self.steps {
                let sources = &self.sources[step.sources.clone()];
                let mut value = load!(at + sources[0]);
                for &source in &sources[1..] {
                    value = M::join(simd, value, load!(at + source));
                }
                for &(target, occupied) in &self.targets[step.targets.clone()] {
                    let result = if occupied { M::join(simd, load!(at + target), value) } else { value };
                    store!(at + target, result);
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
    /// For each part: the chords, a ring of running results, and some other slots.
    arena: Aligned<M::Part>,
    /// Which results of the ring hold a value.
    occupied: Vec<bool>,
    steps: Steps,
    joins: Joins,
    /// For a long side along z.
    queue: Option<Queue>,
    /// Where the latest plane of results is, unless it is the identity.
    latest: Option<usize>,
}

/// The elements set aside for a chord, and for a running result.
fn slots(geometry: &Geometry) -> (usize, usize) {
    let slot = |len: usize| (len + 3 * MARGIN).next_multiple_of(MARGIN) + 64;
    (slot(geometry.plane()), (geometry.tile[1] * geometry.pitch).next_multiple_of(MARGIN) + 64)
}

/// The most results that are under way at once.
fn ring(schedule: &Schedule, geometry: &Geometry) -> usize {
    let side = geometry.padded[0] - geometry.tile[0] + 1;
    if schedule.is_long[0] { side } else { side.min(geometry.tile[0]) }
}

/// The slots of the ring, and for a long box three more: the start of a piece along z, the fold along y, and a spare row
/// for that. A row of zeros follows them.
fn results(schedule: &Schedule, geometry: &Geometry) -> usize {
    ring(schedule, geometry) + if schedule.is_long.contains(&true) { 3 } else { 0 }
}

impl<'a, M: Monoid> Folder<'a, M> {
    fn elements(schedule: &Schedule, geometry: &Geometry) -> usize {
        let (chord, result) = slots(geometry);
        M::PARTS * (schedule.chords.len() * chord + results(schedule, geometry) * result + geometry.pitch + 2 * MARGIN)
    }

    pub fn bytes(schedule: &Schedule, geometry: &Geometry) -> usize {
        Self::elements(schedule, geometry) * size_of::<M::Part>()
    }

    pub fn new(schedule: &'a Schedule, geometry: &Geometry, level: Level) -> Self {
        let ring = ring(schedule, geometry);
        Self {
            schedule,
            geometry: *geometry,
            level,
            arena: Aligned::zeros(Self::elements(schedule, geometry)),
            occupied: vec![false; ring],
            steps: Steps::default(),
            joins: Joins::default(),
            queue: schedule.is_long[0].then(|| Queue::new(ring)),
            latest: None,
        }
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
        let ring = self.occupied.len();
        if filled {
            self.fold_chords(tile);
        }
        let Some(mut queue) = self.queue.take() else {
            if plane < tile.shape[0] {
                self.occupied[plane % ring] = false;
            }
            if filled {
                self.spread_discs(tile, plane);
            }
            let z = plane.checked_sub(self.geometry.padded[0] - self.geometry.tile[0]);
            self.latest = z.filter(|z| self.occupied[z % ring]).map(|z| self.running(z % ring));
            return;
        };
        if plane == 0 {
            queue.clear();
        }
        let number = (tile.origin[0] + plane as isize).rem_euclid(ring as isize) as usize;
        if filled {
            self.fold_face(tile, self.running(number));
        }
        let (first, step) = (self.running(0), slots(&self.geometry).1);
        self.latest = queue.push(&mut self.joins, number, filled, |number| first + number * step);
        self.joins.run::<M>(self.level, &mut self.arena, self.geometry.span(tile.shape));
        self.queue = Some(queue);
    }

    fn fold_chords(&mut self, tile: &Tile) {
        let mut steps = std::mem::take(&mut self.steps);
        let padded = self.geometry.plane() - (self.geometry.tile[1] - tile.shape[1]) * self.geometry.pitch;
        if let Some(side) = self.schedule.scanned {
            let phase = tile.origin[2].rem_euclid(side as isize) as usize;
            let scan = Scan { side, phase, len: tile.shape[2] + side - 1, part: self.arena.len() / M::PARTS };
            let (input, ends) = (self.chord(0), self.chord(1));
            vectorized!(self.level, {
                for row in (0..padded).step_by(self.geometry.pitch) {
                    scan.run::<M>(&mut self.arena, input + row, ends + row);
                }
            });
        }
        for (index, chord) in self.schedule.chords.iter().enumerate().skip(1) {
            // Starting a little early makes the stores aligned.
            let (early, len) = (self.chord(index) % 64, padded - chord.pieces.last().map_or(0, |piece| piece.1));
            let sources = chord.pieces.iter().map(|&(piece, x)| self.chord(piece) + x - early);
            steps.clear();
            steps.add(sources, [(self.chord(index) - early, false)].into_iter());
            steps.run::<M>(self.level, &mut self.arena, len + early);
        }
        self.steps = steps;
    }

    /// Where the chords of a disc are.
    fn sources(&self, disc: &'a Disc) -> impl Iterator<Item = usize> {
        disc.runs.iter().map(|&[chord, y, x]| self.chord(chord) + y * self.geometry.pitch + x)
    }

    /// Folds the one disc of a box into the slot at `to`.
    fn fold_face(&mut self, tile: &Tile, to: usize) {
        let (face, pitch) = (&self.schedule.discs[0], self.geometry.pitch);
        if self.schedule.is_long[1] {
            let (side, first) = (face.runs.len(), self.chord(face.runs[0][0]));
            let phase = tile.origin[1].rem_euclid(side as isize) as usize;
            let rows = Rows { side, count: tile.shape[1], phase, spare: self.running(self.occupied.len() + 2) };
            self.joins.along_rows(rows, |y| first + y * pitch, |y| to + y * pitch);
            return self.joins.run::<M>(self.level, &mut self.arena, tile.shape[2]);
        }
        let mut steps = std::mem::take(&mut self.steps);
        steps.clear();
        steps.add(self.sources(face), [(to, false)].into_iter());
        steps.run::<M>(self.level, &mut self.arena, self.geometry.span(tile.shape));
        self.steps = steps;
    }

    /// Joins the discs of a plane to every result whose window holds them.
    fn spread_discs(&mut self, tile: &Tile, plane: usize) {
        let ring = self.occupied.len();
        let face = self.schedule.is_long[1].then(|| self.running(ring + 1));
        face.inspect(|&face| self.fold_face(tile, face));
        let (mut steps, mut occupied) = (std::mem::take(&mut self.steps), std::mem::take(&mut self.occupied));
        steps.clear();
        for disc in &self.schedule.discs {
            let outputs = disc.zs.iter().filter_map(|&z| plane.checked_sub(z)).filter(|&z| z < tile.shape[0]);
            let targets = outputs.map(|z| (self.running(z % ring), std::mem::replace(&mut occupied[z % ring], true)));
            match face {
                Some(face) => steps.add([face].into_iter(), targets),
                None => steps.add(self.sources(disc), targets),
            }
        }
        steps.run::<M>(self.level, &mut self.arena, self.geometry.span(tile.shape));
        (self.steps, self.occupied) = (steps, occupied);
    }

    /// Whether any plane was filled, of the windows that the last plane completed.
    pub fn has_result(&self) -> bool {
        self.latest.is_some()
    }

    /// One part of row `y` of those windows.
    #[inline(always)]
    pub fn row(&self, part: usize, tile: &Tile, y: usize) -> &[M::Part] {
        let zeros = self.arena.len() / M::PARTS - self.geometry.pitch;
        let first = self.latest.map_or(zeros, |plane| plane + y * self.geometry.pitch);
        &self.arena[part * (self.arena.len() / M::PARTS) + first..][..tile.shape[2]]
    }
}
