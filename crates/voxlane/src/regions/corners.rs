//! The corners of boxes, from an array: for each box, all starts and then all stops.

use std::borrow::Cow;

use crate::array::shape_text;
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

/// Checks that the boxes lie within `shape`. Gives the fewest and the most voxels of any, and those of all.
pub(super) fn check(corners: &[i64], shape: &[usize]) -> Result<((usize, usize), usize)> {
    // A constant number of axes unrolls the loop, which a GPU's short call would otherwise wait for.
    #[inline(always)]
    fn measure(corners: &[i64], shape: &[usize], ndim: usize) -> Result<((usize, usize), usize), usize> {
        let (mut fewest, mut most, mut all) = (usize::MAX, 0, 0usize);
        for (row, corners) in corners.chunks_exact(2 * ndim).enumerate() {
            let (mut voxels, mut is_inside) = (1usize, true);
            for axis in 0..ndim {
                let (start, stop) = (corners[axis] as usize, corners[ndim + axis] as usize);
                (voxels, is_inside) = (
                    voxels.wrapping_mul(stop.wrapping_sub(start)),
                    is_inside & (start <= stop) & (stop <= shape[axis]),
                );
            }
            if !is_inside {
                return Err(row);
            }
            (fewest, most, all) = (fewest.min(voxels), most.max(voxels), all.saturating_add(voxels));
        }
        Ok(((fewest.min(most), most), all))
    }
    let measured = match shape.len() {
        2 => measure(corners, shape, 2),
        3 => measure(corners, shape, 3),
        ndim => measure(corners, shape, ndim),
    };
    measured.map_err(|row| {
        let (starts, stops) = corners[2 * shape.len() * row..][..2 * shape.len()].split_at(shape.len());
        let fault = if starts.iter().zip(stops).any(|(start, stop)| start > stop) {
            "stops before it starts; give all starts, then all stops".into()
        } else {
            format!("lies outside the image {}; clip it, and give its axes slowest first", shape_text(shape))
        };
        Error::argument("boxes", format!("row {row}, from {starts:?} to {stops:?}, {fault}"))
    })
}
