//! The watershed on the CPU, with a queue. The threads take different pieces of the mask.

use super::Flood;
use super::markers::{Markers, Seed, no_label};
use crate::array::key::Key;
use crate::array::{Rows, label_of};
use crate::cpu::{Grow, Level, memory, prefetch, stop};
use crate::objects::bits::{Runs, Word, pack_row};
use crate::objects::label::{Rule, label_block};
use crate::objects::rows_of;
use crate::run::{Resident, Room, Session};
use crate::{DType, Result, Scalar};

/// A voxel that the water has reached.
#[derive(Clone, Copy)]
struct Entry<K> {
    key: K,
    voxel: u32,
    label: i32,
}

/// Gives out entries by rising keys, as long as none is added below the latest. An entry waits by the highest byte in which its
/// key differs from that, and moves to a lower byte's bucket when its own comes up.
struct Queue<K> {
    latest: u64,
    buckets: Vec<Vec<Entry<K>>>,
    /// A bit for each bucket that has entries.
    filled: [u64; 32],
}

impl<K: Key> Queue<K> {
    fn new() -> Self {
        Self { latest: 0, buckets: (0..256 * K::BYTES).map(|_| Vec::new()).collect(), filled: [0; 32] }
    }

    #[inline(always)]
    fn push(&mut self, entry: Entry<K>) {
        let byte = ((entry.key.widen() ^ self.latest) | 1).ilog2() as usize / 8;
        let bucket = 256 * byte + (entry.key.widen() >> (8 * byte)) as u8 as usize;
        self.buckets[bucket].add(entry);
        self.filled[bucket / 64 % 32] |= 1 << (bucket % 64);
    }

    /// Moves the entries with the least key to `into`, which is empty. `expect` is shown some that come soon.
    #[inline(always)]
    fn pop(&mut self, into: &mut Vec<Entry<K>>, expect: impl Fn(u32)) -> bool {
        while let Some(word) = self.filled[..4 * K::BYTES].iter().position(|&bits| bits != 0) {
            let bucket = 64 * word + self.filled[word].trailing_zeros() as usize;
            self.filled[word] &= self.filled[word] - 1;
            std::mem::swap(into, &mut self.buckets[bucket]);
            // A large buffer would otherwise stay with each bucket that it passes through.
            if self.buckets[bucket].capacity() > 1 << 10 {
                self.buckets[bucket] = Vec::new();
            }
            self.latest = into.iter().map(|entry| entry.key).min().map_or(0, K::widen);
            if bucket < 256 || into.len() == 1 {
                return true;
            }
            if bucket < 512 {
                into.iter().take(64).for_each(|entry| expect(entry.voxel));
            }
            into.drain(..).for_each(|entry| self.push(entry));
        }
        self.latest = 0;
        false
    }
}

/// Dense arrays of a block. A key becomes 0 once the water has reached its voxel.
#[derive(Clone, Copy)]
struct Basin<'a> {
    keys: u64,
    labels: u64,
    sides: [u32; 3],
    /// To each neighbour in raster order: the [`faces`] that it lies beyond, and the step in voxels.
    steps: &'a [(u8, i32)],
}

/// A bit for the lower and the upper face along each axis.
#[inline(always)]
fn faces(lower: [bool; 3], upper: [bool; 3]) -> u8 {
    (0..3).fold(0, |bits, axis| bits << 2 | u8::from(lower[axis]) << 1 | u8::from(upper[axis]))
}

impl Basin<'_> {
    /// # Safety
    /// The seeds must be voxels of the block, and no other thread may flood their pieces. `K` must be the type of the keys.
    unsafe fn flood<K: Key>(self, seeds: &[(u32, Seed)], queue: &mut Queue<K>) -> Result<()> {
        let (keys, [_, height, width]) = (self.keys as *mut K, self.sides);
        // SAFETY: it is only called with voxels of the block. Those that it changes are in the pieces; the others are 0, and
        // nobody changes them.
        let take = |voxel: u32| unsafe {
            let key = keys.add(voxel as usize).read();
            (key != K::ZERO).then(|| (keys.add(voxel as usize).write(K::ZERO), key).1)
        };
        for &(_, Seed { voxel, label }) in seeds {
            take(voxel as u32)
                .into_iter()
                .for_each(|key| queue.push(Entry { key, voxel: voxel as u32, label: label as i32 }));
        }
        let expect = |voxel: u32| {
            let rows = [0, width, width.wrapping_neg(), height * width, (height * width).wrapping_neg()];
            rows.iter().for_each(|&step| prefetch(keys.wrapping_add(voxel.wrapping_add(step) as usize).cast()));
        };
        let (mut front, mut next, mut exits, mut done) = (Vec::new(), Vec::new(), Vec::new(), 0);
        while queue.pop(&mut front, expect) {
            let level = front[0].key;
            while !front.is_empty() {
                exits.clear();
                for &Entry { voxel, label, .. } in &front {
                    stop::poll_at((done += 4, done).1);
                    // SAFETY: the voxel is one of this piece's.
                    unsafe { (self.labels as *mut i32).add(voxel as usize).write(label) };
                    let at = [voxel / width / height % self.sides[0], voxel / width % height, voxel % width];
                    exits
                        .add(faces(at.map(|at| at == 0), std::array::from_fn(|axis| at[axis] + 1 == self.sides[axis])));
                }
                // Of a voxel's neighbours in the front, the first in raster order is the one that takes the greatest step to it.
                for &(crossed, step) in self.steps.iter().rev() {
                    for (&Entry { voxel, label, .. }, exits) in front.iter().zip(&exits) {
                        let voxel = voxel.wrapping_add_signed(step);
                        match (exits & crossed == 0).then(|| take(voxel)).flatten() {
                            Some(key) if key > level => queue.push(Entry { key, voxel, label }),
                            Some(key) => next.add(Entry { key, voxel, label }),
                            None => {}
                        }
                    }
                }
                front.clear();
                std::mem::swap(&mut front, &mut next);
            }
        }
        crate::check_stop()
    }
}

