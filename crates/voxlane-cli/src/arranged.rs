//! A file seen with its axes in another order, or a part of it.

use voxlane::{Array, DType, Layout, Result, Source, View, ViewMut};

/// A source whose axes are reordered, with axes of length 1 added or left out.
pub(crate) struct Arranged<'a> {
    source: &'a dyn Source,
    /// For each axis, that of `source`, or none for a new one.
    order: Vec<Option<usize>>,
    shape: Vec<usize>,
    /// Where its first element lies in `source`.
    origin: Vec<usize>,
}

impl<'a> Arranged<'a> {
    /// The axes of `source` that `order` lacks are taken at their first index.
    pub fn new(source: &'a dyn Source, order: impl IntoIterator<Item = Option<usize>>) -> Self {
        let order = Vec::from_iter(order);
        Self { source, shape: pick(&order, source.shape()), order, origin: vec![0; source.shape().len()] }
    }

    /// Takes the axes that are left out at their index in `origin`, which is 0 for the rest.
    pub fn starting_at(self, origin: Vec<usize>) -> Self {
        Self { origin, ..self }
    }

    /// The box of `shape` at `start`.
    pub fn cut(&self, start: &[usize], shape: &[usize]) -> Self {
        Self { source: self.source, order: self.order.clone(), shape: shape.into(), origin: self.locate(start) }
    }

    /// Where an element lies in the source.
    fn locate(&self, index: &[usize]) -> Vec<usize> {
        self.restore(index, 0).iter().zip(&self.origin).map(|(index, origin)| index + origin).collect()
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
            return self.source.read(&self.locate(start), into);
        }
        if into.shape().contains(&0) {
            return Ok(());
        }
        let (dtype, start, shape) = (self.dtype(), self.locate(start), self.restore(into.shape(), 1));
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
