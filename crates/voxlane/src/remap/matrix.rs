//! Coordinates that a matrix gives on the way. `cuda/gather.cu` mirrors this file.

use std::hint::select_unpredictable as select;
use std::ops::Range;

use super::perspective::Footprint;

/// How far the cubic kernel reads beyond a position.
const MARGIN: f64 = 2.0;

/// Where each cell of a box reads a source, or a box of it.
#[derive(Clone, Debug)]
pub(crate) struct Matrix {
    /// For each axis of the source, the factors of z, y and x, and the offset.
    pub(super) rows: Vec<[f64; 4]>,
    /// The same for what a homography divides them by. Where that is not positive, a cell reads nothing.
    pub(super) divisor: Option<[f64; 4]>,
    /// The cells' box. One of fewer than three axes lacks the first.
    pub(super) start: [usize; 3],
    pub(super) shape: [usize; 3],
    /// Where the source's box starts.
    pub(super) corner: Vec<usize>,
    /// A position so near a sample, or the middle between two, is taken to be there.
    pub(super) tolerance: f64,
}

fn padded<T: Copy, const N: usize>(values: &[T], first: T) -> [T; N] {
    std::array::from_fn(|i| (i + values.len()).checked_sub(N).map_or(first, |i| values[i]))
}

/// The least and the greatest value of a row of factors and an offset in the box of `shape` at `start`.
pub(crate) fn span(row: &[f64], start: &[usize], shape: &[usize]) -> [f64; 2] {
    let sides = row.iter().zip(start).zip(shape);
    let ends = sides.fold([0.0; 2], |[low, high], ((factor, &first), &len)| {
        let [a, b] = [first, first + len - 1].map(|index| factor * index as f64);
        [low + a.min(b), high + a.max(b)]
    });
    // In the order of a position's sum, so that these bound it however it is rounded.
    ends.map(|end| end + row[shape.len()])
}

impl Matrix {
    /// Each of the `rows` has a factor for each axis of `shape`, and then the offset.
    pub fn new(rows: &[Vec<f64>], shape: &[usize], tolerance: f64) -> Self {
        let (rows, corner) = (rows.iter().map(|row| padded(row, 0.0)).collect(), vec![0; rows.len()]);
        Self { rows, divisor: None, start: [0; 3], shape: padded(shape, 1), corner, tolerance }
    }

    /// The homography of a picture that has this last row.
    pub(super) fn divided_by(self, row: &[f64]) -> Self {
        Self { divisor: Some(padded(row, 0.0)), ..self }
    }

    /// What a box of the cells reads, if this is a homography.
    fn footprint(&self, source: &[usize], start: [usize; 3], shape: [usize; 3]) -> Option<Footprint> {
        self.divisor.map(|divisor| Footprint::new([self.rows[0], self.rows[1], divisor], source, start, shape))
    }

    /// The four rows of `cuda/gather.cu`, of which the last is the divisor.
    pub(super) fn factors(&self) -> [f64; 16] {
        let mut all = [0.0; 16];
        all[..4 * self.rows.len()].copy_from_slice(self.rows.as_flattened());
        all[12..].copy_from_slice(&self.divisor.unwrap_or([0.0, 0.0, 0.0, 1.0]));
        all
    }

    /// The most samples of `source` that a box of cells reads.
    pub(super) fn reach(&self, source: &[usize], shape: &[usize]) -> Vec<usize> {
        let least = self.footprint(source, self.start, self.shape).map(|all| all.least_divisor());
        let reach = |(row, &len): (&[f64; 4], &usize)| {
            // The steepest that a position changes anywhere in the source, with room for rounding.
            let slope = |i: usize| match self.divisor.zip(least) {
                Some((divisor, least)) => {
                    1.001 * (row[i] + divisor[i]).abs().max((row[i] - len as f64 * divisor[i]).abs()) / least
                }
                None => row[i],
            };
            let [low, high] = span(&[slope(0), slope(1), slope(2), 0.0], &[0; 3], &padded::<_, 3>(shape, 1));
            ((high - low + 2.0 * MARGIN + 3.0) as usize).clamp(1, len)
        };
        self.rows.iter().zip(source).map(reach).collect()
    }

