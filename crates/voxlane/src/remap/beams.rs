//! The angles of a sweep's beams, and the gaps in which none was measured.

use crate::cpu::{Grow, memory, stop};
use crate::{Error, Result};

/// How many of the nearest steps tell what is usual around one.
const NEIGHBOURS: usize = 16;

/// Beams in the order in which they turn, in degrees from the first.
pub(super) struct Beams {
    /// Rising from 0; in a closed circle the first beam comes again at 360.
    pub turns: Vec<f64>,
    pub is_closed: bool,
    /// Whether their angles fall.
    pub is_reversed: bool,
    /// For each step that is a gap, how far the beams at its ends reach into it.
    reaches: Vec<Option<f64>>,
}

impl Beams {
    /// So many, from 0 to `span`, or around the circle if that is 360.
    pub fn even(count: usize, span: f64) -> Self {
        let steps = if span == 360.0 { count } else { count - 1 };
        let turns = memory::collect((0..steps + 1).map(|beam| span * beam as f64 / steps as f64));
        Self { turns, is_closed: span == 360.0, is_reversed: false, reaches: Vec::new() }
    }

    /// From two or more angles.
    pub fn measured(angles: &[f64]) -> Result<Self> {
        let (mut steps, is_reversed) = steps(angles)?;
        let mut turns = vec![0.0];
        steps.iter().for_each(|step| turns.add(turns[turns.len() - 1] + step));
        // The way back to the first beam is a step like any other, so it does not matter which comes first.
        let closing = 360.0 - turns[steps.len()];
        steps.add(closing.max(0.0));
        let reaches = reaches(&steps);
        let is_closed = closing > 0.0 && reaches[steps.len() - 1].is_none();
        turns.add_all(is_closed.then_some(360.0));
        Ok(Self { turns, is_closed, is_reversed, reaches })
    }

    /// Where a turn from 0 to 360 lies among the beams' indices. It is NaN in a gap.
    pub fn index(&self, turn: f64) -> f64 {
        let end = self.turns[self.turns.len() - 1];
        if turn - end > 360.0 - turn {
            // Outside a sector, and nearer to its first beam.
            return self.index_on_lap(turn - 360.0);
        }
        // A later lap may cover a gap.
        let mut turn = turn;
        loop {
            let index = self.index_on_lap(turn);
            turn += 360.0;
            if !index.is_nan() || turn > end || turn.is_nan() {
                return index;
            }
        }
    }

    fn index_on_lap(&self, turn: f64) -> f64 {
        let beam = self.turns.partition_point(|&own| own <= turn).clamp(1, self.turns.len() - 1) - 1;
        let (beyond, next) = (turn - self.turns[beam], self.turns[beam + 1]);
        match self.reaches.get(beam).copied().flatten() {
            None if beyond == 0.0 => beam as f64,
            None => beam as f64 + beyond / (next - self.turns[beam]),
            Some(reach) if beyond.abs() < reach => beam as f64,
            Some(reach) if (turn - next).abs() <= reach => (beam + 1) as f64,
            Some(_) => f64::NAN,
        }
    }
}

/// The size of each step between the angles, and whether they fall.
fn steps(angles: &[f64]) -> Result<(Vec<f64>, bool)> {
    let shortest = memory::collect(angles.windows(2).map(|pair| 180.0 - (180.0 - pair[1] + pair[0]).rem_euclid(360.0)));
    let moves = shortest.iter().filter(|step| step.is_finite() && **step != 0.0);
    let (votes, sum) = moves.fold((0.0, 0.0), |(votes, sum), step| (votes + step.signum(), sum + step));
    let direction = if votes == 0.0 { sum } else { votes }.signum();
    // A step against the others is a gap of over half the circle, if they leave room for that.
    let steps = memory::collect(shortest.iter().map(|step| (step * direction).rem_euclid(360.0)));
    let total = steps.iter().sum::<f64>();
    let refuse = |problem: String| Err(Error::argument("angles", problem));
    if let Some(beam) = shortest.iter().position(|step| step.is_nan() || (step * direction < 0.0 && total >= 360.0)) {
        let (from, to) = (angles[beam], angles[beam + 1]);
        return refuse(format!(
            "beam {} goes from {from} to {to}; give finite angles, and sort the beams by them",
            beam + 1
        ));
    }
    if total == 0.0 {
        return refuse(format!("all are {}; give each beam its own", angles[0]));
    }
    Ok((steps, direction < 0.0))
}

/// For each step around a circle that is a gap, half of the usual step there.
///
/// That is the upper quartile of the nearest, so that jitter and a change of spacing make no gap, and other gaps hide
/// none. One lost beam is bridged, unless that leaves more than 30 degrees.
fn reaches(steps: &[f64]) -> Vec<Option<f64>> {
    let moves = memory::collect((0..steps.len()).filter(|&index| steps[index] > 0.0));
    let (mut reaches, count) = (memory::filled(None, steps.len()), NEIGHBOURS.min(moves.len() - 1));
    for (own, &index) in moves.iter().enumerate() {
        stop::poll_at(own);
        let around = (0..=count).filter(|&offset| offset != count / 2);
        let step_at = |offset: usize| steps[moves[(own + moves.len() + offset - count / 2) % moves.len()]];
        let mut nearest = Vec::from_iter(around.map(step_at));
        nearest.sort_unstable_by(|a, b| b.total_cmp(a));
        let is_gap = |usual: &&f64| steps[index] > **usual * if steps[index] > 30.0 { 1.5 } else { 2.5 };
        reaches[index] = nearest.get((count + 1) / 4).filter(is_gap).map(|usual| usual / 2.0);
    }
    reaches
}
