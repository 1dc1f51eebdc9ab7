//! Thresholds from a histogram, for whole images and for the windows of a pipeline.
//!
//! Whole numbers get a bin each, if there are not too many. Other values get [`BINS`], as in scikit-image, unless
//! outliers crowd the rest into a few of those. Then they get [`FINE_BINS`], which always suffice for Otsu's level in a
//! window: among at most 2^28 pixels, an outlier that lies farther off than 2^14 standard deviations of the rest is a class
//! of its own. `frames/cuda/otsu.cuh` gives the same bits.

use std::{fmt, str::FromStr};

use crate::{Error, Result};

pub(crate) const BINS: usize = 256;
pub(crate) const FINE_BINS: usize = 1 << 16;

/// How a threshold is chosen. The objects are the values above it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Criterion {
    /// The greatest variance between the two classes.
    #[default]
    Otsu,
    /// Li's least cross entropy, by iteration from the mean.
    Li,
    /// The bin farthest below the line from the histogram's peak to the end of its longer tail.
    Triangle,
    /// Yen's greatest correlation.
    Yen,
}

const NAMES: [(&str, Criterion); 4] =
    [("otsu", Criterion::Otsu), ("li", Criterion::Li), ("triangle", Criterion::Triangle), ("yen", Criterion::Yen)];

impl fmt::Display for Criterion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES[*self as usize].0)
    }
}

impl FromStr for Criterion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, criterion)| *criterion);
        known.ok_or_else(|| Error::argument("method", format!("{text:?} is unknown; use otsu, li, triangle or yen")))
    }
}

/// Equal steps from the least value. The last bin takes what lies beyond.
#[derive(Clone, Copy)]
pub(crate) struct Bins {
    pub least: f64,
    pub scale: f64,
    pub count: usize,
}

/// A bin, and how many values it has.
pub(crate) type Tally = (i64, i64);

/// Some finite values.
pub(crate) trait Sample {
    /// In rising order. Empty bins may be left out.
    fn count(&mut self, bins: Bins) -> Result<Vec<Tally>>;

    /// The highest value up to the end of a bin.
    fn highest(&mut self, bins: Bins, bin: usize) -> Result<f64>;
}

impl Criterion {
    /// The level for a `sample` from `least` on, whose `range` is above 0. If it `is_exact`, each whole number gets a bin.
    pub(crate) fn level(self, sample: &mut impl Sample, [least, range]: [f64; 2], is_exact: bool) -> Result<f64> {
        let [coarse, fine] = [BINS, FINE_BINS].map(|count| Bins { least, scale: count as f64 / range, count });
        if is_exact {
            let tallies = sample.count(Bins { least, scale: 1.0, count: range as usize + 1 })?;
            return Ok(least + self.best_bin(&tallies).map_or_else(|| li(&tallies, 0.0, 0.5), |bin| bin as f64));
        }
        if self == Self::Li {
            return Ok(least + li(&sample.count(fine)?, 0.5, 0.0) / fine.scale);
        }
        let tallies = sample.count(coarse)?;
        let best = self.best_bin(&tallies).unwrap_or(0);
        if !self.is_crowded(&tallies, best) {
            return Ok(least + (best as f64 + 0.5) / coarse.scale);
        }
        // The level is the highest value of the lower class, which may lie in a single bin.
        let best = self.best_bin(&sample.count(fine)?).unwrap_or(0);
        sample.highest(fine, best as usize)
    }

    /// The last bin of the lower class. Li's level is no bin.
    fn best_bin(self, tallies: &[Tally]) -> Option<i64> {
        match self {
            Self::Otsu => Some(otsu(tallies)),
            Self::Li => None,
            Self::Triangle => Some(triangle(tallies)),
            Self::Yen => Some(yen(tallies)),
        }
    }

