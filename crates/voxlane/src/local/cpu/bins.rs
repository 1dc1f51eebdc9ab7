//! The voxels of a tile as small numbers in the order of their values, and a window that slides over them.

use std::ops::Range;

use super::tiles::{Geometry, Scene, Tile};
use crate::Result;
use crate::cpu::{Grow, memory, stop, vectorized};
use crate::local::footprint::Footprint;

/// With more runs than this, one line of a tile may take too long to wait for.
const MANY_RUNS: usize = 512;

/// The window as runs along the axis, y or x, that it slides along.
pub(super) struct Slide {
    axis: usize,
    footprint: Footprint,
}

impl Slide {
    pub fn new(footprint: &Footprint) -> Self {
        let along_y = footprint.along(1);
        match 2 * along_y.runs.len() < footprint.runs.len() {
            true => Self { axis: 1, footprint: along_y },
            false => Self { axis: 2, footprint: Footprint { runs: memory::copy(&footprint.runs), ..*footprint } },
        }
    }

    pub fn runs(&self) -> usize {
        self.footprint.runs.len()
    }

    /// What [`Bins`] and their counts take for keys of this size.
    pub fn bytes(&self, geometry: &Geometry, key_bytes: usize) -> usize {
        // A bin for each voxel; then the counts, and for wide keys the sorted order.
        let voxels = geometry.padded[0] * geometry.plane();
        let bins = if key_bytes > 2 { 24 * voxels } else { 4 << (8 * key_bytes) };
        4 * voxels + bins + bins / 16 + 16 * self.runs()
    }
}

/// What is kept of the bins in a window.
pub(super) trait Tally {
    fn add(&mut self, bin: u32);
    fn remove(&mut self, bin: u32);

    /// Moves the window on from the start of `bins`. Only in a function of its own do the fields stay in registers.
    #[inline(never)]
    fn step(&mut self, bins: &[u32], runs: &[Range<usize>]) {
        for run in runs {
            self.remove(bins[run.start]);
            self.add(bins[run.end]);
        }
    }
}

pub(super) struct Bins {
    geometry: Geometry,
    axis: usize,
    /// Each run as offsets in the padded tile: its first voxel, and the one after its last.
    runs: Vec<Range<usize>>,
    /// The bin of each voxel of the padded tile.
    pub of_voxel: Vec<u32>,
    /// If the bins are ranks: the number of each, beside what sorting has left.
    ranked: Vec<(u64, u32)>,
}

impl Bins {
    pub fn new(slide: &Slide, geometry: &Geometry) -> Self {
        let (along, across) = if slide.axis == 2 { (1, geometry.pitch) } else { (geometry.pitch, 1) };
        let runs = slide.footprint.runs.iter().map(|run| {
            let first = run.z * geometry.plane() + run.y * across + run.x * along;
            first..first + run.len * along
        });
        Self {
            geometry: *geometry,
            axis: slide.axis,
            runs: memory::collect(runs),
            of_voxel: Vec::new(),
            ranked: Vec::new(),
        }
    }

    /// Takes a number up to `last` for each voxel, and gives the count of bins. Numbers that are spread wide are ranked.
    #[inline(always)]
    pub fn fill(&mut self, numbers: impl ExactSizeIterator<Item = u64>, last: u64) -> usize {
        self.of_voxel.clear();
        self.ranked.clear();
        if last < numbers.len().max(1 << 16) as u64 {
            self.of_voxel.add_all(numbers.map(|number| number as u32));
            return last as usize + 1;
        }
        self.ranked.add_all(numbers.zip(0..));
        self.rank()
    }

    fn rank(&mut self) -> usize {
        self.of_voxel.fit(self.ranked.len(), 0);
        stop::sort_by_key(&mut self.ranked, |pair| pair.0);
        let mut bin = 0;
        for i in 0..self.ranked.len() {
            stop::poll_at(i);
            let (number, voxel) = self.ranked[i];
            bin += usize::from(number != self.ranked[bin].0);
            (self.of_voxel[voxel as usize], self.ranked[bin].0) = (bin as u32, number);
        }
        bin + 1
    }

    /// The number that a bin stands for.
    #[inline(always)]
    pub fn number(&self, bin: usize) -> u64 {
        self.ranked.get(bin).map_or(bin as u64, |pair| pair.0)
    }

    /// Calls `visit` with the tally of each window of plane `z` whose count is not 0, and its place in the plane. The
    /// tally is empty before and after.
    #[inline(always)]
    pub fn slide<T: Tally>(
        &self,
        (scene, tile): (&Scene<'_>, &Tile),
        (z, counts): (usize, &[i32]),
        tally: &mut T,
        mut visit: impl FnMut(&mut T, usize),
    ) -> Result<()> {
        let (pitch, bins, runs) = (self.geometry.pitch, &self.of_voxel[z * self.geometry.plane()..], &self.runs[..]);
        let (along, across) = if self.axis == 2 { (1, pitch) } else { (pitch, 1) };
        let window =
            |at: usize| runs.iter().map(move |run| bins[at + run.start..=at + run.end - along].iter().step_by(along));
        for line in 0..tile.shape[3 - self.axis] {
            scene.cpu.monitor.check()?;
            let mut wanted =
                (0..tile.shape[self.axis]).map(|i| line * across + i * along).filter(|&at| counts[at] != 0);
            let Some(first) = wanted.next() else { continue };
            let last = wanted.next_back().unwrap_or(first);
            vectorized!(
                scene.cpu.level,
                slide_line(tally, (bins, runs), [first, last, along], counts, &window, &mut visit)
            );
        }
        Ok(())
    }
}

#[inline(always)]
fn slide_line<'a, T: Tally, W: Iterator<Item: Iterator<Item = &'a u32>>>(
    tally: &mut T,
    (bins, runs): (&[u32], &[Range<usize>]),
    [first, last, along]: [usize; 3],
    counts: &[i32],
    window: &impl Fn(usize) -> W,
    visit: &mut impl FnMut(&mut T, usize),
) {
    window(first).flatten().for_each(|&bin| tally.add(bin));
    for at in (first..=last).step_by(along) {
        if counts[at] != 0 {
            visit(tally, at);
        }
        if runs.len() > MANY_RUNS {
            stop::poll();
        }
        if at < last {
            tally.step(&bins[at..], runs);
        }
    }
    window(last).flatten().for_each(|&bin| tally.remove(bin));
}
