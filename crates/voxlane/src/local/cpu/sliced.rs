//! Selection on bit planes, for hundreds of windows at once.
//!
//! The key at a rank is found bit by bit from the top: count the candidates whose bit is 0, compare the count with
//! the rank, and keep the half that holds it. Each bit of a vector belongs to another window, so counting is a tree of
//! full adders, and ranks and counts are binary numbers with a vector for each digit. That takes only and, or and
//! xor, which every vector level has. Keys are taken relative to the tile's lowest, so narrow data needs few bits.

use fearless_simd::{Simd, SimdBase};

use super::order::{Keys, Query, SLACK, Selector};
use super::planes::{CHUNK, slice, unslice};
use super::tiles::{Geometry, Scene};
use crate::Result;
use crate::array::key::Key;
use crate::cpu::{Aligned, vectorized};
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
    /// A vector for each voxel of the window: where it is still a candidate.
    candidates: Aligned<u8>,
    ranks: Aligned<u8>,
    /// The bits of the selected keys, and a last plane that says where the next rank has another key.
    found: Aligned<u8>,
    distinct: Aligned<K>,
}

impl<'a, K: Lanes> Sliced<'a, K> {
    pub fn bytes(plan: &Plan, geometry: &Geometry) -> usize {
        let ((part, padded), bits) = (lengths(geometry), 8 * K::BYTES);
        bits * (geometry.padded[0] * padded + CHUNK)
            + plan.footprint.count * (CHUNK + 8)
            + part * (DIGITS + 2 * bits + 1)
    }

    pub fn new(scene: &'a Scene<'a>, geometry: &Geometry) -> Self {
        let ((part, padded), bits, footprint) = (lengths(geometry), 8 * K::BYTES, &scene.plan.footprint);
        let offsets =
            |plane: usize| footprint.voxels().map(|[z, y, x]| (z * plane + y * geometry.pitch + x) as u32).collect();
        Self {
            scene,
            geometry: *geometry,
            planes: Aligned::zeros(bits * (geometry.padded[0] * padded + CHUNK)),
            bits,
            offsets: offsets(padded),
            key_offsets: offsets(geometry.plane()),
            candidates: Aligned::zeros(footprint.count * CHUNK),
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
            let keys = &keys[at..];
            let load = |offset: u32| K::Vector::<S>::from_slice(simd, &keys[offset as usize..][..lanes]) + inverse;
            for pair in self.key_offsets.chunks(2) {
                least = [least[0].min(load(pair[0])), least[1].min(load(pair[pair.len() - 1]))];
            }
            least[0].min(least[1]).store_slice(highs);
            for ((high, &low), &distinct) in highs.iter_mut().zip(lows).zip(distinct) {
                *high = if distinct != K::ZERO { Key::wrapping_sub(*high, !low) } else { low };
            }
        }
    }

