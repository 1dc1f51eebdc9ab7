//! Remapping on the CPU.

pub(super) mod bilinear;
mod gather;
mod missing;
mod ranks;
mod scatter;
mod small;
mod terms;

pub(super) use gather::gather;
pub(super) use scatter::scatter;
pub(super) use small::BySize;

use super::cells::{Cells, DROPPED};
use super::interpolate::CHUNK;
use crate::array::MaskRule;
use crate::cpu::{Level, stop, vectorized};
use crate::run::{Dense, Session};
use crate::{Array, DType, Result};

/// Reads the cells of the samples from `first` on, with `dropped` for what is not below `size`.
///
/// # Safety
/// The index must have these samples.
unsafe fn read_cells(level: Level, index: &Dense<'_>, first: usize, [size, dropped]: [u32; 2], into: &mut [u32]) {
    let from = index.at(0, first);
    macro_rules! read {
        ($t:ty) => {
            for (i, to) in into.iter_mut().enumerate() {
                // SAFETY: the caller vouches for the element.
                let cell = unsafe { from.cast::<$t>().add(i).read_unaligned() } as i64 as u64;
                *to = if cell < size.into() { cell as u32 } else { dropped };
            }
        };
    }
    vectorized!(
        level,
        match index.dtype {
            DType::U8 => read!(u8),
            DType::I8 => read!(i8),
            DType::U16 => read!(u16),
            DType::I16 => read!(i16),
            DType::U32 | DType::I32 => read!(u32),
            _ => read!(u64),
        }
    );
}

/// The table of an index of so many samples.
pub(super) fn cells_of(level: Level, index: &Dense<'_>, samples: usize, size: usize) -> Result<Cells> {
    let mut cells = Array::zeros(DType::I32, &[samples])?;
    let all = bytemuck::cast_slice_mut(cells.as_bytes_mut());
    for piece in stop::pieces(samples) {
        // SAFETY: the index has as many samples as the array.
        unsafe { read_cells(level, index, piece.start, [size as u32, DROPPED], &mut all[piece]) };
    }
    Ok(Cells::new(cells, size))
}

/// Copies `BYTES` bytes for each of `places`, which count elements of `size` bytes, to consecutive memory.
///
/// # Safety
/// All of these bytes must be readable, and those at `into` writable.
#[inline(always)]
unsafe fn collect<const BYTES: usize>(
    from: *const u8,
    size: usize,
    places: impl Iterator<Item = usize>,
    into: *mut u8,
) {
    for (i, place) in places.enumerate() {
        // SAFETY: the caller vouches for both sides.
        unsafe { into.cast::<[u8; BYTES]>().add(i).write(from.add(place * size).cast::<[u8; BYTES]>().read()) };
    }
}

/// As [`collect`], for `run` elements at each place: 1, 2 or 4.
///
/// # Safety
/// As for that.
#[inline(always)]
unsafe fn collect_runs(from: *const u8, size: usize, run: usize, places: impl Iterator<Item = usize>, into: *mut u8) {
    // SAFETY: the caller vouches for it.
    unsafe {
        match size * run {
            1 => collect::<1>(from, 1, places, into),
            2 => collect::<2>(from, 2 / run, places, into),
            4 => collect::<4>(from, 4 / run, places, into),
            8 => collect::<8>(from, 8 / run, places, into),
            16 => collect::<16>(from, 16 / run, places, into),
            _ => collect::<32>(from, 8, places, into),
        }
    }
}

/// Copies the samples of each frame in the order of a `list` of `len`, which is an address of `u64`.
///
/// # Safety
/// `into` must have room for them, and `from` must have the frames and the samples.
pub(super) unsafe fn reorder(
    session: &Session<'_>,
    from: &Dense<'_>,
    frames: usize,
    (list, len): (u64, usize),
    into: u64,
) -> Result<()> {
    const PIECE: usize = 1 << 16;
    let (size, pieces) = (from.dtype.size(), len.div_ceil(PIECE));
    session.share(
        frames * pieces,
        0,
        || (),
        |(), task| {
            let (frame, first) = (task / pieces, task % pieces * PIECE);
            // SAFETY: the list has `len` samples, the caller vouches for the rest, and each task has its own part.
            unsafe {
                let samples = std::slice::from_raw_parts((list as *const u64).add(first), PIECE.min(len - first));
                let to = (into as *mut u8).add((frame * len + first) * size);
                collect_runs(from.at(frame, 0), size, 1, samples.iter().map(|&sample| sample as usize), to);
            }
            Ok(())
        },
    )
}

/// Clears `values` to `absent` where the mask of these samples is not set.
///
/// # Safety
/// The mask must have the frame and the samples.
#[inline(always)]
unsafe fn apply_mask<T: Copy>(mask: &Dense<'_>, (frame, first): (usize, usize), absent: T, values: &mut [T]) {
    let (from, rule) = (mask.at(frame, first), MaskRule::new(mask.dtype));
    macro_rules! apply {
        ($t:ty) => {
            for (i, value) in values.iter_mut().enumerate() {
                // SAFETY: the caller vouches for the element.
                let is_set = rule.is_set(unsafe { from.cast::<$t>().add(i).read_unaligned() });
                *value = if is_set { *value } else { absent };
            }
        };
    }
    match mask.dtype.size() {
        1 => apply!(u8),
        2 => apply!(u16),
        4 => apply!(u32),
        _ => apply!(u64),
    }
}

/// Stores the low `size` bytes of each of `bits`.
///
/// # Safety
/// `into` must be aligned, and have room for them.
#[inline(always)]
unsafe fn write_bits(size: usize, bits: impl Iterator<Item = u64>, into: *mut u8) {
    macro_rules! write {
        ($t:ty) => {
            for (i, bits) in bits.enumerate() {
                // SAFETY: the caller vouches for the element.
                unsafe { into.cast::<$t>().add(i).write(bits as $t) };
            }
        };
    }
    match size {
        1 => write!(u8),
        2 => write!(u16),
        4 => write!(u32),
        _ => write!(u64),
    }
}
