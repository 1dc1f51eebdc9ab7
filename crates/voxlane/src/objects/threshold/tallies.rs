//! The extremes and the histogram of a block's keys, on both devices.

use std::sync::{Mutex, PoisonError};

use crate::array::key::{Coding, Key};
use crate::cpu::{Level, memory, vectorized};
use crate::cuda::{Buffer, Config, Mirrored, Program, mirrored};
use crate::objects::kernels::{File, THREADS, launch};
use crate::objects::keys::{Keys, PIECE, Reader, Values};
use crate::run::{Engine, Session};
use crate::stat::histogram::Bins;
use crate::{DType, Result};

/// The voxels of a task on the CPU, at the least.
const SHARE: usize = 1 << 16;
/// The voxels of a block of threads on the GPU, and the most bins that it counts in shared memory.
const SPAN: usize = 128 * THREADS;
const SHARED_BINS: usize = 8192;

mirrored! {
    /// Of some keys. All is 0 if there is none.
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    pub(in crate::objects) struct Survey {
        not_least: u64,
        pub most: u64,
        pub has_fractions: u64,
    }
}

impl Survey {
    pub fn least(self) -> u64 {
        !self.not_least
    }

    fn add(&mut self, other: Self) {
        (self.not_least, self.most) = (self.not_least.max(other.not_least), self.most.max(other.most));
        self.has_fractions |= other.has_fractions;
    }
}

mirrored! {
    /// `tallies.cu` mirrors and explains it.
    #[derive(Clone, Copy)]
    struct Tallying {
        values: Values,
        lowest: u64,
        highest: u64,
        table: u64,
        origin: f64,
        scale: f64,
        bins: u32,
        watched: u32,
        voxels: u32,
        spans: u32,
    }
}

pub(in crate::objects) fn program(is_survey: bool, mut config: Config) -> Program {
    const FILE: File =
        File { name: "tallies.cu", text: include_str!("tallies.cu"), mirrors: &[Tallying::MIRROR, Survey::MIRROR] };
    FILE.program(is_survey.into(), config.set("BLOCK_VOXELS", SPAN).set("SHARED_BINS", SHARED_BINS).clone())
}

impl Tallying {
    /// For so many frames, with or without their infinities.
    fn new(reader: &Reader, frames: usize, is_finite: bool) -> Self {
        let ([lowest, highest], margin) = (reader.keys.ends(), u64::from(is_finite && reader.keys.0.is_float()));
        let voxels = reader.values.input.len() * reader.values.input.width / frames;
        let (lowest, highest, spans) = (lowest + margin, highest - margin, voxels.div_ceil(SPAN) as u32);
        Self {
            values: reader.values,
            lowest,
            highest,
            table: 0,
            origin: 0.0,
            scale: 1.0,
            bins: 0,
            watched: 0,
            voxels: voxels as u32,
            spans,
        }
    }

    /// Shows `each` the keys of some voxels, piece by piece.
    ///
    /// # Safety
    /// As for [`Reader::read`].
    unsafe fn walk<K: Key>(reader: &Reader, level: Level, voxels: std::ops::Range<usize>, mut each: impl FnMut(&[K])) {
        let mut keys = [K::ZERO; PIECE];
        for first in voxels.clone().step_by(PIECE) {
            let keys = &mut keys[..PIECE.min(voxels.end - first)];
            // SAFETY: the caller vouches for the voxels.
            unsafe { reader.read(level, first, keys) };
            each(keys);
        }
    }

    #[inline(always)]
    fn takes<K: Key>(&self, key: K) -> bool {
        (key >= K::truncate(self.lowest)) & (key <= K::truncate(self.highest))
    }

