//! One direction of a chart: where a value lies, and which round values are marked.

use crate::text;

/// The pixels that are left free at each end.
const PADDING: usize = 10;
/// The most steps between marks.
const STEPS: f64 = 6.0;

pub(super) struct Scale {
    low: f64,
    high: f64,
    pixels: usize,
}

impl Scale {
    /// Its pixels beyond those that the values span.
    pub const MARGINS: usize = 2 * PADDING + 1;

    /// The one that spreads the finite `values` over `pixels`.
    pub fn of(values: impl Iterator<Item = f64>, pixels: usize) -> Self {
        let ends = values.filter(|value| value.is_finite()).map(|value| (value, value));
        let (low, high) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0.0, 1.0));
        Self { low, high, pixels }
    }

    /// Halving keeps the difference finite.
    fn half_span(&self) -> f64 {
        self.high / 2.0 - self.low / 2.0
    }

    pub fn pixel(&self, value: f64) -> usize {
        let level = (value / 2.0 - self.low / 2.0) / self.half_span();
        let level = if level.is_nan() { 0.5 } else { level.clamp(0.0, 1.0) };
        PADDING + (level * (self.pixels - Self::MARGINS) as f64).round() as usize
    }

    /// The multiples of 1, 2 or 5 times a power of ten that lie on it, with their text.
    pub fn ticks(&self, are_whole: bool) -> Vec<(f64, String)> {
        let least = (self.half_span() / STEPS * 2.0).max(if are_whole { 1.0 } else { 0.0 });
        let power = 10f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 5.0, 10.0].map(|factor| factor * power).into_iter().find(|&step| step >= least);
        let Some(step) = step.filter(|step| step.is_normal()) else {
            return vec![(self.low, text::number(self.low, 5))];
        };
        let digits = ((self.low.abs().max(self.high.abs()) / step).log10() as usize + 2).min(15);
        let values = (0..=STEPS as usize).map(|number| ((self.low / step).ceil() + number as f64) * step);
        values.filter(|&value| value <= self.high).map(|value| (value, text::number(value, digits))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Scale;

    #[test]
    fn marks_are_round() {
        let marks = |values: &[f64], are_whole| {
            let ticks = Scale::of(values.iter().copied(), 100).ticks(are_whole);
            crate::text::join(ticks.iter().map(|tick| &tick.1), " ")
        };
        assert_eq!(marks(&[0.07, f64::NAN, 0.33], false), "0.1 0.15 0.2 0.25 0.3");
        assert_eq!(marks(&[0.0, 2.0], true), "0 1 2");
        assert_eq!(marks(&[7.5, f64::INFINITY], false), "7.5");
        assert_eq!(marks(&[f64::MIN, f64::MAX], false), "-1e308 0 1e308");
    }
}
