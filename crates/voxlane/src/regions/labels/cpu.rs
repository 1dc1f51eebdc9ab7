//! Labels on the CPU. Both passes work on runs of equal labels along the rows.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fearless_simd::{Simd, SimdBase, SimdMask};
use foldhash::fast::FixedState;
use rayon::prelude::*;

use super::segments::{Axes, Block, Segments};
use crate::array::key::Key;
use crate::array::{MaskRule, label_of};
use crate::cpu::{Grow, Lanes, Level, memory, stop, threads, vectorized};
use crate::regions::feature::{Detail, PAIRS};
use crate::run::{Monitor, Resident};
use crate::{DType, MAX_AXES, Result};

/// The voxels that a thread takes at a time.
const CHUNK: usize = 1 << 17;
/// The longest stretch of a row whose runs are found at once.
const STRETCH: usize = 1024;

/// Numbers by label: a list for small labels, and a hash table for the rest.
#[derive(Default)]
pub(super) struct Numbering {
    small: Vec<u32>,
    large: HashMap<u64, u32, FixedState>,
}

impl Numbering {
    const SMALL: u64 = 1 << 21;

    #[inline(always)]
    pub fn get(&self, label: u64) -> Option<usize> {
        let number = if label < Self::SMALL { self.small.get(label as usize) } else { self.large.get(&label) };
        number.and_then(|number| (*number as usize).checked_sub(1))
    }

    pub fn insert(&mut self, label: u64, number: usize) {
        if label >= Self::SMALL {
            memory::make_room_in(&mut self.large);
            self.large.insert(label, number as u32 + 1);
            return;
        }
        self.small.fit(self.small.len().max((label as usize + 1).next_power_of_two()), 0);
        self.small[label as usize] = number as u32 + 1;
    }
}

/// Voxels with one label, other than 0, in a stretch.
#[derive(Clone, Copy)]
struct Run {
    label: u64,
    offset: u32,
    len: u32,
}

/// A float that is no label: the number of its voxel, and its bits.
pub(super) type Fault = (usize, u64);

/// The labels of a block.
#[derive(Clone, Copy)]
struct Rows {
    address: u64,
    dtype: DType,
    axes: Axes,
    level: Level,
}

impl Rows {
    /// Calls `each` with the index of every stretch among these voxels, and its runs.
    fn walk(&self, voxels: Range<usize>, mut each: impl FnMut(&[usize; MAX_AXES], &[Run])) -> Result<(), Fault> {
        let (axes, last) = (&self.axes.all[..self.axes.ndim], self.axes.ndim - 1);
        let (mut at, mut rest, mut number) = ([0; MAX_AXES], voxels.start, voxels.start);
        for (at, axis) in at.iter_mut().zip(axes).rev() {
            (*at, rest) = (rest % axis.len, rest / axis.len);
        }
        let (mut runs, mut words) = ([Run { label: 0, offset: 0, len: 0 }; STRETCH], [0u64; STRETCH + 72]);
        let find = match self.dtype.size() {
            1 => Self::find::<u8>,
            2 => Self::find::<u16>,
            4 => Self::find::<u32>,
            _ => Self::find::<u64>,
        };
        while number < voxels.end {
            let len = (axes[last].len - at[last]).min(voxels.end - number).min(STRETCH);
            let offset: isize = axes.iter().zip(at).map(|(axis, at)| axis.label * at as isize).sum();
            let found = find(self, self.address.wrapping_add(offset as u64), len, &mut words, &mut runs);
            each(&at, &runs[..found.map_err(|(offset, bits)| (number + offset, bits))?]);
            (number, at[last]) = (number + len, at[last] + len);
            for axis in (1..=last).rev() {
                if at[axis] == axes[axis].len {
                    (at[axis], at[axis - 1]) = (0, at[axis - 1] + 1);
                }
            }
        }
        Ok(())
    }

