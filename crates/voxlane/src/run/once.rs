//! Lets a job start again, although a sink takes each element only once.

use super::Sink;
use super::clock::{Phase, timed};
use crate::{DType, Result, View, ViewMut};

/// The first and the stopping index along each axis.
type Bounds = Vec<[usize; 2]>;

/// A sink that leaves out what it got in an earlier attempt.
pub(crate) struct Once<'a> {
    sink: &'a mut dyn Sink,
    written: Vec<Bounds>,
    /// How many of those are from earlier attempts.
    earlier: usize,
}

impl<'a> Once<'a> {
    pub fn new(sink: &'a mut dyn Sink) -> Self {
        Self { sink, written: Vec::new(), earlier: 0 }
    }

    pub fn all(sinks: &'a mut [&mut dyn Sink]) -> Vec<Self> {
        sinks.iter_mut().map(|sink| Self::new(*sink)).collect()
    }

    /// The sinks for another attempt.
    pub fn again(all: &mut [Self]) -> Vec<&mut dyn Sink> {
        all.iter_mut().for_each(|own| own.earlier = own.written.len());
        all.iter_mut().map(|own| own as &mut dyn Sink).collect()
    }
}

/// Adds the boxes that are left of `own` without `hole`.
fn subtract(mut own: Bounds, hole: &Bounds, left: &mut Vec<Bounds>) {
    if own.iter().zip(hole).any(|(a, b)| a[1] <= b[0] || b[1] <= a[0]) {
        return left.push(own);
    }
    for (axis, &[first, stop]) in hole.iter().enumerate() {
        let [low, high] = own[axis];
        for side in [[low, first], [stop, high]].into_iter().filter(|side| side[0] < side[1]) {
            own[axis] = side;
            left.push(own.clone());
        }
        own[axis] = [low.max(first), high.min(stop)];
    }
}

impl Sink for Once<'_> {
    fn shape(&self) -> &[usize] {
        self.sink.shape()
    }

    fn dtype(&self) -> DType {
        self.sink.dtype()
    }

    fn write(&mut self, start: &[usize], from: &View<'_>) -> Result<()> {
        let whole = Bounds::from_iter(start.iter().zip(from.shape()).map(|(&at, len)| [at, at + len]));
        let mut parts = vec![whole.clone()];
        for hole in &self.written[..self.earlier] {
            std::mem::take(&mut parts).into_iter().for_each(|part| subtract(part, hole, &mut parts));
        }
        for part in parts {
            let (at, shape): (Vec<_>, Vec<_>) = part.iter().map(|&[first, stop]| (first, stop - first)).unzip();
            let from = from.slice(&Vec::from_iter(at.iter().zip(start).map(|(a, b)| a - b)), &shape);
            timed(Phase::Write, || self.sink.write(&at, &from))?;
        }
        // Boxes that continue each other are joined, so that the list stays short.
        self.written.push(whole);
        while let [.., before, last] = &mut self.written[self.earlier..] {
            let mut differing = (0..last.len()).filter(|&axis| before[axis] != last[axis]);
            let (Some(axis), None) = (differing.next(), differing.next()) else { break };
            if before[axis][1] != last[axis][0] {
                break;
            }
            before[axis][1] = last[axis][1];
            self.written.pop();
        }
        Ok(())
    }

    fn as_view_mut(&mut self) -> Option<ViewMut<'_>> {
        self.sink.as_view_mut()
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.sink.chunk_shape()
    }

    fn holds(&self, start: &[usize], shape: &[usize]) -> bool {
        self.sink.holds(start, shape)
    }
}
