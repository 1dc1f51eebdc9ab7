//! Stores rows of results, with the fill value and NaN where they belong.

use super::occupancy::Row;
use super::tiles::{Scene, Tile};
use crate::array::key::Key;
use crate::cpu::memory;
use crate::{DType, Stat};

/// One thread's way to the outputs.
pub(super) struct Writer<'a> {
    scene: &'a Scene<'a>,
    /// Room for a row of any type.
    row: Vec<u64>,
}

impl<'a> Writer<'a> {
    pub fn new(scene: &'a Scene<'a>, columns: usize) -> Self {
        Self { scene, row: memory::zeros(columns) }
    }

    /// Stores results that are given as the bits of the output's type.
    #[inline(always)]
    pub fn bits<B: Key>(&mut self, output: usize, tile: &Tile, row: &Row<'_>, values: impl Iterator<Item = B>) {
        let (wanted, array, len) = (&self.scene.plan.outputs[output], &self.scene.outputs[output], row.counts.len());
        let is_in_tile = row.first[2] >= tile.start[2] && row.first[2] + len <= tile.start[2] + tile.shape[2];
        assert!(array.dtype.size() == B::BYTES && is_in_tile, "a row has the output's type");
        let (to, stride) = (array.address(tile, row.first), array.strides[2]);
        let is_direct = stride == B::BYTES as isize && to.cast::<B>().is_aligned();
        let buffer: &mut [B] = match is_direct {
            // SAFETY: the row is dense and aligned, and lies in a tile of the output, which this thread alone writes.
            true => unsafe { std::slice::from_raw_parts_mut(to.cast(), len) },
            false => &mut bytemuck::cast_slice_mut(&mut self.row)[..len],
        };
        buffer.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
        if let Some(nans) = row.nans.filter(|_| wanted.stat != Stat::Count) {
            let nan = NAN_BITS.map(B::truncate)[usize::from(B::BYTES == 8)];
            replace(buffer, nans.iter().map(|&nans| nans > 0), nan);
        }
        if row.has_holes {
            replace(buffer, row.counts.iter().map(|&count| count == 0), B::truncate(wanted.fill));
        }
        if !is_direct {
            for (x, &bits) in buffer.iter().enumerate() {
                // SAFETY: the row lies in a tile of the output, which this thread alone writes, and the size was checked.
                unsafe { to.offset(x as isize * stride).cast::<B>().write_unaligned(bits) };
            }
        }
    }

    /// Stores floating-point results. Every NaN gets the same bits, as processors differ in what they make.
    #[inline(always)]
    pub fn reals(&mut self, output: usize, tile: &Tile, row: &Row<'_>, values: impl Iterator<Item = f64>) {
        if self.scene.outputs[output].dtype == DType::F32 {
            let bits = |value: f32| if value.is_nan() { NAN_BITS[0] as u32 } else { value.to_bits() };
            self.bits(output, tile, row, values.map(|value| bits(value as f32)));
        } else {
            self.bits(
                output,
                tile,
                row,
                values.map(|value| if value.is_nan() { NAN_BITS[1] } else { value.to_bits() }),
            );
        }
    }

    /// Gives all of a tile the fill value.
    pub fn fill(&mut self, outputs: &[usize], tile: &Tile) {
        let counts = memory::zeros(tile.shape[2]);
        for (z, y) in (0..tile.shape[0]).flat_map(|z| (0..tile.shape[1]).map(move |y| (z, y))) {
            let first = [tile.start[0] + z, tile.start[1] + y, tile.start[2]];
            let row = Row { first, counts: &counts, has_holes: true, nans: None };
            for &output in outputs {
                match self.scene.outputs[output].dtype.size() {
                    1 => self.bits::<u8>(output, tile, &row, std::iter::empty()),
                    2 => self.bits::<u16>(output, tile, &row, std::iter::empty()),
                    4 => self.bits::<u32>(output, tile, &row, std::iter::empty()),
                    _ => self.bits::<u64>(output, tile, &row, std::iter::empty()),
                }
            }
        }
    }
}

#[inline(always)]
fn replace<B: Key>(row: &mut [B], are_replaced: impl Iterator<Item = bool>, new: B) {
    // If the compiler sees a choice, it makes a masked store, which some processors take ten times as long for.
    let ones = std::hint::black_box(B::MAX);
    for (old, is_replaced) in row.iter_mut().zip(are_replaced) {
        *old = *old ^ ((*old ^ new) & if is_replaced { ones } else { B::ZERO });
    }
}

/// The bits of the one NaN that results hold, as `f32` and as `f64`.
const NAN_BITS: [u64; 2] = [0x7fc0_0000, 0x7ff8 << 48];
