//! The other beads around a bead, whether they are tracked or not.

use super::patterns::{self, Pattern, SAME};
use super::{Point, distance, offset};

/// A pattern that is so many times weaker than a bead cannot pass for it.
pub(super) const FAINT: f32 = 16.0;
/// One that is so many times weaker hardly disturbs its centre.
const HARMLESS: f32 = 4.0;
/// The share of the way to the nearest neighbour that counts for the centre.
const OWN_SHARE: f64 = 0.7;

/// What one frame showed around a bead.
#[derive(Clone)]
pub(super) struct Crowd {
    /// Where the bead was.
    pub home: Point,
    others: Vec<Point>,
    /// The distance to the nearest that disturbs it.
    pub clearance: f64,
}

impl Crowd {
    pub fn none(home: Point) -> Self {
        Self { home, others: Vec::new(), clearance: f64::INFINITY }
    }

    /// Of a bead that is at `home`, with this strength.
    pub fn around(home: Point, strength: f32, patterns: &[Pattern]) -> Self {
        let others = |weakest: f32| {
            let strong = patterns.iter().filter(move |other| other.strength.is_some_and(|own| own >= weakest));
            strong.map(|other| other.centre).filter(move |&other| distance(other, home) > SAME)
        };
        let clearance = others(strength / HARMLESS).map(|other| distance(other, home)).fold(f64::INFINITY, f64::min);
        Self { home, others: others(strength / FAINT).collect(), clearance }
    }

    /// Of the bead that the user means by a rough `centre`: the nearest pattern within `reach` that is no mere dust.
    pub fn meant(centre: Point, reach: f64, window: usize, patterns: &[Pattern]) -> Self {
        let away = |pattern: &Pattern| distance(pattern.centre, centre);
        let nearest = |is_eligible: &dyn Fn(&Pattern) -> bool| {
            let within = patterns.iter().filter(|own| offset(own.centre, centre) <= reach && is_eligible(own));
            within.min_by(|a, b| away(a).total_cmp(&away(b)))
        };
        let Some(best) = patterns.iter().find(|own| own.strength.is_some() && offset(own.centre, centre) <= reach)
        else {
            return Self::none(centre);
        };
        let least_score = |own: &Pattern| best.score * if away(own) <= SAME { 0.03 } else { 0.2 };
        let round = nearest(&|own| own.strength.is_some() && own.score >= least_score(own)).unwrap_or(best);
        // A bead that touches another is not round. It must be lost, rather than give way to a third.
        let is_hidden = |own: &Pattern| {
            let is_apart = distance(own.centre, round.centre) > patterns::radius(window) as f64 / 2.0;
            own.score >= 0.4 * round.score && 2.0 * away(own) < away(round) && is_apart
        };
        Self::around(nearest(&is_hidden).unwrap_or(round).centre, round.strength.unwrap_or(0.0), patterns)
    }

    /// As [`Hint::limit`](super::measure::Hint::limit).
    pub fn limit(&self, window: usize) -> f32 {
        let limit = (OWN_SHARE * self.clearance).max(SAME);
        if limit < window as f64 / 2.0 { limit as f32 } else { f32::INFINITY }
    }

    /// Whether `place` is rather one of the others' than that of the bead, which is `expected` somewhere. They may have
    /// drifted along with it, or have stayed.
    pub fn claims(&self, place: Point, expected: Point) -> bool {
        let undrifted = [0, 1].map(|axis| place[axis] - (expected[axis] - self.home[axis]));
        let step = distance(place, expected);
        self.others
            .iter()
            .any(|&other| distance(undrifted, other) < step || distance(place, other) < SAME.min(step / 2.0))
    }
}
