//! The tracks that are still open, and their step to the next frame.

use std::ops::ControlFlow;

use super::assign::{Assignment, Choice, Choices, NONE};
use crate::cpu::{Grow, stop};
use crate::neighbours::{Neighbours, Point};

/// Positions are in units of the greatest distance. A step of just that length is still taken, whatever its rounding.
const REACH: f64 = 1.0 + 1e-9;
const UNPAIRED: f64 = 1.0 + 4e-9;
/// A frame is given up if its tracks have more choices than this, or than so many each if that is more.
const MOST_CHOICES: usize = 1 << 20;
const MOST_EACH: usize = 32;
/// The same if its search tries them this many times over.
const MOST_TRIES: usize = 32;

struct Track {
    particle: i64,
    point: Point,
    /// The frame in which it was last seen.
    seen: i64,
}

/// Buffers that serve frame after frame.
#[derive(Default)]
pub(super) struct Workspace {
    neighbours: Neighbours,
    choices: Choices,
    assignment: Assignment,
}

#[derive(Default)]
pub(super) struct Tracks(Vec<Track>);

/// Too many tracks lie within reach of too many positions.
pub(super) struct Crowded;

impl Tracks {
    /// Continues the tracks that were missing from at most `gap` frames with the finite `points` of a later `frame`.
    /// Gives each point its particle; new ones count on from `count`.
    pub fn step(
        &mut self,
        (frame, gap): (i64, u64),
        points: &[Point],
        count: &mut i64,
        workspace: &mut Workspace,
        particles: &mut Vec<i64>,
    ) -> Result<(), Crowded> {
        let Workspace { neighbours, choices, assignment } = workspace;
        self.0.retain(|track| frame.abs_diff(track.seen) - 1 <= gap);
        neighbours.fill(points.iter().copied(), REACH);
        let most = MOST_CHOICES.max(MOST_EACH * self.0.len());
        choices.all.clear();
        choices.starts.clear();
        choices.starts.add(0);
        for (number, track) in self.0.iter().enumerate() {
            stop::poll_row(number);
            let _ = neighbours.near(track.point, |position, cost| {
                choices.all.add(Choice { position, cost });
                ControlFlow::Continue(())
            });
            if choices.all.len() > most {
                return Err(Crowded);
            }
            choices.starts.add(choices.all.len());
        }
        let taken = assignment.solve(choices, points.len(), UNPAIRED, MOST_TRIES * most).ok_or(Crowded)?;

        particles.clear();
        particles.fit(points.len(), -1);
        for (track, &position) in self.0.iter_mut().zip(taken).filter(|&(_, &position)| position != NONE) {
            (track.point, track.seen) = (points[position as usize], frame);
            particles[position as usize] = track.particle;
        }
        for (particle, &point) in particles.iter_mut().zip(points).filter(|(particle, _)| **particle < 0) {
            *particle = *count;
            *count += 1;
            self.0.add(Track { particle: *particle, point, seen: frame });
        }
        Ok(())
    }
}
