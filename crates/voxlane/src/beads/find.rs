//! Proposes the centres of beads.

use super::course::Field;
use super::patterns::{Pattern, patterns};
use super::pictures::Pictures;
use super::{check_window, column, distance, frame_size};
use crate::array::shape_text;
use crate::cpu::{catching, memory, stop};
use crate::run::Input;
use crate::{Error, Result, Source, Table};

/// A pattern with less than this share of a typical bead's score is dust.
const DUST: f32 = 0.3;

/// Finds the beads of the first frame that [`Beads`](crate::Beads) can track: the prominent round patterns whose windows
/// lie within the frame.
///
/// The table has the columns `bead`, `y`, `x`, and `clearance`, the distance to the nearest other. Its rows go down
/// the frame.
///
/// ```
/// use voxlane::{FindBeads, View, simulate_beads};
///
/// let places = View::from_slice(&[40.0, 50.0, 3.0, 70.0, 140.0, 4.0], &[1, 2, 3])?;
/// let table = FindBeads::new(64).run(&simulate_beads([120, 200], &places, Some(1000.0), 0)?)?;
/// assert_eq!(table.len(), 2);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct FindBeads {
    window: usize,
}

impl FindBeads {
    /// For beads that will be tracked in a square of `window` pixels.
    pub fn new(window: usize) -> Self {
        Self { window }
    }

    /// Looks at the first of `frames`, whose last two axes are `y` and `x`, on the CPU.
    pub fn run(&self, frames: &dyn Source) -> Result<Table> {
        let field = Field { size: self.check(frames.shape())?, window: self.window, follows: false };
        catching(|| {
            let mut pictures = Pictures::new(Input::Host(frames), None, 0)?;
            let beads =
                prominent(patterns(pictures.level, &mut pictures.read(0, [0, 0], field.size)?, self.window).round);
            let mut centers = memory::collect(beads.iter().map(|bead| bead.centre));
            centers.retain(|&centre| field.corner(centre).is_some());
            centers.sort_by(|a, b| a[0].total_cmp(&b[0]));
            let clearance = |&centre| {
                stop::poll();
                let others = beads.iter().filter(|other| other.centre != centre);
                others.map(|other| distance(other.centre, centre)).fold(f64::INFINITY, f64::min)
            };
            Table::new(vec![
                column("bead", &memory::collect(0..centers.len() as i64))?,
                column("y", &memory::collect(centers.iter().map(|centre| centre[0])))?,
                column("x", &memory::collect(centers.iter().map(|centre| centre[1])))?,
                column("clearance", &memory::collect(centers.iter().map(clearance)))?,
            ])
        })
    }

    /// Gives the size of a frame.
    pub(super) fn check(&self, shape: &[usize]) -> Result<[usize; 2]> {
        check_window(self.window)?;
        let size = frame_size(shape)?;
        if shape.contains(&0) {
            return Err(Error::argument("frames", "there are none; pass at least one to find beads in"));
        }
        if self.window > size[0].min(size[1]) {
            let problem = format!("{} does not fit in frames of {}; use a smaller one", self.window, shape_text(&size));
            return Err(Error::argument("window", problem));
        }
        Ok(size)
    }
}

/// The patterns without dust. A typical bead is where half of all their scores is reached, from the highest
/// down, which neither many specks nor one glaring bead can shift far.
fn prominent(mut patterns: Vec<Pattern>) -> Vec<Pattern> {
    let mut rest = patterns.iter().map(|pattern| pattern.score).sum::<f32>() / 2.0;
    let typical = patterns.iter().map(|pattern| pattern.score).find(|score| {
        rest -= score;
        rest <= 0.0
    });
    patterns.retain(|pattern| pattern.score >= DUST * typical.unwrap_or(0.0));
    patterns
}
