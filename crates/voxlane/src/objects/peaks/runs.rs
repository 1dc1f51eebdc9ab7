//! Lists the voxels of a block that reach the maximum around them, in runs along x. `peaks.cu` does the same.

use std::sync::{Mutex, PoisonError};

use crate::array::key::Key;
use crate::cpu::{Grow, Level, memory, vectorized};
use crate::cuda::{Buffer, Config, Mirrored, Program, mirrored};
use crate::objects::kernels::{File, launch};
use crate::run::{Engine, Resident, Session};
use crate::{DType, Result};

mirrored! {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct Run {
        /// The number of its first voxel.
        pub first: u64,
        pub key: u64,
        pub len: u32,
        /// Whether a neighbour is higher, or is as high and has a higher one in its window.
        pub is_spoilt: u32,
    }
}

mirrored! {
    /// `peaks.cu` mirrors and explains it.
    struct Listing {
        keys: u64,
        tops: u64,
        floors: u64,
        count: u64,
        runs: u64,
        sides: [u32; 3],
        start: [u32; 3],
        shape: [u32; 3],
        voxels: u32,
        room: usize,
    }
}

pub(in crate::objects) fn program(keys: DType) -> Program {
    const FILE: File =
        File { name: "peaks.cu", text: include_str!("peaks.cu"), mirrors: &[Listing::MIRROR, Run::MIRROR] };
    FILE.program(0, Config::for_input(keys))
}

pub(super) struct Finding<'a> {
    /// The keys, and their maxima within one voxel of the core.
    arrays: [&'a Resident<'a>; 2],
    sides: [usize; 3],
    /// The start and the shape of the part of each frame that is searched.
    core: [[usize; 3]; 2],
    floors: &'a [u64],
}

impl<'a> Finding<'a> {
    /// It panics unless the arrays are dense, with a frame of these sides for each floor.
    pub fn new(arrays: [&'a Resident<'a>; 2], sides: [usize; 3], core: [[usize; 3]; 2], floors: &'a [u64]) -> Self {
        let voxels = floors.len() * sides.iter().product::<usize>();
        assert!(
            arrays.iter().all(|own| own.layout.is_standard() && own.layout.len() == voxels),
            "the frames are dense"
        );
        assert!((0..3).all(|axis| core[0][axis] + core[1][axis] <= sides[axis]), "the core lies within a frame");
        Self { arrays, sides, core, floors }
    }

    /// In any order.
    pub fn runs(&self, session: &Session<'_>) -> Result<Vec<Run>> {
        let (dtype, [start, shape]) = (self.arrays[0].layout.dtype, self.core);
        let stream = match session.engine {
            Engine::Cpu(level, _) if dtype == DType::U32 => return self.on_cpu::<u32>(session, level),
            Engine::Cpu(level, _) => return self.on_cpu::<u64>(session, level),
            Engine::Gpu(stream) => stream,
        };
        let (floors, voxels) =
            (Buffer::filled(stream, self.floors)?, self.floors.len() * shape.iter().product::<usize>());
        let ([keys, tops], mut room) = (self.arrays.map(|own| own.address), voxels / 64 + 64);
        let [sides, start, shape] = [self.sides, start, shape].map(|all| all.map(|own| own as u32));
        // A list that is too short is made again.
        loop {
            let (counter, list, mut count) =
                (Buffer::zeros(stream, 4)?, Buffer::pooled(stream, room * size_of::<Run>())?, [0u32]);
            let job = Listing {
                keys,
                tops,
                floors: floors.address,
                count: counter.address,
                runs: list.address,
                sides,
                start,
                shape,
                voxels: voxels as u32,
                room,
            };
            // SAFETY: `Listing` mirrors the kernel's, the arrays were checked, and the list has this room.
            unsafe {
                launch(stream, &program(dtype), voxels, &job)?;
                stream.download(counter.address, &mut count)?;
                if count[0] as usize <= room {
                    let mut runs = memory::zeros(count[0] as usize);
                    return stream.download(list.address, &mut runs).map(|()| runs);
                }
            }
            room = count[0] as usize;
        }
    }

    fn on_cpu<K: Key>(&self, session: &Session<'_>, level: Level) -> Result<Vec<Run>> {
        let [keys, tops]: [&[K]; 2] =
            self.arrays.map(|own| bytemuck::cast_slice(own.on_host().as_bytes().unwrap_or_default()));
        let ([start, shape], [depth, height, width], floors) = (self.core, self.sides, self.floors);
        let (rows, all) = (floors.len() * shape[0] * shape[1], Mutex::new(Vec::new()));
        let each = ((1 << 16) / shape[2]).max(1);
        session.share(
            rows.div_ceil(each),
            0,
            || (),
            |(), task| {
                let mut runs = Vec::new();
                vectorized!(
                    level,
                    for number in task * each..rows.min((task + 1) * each) {
                        let (frame, z, y) = (
                            number / shape[1] / shape[0],
                            start[0] + number / shape[1] % shape[0],
                            start[1] + number % shape[1],
                        );
                        let row = |z: usize, y: usize| ((frame * depth + z) * height + y) * width;
                        let (floor, mut x, stop) = (K::truncate(floors[frame]), start[2], start[2] + shape[2]);
                        let (own, own_tops) = (&keys[row(z, y)..][..stop], &tops[row(z, y)..][..stop]);
                        let reaches = |(&key, &top): (&K, &K)| (key == top) & (key > floor);
                        while x < stop {
                            let is_dull = |some: &[K]| {
                                !some.iter().zip(&own_tops[x..x + 32]).fold(false, |any, pair| any | reaches(pair))
                            };
                            if own.get(x..x + 32).is_some_and(is_dull) {
                                x += 32;
                                continue;
                            }
                            let Some(gap) = own[x..].iter().zip(&own_tops[x..]).position(reaches) else { break };
                            let (first, key) = (x + gap, own[x + gap]);
                            x = first
                                + own[first..]
                                    .iter()
                                    .zip(&own_tops[first..])
                                    .take_while(|&pair| pair == (&key, &key))
                                    .count();
                            let near = |at: usize, stop: usize, len: usize| at.saturating_sub(1)..len.min(stop + 1);
                            let mut beside =
                                near(z, z + 1, depth).flat_map(|z| near(y, y + 1, height).map(move |y| row(z, y)));
                            let is_spoilt = beside
                                .any(|row| near(first, x, width).any(|x| keys[row + x] >= key && tops[row + x] > key));
                            runs.add(Run {
                                first: (row(z, y) + first) as u64,
                                key: key.widen(),
                                len: (x - first) as u32,
                                is_spoilt: is_spoilt.into(),
                            });
                        }
                    }
                );
                all.lock().unwrap_or_else(PoisonError::into_inner).add_all(runs);
                Ok(())
            },
        )?;
        Ok(all.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}
