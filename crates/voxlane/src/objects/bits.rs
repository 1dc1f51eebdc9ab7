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
        let bits = |flags: [u8; 64]| u8x64::load_array_ref(simd, &flags).simd_ne(0).to_bitmask();
        // The first is the last of the word before.
        let mut values = [K::ZERO; 65];
        for (x, word) in (0..rows.width).step_by(64).zip(words) {
            let (from, before) = (first.wrapping_offset(x as isize * rows.step), values[64]);
            // SAFETY: these elements lie in the row.
            unsafe {
                if x + 64 <= rows.width {
                    rows.read(from, &mut values[1..], |value: K, to| *to = value);
                } else {
                    values = [K::ZERO; 65];
                    rows.read(from, &mut values[1..=rows.width - x], |value: K, to| *to = value);
                }
            }
            values[0] = before;
            let inside = bits(std::array::from_fn(|i| rule.is_set(values[i + 1]).into()));
            let starts = match runs {
                Runs::Single => inside,
                Runs::Equal if inside != 0 => {
                    inside & bits(std::array::from_fn(|i| (values[i + 1] != values[i]).into()))
                }
                _ => inside & !(inside << 1 | u64::from(rule.is_set(before))),
            };
            *word = Word { inside, starts };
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
