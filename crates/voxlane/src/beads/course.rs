//! One bead on its way through the frames: where to look for it, and whether what is seen there is that bead.
//!
//! All of it follows from the frames so far, and nothing from how they are batched.

use super::crowd::{Crowd, FAINT};
use super::measure::Hint;
use super::patterns::{SAME, patterns};
use super::pictures::{Picture, Pictures};
use super::sighting::Sighting;
use super::{Loss, Point, distance, offset};
use crate::Result;

// These are shares of the window's side.
/// How far a bead may lie off the middle. Beyond it, the edge cuts off too many rings.
const REACH: f64 = 0.3;
/// How far it may go before the aim follows.
const SLACK: f64 = 0.125;
/// A step that raises no doubt, and one that only another bead, entering at the opposite side, can seem to make.
const SHORT_STEP: f64 = 0.0625;
const LEAP: f64 = 0.55;
/// How far beyond the window neighbours are looked for, and how far the bead goes before that is done again.
const SURROUNDINGS: f64 = 0.25;

/// So many times weaker than before, a pattern is not the bead even in its very place.
const VANISHED: f32 = 200.0;
/// A pattern with less than this share of the first frame's [structure](Pictures::structure) is dirt, and no bead.
const DIRT: f32 = 0.25;
/// The frames for which a lost bead is thought to drift on, and over which its drift is averaged.
const COASTING: usize = 32;
const MEMORY: usize = 16;
/// The frames that a lone bead in a fixed window keeps its aim, which then only saves time.
const PATIENCE: usize = 64;
/// The fewest frames between two looks at the neighbours of a bead that travels, and of one that stays.
const CENSUS_GAPS: [usize; 2] = [4, 256];

/// The frames and the windows in them.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Field {
    pub size: [usize; 2],
    pub window: usize,
    pub follows: bool,
}

impl Field {
    fn share(&self, share: f64) -> f64 {
        share * self.window as f64
    }

    /// The first pixel of the window about `centre`, if it fits. One that follows stops at the frame's edge.
    pub fn corner(&self, centre: Point) -> Option<[usize; 2]> {
        let start = |axis: usize| {
            let last = self.size[axis].checked_sub(self.window)? as f64;
            let start = (centre[axis] + 0.5).floor() - (self.window / 2) as f64;
            (self.follows || (0.0..=last).contains(&start)).then(|| start.clamp(0.0, last) as usize)
        };
        Some([start(0)?, start(1)?])
    }

    fn is_within_reach(&self, corner: [usize; 2], place: Point) -> bool {
        offset(place, corner.map(|start| (start + self.window / 2) as f64)) <= self.share(REACH)
    }

    /// The first pixel and the size of a box that holds the window at `corner` and, within the frame, a `margin`.
    pub fn around(&self, corner: [usize; 2], margin: usize) -> ([usize; 2], [usize; 2]) {
        let size = self.size.map(|len| len.min(self.window + 2 * margin.min(len)));
        ([0, 1].map(|axis| corner[axis].saturating_sub(margin).min(self.size[axis] - size[axis])), size)
    }
}

/// Where a bead is looked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Aim {
    pub corner: [usize; 2],
    pub hint: Hint,
}

impl Aim {
    fn in_frame(&self, place: [f32; 2]) -> Point {
        [0, 1].map(|axis| self.corner[axis] as f64 + f64::from(place[axis]))
    }
}

/// A bead in one frame.
#[derive(Clone, Copy)]
pub(super) struct Fix {
    /// As `[y, x, z]`, with NaN for what is not known.
    pub position: [f64; 3],
    pub loss: Option<Loss>,
}

impl Fix {
    pub fn lost(loss: Loss) -> Self {
        Self { position: [f64::NAN; 3], loss: Some(loss) }
    }
}

pub(super) struct Course {
    field: Field,
    /// None if its window can never lie in the frame.
    pub aim: Option<Aim>,
    /// The frames since the aim was taken, since the bead was found, since its neighbours were, and in all.
    pub age: usize,
    missed: usize,
    since_census: usize,
    frames: usize,
    /// Where it was last found and how strong it was; before that, the given centre and none.
    last: Point,
    strength: Option<f32>,
    /// The least strength that it may be first found with.
    floor: f32,
    /// The recent mean of its steps, and of their lengths.
    velocity: Point,
    speed: f64,
    crowd: Crowd,
    /// Where another bead was last seen in its place, since it was lost.
    intruder: Option<Point>,
    /// Whether its window has been moved within this frame.
    has_chased: bool,
}