    /// Selects for one vector of windows, which start `first` bytes into each bit and `at` bytes into the results.
    #[inline(always)]
    fn descend<S: Simd>(&mut self, simd: S, first: usize, at: usize) {
        let (lanes, part, gap) = (S::u8s::LEN, lengths(&self.geometry).0, self.planes.len() / (8 * K::BYTES));
        let digits = (self.offsets.len().ilog2() as usize + 1).max(4);
        let zero = S::u8s::splat(simd, 0);
        let mut rank = [zero; DIGITS];
        for (digit, rank) in rank[..digits].iter_mut().enumerate() {
            *rank = S::u8s::from_slice(simd, &self.ranks[digit * part + at..][..lanes]);
        }
        let reach = self.offsets.last().map_or(0, |&last| last as usize + lanes);
        assert!(first + reach <= gap && self.bits <= 8 * K::BYTES && lanes <= CHUNK, "windows lie in their plane");
        let (mut kept, mut last_of_its_kind, mut count) = (zero, zero, [zero; DIGITS]);
        for bit in (0..self.bits).rev() {
            let plane = self.planes[bit * gap + first..].as_ptr();
            let mut tally = Tally { simd, plane, gap, kept, candidates: self.candidates.as_mut_ptr() };
            // SAFETY: the offsets ascend, so all lie within the reach that was checked, in this bit's plane and in the
            // one above, which exists unless this is the top. There is a candidate of `CHUNK` bytes for each.
            unsafe {
                match bit + 1 == self.bits {
                    true => tally.zeros::<true>(&self.offsets, &mut count[..digits]),
                    false => tally.zeros::<false>(&self.offsets, &mut count[..digits]),
                }
            }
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

/// Counts the candidates whose bit is 0, after dropping those that the bit above ruled out.
struct Tally<S: Simd> {
    simd: S,
    plane: *const u8,
    /// From a bit's plane to the one above.
    gap: usize,
    /// The bit above, of the keys being selected.
    kept: S::u8s,
    candidates: *mut u8,
}

impl<S: Simd> Tally<S> {
    /// # Safety
    /// There must be a vector at each offset in the plane and, unless it is the `TOP`, in the one above; and a
    /// candidate for each offset.
    #[inline(always)]
    unsafe fn zeros<const TOP: bool>(&mut self, offsets: &[u32], count: &mut [S::u8s]) {
        let (simd, lanes) = (self.simd, S::u8s::LEN);
        let zero = S::u8s::splat(simd, 0);
        let (above, mut candidate) = (self.plane.wrapping_add(self.gap), self.candidates);
        macro_rules! one {
            ($offset:expr) => {
                // SAFETY: the caller vouches for the planes, and each offset takes the next candidate.
                unsafe {
                    let load = |from: *const u8| std::slice::from_raw_parts(from, lanes);
                    let mut alive = !zero;
                    if !TOP {
                        let differs = S::u8s::from_slice(simd, load(above.add($offset as usize))) ^ self.kept;
                        alive = S::u8s::from_slice(simd, load(candidate)) & !differs;
                    }
                    alive.store_slice(std::slice::from_raw_parts_mut(candidate, lanes));
                    candidate = candidate.add(lanes);
                    alive & !S::u8s::from_slice(simd, load(self.plane.add($offset as usize)))
                }
            };
        }
        // A full adder: adds two vectors to a digit, and gives the carry.
        macro_rules! add {
            ($digit:ident, $a:expr, $b:expr) => {{
                let (a, b) = ($a, $b);
                let odd = $digit ^ a;
                let carry = (odd & b) | (!odd & a);
                $digit = odd ^ b;
                carry
            }};
        }
        let (mut ones, mut twos, mut fours, mut eights) = (zero, zero, zero, zero);
        macro_rules! four {
            ($group:ident, $i:expr) => {{
                let first = add!(ones, one!($group[$i]), one!($group[$i + 1]));
                let second = add!(ones, one!($group[$i + 2]), one!($group[$i + 3]));
                add!(twos, first, second)
            }};
        }
        let (low, high) = count.split_at_mut(4);
        high.fill(zero);
        macro_rules! sixteens {
            ($carry:expr) => {{
                let mut carry = $carry;
                for digit in high.iter_mut() {
                    (*digit, carry) = (*digit ^ carry, *digit & carry);
                }
            }};
        }
        let (groups, rest) = offsets.as_chunks::<16>();
        let (quads, singles) = rest.as_chunks::<4>();
        // Fewer than 16 come first, while nothing can carry out of the eights.
        for &offset in singles {
            let carry = add!(ones, one!(offset), zero);
            twos |= carry;
        }
        for quad in quads {
            let carry = add!(fours, four!(quad, 0), zero);
            eights |= carry;
        }
        for group in groups {
            let first = add!(fours, four!(group, 0), four!(group, 4));
            let second = add!(fours, four!(group, 8), four!(group, 12));
            sixteens!(add!(eights, first, second));
        }
        low.copy_from_slice(&[ones, twos, fours, eights]);
    }
}

impl<K: Lanes> Selector<K> for Sliced<'_, K> {
    fn prepare(&mut self, &Keys { tile, keys, range: (low, high), .. }: &Keys<'_, K>) {
        let ((part, padded), gap) = (lengths(&self.geometry), self.planes.len() / (8 * K::BYTES));
        self.bits = (Key::wrapping_sub(high, low).widen() | 1).ilog2() as usize + 1;
        for plane in 0..tile.shape[0] + self.scene.plan.footprint.size[0] - 1 {
            let (keys, planes) = (&keys[plane * self.geometry.plane()..], &mut self.planes[plane * padded..]);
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
                let is_wanted = |i: usize| counts[i * part + at..][..CHUNK].iter().any(|&count| count != 0);
                if (0..8).any(is_wanted) {
                    vectorized!(cpu.level, simd => for at in (at..at + CHUNK).step_by(vector_bytes(simd)) {
                        self.descend(simd, z * padded + at, at);
                    });
                }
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

#[inline(always)]
fn vector_bytes<S: Simd>(_: S) -> usize {
    S::u8s::LEN
}
