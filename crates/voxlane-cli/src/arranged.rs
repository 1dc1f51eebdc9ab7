//! A file seen with its axes in another order.

use voxlane::{Array, DType, Layout, Result, Source, View, ViewMut};

/// A source whose axes are reordered, with axes of length 1 added or left out.
pub(crate) struct Arranged<'a> {
    source: &'a dyn Source,
    /// For each axis, that of `source`, or none for a new one.
    order: Vec<Option<usize>>,
    shape: Vec<usize>,
}

impl<'a> Arranged<'a> {
    /// The axes of `source` that `order` lacks must have length 1.
    pub fn new(source: &'a dyn Source, order: impl IntoIterator<Item = Option<usize>>) -> Self {
        let order = Vec::from_iter(order);
        Self { source, shape: pick(&order, source.shape()), order }
    }

    /// Takes a number for each axis back to the axes of the source.
    fn restore(&self, by_axis: &[usize], missing: usize) -> Vec<usize> {
        let place = |axis| self.order.iter().position(|&own| own == Some(axis));
        (0..self.source.shape().len()).map(|axis| place(axis).map_or(missing, |place| by_axis[place])).collect()
    }
}

fn pick(order: &[Option<usize>], lengths: &[usize]) -> Vec<usize> {
    order.iter().map(|axis| axis.map_or(1, |axis| lengths[axis])).collect()
}

impl Source for Arranged<'_> {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.source.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        if self.order.iter().copied().eq((0..self.source.shape().len()).map(Some)) {
            return self.source.read(start, into);
        }
        if into.shape().contains(&0) {
            return Ok(());
        }
        let (dtype, start, shape) = (self.dtype(), self.restore(start, 0), self.restore(into.shape(), 1));
        if let Some(bytes) = into.as_bytes_mut().filter(|_| self.order.iter().flatten().is_sorted()) {
            return self.source.read(&start, &mut ViewMut::from_bytes(bytes, Layout::c_order(dtype, &shape)?)?);
        }
        let mut block = Array::zeros(dtype, &shape)?;
        self.source.read(&start, &mut block.view_mut())?;
        let stride = |axis: usize| (shape[axis + 1..].iter().product::<usize>() * dtype.size()) as isize;
        let strides = Vec::from_iter(self.order.iter().map(|axis| axis.map_or(0, stride)));
        let layout = Layout::strided(dtype, into.shape(), &strides)?;
        into.copy_from(&View::from_bytes(block.as_bytes(), layout)?);
        Ok(())
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        Some(pick(&self.order, &self.source.chunk_shape()?))
    }
}
