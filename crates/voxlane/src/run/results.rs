//! The arrays that a job fills.

use super::{Room, Session, Sink};
use crate::{Array, DType, Device, GpuView, Layout, Result};

/// Where the results go.
pub(crate) enum Results<'a, 's> {
    /// Arrays in the engine's memory.
    InPlace(Vec<Room<'a>>),
    Sinks(&'a mut [&'s mut dyn Sink]),
}

impl<'a, 's> Results<'a, 's> {
    pub fn none() -> Self {
        Self::InPlace(Vec::new())
    }

    /// `outputs` must lie apart from each other and from the inputs.
    pub fn on_gpu(outputs: &'a [GpuView]) -> Self {
        // SAFETY: whoever made the views has vouched that the job may write to them.
        Self::InPlace(
            outputs.iter().map(|view| unsafe { Room::new(view.address, view.layout.clone(), false) }).collect(),
        )
    }

    /// Lets the CPU write straight into arrays that are aligned, and whose layout `suits` the job.
    pub fn in_place_if(self, session: &Session<'_>, suits: impl Fn(&Layout) -> bool) -> Self {
        let Self::Sinks(sinks) = self else { return self };
        let room = |sink: &mut &mut dyn Sink| {
            let view = sink.as_view_mut().filter(|view| session.engine.gpu().is_none() && suits(&view.layout))?;
            // SAFETY: the view is the sink's own, and the result takes over the sinks' borrow.
            view.ptr
                .addr()
                .is_multiple_of(view.dtype().size())
                .then(|| unsafe { Room::new(view.ptr as u64, view.layout, true) })
        };
        match sinks.iter_mut().map(room).collect() {
            Some(rooms) => Self::InPlace(rooms),
            None => Self::Sinks(sinks),
        }
    }

    /// The same for dense arrays in C order.
    pub fn in_place_if_dense(self, session: &Session<'_>) -> Self {
        self.in_place_if(session, Layout::is_standard)
    }

    fn sinks(&self) -> &[&'s mut dyn Sink] {
        if let Self::Sinks(sinks) = self { sinks } else { &[] }
    }

    /// The types of those that pass through a buffer.
    pub fn buffered(&self) -> impl Iterator<Item = DType> {
        self.sinks().iter().map(|sink| sink.dtype())
    }

    pub fn chunk(&self) -> Option<Vec<usize>> {
        self.sinks().iter().find_map(|sink| sink.chunk_shape())
    }
}

/// New arrays of these types and one shape, which `job` fills.
pub(crate) fn into_new<'a>(
    outputs: impl Iterator<Item = (DType, &'a [usize])>,
    job: impl FnOnce(&mut [&mut dyn Sink]) -> Result<Device>,
) -> Result<Vec<Array>> {
    let mut results = outputs.map(|(dtype, shape)| Array::zeros(dtype, shape)).collect::<Result<Vec<_>>>()?;
    job(&mut Vec::from_iter(results.iter_mut().map(|result| result as &mut dyn Sink)))?;
    Ok(results)
}
