//! The lower ranks of the windows that a dropped border cuts short, at both ends of a tile's rows.
//!
//! Those are few in each row, so their columns are transposed, and one run of the network serves all rows.

use std::ops::Range;

use super::exchanges::{GRAIN, Routine, Runner};
use super::tiles::{Geometry, Scene, Tile};
use crate::cpu::{Aligned, Lanes};

pub(super) struct Rims<K> {
    runner: Runner<K>,
    /// By plane of the window, column and row.
    keys: Aligned<K>,
    /// The elements of a plane, and of a column.
    steps: [usize; 2],
    /// Where the right rim starts in the tile's rows, and among the transposed columns.
    right: [usize; 2],
}

/// The elements of a transposed plane, and of a column. Both rims and their halos are at most three halos wide.
fn steps(scene: &Scene<'_>, geometry: &Geometry) -> [usize; 2] {
    [3 * scene.reach()[2] * geometry.padded[1], geometry.padded[1]]
}

impl<K: Lanes> Rims<K> {
    fn elements(scene: &Scene<'_>, plane: usize) -> usize {
        (scene.plan.footprint.size[0] + 1) * plane + 2 * GRAIN
    }

    pub fn bytes(scene: &Scene<'_>, routine: &Routine, geometry: &Geometry) -> usize {
        let plane = steps(scene, geometry)[0];
        Self::elements(scene, plane) * K::BYTES + Runner::<K>::bytes(routine, plane)
    }

    pub fn new(scene: &Scene<'_>, routine: &Routine, geometry: &Geometry) -> Self {
        let steps @ [plane, column] = steps(scene, geometry);
        let runner = Runner::new(routine, [plane, 1, scene.channels * column], plane);
        Self { runner, keys: Aligned::zeros(Self::elements(scene, plane)), steps, right: [0; 2] }
    }

    /// Sorts the windows outside the `inner` columns of a plane of results, whose first window starts with `keys`.
    pub fn sort(&mut self, scene: &Scene<'_>, geometry: &Geometry, tile: &Tile, keys: &[K], inner: &Range<usize>) {
        let ([deep, high, wide], [plane, column]) = (scene.reach(), self.steps);
        let mut first = 0;
        for rim in [0..inner.start, inner.end..tile.shape[2]] {
            self.right = [rim.start, first];
            if rim.is_empty() {
                continue;
            }
            for (z, x) in (0..=deep).flat_map(|z| (0..rim.len() + wide).map(move |x| (z, x))) {
                let from = keys[z * geometry.plane() + rim.start + x..].iter().step_by(geometry.pitch);
                let to = &mut self.keys[z * plane + (first + x) * column..][..tile.shape[1] + high];
                to.iter_mut().zip(from).for_each(|(to, &from)| *to = from);
            }
            let lanes = first * column..(first + rim.len()) * column;
            self.runner.run(scene.cpu.level, &self.keys, lanes);
            first += rim.len() + wide;
        }
    }

    /// The key at `rank` of the window at `y` and `x`.
    #[inline(always)]
    pub fn key(&self, rank: usize, y: usize, x: usize) -> K {
        let column = x.checked_sub(self.right[0]).map_or(x, |x| self.right[1] + x);
        self.runner.result(rank)[column * self.steps[1] + y]
    }
}
