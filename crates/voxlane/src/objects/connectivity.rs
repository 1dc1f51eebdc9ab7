//! Which voxels are neighbours.

use crate::{Error, Result};

/// Which of the voxels around one touch it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Connectivity {
    /// Those that differ along at most so many axes: 1 shares a face, 2 an edge, and 3 a corner.
    Within(usize),
    /// All.
    Full,
    /// The true ones among the 3, 9 or 27 elements of a structure, in C order. It must be symmetric about its centre.
    Structure(Vec<bool>),
}

/// A bit for each of the 27 offsets along z, y and x, in C order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Neighbours(pub u32);

fn offset(bit: usize) -> [isize; 3] {
    [bit / 9, bit / 3 % 3, bit % 3].map(|place| place as isize - 1)
}

impl Neighbours {
    /// In frames of `ndim` axes.
    pub fn new(connectivity: &Connectivity, ndim: usize) -> Result<Self> {
        let (count, refuse) = (3usize.pow(ndim as u32), |problem| Err(Error::argument("connectivity", problem)));
        let first = 13 - count / 2;
        let moved = |place: usize| offset(first + place).iter().filter(|&&step| step != 0).count();
        let touching = match connectivity {
            Connectivity::Full => vec![true; count],
            Connectivity::Within(most) if (1..=ndim).contains(most) => (0..count).map(|i| moved(i) <= *most).collect(),
            Connectivity::Within(most) => {
                return refuse(format!(
                    "{most} does not fit {ndim} axes; give 1 for faces alone, up to {ndim} for all"
                ));
            }
            Connectivity::Structure(set) if set.len() == count && set.iter().eq(set.iter().rev()) => set.clone(),
            Connectivity::Structure(_) => {
                return refuse(format!("the structure will not do; give a symmetric one of 3 along {ndim} axes"));
            }
        };
        Ok(Self(
            (0..count).filter(|&place| touching[place] && moved(place) > 0).map(|place| 1 << (first + place)).sum(),
        ))
    }

    /// In raster order.
    pub fn offsets(self) -> impl Iterator<Item = [isize; 3]> + Clone {
        (0..27).filter(move |bit| self.0 >> bit & 1 != 0).map(offset)
    }

    /// Whether every voxel around one in a volume touches it.
    pub fn are_all(self) -> bool {
        self.0.count_ones() == 26
    }

    pub fn has_x(self) -> bool {
        self.0 >> 12 & 1 != 0
    }

    /// The four rows before a voxel's own: their offsets along z and y, and a bit for each offset along x from -1 on.
    pub fn earlier_rows(self) -> [([isize; 2], u32); 4] {
        std::array::from_fn(|row| ([offset(3 * row)[0], offset(3 * row)[1]], self.0 >> (3 * row) & 7))
    }
}
