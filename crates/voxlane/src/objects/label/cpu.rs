//! The forest on the CPU. Each thread takes a band of rows, and then its links to the rows before.
//!
//! A band's runs have the last of its slots. Two runs in neighbouring rows are linked where one of them starts beside the
//! other, which a few operations find for 64 voxels at once.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{Block, Component};
use crate::array::Rows;
use crate::array::key::Key;
use crate::cpu::{Level, memory, stop, vectorized};
use crate::objects::bits::{Word, pack_row};
use crate::run::{Monitor, Session};
use crate::{DType, Result};

/// Marks a slot that has its component's number in place of a parent.
const NUMBERED: u32 = 1 << 31;
/// The words that are painted at a time.
const STROKE: usize = 16;
/// The fewest voxels that are worth a thread.
const LEAST_BAND: usize = 1 << 16;

pub(super) struct Forest<'a> {
    monitor: &'a Monitor,
    threads: usize,
    level: Level,
    block: Block,
    /// Each row's, with an empty one before and after.
    words: Vec<Word>,
    /// For each of those, the slot of the first run that starts in it or later. That of an empty one is its row's end.
    slots: Vec<u32>,
    /// The words from one row to the next.
    pitch: usize,
    /// The rows of a band.
    band: usize,
    count: usize,
}

type Bits = fn(&Word) -> u64;

/// The bits up to and with the lowest that is set.
#[inline(always)]
fn through_lowest(bits: u64) -> u64 {
    bits ^ (bits - 1)
}

impl<'a> Forest<'a> {
    /// # Safety
    /// The block's input and slots must be in the host's memory while it lives, and the slots its own.
    pub unsafe fn grow(session: &'a Session<'a>, level: Level, block: Block) -> Result<Self> {
        let ([depth, height, width], rows) = (block.sides, block.input.len());
        let (pitch, reach, threads) =
            (width.div_ceil(64) + 1, if depth > 1 { height + 1 } else { 1 }, session.engine.threads());
        let band = rows.div_ceil(if threads == 1 { 1 } else { 4 * threads }).max(2 * reach).max(LEAST_BAND / width);
        let mut forest = Self {
            monitor: session.monitor,
            threads,
            level,
            block,
            words: Vec::new(),
            slots: Vec::new(),
            pitch,
            band,
            count: 0,
        };
        let (mut words, mut slots) = (memory::zeros::<Word>(rows * pitch + 1), memory::zeros::<u32>(rows * pitch));
        let parts =
            Vec::from_iter(words[1..].chunks_mut(band * pitch).zip(slots.chunks_mut(band * pitch)).map(Mutex::new));
        forest.in_bands(|number, rows| {
            let Block { input, dtype, rule, .. } = &forest.block;
            let (words, slots) = &mut *parts[number].lock().expect("each band is taken once");
            let mut slot = (rows.end * width) as u32;
            for (row, words) in rows.zip(words.chunks_mut(pitch)) {
                stop::poll_row(row);
                // SAFETY: the caller vouches for the input.
                unsafe { pack_row(level, (input, *dtype), row, rule.runs(), words) };
            }
            vectorized!(
                level,
                for (word, own) in words.iter().zip(slots.iter_mut()).rev() {
                    slot -= word.starts.count_ones();
                    *own = slot;
                }
            );
        })?;
        drop(parts);
        (forest.words, forest.slots) = (words, slots);

        forest.in_bands(|_, rows| {
            forest.each_run(rows.clone(), |run| forest.slot(run).store(run, Relaxed));
            vectorized!(
                level,
                for row in rows.clone() {
                    stop::poll_row(row);
                    forest.link::<false>(row, rows.start..row);
                }
            );
        })?;
        forest.in_bands(|_, rows| {
            vectorized!(
                level,
                for row in rows.clone().take(reach) {
                    forest.link::<true>(row, 0..rows.start);
                }
            );
        })?;
        forest.count = forest.number()?;
        Ok(forest)
    }

    fn bands(&self) -> usize {
        self.block.input.len().div_ceil(self.band)
    }

