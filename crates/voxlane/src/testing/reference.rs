//! The naive meaning of each statistic, which shares no algorithm with the back ends.

use std::cmp::Ordering;

use crate::{Clip, DType, Method, Scalar, Spread, Stat};

#[derive(Clone, Copy)]
pub(crate) struct Meaning {
    pub dtype: DType,
    pub ddof: u32,
    pub method: Method,
    pub bin_width: Option<f64>,
}

/// A result, and how far from it an `f64` result may lie.
pub(crate) type Expected = (Scalar, f64);

pub(crate) fn order(a: &Scalar, b: &Scalar) -> Ordering {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => a.cmp(b),
        _ => a.to_f64().total_cmp(&b.to_f64()),
    }
}

/// `a - b`, exact for integers before it is rounded.
fn distance(a: Scalar, b: Scalar) -> f64 {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => (a - b) as f64,
        _ => a.to_f64() - b.to_f64(),
    }
}

impl Meaning {
    /// A quantile as a value at or below it, and the distance from there.
    fn quantile(&self, sorted: &[Scalar], q: f64) -> (Scalar, f64) {
        let exact = (sorted.len() - 1) as f64 * q;
        let (low, high) = (sorted[exact.floor() as usize], sorted[exact.ceil() as usize]);
        let weight = match self.method {
            _ if low == high => return (low, 0.0),
            Method::Lower => return (low, 0.0),
            Method::Higher => return (high, 0.0),
            Method::Nearest => return (sorted[exact.round_ties_even() as usize], 0.0),
            Method::Midpoint => 0.5,
            Method::Linear => exact.fract(),
        };
        match distance(high, low) {
            step if step.is_finite() => (low, step * weight),
            _ => (Scalar::Float(low.to_f64() * (1.0 - weight) + high.to_f64() * weight), 0.0),
        }
    }

    /// What `clip` keeps of values with their indices, and any NaN among them.
    pub fn clipped(&self, clip: Clip, values: &[(usize, Scalar)]) -> Vec<(usize, Scalar)> {
        let plain = Self { ddof: 0, method: Method::Linear, ..*self };
        let mut left = Vec::from_iter(values.iter().map(|own| own.1).filter(|value| value.to_f64().is_finite()));
        left.sort_by(order);
        let mut kept = Vec::new();
        for _ in 0..clip.rounds.unwrap_or(u32::MAX) {
            if left.is_empty() {
                break;
            }
            let (base, rest) = plain.quantile(&left, 0.5);
            let spread = match clip.spread {
                Spread::Std => plain.statistic(Stat::Std, &left).0.to_f64(),
                Spread::Mad => plain.statistic(Stat::Mad, &left).0.to_f64() * 1.482602218505602,
            };
            let reach = |sigma: f64| if sigma.is_finite() { sigma * spread * (1.0 + 1e-12) } else { sigma };
            // The bounds of floats are rounded to `f64`.
            let median = base.to_f64() + rest;
            let is_inside = |value: &Scalar| match *value {
                Scalar::Int(_) => (-reach(clip.lower)..=reach(clip.upper)).contains(&(distance(*value, base) - rest)),
                Scalar::Float(value) => {
                    value.is_finite() && (median - reach(clip.lower)..=median + reach(clip.upper)).contains(&value)
                }
            };
            kept = Vec::from_iter(values.iter().map(|own| is_inside(&own.1)));
            if left.iter().all(is_inside) {
                break;
            }
            left.retain(is_inside);
        }
        let stays = |&(i, own): &(usize, &(usize, Scalar))| kept.get(i) == Some(&true) || own.1.to_f64().is_nan();
        values.iter().enumerate().filter(stays).map(|(_, own)| *own).collect()
    }

