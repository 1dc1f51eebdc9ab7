//! An array's elements in another order, or some of them.

use super::{Axis, Outline};
use crate::{Error, Layout, Result};

/// One axis of an [`Arrangement`]. Its index `i` is the index `first + i * step` of the source's axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Along {
    /// The source's axis, or none for a new one of length 1.
    pub from: Option<usize>,
    /// Its length.
    pub len: usize,
    /// It may lie outside the source.
    pub first: isize,
    /// Negative if it is flipped.
    pub step: isize,
}

impl Along {
    pub(crate) const NEW: Self = Self { from: None, len: 1, first: 0, step: 1 };

    pub(crate) fn whole(axis: usize, len: usize) -> Self {
        Self { from: Some(axis), len, first: 0, step: 1 }
    }

    pub(crate) fn index(&self, own: usize) -> isize {
        self.first + own as isize * self.step
    }

    /// The indices of its own that lie within a source's axis of the length `len`.
    pub(crate) fn inside(&self, len: usize) -> std::ops::Range<usize> {
        let first = if self.step > 0 { self.first } else { len as isize - 1 - self.first };
        let reaching =
            |index: isize| ((index - first).max(0) as usize).div_ceil(self.step.unsigned_abs()).min(self.len);
        reaching(0)..reaching(len as isize)
    }
}

/// What [`Arrangement::selecting`] takes of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    /// This index, without the axis.
    One(usize),
    /// So many indices, an equal step apart.
    Many {
        /// The first.
        first: usize,
        /// Negative to go backwards.
        step: isize,
        /// How many.
        len: usize,
    },
}

/// How an array is made of the elements of a source: with its axes reordered, flipped, cut, added or left out. What
/// lies outside the source is 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arrangement {
    axes: Vec<Along>,
    source: Vec<usize>,
    /// For each axis of the source, the index at which it is taken if it is left out.
    fixed: Vec<usize>,
}

impl Arrangement {
    /// The axes of the source that `axes` lack are taken at their first index.
    pub(crate) fn new(source: &[usize], axes: Vec<Along>) -> Self {
        Self { axes, source: source.into(), fixed: vec![0; source.len()] }
    }

    /// The axes of a source of the shape `source` in this order. Those left out are taken at their first index, and
    /// `None` adds one. It panics if there is no such axis.
    pub fn reordering(source: &[usize], order: impl IntoIterator<Item = Option<usize>>) -> Self {
        let along = |axis: Option<usize>| axis.map_or(Along::NEW, |axis| Along::whole(axis, source[axis]));
        Self::new(source, order.into_iter().map(along).collect())
    }

    /// A source as it is.
    pub fn identity(source: &[usize]) -> Self {
        Self::reordering(source, (0..source.len()).map(Some))
    }

    /// The last `ndim` axes of a source whose others have the length 1.
    pub(crate) fn last_axes(source: &[usize], ndim: usize) -> Self {
        Self::reordering(source, (source.len() - ndim..source.len()).map(Some))
    }

    /// Its axes that come from the source.
    pub fn spanned(&self) -> Vec<usize> {
        (0..self.axes.len()).filter(|&axis| self.axes[axis].from.is_some()).collect()
    }

    /// The box of `shape` at `start`.
    pub(crate) fn cutting(source: &[usize], start: &[usize], shape: &[usize]) -> Self {
        Self::identity(source).cut(start, shape)
    }

    /// Some indices along some axes of an image, and all of the other axes.
    pub fn selecting(image: &Outline, picks: &[(Axis, Pick)]) -> Result<Self> {
        let mut all = Self::identity(&image.shape);
        let axes = image.find("sel", &Vec::from_iter(picks.iter().map(|(axis, _)| axis.clone())))?;
        if axes.len() != picks.len() {
            return Err(Error::argument("sel", "a name stands for several axes; name each alone"));
        }
        for (axis, (name, pick)) in axes.into_iter().zip(picks) {
            let along = match *pick {
                Pick::One(index) => Along { from: None, len: 1, first: index as isize, step: 1 },
                Pick::Many { first, step, len } => Along { from: Some(axis), len, first: first as isize, step },
            };
            if along.step == 0 || along.inside(image.shape[axis]).len() < along.len {
                let len = image.shape[axis];
                return Err(Error::argument(
                    "sel",
                    format!("{pick:?} leaves the axis {name}; use indices below {len}"),
                ));
            }
            (all.axes[axis], all.fixed[axis]) = (along, along.first as usize);
        }
        all.axes.retain(|along| along.from.is_some());
        Ok(all)
    }

