//! How a card's threads and memory are dealt out to windows.

use crate::beads::measure::gpu_scratch;
use crate::cuda::Limits;
use crate::frames::plan::{Filter, Op, Plan};

/// What a kernel declares beside its images: the crew's partial results and histogram, and those of a team.
const STATIC_SHARED: usize = 10 << 10;
/// The fewest pixels that a thread takes of a window that does not fit on chip.
const PIXELS_EACH: usize = 16;

/// A pure function of the plan and the card.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub on_chip: bool,
    /// Whether Gaussians need no second image, which leaves room for more blocks.
    pub blurs_in_place: bool,
    pub threads: usize,
    /// Of a crew, and how many one multiprocessor should hold.
    pub blocks: usize,
    pub resident: usize,
    /// The floats of a crew's image, its second one or its blobs' forest or its maxima, and its scratch memory.
    pub floats: [usize; 3],
    /// Of a crew's table for the mode and the entropy.
    pub entries: usize,
}

impl Layout {
    pub fn new(plan: &Plan<'_>, limits: Limits) -> Self {
        let [height, width] = plan.size;
        let is_short = |op: &Op<'_>| match op {
            Op::Image(Filter::Gaussian(weights), _) => weights.len() <= 13 && height.max(width) <= 1024,
            _ => !matches!(op, Op::Image(filter, _) if filter.reads_neighbours()),
        };
        let blurs_in_place = plan.ops.iter().all(is_short);
        let floats = |on_chip: bool, threads: usize| {
            let image = height * if on_chip { width | 1 } else { width };
            // A brush leaves its result in the second image, so that either may hold the forest.
            let forest = plan.blobs().map_or(0, |_| if on_chip { 17 } else { 33 } * height * width.div_ceil(32) + 1);
            let forest = plan.peaks().map_or(forest, |_| plan.pixels() + 1);
            let scratch = |op: &Op<'_>| {
                let rings = |bins: usize| bins.next_multiple_of(4) + gpu_scratch(plan.size, bins, threads);
                match op {
                    Op::Centre { .. } | Op::Projections { .. } => rings(0),
                    Op::Image(Filter::Bandpass { .. }, _) => image,
                    Op::Radial { bins, .. } => rings(*bins),
                    _ => 0,
                }
            };
            let images = if plan.has_filters() && !(on_chip && blurs_in_place) {
                [image.max(forest); 2]
            } else {
                [image, forest]
            };
            [images[0], images[1], plan.ops.iter().map(scratch).max().unwrap_or(0)].map(|len| len.next_multiple_of(4))
        };
        let has_census = plan.ops.iter().any(|op| matches!(op, Op::Stats { spec, .. } if spec.has_census()));
        let entries = if has_census { (plan.pixels() * 3 / 2).next_power_of_two() } else { 0 };

        let bytes = |threads| 4 * floats(true, threads).iter().sum::<usize>();
        // The more blocks a multiprocessor holds, the less each needs to hide its waiting with threads of its own.
        for (threads, resident) in [(256, 4), (256, 3), (512, 2), (1024, 1)] {
            if resident * (bytes(threads) + STATIC_SHARED * threads / 1024 + 2048) <= limits.shared {
                return Self {
                    on_chip: true,
                    threads,
                    blocks: 1,
                    resident,
                    blurs_in_place,
                    floats: floats(true, threads),
                    entries,
                };
            }
        }
        let blocks = (plan.pixels() / (512 * PIXELS_EACH)).clamp(1, limits.multiprocessors.min(256));
        Self {
            on_chip: false,
            threads: 512,
            blocks,
            resident: 2,
            blurs_in_place: false,
            floats: floats(false, 512),
            entries,
        }
    }

    pub fn shared(&self) -> usize {
        if self.on_chip { 4 * self.floats.iter().sum::<usize>() } else { 0 }
    }

    /// A crew's bytes of global memory: for its images, for `crew.cuh`'s board, and for its census.
    pub fn global(&self) -> [usize; 3] {
        let images = 4 * self.floats.iter().sum::<usize>() - self.shared();
        let board = if self.blocks > 1 { 128 + 2048 * self.blocks } else { 0 };
        [images, board, if self.entries > 0 { 16 * (self.entries + 1) } else { 0 }]
    }
}