impl Course {
    pub fn new(centre: Point, field: Field) -> Self {
        // A centre that is too near the edge for any window, or beyond it, is no bead to follow.
        let corner = field.corner(centre).filter(|&corner| field.is_within_reach(corner, centre));
        let hint = Hint { expected: [0.0; 2], limit: f32::INFINITY };
        let mut course = Self {
            field,
            aim: corner.map(|corner| Aim { corner, hint }),
            age: 0,
            missed: 0,
            since_census: 0,
            frames: 0,
            last: centre,
            strength: None,
            floor: 0.0,
            velocity: [0.0; 2],
            speed: 0.0,
            crowd: Crowd::none(centre),
            intruder: None,
            has_chased: false,
        };
        course.aim_at(centre);
        course
    }

    /// Before the first frame is measured: finds out which pattern is meant, and what lies around it.
    pub fn get_bearings(&mut self, frame: usize, structure: f32, pictures: &mut Pictures<'_>) -> Result<()> {
        let Some(aim) = self.aim else { return Ok(()) };
        self.floor = DIRT * structure;
        let mut picture = self.surroundings(aim, frame, pictures)?;
        let mut patterns = patterns(pictures.level, &mut picture, self.field.window);
        patterns.round.retain(|pattern| pattern.strength >= self.floor);
        self.crowd = Crowd::meant(self.last, self.field.share(REACH), &picture, &patterns);
        self.aim_at(self.crowd.home);
        Ok(())
    }

    /// After a frame: looks at the neighbours again, if the bead was in it and they may have changed.
    pub fn keep_bearings(&mut self, frame: usize, pictures: &mut Pictures<'_>) -> Result<()> {
        let (Some(aim), Some(strength), 0) = (self.aim, self.strength, self.missed) else { return Ok(()) };
        // A bead that only jitters widely would ask for it all the time.
        let has_travelled = offset(self.last, self.crowd.home)
            > self.field.share(SURROUNDINGS).min(self.crowd.clearance / 3.0)
            && (self.field.follows || self.speed < self.field.share(SHORT_STEP));
        let gap = if has_travelled { CENSUS_GAPS[0] } else { CENSUS_GAPS[1].max(self.frames / 2) };
        if self.since_census >= gap {
            let mut picture = self.surroundings(aim, frame, pictures)?;
            let patterns = patterns(pictures.level, &mut picture, self.field.window);
            self.crowd = Crowd::around(self.last, strength, &picture, &patterns);
            self.since_census = 0;
            // A limit that changed with every look would add to the scatter.
            let limit = self.crowd.limit(self.field.window);
            if limit < 0.85 * aim.hint.limit || 0.7 * limit > aim.hint.limit {
                self.aim_at(self.last);
            }
        }
        Ok(())
    }

    fn surroundings(&self, aim: Aim, frame: usize, pictures: &mut Pictures<'_>) -> Result<Picture> {
        let (corner, size) = self.field.around(aim.corner, self.field.share(SURROUNDINGS) as usize);
        pictures.read(frame, corner, size)
    }

    fn aim_at(&mut self, place: Point) {
        let Some(old) = self.aim else { return };
        let corner = self.field.corner(place).filter(|_| self.field.follows).unwrap_or(old.corner);
        let expected = [0, 1].map(|axis| (place[axis] - corner[axis] as f64) as f32);
        self.aim = Some(Aim { corner, hint: Hint { expected, limit: self.crowd.limit(self.field.window) } });
        self.age = 0;
    }

    /// Where it should be in the coming frame. One that was drifting steadily when it was lost drifts on for a while.
    fn expected(&self) -> Point {
        let is_drifting = self.missed <= COASTING && 2.0 * distance(self.velocity, [0.0; 2]) > self.speed;
        let frames = if is_drifting { self.missed as f64 } else { 0.0 };
        [0, 1].map(|axis| self.last[axis] + frames * self.velocity[axis])
    }

    /// Where it is thought to be, unless it has been lost.
    pub fn whereabouts(&self) -> Option<Point> {
        (self.aim.is_some() && self.missed == 0).then_some(self.last)
    }

