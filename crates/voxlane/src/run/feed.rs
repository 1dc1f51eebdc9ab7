//! The inputs of a job, and arrays in the engine's memory.

use std::marker::PhantomData;

use super::lane::{padded_bytes, read_around};
use super::{Engine, Region, Source};
use crate::array::shape_text;
use crate::cuda::GpuView;
use crate::{DType, Error, Layout, Result, View, ViewMut};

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
    /// Whether it is known to be in the host's memory.
    is_on_host: bool,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> Resident<'a> {
    /// # Safety
    /// Every element must stay readable by the engine for as long as the result is used.
    pub unsafe fn new(address: u64, layout: Layout) -> Self {
        Self { address, layout, is_on_host: false, borrow: PhantomData }
    }

    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// Some of its elements: those of `layout`, from so many bytes on. It panics unless they lie within its own.
    pub fn part(&self, offset: isize, layout: Layout) -> Self {
        let (own, part) = (self.layout.extent(), layout.extent());
        let is_inside = own.start <= offset as i128 + part.start && offset as i128 + part.end <= own.end;
        assert!(layout.is_empty() || is_inside, "a part lies within its array");
        Self { address: self.address.wrapping_add_signed(offset as i64), layout, ..*self }
    }

    pub fn slice(&self, region: &Region) -> Self {
        let (offset, layout) = self.layout.sliced(&region.start, &region.shape);
        self.part(offset, layout)
    }

    /// The same, repeated to `shape` by NumPy's rule.
    pub fn repeated(&self, shape: &[usize]) -> Result<Self> {
        let lacking = shape.len() - self.shape().len();
        let own = |axis: usize| axis.checked_sub(lacking).filter(|&own| self.shape()[own] > 1);
        let strides = Vec::from_iter((0..shape.len()).map(|axis| own(axis).map_or(0, |own| self.layout.strides[own])));
        Ok(self.part(0, Layout::strided(self.layout.dtype, shape, &strides)?))
    }

    /// As [`Room::holding`].
    pub fn holding(&self, dtype: DType, shape: &[usize]) -> Result<Self> {
        assert!(self.layout.is_standard(), "its bytes are all its own");
        Ok(self.part(0, Layout::c_order(dtype, shape)?))
    }

    /// It panics unless the executor has given it to a job on the CPU.
    pub fn on_host(&self) -> View<'a> {
        assert!(self.is_on_host, "the engine is the CPU");
        // SAFETY: its elements are readable by the engine, which is the host, while it is borrowed.
        unsafe { View::from_raw_parts(self.address as *const u8, self.layout.clone()) }
    }

    pub fn on_gpu(&self) -> GpuView {
        assert!(!self.is_on_host, "the engine is a GPU");
        GpuView { address: self.address, layout: self.layout.clone() }
    }
}

/// An array in the engine's memory that only its holder uses, to write results to.
pub(crate) struct Room<'a>(Resident<'a>);

impl<'a> Room<'a> {
    /// # Safety
    /// Its elements must be distinct, aligned if it is dense, and writable by the engine, and nothing else may use them
    /// for as long as the result is used.
    pub unsafe fn new(address: u64, layout: Layout, is_on_host: bool) -> Self {
        Self(Resident { address, layout, is_on_host, borrow: PhantomData })
    }

    pub fn layout(&self) -> &Layout {
        &self.0.layout
    }

    pub fn address(&self) -> u64 {
        self.0.address
    }

    /// The address of so many elements of this type in C order. It panics if that is not what it has.
    pub fn dense(&mut self, dtype: DType, len: usize) -> u64 {
        let Resident { address, layout, .. } = &self.0;
        let is_aligned = address.is_multiple_of(dtype.size() as u64);
        assert!(
            layout.is_standard() && is_aligned && (layout.dtype, layout.len()) == (dtype, len),
            "the room is dense"
        );
        *address
    }