    /// Its axes.
    pub fn axes(&self) -> &[Along] {
        &self.axes
    }

    /// Its shape.
    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|along| along.len).collect()
    }

    /// The shape of its source.
    pub fn source(&self) -> &[usize] {
        &self.source
    }

    /// What it takes of an axis of its source. `from` is none if it leaves that axis out.
    pub fn of_source(&self, axis: usize) -> Along {
        let own = self.axes.iter().find(|along| along.from == Some(axis));
        own.copied().unwrap_or(Along { first: self.fixed[axis] as isize, ..Along::NEW })
    }

    /// Whether it is its source as it stands.
    pub fn is_identity(&self) -> bool {
        self.axes.iter().copied().eq(self.source.iter().enumerate().map(|(axis, &len)| Along::whole(axis, len)))
    }

    /// Whether all of it lies within its source.
    pub fn is_inside(&self) -> bool {
        self.axes.iter().all(|along| along.from.is_none_or(|axis| along.inside(self.source[axis]).len() == along.len))
    }

    /// The same with only these of its axes, in this order. Those left out are taken at their first index.
    pub(crate) fn reordered(&self, order: &[usize]) -> Self {
        let mut fixed = self.fixed.clone();
        for along in self.axes.iter().filter(|along| along.first >= 0) {
            along.from.iter().for_each(|&axis| fixed[axis] = along.first as usize);
        }
        Self { axes: order.iter().map(|&axis| self.axes[axis]).collect(), source: self.source.clone(), fixed }
    }

    /// Its box of `shape` at `start`.
    pub fn cut(&self, start: &[usize], shape: &[usize]) -> Self {
        let mut part = self.clone();
        for ((along, &at), &len) in part.axes.iter_mut().zip(start).zip(shape) {
            (along.first, along.len) = (along.index(at), len);
        }
        part
    }

    /// The byte offset and the layout of it, if it [is inside](Self::is_inside) a source of this layout.
    pub(crate) fn layout(&self, source: &Layout) -> Option<(isize, Layout)> {
        assert_eq!(source.shape, self.source, "the source has the shape that was planned for");
        let stride = |along: &Along| along.from.map_or(0, |axis| along.step * source.strides[axis]);
        let offset = (0..self.source.len()).map(|axis| self.of_source(axis).first * source.strides[axis]).sum();
        let layout = Layout { shape: self.shape(), strides: self.axes.iter().map(stride).collect(), ..*source };
        self.is_inside().then_some((if layout.is_empty() { 0 } else { offset }, layout))
    }

    /// The start and the shape of the smallest box of the source around it. It must have elements, and be inside.
    pub(super) fn bounds(&self) -> (Vec<usize>, Vec<usize>) {
        let bounds = |along: Along| {
            let last = along.index(along.len - 1);
            (along.first.min(last) as usize, along.first.abs_diff(last) + 1)
        };
        (0..self.source.len()).map(|axis| bounds(self.of_source(axis))).unzip()
    }

    /// The same for a source that is only its [bounds](Self::bounds).
    pub(super) fn within_bounds(&self) -> Self {
        let (start, shape) = self.bounds();
        let moved =
            |along: &Along| Along { first: along.from.map_or(0, |axis| along.first - start[axis] as isize), ..*along };
        Self::new(&shape, self.axes.iter().map(moved).collect())
    }

    /// How its [bounds](Self::bounds) are made of it, unless it skips elements.
    pub(crate) fn inverse(&self) -> Option<Self> {
        let back = |axis: usize| {
            let Some(own) = self.axes.iter().position(|along| along.from == Some(axis)) else {
                return Some(Along::NEW);
            };
            let Along { len, step, .. } = self.axes[own];
            let first = if step < 0 { len as isize - 1 } else { 0 };
            (step.abs() == 1 || len == 1).then_some(Along { from: Some(own), len, first, step: step.signum() })
        };
        Some(Self::new(&self.shape(), (0..self.source.len()).map(back).collect::<Option<_>>()?))
    }
}
