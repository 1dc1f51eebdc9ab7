//! The forest on the CPU. Each thread takes a band of rows, and then its links to the rows before.
//!
//! A row's runs have the first of its slots. Two runs in neighbouring rows are linked where one of them starts beside the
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
/// The fewest voxels that are worth a thread.
const LEAST_BAND: usize = 1 << 16;

pub(super) struct Forest<'a> {
    monitor: &'a Monitor,
    threads: usize,
    level: Level,
    block: Block,
    /// Each row's, with an empty one before and after.
    words: Vec<Word>,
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
        let mut forest =
            Self { monitor: session.monitor, threads, level, block, words: Vec::new(), pitch, band, count: 0 };
        let mut words = memory::zeros::<Word>(rows * pitch + 1);
        let parts = Vec::from_iter(words[1..].chunks_mut(band * pitch).map(Mutex::new));
        forest.in_bands(|number, rows| {
            let Block { input, dtype, rule, .. } = &forest.block;
            let mut part = parts[number].lock().expect("each band is taken once");
            for (row, words) in rows.zip(part.chunks_mut(pitch)) {
                stop::poll_row(row);
                // SAFETY: the caller vouches for the input.
                unsafe { pack_row(level, (input, *dtype), row, rule.runs(), words) };
            }
        })?;
        drop(parts);
        forest.words = words;

        forest.in_bands(|_, rows| {
            vectorized!(
                level,
                for row in rows.clone() {
                    stop::poll_row(row);
                    forest.runs(row).for_each(|run| forest.slot(run).store(run, Relaxed));
                    forest.link::<false>(row, rows.start..row);
                }
            );
        })?;
        forest.in_bands(|_, rows| {
            vectorized!(level, rows.clone().take(reach).for_each(|row| forest.link::<true>(row, 0..rows.start)));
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

    #[inline(always)]
    fn runs(&self, row: usize) -> Range<u32> {
        let first = (row * self.block.input.width) as u32;
        first..first + self.words(row).iter().map(|word| word.starts.count_ones()).sum::<u32>()
    }

    /// Calls `each` with every run of some rows.
    fn each_run(&self, rows: Range<usize>, mut each: impl FnMut(u32)) {
        vectorized!(
            self.level,
            for row in rows {
                stop::poll_row(row);
                self.runs(row).for_each(&mut each);
            }
        );
    }

    #[inline(always)]
    fn slot(&self, run: u32) -> &AtomicU32 {
        // SAFETY: a row has no more runs than voxels, and a parent is a run. So this is one of the block's slots, which are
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
        let (z, y) = (row / height % depth, row % height);
        for ([dz, dy], shifts) in self.block.rule.neighbours.earlier_rows() {
            let other = row.wrapping_add_signed(dz * height as isize + dy);
            if shifts != 0
                && z.wrapping_add_signed(dz) < depth
                && y.wrapping_add_signed(dy) < height
                && among.contains(&other)
            {
                self.link_rows::<SHARED>(row, other, shifts);
            }
        }
    }

    /// `shifts` has a bit for each offset along x that touches, from -1 on.
    #[inline(always)]
    fn link_rows<const SHARED: bool>(&self, row: usize, other: usize, shifts: u32) {
        let (width, has_centre) = (self.block.input.width, shifts & 2 != 0);
        // The slots of the latest runs that start before the word.
        let [mut own_run, mut other_run] = [row, other].map(|row| ((row * width) as u32).wrapping_sub(1));
        for (x, (own, its)) in (0..).step_by(64).zip(self.words(row).windows(3).zip(self.words(other).windows(3))) {
            let Word { inside, starts } = own[1];
            if inside != 0 {
                let left = |bits: Bits| bits(&its[1]) << 1 | bits(&its[0]) >> 63;
                let right = |words: &[Word], bits: Bits| bits(&words[1]) >> 1 | bits(&words[2]) << 63;
                let [is_inside, is_start, goes_on]: [Bits; 3] =
                    [|word| word.inside, |word| word.starts, |word| word.inside & !word.starts];
                // Beside a straight link, a slanted one is only needed between runs that meet at a corner.
                let mut links = [0; 3];
                links[0] =
                    left(is_inside) & if has_centre { starts & !goes_on(&its[1]) } else { starts | left(is_start) };
                links[1] = its[1].inside & (starts | its[1].starts);
                links[2] = if has_centre {
                    right(its, is_start) & !right(own, goes_on)
                } else {
                    right(its, is_inside) & (starts | right(its, is_start))
                };
                let its_starts = [left(is_start), its[1].starts, right(its, is_start)];
                let its_runs = [
                    other_run.wrapping_sub((its[0].starts >> 63) as u32),
                    other_run,
                    other_run.wrapping_add(its[1].starts as u32 & 1),
                ];
                for shift in [1, 0, 2] {
                    let mut links = if shifts >> shift & 1 != 0 { links[shift] & inside } else { 0 };
                    while links != 0 {
                        let (upto, at) = (through_lowest(links), x + links.trailing_zeros() as usize);
                        if !self.block.rule.needs_equal || self.value(row, at) == self.value(other, at + shift - 1) {
                            let its_run = its_runs[shift].wrapping_add((its_starts[shift] & upto).count_ones());
                            self.unite::<SHARED>(own_run.wrapping_add((starts & upto).count_ones()), its_run);
                        }
                        links &= links - 1;
                    }
                }
            }
            own_run = own_run.wrapping_add(starts.count_ones());
            other_run = other_run.wrapping_add(its[1].starts.count_ones());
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
        self.in_bands(|number, rows| {
            self.each_run(if number == 0 { 0..0 } else { rows }, |run| {
                let mut found = self.slot(run).load(Relaxed);
                while found & NUMBERED == 0 {
                    found = self.slot(found).load(Relaxed);
                }
                self.slot(run).store(found, Relaxed);
            });
        })?;
        Ok(before(counts.len()) as usize)
    }

    /// It goes backwards, so that no slot is painted over before it is read.
    ///
    /// # Safety
    /// `first` must be the row's writable place in the output.
    #[inline(always)]
    unsafe fn paint_row<K: Key>(&self, row: usize, first: *mut K, numbers: Option<&[u64]>) {
        let (width, mut stop, mut labels) = (self.block.input.width, self.runs(row).end, [K::ZERO; 65]);
        for (number, &Word { inside, starts }) in self.words(row)[1..self.pitch].iter().enumerate().rev() {
            let (count, goes_on) = (starts.count_ones() as usize, inside & !starts & 1 != 0);
            stop -= count as u32;
            for (place, label) in labels[..count + 1].iter_mut().enumerate().skip(usize::from(!goes_on)) {
                let own = (self.slot(stop + place as u32 - 1).load(Relaxed) & !NUMBERED) as usize;
                *label = K::truncate(numbers.map_or(own as u64, |numbers| numbers[own - 1]));
            }
            let (mut voxels, len) = ([K::ZERO; 128], (width - 64 * number).min(64));
            if count < 4 {
                // Each run is painted to the end, and then cleared from where it stops.
                let (mut edges, mut place) = (starts | inside ^ inside << 1, 0);
                while edges != 0 {
                    let x = edges.trailing_zeros() as usize % 64;
                    place += (starts >> x & 1) as usize;
                    voxels[x..x + 64].fill(if inside >> x & 1 != 0 { labels[place] } else { K::ZERO });
                    edges &= edges - 1;
                }
            } else {
                let mut place = 0;
                for (x, voxel) in voxels[..64].iter_mut().enumerate() {
                    place += (starts >> x & 1) as usize;
                    *voxel = labels[place.min(64)] & K::truncate((inside >> x & 1).wrapping_neg());
                }
            }
            // SAFETY: the caller vouches for the row, in which these voxels lie.
            unsafe {
                match len {
                    64 => first.add(64 * number).copy_from_nonoverlapping(voxels.as_ptr(), 64),
                    _ => first.add(64 * number).copy_from_nonoverlapping(voxels.as_ptr(), len),
                }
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
                let mut next = (row * width) as u32;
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
            vectorized!(
                self.level,
                for row in rows {
                    stop::poll_row(row);
                    let first = output.at(row, 0);
                    // SAFETY: the caller vouches for the rows, of which this one is this thread's, as are its slots.
                    unsafe {
                        match dtype.size() {
                            1 => self.paint_row::<u8>(row, first, numbers),
                            2 => self.paint_row::<u16>(row, first.cast(), numbers),
                            4 => self.paint_row::<u32>(row, first.cast(), numbers),
                            _ => self.paint_row::<u64>(row, first.cast(), numbers),
                        }
                    }
                }
            );
        })
    }
}
