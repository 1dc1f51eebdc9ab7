//! Folds a long side along x at a fixed cost, in pieces as [`queue`](super::queue) does along y and z.
//!
//! Each step here needs the one before it, so this works on single elements.

use super::monoid::Monoid;

/// The rows of an arena to fold.
pub(super) struct Scan {
    pub side: usize,
    /// The place of a row's first element in its piece.
    pub phase: usize,
    /// The elements of a row with its halo.
    pub len: usize,
    /// The elements of each of the monoid's parts.
    pub part: usize,
}

impl Scan {
    /// Stores at `ends` the fold from each element of the row at `row` to the end of its piece. The row itself becomes the
    /// fold from the start of the piece, which a whole piece does not need: the identity stands for that.
    #[inline(always)]
    pub fn run<M: Monoid>(&self, arena: &mut [M::Part], row: usize, ends: usize) {
        let (part, identity) = (self.part, [bytemuck::Zeroable::zeroed(); 4]);
        assert!((M::PARTS - 1) * part + row.max(ends) + self.len <= arena.len(), "both rows lie in the arena");
        let arena = arena.as_mut_ptr();
        // SAFETY: both are given places in the rows that were just checked.
        let load = |at: usize| std::array::from_fn(|i| unsafe { arena.add(at + i % M::PARTS * part).read() });
        let store = |at: usize, value: [M::Part; 4]| {
            // SAFETY: as above.
            (0..M::PARTS).for_each(|i| unsafe { arena.add(at + i * part).write(value[i]) });
        };
        let (mut before, mut first, mut phase) = (0..0, 0, self.phase);
        while before.start < self.len {
            let stop = self.len.min(first + self.side - std::mem::take(&mut phase));
            let (mut start, mut end, both) = (identity, identity, before.len().min(stop - first));
            let mut backwards = |step: usize| {
                end = M::join_one(end, load(row + stop - 1 - step));
                store(ends + stop - 1 - step, end);
            };
            let mut forwards = |step: usize| {
                start = M::join_one(start, load(row + before.start + step));
                store(row + before.start + step, start);
            };
            // The starts of one piece run beside the ends of the next, as neither waits for the other.
            for step in 0..both {
                backwards(step);
                forwards(step);
            }
            (both..stop - first).for_each(backwards);
            (both..before.len()).for_each(forwards);
            if !before.is_empty() && (before.end < self.len || (self.len + self.phase).is_multiple_of(self.side)) {
                store(row + before.end - 1, identity);
            }
            (before, first) = (first..stop, stop);
        }
    }
}
