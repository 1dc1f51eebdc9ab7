//! Finds the runs, the zones and the dependences of a patch.

use fearless_simd::prelude::*;

use super::sizes::{Sizes, Task};
use super::{Average, LANES, PIECE, Patch, in_pieces};
use crate::cpu::{Grow, stop};

/// The levels of the vector at `at`.
#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, levels: &[u32], at: usize) -> S::u32s {
    S::u32s::from_slice(simd, &levels[at..][..S::u32s::LEN])
}

/// Two numbers for each of some places of a piece.
#[derive(Default)]
struct Found([Vec<u32>; 2]);

impl Found {
    /// Lists what `find` gives for each vector of the patch, wherever its second number is at least `least`, and lets `take`
    /// have the lists of each piece.
    #[inline(always)]
    fn list<S: Simd, T: ?Sized>(
        &mut self,
        simd: S,
        (span, least): (usize, u32),
        state: &mut T,
        find: impl Fn(&mut T, usize) -> [S::u32s; 2],
        take: impl Fn(&mut T, &[u32], &[u32]),
    ) {
        let ([firsts, seconds], lanes) = (&mut self.0, S::u32s::LEN);
        firsts.resize(PIECE + LANES, 0);
        seconds.resize(PIECE + LANES, 0);
        in_pieces(
            span,
            #[inline(always)]
            |start, end| {
                let mut len = 0;
                for at in (start..end).step_by(lanes) {
                    let [first, second] = find(state, at);
                    let is_kept = second.simd_ge(S::u32s::splat(simd, least));
                    first.compress(is_kept).store_slice(&mut firsts[len..][..lanes]);
                    second.compress(is_kept).store_slice(&mut seconds[len..][..lanes]);
                    len += is_kept.to_bitmask().count_ones() as usize;
                }
                take(state, &firsts[..len], &seconds[..len]);
            },
        );
    }
}

#[derive(Default)]
pub(super) struct Walker {
    found: Found,
    /// For each place, an earlier one of its zone or else itself; and the voxels that lead to it.
    parents: Vec<u32>,
    voxels: Vec<u32>,
}

impl Walker {
    #[inline(always)]
    pub fn runs<S: Simd>(&mut self, simd: S, task: &Task<'_>, sizes: &mut Sizes, merges: bool) -> [f64; 17] {
        let (patch, mut average, mut passes) = (&task.patch, Average::EMPTY, 0);
        let (zero, one, body) = (S::u32s::splat(simd, 0), S::u32s::splat(simd, 1), patch.from(0));
        for offset in patch.layout.directions(1, patch.open_axes()) {
            let (before, span) = (patch.from(-(offset as isize)), patch.layout.span());
            self.found.list(
                simd,
                (span - offset, 2),
                sizes,
                #[inline(always)]
                |_, at| {
                    let (own, mut length, mut next) = (load(simd, body, at), one, at + offset);
                    let mut goes_on = own.simd_eq(load(simd, body, next))
                        & !(own.simd_eq(load(simd, before, at)) | own.simd_eq(zero));
                    // Whether a vector has short runs cannot be predicted, so the first steps are taken anyway.
                    for step in 0.. {
                        if step >= 2 && !goes_on.any_true() {
                            break;
                        }
                        (length, next) = (length + goes_on.select(one, zero), span.min(next + offset));
                        goes_on &= own.simd_eq(load(simd, body, next));
                    }
                    [own, length]
                },
                #[inline(always)]
                |sizes, levels, lengths| sizes.add(patch, levels, lengths),
            );
            passes += 1;
            if !merges {
                average.add(sizes.features(simd, task, 1, true));
            }
        }
        // A lone voxel is one run.
        if merges || passes == 0 { sizes.features(simd, task, passes.max(1), true) } else { average.mean() }
    }

    #[inline(always)]
    pub fn dependences<S: Simd>(&mut self, simd: S, task: &Task<'_>, sizes: &mut Sizes) -> [f64; 17] {
        let (patch, zero, one) = (&task.patch, S::u32s::splat(simd, 0), S::u32s::splat(simd, 1));
        self.found.list(
            simd,
            (patch.layout.span(), 2),
            sizes,
            #[inline(always)]
            |_, at| {
                let (own, mut equal) = (load(simd, patch.from(0), at), one);
                for &offset in patch.neighbours {
                    equal += own.simd_eq(load(simd, patch.from(offset), at)).select(one, zero);
                }
                [own, own.simd_eq(zero).select(zero, equal)]
            },
            #[inline(always)]
            |sizes, levels, counts| sizes.add(patch, levels, counts),
        );
        sizes.features(simd, task, 1, false)
    }

