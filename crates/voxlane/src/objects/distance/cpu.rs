//! Distances on the CPU. `distance.cu` does the same arithmetic.

use super::{Metric, Pass, STEP_BITS};
use crate::cpu::floats::Real;
use crate::cpu::{Grow, Level, memory, prefetch_bytes, stop, vectorized};
use crate::objects::bits::{Runs, Word, pack_row};
use crate::objects::rows_of;
use crate::run::{Resident, Session};
use crate::{DType, Result};

/// The steps to a voxel outside, where a row has none on that side. Adding a row's length to it does not overflow.
const NONE: u32 = 1 << 30;
/// The lines that are searched together.
const STRIP: usize = 32;
/// Beyond so many steps to each side, the envelope is quicker.
const FARTHEST: usize = 128;
/// The bytes of the lines that a thread takes at a time, which stay in its cache.
const BUNDLE: usize = 256 << 10;

/// What the passes keep for a voxel.
trait Cell: bytemuck::Pod + Send {
    /// Where no voxel outside is known.
    const FAR: Self;

    /// From the steps to the outside in both directions of a row.
    fn of_row(left: u32, right: u32, weight: f64) -> Self;

    /// Its squared distance.
    fn square(self, metric: &Metric) -> f64;

    /// The same as seen from so many `steps` before it along `axis`.
    fn seen_from_afar(self, steps: i64, axis: usize, metric: &Metric) -> Self;

    fn finished(self, unit: f64) -> Self;

    /// Computes a strip of `lines`, which have [`FARTHEST`] far rows on each side; or tells that the search is too long.
    #[inline(always)]
    fn search(_lines: &[[Self; STRIP]], _weight: f64, _into: &mut [[Self; STRIP]]) -> bool {
        false
    }
}

macro_rules! squares {
    ($($t:ty),*) => {$(
        impl Cell for $t {
            const FAR: Self = Self::INFINITY;

            #[inline(always)]
            fn of_row(left: u32, right: u32, weight: f64) -> Self {
                let steps = left.min(right) as i32 as Self;
                if left.min(right) < NONE { steps * steps * weight as Self } else { Self::FAR }
            }

            #[inline(always)]
            fn square(self, _: &Metric) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn seen_from_afar(self, steps: i64, axis: usize, metric: &Metric) -> Self {
                (f64::from(self) + metric.weights[axis] * (steps * steps) as f64) as Self
            }

            #[inline(always)]
            fn finished(self, unit: f64) -> Self {
                self.sqrt() * unit as Self
            }

            #[inline(always)]
            fn search(lines: &[[Self; STRIP]], weight: f64, into: &mut [[Self; STRIP]]) -> bool {
                search(lines, weight as Self, into)
            }
        }
    )*};
}
squares!(f32, f64);

impl Cell for i64 {
    const FAR: Self = Self::MAX;

    #[inline(always)]
    fn of_row(left: u32, right: u32, _: f64) -> Self {
        if left.min(right) >= NONE {
            Self::FAR
        } else if left <= right {
            -Self::from(left)
        } else {
            right.into()
        }
    }

    #[inline(always)]
    fn square(self, metric: &Metric) -> f64 {
        let x = self << (64 - STEP_BITS) >> (64 - STEP_BITS);
        let y = self.wrapping_sub(x) >> STEP_BITS;
        if self == Self::FAR {
            f64::INFINITY
        } else {
            metric.weights[2] * (x * x) as f64 + metric.weights[1] * (y * y) as f64
        }
    }

    #[inline(always)]
    fn seen_from_afar(self, steps: i64, axis: usize, _: &Metric) -> Self {
        self + (steps << (STEP_BITS * (2 - axis as u32)))
    }

    #[inline(always)]
    fn finished(self, _: f64) -> Self {
        self
    }
}

#[inline(always)]
fn search<R: Real>(lines: &[[R; STRIP]], weight: R, into: &mut [[R; STRIP]]) -> bool {
    let (least, len) = (|a: R, b: R| if a < b { a } else { b }, into.len());
    // With f32, the square and the weight are multiplied exactly.
    let term = |steps: usize, own: R| match (size_of::<R>(), R::of_single((steps * steps) as i32 as f32)) {
        (4, square) => square.mul_add(weight, own),
        (_, square) => own + weight * square,
    };
    for (around, result) in lines.windows(2 * FARTHEST + 1).zip(into) {
        let (mut best, mut steps) = (around[FARTHEST], 1);
        while steps < len {
            let (bound, mut is_open) = (term(steps, R::of(0.0)), false);
            for own in best {
                is_open |= own > bound;
            }
            if !is_open {
                break;
            }
            if steps > FARTHEST {
                return false;
            }
            for steps in steps..steps + 4 {
                let (low, high) = (&around[FARTHEST - steps], &around[FARTHEST + steps]);
                for i in 0..STRIP {
                    best[i] = least(best[i], term(steps, least(low[i], high[i])));
                }
            }
            steps += 4;
        }
        *result = best;
    }
    true
}

