//! The corners of boxes, from an array: for each box, all starts and then all stops.

use std::borrow::Cow;

use crate::array::shape_text;
use crate::cpu::{Level, catching, memory, vectorized};
use crate::group::Boxes;
use crate::{DType, Error, Result, Scalar, View};

/// The corners in an array, for an input of `shape`.
pub(super) fn read<'a>(array: &View<'a>, shape: &[usize]) -> Result<Cow<'a, [i64]>> {
    let width = match *array.shape() {
        [_, width] if width.is_multiple_of(2) && (1..=shape.len()).contains(&(width / 2)) => width,
        _ => {
            let (own, input) = (shape_text(array.shape()), shape_text(shape));
            let remedy =
                format!("give a row for each box, with all starts and then all stops along the last axes of {input}");
            return Err(Error::argument("boxes", format!("its shape is {own}; {remedy}")));
        }
    };
    if let Some(corners) =
        array.as_bytes().filter(|_| array.dtype() == DType::I64).and_then(|bytes| bytemuck::try_cast_slice(bytes).ok())
    {
        return Ok(Cow::Borrowed(corners));
    }
    let (dense, size) = (array.to_array()?, array.dtype().size());
    let corner = |(i, bytes): (usize, &[u8])| {
        let bits = match size {
            1 => bytes[0].into(),
            2 => bytemuck::pod_read_unaligned::<u16>(bytes).into(),
            4 => bytemuck::pod_read_unaligned::<u32>(bytes).into(),
            _ => bytemuck::pod_read_unaligned::<u64>(bytes),
        };
        let value = Scalar::from_bits(array.dtype(), bits);
        value.to_bits(DType::I64).map(|bits| bits as i64).ok_or_else(|| {
            Error::argument("boxes", format!("row {} has {value}, which is no index; give whole numbers", i / width))
        })
    };
    dense.as_bytes().chunks_exact(size).enumerate().map(corner).collect()
}

/// Boxes that lie within an image.
pub(super) struct Corners<'a> {
    all: Cow<'a, [i64]>,
    short: Option<Vec<u16>>,
    ndim: usize,
    /// The fewest and the most voxels of any.
    pub sizes: (usize, usize),
    /// Those of all.
    pub voxels: usize,
}

/// The fewest and the most voxels of any box, those of all, and whether all lie within `shape`.
#[inline(always)]
fn measure<T: Copy>(
    corners: &[T],
    shape: &[usize],
    ndim: usize,
    index: impl Fn(T) -> usize,
) -> (usize, usize, usize, bool) {
    let (mut fewest, mut most, mut all, mut are_inside) = (usize::MAX, 0, 0usize, true);
    for corners in corners.chunks_exact(2 * ndim) {
        let mut voxels = 1usize;
        for axis in 0..ndim {
            let (start, stop) = (index(corners[axis]), index(corners[ndim + axis]));
            (voxels, are_inside) =
                (voxels.wrapping_mul(stop.wrapping_sub(start)), are_inside & (start <= stop) & (stop <= shape[axis]));
        }
        (fewest, most, all) = (fewest.min(voxels), most.max(voxels), all.wrapping_add(voxels));
    }
    (fewest.min(most), most, all.max(most), are_inside)
}

impl<'a> Corners<'a> {
    /// Checks the boxes against `shape`. A GPU's short call waits for this, so it is vector code.
    pub fn new(all: Cow<'a, [i64]>, shape: &[usize]) -> Result<Self> {
        let (level, ndim, mut short, mut bits) =
            (Level::chosen()?, shape.len(), catching(|| Ok(memory::with_capacity(all.len())))?, 0);
        let (fewest, most, voxels, are_inside) = vectorized!(level, {
            // In pieces, so that the second look finds them in the cache.
            for corners in all.chunks(2048) {
                bits = corners.iter().fold(bits, |bits, corner| bits | corner);
                short.extend(corners.iter().map(|&corner| corner as u16));
            }
            match (bits >> 16, ndim) {
                (0, 2) => measure(&short, shape, 2, usize::from),
                (0, 3) => measure(&short, shape, 3, usize::from),
                _ => measure(&all, shape, ndim, |corner| corner as usize),
            }
        });
        let is_outside = |row: &&[i64]| !measure(row, shape, ndim, |corner| corner as usize).3;
        let rows = all.chunks_exact(2 * ndim).enumerate().take(if are_inside { 0 } else { usize::MAX });
        let Some((row, corners)) = rows.into_iter().find(|(_, row)| is_outside(row)) else {
            return Ok(Self { all, short: (bits >> 16 == 0).then_some(short), ndim, sizes: (fewest, most), voxels });
        };
        let (starts, stops) = corners.split_at(ndim);
        let fault = if starts.iter().zip(stops).any(|(start, stop)| start > stop) {
            "stops before it starts; give all starts, then all stops".into()
        } else {
            format!("lies outside the image {}; clip it, and give its axes slowest first", shape_text(shape))
        };
        Err(Error::argument("boxes", format!("row {row}, from {starts:?} to {stops:?}, {fault}")))
    }

    pub fn boxes(&self) -> Boxes<'_> {
        Boxes { corners: &self.all, short: self.short.as_deref(), ndim: self.ndim, rows: None }
    }
}
