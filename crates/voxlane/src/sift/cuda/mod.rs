//! SIFT on a GPU. The host waits only for the list of keypoints, which it sorts, and for the descriptors.

use super::Keypoint;
use super::depth::Extremes;
use super::geometry::{CELL, EDGE, Frame, Grey, MOVE, Octave, Patch, Plane, Steps, Tests};
use super::matching::Nearest;
use super::plan::Plan;
use crate::cuda::{Buffer, Config, Kernel, Mirror, Mirrored, Program, Stream, mirrored};
use crate::gaussian::cuda::{Kind, Pass, Passes};
use crate::run::Session;
use crate::{Border, DType, Result};

const THREADS: usize = 128;
const MAX_OCTAVES: usize = 16;
/// The rows that a thread takes.
const ROWS: usize = 8;
/// The queries that a thread takes.
const EACH: usize = 2;

mirrored! {
    /// `first.cu` mirrors it.
    #[derive(Default)]
    struct First {
        frame: Frame,
        to: Plane,
        black: f64,
        gain: f64,
        stray: u64,
        corner: [u32; 2],
    }
}

mirrored! {
    /// `extremes.cu` mirrors it.
    struct Survey {
        frame: Frame,
        extremes: u64,
    }
}

mirrored! {
    /// `sift.cuh` mirrors and explains it.
    #[derive(Default)]
    struct Search {
        octaves: [Octave; MAX_OCTAVES],
        tests: Tests,
        counts: u64,
        candidates: u64,
        points: u64,
        count: u32,
        room: u32,
    }
}

mirrored! {
    /// `describe.cu` mirrors it.
    struct Describe {
        patches: u64,
        descriptors: u64,
    }
}

mirrored! {
    /// `nearest.cu` mirrors it.
    struct Neighbours {
        queries: u64,
        candidates: u64,
        found: u64,
        query_count: u32,
        candidate_count: u32,
        share: u32,
        shares: u32,
    }
}

fn program(
    file: (&'static str, &'static str),
    mirrors: &'static [Mirror],
    dtype: DType,
    more: impl FnOnce(&mut Config) -> &mut Config,
) -> Program {
    let mut config = Config::for_input(dtype);
    more(&mut config).set("THREADS", THREADS).set("ROWS", ROWS).set("MAX_OCTAVES", MAX_OCTAVES);
    let files = vec![file, ("sift.cuh", include_str!("sift.cuh"))];
    Program { files, config, mirrors, threads: THREADS, shared: 0, user: Vec::new() }
}

/// The kernels that double, copy, list candidates, refine and describe.
pub(super) fn programs(grey: Grey, levels: usize, root: bool) -> [Program; 5] {
    let first = |dtype: DType, doubles: bool| {
        program(("first.cu", include_str!("first.cu")), &[First::MIRROR], dtype, |config| {
            config.pixel(dtype).flag("DOUBLES", doubles).flag("IS_COLOUR", doubles && grey.is_colour);
            config.flag("IS_ROUNDED", dtype == DType::U8)
        })
    };
    let search = |file| {
        program(file, &[Search::MIRROR, Keypoint::MIRROR], DType::F32, |config| {
            config.set("LEVELS", levels).set("EDGE", EDGE).set("MOVE", MOVE)
        })
    };
    [
        first(grey.dtype, true),
        first(DType::F32, false),
        search(("extrema.cu", include_str!("extrema.cu"))),
        search(("refine.cu", include_str!("refine.cu"))),
        program(
            ("describe.cu", include_str!("describe.cu")),
            &[Describe::MIRROR, Patch::MIRROR],
            DType::F32,
            |config| config.flag("ROOT", root).set("CELL", CELL),
        ),
    ]
}

pub(super) fn extremes_program(grey: Grey) -> Program {
    let file = ("extremes.cu", include_str!("extremes.cu"));
    program(file, &[Survey::MIRROR, Extremes::MIRROR], grey.dtype, |config| {
        config.pixel(grey.dtype).flag("IS_COLOUR", grey.is_colour)
    })
}

