//! The mean absolute deviations. Each window's values are gathered, and taken as a group's are.

use super::order::Keys;
use super::padded::Measure;
use super::reader::VALID;
use super::tiles::{Geometry, Scene};
use crate::array::key::Coding;
use crate::cpu::{Grow, Lanes, memory, stop, vectorized};
use crate::group::{SPARE, Selector};
use crate::stat::Family;
use crate::stat::deviation::{Deviation, INNER_ENDS};
use crate::{Result, Stat};

pub(super) struct Deviations<'a, K> {
    scene: &'a Scene<'a>,
    geometry: Geometry,
    offsets: Vec<usize>,
    flags: Vec<u8>,
    held: Vec<K>,
    selector: Selector<K>,
}

impl<'a, K: Lanes> Deviations<'a, K> {
    pub fn new(scene: &'a Scene<'a>, geometry: &Geometry) -> Self {
        let offsets = super::padded::offsets(scene, geometry);
        let (held, selector) = (memory::zeros(offsets.len() + SPARE), Selector::new(scene.cpu.level));
        Self { scene, geometry: *geometry, offsets, flags: Vec::new(), held, selector }
    }

    /// Holds the keys that take part in the window at `at`, in which -0 is 0, and gives their count.
    fn gather(&mut self, keys: &[K], at: usize, is_float: bool) -> usize {
        let (keys, flags, held) = (&keys[at..], &self.flags[at..], &mut self.held[..]);
        self.offsets.iter().fold(0, |count, &offset| {
            held[count] = if is_float && keys[offset] == !K::SIGN { K::SIGN } else { keys[offset] };
            count + usize::from(flags[offset] == VALID)
        })
    }

    fn of_held(&mut self, stat: Stat, coding: Coding<K>, count: usize) -> f64 {
        let inner = (stat == Stat::RobustMeanAbsoluteDeviation).then(|| {
            let ranks = INNER_ENDS.map(|(q, method)| method.far_position(q, count as u64).0 as usize);
            ranks.map(|rank| self.selector.select(&mut self.held, count, rank, false).0).into()
        });
        let held = &self.held[..count];
        vectorized!(self.scene.cpu.level, {
            let extremes = || held.iter().fold((held[0], held[0]), |(low, high), &key| (low.min(key), high.max(key)));
            let mut deviation = Deviation::new(coding, inner.unwrap_or_else(extremes), count as u64);
            deviation.complete(held);
            deviation.value()
        })
    }
}

impl<K: Lanes> Measure<K> for Deviations<'_, K> {
    fn prepare(&mut self, keys: &Keys<'_, K>, flags: &[u8]) {
        self.flags.clear();
        self.flags.add_all(flags[..keys.len].iter().copied());
    }

    fn measure(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], results: &mut [Vec<u64>]) -> Result<()> {
        let (plan, [_, height, width], pitch) = (self.scene.plan, keys.tile.shape, self.geometry.pitch);
        let (coding, members) = (Coding::<K>::new(plan.dtype.widened()), plan.members(Family::Deviation));
        for at in (0..height).flat_map(|y| y * pitch..y * pitch + width).filter(|&at| counts[at] != 0) {
            stop::poll_after(64 * self.offsets.len());
            let count = self.gather(keys.keys, z * self.geometry.plane() + at, coding.is_float());
            for (&output, results) in members.iter().zip(&mut *results).filter(|_| count > 0) {
                results[at] = self.of_held(plan.outputs[output].stat, coding, count).to_bits();
            }
        }
        Ok(())
    }
}
