//! Interpolates a chunk of cells at a time: copies each row of their stencils side by side, and blends in vectors.

use std::array::from_fn;
use std::hint::select_unpredictable as select;
use std::ops::{Deref, Range};

use super::bilinear::{self, Pictures};
use super::missing::Sums;
use super::{CHUNK, apply_mask, collect_runs, write_bits};
use crate::array::flat_steps;
use crate::cpu::floats::{self, Real};
use crate::cpu::{Aligned, Level, prefetch, prefetch_bytes, vectorized};
use crate::remap::frames::Frames;
use crate::remap::interpolate::{Coordinates, Map, Stencils, between};
use crate::remap::job::Gather;
use crate::run::{Dense, Session};
use crate::{DType, Result};

/// The cells of a task.
const PIECE: usize = 128 * CHUNK;
/// The cells whose stencils a matrix gives at a time.
const TRACED: usize = 16 * CHUNK;
/// A frame of at most so many bytes is fetched whole while the one before is read.
const SMALL_FRAME: usize = 192 << 10;

/// # Safety
/// `output` must be a dense, aligned array of the result's type with the frames' cells.
pub(in crate::remap) unsafe fn gather(
    session: &Session<'_>,
    level: Level,
    frames: &Frames<'_>,
    inverses: &[Coordinates],
    gather: Gather,
    output: u64,
) -> Result<()> {
    let (inverse, taps) = (&inverses[0], gather.interpolation.taps());
    if let (Some(matrix), &[height, width], None) = (inverse.matrix(), &inverse.source[..], &frames.mask) {
        let Dense { address, step, dtype, .. } = frames.values;
        let pictures = Pictures { address, step, count: frames.count, size: [height, width], channels: 1, dtype };
        let matrix_of = |frame: usize| inverses.get(frame).and_then(Coordinates::matrix).unwrap_or(matrix);
        if pictures.suit(&gather, matrix)
            // SAFETY: the frames are dense, their matrices differ only in factors, and the caller vouches for the output.
            && unsafe { bilinear::warp(session, level, &pictures, &matrix_of, &gather, output) }?
        {
            return Ok(());
        }
    }
    let mut rows = vec![0];
    for step in flat_steps(&inverse.source).into_iter().take(inverse.source.len() - 1) {
        rows = rows.iter().flat_map(|row| (0..taps).map(move |tap| row + (tap * step) as u32)).collect();
    }
    let job = Job { level, frames, inverses, gather, rows, output };
    match (gather.real, taps) {
        (DType::F32, 1) => job.run::<f32, 1>(session),
        (DType::F32, 2) => job.run::<f32, 2>(session),
        (DType::F32, _) => job.run::<f32, 4>(session),
        (DType::F64, 1) => job.run::<f64, 1>(session),
        (DType::F64, 2) => job.run::<f64, 2>(session),
        (DType::F64, _) => job.run::<f64, 4>(session),
        _ => job.each_chunk::<f32, _>(session, || (), |(), piece, _, frame, cells| piece.pick(frame, cells)),
    }
}

struct Job<'a> {
    level: Level,
    frames: &'a Frames<'a>,
    /// One for all frames, or a matrix for each.
    inverses: &'a [Coordinates],
    gather: Gather,
    /// Where each row of a stencil starts, from its first sample.
    rows: Vec<u32>,
    output: u64,
}

/// A job with the stencils of its cells from `first` on, which it counts from there.
struct Interpolator<'a> {
    job: &'a Job<'a>,
    inverse: &'a Coordinates,
    stencils: &'a Stencils,
    first: usize,
}

impl<'a> Deref for Interpolator<'a> {
    type Target = Job<'a>;

    #[inline(always)]
    fn deref(&self) -> &Job<'a> {
        self.job
    }
}

struct Scratch<R> {
    /// Two rows of each stencil as they are stored, and the mask's as reals.
    raw: Aligned<u64>,
    masks: Aligned<R>,
    /// Each row of the stencils as reals.
    rows: Aligned<R>,
    /// A fraction for each element of a row; in the end, the results.
    blends: Aligned<R>,
}