pub(super) fn nearest_program() -> Program {
    program(("nearest.cu", include_str!("nearest.cu")), &[Neighbours::MIRROR], DType::U8, |config| {
        config.set("EACH", EACH)
    })
}

pub(super) struct Cuda<'a> {
    stream: &'a Stream,
    plan: &'a Plan<'a>,
    blurs: Vec<Passes<'a>>,
    /// In the order of [`programs`].
    kernels: Vec<Kernel>,
}

impl<'a> Cuda<'a> {
    pub fn new(stream: &'a Stream, plan: &'a Plan<'a>) -> Result<Self> {
        let blurs = plan.blurs.iter().map(|blur| Passes::new(stream, blur, Kind::of_images(Border::Mirror)));
        let programs = programs(plan.grey, plan.job.levels, plan.job.root);
        let kernels = programs.iter().map(|program| Kernel::get(stream.gpu(), program)).collect::<Result<_>>()?;
        Ok(Self { stream, plan, blurs: blurs.collect::<Result<_>>()?, kernels })
    }

    /// Waits, and reads so many elements.
    ///
    /// # Safety
    /// The buffer must hold them.
    unsafe fn fetch<T: bytemuck::Pod>(&self, buffer: &Buffer, count: usize) -> Result<Vec<T>> {
        let mut values = bytemuck::zeroed_vec(count);
        // SAFETY: the caller vouches for the buffer.
        unsafe { self.stream.download(buffer.address, &mut values) }.map(|()| values)
    }
}

impl Steps for Cuda<'_> {
    unsafe fn extremes(&self, frame: Frame) -> Result<Extremes> {
        let kernel = Kernel::get(self.stream.gpu(), &extremes_program(self.plan.grey))?;
        let extremes = Buffer::zeros(self.stream, size_of::<Extremes>())?;
        let blocks = frame.size[0].div_ceil(ROWS) * frame.size[1].div_ceil(THREADS);
        // SAFETY: the caller vouches for the frame, and the buffer holds one result.
        unsafe {
            kernel.launch(self.stream, blocks, &Survey { frame, extremes: extremes.address })?;
            Ok(self.fetch(&extremes, 1)?[0])
        }
    }

    unsafe fn double(&self, frame: Frame, grey: Grey, corner: [usize; 2], to: Plane) -> Result<Option<f64>> {
        let (Grey { black, gain, is_checked, .. }, [height, width]) = (grey, to.size().map(|len| len / 2));
        let word = is_checked.then(|| Buffer::zeros(self.stream, 8)).transpose()?;
        let (stray, corner) = (word.as_ref().map_or(0, |word| word.address), corner.map(|at| at as u32 / 2));
        // SAFETY: the caller vouches for the frame and the plane, and the word holds one value.
        unsafe {
            let blocks = height.div_ceil(ROWS) * width.div_ceil(THREADS);
            self.kernels[0].launch(self.stream, blocks, &First { frame, to, black, gain, stray, corner })?;
            Ok(word
                .map(|word| self.fetch::<f64>(&word, 1))
                .transpose()?
                .map(|values| values[0])
                .filter(|&value| value != 0.0))
        }
    }

    unsafe fn copy(&self, from: Plane, step: usize, to: Plane) -> Result<()> {
        let (strides, [height, width]) = ([from.pitch, 1, 0].map(|each| (4 * step * each) as isize), to.size());
        let job = First { frame: Frame { address: from.address, size: to.size(), strides }, to, ..First::default() };
        let blocks = height.div_ceil(ROWS) * width.div_ceil(THREADS);
        // SAFETY: the caller vouches for the planes.
        if blocks == 0 { Ok(()) } else { unsafe { self.kernels[1].launch(self.stream, blocks, &job) } }
    }

    unsafe fn blur(&self, level: usize, from: Plane, to: Plane) -> Result<()> {
        // SAFETY: the caller vouches for the planes.
        unsafe { self.blurs[level].run(Pass::between([from, to].map(|plane| (plane.address, plane.pitch)), to.size())) }
    }

    unsafe fn detect(&self, octaves: &[Octave]) -> Result<Vec<Keypoint>> {
        let (mut job, mut blocks) =
            (Search { tests: self.plan.tests, count: octaves.len() as u32, ..Search::default() }, 0);
        for (to, own) in job.octaves.iter_mut().zip(octaves) {
            *to = Octave { block: blocks as u32, ..*own };
            let [height, width] = [0, 1].map(|axis| (own.stop[axis] - own.start[axis]) as usize);
            blocks += height.div_ceil(ROWS) * width.div_ceil(THREADS / 32 * 30);
        }
        if blocks == 0 {
            return Ok(Vec::new());
        }
        let mut room = octaves[0].first.size().iter().product::<usize>() / 64 + 16;
        loop {
            let counts = Buffer::zeros(self.stream, 8)?;
            let (candidates, points) =
                (Buffer::pooled(self.stream, 8 * room)?, Buffer::pooled(self.stream, size_of::<Keypoint>() * room)?);
            (job.counts, job.candidates, job.points, job.room) =
                (counts.address, candidates.address, points.address, room as u32);
            // SAFETY: the caller vouches for the octaves, and the kernels keep to the room of the lists.
            unsafe {
                self.kernels[2].launch(self.stream, blocks, &job)?;
                self.kernels[3].launch(
                    self.stream,
                    (4 * self.kernels[3].resident_blocks).min(room.div_ceil(4)),
                    &job,
                )?;
                let counts = self.fetch::<u32>(&counts, 2)?;
                let needed = counts[0].max(counts[1]) as usize;
                if needed <= room {
                    return self.fetch(&points, counts[1] as usize);
                }
                room = 2 * needed;
            }
        }
    }

    unsafe fn describe(&self, patches: &[Patch]) -> Result<Vec<[u8; 128]>> {
        if patches.is_empty() {
            return Ok(Vec::new());
        }
        let (list, descriptors) =
            (Buffer::filled(self.stream, patches)?, Buffer::pooled(self.stream, 128 * patches.len())?);
        let job = Describe { patches: list.address, descriptors: descriptors.address };
        // SAFETY: the caller vouches for the patches, and there is room for a descriptor of each.
        unsafe {
            self.kernels[4].launch(self.stream, patches.len(), &job)?;
            self.fetch(&descriptors, patches.len())
        }
    }
}

