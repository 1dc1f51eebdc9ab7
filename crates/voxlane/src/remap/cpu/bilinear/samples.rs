//! Loading pixels into vectors, and storing the results.

use std::hint::black_box;
use std::marker::PhantomData;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, mask32x16, u8x32, u8x64, u32x16};

use super::LANES;

/// A type of sample that `f32` holds.
pub(super) trait Sample: bytemuck::Pod {
    const IS_FLOAT: bool = false;

    /// Those that start at this bit of each lane.
    fn reals<S: Simd>(words: u32x16<S>, bit: u32) -> f32x16<S>;

    fn of_low_bits(bits: u32) -> Self;
}

macro_rules! integers {
    ($($t:ty),*) => {$(
        impl Sample for $t {
            #[inline(always)]
            fn reals<S: Simd>(words: u32x16<S>, bit: u32) -> f32x16<S> {
                let whole: i32x16<S> = match <$t>::MIN {
                    0 => (words >> bit & <$t>::MAX as u32).bitcast(),
                    _ => (words << (32 - <$t>::BITS - bit)).bitcast::<i32x16<S>>() >> (32 - <$t>::BITS),
                };
                whole.to_float()
            }

            #[inline(always)]
            fn of_low_bits(bits: u32) -> Self {
                bits as $t
            }
        }
    )*};
}
integers!(u8, u16, i16);

impl Sample for f32 {
    const IS_FLOAT: bool = true;

    #[inline(always)]
    fn reals<S: Simd>(words: u32x16<S>, _: u32) -> f32x16<S> {
        words.bitcast()
    }

    #[inline(always)]
    fn of_low_bits(bits: u32) -> Self {
        Self::from_bits(bits)
    }
}

/// Two neighbouring pixels for each lane, in the upper row and in the lower.
pub(super) type Words<S, const WORDS: usize> = [[u32x16<S>; WORDS]; 2];

/// Fetches the four pixels around each of sixteen places.
pub(super) struct Reader<T, const N: usize, const WORDS: usize> {
    pub first: *const u8,
    pub size: [usize; 2],
    /// How many stretches it loads. That only grows within a tile, so that the processor foresees it.
    pub rows: usize,
    pub sample: PhantomData<T>,
}

impl<T: Sample, const N: usize, const WORDS: usize> Reader<T, N, WORDS> {
    const PIXEL: usize = N * size_of::<T>();
    /// Its bytes hold the samples of cells that are up to two pixels apart. More would be fetched for nothing.
    const STRETCH: usize = 32 * if Self::PIXEL <= 2 { Self::PIXEL } else { 4 };

    /// Cells that span more of the source's rows load their own samples.
    const MOST_ROWS: usize = if Self::PIXEL <= 2 { 20 } else { 8 };

    /// The byte of two pixels at which a word starts. The last may overlap the one before.
    #[inline(always)]
    fn start(word: usize) -> usize {
        (4 * word).min((2 * Self::PIXEL).saturating_sub(4))
    }

    /// # Safety
    /// The picture must be readable, and have the pixels at `y` and `x` and those after them.
    #[inline(always)]
    pub unsafe fn read<S: Simd>(&mut self, simd: S, [y, x]: &[i32x16<S>; 2], words: &mut Words<S, WORDS>) {
        let pitch = self.size[1] * Self::PIXEL;
        if S::u8s::LEN == 64 {
            let (top, left) = (y[0].min(y[LANES - 1]), x[0].min(x[LANES - 1]));
            self.rows = self.rows.max(y[0].abs_diff(y[LANES - 1]) as usize + 2).min(Self::MOST_ROWS);
            let (down, across): (u32x16<S>, u32x16<S>) = ((*y - top).bitcast(), (*x - left).bitcast());
            let start = top as usize * pitch + left as usize * Self::PIXEL;
            let fits = down.simd_lt(self.rows as u32 - 1) & across.simd_lt((Self::STRETCH / Self::PIXEL) as u32 - 1);
            if fits.all_true() && start + (self.rows - 1) * pitch + Self::STRETCH <= self.size[0] * pitch {
                // SAFETY: the stretches end within the picture.
                *words = unsafe { self.deal(simd, self.first.add(start), down, across) };
                return;
            }
        }
        let starts = y.bitcast::<u32x16<S>>() * pitch as u32 + x.bitcast::<u32x16<S>>() * Self::PIXEL as u32;
        // Loading each from memory is quicker than taking it out of a vector.
        let starts: &[u32; LANES] = &starts.into();
        for (lane, start) in black_box(starts).iter().map(|&start| start as usize).enumerate() {
            for (row, words) in words.iter_mut().enumerate() {
                for (number, word) in words.iter_mut().enumerate() {
                    // SAFETY: these bytes belong to two pixels that the caller vouches for.
                    word[lane] = unsafe {
                        let at = self.first.add(start + row * pitch + Self::start(number));
                        if Self::PIXEL == 1 {
                            at.cast::<u16>().read_unaligned().into()
                        } else {
                            at.cast::<u32>().read_unaligned()
                        }
                    };
                }
            }
        }
    }