    /// For Otsu, whether the standard deviation is under 8 bins, and the best bin has over a sixteenth of the smaller
    /// class. For the others, which are meant for skewed histograms, whether two bins have all but a thousandth.
    fn is_crowded(self, tallies: &[Tally], best: i64) -> bool {
        let (all, sum) = totals(tallies);
        let within = |bins: std::ops::RangeInclusive<i64>| {
            tallies.iter().filter(|(bin, _)| bins.contains(bin)).map(|(_, count)| count).sum::<i64>()
        };
        if self != Self::Otsu {
            return tallies.iter().any(|&(bin, count)| 4 * count > all && 1000 * (all - within(bin..=bin + 1)) < all);
        }
        let (mean, squares) =
            (sum as f64 / all as f64, tallies.iter().map(|(bin, count)| bin * bin * count).sum::<i64>());
        let below = within(0..=best);
        squares as f64 / all as f64 - mean * mean < 64.0 && 16 * within(best..=best) > below.min(all - below)
    }
}

/// The number of values, and the sum of their bins.
fn totals(tallies: &[Tally]) -> (i64, i64) {
    tallies.iter().fold((0, 0), |(all, sum), (bin, count)| (all + count, sum + bin * count))
}

/// The first bin with the greatest merit.
fn first_best(merits: impl Iterator<Item = (i64, f64)>) -> i64 {
    merits.fold((0, f64::NEG_INFINITY), |best, own| if own.1 > best.1 { own } else { best }).0
}

fn otsu(tallies: &[Tally]) -> i64 {
    let ((all, sum), mut below, mut sum_below) = (totals(tallies), 0, 0);
    first_best(tallies.iter().map(|&(bin, count)| {
        (below, sum_below) = (below + count, sum_below + bin * count);
        let gap = (sum - sum_below) as f64 * below as f64 - sum_below as f64 * (all - below) as f64;
        (bin, gap * gap / (below as f64 * (all - below) as f64).max(1.0))
    }))
}

fn yen(tallies: &[Tally]) -> i64 {
    let square = |count: i64| i128::from(count).pow(2);
    let (all, squares) = (totals(tallies).0, tallies.iter().map(|tally| square(tally.1)).sum::<i128>());
    let (mut below, mut squares_below) = (0, 0);
    first_best(tallies.iter().map(|&(bin, count)| {
        (below, squares_below) = (below + count, squares_below + square(count));
        let product = below as f64 * (all - below) as f64;
        (bin, product * product / (squares_below as f64 * (squares - squares_below) as f64).max(1.0))
    }))
}

fn triangle(tallies: &[Tally]) -> i64 {
    let count = |bin: i64| tallies.binary_search_by_key(&bin, |tally| tally.0).map_or(0, |place| tallies[place].1);
    let (peak, last) =
        (first_best(tallies.iter().map(|&(bin, count)| (bin, count as f64))), tallies[tallies.len() - 1].0);
    let (end, way) = if peak < last - peak { (last, -1) } else { (0, 1) };
    let (width, height) = (peak.abs_diff(end) as i64, count(peak));
    first_best((0..width).map(|step| (end + way * step, (height * step - width * count(end + way * step)) as f64)))
}

/// In bins, whose values but for the first's lie `offset` beyond their start. It ends with a step of at most `tolerance`.
fn li(tallies: &[Tally], offset: f64, tolerance: f64) -> f64 {
    let place = |bin: i64| if bin == 0 { 0.0 } else { bin as f64 + offset };
    let running = tallies.iter().scan((0.0, 0.0), |(all, sum), &(bin, count)| {
        (*all, *sum) = (*all + count as f64, *sum + count as f64 * place(bin));
        Some((*all, *sum))
    });
    let running: Vec<(f64, f64)> = running.collect();
    let (all, sum) = running[running.len() - 1];
    let mut level = sum / all;
    // The level moves one way only, so each round but the last passes a bin.
    for _ in 0..=tallies.len() {
        let (below, sum_below) = running[tallies.partition_point(|&(bin, _)| place(bin) <= level) - 1];
        let (low, high) = (sum_below / below, (sum - sum_below) / (all - below));
        if low == 0.0 {
            break;
        }
        let before = std::mem::replace(&mut level, (high - low) / (high.ln() - low.ln()));
        if (level - before).abs() <= tolerance {
            break;
        }
    }
    level
}
