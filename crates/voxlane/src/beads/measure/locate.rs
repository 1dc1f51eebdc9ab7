//! The bead in a square window: the round pattern that is nearest to where it is expected.
//!
//! A lone bead takes one attempt, from where the window varies most. If that gives no clean circles near the expected
//! place, the search starts there, and heeds ever less of the window, which leaves neighbours out.

use super::centre::{self, Scope};
use super::round::roundness;
use super::{Scratch, default_band};
use crate::cpu::{Level, vectorized};

/// The [flaws](Spot::flaw) below which nothing better is looked for, a pattern is a bead, and a centre may be only half a
/// ring off a bead's.
const CLEAN: f32 = 0.1;
const ROUND: f32 = 0.3;
const HOPEFUL: f32 = 1.5;
/// A second measurement of one bead counts if it has this share of the first's flaw, so that noise does not choose.
const BETTER: f32 = 0.6;
/// A pattern that is so many times weaker than another is dust beside it.
const FAINT: f32 = 8.0;
/// Each limit is this share of the one before, down to so many pixels.
const SHRINK: f32 = 2.0 / 3.0;
const NARROWEST: f32 = 12.0;

/// What is known of a bead beforehand.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::beads) struct Hint {
    pub expected: [f32; 2],
    /// How far from its centre the picture is its own; infinite if it has no neighbour.
    pub limit: f32,
}

/// A symmetric pattern.
#[derive(Clone, Copy)]
pub(in crate::beads) struct Spot {
    pub centre: [f32; 2],
    /// The variance between the circles about the centre.
    pub strength: f32,
    /// The variance along them, without noise and a slope, as a share of that which is no steady rise or fall.
    pub flaw: f32,
}

impl Spot {
    pub const NONE: Self = Self { centre: [f32::NAN; 2], strength: 0.0, flaw: f32::INFINITY };

    pub fn is_round(&self) -> bool {
        self.flaw < ROUND
    }

    fn distance(&self, to: [f32; 2]) -> f32 {
        (self.centre[0] - to[0]).abs().max((self.centre[1] - to[1]).abs())
    }

    fn or_better(self, other: Self, expected: [f32; 2]) -> Self {
        let is_better = if !(other.is_round() && self.is_round()) {
            other.is_round()
        } else if self.distance(other.centre) < 1.0 {
            other.flaw < BETTER * self.flaw
        } else if self.distance(other.centre) < 4.0 {
            // One of them is half a ring off.
            other.flaw < self.flaw
        } else {
            let is_nearer = other.distance(expected) < self.distance(expected);
            FAINT * self.strength < other.strength || (is_nearer && FAINT * other.strength >= self.strength)
        };
        if is_better { other } else { self }
    }
}

struct Search<'a> {
    level: Level,
    pixels: &'a [f32],
    side: usize,
    hint: Hint,
    buffers: &'a mut centre::Buffers,
}

impl Search<'_> {
    /// Whether a spot ends the search.
    fn is_settled(&self, spot: Spot) -> bool {
        spot.flaw < CLEAN && spot.distance(self.hint.expected) <= (self.side as f32 / 8.0).min(self.hint.limit / 3.0)
    }

    /// The better of `found` and what lies near `start`, within `limit`.
    fn attempt(&mut self, start: [f32; 2], limit: f32, mut found: Spot) -> Spot {
        let (shape, mut from) = ([self.side; 2], start);
        let scope = Scope { band: default_band(shape).min(limit / 4.0).max(3.0), limit };
        // From afar, rings may be matched with the next ones. From there, the true centre is near.
        for _ in 0..2 {
            let (centre, merit) = centre::refine(self.level, self.pixels, shape, scope, from, self.buffers);
            let spot = vectorized!(self.level, simd => roundness(simd, self.pixels, self.side, centre, limit, limit < self.hint.limit));
            if merit > 0.0 {
                found = found.or_better(spot, start);
            }
            if found.flaw < CLEAN || !((merit > 0.0 || spot.flaw < HOPEFUL) && spot.distance(start) > 1.0) {
                break;
            }
            from = centre;
        }
        found
    }

    fn narrow_down(&mut self) -> Spot {
        let (mut found, mut limit) = (Spot::NONE, self.hint.limit);
        loop {
            found = self.attempt(self.hint.expected, limit, found);
            limit = SHRINK * limit.min(self.side as f32 / 2.0);
            if limit < NARROWEST || self.is_settled(found) {
                return found;
            }
        }
    }
}

/// Replaces hot pixels and finds the bead, or [`Spot::NONE`]. None if they are too many, or a pixel is not finite.
pub(in crate::beads) fn locate(
    level: Level,
    pixels: &mut [f32],
    side: usize,
    hint: Hint,
    scratch: &mut Scratch,
) -> Option<Spot> {
    let buffers = &mut scratch.centre;
    if !centre::clean(level, pixels, [side; 2], buffers) {
        return None;
    }
    let starts = centre::starts(level, [side; 2], buffers);
    let mut search = Search { level, pixels, side, hint, buffers };
    let is_crowded = hint.limit.is_finite();
    let mut best = if is_crowded { search.narrow_down() } else { Spot::NONE };
    for start in starts {
        if !search.is_settled(best) {
            best = best.or_better(search.attempt(start, hint.limit, Spot::NONE), hint.expected);
        }
    }
    if !(is_crowded || search.is_settled(best)) {
        best = best.or_better(search.narrow_down(), hint.expected);
    }
    Some(best)
}

/// The round pattern at about the expected place, or [`Spot::NONE`].
pub(in crate::beads) fn pinpoint(level: Level, pixels: &[f32], side: usize, hint: Hint, scratch: &mut Scratch) -> Spot {
    Search { level, pixels, side, hint, buffers: &mut scratch.centre }.narrow_down()
}
