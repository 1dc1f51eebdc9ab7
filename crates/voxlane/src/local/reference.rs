//! The naive meaning of `local`, which shares no algorithm with the back ends.

use crate::array::Indices;
use crate::{Border, DType, Method, NanRule, Scalar, Stat, View};

/// A job spelled out.
pub(super) struct Reference<'a> {
    pub input: View<'a>,
    /// Shaped as the input.
    pub mask: Option<View<'a>>,
    /// Each voxel of the window, by axis of the input.
    pub offsets: Vec<Vec<isize>>,
    pub border: Border,
    pub cval: Scalar,
    pub nan: NanRule,
    pub ddof: u32,
    pub method: Method,
}

/// A result, and how far from it an `f64` result may lie.
pub(super) type Expected = (Scalar, f64);

/// Walks from outside an axis into it, one edge at a time.
fn walk(border: Border, mut index: isize, len: isize) -> Option<usize> {
    while !(0..len).contains(&index) {
        index = match (border, index < 0) {
            (Border::Drop | Border::Constant, _) => return None,
            (Border::Nearest, _) => index.clamp(0, len - 1),
            (Border::Wrap, low) => index + if low { len } else { -len },
            (Border::Reflect, true) => -1 - index,
            (Border::Reflect, false) => 2 * len - 1 - index,
            (Border::Mirror, _) if len == 1 => 0,
            (Border::Mirror, true) => -index,
            (Border::Mirror, false) => 2 * len - 2 - index,
        };
    }
    Some(index as usize)
}

/// `a - b`, exact for integers before it is rounded.
fn distance(a: Scalar, b: Scalar) -> f64 {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => (a - b) as f64,
        _ => a.to_f64() - b.to_f64(),
    }
}

impl Reference<'_> {
    fn is_masked(&self, index: &[usize]) -> bool {
        self.mask.as_ref().is_some_and(|mask| mask.get(index).to_f64() == 0.0)
    }

    /// The values that take part in the window of the voxel with this number, sorted.
    pub fn window(&self, number: usize) -> Vec<Scalar> {
        let shape = self.input.shape();
        let centre = Indices(shape.to_vec()).get(number);
        if self.is_masked(&centre) {
            return Vec::new();
        }
        let value = |offset: &Vec<isize>| {
            let along = |axis: usize| walk(self.border, centre[axis] as isize + offset[axis], shape[axis] as isize);
            match (0..shape.len()).map(along).collect::<Option<Vec<usize>>>() {
                Some(index) => (!self.is_masked(&index)).then(|| self.input.get(&index)),
                None => (self.border == Border::Constant).then_some(self.cval),
            }
        };
        let takes_part = |value: &Scalar| self.nan == NanRule::Propagate || !value.to_f64().is_nan();
        let mut values: Vec<Scalar> = self.offsets.iter().filter_map(value).filter(takes_part).collect();
        values.sort_by(|a, b| match (a, b) {
            (Scalar::Int(a), Scalar::Int(b)) => a.cmp(b),
            _ => a.to_f64().total_cmp(&b.to_f64()),
        });
        values
    }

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

    /// A statistic of a window that is not empty.
    pub fn statistic(&self, stat: Stat, sorted: &[Scalar]) -> Expected {
        let (count, first, last) = (sorted.len() as f64, sorted[0], sorted[sorted.len() - 1]);
        if stat != Stat::Count && sorted.iter().any(|value| value.to_f64().is_nan()) {
            return (Scalar::Float(f64::NAN), 0.0);
        }
        let mean_of = |term: &dyn Fn(Scalar) -> f64| sorted.iter().map(|&value| term(value) / count).sum::<f64>();
        let magnitude = mean_of(&|value| value.to_f64().abs());
        let close = |value: f64, scale: f64| (Scalar::Float(value), 1e-9 * scale.abs());
        let around = |(base, rest): (Scalar, f64)| base.to_f64().abs().max(rest) * 1e-6;
        match stat {
            Stat::Count => (Scalar::Int(sorted.len() as i128), 0.0),
            Stat::Sum if self.input.dtype().is_float() => close(mean_of(&Scalar::to_f64) * count, magnitude * count),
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
                let rounding = if self.input.dtype().is_float() { around(low) + around(high) } else { 0.0 };
                close(value, rounding + (value + low.1 + high.1) * 1e-6)
            }
        }
    }
}

/// Whether `found`, of type `dtype`, is the expected result of `stat`.
pub(super) fn agrees(stat: Stat, dtype: DType, found: Scalar, (expected, tolerance): Expected) -> bool {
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
