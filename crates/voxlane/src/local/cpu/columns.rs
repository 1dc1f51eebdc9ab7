//! Selection in a rectangle of bytes, at a cost that does not depend on its size (Perreault and Hebert 2007).
//!
//! Each column of the tile keeps a histogram of the window's rows, and a step along x adds one column's and takes another's
//! off. A coarse histogram of the high four bits finds a rank's group. The group's fine histogram is brought up to date only
//! then. Histograms are cumulative, so a search is one comparison of vectors.

use super::order::{Keys, Query, Selector};
use super::tiles::{Geometry, Scene};
use crate::Result;
use crate::array::key::Key;
use crate::cpu::{memory, vectorized};
use crate::local::plan::Plan;

/// For each of 16 bins, the voxels in it or below.
type Sums = [u16; 16];

/// What one voxel in each bin adds.
const ONES: [Sums; 16] = {
    let (mut ones, mut at) = ([[0; 16]; 16], 0);
    while at < 256 {
        ones[at / 16][at % 16] = (at % 16 >= at / 16) as u16;
        at += 1;
    }
    ones
};

/// Rough cycles per voxel, if it serves the plan.
pub(super) fn cost(plan: &Plan, quantiles: usize) -> Option<f64> {
    let footprint = &plan.footprint;
    let is_rectangle = footprint.is_box() && footprint.size[0] == 1 && footprint.count < 1 << 16;
    (is_rectangle && plan.dtype.size() == 1).then_some((30 + 100 * quantiles) as f64)
}

#[inline(always)]
fn add(sums: &mut Sums, other: &Sums) {
    *sums = std::array::from_fn(|bin| sums[bin].wrapping_add(other[bin]));
}

#[inline(always)]
fn subtract(sums: &mut Sums, other: &Sums) {
    *sums = std::array::from_fn(|bin| sums[bin].wrapping_sub(other[bin]));
}

#[inline(always)]
fn total(columns: &[Sums]) -> Sums {
    let mut sums = [0; 16];
    for column in columns {
        add(&mut sums, column);
    }
    sums
}

/// The bin that holds `rank`.
#[inline(always)]
fn bin_of(sums: &Sums, rank: u16) -> usize {
    usize::from(sums.iter().map(|&sum| u16::from(sum <= rank)).sum::<u16>()) % 16
}

pub(super) struct Columns<'a> {
    scene: &'a Scene<'a>,
    geometry: Geometry,
    coarse: Vec<Sums>,
    /// By group, and then by column.
    fine: Vec<Sums>,
}

/// The histograms of a window on its way along a row.
struct Window {
    side: usize,
    coarse: Sums,
    fine: [Sums; 16],
    /// Where the window was when each fine one was last right.
    places: [Option<usize>; 16],
}

impl<'a> Columns<'a> {
    pub fn bytes(geometry: &Geometry) -> usize {
        17 * size_of::<Sums>() * geometry.pitch
    }

    pub fn new(scene: &'a Scene<'a>, geometry: &Geometry) -> Self {
        let [coarse, fine] = [1, 16].map(|groups| memory::zeros(groups * geometry.pitch));
        Self { scene, geometry: *geometry, coarse, fine }
    }

    /// Puts a row of keys into the columns, or takes it out.
    #[inline(always)]
    fn change<K: Key, const ADDS: bool>(&mut self, row: &[K]) {
        for (x, (key, coarse)) in row.iter().zip(&mut self.coarse).enumerate() {
            let (group, bin) = (key.widen() as usize / 16 % 16, key.widen() as usize % 16);
            for (sums, one) in [(coarse, group), (&mut self.fine[group * self.geometry.pitch + x], bin)] {
                if ADDS { add(sums, &ONES[one]) } else { subtract(sums, &ONES[one]) }
            }
        }
    }

    /// The key at `rank` of the window at `x`.
    #[inline(always)]
    fn find<K: Key>(&self, window: &mut Window, x: usize, rank: u16) -> K {
        let (group, side) = (bin_of(&window.coarse, rank), window.side);
        let (columns, mut fine) = (&self.fine[group * self.geometry.pitch..], window.fine[group]);
        match window.places[group].replace(x).filter(|last| 2 * (x - last) <= side) {
            None => fine = total(&columns[x..x + side]),
            Some(last) => {
                for (gone, come) in columns[last..x].iter().zip(&columns[last + side..]) {
                    add(&mut fine, come);
                    subtract(&mut fine, gone);
                }
            }
        }
        window.fine[group] = fine;
        let below = if group > 0 { window.coarse[group - 1] } else { 0 };
        K::truncate((16 * group + bin_of(&fine, rank - below)) as u64)
    }
}

impl<K: Key> Selector<K> for Columns<'_> {
    fn prepare(&mut self, _: &Keys<'_, K>) {}

    fn select(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], queries: &mut [Query<K>]) -> Result<()> {
        let (Geometry { pitch, .. }, [_, high, side]) = (self.geometry, self.scene.plan.footprint.size);
        let ([_, rows, columns], plane) = (keys.tile.shape, &keys.keys[z * self.geometry.plane()..]);
        let row = |y: usize| &plane[y * pitch..][..columns + side - 1];
        self.coarse.fill([0; 16]);
        self.fine.fill([0; 16]);
        for last in 0..rows + high - 1 {
            self.scene.cpu.monitor.check()?;
            vectorized!(self.scene.cpu.level, {
                self.change::<K, true>(row(last));
                let Some(y) = (last + 1).checked_sub(high) else { return };
                let coarse = total(&self.coarse[..side - 1]);
                let mut window = Window { side, coarse, fine: [[0; 16]; 16], places: [None; 16] };
                for (x, at) in (y * pitch..).take(columns).enumerate() {
                    add(&mut window.coarse, &self.coarse[x + side - 1]);
                    for query in queries.iter_mut().filter(|_| counts[at] != 0) {
                        let rank = query.ranks[at] as u16;
                        let low = self.find(&mut window, x, rank);
                        query.highs[at] =
                            if query.weights[at] == 0.0 { low } else { self.find(&mut window, x, rank + 1) };
                        query.lows[at] = low;
                    }
                    subtract(&mut window.coarse, &self.coarse[x]);
                }
                self.change::<K, false>(row(y));
            });
        }
        Ok(())
    }
}