    fn in_bands(&self, work: impl Fn(usize, Range<usize>) + Sync) -> Result<()> {
        let rows = |number: usize| number * self.band..self.block.input.len().min((number + 1) * self.band);
        self.monitor.share(
            self.threads.min(self.bands()),
            self.bands(),
            || (),
            |(), number| {
                work(number, rows(number));
                Ok(())
            },
        )
    }

    /// Those of a row, with the empty ones around them.
    #[inline(always)]
    fn words(&self, row: usize) -> &[Word] {
        &self.words[row * self.pitch..][..self.pitch + 1]
    }

    /// Those of some rows of one band.
    #[inline(always)]
    fn runs(&self, rows: Range<usize>) -> Range<u32> {
        self.slots[rows.start * self.pitch]..self.slots[rows.end * self.pitch - 1]
    }

    #[inline(always)]
    fn each_run(&self, rows: Range<usize>, mut each: impl FnMut(u32)) {
        let runs = self.runs(rows);
        stop::pieces(runs.len()).for_each(|piece| piece.for_each(|run| each(runs.start + run as u32)));
    }

    #[inline(always)]
    fn slot(&self, run: u32) -> &AtomicU32 {
        // SAFETY: a band has no more runs than voxels, and a parent is a run. So this is one of the block's slots, which are
        // aligned, and only used as atomics until they are painted.
        unsafe { AtomicU32::from_ptr((self.block.slots as *mut u32).add(run as usize)) }
    }

    /// Halves the path on the way. A slot that is no root's only ever gets another ancestor, so threads do no harm.
    #[inline(always)]
    fn root(&self, mut run: u32) -> u32 {
        loop {
            let parent = self.slot(run).load(Relaxed);
            let grandparent = self.slot(parent).load(Relaxed);
            if parent == grandparent {
                return parent;
            }
            self.slot(run).store(grandparent, Relaxed);
            run = grandparent;
        }
    }

    /// If the trees are `SHARED`, other threads join them meanwhile.
    #[inline(always)]
    fn unite<const SHARED: bool>(&self, mut a: u32, mut b: u32) {
        loop {
            (a, b) = (self.root(a), self.root(b));
            let (early, late) = (a.min(b), a.max(b));
            if !SHARED {
                return self.slot(late).store(early, Relaxed);
            }
            if a == b || self.slot(late).compare_exchange(late, early, Relaxed, Relaxed).is_ok() {
                return;
            }
        }
    }

    /// Joins the runs of a row to those of its neighbours that are `among` some earlier rows.
    #[inline(always)]
    fn link<const SHARED: bool>(&self, row: usize, among: Range<usize>) {
        let [depth, height, _] = self.block.sides;
        let (z, y, rule) = (row / height % depth, row % height, self.block.rule);
        let others = rule.neighbours.earlier_rows().map(|([dz, dy], shifts)| {
            let exists = z.wrapping_add_signed(dz) < depth && y.wrapping_add_signed(dy) < height;
            if exists { (row.wrapping_add_signed(dz * height as isize + dy), shifts) } else { (row, 0) }
        });
        // A voxel that touches the one below needs no other link, as that one touches all its earlier neighbours.
        let has_cover = rule.neighbours.are_all() && !rule.needs_equal && others[1].1 != 0;
        let others = others.map(|(other, shifts)| (other, if among.contains(&other) { shifts } else { 0 }));
        for (number, word) in self.words(row)[1..self.pitch].iter().enumerate() {
            if word.inside != 0 {
                let below = if has_cover { self.words(others[1].0)[number + 1].inside } else { 0 };
                self.link_words::<SHARED>(row, others[1], number, 0);
                self.link_words::<SHARED>(row, others[3], number, below);
                self.link_words::<SHARED>(row, others[0], number, below);
                self.link_words::<SHARED>(row, others[2], number, below);
            }
        }
    }

