//! What lies beyond the edges of an array. `cuda/border.cuh` mirrors this file.

use std::str::FromStr;

use crate::{Error, Result};

/// What a window finds outside the array. The pictures show the row `a b c d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Border {
    /// Nothing: the window holds fewer values.
    Drop,
    /// `b a | a b c d | d c`
    Reflect,
    /// `c b | a b c d | c b`
    Mirror,
    /// `a a | a b c d | d d`
    Nearest,
    /// `c d | a b c d | a b`
    Wrap,
    /// One given value.
    Constant,
}

impl Border {
    /// The element of an axis of `len` that stands at `index`, however far outside that is.
    #[inline(always)]
    pub(crate) fn map(self, index: isize, len: usize) -> Option<usize> {
        if (0..len as isize).contains(&index) { Some(index as usize) } else { self.map_outside(index, len as isize) }
    }

    fn map_outside(self, index: isize, len: isize) -> Option<usize> {
        let mapped = match self {
            Self::Drop | Self::Constant => return None,
            Self::Nearest => index.clamp(0, len - 1),
            Self::Wrap => index.rem_euclid(len),
            Self::Reflect => {
                let phase = index.rem_euclid(2 * len);
                phase.min(2 * len - 1 - phase)
            }
            Self::Mirror => {
                let phase = index.rem_euclid((2 * len - 2).max(1));
                phase.min(2 * len - 2 - phase)
            }
        };
        Some(mapped as usize)
    }
}

impl FromStr for Border {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let names = [
            ("drop", Self::Drop),
            ("reflect", Self::Reflect),
            ("mirror", Self::Mirror),
            ("nearest", Self::Nearest),
            ("wrap", Self::Wrap),
            ("constant", Self::Constant),
        ];
        crate::stat::choose("border", text, &names)
    }
}