    /// Stores the runs of the `len` labels at `address`, and gives their number.
    fn find<K: Lanes>(&self, address: u64, len: usize, words: &mut [u64], runs: &mut [Run]) -> Result<usize, Fault> {
        #[inline(always)]
        fn split<S: Simd, K: Lanes>(
            simd: S,
            dtype: DType,
            bits: &[K],
            len: usize,
            runs: &mut [Run],
        ) -> Result<usize, Fault> {
            let (lanes, mut start, mut count) = (K::Keys::<S>::LEN, 0, 0);
            let vector = |at: usize| K::Keys::<S>::from_slice(simd, &bits[at..][..lanes]);
            for first in (0..len).step_by(64) {
                let mut ends = 0;
                for lane in (0..64).step_by(lanes) {
                    ends |= vector(first + lane).simd_ne(vector(first + lane + 1)).to_bitmask() << lane;
                }
                ends &= u64::MAX >> (first + 64).saturating_sub(len);
                while ends != 0 {
                    let end = first + ends.trailing_zeros() as usize + 1;
                    let label = label_of(dtype, bits[start]).ok_or((start, bits[start].widen()))?;
                    runs[count] = Run { label, offset: start as u32, len: (end - start) as u32 };
                    (start, count, ends) = (end, count + usize::from(label != 0), ends & (ends - 1));
                }
            }
            Ok(count)
        }
        let (bits, stride): (&mut [K], _) = (bytemuck::cast_slice_mut(words), self.axes.all[self.axes.ndim - 1].label);
        // SAFETY: these are `len` labels along a row of the block.
        unsafe { copy_run::<K>(address, stride, bits[..len].as_mut_ptr(), len) };
        bits[len] = !bits[len - 1];
        vectorized!(self.level, simd => split(simd, self.dtype, bits, len, runs))
    }
}

/// Copies `len` elements that lie `stride` bytes apart.
///
/// # Safety
/// They must be readable, and as many writable at `into`.
#[inline(always)]
unsafe fn copy_run<K: Copy>(from: u64, stride: isize, into: *mut K, len: usize) {
    let from = from as *const u8;
    // SAFETY: the caller vouches for both.
    unsafe {
        if stride == size_of::<K>() as isize && len > 4 {
            into.cast::<u8>().copy_from_nonoverlapping(from, len * size_of::<K>());
        } else {
            (0..len).for_each(|i| into.add(i).write(from.offset(i as isize * stride).cast::<K>().read_unaligned()));
        }
    }
}

/// Runs `work` on every thread that is worth it. Each gets the chunks of so many voxels that no other has taken.
fn on_threads<T: Send>(
    voxels: usize,
    monitor: &Monitor,
    work: impl Fn(&mut dyn Iterator<Item = Range<usize>>) -> T + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let run = |_| {
        let starts = std::iter::repeat_with(|| next.fetch_add(CHUNK, Relaxed));
        work(
            &mut starts
                .take_while(|&start| start < voxels && monitor.check().is_ok())
                .map(|start| start..voxels.min(start + CHUNK)),
        )
    };
    let results = match voxels.div_ceil(CHUNK) {
        0 | 1 => vec![run(0)],
        chunks => threads::in_pool(|| (0..chunks.min(rayon::current_num_threads())).into_par_iter().map(run).collect()),
    };
    monitor.check().map(|()| results)
}