    /// Links a word of a row to another row. `shifts` has a bit for each offset along x that touches, from -1 on. Runs that meet
    /// at a `covered` voxel are left as they are.
    #[inline(always)]
    fn link_words<const SHARED: bool>(&self, row: usize, (other, shifts): (usize, u32), number: usize, covered: u64) {
        if shifts == 0 {
            return;
        }
        let (at, its_at, has_centre) = (row * self.pitch + number, other * self.pitch + number, shifts & 2 != 0);
        let (own, its) = (&self.words[at..at + 3], &self.words[its_at..its_at + 3]);
        let Word { inside, starts } = own[1];
        let left = |bits: Bits| bits(&its[1]) << 1 | bits(&its[0]) >> 63;
        let right = |words: &[Word], bits: Bits| bits(&words[1]) >> 1 | bits(&words[2]) << 63;
        let [is_inside, is_start, goes_on]: [Bits; 3] =
            [|word| word.inside, |word| word.starts, |word| word.inside & !word.starts];
        let (mut links, shared) = ([0; 3], inside & its[1].inside);
        // Beside a straight link, a slanted one is only needed between runs that meet at a corner.
        links[0] = left(is_inside) & if has_centre { starts & !goes_on(&its[1]) } else { starts | left(is_start) };
        links[2] = if has_centre {
            right(its, is_start) & !right(own, goes_on)
        } else {
            right(its, is_inside) & (starts | right(its, is_start))
        };
        // A carry from the start of an overlap comes out at its end unless a voxel is covered.
        let (carried, is_beyond) = (shared & !covered).overflowing_add(shared & !(shared << 1));
        let uncovered = (carried & !shared) >> 1 | u64::from(is_beyond) << 63;
        links[1] = if covered == 0 { shared & (starts | its[1].starts) } else { uncovered };
        let [to_left, straight, to_right] =
            [0, 1, 2].map(|shift| links[shift] & inside & !covered & u64::from(shifts >> shift & 1).wrapping_neg());
        if to_left | straight | to_right == 0 {
            return;
        }
        // The latest runs that start before the word.
        let (own_run, other_run) = (self.slots[at].wrapping_sub(1), self.slots[its_at].wrapping_sub(1));
        let its_starts = [left(is_start), its[1].starts, right(its, is_start)];
        let its_runs = [
            other_run.wrapping_sub((its[0].starts >> 63) as u32),
            other_run,
            other_run.wrapping_add(its[1].starts as u32 & 1),
        ];
        for (shift, mut links) in [(1, straight), (0, to_left), (2, to_right)] {
            while links != 0 {
                let (upto, x) = (through_lowest(links), 64 * number + links.trailing_zeros() as usize);
                if !self.block.rule.needs_equal || self.value(row, x) == self.value(other, x + shift - 1) {
                    let its_run = its_runs[shift].wrapping_add((its_starts[shift] & upto).count_ones());
                    self.unite::<SHARED>(own_run.wrapping_add((starts & upto).count_ones()), its_run);
                }
                links &= links - 1;
            }
        }
    }

    /// The bits of a voxel that is inside.
    #[inline(always)]
    fn value(&self, row: usize, x: usize) -> u64 {
        let place = self.block.input.at(row, x);
        // SAFETY: a bit is only set for a voxel of the input, whose type has this size.
        unsafe {
            match self.block.dtype.size() {
                1 => place.read().into(),
                2 => place.cast::<u16>().read_unaligned().into(),
                4 => place.cast::<u32>().read_unaligned().into(),
                _ => place.cast::<u64>().read_unaligned(),
            }
        }
    }

    /// Gives every run its component's number, and tells how many there are.
    fn number(&self) -> Result<usize> {
        let (counts, is_root) =
            (Vec::from_iter((0..self.bands()).map(|_| AtomicU32::new(0))), |run| self.slot(run).load(Relaxed) == run);
        self.in_bands(|number, rows| {
            let mut count = 0;
            self.each_run(rows, |run| count += u32::from(is_root(run)));
            counts[number].store(count, Relaxed);
        })?;
        let before = |band: usize| counts[..band].iter().map(|count| count.load(Relaxed)).sum::<u32>();
        self.in_bands(|number, rows| {
            let (mut count, first) = (before(number), (rows.start * self.block.input.width) as u32);
            self.each_run(rows, |run| {
                let parent = self.slot(run).load(Relaxed);
                count += u32::from(parent == run);
                // What an earlier run of the band has is a number, or a parent in an earlier band.
                let inherited = if parent >= first { self.slot(parent).load(Relaxed) } else { parent };
                self.slot(run).store(if parent == run { NUMBERED | count } else { inherited }, Relaxed);
            });
        })?;
        self.in_bands(|_, rows| {
            self.each_run(rows, |run| {
                let mut found = self.slot(run).load(Relaxed);
                while found & NUMBERED == 0 {
                    found = self.slot(found).load(Relaxed);
                }
                self.slot(run).store(found, Relaxed);
            });
        })?;
        Ok(before(counts.len()) as usize)
    }

