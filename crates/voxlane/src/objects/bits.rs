//! A mask with a bit for each voxel, and its runs along x.

use fearless_simd::{Simd, prelude::*, u8x64};

use super::kernels::{File, launch};
use crate::array::key::Key;
use crate::array::{MaskRule, Rows};
use crate::cpu::{Level, vectorized};
use crate::cuda::{Buffer, Config, Mirrored, Program, Stream, mirrored};
use crate::{DType, Result};

/// What makes neighbours along x one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Runs {
    /// Nothing: each voxel is its own.
    Single,
    /// Being inside.
    Inside,
    Equal,
}

/// 64 voxels of a row, from the lowest bit on.
#[derive(Clone, Copy, Default, bytemuck::Zeroable)]
pub(super) struct Word {
    pub inside: u64,
    /// The first voxel of each run.
    pub starts: u64,
}

/// Fills the words of a row.
///
/// # Safety
/// The row must be one of `rows`, which are in the host's memory and of this type.
pub(super) unsafe fn pack_row(level: Level, (rows, dtype): (&Rows, DType), row: usize, runs: Runs, words: &mut [Word]) {
    #[inline(always)]
    unsafe fn pack<S: Simd, K: Key>(
        simd: S,
        (rows, dtype): (&Rows, DType),
        row: usize,
        runs: Runs,
        words: &mut [Word],
    ) {
        let (rule, first) = (MaskRule::new(dtype), rows.at(row, 0));
        let (mut before, mut flags) = (0, [0u8; 64]);
        for (x, word) in (0..rows.width).step_by(64).zip(words) {
            // The last word is read so that it ends with the row, if that is long enough.
            let from = x.min(rows.width.saturating_sub(64));
            let (place, mut values) = (first.wrapping_offset(from as isize * rows.step), [K::ZERO; 64]);
            // SAFETY: these elements lie in the row.
            unsafe {
                match rows.width {
                    64.. => rows.read(place, &mut values, |value: K, to| *to = value),
                    width => rows.read(place, &mut values[..width], |value: K, to| *to = value),
                }
            }
            flags.iter_mut().zip(values).for_each(|(flag, value)| *flag = rule.is_set(value).into());
            let inside = u8x64::load_array_ref(simd, &flags).simd_ne(0).to_bitmask() >> (x - from);
            let mut starts = if runs == Runs::Single { inside } else { inside & !(inside << 1 | before) };
            if runs == Runs::Equal && starts != inside {
                let compare = |value: K, own: &mut K| *own = *own ^ value;
                // SAFETY: each of these elements lies before one of the row's, and the first of the row is left out.
                unsafe {
                    match from {
                        1.. => rows.read(place.offset(-rows.step), &mut values, compare),
                        _ if rows.width >= 64 => rows.read(place, &mut values[1..], compare),
                        _ => rows.read(place, &mut values[1..rows.width], compare),
                    }
                }
                flags.iter_mut().zip(values).for_each(|(flag, change)| *flag = (change != K::ZERO).into());
                starts |= inside & u8x64::load_array_ref(simd, &flags).simd_ne(0).to_bitmask() >> (x - from);
            }
            (*word, before) = (Word { inside, starts }, inside >> 63);
        }
    }
    // SAFETY: the caller vouches for the row, and each key is as wide as the type.
    vectorized!(level, simd => unsafe {
        match dtype.size() {
            1 => pack::<_, u8>(simd, (rows, dtype), row, runs, words),
            2 => pack::<_, u16>(simd, (rows, dtype), row, runs, words),
            4 => pack::<_, u32>(simd, (rows, dtype), row, runs, words),
            _ => pack::<_, u64>(simd, (rows, dtype), row, runs, words),
        }
    });
}

mirrored! {
    /// `bits.cu` mirrors it.
    struct Packing {
        input: Rows,
        words: u64,
        row_words: u32,
        all_words: u32,
        runs: u32,
    }
}

pub(super) fn program(dtype: DType) -> Program {
    const FILE: File = File { name: "bits.cu", text: include_str!("bits.cu"), mirrors: &[Packing::MIRROR] };
    FILE.program(0, Config::for_input(DType::U8).mask(Some(dtype)).clone())
}

/// Queues the packing of a block into words of 32 voxels: each has the bits of `inside`, and then those of `starts`.
///
/// # Safety
/// The rows must be in the GPU's memory, and of this type.
pub(super) unsafe fn pack_on_gpu(stream: &Stream, (input, dtype): (&Rows, DType), runs: Runs) -> Result<Buffer> {
    let row_words = input.width.div_ceil(32);
    let all_words = row_words * input.len();
    let words = Buffer::pooled(stream, 8 * all_words)?;
    let [row_words, count, runs] = [row_words, all_words, runs as usize].map(|number| number as u32);
    let job = Packing { input: *input, words: words.address, row_words, all_words: count, runs };
    // SAFETY: `Packing` mirrors the kernel's, the caller vouches for the rows, and the buffer has their words.
    unsafe { launch(stream, &program(dtype), all_words, &job) }.map(|()| words)
}
