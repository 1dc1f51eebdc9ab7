//! Takes all beads through the frames in order, while the device works on many frames at once.
//!
//! A bead's [aim](Aim) seldom changes, so the frames ahead are measured under the present one. When it does change,
//! what was measured ahead is dropped. The longer an aim has lasted, the further ahead it is trusted, which keeps both
//! the waste and the number of rounds small.

use std::collections::VecDeque;
use std::ops::Range;

use super::Point;
use super::course::{Aim, Course, Field, Fix};
use super::pictures::Pictures;
use super::sighting::Sighting;
use crate::Result;
use crate::cpu::{Grow, stop};

/// A window to look at.
pub(super) struct Request {
    pub frame: usize,
    pub bead: usize,
    pub aim: Aim,
}

/// What a tracker sees the frames with.
pub(super) trait Eyes<'a> {
    /// There is at least one request, and each is for a window that it [holds](Self::holds).
    fn look(&mut self, requests: &[Request]) -> Result<Vec<Sighting>>;

    fn pictures(&mut self) -> &mut Pictures<'a>;

    /// Whether a bead's window at this corner lies in what has been read.
    fn holds(&self, _bead: usize, _corner: [usize; 2]) -> bool {
        true
    }

    /// As [`Gauge::breadth`](super::sighting::Gauge::breadth).
    fn breadth(&self) -> usize {
        1
    }
}

pub(super) struct Tracker {
    pub field: Field,
    courses: Vec<Course>,
    has_bearings: bool,
    /// For each bead, the sightings of the coming frames under its aim.
    ahead: Vec<VecDeque<Sighting>>,
    /// Those of the frames that are done, bead after bead, until they are taken.
    fixes: Vec<Fix>,
}

impl Tracker {
    pub fn new(centers: &[Point], field: Field) -> Self {
        let courses = centers.iter().map(|&centre| Course::new(centre, field)).collect();
        Self { field, courses, has_bearings: false, ahead: vec![VecDeque::new(); centers.len()], fixes: Vec::new() }
    }

    /// The corner of each bead's window, if it has one.
    pub fn corners(&self) -> impl Iterator<Item = Option<[usize; 2]>> {
        self.courses.iter().map(|course| course.aim.map(|aim| aim.corner))
    }

    pub fn take_fixes(&mut self) -> Vec<Fix> {
        std::mem::take(&mut self.fixes)
    }

    /// Goes through `frames`. Returns false if it stopped early, as a window left what the `eyes` hold. After that, or
    /// an error, it can go on from the first frame that has no [fixes](Self::take_fixes).
    pub fn advance<'a>(&mut self, frames: Range<usize>, eyes: &mut impl Eyes<'a>) -> Result<bool> {
        if !self.has_bearings {
            let structure = eyes.pictures().structure(frames.start)?;
            for course in &mut self.courses {
                course.get_bearings(frames.start, structure, eyes.pictures())?;
            }
            self.has_bearings = true;
        }
        self.ahead.iter_mut().for_each(VecDeque::clear);
        self.fixes.make_room(frames.len() * self.courses.len());
        let mut tracked = Vec::new();
        for frame in frames.clone() {
            stop::poll_at(frame);
            tracked.clear();
            tracked.extend(self.courses.iter().map(Course::whereabouts));
            while self.chase(&tracked) {
                if !self.look_ahead(frame..frames.end, eyes)? {
                    return Ok(false);
                }
            }
            for (course, ahead) in self.courses.iter_mut().zip(&mut self.ahead) {
                let aim = course.aim;
                self.fixes.push(course.settle(&ahead.pop_front().unwrap_or(Sighting::of(None)), &tracked));
                if course.aim != aim {
                    ahead.clear();
                }
            }
            for (course, ahead) in self.courses.iter_mut().zip(&mut self.ahead) {
                let aim = course.aim;
                course.keep_bearings(frame, eyes.pictures())?;
                if course.aim != aim {
                    ahead.clear();
                }
            }
        }
        Ok(true)
    }

    /// Lets windows [chase](Course::chase) their beads in the coming frame. Tells whether any lacks a sighting of it.
    fn chase(&mut self, tracked: &[Option<Point>]) -> bool {
        let mut is_lacking = false;
        for (course, ahead) in self.courses.iter_mut().zip(&mut self.ahead) {
            if ahead.front().is_some_and(|sighting| course.chase(sighting, tracked)) {
                ahead.clear();
            }
            is_lacking |= ahead.is_empty() && course.aim.is_some();
        }
        is_lacking
    }

    /// Measures the first of `frames` for all beads that lack it, and as many more as their aims are trusted for.
    fn look_ahead<'a>(&mut self, frames: Range<usize>, eyes: &mut impl Eyes<'a>) -> Result<bool> {
        let least = eyes.breadth().div_ceil(self.courses.len());
        let mut requests = Vec::new();
        for (bead, (course, ahead)) in self.courses.iter().zip(&self.ahead).enumerate() {
            let Some(aim) = course.aim else { continue };
            if !eyes.holds(bead, aim.corner) {
                return Ok(false);
            }
            let trusted = if self.field.follows { course.age / 4 } else { course.age };
            let wanted = frames.clone().take(trusted.max(least)).skip(ahead.len());
            requests.make_room(wanted.len());
            requests.extend(wanted.map(|frame| Request { frame, bead, aim }));
        }
        for (request, sighting) in requests.iter().zip(eyes.look(&requests)?) {
            self.ahead[request.bead].push_back(sighting);
        }
        Ok(true)
    }
}