    #[inline(always)]
    fn survey<K: Key>(&self, Keys(dtype): Keys, keys: &[K]) -> Survey {
        // The gaps to both ends. Those of a key that takes no part wrap around, or exceed the range.
        let (lowest, highest, mut gaps) = (K::truncate(self.lowest), K::truncate(self.highest), [K::MAX; 2]);
        for &key in keys {
            gaps = [gaps[0].min(key.wrapping_sub(lowest)), gaps[1].min(highest.wrapping_sub(key))];
        }
        if gaps[0] > highest.wrapping_sub(lowest) {
            return bytemuck::Zeroable::zeroed();
        }
        let is_fraction = |&key: &K| {
            let value = Coding::<K>::new(DType::F64).float(key);
            self.takes(key) & (value != value.floor())
        };
        let has_fractions =
            dtype.is_float() && keys.chunks(64).any(|some| some.iter().fold(false, |any, key| any | is_fraction(key)));
        let (least, most) = (self.lowest + gaps[0].widen(), self.highest - gaps[1].widen());
        Survey { not_least: !least, most, has_fractions: has_fractions.into() }
    }

    /// Stores the bin of each key, or the number of bins if it takes no part.
    #[inline(always)]
    fn place<K: Key>(&self, Keys(dtype): Keys, keys: &[K], bins: &mut [u32]) {
        let (coding, lowest, last) = (Coding::<K>::new(DType::F64), K::truncate(self.lowest), f64::from(self.bins - 1));
        macro_rules! each {
            ($bin:expr) => {
                bins.iter_mut()
                    .zip(keys)
                    .for_each(|(to, &key)| *to = if self.takes(key) { $bin(key) } else { self.bins })
            };
        }
        // SAFETY: the number lies from 0 to the last bin, also if it was NaN.
        let bin = |place: f64| unsafe { (place * self.scale).min(last).max(0.0).to_int_unchecked::<i32>() as u32 };
        match (dtype.is_float(), self.scale == 1.0) {
            (true, _) => each!(|key| bin(coding.float(key) - self.origin)),
            (false, true) => each!(|key: K| (key.wrapping_sub(lowest).widen() as u32).min(self.bins - 1)),
            (false, false) => each!(|key: K| bin(key.wrapping_sub(lowest).widen() as f64)),
        }
    }
}

/// Adds the keys of a block's frames to theirs.
///
/// # Safety
/// The block must be in the engine's memory, and have as many frames as there are surveys.
pub(super) unsafe fn survey(
    session: &Session<'_>,
    reader: &Reader,
    is_finite: bool,
    surveys: &mut [Survey],
) -> Result<()> {
    let job = Tallying::new(reader, surveys.len(), is_finite);
    let level = match session.engine {
        Engine::Cpu(level, _) => level,
        Engine::Gpu(stream) => {
            let (table, threads) = (Buffer::filled(stream, surveys)?, surveys.len() * job.spans as usize * THREADS);
            // SAFETY: `Tallying` mirrors the kernel's, the table has each frame's survey, and the caller vouches for the block.
            return unsafe {
                launch(stream, &program(true, reader.config()), threads, &Tallying { table: table.address, ..job })?;
                stream.download(table.address, surveys)
            };
        }
    };
    let (voxels, frames) = (job.voxels as usize, surveys.len());
    let (shares, surveys) = (voxels.div_ceil(SHARE), Mutex::new(surveys));
    session.share(
        frames * shares,
        0,
        || (),
        |(), task| {
            let (frame, first, mut found) =
                (task / shares, task % shares * SHARE, <Survey as bytemuck::Zeroable>::zeroed());
            let own = frame * voxels + first..frame * voxels + voxels.min(first + SHARE);
            // SAFETY: the caller vouches for the block, and these are the types of its keys.
            unsafe {
                match reader.keys.dtype() {
                    DType::U32 => Tallying::walk::<u32>(reader, level, own, |keys| {
                        found.add(vectorized!(level, job.survey(reader.keys, keys)))
                    }),
                    _ => Tallying::walk::<u64>(reader, level, own, |keys| {
                        found.add(vectorized!(level, job.survey(reader.keys, keys)))
                    }),
                }
            }
            surveys.lock().unwrap_or_else(PoisonError::into_inner)[frame].add(found);
            Ok(())
        },
    )
}

