//! Sources, sinks and views seen through an [`Arrangement`].

use super::Arrangement;
use crate::{Array, DType, GpuView, Layout, Result, Sink, Source, View, ViewMut};

/// The most elements that are read at once for the sake of some of them.
const MOST_SKIMMED: usize = 1 << 22;

impl Arrangement {
    /// Fills `into` from its box at `start`, as [`Source::read`] does.
    pub fn read(&self, source: &dyn Source, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        let part = self.cut(start, into.shape());
        if into.shape().contains(&0) {
            return Ok(());
        }
        if !part.is_inside() {
            let zeros = Layout::strided(into.dtype(), into.shape(), &vec![0; into.shape().len()])?;
            into.copy_from(&View::from_bytes(&[0; 8], zeros)?);
            let inside =
                part.axes().iter().map(|along| along.from.map_or(0..1, |axis| along.inside(self.source()[axis])));
            let (start, shape): (Vec<_>, Vec<_>) = inside.map(|range| (range.start, range.len())).unzip();
            return part.read(source, &start, &mut into.slice_mut(&start, &shape));
        }
        let (first, shape) = part.bounds();
        if let Some(mut back) = part.inverse().and_then(|inverse| inverse.view_mut(into.reborrow())) {
            return source.read(&first, &mut back);
        }
        if shape.iter().product::<usize>() > MOST_SKIMMED {
            let axis = into.shape().iter().position(|&len| len > 1).unwrap_or(0);
            let (mut start, mut shape, len) = (vec![0; start.len()], part.shape(), into.shape()[axis]);
            for half in [0..len / 2, len / 2..len] {
                (start[axis], shape[axis]) = (half.start, half.len());
                part.read(source, &start, &mut into.slice_mut(&start, &shape))?;
            }
            return Ok(());
        }
        let mut block = Array::zeros(into.dtype(), &shape)?;
        source.read(&first, &mut block.view_mut())?;
        part.within_bounds().view(&block.view()).iter().for_each(|taken| into.copy_from(taken));
        Ok(())
    }

    /// The shape of the boxes that are best read whole, from that of its source.
    pub fn chunk_shape(&self, chunk: &[usize]) -> Vec<usize> {
        self.axes()
            .iter()
            .map(|along| along.from.map_or(1, |axis| chunk[axis].div_ceil(along.step.unsigned_abs())))
            .collect()
    }

    /// The elements of `source` in place, if all lie within it. It panics unless that has the source's shape.
    pub fn view<'a>(&self, source: &View<'a>) -> Option<View<'a>> {
        let (offset, layout) = self.layout(&source.layout)?;
        // SAFETY: every element of the layout is one of the source's.
        Some(unsafe { View::from_raw_parts(source.ptr.wrapping_offset(offset), layout) })
    }

    fn view_mut<'a>(&self, source: ViewMut<'a>) -> Option<ViewMut<'a>> {
        let (offset, layout) = self.layout(&source.layout)?;
        // SAFETY: every element of the layout is one of the source's, whose borrow this takes over.
        unsafe { ViewMut::from_raw_parts(source.ptr.wrapping_offset(offset), layout) }.ok()
    }

    pub(crate) fn on_gpu(&self, source: &GpuView) -> Option<GpuView> {
        let (offset, layout) = self.layout(&source.layout)?;
        Some(GpuView { address: source.address.wrapping_add_signed(offset as i64), layout })
    }
}

/// A source through an arrangement.
pub struct Arranged<'a> {
    source: &'a dyn Source,
    arrangement: Arrangement,
    shape: Vec<usize>,
}

impl<'a> Arranged<'a> {
    /// It panics unless `source` has the shape of the arrangement's.
    pub fn new(source: &'a dyn Source, arrangement: Arrangement) -> Self {
        assert_eq!(source.shape(), arrangement.source(), "the source has the shape that was planned for");
        Self { source, shape: arrangement.shape(), arrangement }
    }

    /// The box of `shape` at `start`.
    pub fn cutting(source: &'a dyn Source, start: &[usize], shape: &[usize]) -> Self {
        Self::new(source, Arrangement::cutting(source.shape(), start, shape))
    }

    /// Its last `ndim` axes, at the first index of the others.
    pub fn last_axes(source: &'a dyn Source, ndim: usize) -> Self {
        Self::new(source, Arrangement::last_axes(source.shape(), ndim))
    }

    /// The plane of these two axes that holds the element `at`.
    pub fn plane(source: &'a dyn Source, axes: [usize; 2], at: &[usize]) -> Self {
        let start = Vec::from_iter((0..at.len()).map(|axis| if axes.contains(&axis) { 0 } else { at[axis] }));
        Self::new(source, Arrangement::cutting(source.shape(), &start, source.shape()).reordered(&axes))
    }
}

impl Source for Arranged<'_> {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.source.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        self.arrangement.read(self.source, start, into)
    }

    fn as_view(&self) -> Option<View<'_>> {
        self.arrangement.view(&self.source.as_view()?)
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        Some(self.arrangement.chunk_shape(&self.source.chunk_shape()?))
    }
}

/// A sink through an arrangement that lies inside it and skips no element.
pub(crate) struct ArrangedSink<'a> {
    sink: &'a mut dyn Sink,
    arrangement: Arrangement,
    shape: Vec<usize>,
}

impl<'a> ArrangedSink<'a> {
    pub fn new(sink: &'a mut dyn Sink, arrangement: Arrangement) -> Self {
        Self { sink, shape: arrangement.shape(), arrangement }
    }
}

impl Sink for ArrangedSink<'_> {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.sink.dtype()
    }

    fn write(&mut self, start: &[usize], from: &View<'_>) -> Result<()> {
        if from.shape().contains(&0) {
            return Ok(());
        }
        let part = self.arrangement.cut(start, from.shape());
        let back = part.inverse().and_then(|inverse| inverse.view(from)).expect("it skips no element");
        self.sink.write(&part.bounds().0, &back)
    }

    fn as_view_mut(&mut self) -> Option<ViewMut<'_>> {
        self.arrangement.view_mut(self.sink.as_view_mut()?)
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        Some(self.arrangement.chunk_shape(&self.sink.chunk_shape()?))
    }

    fn holds(&self, start: &[usize], shape: &[usize]) -> bool {
        !shape.contains(&0) && {
            let (start, shape) = self.arrangement.cut(start, shape).bounds();
            self.sink.holds(&start, &shape)
        }
    }
}
