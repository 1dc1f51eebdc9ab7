//! A separable filter over a box, in one march: along x into a ring of rows, along y into a ring of planes, along z.

use fearless_simd::prelude::*;

use crate::Result;
use crate::cpu::floats::Real;
use crate::cpu::{Aligned, Level, vectorized};
use crate::gaussian::taps::{Filter, Taps};

/// Rows are a multiple of this long, which every vector divides.
const LANES: usize = 16;

/// Fills a row, which starts a radius before the box, given its z and y from the box's corner.
pub(crate) type Read<'a, R> = &'a mut dyn FnMut([isize; 2], &mut [R]) -> Result<()>;
/// Takes a finished row of the box, with its z and y.
pub(crate) type Write<'a, R> = &'a mut dyn FnMut([usize; 2], &mut [R]);

/// The memory of the rings, which is kept from box to box.
pub(crate) struct Smoother<R>(Aligned<R>);

/// An odd number of cache lines, so that the rows of a ring fall into different sets of the cache.
fn pitch(len: usize) -> usize {
    (len.div_ceil(LANES) | 1) * LANES
}

/// The elements of the input's row, the finished row, the ring of rows and the ring of planes.
pub(super) fn sizes([rz, ry, rx]: [usize; 3], [_, height, width]: [usize; 3]) -> [usize; 4] {
    let ring = |radius: usize, each: usize| if radius == 0 { each.min(pitch(width)) } else { (2 * radius + 1) * each };
    [pitch(pitch(width) + 2 * rx), pitch(width), ring(ry, pitch(width)), ring(rz, pitch(height * pitch(width)))]
}

/// The slots of a ring twice over, so that any turn of it is a slice.
fn slots<R>(ring: &mut [R], radius: usize) -> Vec<*mut R> {
    let (first, count) = (ring.as_mut_ptr(), 2 * radius + 1);
    (0..2 * count).map(|slot| first.wrapping_add(slot % count * (ring.len() / count))).collect()
}

impl<R: Real> Smoother<R> {
    pub fn new() -> Self {
        Self(Aligned::zeros(0))
    }

    pub fn run(
        &mut self,
        level: Level,
        filter: &Filter<R>,
        shape @ [depth, height, width]: [usize; 3],
        read: Read<'_, R>,
        write: Write<'_, R>,
    ) -> Result<()> {
        let radii @ [rz, ry, rx] = filter.each_ref().map(Taps::radius);
        let (sizes, len) = (sizes(radii, shape), width.next_multiple_of(LANES));
        if self.0.len() < sizes.iter().sum() {
            self.0 = Aligned::zeros(sizes.iter().sum());
        }
        let mut rest = &mut self.0[..];
        let [line, done, rows, planes] = sizes.map(|size| rest.split_off_mut(..size).expect("there is room for all"));
        let (rows, planes, is_flat) = (slots(rows, ry), slots(planes, rz), filter[0].weights == [R::of(1.0)]);
        let line = line.as_mut_ptr();
        let columns = Vec::from_iter((0..=2 * rx).map(|tap| line.wrapping_add(tap)));
        let turn = |newest: usize, radius: usize| (newest + 1) % (2 * radius + 1);
        for z in 0..depth + 2 * rz {
            let oldest_plane = turn(z, rz);
            for y in 0..height + 2 * ry {
                let oldest_row = turn(y, ry);
                // SAFETY: each part has the size that `sizes` gives it, in which every row has `len` elements and the
                // line two radii more. No pass writes to what it reads, and no other reference to the parts is alive.
                unsafe {
                    let at = [z as isize - rz as isize, y as isize - ry as isize];
                    read(at, std::slice::from_raw_parts_mut(line, width + 2 * rx))?;
                    weigh(level, &filter[2], (&columns, 0), rows[oldest_row + 2 * ry], len);
                    let Some(y) = y.checked_sub(2 * ry) else { continue };
                    let offset = if rz == 0 { 0 } else { y * pitch(width) };
                    let into = if is_flat { done.as_mut_ptr() } else { planes[oldest_plane + 2 * rz].add(offset) };
                    weigh(level, &filter[1], (&rows[oldest_row..], 0), into, len);
                    let Some(z) = z.checked_sub(2 * rz) else { continue };
                    if !is_flat {
                        weigh(level, &filter[0], (&planes[oldest_plane..], offset), done.as_mut_ptr(), len);
                    }
                    write([z, y], &mut done[..width]);
                }
            }
        }
        Ok(())
    }
}

/// Filters across `rows`, one for each tap, from `offset` on.
///
/// # Safety
/// `len` must be a multiple of [`LANES`]; so many elements must be readable there in each row, and writable at `into`.
unsafe fn weigh<R: Real>(level: Level, taps: &Taps<R>, (rows, offset): (&[*mut R], usize), into: *mut R, len: usize) {
    let (weights, rows) = (&taps.weights[..], &rows[..=2 * taps.radius()]);
    // SAFETY: the caller vouches for the memory.
    vectorized!(level, simd => unsafe {
        if taps.is_odd {
            weigh_all::<_, R, true>(simd, weights, (rows, offset), into, len);
        } else {
            weigh_all::<_, R, false>(simd, weights, (rows, offset), into, len);
        }
    });
}

/// # Safety
/// As for [`weigh`].
#[inline(always)]
unsafe fn weigh_all<S: Simd, R: Real, const IS_ODD: bool>(
    simd: S,
    weights: &[R],
    (rows, offset): (&[*mut R], usize),
    into: *mut R,
    len: usize,
) {
    let (lanes, mut at) = (R::Floats::<S>::LEN, 0);
    macro_rules! by {
        ($($count:literal),*) => {$(
            while at + $count * lanes <= len {
                // SAFETY: these vectors are among the elements that the caller vouches for.
                unsafe { weigh_some::<S, R, IS_ODD, $count>(simd, weights, (rows, offset + at), into.add(at)) };
                at += $count * lanes;
            }
        )*};
    }
    by!(8, 4, 1);
}

/// # Safety
/// As for [`weigh`], with `COUNT` vectors.
#[inline(always)]
unsafe fn weigh_some<S: Simd, R: Real, const IS_ODD: bool, const COUNT: usize>(
    simd: S,
    weights: &[R],
    (rows, offset): (&[*mut R], usize),
    into: *mut R,
) {
    let (lanes, radius) = (R::Floats::<S>::LEN, weights.len() - 1);
    macro_rules! load {
        ($row:expr, $vector:expr) => {
            // SAFETY: the caller vouches for the vector.
            R::Floats::from_slice(simd, unsafe {
                std::slice::from_raw_parts($row.add(offset + $vector * lanes), lanes)
            })
        };
    }
    let mut sums = [R::Floats::splat(simd, R::of(0.0)); COUNT];
    for ((&weight, before), after) in weights[1..].iter().rev().zip(rows).zip(rows.iter().rev()) {
        for (vector, sum) in sums.iter_mut().enumerate() {
            let (after, before) = (load!(after, vector), load!(before, vector));
            *sum = if IS_ODD { after - before } else { after + before }
                .mul_add_precise(R::Floats::splat(simd, weight), *sum);
        }
    }
    let (middle, weight) = (rows[radius], R::Floats::splat(simd, weights[0]));
    for (vector, &sum) in sums.iter().enumerate() {
        let sum = load!(middle, vector).mul_add_precise(weight, sum);
        // SAFETY: the caller vouches for the vector.
        sum.store_slice(unsafe { std::slice::from_raw_parts_mut(into.add(vector * lanes), lanes) });
    }
}