/// A parabola of the lower envelope.
#[derive(Clone, Copy)]
struct Parabola {
    apex: i64,
    height: f64,
    /// From where on it is the lowest.
    first: i64,
}

/// Computes one of the lines of a strip.
#[inline(always)]
fn envelope<C: Cell>(
    lines: &[[C; STRIP]],
    lane: usize,
    pass: &Pass,
    stack: &mut Vec<Parabola>,
    into: &mut [[C; STRIP]],
) {
    let (weight, len) = (pass.metric.weights[pass.axis], into.len() as i64);
    let at = |own: Parabola, place: i64| own.height + weight * ((place - own.apex) * (place - own.apex)) as f64;
    stack.clear();
    for (apex, row) in (0..).zip(lines) {
        let mut own = Parabola { apex, height: row[lane].square(&pass.metric), first: 0 };
        if own.height == f64::INFINITY {
            continue;
        }
        while stack.pop_if(|top| at(*top, top.first) > at(own, top.first)).is_some() {}
        if let Some(top) = stack.last() {
            let meeting =
                (own.height - top.height) / (2.0 * weight * (apex - top.apex) as f64) + 0.5 * (apex + top.apex) as f64;
            own.first = (meeting.min(len as f64) as i64).max(top.first) + 1;
        }
        if own.first < len {
            stack.add(own);
        }
    }
    for (place, row) in (0..len).rev().zip(into.iter_mut().rev()) {
        stack.pop_if(|top| top.first > place);
        let seen =
            |top: &Parabola| lines[top.apex as usize][lane].seen_from_afar(top.apex - place, pass.axis, &pass.metric);
        row[lane] = stack.last().map_or(C::FAR, seen);
    }
}

/// For 8 voxels, of which the set bits are inside: the steps to the outside on the left, and on the right.
static STEPS: [[[u32; 8]; 2]; 256] = {
    let (mut all, mut i) = ([[[NONE; 8]; 2]; 256], 0usize);
    while i < 256 * 64 {
        let (bits, x, outside) = (i / 64, i / 8 % 8, i % 8);
        if bits >> outside & 1 == 0 {
            let steps = x.abs_diff(outside) as u32;
            if outside <= x {
                all[bits][0][x] = steps;
            }
            if outside >= x && steps < all[bits][1][x] {
                all[bits][1][x] = steps;
            }
        }
        i += 1;
    }
    all
};

/// The words must have every bit set beyond the row's end.
#[inline(always)]
fn fill_row<C: Cell>(words: &[Word], pass: &Pass, into: &mut [C]) {
    // The steps from the voxel before the word to the outside on the left; and the next word that has an outside.
    let (mut left, mut next, weight) = (NONE, 0, pass.metric.weights[2]);
    for (number, (word, into)) in words.iter().zip(into.chunks_mut(64)).enumerate() {
        while next <= number || words.get(next).is_some_and(|word| word.inside == u64::MAX) {
            next += 1;
        }
        let mut right =
            words.get(next).map_or(NONE, |word| 64 * (next - number - 1) as u32 + word.inside.trailing_ones());
        let (bytes, mut rights, mut cells) = (word.inside.to_le_bytes(), [0; 8], [[C::FAR; 8]; 8]);
        for (&byte, own) in bytes.iter().zip(&mut rights).rev() {
            (*own, right) = (right, STEPS[byte as usize][1][0].min(right + 8));
        }
        for ((&byte, right), cells) in bytes.iter().zip(rights).zip(&mut cells) {
            let [to_left, to_right] = &STEPS[byte as usize];
            *cells = std::array::from_fn(|x| {
                C::of_row(to_left[x].min(left + 1 + x as u32), to_right[x].min(right + 8 - x as u32), weight)
            });
            left = to_left[7].min(left + 8);
        }
        match into.as_chunks_mut::<64>() {
            ([whole], _) => whole.copy_from_slice(cells.as_flattened()),
            (_, rest) => rest.copy_from_slice(&cells.as_flattened()[..rest.len()]),
        }
    }
    if pass.is_last {
        into.iter_mut().for_each(|cell| *cell = cell.finished(pass.metric.unit));
    }
}

