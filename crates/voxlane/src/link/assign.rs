//! Pairs tracks with positions at the least total cost, by shortest augmenting paths (Jonker and Volgenant).
//!
//! Tracks join one at a time. Each position has a price that tells how contested it is. A new track looks for the
//! cheapest chain of tracks that make way for each other, which ends in a free position or in a track that goes without.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::cpu::{Grow, stop};

pub(super) const NONE: u32 = u32::MAX;

/// A position that a track may take.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub position: u32,
    pub cost: f64,
}

/// The choices of all tracks.
#[derive(Default)]
pub(super) struct Choices {
    pub all: Vec<Choice>,
    /// Where each track's start, and where the last one's end.
    pub starts: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Position {
    owner: u32,
    /// What its owner pays for it.
    cost: f64,
    price: f64,
    /// In the current search: the cheapest chain to it, and the last track of that with its own cost.
    chain: f64,
    claimant: (u32, f64),
    is_settled: bool,
}

const FREE: Position =
    Position { owner: NONE, cost: 0.0, price: 0.0, chain: f64::INFINITY, claimant: (NONE, 0.0), is_settled: false };

/// Buffers that serve frame after frame.
#[derive(Default)]
pub(super) struct Assignment {
    positions: Vec<Position>,
    /// Each track's position.
    taken: Vec<u32>,
    reached: Vec<u32>,
    /// By the bits of the chain's cost, which is not negative.
    queue: BinaryHeap<Reverse<(u64, u32)>>,
    steps: usize,
}

impl Assignment {
    /// Each track's position among `count`, or [`NONE`], which costs `unpaired`. It gives up after trying `most_steps`
    /// choices.
    pub fn solve(&mut self, choices: &Choices, count: usize, unpaired: f64, most_steps: usize) -> Option<&[u32]> {
        self.positions.clear();
        self.positions.fit(count, FREE);
        self.taken.clear();
        self.taken.fit(choices.starts.len() - 1, NONE);
        self.steps = 0;
        for track in 0..self.taken.len() as u32 {
            stop::poll_row(track as usize);
            match choices.of(track) {
                [] => {}
                &[Choice { position, cost }] if self.positions[position as usize].owner == NONE => {
                    self.give(position, track, cost);
                }
                _ => self.admit(choices, track, unpaired),
            }
            if self.steps > most_steps {
                return None;
            }
        }
        Some(&self.taken)
    }

    /// Returns the position that the track leaves.
    fn give(&mut self, position: u32, track: u32, cost: f64) -> u32 {
        let own = &mut self.positions[position as usize];
        (own.owner, own.cost) = (track, cost);
        std::mem::replace(&mut self.taken[track as usize], position)
    }

    fn admit(&mut self, choices: &Choices, new: u32, unpaired: f64) {
        // The cheapest chain so far that ends in a track without a position.
        let (mut least, mut dropped) = (unpaired, new);
        self.offer(choices, new, 0.0, least);
        let mut vacant = loop {
            let next = self.queue.pop().map(|Reverse((_, position))| position);
            let Some(position) = next.filter(|&position| self.positions[position as usize].chain < least) else {
                break std::mem::replace(&mut self.taken[dropped as usize], NONE);
            };
            let own = &mut self.positions[position as usize];
            if std::mem::replace(&mut own.is_settled, true) {
                continue;
            }
            if own.owner == NONE {
                least = own.chain;
                break position;
            }
            let (owner, before) = (own.owner, own.chain - own.cost - own.price);
            if before + unpaired < least {
                (least, dropped) = (before + unpaired, owner);
            }
            self.offer(choices, owner, before, least);
        };
        while vacant != NONE {
            let (track, cost) = self.positions[vacant as usize].claimant;
            vacant = self.give(vacant, track, cost);
        }
        for position in self.reached.drain(..) {
            let own = &mut self.positions[position as usize];
            own.price += (least - own.chain).max(0.0);
            (own.chain, own.is_settled) = (f64::INFINITY, false);
        }
        self.queue.clear();
    }

    /// Extends a chain that costs `before` by each of the track's choices, as far as it stays below `limit`.
    fn offer(&mut self, choices: &Choices, track: u32, before: f64, limit: f64) {
        self.steps += choices.of(track).len();
        for &Choice { position, cost } in choices.of(track) {
            let own = &mut self.positions[position as usize];
            let chain = (before + cost + own.price).max(0.0);
            if chain < own.chain.min(limit) && !own.is_settled {
                if own.chain.is_infinite() {
                    self.reached.add(position);
                }
                (own.chain, own.claimant) = (chain, (track, cost));
                self.queue.push(Reverse((chain.to_bits(), position)));
            }
        }
    }
}

impl Choices {
    fn of(&self, track: u32) -> &[Choice] {
        &self.all[self.starts[track as usize]..self.starts[track as usize + 1]]
    }
}