pub(super) fn nearest(
    session: &Session<'_>,
    stream: &Stream,
    queries: &[[u8; 128]],
    candidates: &[[u8; 128]],
) -> Result<Vec<Nearest>> {
    let (kernel, mut found) = (Kernel::get(stream.gpu(), &nearest_program())?, vec![[0u64; 2]; queries.len()]);
    // Each launch is short enough to cancel soon.
    let (all, step) =
        (Buffer::filled(stream, candidates)?, ((1 << 33) / candidates.len()).clamp(THREADS * EACH, 1 << 20));
    for (queries, found) in queries.chunks(step).zip(found.chunks_mut(step)) {
        let groups = queries.len().div_ceil(THREADS * EACH);
        let share = candidates.len().div_ceil((kernel.resident_blocks / groups).max(1)).max(64);
        let (own, results) = (Buffer::filled(stream, queries)?, Buffer::zeros(stream, size_of_val(found))?);
        let shares = candidates.len().div_ceil(share);
        let job = Neighbours {
            queries: own.address,
            candidates: all.address,
            found: results.address,
            query_count: queries.len() as u32,
            candidate_count: candidates.len() as u32,
            share: share as u32,
            shares: shares as u32,
        };
        // SAFETY: the buffers hold these counts.
        unsafe {
            kernel.launch(stream, groups * shares, &job)?;
            stream.download(results.address, found)?;
        }
        session.count(queries.len())?;
    }
    let unpack = |[best, next]: [u64; 2]| Nearest {
        index: !best as u32,
        least: (!best >> 32) as u32,
        second: (!next >> 32) as u32,
    };
    Ok(found.into_iter().map(unpack).collect())
}