/// The block's [inventory](super::inventory), or its first fault.
pub(super) fn inventory(
    labels: &Resident<'_>,
    detail: Detail,
    level: Level,
    monitor: &Monitor,
) -> Result<Result<Vec<u64>, Fault>> {
    let rows = Rows {
        address: labels.address,
        dtype: labels.layout.dtype,
        axes: Axes::of_labels(labels, detail > Detail::Count),
        level,
    };
    let ([ndim, _], words) = (detail.sizes(rows.axes.ndim), detail.words(rows.axes.ndim));
    let parts = on_threads(rows.axes.voxels(), monitor, |mut chunks| {
        let (mut numbering, mut entries) = (Numbering::default(), Vec::new());
        let mut add = |at: &[usize; MAX_AXES], runs: &[Run]| {
            for run in runs {
                let number = numbering.get(run.label).unwrap_or_else(|| {
                    let number = entries.len() / words;
                    numbering.insert(run.label, number);
                    entries.add_all(std::iter::once(run.label).chain(std::iter::repeat_n(0, words - 1)));
                    number
                });
                let (entry, len) = (&mut entries[number * words + 1..][..words - 1], u64::from(run.len));
                entry[0] += len;
                let (extents, products) = entry[1..].split_at_mut(3 * ndim);
                // Along an axis, the run's first index, and how far it reaches beyond that.
                let along = |axis: usize| {
                    if axis + 1 == ndim {
                        (at[axis] as u64 + u64::from(run.offset), len - 1)
                    } else {
                        (at[axis] as u64, 0)
                    }
                };
                for (axis, own) in extents.chunks_exact_mut(3).enumerate() {
                    let (first, reach) = along(axis);
                    (own[0], own[1], own[2]) =
                        (own[0] + (2 * first + reach) * len / 2, own[1].max(!first), own[2].max(first + reach));
                }
                for (own, pair) in products.iter_mut().zip(PAIRS) {
                    let [(a, a_reach), (b, b_reach)] = pair.map(along);
                    *own += a * b * len
                        + (a * b_reach + b * a_reach) * len / 2
                        + a_reach.min(b_reach) * len * (2 * len - 1) / 6;
                }
            }
        };
        (&mut chunks).try_for_each(|chunk| rows.walk(chunk, &mut add)).map(|()| entries)
    })?;
    let fault = parts.iter().filter_map(|part| part.as_ref().err()).min().copied();
    Ok(fault.map_or_else(|| Ok(memory::concat(parts.into_iter().flatten())), Err))
}

/// Where the next value of each segment goes.
pub(super) struct Cursors<'a> {
    numbering: Numbering,
    next: Vec<AtomicUsize>,
    ends: &'a [usize],
    level: Level,
}

/// A run of one segment's values in a chunk.
#[derive(Clone, Copy)]
struct Move {
    /// The segment, until its place there is known.
    to: usize,
    offset: u32,
    len: u32,
}

impl<'a> Cursors<'a> {
    pub fn new(labels: &[u64], ends: &'a [usize], level: Level) -> Self {
        let mut numbering = Numbering::default();
        for (number, &label) in labels.iter().enumerate() {
            stop::poll_at(number);
            numbering.insert(label, number);
        }
        Self { numbering, next: memory::collect(ends[..labels.len()].iter().map(|&start| start.into())), ends, level }
    }

    pub fn are_at_ends(&self) -> bool {
        self.next.iter().map(|next| next.load(Relaxed)).eq(self.ends[1..].iter().copied())
    }

    pub fn gather(&self, block: &Block<'_>, into: &Segments, monitor: &Monitor) -> Result<()> {
        assert!(self.ends[self.next.len()] <= into.len, "the segments lie within the buffer");
        let rows = Rows {
            address: block.labels.address,
            dtype: block.labels.layout.dtype,
            axes: block.axes(),
            level: self.level,
        };
        let copier = Copier {
            axes: rows.axes,
            first_index: block.first_index(),
            frames: block.frames(),
            addresses: into.addresses,
            len: into.len,
        };
        let mask = block.mask.as_ref().map(|mask| mask.layout.dtype);
        let copy = match block.data.layout.dtype.size() {
            1 => Copier::copy::<u8>,
            2 => Copier::copy::<u16>,
            4 => Copier::copy::<u32>,
            _ => Copier::copy::<u64>,
        };
        let work = |chunks: &mut dyn Iterator<Item = Range<usize>>| {
            // By segment: the values in the chunk, and then where they go.
            let (mut places, mut touched) = (memory::zeros::<usize>(self.next.len()), Vec::new());
            let (mut stretches, mut moves) = (Vec::new(), Vec::new());
            for chunk in chunks {
                let walked = rows.walk(chunk, |at, runs| {
                    for (run, to) in runs.iter().filter_map(|run| Some((run, self.numbering.get(run.label)?))) {
                        if places[to] == 0 {
                            touched.add(to);
                        }
                        places[to] += run.len as usize;
                        moves.add(Move { to, offset: run.offset, len: run.len });
                    }
                    stretches.add((*at, moves.len()));
                });
                // One reservation a chunk keeps threads from sharing cursors and cache lines.
                let has_room = touched.iter().all(|&to| {
                    let len = places[to];
                    places[to] = self.next[to].fetch_add(len, Relaxed);
                    places[to] + len <= self.ends[to + 1]
                });
                if walked.is_err() || !has_room {
                    return;
                }
                for run in &mut moves {
                    let place = &mut places[run.to];
                    (run.to, *place) = (*place, *place + run.len as usize);
                }
                // SAFETY: the runs lie in the block, and their places within segments that this thread has reserved.
                unsafe { copy(&copier, mask, &stretches, &moves) };
                touched.drain(..).for_each(|to| places[to] = 0);
                stretches.clear();
                moves.clear();
            }
        };
        on_threads(rows.axes.voxels(), monitor, work).map(drop)
    }
}