    /// Whether the pattern at `place` is, or could be, another bead. `tracked` has the whereabouts of all.
    fn is_another(&self, place: Point, strength: f32, tracked: &[Option<Point>]) -> bool {
        let expected = self.expected();
        let (step, short) = (distance(place, expected), self.field.share(SHORT_STEP).max(SAME / 2.0));
        if self.intruder.is_some_and(|intruder| distance(place, intruder) < step.max(short)) {
            return true;
        }
        let is_taken =
            || tracked.iter().flatten().any(|&other| other != self.last && 2.0 * distance(place, other) < step);
        if self.strength.is_none() {
            return self.crowd.claims(place, self.crowd.home)
                || self.crowd.was_another_meant(place, strength)
                || (step > self.field.share(SLACK) && is_taken());
        }
        let farthest = self.field.share(if self.missed > COASTING && self.field.follows { REACH } else { LEAP });
        step > short && (offset(place, expected) > farthest || self.crowd.claims(place, expected) || is_taken())
    }

    /// Where a sighting has the bead, within reach or not; or why it has none.
    fn identify(&self, aim: Aim, sighting: &Sighting, tracked: &[Option<Point>]) -> Result<Point, Loss> {
        let place = aim.in_frame(sighting.centre);
        let weakest =
            |before: f32| before / if distance(place, self.expected()) < SAME / 2.0 { VANISHED } else { FAINT };
        if sighting.is_usable == 0 {
            Err(Loss::Pixels)
        } else if place[0].is_nan() || sighting.strength < self.strength.map_or(self.floor, weakest) {
            Err(Loss::Absent)
        } else if self.is_another(place, sighting.strength, tracked) {
            Err(Loss::Neighbour)
        } else {
            Ok(place)
        }
    }

    /// Moves a window that follows, once in a frame, if the bead has got out of its reach. Tells whether it did.
    pub fn chase(&mut self, sighting: &Sighting, tracked: &[Option<Point>]) -> bool {
        let may_chase = self.field.follows && self.strength.is_some() && !self.has_chased;
        let Some(aim) = self.aim.filter(|_| may_chase) else { return false };
        let place = aim.in_frame(sighting.centre);
        if self.field.is_within_reach(aim.corner, place) || self.identify(aim, sighting, tracked).is_err() {
            return false;
        }
        self.has_chased = true;
        self.aim_at(place);
        true
    }

    /// Takes what was seen under the aim as this frame's last word, and aims for the next.
    pub fn settle(&mut self, sighting: &Sighting, tracked: &[Option<Point>]) -> Fix {
        let Some(aim) = self.aim else { return Fix::lost(Loss::Edge) };
        let found = self.identify(aim, sighting, tracked).and_then(|place| {
            let is_stopped = || {
                self.field.follows
                    && self.field.corner(place).is_some_and(|own| !self.field.is_within_reach(own, place))
            };
            match self.field.is_within_reach(aim.corner, place) {
                true => Ok(place),
                false if is_stopped() => Err(Loss::Edge),
                false => Err(Loss::Strayed),
            }
        });
        self.has_chased = false;
        self.age += 1;
        self.since_census += 1;
        self.frames += 1;
        match found {
            Ok(place) => self.arrive(place, sighting.strength),
            Err(loss) => {
                self.missed += 1;
                self.intruder =
                    if loss == Loss::Neighbour { Some(aim.in_frame(sighting.centre)) } else { self.intruder };
            }
        }

        let (expected, is_urgent) = (self.expected(), self.field.follows || aim.hint.limit.is_finite());
        let slack = self.field.share(SLACK).min(self.crowd.clearance / 6.0);
        let has_left = offset(expected, aim.in_frame(aim.hint.expected)) > slack;
        if self.strength.is_some() && has_left && (is_urgent || self.age >= PATIENCE) {
            self.aim_at(expected);
        }
        found.map_or_else(Fix::lost, |[y, x]| Fix { position: [y, x, sighting.z], loss: None })
    }

    fn arrive(&mut self, place: Point, strength: f32) {
        if self.strength.is_some() {
            let step = [0, 1].map(|axis| (place[axis] - self.last[axis]) / (self.missed + 1) as f64);
            let weight = 1.0 / (self.frames - 1).min(MEMORY) as f64;
            self.velocity = [0, 1].map(|axis| self.velocity[axis] + weight * (step[axis] - self.velocity[axis]));
            self.speed += weight * (distance(step, [0.0; 2]) - self.speed);
        } else if self.missed > 0 {
            // The first frame did not show it, and so perhaps not its neighbours either.
            self.since_census = CENSUS_GAPS[1].max(self.frames);
        }
        self.last = place;
        self.strength = Some(strength);
        self.missed = 0;
        self.intruder = None;
    }
}