pub(super) struct Histogram {
    bins: Bins,
    /// The key of the least value.
    least: u64,
    watched: Option<usize>,
    pub counts: Vec<i64>,
    /// The greatest key up to the end of the watched bin.
    pub highest: u64,
}

impl Histogram {
    pub fn new(bins: Bins, least: u64, watched: Option<usize>) -> Self {
        Self { bins, least, watched, counts: memory::zeros(bins.count), highest: 0 }
    }

    /// # Safety
    /// The block must be in the engine's memory.
    pub unsafe fn add(&mut self, session: &Session<'_>, reader: &Reader) -> Result<()> {
        let (Bins { least: origin, scale, count }, watched) = (self.bins, self.watched.map_or(0, |bin| bin as u32 + 1));
        let job = Tallying {
            lowest: self.least,
            origin,
            scale,
            bins: count as u32,
            watched,
            ..Tallying::new(reader, 1, true)
        };
        let level = match session.engine {
            Engine::Cpu(level, _) => level,
            Engine::Gpu(stream) => {
                let mut words = memory::zeros::<u32>(2 + count);
                let table = Buffer::zeros(stream, 4 * words.len())?;
                // SAFETY: `Tallying` mirrors the kernel's, the table has every bin, and the caller vouches for the block.
                unsafe {
                    launch(
                        stream,
                        &program(false, reader.config()),
                        job.spans as usize * THREADS,
                        &Tallying { table: table.address, ..job },
                    )?;
                    stream.download(table.address, &mut words)?;
                }
                self.merge(&words[2..], u64::from(words[1]) << 32 | u64::from(words[0]));
                return Ok(());
            }
        };
        // Neighbours often share a bin, so they count in different copies if those fit the cache.
        let (copies, voxels) = (if count <= SHARED_BINS { 4 } else { 1 }, job.voxels as usize);
        let (share, pitch, all) = ((64 * count * copies).max(4 * SHARE), count + 1, Mutex::new(self));
        session.share(
            voxels.div_ceil(share),
            4 * copies * pitch,
            || (),
            |(), task| {
                let (own, mut counts, mut highest) =
                    (task * share..voxels.min((task + 1) * share), memory::zeros::<u32>(copies * pitch), 0);
                // SAFETY: the caller vouches for the block, and these are the types of its keys.
                unsafe {
                    match reader.keys.dtype() {
                        DType::U32 => Tallying::walk::<u32>(reader, level, own, |keys| {
                            count_keys((level, reader, &job), keys, &mut counts, &mut highest)
                        }),
                        _ => Tallying::walk::<u64>(reader, level, own, |keys| {
                            count_keys((level, reader, &job), keys, &mut counts, &mut highest)
                        }),
                    }
                }
                let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
                counts.chunks(pitch).for_each(|copy| all.merge(copy, highest));
                Ok(())
            },
        )
    }

    fn merge(&mut self, counts: &[u32], highest: u64) {
        self.counts.iter_mut().zip(counts).for_each(|(all, &count)| *all += i64::from(count));
        self.highest = self.highest.max(highest);
    }
}

/// `counts` has one copy of the bins or four, each with one more for the keys that take no part.
fn count_keys<K: Key>(
    (level, reader, job): (Level, &Reader, &Tallying),
    keys: &[K],
    counts: &mut [u32],
    highest: &mut u64,
) {
    let (mut bins, pitch) = ([0; PIECE], job.bins as usize + 1);
    vectorized!(level, job.place(reader.keys, keys, &mut bins));
    let (step, (fours, rest)) = (if counts.len() > pitch { pitch } else { 0 }, bins[..keys.len()].as_chunks::<4>());
    fours.iter().for_each(|four| (0..4).for_each(|copy| counts[copy * step + four[copy] as usize] += 1));
    rest.iter().for_each(|&bin| counts[bin as usize] += 1);
    if job.watched > 0 {
        *highest = keys
            .iter()
            .zip(bins)
            .filter(|&(_, bin)| bin < job.watched)
            .fold(*highest, |most, (key, _)| most.max(key.widen()));
    }
}
