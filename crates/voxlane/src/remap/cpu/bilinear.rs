//! Linear warps of pictures in one pass, sixteen cells of a row at a time, with the bits of `gather.rs`.
//!
//! Neighbouring cells read from a few short stretches of the source's rows. With AVX-512 each stretch is loaded whole, and
//! a shuffle deals its samples to the lanes; otherwise each lane loads its own. Interleaved channels share their positions.

use std::array::from_fn;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, i32x16, mask32x16, u8x64, u32x16, u64x8};

use crate::cpu::{Level, prefetch, vectorized};
use crate::remap::job::Gather;
use crate::remap::{Interpolation, Matrix};
use crate::run::Session;
use crate::{DType, Result};

const LANES: usize = 16;
/// The height and width of the tiles in which a picture is taken, so that what they read stays in the cache.
const TILE: [usize; 2] = [64, 512];
/// How many rows of cells ahead their samples are asked for, as the processor's own prefetching cannot follow a map.
const AHEAD: usize = 6;
/// Cells that span more of the source's rows load their own samples.
const MOST_ROWS: usize = 20;
/// Indices are compared as `f32`.
const MOST_SIDE: usize = 1 << 24;

/// Dense pictures on the host, `step` bytes apart, whose channels are interleaved.
#[derive(Clone, Copy)]
pub(in crate::remap) struct Pictures {
    pub address: u64,
    pub step: isize,
    pub count: usize,
    pub size: [usize; 2],
    pub channels: usize,
    pub dtype: DType,
}

type Kernel = unsafe fn(Level, &Band<'_>) -> bool;

impl Pictures {
    fn kernel(&self) -> Option<Kernel> {
        Some(match (self.dtype, self.channels) {
            (DType::U8, 1) => band::<u8, 1, 1>,
            (DType::U8, 3) => band::<u8, 3, 2>,
            (DType::U8, 4) => band::<u8, 4, 2>,
            (DType::U16, 1) => band::<u16, 1, 1>,
            (DType::U16, 3) => band::<u16, 3, 3>,
            (DType::I16, 1) => band::<i16, 1, 1>,
            (DType::F32, 1) => band::<f32, 1, 2>,
            _ => return None,
        })
    }

    /// Whether [`warp`] takes them with this matrix.
    pub fn suit(&self, gather: &Gather, matrix: &Matrix) -> bool {
        let is_plain =
            gather.interpolation == Interpolation::Linear && gather.hole.is_none() && matrix.tolerance == 0.0;
        let is_picture = matrix.rows.len() == 2 && matrix.shape[0] == 1 && matrix.shape[2] >= LANES;
        let fits = self.size.iter().zip(&matrix.corner).all(|(&len, corner)| len >= 2 && corner + len < MOST_SIDE);
        cfg!(target_endian = "little") && is_plain && is_picture && fits && self.kernel().is_some()
    }
}

/// Warps each picture by its matrix. It gives up and returns false at a result that is not finite, as in floats that may
/// stand for a missing sample.
///
/// # Safety
/// The pictures must be readable, and [suit](Pictures::suit) their matrices, which have one shape. `output` must be a dense,
/// aligned array of the result's type with their cells and channels.
pub(in crate::remap) unsafe fn warp<'a>(
    session: &Session<'_>,
    level: Level,
    pictures: &Pictures,
    matrix_of: &(dyn Fn(usize) -> &'a Matrix + Sync),
    gather: &Gather,
    output: u64,
) -> Result<bool> {
    let kernel = pictures.kernel().expect("they suit");
    let [_, height, width] = matrix_of(0).shape;
    let pitch = width * pictures.channels * gather.output.size();
    // A task is short enough to be stopped in time, and long enough to be worth taking.
    let share = (pictures.count * height).div_ceil(4 * session.engine.threads());
    let each = share.min((1 << 22) / width).clamp(1, TILE[0]).max((1 << 14) / width);
    let (bands, is_finite) = (height.div_ceil(each), AtomicBool::new(true));
    let work = |(): &mut (), task: usize| {
        let (frame, top) = (task / bands, task % bands * each);
        let band = Band {
            source: (pictures.address as *const u8).wrapping_offset(frame as isize * pictures.step),
            size: pictures.size,
            matrix: matrix_of(frame),
            rows: top..height.min(top + each),
            output: (output as *mut u8).wrapping_add(frame * height * pitch),
            pitch,
            rounds: gather.output != DType::F32,
            fill: gather.fill as u32,
        };
        // SAFETY: the caller vouches for the frame and its result, and these rows are this task's alone.
        if is_finite.load(Relaxed) && !unsafe { kernel(level, &band) } {
            is_finite.store(false, Relaxed);
        }
        Ok(())
    };
    session.share(pictures.count * bands, 0, || (), work).map(|()| is_finite.into_inner())
}

/// Some rows of one picture's result.
struct Band<'a> {
    source: *const u8,
    size: [usize; 2],
    matrix: &'a Matrix,
    rows: Range<usize>,
    /// The result's first row, and the bytes of each.
    output: *mut u8,
    pitch: usize,
    /// Whether the result has the source's type of integer, and not `f32`.
    rounds: bool,
    fill: u32,
}

