//! The short way for a small square: each row of results goes from the input to the output through one row in the cache.
//!
//! Where the order of a fold does not matter, it goes down the columns first. Sums of floats go along the rows first, as
//! the long way does, and keep the last few. It knows nothing of missing voxels, and gives up a tile that has a NaN.

use std::array::from_fn;
use std::ops::Range;

use super::occupancy::Occupancy;
use super::reader::{self, Plane};
use super::tiles::{Geometry, Scene, Tile};
use super::writer::Writer;
use crate::array::key::{Coding, Key};
use crate::cpu::{Aligned, memory, vectorized};
use crate::stat::Family;
use crate::{Border, DType, Stat};

pub(super) struct Squares<'a, K> {
    scene: &'a Scene<'a>,
    output: usize,
    /// A row of the elements that stand beyond the border.
    beyond: Vec<K>,
    /// The folds of the columns; or a row of floats, and the sums along the last rows.
    line: Aligned<u64>,
}

impl<'a, K: Key> Squares<'a, K> {
    /// None unless it serves the family: a lone minimum or maximum, or a mean of narrow integers or of `f32`.
    pub fn new(scene: &'a Scene<'a>, family: Family, geometry: &Geometry) -> Option<Self> {
        let (plan, footprint) = (scene.plan, &scene.plan.footprint);
        let &[output] = &plan.members(family)[..] else { return None };
        let stat = plan.outputs[output].stat;
        let is_square = footprint.is_box() && matches!(footprint.size, [1, 3, 3] | [1, 5, 5]);
        let is_served = matches!(stat, Stat::Min | Stat::Max)
            || (stat == Stat::Mean && (K::BYTES <= 2 || plan.dtype == DType::F32));
        (is_square && is_served && reader::is_plain::<K>(scene)).then(|| {
            let beyond = memory::filled(K::truncate(plan.cval), geometry.pitch);
            Self { scene, output, beyond, line: Aligned::zeros(Self::words(scene, geometry)) }
        })
    }

    /// Those of the line.
    pub fn words(scene: &Scene<'_>, geometry: &Geometry) -> usize {
        geometry.pitch * if scene.plan.dtype == DType::F32 { 1 + scene.plan.footprint.size[1].min(5) } else { 1 }
    }

    /// Computes plane `z` of a tile, and tells whether it could.
    pub fn run(&mut self, tile: &Tile, z: usize, occupancy: &mut Occupancy<'_>, writer: &mut Writer<'_>) -> bool {
        occupancy.push(tile, z, &[], 0);
        let (plan, own) = (self.scene.plan, (tile, z, occupancy, writer));
        let (coding, stat) = (Coding::<K>::new(plan.dtype), plan.outputs[self.output].stat);
        macro_rules! fold {
            ($lift:expr, $join:expr, $finish:expr) => {
                match plan.footprint.size[2] {
                    3 => self.fold::<3, _, _>(own, $lift, $join, $finish),
                    _ => self.fold::<5, _, _>(own, $lift, $join, $finish),
                }
            };
        }
        // Both sums are exact in an f32, and so their quotient is rounded once.
        let mean = move |sum: i32, count: i32| (sum as f32 / count as f32).to_bits();
        if const { K::BYTES == 1 } && stat == Stat::Mean {
            fold!(move |bits| coding.narrow(coding.key(bits)) as i16, i16::wrapping_add, move |sum, count| mean(
                sum.into(),
                count
            ))
        } else if const { K::BYTES == 2 } && stat == Stat::Mean {
            fold!(move |bits| coding.narrow(coding.key(bits)), i32::wrapping_add, mean)
        } else if const { K::BYTES == 4 } && stat == Stat::Mean {
            if plan.footprint.size[2] == 3 { self.add_floats::<3>(own) } else { self.add_floats::<5>(own) }
        } else {
            let flip = if stat == Stat::Min { K::MAX } else { K::ZERO };
            fold!(move |bits| coding.key(bits) ^ flip, K::max, move |key, _| coding.bits(key ^ flip))
        }
    }

