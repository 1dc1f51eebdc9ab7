//! The watershed on CUDA.

use super::Flood;
use super::markers::{Markers, Seed, no_label};
use crate::array::{Indices, Rows};
use crate::cuda::{Buffer, Config, Mirrored, Program, Stream, mirrored};
use crate::objects::kernels::{File, THREADS, launch};
use crate::objects::rows_of;
use crate::run::{Region, Room, Session};
use crate::{DType, Result};

/// The rounds between two looks at whether all has settled.
const ROUNDS: u32 = 6;

/// As `watershed.cu` numbers and explains them.
#[derive(Clone, Copy)]
enum Step {
    Sow,
    Start,
    Levels,
    Shores,
    Steps,
    Choose,
    Jump,
    Paint,
}

mirrored! {
    /// `watershed.cu` mirrors and explains it.
    #[derive(Clone, Copy, Default)]
    struct FloodLaunch {
        markers: Rows,
        seeds: u64,
        keys: u64,
        levels: u64,
        steps: u64,
        labels: u64,
        due: u64,
        flags: u64,
        sides: [u32; 3],
        tiles: [u32; 3],
        voxels: u32,
        all_tiles: u32,
        seed_count: u32,
        round: u32,
    }
}

/// What the kernels are compiled for.
#[derive(Clone, Copy)]
struct Design {
    keys: DType,
    neighbours: u32,
    tile: [usize; 3],
}

impl Design {
    fn new(keys: DType, neighbours: u32, ndim: usize) -> Self {
        Self { keys, neighbours, tile: [[1, 1, 1024], [1, 32, 32], [8, 8, 16]][ndim - 1] }
    }

    fn program(self, step: Step, markers: Option<DType>) -> Program {
        const FILE: File = File {
            name: "watershed.cu",
            text: include_str!("watershed.cu"),
            mirrors: &[FloodLaunch::MIRROR, Seed::MIRROR],
        };
        let mut config = Config::for_input(self.keys);
        config.pixel(markers.unwrap_or(DType::I32)).set("NEIGHBOURS", self.neighbours);
        config.set("DEPTH", self.tile[0]).set("HEIGHT", self.tile[1]).set("WIDTH", self.tile[2]);
        FILE.program(step as u8, config)
    }
}

#[cfg(test)]
pub(in crate::objects) fn to_test() -> Vec<Program> {
    use Step::*;
    let design = Design::new(DType::U64, 0x7ff_dfff, 3);
    [Sow, Start, Levels, Shores, Steps, Choose, Jump, Paint].map(|step| design.program(step, Some(DType::F16))).into()
}

pub(super) fn flood(
    (session, stream): (&Session<'_>, &Stream),
    job: &Flood,
    keys: &mut Room<'_>,
    markers: Markers<'_>,
    result: &mut Room<'_>,
) -> Result<()> {
    let (len, sides, dtype) = (keys.layout().len(), job.stack.sides(), job.keys.dtype());
    let design = Design::new(dtype, job.neighbours.0, job.stack.ndim);
    let tiles: [usize; 3] = std::array::from_fn(|axis| sides[axis].div_ceil(design.tile[axis]));
    let all_tiles = len / sides.iter().product::<usize>() * tiles.iter().product::<usize>();
    let (levels, steps) = (Buffer::pooled(stream, len * dtype.size())?, Buffer::pooled(stream, 4 * len)?);
    let (due, flags) = (Buffer::zeros(stream, 8 * all_tiles)?, Buffer::zeros(stream, 8)?);
    let mut launched = FloodLaunch {
        keys: keys.dense(dtype, len),
        levels: levels.address,
        steps: steps.address,
        labels: result.dense(DType::I32, len),
        due: due.address,
        flags: flags.address,
        sides: sides.map(|len| len as u32),
        tiles: tiles.map(|len| len as u32),
        voxels: len as u32,
        all_tiles: all_tiles as u32,
        round: 1,
        ..Default::default()
    };
    // SAFETY: `FloodLaunch` mirrors the kernel's. The rooms were checked, the buffers have the sizes that it states, and any
    // markers are resident or seeds within the block.
    let run = |step, markers, threads, job: &FloodLaunch| unsafe {
        launch(stream, &design.program(step, markers), threads, job)
    };
    let read_flags = || {
        let mut both = [0u32; 2];
        // SAFETY: there are two.
        unsafe { stream.download(flags.address, &mut both) }.and_then(|()| session.advance(0.0)).map(|()| both)
    };
    match markers {
        Markers::Seeds(seeds) => {
            // SAFETY: the labels are the room's.
            unsafe { stream.clear(launched.labels, 4 * len) }?;
            if !seeds.is_empty() {
                let list = Buffer::filled(stream, &seeds)?;
                run(
                    Step::Sow,
                    None,
                    seeds.len(),
                    &FloodLaunch { seeds: list.address, seed_count: seeds.len() as u32, ..launched },
                )?;
            }
            run(Step::Start, None, len, &launched)?;
        }
        Markers::Labels(labels) => {
            run(Step::Start, Some(labels.layout.dtype), len, &FloodLaunch { markers: rows_of(labels), ..launched })?;
            if let fault @ 1.. = read_flags()?[1] {
                let (at, one) = (Indices(labels.shape().into()).get(!fault as usize), vec![1; labels.shape().len()]);
                return Err(no_label(
                    session.download(&labels.slice(&Region::new(&at, &one)))?.view().get(&vec![0; at.len()]),
                ));
            }
        }
    }
    let mut settle = |before: Option<Step>, step: Step, threads: usize, rounds: u32| {
        before.into_iter().try_for_each(|step| run(step, None, len, &launched))?;
        loop {
            for _ in 0..rounds {
                run(step, None, threads, &launched)?;
                launched.round += 1;
            }
            if read_flags()?[0] < launched.round {
                return Ok::<_, crate::Error>(());
            }
        }
    };
    settle(None, Step::Levels, all_tiles * THREADS, ROUNDS)?;
    settle(Some(Step::Shores), Step::Steps, all_tiles * THREADS, ROUNDS)?;
    settle(Some(Step::Choose), Step::Jump, len, 1)?;
    run(Step::Paint, None, len, &launched)
}
