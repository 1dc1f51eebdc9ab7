//! Brings boxes of an input to where the engine can read them.

use std::marker::PhantomData;

use super::batches::Buffers;
use super::clock::{Phase, timed};
use super::{Engine, Session, Source};
use crate::array::shape_text;
use crate::cuda::GpuView;
use crate::{DType, Error, Layout, Result, ViewMut};

/// Reading a file in shorter pieces than this costs more in calls than in bytes.
const SHORTEST_READ: usize = 2048;

/// An array that a job reads.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Host(&'a dyn Source),
    /// On the session's GPU.
    Gpu(&'a GpuView),
}

impl<'a> Input<'a> {
    pub fn shape(self) -> &'a [usize] {
        match self {
            Self::Host(source) => source.shape(),
            Self::Gpu(view) => view.shape(),
        }
    }

    /// Its address and layout, if the engine can read it where it is.
    pub fn in_place(self, engine: Engine<'_>) -> Option<(u64, Layout)> {
        match (self, engine) {
            (Self::Gpu(view), _) => Some((view.address, view.layout.clone())),
            (Self::Host(source), Engine::Cpu(..)) => {
                source.as_view().filter(|view| !view.layout.swapped).map(|view| (view.ptr as u64, view.layout))
            }
            (Self::Host(_), Engine::Gpu(_)) => None,
        }
    }

    pub fn dtype(self) -> DType {
        match self {
            Self::Host(source) => source.dtype(),
            Self::Gpu(view) => view.dtype(),
        }
    }
}

/// An array in the engine's memory, in this machine's byte order.
#[derive(Clone, Debug)]
pub(crate) struct Resident<'a> {
    pub address: u64,
    pub layout: Layout,
    borrow: PhantomData<&'a [u8]>,
}

impl Resident<'_> {
    /// # Safety
    /// Every element must stay readable by the engine for as long as the result is used.
    pub unsafe fn new(address: u64, layout: Layout) -> Self {
        Self { address, layout, borrow: PhantomData }
    }
}

/// Checks that the argument `name`, of the shape `own`, can be repeated to `shape` by NumPy's rule.
pub(crate) fn check_broadcast(name: &'static str, own: &[usize], shape: &[usize]) -> Result<()> {
    if own.len() <= shape.len() && own.iter().rev().zip(shape.iter().rev()).all(|(own, len)| own == len || *own == 1) {
        return Ok(());
    }
    let (own, shape) = (shape_text(own), shape_text(shape));
    let remedy = format!("give one of the input's shape {shape}, of its last axes, or with 1 where it is to repeat");
    Err(Error::argument(name, format!("its shape is {own}; {remedy}")))
}

/// An input, repeated to the shape of the job's, and the buffer for its latest box.
pub(crate) struct Feed<'a> {
    input: Input<'a>,
    engine: Engine<'a>,
    /// The whole input, if the engine can read it where it is.
    in_place: Option<(u64, Layout)>,
    held: Option<Buffers>,
    /// The start and shape of what is held.
    latest: Option<(Vec<usize>, Vec<usize>)>,
}

impl<'a> Feed<'a> {
    pub fn new(session: &Session<'a>, input: Input<'a>) -> Self {
        let in_place = input.in_place(session.engine);
        Self { input, engine: session.engine, in_place, held: None, latest: None }
    }

    /// The input's own part of a box of the job's.
    fn own(&self, start: &[usize], shape: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let (whole, lacking) = (self.input.shape(), shape.len() - self.input.shape().len());
        let part = |axis: usize| if whole[axis] == 1 { (0, 1) } else { (start[lacking + axis], shape[lacking + axis]) };
        (0..whole.len()).map(part).unzip()
    }

    /// The buffer that a box of this shape needs.
    pub fn bytes(&self, shape: &[usize]) -> usize {
        let voxels: usize = self.own(shape, shape).1.iter().product();
        if self.in_place.is_some() { 0 } else { voxels * self.input.dtype().size() }
    }

    /// The shape of the boxes that are best read whole.
    pub fn chunk(&self) -> Vec<usize> {
        let shape = self.input.shape();
        let chunk = if let Input::Host(source) = self.input { source.chunk_shape() } else { None };
        chunk.filter(|chunk| chunk.len() == shape.len() && !chunk.contains(&0)).unwrap_or_else(|| {
            let (mut chunk, mut wanted) = (shape.to_vec(), SHORTEST_READ / self.input.dtype().size());
            for len in chunk.iter_mut().rev() {
                *len = wanted.min(*len).max(1);
                wanted /= *len;
            }
            chunk
        })
    }

    /// The box of the job's array at `start`.
    pub fn load(&mut self, start: &[usize], shape: &[usize]) -> Result<Resident<'_>> {
        let (own_start, own_shape) = self.own(start, shape);
        let (address, layout) = match &self.in_place {
            Some((address, layout)) => {
                let (offset, layout) = layout.sliced(&own_start, &own_shape);
                (address.wrapping_add_signed(offset as i64), layout)
            }
            None => self.read(own_start, own_shape)?,
        };
        let lacking = shape.len() - layout.shape.len();
        let stride = |axis: usize| axis.checked_sub(lacking).filter(|&own| layout.shape[own] > 1);
        let strides: Vec<isize> =
            (0..shape.len()).map(|axis| stride(axis).map_or(0, |own| layout.strides[own])).collect();
        // SAFETY: the elements are those of the borrowed input, or of the buffer, which is borrowed with `self`.
        Ok(unsafe { Resident::new(address, Layout::strided(layout.dtype, shape, &strides)?) })
    }

    fn read(&mut self, start: Vec<usize>, shape: Vec<usize>) -> Result<(u64, Layout)> {
        let Input::Host(source) = self.input else { unreachable!("an array on the GPU is read in place") };
        let layout = Layout::c_order(source.dtype(), &shape)?;
        let bytes = layout.len() * layout.dtype.size();
        if bytes == 0 {
            return Ok((0, layout));
        }
        let wanted = Some((start.clone(), shape));
        if self.held.as_mut().is_some_and(|held| held.host().len() < bytes) {
            self.release();
        }
        let held = match &mut self.held {
            Some(held) => held,
            none => none.insert(Buffers::new(self.engine.gpu(), bytes)?),
        };
        if self.latest != wanted {
            self.latest = None;
            timed(Phase::Read, || source.read(&start, &mut ViewMut::from_bytes(held.host(), layout.clone())?))?;
            // The kernels on the former box have run while this one was read.
            self.engine.wait()?;
            held.upload(bytes)?;
            self.latest = wanted;
        }
        Ok((held.address(), layout))
    }

    /// Frees the buffer, once no kernel reads it.
    fn release(&mut self) {
        if self.held.is_some() {
            // A failed stream runs nothing more, and its error reaches the job by another call.
            let _ = self.engine.wait();
        }
        (self.held, self.latest) = (None, None);
    }
}

impl Drop for Feed<'_> {
    fn drop(&mut self) {
        self.release();
    }
}
