//! Interpolates a chunk of cells at a time: copies each row of their stencils side by side, and blends in vectors.

use std::array::from_fn;
use std::hint::select_unpredictable as select;
use std::ops::Range;

use super::{CHUNK, apply_mask, collect_runs};
use crate::array::flat_steps;
use crate::cpu::floats::{self, Real};
use crate::cpu::{Aligned, Level, prefetch, prefetch_bytes, vectorized};
use crate::remap::drive::Frames;
use crate::remap::interpolate::{Coordinates, Stencils, between};
use crate::remap::job::Gather;
use crate::run::{Dense, Session};
use crate::{DType, Result};

/// The cells of a task.
const PIECE: usize = 128 * CHUNK;
/// A frame of at most so many bytes is fetched whole while the one before is read.
const SMALL_FRAME: usize = 192 << 10;

/// # Safety
/// `output` must be a dense, aligned array of the result's type with the frames' cells.
pub(in crate::remap) unsafe fn gather(
    session: &Session<'_>,
    level: Level,
    frames: &Frames<'_>,
    inverse: &Coordinates,
    gather: Gather,
    output: u64,
) -> Result<()> {
    let (stencils, taps) = (inverse.stencils(gather.interpolation), gather.interpolation.taps());
    let mut rows = vec![0];
    for step in flat_steps(&inverse.source).into_iter().take(inverse.source.len() - 1) {
        rows = rows.iter().flat_map(|row| (0..taps).map(move |tap| row + (tap * step) as u32)).collect();
    }
    let job = Interpolator { level, frames, inverse, stencils, gather, rows, output };
    match (gather.output, taps) {
        (DType::F32, 1) => job.run::<f32, 1>(session),
        (DType::F32, 2) => job.run::<f32, 2>(session),
        (DType::F32, _) => job.run::<f32, 4>(session),
        (DType::F64, 1) => job.run::<f64, 1>(session),
        (DType::F64, 2) => job.run::<f64, 2>(session),
        (DType::F64, _) => job.run::<f64, 4>(session),
        _ => job.each_chunk(session, || (), |(), frame, cells| job.pick(frame, cells)),
    }
}

struct Interpolator<'a> {
    level: Level,
    frames: &'a Frames<'a>,
    inverse: &'a Coordinates,
    stencils: &'a Stencils,
    gather: Gather,
    /// Where each row of a stencil starts, from its first sample.
    rows: Vec<u32>,
    output: u64,
}

struct Scratch<R> {
    /// One row of each stencil as it is stored, and the mask's as reals.
    raw: Aligned<u64>,
    masks: Aligned<R>,
    /// Each row of the stencils as reals.
    rows: Aligned<R>,
    /// A fraction for each element of a row; in the end, the results.
    blends: Aligned<R>,
}