fn seeds_of(level: Level, markers: &Resident<'_>) -> Result<Vec<Seed>> {
    fn read<K: Key>(rows: &Rows, dtype: DType, row: usize, x: usize) -> Result<i32> {
        // SAFETY: a bit is only set for a voxel of the markers, whose type has this size.
        let bits = unsafe { rows.at(row, x).cast::<K>().read_unaligned() };
        let label = label_of(dtype, bits).filter(|&label| dtype != DType::U64 || label as i64 >= 0);
        label
            .and_then(|label| (label as i64).try_into().ok())
            .ok_or_else(|| no_label(Scalar::from_bits(dtype, bits.widen())))
    }
    let (rows, dtype, mut seeds) = (rows_of(markers), markers.layout.dtype, Vec::new());
    let (mut words, read) = (
        memory::zeros::<Word>(rows.width.div_ceil(64)),
        [read::<u8>, read::<u16>, read::<u32>, read::<u64>][dtype.size().ilog2() as usize],
    );
    for row in 0..rows.len() {
        stop::poll_row(row);
        // SAFETY: the markers are resident on the host, and this is one of their rows.
        unsafe { pack_row(level, (&rows, dtype), row, Runs::Single, &mut words) };
        for (first, &Word { mut inside, .. }) in (0..).step_by(64).zip(&words) {
            while inside != 0 {
                let x = first + inside.trailing_zeros() as usize;
                let label = read(&rows, dtype, row, x)?.into();
                seeds.add_all((label != 0).then_some(Seed { voxel: row * rows.width + x, label }));
                inside &= inside - 1;
            }
        }
    }
    Ok(seeds)
}

pub(super) fn flood(
    (session, level): (&Session<'_>, Level),
    job: &Flood,
    (keys, has_mask): (&mut Room<'_>, bool),
    markers: Markers<'_>,
    result: &mut Room<'_>,
) -> Result<()> {
    let (len, sides) = (keys.layout().len(), job.stack.sides());
    let seeds = match markers {
        Markers::Labels(labels) => seeds_of(level, labels)?,
        Markers::Seeds(seeds) => seeds,
    };
    // A piece at a time also stays in the cache.
    if has_mask {
        label_block(
            session,
            (&keys.written(), &job.stack),
            Rule { neighbours: job.neighbours, needs_equal: false },
            result,
        )?;
    }
    let mut view = result.on_host()?;
    let labels: &mut [u32] = bytemuck::cast_slice_mut(view.as_bytes_mut().expect("a block of whole frames is dense"));
    let piece =
        |voxel: usize| if has_mask { labels[voxel] } else { 1 + (voxel / sides.iter().product::<usize>()) as u32 };
    let mut seeds =
        memory::collect(seeds.iter().map(|&seed| (piece(seed.voxel), seed)).filter(|(piece, _)| *piece > 0));
    stop::sort_runs_by_key(&mut seeds, |(piece, _)| *piece);
    stop::pieces(len).for_each(|piece| labels[piece].fill(0));

    let offsets = job.neighbours.offsets().filter(|offset| (0..3).all(|axis| offset[axis] == 0 || sides[axis] > 1));
    let steps = Vec::from_iter(offsets.map(|offset @ [z, y, x]| {
        (
            faces(offset.map(|own| own < 0), offset.map(|own| own > 0)),
            ((z * sides[1] as isize + y) * sides[2] as isize + x) as i32,
        )
    }));
    let (keys, labels) = (keys.dense(job.keys.dtype(), len), result.dense(DType::I32, len));
    let basin = Basin { keys, labels, sides: sides.map(|len| len as u32), steps: &steps };
    let pieces = memory::collect(seeds.chunk_by(|a, b| a.0 == b.0));
    // SAFETY: the seeds lie in the block, each piece is one task, and these are the types of the keys.
    unsafe {
        match job.keys.dtype() {
            DType::U32 => {
                session.share(pieces.len(), 0, Queue::<u32>::new, |queue, task| basin.flood(pieces[task], queue))
            }
            _ => session.share(pieces.len(), 0, Queue::<u64>::new, |queue, task| basin.flood(pieces[task], queue)),
        }
    }
}
