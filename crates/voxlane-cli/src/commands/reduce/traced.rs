//! A result with at most one long axis, whose chart is gathered as it is written.

use voxlane::{DType, Result, Sink, View};

use crate::preview::Envelope;

pub(super) struct Traced<'a> {
    pub sink: &'a mut dyn Sink,
    pub line: &'a mut Envelope,
}

impl Sink for Traced<'_> {
    fn shape(&self) -> &[usize] {
        self.sink.shape()
    }

    fn dtype(&self) -> DType {
        self.sink.dtype()
    }

    fn write(&mut self, start: &[usize], from: &View<'_>) -> Result<()> {
        self.sink.write(start, from)?;
        // Along the other axes, every box starts at 0.
        let (first, long) = (start.iter().sum(), from.shape().iter().position(|&len| len != 1));
        let mut index = vec![0; start.len()];
        let value = |at: usize| {
            long.inspect(|&axis| index[axis] = at);
            from.get(&index).to_f64()
        };
        self.line.add_all(first, (0..from.shape().iter().product()).map(value))
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.sink.chunk_shape()
    }
}
