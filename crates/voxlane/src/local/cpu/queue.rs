//! Folds the sides of a box at a cost that does not depend on their lengths (van Herk; Gil and Werman).
//!
//! The axis is cut into pieces as long as the window, so each window is the end of one piece and the start of the next.
//! Ends are folded backwards and starts forwards, and one more join gives the window. Nothing is subtracted. The cuts lie
//! at fixed places of the whole array, so the order of a sum does not depend on the tile.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase};

use super::monoid::{Monoid, load_quad};
use crate::cpu::{Level, Number, stop, store_vector, vectorized};

/// Lengths are rounded up to a multiple of so many elements, which fill a vector of any level.
pub(super) const GRAIN: usize = 64;

/// Joins two stretches of an arena into a third, which may be one of them. Without a second it is a copy.
#[derive(Clone, Copy)]
pub(super) struct Join {
    to: usize,
    first: usize,
    second: Option<usize>,
}

#[derive(Default)]
pub(super) struct Joins(Vec<Join>);

impl Joins {
    /// Adds the join of those that are there, and gives `to` unless neither is.
    fn add(&mut self, to: usize, first: Option<usize>, second: Option<usize>) -> Option<usize> {
        let join = Join { to, first: first.or(second)?, second: first.and(second) };
        self.0.extend(Some(join).filter(|join| join.second.is_some() || join.first != to));
        Some(to)
    }

    /// Plans the folds of `side` rows from each of the first `count` on. `row` and `result` give offsets, `spare` is that
    /// of one more row, and the first row is number `phase` of its piece.
    pub fn along_rows(&mut self, rows: Rows, row: impl Fn(usize) -> usize, result: impl Fn(usize) -> usize) {
        let Rows { side, count, phase, spare } = rows;
        for next in (side - phase..count + side).step_by(side) {
            let piece: Range<usize> = next.saturating_sub(side)..next;
            let mut end = row(next - 1);
            for y in piece.clone().rev().skip(1) {
                let to = if y < count { result(y) } else { spare };
                self.add(to, Some(row(y)), Some(end));
                end = to;
            }
            let mut start = row(next);
            for last in next..(next + side - 1).min(count + side - 1) {
                if last > next {
                    self.add(spare, Some(start), Some(row(last)));
                    start = spare;
                }
                if let Some(y) = (last + 1).checked_sub(side) {
                    self.add(result(y), Some(if y + 1 == next { row(y) } else { result(y) }), Some(start));
                }
            }
        }
    }

    /// Does and forgets them, for `len` elements each and up to a grain more.
    pub fn run<M: Monoid>(&mut self, level: Level, arena: &mut [M::Part], len: usize) {
        let (part, len) = (arena.len() / M::PARTS, len.next_multiple_of(GRAIN));
        let offsets = self.0.iter().flat_map(|join| [join.to, join.first, join.second.unwrap_or(0)]);
        assert!(offsets.max().is_none_or(|last| last + len <= part), "every stretch lies in the arena");
        for (number, joins) in self.0.chunks(((1 << 22) / len).max(1)).enumerate() {
            if number > 0 {
                stop::poll();
            }
            // SAFETY: that was just checked.
            vectorized!(level, simd => unsafe { run_unchecked::<M, _>(simd, joins, arena.as_mut_ptr(), part, len) });
        }
        self.0.clear();
    }
}

/// The rows of [`Joins::along_rows`].
pub(super) struct Rows {
    pub side: usize,
    pub count: usize,
    pub phase: usize,
    pub spare: usize,
}

/// # Safety
/// `arena` must have `M::PARTS` parts of `part` elements, of which each offset leaves `len`, a multiple of the grain.
#[inline(always)]
unsafe fn run_unchecked<M: Monoid, S: Simd>(simd: S, joins: &[Join], arena: *mut M::Part, part: usize, len: usize) {
    let lanes = <M::Part as Number>::Vector::<S>::LEN;
    let offsets = [0, 1, 2, 3].map(|i| i % M::PARTS * part);
    for &Join { to, first, second } in joins {
        for grain in (0..len).step_by(GRAIN) {
            for at in (0..GRAIN / lanes).map(|number| grain + number * lanes) {
                // SAFETY: the caller vouches for each vector.
                unsafe {
                    let mut value = load_quad::<M, S>(simd, arena.add(first + at), offsets);
                    if let Some(second) = second {
                        value = M::join(simd, value, load_quad::<M, S>(simd, arena.add(second + at), offsets));
                    }
                    for i in 0..M::PARTS {
                        store_vector(simd, arena.add(to + at + offsets[i]), value[i]);
                    }
                }
            }
        }
    }
}

/// The planes of a window along z, as they come. A slot holds a plane, then the end of its piece from there, and last the
/// window that starts there.
pub(super) struct Queue {
    /// Whether each slot holds a value rather than the identity.
    occupied: Vec<bool>,
    /// Where the start of the current piece is.
    start: Option<usize>,
}

impl Queue {
    pub fn new(side: usize) -> Self {
        Self { occupied: vec![false; side], start: None }
    }

    pub fn clear(&mut self) {
        self.occupied.fill(false);
        self.start = None;
    }

    /// Plans to take in the plane in slot `number`, if it is `filled`. `slot` gives offsets, also of one more slot for the
    /// start of the piece. Returns where the window that ends with this plane is then, unless it is the identity.
    pub fn push(
        &mut self,
        joins: &mut Joins,
        number: usize,
        filled: bool,
        slot: impl Fn(usize) -> usize,
    ) -> Option<usize> {
        let side = self.occupied.len();
        self.occupied[number] = filled;
        let held = |occupied: &[bool], number: usize| occupied[number].then(|| slot(number));
        if number + 1 == side {
            self.start = None;
            for number in (0..side - 1).rev() {
                let end = joins.add(slot(number), held(&self.occupied, number), held(&self.occupied, number + 1));
                self.occupied[number] = end.is_some();
            }
            return held(&self.occupied, 0);
        }
        if filled {
            self.start = if self.start.is_some() {
                joins.add(slot(side), self.start, Some(slot(number)))
            } else {
                Some(slot(number))
            };
        }
        match held(&self.occupied, number + 1) {
            Some(end) => joins.add(end, Some(end), self.start),
            None => self.start,
        }
    }
}
