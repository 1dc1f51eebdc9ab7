//! Connected regions, by runs: each row's foreground is cut from a bit mask, and joined to the runs above it.

use std::cmp::Reverse;

use fearless_simd::{f32x16, prelude::*};

use crate::cpu::{Grow, Level, stop, vectorized};
use crate::frames::blob::Blob;
use crate::frames::plan::Blobs;

#[derive(Clone, Copy)]
struct Run {
    y: u32,
    start: u32,
    stop: u32,
    /// An earlier run of its blob, or itself; later, the blob's number.
    parent: u32,
}

/// Buffers that one thread reuses from window to window.
#[derive(Default)]
pub(super) struct Labeller {
    runs: Vec<Run>,
    /// By the blob's number, in raster order: its area, and later its place among those kept.
    areas: Vec<u32>,
    kept: Vec<u32>,
}

const DROPPED: u32 = u32::MAX;

impl Labeller {
    /// Adds the blobs of the values `above` a level, or else of those that are not 0, to `found`.
    pub fn find(
        &mut self,
        level: Level,
        image: &[f32],
        width: usize,
        above: Option<f32>,
        asked: &Blobs,
        found: &mut Vec<Blob>,
    ) {
        self.runs.clear();
        let mut upper = 0;
        vectorized!(level, simd => for (y, row) in (0..).zip(image.chunks_exact(width)) {
            let lower = self.runs.len();
            stop::poll_row(y as usize);
            self.runs.make_room(width.div_ceil(2));
            self.cut(simd, y, row, above);
            self.join(upper, lower, asked.has_corners.into());
            upper = lower;
        });
        self.number();
        self.choose(asked.keep);

        let first = found.len();
        found.add_all(self.kept.iter().map(|&rank| Blob {
            rank,
            start: [u32::MAX; 2],
            least: f32::INFINITY,
            most: f32::NEG_INFINITY,
            ..bytemuck::Zeroable::zeroed()
        }));
        vectorized!(
            level,
            for (number, run) in self.runs.iter().enumerate() {
                stop::poll_at(number);
                let place = self.areas[run.parent as usize];
                if place != DROPPED {
                    add(&mut found[first + place as usize], run, &image[run.y as usize * width..]);
                }
            }
        );
    }

    #[inline(always)]
    fn cut<S: Simd>(&mut self, simd: S, y: u32, row: &[f32], above: Option<f32>) {
        let (mut start, mut is_inside) = (0, false);
        for (first, values) in (0..).step_by(64).zip(row.chunks(64)) {
            let ((chunks, rest), mut bits) = (values.as_chunks::<16>(), 0);
            for (i, chunk) in chunks.iter().enumerate() {
                let values = f32x16::load_array_ref(simd, chunk);
                let is_set = match above {
                    Some(level) => values.simd_gt(level),
                    None => values.abs().simd_gt(0.0),
                };
                bits |= is_set.to_bitmask() << (16 * i);
            }
            for (i, &value) in (16 * chunks.len()..).zip(rest) {
                bits |= u64::from(above.map_or(value.abs() > 0.0, |level| value > level)) << i;
            }
            let mut edges = bits ^ (bits << 1 | u64::from(is_inside));
            while edges != 0 {
                let x = first + edges.trailing_zeros();
                if is_inside {
                    self.runs.push(Run { y, start, stop: x, parent: self.runs.len() as u32 });
                }
                (start, is_inside, edges) = (x, !is_inside, edges & (edges - 1));
            }
        }
        if is_inside {
            self.runs.push(Run { y, start, stop: row.len() as u32, parent: self.runs.len() as u32 });
        }
    }

    /// Joins the runs from `lower` on to those of the row before, which start at `upper`.
    #[inline(always)]
    fn join(&mut self, mut upper: usize, mut lower: usize, reach: u32) {
        let boundary = lower;
        while upper < boundary && lower < self.runs.len() {
            let (a, b) = (self.runs[upper], self.runs[lower]);
            if a.start < b.stop + reach && b.start < a.stop + reach {
                let (a, b) = (self.root(upper), self.root(lower));
                self.runs[a.max(b)].parent = a.min(b) as u32;
            }
            if a.stop < b.stop { upper += 1 } else { lower += 1 }
        }
    }

    #[inline(always)]
    fn root(&mut self, mut run: usize) -> usize {
        while self.runs[run].parent as usize != run {
            let grandparent = self.runs[self.runs[run].parent as usize].parent;
            self.runs[run].parent = grandparent;
            run = grandparent as usize;
        }
        run
    }

    /// Gives each run its blob's number, and each blob its area.
    fn number(&mut self) {
        self.areas.clear();
        for index in 0..self.runs.len() {
            stop::poll_at(index);
            let Run { start, stop, parent, .. } = self.runs[index];
            let number = if parent as usize == index {
                self.areas.add(0);
                self.areas.len() as u32 - 1
            } else {
                self.runs[parent as usize].parent
            };
            self.runs[index].parent = number;
            self.areas[number as usize] += stop - start;
        }
    }

    /// Lists the blobs that are kept, and replaces each area by the blob's place in that list.
    fn choose(&mut self, keep: Option<usize>) {
        self.kept.clear();
        self.kept.add_all(0..self.areas.len() as u32);
        if let Some(keep) = keep.filter(|&keep| keep < self.kept.len()) {
            self.kept.select_nth_unstable_by_key(keep - 1, |&number| (Reverse(self.areas[number as usize]), number));
            self.kept.truncate(keep);
        }
        self.areas.fill(DROPPED);
        (0..).zip(&self.kept).for_each(|(place, &number)| self.areas[number as usize] = place);
    }
}

#[inline(always)]
fn add(blob: &mut Blob, run: &Run, row: &[f32]) {
    let (y, start, len) = (u64::from(run.y), u64::from(run.start), u64::from(run.stop - run.start));
    let offsets = len * (len - 1) / 2;
    let (x, xx) = (len * start + offsets, len * start * start + 2 * start * offsets + offsets * (2 * len - 1) / 3);
    for (sum, term) in blob.sums.iter_mut().zip([len * y, x, len * y * y, y * x, xx]) {
        *sum += term;
    }
    blob.area += len as u32;
    blob.start = [blob.start[0].min(run.y), blob.start[1].min(run.start)];
    blob.stop = [run.y + 1, blob.stop[1].max(run.stop)];

    let (chunks, rest) = row[run.start as usize..run.stop as usize].as_chunks::<4>();
    let (mut sums, mut least, mut most) = ([0.0; 4], [blob.least; 4], [blob.most; 4]);
    let (mut moments, mut places) = ([0.0; 4], [0.0, 1.0, 2.0, 3.0].map(|lane| start as f64 + lane));
    let mut take = |lane: usize, value: f32, step: f64| {
        sums[lane] += f64::from(value);
        moments[lane] += f64::from(value) * places[lane];
        places[lane] += step;
        least[lane] = if value < least[lane] { value } else { least[lane] };
        most[lane] = if value > most[lane] { value } else { most[lane] };
    };
    for chunk in chunks {
        (0..4).for_each(|lane| take(lane, chunk[lane], 4.0));
    }
    rest.iter().for_each(|&value| take(0, value, 1.0));
    let [sum, moment] = [sums, moments].map(|lanes| (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]));
    for (total, term) in blob.weighted.iter_mut().zip([sum, sum * y as f64, moment]) {
        *total += term;
    }
    (blob.least, blob.most) = (least.into_iter().fold(least[0], f32::min), most.into_iter().fold(most[0], f32::max));
}
