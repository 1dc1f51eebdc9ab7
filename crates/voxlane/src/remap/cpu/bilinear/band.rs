//! Some rows of one picture's result: placing their cells, fetching the samples and blending them.

use std::array::from_fn;
use std::marker::PhantomData;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u32x16};

use super::line::{Line, Places};
use super::samples::{Reader, Sample, Words, store};
use super::{LANES, TILE};
use crate::cpu::{Level, prefetch, vectorized};
use crate::remap::Matrix;

/// How many lines ahead their samples are asked for, as the processor's own prefetching cannot follow a map. It is far, as
/// the stretches of a turned line reach into the samples of many later ones.
const AHEAD: usize = 32;

/// Some rows of one picture's result.
pub(super) struct Band<'a> {
    pub source: *const u8,
    pub size: [usize; 2],
    pub matrix: &'a Matrix,
    pub rows: Range<usize>,
    /// The result's first row, and the bytes of each.
    pub output: *mut u8,
    pub pitch: usize,
    /// Whether the result has the source's type of integer, and not `f32`.
    pub rounds: bool,
    pub fill: u32,
}

/// Computes a band of pixels with `N` channels, two of which fill `WORDS` lanes. Returns whether all results are finite.
///
/// # Safety
/// The band's source must be readable, and its rows writable.
pub(super) unsafe fn band<T: Sample, const N: usize, const WORDS: usize>(level: Level, band: &Band<'_>) -> bool {
    let width = band.matrix.shape[2];
    vectorized!(level, simd => {
        let zeros = f32x16::splat(simd, 0.0);
        let blank = Run { index: [zeros.bitcast(); 2], fraction: [zeros; 2], words: [[zeros.bitcast(); WORDS]; 2], is_inner: false };
        let mut runs = [blank; TILE[1] / LANES];
        let mut warper = Warper::<_, T, N, WORDS> {
            simd,
            source: Reader { first: band.source, size: band.size, rows: 2, sample: PhantomData },
            corner: from_fn(|axis| band.matrix.corner[axis]),
            rounds: band.rounds,
            fill: band.fill,
            doubts: zeros,
            coming: [0; 2 * TILE[1] / LANES],
            pitch: band.pitch,
        };
        let mut later = (0..width).step_by(TILE[1]).flat_map(|left| band.rows.clone().map(move |y| (y, left)));
        for (y, left) in later.by_ref().take(AHEAD) {
            warper.foresee(&Line::new(simd, band.matrix, y, left));
            (0..runs.len()).for_each(|run| warper.ask(run));
        }
        for left in (0..width).step_by(TILE[1]) {
            let runs = &mut runs[..TILE[1].min(width - left).div_ceil(LANES)];
            warper.source.rows = 2;
            for y in band.rows.clone() {
                if let Some((y, left)) = later.next() {
                    warper.foresee(&Line::new(simd, band.matrix, y, left));
                }
                let line = Line::new(simd, band.matrix, y, left);
                // SAFETY: the caller vouches for the source, and for this row.
                unsafe { warper.line(&line, runs, band.output.add(y * band.pitch)) };
            }
        }
        warper.doubts.simd_eq(0.0).all_true()
    })
}

/// Sixteen cells on their way.
#[derive(Clone, Copy)]
pub(super) struct Run<S: Simd, const WORDS: usize> {
    /// Along y and x.
    pub index: [i32x16<S>; 2],
    pub fraction: [f32x16<S>; 2],
    words: Words<S, WORDS>,
    /// Whether all of them have their four pixels.
    pub is_inner: bool,
}

struct Warper<S: Simd, T, const N: usize, const WORDS: usize> {
    simd: S,
    source: Reader<T, N, WORDS>,
    corner: [usize; 2],
    rounds: bool,
    fill: u32,
    /// NaN if a result was not finite.
    doubts: f32x16<S>,
    /// The offsets of some samples of a later line: [`Self::SCOUTS`] for each run.
    coming: [u32; 2 * TILE[1] / LANES],
    /// The bytes of a row of the result.
    pitch: usize,
}

impl<S: Simd, T: Sample, const N: usize, const WORDS: usize> Warper<S, T, N, WORDS> {
    /// So many of a run's samples touch nearly every cache line that it reads.
    const SCOUTS: usize = if N * size_of::<T>() <= 2 { 1 } else { 2 };