impl Interpolator<'_> {
    fn each_chunk<S>(
        &self,
        session: &Session<'_>,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, usize, Range<usize>) + Sync,
    ) -> Result<()> {
        let (cells, pieces) = (self.frames.cells, self.frames.cells.div_ceil(PIECE));
        let (count, size) = (self.frames.count, self.frames.values.dtype.size());
        let is_small = self.frames.samples * size <= SMALL_FRAME.min(64 * cells);
        let each = (count * pieces).div_ceil(4 * session.engine.threads()).min(if is_small { 16 } else { 4 });
        let (values, share) = (&self.frames.values, self.frames.samples.div_ceil(cells.div_ceil(CHUNK)));
        // The processor's own prefetching cannot follow a map.
        session.share(count.div_ceil(each) * pieces, 0, scratch, |scratch, task| {
            let frames = task / pieces * each..count.min((task / pieces + 1) * each);
            let chunks = (task % pieces * PIECE..cells).step_by(CHUNK).take(PIECE / CHUNK);
            // Frames take turns with a whole piece, whose tables stay in the cache. Shorter turns break up the streams.
            for (frame, first) in frames.flat_map(|frame| chunks.clone().map(move |first| (frame, first))) {
                if is_small {
                    prefetch_bytes(values.at(frame + 1, first / CHUNK * share), share * size);
                } else {
                    let row = values.at(frame, self.rows[self.rows.len() - 1] as usize);
                    let later = self.stencils.firsts.get(first + CHUNK..cells.min(first + 2 * CHUNK));
                    for [sample, ..] in later.unwrap_or_default().as_chunks::<8>().0 {
                        prefetch(row.wrapping_add(*sample as usize * size));
                    }
                }
                work(scratch, frame, first..cells.min(first + CHUNK));
            }
            Ok(())
        })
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
        let first = self.output as usize + (frame * self.frames.cells + cells.start) * size;
        // SAFETY: these cells are in the output and this task's alone, and the stencils lie within the frame.
        let into = unsafe {
            collect_runs(
                self.frames.values.at(frame, 0),
                size,
                1,
                firsts.iter().map(|&at| at as usize),
                first as *mut u8,
            );
            std::slice::from_raw_parts_mut(first as *mut u8, firsts.len() * size)
        };
        if self.gather.output == DType::Bool {
            into.iter_mut().for_each(|value| *value = (*value).min(1));
        }
        let is_outside = &self.stencils.is_outside[cells];
        if self.frames.mask.is_some() || is_outside.contains(&true) {
            for i in (0..firsts.len()).filter(|&i| is_outside[i] || self.is_masked(frame, firsts[i] as usize)) {
                // SAFETY: it is one of the cells.
                unsafe { super::write_bits(size, [self.gather.fill].into_iter(), into[i * size..].as_mut_ptr()) };
            }
        }
    }

    fn run<R: Real, const TAPS: usize>(&self, session: &Session<'_>) -> Result<()> {
        let fractions = if TAPS == 1 { &[] } else { self.inverse.fractions::<R>() };
        let scratch = || {
            let [masks, rows, blends] = [1, self.rows.len(), 1].map(|rows| Aligned::zeros(rows * TAPS * CHUNK));
            Scratch { raw: Aligned::zeros(TAPS * CHUNK), masks, rows, blends }
        };
        self.each_chunk(session, scratch, |scratch, frame, cells| {
            let (is_outside, fill) = (&self.stencils.is_outside[cells.clone()], R::of_bits(self.gather.fill));
            let first = (self.output as *mut R).wrapping_add(frame * self.frames.cells + cells.start);
            // SAFETY: these cells are in the output, and this task's alone.
            let into = unsafe { std::slice::from_raw_parts_mut(first, cells.len()) };
            prefetch_bytes(first.wrapping_add(CHUNK).cast(), CHUNK * size_of::<R>());
            let is_finite = vectorized!(self.level, {
                (is_outside[0] && is_outside.iter().fold(true, |all, one| all & one)) || {
                    self.blend::<R, TAPS>(frame, cells.clone(), fractions, scratch);
                    scratch.blends[..cells.len()].iter().fold(true, |all, value| all & value.is_finite())
                }
            });
            let results = &mut scratch.blends[..cells.len()];
            if !is_finite {
                self.mend(frame, cells.start, results);
            }
            vectorized!(self.level, {
                let (all, fill) = (into.iter_mut().zip(&*results).zip(is_outside), fill);
                match self.gather.hole {
                    None => all.for_each(|((to, &result), &is_outside)| *to = select(is_outside, fill, result)),
                    Some(hole) => all.for_each(|((to, &result), &is_outside)| {
                        *to = select(to.bits() == hole, select(is_outside, fill, result), *to);
                    }),
                }
            });
        })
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

    /// Linear interpolation in an image of reals: one pass copies both rows of the stencils, and one blends them.
    #[inline(always)]
    fn bilinear<R: Real>(
        &self,
        frame: usize,
        (cells, irregular): (Range<usize>, Range<usize>),
        [down, across]: [&[R]; 2],
        Scratch { rows, blends, .. }: &mut Scratch<R>,
    ) {
        let (first, samples) = (self.frames.values.at(frame, 0).cast::<R>(), self.frames.samples as u32);
        let ((upper, lower), width) = (rows.as_chunks_mut::<2>().0.split_at_mut(CHUNK), self.rows[1]);
        // SAFETY: the stencils lie within the frame once they wrap.
        let pair = |at: usize| unsafe { first.add(at).cast::<[R; 2]>().read_unaligned() };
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
            *to = between([between([upper[0], lower[0]], y), between([upper[1], lower[1]], y)], x);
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
        let before = |cell: usize| self.stencils.irregular.partition_point(|&own| (own as usize) < cell);
        let own = (cells.clone(), before(cells.start)..before(cells.end));
        let along = |axis: usize| &fractions[axis * self.frames.cells..][cells.clone()];
        let is_plain = self.frames.values.dtype == R::DTYPE && self.frames.mask.is_none() && self.stencils.has_room;
        let is_direct = is_plain && TAPS > 1 && self.inverse.source.len() == 2;
        if is_direct && TAPS == 2 {
            return self.bilinear(frame, own, [along(0), along(1)], scratch);
        }
        let Scratch { raw, masks, rows, blends } = scratch;
        if is_direct {
            self.blend_down::<R, TAPS>(frame, own.clone(), along(0), &mut rows[..TAPS * CHUNK]);
        }
        for (row, values) in rows.chunks_mut(TAPS * CHUNK).enumerate().filter(|_| !is_direct) {
            self.read_row::<R, TAPS>((&self.frames.values, frame), own.clone(), row, raw, values);
            if let Some(mask) = &self.frames.mask {
                self.read_row::<R, TAPS>((mask, frame), own.clone(), row, raw, masks);
                for (value, &mask) in values.iter_mut().zip(masks.iter()) {
                    *value = if mask.is_set() { *value } else { R::of(f64::NAN) };
                }
            }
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

    /// Computes again what is not finite.
    fn mend<R: Real>(&self, frame: usize, first: usize, results: &mut [R]) {
        let read = |sample: usize| {
            let mut value = [0.0f64];
            // SAFETY: the plan keeps every sample within the frame.
            unsafe { self.frames.values.read((frame, sample), &mut value) };
            (!self.is_masked(frame, sample) && (self.gather.propagates || !value[0].is_nan())).then_some(value[0])
        };
        for (i, (result, is_outside)) in results.iter_mut().zip(&self.stencils.is_outside[first..]).enumerate() {
            if !is_outside && !result.is_finite() {
                let value = self.inverse.carefully(first + i, self.gather.interpolation.taps(), &read);
                *result = value.map_or(R::of_bits(self.gather.fill), R::of);
            }
        }
    }
}
