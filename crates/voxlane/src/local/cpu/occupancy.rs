//! How many values each window holds, and which hold a NaN that spreads.
//!
//! A count is the window's size within the array, from a table, minus a fold of the missing voxels. That fold runs
//! only for planes that have any, so clean data pays nothing.

use std::ops::Range;

use super::fold::Folder;
use super::monoid::Sum;
use super::reader::{self, MISSING, SPREADING, VALID};
use super::schedule::Schedule;
use super::tiles::{Geometry, Scene, Tile};
use crate::Border;
use crate::cpu::{memory, vectorized};

/// The windows of one row of results.
pub(super) struct Row<'a> {
    /// The position of the first in the outputs.
    pub first: [usize; 3],
    /// 0 outside the mask. Missing voxels are among them unless the [schedule](Schedule::counts_missing) counts those.
    pub counts: &'a [i32],
    /// Whether a count may be 0.
    pub has_holes: bool,
    /// How many spreading NaNs each holds, unless none does.
    pub nans: Option<&'a [i32]>,
}

impl Row<'_> {
    #[inline(always)]
    pub fn part(&self, columns: Range<usize>) -> Self {
        let [z, y, x] = self.first;
        let nans = self.nans.map(|nans| &nans[columns.clone()]);
        Self { first: [z, y, x + columns.start], counts: &self.counts[columns], nans, ..*self }
    }
}

pub(super) struct Occupancy<'a> {
    scene: &'a Scene<'a>,
    schedule: &'a Schedule,
    geometry: Geometry,
    /// The folds of the missing voxels and of the spreading NaNs, made when the first is met.
    folders: [Option<Folder<'a, Sum<i32>>>; 2],
    /// A row's counts if nothing is missing, the parts of the window and the row they hold for, and if any is 0.
    sizes: (Vec<i32>, Option<[Range<usize>; 3]>, bool),
    counts: Vec<i32>,
    flags: Vec<u8>,
}

impl<'a> Occupancy<'a> {
    pub fn bytes(scene: &Scene<'_>, schedule: &Schedule, geometry: &Geometry) -> usize {
        let omits = scene.plan.dtype.is_float() && !scene.plan.propagate;
        let folds =
            usize::from(schedule.counts_missing && (scene.mask.is_some() || omits)) + usize::from(scene.plan.propagate);
        folds * Folder::<Sum<i32>>::bytes(schedule, geometry) + 9 * geometry.tile[2]
    }

    pub fn new(scene: &'a Scene<'a>, schedule: &'a Schedule, geometry: &Geometry) -> Self {
        let (counts, flags) = (memory::zeros(geometry.tile[2]), memory::filled(VALID, geometry.tile[2]));
        let sizes = (memory::copy(&counts), None, false);
        Self { scene, schedule, geometry: *geometry, folders: [None, None], sizes, counts, flags }
    }

    /// Takes the flags of a plane, and all that were `seen` among them.
    pub fn push(&mut self, tile: &Tile, plane: usize, flags: &[u8], seen: u8) {
        let level = self.scene.cpu.level;
        for (folder, counted) in self.folders.iter_mut().zip([MISSING, SPREADING]) {
            let filled = seen & counted != 0 && (counted == SPREADING || self.schedule.counts_missing);
            if filled {
                let folder = folder.get_or_insert_with(|| Folder::new(self.schedule, &self.geometry, level));
                for ones in folder.input() {
                    vectorized!(
                        level,
                        ones.iter_mut().zip(flags).for_each(|(one, &flag)| *one = (flag == counted).into())
                    );
                }
            }
            if let Some(folder) = folder {
                folder.push(tile, plane, filled);
            }
        }
    }

    /// Brings the sizes up to date for a row that starts at `first` in the input.
    #[inline(always)]
    fn measure(&mut self, first: [usize; 3], len: usize) {
        let (plan, size) = (self.scene.plan, self.scene.size);
        let (sizes, known, any_empty) = &mut self.sizes;
        if plan.border != Border::Drop {
            if known.is_none() {
                sizes.fill(plan.footprint.count as i32);
                *known = Some([0..0, 0..0, 0..0]);
            }
            return;
        }
        let coverage = plan.coverage();
        let inside = |axis: usize, at: usize| coverage.inside(axis, at, size[axis]);
        let channels = self.scene.channels;
        let wanted = [inside(0, first[0]), inside(1, first[1]), first[2]..first[2] + len];
        if known.as_ref() != Some(&wanted) {
            let [zs, ys, xs] = &wanted;
            sizes.fill(coverage.count(zs, ys, &(0..plan.footprint.size[2])));
            let halo = plan.footprint.halo(2) * channels;
            for x in (xs.start..xs.end.min(halo)).chain(xs.start.max(size[2].saturating_sub(halo))..xs.end) {
                sizes[x - xs.start] = coverage.count(zs, ys, &coverage.inside(2, x / channels, size[2] / channels));
            }
            *any_empty = sizes[..len].contains(&0);
            *known = Some(wanted);
        }
    }

    /// Whether a window of the last plane may lack a voxel that lies inside the array.
    pub fn lacks_some(&self) -> bool {
        self.scene.mask.is_some() || self.folders[0].as_ref().is_some_and(Folder::has_result)
    }

    /// A row of output plane `z`, right after the last plane of its windows was pushed.
    #[inline(always)]
    pub fn row(&mut self, tile: &Tile, z: usize, y: usize) -> Row<'_> {
        let (first, len) = ([tile.start[0] + z, tile.start[1] + y, tile.start[2]], tile.shape[2]);
        let in_input = std::array::from_fn(|i| self.scene.start[i] + first[i]);
        self.measure(in_input, len);
        let [missing, nans] =
            self.folders.each_ref().map(|folder| folder.as_ref().filter(|folder| folder.has_result()));
        let mut row = Row { first, counts: &self.sizes.0[..len], has_holes: self.sizes.2, nans: None };
        row.nans = nans.map(|nans| nans.row(0, tile, y));
        if missing.is_none() && self.scene.mask.is_none() {
            return row;
        }
        let counts = &mut self.counts[..len];
        if let Some(mask) = &self.scene.mask {
            // SAFETY: a tile lies inside the input.
            unsafe { reader::load_mask(mask, tile, in_input, &mut self.flags[..len]) };
        }
        let all = counts.iter_mut().zip(row.counts).zip(&self.flags);
        match missing {
            None => all.for_each(|((count, &size), &flag)| *count = size & reader::kept::<u32>(flag) as i32),
            Some(missing) => all.zip(missing.row(0, tile, y)).for_each(|(((count, &size), &flag), &missing)| {
                *count = (size - missing) & reader::kept::<u32>(flag) as i32;
            }),
        }
        Row { counts, has_holes: true, ..row }
    }
}