impl Band<'_> {
    /// The bytes from what a cell in the column `x` reads to what the cell [`AHEAD`] rows below does.
    fn lead(&self, x: usize, pixel: usize) -> isize {
        let [mut here, mut there] = [[0.0; 2]; 2];
        let [_, height, width] = self.matrix.shape;
        self.matrix.locate(self.rows.start * width + x, &mut here);
        self.matrix.locate((self.rows.start + AHEAD).min(height - 1) * width + x, &mut there);
        (((there[0] - here[0]).round() * self.size[1] as f64 + there[1] - here[1]) * pixel as f64) as isize
    }
}

/// A type of sample that `f32` holds.
trait Sample: bytemuck::Pod {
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

/// Computes a band of pixels with `N` channels, two of which fill `WORDS` lanes. Returns whether all results are finite.
///
/// # Safety
/// The band's source must be readable, and its rows writable.
unsafe fn band<T: Sample, const N: usize, const WORDS: usize>(level: Level, band: &Band<'_>) -> bool {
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
            ahead: [0; 2],
        };
        for left in (0..width).step_by(TILE[1]) {
            let runs = &mut runs[..TILE[1].min(width - left).div_ceil(LANES)];
            warper.source.rows = 2;
            warper.ahead = [band.lead(left, N * size_of::<T>()), 2 * band.pitch as isize];
            for y in band.rows.clone() {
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
struct Run<S: Simd, const WORDS: usize> {
    /// Along y and x.
    index: [i32x16<S>; 2],
    fraction: [f32x16<S>; 2],
    words: Words<S, WORDS>,
    /// Whether all of them have their four pixels.
    is_inner: bool,
}

struct Warper<S: Simd, T, const N: usize, const WORDS: usize> {
    simd: S,
    source: Reader<T, N, WORDS>,
    corner: [usize; 2],
    rounds: bool,
    fill: u32,
    /// NaN if a result was not finite.
    doubts: f32x16<S>,
    /// The bytes from a cell's samples, and from its result, to those that are asked for.
    ahead: [isize; 2],
}

impl<S: Simd, T: Sample, const N: usize, const WORDS: usize> Warper<S, T, N, WORDS> {
    /// Places, fetches and blends in a loop each, as in one the processor would mostly wait for the step before.
    ///
    /// # Safety
    /// The source must be readable, and the line's cells writable in `row`.
    #[inline(always)]
    unsafe fn line(&mut self, line: &Line<S>, runs: &mut [Run<S, WORDS>], row: *mut u8) {
        for (number, run) in runs.iter_mut().enumerate() {
            line.locate(self.simd, number, self.source.size, run);
        }
        for run in runs.iter_mut().filter(|run| run.is_inner) {
            // SAFETY: the caller vouches for the source, and the indices were just checked.
            run.words = unsafe { self.source.read(self.simd, &run.index) };
        }
        for (number, run) in runs.iter().enumerate() {
            let mut bits = [u32x16::splat(self.simd, self.fill); N];
            if run.is_inner {
                let [y, x] = [run.index[0][line.scout % LANES] as usize, run.index[1][line.scout % LANES] as usize];
                let sample = self.source.first.wrapping_add((y * self.source.size[1] + x) * N * size_of::<T>());
                prefetch(sample.wrapping_offset(self.ahead[0]));
                for (channel, bits) in bits.iter_mut().enumerate() {
                    *bits = self.result(blend(Reader::<T, N, WORDS>::samples(&run.words, channel), run.fraction));
                }
            } else {
                // SAFETY: the caller vouches for the source.
                unsafe { self.at_edge(line.places(self.simd, number), &mut bits) };
            }
            let (x, size) = (line.start(number), if self.rounds { size_of::<T>() } else { 4 });
            prefetch(row.wrapping_add(x * N * size).wrapping_offset(self.ahead[1]));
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
        // SAFETY: the caller vouches for the source, and the indices are held to it.
        let words = unsafe { self.source.read(simd, &[y.index(height), x.index(width)]) };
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

/// A row of a tile. It rounds as [`Matrix::trace`] does.
struct Line<S: Simd> {
    /// For y, x and the divisor: the row's own term, the factor of x, and the offset.
    terms: [[f64x8<S>; 3]; 3],
    divides: bool,
    /// The x of the box's first cells.
    first: f64x8<S>,
    /// Where its own first run starts in the box, and the box's last.
    left: usize,
    last: usize,
    /// The lane whose samples are prefetched. Rows take turns, as each lane may read another row of the source.
    scout: usize,
    corner: [f64; 2],
}

/// Where cells that may be at the edge read along one axis.
#[derive(Clone, Copy)]
struct Places<S: Simd> {
    /// In the whole source, of which this may be a box.
    exact: [f64x8<S>; 2],
    /// The index of the sample before, and how far they are past it.
    below: f32x16<S>,
    fraction: f32x16<S>,
}

impl<S: Simd> Line<S> {
    #[inline(always)]
    fn new(simd: S, matrix: &Matrix, row: usize, left: usize) -> Self {
        let [z, y] = [matrix.start[0] as f64, (matrix.start[1] + row) as f64];
        let mut terms = [[f64x8::splat(simd, 0.0); 3]; 3];
        for (own, row) in terms.iter_mut().zip([matrix.rows[0], matrix.rows[1], matrix.divisor.unwrap_or_default()]) {
            *own =
                [f64x8::splat(simd, row[0] * z + row[1] * y), f64x8::splat(simd, row[2]), f64x8::splat(simd, row[3])];
        }
        let first = f64x8::from_slice(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]) + matrix.start[2] as f64;
        Self {
            terms,
            divides: matrix.divisor.is_some(),
            first,
            left,
            last: matrix.shape[2] - LANES,
            scout: 7 * row % LANES,
            corner: from_fn(|axis| matrix.corner[axis] as f64),
        }
    }

    /// Where a run starts. The last of a row overlaps the one before.
    #[inline(always)]
    fn start(&self, run: usize) -> usize {
        self.last.min(self.left + run * LANES)
    }

    /// The `(y, x)` of eight cells.
    #[inline(always)]
    fn positions(&self, simd: S, x: f64x8<S>) -> [f64x8<S>; 2] {
        let [a, b, c] = &self.terms;
        let [down, across] = [a[0] + a[1] * x + a[2], b[0] + b[1] * x + b[2]];
        if !self.divides {
            return [down, across];
        }
        let divisor = c[0] + c[1] * x + c[2];
        let (is_ahead, over, nowhere) = (divisor.simd_gt(0.0), 1.0 / divisor, f64x8::splat(simd, -1.0));
        [is_ahead.select(down * over, nowhere), is_ahead.select(across * over, nowhere)]
    }

    /// Finds where a run reads, and whether a picture of this size has all that.
    #[inline(always)]
    fn locate<const WORDS: usize>(&self, simd: S, number: usize, size: [usize; 2], run: &mut Run<S, WORDS>) {
        /// Adding it puts an index in the low bits. Those above change if that is negative, huge or NaN.
        const SHIFTER: f64 = (1u64 << 52) as f64;
        let x = self.first + self.start(number) as isize as f64;
        let (first, second) = (self.positions(simd, x), self.positions(simd, x + 8.0));
        let (mut changed, mut fits) = (u64x8::splat(simd, 0), mask32x16::splat(simd, true));
        for axis in 0..2 {
            let (a, b, shifter) = (first[axis].floor(), second[axis].floor(), SHIFTER - self.corner[axis]);
            run.fraction[axis] = simd.narrow_f64x8(first[axis] - a, second[axis] - b);
            let (a, b): (u64x8<S>, u64x8<S>) = ((a + shifter).bitcast(), (b + shifter).bitcast());
            let index = simd.unzip_low_u32x16(a.bitcast(), b.bitcast());
            changed |= (a ^ SHIFTER.to_bits()) | (b ^ SHIFTER.to_bits());
            fits &= index.simd_lt(size[axis] as u32 - 1);
            run.index[axis] = index.bitcast();
        }
        run.is_inner = fits.all_true() & changed.simd_lt(1 << 32).all_true();
    }

    #[inline(always)]
    fn places(&self, simd: S, run: usize) -> [Places<S>; 2] {
        let x = self.first + self.start(run) as isize as f64;
        let (first, second) = (self.positions(simd, x), self.positions(simd, x + 8.0));
        [
            Places::new(simd, [first[0], second[0]], self.corner[0] as f32),
            Places::new(simd, [first[1], second[1]], self.corner[1] as f32),
        ]
    }
}

impl<S: Simd> Places<S> {
    #[inline(always)]
    fn new(simd: S, exact @ [a, b]: [f64x8<S>; 2], corner: f32) -> Self {
        let (below_a, below_b) = (a.floor(), b.floor());
        let fraction = simd.narrow_f64x8(a - below_a, b - below_b);
        Self { exact, below: simd.narrow_f64x8(below_a, below_b) - corner, fraction }
    }

    /// Whether the sample before is from `least` to `most`.
    #[inline(always)]
    fn within(&self, least: f32, most: f32) -> mask32x16<S> {
        self.below.simd_ge(least) & self.below.simd_le(most)
    }

    /// Whether they are within half a step of an axis of `len` that starts at `corner`.
    #[inline(always)]
    fn are_inside(&self, simd: S, corner: usize, len: usize) -> mask32x16<S> {
        let [low, high] = [corner as f64 - 0.5, (corner + len) as f64 - 0.5];
        let mut marks = self.exact;
        for own in &mut marks {
            *own = (own.simd_ge(low) & own.simd_lt(high)).select(f64x8::splat(simd, 1.0), f64x8::splat(simd, 0.0));
        }
        simd.narrow_f64x8(marks[0], marks[1]).simd_gt(0.0)
    }

    /// The first of two samples that an axis of `len` has.
    #[inline(always)]
    fn index(&self, len: usize) -> i32x16<S> {
        self.below.to_int::<i32x16<S>>().max(0).min(len as i32 - 2)
    }

    /// The samples around these places, from the two at [`Self::index`].
    #[inline(always)]
    fn held(&self, [a, b]: [f32x16<S>; 2], len: usize) -> [f32x16<S>; 2] {
        [self.below.simd_gt((len - 2) as f32).select(b, a), self.below.simd_lt(0.0).select(a, b)]
    }
}

/// Writes the low bits of the cells from `x` on.
///
/// # Safety
/// They must be writable in `row`.
#[inline(always)]
unsafe fn store<S: Simd, T: Sample, const N: usize>(simd: S, bits: [u32x16<S>; N], row: *mut u8, x: usize) {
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

/// Two neighbouring pixels for each lane, in the upper row and in the lower.
type Words<S, const WORDS: usize> = [[u32x16<S>; WORDS]; 2];

/// Fetches the four pixels around each of sixteen places.
struct Reader<T, const N: usize, const WORDS: usize> {
    first: *const u8,
    size: [usize; 2],
    /// How many stretches it loads. That only grows within a tile, so that the processor foresees it.
    rows: usize,
    sample: PhantomData<T>,
}

impl<T: Sample, const N: usize, const WORDS: usize> Reader<T, N, WORDS> {
    const PIXEL: usize = N * size_of::<T>();
    const STRETCH: usize = if Self::PIXEL <= 2 { 64 } else { 128 };

    /// The byte of two pixels at which a word starts. The last may overlap the one before.
    #[inline(always)]
    fn start(word: usize) -> usize {
        (4 * word).min((2 * Self::PIXEL).saturating_sub(4))
    }

    /// # Safety
    /// The picture must be readable, and have the pixels at `y` and `x` and those after them.
    #[inline(always)]
    unsafe fn read<S: Simd>(&mut self, simd: S, [y, x]: &[i32x16<S>; 2]) -> Words<S, WORDS> {
        let pitch = self.size[1] * Self::PIXEL;
        if S::u8s::LEN == 64 {
            let (top, left) = (y[0].min(y[LANES - 1]), x[0].min(x[LANES - 1]));
            self.rows = self.rows.max(y[0].abs_diff(y[LANES - 1]) as usize + 2).min(MOST_ROWS);
            let (down, across): (u32x16<S>, u32x16<S>) = ((*y - top).bitcast(), (*x - left).bitcast());
            let start = top as usize * pitch + left as usize * Self::PIXEL;
            let fits = down.simd_lt(self.rows as u32 - 1) & across.simd_lt((Self::STRETCH / Self::PIXEL) as u32 - 1);
            if fits.all_true() && start + (self.rows - 1) * pitch + Self::STRETCH <= self.size[0] * pitch {
                // SAFETY: the stretches end within the picture.
                return unsafe { self.deal(simd, self.first.add(start), down, across) };
            }
        }
        let mut words = [[[0u32; LANES]; WORDS]; 2];
        for lane in 0..LANES {
            let start = y[lane] as usize * pitch + x[lane] as usize * Self::PIXEL;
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
        let mut vectors = [[u32x16::splat(simd, 0); WORDS]; 2];
        for (vector, lanes) in vectors.as_flattened_mut().iter_mut().zip(words.as_flattened()) {
            *vector = u32x16::from_slice(simd, lanes);
        }
        vectors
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
            let (head, tail) =
                (u8x64::from_slice(simd, &stretch[..64]), u8x64::from_slice(simd, &stretch[Self::STRETCH - 64..]));
            let is_own = down.simd_eq(row as u32);
            for word in 0..WORDS {
                let indices = (bytes + 0x0101_0101 * Self::start(word) as u32).bitcast();
                let dealt = match Self::STRETCH {
                    64 => simd.swizzle_dyn_u8x64(head, indices),
                    _ => simd.concat_swizzle_dyn_u8x64(head, tail, indices),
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
    fn samples<S: Simd>([upper, lower]: &Words<S, WORDS>, channel: usize) -> [[f32x16<S>; 2]; 2] {
        let mut columns = [[upper[0].bitcast(); 2]; 2];
        for (number, column) in columns.iter_mut().enumerate() {
            let byte = number * Self::PIXEL + channel * size_of::<T>();
            let (word, bit) = (byte / 4, 8 * (byte - Self::start(byte / 4)) as u32);
            *column = [T::reals(upper[word], bit), T::reals(lower[word], bit)];
        }
        columns
    }
}