    #[inline(always)]
    fn foresee(&mut self, line: &Line<S>) {
        let coming = &mut self.coming[..Self::SCOUTS * TILE[1] / LANES];
        line.scout(self.simd, self.source.size, N * size_of::<T>(), coming);
    }

    /// Prefetches what a run of the foreseen line reads.
    #[inline(always)]
    fn ask(&self, run: usize) {
        for &offset in &self.coming[Self::SCOUTS * run..][..Self::SCOUTS] {
            prefetch(self.source.first.wrapping_add(offset as usize));
        }
    }

    /// Places, fetches and blends in a loop each, as in one the processor would mostly wait for the step before.
    ///
    /// # Safety
    /// The source must be readable, and the line's cells writable in `row`.
    #[inline(always)]
    unsafe fn line(&mut self, line: &Line<S>, runs: &mut [Run<S, WORDS>], row: *mut u8) {
        line.locate(self.simd, self.source.size, runs);
        for run in runs.iter_mut().filter(|run| run.is_inner) {
            // SAFETY: the caller vouches for the source, and `locate` marks a run as inner only if its pixels are in it.
            unsafe { self.source.read(self.simd, &run.index, &mut run.words) };
        }
        for (number, run) in runs.iter().enumerate() {
            self.ask(number);
            let mut bits = [u32x16::splat(self.simd, self.fill); N];
            if run.is_inner {
                for (channel, bits) in bits.iter_mut().enumerate() {
                    *bits = self.result(blend(Reader::<T, N, WORDS>::samples(&run.words, channel), run.fraction));
                }
            } else {
                // SAFETY: the caller vouches for the source.
                unsafe { self.at_edge(line.places(self.simd, number), &mut bits) };
            }
            let (x, size) = (line.start(number), if self.rounds { size_of::<T>() } else { 4 });
            prefetch(row.wrapping_add(x * N * size + 2 * self.pitch));
            // SAFETY: the caller vouches for these cells.
            unsafe {
                if self.rounds {
                    store::<S, T, N>(self.simd, bits, row, x)
                } else {
                    store::<S, f32, N>(self.simd, bits, row, x)
                }
            }
        }
    }

    /// Replaces the `bits` of the cells that are inside. Beyond the edge, the last sample stands for the next.
    ///
    /// # Safety
    /// The source must be readable.
    #[inline(always)]
    unsafe fn at_edge(&mut self, [y, x]: [Places<S>; 2], bits: &mut [u32x16<S>; N]) {
        let (simd, [height, width]) = (self.simd, self.source.size);
        if (y.within(-1.0, (height - 1) as f32) & x.within(-1.0, (width - 1) as f32)).all_false() {
            return;
        }
        let is_inside = y.are_inside(simd, self.corner[0], height) & x.are_inside(simd, self.corner[1], width);
        let mut words = [[bits[0]; WORDS]; 2];
        // SAFETY: the caller vouches for the source, and the indices are held to it.
        unsafe { self.source.read(simd, &[y.index(height), x.index(width)], &mut words) };
        for (channel, bits) in bits.iter_mut().enumerate() {
            let [left, right] = Reader::<T, N, WORDS>::samples(&words, channel);
            let ([a, b], [c, d]) = (y.held(left, height), y.held(right, height));
            let ([a, c], [b, d]) = (x.held([a, c], width), x.held([b, d], width));
            let values = is_inside.select(blend([[a, b], [c, d]], [y.fraction, x.fraction]), f32x16::splat(simd, 0.0));
            *bits = is_inside.select(self.result(values), *bits);
        }
    }

    #[inline(always)]
    fn result(&mut self, values: f32x16<S>) -> u32x16<S> {
        if T::IS_FLOAT {
            self.doubts += values * 0.0;
        }
        // The sum has no fraction, and the nearest integer in its low bits.
        if !T::IS_FLOAT && self.rounds { values + 1.5 * (1 << 23) as f32 } else { values }.bitcast()
    }
}

/// Down the two columns, and then across.
#[inline(always)]
fn blend<S: Simd>([[a, b], [c, d]]: [[f32x16<S>; 2]; 2], [down, across]: [f32x16<S>; 2]) -> f32x16<S> {
    let (left, right) = (a + down * (b - a), c + down * (d - c));
    left + across * (right - left)
}
