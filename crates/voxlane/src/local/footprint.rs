//! A window as runs of voxels, which is how both back ends take it.

use std::ops::Range;

use crate::cpu::{Grow, memory, stop};

/// Neighbouring voxels along x. Positions count from the corner of the footprint's box.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Run {
    pub z: usize,
    pub y: usize,
    pub x: usize,
    pub len: usize,
}

/// The voxels of a window along z, y and x.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Footprint {
    /// The smallest box that holds the voxels and the centre.
    pub size: [usize; 3],
    pub centre: [usize; 3],
    /// In C order.
    pub runs: Vec<Run>,
    pub count: usize,
}

impl Footprint {
    /// From this length on, the side of a box is folded in pieces, at a fixed cost.
    pub const LONG_SIDE: usize = 8;

    /// Every voxel of a box.
    pub fn cuboid(size: [usize; 3], centre: [usize; 3]) -> Self {
        let runs = (0..size[0]).flat_map(|z| (0..size[1]).map(move |y| Run { z, y, x: 0, len: size[2] }));
        Self { size, centre, runs: memory::collect(runs), count: size.iter().product() }
    }

    pub fn is_box(&self) -> bool {
        self.count == self.size.iter().product::<usize>()
    }

    pub fn has_centre(&self) -> bool {
        self.holds(self.centre)
    }

    pub fn holds(&self, [z, y, x]: [usize; 3]) -> bool {
        let before = &self.runs[..self.runs.partition_point(|run| [run.z, run.y, run.x] <= [z, y, x])];
        before.last().is_some_and(|run| [run.z, run.y] == [z, y] && x < run.x + run.len)
    }

    /// Whether it is a box with a long side along `axis`.
    pub fn is_long(&self, axis: usize) -> bool {
        self.is_box() && self.size[axis] >= Self::LONG_SIDE
    }

    /// The voxels of a box of `size` that are `inside`, around its middle.
    pub fn centred(size: [usize; 3], inside: impl Fn([usize; 3]) -> bool) -> Self {
        let mut runs = Vec::new();
        for (z, y) in (0..size[0]).flat_map(|z| (0..size[1]).map(move |y| (z, y))) {
            let mut x = 0;
            while x < size[2] {
                let len = (x..size[2]).take_while(|&x| inside([z, y, x])).count();
                stop::poll_at(runs.len());
                runs.add_all((len > 0).then_some(Run { z, y, x, len }));
                x += len + 1;
            }
        }
        Self::tight(runs, size.map(|len| len / 2))
    }

    fn tight(mut runs: Vec<Run>, centre: [usize; 3]) -> Self {
        let (mut first, mut last) = (centre, centre);
        for run in &runs {
            first = [first[0].min(run.z), first[1].min(run.y), first[2].min(run.x)];
            last = [last[0].max(run.z), last[1].max(run.y), last[2].max(run.x + run.len - 1)];
        }
        for run in &mut runs {
            (run.z, run.y, run.x) = (run.z - first[0], run.y - first[1], run.x - first[2]);
        }
        Self {
            size: std::array::from_fn(|i| last[i] - first[i] + 1),
            centre: std::array::from_fn(|i| centre[i] - first[i]),
            count: runs.iter().map(|run| run.len).sum(),
            runs,
        }
    }

    /// Without the voxels that are outside an array of `shape` wherever the centre is, unless none would be left.
    pub fn clipped(self, shape: [usize; 3]) -> Self {
        let [zs, ys, xs] =
            std::array::from_fn(|i| (self.centre[i] + 1).saturating_sub(shape[i])..self.centre[i] + shape[i]);
        let clip = |run: &Run| {
            let (x, end) = (run.x.max(xs.start), (run.x + run.len).min(xs.end));
            (zs.contains(&run.z) && ys.contains(&run.y) && x < end).then(|| Run { x, len: end - x, ..*run })
        };
        let runs = memory::collect(self.runs.iter().filter_map(clip));
        if runs.is_empty() { self } else { Self::tight(runs, self.centre) }
    }

