//! Frames whose elements follow each other in the engine's memory.

use std::marker::PhantomData;

use super::{Engine, Memory, Resident, Session};
use crate::cpu::floats::{self, Real};
use crate::cpu::vectorized;
use crate::cuda::copy_dense;
use crate::{DType, GpuView, Layout, Result, View, ViewMut};

/// Dense frames, `step` bytes apart. They need not be aligned on the host.
pub(crate) struct Dense<'a> {
    pub address: u64,
    pub step: isize,
    pub dtype: DType,
    _copy: Option<Memory>,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> Dense<'a> {
    /// `array` itself, whose first `leading` axes count the frames, or else a copy. `dtype` is its own, or a real one.
    pub fn new(session: &Session<'_>, array: Resident<'a>, leading: usize, dtype: DType) -> Result<Self> {
        let Resident { address, mut layout, .. } = array;
        let batch = Vec::from_iter((0..leading).filter(|&axis| layout.shape[axis] > 1));
        let step = batch.last().map_or(0, |&axis| layout.strides[axis]);
        let is_even = batch
            .windows(2)
            .all(|pair| layout.strides[pair[0]] == layout.strides[pair[1]] * layout.shape[pair[1]] as isize);
        let frame = Layout::strided(layout.dtype, &layout.shape[leading..], &layout.strides[leading..])?;
        if layout.is_empty() || (is_even && frame.is_standard() && dtype == layout.dtype) {
            return Ok(Self { address, step, dtype, _copy: None, borrow: PhantomData });
        }
        let step = if is_even && step == 0 { 0 } else { (frame.len() * dtype.size()) as isize };
        if step == 0 {
            layout = frame;
        }
        let mut copy = session.allocate(dtype, layout.len())?;
        // SAFETY: a resident array is readable by its engine, and the copy has room for it.
        unsafe {
            match session.engine {
                Engine::Gpu(stream) => copy_dense(stream, &GpuView { address, layout }, dtype, copy.address()),
                Engine::Cpu(..) => {
                    copy_on_host(session, &View::from_raw_parts(address as *const u8, layout), dtype, copy.address())
                }
            }
        }?;
        Ok(Self { address: copy.address(), step, dtype, _copy: Some(copy), borrow: PhantomData })
    }

    /// Where an element is on the host.
    #[inline(always)]
    pub fn at(&self, frame: usize, element: usize) -> *const u8 {
        (self.address as *const u8)
            .wrapping_offset(frame as isize * self.step)
            .wrapping_add(element * self.dtype.size())
    }

    /// Fills `into` from a frame's elements, starting at `first`.
    ///
    /// # Safety
    /// They must be there, on the host.
    #[inline(always)]
    pub unsafe fn read<R: Real>(&self, (frame, first): (usize, usize), into: &mut [R]) {
        // SAFETY: the caller vouches for the elements.
        unsafe { floats::read(self.dtype, self.at(frame, first), self.dtype.size() as isize, into) }
    }
}

/// # Safety
/// `into` must be aligned, and have room for the elements as `dtype`.
unsafe fn copy_on_host(session: &Session<'_>, from: &View<'_>, dtype: DType, into: u64) -> Result<()> {
    const PIECE: usize = 1 << 16;
    let Engine::Cpu(level, _) = session.engine else { unreachable!("the array is on the host") };
    if dtype == from.dtype() {
        // SAFETY: the caller vouches for the memory.
        unsafe { ViewMut::from_raw_parts(into as *mut u8, Layout::c_order(dtype, from.shape())?) }?.copy_from(from);
        return Ok(());
    }
    let plain = from.as_bytes().is_none().then(|| from.to_array()).transpose()?;
    let (bytes, size) =
        (plain.as_ref().map(|plain| plain.as_bytes()).or(from.as_bytes()).unwrap_or_default(), from.dtype().size());
    session.share(
        from.layout.len().div_ceil(PIECE),
        0,
        || (),
        |(), piece| {
            let (first, len) = (bytes[piece * PIECE * size..].as_ptr(), PIECE.min(from.layout.len() - piece * PIECE));
            let to = into as usize + piece * PIECE * dtype.size();
            // SAFETY: the piece lies within both arrays, and is this task's alone.
            vectorized!(level, unsafe {
                match dtype {
                    DType::F32 => floats::read(
                        from.dtype(),
                        first,
                        size as isize,
                        std::slice::from_raw_parts_mut(to as *mut f32, len),
                    ),
                    _ => floats::read(
                        from.dtype(),
                        first,
                        size as isize,
                        std::slice::from_raw_parts_mut(to as *mut f64, len),
                    ),
                }
            });
            Ok(())
        },
    )
}