    /// Takes the pixels from stretches that start at `first`, and lie so far `down` and `across` from there.
    ///
    /// # Safety
    /// The stretches must be readable.
    #[inline(always)]
    unsafe fn deal<S: Simd>(&self, simd: S, first: *const u8, down: u32x16<S>, across: u32x16<S>) -> Words<S, WORDS> {
        let bytes = across * (0x0101_0101 * Self::PIXEL as u32) + 0x0302_0100;
        let [mut upper, mut lower] = [[u32x16::splat(simd, 0); WORDS]; 2];
        let mut was_own = mask32x16::splat(simd, false);
        for row in 0..self.rows {
            // SAFETY: the caller vouches for the stretch.
            let stretch =
                unsafe { std::slice::from_raw_parts(first.add(row * self.size[1] * Self::PIXEL), Self::STRETCH) };
            let is_own = down.simd_eq(row as u32);
            for word in 0..WORDS {
                let indices = (bytes + 0x0101_0101 * Self::start(word) as u32).bitcast();
                let dealt = match Self::STRETCH {
                    32 => {
                        let whole = simd.combine_u8x32(u8x32::from_slice(simd, stretch), u8x32::splat(simd, 0));
                        simd.swizzle_dyn_u8x64(whole, indices)
                    }
                    64 => simd.swizzle_dyn_u8x64(u8x64::from_slice(simd, stretch), indices),
                    _ => {
                        let (head, tail) = stretch.split_at(64);
                        simd.concat_swizzle_dyn_u8x64(
                            u8x64::from_slice(simd, head),
                            u8x64::from_slice(simd, tail),
                            indices,
                        )
                    }
                };
                upper[word] = is_own.select(dealt.bitcast(), upper[word]);
                lower[word] = was_own.select(dealt.bitcast(), lower[word]);
            }
            was_own = is_own;
        }
        [upper, lower]
    }

    /// One channel's upper and lower samples, in the left column and in the right.
    #[inline(always)]
    pub fn samples<S: Simd>([upper, lower]: &Words<S, WORDS>, channel: usize) -> [[f32x16<S>; 2]; 2] {
        let mut columns = [[upper[0].bitcast(); 2]; 2];
        for (number, column) in columns.iter_mut().enumerate() {
            let byte = number * Self::PIXEL + channel * size_of::<T>();
            let (word, bit) = (byte / 4, 8 * (byte - Self::start(byte / 4)) as u32);
            *column = [T::reals(upper[word], bit), T::reals(lower[word], bit)];
        }
        columns
    }
}

/// Writes the low bits of the cells from `x` on.
///
/// # Safety
/// They must be writable in `row`.
#[inline(always)]
pub(super) unsafe fn store<S: Simd, T: Sample, const N: usize>(simd: S, bits: [u32x16<S>; N], row: *mut u8, x: usize) {
    let mut pixels = [[T::of_low_bits(0); N]; LANES];
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(pixels.as_flattened_mut());
    let halves = simd.narrow_u32x16(bits[0], bits[0]);
    match (size_of::<T>(), N) {
        (1, 1) => bytes.copy_from_slice(&simd.narrow_u16x32(halves, halves).as_slice()[..LANES]),
        (2, 1) => bytes.copy_from_slice(&halves.to_bytes().as_slice()[..2 * LANES]),
        (1, _) => {
            let mut packed = u32x16::splat(simd, 0);
            for (channel, &bits) in bits.iter().enumerate() {
                packed |= (bits & 255) << (8 * channel as u32);
            }
            let order = const {
                let (mut order, mut byte) = ([0; 64], 0);
                while byte < 64 {
                    order[byte] = (byte % 16 / N * 4 + byte % 16 % N) as u8 % 16;
                    byte += 1;
                }
                order
            };
            let blocks = simd.swizzle_dyn_within_blocks_u8x64(packed.to_bytes(), u8x64::from_slice(simd, &order));
            for (to, block) in bytes.chunks_mut(4 * N).zip(blocks.as_slice().chunks(16)) {
                to.copy_from_slice(&block[..4 * N]);
            }
        }
        _ => {
            for (lane, pixel) in pixels.iter_mut().enumerate() {
                pixel.iter_mut().zip(&bits).for_each(|(sample, bits)| *sample = T::of_low_bits(bits[lane]));
            }
        }
    }
    // SAFETY: the caller vouches for the cells.
    unsafe { row.cast::<[T; N]>().add(x).cast::<[[T; N]; LANES]>().write_unaligned(pixels) }
}
