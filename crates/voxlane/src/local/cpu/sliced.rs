//! Selection on bit planes, for hundreds of windows at once.
//!
//! The key at a rank is found bit by bit from the top: count the candidates whose bit is 0, compare the count with
//! the rank, and keep the half that holds it. Each bit of a vector belongs to another window, so counting is a tree of
//! full adders, and ranks and counts are binary numbers with a vector for each digit. That takes only and, or and
//! xor, which every vector level has. Keys are taken relative to the tile's lowest, so narrow data needs few bits.

use fearless_simd::{Simd, SimdBase};

use super::candidates::{Bit, Candidates};
use super::order::{Keys, Query, SLACK, Selector};
use super::planes::{CHUNK, slice, unslice};
use super::tiles::{Geometry, Scene};
use crate::Result;
use crate::array::key::Key;
use crate::cpu::{Aligned, memory, stop, vectorized};
use crate::cpu::{Lanes, Number};
use crate::local::plan::Plan;

/// The most binary digits of a count.
const DIGITS: usize = 22;

/// Rough cycles per voxel.
pub(super) fn cost(plan: &Plan, quantiles: usize) -> f64 {
    (quantiles * plan.footprint.count * plan.dtype.widened().size()) as f64 * 0.17
}

/// The bytes of one bit of the results of a plane, and of one bit of a padded plane.
fn lengths(geometry: &Geometry) -> (usize, usize) {
    let span = geometry.span(geometry.tile);
    let part = span.div_ceil(8).next_multiple_of(CHUNK);
    (part, (part + geometry.span(geometry.padded) - span).next_multiple_of(CHUNK))
}

pub(super) struct Sliced<'a, K> {
    scene: &'a Scene<'a>,
    geometry: Geometry,
    /// By bit, then by plane of the padded tile.
    planes: Aligned<u8>,
    /// The bits that the tile's keys need.
    bits: usize,
    /// Each voxel of the window, in the bit planes and in the keys.
    offsets: Vec<u32>,
    key_offsets: Vec<u32>,
    candidates: Candidates,
    ranks: Aligned<u8>,
    /// The bits of the selected keys, and a last plane that says where the next rank has another key.
    found: Aligned<u8>,
    distinct: Aligned<K>,
}

impl<'a, K: Lanes> Sliced<'a, K> {
    pub fn bytes(plan: &Plan, geometry: &Geometry) -> usize {
        let ((part, padded), bits) = (lengths(geometry), 8 * K::BYTES);
        bits * (geometry.padded[0] * padded + CHUNK)
            + plan.footprint.count * 8
            + Candidates::bytes(plan.footprint.count)
            + part * (DIGITS + 2 * bits + 1)
    }

    pub fn new(scene: &'a Scene<'a>, geometry: &Geometry) -> Self {
        let ((part, padded), bits, footprint) = (lengths(geometry), 8 * K::BYTES, &scene.plan.footprint);
        let offsets = |plane: usize| {
            memory::collect(footprint.voxels().map(|[z, y, x]| (z * plane + y * geometry.pitch + x) as u32))
        };
        Self {
            scene,
            geometry: *geometry,
            planes: Aligned::zeros(bits * (geometry.padded[0] * padded + CHUNK)),
            bits,
            offsets: offsets(padded),
            key_offsets: offsets(geometry.plane()),
            candidates: Candidates::new(footprint.count),
            ranks: Aligned::zeros(DIGITS * part),
            found: Aligned::zeros((bits + 1) * part),
            distinct: Aligned::zeros(8 * part + SLACK),
        }
    }

    /// Finds the keys at the next ranks: the same, or else the least that is higher.
    #[inline(always)]
    fn successors<S: Simd>(&self, simd: S, keys: &[K], query: &mut Query<K>, row: std::ops::Range<usize>) {
        let lanes = <K as Number>::Vector::<S>::LEN;
        for at in row.step_by(lanes) {
            let (lows, distinct) = (&query.lows[at..at + lanes], &self.distinct[at..at + lanes]);
            let wanted = query.weights[at..at + lanes].iter().zip(distinct);
            let highs = &mut query.highs[at..at + lanes];
            highs.copy_from_slice(lows);
            if !wanted.fold(false, |any, (&weight, &distinct)| any | ((weight != 0.0) & (distinct != K::ZERO))) {
                continue;
            }
            // Adding the inverse of a key subtracts one more than the key, so all up to it wrap around to the top.
            highs.iter_mut().for_each(|key| *key = !*key);
            let inverse = K::Vector::<S>::from_slice(simd, highs);
            let mut least = [K::Vector::<S>::splat(simd, <K as Key>::MAX); 2];
            let keys = &keys[at..][..self.key_offsets.last().map_or(0, |&last| last as usize + lanes)];
            let load = |offset: u32| {
                // SAFETY: the offsets ascend, and the keys reach a vector beyond the last.
                let keys = unsafe { keys.get_unchecked(offset as usize..offset as usize + lanes) };
                K::Vector::<S>::from_slice(simd, keys) + inverse
            };
            let (pairs, rest) = self.key_offsets.as_chunks::<2>();
            for pair in pairs {
                least = [least[0].min(load(pair[0])), least[1].min(load(pair[1]))];
            }
            for &offset in rest {
                least[0] = least[0].min(load(offset));
            }
            least[0].min(least[1]).store_slice(highs);
            for ((high, &low), &distinct) in highs.iter_mut().zip(lows).zip(distinct) {
                *high = if distinct != K::ZERO { Key::wrapping_sub(*high, !low) } else { low };
            }
        }
    }