/// Copies runs of a block into segments.
struct Copier {
    axes: Axes,
    first_index: usize,
    frames: Vec<[u64; 2]>,
    addresses: [u64; 3],
    len: usize,
}

impl Copier {
    /// Each stretch has its index, and the end of its moves.
    ///
    /// # Safety
    /// The runs must lie within the block, and their places within the segments and be this thread's alone.
    unsafe fn copy<K: Key>(&self, mask: Option<DType>, stretches: &[([usize; MAX_AXES], usize)], moves: &[Move]) {
        let (axes, [data, flags, indices]) = (&self.axes.all[..self.axes.ndim], self.addresses);
        let row = axes[axes.len() - 1];
        for (frame, &[from, mask_from]) in self.frames.iter().enumerate() {
            let mut first = 0;
            for (at, end) in stretches {
                let runs = &moves[std::mem::replace(&mut first, *end)..*end];
                let offset = |stride: fn(&super::segments::LabelAxis) -> isize| {
                    axes.iter().zip(at).map(|(axis, &at)| stride(axis) * at as isize).sum::<isize>()
                };
                let along = |start: isize, stride: isize, i: u32| (start + stride * i as isize) as u64;
                let start = offset(|axis| axis.data);
                // SAFETY: the caller vouches for the runs and their places, and each frame has `len` of those.
                unsafe {
                    for run in runs {
                        let into = (data as *mut K).add(frame * self.len + run.to);
                        copy_run(
                            from.wrapping_add(along(start, row.data, run.offset)),
                            row.data,
                            into,
                            run.len as usize,
                        );
                    }
                    let voxels =
                        || runs.iter().flat_map(|run| (0..run.len).map(|i| (run.offset + i, run.to + i as usize)));
                    if let Some(dtype) = mask {
                        let start = offset(|axis| axis.mask);
                        voxels().for_each(|(i, to)| {
                            let is_set = is_set(dtype, mask_from.wrapping_add(along(start, row.mask, i)));
                            (flags as *mut bool).add(frame * self.len + to).write(is_set);
                        });
                    }
                    if indices != 0 && frame == 0 {
                        let start = self.first_index as isize + offset(|axis| axis.weight as isize);
                        voxels().for_each(|(i, to)| {
                            (indices as *mut u64).add(to).write(along(start, row.weight as isize, i))
                        });
                    }
                }
            }
        }
    }
}

/// Whether the element of a mask at `address`, which must be readable, is set.
#[inline(always)]
unsafe fn is_set(dtype: DType, address: u64) -> bool {
    let rule = MaskRule::new(dtype);
    // SAFETY: the caller vouches for the element.
    unsafe {
        match dtype.size() {
            1 => rule.is_set((address as *const u8).read()),
            2 => rule.is_set((address as *const u16).read_unaligned()),
            4 => rule.is_set((address as *const u32).read_unaligned()),
            _ => rule.is_set((address as *const u64).read_unaligned()),
        }
    }
}
