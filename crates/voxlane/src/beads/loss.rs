//! Why a bead is lost.

/// The cause of a loss. The column `reason` has it as `u8`, and 0 where the bead is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u8)]
pub enum Loss {
    /// Its window crosses the frame's edge, or cannot follow it further.
    Edge = 1,
    /// Nothing round is there, or only something far fainter than the bead was.
    Absent,
    /// A pixel is not finite, or too many are hot.
    Pixels,
    /// It lies too far from its window's middle.
    Strayed,
    /// What is there is, or could be, another bead.
    Neighbour,
    /// It matches no depth of its calibration. Only `z` is NaN.
    Depth,
    /// The reference bead is lost. What that lacks is NaN.
    Reference,
}

impl Loss {
    /// The word for each code.
    pub const WORDS: [&str; 8] = ["", "edge", "absent", "pixels", "strayed", "neighbour", "depth", "reference"];
}

impl std::fmt::Display for Loss {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(Self::WORDS[*self as usize])
    }
}