    /// Selects for a chunk of windows, placed as for [`Self::descend`]. Those whose count is 0 get no candidates: they
    /// are mostly ties, which would keep every voxel from being dropped.
    #[inline(always)]
    fn select_chunk<S: Simd>(&mut self, simd: S, (counts, part): (&[i32], usize), first: usize, at: usize) {
        let (counts, mut wanted) = (bytemuck::cast_slice(&counts[at..]), [0; CHUNK]);
        slice((counts, part), |count: u32| count.min(1), (&mut wanted, CHUNK), 1, CHUNK);
        for (wanted, step) in wanted.chunks(S::u8s::LEN).zip((0..).step_by(S::u8s::LEN)) {
            if wanted.iter().any(|&bits| bits != 0) {
                self.descend(simd, S::u8s::from_slice(simd, wanted), first + step, at + step);
            }
        }
    }

    /// Selects for the `wanted` of a vector of windows, which start `first` bytes into each bit and `at` bytes into the results.
    #[inline(always)]
    fn descend<S: Simd>(&mut self, simd: S, wanted: S::u8s, first: usize, at: usize) {
        let (lanes, part, gap) = (S::u8s::LEN, lengths(&self.geometry).0, self.planes.len() / (8 * K::BYTES));
        let digits = (self.offsets.len().ilog2() as usize + 1).max(4);
        let zero = S::u8s::splat(simd, 0);
        let mut rank = [zero; DIGITS];
        for (digit, rank) in rank[..digits].iter_mut().enumerate() {
            *rank = S::u8s::from_slice(simd, &self.ranks[digit * part + at..][..lanes]);
        }
        let reach = self.offsets.last().map_or(0, |&last| last as usize + lanes);
        assert!(first + reach <= gap && self.bits <= 8 * K::BYTES && lanes <= CHUNK, "windows lie in their plane");
        let (mut kept, mut last_of_its_kind, mut count) = (wanted, zero, [zero; DIGITS]);
        self.candidates.reset(&self.offsets);
        for bit in (0..self.bits).rev() {
            let own = Bit { plane: self.planes[bit * gap + first..].as_ptr(), gap, kept };
            // SAFETY: the offsets ascend, so all lie within the reach that was checked, in this bit's plane and in the
            // one above, which exists unless this is the top.
            unsafe {
                match bit + 1 == self.bits {
                    true => self.candidates.zeros::<S, true>(simd, own, &mut count[..digits]),
                    false => self.candidates.zeros::<S, false>(simd, own, &mut count[..digits]),
                }
            }
            self.candidates.thin(simd, bit);
            let (mut borrow, mut minus_one) = (zero, !zero);
            for (count, &rank) in count[..digits].iter_mut().zip(&rank) {
                let differs = rank ^ *count;
                (*count, borrow) = (differs ^ borrow, (differs & *count) | (!differs & borrow));
                minus_one &= *count;
            }
            // Without a borrow the rank lies among the ones, and counts on from the first of them.
            for (rank, &difference) in rank[..digits].iter_mut().zip(&count) {
                *rank = (borrow & *rank) | (!borrow & difference);
            }
            (kept, last_of_its_kind) = (!borrow, last_of_its_kind | (borrow & minus_one));
            kept.store_slice(&mut self.found[bit * part + at..][..lanes]);
        }
        last_of_its_kind.store_slice(&mut self.found[8 * K::BYTES * part + at..][..lanes]);
    }
}

impl<K: Lanes> Selector<K> for Sliced<'_, K> {
    fn prepare(&mut self, &Keys { tile, keys, range: (low, high), .. }: &Keys<'_, K>) {
        let ((part, padded), gap) = (lengths(&self.geometry), self.planes.len() / (8 * K::BYTES));
        self.bits = (Key::wrapping_sub(high, low).widen() | 1).ilog2() as usize + 1;
        for plane in 0..tile.shape[0] + self.scene.plan.footprint.size[0] - 1 {
            let (keys, planes) = (&keys[plane * self.geometry.plane()..], &mut self.planes[plane * padded..]);
            stop::poll();
            let relative = move |key: K| Key::wrapping_sub(Ord::min(key, high), low);
            vectorized!(self.scene.cpu.level, slice((keys, part), relative, (planes, gap), self.bits, padded));
        }
    }

    fn select(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], queries: &mut [Query<K>]) -> Result<()> {
        let ((part, padded), Geometry { pitch, .. }) = (lengths(&self.geometry), self.geometry);
        let (cpu, shape, digits) = (self.scene.cpu, keys.tile.shape, self.offsets.len().ilog2() as usize + 1);
        for query in queries {
            vectorized!(cpu.level, slice((&query.ranks, part), |rank| rank, (&mut self.ranks, part), digits, part));
            for at in (0..part).step_by(CHUNK) {
                cpu.monitor.check()?;
                vectorized!(cpu.level, simd => self.select_chunk(simd, (counts, part), z * padded + at, at));
            }
            vectorized!(cpu.level, unslice(&self.found, self.bits, keys.range.0, &mut query.lows, part));
            if !self.scene.plan.method.picks_element() {
                vectorized!(cpu.level, simd => {
                    unslice(&self.found[8 * K::BYTES * part..], 1, K::ZERO, &mut self.distinct, part);
                    for y in 0..shape[1] {
                        self.successors(simd, &keys.keys[z * self.geometry.plane()..], query, y * pitch..y * pitch + shape[2]);
                    }
                });
            }
        }
        Ok(())
    }
}
