//! The part of an image that a preview shows of a mask.

use std::ops::Range;

use voxlane::{Options, Reduce, Result, Source, Stat};

/// The box around a mask with a margin, and the voxel at which the slices meet.
pub(crate) struct Zoom {
    pub(super) ranges: Vec<Range<usize>>,
    pub(super) centre: Vec<usize>,
}

impl Zoom {
    /// Each slice is the one with the most of the mask, which has the length 1 where it repeats along an image of this
    /// `shape`. None if it is empty.
    pub fn on(mask: &dyn Source, shape: &[usize], options: Options<'_>) -> Result<Option<Self>> {
        let (mut ranges, mut centre) =
            (Vec::from_iter(shape.iter().map(|&len| 0..len)), Vec::from_iter(shape.iter().map(|len| len / 2)));
        for axis in (0..shape.len()).filter(|&axis| mask.shape()[axis] != 1) {
            let others = Vec::from_iter((0..shape.len() as isize).filter(|&own| own != axis as isize));
            let counts = Reduce::new(&[Stat::Count]).axes(&others).mask(mask).options(options).run(mask)?;
            let counts = counts[0].as_slice::<i64>().expect("counts are i64");
            let filled = || (0..counts.len()).filter(|&at| counts[at] > 0);
            let Some((first, last)) = filled().next().zip(filled().next_back()) else { return Ok(None) };
            let margin = 2 + (last - first) / 4;
            ranges[axis] = first.saturating_sub(margin)..shape[axis].min(last + 1 + margin);
            centre[axis] = filled().max_by_key(|&at| (counts[at], !(2 * at).abs_diff(first + last))).unwrap_or(first);
        }
        Ok(Some(Self { ranges, centre }))
    }
}
