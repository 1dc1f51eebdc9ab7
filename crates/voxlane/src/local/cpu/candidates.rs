//! The voxels that may still hold the selected key, with a bit for each of a vector of windows.

use fearless_simd::{Simd, SimdBase, SimdMask};

use super::planes::CHUNK;
use crate::cpu::{Aligned, memory};

/// How many voxels are looked at to judge whether thinning pays.
const SAMPLE: usize = 16;

/// The bit being selected.
#[derive(Clone, Copy)]
pub(super) struct Bit<S: Simd> {
    pub plane: *const u8,
    /// From this plane to the one above.
    pub gap: usize,
    /// The bit above, of the keys being selected. At the top, the windows that are wanted.
    pub kept: S::u8s,
}

pub(super) struct Candidates {
    /// Where each lies in a bit plane.
    offsets: Vec<u32>,
    /// A vector for each, in the same order: the windows in which it is a candidate.
    alive: Aligned<u8>,
}

/// A full adder: adds two vectors to a digit, and gives the carry.
macro_rules! add {
    ($digit:expr, $a:expr, $b:expr) => {{
        let (a, b) = ($a, $b);
        let odd = $digit ^ a;
        let carry = (odd & b) | (!odd & a);
        $digit = odd ^ b;
        carry
    }};
}

/// Adds one vector to a number.
#[inline(always)]
fn increment<S: Simd>(digits: &mut [S::u8s], mut carry: S::u8s) {
    for digit in digits {
        (*digit, carry) = (*digit ^ carry, *digit & carry);
    }
}

#[inline(always)]
fn is_empty<S: Simd>(simd: S, windows: S::u8s) -> bool {
    windows.simd_eq(S::u8s::splat(simd, 0)).all_true()
}

impl Candidates {
    pub fn bytes(voxels: usize) -> usize {
        voxels * (CHUNK + size_of::<u32>())
    }

    pub fn new(voxels: usize) -> Self {
        Self { offsets: memory::with_capacity(voxels), alive: Aligned::zeros(voxels * CHUNK) }
    }

    /// Starts again with these voxels.
    pub fn reset(&mut self, offsets: &[u32]) {
        assert!(offsets.len() * CHUNK <= self.alive.len(), "each voxel has a vector");
        offsets.clone_into(&mut self.offsets);
    }

    /// Drops the voxels that no window keeps, if that saves about one of the `passes` to come. It costs half of one.
    #[inline(always)]
    pub fn thin<S: Simd>(&mut self, simd: S, passes: usize) {
        let (lanes, len) = (S::u8s::LEN, self.offsets.len());
        // With fewer voxels than windows, most are some window's result.
        if len < 8 * lanes || passes < 2 {
            return;
        }
        let mut empty = 0;
        for sample in 0..SAMPLE {
            let voxel = (2 * sample + 1) * len / (2 * SAMPLE);
            empty += usize::from(is_empty(simd, S::u8s::from_slice(simd, &self.alive[voxel * lanes..][..lanes])));
        }
        if empty * passes < SAMPLE || empty < SAMPLE / 4 {
            return;
        }
        let (offsets, alive, mut left) = (&mut self.offsets[..], &mut self.alive[..len * lanes], 0);
        for voxel in 0..len {
            // SAFETY: `left` is at most `voxel`, and there are `len` offsets and vectors.
            unsafe {
                let windows = S::u8s::from_slice(simd, alive.get_unchecked(voxel * lanes..(voxel + 1) * lanes));
                windows.store_slice(alive.get_unchecked_mut(left * lanes..(left + 1) * lanes));
                *offsets.get_unchecked_mut(left) = offsets[voxel];
                left += usize::from(!is_empty(simd, windows));
            }
        }
        self.offsets.truncate(left);
    }

    /// Counts those whose bit is 0, after ruling out those whose bit above differs. `count` needs at least four digits,
    /// and enough for all voxels.
    ///
    /// # Safety
    /// There must be a vector at each offset in the plane and, unless it is the `TOP`, in the one above. A vector must
    /// not exceed [`CHUNK`].
    #[inline(always)]
    pub unsafe fn zeros<S: Simd, const TOP: bool>(&mut self, simd: S, bit: Bit<S>, count: &mut [S::u8s]) {
        let (lanes, zero) = (S::u8s::LEN, S::u8s::splat(simd, 0));
        let (above, mut candidate) = (bit.plane.wrapping_add(bit.gap), self.alive.as_mut_ptr());
        macro_rules! one {
            ($offset:expr) => {
                // SAFETY: the caller vouches for the planes, and each offset takes the next vector.
                unsafe {
                    let load = |from: *const u8| std::slice::from_raw_parts(from, lanes);
                    // Both planes are read before the store, after which the offset would be read again.
                    let (own, mut alive) = (S::u8s::from_slice(simd, load(bit.plane.add($offset as usize))), bit.kept);
                    if !TOP {
                        let differs = S::u8s::from_slice(simd, load(above.add($offset as usize))) ^ bit.kept;
                        alive = S::u8s::from_slice(simd, load(candidate)) & !differs;
                    }
                    alive.store_slice(std::slice::from_raw_parts_mut(candidate, lanes));
                    candidate = candidate.add(lanes);
                    alive & !own
                }
            };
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
        let (rest, groups) = self.offsets.as_rchunks::<16>();
        let (singles, quads) = rest.as_rchunks::<4>();
        // Fewer than 16 come first, while nothing can carry out of the eights.
        for &offset in singles {
            twos |= add!(ones, one!(offset), zero);
        }
        for quad in quads {
            eights |= add!(fours, four!(quad, 0), zero);
        }
        // The sixteens wait until there are four, so that few carries run through all the high digits.
        let mut waiting = [zero; 4];
        for (number, group) in groups.iter().enumerate() {
            let first = add!(fours, four!(group, 0), four!(group, 4));
            let second = add!(fours, four!(group, 8), four!(group, 12));
            waiting[number % 4] = add!(eights, first, second);
            if number % 4 == 3 {
                let pairs = [add!(high[0], waiting[0], waiting[1]), add!(high[0], waiting[2], waiting[3])];
                let carry = add!(high[1], pairs[0], pairs[1]);
                increment::<S>(&mut high[2..], carry);
            }
        }
        for &carry in &waiting[..groups.len() % 4] {
            increment::<S>(high, carry);
        }
        low.copy_from_slice(&[ones, twos, fours, eights]);
    }
}
