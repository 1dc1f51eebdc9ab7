//! Selection in a rectangle of bytes, at a cost that does not depend on its size (after Perreault and Hebert 2007).
//!
//! Each column of the tile keeps a cumulative histogram of the window's rows, and a step along x adds one column's and takes
//! another's off. The window follows only a stretch of the bins around its last result, which one comparison of vectors
//! searches. When the result leaves the stretch, another is brought up to date.

use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u16x32};

use super::order::{Keys, Query, Selector};
use super::tiles::{Geometry, Scene};
use crate::Result;
use crate::array::key::Key;
use crate::cpu::{Aligned, vectorized};
use crate::local::plan::Plan;

/// For each byte, the voxels above it.
type Column = [u8; 256];

/// The bins of a stretch, and those from the start of one to the next. As they overlap, a result that wavers stays in one.
const WIDTH: usize = 32;
const STEP: usize = 16;
const STRETCHES: usize = (256 - WIDTH) / STEP + 1;

/// Rough cycles per voxel, if it serves the plan.
pub(super) fn cost(plan: &Plan, quantiles: usize) -> Option<f64> {
    let footprint = &plan.footprint;
    let is_rectangle = footprint.is_box() && footprint.size[0] == 1;
    let fits = footprint.size[1] < 1 << 8 && footprint.count < 1 << 16;
    (is_rectangle && fits && plan.dtype.size() == 1).then_some((15 + 18 * quantiles) as f64)
}

/// Every byte as a signed one, in the same order. Not every level can compare unsigned bytes.
const SIGNED: [i8; 256] = {
    let (mut all, mut byte) = ([0; 256], 0);
    while byte < 256 {
        all[byte] = byte as i8 ^ i8::MIN;
        byte += 1;
    }
    all
};

/// For a vector of bins from `first` on, -1 where `key` is above and else 0.
#[inline(always)]
fn is_above<S: Simd, K: Key>(simd: S, key: K, first: usize) -> S::u8s {
    let bins = S::i8s::from_slice(simd, &SIGNED[first..first + S::i8s::LEN]);
    let is_above = S::i8s::splat(simd, key.widen() as i8 ^ i8::MIN).simd_gt(bins);
    is_above.select(S::i8s::splat(simd, -1), S::i8s::splat(simd, 0)).bitcast()
}

pub(super) struct Columns<'a> {
    scene: &'a Scene<'a>,
    geometry: Geometry,
    bins: Aligned<u8>,
}

/// The counts of a window on its way along a row, in the stretches that it has left.
struct Window<'a, S: Simd> {
    simd: S,
    columns: &'a [Column],
    side: usize,
    /// Each with the x at which it was right.
    left: [Option<(u16x32<S>, usize)>; STRETCHES],
    /// The one from which it last jumped far.
    origin: usize,
}

impl<S: Simd> Window<'_, S> {
    #[inline(always)]
    fn column(&self, x: usize, stretch: usize) -> u16x32<S> {
        let (low, high) = u8x32::from_slice(self.simd, &self.columns[x][stretch * STEP..][..WIDTH]).widen();
        self.simd.combine_u16x16(low, high)
    }

    /// The counts of a stretch in the window at `x`.
    #[inline(always)]
    fn counts(&self, x: usize, stretch: usize) -> u16x32<S> {
        let mut counts = u16x32::splat(self.simd, 0);
        if let Some((known, last)) = self.left[stretch].filter(|(_, last)| 2 * (x - last) <= self.side) {
            counts = known;
            for gone in last..x {
                counts += self.column(gone + self.side, stretch) - self.column(gone, stretch);
            }
        } else {
            for column in x..x + self.side {
                counts += self.column(column, stretch);
            }
        }
        counts
    }

    /// The key that is number `place` from the top of the window at `x`, whose `counts` are those of a `stretch`.
    #[inline(always)]
    fn find(&mut self, x: usize, place: u16, stretch: &mut usize, counts: &mut u16x32<S>) -> u64 {
        let (first, mut low, mut high) = (*stretch, 0, STRETCHES - 1);
        loop {
            match counts.simd_ge(place).to_bitmask().trailing_ones() as usize {
                0 if *stretch > 0 => high = *stretch - 1,
                WIDTH => low = *stretch + 1,
                bin => return (*stretch * STEP + bin) as u64,
            }
            // A result mostly drifts into the next stretch. In a picture of two tones, it jumps back to where it came from.
            let next = if *stretch == first {
                first.clamp(low, high)
            } else {
                let origin = std::mem::replace(&mut self.origin, first);
                if (low..=high).contains(&origin) { origin } else { low.midpoint(high) }
            };
            self.left[*stretch] = Some((*counts, x));
            (*stretch, *counts) = (next, self.counts(x, next));
        }
    }
}

