//! A regular grid of windows. Those of one shape are columns of a strided array, and need no list of corners.

use super::columns::Shapes;
use crate::array::{Indices, flat_steps, shape_text};
use crate::cpu::memory;
use crate::group::Windows;
use crate::{Error, Result};

/// The windows along one axis of `len`.
#[derive(Clone, Copy)]
struct Along {
    len: usize,
    size: usize,
    step: usize,
    count: usize,
    /// What the next one adds to a window's number.
    weight: usize,
}

impl Along {
    fn extent(&self, number: usize) -> [usize; 2] {
        [number * self.step, self.len.min(number * self.step + self.size)]
    }
}

pub(super) struct Grid(Vec<Along>);

impl Grid {
    /// Over the last axes of `shape`.
    pub fn new(size: &[usize], step: &[usize], shape: &[usize]) -> Result<Self> {
        if !(1..=shape.len()).contains(&size.len()) || size.contains(&0) {
            let remedy = format!("give a length of 1 or more for each of the last axes of {}", shape_text(shape));
            return Err(Error::argument("grid", format!("{size:?} will not do; {remedy}")));
        }
        if step.len() != size.len() || step.contains(&0) {
            let problem = format!("{step:?} will not do; give 1 or more for each axis of the grid {size:?}");
            return Err(Error::argument("step", problem));
        }
        let along = |((&len, &size), &step): ((&usize, &usize), &usize)| {
            let count = (len.saturating_sub(size).div_ceil(step) + 1).min(len.div_ceil(step));
            Along { len, size: size.min(len), step: step.min(len), count, weight: 0 }
        };
        let mut axes: Vec<Along> = shape[shape.len() - size.len()..].iter().zip(size).zip(step).map(along).collect();
        let weights = flat_steps(&axes.iter().map(|axis| axis.count).collect::<Vec<_>>());
        axes.iter_mut().zip(weights).for_each(|(axis, weight)| axis.weight = weight);
        Ok(Self(axes))
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|axis| axis.count).product()
    }

    /// The voxels of a window that is not clipped.
    pub fn longest(&self) -> usize {
        self.0.iter().map(|axis| axis.size).product()
    }

    /// The windows by shape: along each axis, either the whole ones or the one that is clipped.
    pub fn alike(&self) -> Vec<Vec<Windows>> {
        let kinds = |axis: &Along| {
            let whole = axis.count.min((axis.len - axis.size) / axis.step.max(1) + 1);
            let windows = |first: usize, count: usize| {
                let [start, stop] = axis.extent(first);
                Windows { first, count, size: stop - start, step: axis.step, weight: axis.weight }
            };
            [(0, whole), (whole, axis.count - whole)]
                .into_iter()
                .filter(|kind| kind.1 > 0)
                .map(|kind| windows(kind.0, kind.1))
                .collect()
        };
        let kinds: Vec<Vec<Windows>> = self.0.iter().map(kinds).collect();
        let choices = Indices(kinds.iter().map(Vec::len).collect());
        choices.iter().map(|choice| kinds.iter().zip(choice).map(|(kinds, i)| kinds[i]).collect()).collect()
    }

    /// For each of these windows, all starts and then all stops.
    pub fn corners(&self, windows: std::ops::Range<usize>) -> Vec<i64> {
        let ndim = self.0.len();
        memory::collect(windows.flat_map(|window| (0..2 * ndim).map(move |i| self.extent(window, i % ndim)[i / ndim])))
    }
}

impl Shapes for Grid {
    fn voxels(&self, region: usize) -> usize {
        (0..self.0.len()).map(|axis| self.extent(region, axis)).map(|[start, stop]| (stop - start) as usize).product()
    }

    fn extent(&self, region: usize, axis: usize) -> [i64; 2] {
        let axis = &self.0[axis];
        axis.extent(region / axis.weight % axis.count).map(|index| index as i64)
    }

    fn pattern(&self, axis: usize) -> Option<(usize, usize)> {
        Some((self.0[axis].weight, self.0[axis].count))
    }
}