    /// The same for a box of the cells, which reads only the box around its corners. That has these sides.
    pub(super) fn part(&self, source: &[usize], start: &[usize], shape: &[usize]) -> (Self, Vec<usize>) {
        let (start, shape) = (padded(start, 0), padded(shape, 1));
        let footprint = self.footprint(source, start, shape);
        let side = |(axis, &len): (usize, &usize)| {
            let [low, high] =
                footprint.as_ref().map_or_else(|| span(&self.rows[axis], &start, &shape), |own| own.span(axis));
            let [first, last] = [low.floor() - MARGIN, high.ceil() + MARGIN].map(|at| (at as usize).min(len - 1));
            (first, last.saturating_sub(first) + 1)
        };
        let (corner, sides) = source.iter().enumerate().map(side).unzip();
        (Self { start, shape, corner, ..self.clone() }, sides)
    }

    /// The cells of a row from `first` on, but at most so many.
    #[inline(always)]
    pub(super) fn line(&self, first: usize, most: usize) -> Line<'_> {
        let (row, x) = (first / self.shape[2], first % self.shape[2]);
        let start = [row / self.shape[1] + self.start[0], row % self.shape[1] + self.start[1], x + self.start[2]];
        Line { matrix: self, start: start.map(|index| index as f64), len: most.min(self.shape[2] - x) }
    }

    /// Where the cells from `first` on read along an axis of the source.
    #[inline(always)]
    pub(super) fn trace(&self, axis: usize, first: usize, into: &mut [f64]) {
        let mut done = 0;
        while done < into.len() {
            let line = self.line(first + done, into.len() - done);
            line.trace(
                axis,
                0,
                into[done..done + line.len].iter_mut(),
                #[inline(always)]
                |to, position| *to = position,
            );
            done += line.len;
        }
    }

    /// Where one cell reads along each axis.
    pub(super) fn locate(&self, cell: usize, place: &mut [f64]) {
        place.chunks_mut(1).enumerate().for_each(|(axis, own)| self.trace(axis, cell, own));
    }
}

/// Cells that follow each other along x.
pub(super) struct Line<'a> {
    matrix: &'a Matrix,
    start: [f64; 3],
    pub len: usize,
}

impl Line<'_> {
    /// Gives `take` each of the `items` with the position of a cell along an axis of the source, from number `first` on.
    #[inline(always)]
    pub fn trace<T>(&self, axis: usize, first: usize, items: impl Iterator<Item = T>, mut take: impl FnMut(T, f64)) {
        let Self { matrix: &Matrix { ref rows, ref corner, tolerance, .. }, start: [z, y, x], .. } = *self;
        let ([along_z, along_y, along_x, offset], corner, x) = (rows[axis], corner[axis] as f64, x + first as f64);
        let position = |i: usize| along_z * z + along_y * y + along_x * (x + f64::from(i as i32)) + offset;
        if let Some([_, by_y, by_x, constant]) = self.matrix.divisor {
            for (i, item) in items.enumerate() {
                let divisor = by_y * y + by_x * (x + f64::from(i as i32)) + constant;
                take(item, select(divisor > 0.0, position(i) * (1.0 / divisor), -1.0) - corner);
            }
        } else if tolerance == 0.0 {
            for (i, item) in items.enumerate() {
                take(item, position(i) - corner);
            }
        } else {
            for (i, item) in items.enumerate() {
                let (position, half) = (position(i), (2.0 * position(i) + 0.5).floor() * 0.5);
                take(item, if (position - half).abs() < tolerance { half } else { position } - corner);
            }
        }
    }

    /// Most of the cells that read at least `margin` from both ends of each axis of `source`; none in perspective.
    pub fn inner(&self, source: &[usize], margin: f64) -> Range<usize> {
        if self.matrix.divisor.is_some() {
            return 0..0;
        }
        let at = |axis: usize, cell: usize| {
            let mut found = 0.0;
            self.trace(axis, cell, std::iter::once(()), |(), position| found = position);
            found
        };
        let (mut start, mut stop) = (0f64, self.len as f64);
        for (axis, &len) in source.iter().enumerate() {
            let (first, slope) = (at(axis, 0), self.matrix.rows[axis][2]);
            let [a, b] = [margin, len as f64 - 1.0 - margin].map(|end| (end - first) / slope);
            if slope != 0.0 {
                (start, stop) = (start.max(a.min(b) + 1.0), stop.min(a.max(b)));
            }
        }
        let cells = start as usize..stop as usize;
        // Positions only rise or only fall along a line, so its ends decide.
        let fits = |(axis, &len): (usize, &usize)| {
            [cells.start, cells.end - 1]
                .iter()
                .all(|&cell| (margin..len as f64 - 1.0 - margin).contains(&at(axis, cell)))
        };
        if !cells.is_empty() && source.iter().enumerate().all(fits) { cells } else { 0..0 }
    }
}