    /// A statistic of values in their order, at least one; none that depends on their indices.
    pub fn statistic(&self, stat: Stat, sorted: &[Scalar]) -> Expected {
        let (count, first, last) = (sorted.len() as f64, sorted[0], sorted[sorted.len() - 1]);
        if stat != Stat::Count && sorted.iter().any(|value| value.to_f64().is_nan()) {
            return (Scalar::Float(f64::NAN), 0.0);
        }
        let mean_of = |term: &dyn Fn(Scalar) -> f64| pairwise_sum(sorted, &|value| term(value) / count);
        let magnitude = mean_of(&|value| value.to_f64().abs());
        let close = |value: f64, scale: f64| (Scalar::Float(value), 1e-9 * scale.abs());
        let around = |(base, rest): (Scalar, f64)| base.to_f64().abs().max(rest) * 1e-6;
        match stat {
            Stat::Count => (Scalar::Int(sorted.len() as i128), 0.0),
            Stat::Sum if self.dtype.is_float() => close(mean_of(&Scalar::to_f64) * count, magnitude * count),
            Stat::Sum => {
                let whole = |value: &Scalar| if let Scalar::Int(whole) = value { *whole } else { unreachable!() };
                (Scalar::Int(sorted.iter().map(whole).sum()), 0.0)
            }
            Stat::Mean => close(mean_of(&Scalar::to_f64), magnitude),
            Stat::Var | Stat::Std => {
                let centre = mean_of(&|value| distance(value, first));
                let variance = mean_of(&|value| (distance(value, first) - centre).powi(2)) * count;
                let variance =
                    if count > self.ddof.into() { variance / (count - f64::from(self.ddof)) } else { f64::NAN };
                let value = if stat == Stat::Var { variance } else { variance.sqrt() };
                close(value, value)
            }
            Stat::Min => (first, 0.0),
            Stat::Max => (last, 0.0),
            Stat::Range => (Scalar::Float(distance(last, first)), 0.0),
            Stat::Median | Stat::Percentile(_) => match self.quantile(sorted, stat.quantiles()[0]) {
                (value, 0.0) => (value, 0.0),
                quantile => close(quantile.0.to_f64() + quantile.1, around(quantile)),
            },
            Stat::Iqr => {
                let (low, high) = (self.quantile(sorted, 0.25), self.quantile(sorted, 0.75));
                let value = distance(high.0, low.0) + (high.1 - low.1);
                let rounding = if self.dtype.is_float() { around(low) + around(high) } else { 0.0 };
                close(value, rounding + (value + low.1 + high.1) * 1e-6)
            }
            Stat::Mad => {
                let linear = Self { method: Method::Linear, ..*self };
                let (base, rest) = linear.quantile(sorted, 0.5);
                if !(base.to_f64() + rest).is_finite() {
                    return (Scalar::Float(f64::NAN), 0.0);
                }
                let mut distances: Vec<Scalar> =
                    sorted.iter().map(|&value| (distance(value, base) - rest).abs().into()).collect();
                distances.sort_by(order);
                let mad = linear.quantile(&distances, 0.5);
                let mad = mad.0.to_f64() + mad.1;
                let rounding = if self.dtype.is_float() { around((base, rest)) } else { 0.0 };
                close(mad, rounding + mad * if self.dtype.widened() == DType::F32 { 100.0 } else { 1e-6 })
            }
            Stat::Skew | Stat::Kurtosis => {
                let centre = mean_of(&|value| distance(value, first));
                let moment = |power| mean_of(&|value| (distance(value, first) - centre).powi(power));
                let value = if stat == Stat::Skew {
                    moment(3) / moment(2).powf(1.5)
                } else {
                    moment(4) / moment(2).powi(2) - 3.0
                };
                if distance(last, first) == 0.0 { close(0.0, 0.0) } else { close(value, value.abs() + 10.0) }
            }
            Stat::Mode => (sorted.chunk_by(Scalar::eq).rev().max_by_key(|run| run.len()).unwrap()[0], 0.0),
            Stat::Entropy | Stat::Uniformity => {
                let bin =
                    |value: &Scalar| self.bin_width.map_or(*value, |width| (value.to_f64() / width).floor().into());
                let shares = sorted.chunk_by(|a, b| bin(a) == bin(b)).map(|run| run.len() as f64 / count);
                let sum = shares.map(|share| share * if stat == Stat::Entropy { -share.log2() } else { share }).sum();
                close(sum, sum)
            }
            Stat::Energy | Stat::Rms => {
                let square = mean_of(&|value| value.to_f64().powi(2));
                let value = if stat == Stat::Energy { square * count } else { square.sqrt() };
                close(value, value)
            }
            Stat::MeanAbsoluteDeviation => {
                let centre = mean_of(&|value| distance(value, first));
                let deviation = mean_of(&|value| (distance(value, first) - centre).abs());
                close(deviation, deviation)
            }
            Stat::RobustMeanAbsoluteDeviation => {
                let (low, high) = (sorted[(sorted.len() - 1).div_ceil(10)], sorted[(sorted.len() - 1) * 9 / 10]);
                let is_inner = |&value: &Scalar| {
                    (value == low || order(&low, &value).is_le()) && (value == high || order(&value, &high).is_le())
                };
                match &Vec::from_iter(sorted.iter().copied().filter(is_inner))[..] {
                    [] => (Scalar::Float(f64::NAN), 0.0),
                    inner => self.statistic(Stat::MeanAbsoluteDeviation, inner),
                }
            }
            Stat::Texture(_) => unreachable!("{stat} depends on the neighbours"),
            Stat::ArgMin | Stat::ArgMax | Stat::First | Stat::Last => unreachable!("{stat} depends on indices"),
        }
    }
}

/// Whether `found`, of type `dtype`, is the expected result of `stat`.
pub(crate) fn agrees(stat: Stat, dtype: DType, found: Scalar, (expected, tolerance): Expected) -> bool {
    if !dtype.is_float() {
        return found == expected;
    }
    let (found, expected) = (found.to_f64(), expected.to_f64());
    let round = |value: f64| if dtype == DType::F32 { f64::from(value as f32) } else { value };
    // A variance may be rounded to `f32` more than once, within the contract's 1e-6.
    let is_spread = matches!(stat, Stat::Var | Stat::Std) && dtype == DType::F32;
    let tolerance = if is_spread { 3e-7 * expected } else { tolerance };
    found == round(expected)
        || (found.is_nan() && expected.is_nan())
        || (round(expected - tolerance)..=round(expected + tolerance)).contains(&found)
}

/// A running sum of many equal terms is further off than the kernels are.
fn pairwise_sum(values: &[Scalar], term: &dyn Fn(Scalar) -> f64) -> f64 {
    if values.len() <= 8 {
        return values.iter().map(|&value| term(value)).sum();
    }
    let (left, right) = values.split_at(values.len() / 2);
    pairwise_sum(left, term) + pairwise_sum(right, term)
}
