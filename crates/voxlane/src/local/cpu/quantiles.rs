//! From the keys at given ranks to median, percentiles and iqr.

use super::occupancy::Row;
use super::tiles::Tile;
use super::writer::Writer;
use crate::Stat;
use crate::array::key::{Coding, Key};
use crate::local::plan::Plan;
use crate::stat::Family;
use crate::stat::quantile::{between_floats, between_integers, integer_spread};

/// The order statistics of a plan.
pub(super) struct Quantiles {
    pub outputs: Vec<usize>,
    /// The distinct quantiles that they are made of.
    pub levels: Vec<f64>,
    /// For each output, the numbers of its first and its last level.
    parts: Vec<[usize; 2]>,
}

/// One quantile of a row of windows.
pub(super) struct Answers<'a, K> {
    pub lows: &'a [K],
    /// The keys at the next ranks, where they have any weight.
    pub highs: &'a [K],
    /// None if all are 0, unless there is an iqr.
    pub weights: Option<&'a [f64]>,
}

impl<'a, K: Key> Answers<'a, K> {
    #[inline(always)]
    fn each(&self) -> impl Iterator<Item = (K, K, f64)> + use<'a, K> {
        let weights = self.weights.unwrap_or_default();
        self.lows.iter().zip(self.highs).zip(weights).map(|((&low, &high), &weight)| (low, high, weight))
    }
}

impl Quantiles {
    pub fn new(plan: &Plan) -> Self {
        let outputs = plan.members(Family::Order);
        let levels = plan.quantiles(&outputs);
        let parts = |&output: &usize| {
            let own = plan.outputs[output].stat.quantiles();
            [own[0], own[own.len() - 1]].map(|q| levels.partition_point(|&known| known < q))
        };
        Self { parts: outputs.iter().map(parts).collect(), outputs, levels }
    }

    /// Stores a row of every output, from the `answers` for each level.
    #[inline(always)]
    pub fn store<'a, K: Key>(
        &self,
        plan: &Plan,
        writer: &mut Writer<'_>,
        tile: &Tile,
        row: &Row<'_>,
        answers: impl Fn(usize) -> Answers<'a, K>,
    ) {
        let coding = Coding::<K>::new(plan.dtype.widened());
        let float = |(low, high, weight)| between_floats(coding.float(low), coding.float(high), weight);
        let integer = |(low, high, weight)| between_integers(coding, low, high, weight);
        for (&output, &[first, last]) in self.outputs.iter().zip(&self.parts) {
            let (is_iqr, first) = (plan.outputs[output].stat == Stat::Iqr, answers(first));
            let lows = first.lows.iter().copied();
            if is_iqr && coding.is_float() {
                writer.reals(
                    output,
                    tile,
                    row,
                    first.each().zip(answers(last).each()).map(|(a, b)| float(b) - float(a)),
                );
            } else if is_iqr {
                writer.reals(
                    output,
                    tile,
                    row,
                    first.each().zip(answers(last).each()).map(|(a, b)| integer_spread(a, b)),
                );
            } else if plan.method.picks_element() || (first.weights.is_none() && coding.is_float()) {
                writer.bits(output, tile, row, lows.map(|low| coding.bits(low)));
            } else if first.weights.is_none() && K::BYTES <= 2 {
                writer.bits(output, tile, row, lows.map(|low| (coding.narrow(low) as f32).to_bits()));
            } else if first.weights.is_none() {
                writer.reals(output, tile, row, lows.map(|low| coding.integer(low)));
            } else if coding.is_float() {
                writer.reals(output, tile, row, first.each().map(float));
            } else {
                writer.reals(output, tile, row, first.each().map(integer));
            }
        }
    }
}