    /// Mirrored through its centre.
    pub fn turned_round(mut self) -> Self {
        let [deep, high, wide] = self.size;
        self.runs.reverse();
        for run in &mut self.runs {
            (run.z, run.y, run.x) = (deep - 1 - run.z, high - 1 - run.y, wide - run.len - run.x);
        }
        Self { centre: std::array::from_fn(|i| self.size[i] - 1 - self.centre[i]), ..self }
    }

    /// The same voxels with `axis` and x exchanged, so that the runs lie along `axis`.
    pub fn along(&self, axis: usize) -> Self {
        let exchanged = |mut position: [usize; 3]| {
            position.swap(axis, 2);
            position
        };
        let size = exchanged(self.size);
        let index = |[z, y, x]: [usize; 3]| (z * size[1] + y) * size[2] + x;
        let mut inside = memory::zeros::<bool>(size.iter().product());
        self.voxels().for_each(|voxel| inside[index(exchanged(voxel))] = true);
        let mut runs: Vec<Run> = Vec::new();
        for at in (0..inside.len()).filter(|&at| inside[at]) {
            let (z, y, x) = (at / size[2] / size[1], at / size[2] % size[1], at % size[2]);
            match runs.last_mut() {
                Some(run) if x > 0 && inside[at - 1] => run.len += 1,
                _ => runs.add(Run { z, y, x, len: 1 }),
            }
        }
        Self { size, centre: exchanged(self.centre), runs, count: self.count }
    }

    /// The position of every voxel in the box, in C order.
    pub fn voxels(&self) -> impl Iterator<Item = [usize; 3]> + '_ {
        self.runs.iter().flat_map(|run| (run.x..run.x + run.len).map(|x| [run.z, run.y, x]))
    }

    /// How far the window reaches from its centre along `axis`, on the farther side.
    pub fn halo(&self, axis: usize) -> usize {
        self.centre[axis].max(self.size[axis] - 1 - self.centre[axis])
    }

    /// The distinct planes: the runs of each, with z set to 0, and every z at which it stands.
    pub fn discs(&self) -> Vec<(Vec<Run>, Vec<usize>)> {
        if self.size[0] == 1 {
            return vec![(memory::copy(&self.runs), vec![0])];
        }
        let mut discs = std::collections::BTreeMap::<_, Vec<usize>>::new();
        for plane in self.runs.chunk_by(|a, b| a.z == b.z) {
            let runs = memory::collect(plane.iter().map(|run| Run { z: 0, ..*run }));
            discs.entry(runs).or_default().add(plane[0].z);
        }
        discs.into_iter().collect()
    }
}

/// A summed-area table of a footprint, which counts the voxels of a window that are inside the array.
#[derive(Clone)]
pub(super) struct Coverage {
    size: [usize; 3],
    centre: [usize; 3],
    /// Of shape `size + 1`: the number of voxels before a position along all three axes.
    pub table: Vec<i32>,
}

impl Coverage {
    pub fn new(footprint: &Footprint) -> Self {
        let [depth, rows, columns] = footprint.size.map(|len| len + 1);
        let mut table = memory::zeros::<i32>(depth * rows * columns);
        footprint.voxels().for_each(|[z, y, x]| table[((z + 1) * rows + y + 1) * columns + x + 1] = 1);
        for (step, len) in [(1, columns), (columns, rows), (columns * rows, depth)] {
            for line in table.chunks_mut(step * len) {
                (step..line.len()).for_each(|at| line[at] += line[at - step]);
            }
        }
        Self { size: footprint.size, centre: footprint.centre, table }
    }

    /// The part of the box along `axis` that is inside an array of `len`, with the centre at `at`.
    #[inline]
    pub fn inside(&self, axis: usize, at: usize, len: usize) -> Range<usize> {
        self.centre[axis].saturating_sub(at)..self.size[axis].min(self.centre[axis] + len - at)
    }

    /// The number of voxels in a part of the box.
    #[inline(always)]
    pub fn count(&self, zs: &Range<usize>, ys: &Range<usize>, xs: &Range<usize>) -> i32 {
        let row = |z: usize, y: usize| {
            let first = (z * (self.size[1] + 1) + y) * (self.size[2] + 1);
            self.table[first + xs.end] - self.table[first + xs.start]
        };
        row(zs.end, ys.end) - row(zs.end, ys.start) - row(zs.start, ys.end) + row(zs.start, ys.start)
    }
}
