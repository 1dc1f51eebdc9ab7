//! Rows of a volume as reals, on their way in and out.

use super::Rows;
use crate::cpu::floats::{self, Real};
use crate::cpu::{Level, memory, vectorized};
use crate::gaussian::headroom::SHRINK;
use crate::{Border, DType};

/// The kernels' three axes of an array in memory.
#[derive(Clone, Copy)]
pub(crate) struct Volume {
    pub first: *const u8,
    pub dtype: DType,
    pub shape: [usize; 3],
    /// In bytes.
    pub strides: [isize; 3],
    /// Whether its values are read times [`SHRINK`].
    pub is_shrunk: bool,
}

impl Volume {
    fn at(&self, index: [usize; 3]) -> *const u8 {
        self.first.wrapping_offset((0..3).map(|axis| index[axis] as isize * self.strides[axis]).sum())
    }

    /// A volume of its shape in which every voxel is 1.
    pub(super) fn ones(&self) -> Self {
        Self { first: &1u8, dtype: DType::U8, strides: [0; 3], is_shrunk: false, ..*self }
    }

    /// Fills `into` along x from `index` on.
    ///
    /// # Safety
    /// The volume must be readable, and have these elements.
    pub unsafe fn read<R: Real>(&self, level: Level, index: [usize; 3], into: &mut [R]) {
        let (first, stride) = (self.at(index), self.strides[2]);
        // SAFETY: the caller vouches for the elements.
        vectorized!(level, unsafe {
            if self.is_shrunk {
                floats::read_through(self.dtype, first, stride, into, |value| value * R::of(SHRINK));
            } else {
                floats::read(self.dtype, first, stride, into);
            }
        });
    }

    /// Stores `values` along x from `index` on. Integers are rounded and clipped, and have the bits `nan` for a NaN.
    /// Tells whether there was one.
    ///
    /// # Safety
    /// The volume must have these elements, and nothing else may use them.
    pub(super) unsafe fn write<R: Real>(&self, level: Level, index: [usize; 3], values: &[R], nan: u64) -> bool {
        macro_rules! store {
            ($t:ty, |$value:ident| $converted:expr) => {
                // With a constant stride, the loop becomes vector code.
                if self.strides[2] == size_of::<$t>() as isize {
                    store!($t, $value, $converted, size_of::<$t>() as isize)
                } else {
                    store!($t, $value, $converted, self.strides[2])
                }
            };
            ($t:ty, $value:ident, $converted:expr, $stride:expr) => {{
                // What the closure borrows would be read again after each store.
                let (first, stride, mut nans) = (self.at(index).cast_mut(), $stride, 0u32);
                for (i, &$value) in values.iter().enumerate() {
                    let converted: $t = $converted;
                    nans |= u32::from($value.is_nan());
                    // SAFETY: the caller vouches for the element.
                    unsafe { first.offset(i as isize * stride).cast::<$t>().write_unaligned(converted) };
                }
                nans != 0
            }};
        }
        macro_rules! short {
            ($t:ty) => {{
                let nan = nan as $t;
                store!($t, |value| {
                    // Adding this leaves the rounded integer in the lowest bits.
                    let magic = R::of(if size_of::<R>() == 4 { 12_582_912.0 } else { 6_755_399_441_055_744.0 });
                    let [least, most] = [<$t>::MIN, <$t>::MAX].map(|limit| R::of(limit.into()));
                    let raised = if value > least { value } else { least };
                    let whole = ((if raised < most { raised } else { most }) + magic).bits() as $t;
                    if value.is_nan() { nan } else { whole }
                })
            }};
        }
        macro_rules! long {
            ($t:ty) => {
                store!($t, |value| if value.is_nan() { nan as $t } else { value.to_f64().round_ties_even() as $t })
            };
        }
        vectorized!(
            level,
            match self.dtype {
                DType::U8 => short!(u8),
                DType::I8 => short!(i8),
                DType::U16 => short!(u16),
                DType::I16 => short!(i16),
                DType::U32 => long!(u32),
                DType::I32 => long!(i32),
                DType::U64 => long!(u64),
                DType::I64 => long!(i64),
                // Which NaN arithmetic gives depends on the order of its operands.
                DType::F32 => store!(f32, |value| if value.is_nan() { f32::NAN } else { value.to_f64() as f32 }),
                _ => store!(f64, |value| if value.is_nan() { f64::NAN } else { value.to_f64() }),
            }
        )
    }

    /// Its rows from `corner` on, if they are dense and aligned reals of this type.
    ///
    /// # Safety
    /// As for [`Rows::new`].
    pub(super) unsafe fn rows<R: Real>(&self, corner: [usize; 3]) -> Option<Rows<R>> {
        let (first, size, [z, y, x]) = (self.at(corner).cast::<R>().cast_mut(), size_of::<R>() as isize, self.strides);
        let is_plain = self.dtype == R::DTYPE && x == size && first.is_aligned();
        let steps = [z, y].map(|stride| usize::try_from(stride / size).ok().filter(|_| is_plain && stride % size == 0));
        // SAFETY: the caller vouches for the box.
        Some(unsafe { Rows::new(first, [steps[0]?, steps[1]?]) })
    }
}

/// Reads rows that may reach beyond the edges.
pub(crate) struct Reader {
    level: Level,
    border: Border,
    /// The corner of the box along z and y.
    corner: [usize; 2],
    /// Where the part within the volume starts in a row and in the volume, and its length.
    inside: [usize; 3],
    /// Each other place of a row, and the x that stands there.
    edges: Vec<(usize, Option<usize>)>,
}

impl Reader {
    /// For a box at `start` of this `width`, with `radius` more at each end of a row, in volumes of the width `whole`.
    pub fn new(level: Level, border: Border, start: [usize; 3], [width, radius, whole]: [usize; 3]) -> Self {
        let (first, stop) = (start[2].saturating_sub(radius), whole.min(start[2] + width + radius));
        let (skipped, left) = (first + radius - start[2], start[2] as isize - radius as isize);
        let edges = (0..skipped).chain(skipped + stop - first..width + 2 * radius);
        let edges = memory::collect(edges.map(|place| (place, border.map(left + place as isize, whole))));
        Self { level, border, corner: [start[0], start[1]], inside: [skipped, first, stop - first], edges }
    }

    /// Fills `into` with the row at `at` from the box's corner, and with `outside` where no voxel stands. Gives the
    /// place of the row after the next, to prefetch.
    ///
    /// # Safety
    /// The volume must be readable, and have the width that the reader was made for.
    pub unsafe fn read<R: Real>(&self, from: &Volume, at: [isize; 2], outside: R, into: &mut [R]) -> *const u8 {
        let map = |axis: usize| self.border.map(self.corner[axis] as isize + at[axis], from.shape[axis]);
        let (Some(z), Some(y)) = (map(0), map(1)) else {
            into.fill(outside);
            return from.first;
        };
        let [skipped, first, len] = self.inside;
        // SAFETY: the border maps every index into the volume.
        unsafe { from.read(self.level, [z, y, first], &mut into[skipped..][..len]) };
        for &(place, x) in &self.edges {
            match x {
                None => into[place] = outside,
                Some(x) if (first..first + len).contains(&x) => into[place] = into[skipped + x - first],
                // SAFETY: as above.
                Some(x) => unsafe { from.read(self.level, [z, y, x], &mut into[place..=place]) },
            }
        }
        from.at([z, y + 2, first])
    }
}
