//! The medians of the commonest windows, by networks that `build.rs` has written out, so that their values stay in
//! registers.

use fearless_simd::{Simd, SimdBase};

use crate::cpu::{Lanes, Level, Number, load_vector, store_vector, vectorized};
use crate::local::footprint::Footprint;

/// Where the windows of a network lie, and its results.
#[derive(Clone, Copy)]
pub(super) struct Stretch<K> {
    pub keys: *const K,
    /// The elements between neighbours in a window, along z, y and x.
    pub steps: [usize; 3],
    pub results: *mut K,
    /// The elements from one row of results to the next.
    pub pitch: usize,
    /// A multiple of every vector's length.
    pub columns: usize,
}

macro_rules! networks {
    ($($sides:tt, $rows:literal, $ranks:tt => $steps:block)*) => {
        /// The sides of each one's box, its rows, and the ranks that it selects in each.
        const KINDS: &[([usize; 3], usize, &[usize])] = &[$(($sides, $rows, &$ranks)),*];

        /// # Safety
        /// As for [`Compiled::run`].
        #[inline(always)]
        unsafe fn select<S: Simd, K: Lanes>(simd: S, Compiled { sides, rows }: Compiled, stretch: Stretch<K>) {
            let (Stretch { keys, steps, results, pitch, columns }, lanes) = (stretch, <K as Number>::Vector::<S>::LEN);
            $(for at in (0..if (sides, rows) == ($sides, $rows) { columns } else { 0 }).step_by(lanes) {
                macro_rules! load {
                    ($z:literal, $y:literal, $x:literal) => {{
                        let first = keys.wrapping_add(at + offset([$z, $y, $x], steps));
                        // SAFETY: the caller vouches for the windows.
                        unsafe { load_vector(simd, first) }
                    }};
                }
                macro_rules! store {
                    ($result:literal, $value:ident) => {
                        let first = results.wrapping_add(at + offset([0, $result, 0], [0, pitch, 0]));
                        // SAFETY: the caller vouches for the results.
                        unsafe { store_vector(simd, first, $value) }
                    };
                }
                $steps
            })*
        }
    };
}
include!(concat!(env!("OUT_DIR"), "/networks.rs"));

#[inline(always)]
pub(super) fn offset([z, y, x]: [usize; 3], steps: [usize; 3]) -> usize {
    z * steps[0] + y * steps[1] + x * steps[2]
}

/// One of those networks.
#[derive(Clone, Copy)]
pub(super) struct Compiled {
    sides: [usize; 3],
    rows: usize,
}

impl Compiled {
    /// The one that selects these `ranks` in so many `rows`, if there is one.
    pub fn find(footprint: &Footprint, rows: usize, ranks: &[usize]) -> Option<Self> {
        let sides = footprint.size;
        (footprint.is_box() && KINDS.contains(&(sides, rows, ranks))).then_some(Self { sides, rows })
    }

    /// The offset of its last voxel.
    pub fn reach(self, steps: [usize; 3]) -> usize {
        let [deep, high, wide] = self.sides;
        offset([deep - 1, high - 1 + self.rows - 1, wide - 1], steps)
    }

    /// # Safety
    /// In each of the columns, the windows of its rows must be readable, and their results writable.
    pub unsafe fn run<K: Lanes>(self, level: Level, stretch: Stretch<K>) {
        // SAFETY: the caller vouches for that.
        vectorized!(level, simd => unsafe { select(simd, self, stretch) });
    }
}
