//! The map between two pictures, from their matching keypoints.

mod consensus;
mod keypoints;
mod matches;
mod model;
#[cfg(test)]
mod tests;

use consensus::{Consensus, Search};
pub use keypoints::Landmarks;
use matches::{Match, Sides};
pub use model::Model;

use crate::cpu::{Level, catching, memory};
use crate::{Error, Features, Keypoint, Options, Result, Source};

/// A simpler model is refused if a homography has this many times its inliers.
const BETTER: usize = 3;

/// The map from one picture to another, and the matches that it rests on.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// Takes `(y, x, 1)` of the first picture to a multiple of that of the second, as [`Warp`](crate::Warp) wants it.
    pub matrix: [[f64; 3]; 3],
    /// The `(y, x)` of each match in both pictures.
    pub matches: Vec<[[f64; 2]; 2]>,
    /// Whether each agrees with the matrix.
    pub inliers: Vec<bool>,
    /// The root of the inliers' mean squared error, in pixels of the second picture.
    pub error: f64,
}

impl Estimate {
    /// The number of inliers.
    pub fn count(&self) -> usize {
        self.inliers.iter().filter(|&&is_inlier| is_inlier).count()
    }
}

/// Finds the map between two pictures. It fails with [`Error::Unmatched`] rather than give one that chance could explain.
///
/// ```
/// use voxlane::{Estimator, Model};
///
/// let (before, after) = ([[0.0, 0.0], [0.0, 10.0]], [[5.0, 1.0], [5.0, 11.0]]);
/// let found = Estimator::new(Model::Rigid).of_points(&before, &after)?;
/// assert_eq!(found.matrix, [[1.0, 0.0, 5.0], [0.0, 1.0, 1.0], [0.0, 0.0, 1.0]]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Estimator<'a> {
    model: Model,
    max_error: f64,
    seed: u64,
    options: Options<'a>,
}

impl<'a> Estimator<'a> {
    /// For maps of this kind. Arguments are checked when it runs.
    pub fn new(model: Model) -> Self {
        Self { model, max_error: 3.0, seed: 0, options: Options::new() }
    }

    /// The furthest that an inlier lies from where the map puts it, in pixels of the second picture; by default 3.
    pub fn max_error(self, max_error: f64) -> Self {
        Self { max_error, ..self }
    }

    /// That of the random samples; by default 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The device, limits and progress reports for finding and matching keypoints.
    pub fn options(self, options: Options<'a>) -> Self {
        Self { options, ..self }
    }

    /// Checks the arguments.
    pub fn check(&self) -> Result<()> {
        if (1e-100..1e100).contains(&self.max_error) {
            return Ok(());
        }
        Err(Error::argument("max_error", format!("{} will not do; give a distance above 0, in pixels", self.max_error)))
    }

    /// The map from `a` to `b`, which are `(y, x)` or `(y, x, channel)`. For images and films, plan [`Landmarks`].
    pub fn of_pictures(&self, a: &dyn Source, b: &dyn Source) -> Result<Estimate> {
        self.check()?;
        self.of_features(&Landmarks.of(a, self.options)?, &Landmarks.of(b, self.options)?)
    }

    /// The map from the picture that has the features `a` to that with `b`.
    pub fn of_features(&self, a: &Features, b: &Features) -> Result<Estimate> {
        self.check()?;
        for (name, which, features) in [("a", "first", a), ("b", "second", b)] {
            let is_sound = |point: &Keypoint| (point.y + point.x + point.size).is_finite() && point.size > 0.0;
            if let Some(point) = features.keypoints().iter().find(|point| !is_sound(point)) {
                return Err(Error::argument(name, format!("it has {point:?}; give finite places, and sizes above 0")));
            }
            if features.keypoints().is_empty() {
                return Err(unmatched(format!("the {which} has no keypoints; check that it is not blank or tiny")));
            }
        }
        let sides = Sides { a, b };
        catching(|| {
            let clear = sides.clear_matches(self.options)?;
            let (mut found, mut matches) = (self.fit(&clear, false)?, Vec::new());
            for _ in 0..2 {
                matches = sides.guided_matches(&found.map, &clear);
                found = self.search(&matches)?.settle(found.map)?;
            }
            Ok(estimate(&matches, found))
        })
    }

    /// The map that takes most of the points `a`, each `(y, x)`, to the same of `b`. A few are enough if all agree.
    pub fn of_points(&self, a: &[[f64; 2]], b: &[[f64; 2]]) -> Result<Estimate> {
        self.check()?;
        if a.len() != b.len() {
            return Err(Error::argument("b", format!("it has {} points, and a has {}; give pairs", b.len(), a.len())));
        }
        for (name, points) in [("a", a), ("b", b)] {
            if let Some(number) = points.iter().position(|point| !point.iter().all(|value| value.abs() < 1e100)) {
                return Err(Error::argument(name, format!("point {number} is {:?}; leave it out", points[number])));
            }
        }
        let pair = |(&from, &to)| Match { from, to, growth: f64::NAN, variance: 1.0 };
        catching(|| {
            let matches = memory::collect(a.iter().zip(b).map(pair));
            Ok(estimate(&matches, self.fit(&matches, true)?))
        })
    }

    fn search<'m>(&self, matches: &'m [Match]) -> Result<Search<'m>> {
        let Self { model, max_error, seed, options } = *self;
        Ok(Search { model, matches, max_error, seed, level: options.level.map_or_else(Level::chosen, Ok)? })
    }

    /// Matches that `are_given` by the user need not outdo chance if all of them agree.
    fn fit(&self, matches: &[Match], are_given: bool) -> Result<Consensus> {
        let search @ Search { model, max_error, .. } = self.search(matches)?;
        let (found, all) = (search.run()?, matches.len());
        let count = found.as_ref().map_or(0, |found| found.count);
        if model != Model::Homography && BETTER * count <= all {
            let wider = Search { model: Model::Homography, ..search };
            if let Some(better) = wider.run()?.filter(|own| own.count >= BETTER * count && wider.is_significant(own)) {
                let problem =
                    format!("\"{model}\" fits {count} of {all} matches, but \"homography\" fits {}", better.count);
                return Err(unmatched(format!("{problem}; take a model with more freedom, or allow a larger error")));
            }
        }
        let is_believed = |found: &Consensus| (are_given && count == all) || search.is_significant(found);
        match found {
            Some(found) if is_believed(&found) && !search.is_degenerate(&found) => Ok(found),
            _ if all < model.least_pairs() => Err(unmatched(format!(
                "the number of matches is {all}, and \"{model}\" needs {}; check that both show the same scene",
                model.least_pairs()
            ))),
            found if found.as_ref().map_or(are_given, is_believed) => Err(unmatched(format!(
                "their matches settle no \"{model}\", as when they lie on one line or at one point; take another model"
            ))),
            _ => Err(unmatched(format!(
                "at best {count} of {all} matches agree within {max_error} pixels, which could be chance; check that \
                 both show the same scene"
            ))),
        }
    }
}

fn unmatched(cause: String) -> Error {
    Error::Unmatched(format!("the pictures do not match: {cause}"))
}

fn estimate(matches: &[Match], Consensus { map, inliers, error, .. }: Consensus) -> Estimate {
    // The last entry is 1, unless the origin lies on the horizon. Adding 0 takes the sign off a zero.
    let scale = if map[2][2].abs() > 1e-9 { map[2][2] } else { 1.0 };
    let matrix = map.map(|row| row.map(|value| value / scale + 0.0));
    Estimate { matrix, matches: memory::collect(matches.iter().map(|one| [one.from, one.to])), inliers, error }
}
