//! A separable filter over a box, in one march: along x into a ring of rows, along y into a ring of planes, along z.

use super::weigh::{weigh, weigh_along, weigh_two};
use crate::Result;
use crate::cpu::floats::Real;
use crate::cpu::{Aligned, Level, memory, stop};
use crate::gaussian::taps::{Filter, Taps};

/// Rows are at least this long, which no vector exceeds.
const LANES: usize = 16;
/// The products that take some milliseconds.
const PRODUCTS: usize = 1 << 26;

/// Fills a row, which starts a radius before the box, given its z and y from the box's corner. Gives what to prefetch.
pub(crate) type Read<'a, R> = &'a mut dyn FnMut([isize; 2], &mut [R]) -> Result<*const u8>;
/// Where the box is written, unless that is left to the function which sees each finished row, with its z and y.
pub(crate) type Write<'a, R> = (Option<Rows<R>>, &'a mut dyn FnMut([usize; 2], &mut [R]));

/// A box's first element, and its steps along z and y.
pub(crate) struct Rows<R>(*mut R, [usize; 2]);

impl<R> Rows<R> {
    /// # Safety
    /// The box that is filtered must be writable there, and used by nothing else.
    pub unsafe fn new(first: *mut R, steps: [usize; 2]) -> Self {
        Self(first, steps)
    }
}

/// The memory of the rings, which is kept from box to box.
pub(crate) struct Smoother<R>(Aligned<R>);

/// An odd number of cache lines, so that the rows of a ring fall into different sets of the cache.
fn pitch(len: usize) -> usize {
    (len.div_ceil(LANES) | 1) * LANES
}

/// The elements of the input's row, two finished rows, the ring of rows and the ring of planes.
pub(super) fn sizes([rz, ry, rx]: [usize; 3], [_, height, width]: [usize; 3]) -> [usize; 4] {
    let planes = if rz == 0 { 2 * pitch(width) } else { (2 * rz + 1) * pitch(height * pitch(width)) };
    [pitch(pitch(width) + 2 * rx), 2 * pitch(width), (2 * ry + 2) * pitch(width), planes]
}

/// The slots of a ring twice over, so that any turn of it is a slice.
fn slots<R>(ring: &mut [R], count: usize) -> Vec<*mut R> {
    let first = ring.as_mut_ptr();
    memory::collect((0..2 * count).map(|slot| first.wrapping_add(slot % count * (ring.len() / count))))
}

/// As [`weigh_along`], with chances to stop.
///
/// # Safety
/// As for that.
unsafe fn weigh_in_pieces<R: Real>(level: Level, taps: &Taps<R>, columns: &[*mut R], into: *mut R, len: usize) {
    let piece = (PRODUCTS / taps.radius()).next_multiple_of(4 * LANES).max(LANES);
    // A short last piece overlaps the one before.
    for first in (0..len).step_by(piece).map(|first| first.min(len - LANES)) {
        stop::poll();
        let ahead = columns[0].cast_const().cast();
        // SAFETY: the piece is part of the row that the caller vouches for.
        unsafe { weigh(level, taps, (columns, first), into.add(first), (piece.min(len - first), ahead)) };
    }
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
        (direct, finish): Write<'_, R>,
    ) -> Result<()> {
        let radii @ [rz, ry, rx] = filter.each_ref().map(Taps::radius);
        let (sizes, len) = (sizes(radii, shape), width.max(LANES));
        if self.0.len() < sizes.iter().sum() {
            self.0 = Aligned::zeros(sizes.iter().sum());
        }
        let mut rest = &mut self.0[..];
        let [line, done, rows, planes] = sizes.map(|size| rest.split_off_mut(..size).expect("there is room for all"));
        let (rows, planes, is_flat) =
            (slots(rows, 2 * ry + 2), slots(planes, 2 * rz + 1), filter[0].weights == [R::of(1.0)]);
        let (line, done) = (line.as_mut_ptr(), done.as_mut_ptr());
        let columns = memory::collect((0..2 * rx + 1).map(|tap| line.wrapping_add(tap)));
        for z in 0..depth + 2 * rz {
            let (planes, mut filled) = (&planes[(z + 1) % (2 * rz + 1)..], 0);
            // Two rows along y share all but one of their loads.
            for top in (0..height).step_by(2) {
                let (ys, offset) =
                    (top..height.min(top + 2), |y: usize| (if rz == 0 { y % 2 } else { y }) * pitch(width));
                // Writing straight to the box lets the wait for its memory pass during the sums.
                let place = |y: usize| {
                    direct
                        .as_ref()
                        .map(|Rows(first, [deep, down])| first.wrapping_add(z.saturating_sub(2 * rz) * deep + y * down))
                };
                let last =
                    |y: usize| place(y).filter(|_| len == width).unwrap_or(done.wrapping_add(y % 2 * pitch(width)));
                let into =
                    [top, top + 1].map(|y| if is_flat { last(y) } else { planes[2 * rz].wrapping_add(offset(y)) });
                // SAFETY: each part has the size that `sizes` gives it, in which every row has `len` elements and the
                // line two radii more. No pass writes to what it reads, and no other reference to the parts is alive.
                unsafe {
                    for y in std::mem::replace(&mut filled, ys.end + 2 * ry)..ys.end + 2 * ry {
                        let at = [z as isize - rz as isize, y as isize - ry as isize];
                        let next = read(at, std::slice::from_raw_parts_mut(line, width + 2 * rx))?;
                        let into = rows[y % (2 * ry + 2)];
                        if rx * len <= PRODUCTS {
                            weigh_along(level, &filter[2], &columns, into, (len, next));
                        } else {
                            weigh_in_pieces(level, &filter[2], &columns, into, len);
                        }
                    }
                    let (rows, nothing) = (&rows[top % (2 * ry + 2)..], line.cast_const().cast());
                    if ys.len() == 2 && !filter[1].is_odd {
                        weigh_two(level, &filter[1], rows, into, len);
                    } else {
                        ys.clone().for_each(|y| {
                            weigh(level, &filter[1], (&rows[y - top..], 0), into[y - top], (len, nothing))
                        });
                    }
                    let Some(z) = z.checked_sub(2 * rz) else { continue };
                    for y in ys {
                        if !is_flat {
                            weigh(level, &filter[0], (planes, offset(y)), last(y), (len, nothing));
                        }
                        if let Some(to) = place(y).filter(|_| len > width) {
                            to.copy_from_nonoverlapping(last(y), width);
                        }
                        finish([z, y], std::slice::from_raw_parts_mut(place(y).unwrap_or(last(y)), width));
                    }
                }
            }
        }
        Ok(())
    }
}