    pub fn slice(&mut self, region: &Region) -> Room<'_> {
        Room(self.0.slice(region))
    }

    pub fn reborrow(&mut self) -> Room<'_> {
        Room(self.0.clone())
    }

    /// What has been written to it.
    pub fn written(&self) -> Resident<'_> {
        self.0.clone()
    }

    /// The start of its bytes as a dense array of another shape and type. It must be dense, and long enough.
    pub fn holding(&mut self, dtype: DType, shape: &[usize]) -> Result<Room<'_>> {
        self.0.holding(dtype, shape).map(Room)
    }

    /// It panics unless the engine is the CPU.
    pub fn on_host(&mut self) -> Result<ViewMut<'_>> {
        assert!(self.0.is_on_host, "the engine is the CPU");
        // SAFETY: its elements are the host's, and borrowed exclusively with the result.
        unsafe { ViewMut::from_raw_parts(self.0.address as *mut u8, self.0.layout.clone()) }
    }

    pub fn on_gpu(&self) -> GpuView {
        self.0.on_gpu()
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

/// An input, repeated to the shape of the job's by NumPy's rule.
pub(crate) struct Feed<'a> {
    input: Input<'a>,
    is_on_host: bool,
    /// The whole input, if the engine reads it where it is.
    in_place: Option<(u64, Layout)>,
}

impl<'a> Feed<'a> {
    pub(super) fn new(input: Input<'a>, engine: Engine<'_>) -> Self {
        Self { input, is_on_host: engine.gpu().is_none(), in_place: input.in_place(engine) }
    }

    pub fn is_in_place(&self) -> bool {
        self.in_place.is_some()
    }

    /// Has an array in the host's memory copied, unless its layout `suits` the job.
    pub(super) fn copy_unless(&mut self, suits: impl Fn(&Layout) -> bool) {
        self.in_place.take_if(|(_, layout)| self.is_on_host && !suits(layout));
    }

    /// The input's own part of a box of the job's.
    fn own(&self, Region { start, shape }: &Region) -> Region {
        let (whole, lacking) = (self.input.shape(), shape.len() - self.input.shape().len());
        let part = |axis: usize| if whole[axis] == 1 { (0, 1) } else { (start[lacking + axis], shape[lacking + axis]) };
        let (start, shape) = (0..whole.len()).map(part).unzip();
        Region { start, shape }
    }

    /// The buffer that a box of this shape needs.
    pub fn bytes(&self, shape: &[usize]) -> usize {
        if self.is_in_place() { 0 } else { self.own(&Region::whole(shape)).len() * self.input.dtype().size() }
    }

    pub(super) fn padded_bytes(&self, shape: &[usize]) -> usize {
        if self.is_in_place() { 0 } else { padded_bytes(self.input.dtype(), &self.own(&Region::whole(shape)).shape) }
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

    /// Fills the start of `bytes` with its part of a box.
    pub(super) fn read(&self, region: &Region, bytes: &mut [u8]) -> Result<()> {
        let Input::Host(source) = self.input else { unreachable!("an array on the GPU is read in place") };
        read_around(source, &self.own(region), bytes)
    }

    /// A box of the job's array: in place, or else at the address where it was [read](Self::read) to.
    ///
    /// # Safety
    /// It must stay there for as long as the result is used.
    pub(super) unsafe fn resident(&self, region: &Region, read: Option<u64>) -> Result<Resident<'_>> {
        let (own, is_on_host) = (self.own(region), self.is_on_host);
        let resident = |address, layout| Resident { address, layout, is_on_host, borrow: PhantomData };
        match &self.in_place {
            Some((address, layout)) => resident(*address, layout.clone()).slice(&own),
            None => resident(read.unwrap_or(0), Layout::c_order(self.input.dtype(), &own.shape)?),
        }
        .repeated(&region.shape)
    }

    /// How a box will lie in the engine's memory, without reading it.
    ///
    /// # Safety
    /// Its elements must not be used.
    pub unsafe fn outline(&self, region: &Region) -> Result<Resident<'_>> {
        // SAFETY: the caller vouches for that.
        unsafe { self.resident(region, None) }
    }
}
