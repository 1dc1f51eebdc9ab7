//! The other beads around a bead, whether they are tracked or not.

use super::patterns::{Pattern, Patterns, SAME};
use super::pictures::Picture;
use super::{Point, distance, offset};

/// A pattern that is so many times weaker than a bead cannot pass for it.
pub(super) const FAINT: f32 = 16.0;
/// One that is so many times weaker hardly disturbs its centre.
const HARMLESS: f32 = 4.0;
/// What differs from its rings by more than this part of its strength is another bead, overlapping it.
const FOREIGN: f32 = 10.0;
/// The share of the way to the nearest neighbour that counts for the centre.
const OWN_SHARE: f64 = 0.7;
/// A centre this near a pattern's means that pattern. For one farther off, so many pixels about it are looked at.
const NEAR: f64 = 12.0;
const PATCH: i32 = 6;

/// What one frame showed around a bead.
#[derive(Clone)]
pub(super) struct Crowd {
    /// Where the bead was.
    pub home: Point,
    others: Vec<Point>,
    /// The distance to the nearest that disturbs it.
    pub clearance: f64,
    /// The variance of what lay at a given centre, if that was not round.
    clutter: f32,
}

impl Crowd {
    pub fn none(home: Point) -> Self {
        Self { home, others: Vec::new(), clearance: f64::INFINITY, clutter: 0.0 }
    }

    /// Of a bead that is at `home`, with this strength.
    pub fn around(home: Point, strength: f32, picture: &Picture, patterns: &Patterns) -> Self {
        let others = |weakest: f32| {
            let strong = patterns.round.iter().filter(move |other| other.strength >= weakest);
            strong.map(|other| other.centre).filter(move |&other| distance(other, home) > SAME)
        };
        let clearance = others(strength / HARMLESS).map(|other| distance(other, home)).fold(f64::INFINITY, f64::min);
        let is_foreign =
            |&place: &Point| distance(place, home) > NEAR && foreign_energy(picture, home, place) > strength / FOREIGN;
        let overlapping = patterns.doubtful.iter().copied().filter(is_foreign);
        Self { home, others: others(strength / FAINT).chain(overlapping).collect(), clearance, clutter: 0.0 }
    }

    /// Of the bead that the user means by a rough `centre`: the nearest pattern within `reach` that is no mere dust.
    pub fn meant(centre: Point, reach: f64, picture: &Picture, patterns: &Patterns) -> Self {
        let away = |pattern: &Pattern| distance(pattern.centre, centre);
        let within = patterns.round.iter().filter(|own| offset(own.centre, centre) <= reach);
        let Some(best) = within.clone().next() else {
            return Self { clutter: variance(picture, centre), ..Self::none(centre) };
        };
        let prominent = within.filter(|own| own.score >= best.score * if away(own) <= SAME { 0.03 } else { 0.2 });
        let nearest = prominent.min_by(|a, b| away(a).total_cmp(&away(b))).unwrap_or(best);
        // A bead that touches another is not round. It must be lost, rather than give way to a neighbour.
        let is_hidden =
            away(nearest) > NEAR && foreign_energy(picture, nearest.centre, centre) > nearest.strength / FOREIGN;
        if !is_hidden {
            return Self::around(nearest.centre, nearest.strength, picture, patterns);
        }
        let others = patterns.round.iter().map(|other| other.centre).collect();
        Self { others, clutter: variance(picture, centre), ..Self::none(centre) }
    }

    /// As [`Hint::limit`](super::measure::Hint::limit).
    pub fn limit(&self, window: usize) -> f32 {
        let limit = (OWN_SHARE * self.clearance).max(SAME);
        if limit < window as f64 / 2.0 { limit as f32 } else { f32::INFINITY }
    }

    /// Whether something else was at the given centre, so that the bead of this strength at `place` was not meant.
    pub fn was_another_meant(&self, place: Point, strength: f32) -> bool {
        distance(place, self.home) > NEAR && FAINT * self.clutter > strength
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

/// The steps from a place to the pixels about it.
fn patch() -> impl Iterator<Item = (f64, f64)> {
    (-PATCH..=PATCH).flat_map(|down| (-PATCH..=PATCH).map(move |across| (down.into(), across.into())))
}

/// That about a place without noise: the covariance of pixels two apart, on a grid of that spacing.
fn variance(picture: &Picture, [y, x]: Point) -> f32 {
    let pair =
        |(down, across): (f64, f64)| [0.0, 2.0].map(|step| picture.nearest([y + 2.0 * down, x + 2.0 * across + step]));
    let pairs = Vec::from_iter(patch().map(pair));
    let mean = pairs.iter().map(|[own, _]| own).sum::<f32>() / pairs.len() as f32;
    pairs.iter().map(|[own, next]| (own - mean) * (next - mean)).sum::<f32>() / pairs.len() as f32
}

/// How much the picture about `place` differs from the three like places around a `bead`, beyond how those differ from
/// each other. The bead's own rings and noise do not count in that.
fn foreign_energy(picture: &Picture, bead: Point, place: Point) -> f32 {
    const PAIRS: [[usize; 2]; 6] = [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]];
    let pixel = |[y, x]: Point| picture.nearest([bead[0] + y, bead[1] + x]);
    let mut energies = [0.0; 6];
    for (down, across) in patch() {
        let [y, x] = [place[0] + down - bead[0], place[1] + across - bead[1]];
        let turned = [[y, x], [x, -y], [-y, -x], [-x, y]].map(pixel);
        energies.iter_mut().zip(PAIRS).for_each(|(energy, [a, b])| *energy += (turned[a] - turned[b]).powi(2));
    }
    let least = |energies: &[f32]| energies.iter().copied().fold(f32::INFINITY, f32::min);
    (least(&energies[..3]) - least(&energies[3..])) / (2 * PATCH + 1).pow(2) as f32
}
