//! Pairs of keypoints: first by their descriptors alone, and then with a map as a guide.

use std::collections::HashSet;

use super::model::{Point, Transform};
use crate::cpu::{Grow, memory, stop};
use crate::{Array, Features, Keypoint, Matcher, Options, Result};

/// The size up to which a keypoint's error is that of the pixels. Beyond, it grows with the size.
const SHARP_SIZE: f64 = 3.0;
/// The distance up to which descriptors are as alike as can be. Beyond, the variance of the error grows with it.
const ALIKE: f64 = 20.0;
/// Descriptors that lie further apart show different things. Unrelated ones lie about 500 apart.
const UNLIKE: f64 = 350.0;
/// The pixels around the place that a map gives, in which a keypoint's partner is sought.
const REACH: f64 = 3.0;

/// A point of each picture that may show the same thing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Match {
    pub from: Point,
    pub to: Point,
    /// By how much its area grows, or NaN if that is not known.
    pub growth: f64,
    /// The variance of its error, up to a factor that all share.
    pub variance: f64,
}

/// The numbers of two keypoints, and the distance of their descriptors.
struct Pairing {
    a: usize,
    b: usize,
    distance: f64,
}

fn place(point: &Keypoint) -> Point {
    [point.y.into(), point.x.into()]
}

/// The features of both pictures.
pub(super) struct Sides<'a> {
    pub a: &'a Features,
    pub b: &'a Features,
}

impl Sides<'_> {
    /// The matches that pass the ratio test, the most alike first.
    pub fn clear_matches(&self, options: Options<'_>) -> Result<Vec<Match>> {
        let table = Matcher::new().options(options).run(self.a.descriptors(), self.b.descriptors())?;
        let [a, b] = ["a", "b"].map(|name| table.column(name).and_then(Array::as_slice::<i64>).unwrap_or_default());
        let distances = table.column("distance").and_then(Array::as_slice::<f64>).unwrap_or_default();
        let pairing = |row: usize| Pairing { a: a[row] as usize, b: b[row] as usize, distance: distances[row] };
        Ok(one_to_one(self.ranked(memory::collect((0..table.len()).map(pairing)))))
    }

    /// The matches that lie where `map` expects them, and then the `known` ones. In noisy pictures the ratio test drops
    /// half of the true matches, which this brings back.
    pub fn guided_matches(&self, map: &Transform, known: &[Match]) -> Vec<Match> {
        let mut by_row = memory::collect(self.b.keypoints().iter().map(place).enumerate());
        by_row.sort_by(|(_, p), (_, q)| p[0].total_cmp(&q[0]));
        let mut found = Vec::new();
        for (a, [y, x]) in self.a.keypoints().iter().map(place).enumerate() {
            stop::poll_row(a);
            let [v, u, w] = map.map(|row| row[0] * y + row[1] * x + row[2]);
            let (y, x) = (v / w, u / w);
            let strip = by_row[by_row.partition_point(|(_, at)| at[0] < y - REACH)..].iter();
            let strip = strip.take_while(|(_, at)| at[0] <= y + REACH);
            let near = strip.filter(|(_, at)| (at[0] - y).powi(2) + (at[1] - x).powi(2) <= REACH * REACH);
            found.add_all(near.map(|&(b, _)| self.pairing(a, b)).filter(|pairing| pairing.distance < UNLIKE));
        }
        one_to_one(self.ranked(found).chain(known.iter().copied()))
    }

    fn pairing(&self, a: usize, b: usize) -> Pairing {
        let values = self.a.descriptors()[a].iter().zip(&self.b.descriptors()[b]);
        let square: u32 = values.map(|(&p, &q)| u32::from(p.abs_diff(q)).pow(2)).sum();
        Pairing { a, b, distance: f64::from(square).sqrt() }
    }

    fn ranked(&self, mut pairings: Vec<Pairing>) -> impl Iterator<Item = Match> {
        pairings.sort_by(|p, q| p.distance.total_cmp(&q.distance));
        pairings.into_iter().map(|Pairing { a, b, distance }| {
            let (from, to) = (&self.a.keypoints()[a], &self.b.keypoints()[b]);
            Match {
                from: place(from),
                to: place(to),
                growth: (f64::from(to.size) / f64::from(from.size)).powi(2),
                variance: (1.0 + (f64::from(to.size) / SHARP_SIZE).powi(2)) * (1.0 + distance / ALIKE),
            }
        })
    }
}

/// The first match at each place of either picture. SIFT repeats a point for each of its directions, and many points may
/// choose the same partner; neither is further evidence.
fn one_to_one(matches: impl Iterator<Item = Match>) -> Vec<Match> {
    let mut taken = [HashSet::new(), HashSet::new()];
    let is_new = |one: &Match| {
        let places = [one.from, one.to].map(|place| place.map(f64::to_bits));
        let is_free = !taken[0].contains(&places[0]) && !taken[1].contains(&places[1]);
        is_free && taken[0].insert(places[0]) && taken[1].insert(places[1])
    };
    memory::collect(matches.filter(is_new))
}