    /// `lift` takes the bits of an element, zero is the identity of `join`, and `finish` also gets the window's count.
    fn fold<const SIDE: usize, T: bytemuck::Pod, B: Key>(
        &mut self,
        (tile, z, occupancy, writer): (&Tile, usize, &mut Occupancy<'_>, &mut Writer<'_>),
        lift: impl Fn(K) -> T + Copy,
        join: impl Fn(T, T) -> T + Copy,
        finish: impl Fn(T, i32) -> B + Copy,
    ) -> bool {
        let (scene, plan) = (self.scene, self.scene.plan);
        let Some(input) = Rows::new(scene, tile, z) else { return false };
        let (inside, halo) = (&input.inside, &input.halo);
        // The rows of a window, which move up by one before each use.
        let mut window: [_; SIDE] = from_fn(|i| input.row::<K>(i.saturating_sub(1)));
        let line = &mut bytemuck::cast_slice_mut::<u64, T>(&mut self.line)[..tile.shape[2] + scene.reach()[2]];
        let is_sum = plan.outputs[self.output].stat == Stat::Mean;
        let constant = (plan.border == Border::Constant).then(|| lift(self.beyond[0]));
        let beyond = constant.map_or(T::zeroed(), |one| (1..SIDE).fold(one, |all, _| join(all, one)));
        vectorized!(scene.cpu.level, {
            for y in 0..tile.shape[1] {
                window.copy_within(1.., 0);
                window[SIDE - 1] = input.row::<K>(y + SIDE - 1);
                // For an extreme, the middle row may as well count twice.
                let dropped = window[SIDE / 2].filter(|_| !is_sum && constant.is_none());
                let rows: [_; SIDE] = from_fn(|i| window[i].or(dropped).unwrap_or(self.beyond.as_ptr()));
                let mut largest = K::ZERO;
                for (x, column) in line[inside.clone()].iter_mut().enumerate() {
                    // SAFETY: each row was checked to have so many elements, which are dense and of this width.
                    let elements: [K; SIDE] = from_fn(|i| unsafe { rows[i].add(x).read_unaligned() });
                    largest = elements.iter().fold(largest, |largest, &bits| largest.max(bits & !K::SIGN));
                    *column = elements[1..].iter().fold(lift(elements[0]), |all, &bits| join(all, lift(bits)));
                }
                if K::BYTES >= 4 && plan.dtype.is_float() && Coding::is_nan(largest | K::SIGN) {
                    return false;
                }
                halo.iter().for_each(|&(at, twin)| line[at] = twin.map_or(beyond, |twin| line[twin]));
                let (row, shifted) =
                    (occupancy.row(tile, z, y), from_fn::<_, SIDE, _>(|i| line[i * scene.channels..].as_ptr()));
                let results = row.counts.iter().enumerate().map(|(x, &count)| {
                    // SAFETY: the line has the halo after its last result.
                    let column = |i: usize| unsafe { *shifted[i].add(x) };
                    finish((1..SIDE).fold(column(0), |all, i| join(all, column(i))), count)
                });
                writer.bits(self.output, tile, &row, results);
            }
            true
        })
    }

    fn add_floats<const SIDE: usize>(
        &mut self,
        (tile, z, occupancy, writer): (&Tile, usize, &mut Occupancy<'_>, &mut Writer<'_>),
    ) -> bool {
        let (scene, pitch) = (self.scene, self.beyond.len());
        let Some(input) = Rows::new(scene, tile, z) else { return false };
        let (line, ring) = bytemuck::cast_slice_mut::<u64, f64>(&mut self.line).split_at_mut(pitch);
        let beyond = Coding::float_from(self.beyond[0]);
        vectorized!(scene.cpu.level, {
            for y in 0..tile.shape[1] + SIDE - 1 {
                let (from, mut largest) = (input.row::<K>(y).unwrap_or(self.beyond.as_ptr()), K::ZERO);
                for (x, value) in line[input.inside.clone()].iter_mut().enumerate() {
                    // SAFETY: the row was checked to have so many elements, which are dense and of this width.
                    let bits = unsafe { from.add(x).read_unaligned() };
                    (largest, *value) = (largest.max(bits & !K::SIGN), Coding::float_from(bits));
                }
                if Coding::is_nan(largest | K::SIGN) {
                    return false;
                }
                input.halo.iter().for_each(|&(at, twin)| line[at] = twin.map_or(beyond, |twin| line[twin]));
                let shifted: [_; SIDE] = from_fn(|i| line[i * scene.channels..].as_ptr());
                for (x, chord) in ring[y % SIDE * pitch..][..tile.shape[2]].iter_mut().enumerate() {
                    // SAFETY: the line has the halo after its last result.
                    *chord = unsafe { sum_at(shifted, x) };
                }
                let Some(y) = y.checked_sub(SIDE - 1) else { continue };
                let chords: [_; SIDE] = from_fn(|i| ring[(y + i) % SIDE * pitch..].as_ptr());
                let row = occupancy.row(tile, z, y);
                // SAFETY: each row of the ring has a sum for every result.
                let mean = |(x, &count): (usize, &i32)| unsafe { sum_at(chords, x) } / f64::from(count);
                writer.reals(self.output, tile, &row, row.counts.iter().enumerate().map(mean));
            }
            true
        })
    }
}

/// # Safety
/// Each row must have an element `x`.
#[inline(always)]
unsafe fn sum_at<const SIDE: usize>(rows: [*const f64; SIDE], x: usize) -> f64 {
    // SAFETY: the caller vouches for them.
    unsafe { rows[1..].iter().fold(*rows[0].add(x), |sum, row| sum + *row.add(x)) }
}

/// Where the rows of a padded plane are in the input.
struct Rows<'a> {
    plane: Plane<'a>,
    /// The z and x of the first column that lies inside, and all columns that do.
    first: [usize; 2],
    inside: Range<usize>,
    /// Each other column, with the one that it repeats.
    halo: Vec<(usize, Option<usize>)>,
}

impl<'a> Rows<'a> {
    /// None if the border repeats a column of another tile.
    fn new(scene: &'a Scene<'a>, tile: &'a Tile, z: usize) -> Option<Self> {
        let plane = Plane::new(scene, tile, z, 0);
        let ((first, inside), columns) = (plane.inside(), tile.shape[2] + scene.reach()[2]);
        let twin = |at: usize| plane.map(2, at).map(|x| (x + inside.start).wrapping_sub(first));
        let halo = Vec::from_iter((0..inside.start).chain(inside.end..columns).map(|at| (at, twin(at))));
        let z = plane.map(0, z).filter(|_| halo.iter().flat_map(|own| own.1).all(|twin| inside.contains(&twin)))?;
        Some(Self { plane, first: [z, first], inside, halo })
    }

    /// The address of the columns that lie inside, unless the row does not.
    #[inline(always)]
    fn row<K>(&self, y: usize) -> Option<*const K> {
        self.plane.map(1, y).map(|y| self.plane.address([self.first[0], y, self.first[1]], self.inside.len()).cast())
    }
}