impl Job<'_> {
    /// Calls `work` with each chunk of each frame, and the fractions of its interpolator.
    fn each_chunk<R: Real, S>(
        &self,
        session: &Session<'_>,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, &Interpolator<'_>, &[R], usize, Range<usize>) + Sync,
    ) -> Result<()> {
        let (inverse, taps, threads) = (&self.inverses[0], self.gather.interpolation.taps(), session.engine.threads());
        let (count, cells, size) = (self.frames.count, self.frames.cells, self.frames.values.dtype.size());
        let tables = matches!(inverse.map, Map::Table(_)).then(|| {
            (
                inverse.stencils(self.level, self.gather.interpolation),
                if taps == 1 { &[][..] } else { inverse.fractions() },
            )
        });
        let (pieces, is_small) = (cells.div_ceil(PIECE), self.frames.samples * size <= SMALL_FRAME.min(64 * cells));
        let sharing = if self.inverses.len() > 1 {
            1
        } else if is_small {
            16
        } else {
            4
        };
        let each = (count * pieces).div_ceil(4 * threads).min(sharing);
        let (values, share) = (&self.frames.values, self.frames.samples.div_ceil(cells.div_ceil(CHUNK)));
        let room = if tables.is_some() { 0 } else { TRACED.min(cells) };
        let axes = if taps == 1 { 0 } else { inverse.source.len() };
        let state = || (scratch(), inverse.blank(taps, room), Aligned::<R>::zeros(axes * room));
        session.share(count.div_ceil(each) * pieces, 0, state, |(scratch, stencils, fractions), task| {
            let frames = task / pieces * each..count.min((task / pieces + 1) * each);
            let inverse = self.inverses.get(frames.start).unwrap_or(inverse);
            let (piece, turn) = (
                task % pieces * PIECE..cells.min((task % pieces + 1) * PIECE),
                if tables.is_some() { PIECE } else { room },
            );
            // Frames take turns with many cells, whose tables stay in the cache. Shorter turns break up the streams.
            for turn in piece.clone().step_by(turn).map(|first| first..piece.end.min(first + turn)) {
                let (stencils, fractions, first) = tables.map_or_else(
                    || {
                        inverse.find(self.level, taps, turn.clone(), stencils, fractions);
                        (&*stencils, &fractions[..], turn.start)
                    },
                    |(stencils, fractions)| (stencils, fractions, 0),
                );
                let (own, stop) = (Interpolator { job: self, inverse, stencils, first }, turn.end - first);
                for (frame, at) in frames
                    .clone()
                    .flat_map(|frame| (turn.start - first..stop).step_by(CHUNK).map(move |at| (frame, at)))
                {
                    // The processor's own prefetching cannot follow a map.
                    if is_small {
                        prefetch_bytes(values.at(frame + 1, (first + at) / CHUNK * share), share * size);
                    } else {
                        let row = values.at(frame, self.rows[self.rows.len() - 1] as usize);
                        let later = stencils.firsts.get(at + CHUNK..stencils.firsts.len().min(at + 2 * CHUNK));
                        for [sample, ..] in later.unwrap_or_default().as_chunks::<8>().0 {
                            prefetch(row.wrapping_add(*sample as usize * size));
                        }
                    }
                    work(scratch, &own, fractions, frame, at..stop.min(at + CHUNK));
                }
            }
            Ok(())
        })
    }

    fn run<R: Real, const TAPS: usize>(&self, session: &Session<'_>) -> Result<()> {
        let scratch = || {
            let [masks, rows, blends] = [1, self.rows.len(), 1].map(|rows| Aligned::zeros(rows * TAPS * CHUNK));
            Scratch { raw: Aligned::zeros(2 * TAPS * CHUNK), masks, rows, blends }
        };
        self.each_chunk(session, scratch, |scratch, piece, fractions, frame, cells| {
            piece.interpolate::<R, TAPS>(frame, cells, fractions, scratch);
        })
    }
}

