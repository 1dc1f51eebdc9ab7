//! Skew and kurtosis: the powers of every voxel of a window, with a lane for each of several neighbouring windows.

use fearless_simd::{f64x8, prelude::*};

use super::order::{Keys, SLACK};
use super::padded::{Measure, offsets};
use super::reader::VALID;
use super::tiles::{Geometry, Scene};
use crate::Result;
use crate::array::key::{Coding, Key};
use crate::cpu::{Grow, vectorized};
use crate::local::formulas::{Powers, rescaling, shape};
use crate::stat::Family;

const LANES: usize = 8;

pub(super) struct Shape<'a> {
    scene: &'a Scene<'a>,
    geometry: Geometry,
    offsets: Vec<usize>,
    /// The padded tile, with NaN for the voxels that take no part.
    values: Vec<f64>,
    /// Whether those are exact, as they are unless they are integers of more than 53 bits.
    is_exact: bool,
}

impl<'a> Shape<'a> {
    pub fn new(scene: &'a Scene<'a>, geometry: &Geometry) -> Self {
        Self { scene, geometry: *geometry, offsets: offsets(scene, geometry), values: Vec::new(), is_exact: true }
    }

    /// The first voxel that takes part in the window at `at`, or any if none does.
    #[inline(always)]
    fn pivot(&self, at: usize) -> usize {
        self.offsets.iter().map(|offset| at + offset).find(|&own| !self.values[own].is_nan()).unwrap_or(at)
    }

    #[inline(always)]
    fn powers_of_lanes<S: Simd>(&self, simd: S, at: usize, pivots: [f64; LANES]) -> [[f64; LANES]; 4] {
        let (values, pivots, zero) = (&self.values[at..], f64x8::from_slice(simd, &pivots), f64x8::splat(simd, 0.0));
        let (mut sums, mut stored) = ([zero; 4], [[0.0; LANES]; 4]);
        for &offset in &self.offsets {
            let own = f64x8::from_slice(simd, &values[offset..][..LANES]);
            let distance = own.simd_eq(own).select(own - pivots, zero);
            let square = distance * distance;
            sums = [sums[0] + distance, sums[1] + square, sums[2] + square * distance, sums[3] + square * square];
        }
        for (sum, to) in sums.into_iter().zip(&mut stored) {
            sum.store_slice(to);
        }
        stored
    }

    /// For one window, with the same bits if the factor is 1 and the values are exact.
    #[cold]
    fn powers<K: Key>(&self, keys: &[K], at: usize, factor: f64) -> Powers {
        let (pivot, mut sums) = (self.pivot(at), [0.0; 4]);
        for own in self.offsets.iter().map(|offset| at + offset).filter(|&own| !self.values[own].is_nan()) {
            let distance = match self.is_exact {
                true => self.values[own] * factor - self.values[pivot] * factor,
                false => (i128::from(keys[own].widen()) - i128::from(keys[pivot].widen())) as f64,
            };
            let square = distance * distance;
            sums = [sums[0] + distance, sums[1] + square, sums[2] + square * distance, sums[3] + square * square];
        }
        sums
    }
}

impl<K: Key> Measure<K> for Shape<'_> {
    fn prepare(&mut self, keys: &Keys<'_, K>, flags: &[u8]) {
        let (coding, (low, high)) = (Coding::<K>::new(self.scene.plan.dtype.widened()), keys.range);
        let value = |key: K| if coding.is_float() { coding.float(key) } else { key.wrapping_sub(low).widen() as f64 };
        self.is_exact = coding.is_float() || high.wrapping_sub(low).widen() < 1 << 53;
        self.values.clear();
        let voxels = keys.keys[..keys.len].iter().zip(flags);
        self.values.make_room(keys.len + SLACK);
        self.values.add_all(voxels.map(|(&key, &flag)| if flag == VALID { value(key) } else { f64::NAN }));
        self.values.extend([f64::NAN; SLACK]);
    }

    fn measure(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], results: &mut [Vec<u64>]) -> Result<()> {
        let (plan, [_, height, width]) = (self.scene.plan, keys.tile.shape);
        let stats = Vec::from_iter(plan.members(Family::Shape).into_iter().map(|output| plan.outputs[output].stat));
        for row in (0..height).map(|y| y * self.geometry.pitch) {
            vectorized!(
                self.scene.cpu.level, simd =>
                for first in (row..row + width).step_by(LANES) {
                    if self.scene.cpu.monitor.check().is_err() {
                        break;
                    }
                    let (at, counts) = (z * self.geometry.plane() + first, &counts[first..][..LANES]);
                    let is_wanted = |lane: usize| counts[lane] != 0 && first + lane < row + width;
                    if !(0..LANES).any(is_wanted) {
                        continue;
                    }
                    let pivots =
                        std::array::from_fn(
                            |lane| if is_wanted(lane) { self.values[self.pivot(at + lane)] } else { 0.0 },
                        );
                    let mut sums = self.powers_of_lanes(simd, at, pivots);
                    for lane in (0..LANES).filter(|&lane| K::BYTES == 8 && is_wanted(lane)) {
                        if let Some(factor) =
                            if self.is_exact { rescaling(sums.map(|own| own[lane])) } else { Some(1.0) }
                        {
                            sums.iter_mut()
                                .zip(self.powers(keys.keys, at + lane, factor))
                                .for_each(|(to, sum)| to[lane] = sum);
                        }
                    }
                    for (&stat, results) in stats.iter().zip(&mut *results) {
                        for (lane, result) in results[first..][..LANES].iter_mut().enumerate() {
                            *result = shape(stat, sums.map(|own| own[lane]), counts[lane].into()).to_bits();
                        }
                    }
                }
            );
            self.scene.cpu.monitor.check()?;
        }
        Ok(())
    }
}