    #[inline(always)]
    pub fn zones<S: Simd>(&mut self, simd: S, task: &Task<'_>, sizes: &mut Sizes) -> [f64; 17] {
        let (patch, span) = (&task.patch, task.patch.layout.span());
        self.join(simd, patch);
        let Self { found, parents, voxels } = self;
        voxels.clear();
        voxels.fit(span + LANES, 1);
        let (lanes, children) = (S::u32s::LEN, &mut found.0[0]);
        for start in (0..span).step_by(PIECE).rev() {
            stop::poll_after(span);
            let mut len = 0;
            for at in (start..span.min(start + PIECE)).step_by(lanes) {
                let places = places(simd, at);
                let is_child = !places.simd_eq(load(simd, parents, at));
                places.compress(is_child).store_slice(&mut children[len..][..lanes]);
                len += is_child.to_bitmask().count_ones() as usize;
            }
            for &at in children[..len].iter().rev() {
                voxels[parents[at as usize] as usize] += std::mem::take(&mut voxels[at as usize]);
            }
        }
        found.list(
            simd,
            (span, 2),
            sizes,
            #[inline(always)]
            |_, at| [load(simd, patch.from(0), at), load(simd, voxels, at)],
            #[inline(always)]
            |sizes, levels, counts| sizes.add(patch, levels, counts),
        );
        sizes.features(simd, task, 1, true)
    }

    /// Makes a tree of each zone. Vectors link each voxel to its first equal neighbour, and few have a further one to join.
    #[inline(always)]
    fn join<S: Simd>(&mut self, simd: S, patch: &Patch<'_>) {
        let (span, zero) = (patch.layout.span(), S::u32s::splat(simd, 0));
        self.parents.fit(span + LANES, 0);
        let offsets = EARLIER.map(|step| patch.layout.offset(step));
        self.found.list(
            simd,
            (span, 1),
            &mut self.parents[..],
            #[inline(always)]
            |parents, at| {
                let (own, mut equal, mut first) = (load(simd, patch.from(0), at), zero, [zero; 2]);
                for bit in (0..EARLIER.len()).rev() {
                    let Some(offset) = offsets[bit] else { continue };
                    let is_equal = own.simd_eq(load(simd, patch.from(offset), at));
                    equal |= is_equal.select(S::u32s::splat(simd, 1 << bit), zero);
                    first[0] = is_equal.select(S::u32s::splat(simd, offset as u32), first[0]);
                    first[1] = is_equal.select(S::u32s::splat(simd, TOUCHING[bit]), first[1]);
                }
                let (places, is_outside) = (places(simd, at), own.simd_eq(zero));
                (places + is_outside.select(zero, first[0])).store_slice(&mut parents[at..][..S::u32s::LEN]);
                [places, is_outside.select(zero, equal & !first[1])]
            },
            #[inline(always)]
            |parents, places, links| {
                for (&at, &links) in places.iter().zip(links) {
                    let (mut links, mut own) = (links, root(parents, at));
                    while links != 0 {
                        let bit = links.trailing_zeros() as usize;
                        let other = root(parents, at.wrapping_add_signed(offsets[bit].unwrap_or(0) as i32));
                        (parents[own.max(other) as usize], own) = (own.min(other), own.min(other));
                        links &= !TOUCHING[bit];
                    }
                }
            },
        );
    }
}

/// Those of the vector at `at`.
#[inline(always)]
fn places<S: Simd>(simd: S, at: usize) -> S::u32s {
    S::u32s::from_fn(simd, |lane| lane as u32) + at as u32
}

#[inline(always)]
fn root(parents: &mut [u32], mut at: u32) -> u32 {
    loop {
        let parent = parents[at as usize];
        let above = parents[parent as usize];
        if above == parent {
            return parent;
        }
        (parents[at as usize], at) = (above, above);
    }
}

/// The neighbours that come before a voxel, those first that touch most of the others.
const EARLIER: [[i32; 3]; 13] = [
    [-1, 0, 0],
    [0, -1, 0],
    [-1, -1, 0],
    [0, 0, -1],
    [-1, 0, -1],
    [-1, 0, 1],
    [-1, 1, 0],
    [0, -1, -1],
    [0, -1, 1],
    [-1, -1, -1],
    [-1, -1, 1],
    [-1, 1, -1],
    [-1, 1, 1],
];

/// For each, a bit for itself and for those that it touches. If they have one level, they are joined already.
const TOUCHING: [u32; 13] = {
    let (mut all, mut pair) = ([0; 13], 0);
    while pair < 13 * 13 {
        let (a, b) = (EARLIER[pair / 13], EARLIER[pair % 13]);
        all[pair / 13] |= (((a[1] - b[1]).abs() < 2 && (a[2] - b[2]).abs() < 2) as u32) << (pair % 13);
        pair += 1;
    }
    all
};