impl Interpolator<'_> {
    /// Where the result of a cell goes.
    fn target(&self, frame: usize, cell: usize) -> *mut u8 {
        (self.output as *mut u8)
            .wrapping_add((frame * self.frames.cells + self.first + cell) * self.gather.output.size())
    }

    fn is_masked(&self, frame: usize, sample: usize) -> bool {
        let mut is_masked = [false];
        // SAFETY: the plan keeps every sample within the frame.
        self.frames.mask.iter().for_each(|mask| unsafe { apply_mask(mask, (frame, sample), true, &mut is_masked) });
        is_masked[0]
    }

    /// The nearest of integers, which keep their type.
    fn pick(&self, frame: usize, cells: Range<usize>) {
        let (size, firsts) = (self.gather.output.size(), &self.stencils.firsts[cells.clone()]);
        let first = self.target(frame, cells.start);
        // SAFETY: these cells are in the output and this task's alone, and the stencils lie within the frame.
        let into = unsafe {
            collect_runs(self.frames.values.at(frame, 0), size, 1, firsts.iter().map(|&at| at as usize), first);
            std::slice::from_raw_parts_mut(first, firsts.len() * size)
        };
        if self.gather.output == DType::Bool {
            into.iter_mut().for_each(|value| *value = (*value).min(1));
        }
        let is_outside = &self.stencils.is_outside[cells];
        if self.frames.mask.is_some() || is_outside.contains(&true) {
            for i in (0..firsts.len()).filter(|&i| is_outside[i] || self.is_masked(frame, firsts[i] as usize)) {
                // SAFETY: it is one of the cells.
                unsafe { write_bits(size, [self.gather.fill].into_iter(), into[i * size..].as_mut_ptr()) };
            }
        }
    }

    fn interpolate<R: Real, const TAPS: usize>(
        &self,
        frame: usize,
        cells: Range<usize>,
        fractions: &[R],
        scratch: &mut Scratch<R>,
    ) {
        let (mut is_empty, len, first) = ([false; CHUNK], cells.len(), self.target(frame, cells.start));
        is_empty[..len].copy_from_slice(&self.stencils.is_outside[cells.clone()]);
        prefetch_bytes(self.target(frame, cells.end), CHUNK * self.gather.output.size());
        let is_done = vectorized!(self.level, {
            (is_empty[0] && is_empty[..len].iter().fold(true, |all, one| all & one)) || {
                self.blend::<R, TAPS>(frame, cells.clone(), fractions, scratch);
                scratch.blends[..len].iter().fold(true, |all, value| all & value.is_finite())
            }
        });
        if !is_done {
            self.mend::<R, TAPS>(frame, cells, fractions, scratch, &mut is_empty);
        }
        let (results, Gather { output, fill, hole, .. }) = (scratch.blends[..len].iter().zip(&is_empty), self.gather);
        vectorized!(self.level, {
            if output != R::DTYPE {
                let [low, high] = self.gather.limits().map(R::of);
                let bits = |(&value, &is_empty): (&R, &bool)| {
                    let value = select(value > low, value, low);
                    rounded(select(value < high, value, high), is_empty.then_some(fill))
                };
                // SAFETY: these cells are in the output, and this task's alone.
                return unsafe { write_bits(output.size(), results.map(bits), first) };
            }
            // SAFETY: as above, and they have this type.
            let all = unsafe { std::slice::from_raw_parts_mut(first.cast::<R>(), len) }.iter_mut().zip(results);
            let fill = R::of_bits(fill);
            match hole {
                None => all.for_each(|(to, (&result, &is_empty))| *to = select(is_empty, fill, result)),
                Some(hole) => all.for_each(|(to, (&result, &is_empty))| {
                    *to = select(to.bits() == hole, select(is_empty, fill, result), *to);
                }),
            }
        });
    }

    /// These cells, and their part of the list of the irregular ones.
    #[inline(always)]
    fn with_irregular(&self, cells: Range<usize>) -> (Range<usize>, Range<usize>) {
        let before = |cell: usize| self.stencils.irregular.partition_point(|&own| (own as usize) < cell);
        (cells.clone(), before(cells.start)..before(cells.end))
    }

    /// Reads a row of the stencils, with NaN for a sample that is masked.
    #[inline(always)]
    fn read_kept<R: Real, const TAPS: usize>(
        &self,
        frame: usize,
        (cells, row): (&(Range<usize>, Range<usize>), usize),
        (raw, masks): (&mut [u64], &mut [R]),
        values: &mut [R],
    ) {
        self.read_row::<R, TAPS>((&self.frames.values, frame), cells.clone(), row, raw, values);
        if let Some(mask) = &self.frames.mask {
            self.read_row::<R, TAPS>((mask, frame), cells.clone(), row, raw, masks);
            for (value, &mask) in values.iter_mut().zip(masks.iter()) {
                *value = if mask.is_set() { *value } else { R::of(f64::NAN) };
            }
        }
    }

    /// Where the row with the number `row` of each cell's stencil starts, and then 0.
    #[inline(always)]
    fn places(&self, cells: Range<usize>, row: usize) -> [u32; CHUNK] {
        let (samples, offset, mut places) = (self.frames.samples as u32, self.rows[row], [0; CHUNK]);
        for (place, first) in places.iter_mut().zip(&self.stencils.firsts[cells]) {
            *place = (first + offset).min((first + offset).wrapping_sub(samples));
        }
        places
    }

    /// Blends along y straight from an image of reals, which saves storing the stencils.
    #[inline(always)]
    fn blend_down<R: Real, const TAPS: usize>(
        &self,
        frame: usize,
        (cells, irregular): (Range<usize>, Range<usize>),
        fractions: &[R],
        into: &mut [R],
    ) {
        let (first, samples) = (self.frames.values.at(frame, 0).cast::<R>(), self.frames.samples as u32);
        let (offsets, into): ([u32; TAPS], _) = (from_fn(|row| self.rows[row]), into.as_chunks_mut::<TAPS>().0);
        let wraps = self.inverse.wraps[0];
        macro_rules! each {
            ($place:expr) => {
                for ((to, &own), &t) in into.iter_mut().zip(&self.stencils.firsts[cells.clone()]).zip(fractions) {
                    let rows = offsets.map(|offset| {
                        // SAFETY: the stencils lie within the frame once they wrap.
                        unsafe { first.add($place(own, offset)).cast::<[R; TAPS]>().read_unaligned() }
                    });
                    *to = from_fn(|x| between::<R, TAPS>(from_fn(|y| rows[y][x]), t));
                }
            };
        }
        if wraps {
            each!(|own: u32, offset: u32| (own + offset).min((own + offset).wrapping_sub(samples)) as usize);
        } else {
            each!(|own: u32, offset: u32| own as usize + offset as usize);
        }
        for number in irregular {
            let (cell, own) = (
                self.stencils.irregular[number] as usize - cells.start,
                &self.stencils.samples[number * TAPS * TAPS..],
            );
            // SAFETY: the plan keeps every sample within the frame.
            let read = |y: usize, x: usize| unsafe { first.add(own[y * TAPS + x] as usize).read_unaligned() };
            into[cell] = from_fn(|x| between::<R, TAPS>(from_fn(|y| read(y, x)), fractions[cell]));
        }
    }

    /// Linear interpolation in an image of `T`: one pass copies both rows of the stencils, and one blends them.
    #[inline(always)]
    fn bilinear<T: bytemuck::Pod, R: Real>(
        &self,
        frame: usize,
        (cells, irregular): (Range<usize>, Range<usize>),
        [down, across]: [&[R]; 2],
        Scratch { raw, blends, .. }: &mut Scratch<R>,
        real: impl Fn(T) -> R,
    ) {
        let (first, samples) = (self.frames.values.at(frame, 0).cast::<T>(), self.frames.samples as u32);
        let ((upper, lower), width) = (bytemuck::cast_slice_mut::<_, [T; 2]>(raw).split_at_mut(CHUNK), self.rows[1]);
        // SAFETY: the stencils lie within the frame once they wrap.
        let pair = |at: usize| unsafe { first.add(at).cast::<[T; 2]>().read_unaligned() };
        let all = upper.iter_mut().zip(&mut *lower).zip(&self.stencils.firsts[cells.clone()]);
        if self.inverse.wraps[0] {
            let below = |own: u32| (own + width).min((own + width).wrapping_sub(samples)) as usize;
            all.for_each(|((upper, lower), &own)| (*upper, *lower) = (pair(own as usize), pair(below(own))));
        } else {
            let below = |own: u32| own as usize + width as usize;
            all.for_each(|((upper, lower), &own)| (*upper, *lower) = (pair(own as usize), pair(below(own))));
        }
        for number in irregular {
            let cell = self.stencils.irregular[number] as usize - cells.start;
            // SAFETY: the plan keeps every sample within the frame.
            let read =
                |tap: usize| unsafe { first.add(self.stencils.samples[4 * number + tap] as usize).read_unaligned() };
            (upper[cell], lower[cell]) = ([read(0), read(1)], [read(2), read(3)]);
        }
        for ((to, (upper, lower)), (&y, &x)) in
            blends.iter_mut().zip(upper.iter().zip(&*lower)).zip(down.iter().zip(across))
        {
            *to = between(
                [between([real(upper[0]), real(lower[0])], y), between([real(upper[1]), real(lower[1])], y)],
                x,
            );
        }
    }

    /// Reads the row with the number `row` of the cells' stencils. `irregular` is their part of that list.
    #[inline(always)]
    fn read_row<R: Real, const TAPS: usize>(
        &self,
        (from, frame): (&Dense<'_>, usize),
        (cells, irregular): (Range<usize>, Range<usize>),
        row: usize,
        raw: &mut [u64],
        into: &mut [R],
    ) {
        let (size, places, into) = (from.dtype.size(), self.places(cells.clone(), row), &mut into[..TAPS * CHUNK]);
        let is_real = from.dtype == R::DTYPE;
        let to: *mut u8 = if is_real { into.as_mut_ptr().cast() } else { raw.as_mut_ptr().cast() };
        // SAFETY: the stencils lie within the frame once they wrap, and both buffers have room for a row of each.
        unsafe {
            // With a constant size and count, the copies are unrolled.
            if self.stencils.has_room && is_real {
                let first = from.at(frame, 0);
                for (number, eight) in places[..cells.len().next_multiple_of(8)].as_chunks::<8>().0.iter().enumerate() {
                    let (size, to) = (size_of::<R>(), to.add(8 * number * TAPS * size_of::<R>()));
                    collect_runs(first, size, TAPS, eight.iter().map(|&at| at as usize), to);
                }
            } else if self.stencils.has_room {
                collect_runs(from.at(frame, 0), size, TAPS, places[..cells.len()].iter().map(|&at| at as usize), to);
            }
            for number in irregular {
                let own = &self.stencils.samples[(number * self.rows.len() + row) * TAPS..][..TAPS];
                let to = to.add((self.stencils.irregular[number] as usize - cells.start) * TAPS * size);
                collect_runs(from.at(frame, 0), size, 1, own.iter().map(|&at| at as usize), to);
            }
            if !is_real {
                floats::read(from.dtype, to, size as isize, &mut into[..TAPS * cells.len()]);
            }
        }
    }

    /// Leaves the results in the first of the blends. Where a sample is masked, they are NaN.
    #[inline(always)]
    fn blend<R: Real, const TAPS: usize>(
        &self,
        frame: usize,
        cells: Range<usize>,
        fractions: &[R],
        scratch: &mut Scratch<R>,
    ) {
        let own = self.with_irregular(cells.clone());
        let along = |axis: usize| &fractions[axis * self.stencils.firsts.len()..][cells.clone()];
        let is_flat =
            self.frames.mask.is_none() && self.stencils.has_room && TAPS > 1 && self.inverse.source.len() == 2;
        let is_direct = is_flat && self.frames.values.dtype == R::DTYPE;
        if const { TAPS == 2 } && is_flat {
            macro_rules! bilinear {
                ($real:expr) => {
                    return self.bilinear(frame, own, [along(0), along(1)], scratch, $real)
                };
            }
            match self.frames.values.dtype {
                _ if is_direct => bilinear!(|value: R| value),
                DType::U8 if const { size_of::<R>() == 4 } => bilinear!(|value: u8| R::of_single(value.into())),
                DType::U16 if const { size_of::<R>() == 4 } => bilinear!(|value: u16| R::of_single(value.into())),
                DType::I16 if const { size_of::<R>() == 4 } => bilinear!(|value: i16| R::of_single(value.into())),
                _ => {}
            }
        }
        let Scratch { raw, masks, rows, blends } = scratch;
        if is_direct {
            self.blend_down::<R, TAPS>(frame, own.clone(), along(0), &mut rows[..TAPS * CHUNK]);
        }
        for (row, values) in rows.chunks_mut(TAPS * CHUNK).enumerate().filter(|_| !is_direct) {
            self.read_kept::<R, TAPS>(frame, (&own, row), (raw, masks), values);
        }
        // The last axis comes last, so that only one row needs to be shuffled.
        let (mut count, len, last) = (self.rows.len(), TAPS * CHUNK, self.inverse.source.len() - 1);
        for axis in (0..last).rev().filter(|_| TAPS > 1 && !is_direct) {
            blends.as_chunks_mut::<TAPS>().0.iter_mut().zip(along(axis)).for_each(|(to, &t)| *to = [t; TAPS]);
            let spacing = self.rows.len() / count * len;
            count /= TAPS;
            for group in rows.chunks_mut(TAPS * spacing) {
                let (first, others) = group.split_at_mut(spacing);
                let others: [&[R]; TAPS] = from_fn(|tap| &others[tap.saturating_sub(1) * spacing..][..len]);
                for (i, (value, &t)) in first[..len].iter_mut().zip(&blends[..len]).enumerate() {
                    *value = between::<R, TAPS>(from_fn(|tap| if tap == 0 { *value } else { others[tap][i] }), t);
                }
            }
        }
        if TAPS == 1 {
            return blends.copy_from_slice(rows);
        }
        for ((blend, values), &t) in blends.iter_mut().zip(rows.as_chunks::<TAPS>().0).zip(along(last)) {
            *blend = between(*values, t);
        }
    }

    /// Computes again what is not finite, and marks the cells that are left without a sample.
    fn mend<R: Real, const TAPS: usize>(
        &self,
        frame: usize,
        cells: Range<usize>,
        fractions: &[R],
        Scratch { raw, masks, rows, blends }: &mut Scratch<R>,
        is_empty: &mut [bool; CHUNK],
    ) {
        let (results, axes) = (&mut blends[..cells.len()], self.inverse.source.len());
        // A NaN may also be one that spreads, or stand for a value of the mask that is too small for these reals.
        let is_nan_missing = !(self.gather.propagates && self.frames.values.dtype.is_float())
            && self.frames.mask.as_ref().is_none_or(|mask| mask.dtype != DType::F64 || R::DTYPE == DType::F64);
        if const { TAPS == 1 } && is_nan_missing {
            is_empty.iter_mut().zip(&*results).for_each(|(is_empty, result)| *is_empty |= result.is_nan());
        } else if is_nan_missing {
            let along: [&[R]; 3] =
                from_fn(|axis| &fractions[axis.min(axes - 1) * self.stencils.firsts.len()..][cells.clone()]);
            let (own, values) = (self.with_irregular(cells.clone()), &mut rows[..TAPS * CHUNK]);
            vectorized!(self.level, {
                let mut sums = Sums::new();
                for row in 0..self.rows.len() {
                    self.read_kept::<R, TAPS>(frame, (&own, row), (raw, masks), values);
                    sums.add::<TAPS>(row, values, &along[..axes]);
                }
                sums.finish::<TAPS>(&along[..axes], results, is_empty);
            });
        }
        let read = |sample: usize| {
            let mut value = [0.0f64];
            // SAFETY: the plan keeps every sample within the frame.
            unsafe { self.frames.values.read((frame, sample), &mut value) };
            (!self.is_masked(frame, sample) && (self.gather.propagates || !value[0].is_nan())).then_some(value[0])
        };
        for (i, (result, is_empty)) in results.iter_mut().zip(is_empty).enumerate() {
            if !*is_empty & !result.is_finite() {
                let value = self.inverse.carefully(self.first + cells.start + i, TAPS, &read);
                (*result, *is_empty) = (R::of(value.unwrap_or(0.0)), value.is_none());
            }
        }
    }
}

/// The bits of the integer nearest to `value`, halves to even, which is within its type's limits; or else `fill`.
#[inline(always)]
fn rounded<R: Real>(value: R, fill: Option<u64>) -> u64 {
    match size_of::<R>() {
        // The sum has no fraction, and the integer in its low bits.
        4 => fill.map_or((value + R::of(1.5 * f64::from(1 << 23))).bits() as u32, |fill| fill as u32).into(),
        _ => fill.unwrap_or(value.to_f64().round_ties_even() as i64 as u64),
    }
}