    /// No slot is painted over before it is read, as there are never more runs left in a band than voxels.
    ///
    /// # Safety
    /// `output` must be the writable rows of the result, and these a band.
    #[inline(always)]
    unsafe fn paint_band<K: Key>(&self, rows: Range<usize>, output: &Rows, numbers: Option<&[u64]>) {
        // A run is painted beyond its end, and then cleared from where it stops.
        const BRUSH: usize = 16;
        let (mut voxels, mut next, mut label) =
            ([K::ZERO; 64 * STROKE + BRUSH], self.runs(rows.clone()).start, K::ZERO);
        for row in rows {
            stop::poll_row(row);
            for (first, words) in (0..).step_by(64 * STROKE).zip(self.words(row)[1..self.pitch].chunks(STROKE)) {
                for (x, &Word { inside, starts }) in (0..).step_by(64).zip(words) {
                    let own = &mut voxels[x..x + 64 + BRUSH];
                    own[..64].fill(K::ZERO);
                    let (mut firsts, mut lasts) = (starts | inside & 1, inside & !((inside & !starts) >> 1));
                    while firsts != 0 {
                        let (start, stop) =
                            (firsts.trailing_zeros() as usize % 64, lasts.trailing_zeros() as usize % 64 + 1);
                        if starts >> start & 1 != 0 {
                            let number = (self.slot(next).load(Relaxed) & !NUMBERED) as usize;
                            (label, next) =
                                (K::truncate(numbers.map_or(number as u64, |numbers| numbers[number - 1])), next + 1);
                        }
                        let mut from = start;
                        while from < stop {
                            own[from..from + BRUSH].fill(label);
                            from += BRUSH;
                        }
                        own[stop..stop + BRUSH].fill(K::ZERO);
                        (firsts, lasts) = (firsts & (firsts - 1), lasts & (lasts - 1));
                    }
                }
                let len = (output.width - first).min(64 * STROKE);
                // SAFETY: the caller vouches for the row, in which these voxels lie.
                unsafe { output.at(row, first).cast::<K>().copy_from_nonoverlapping(voxels.as_ptr(), len) };
            }
        }
    }
}

impl super::Forest for Forest<'_> {
    fn count(&self) -> Result<usize> {
        Ok(self.count)
    }

    fn components(&self) -> Result<Vec<Component>> {
        let (mut all, width) = (memory::zeros::<Component>(self.count), self.block.input.width);
        vectorized!(
            self.level,
            for row in 0..self.block.input.len() {
                stop::poll_row(row);
                let mut next = self.runs(row..row + 1).start;
                for (x, &Word { mut inside, starts }) in
                    (row * width..).step_by(64).zip(&self.words(row)[1..self.pitch])
                {
                    while inside != 0 {
                        let start = inside.trailing_zeros();
                        let len = 1 + ((inside & !starts) >> start >> 1).trailing_ones();
                        next += (starts >> start) as u32 & 1;
                        let own = &mut all[(self.slot(next - 1).load(Relaxed) & !NUMBERED) as usize - 1];
                        (own.not_first, own.size) = (own.not_first.max(!(x as u32 + start)), own.size + len);
                        inside &= u64::MAX << (start + len - 1) << 1;
                    }
                }
            }
        );
        Ok(all)
    }

    unsafe fn paint(&self, (output, dtype): (&Rows, DType), numbers: Option<&[u64]>) -> Result<()> {
        self.in_bands(|_, rows| {
            // SAFETY: the caller vouches for the rows, of which these are this thread's, as are their slots.
            vectorized!(self.level, unsafe {
                match dtype.size() {
                    1 => self.paint_band::<u8>(rows, output, numbers),
                    2 => self.paint_band::<u16>(rows, output, numbers),
                    4 => self.paint_band::<u32>(rows, output, numbers),
                    _ => self.paint_band::<u64>(rows, output, numbers),
                }
            });
        })
    }
}
