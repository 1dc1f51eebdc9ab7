//! The short way for a small square: each row of results goes from the input to the output through one row in the cache.
//!
//! It folds down the columns first, so it serves only folds whose order does not matter. It knows nothing of missing
//! voxels, and gives up a tile that has a NaN.

use std::array::from_fn;

use super::occupancy::Occupancy;
use super::reader::{self, Plane};
use super::tiles::{Geometry, Scene, Tile};
use super::writer::Writer;
use crate::array::key::{Coding, Key};
use crate::cpu::{Aligned, memory, vectorized};
use crate::stat::Family;
use crate::{Border, Stat};

pub(super) struct Squares<'a, K> {
    scene: &'a Scene<'a>,
    output: usize,
    /// A row of the elements that stand beyond the border.
    beyond: Vec<K>,
    /// The folds of the columns.
    line: Aligned<u64>,
}

impl<'a, K: Key> Squares<'a, K> {
    /// None unless it serves the family: a lone minimum or maximum, or a mean of narrow integers.
    pub fn new(scene: &'a Scene<'a>, family: Family, geometry: &Geometry) -> Option<Self> {
        let (plan, footprint) = (scene.plan, &scene.plan.footprint);
        let &[output] = &plan.members(family)[..] else { return None };
        let stat = plan.outputs[output].stat;
        let is_square = footprint.is_box() && matches!(footprint.size, [1, 3, 3] | [1, 5, 5]);
        let is_served = matches!(stat, Stat::Min | Stat::Max) || (stat == Stat::Mean && K::BYTES <= 2);
        (is_square && is_served && reader::is_plain::<K>(scene)).then(|| {
            let beyond = memory::filled(K::truncate(plan.cval), geometry.pitch);
            Self { scene, output, beyond, line: Aligned::zeros(geometry.pitch) }
        })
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
        let (scene, plan, plane) = (self.scene, self.scene.plan, Plane::new(self.scene, tile, z, 0));
        let ((first, inside), columns) = (plane.inside(), tile.shape[2] + scene.reach()[2]);
        let line = &mut bytemuck::cast_slice_mut::<u64, T>(&mut self.line)[..columns];
        let is_sum = plan.outputs[self.output].stat == Stat::Mean;
        let constant = (plan.border == Border::Constant).then(|| lift(self.beyond[0]));
        let beyond = constant.map_or(T::zeroed(), |one| (1..SIDE).fold(one, |all, _| join(all, one)));
        let twin = |at: usize| plane.map(2, at).map(|x| (x + inside.start).wrapping_sub(first));
        let halo = Vec::from_iter((0..inside.start).chain(inside.end..columns).map(|at| (at, twin(at))));
        let Some(source_z) =
            plane.map(0, z).filter(|_| halo.iter().flat_map(|own| own.1).all(|twin| inside.contains(&twin)))
        else {
            return false;
        };
        let row_of = |y: usize| plane.map(1, y).map(|y| plane.address([source_z, y, first], inside.len()).cast::<K>());
        vectorized!(scene.cpu.level, {
            for y in 0..tile.shape[1] {
                // For an extreme, the middle row may as well count twice.
                let dropped = row_of(y + SIDE / 2).filter(|_| !is_sum && constant.is_none());
                let rows: [_; SIDE] = from_fn(|i| row_of(y + i).or(dropped).unwrap_or(self.beyond.as_ptr()));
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
}
