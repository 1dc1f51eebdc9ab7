//! The points of a chart, in memory that does not grow with their number.

use std::collections::HashSet;

use voxlane::{Result, check_stop};

use super::scale::Scale;

/// The points that are taken between two chances to stop.
const PIECE: usize = 1 << 16;

/// A line against an index, of which only the extremes of each span are kept.
#[derive(Clone)]
pub(crate) struct Envelope {
    /// The indices in a span.
    span: usize,
    /// The most spans.
    most: usize,
    /// The lowest and the highest point of each, as `(index, value)`.
    spans: Vec<Option<[(f64, f64); 2]>>,
    /// The value at the index 0, finite or not.
    first: Option<f64>,
}

impl Envelope {
    /// For indices up to `len`, in at most so many `spans`. A later index makes them wider.
    pub fn with_spans(len: usize, spans: usize) -> Self {
        let span = len.div_ceil(spans).max(1);
        Self { span, most: spans, spans: vec![None; len.div_ceil(span)], first: None }
    }

    /// With several spans for each pixel of a chart.
    pub fn new(len: usize) -> Self {
        Self::with_spans(len, 4096)
    }

    /// A value that is not finite makes no point.
    pub fn add(&mut self, index: usize, value: f64) {
        if index == 0 {
            self.first = Some(value);
        }
        while index / self.span >= self.most {
            let extremes = Vec::from_iter(self.spans.drain(..).flatten().flatten());
            self.span *= 2;
            extremes.into_iter().for_each(|(index, value)| self.place(index as usize, value));
        }
        self.place(index, value);
    }

    fn place(&mut self, index: usize, value: f64) {
        self.spans.resize(self.spans.len().max(index / self.span + 1), None);
        if value.is_finite() {
            let point = (index as f64, value);
            let [low, high] = self.spans[index / self.span].get_or_insert([point; 2]);
            if value < low.1 {
                *low = point;
            } else if value > high.1 {
                *high = point;
            }
        }
    }

    /// Adds the values of the indices from `first` on.
    pub fn add_all(&mut self, first: usize, values: impl Iterator<Item = f64>) -> Result<()> {
        for (index, value) in (first..).zip(values) {
            if index.is_multiple_of(PIECE) {
                check_stop()?;
            }
            self.add(index, value);
        }
        Ok(())
    }

    pub fn first(&self) -> Option<f64> {
        self.first
    }

    pub fn is_empty(&self) -> bool {
        self.spans.iter().all(Option::is_none)
    }

    /// Runs through the extremes of each span in the order of their indices, so that no spike is lost. A span without
    /// values is a gap.
    pub fn points(&self) -> Vec<(f64, f64)> {
        let ordered = |(number, span): (usize, &Option<[(f64, f64); 2]>)| match *span {
            Some([a, b]) if a.0 <= b.0 => [a, b],
            Some([a, b]) => [b, a],
            None => [((number * self.span) as f64, f64::NAN); 2],
        };
        let mut points = Vec::from_iter(self.spans.iter().enumerate().flat_map(ordered));
        points.dedup_by_key(|point| point.0);
        points
    }
}

/// The dots at `point` of each number up to `count`; if they are many, only one of those that hide each other.
pub(crate) fn thinned(count: usize, point: impl Fn(usize) -> (f64, f64)) -> Result<Vec<(f64, f64)>> {
    /// The places along each side of a chart that are told apart.
    const PLACES: usize = 512;
    if count <= PIECE {
        return Ok((0..count).map(point).collect());
    }
    let go_on = |number: &usize| !number.is_multiple_of(PIECE) || check_stop().is_ok();
    let all = || (0..count).take_while(go_on).map(&point).filter(|(x, y)| x.is_finite() && y.is_finite());
    let (across, up) = (Scale::of(all().map(|own| own.0), PLACES), Scale::of(all().map(|own| own.1), PLACES));
    let mut taken = HashSet::new();
    let points = all().filter(|&(x, y)| taken.insert((across.pixel(x), up.pixel(y)))).collect();
    check_stop().map(|()| points)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_keeps_its_spikes_and_gaps() {
        let mut line = Envelope::with_spans(9, 3);
        line.add_all(0, [1.0, 7.0, -2.0, f64::NAN, f64::NAN, f64::NAN, 3.0, 3.0, 3.0].into_iter()).unwrap();
        assert_eq!(format!("{:?}", line.points()), "[(1.0, 7.0), (2.0, -2.0), (3.0, NaN), (6.0, 3.0)]");
    }

    #[test]
    fn thinning_keeps_an_outlier() {
        let points = thinned(200_000, |number| (number as f64, f64::from(number == 123_456))).unwrap();
        assert!(points.len() < 600 && points.contains(&(123_456.0, 1.0)));
    }
}