impl<'a> Columns<'a> {
    pub fn bytes(geometry: &Geometry) -> usize {
        size_of::<Column>() * geometry.pitch
    }

    pub fn new(scene: &'a Scene<'a>, geometry: &Geometry) -> Self {
        Self { scene, geometry: *geometry, bins: Aligned::zeros(Self::bytes(geometry)) }
    }

    /// Fills the first `len` columns from the first rows of a `plane`.
    #[inline(always)]
    fn start<S: Simd, K: Key>(&mut self, simd: S, plane: &[K], len: usize) {
        let (pitch, high, lanes) = (self.geometry.pitch, self.scene.plan.footprint.size[1], S::u8s::LEN);
        for (x, column) in self.bins.as_chunks_mut::<256>().0[..len].iter_mut().enumerate() {
            let mut counts = [S::u8s::splat(simd, 0); 16];
            for y in 0..high {
                for (number, own) in counts[..256 / lanes].iter_mut().enumerate() {
                    *own -= is_above(simd, plane[y * pitch + x], number * lanes);
                }
            }
            for (bins, own) in column.chunks_exact_mut(lanes).zip(&counts) {
                own.store_slice(bins);
            }
        }
    }

    /// Moves the columns down by a row.
    #[inline(always)]
    fn descend<S: Simd, K: Key>(&mut self, simd: S, gone: &[K], come: &[K]) {
        let lanes = S::u8s::LEN;
        for ((column, &gone), &come) in self.bins.as_chunks_mut::<256>().0.iter_mut().zip(gone).zip(come) {
            for (number, bins) in column.chunks_exact_mut(lanes).enumerate() {
                let change = is_above(simd, gone, number * lanes) - is_above(simd, come, number * lanes);
                (S::u8s::from_slice(simd, bins) + change).store_slice(bins);
            }
        }
    }

    /// Answers a query for the row that starts at `first` in the plane, and has these `sizes` of windows.
    #[inline(always)]
    fn answer<S: Simd, K: Key>(&self, simd: S, query: &mut Query<K>, first: usize, sizes: &[i32]) {
        let (footprint, row) = (&self.scene.plan.footprint, first..first + sizes.len());
        let (side, all) = (footprint.size[2], footprint.count as u32);
        let mut window = Window { simd, columns: self.bins.as_chunks().0, side, left: [None; STRETCHES], origin: 0 };
        let above = query.lows[first.saturating_sub(self.geometry.pitch)].widen() as usize;
        let mut stretch = (above.saturating_sub(STEP / 2) / STEP).min(STRETCHES - 1);
        let mut counts = window.counts(0, stretch);
        let (ranks, weights) = (&query.ranks[row.clone()], &query.weights[row.clone()]);
        let (lows, highs) = (&mut query.lows[row.clone()], &mut query.highs[row]);
        for (x, &size) in sizes.iter().enumerate() {
            if x > 0 {
                counts += window.column(x + side - 1, stretch) - window.column(x - 1, stretch);
            }
            if size != 0 {
                let place = (all - ranks[x]) as u16;
                lows[x] = K::truncate(window.find(x, place, &mut stretch, &mut counts));
                highs[x] = match weights[x] {
                    0.0 => lows[x],
                    _ => K::truncate(window.find(x, place - 1, &mut stretch, &mut counts)),
                };
            }
        }
    }
}

impl<K: Key> Selector<K> for Columns<'_> {
    fn prepare(&mut self, _: &Keys<'_, K>) {}

    fn select(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], queries: &mut [Query<K>]) -> Result<()> {
        if const { K::BYTES > 1 } {
            unreachable!("only bytes have a cost");
        }
        let (Geometry { pitch, .. }, [_, high, side]) = (self.geometry, self.scene.plan.footprint.size);
        let ([_, rows, columns], plane) = (keys.tile.shape, &keys.keys[z * self.geometry.plane()..]);
        let (len, level) = (columns + side - 1, self.scene.cpu.level);
        let row = |y: usize| &plane[y * pitch..][..len];
        vectorized!(level, simd => self.start(simd, plane, len));
        for y in 0..rows {
            self.scene.cpu.monitor.check()?;
            vectorized!(level, simd => {
                if y > 0 {
                    self.descend(simd, row(y - 1), row(y + high - 1));
                }
                for query in queries.iter_mut() {
                    self.answer(simd, query, y * pitch, &counts[y * pitch..][..columns]);
                }
            });
        }
        Ok(())
    }
}