/// The pass along x.
///
/// # Safety
/// The pass must describe writable cells in the host's memory, in rows that are adjacent, aligned and shaped as the input.
pub(super) unsafe fn along_rows(session: &Session<'_>, level: Level, input: &Resident<'_>, pass: &Pass) -> Result<()> {
    let (mask, width, rows) = (rows_of(input), pass.rows.width, pass.rows.len());
    let each = ((1 << 16) / width).max(1);
    session.share(
        rows.div_ceil(each),
        width / 4,
        || memory::zeros::<Word>(width.div_ceil(64)),
        |words, task| {
            for row in task * each..rows.min((task + 1) * each) {
                let first = pass.rows.at(row, 0);
                // SAFETY: the caller vouches for both rows, and this task alone has that of the cells.
                unsafe {
                    pack_row(level, (&mask, input.layout.dtype), row, Runs::Single, words);
                    words[(width - 1) / 64].inside |= u64::MAX << ((width - 1) % 64) << 1;
                    vectorized!(
                        level,
                        match pass.dtype {
                            DType::F32 =>
                                fill_row::<f32>(words, pass, std::slice::from_raw_parts_mut(first.cast(), width)),
                            DType::F64 =>
                                fill_row::<f64>(words, pass, std::slice::from_raw_parts_mut(first.cast(), width)),
                            _ => fill_row::<i64>(words, pass, std::slice::from_raw_parts_mut(first.cast(), width)),
                        }
                    );
                }
            }
            Ok(())
        },
    )
}

/// A pass along y or z.
///
/// # Safety
/// As for [`along_rows`].
pub(super) unsafe fn across_rows(session: &Session<'_>, level: Level, pass: &Pass) -> Result<()> {
    // SAFETY: the caller vouches for the cells, which have this type.
    unsafe {
        match pass.dtype {
            DType::F32 => in_bundles::<f32>(session, level, pass),
            DType::F64 => in_bundles::<f64>(session, level, pass),
            _ => in_bundles::<i64>(session, level, pass),
        }
    }
}

unsafe fn in_bundles<C: Cell>(session: &Session<'_>, level: Level, pass: &Pass) -> Result<()> {
    let Pass { rows, len, stride, .. } = *pass;
    let (pitch, row_bytes) = (len + FARTHEST, size_of::<[C; STRIP]>());
    let strips = (BUNDLE / (pitch * row_bytes)).clamp(1, rows.width.div_ceil(STRIP));
    let (bundles, bytes) =
        (rows.width.div_ceil(strips * STRIP), (strips + 2) * pitch * row_bytes + len * size_of::<Parabola>());
    session.require(bytes)?;
    // Without fused instructions, the search is slower than the envelope.
    let searches = cfg!(not(target_arch = "x86_64")) || !matches!(level, Level::Baseline(_));
    let scratch = || {
        (memory::filled([C::FAR; STRIP], strips * pitch + FARTHEST), memory::filled([C::FAR; STRIP], len), Vec::new())
    };
    session.share(rows.len() * bundles, bytes, scratch, |(lines, results, stack), task| {
        let x = task % bundles * strips * STRIP;
        let (first, width) = (rows.at(task / bundles, x), (rows.width - x).min(strips * STRIP));
        // SAFETY: the caller vouches for the cells, and this task alone has these lines. One row is borrowed at a time.
        let row = |place: usize| unsafe {
            std::slice::from_raw_parts_mut(first.offset(place as isize * stride).cast::<C>(), width)
        };
        vectorized!(level, {
            for place in 0..len {
                prefetch_bytes(first.wrapping_offset((place + 4) as isize * stride), size_of::<C>() * width.min(128));
                let (whole, rest) = row(place).as_chunks::<STRIP>();
                whole.iter().enumerate().for_each(|(strip, cells)| lines[strip * pitch + FARTHEST + place] = *cells);
                if let Some(&last) = rest.last() {
                    lines[whole.len() * pitch + FARTHEST + place] =
                        std::array::from_fn(|i| rest.get(i).copied().unwrap_or(last));
                }
            }
            for strip in 0..width.div_ceil(STRIP) {
                let lines = &mut lines[strip * pitch..][..pitch + FARTHEST];
                if !(searches && C::search(lines, pass.metric.weights[pass.axis], results)) {
                    for lane in 0..STRIP.min(width - strip * STRIP) {
                        stop::poll_after(len);
                        envelope(&lines[FARTHEST..pitch], lane, pass, stack, results);
                    }
                }
                let done = lines[FARTHEST..].as_flattened_mut().iter_mut().zip(results.as_flattened());
                done.for_each(|(to, &cell)| *to = if pass.is_last { cell.finished(pass.metric.unit) } else { cell });
            }
            for place in 0..len {
                let (whole, rest) = row(place).as_chunks_mut::<STRIP>();
                whole
                    .iter_mut()
                    .enumerate()
                    .for_each(|(strip, cells)| *cells = lines[strip * pitch + FARTHEST + place]);
                if !rest.is_empty() {
                    rest.copy_from_slice(&lines[whole.len() * pitch + FARTHEST + place][..rest.len()]);
                }
            }
        });
        Ok(())
    })
}
