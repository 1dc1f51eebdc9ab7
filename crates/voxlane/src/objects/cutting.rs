//! Cuts a stack into blocks: several whole frames, or else parts of one.

use super::{LARGEST_BLOCK, Stack};
use crate::run::{Batch, Executor, Read, Region, Results, Tiling};

pub(super) struct Cutting {
    leading: Vec<usize>,
    /// The frames of a block.
    together: usize,
    /// The blocks of a frame.
    pub parts: Tiling,
}

/// Some frames that follow each other.
#[derive(Clone)]
pub(super) struct Frames {
    /// The number of the first.
    pub first: usize,
    /// Along the axes of the batch.
    pub region: Region,
}

/// What a job needs of its blocks.
pub(super) struct Needs<'a> {
    /// The smallest part of a frame. It is taken whatever the budget.
    pub least: Vec<usize>,
    /// The bytes of scratch memory for so many frames of a part of this shape.
    pub scratch: &'a dyn Fn(usize, &[usize]) -> usize,
}

impl Cutting {
    /// For a stack that has voxels. It claims the executor's buffers.
    pub fn new(stack: &Stack, executor: &mut Executor<'_>, results: &Results<'_, '_>, needs: Needs<'_>) -> Self {
        let voxels = |shape: &[usize]| shape.iter().product::<usize>();
        let each = executor.bytes_per_voxel(results);
        let frame = voxels(stack.frame()).saturating_mul(each);
        let least = if frame <= executor.session().budget.for_steps() { frame } else { voxels(&needs.least) * each };
        let room = executor.room(least, stack.voxels().saturating_mul(each));
        let scratch = executor.session().budget.scratch();
        let fits = |frames: usize, part: &[usize]| {
            let voxels = frames * voxels(part);
            voxels <= LARGEST_BLOCK && voxels * each <= room && (needs.scratch)(frames, part) <= scratch
        };
        let chunk = results.chunk().unwrap_or_else(|| executor.input(0).chunk());
        let parts = Tiling::fitting(stack.frame(), &chunk[stack.leading().len()..], &needs.least, |part| fits(1, part));
        let mut together = if parts.len() == 1 { stack.frames() } else { 1 };
        while together > 1 && !fits(together, &parts.tile) {
            together = together.div_ceil(2);
        }
        Self { leading: stack.leading().into(), together, parts }
    }

    pub fn batches(&self) -> impl Iterator<Item = Frames> + '_ {
        let frames = |Batch { first, start, shape }| Frames { first, region: Region { start, shape } };
        Batch::all(&self.leading, self.together).map(frames)
    }

    /// The blocks of some frames, in C order.
    pub fn blocks(&self, frames: &Region) -> impl Iterator<Item = Region> + use<'_> {
        let frames = frames.clone();
        self.parts.regions().map(move |part| frames.and(&part))
    }

    /// Every block, with the number of its first frame.
    pub fn all(&self) -> impl Iterator<Item = (usize, Region)> + '_ {
        self.batches().flat_map(|frames| self.blocks(&frames.region).map(move |block| (frames.first, block)))
    }
}

/// The same box of so many inputs.
pub(super) fn reads(block: &Region, inputs: usize) -> Vec<Read> {
    std::iter::repeat_n(block.clone(), inputs).enumerate().collect()
}
