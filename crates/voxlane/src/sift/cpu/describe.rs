//! Descriptors. `cuda/describe.cu` mirrors this file.
//!
//! Each gradient votes for two directions in each of four cells. It is added to the slot of the gap between those cells,
//! which has all four side by side, and the slots are dealt out to the cells at the end.

use std::f32::consts::{SQRT_2, TAU};

use fearless_simd::{f32x4, prelude::*};

use super::gradient::{LANES, bell, fill_bell, gradients, offsets, prefetch_row};
use crate::cpu::{Level, vectorized};
use crate::sift::geometry::{CELL, Patch};

/// Gaps along each side, and directions with the first repeated.
const GAPS: usize = 5;
const TURNS: usize = 9;

type Slots = [[f32; 4]; 257];

/// # Safety
/// The patch's level must be valid, with a row to spare.
pub(super) unsafe fn describe(level: Level, patch: &Patch, root: bool, bell: &mut Vec<f32>) -> [u8; 128] {
    vectorized!(level, simd => {
        let mut slots = [[0.0; 4]; 257];
        // SAFETY: the caller vouches for the level.
        unsafe { vote(simd, patch, bell, &mut slots) };
        normalize(deal(&slots), root)
    })
}

/// # Safety
/// As for [`describe`].
#[inline(always)]
unsafe fn vote<S: Simd>(simd: S, patch: &Patch, across: &mut Vec<f32>, slots: &mut Slots) {
    let (&Patch { level, y, x, scale, turn }, lanes, zero) = (patch, S::f32s::LEN, S::f32s::splat(simd, 0.0));
    let (cell, (sin, cos)) = (CELL * scale, (TAU * turn).sin_cos());
    let (sin, cos, radius) = (sin / cell, cos / cell, (cell * 2.5 * SQRT_2 + 0.5) as i32);
    let (columns, counting) = (offsets(x, radius, level.width), S::f32s::from_fn(simd, |lane| lane as f32));
    fill_bell(columns.clone(), 2.0 * cell, across);
    let [over_sin, over_cos] = [sin, cos].map(|value| 1.0 / value.abs().max(1e-9).copysign(value));
    let (mut places, mut parts, mut fours) = ([0; LANES], [0.0; LANES], [0.0; 4 * LANES]);
    for dy in offsets(y, radius, level.height) {
        prefetch_row(&level, y + dy + 3, x, &columns);
        // Where the row crosses the turned square.
        let (down, row, column) = (bell(dy, 2.0 * cell), dy as f32 * cos, -dy as f32 * sin);
        let [(a, b), (c, d)] = [(row, over_sin), (column, over_cos)].map(|(at, over)| (-at * over, 2.5 * over.abs()));
        let (first, last) = ((a - b).max(c - d).floor() as i32, (a + b).min(c + d).floor() as i32);
        for dx in (first.max(columns.start)..last.saturating_add(1).min(columns.end)).step_by(lanes) {
            // SAFETY: the offsets keep from the edges.
            let (magnitude, direction) = unsafe { gradients(simd, &level, y + dy, x + dx) };
            let (offset, across) =
                (counting + dx as f32, S::f32s::from_slice(simd, &across[(dx - columns.start) as usize..][..lanes]));
            let (row, column) = (offset * sin + row, offset * cos + column);
            let is_inside = row.abs().max(column.abs()).simd_lt(2.5) & across.simd_gt(0.0);
            let (weight, bin) =
                (is_inside.select(magnitude * across * down, zero), is_inside.select((direction - turn) * 8.0, zero));
            let [row, column] = [is_inside.select(row + 2.5, zero), is_inside.select(column + 2.5, zero)];
            let (top, left, below) = (row.floor().min(4.0), column.floor().min(4.0), bin.floor());
            let gap = ((top * GAPS as f32 + left) * TURNS as f32).to_int::<S::i32s>();
            (gap + (below.to_int::<S::i32s>() & 7)).store_slice(&mut places[..lanes]);
            (bin - below).store_slice(&mut parts[..lanes]);
            let lower = weight * (row - top);
            let (upper, share) = (weight - lower, column - left);
            let (lefts, rights) =
                ((upper - upper * share).interleave(lower - lower * share), (upper * share).interleave(lower * share));
            let ((a, b), (c, d)) = (lefts.0.interleave(rights.0), lefts.1.interleave(rights.1));
            for (number, four) in [a, b, c, d].into_iter().enumerate() {
                four.store_slice(&mut fours[number * lanes..][..lanes]);
            }
            for lane in 0..lanes {
                let (four, place) = (f32x4::from_slice(simd, &fours[4 * lane..][..4]), places[lane] as usize % 256);
                let next = four * parts[lane];
                (f32x4::from_slice(simd, &slots[place]) + (four - next)).store_slice(&mut slots[place]);
                (f32x4::from_slice(simd, &slots[place + 1]) + next).store_slice(&mut slots[place + 1]);
            }
        }
    }
}

#[inline(always)]
fn deal(slots: &Slots) -> [f32; 128] {
    let mut values = [0.0; 128];
    for (cell, values) in values.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        for corner in 0..4 {
            let gap = &slots[((cell / 4 + 1 - corner / 2) * GAPS + cell % 4 + 1 - corner % 2) * TURNS..][..TURNS];
            gap.iter().enumerate().for_each(|(turn, four)| values[turn % 8] += four[corner]);
        }
    }
    values
}

#[inline(always)]
fn normalize(values: [f32; 128], root: bool) -> [u8; 128] {
    let total = |terms: [f32; 128]| {
        let sums =
            terms.as_chunks::<16>().0.iter().fold([0.0; 16], |sums, part| std::array::from_fn(|i| sums[i] + part[i]));
        sums.iter().sum::<f32>().max(1e-14)
    };
    let most = 0.2 * total(values.map(|value| value * value)).sqrt();
    let values = values.map(|value| value.clamp(0.0, most));
    let values = if root { values.map(f32::sqrt) } else { values };
    let factor = 512.0 / total(values.map(|value| value * value)).sqrt();
    // Adding 2^23 leaves the rounded integer in the lowest bits.
    values.map(|value| ((value * factor).min(255.0) + 8_388_608.0).to_bits() as u8)
}
