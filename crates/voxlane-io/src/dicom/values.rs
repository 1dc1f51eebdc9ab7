//! Turns a frame's cells into its values.

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use voxlane::DType;

use super::codecs::Cells;
use super::colour::Palette;
use super::grid::Grid;
use super::mapping::{Mapping, holds};
use crate::raw::Scale;

/// The stored type or else the narrowest integer type, if it holds every possible value of frames with these grids
/// and mappings, else a real one.
pub(super) fn value_type<'a>(stored: DType, frames: impl Iterator<Item = (&'a Grid, &'a Mapping)>) -> DType {
    use DType::{I8, I16, I32, U8, U16, U32};
    if stored.is_float() {
        return stored;
    }
    let ends: Option<Vec<[f64; 2]>> = frames.map(|(grid, mapping)| mapping.whole_ends(grid)).collect();
    let holds_all = |&dtype: &DType| ends.as_ref().is_some_and(|ends| ends.iter().all(|&ends| holds(dtype, ends)));
    [stored, U8, I8, U16, I16, U32, I32].into_iter().find(holds_all).unwrap_or(Scale::result_type(stored))
}

/// The stored numbers of a frame, in cells of native byte order whose other bits may hold anything.
pub(super) struct Numbers<'a> {
    pub grid: &'a Grid,
    pub cells: &'a Cells,
}

fn map<A: Pod, B: Pod>(from: &[u8], to: &mut [u8], mut change: impl FnMut(A) -> B) {
    for (from, to) in from.chunks_exact(size_of::<A>()).zip(to.chunks_exact_mut(size_of::<B>())) {
        to.copy_from_slice(bytes_of(&change(pod_read_unaligned(from))));
    }
}

impl Numbers<'_> {
    /// Fills `to` with what `change` makes of each integer. One of u32 comes as its bits.
    fn map_integers<T: Pod>(&self, to: &mut [u8], mut change: impl FnMut(i32) -> T) {
        let from = &self.cells.bytes[..];
        let spare = 32 - self.cells.bits;
        let above = spare - self.grid.shift;
        let signed = |cell: u32| (cell << above) as i32 >> spare;
        let unsigned = |cell: u32| (cell << above >> spare) as i32;
        match self.grid.dtype {
            DType::U8 => map(from, to, |cell: u8| change(unsigned(cell.into()))),
            DType::I8 => map(from, to, |cell: u8| change(signed(cell.into()))),
            DType::U16 => map(from, to, |cell: u16| change(unsigned(cell.into()))),
            DType::I16 => map(from, to, |cell: u16| change(signed(cell.into()))),
            DType::U32 => map(from, to, |cell| change(unsigned(cell))),
            _ => map(from, to, |cell| change(signed(cell))),
        }
    }

    fn map_reals<T: Pod>(&self, to: &mut [u8], mut change: impl FnMut(f64) -> T) {
        match self.grid.dtype {
            DType::F32 => map(&self.cells.bytes, to, |cell: f32| change(cell.into())),
            DType::F64 => map(&self.cells.bytes, to, change),
            DType::U32 => self.map_integers(to, |number| change((number as u32).into())),
            _ => self.map_integers(to, |number| change(number.into())),
        }
    }

    /// Fills `to` with integers of `size` bytes, from their low 32 bits.
    fn store_integers(&self, to: &mut [u8], size: usize, value: impl Fn(i32) -> i32) {
        match size {
            1 => self.map_integers(to, |number| value(number) as u8),
            2 => self.map_integers(to, |number| value(number) as u16),
            _ => self.map_integers(to, value),
        }
    }

    fn store_reals(&self, to: &mut [u8], dtype: DType, value: impl Fn(f64) -> f64) {
        if dtype == DType::F32 { self.map_reals(to, |number| value(number) as f32) } else { self.map_reals(to, value) }
    }

    /// Fills `to` with the values as `dtype`. It fails if a codec has given more bits than the header promised, and a
    /// value does not fit for that.
    pub fn store(&self, mapping: &Mapping, dtype: DType, to: &mut [u8]) -> Option<()> {
        if self.cells.bits > self.grid.bits && !dtype.is_float() {
            let mut ends = [0.0f64; 2];
            self.map_reals(to, |number| {
                ends = [ends[0].min(mapping.value(number)), ends[1].max(mapping.value(number))];
                0u8
            });
            holds(dtype, ends).then_some(())?;
        }
        let is_as_stored = dtype == self.grid.dtype && self.cells.bits as usize == 8 * dtype.size();
        match *mapping {
            _ if is_as_stored && mapping.is_none() => to.copy_from_slice(&self.cells.bytes),
            Mapping::Line(Scale { slope, intercept }) if dtype.is_float() => {
                self.store_reals(to, dtype, |number| number * slope + intercept);
            }
            Mapping::Line(Scale { slope, intercept }) => {
                // The result fits, so its low bits are all of it.
                let [slope, intercept] = [slope, intercept].map(|whole| whole as i64 as i32);
                self.store_integers(to, dtype.size(), |number| number.wrapping_mul(slope).wrapping_add(intercept));
            }
            _ if dtype.is_float() => self.store_reals(to, dtype, |number| mapping.value(number)),
            _ => self.store_integers(to, dtype.size(), |number| mapping.value(number.into()) as i32),
        }
        Some(())
    }

    /// Fills `to` with the colours that the numbers are indices of.
    pub fn store_colours(&self, palette: &Palette, to: &mut [u8]) {
        let colour = |index: i32| palette.0.each_ref().map(|table| table.value(index.into()) as u16);
        match palette.dtype() {
            DType::U8 => self.map_integers(to, |index| colour(index).map(|value| value as u8)),
            _ => self.map_integers(to, colour),
        }
    }
}
