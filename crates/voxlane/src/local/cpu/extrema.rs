//! Min, max and range. The minimum is the maximum of the inverted keys, so that zero is the identity of both.

use super::fold::Folder;
use super::march::{self, Folds};
use super::monoid::Max;
use super::occupancy::Row;
use super::reader::Source;
use super::schedule::Schedule;
use super::tiles::{Geometry, Scene, Tile};
use super::writer::Writer;
use crate::array::key::{Coding, Key};
use crate::cpu::Lanes;
use crate::stat::Family;
use crate::{Result, Stat};

pub(super) fn run<K: Lanes>(scene: &Scene<'_>, reports: bool) -> Result<()> {
    let schedule = Schedule::new(scene, Family::Extrema);
    march::run::<K, Extrema<'_, K>>(scene, &schedule, 32768 / K::BYTES, reports)
}

struct Extrema<'a, K: Lanes> {
    scene: &'a Scene<'a>,
    /// For the minimum and the maximum, where they are needed.
    folders: [Option<Folder<'a, Max<K>>>; 2],
}

fn needed(scene: &Scene<'_>) -> [bool; 2] {
    [Stat::Min, Stat::Max].map(|stat| scene.plan.wants(&[stat, Stat::Range]))
}

impl<'a, K: Lanes> Folds<'a, K> for Extrema<'a, K> {
    const FAMILY: Family = Family::Extrema;

    fn bytes(scene: &Scene<'_>, schedule: &Schedule, geometry: &Geometry) -> usize {
        needed(scene).into_iter().map(usize::from).sum::<usize>() * Folder::<Max<K>>::bytes(schedule, geometry)
    }

    fn new(scene: &'a Scene<'a>, schedule: &'a Schedule, geometry: &Geometry) -> Self {
        Self {
            scene,
            folders: needed(scene).map(|needed| needed.then(|| Folder::new(schedule, geometry, scene.cpu.level))),
        }
    }

    fn load(&mut self, source: &Source<'_, K>) {
        for (folder, flip) in self.folders.iter_mut().zip([<K as Key>::MAX, K::ZERO]) {
            for input in folder.iter_mut().flat_map(Folder::input) {
                source.lift(input, K::ZERO, move |key| key ^ flip);
            }
        }
    }

    fn push(&mut self, tile: &Tile, plane: usize, loaded: bool) {
        self.folders.iter_mut().flatten().for_each(|folder| folder.push(tile, plane, loaded));
    }

    #[inline(always)]
    fn store(&self, output: usize, tile: &Tile, y: usize, row: &Row<'_>, writer: &mut Writer<'_>) -> Result<()> {
        let coding = Coding::<K>::new(self.scene.plan.dtype.widened());
        let folded = |i: usize| self.folders[i].as_ref().map_or(&[][..], |folder| folder.row(0, tile, y)).iter();
        let (lows, highs) = (folded(0).map(|&key| !key), folded(1).copied());
        // No float has the key 0 or its inverse but a NaN, which takes no part.
        let (fill, is_float) = (K::truncate(self.scene.plan.outputs[output].fill), coding.is_float());
        let bits = move |key: K, empty: K| if is_float & (key == empty) { fill } else { coding.bits(key) };
        match self.scene.plan.outputs[output].stat {
            Stat::Min => writer.bits(output, tile, row, lows.map(|key| bits(key, <K as Key>::MAX))),
            Stat::Max => writer.bits(output, tile, row, highs.map(|key| bits(key, K::ZERO))),
            _ if coding.is_float() => {
                writer.reals(
                    output,
                    tile,
                    row,
                    lows.zip(highs).map(|(low, high)| coding.float(high) - coding.float(low)),
                );
            }
            _ => {
                let range = |(low, high): (K, K)| Coding::UNSIGNED.integer(Key::wrapping_sub(high, low));
                writer.reals(output, tile, row, lows.zip(highs).map(range));
            }
        }
        Ok(())
    }
}
